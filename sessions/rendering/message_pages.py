"""Lay out the pages that are one card of text: messages, the consent form and feedback."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gazescore_core.errors import GazescoreError
from sessions.item_types.registry import ITEM_TYPES, is_typed
from sessions.rendering import drawing
from sessions.rendering.answer_areas import get_option_label
from sessions.rendering.buttons import get_continue_button
from sessions.rendering.page import Box
from sessions.rendering.page_builder import Face, PageBuilder, Row
from sessions.rendering.page_frame import Buttons, add_footer, add_header
from sessions.rendering.page_style import OVERFLOW_ADVICE, PageStyle
from sessions.study.counterbalancing import OrderedItem
from sessions.typesetting.blocks import TextBlock
from sessions.typesetting.markup import escape_markup

_COLUMN_EM, _INSET_X_EM, _INSET_Y_EM, _HEADING_GAP_EM = 34, 2, 1.5, 0.6
_READOUT_WIDTH_EM = 12


class _MessageCard:
    """Collects the rows of a card that is centered on its page."""

    def __init__(self, style: PageStyle) -> None:
        self.builder, self.rows = PageBuilder(style), list[Row]()
        left, right = style.compute_column(_COLUMN_EM)
        self.left, self.right = left + _INSET_X_EM * style.em, right - _INSET_X_EM * style.em

    @property
    def width_px(self) -> float:
        return self.right - self.left

    @property
    def free_height_px(self) -> float:
        style = self.builder.style
        rows_px = sum(row.height_px for row in self.rows)
        return style.content_height_px - rows_px - 2 * _INSET_Y_EM * style.em

    def append_text(self, block: TextBlock, gap_em: float = 0) -> None:
        height_px = block.height_px + gap_em * self.builder.style.em * bool(block.height_px)
        self.rows.append(
            Row(height_px, lambda top: self.builder.add_text(block, self.left, top, "text"))
        )

    def append_heading(self, text: str) -> str:
        """Append the first of several lines of `text` as a heading, and return the rest."""
        first, separator, rest = text.strip().partition("\n")
        if not separator:
            return first
        self.append_text(self.builder.style.typeset_heading(first, self.width_px), _HEADING_GAP_EM)
        return rest.strip()

    def build_page(
        self, hint: str, buttons: Buttons, other_buttons: Buttons | None = None
    ) -> PageBuilder:
        builder, style = self.builder, self.builder.style
        if self.free_height_px < 0:
            raise GazescoreError(f"the text does not fit on one page; {OVERFLOW_ADVICE}")
        add_header(builder)
        add_footer(builder, hint, buttons, other_buttons)
        left, right = style.compute_column(_COLUMN_EM)
        top = style.content_box[1] + self.free_height_px / 2
        builder.add_card((left, top, right, style.content_box[3] - self.free_height_px / 2))
        top += _INSET_Y_EM * style.em
        for row in self.rows:
            row.add(top)
            top += row.height_px
        return builder


def build_message_page(
    style: PageStyle,
    text: str,
    hint: str | None = None,
    readout_labels: Mapping[str, str] | None = None,
    *,
    has_eye_frame: bool = False,
    is_button_delayed: bool = False,
) -> PageBuilder:
    """Lay out a heading and text. With a `hint`, even an empty one, the page has no button.

    `readout_labels` maps the slot of each live value to its label.
    """
    card, em, labels = _MessageCard(style), style.em, readout_labels or {}
    builder, center_x = card.builder, style.size_px[0] / 2
    body = style.request_text(
        card.append_heading(text), card.width_px, style.settings.appearance.rich_text
    )
    card.append_text(style.typesetter.typeset_block(body))

    def add_eye_frame(top: float) -> None:
        frame: Box = center_x - 5.5 * em, top + em, center_x + 5.5 * em, top + 8 * em
        builder.page.slots["eyes"] = frame
        builder.add_card(frame, drawing.BACKGROUND_COLOR)

    def add_readouts(top: float) -> None:
        for index, (slot, label) in enumerate(labels.items()):
            left = center_x + (index - len(labels) / 2) * _READOUT_WIDTH_EM * em
            right = left + _READOUT_WIDTH_EM * em
            request = style.request_label(label, 0, drawing.MUTED_COLOR)
            builder.add_label(request, (left, top + 0.8 * em, right, top + 1.8 * em))
            builder.page.slots[slot] = left, top + 1.9 * em, right, top + 3.8 * em

    card.rows += [Row(8 * em, add_eye_frame)] if has_eye_frame else []
    card.rows += [Row(3.8 * em, add_readouts)] if labels else []
    buttons = get_continue_button(style.settings.texts, is_button_delayed) if hint is None else {}
    return card.build_page(hint or "", buttons)


def build_consent_pages(style: PageStyle) -> list[PageBuilder]:
    """Lay out the consent form. Each page can decline, and only the last can agree."""
    texts, first_card = style.settings.texts, _MessageCard(style)
    body = first_card.append_heading(texts.consent)
    request = style.request_text(body, first_card.width_px, style.settings.appearance.rich_text)
    blocks = style.typesetter.typeset_pages(request, first_card.free_height_px)
    builders = []
    for number, block in enumerate(blocks, 1):
        card = _MessageCard(style)
        card.append_heading(texts.consent)
        card.append_text(block)
        agree = {"yes": {"enabled": Face(texts.agree_button, drawing.PRIMARY)}}
        forward = {
            **(agree if number == len(blocks) else get_continue_button(texts)),
            "no": {"enabled": Face(texts.decline_button, drawing.SECONDARY)},
        }
        back = {"back": {"enabled": Face(texts.back_button, drawing.SECONDARY)}}
        hint = f"{number} / {len(blocks)}" if len(blocks) > 1 else ""
        builders.append(card.build_page(hint, forward, back if number > 1 else None))
    return builders


def build_feedback_page(style: PageStyle, ordered_item: OrderedItem) -> PageBuilder:
    """Lay out the verdict on a practice item, its right answer, and its feedback."""
    card, item, texts = _MessageCard(style), ordered_item.item, style.settings.texts
    verdicts = {
        "unanswered": (texts.feedback_unanswered, drawing.NEUTRAL),
        "correct": (texts.feedback_correct, drawing.POSITIVE),
        "partial": (texts.feedback_partial, drawing.CAUTION),
        "incorrect": (texts.feedback_incorrect, drawing.NEGATIVE),
    }
    faces = {name: Face(*verdict, is_bold=True, scale=1.4) for name, verdict in verdicts.items()}

    def add_verdict(top: float) -> None:
        card.builder.add_control(
            "verdict", (card.left, top, card.right, top + 2.2 * style.em), faces
        )

    request = style.request_text(item.feedback, card.width_px, item.is_markup)
    if item.key:
        card.rows.append(Row(3 * style.em, add_verdict))
        label = style.request_label(texts.feedback_key, card.width_px, drawing.MUTED_COLOR)
        card.append_text(style.typesetter.typeset_block(replace(label, alignment="start")))
        answer = "\n".join(_describe_right_answer(style, ordered_item))
        answer_request = replace(request, text=answer, is_markup=True, is_bold=True)
        card.append_text(style.typesetter.typeset_block(answer_request), _HEADING_GAP_EM)
    card.append_text(style.typesetter.typeset_block(request))
    return card.build_page("", get_continue_button(texts))


def _describe_right_answer(style: PageStyle, ordered_item: OrderedItem) -> Sequence[str]:
    """Return lines of markup, with each right option under the label that it was shown with."""
    item = ordered_item.item
    answer = ITEM_TYPES[item.type].get_right_answer(item)
    if is_typed(item.type):
        return [escape_markup(answer)]
    texts = item.options if item.is_markup else list(map(escape_markup, item.options))
    return [
        f"({get_option_label(style, item.type, index)}) {texts[item.letters.index(letter)]}"
        for index, letter in enumerate(ordered_item.option_order)
        if letter in answer
    ]
