"""Lay out a block's review: a tile for each item, with its status."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gazescore_core.errors import GazescoreError
from sessions.rendering import drawing
from sessions.rendering.page_builder import Face, PageBuilder
from sessions.rendering.page_frame import add_footer, add_header
from sessions.rendering.page_style import PageStyle

TILE_PREFIX = "tile-"  # a tile's button is this and its index among the block's items
_TILE_WIDTH_EM, _TILE_HEIGHT_EM, _GAP_EM, _INSET_EM = 5.8, 3.7, 0.5, 0.35
_SCALES = (1, 0.85, 0.7, 0.6, 0.5, 0.42)  # of the tiles, until they fit
_FLAG = "\N{BLACK FLAG}"
_INVISIBLE = drawing.Colors(*[drawing.CARD_COLOR] * 3)


def build_review_page(style: PageStyle, labels: Sequence[str]) -> PageBuilder:
    """Lay out the review of items that are numbered with `labels`."""
    builder, texts, em = PageBuilder(style), style.settings.texts, style.em
    left, right = style.compute_column(50)
    heading, _, body = texts.review.strip().partition("\n")
    legend = style.request_label(
        f"{_FLAG} {texts.review_marked}", right - left, drawing.CAUTION.text
    )
    blocks = style.typesetter.typeset_blocks(
        [
            style.request_text(body.strip(), right - left, style.settings.appearance.rich_text),
            replace(legend, alignment="start", line_spacing=2.4),
        ]
    )
    text_px = sum(block.height_px for block in blocks) + em
    for scale in _SCALES:
        step_x, step_y = (
            scale * em * (size + _GAP_EM) for size in (_TILE_WIDTH_EM, _TILE_HEIGHT_EM)
        )
        column_count = max(1, int((right - left + scale * em * _GAP_EM) // step_x))
        grid_px = math.ceil(len(labels) / column_count) * step_y
        if text_px + grid_px <= style.content_height_px:
            break
    else:
        raise GazescoreError(
            f"the review of {len(labels)} items does not fit on one page; divide them into blocks"
        )
    top = builder.add_text(blocks[0], left, style.compute_top(text_px + grid_px), "text") + em
    for index, label in enumerate(labels):
        row, column = divmod(index, column_count)
        _add_tile(builder, index, label, (left + column * step_x, top + row * step_y), scale)
    builder.add_text(blocks[1], left, top + grid_px)
    add_header(builder, heading)
    submit = {"submit": {"enabled": Face(texts.submit_button, drawing.PRIMARY)}}
    add_footer(builder, texts.review_hint, submit)
    return builder


def _add_tile(
    builder: PageBuilder, index: int, label: str, origin: tuple[float, float], scale: float
) -> None:
    texts, unit, name = (
        builder.style.settings.texts,
        scale * builder.style.em,
        f"{TILE_PREFIX}{index}",
    )
    (left, top), inset = origin, _INSET_EM * unit
    right, bottom = left + _TILE_WIDTH_EM * unit, top + _TILE_HEIGHT_EM * unit
    box = builder.page.buttons[name] = left, top, right, bottom
    builder.add_card(box)
    number = builder.style.request_label(label, 0, drawing.TEXT_COLOR)
    number = replace(number, size_px=round(1.1 * unit), is_bold=True)
    builder.add_label(number, (left + 1.5 * unit, top + inset, right - 1.5 * unit, top + 2 * unit))
    statuses = {
        "skipped": (texts.review_skipped, drawing.NEGATIVE),
        "answered": (texts.review_answered, drawing.POSITIVE),
        "timed_out": (texts.review_timed_out, drawing.DISABLED),
    }
    builder.add_control(
        name,
        (left + inset, bottom - inset - 1.25 * unit, right - inset, bottom - inset),
        {
            state: Face(*status, scale=0.9 * scale, radius_em=0.2)
            for state, status in statuses.items()
        },
    )
    builder.add_control(
        f"{name}-flag",
        (right - inset - 1.25 * unit, top + inset, right - inset, top + inset + 1.25 * unit),
        {
            "unmarked": Face("", _INVISIBLE),
            "marked": Face(_FLAG, drawing.CAUTION, scale=1.2 * scale),
        },
    )
