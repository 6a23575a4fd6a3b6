"""Transitions between AOIs, their entropy, and saccade amplitudes."""

import math
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from fixation.aois import SCREEN, Aoi
from fixation.correction import Alignment
from fixation.measures.base import ItemGaze
from fixation.measures.scanpath import ScanpathMeasure, compute_entropy, count_transitions
from fixation.screen import Screen
from tests.helpers.eye_signals import AOIS, create_samples, create_viewing, lose_gaze


@pytest.fixture(scope="module")
def viewing():
    return create_viewing(create_samples("ab-ba-cab"))


def test_fixations_outside_the_aois_are_skipped(viewing):
    expected = {("a", "b"): 2, ("b", "a"): 1, ("a", "c"): 1, ("c", "a"): 1}
    assert count_transitions(ItemGaze([viewing])) == expected


def test_only_counted_aois_have_transitions(viewing):
    assert count_transitions(ItemGaze([viewing], ["b", "c"])) == {("b", "c"): 1, ("c", "b"): 1}


def test_overlap_is_an_aoi_of_its_own(viewing):
    overlapping = replace(viewing, end_s=1, aois=[Aoi("wide", 0, 0, 0.5, 1), *AOIS[:1]])
    assert count_transitions(ItemGaze([overlapping])) == {("a|wide", "wide"): 1}


def test_no_transition_joins_two_viewings(viewing):
    viewings = [replace(viewing, end_s=0.5), replace(viewing, start_s=0.5, end_s=1)]
    assert count_transitions(ItemGaze(viewings)) == {}


def test_whole_screen_has_no_count(viewing):
    assert count_transitions(ItemGaze([replace(viewing, aois=[SCREEN])])) is None


def test_unreliable_positions_have_no_measures(viewing):
    unreliable = replace(viewing, alignment=Alignment("unreliable"))
    assert ScanpathMeasure().measure_item(ItemGaze([unreliable])) == {}


def test_amplitude_omits_the_step_across_a_loss():
    lose_gaze(samples := create_samples("ab-c"), 0.9, 1.1)
    measures = ScanpathMeasure().measure_item(ItemGaze([create_viewing(samples)]))
    assert measures["saccade_amplitude_deg"] == pytest.approx(Screen().size_deg[0] / 4)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abcd")), min_size=1))
def test_entropy_is_the_joint_entropy_minus_that_of_the_source(pairs):
    counts, source_counts = Counter(pairs), Counter(source for source, _ in pairs)
    expected = (entropy([*counts.values()]) - entropy([*source_counts.values()])) / math.log(2)
    assert compute_entropy(counts) == pytest.approx(expected, abs=1e-9)
