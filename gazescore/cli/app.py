"""The command line: its commands, and the conversion of errors to messages."""

import errno
import functools
import io
import sys
from typing import Annotated

import typer
from typer import Option

import gazescore
from gazescore.cli import (
    answer_commands,
    device_commands,
    gaze_analysis_commands,
    gaze_commands,
    model_commands,
    study_commands,
)
from gazescore.cli.arguments import reword_arguments
from gazescore.console.terminal import configure_logging, print_message
from gazescore_core.errors import GazescoreError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in study_commands, device_commands, gaze_commands, model_commands, answer_commands:
    app.add_typer(module.app)
app.add_typer(gaze_analysis_commands.app)


def format_message(message: str) -> str:
    """Return `message` with the arguments that it names worded as options."""
    return reword_arguments(message, _list_option_names()) if "`" in message else message


@functools.cache
def _list_option_names() -> set[str]:
    commands = typer.main.get_group(app).commands.values()
    return {name for command in commands for option in command.params for name in option.opts}


def main() -> None:
    """Run the command in `sys.argv`. An input error prints one message and exits with 1."""
    configure_logging(format_message)
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it is not UTF-8
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="gazescore")
    except GazescoreError as error:
        print_message(f"Error: {format_message(str(error))}", "red")
        sys.exit(1)
    except OSError as error:
        print_message(f"Error: {_describe_os_error(error)}", "red")
        sys.exit(1)


def _describe_os_error(error: OSError) -> str:
    advice = {
        FileNotFoundError: "check the path",
        IsADirectoryError: "give a file",
        PermissionError: "close it in other programs, or choose a writable location",
    }.get(type(error), "check the path and the free space")
    if error.errno == errno.EROFS:
        advice = "choose a writable location"
    location = f"{error.filename}: " if error.filename else ""
    return f"{location}{error.strerror or error}; {advice}"


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"gazescore {gazescore.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Tests with eye tracking, from a Gazepoint tracker to joint models. Start with: demo."""
