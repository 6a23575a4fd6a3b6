"""The pupil, blinks and transitions of a simulated session, against what was planned."""

import numpy as np
import pandas as pd
import pytest

import gazescore
from gazescore_core.errors import GazescoreError
from hardware_mocks.participant.scanpath import generate_scanpath
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from tests.helpers.command_line import invoke_command
from tests.helpers.support import write_study

pytestmark = pytest.mark.slow

RT_S, DILATIONS_MM = 12, {"q1": 0.5, "q2": 0.0, "q3": 0.25}
SETTINGS = "[fixation_cross]\nduration_s = 2\n[order]\noptions = 'random'"


@pytest.fixture(scope="module")
def planned_blinks():
    """Return the list of each item's blink count, which `study` fills."""
    return []


@pytest.fixture(scope="module")
def study(tmp_path_factory, planned_blinks):
    def plan_scanpath(page, size_px, start_s, duration_s, *arguments):
        fixations = generate_scanpath(page, size_px, start_s, duration_s, *arguments)
        if duration_s == RT_S:
            planned_blinks.append(sum(fixation.blink_s > 0 for fixation in fixations))
        return fixations

    directory = write_study(tmp_path_factory.mktemp("eyes"), SETTINGS)
    responses = {
        item: PlannedResponse(item != "q2", RT_S, 40, mm) for item, mm in DILATIONS_MM.items()
    }
    session = enroll_participant(read_study(directory), "P1", (1280, 720))
    simulate_session(session, responses, 1, plan_scanpath=plan_scanpath)
    return directory


@pytest.fixture(scope="module")
def table(study):
    return gazescore.dataset(study)


def test_change_from_the_cross_is_the_planned_dilation(table):
    assert set(table["pupil_baseline"]) == {"fixation_cross"}
    expected_mm = np.array([*DILATIONS_MM.values()]) * (1 - 0.55 / RT_S)  # less the pupil's lag
    np.testing.assert_allclose(table["pupil_change_mm"], expected_mm, atol=0.02)


def test_blinks_are_the_planned_ones(table, planned_blinks):
    assert sum(planned_blinks) > 0
    assert table["blinks"].tolist() == planned_blinks


def test_dwell_follows_the_key_and_the_choice_through_shuffling(table):
    for (_, row), key in zip(table.iterrows(), "abc", strict=True):
        assert row["key_dwell_s"] == row[f"dwell_s_option_{key}"]
        assert row["chosen_dwell_s"] == row[f"dwell_s_option_{row['option'].lower()}"]


def test_transitions_agree_with_the_dataset_and_the_fixations(study, table, tmp_path):
    invoke_command("transitions", study, "--out", tmp_path / "transitions.csv")
    transitions = pd.read_csv(tmp_path / "transitions.csv")
    assert transitions.groupby("item")["count"].sum().tolist() == table["transitions"].tolist()
    fixations = gazescore.fixations(study).query("aoi != ''")
    pairs = fixations.assign(to=fixations.groupby("item")["aoi"].shift(-1)).query("aoi != to")
    expected = pairs.groupby(["person", "item", "aoi", "to"]).size()
    assert (
        transitions.set_index(["person", "item", "from", "to"])["count"].to_dict()
        == expected.to_dict()
    )


def test_transitions_follow_the_corrections(study):
    corrections = pd.DataFrame({"action": ["exclude"], "item": "q2", "reason": "ambiguous"})
    assert set(gazescore.transitions(study, corrections=corrections)["item"]) == {"q1", "q3"}


def test_transitions_reject_an_unknown_aoi(study):
    with pytest.raises(GazescoreError, match='no AOI to count is named "stme"'):
        gazescore.transitions(study, count_aois=["stme"])
