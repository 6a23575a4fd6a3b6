import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from gazescore_core.errors import GazescoreError
from sessions.typesetting.blocks import TextRequest
from sessions.typesetting.fonts import BUILT_IN_DIRECTORY, find_font, get_built_in_font
from sessions.typesetting.markup import convert_to_plain_text
from sessions.typesetting.typesetter import Typesetter

CJK_FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
FRAGMENTS = [
    *"Jg1.,-(/\"\\# \n", "  ", "word", "é", "שלום", "مرحبا", "**bold**", "x^2^", "<i>it</i>",
    r" $\frac{a}{b}$ ", "<br>",
]  # fmt: skip
TYPED_CHARACTERS = 'a1 "\\\t\n\r\x00\xa0\u0301\u064e\u200d\u202e\u2028\ud800אم中😀'


def create_request(text, width_px=300, **options):
    return TextRequest(text, 20, width_px, **options)


def render_alpha(block):
    return np.array(block.render_image().getchannel("A"))


def list_words(block):
    return [(word.text, word.line) for word in block.words]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=15).map("".join), st.booleans())
def test_all_characters_appear_and_boxes_hold_the_ink(typesetter, text, is_markup):
    text = "a" + text.replace("\n-", "\n").replace("\n1", "\n")  # list markers are not words
    block = typesetter.typeset_block(create_request(text, 120.5, is_markup=is_markup))
    expected = convert_to_plain_text(text) if is_markup else text
    assert "".join(word.text for word in block.words) == "".join(expected.split())
    alpha = render_alpha(block)
    assert alpha.shape == (math.ceil(block.height_px), 121)
    uncovered = alpha.copy()
    for word in block.words:
        left, top, right, bottom = map(round, word.box)
        region = np.s_[top:bottom, max(0, left - 3) : right + 3]  # glyphs overhang their advance
        assert alpha[region].any()
        uncovered[region] = 0
    assert not uncovered.any()


@pytest.mark.parametrize(
    ("text", "line_count", "gap_count"),
    [("", 0, 0), ("a", 1, 0), ("a\n\nb", 3, 2), ("word " * 8, 2, 0), (" ", 1, 0)],
)
def test_height_follows_the_line_count(typesetter, text, line_count, gap_count):
    block = typesetter.typeset_block(create_request(text))
    assert block.line_count == line_count
    assert block.height_px == pytest.approx((line_count + 0.4 * gap_count) * 32)
    assert block.render_image().size == (300, math.ceil(block.height_px))


def test_capitals_are_centered_in_the_line_in_the_requested_color(typesetter):
    image = typesetter.typeset_block(
        create_request("H", color="#ff0000", is_bold=True)
    ).render_image()
    left, top, _, bottom = image.getbbox()
    assert (top + bottom) / 2 == pytest.approx(16, abs=1)
    assert image.getpixel((left + 2, 16)) == (255, 0, 0, 255)


def test_ink_outside_the_line_is_not_clipped(typesetter):
    tight, loose = (
        render_alpha(typesetter.typeset_block(create_request("_", line_spacing=spacing))).sum()
        for spacing in (1, 2)
    )
    assert tight > 0.6 * loose


def test_spaces_are_kept(typesetter):
    first, second = typesetter.typeset_block(create_request("  a   b")).words
    assert second.box[0] - first.box[2] == pytest.approx(1.5 * first.box[0], abs=0.05)
    assert first.box[0] > 10


@pytest.mark.parametrize(("alignment", "fraction"), [("start", 0), ("center", 0.5), ("right", 1)])
def test_alignment_positions_the_line(typesetter, alignment, fraction):
    block = typesetter.typeset_block(create_request("a b", alignment=alignment))
    assert block.words[0].box[0] == pytest.approx(fraction * (300 - block.used_width_px), abs=0.05)


def test_only_an_overlong_word_is_broken(typesetter):
    block = typesetter.typeset_block(create_request("aaaaa well-known " + "m" * 10, 130))
    assert list_words(block)[:2] == [("aaaaa", 0), ("well-known", 1)]
    assert "".join(word.text for word in block.words[2:]) == "m" * 10
    assert max(word.box[2] for word in block.words) <= 130


def test_partly_styled_word_is_one_word_of_the_line_height(typesetter):
    block = typesetter.typeset_block(create_request("H~2~O un**do**ne x^2^", is_markup=True))
    assert [word.text for word in block.words] == ["H2O", "undone", "x2"]
    assert {word.box[1::2] for word in block.words} == {(0, 32)}


@pytest.mark.parametrize("text", ["a", "م"], ids=["latin", "arabic"])
def test_each_style_looks_different(typesetter, text):
    requests = [
        create_request(f"<{tag}>{text}</{tag}>", is_markup=True)
        for tag in ("verbatim", "b", "i", "u", "s", "sub", "sup")
    ]
    images = {block.render_image().tobytes() for block in typesetter.typeset_blocks(requests)}
    assert len(images) == len(requests)


def test_right_to_left_text_keeps_embedded_latin_in_order(typesetter):
    block = typesetter.typeset_block(create_request("אב גד ab cd הו"))
    assert block.is_rtl
    assert block.words[0].box[2] == pytest.approx(300)
    visual_order = sorted(block.words, key=lambda word: word.box[0])
    assert [word.text for word in visual_order] == ["הו", "ab", "cd", "גד", "אב"]


def test_right_to_left_list_and_table_are_mirrored(typesetter):
    block = typesetter.typeset_block(create_request("- אב\n- גד\nאב|גד\n-|-", is_markup=True))
    item, _, first_cell, second_cell = block.words
    assert item.box[2] == pytest.approx(270)
    assert first_cell.box[0] > second_cell.box[2] > 150


def test_table_rows_are_lines(typesetter):
    block = typesetter.typeset_block(create_request("a|b\n-|-\nc|d\ne", is_markup=True))
    assert list_words(block) == [("a", 0), ("b", 0), ("c", 1), ("d", 1), ("e", 2)]


def test_table_wraps_its_cells_before_it_is_too_wide(typesetter):
    markup = "a|b\n-|-\n" + "word " * 9 + "|word"
    assert typesetter.typeset_block(create_request(markup, is_markup=True)).line_count > 2
    with pytest.raises(GazescoreError, match="table is wider than the 100 px"):
        typesetter.typeset_block(create_request(markup, 100, is_markup=True))


def test_missing_glyph_is_an_error(typesetter):
    with pytest.raises(GazescoreError, match=r'"中" \(U\+4E2D\).*appearance.fonts'):
        typesetter.typeset_block(create_request("a中"))


@pytest.mark.skipif(not CJK_FONT.exists(), reason="needs Debian's fonts-wqy-microhei")
def test_cjk_characters_are_words_and_fonts_fall_back():
    block = Typesetter([CJK_FONT], Path, 1).typeset_block(create_request("中文。字 אב", 62))
    assert list_words(block) == [("中", 0), ("文。", 0), ("字", 1), ("אב", 1)]


def test_named_font_is_used_and_gets_a_synthetic_bold(typesetter):
    named = Typesetter([BUILT_IN_DIRECTORY / "DejaVuMathTeXGyre.ttf"], Path, 1)
    regular, bold = named.typeset_blocks([create_request("mm"), create_request("mm", is_bold=True)])
    assert regular.used_width_px != typesetter.typeset_block(create_request("mm")).used_width_px
    assert render_alpha(bold).sum() > 1.2 * render_alpha(regular).sum()


def test_find_font_rejects_a_damaged_or_missing_file(tmp_path):
    assert find_font("a.ttf", get_built_in_font()) == get_built_in_font()
    (tmp_path / "a.ttf").write_bytes(b"not a font")
    for name, path in ("a.ttf", tmp_path / "a.ttf"), ("fonts/DejaVuSans.ttf", None):
        with pytest.raises(GazescoreError, match="cannot be used"):
            find_font(name, path)


@pytest.mark.parametrize("extension", ["png", "jpg", "gif", "bmp", "tiff", "webp"])
def test_image_is_scaled_and_is_not_a_word(tmp_path, extension):
    Image.new("RGB", (40, 30), "red").save(tmp_path / f"a.{extension}")
    request = create_request(f"![](a.{extension})", is_markup=True)
    block = Typesetter([], tmp_path.joinpath, 2).typeset_block(request)
    assert (block.words, block.render_image().getbbox()) == ((), (0, 2, 80, 62))


def test_image_is_rotated_by_exif_and_limited_to_the_width(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (100, 600)).save(tmp_path / "a.jpg", exif=exif)
    block = Typesetter([], tmp_path.joinpath, 1).typeset_block(
        create_request("![](a.jpg)", is_markup=True)
    )
    assert block.render_image().getbbox() == (0, 2, 300, 52)


def test_16_bit_image_keeps_its_gray_level(tmp_path):
    Image.fromarray(np.full((40, 40), 257 * 100, np.uint16)).save(tmp_path / "a.png")
    block = Typesetter([], tmp_path.joinpath, 1).typeset_block(
        create_request("![](a.png)", is_markup=True)
    )
    assert block.render_image().getpixel((20, 20)) == (100, 100, 100, 255)


@pytest.mark.parametrize(
    ("text", "caret_index", "prefix", "line"),
    [("", 0, "", 0), ("a  ", 3, "a  ", 0), ("a b", 2, "a ", 0), ("a\n", 2, "", 1)],
)
def test_caret_follows_its_prefix(typesetter, text, caret_index, prefix, line):
    block = typesetter.typeset_block(create_request(text, caret_index=caret_index))
    expected_x = typesetter.typeset_block(create_request(f"{prefix} b")).words[-1].box[0] - 6.36
    caret_row = render_alpha(block)[round(line * 1.4 * 32) + 26]  # below the baseline
    assert np.flatnonzero(caret_row).tolist() == pytest.approx([expected_x], abs=1)


@pytest.mark.parametrize("text", ["AVA office", "مرحبا بك"], ids=["latin", "arabic"])
def test_caret_does_not_move_the_text(typesetter, text):
    requests = [create_request(text, caret_index=index) for index in range(len(text) + 1)]
    widths_px = [block.used_width_px for block in typesetter.typeset_blocks(requests)]
    assert widths_px == pytest.approx([widths_px[0]] * len(requests), abs=0.1)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(TYPED_CHARACTERS), max_size=12).map("".join), st.integers(0, 12))
def test_any_typed_answer_can_be_shown(typesetter, text, caret_index):
    block = typesetter.typeset_block(create_request(text, 80, caret_index=caret_index))
    assert render_alpha(block).any()


def test_missing_glyph_in_a_typed_answer_is_replaced(typesetter):
    assert list_words(typesetter.typeset_block(create_request("a中", caret_index=0))) == [
        ("a\ufffd", 0)
    ]


def test_pages_hold_all_words_and_start_with_one(typesetter):
    text = "\n\n".join(f"w{index} " * 9 for index in range(8)) + "\na|b\n-|-" + "\nc|d" * 5
    request = create_request(text, is_markup=True)
    pages = typesetter.typeset_pages(request, 150)
    expected = [word.text for word in typesetter.typeset_block(request).words]
    assert [word.text for page in pages for word in page.words] == expected
    for page in pages:
        assert page.height_px <= 150
        assert page.words[0].line == 0
        assert page.words[0].box[1] < 3
        assert render_alpha(page)[:32].any()


@pytest.mark.parametrize(
    "markup",
    [r"$\begin{matrix}1\\2\\3\\4\end{matrix}$", "a|b\n-|-\nc<br>d<br>e|f"],
    ids=["formula", "table row"],
)
def test_content_higher_than_a_page_is_an_error(typesetter, markup):
    request = create_request(markup, is_markup=True)
    with pytest.raises(GazescoreError, match="higher than the page's 50 px"):
        typesetter.typeset_pages(request, 50)


def test_equal_requests_share_a_block(typesetter):
    first, _, third = typesetter.typeset_blocks(map(create_request, ["one", "two", "one"]))
    assert first is third is typesetter.typeset_block(create_request("one"))


@pytest.mark.slow
def test_importing_loads_no_typesetting_library():
    code = (
        "import sys, sessions.typesetting.typesetter, sessions.typesetting.markup, "
        "sessions.typesetting.fonts; print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[3])
    assert not {b"typst", b"pypdfium2", b"PIL", b"fontTools"} & set(output.split())
