import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from gazescore_core.tables.reader import read_table
from sessions.study.item_cells import (
    find_damaged_cells,
    find_unrendered_markup,
    read_formatted_cells,
)
from sessions.typesetting.markup import convert_to_plain_text

RAISED = {"vertAlign": "superscript"}


def create_run(text, **font):
    return TextBlock(InlineFont(**font), text)


@pytest.fixture
def create_table(tmp_path):
    def create_formatted_table(stem, merged_range=None, **cell_attributes):
        workbook = openpyxl.Workbook()
        sheet = workbook.active
        sheet.append(["item", "stem"])
        sheet.append(["q1", CellRichText(stem) if isinstance(stem, list) else stem])
        sheet.append(["q2", "plain"])
        for name, value in cell_attributes.items():
            setattr(sheet["B2"], name, value)
        if merged_range:
            sheet.merge_cells(merged_range)
        workbook.save(tmp_path / "items.xlsx")
        return read_table(tmp_path / "items.xlsx", ["item", "stem"])

    return create_formatted_table


@pytest.mark.parametrize(
    ("font", "tag"),
    [
        ({"b": True}, "b"),
        ({"i": True}, "i"),
        ({"u": "single"}, "u"),
        ({"strike": True}, "s"),
        (RAISED, "sup"),
        ({"vertAlign": "subscript"}, "sub"),
    ],
    ids=str,
)
def test_formatted_run_becomes_a_tag(create_table, font, tag):
    table = create_table([" Which is ", create_run("not", **font), " a force? "])
    expected = {(2, "stem"): f"Which is <{tag}>not</{tag}> a force?"}
    assert read_formatted_cells(table, ["stem"], is_markup=False) == expected
    assert list(find_damaged_cells(table, ["stem"])) == []


def test_text_of_a_plain_study_is_escaped(create_table):
    table = create_table(["*a* $x$ ", create_run("b\n- c\n- d", b=True)])
    [markup] = read_formatted_cells(table, ["stem"], is_markup=False).values()
    assert convert_to_plain_text(markup) == "*a* $x$ b\n- c\n- d"


def test_whole_cell_in_bold_counts_only_in_markup(create_table):
    table = create_table(12, font=Font(b=True))
    assert read_formatted_cells(table, ["stem"], is_markup=False) == {}
    assert read_formatted_cells(table, ["stem"], is_markup=True) == {(2, "stem"): "<b>12</b>"}


def test_whole_cell_raised_always_counts(create_table):
    table = create_table("2", font=Font(b=True, **RAISED))
    assert read_formatted_cells(table, ["stem"], is_markup=False) == {(2, "stem"): "<sup>2</sup>"}


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ([create_run("- a\n- b", b=True)], "- <b>a</b>\n- <b>b</b>"),
        ([create_run("a|b\n-|-", i=True)], "<i>a</i>|<i>b</i>\n-|-"),
        (["$x", create_run("10", **RAISED), "+", create_run("y", i=True), "$"], "$x^{10}+y$"),
        ([create_run("$$\nx\n$$", b=True)], "<b>$$ x $$</b>"),
        (["'02-", create_run("Jan", b=True)], "02-<b>Jan</b>"),
    ],
    ids=["list", "table", "formula", "multi-line formula", "escaped date"],
)
def test_formatting_keeps_the_cell_syntax_intact(create_table, stem, expected):
    markup_by_cell = read_formatted_cells(create_table(stem), ["stem"], is_markup=True)
    assert markup_by_cell == {(2, "stem"): expected}


def test_merged_cell_is_formatted_in_each_row(create_table):
    table = create_table(["10", create_run("2", **RAISED)], merged_range="B2:B3")
    expected = dict.fromkeys([(2, "stem"), (3, "stem")], "10<sup>2</sup>")
    assert read_formatted_cells(table, ["stem"], is_markup=False) == expected


def test_formatted_number_is_an_error(create_table):
    [error] = find_damaged_cells(create_table(0.5, number_format="0%"), ["stem"])
    assert "row 2: the cell in column 2 is stored as a date or a formatted number" in str(error)


def test_csv_has_no_formatted_cells(tmp_path):
    (tmp_path / "items.csv").write_text("item,stem\nq1,<b>a</b>\n")
    assert read_formatted_cells(read_table(tmp_path / "items.csv"), ["stem"], is_markup=True) == {}


def test_unrendered_markup_names_the_setting(create_table):
    [finding] = find_unrendered_markup(create_table("<b>a</b>"), ["stem"])
    assert "rich_text = true under [appearance]" in finding.reason
