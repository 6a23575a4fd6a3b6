"""The state of the current page's controls, for the window, the preview and the replay."""

from collections.abc import Mapping
from dataclasses import dataclass

from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES, is_typed
from sessions.rendering.review_page import TILE_PREFIX
from sessions.rendering.steps import ANSWERED_KINDS, find_item_step, list_block_items
from sessions.runtime import navigation
from sessions.storage.session_state import SessionState


@dataclass(frozen=True)
class PageState:
    """`sprites` are `CONTROL:STATE` names, of which a page has only those that it needs.

    `highlighted` are buttons. `typed_text` is None unless the page has an answer field.
    """

    sprites: tuple[str, ...] = ()
    highlighted: tuple[str, ...] = ()
    typed_text: str | None = None


def get_page_state(state: SessionState, items_by_id: Mapping[str, Item]) -> PageState:
    if state.step.kind in ANSWERED_KINDS:
        return _get_answer_state(state)
    if state.step.kind == "review":
        return _get_review_state(state)
    if state.step.kind == "feedback":
        index = find_item_step(state.steps, state.step_index)
        verdict = _get_verdict(items_by_id[state.steps[index].item], state.records[index].answer)
        return PageState((f"verdict:{verdict}",))
    return PageState()


def _get_answer_state(state: SessionState) -> PageState:
    step, record = state.step, state.record
    selected = tuple(
        str(number) for number, letter in enumerate(step.option_order, 1) if letter in record.draft
    )
    conditions = {
        "confirm:enabled": record.item_type.is_complete(record.draft),
        "skip:answered": bool(record.answer),
        "back:disabled": navigation.find_previous_step(state) is None,
        "mark:marked": record.is_marked,
        "review:enabled": navigation.find_visited_review(state) is not None,
    }
    sprites = [name for name, is_true in conditions.items() if is_true]
    sprites += [f"{number}:selected" for number in selected]
    return PageState(tuple(sprites), selected, record.draft if is_typed(step.item_type) else None)


def _get_review_state(state: SessionState) -> PageState:
    sprites = []
    for tile, index in enumerate(list_block_items(state.steps, state.step.block)):
        record, name = state.records[index], f"{TILE_PREFIX}{tile}"
        if record.is_timed_out or record.answer:
            sprites.append(f"{name}:{'timed_out' if record.is_timed_out else 'answered'}")
        if record.is_marked:
            sprites.append(f"{name}-flag:marked")
    return PageState(tuple(sprites))


def _get_verdict(item: Item, answer: str) -> str:
    if not (answer and item.key):
        return "unanswered"
    credit = ITEM_TYPES[item.type].compute_credit(item, answer)
    return "correct" if credit == 1 else "partial" if credit else "incorrect"
