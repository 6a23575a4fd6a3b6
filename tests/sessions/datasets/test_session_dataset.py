import json
import shutil

import numpy as np
import pandas as pd
import pytest

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from tests.helpers.session_driver import record_actions
from tests.helpers.support import write_study

pytestmark = pytest.mark.slow

FULL_HD_PX = 1920, 1080
RESPONSES = {
    "q1": PlannedResponse(True, 6, 20),
    "q2": PlannedResponse(False, 9.5, 33),
    "q3": PlannedResponse(True, 12, 41),
}


@pytest.fixture(scope="module")
def recorded_study(tmp_path_factory):
    directory = write_study(
        tmp_path_factory.mktemp("recorded"), "[order]\nitems = 'latin'\noptions = 'random'"
    )
    for seed, person in enumerate(["007", "NA"]):
        simulate_session(
            enroll_participant(read_study(directory), person, FULL_HD_PX), RESPONSES, seed
        )
    return directory


@pytest.fixture
def study_directory(recorded_study, tmp_path):
    """Return a modifiable copy of a study with two finished sessions."""
    return shutil.copytree(recorded_study, tmp_path / "study")


@pytest.fixture(scope="module")
def original_dataset(recorded_study):
    return gazescore.dataset(recorded_study)


def read_events(session_directory):
    lines = (session_directory / "events.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def find_onset(session_directory, item):
    return next(event for event in read_events(session_directory) if event.get("item") == item)


def edit_events(session_directory, change):
    """Replace each stored event by the list of events that `change` returns for it."""
    events = [changed for event in read_events(session_directory) for changed in change(event)]
    lines = "".join(json.dumps(event) + "\n" for event in events)
    (session_directory / "events.jsonl").write_text(lines)


def test_measures_follow_the_item_in_any_order(original_dataset):
    table = original_dataset
    assert list(table)[:7] == ["person", "item", "correct", "rt", "fixations", "tracked", "status"]
    assert table["person"].tolist() == ["007"] * 3 + ["NA"] * 3
    assert table["correct"].tolist() == [1, 0, 1] * 2
    assert table["position"].tolist() == [1, 2, 3, 3, 1, 2]
    np.testing.assert_allclose(table["rt"], [6, 9.5, 12] * 2)
    np.testing.assert_allclose(table["fixations"].astype(float), [20, 33, 41] * 2, atol=2)
    assert table.filter(like="fixations_").sum(axis=1).equals(table["fixations"])
    assert table["tracked"].between(0.9, 1).all()


def test_each_status_is_scored_by_its_rule(create_study):
    sheet = "item,stem,a,b,key,practice\np,Try,x,y,A,yes\n" + "".join(
        f"q{k},?,x,y,A,\n" for k in range(6)
    )
    directory = create_study(
        "[navigation]\nskip = true\n[limits]\nitem_s = 10\n[tracker]\ndrift_check_every = 0", sheet
    )
    actions = ["continue", "skip", "continue", 2, "1", "confirm", 3, "1", "skip", "1", 11, 3]
    record_actions(directory, "p", *actions, "blur", "focus", "continue", "1", "confirm", 1, "1")
    table = gazescore.dataset(directory)
    assert table["status"].tolist() == [
        "answered",
        "omitted",
        "timed_out",
        "interrupted",
        "interrupted",
        "not_reached",
    ]
    assert table["correct"].tolist() == [1, 0, 0, 1, pd.NA, pd.NA]
    np.testing.assert_equal(table["rt"].to_numpy(), [2, 3, *[np.nan] * 4])
    assert table["fixations"].isna().all(), "no gaze is not zero fixations"


def test_mostly_lost_item_has_no_count(study_directory):
    log = study_directory / "data/007/gaze.csv"
    onset = find_onset(log.parent, "q3")
    gaze = pd.read_csv(log)
    gaze.loc[gaze["TIME"].between(onset["time_s"], onset["time_s"] + 9), "BPOGV"] = 0
    gaze.to_csv(log, index=False)
    row = gazescore.dataset(study_directory).iloc[2]
    assert row["tracked"] == pytest.approx(0.25, abs=0.03)
    assert pd.isna(row["fixations"])
    assert row["rt"] == pytest.approx(12)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("session.json", "{oops\n"),
        ("pages.json", "{oops\n"),
        ("events.jsonl", "{oops\n"),
        ("pages.json", "{}"),
        ("events.jsonl", ""),
    ],
    ids=["manifest", "pages", "events", "empty_pages", "empty_events"],
)
def test_damaged_session_is_skipped_with_a_warning(study_directory, caplog, name, text):
    (study_directory / "data/007" / name).write_text(text)
    assert set(gazescore.dataset(study_directory)["person"]) == {"NA"}
    assert "Skipped the damaged session 007" in caplog.text


def test_damaged_gaze_log_affects_only_the_counts(study_directory, caplog):
    (study_directory / "data/007/gaze.csv").write_bytes(b"\0garbage")
    table = gazescore.dataset(study_directory).query("person == '007'")
    assert table["rt"].notna().all()
    assert table["fixations"].isna().all()
    assert "007 keeps its answers" in caplog.text


def test_rehearsals_are_excluded_beside_real_sessions(study_directory):
    enroll_participant(read_study(study_directory), "try", (800, 600), "mouse")
    assert set(gazescore.dataset(study_directory)["person"]) == {"007", "NA"}


def test_rehearsals_are_included_without_a_real_session(study_directory):
    enroll_participant(read_study(study_directory), "try", (800, 600), "mouse")
    for person in "007", "NA":
        shutil.rmtree(study_directory / "data" / person)
    assert set(gazescore.dataset(study_directory)["person"]) == {"try"}


def test_corrections_change_the_dataset_but_not_the_raw_data(study_directory, caplog):
    caplog.set_level("INFO")
    raw_contents = {path: path.read_bytes() for path in (study_directory / "data").rglob("*.*")}
    (study_directory / "corrections.csv").write_text(
        "Action;Person;Item;Value;Reason\nrekey;;q1;b;wrong key\nrename;na;;P2;typo\n"
        "exclude;007;q2;;noise\nexclude;;Q3;;ambiguous\n"
    )
    table = gazescore.dataset(study_directory)
    assert table[["person", "item", "correct"]].to_numpy().tolist() == [
        ["007", "q1", 0],
        ["P2", "q1", 0],
        ["P2", "q2", 0],
    ]
    assert "row 2: rekeyed q1 to b in 2 row(s) (wrong key)" in caplog.text
    assert "row 3: renamed na to P2 in 3 row(s)" in caplog.text
    assert raw_contents == {path: path.read_bytes() for path in raw_contents}


def test_every_invalid_correction_is_reported(study_directory):
    (study_directory / "corrections.csv").write_text(
        "action,person,item,value,reason\nrekey,,q1,F,x\nrename,NA,,007,x\n"
        "exclude,ghost,,,x\nexclude,NA,,,\ndrop,NA,,,x\n"
    )
    with pytest.raises(
        ValueError,
        match=r'(?s)row 2: key "F".*row 3: .* exists.*row 4: person "ghost".*row 5.*"drop"',
    ):
        gazescore.dataset(study_directory)


def test_participants_are_joined_with_escaped_formulas(study_directory, tmp_path, caplog):
    (study_directory / "participants.csv").write_text(
        "Person;Group;Height\nna;=1+1;1,8\nP9;b;1,6\n"
    )
    gazescore.dataset(study_directory, tmp_path / "d.csv")
    table = pd.read_csv(tmp_path / "d.csv", dtype=str, keep_default_na=False)
    assert table[["person", "group", "height"]].drop_duplicates().to_numpy().tolist() == [
        ["007", "", ""],
        ["NA", "'=1+1", "1.8"],
    ]
    assert "has no row for 007" in caplog.text
    assert "no data: P9" in caplog.text


@pytest.mark.parametrize(
    "name", ["items.csv", "study.toml", "data/007/gaze.csv", "data/007/events.jsonl"]
)
def test_output_never_replaces_a_study_file(study_directory, name):
    with pytest.raises(ValueError, match="never overwritten"):
        gazescore.dataset(study_directory, study_directory / name)


def test_damaged_marker_changes_no_count(study_directory, original_dataset):
    path = study_directory / "data/007/gaze.csv.jsonl"
    path.write_text(path.read_text().replace('"text": "onset q1"}', ""))
    pd.testing.assert_frame_equal(gazescore.dataset(study_directory), original_dataset)


def test_item_edit_is_reported_but_condition_variants_are_not(create_study, caplog):
    sheet = "item,stem,a,b,key,condition\nq1,Old,x,y,A,\nq2,Hint,x,y,A,a\nq2,None,x,y,A,b\n"
    for person, stem in ("p1", "Old"), ("p2", "New"):
        directory = create_study("", sheet.replace("Old", stem))
        record_actions(directory, person, *["1", "confirm"] * 2)
    gazescore.dataset(directory)
    assert "Item q1 was edited" in caplog.text
    assert "Item q2" not in caplog.text


def test_participant_column_names_keep_their_parenthesized_text(study_directory):
    (study_directory / "participants.csv").write_text(
        "person,Score (pre),Score (post),# siblings\n007,1,2,3\n"
    )
    assert list(gazescore.dataset(study_directory))[-3:] == ["score_pre", "score_post", "siblings"]


def add_drift_before_q3(directory, offset, is_passed=True):
    """Shift the gaze from q3 on by `offset`, and store a drift check that measured it."""
    onset = find_onset(directory, "q3")
    gaze = pd.read_csv(directory / "gaze.csv")
    gaze.loc[gaze["TIME"] > onset["time_s"] - 0.2, "BPOGY"] += offset
    gaze.to_csv(directory / "gaze.csv", index=False)
    check = {
        "event": "drift",
        "time_s": onset["time_s"],
        "step": onset["step"],
        "passed": is_passed,
    }
    check |= {"targets": [[0.5, 0.5]], "offsets": [[0, offset]]}
    edit_events(directory, lambda event: [check, event] if event == onset else [event])


def test_drift_since_the_validation_is_corrected(study_directory, original_dataset):
    expected = original_dataset.filter(regex="^fixations").astype(float)
    add_drift_before_q3(study_directory / "data/007", 0.07)
    aligned, recorded = (
        gazescore.dataset(study_directory, alignment=mode) for mode in ("auto", "none")
    )
    np.testing.assert_array_equal(aligned[expected.columns].astype(float), expected)
    assert recorded.loc[2, "fixations_stem"] < expected.loc[2, "fixations_stem"] / 2


def test_error_at_the_center_alone_is_not_drift(study_directory, original_dataset):
    """The validation missed its central target by 1.3 degrees, as the drift check does."""
    directory = study_directory / "data/007"
    add_drift_before_q3(directory, 0)

    def move_center(event):
        if event["event"] in ("validation", "drift"):
            event["offsets"][-1] = [0, 0.051]
        return [event]

    edit_events(directory, move_center)
    table = gazescore.fixations(study_directory).query("person == '007' and item == 'q3'")
    assert (table["y"] - table["raw_y"]).abs().mean() < 0.015


@pytest.fixture(scope="module")
def failed_check_study(recorded_study, tmp_path_factory):
    """Return a study in which NA failed the validation, and 007 a drift check before q3."""
    study = shutil.copytree(recorded_study, tmp_path_factory.mktemp("failed") / "study")
    edit_events(
        study / "data/NA",
        lambda event: [event | {"passed": False} if "accuracy_deg" in event else event],
    )
    add_drift_before_q3(study / "data/007", 0.6, is_passed=False)
    return study


def test_failed_check_that_is_not_corrected_keeps_only_whole_counts(failed_check_study):
    table = gazescore.dataset(failed_check_study)
    assert table["alignment"].tolist() == ["recorded"] * 2 + ["unreliable"] * 4
    assert table["fixations_stem"].notna().tolist() == [True] * 2 + [False] * 4
    np.testing.assert_allclose(table["fixations"].astype(int), [20, 33, 41] * 2, atol=3)


def test_unaligned_counts_are_missing_after_a_failed_check(failed_check_study):
    table = gazescore.dataset(failed_check_study, alignment="none")
    assert table["fixations"].notna().tolist() == [True, True, False, False, False, False]
    assert table["validated"].tolist() == [1, 1, 0, 0, 0, 0]
    assert table[["rt", "tracked"]].notna().all(axis=None)


def test_quality_lists_the_worst_participant_first(failed_check_study):
    quality = gazescore.quality(gazescore.dataset(failed_check_study))
    assert quality[["person", "items_affected", "affected"]].to_numpy().tolist() == [
        ["NA", 3, "positions unreliable: q1, q2, q3"],
        ["007", 1, "positions unreliable: q3"],
    ]
    np.testing.assert_allclose(quality["rate_hz"], 60.87, atol=0.1)
    assert quality["noise_deg"].between(0.25, 0.65).all()
    assert quality["accuracy_deg"].between(0.05, 1.5).all()


def test_settings_select_the_counted_aois_among_added_ones(study_directory, original_dataset):
    before = original_dataset
    (study_directory / "study.toml").write_text("[counts]\naois = ['option_*']")
    (study_directory / "aois.csv").write_text(
        "item,name,left,top,right,bottom\nQ2,All,0,0,1920,1080\n"
    )
    table = gazescore.dataset(study_directory)
    assert table["fixations"].equals(before["fixations"] - before["fixations_stem"])
    assert table["fixations_all"].notna().tolist() == [False, True, False] * 2
    assert table.loc[1, "fixations_all"] >= before.loc[1, "fixations"]
    (study_directory / "study.toml").write_text("")
    assert gazescore.dataset(study_directory)["fixations"].equals(before["fixations"])


def test_argument_selects_the_counted_aois(recorded_study, original_dataset):
    table = gazescore.dataset(recorded_study, count_aois=["stem"])
    assert table["fixations"].equals(original_dataset["fixations_stem"])


def test_unknown_counted_aoi_is_rejected(study_directory):
    with pytest.raises(ValueError, match='no AOI to count is named "stam"'):
        gazescore.dataset(study_directory, count_aois=["stam"])


def test_answer_times_follow_the_strict_and_liberal_rules(create_study):
    directory = create_study("[navigation]\nskip = true\nback = true")
    record_actions(
        directory, "p", 4, "1", 1, "confirm", 2, "skip", 3, "2", 1, "back", 5, "1", 1, "confirm"
    )
    table = gazescore.dataset(directory)
    np.testing.assert_equal(table["rt_strict"].to_numpy(), [np.nan] * 3)
    np.testing.assert_equal(table["rt_liberal"].to_numpy(), [np.nan, 6, 6])
    record_actions(
        directory, "q", 4, "1", 1, "confirm", 2, "1", 1, "2", 2, "confirm", 3, "1", "confirm"
    )
    table = gazescore.dataset(directory).query("person == 'q'")
    np.testing.assert_equal(table[["rt", "rt_strict"]].to_numpy(), [[5, np.nan], [5, 4], [3, 5]])
