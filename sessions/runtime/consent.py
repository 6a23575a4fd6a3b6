"""The consent form, which comes before a session exists and so records nothing."""

import math
from collections.abc import Sequence

from sessions.runtime.view_state import ViewState

_DECLINED_SCREEN_TIMEOUT_S = 5.0


class ConsentForm:
    """A state machine over the form's pages. Only the last one can agree."""

    def __init__(self, page_names: Sequence[str]) -> None:
        self._page_names, self._index = page_names, 0
        self._screen_number, self._onset_s = 0, math.inf
        self._has_declined = self.has_agreed = self.is_over = False

    def get_view_state(self) -> ViewState:
        if self._has_declined:
            return ViewState("declined", "declined", self._screen_number)
        return ViewState("consent", self._page_names[self._index], self._screen_number)

    def record_onset(self, time_s: float) -> None:
        self._onset_s = min(self._onset_s, time_s)

    def handle_action(self, action: str, time_s: float) -> None:
        """Handle a key or a click. Escape is the operator's way to end the form."""
        if time_s < self._onset_s or self.is_over:
            return
        is_last = self._index == len(self._page_names) - 1
        if action == "escape" or (self._has_declined and action in ("continue", "confirm")):
            self.is_over = True
        elif self._has_declined:
            return
        elif action == "yes" and is_last:
            self.has_agreed = self.is_over = True
        elif action == "no":
            self._has_declined = True
            self._show_page(self._index)
        elif action in ("continue", "right", "skip") and not is_last:
            self._show_page(self._index + 1)
        elif action in ("back", "left") and self._index:
            self._show_page(self._index - 1)

    def handle_button(self, action: str, time_s: float) -> None:
        """Handle a response box, whose button 1 agrees and whose button 2 declines."""
        self.handle_action(
            {"1": "yes", "2": "no", "confirm": "continue"}.get(action, action), time_s
        )

    def advance_time(self, time_s: float) -> None:
        self.is_over |= self._has_declined and time_s >= self._onset_s + _DECLINED_SCREEN_TIMEOUT_S

    def _show_page(self, index: int) -> None:
        self._index, self._screen_number, self._onset_s = index, self._screen_number + 1, math.inf
