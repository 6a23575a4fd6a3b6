"""Telling blinks from other losses, and their measures on an item."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixation.blinks import detect_blinks
from fixation.measures.base import ItemGaze
from fixation.measures.blinks import BlinkMeasure
from tests.helpers.eye_signals import create_samples, create_viewing, lose_gaze, select_time


def create_losses(*intervals_s, scanpath="a" * 12, has_eyelid=False):
    samples = create_samples(scanpath)
    for start_s, end_s in intervals_s:
        if has_eyelid:
            samples.loc[select_time(samples, start_s - 0.02, end_s + 0.02), "left_pupil"] = 2.5
        lose_gaze(samples, start_s, end_s)
    return samples


def measure_blinks(samples, **recording_fields):
    return BlinkMeasure().measure_item(ItemGaze([create_viewing(samples, **recording_fields)]))


@pytest.mark.parametrize(
    ("samples", "expected_s"),
    [
        (create_losses((2, 2.15)), [(2, 2.15)]),
        (create_losses((2, 2.1), (2.12, 2.2)), [(2, 2.2)]),
        (create_losses((2, 2.15), (2.4, 2.55)), [(2, 2.15), (2.4, 2.55)]),
        (create_losses((2, 2.05), has_eyelid=True), [(2, 2.05)]),
        (create_losses((2, 3.2), has_eyelid=True), [(2, 3.2)]),
        (create_losses((2, 2.05)), []),
        (create_losses((2, 3.2)), []),
        (create_losses((2, 4.5), has_eyelid=True), []),
        (create_losses((2, 3.2), scanpath="aaaaacccccc", has_eyelid=True), []),
        (create_losses(*((2 + k / 8, 2.1 + k / 8) for k in range(8))), []),
        (create_losses((0, 0.15), (5.85, 6)), []),
    ],
    ids=[
        "typical", "interrupted", "two", "brief_with_eyelid", "long_with_eyelid", "dropout",
        "long_loss", "closed_eyes", "gaze_moved", "flicker", "cut_off",
    ],
)  # fmt: skip
def test_only_blinks_are_detected(samples, expected_s):
    np.testing.assert_allclose(
        create_viewing(samples).track.blinks, np.reshape(expected_s, (-1, 2))
    )


@pytest.mark.parametrize(
    ("start_s", "expected_count"), [(1.5, 0), (0, 1)], ids=["away", "miscalibrated"]
)
def test_loss_beside_gaze_off_the_screen_is_no_blink_unless_that_is_usual(start_s, expected_count):
    samples = create_losses((2, 2.3))
    samples.loc[select_time(samples, start_s, 2), "y"] = 1.4
    assert measure_blinks(samples)["blinks"] == expected_count


def test_missing_records_are_no_blink():
    samples = create_losses((4, 4.15))
    samples = samples[~select_time(samples, 2, 2.2)].reset_index(drop=True)
    assert measure_blinks(samples)["blinks"] == 1


def test_rate_is_of_the_observed_time():
    measures = measure_blinks(create_losses((1, 1.08), (2, 2.32), (3, 5)))
    assert measures == pytest.approx({"blinks": 2, "blinks_per_min": 30, "blink_duration_s": 0.2})


def test_complete_gaze_has_a_count_of_zero():
    assert measure_blinks(create_samples())["blinks"] == 0


@pytest.mark.parametrize(
    ("samples", "position_kind"),
    [
        (create_losses((1, 4.5)), "raw"),
        (create_losses((2, 2.15)), "filtered"),
        (create_losses((1, 1.2), (2, 2.2), (3, 3.2)).query("valid == 1").reset_index(), "raw"),
    ],
    ids=["mostly_lost", "filtered", "lost_rows_omitted"],
)
def test_recording_that_cannot_show_blinks_has_no_count(samples, position_kind):
    assert measure_blinks(samples, position_kind=position_kind) == {}


@given(st.lists(st.integers(1, 40), max_size=20))
def test_blinks_are_ordered_losses_between_valid_samples(run_lengths):
    is_valid = np.repeat(np.arange(len(run_lengths)) % 2 == 0, np.array(run_lengths, int))
    time_s = np.arange(len(is_valid)) / 60
    blinks = detect_blinks(time_s, is_valid, np.ones((2, len(time_s))), (40, 20))
    assert (blinks is None) == (len(time_s) < 2)
    rows = np.rint(60 * (np.empty((0, 2)) if blinks is None else blinks)).astype(int)
    assert (np.diff(rows.ravel()) > 0).all()
    assert is_valid[rows - [1, 0]].all()
    assert not is_valid[rows - [0, 1]].any()


def test_real_long_blinks_agree_with_the_eye_openness(reference_data_directory):
    from benchmarks.pupil_and_blinks import compare_with_openness

    blink_count, closure_count, confirmed_count, found_count = compare_with_openness(
        reference_data_directory
    )
    assert confirmed_count >= 0.9 * blink_count
    assert found_count >= 0.8 * closure_count


def test_real_blinks_agree_with_the_vendors(reference_data_directory):
    from acquisition.readers.registry import read_recording
    from benchmarks.pupil_and_blinks import build_segments, list_blink_rows, match_intervals

    path = reference_data_directory / "data/maths-test/gaze/p29.csv.gz"
    recording = read_recording(path, ["eyes", "pupils", "blinks"])
    blinks, vendor_blinks = list_blink_rows(build_segments(recording)), recording.blinks.to_numpy()
    assert min(match_intervals(blinks, vendor_blinks)) >= 0.9 * max(len(blinks), len(vendor_blinks))
