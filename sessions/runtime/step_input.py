"""Turn a participant's input on a step's page into events: answers, marks and navigation."""

from sessions.item_types.item import OPTION_LETTERS
from sessions.item_types.registry import is_typed
from sessions.rendering.answer_areas import has_letter_labels
from sessions.rendering.review_page import TILE_PREFIX
from sessions.rendering.steps import ANSWERED_KINDS, FOLLOW_UP_KINDS, find_item_step, get_navigation
from sessions.runtime import navigation
from sessions.runtime.text_editing import EDIT_ACTIONS, apply_edit, insert_text
from sessions.storage import events
from sessions.storage.events import Event, NavigationAction
from sessions.storage.session_state import SessionState, StepRecord
from sessions.study.settings import Settings

_ARROW_ACTIONS = {"left": "back", "right": "skip"}


class StepInput:
    """Reads `state`, and returns the events for the caller to apply to it.

    It holds only what a resume may lose: the caret, the review's cursor, and the step to go to
    after an item's follow-ups.
    """

    def __init__(self, state: SessionState, settings: Settings) -> None:
        self._state, self._settings = state, settings
        self._destination: int | None = None
        self.caret_index = 0
        self.review_cursor = ""  # the button that Enter presses

    def start_step(self) -> None:
        """Put the caret after the draft, and the cursor on a marked or unanswered item."""
        state = self._state
        self.caret_index, self.review_cursor = len(state.record.draft), ""
        if state.step.kind == "review":
            open_tiles = (
                f"{TILE_PREFIX}{tile}"
                for tile, index in navigation.list_review_targets(state).items()
                if state.records[index].is_marked or not state.records[index].answer
            )
            self.review_cursor = next(open_tiles, "")  # so that a double Enter cannot submit

    def handle_action(self, action: str, time_s: float) -> list[Event]:
        step = self._state.step
        if step.kind == "review":
            return self._handle_review_action(_ARROW_ACTIONS.get(action, action), time_s)
        if step.kind not in ANSWERED_KINDS:
            return self.leave_step("continue", time_s) if action == "continue" else []
        if is_typed(step.item_type):
            if action in EDIT_ACTIONS:
                return self._edit_text(
                    *apply_edit(self._state.record.draft, self.caret_index, action), time_s
                )
            return self._handle_navigation(action, time_s)
        return self._select_option(action, time_s) or self._handle_navigation(
            _ARROW_ACTIONS.get(action, action), time_s
        )

    def handle_text(self, characters: str, time_s: float) -> list[Event]:
        """Insert typed characters. Outside an answer field, they leave no trace."""
        if not is_typed(self._state.step.item_type):
            return []
        return self._edit_text(
            *insert_text(self._state.record.draft, self.caret_index, characters), time_s
        )

    def leave_step(
        self, action: NavigationAction, time_s: float, destination: int | None = None
    ) -> list[Event]:
        """Go to `destination`, by default the next step, by way of any follow-up that is due."""
        record = self._get_item_record()
        is_withdrawn = self._state.step.kind == "question" and not record.draft.strip()
        answer = "" if is_withdrawn else record.revised_answer
        if action == "back" and destination is not None and not answer:
            index = destination  # Feedback would reveal the key of an unanswered item.
        else:
            index = self._select_next_step(destination, answer)
        return [*self._save_changed_answer(answer, time_s), events.PageLeft(time_s, action, index)]

    def handle_timeout(self, time_s: float, is_block_limit: bool) -> list[Event]:
        answer = self._state.record.final_answer
        if is_block_limit:
            event = events.TimedOut(time_s, "block", navigation.find_step_after_block(self._state))
        else:
            index = self._select_next_step(navigation.find_step_after_answer(self._state), answer)
            event = events.TimedOut(time_s, "page", index)
        return [*self._save_changed_answer(answer, time_s), event]

    def _select_option(self, action: str, time_s: float) -> list[Event]:
        step, record = self._state.step, self._state.record
        labels = [str(number) for number in range(1, len(step.option_order) + 1)]
        if action.isalpha() and has_letter_labels(self._settings, step.item_type):
            labels = list(OPTION_LETTERS[: len(step.option_order)])
        if action not in labels:
            return []
        index = labels.index(action)
        draft = record.item_type.apply_input(record.draft, option := step.option_order[index])
        is_change = not set(record.draft) <= set(draft)
        return (
            []
            if draft == record.draft
            else [events.OptionSelected(time_s, option, index + 1, is_change)]
        )

    def _edit_text(self, text: str, caret_index: int, time_s: float) -> list[Event]:
        record = self._state.record
        draft = record.item_type.apply_input(record.draft, text)
        is_refused = draft == record.draft != text
        self.caret_index = self.caret_index if is_refused else caret_index
        return [] if draft == record.draft else [events.TextEdited(time_s, draft)]

    def _handle_navigation(self, action: str, time_s: float) -> list[Event]:
        state, record = self._state, self._state.record
        allowed = get_navigation(self._settings, state.step)
        if action == "confirm" and record.item_type.is_complete(record.draft):
            if state.step.kind == "confidence":
                index = self._select_next_step(None, self._get_item_record().answer)
            else:
                index = self._select_next_step(
                    navigation.find_step_after_answer(state), record.draft
                )
            return [events.AnswerConfirmed(time_s, record.draft, index)]
        if action == "skip" and (allowed.allows_skip or record.answer):
            return self.leave_step("skip", time_s, navigation.find_next_step(state))
        if action == "mark" and allowed.review:
            return [events.ItemMarked(time_s, not record.is_marked)]
        destination = None
        if action == "back" and allowed.allows_back:
            destination = navigation.find_previous_step(state)
        elif action == "review" and allowed.review:
            destination = navigation.find_visited_review(state)
        if destination is None:
            return []
        return self.leave_step("back" if action == "back" else "review", time_s, destination)

    def _handle_review_action(self, action: str, time_s: float) -> list[Event]:
        targets = {
            f"{TILE_PREFIX}{tile}": index
            for tile, index in navigation.list_review_targets(self._state).items()
        }
        if action in ("back", "skip"):
            buttons = [*targets, "submit"]
            index = 0 if action == "skip" else -1
            if self.review_cursor:
                index = buttons.index(self.review_cursor) + (1 if action == "skip" else -1)
            self.review_cursor = buttons[index % len(buttons)]
        button = self.review_cursor if action == "confirm" else action
        if button == "submit":
            return [events.PageLeft(time_s, "submit", self._state.step_index + 1)]
        return [events.PageLeft(time_s, "open", targets[button])] if button in targets else []

    def _select_next_step(self, destination: int | None, answer: str) -> int:
        """Return the follow-up that is due for `answer`, or else the destination.

        On a follow-up, the destination is the one that its item was left for.
        """
        state = self._state
        if state.step.kind not in FOLLOW_UP_KINDS:
            self._destination = (
                navigation.find_next_step(state) if destination is None else destination
            )
        follow_up = navigation.find_follow_up(state, answer)
        if follow_up is not None:
            return follow_up
        return (
            navigation.find_step_after_answer(state)
            if self._destination is None
            else self._destination
        )

    def _get_item_record(self) -> StepRecord:
        return self._state.records[find_item_step(self._state.steps, self._state.step_index)]

    def _save_changed_answer(self, answer: str, time_s: float) -> list[Event]:
        is_changed = self._state.step.kind in ANSWERED_KINDS and answer != self._state.record.answer
        return [events.AnswerConfirmed(time_s, answer)] if is_changed else []
