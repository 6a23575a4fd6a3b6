"""Write the Typst code of one request. Each word is a link, whose rectangle the PDF reports."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Literal

from gazescore_core.tables.text_decoding import normalize_unicode
from sessions.typesetting.blocks import Alignment, TextRequest
from sessions.typesetting.direction import is_right_to_left
from sessions.typesetting.document import (
    Formula,
    InlineImage,
    ItemList,
    Node,
    Paragraph,
    Span,
    Styles,
    Table,
    join_spans,
)
from sessions.typesetting.font_selection import FontSelector, quote_string
from sessions.typesetting.images import read_image_size
from sessions.typesetting.latex import convert_latex
from sessions.typesetting.markup import parse_markup
from sessions.typesetting.segmentation import (
    CJK_RANGES,
    INVISIBLE_PATTERN,
    WORD_JOINER,
    ZERO_WIDTH_JOINER,
    ZERO_WIDTH_SPACE,
    are_letters_joined,
    iterate_segments,
    prevent_line_breaks,
    split_graphemes,
)

MARGIN_EM = 0.5  # around a page, for ink outside the block
_PARAGRAPH_GAP = 0.4  # of a line
_LIST_INDENT_EM, _DIGIT_WIDTH_EM, _IMAGE_PADDING_EM = 1.5, 0.65, 0.1
_CARET_STYLE = "caret"  # marks the character after the caret
# Bold and italic do not apply to a formula, where they would change a symbol's meaning.
_FORMULA_TEMPLATES = {
    "u": "math.underline({})",
    "s": "math.cancel({})",
    "sub": "math.attach(empty-base,b:{})",
    "sup": "math.attach(empty-base,t:{})",
}
_NO_GLUE_PATTERN = re.compile(rf"[\s{CJK_RANGES}]|$")


@dataclass(frozen=True)
class Anchor:
    """Content whose position is read from the PDF. Its link's URL is its index.

    The pieces of one word share a `word_index`. `indent_px` is that of a list item.
    """

    kind: Literal["word", "formula", "image", "blank", "caret"]
    text: str = ""
    word_index: int = -1
    indent_px: float = 0.0
    image_path: Path | None = None
    image_height_px: float = 0.0


@dataclass(frozen=True)
class Source:
    code: str
    anchors: list[Anchor]
    is_rtl: bool


class SourceWriter:
    """Writes one request, once.

    `word_separators` has, by word index, the string between the graphemes of each word that needs
    an anchor per grapheme, because it is broken across lines.
    """

    def __init__(
        self,
        request: TextRequest,
        font_selector: FontSelector,
        find_image: Callable[[str], Path],
        image_scale: float,
        word_separators: dict[int, str],
    ) -> None:
        self._request, self._font_selector = request, font_selector
        self._find_image, self._image_scale = find_image, image_scale
        self._word_separators = word_separators
        self._anchors: list[Anchor] = []
        self._word_count, self._indent_px = 0, 0.0
        self._base_styles = frozenset("b" if request.is_bold else "")
        self._nodes = self._parse_request()
        self._is_rtl = is_right_to_left(join_spans(self._nodes))
        self._gap = f"v({_PARAGRAPH_GAP * request.line_spacing:.4f}em,weak:true)"

    def write_source(self, page_height_px: float | None) -> Source:
        """Return the code of pages of `page_height_px`, or if None, of one page."""
        request = self._request
        body = f";{self._gap};".join(map(self._write_node, self._nodes))
        # The caret splits a word, which would change its kerning. Typst 0.15 panics on
        # right-to-left text without kerning, so this is limited to the scripts before Hebrew.
        if request.caret_index is not None and max(request.text, default="") < "\u0590":
            body = f"set text(kerning:false,ligatures:false);{body}"
        height = "auto" if page_height_px is None else f"{page_height_px + 0.001:.4f}pt"
        code = (
            f"text-page({request.width_px:.4f}pt,{height},{MARGIN_EM * request.size_px:.4f}pt,"
            f"{request.size_px:.4f}pt,{request.line_spacing * request.size_px:.4f}pt,"
            f"rgb({quote_string(request.color)}),{{{body}}})"
        )
        return Source(code, self._anchors, self._is_rtl)

    def _parse_request(self) -> Sequence[Node]:
        request = self._request
        if request.caret_index is not None:
            return self._parse_live_text(max(0, request.caret_index))
        text = normalize_unicode(request.text).expandtabs(4)
        if request.is_markup:
            return parse_markup(text)
        return [(Span(line),) for line in text.splitlines()]

    def _parse_live_text(self, caret_index: int) -> list[Paragraph]:
        """Return paragraphs in which a word joiner in the caret's style marks the caret."""
        text = self._request.text
        while caret_index < len(text) and unicodedata.category(text[caret_index])[0] == "M":
            caret_index += 1
        before, after = (
            # The appended space keeps an empty last line.
            [
                self._font_selector.replace_missing_glyphs(line)
                for line in f"{normalize_unicode(part)} ".splitlines()
            ]
            for part in (text[:caret_index], text[caret_index:])
        )
        before[-1], after[-1] = before[-1][:-1], after[-1][:-1]
        prefix = before.pop().expandtabs(4)
        suffix = (prefix + after.pop(0)).expandtabs(4)[len(prefix) :]
        return [
            *((Span(line.expandtabs(4)),) for line in before),
            (Span(prefix), Span(WORD_JOINER, frozenset([_CARET_STYLE])), Span(suffix)),
            *((Span(line.expandtabs(4)),) for line in after),
        ]

    def _write_node(self, node: Node) -> str:
        if isinstance(node, ItemList):
            return self._write_list(node)
        if isinstance(node, Table):
            return self._write_table(node)
        visible = [inline for inline in node if not isinstance(inline, Span) or inline.text.strip()]
        if len(visible) == 1 and isinstance(visible[0], Formula) and visible[0].is_display:
            return self._write_paragraph(tuple(visible), "center", self._is_rtl)
        return self._write_paragraph(node, self._request.alignment, self._is_rtl)

    def _write_paragraph(
        self, paragraph: Paragraph, alignment: Alignment, is_parent_rtl: bool
    ) -> str:
        text = join_spans([paragraph])
        is_rtl = is_right_to_left(text)
        # Numbers and formulas alone read left to right, but line up with their surroundings.
        side = _resolve_side(alignment, is_rtl if any(map(str.isalpha, text)) else is_parent_rtl)
        return f"paragraph({_format_direction(is_rtl)},{side},0pt,{self._write_inlines(paragraph)})"

    def _write_list(self, item_list: ItemList) -> str:
        is_rtl = self._is_container_rtl(item_list)
        marker_length = max(len(item.marker) for item in item_list.items)
        step_em = _LIST_INDENT_EM + _DIGIT_WIDTH_EM * max(0, marker_length - 2)
        paragraphs = []
        for item in item_list.items:
            self._indent_px = (item.level + 1) * step_em * self._request.size_px
            indent = f"{self._indent_px:.4f}pt"
            marker = self._font_selector.format_text(item.marker, self._base_styles)
            body = self._write_inlines(item.paragraph)
            if is_rtl and not is_right_to_left(join_spans([item.paragraph])):
                body = f'"\u2066";{body};"\u2069"'  # a left-to-right isolate
            paragraphs.append(
                f"paragraph({_format_direction(is_rtl)},start,{indent},"
                f'{{list-marker({indent},{marker});"{WORD_JOINER}";{body}}})'
            )
        self._indent_px = 0.0
        return ";".join(paragraphs)

    def _write_table(self, table: Table) -> str:
        is_rtl, base_styles = self._is_container_rtl(table), self._base_styles
        cells, narrow_cells = [], []
        for row_index, row in enumerate(table.rows):
            self._base_styles = base_styles if row_index else base_styles | {"b"}
            for cell, alignment in zip(row, table.alignments, strict=True):
                anchor_count, word_count = len(self._anchors), self._word_count
                narrow_cells.append(self._write_inlines(cell, is_narrow=True))
                del self._anchors[anchor_count:]  # it is only measured
                self._word_count = word_count
                cells.append(self._write_paragraph(cell, _resolve_side(alignment, is_rtl), is_rtl))
        self._base_styles = base_styles
        return (
            f"data-table({_format_direction(is_rtl)},"
            f"{_resolve_side(self._request.alignment, is_rtl)},{self._request.width_px:.4f}pt,"
            f"{len(table.alignments)},({','.join(cells)},),({','.join(narrow_cells)},))"
        )

    def _is_container_rtl(self, node: Node) -> bool:
        text = join_spans([node])
        return is_right_to_left(text) if any(map(str.isalpha, text)) else self._is_rtl

    def _write_inlines(self, paragraph: Paragraph, is_narrow: bool = False) -> str:
        """Return the code of a paragraph's content; with `is_narrow`, of one word per line."""
        parts: list[str] = []
        line_start = len(self._anchors)
        for is_text, group in groupby(paragraph, lambda inline: isinstance(inline, Span)):
            inlines = list(group)
            if not is_text:
                parts += [self._write_object(x) for x in inlines if not isinstance(x, Span)]
                continue
            spans = [inline for inline in inlines if isinstance(inline, Span)]
            text = "".join(span.text for span in spans)
            styles = [span.styles for span in spans for _ in span.text]
            if parts and not _NO_GLUE_PATTERN.match(text):  # as the comma in "$x$, then"
                parts.append(f'"{WORD_JOINER}"')
            for kind, start, end in iterate_segments(text):
                is_line_empty = len(self._anchors) == line_start
                if kind == "word":
                    parts += ["linebreak()"] * (is_narrow and start > 0)
                    parts.append(self._write_word(text[start:end], styles[start:end]))
                elif kind == "space":
                    parts += [self._write_blank()] if is_line_empty else []
                    parts.append(self._write_runs(text[start:end], styles[start:end]))
                else:
                    parts += (
                        [self._write_blank(), "linebreak()"] if is_line_empty else ["linebreak()"]
                    )
                    line_start = len(self._anchors)
            if spans[-1] is not paragraph[-1] and not _NO_GLUE_PATTERN.match(text[-1:]):
                parts.append(f'"{WORD_JOINER}"')
        if len(self._anchors) == line_start:
            parts.append(self._write_blank())
        return "{" + ";".join(parts) + "}"

    def _write_blank(self) -> str:
        """Return an anchor without width, for an empty line or the start of leading spaces."""
        return self._add_anchor(Anchor("blank"), "placeholder(0pt,0pt)")

    def _write_object(self, inline: Formula | InlineImage) -> str:
        if isinstance(inline, Formula):
            code = convert_latex(inline.latex, inline.is_display, self._font_selector)
            for style, template in _FORMULA_TEMPLATES.items():
                code = template.format(code) if style in inline.styles else code
            anchor = Anchor("formula", inline.latex, self._word_count, self._indent_px)
            self._word_count += 1
            return self._add_anchor(anchor, f"formula({code})")
        path = self._find_image(inline.name)
        width, height = read_image_size(path)
        scale = min(self._image_scale, max(1, self._request.width_px - self._indent_px) / width)
        outer_height = scale * height + 2 * _IMAGE_PADDING_EM * self._request.size_px
        anchor = Anchor("image", inline.name, -1, self._indent_px, path, scale * height)
        return self._add_anchor(anchor, f"placeholder({scale * width:.4f}pt,{outer_height:.4f}pt)")

    def _write_word(self, word: str, styles: Sequence[Styles]) -> str:
        word_index = self._word_count
        self._word_count += 1
        separator = self._word_separators.get(word_index)
        boundaries = {0, len(word)}
        if separator is not None:
            boundaries.update(accumulate(map(len, split_graphemes(word))))
        if self._request.caret_index is not None:
            for index, style in enumerate(styles):
                boundaries.update((index, index + 1) if _CARET_STYLE in style else ())
        parts = []
        for start, end in pairwise(sorted(boundaries)):
            piece = word[start:end]
            if _CARET_STYLE in styles[start]:
                parts += [f'"{ZERO_WIDTH_SPACE}"'] * (start == 0)
                parts.append(self._add_anchor(Anchor("caret"), f'"{WORD_JOINER}"'))
                continue
            code = self._write_runs(piece, styles[start:end], word[:start], word[end:])
            if INVISIBLE_PATTERN.sub("", piece).strip() or (start > 0 and end < len(word)):
                code = self._add_anchor(Anchor("word", piece, word_index, self._indent_px), code)
            parts.append(code)
        if separator:
            parts = [f'"{separator}";{part}' for part in parts] + [f'"{separator}"']
        return ";".join(parts)

    def _write_runs(
        self, text: str, styles: Sequence[Styles], before: str = "", after: str = ""
    ) -> str:
        """Return the code of `text`, which `before` and `after` surround in its word."""
        parts, start = [], 0
        for style, group in groupby(styles):
            end = start + len(list(group))
            run = text[start:end]
            code = run if run.isspace() else prevent_line_breaks(run)
            # Typst shapes each run separately, which would disconnect Arabic letters.
            if not run.isascii():
                is_joined = are_letters_joined(before + text[:start], run)
                code = ZERO_WIDTH_JOINER * is_joined + code
                following = (text[end:] + after).lstrip(WORD_JOINER)
                code += ZERO_WIDTH_JOINER * are_letters_joined(run, following)
            code += WORD_JOINER * (end < len(text) and not run.isspace())
            parts.append(self._font_selector.format_text(code, style | self._base_styles))
            start = end
        return parts[0] if len(parts) == 1 else "{" + ";".join(parts) + "}"

    def _add_anchor(self, anchor: Anchor, code: str) -> str:
        self._anchors.append(anchor)
        return f'link("{len(self._anchors) - 1}",{code})'


def _format_direction(is_rtl: bool) -> str:
    return "rtl" if is_rtl else "ltr"


def _resolve_side(alignment: Alignment, is_rtl: bool) -> Alignment:
    if alignment == "start":
        return "right" if is_rtl else "left"
    return alignment
