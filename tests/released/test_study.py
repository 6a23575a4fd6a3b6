"""A study that release 0.1.0 recorded can be analyzed, resumed and extended."""

import json

import lxml.html
import pandas as pd
import pytest

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from modeling.data.dataset_reader import read_dataset
from sessions.runtime.enrollment import enroll_participant
from sessions.runtime.launcher import read_resumable_session
from sessions.study.loader import read_study
from tests.released.fixture_files import (
    assert_released_columns_equal,
    extract_archive,
    read_expected_table,
    read_file_contents,
)

pytestmark = pytest.mark.slow

RESPONSES = {item: PlannedResponse(True, 3.0, 10) for item in ("q1", "q2", "q3", "q4")}
JSON_FILE_NAMES = "session.json", "pages.json"
GAZE_MEASURE_PATTERN = r"^(fixations|dwell_s|mean_duration_s|first_fixation_s|visits)(_|$)"


@pytest.fixture
def study_directory(tmp_path):
    return extract_archive("study", tmp_path)


def derive_dataset(study_directory):
    """Replace the dataset.csv that release 0.1.0 left in the study, and return its new content."""
    path = study_directory / "dataset.csv"
    gazescore.dataset(study_directory, path, min_saccade_deg=0)
    return pd.read_csv(path)


def assert_released_rows_equal(actual, persons):
    """Release 0.1.0 left the gaze measures of timed-out items empty; they may now have values.

    It also subtracted a drift check's whole error, which moved a few samples across AOIs' edges.
    """
    expected = read_expected_table("dataset")
    actual, expected = (
        table[table["person"].isin(persons)].reset_index(drop=True) for table in (actual, expected)
    )
    for column in expected.filter(regex=GAZE_MEASURE_PATTERN):
        actual[column] = actual[column].mask(expected["status"] == "timed_out")
    assert_released_columns_equal(actual, expected[["off_aois"]], tolerance=0.005)
    assert_released_columns_equal(actual, expected.drop(columns="off_aois"), tolerance=1.5e-4)


def test_dataset_has_released_values(study_directory):
    dataset = derive_dataset(study_directory)
    assert len(dataset) == 12
    assert_released_rows_equal(dataset, ["P001", "P002", "P003"])


def test_timed_out_items_get_their_censored_time(study_directory):
    dataset = derive_dataset(study_directory)
    assert (dataset["censored_s"] > 0).equals(dataset["status"] == "timed_out")
    assert dataset["censored_s"].count() == 2


def test_released_dataset_has_time_outs_with_and_without_an_answer(study_directory):
    rows = read_dataset(study_directory / "dataset.csv").dropna(subset="censored_s")
    assert rows[["item", "is_unanswered"]].to_numpy().tolist() == [["q1", False], ["q3", True]]


@pytest.mark.parametrize(
    ("person", "expected_scene_count"),
    [("P001", 7), ("P002", 6), ("P003", 3)],
    ids=["finished", "resumed", "unfinished"],
)
def test_replay_has_scene_per_page_visit(study_directory, tmp_path, person, expected_scene_count):
    path = gazescore.replay(study_directory / "data" / person, tmp_path / "replay.html")
    scripts = lxml.html.fromstring(path.read_bytes()).xpath("//script[starts-with(@id, 'scene-')]")
    scenes = [json.loads(script.text) for script in scripts]
    assert len(scenes) == expected_scene_count
    assert all(scene["samples"] and scene["imageIndex"] is not None for scene in scenes)


def test_unfinished_session_resumes_without_changing_existing_files(study_directory):
    original_contents = read_file_contents(study_directory / "data")
    simulate_session(read_resumable_session(study_directory, "P003").directory, RESPONSES, seed=1)

    assert {path: path.read_bytes() for path in original_contents} == original_contents
    events = (study_directory / "data/P003/events-2.jsonl").read_text("utf-8").splitlines()
    assert json.loads(events[-1])["event"] == "finish"
    rows = derive_dataset(study_directory).query("person == 'P003'")
    assert rows["status"].tolist() == ["answered", "answered", "interrupted", "answered"]
    assert rows["correct"].tolist() == [1, 0, 1, 1]


def test_new_participant_enrolls_beside_released_sessions(study_directory):
    original_contents = read_file_contents(study_directory / "data")
    session_directory = enroll_participant(read_study(study_directory), "P004", (800, 450))
    simulate_session(session_directory, RESPONSES, seed=1)

    assert {path: path.read_bytes() for path in original_contents} == original_contents
    # The Latin square continues after the three released sessions.
    assert json.loads((session_directory / "session.json").read_bytes())["row"] == 3
    dataset = derive_dataset(study_directory)
    assert dataset.query("person == 'P004'")["status"].tolist() == ["answered"] * 4
    assert_released_rows_equal(dataset, ["P001", "P002", "P003"])
