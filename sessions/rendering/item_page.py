"""Lay out an item: its passage or image, its stem, and its answer area."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gazescore_core.errors import GazescoreError
from sessions.item_types.registry import ITEM_TYPES
from sessions.rendering.answer_areas import AnswerArea
from sessions.rendering.drawing import MUTED_COLOR, ImageElement
from sessions.rendering.page_builder import PageBuilder, Row
from sessions.rendering.page_style import OVERFLOW_ADVICE, REFERENCE_HEIGHT_PX, PageStyle
from sessions.rendering.passage_pages import COLUMN_EM, plan_passage_card, request_passage
from sessions.study.counterbalancing import OrderedItem
from sessions.study.study_files import ItemImage
from sessions.typesetting.direction import is_right_to_left
from sessions.typesetting.markup import convert_to_plain_text

_GUTTER_EM, _MIN_GAP_EM, _MAX_GAP_EM = 2.2, 0.35, 2.2
_SIDE_WIDTH_FRACTION = 0.53
_MIN_IMAGE_HEIGHT = 0.15  # of the screen's height
_MIN_STACKED_SCALE = 0.75  # of an image above the options, relative to its size beside them
_GRID_HEIGHT_FRACTION = 0.5  # of the free height, for pictures below the item's own image


def build_item_content(
    style: PageStyle, ordered_item: OrderedItem, passage: str, images: Mapping[str, ItemImage]
) -> PageBuilder:
    """Lay out an item, with its image above the options or, if much larger there, beside them."""
    build = partial(_build_content, style, ordered_item, passage, images)
    if passage or ordered_item.item.image not in images:
        return build(is_image_beside=False)
    with contextlib.suppress(GazescoreError):
        beside = build(is_image_beside=True)
        with contextlib.suppress(GazescoreError):
            stacked = build(is_image_beside=False)
            if stacked.image_scale >= _MIN_STACKED_SCALE * beside.image_scale:
                return stacked
        return beside
    return build(is_image_beside=False)


def _build_content(
    style: PageStyle,
    ordered_item: OrderedItem,
    passage: str,
    images: Mapping[str, ItemImage],
    is_image_beside: bool,
) -> PageBuilder:
    builder, item = PageBuilder(style), ordered_item.item
    text = item.stem or " ".join(item.options)
    is_mirrored = is_right_to_left(convert_to_plain_text(text) if item.is_markup else text)
    image, side = images.get(item.image), None
    left, right = style.compute_column(COLUMN_EM)
    if passage or is_image_beside:
        left, _, right, _ = style.content_box
        width = _SIDE_WIDTH_FRACTION * (right - left - _GUTTER_EM * style.em)
        start, shift = right - width if is_mirrored else left, width + _GUTTER_EM * style.em
        left, right = (left, right - shift) if is_mirrored else (left + shift, right)
        if is_image_beside and image:
            side, image = (
                _plan_image(builder, image, (start, start + width), style.content_height_px),
                None,
            )
        else:
            block = style.typesetter.typeset_block(request_passage(style, passage, width))
            side = plan_passage_card(builder, block, start, start + width)
            if side.height_px > style.content_height_px:
                raise GazescoreError(
                    f'the passage "{item.passage}" does not fit beside its items; '
                    f"{OVERFLOW_ADVICE}, or set read_first = true and beside_items = false under "
                    f"[passages.{item.passage}]"
                )
    rows = _plan_stem(builder, ordered_item, (left, right), is_mirrored)
    free_px = style.content_height_px - sum(row.height_px + style.px_per_deg[1] for row in rows)
    answer_area = AnswerArea(builder, ordered_item, images, (left, right), is_mirrored)
    answer_rows = answer_area.plan_rows(free_px * (_GRID_HEIGHT_FRACTION if image else 1))
    if image:  # It shrinks first, until the AOIs are a degree apart.
        free_px -= sum(row.height_px + style.px_per_deg[1] for row in answer_rows)
        max_height_px = max(free_px, _MIN_IMAGE_HEIGHT * style.size_px[1])
        rows.append(_plan_image(builder, image, (left, right), max_height_px))
    _add_rows(style, rows + answer_rows, side)
    builder.pad_aois()
    return builder


def _add_rows(style: PageStyle, rows: list[Row], side: Row | None) -> None:
    """Add `rows` with gaps that keep their AOIs apart, and `side` level with the first."""
    rows_px, gap_count = sum(row.height_px for row in rows), max(1, len(rows) - 1)
    max_gap_px = (style.content_height_px - rows_px) / gap_count
    if max_gap_px < _MIN_GAP_EM * style.em:
        raise GazescoreError(f"the item does not fit on the page; {OVERFLOW_ADVICE}")
    padded_px = 2 * style.settings.appearance.aoi_padding_deg * style.px_per_deg[1]
    gap_px = min(max_gap_px, max(min(padded_px, _MAX_GAP_EM * style.em), style.px_per_deg[1]))
    top = style.compute_top(max(rows_px + gap_count * gap_px, side.height_px if side else 0))
    if side:
        side.add(top)
    for row in rows:
        row.add(top)
        top += row.height_px + gap_px


def _plan_stem(
    builder: PageBuilder, ordered_item: OrderedItem, column: tuple[float, float], is_mirrored: bool
) -> list[Row]:
    """Return the row of the stem and of its type's prompt, unless both are empty."""
    style, item, (left, right) = builder.style, ordered_item.item, column
    prompt_text = style.settings.texts.prompts.get(item.type, ITEM_TYPES[item.type].prompt)
    prompt_request = replace(
        style.request_label(prompt_text, right - left, MUTED_COLOR),
        line_spacing=1.8,
        alignment="right" if is_mirrored else "start",
    )
    stem, prompt = style.typesetter.typeset_blocks(
        [style.request_text(item.stem, right - left, item.is_markup), prompt_request]
    )

    def add_stem(top: float) -> None:
        bottom = builder.add_text(prompt, left, builder.add_text(stem, left, top, "stem"))
        builder.content_boxes["stem"] = left, top, right, bottom

    height_px = stem.height_px + prompt.height_px
    return [Row(height_px, add_stem)] if height_px else []


def _plan_image(
    builder: PageBuilder, image: ItemImage, column: tuple[float, float], max_height_px: float
) -> Row:
    """Return the row of the item's image with its regions, centered in `column`."""
    full_scale = builder.style.size_px[1] / REFERENCE_HEIGHT_PX
    scale = min(
        full_scale, (column[1] - column[0]) / image.size_px[0], max_height_px / image.size_px[1]
    )
    builder.image_scale = min(builder.image_scale, scale / full_scale)
    width, height = (scale * length for length in image.size_px)
    left = (sum(column) - width) / 2

    def add_image(top: float) -> None:
        box = builder.content_boxes["image"] = left, top, left + width, top + height
        builder.elements.append(ImageElement(box, image.path))
        builder.page.words["image"] = [
            (round(left + x * width), round(top + y * height))
            for x in (0.3, 0.7)
            for y in (0.3, 0.7)
        ]
        regions = (aoi.transform((scale, scale), (left, top)) for aoi in image.regions)
        builder.page.regions.extend(regions)

    return Row(height, add_image)
