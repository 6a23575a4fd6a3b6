import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazescore_core.errors import GazescoreError
from sessions.typesetting import latex_symbols as symbols
from sessions.typesetting.blocks import TextRequest
from sessions.typesetting.compiler import Compiler
from sessions.typesetting.latex import convert_latex

STRING_LITERAL = r'"(?:\\u\{\w+\}|[^"\\])*"'


def create_request(latex, width_px=900):
    return TextRequest(f"$${latex}$$", 20, width_px, is_markup=True)


@pytest.fixture(scope="module")
def font_selector():
    return Compiler([]).font_selector


def test_every_command_compiles_to_a_distinct_word(typesetter):
    atoms = [name for table in symbols.SYMBOLS_BY_CLASS.values() for name in table]
    atoms += [*symbols.LARGE_OPERATORS, *symbols.SPACES_EM, *symbols.STYLE_SWITCHES]
    atoms += [f"\\{name}" for name in symbols.FUNCTION_NAMES | symbols.LIMIT_FUNCTION_NAMES]
    formulas = [" ".join(atoms[start : start + 10]) + " x" for start in range(0, len(atoms), 10)]
    formulas += [
        f"{name}{{A}}" for name in symbols.WRAPPERS | symbols.ACCENTS | symbols.TEXT_STYLES
    ]
    formulas += [rf"\left{name} x\right{name}\Big{name}" for name in symbols.DELIMITERS]
    formulas += [
        rf"\begin{{{name}}}{'{r|l}' * (name == 'array')}1&2\\\hline 3\end{{{name}}}"
        for name in symbols.MATRIX_DELIMITERS
    ]
    formulas += [
        r"\begin{array}{|c|c|}\hline 1&2\\\hline\end{array}",
        r"\sqrt[3]{x}+\binom nk+{a\over b}+f''+{}^{14}_6C+90^\circ",
        r"\sum\limits_{\substack{i\\j}}\operatorname*{max}_i\overset{!}{=}\underbrace{a}_b",
        r"a\not\equiv b\pmod{n}\bmod c\xrightarrow[a]{b}\hspace{1em}\left(a\middle|b\right)",
    ]
    blocks = typesetter.typeset_blocks(map(create_request, formulas))
    assert [word.text for block in blocks for word in block.words] == formulas


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\frac{1,5}{2}", "1,52"),
        (r"\sqrt{a)}", "a)"),
        (r"12.5xy-3{,}14", "12.5xy\N{MINUS SIGN}3,14"),
        (r"a<-b!=c", "a<\N{MINUS SIGN}b!=c"),
        (r"50\%+20^\circ", "50%+20°"),
        (r"alpha", "alpha"),
    ],
)
def test_conversion_keeps_every_symbol(font_selector, latex, expected):
    code = convert_latex(latex, False, font_selector)
    assert "".join(re.findall(r'(?:glyph\(|#)"([^"]*)"', code)) == expected


def test_fraction_is_stacked_and_product_is_not(typesetter):
    fraction, product = typesetter.typeset_blocks(map(create_request, [r"\frac{12}{34}", "12xy"]))
    assert fraction.height_px > product.height_px == 32
    assert fraction.used_width_px < product.used_width_px


def test_formula_digits_match_the_text_size(typesetter):
    blocks = typesetter.typeset_blocks([create_request("8"), TextRequest("8", 20, 900)])
    (_, top, _, bottom), (_, text_top, _, text_bottom) = (
        block.render_image().getbbox() for block in blocks
    )
    assert (top, bottom) == pytest.approx((text_top, text_bottom), abs=1)


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"\foo x", r"unknown command \foo"),
        (r"\input{a}", r"unknown command \input"),
        (r"\def\a{\a}\a", r"unknown command \def"),
        ('#read("a")', r"write \#"),
        ("50% x", r"write \%"),
        (r"\frac{1}", "lacks an argument"),
        (r"\sqrt{x", "lacks }"),
        ("x}", "unmatched }"),
        (r"\left(x", r"lacks \right"),
        ("x^10", "enclose them in braces"),
        ("x^(n+1)", "enclose them in braces"),
        (r"\sqrt16", "enclose them in braces"),
        ("x^a^b", "two ^"),
        ("a&b", "outside an environment"),
        (r"\text{\alpha}", r"\alpha within \text"),
        (r"\begin{matrix}1\end{cases}", r"lacks \end{matrix}"),
        (r"\begin{array}{c}1&2\end{array}", "has 2 columns"),
        ("中", "U+4E2D"),
        pytest.param("{" * 13 + "x" + "}" * 13, "12 levels", id="nesting"),
        pytest.param(r"\begin{matrix}" * 4, "12 levels", id="nested environments"),
        pytest.param("x" * 2001, "2000 characters", id="length"),
        pytest.param(r"\begin{matrix}" + "&" * 400 + r"\end{matrix}", "400 cells", id="cells"),
        pytest.param("x+" * 50 + "x", "wider than the 900 px", id="width"),
    ],
)
def test_invalid_formula_is_an_error(typesetter, latex, expected):
    with pytest.raises(GazescoreError, match=re.escape(expected)):
        typesetter.typeset_block(create_request(latex))


@given(
    st.lists(
        st.sampled_from(['"', r"\#", r"\text{", "}", "read(", ")", "]", r"\backslash ", "`", "/*"])
    ).map("".join)
)
def test_input_reaches_typst_only_in_string_literals(font_selector, fragment):
    latex = fragment + "}" * (fragment.count("{") - fragment.count("}")) + r'\text{#read("a")}'
    try:
        code = convert_latex(latex, False, font_selector)
    except GazescoreError as error:
        assert error.value == latex
    else:
        assert not re.search(r'read|["`\\/]', re.sub(STRING_LITERAL, "", code))
