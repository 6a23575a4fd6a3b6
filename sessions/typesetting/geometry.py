"""Derive lines, word boxes and overflows from the positions of a page's anchors."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from PIL import Image, ImageDraw

from gazescore_core.errors import GazescoreError
from sessions.typesetting.blocks import Box, TextBlock, TextRequest, Word
from sessions.typesetting.images import load_resized_image
from sessions.typesetting.pdf_pages import rasterize_region, read_links
from sessions.typesetting.segmentation import ZERO_WIDTH_SPACE
from sessions.typesetting.source import MARGIN_EM, Anchor, Source

_TOLERANCE_PX = 0.1
_CARET_HEIGHT_EM, _CARET_WIDTH_EM = 1.2, 0.06
_SIZE_ADVICE = "or lower appearance.text_size_percent"


@dataclass(frozen=True)
class PageGeometry:
    """`anchors` are in reading order, each with one box for each line that it is on."""

    pdf: bytes
    page_index: int
    anchors: list[tuple[Anchor, Box]]
    cell_boxes: list[Box]


def read_geometry(
    pdf: bytes, page_index: int, source: Source, request: TextRequest
) -> PageGeometry:
    """Return the positions of the anchors of `source` that are on the page."""
    links = read_links(pdf, page_index, MARGIN_EM * request.size_px)
    anchors: list[tuple[Anchor, Box]] = []
    for index, box in sorted(
        ((int(url), box) for url, box in links if url != "cell"), key=_get_key
    ):
        anchor = source.anchors[index]
        if box[1] == box[3]:  # a no-break space that Typst trimmed from the end of a line
            continue
        if anchors and anchors[-1][0] is anchor and _share_line(anchors[-1][1], box):
            box = _unite_boxes([anchors.pop()[1], box])
        anchors.append((anchor, box))
    return PageGeometry(pdf, page_index, anchors, [box for url, box in links if url == "cell"])


def find_broken_words(pages: Sequence[PageGeometry], request: TextRequest) -> dict[int, str]:
    """Return the separator for the graphemes of each word that overflows or spans lines.

    Raises:
        GazescoreError: a table or a formula is wider than the block.
    """
    separators: dict[int, str] = {}
    previous_anchor = None
    for page in pages:
        if any(_is_outside(box, request.width_px) for box in page.cell_boxes):
            raise GazescoreError(
                f"a table is wider than the {request.width_px:.0f} px available; remove a column, "
                f"shorten its longest words or images, {_SIZE_ADVICE}"
            )
        for anchor, box in page.anchors:
            width_px = box[2] - box[0] + anchor.indent_px
            if anchor.kind == "formula" and width_px > request.width_px + _TOLERANCE_PX:
                raise GazescoreError(
                    f'the formula "{anchor.text[:60]}" is wider than the {request.width_px:.0f} px '
                    f"available; split it into several formulas, {_SIZE_ADVICE}",
                    value=anchor.text,
                )
            if anchor.kind == "word" and _is_outside(box, request.width_px):
                separators[anchor.word_index] = ZERO_WIDTH_SPACE
            elif anchor is previous_anchor:  # Typst breaks Thai by a dictionary
                separators.setdefault(anchor.word_index, "")
            previous_anchor = anchor
    return separators


def build_block(
    page: PageGeometry, request: TextRequest, is_rtl: bool, is_trimmed: bool
) -> TextBlock:
    """Return the page as a block; with `is_trimmed`, without empty lines at its top and bottom."""
    lines: list[list[tuple[Anchor, Box]]] = []
    for anchor, box in page.anchors:
        if not lines or not _share_line(lines[-1][-1][1], box):
            lines.append([])
        lines[-1].append((anchor, box))
    for index in (0, -1) if is_trimmed else ():
        while lines and all(anchor.kind == "blank" for anchor, _ in lines[index]):
            del lines[index]
    line_boxes = [_unite_boxes([box for _, box in line]) for line in lines]
    _, top, _, bottom = _unite_boxes(line_boxes + page.cell_boxes or [(0, 0, 0, 0)])
    top = top if is_trimmed else 0.0
    widths = [
        box[2] - box[0] + line[-1][0].indent_px for line, box in zip(lines, line_boxes, strict=True)
    ]
    for _, row in groupby(page.cell_boxes, lambda box: box[1]):
        left, _, right, _ = _unite_boxes(list(row))
        widths.append(right - left + 2)  # with the border
    words = []
    for line_index, line in enumerate(lines):
        pieces = [piece for piece in line if piece[0].kind in ("word", "formula")]
        for _, group in groupby(pieces, lambda piece: piece[0].word_index):
            anchors, boxes = zip(*group, strict=True)
            box = _unite_boxes(boxes)
            box = box[0], round(box[1] - top, 2), box[2], round(box[3] - top, 2)
            words.append(Word("".join(anchor.text for anchor in anchors), line_index, box))
    height_px = round(bottom - top, 2)
    return TextBlock(
        height_px,
        min(round(max(widths, default=0.0), 2), request.width_px),
        len(lines),
        is_rtl,
        tuple(words),
        functools.partial(_render_image, page, request, top, height_px),
    )


def _render_image(
    page: PageGeometry, request: TextRequest, top_px: float, height_px: float
) -> Image.Image:
    size = math.ceil(request.width_px), math.ceil(height_px)
    if 0 in size:
        return Image.new("RGBA", size)
    margin = MARGIN_EM * request.size_px
    image = rasterize_region(page.pdf, page.page_index, (margin, margin + top_px), size, margin)
    for anchor, (left, top, right, bottom) in page.anchors:
        center_y = (top + bottom) / 2 - top_px
        if anchor.image_path is not None:
            image_size = max(1, round(right - left)), max(1, round(anchor.image_height_px))
            position = round(left), round(center_y - image_size[1] / 2)
            image.paste(load_resized_image(anchor.image_path, image_size), position)
        elif anchor.kind == "caret":
            width = max(1, round(_CARET_WIDTH_EM * request.size_px))
            x = max(0, min(round(left - width / 2), size[0] - width))
            half_height = min(_CARET_HEIGHT_EM * request.size_px, bottom - top) / 2
            caret_box = x, center_y - half_height, x + width - 1, center_y + half_height
            ImageDraw.Draw(image).rectangle(caret_box, request.color)
    return image


def _get_key(link: tuple[int, Box]) -> tuple[int, float]:
    return link[0], link[1][1]


def _is_outside(box: Box, width_px: float) -> bool:
    return box[0] < -_TOLERANCE_PX or box[2] > width_px + _TOLERANCE_PX


def _share_line(box: Box, other: Box) -> bool:
    return min(box[3], other[3]) - max(box[1], other[1]) > _TOLERANCE_PX


def _unite_boxes(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
