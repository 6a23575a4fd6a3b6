"""The contract of every registered gaze measure."""

from dataclasses import replace

import pandas as pd
import pytest

from fixation.measures.base import ItemGaze
from fixation.measures.registry import MEASURES
from fixation.measures.viewing import Viewing
from gazescore_core.dataset_schema import COLUMNS
from tests.helpers.eye_signals import create_samples, create_viewing, lose_gaze


@pytest.fixture(scope="module")
def viewing():
    lose_gaze(samples := create_samples("abacabab"), 1.1, 1.25)
    return create_viewing(samples)


def list_present_values(measure, viewings):
    return pd.Series(measure.measure_item(ItemGaze(viewings)), dtype=object).dropna().to_dict()


@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
class TestMeasureContract:
    def test_values_are_in_its_own_columns_of_the_schema(self, measure, viewing):
        columns = [column for column in COLUMNS if column.name in measure.columns]
        other_names = [name for m in MEASURES.values() if m is not measure for name in m.columns]
        assert len(columns) == len(measure.columns)
        assert set(other_names).isdisjoint(measure.columns)
        names = {name for column in columns for name in column.expand_names("abc")}
        assert set() < list_present_values(measure, [viewing]).keys() <= names

    @pytest.mark.parametrize("viewings", [[], [Viewing(None, 0, 5)]], ids=["unshown", "no_file"])
    def test_no_recording_gives_no_values(self, measure, viewings):
        assert list_present_values(measure, viewings) == {}

    def test_gaze_outside_the_viewings_is_ignored(self, measure, viewing):
        lose_gaze(samples := create_samples("abacababccc"), 1.1, 1.25)
        lose_gaze(samples, 4.8, 5)
        values = list_present_values(measure, [create_viewing(samples, 0, viewing.end_s)])
        assert values == pytest.approx(list_present_values(measure, [viewing]))

    def test_empty_viewing_changes_nothing(self, measure, viewing):
        viewings = [viewing, replace(viewing, start_s=viewing.end_s)]
        assert list_present_values(measure, viewings) == list_present_values(measure, [viewing])
