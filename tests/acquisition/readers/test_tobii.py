"""Tobii Pro Lab exports in the forms that its versions and options give them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gazescore
from acquisition.readers.registry import read_recording
from gazescore_core.errors import GazescoreError
from tests.helpers.tracker_files import create_tobii_rows, insert_tobii_row, write_tobii

TIME_S = np.arange(12) / 300
ROWS = create_tobii_rows(TIME_S, np.where(np.arange(12) == 3, np.nan, 0.25))
GAZE_COLUMNS = ROWS.filter(like="Gaze point").columns
RESOLUTION_COLUMNS = ROWS.filter(like="resolution").columns


@pytest.fixture
def read_rows(tmp_path):
    return lambda rows, *parts: read_recording(write_tobii(tmp_path / "gaze.tsv", rows), parts)


def add_unit(rows, unit, factor):
    """Return `rows` with the gaze columns in another unit too."""
    return rows.assign(**{f"{name} {unit}": factor * ROWS[name] for name in GAZE_COLUMNS})


def assert_expected_samples(samples, time_tolerance_s=1e-6):
    np.testing.assert_allclose(samples["time_s"], TIME_S, atol=time_tolerance_s)
    np.testing.assert_allclose(samples["x"], ROWS["Gaze point left X"] / 1600)
    assert samples.index[samples["valid"] == 0].tolist() == [3]


@pytest.mark.parametrize(
    ("separator", "decimal"), [("\t", ","), ("\t", "."), (";", ","), (",", ".")]
)
def test_separators_do_not_matter(tmp_path, separator, decimal):
    recording = read_recording(write_tobii(tmp_path / "gaze", ROWS, separator, decimal), ["pupils"])
    assert_expected_samples(recording.samples)
    assert (recording.samples["left_pupil"].max(), recording.pupil_unit) == (3.5, "mm")


def test_workbook_is_read(tmp_path):
    ROWS.to_excel(tmp_path / "gaze.xlsx", index=False)
    assert_expected_samples(read_recording(tmp_path / "gaze.xlsx").samples)


@pytest.mark.parametrize(
    ("px", "mm", "media"), [("", "(DACSmm)", "(MCSnorm)"), ("[DACS px]", "[DACS mm]", "[MCS norm]")]
)
def test_pixels_are_read_and_millimeters_give_the_screens_size(read_rows, px, mm, media):
    rows = add_unit(add_unit(ROWS.drop(columns=GAZE_COLUMNS), media, 0.001), mm, 0.25)
    recording = read_rows(add_unit(rows, px, 1).assign(**{f"Eye position left Z {mm}": 600.0}))
    assert_expected_samples(recording.samples)
    assert recording.screen_geometry == {"width_cm": 40, "height_cm": 20, "distance_cm": 60}


def test_millimeters_are_converted_with_the_given_screen(tmp_path):
    path = write_tobii(
        tmp_path / "gaze.tsv", add_unit(ROWS, "(DACSmm)", 0.25).drop(columns=GAZE_COLUMNS)
    )
    assert_expected_samples(gazescore.samples(path, screen=gazescore.Screen(40, 20, 60)))


def test_pixels_without_a_resolution_need_screen_px(tmp_path):
    path = write_tobii(tmp_path / "gaze.tsv", ROWS.drop(columns=RESOLUTION_COLUMNS))
    with pytest.raises(GazescoreError, match="screen_px"):
        gazescore.samples(path)
    assert_expected_samples(gazescore.samples(path, screen_px=(1600, 800)))


def test_average_position_is_read_without_the_eyes(read_rows):
    rows = ROWS.rename(columns=lambda name: name.replace("point left", "point"))
    assert_expected_samples(read_rows(rows.drop(columns=rows.filter(like="right").columns)).samples)


@pytest.mark.parametrize("header", ["Recording timestamp", "Recording timestamp [ms]"])
def test_milliseconds_are_refined_by_the_trackers_clock(read_rows, header):
    timestamps = ROWS["Recording timestamp"]
    rows = ROWS.drop(columns="Recording timestamp").assign(**{header: (timestamps + 500) // 1000})
    assert_expected_samples(read_rows(rows).samples, 5e-4)
    rows["Eyetracker timestamp [μs]"] = timestamps + 7_000_000_123
    assert_expected_samples(read_rows(rows).samples)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(index=st.integers(0, 12), omitted=st.sets(st.sampled_from(["Sensor", "Validity"])))
def test_events_and_mouse_rows_are_not_samples(read_rows, index, omitted):
    rows = insert_tobii_row(ROWS, index, Sensor="Mouse", Mouse_position_X=5, Mouse_position_Y=5)
    rows = insert_tobii_row(rows, index, Event="KeyboardEvent", Event_value="a")
    rows = rows.drop(columns=[name for name in rows if name.split()[0] in omitted])
    assert_expected_samples(read_rows(rows).samples)


def test_stimuli_are_from_events_without_their_column(read_rows):
    rows = insert_tobii_row(ROWS, 8, Event="VideoStimulusEnd", Event_value="q1")
    recording = read_rows(insert_tobii_row(rows, 2, Event="VideoStimulusStart", Event_value="q1"))
    assert recording.samples["segment"].tolist() == 2 * [1] + 6 * [2] + 4 * [3]
    assert recording.media == {2: "q1"}


def test_markers_omit_typed_keys(tmp_path):
    rows = insert_tobii_row(ROWS, 2, Event="KeyboardEvent", Event_value='"')
    path = write_tobii(
        tmp_path / "gaze.tsv", insert_tobii_row(rows, 6, Event="Sound", Event_value="on")
    )
    path.write_bytes(path.read_bytes().replace(b'""""', b'"'))  # Pro Lab does not quote cells.
    assert gazescore.markers(path)["text"].tolist() == ["KeyboardEvent", "Sound on"]


def test_overlapping_aoi_hits_are_combined(read_rows):
    hits = {
        "AOI hit [a - b - stem]": 4 * [1] + 8 * [0],
        "AOI hit [a - b - key]": 2 * [0] + 10 * [1],
    }
    rows = ROWS.assign(**hits, **{"Presented Stimulus name": "a - b", "AOI hit [c - key]": -1})
    labels = read_rows(rows, "aoi_labels").aoi_labels
    assert labels["names"].tolist() == [("stem",), ("stem", "key"), ("key",)]


def test_dataset_rejects_a_file_of_several_participants(tmp_path):
    path = write_tobii(
        tmp_path / "P1.tsv", pd.concat([ROWS, ROWS.assign(**{"Participant name": "P2"})])
    )
    assert gazescore.samples(path)["segment"].max() == 2
    answers = pd.DataFrame({"person": ["P1"], "item": "q1", "correct": 1})
    with pytest.raises(GazescoreError, match=r"2 participants \(P1, P2\)"):
        gazescore.dataset(path, answers=answers, aois="screen")


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        (ROWS.assign(**{"Gaze point 3D X": 1}), "Glasses"),
        (ROWS.drop(columns=GAZE_COLUMNS), "no gaze position"),
        (ROWS.assign(Sensor="Mouse"), "no gaze samples"),
        (ROWS.assign(**{"Gaze point left Y": "x"}), 'row 2: Gaze point left Y "x" is not a number'),
    ],
    ids=["glasses", "no_gaze", "no_samples", "damaged_number"],
)
def test_unusable_file_is_rejected_with_its_cause(read_rows, rows, expected_message):
    with pytest.raises(GazescoreError, match=expected_message):
        read_rows(rows)


def test_real_file_has_its_counts(reference_data_directory):
    recording = read_recording(reference_data_directory / "data/trackers/tobii-pro-lab.tsv.gz")
    assert (len(recording.samples), recording.media) == (7200, {1: "long blinks"})
    assert recording.samples["time_s"].diff().median() == pytest.approx(1 / 120, rel=1e-3)
