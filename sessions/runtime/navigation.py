"""Which step follows which. All of it derives from a session's state, so it survives a resume."""

from sessions.rendering.steps import FOLLOW_UP_KINDS, find_item_step, list_block_items
from sessions.storage.session_state import SessionState


def find_next_step(state: SessionState) -> int:
    """Return the first later step that is neither a follow-up, already seen once, nor timed out."""
    index = state.step_index + 1
    while not _is_due(state, index):
        index += 1
    return index


def _is_due(state: SessionState, index: int) -> bool:
    kind, records = state.steps[index].kind, state.records
    if kind in ("reading", "fixation_cross"):
        return not records[find_item_step(state.steps, index)].visits
    return kind not in FOLLOW_UP_KINDS and not records[index].is_timed_out


def find_step_after_answer(state: SessionState) -> int:
    """Return the block's review once the participant has been there, and else the next step."""
    review_index = find_visited_review(state)
    return find_next_step(state) if review_index is None else review_index


def find_step_after_block(state: SessionState) -> int:
    index = state.step_index
    while state.steps[index].block == state.step.block:
        index += 1
    return index


def find_previous_step(state: SessionState) -> int | None:
    """Return the nearest earlier item of the block that has not timed out, or the last question."""
    if state.step.kind == "question":
        index = state.step_index - 1
        return index if index >= 0 and state.steps[index].kind == "question" else None
    for index in reversed(range(state.step_index)):
        if state.steps[index].block != state.step.block:
            break
        if state.steps[index].kind == "item" and not state.records[index].is_timed_out:
            return index
    return None


def find_visited_review(state: SessionState) -> int | None:
    if not state.step.block:
        return None
    index = find_step_after_block(state) - 1
    return index if state.steps[index].kind == "review" and state.records[index].visits else None


def find_follow_up(state: SessionState, answer: str) -> int | None:
    """Return the next follow-up of the current item that has not been shown for `answer`."""
    index = state.step_index + 1
    while (kind := state.steps[index].kind) in FOLLOW_UP_KINDS:
        if state.records[index].item_answer != answer and (answer or kind == "feedback"):
            return index
        index += 1
    return None


def list_review_targets(state: SessionState) -> dict[int, int]:
    """Return the step of each item that the review can open, by its index in the block."""
    items = list_block_items(state.steps, state.step.block)
    return {
        tile: index for tile, index in enumerate(items) if not state.records[index].is_timed_out
    }
