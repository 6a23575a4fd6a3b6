import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from sessions.study.loader import read_study
from tests.helpers.session_driver import build_page_sequence

POLISH = "Które słowo znaczy żółty?"
HEADER = "item,stem,a,b,key"


@pytest.mark.parametrize("file_name", ["items.csv", "passages/text.txt", "study.toml"])
def test_legacy_encoding_must_be_declared(create_study, file_name):
    directory = create_study(
        f"[texts]\nend = '{POLISH}'", f"{HEADER},passage\nq1,{POLISH},x,y,A,text", text=POLISH
    )
    path = directory / file_name
    path.write_bytes(path.read_text("utf-8").encode("cp1250"))
    [error] = read_study(directory).validation_errors
    assert str(error).startswith(f"{path.name}: the file is not Unicode")

    settings_path = directory / "study.toml"
    settings_path.write_bytes(b'encoding = "windows-1250"\n' + settings_path.read_bytes())
    study = read_study(directory)
    assert study.validation_errors == []
    assert [study.items[0].stem, study.passages["text"], study.settings.texts.end] == [POLISH] * 3


def test_unknown_encoding_is_an_error(create_study):
    [error] = read_study(create_study('encoding = "klingon"')).validation_errors
    assert "is not an encoding" in error.reason
    assert (error.path, error.parameter, error.value) == ("study.toml", "encoding", "klingon")


@pytest.mark.parametrize("text", ["#NAME?", "#DIV/0!", "02-Jan", "Mar-04", "01. Feb"])
def test_cell_changed_by_a_spreadsheet_is_an_error(create_study, text):
    [error] = read_study(create_study("", f"{HEADER}\nq1,Which?,{text},y,A")).validation_errors
    assert str(error).startswith(f'items.csv row 2: a "{text}" is a')


def test_apostrophe_escapes_a_date(create_study):
    study = read_study(create_study("", f"{HEADER}\nq1,When?,'02-Jan,3 May,A"))
    assert (study.validation_errors, study.items[0].options) == ([], ("02-Jan", "3 May"))


@pytest.mark.parametrize("font", [{"b": True}, {"i": True}, {"u": "single"}], ids=str)
def test_cell_with_emphasis_is_shown_and_leaves_the_rest_of_its_row_as_typed(create_study, font):
    directory, workbook = create_study("", None), openpyxl.Workbook()
    stem = CellRichText("Which is ", TextBlock(InlineFont(**font), "NOT"), " a force?")
    workbook.active.append(HEADER.split(","))
    workbook.active.append(["q1", stem, "**mass**", "weight", "A"])
    workbook.save(directory / "items.xlsx")
    formatted = build_page_sequence(directory)
    workbook.active["B2"] = str(stem)
    workbook.save(directory / "items.xlsx")
    plain = build_page_sequence(directory)
    assert formatted.images["001-item"] != plain.images["001-item"]
    for sequence in formatted, plain:
        words = sequence.pages["001-item"].word_boxes
        assert [word.text for word in words["stem"] + words["option_a"]] == [
            *str(stem).split(),
            "**mass**",
        ]


def test_unknown_column_gives_a_warning(create_study):
    [warning] = read_study(
        create_study("", f"{HEADER},topic,notes\nq1,Which?,x,y,A,multiple,ok")
    ).warnings
    assert 'column "topic"' in warning


def test_noncontiguous_block_gives_a_warning(create_study):
    rows = "q1,?,x,y,A,one\nq2,?,x,y,A,two\nq3,?,x,y,A,one\n"
    [warning] = read_study(create_study("", f"{HEADER},block\n{rows}")).warnings
    assert warning.startswith("items.csv row 4: q3 is shown with the earlier rows of its block")
