import numpy as np
import pandas as pd
import pytest

from gazescore_core.errors import GazescoreError
from gazescore_core.tables.read_options import ReadOptions
from modeling.data.dataset_reader import read_dataset
from modeling.data.timeouts import TIMEOUT_RULES, apply_timeout_rule

ANSWERS = [
    {"person": "a", "item": "q1", "correct": 1, "rt": 12.0, "fixations": 40},
    {"person": "a", "item": "q2", "correct": 0, "rt": 19.0, "fixations": 55},
]


def create_table(**cells):
    return pd.DataFrame(
        [*ANSWERS, {"person": "b", "item": "q1", "correct": 0, "fixations": 9, **cells}]
    )


def read_last_row(**cells):
    return apply_timeout_rule(read_dataset(create_table(**cells)), "censored").iloc[-1]


@pytest.mark.parametrize(
    ("cells", "expected_s"),
    [
        pytest.param({"censored_s": 7}, 7, id="censored"),
        pytest.param({"status": "timed_out", "censored_s": 7, "limit_s": 30}, 7, id="end_of_block"),
        pytest.param({"status": "Timed out", "limit_s": 30, "rt": 31}, 30, id="limit"),
        pytest.param({"status": "TIMEOUT", "rt": 25}, 25, id="own_time"),
        pytest.param({"status": "time-out"}, 12, id="longest_of_item"),
        pytest.param({"status": "timed_out", "item": "q3"}, 19, id="longest_of_dataset"),
        pytest.param({"status": "timed_out", "rt": 0}, 12, id="zero_time"),
        pytest.param({"limit_s": 30, "rt": 30}, 30, id="time_at_limit"),
    ],
)
def test_timeout_has_bound_but_no_score_time_or_count(cells, expected_s):
    row = read_last_row(**cells)[["censored_s", "correct", "rt", "fixations", "is_unanswered"]]
    np.testing.assert_equal(row.tolist(), [expected_s, np.nan, np.nan, np.nan, True])


@pytest.mark.parametrize(
    ("cells", "expected_score"),
    [
        pytest.param({"limit_s": 30, "rt": 31, "status": "answered"}, 0, id="late_answer"),
        pytest.param({"limit_s": 30, "rt": 45}, 0, id="limit_not_enforced"),
        pytest.param({"limit_s": 30, "rt": 29}, 0, id="below_limit"),
        pytest.param({"censored_s": 0, "rt": 29}, 0, id="zero_for_empty"),
        pytest.param({"limit_s": 30, "rt": 0}, np.nan, id="not_reached"),
        pytest.param({"status": "timed_out", "censored_s": 0}, np.nan, id="never_shown"),
    ],
)
def test_other_row_is_no_timeout(cells, expected_score):
    row = read_last_row(**cells)[["censored_s", "correct", "is_unanswered"]]
    np.testing.assert_equal(row.tolist(), [np.nan, expected_score, False])


@pytest.mark.parametrize("cells", [{"correct": 1}, {"option": "B"}], ids=["right", "wrong"])
def test_confirmed_answer_of_a_timeout_is_observed(cells):
    rows = read_dataset(create_table(censored_s=30, **cells))
    assert apply_timeout_rule(rows, "censored")["correct"].notna().all()


@pytest.mark.parametrize(("correct_count", "expected_count"), [(1, 0), (8, 20)])
def test_scores_of_timeouts_are_kept_or_dropped_whatever_they_are(correct_count, expected_count):
    rows = pd.DataFrame({"correct": np.arange(20) < correct_count, "censored_s": 30.0}, dtype=float)
    assert apply_timeout_rule(rows, "censored")["correct"].count() == expected_count


def test_rule_wrong_keeps_a_recorded_time_and_count():
    rows = apply_timeout_rule(read_dataset(create_table(limit_s=30, rt=31)), "wrong")
    assert rows.iloc[-1][["correct", "rt", "fixations"]].tolist() == [0, 31, 9]


def test_bounds_follow_the_time_unit():
    table = create_table(status="timed_out", limit_s=30_000).assign(rt=[12_000, 19_000, None])
    assert read_dataset(table, options=ReadOptions(time_unit="ms"))["censored_s"].iloc[-1] == 30


def test_timeout_without_times_is_unanswered():
    rows = read_dataset(create_table(status="timed_out").drop(columns="rt"), required=())
    assert rows["is_unanswered"].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"status_1": ["", "timeout"], "status_2": ""}, [0, 0, 3, 0]),
        ({"limit_s": 7}, [0, 7, 0, 0]),
        ({"status": "TIMED-OUT", "limit_s": 60}, [0, 0, 0, 0]),
    ],
    ids=["status_by_item", "one_limit", "status_of_person"],
)
def test_wide_table_marks_timeouts_by_item(columns, expected):
    table = pd.DataFrame({"Y1": [1, 0], "Y2": 0, "RT1": [3, None], "RT2": [7, 5], **columns})
    assert read_dataset(table)["censored_s"].fillna(0).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"censored_s": -3}, 'censored_s "-3" is negative'),
        ({"limit_s": "soon"}, 'limit_s "soon" is not a number'),
        ({"limit_s": 0}, "limit_s 0 is not a time limit"),
        ({"censored_s": 30, "rt": 8}, "censored_s 30 marks a time-out, but"),
        ({"status": "timed_out", "limit_s": 30_000}, "limit_s 30000 s is out of scale"),
    ],
    ids=["negative", "text", "zero_limit", "earlier_answer", "milliseconds"],
)
def test_invalid_bound_is_rejected_with_its_row(tmp_path, cells, message):
    create_table(**cells).to_csv(path := tmp_path / "d.csv", index=False, float_format="%g")
    with pytest.raises(GazescoreError, match=f"d.csv row 4: {message}"):
        read_dataset(path)


@pytest.mark.parametrize("is_read", [True, False], ids=["read", "raw"])
@pytest.mark.parametrize(
    ("rule", "expected_score"), [("censored", np.nan), ("wrong", 0), ("missing", np.nan)]
)
def test_rule_sets_the_score_and_keeps_or_drops_the_bound(rule, expected_score, is_read):
    table = create_table(censored_s=30)
    rows = apply_timeout_rule(read_dataset(table) if is_read else table, rule)
    np.testing.assert_equal(rows["correct"].tolist(), [1, 0, expected_score])
    assert ("censored_s" in rows) == (rule == "censored")


@pytest.mark.parametrize("rule", TIMEOUT_RULES)
def test_rule_leaves_a_table_without_timeouts_unchanged(rule):
    expected = create_table().assign(is_timed_out=False)
    pd.testing.assert_frame_equal(apply_timeout_rule(create_table(), rule), expected)


def test_unknown_rule_is_rejected():
    with pytest.raises(GazescoreError, match='one of censored, wrong, missing, got "zero"'):
        apply_timeout_rule(create_table(), "zero")
