"""Commands that write, check and run a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import gazescore
from gazescore.cli.options import (
    EXIT_INTERRUPTED,
    EXIT_NOT_CONVERGED,
    Overwrite,
    Seed,
    StudyDirectory,
    quote_path,
)
from gazescore.console.terminal import get_program_name, print_message, replace_control_characters

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path | None, Option(help="A new directory; by default gazescore-demo.")] = None,
    persons: Annotated[int, Option(help="The number to simulate, at least 12.")] = 40,
    seed: Seed = 1,
) -> None:
    """Simulate a whole study, from tracker to report."""
    result = gazescore.demo(out, persons=persons, seed=seed)
    corrected_count = result.dataset.query("alignment == 'corrected'")["person"].nunique()
    print_message(
        f"Corrected the miscalibrated gaze of {corrected_count} participants; "
        f"see {result.folder / 'dataset-quality.html'}"
    )
    print_message(f"Detected {result.count_ratio:.1%} of the simulated fixations.")
    is_covered = result.recovered
    print_message(
        f"{is_covered.sum()} of {len(is_covered)} true item parameters lie in their 95% intervals."
    )
    print_message(f"Report: {result.folder / 'fit' / 'report.html'}", "bold")
    print_message(f"Next, start a study of your own: {get_program_name()} init my-study")
    raise typer.Exit(0 if result.fit.converged else EXIT_NOT_CONVERGED)


@app.command()
def init(
    directory: Annotated[Path, Argument(help="A new directory.")],
    template: Annotated[
        str, Option(help="starter has ten single-choice items; exam uses every type and screen.")
    ] = "starter",
) -> None:
    """Write a study, to run as it is or to edit."""
    gazescore.init(directory, template=template)
    print_message(
        f"Wrote {directory}. Edit its items.csv and study.toml, or leave them as they are."
    )
    print_message(f"Next: {get_program_name()} check {quote_path(directory)}")


@app.command()
def check(study: StudyDirectory, overwrite: Overwrite = False) -> None:
    """Validate a study, and preview its pages."""
    print_message(f"No errors. See the pages in {gazescore.check(study, overwrite=overwrite)}")
    run_command = f"{get_program_name()} run {quote_path(study)}"
    print_message(f"Next, rehearse: {run_command} --participant test1 --tracker mock")


@app.command()
def doctor(
    study: Annotated[Path | None, Argument(help="A study whose devices to test.")] = None,
    tracker: Annotated[str | None, Option(help="HOST:PORT; by default the study's.")] = None,
    seconds: Annotated[float, Option(help="How long to measure the tracker.")] = 3.0,
) -> None:
    """Test the tracker, the display and the serial devices."""
    print_message("Testing the devices. Sit at the tracker and look at the screen.")
    findings = gazescore.doctor(study, tracker=tracker, seconds=seconds)
    for finding in findings:
        status = "ok  " if finding.ok else "FAIL"
        typer.echo(replace_control_characters(f"{status}  {finding.part}: {finding.text}"))
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)


@app.command()
def run(
    study: StudyDirectory,
    participant: Annotated[str, Option(help="A pseudonymous id, such as P001.")],
    tracker: Annotated[str | None, Option(help="HOST:PORT, or mock or mouse to rehearse.")] = None,
    resume: Annotated[bool, Option("--resume", help="Resume an interrupted session.")] = False,
    condition: Annotated[str | None, Option(help="By default the least used one.")] = None,
) -> None:
    """Present a study to one participant."""
    resume_command = (
        f"{get_program_name()} run {quote_path(study)} --participant {participant} --resume"
    )
    try:
        outcome = gazescore.run(
            study, participant, tracker=tracker, resume=resume, condition=condition
        )
    except KeyboardInterrupt:
        print_message(f"Stopped. All recorded data are saved; to resume: {resume_command}")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    if outcome.folder is None:
        print_message(
            f"No consent was given. Nothing was recorded, and {participant} is still free."
        )
    elif outcome.finished:
        print_message(f"Finished, and saved in {outcome.folder}")
        dataset_command = f"{get_program_name()} dataset {quote_path(study)} --out dataset.csv"
        print_message(f"To collect all sessions: {dataset_command}")
    else:
        print_message(f"Ended early, and saved in {outcome.folder}. To resume: {resume_command}")
