"""Cleaning the pupil's diameter, and its measures on an item."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fixation.measures.base import ItemGaze
from fixation.measures.pupil import PupilMeasure
from fixation.pupil import clean_pupil
from tests.helpers.eye_signals import create_samples, create_viewing, lose_gaze, select_time

TIME_S = np.arange(3000) / 100
TRUE_MM = 4 + 0.3 * np.sin(TIME_S)


def create_eyes():
    return TRUE_MM + np.random.default_rng(1).normal([[0.2], [-0.2]], 0.01, (2, len(TIME_S)))


def measure_pupil(*viewings):
    return PupilMeasure().measure_item(ItemGaze(viewings))


@pytest.mark.parametrize(
    ("eyes", "rows", "value_mm"),
    [
        ([0, 1], slice(1000, 1001), 4.6), ([0, 1], slice(1000, 1020), 2.9),
        ([0, 1], slice(1000, 1300), 2.0), ([0, 1], slice(500, 2500), 27),
        ([0], slice(1000, 2000), 7.0), ([1], slice(1000, 2000), np.nan),
        ([1], slice(1000, 2000), -1),
    ],
    ids=["spike", "cluster", "wrong_level", "absurd", "one_eye_wrong", "one_eye_lost", "code"],
)  # fmt: skip
def test_artifact_does_not_pass(eyes, rows, value_mm):
    diameters = create_eyes()
    diameters[eyes, rows] = value_mm
    trace = clean_pupil(TIME_S, diameters, is_mm=True)
    assert np.nanmax(abs(trace.diameter - TRUE_MM)) < 0.05
    assert trace.is_measured.sum() > len(TIME_S) - (len(eyes) - 1) * len(TIME_S[rows]) - 15


@pytest.mark.parametrize(("lost_count", "is_bridged"), [(10, True), (30, False)])
def test_gap_loses_its_edges_and_is_bridged_only_if_short(lost_count, is_bridged):
    diameters = create_eyes()
    diameters[:, 997:1000] -= [0.05, 0.1, 0.15]
    diameters[:, 1000 : 1000 + lost_count] = np.nan
    trace = clean_pupil(TIME_S, diameters, is_mm=True)
    assert not trace.is_measured[996 : 1004 + lost_count].any()
    assert np.isfinite(trace.diameter).all() == is_bridged
    assert np.nanmax(abs(trace.diameter - TRUE_MM)) < 0.05


def test_light_reflex_is_kept():
    elapsed_s = (TIME_S - 10).clip(0)
    true_mm = 5 - 1.2 * (elapsed_s / 0.7) ** 2 * np.exp(2 - 2 * elapsed_s / 0.7)
    assert clean_pupil(TIME_S, true_mm[None], is_mm=True).is_measured.all()


def test_noisy_signal_that_repeats_each_value_is_kept():
    diameters = np.random.default_rng(1).normal(4, 0.08, (1, 1000)).repeat(3, axis=1)
    assert clean_pupil(TIME_S, diameters, is_mm=True).is_measured.all()


def test_quantized_signal_in_another_unit_is_kept():
    time_s = np.arange(5000) / 1000
    assert clean_pupil(time_s, np.rint(1000 + 20 * np.sin([time_s])), is_mm=False).is_measured.all()


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 2), st.integers(0, 60)),
        elements=st.floats(-1, 30) | st.just(np.nan),
        fill=st.just(4.0),
    )
)
def test_any_input_gives_plausible_diameters(diameters):
    trace = clean_pupil(np.arange(diameters.shape[1]) / 60, diameters, is_mm=True)
    assert np.isfinite(trace.diameter[trace.is_measured]).all()
    assert not ((trace.diameter < 1.5) | (trace.diameter > 9)).any()


class TestPupilMeasure:
    @pytest.fixture
    def samples(self):
        """Return a pupil of 4 mm until 1 s, 4.06 mm until 2.3 s, and 4.12 mm until 6 s."""
        return create_samples(pupil_mm=np.repeat([4, 4.06, 4.12], [100, 130, 370]))

    def test_change_is_from_the_onset(self, samples):
        expected = {"pupil_mm": 4.1155, "pupil_change_mm": 0.0555, "pupil_valid": 1}
        expected["pupil_baseline"] = "onset"
        assert measure_pupil(create_viewing(samples, 2)) == pytest.approx(expected)

    @pytest.mark.parametrize(
        ("lost_until_s", "expected_source", "expected_mm"),
        [(0.4, "fixation_cross", 0.1155), (1, "onset", 0.0555)],
    )
    def test_change_is_from_the_end_of_a_cross_unless_lost(
        self, samples, lost_until_s, expected_source, expected_mm
    ):
        lose_gaze(samples, 0, lost_until_s)
        measures = measure_pupil(replace(create_viewing(samples, 2), cross_span_s=(0, 1)))
        assert measures["pupil_baseline"] == expected_source
        assert measures["pupil_change_mm"] == pytest.approx(expected_mm)

    def test_lost_baseline_leaves_only_the_change_empty(self, samples):
        lose_gaze(samples, 1.7, 2.3)
        measures = measure_pupil(create_viewing(samples, 2))
        assert measures["pupil_mm"] == pytest.approx(4.12)
        assert np.isnan(measures["pupil_change_mm"])

    def test_mostly_absurd_pupil_is_empty(self, samples):
        samples.loc[select_time(samples, 2, 6), ["left_pupil", "right_pupil"]] = 27
        measures = measure_pupil(create_viewing(samples))
        assert measures["pupil_valid"] == pytest.approx(1 / 3, abs=0.01)
        assert np.isnan([measures["pupil_mm"], measures["pupil_change_mm"]]).all()

    @pytest.mark.parametrize("unit", ["px", "arbitrary"])
    def test_other_units_are_not_called_millimeters(self, samples, unit):
        measures = measure_pupil(create_viewing(samples, 2, pupil_unit=unit))
        assert measures["pupil_arbitrary"] == pytest.approx(4.1155)
        assert not [name for name in measures if name.endswith("_mm")]


def test_every_person_dilates_more_on_real_hard_problems(reference_data_directory):
    from benchmarks.pupil_and_blinks import compute_arithmetic_effects

    effects_mm = compute_arithmetic_effects(reference_data_directory)["effect_mm"]
    assert (len(effects_mm), (effects_mm > 0).sum()) == (8, 8)
