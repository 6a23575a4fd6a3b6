import json
import shutil

import pandas as pd
import pytest
from PIL import Image

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from tests.helpers.session_driver import build_page_sequence, record_actions
from tests.helpers.support import THREE_ITEMS

pytestmark = pytest.mark.slow

ALL_A, ALL_B = ["1", "confirm"] * 3, ["2", "confirm"] * 3
CORRECTIONS_HEADER = "action,person,item,value,reason\n"


def edit_file(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def get_column(study_directory, column, item="q1"):
    return gazescore.dataset(study_directory).query("item == @item")[column].tolist()


@pytest.fixture
def used_study(create_study):
    """Return a study in which p1 has answered A to each item."""
    directory = create_study()
    record_actions(directory, "p1", *ALL_A)
    return directory


def test_corrected_key_scores_all_sessions(used_study, caplog):
    edit_file(used_study / "items.csv", "Potato,A", "Potato,B")
    assert get_column(used_study, "correct") == [0]
    record_actions(used_study, "p2", *ALL_B)
    assert get_column(used_study, "correct") == [0, 1]
    assert "was edited" not in caplog.text


@pytest.fixture
def rekeyed_study(used_study):
    """Return a study in which both the text and the key of q1 changed after p1."""
    edit_file(
        used_study / "items.csv", "trees?,Apple,Carrot,Potato,A", "a tree?,Apple,Carrot,Potato,B"
    )
    record_actions(used_study, "p2", *ALL_B)
    return used_study


def test_key_changed_with_the_text_is_rejected_with_the_rekey_row(rekeyed_study):
    with pytest.raises(ValueError, match="rekey,,q1,B,Wrong key"):
        gazescore.dataset(rekeyed_study)


@pytest.mark.parametrize(
    ("row", "expected"),
    [("rekey,,q1,B,Wrong key", [0, 1]), ("accept,,q1,,Edited", [1, 1])],
    ids=["rekey", "accept"],
)
def test_correction_resolves_a_key_changed_with_the_text(rekeyed_study, row, expected):
    (rekeyed_study / "corrections.csv").write_text(CORRECTIONS_HEADER + row)
    assert get_column(rekeyed_study, "correct") == expected


def test_key_changed_with_its_options_text_is_rejected(used_study):
    edit_file(used_study / "items.csv", "Apple,Carrot,Potato,A", "An apple,A carrot,Potato,B")
    with pytest.raises(ValueError, match="rekey,,q1,B,Wrong key"):
        gazescore.dataset(used_study)


def test_corrected_key_of_a_renamed_item_is_applied(used_study):
    edit_file(used_study / "items.csv", "Potato,A", "Potato,B")
    edit_file(used_study / "items.csv", "q1,", "fruit,")
    assert get_column(used_study, "correct") == [0]


def test_reordered_options_keep_their_keys(used_study):
    edit_file(used_study / "items.csv", "Apple,Carrot,Potato,A", "Carrot,Apple,Potato,B")
    record_actions(used_study, "p2", *ALL_B)
    assert get_column(used_study, "correct") == [1, 1]


def test_item_replaced_under_another_letter_case_is_reported(used_study, caplog):
    edit_file(
        used_study / "items.csv", "q1,Which of these is a fruit that grows on trees?", "Q1,Red?"
    )
    record_actions(used_study, "p2", *ALL_A)
    assert get_column(used_study, "item_version", "Q1") == [1, 2]
    assert "Item Q1 (also named q1) was edited between sessions" in caplog.text
    assert "seen by: p1 | p2" in caplog.text


def test_renamed_item_is_reported_with_its_rename_row(used_study, caplog):
    edit_file(used_study / "items.csv", "q1,", "fruit,")
    record_actions(used_study, "p2", *ALL_A)
    gazescore.dataset(used_study)
    assert "rename,,q1,fruit,Renamed" in caplog.text
    caplog.clear()
    (used_study / "corrections.csv").write_text(CORRECTIONS_HEADER + "rename,,q1,fruit,Renamed")
    assert get_column(used_study, "item_version", "fruit") == [1, 1]
    assert "Item" not in caplog.text


def test_removed_item_is_reported(used_study, caplog):
    (used_study / "items.csv").write_text(THREE_ITEMS[: THREE_ITEMS.index("q3")])
    record_actions(used_study, "p2", *ALL_A[:4])
    gazescore.dataset(used_study)
    assert "Item q3 is in the sessions of p1, but not of p2" in caplog.text


@pytest.mark.parametrize(
    ("settings", "size_px", "expected_change"),
    [
        ("", (1024, 768), "resolution 1024 x 768 instead of 800 x 600"),
        ("[monitor]\ndistance_cm = 80", (800, 600), "monitor.distance_cm 80.0 instead of 65"),
        ("[appearance]\naoi_padding_deg = 0.2", (800, 600), "aoi_padding_deg 0.2 instead of 0.75"),
        ("[limits]\nitem_s = 30", (800, 600), "limits.item_s 30.0 instead of none"),
    ],
    ids=["resolution", "distance", "padding", "limit"],
)
def test_changed_setting_has_a_message_and_a_column(
    used_study, caplog, settings, size_px, expected_change
):
    record_actions(used_study, "p2", *ALL_A)
    (used_study / "study.toml").write_text(settings)
    record_actions(used_study, "p3", *ALL_A, size_px=size_px)
    caplog.clear()
    assert get_column(used_study, "setup") == [1, 1, 2]
    assert "Setup 1: p1, p2." in caplog.text
    assert expected_change in caplog.text


@pytest.mark.parametrize("participant", ["p1", "P9"])
def test_renamed_session_directory_keeps_both_ids_taken(used_study, participant):
    (used_study / "data/p1").rename(used_study / "data/P9")
    with pytest.raises(ValueError, match='P9 holds the session of participant "p1"'):
        enroll_participant(read_study(used_study), participant, (800, 600))


def test_two_sessions_of_one_id_are_both_kept(used_study, caplog):
    edit_file(record_actions(used_study, "p2", *ALL_B) / "session.json", '"p2"', '"p1"')
    edit_file(used_study / "data/p2/session.json", '"created": "2', '"created": "3')
    assert get_column(used_study, "person") == ["p1", "p2"]
    assert 'The directory p2 holds the session of participant "p1"' in caplog.text


def test_fixed_order_follows_the_item_sheet(create_study):
    rows = "bees1,?,x,y,A,bees\nrate1,?,x,y,A,\nbees2,?,x,y,A,bees\nrate2,?,x,y,A,\n"
    directory = create_study(
        "[passages.bees]\nread_first = true", "item,stem,a,b,key,passage\n" + rows, bees="Hum."
    )
    pages = [
        step.item or step.passage for step in build_page_sequence(directory).steps if step.block
    ]
    assert pages == ["bees", "bees1", "rate1", "bees2", "rate2"]


@pytest.mark.parametrize(
    ("leaving_actions", "expected_option"),
    [
        (["skip"], "C"),
        ([31], "C"),
        (["blur", "focus", "continue", "skip"], "C"),
        (["skip", "back", "skip"], "C"),
    ],
    ids=["skip", "timeout", "pause", "revisit"],
)
def test_changed_answer_is_scored_as_last_seen(create_study, leaving_actions, expected_option):
    directory = create_study("[navigation]\nback = true\n[limits]\nitem_s = 30")
    record_actions(directory, "p1", "1", "confirm", "2", "confirm", "back", "3", *leaving_actions)
    assert get_column(directory, "option", "q2") == [expected_option]


@pytest.mark.parametrize(
    ("later_actions", "expected"), [([], "C"), (["back", "skip"], "A")], ids=["left", "revisited"]
)
def test_change_that_release_0_1_discarded_is_scored_as_last_seen(
    create_study, later_actions, expected
):
    directory = create_study("[navigation]\nback = true")
    session = record_actions(directory, "p1", "1", "confirm", "back", "3", "skip", *later_actions)
    events = map(json.loads, (session / "events.jsonl").read_text().splitlines())
    events = [event for event in events if event["event"] != "confirm" or "to" in event]
    events = [{key: event[key] for key in event if key != "keeps_draft"} for event in events]
    (session / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    assert get_column(directory, "option") == [expected]


def test_timed_out_item_has_its_shown_time_and_unconfirmed_choice(create_study):
    directory = create_study("[limits]\nitem_s = 10")
    record_actions(directory, "p1", "2", 11)
    row = gazescore.dataset(directory).iloc[0]
    assert row[["status", "correct", "censored_s", "option", "unconfirmed_option"]].tolist() == [
        "timed_out",
        0,
        10,
        "",
        "B",
    ]
    assert pd.isna(row["rt"])


def test_timed_out_item_keeps_its_gaze_measures(create_study):
    directory = create_study()
    session = enroll_participant(read_study(directory), "p1", (1280, 720))
    simulate_session(session, dict.fromkeys(["q1", "q2", "q3"], PlannedResponse(True, 4, 12)), 1)
    expected = get_column(directory, "fixations")
    lines = (session / "events.jsonl").read_text()
    (session / "events.jsonl").write_text(lines.replace('"confirm"', '"timeout"', 1))
    assert get_column(directory, "status") == ["timed_out"]
    assert get_column(directory, "fixations") == expected == [pytest.approx(12, abs=2)]


def test_edited_regions_apply_to_earlier_sessions(create_study):
    directory = create_study("", "item,stem,a,b,key,image\nq1,Look,x,y,A,map.png\n")
    Image.new("RGB", (600, 300)).save(directory / "map.png")
    header = "image,name,left,top,right,bottom\n"
    (directory / "regions.csv").write_text(header + "map.png,west,0,0,300,300\n")
    simulate_session(
        enroll_participant(read_study(directory), "p1", (1280, 720)),
        {"q1": PlannedResponse(True, 12, 40)},
        1,
    )
    (directory / "regions.csv").write_text(header + "map.png,whole,0,0,600,300\n")
    row = gazescore.dataset(directory).iloc[0]
    assert "fixations_west" not in row
    assert row["fixations_whole"] == row["fixations_image"] > 0


PASSAGE_ITEMS = "item,stem,a,b,key,passage\nq1,What hums?,x,y,A,bees\n"
PASSAGE_AOIS = "page,name,left,top,right,bottom\nbees,everything,0,0,1,1\n"


def test_passage_aoi_applies_to_the_items_that_show_it(create_study):
    directory = create_study("", PASSAGE_ITEMS, bees="Bees hum all day long.")
    (directory / "aois.csv").write_text(PASSAGE_AOIS)
    simulate_session(
        enroll_participant(read_study(directory), "p1", (1280, 720)),
        {"q1": PlannedResponse(True, 4, 12)},
        1,
    )
    assert get_column(directory, "fixations_everything") == [pytest.approx(12, abs=2)]


def test_aoi_on_a_reading_page_is_reported(create_study, caplog):
    directory = create_study("[passages.bees]\nread_first = true", PASSAGE_ITEMS, bees="Bees hum.")
    (directory / "aois.csv").write_text(PASSAGE_AOIS)
    record_actions(directory, "p1", "continue", "1", "confirm")
    gazescore.dataset(directory)
    assert '"everything" lies on the pages of passage bees' in caplog.text


def test_correction_column_under_an_unknown_name_is_rejected(used_study):
    text = "action,who,item,reason\nexclude,p1,q1,Spoke\nexclude,p2,q2,Coughed\n"
    (used_study / "corrections.csv").write_text(text)
    with pytest.raises(ValueError, match='column "who" is not understood'):
        gazescore.dataset(used_study)


@pytest.mark.parametrize(
    ("keep", "expected"),
    [([], ["age"]), (["Last name"], ["last_name", "age"])],
    ids=["default", "kept"],
)
def test_identifying_participant_columns_are_joined_only_on_request(used_study, keep, expected):
    base_columns = gazescore.dataset(used_study).columns
    (used_study / "participants.csv").write_text(
        "person,Last name,contact,age\np1,Ash,a@b.org,30\n"
    )
    assert list(gazescore.dataset(used_study, keep=keep).columns.drop(base_columns)) == expected


def test_copied_session_is_rejected(used_study):
    shutil.copytree(used_study / "data/p1", used_study / "data/p1 - Copy")
    with pytest.raises(ValueError, match="move the copy"):
        gazescore.dataset(used_study)
