"""The README and the manual say what the product does."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

import gazescore
from gazescore.cli.app import app
from gazescore_core.dataset_schema import format_column_table
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from sessions.study.settings import Settings
from tests.helpers.gaze_tables import LONG_ANSWERS, write_export

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
# These wait for a device or a person, or take minutes. Other tests run them on small inputs.
ONLY_PARSED = (
    r"(init|doctor|run|record|mock|recovery|demo|bglirt|reading|heatmap|export) .*|.*--group.*"
)


def read_page(page):
    return PAGES[page].read_text("utf-8")


def list_command_lines(page):
    text = read_page(page)
    fenced = "".join(re.findall(r"^```\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    lines = re.findall(r"^gazescore (.+)", fenced, re.MULTILINE)
    lines += re.findall(r"`gazescore ([a-z]+ [^`]+)`", text) if page == "README.md" else []
    return [re.sub(r" *(\[.*\]|#.*)", "", line) for line in lines]


def list_runnable_lines(page):
    return [line for line in list_command_lines(page) if not re.fullmatch(ONLY_PARSED, line)]


def list_python_examples(page):
    return re.findall(r"```python\n(.*?)```", read_page(page), re.DOTALL)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """Return a directory with the files that the examples name."""
    directory = tmp_path_factory.mktemp("manual")
    study = read_study(gazescore.init(directory / "my-study"))
    answers = {item.id: PlannedResponse(True, 2, 6) for item in study.items}
    simulate_session(enroll_participant(study, "P001", (1280, 720)), answers, 1)
    for name in "result", "images":
        (directory / name).mkdir()
    for name in "export", "gaze", "other", "result/User 1_all_gaze", "result/User 2_all_gaze":
        write_export(directory / f"{name}.csv")
    Image.new("RGB", (16, 9)).save(directory / "images/Q1.png")
    for name in "answers", "scores":
        (directory / f"{name}.csv").write_text(LONG_ANSWERS)
    events = {"person": "User 1", "item": ["q1", "q2"], "time_s": [4, 9]}
    pd.DataFrame(events).to_csv(directory / "events.csv", index=False)
    gazescore.simulate(directory / "new.csv", persons=20, items=5, seed=2)
    gazescore.fit(directory / "new.csv", directory / "fit-2pl", slopes=True)
    return directory


@pytest.mark.parametrize("page", [page for page in PAGES if list_command_lines(page)])
def test_command_lines_parse(page):
    commands = typer.main.get_command(app).commands
    for line in list_command_lines(page):
        name, *arguments = shlex.split(line)
        if "--list-faults" not in arguments:
            assert commands[name].make_context(name, arguments).args == []


@pytest.mark.parametrize("page", PAGES)
def test_links_have_targets(page):
    text = re.sub(r"`[^`\n]+`", "", read_page(page))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.fixture
def working_directory(example_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(directory := shutil.copytree(example_directory, tmp_path / "examples"))
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if list_runnable_lines(page)])
def test_command_examples_run(working_directory, page):
    for line in list_runnable_lines(page):
        shutil.copy("new.csv", "dataset.csv")
        if out := re.search(r"--out (\S+\.csv)", line):
            Path(out[1]).unlink(missing_ok=True)  # another example's input may have this name
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, line


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if list_python_examples(page)])
def test_python_examples_run_without_warnings(working_directory, page):
    shutil.copy("new.csv", "dataset.csv")
    Path("gaze.csv").unlink()  # an example records to this name
    for example in list_python_examples(page):
        process = subprocess.run([sys.executable, "-c", example], capture_output=True)
        assert process.returncode == 0, process.stderr
        assert b"Warning" not in process.stderr


def test_manual_names_every_command_and_public_name():
    text = read_page("commands.md") + read_page("devices.md")
    names = [*typer.main.get_command(app).commands, *gazescore.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def test_manual_has_the_dataset_schemas_table():
    assert format_column_table() in read_page("dataset.md")


def test_manual_names_every_setting():
    manual = read_page("writing-a-study.md") + read_page("exam-flow.md")
    schema = Settings.model_json_schema()
    names = [name for section in schema["$defs"].values() for name in section["properties"]]
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", manual)] == []
