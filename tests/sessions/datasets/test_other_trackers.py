"""Datasets and replays from the files of EyeLink and Tobii Pro Lab."""

import numpy as np
import pytest

import gazescore
from gazescore_core.errors import GazescoreError
from tests.helpers.gaze_tables import LONG_ANSWERS
from tests.helpers.tracker_files import write_asc_test, write_tobii_test

WRITERS = {"asc": write_asc_test, "tsv": write_tobii_test}


def build_dataset(directory, suffix, items):
    (directory / "answers.csv").write_text(LONG_ANSWERS)
    WRITERS[suffix](directory / f"User 1.{suffix}")
    answers = directory / "answers.csv"
    return gazescore.dataset(directory, answers=answers, aois="screen", items=items)[:2]


@pytest.mark.parametrize(
    ("suffix", "items"),
    [
        ("asc", None),
        ("asc", "markers"),
        ("asc", "variable:Page"),
        ("tsv", None),
        ("tsv", "markers"),
    ],
)
def test_items_have_their_counts_and_times(tmp_path, suffix, items):
    table = build_dataset(tmp_path, suffix, items)
    assert table["fixations"].tolist() == [4, 5]
    np.testing.assert_allclose(table["rt"], [2, 3], atol=0.01)


def test_unknown_variable_is_rejected_with_the_known_ones(tmp_path):
    with pytest.raises(GazescoreError, match='no trial variable "item"; it has: page'):
        build_dataset(tmp_path, "asc", "variable:item")


@pytest.mark.parametrize("suffix", WRITERS)
def test_replay_has_a_scene_for_each_trial(tmp_path, suffix):
    page = gazescore.replay(WRITERS[suffix](tmp_path / f"gaze.{suffix}"), tmp_path / "replay.html")
    assert "Segment 3: Q2.png" in page.read_text("utf-8")
