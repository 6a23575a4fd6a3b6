"""The pupil, blinks and dwell on options of other recordings, from their files to the tables."""

import numpy as np
import pandas as pd
import pytest

import gazescore
from tests.helpers.gaze_tables import create_export, write_export
from tests.helpers.tracker_files import write_asc_test, write_tobii_test

ANSWERS = pd.DataFrame(
    {"person": "P1", "item": ["q1", "q2"], "answer": ["b) Paris", "1"], "key": "A"}
)
BLINK_ROWS = range(60, 70)


def write_pupil_export(path, **pupil_columns):
    """Write items q1 and q2 of 4 s, with a blink in q1, through which the pupil stays flagged."""
    rows = create_export().assign(MEDIA_NAME=np.repeat(["q1", "q2"], 240), **pupil_columns)
    rows.loc[BLINK_ROWS, "BPOGV"] = 0
    rows.to_csv(path, index=False)
    return path


def build_dataset(path, aois="screen"):
    return gazescore.dataset(path, answers=ANSWERS, aois=aois, alignment="none")


def test_pupil_is_from_the_first_source_with_values(tmp_path):
    meters = np.repeat([0.0035, 0.0037], 240)
    table = build_dataset(
        write_pupil_export(tmp_path / "P1.csv", LPMM=0, LPMMV=0, LPUPILD=meters, LPUPILV=1)
    )
    np.testing.assert_allclose(table["pupil_mm"], [3.5, 3.7], atol=1e-3)
    assert table["pupil_valid"][0] < 1 - len(BLINK_ROWS) / 240
    assert table["blinks"].tolist() == [1, 0]
    assert "pupil_arbitrary" not in table


def test_camera_pixels_are_not_millimeters(tmp_path):
    table = build_dataset(write_pupil_export(tmp_path / "P1.csv", LPD=5, LPV=1))
    assert table["pupil_arbitrary"].tolist() == [5, 5]
    assert table[["pupil_mm", "pupil_change_mm"]].isna().all(axis=None)


def test_file_without_a_pupil_has_only_blinks(tmp_path):
    table = build_dataset(write_pupil_export(tmp_path / "P1.csv"))
    assert table.filter(like="pupil").isna().all(axis=None)
    assert table["blinks"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("write_file", "column", "expected"),
    [(write_asc_test, "pupil_arbitrary", 900), (write_tobii_test, "pupil_mm", 3.5)],
    ids=["eyelink", "tobii"],
)
def test_other_trackers_have_their_pupils(tmp_path, write_file, column, expected):
    assert build_dataset(write_file(tmp_path / "P1.txt"))[column].tolist() == [expected] * 2


def test_samples_have_the_pupil_and_the_blinks_and_can_be_read_again(tmp_path):
    path = write_pupil_export(tmp_path / "P1.csv", LPMM=3.0, LPMMV=1, RPMM=4.0, RPMMV=1)
    table = gazescore.samples(path, tmp_path / "samples.csv", pupil=True)
    assert table.index[table["blink"] == 1].tolist() == list(BLINK_ROWS)
    assert table.filter(like="pupil").iloc[0].to_dict() == {
        "left_pupil_mm": 3,
        "right_pupil_mm": 4,
        "pupil_mm": 3.5,
    }
    pd.testing.assert_frame_equal(gazescore.samples(tmp_path / "samples.csv", pupil=True), table)


@pytest.mark.parametrize("is_export", [True, False], ids=["export", "sample_table"])
def test_pupil_with_decimal_commas_is_read(tmp_path, is_export):
    path = write_pupil_export(tmp_path / "P1.csv", LPMM=3.25, LPMMV=1)
    rows = pd.read_csv(path) if is_export else gazescore.samples(path, pupil=True)
    rows.to_csv(path, sep=";", decimal=",", index=False)
    assert gazescore.samples(path, pupil=True)["pupil_mm"].max() == 3.25


def test_damaged_pupil_cell_is_missing(tmp_path):
    path = write_pupil_export(tmp_path / "P1.csv", LPMM=["?", *479 * ["3.25"]], LPMMV=1)
    assert build_dataset(path)["pupil_mm"].tolist() == [3.25, 3.25]


def test_dwell_is_on_the_key_and_on_the_chosen_option(tmp_path):
    aois = pd.DataFrame(
        {
            "aoi": ["Option A", "Option B"],
            "left": [0, 0.5],
            "top": 0,
            "right": [0.5, 0.6],
            "bottom": 1,
        }
    )
    table = build_dataset(write_pupil_export(tmp_path / "P1.csv"), aois)
    assert table["key_dwell_s"].tolist() == table["dwell_s_option_a"].tolist()
    assert table["chosen_dwell_s"].tolist() == [0, pytest.approx(2, abs=0.01)]


def test_transitions_of_an_export_are_between_its_labels(tmp_path):
    write_export(tmp_path / "P1_all_gaze.csv")
    assert gazescore.transitions(tmp_path / "P1_all_gaze.csv").to_numpy().tolist() == [
        ["P1", "Q1.png", "left", "right", 2],
        ["P1", "Q1.png", "right", "left", 1],
        ["P1", "Q2.png", "right", "left", 1],
    ]
