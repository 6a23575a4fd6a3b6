"""The bars above and below a page's content, with its progress, countdown, hint and buttons."""

from collections.abc import Mapping
from dataclasses import replace

from gazescore_core.errors import GazescoreError
from sessions.rendering.drawing import (
    ACCENT_COLOR,
    BORDER_COLOR,
    CARD_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    BarElement,
)
from sessions.rendering.page import Box
from sessions.rendering.page_builder import Face, PageBuilder
from sessions.rendering.page_style import PageStyle
from sessions.typesetting.direction import is_right_to_left

Buttons = Mapping[str, Mapping[str, Face]]  # by action, the faces by state
_BUTTON_HEIGHT_EM, _BUTTON_PADDING_EM, _BUTTON_GAP_EM = 1.9, 1.5, 0.5


def add_header(builder: PageBuilder, text: str = "", progress: float = 0) -> None:
    """Add the upper bar. `progress` is the share of its lower edge that is highlighted."""
    style, (width, _) = builder.style, builder.style.size_px
    left, content_top, right, _ = style.content_box
    em, bottom = style.em, content_top - 0.65 * style.em
    builder.elements.append(BarElement((0, 0, width, bottom), CARD_COLOR))
    builder.elements.append(BarElement((0, bottom, width, bottom + 1), BORDER_COLOR))
    if progress:
        box = _orient_box(style, (0, bottom - 0.1 * em, progress * width, bottom + 1))
        builder.elements.append(BarElement(box, ACCENT_COLOR))
    top = bottom / 2 - 0.7 * em
    builder.page.slots["time_left"] = _orient_box(
        style, (right - 4 * em, top, right, top + 1.4 * em)
    )
    request = replace(
        style.request_label(text, 0, TEXT_COLOR),
        is_bold=True,
        alignment="right" if _is_mirrored(style) else "left",
    )
    builder.add_label(request, _orient_box(style, (left, top, right - 5 * em, top + 1.4 * em)))


def add_footer(
    builder: PageBuilder, hint: str, forward_buttons: Buttons, other_buttons: Buttons | None = None
) -> None:
    """Add the lower bar: `other_buttons` from the start, `forward_buttons` from the end."""
    style, (width, height) = builder.style, builder.style.size_px
    left, _, right, content_bottom = style.content_box
    em, bar_top = style.em, content_bottom + 0.6 * style.em
    builder.elements.append(BarElement((0, bar_top, width, height), CARD_COLOR))
    builder.elements.append(BarElement((0, bar_top, width, bar_top + 1), BORDER_COLOR))
    top = (bar_top + height - _BUTTON_HEIGHT_EM * em) / 2
    bottom = top + _BUTTON_HEIGHT_EM * em
    for action, faces in {**forward_buttons, **(other_buttons or {})}.items():
        requests = [style.request_label(face.label, width, TEXT_COLOR) for face in faces.values()]
        label_px = max(block.used_width_px for block in style.typesetter.typeset_blocks(requests))
        button_px = label_px + _BUTTON_PADDING_EM * em
        if action in forward_buttons:
            start, right = right - button_px, right - button_px - _BUTTON_GAP_EM * em
        else:
            start, left = left, left + button_px + _BUTTON_GAP_EM * em
        box = builder.page.buttons[action] = _orient_box(
            style, (start, top, start + button_px, bottom)
        )
        builder.add_control(action, box, faces)
    if right < left - _BUTTON_GAP_EM * em:
        raise GazescoreError(
            "the buttons do not fit side by side; shorten their texts in study.toml"
        )
    box = _orient_box(style, (left, bar_top + 0.2 * em, right, height - 0.2 * em))
    builder.add_label(style.request_label(hint, 0, MUTED_COLOR), box)


def _is_mirrored(style: PageStyle) -> bool:
    """The bars follow the language of the study's own texts, so they stay put between items."""
    return is_right_to_left(style.settings.texts.confirm_button)


def _orient_box(style: PageStyle, box: Box) -> Box:
    width = style.size_px[0]
    return (width - box[2], box[1], width - box[0], box[3]) if _is_mirrored(style) else box
