"""The buttons of each kind of page, with the face of each of their states.

`sessions.runtime.page_state` chooses the states. The first of each button is its initial one.
"""

from sessions.item_types.registry import is_typed
from sessions.rendering.drawing import CAUTION, DISABLED, PRIMARY, SECONDARY
from sessions.rendering.page_builder import Face, PageBuilder
from sessions.rendering.page_frame import Buttons, add_footer
from sessions.study.settings import NavigationSettings, TextSettings

_PAGE_KEY_NAMES = str.maketrans({"←": "PgUp", "→": "PgDn"})  # in a field, arrows move the caret


def get_continue_button(texts: TextSettings, is_delayed: bool = False) -> Buttons:
    faces = {"disabled": Face(texts.continue_button, DISABLED)} if is_delayed else {}
    return {"continue": faces | {"enabled": Face(texts.continue_button, PRIMARY)}}


def add_answer_footer(
    builder: PageBuilder,
    type_name: str,
    navigation: NavigationSettings,
    *,
    is_first: bool = False,
    is_last: bool = False,
) -> None:
    """Add the footer of a page to answer on, which may be the first or the last of its block."""
    texts, has_field = builder.style.settings.texts, is_typed(type_name)
    labels = [texts.confirm_button, texts.skip_button, texts.next_button, texts.back_button]
    if is_last and navigation.allows_back and not navigation.review:
        labels[:3] = texts.confirm_last_button, texts.skip_last_button, texts.skip_last_button
    confirm, skip, advance, back = (
        label.translate(_PAGE_KEY_NAMES) if has_field else label for label in labels
    )
    forward = {"confirm": {"disabled": Face(confirm, DISABLED), "enabled": Face(confirm, PRIMARY)}}
    other = {}
    if navigation.allows_skip or navigation.allows_back:
        forward["skip"] = {
            "unanswered": Face(skip, SECONDARY)
            if navigation.allows_skip
            else Face(advance, DISABLED),
            "answered": Face(advance, SECONDARY),
        }
    if navigation.allows_back:
        other["back"] = {} if is_first else {"enabled": Face(back, SECONDARY)}
        other["back"]["disabled"] = Face(back, DISABLED)
    if navigation.review:
        other["mark"] = {
            "unmarked": Face(texts.mark_button, SECONDARY),
            "marked": Face(texts.unmark_button, CAUTION),
        }
        other["review"] = {
            "disabled": Face(texts.review_button, DISABLED),
            "enabled": Face(texts.review_button, SECONDARY),
        }
    add_footer(builder, "" if has_field else texts.item_hint, forward, other)
