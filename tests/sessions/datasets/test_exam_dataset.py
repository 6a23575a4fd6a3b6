"""The dataset's columns for item types, points, ratings and the questionnaire."""

import json

import lxml.html
import numpy as np
import pandas as pd
import pytest

import gazescore
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from modeling.data.dataset_reader import read_dataset
from sessions.runtime.enrollment import enroll_participant
from sessions.study.loader import read_study
from tests.helpers.session_driver import record_actions

ITEMS = """item,type,stem,a,b,c,key,points,tolerance,scoring,domain
m,multiple,Which?,x,y,z,A;C,,,partial,logic
n,number,Sum?,,,,0.5,3,,,maths
t,text,Why?,,,,,2,,,logic
r,rating,Hard?,no,,yes,,,,,
"""
SETTINGS = "[navigation]\nback = true\nskip = true\n[tracker]\ndrift_check_every = 0\n"


def record_answers(directory, person, text):
    actions = 1, "1", "confirm", 2, "type:0,52", "confirm", 3, f"type:{text}", "confirm", 1, "2"
    record_actions(directory, person, *actions, "confirm")


@pytest.fixture
def study_directory(create_study):
    directory = create_study(SETTINGS, ITEMS)
    record_answers(directory, "p1", "=No light")
    record_answers(directory, "p2", "=no light.")
    return directory


def get_scores(directory, item_id):
    return gazescore.dataset(directory).query("item == @item_id")["score"].tolist()


def test_points_give_scores_and_an_unscored_item_stays_out_of_models(study_directory, caplog):
    path = study_directory / "dataset.csv"
    table = gazescore.dataset(study_directory, path).head(4)
    np.testing.assert_equal(
        table[["score", "max_score"]].to_numpy().T, [[1, 0, np.nan, np.nan], [2, 3, 2, 0]]
    )
    assert table["correct"].tolist() == [0, 0, pd.NA, pd.NA]
    assert table["answer"].fillna("").tolist() == ["", "0,52", "=No light", "2"]
    assert "'=No light" in path.read_text()
    assert "2 typed answer(s) to t have no score yet" in caplog.text
    assert set(read_dataset(path)["item"]) == {"m", "n", "t"}


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("item,answer,score\nt,'=NO LIGHT,2", [2, 2]),
        ("Person;Item;Score\nP1;T;0,5\np2;t;", [0.5, np.nan]),
        ("person,item,answer,score\n,t,'=no light,2\np2,t,,1\np1,m,,2", [2, 1]),
    ],
    ids=["by_answer", "by_person", "person_overrides_answer"],
)
def test_typed_answers_are_scored_afterwards_from_a_sheet(study_directory, sheet, expected):
    (study_directory / "answer_scores.csv").write_text(sheet)
    np.testing.assert_equal(get_scores(study_directory, "t"), expected)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("p1,t,3", "row 2: score .* is not from 0 to the item's points"),
        ("p1,x,1", "row 2: item .* is not in the dataset"),
        ("p1,t,1\np1,t,2", "row 3: score .* differs from an earlier row's"),
    ],
)
def test_invalid_answer_score_is_located(study_directory, rows, expected):
    (study_directory / "answer_scores.csv").write_text(f"person,item,score\n{rows}")
    with pytest.raises(gazescore.GazescoreError, match=expected):
        gazescore.dataset(study_directory)


def test_later_edits_of_scoring_and_item_columns_apply_to_stored_sessions(study_directory):
    items = ITEMS.replace("0.5,3,,", "0.5,4,5%,").replace("Why?,,,,,2", "Why?,,,,'=no light,2")
    (study_directory / "items.csv").write_text(items)
    (study_directory / "study.toml").write_text(SETTINGS + "[dataset]\nitem_columns = ['Domain']")
    table = gazescore.dataset(study_directory).head(3)
    assert table["score"].tolist() == [1, 4, 2]
    assert table["domain"].tolist() == ["logic", "maths", "logic"]


def test_copied_dataset_does_not_outlast_a_corrected_key(study_directory):
    gazescore.dataset(study_directory).to_csv(study_directory / "answer_scores.csv", index=False)
    (study_directory / "items.csv").write_text(ITEMS.replace("0.5,3", "0.52,3"))
    assert get_scores(study_directory, "n") == [3, 3]


def test_rekey_takes_a_key_of_the_items_type(study_directory):
    corrections = "action,item,value,reason\nrekey,m,A,Typo\nrekey,n,13/25,Typo"
    (study_directory / "corrections.csv").write_text(corrections)
    assert gazescore.dataset(study_directory)["score"].head(2).tolist() == [2, 3]


def test_confidence_belongs_to_the_final_answer(create_study):
    directory = create_study(SETTINGS + "[confidence]")
    first_rating, second_rating = (1.5, "2", "confirm"), (0.5, "5", "confirm")
    actions = "1", "2", "confirm", *first_rating, "1", "confirm", *first_rating
    record_actions(
        directory, "p", *actions, "back", "3", "confirm", *second_rating, "back", "1", "skip"
    )
    table = gazescore.dataset(directory)
    assert table["confidence"].tolist() == [2, pd.NA, pd.NA], "q2's last answer was not rated"
    assert table["confidence_rt"][0] == 1.5
    assert table["showings"].tolist() == [1, 3, 2]
    assert table["answer_changes"].tolist() == [1, 2, 0]


def test_questionnaire_gives_person_columns_except_identifying_ones(create_study):
    directory = create_study(SETTINGS)
    (directory / "questionnaire.csv").write_text(
        "item,type,stem,a,b,when\nBody height,number,Tall?,,,after\n"
        "languages,multiple,Which?,Dutch,Urdu,after\nemail,text,Where?,,,after"
    )
    answers = "type:1,8", "confirm", "2", "1", "confirm", "type:a@b.org", "confirm"
    record_actions(directory, "p", "skip", "skip", "skip", "continue", *answers)
    table = gazescore.dataset(directory)
    assert table.iloc[:, -2:].to_dict("list") == {
        "body_height": ["1.8"] * 3,
        "languages": ["Dutch; Urdu"] * 3,
    }
    assert "a@b" not in gazescore.replay(directory / "data/p", directory / "r.html").read_text(
        "utf-8"
    )
    assert gazescore.dataset(directory, keep=["email"])["email"][0] == "a@b.org"


@pytest.mark.slow
def test_simulated_participant_takes_the_exam_and_its_replay_shows_each_page(exam_directory):
    study = read_study(exam_directory)
    assert (study.validation_errors, study.warnings) == ([], [])
    responses = {
        item.id: PlannedResponse(index % 2 == 0, 4, 12) for index, item in enumerate(study.items)
    }
    directory = enroll_participant(study, "p", (1366, 768), condition="science_first")
    simulate_session(directory, responses, seed=1)

    table = gazescore.dataset(exam_directory)
    assert table.sort_values("position")["block"].unique().tolist() == [
        "science",
        "maths",
        "figures",
    ]
    keyed = table[~table["item"].isin(["s3", "effort"])]
    assert keyed["correct"].tolist() == [responses[item].is_correct for item in keyed["item"]]
    np.testing.assert_allclose(table["rt"], 4)
    np.testing.assert_allclose(table["fixations"].astype(float), 12, atol=3)
    assert table[["age", "vision", "anxiety", "remarks"]].notna().all(axis=None)

    page = lxml.html.fromstring(
        gazescore.replay(directory, exam_directory / "replay.html").read_bytes()
    )
    titles = [option.text for option in page.xpath("//select[@id='scene']/option")]
    assert {title.split()[0] for title in titles} == {
        "Questionnaire", "Fixation", "Practice", "Confidence", "Feedback", "Item", "Review",
    }  # fmt: skip
    index = titles.index('Item m3 (answered, "3/4", correct)')
    changes = json.loads(page.get_element_by_id(f"scene-{index}").text)["changes"]
    assert [change["typedText"][0] for change in changes[1:]] == ["3", "3/", "3/4"]
