"""Lay out what a participant answers in: a list of options, a grid, a scale or a field."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from gazescore_core.errors import GazescoreError
from sessions.item_types.base import AnswerField, OptionList, Scale
from sessions.item_types.item import OPTION_LETTERS
from sessions.item_types.registry import ITEM_TYPES
from sessions.rendering.drawing import ACCENT_COLOR, NEUTRAL, PRIMARY, ImageElement
from sessions.rendering.page import Box
from sessions.rendering.page_builder import Face, PageBuilder, Row
from sessions.rendering.page_style import OVERFLOW_ADVICE, REFERENCE_HEIGHT_PX, PageStyle
from sessions.study.counterbalancing import OrderedItem
from sessions.study.settings import Settings
from sessions.study.study_files import ItemImage
from sessions.typesetting.blocks import TextBlock, TextRequest

ANSWER_FIELD = "answer_field"  # the name of its slot and of its AOI
_INSET_EM, _CARD_INSET_EM, _BADGE_EM, _BADGE_SIZE_EM = 0.8, 0.25, 2.3, 1.3
_CELL_INSET_EM, _CAPTION_SCALE, _CAPTION_LINE_SPACING = 0.4, 0.8, 1.3
_SCALE_GAP_EM, _MIN_PICTURE_EM = 0.5, 1.5


def has_letter_labels(settings: Settings, type_name: str) -> bool:
    """Return whether a type's options are labelled with letters. A scale is always numbered."""
    is_list = isinstance(ITEM_TYPES[type_name].layout, OptionList)
    return is_list and settings.appearance.option_labels == "letters"


def get_option_label(style: PageStyle, type_name: str, index: int) -> str:
    return OPTION_LETTERS[index] if has_letter_labels(style.settings, type_name) else str(index + 1)


class AnswerArea:
    """The answer area of an item, between the edges `left` and `right`."""

    def __init__(
        self,
        builder: PageBuilder,
        ordered_item: OrderedItem,
        images: Mapping[str, ItemImage],
        column: tuple[float, float],
        is_mirrored: bool,
    ) -> None:
        self._builder, self._style, self._item = builder, builder.style, ordered_item.item
        self._letters, self._is_mirrored = ordered_item.option_order, is_mirrored
        self._left, self._right = column
        self._layout = ITEM_TYPES[self._item.type].layout
        indices = [OPTION_LETTERS.index(letter) for letter in self._letters]
        self._texts = [self._item.options[index] for index in indices]
        names = self._item.option_images
        self._images = [images.get(names[index]) for index in indices] if names else []

    def plan_rows(self, max_height_px: float) -> list[Row]:
        """Return the rows. Pictures are scaled to fit `max_height_px`."""
        if isinstance(self._layout, AnswerField):
            return [self._plan_field(self._layout)]
        if self._images:
            return self._plan_grid(max_height_px)
        return (isinstance(self._layout, Scale) and self._plan_scale()) or self._plan_list()

    @property
    def _width_px(self) -> float:
        return self._right - self._left

    def _locate_span(self, offset_px: float, width_px: float) -> tuple[float, float]:
        """Return the left and right edge of a span at `offset_px` from the column's start."""
        left = self._right - offset_px - width_px if self._is_mirrored else self._left + offset_px
        return left, left + width_px

    def _plan_field(self, field: AnswerField) -> Row:
        em, builder = self._style.em, self._builder
        line_px = em * self._style.settings.appearance.line_spacing
        height_px = field.line_count * line_px + 2 * _CARD_INSET_EM * em
        left, right = self._locate_span(0, min(field.width_em * em, self._width_px))

        def add_field(top: float) -> None:
            box = builder.content_boxes[ANSWER_FIELD] = left, top, right, top + height_px
            builder.add_card(box, border_color=ACCENT_COLOR)
            x, y = 0.6 * em, _CARD_INSET_EM * em
            builder.page.slots[ANSWER_FIELD] = left + x, top + y, right - x, box[3] - y

        return Row(height_px, add_field)

    def _plan_list(self) -> list[Row]:
        em = self._style.em
        text_px = self._width_px - (_BADGE_EM + _INSET_EM) * em
        blocks = self._style.typesetter.typeset_blocks(
            [
                replace(
                    self._style.request_text(
                        text or " ", text_px, self._item.is_markup and bool(text)
                    ),
                    alignment="right" if self._is_mirrored else "start",
                )
                for text in self._texts
            ]
        )
        heights = [max(block.height_px, 1.2 * em) + 2 * _CARD_INSET_EM * em for block in blocks]

        def add_option(index: int, top: float) -> None:
            badge_x = self._locate_span(1.15 * em, 0)[0]
            box = self._left, top, self._right, top + heights[index]
            aoi = self._add_card(index, box, (badge_x, top + heights[index] / 2))
            left = self._locate_span(_BADGE_EM * em, text_px)[0]
            self._builder.add_text(blocks[index], left, top + _CARD_INSET_EM * em, aoi)

        return [Row(height, partial(add_option, index)) for index, height in enumerate(heights)]

    def _plan_scale(self) -> list[Row]:
        """Return one row, or none if a word of a label is wider than its point."""
        em, count = self._style.em, len(self._texts)
        cell_px = (self._width_px - (count - 1) * _SCALE_GAP_EM * em) / count
        text_px = cell_px - 2 * _CELL_INSET_EM * em
        unbroken = self._typeset_captions(self._width_px)
        if any(word.box[2] - word.box[0] > text_px for block in unbroken for word in block.words):
            return []
        blocks = self._typeset_captions(text_px)
        height_px = max(block.height_px for block in blocks) + 2.9 * em

        def add_points(top: float) -> None:
            for index, block in enumerate(blocks):
                left, right = self._locate_span(index * (cell_px + _SCALE_GAP_EM * em), cell_px)
                badge_center = (left + right) / 2, top + 1.25 * em
                aoi = self._add_card(index, (left, top, right, top + height_px), badge_center)
                self._builder.add_text(block, left + _CELL_INSET_EM * em, top + 2.3 * em, aoi)

        return [Row(height_px, add_points)]

    def _plan_grid(self, max_height_px: float) -> list[Row]:
        """Choose the number of columns at which the pictures, on one scale, are largest."""
        style, count = self._style, len(self._texts)
        em, (gap_x, gap_y) = style.em, style.px_per_deg
        sizes_px = [image.size_px for image in self._images if image] or [(1, 1)]
        width_px, height_px = map(max, zip(*sizes_px, strict=True))
        inset_px, side_px = _CELL_INSET_EM * em, (_BADGE_SIZE_EM + 3 * _CELL_INSET_EM) * em
        candidates = []
        for row_count in [1] if isinstance(self._layout, Scale) else range(1, count + 1):
            column_count = math.ceil(count / row_count)
            cell_px = (self._width_px - (column_count - 1) * gap_x) / column_count
            if cell_px - side_px < _MIN_PICTURE_EM * em:
                continue
            captions = self._typeset_captions(cell_px - side_px)
            margin_px = 2 * inset_px + max(block.height_px for block in captions)
            room_px = (max_height_px - (row_count - 1) * gap_y) / row_count - margin_px
            scale = min(
                style.size_px[1] / REFERENCE_HEIGHT_PX,
                (cell_px - side_px) / width_px,
                room_px / height_px,
            )
            if room_px >= _MIN_PICTURE_EM * em:
                is_full = count % column_count == 0
                candidates.append(
                    (scale * (1.15 if is_full else 1), column_count, scale, cell_px, margin_px)
                )
        if not candidates:
            raise GazescoreError(f"the item's pictures do not fit on the page; {OVERFLOW_ADVICE}")
        _, column_count, scale, cell_px, margin_px = max(candidates)
        captions, picture_px = self._typeset_captions(cell_px - side_px), scale * height_px
        row_px = max(picture_px + margin_px, _BADGE_SIZE_EM * em + 2 * inset_px)
        self._builder.image_scale = scale * REFERENCE_HEIGHT_PX / style.size_px[1]

        def add_cells(first_index: int, top: float) -> None:
            for index in range(first_index, min(count, first_index + column_count)):
                offset_px = (index - first_index) * (cell_px + gap_x)
                left, right = self._locate_span(offset_px, cell_px)
                badge_px = inset_px + _BADGE_SIZE_EM * em / 2
                badge_center = self._locate_span(offset_px + badge_px, 0)[0], top + badge_px
                aoi = self._add_card(index, (left, top, right, top + row_px), badge_center)
                left, right = self._locate_span(offset_px + side_px - inset_px, cell_px - side_px)
                text_top = top + (row_px - captions[index].height_px) / 2
                if image := self._images[index]:
                    x, y = (left + right) / 2, top + inset_px + picture_px / 2
                    dx, dy = (scale * length / 2 for length in image.size_px)
                    box = x - dx, y - dy, x + dx, y + dy
                    self._builder.elements.append(ImageElement(box, image.path))
                    text_top = top + inset_px + picture_px
                self._builder.add_text(captions[index], left, text_top, aoi)

        return [Row(row_px, partial(add_cells, first)) for first in range(0, count, column_count)]

    def _typeset_captions(self, width_px: float) -> list[TextBlock]:
        request = TextRequest(
            "",
            round(_CAPTION_SCALE * self._style.em),
            width_px,
            _CAPTION_LINE_SPACING,
            NEUTRAL.text,
            is_markup=self._item.is_markup,
            alignment="center",
        )
        return self._style.typesetter.typeset_blocks(
            [replace(request, text=text) for text in self._texts]
        )

    def _add_card(self, index: int, box: Box, badge_center: tuple[float, float]) -> str:
        """Add an option's card, badge, button and AOI, and return the AOI's name."""
        builder, aoi = self._builder, f"option_{self._letters[index].lower()}"
        builder.content_boxes[aoi] = builder.page.buttons[str(index + 1)] = box
        builder.add_card(box)
        is_checkbox = isinstance(self._layout, OptionList) and self._layout.has_checkboxes
        label = get_option_label(self._style, self._item.type, index)
        face = Face(label, NEUTRAL, is_bold=True, radius_em=0.15 if is_checkbox else 1)
        (x, y), radius = badge_center, _BADGE_SIZE_EM * self._style.em / 2
        builder.add_control(
            str(index + 1),
            (x - radius, y - radius, x + radius, y + radius),
            {"cleared": face, "selected": replace(face, colors=PRIMARY)},
        )
        return aoi
