"""The contract of every item type, and each type's own rules."""

import random
from fractions import Fraction

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardware_mocks.participant.answer_inputs import draw_answer, list_inputs
from sessions.item_types.item import Item
from sessions.item_types.number import parse_number
from sessions.item_types.registry import ITEM_TYPES
from sessions.study.loader import read_study
from tests.helpers.session_driver import start_session

HEADER = "item,type,stem,a,b,c,d,key,points,tolerance,scoring\n"
EXAMPLE_ROWS = {
    "single": "q,single,Which?,w,x,y,z,B,,,",
    "multiple": "q,multiple,Which?,w,x,y,z,A;C,,,",
    "number": "q,number,How many?,,,,,3/4,,0.01,",
    "text": "q,text,Who?,,,,,Curie;Marie Curie,,,",
    "rating": "q,rating,How much?,low,,,high,,,,",
}


def create_item(type_name, key, option_count=0, **fields):
    return Item("q", "?", ("x",) * option_count, key, "items.csv", 2, type=type_name, **fields)


def compute_credit(item, answer):
    return ITEM_TYPES[item.type].compute_credit(item, answer)


@pytest.mark.parametrize("name", ITEM_TYPES)
def test_type_is_read_laid_out_answered_and_scored(create_study, name):
    directory = create_study(
        "[navigation]\nback = true", f"{HEADER}{EXAMPLE_ROWS[name]}\nz,,So?,x,y,,,A"
    )
    item, item_type, rng = read_study(directory).items[0], ITEM_TYPES[name], random.Random(1)
    driver = start_session(directory).press_key("confirm")
    state = driver.machine.state
    assert driver.screen == "q", "an empty draft cannot be confirmed"
    for is_correct in [True, False] * 10:
        answer = draw_answer(item, is_correct, rng)
        for value, is_text in list_inputs(state.step, answer, state.record.draft, rng):
            (driver.type_text if is_text else driver.press_key)(value)
        driver.press_keys("confirm", "back")
        assert state.record.answer == answer
        assert item_type.format_answer(item, answer)
        if item.key:
            assert (compute_credit(item, answer) == 1) == is_correct


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12", ["12"]), ("-0,5", ["-1/2"]), (".5", ["1/2"]), ("5.", ["5"]), ("3 / 4", ["3/4"]),
        ("-1 1/2", ["-3/2"]), ("1½", ["3/2"]), ("\N{MINUS SIGN}2", ["-2"]), ("1.250", ["5/4"]),
        ("1,250", ["5/4", "1250"]), ("0,125", ["1/8"]), ("1 000", ["1000"]),
        ("1,000.5", ["2001/2"]), ("1.000,5", ["2001/2"]), ("1.000.000", ["1000000"]),
        ("٣", ["3"]), ("1,5e-1", ["3/20"]),
        ("", []), ("-", []), ("1/0", []), ("1 2", []), ("1.2.3", []), ("1e999", []),
    ],
)  # fmt: skip
def test_number_is_parsed_as_people_type_it(text, expected):
    assert parse_number(text) == list(map(Fraction, expected))


@given(st.fractions(-1000, 1000, max_denominator=999), st.text("0123456789-+.,/ ", max_size=20))
def test_number_parser_inverts_formatting_and_never_raises(value, text):
    assert parse_number(str(value)) == [value]
    assert len(parse_number(text)) <= 2


@pytest.mark.parametrize(
    ("key", "tolerance", "answer", "expected"),
    [
        ("0.3", "", "3/10", 1), ("1/3", "", "0.333", 0), ("1/3", "0,001", "0.333", 1),
        ("28.3", "0.1", "28.4", 1), ("28.3", "0.1", "28.41", 0), ("-200", "5%", "-190", 1),
        ("-200", "5%", "-189", 0), ("2;-2", "", "-2", 1), ("1250", "", "1,250", 1),
    ],
)  # fmt: skip
def test_number_is_right_up_to_its_tolerance_exactly(key, tolerance, answer, expected):
    assert compute_credit(create_item("number", key, tolerance=tolerance), answer) == expected


@pytest.mark.parametrize(
    ("answer", "expected"), [(" marie  CURIE. ", 1), ("Curié", 0), ("Marie", 0), ("curie", 1)]
)
def test_text_ignores_only_case_spacing_and_final_punctuation(answer, expected):
    assert compute_credit(create_item("text", "Curie;Marie Curie"), answer) == expected


@pytest.mark.parametrize(
    ("answer", "expected"), [("AC", 1), ("A", 0.5), ("ABC", 0.5), ("AB", 0), ("ABCD", 0), ("BD", 0)]
)
def test_partial_credit_subtracts_wrong_options(answer, expected):
    assert (
        compute_credit(create_item("multiple", "AC", 4, has_partial_credit=True), answer)
        == expected
    )
    assert compute_credit(create_item("multiple", "AC", 4), answer) == (expected == 1)


@pytest.mark.parametrize("key", ["A;C", "c; a", '"A, C"', "AC", "1;3", "1 3", "A;C;"])
def test_multiple_key_is_read_as_people_type_it(create_study, key):
    study = read_study(create_study("", f"{HEADER}q,Multiple,Which?,w,x,y,z,{key},,,Partial"))
    assert not study.validation_errors
    assert (study.items[0].key, study.items[0].max_score) == ("AC", 2)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("q,essay,Why?,,,,,,,,", 'type "essay" is not one of single, multiple'),
        ("q,,Which?,w,x,,,,,,", "an unscored item needs points 0"),
        ("q,,Which?,w,x,y,,A;C,,,", 'key "A;C" is not one of A, B, C'),
        ("q,multiple,Which?,w,x,,,A;E,,,", 'key "A;E" is not one of A, B'),
        ("q,number,Sum?,,,,,02-Jan,,,", "if a spreadsheet changed it"),
        ('q,number,Sum?,,,,,"1,250",,,', "a decimal or a thousands comma"),
        ("q,number,Sum?,,,,,3,,-1,", 'tolerance "-1" is not a number'),
        ("q,number,Sum?,1,2,,,3,,,", "the type number has no options"),
        ("q,text,When?,,,,,02-Jan,,,", "is a date that a spreadsheet made"),
        ("q,text,Who?,,,,,me,,1,", "does not apply to the type text"),
        ("q,,Which?,w,x,,,A,,,partial", "does not apply to the type single"),
        ("q,,Which?,w,x,,,A,two,,", 'points "two" is not a number'),
        ("q,rating,Fine?,no,yes,,,A,,,", "has no right answer"),
        ("q,rating,Fine?,no,yes,,,,2,,", "is not scored"),
    ],
)
def test_invalid_row_gives_one_located_error(create_study, row, expected):
    [error] = read_study(create_study("", HEADER + row)).validation_errors
    assert str(error).startswith("items.csv row 2: ") and expected in str(error)


def test_tolerance_that_a_spreadsheet_made_a_fraction_is_an_error(create_study):
    directory, workbook = create_study("", None), openpyxl.Workbook()
    workbook.active.append(["item", "type", "stem", "key", "tolerance"])
    workbook.active.append(["q", "number", "Sum?", 250, 0.02])
    workbook.active["E2"].number_format = "0%"
    workbook.save(directory / "items.xlsx")
    [error] = read_study(directory).validation_errors
    assert (error.row, error.parameter) == (2, "tolerance")
