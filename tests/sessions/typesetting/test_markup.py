import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions.typesetting.document import Formula, ItemList, Span, Table, iterate_inlines
from sessions.typesetting.markup import (
    convert_to_plain_text,
    escape_markup,
    list_image_names,
    parse_markup,
)

FRAGMENTS = [
    *"ab2 *$^~|\\<>-!\n\r", "**", "$$", "<b>", "</b>", "<br>", "![](a.png)", "\n- ", "\n1. ",
    "\n|-|-|\n", "<verbatim>", "</verbatim>", "Q",
]  # fmt: skip
markup_texts = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


def get_styled_spans(markup):
    return [
        (inline.text, " ".join(sorted(inline.styles)))
        for inline in iterate_inlines(parse_markup(markup))
        if isinstance(inline, Span) and inline.styles
    ]


def test_ordinary_exam_text_is_not_markup():
    texts = [
        "2*3*4", "2 * 3 * 4", "a*b*c", "(a+b)*(c+d)*(e+f)", "x**2 + y**2", "2**3**4", "*.*",
        "(*a)*(*b)", "*p < .05, **p < .01", "f(*args, **kwargs)", "****", "***a**",
        "costs $5 or $6", "$5-$6", "5$ or 6$", "5$/6$", "$a+$b", "$A$1:$B$2", "$$ or $$$",
        "$5 ($)", "____", "a ____ b ____", "a_b_c", "__init__", "#1", "# 1", "> 5", "- 3", "-",
        "1.", "1990. Then", "---", "x^2 + y^2", "x^2+y^2", "e^x+e^y", "2^3^4", "x^2y^3",
        "x^-1+y^-1", "2^(n)*3^(m)", "~5", "~5-~10", "1~5,6~10", "~p&~q", "<div>", "the <b> tag",
        "a < b > c", "&amp;", "[1](2)", "`a`", r"C:\Users\me", r"C:\data\*.csv", r"C:\*.txt",
        r"\\server\share\$a", "    indented", '#read("x")', "|x| = |y|", "a | b\nc | d",
        "1990. Then\n1991. Later", "$$\n$$",
    ]  # fmt: skip
    assert [convert_to_plain_text(text) for text in texts] == texts
    assert [text for text in texts if get_styled_spans(text)] == []


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("a **b c**, *d*.", [("b c", "b"), ("d", "i")]),
        ("***a***", [("a", "b i")]),
        ("**a *b***", [("a ", "b"), ("b", "b i")]),
        ("**un**happy im**poss**ible", [("un", "b"), ("poss", "b")]),
        ("这是**测试**吗", [("测试", "b")]),
        ("x^2^+10^-3^ ^14^C Na^+^", [("2", "sup"), ("-3", "sup"), ("14", "sup"), ("+", "sup")]),
        ("C~n~H~2n+2~O", [("n", "sub"), ("2n+2", "sub")]),
        ("<U>a<sup>b</sup></U>", [("a", "u"), ("b", "sup u")]),
        ("<i>a</i>*<i>b</i>*<i>c</i>", [("a", "i"), ("b", "i"), ("c", "i")]),
        (r"\*a\* $b*c*d$", []),
    ],
)
def test_styles_are_parsed(markup, expected):
    assert get_styled_spans(markup) == expected


def test_formula_is_distinguished_from_a_price():
    assert parse_markup(r"$5 and $x+\$1$") == [(Span("$5 and "), Formula(r"x+\$1", False))]


def test_display_formula_may_span_lines():
    assert parse_markup("$$\na\n+b\n$$\nc") == [(Formula("a +b", True),), (Span("c"),)]


def test_list_has_levels_and_keeps_its_numbers():
    [item_list] = parse_markup("3. a\n   - b\n7) c")
    assert isinstance(item_list, ItemList)
    assert [(item.marker, item.level) for item in item_list.items] == [
        ("3.", 0),
        ("•", 1),
        ("7)", 0),
    ]


def test_minus_signs_do_not_become_bullets():
    assert convert_to_plain_text("- 3\n- 5") == "- 3\n- 5"


def test_table_keeps_surplus_cells_and_pipes_in_formulas():
    markup = "| a | b |\n|:-:|--:|\n| $|x|$ | \\| | c |\nafter"
    table, _ = parse_markup(markup)
    assert isinstance(table, Table)
    assert table.alignments == ("center", "right", "start")
    assert convert_to_plain_text(markup) == "a\tb\t\n|x|\t|\tc\nafter"


def test_image_names_are_listed_once():
    assert list_image_names("![](a (1).png) ![x](b.png)\n- ![](b.png)\n- c") == [
        "a (1).png",
        "b.png",
    ]


@given(markup_texts)
def test_escaped_text_is_shown_verbatim(text):
    markup = escape_markup(text)
    assert convert_to_plain_text(markup) == "\n".join(text.splitlines())
    assert get_styled_spans(markup) == []


@given(markup_texts)
def test_markup_loses_no_letter(markup):
    assert convert_to_plain_text(markup).count("Q") == markup.count("Q")
