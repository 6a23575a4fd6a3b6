"""Keys, clicks and focus from a pyglet window, each with the time at which it occurred.

PsychoPy's own keyboard and mouse miss quick taps, or stamp them when they are polled. Here every
event comes from the window's queue, with the timestamp that the window system gave it.
"""

import ctypes
import sys
import time
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

from pyglet.window import key, mouse

from acquisition.clock_alignment import Clock
from sessions.item_types.item import OPTION_LETTERS

_DIGITS = "123456789"
_ACTIONS: dict[int, str] = {
    key.SPACE: "continue",
    key.ENTER: "confirm",
    key.NUM_ENTER: "confirm",
    key.LEFT: "left",
    key.RIGHT: "right",
    key.PAGEUP: "back",
    key.PAGEDOWN: "skip",
    key.UP: "mark",
    key.DOWN: "review",
    key.S: "submit",
    key.ESCAPE: "escape",
    key.Y: "yes",
    key.N: "no",
    key.F5: "recalibrate",
    key.F8: "override",
    **{getattr(key, letter): letter for letter in OPTION_LETTERS},
}
_EDIT_ACTIONS = {  # Unlike the keys above, these repeat while they are held.
    key.MOTION_BACKSPACE: "backspace",
    key.MOTION_DELETE: "delete",
    key.MOTION_LEFT: "caret_left",
    key.MOTION_RIGHT: "caret_right",
    key.MOTION_BEGINNING_OF_LINE: "caret_home",
    key.MOTION_END_OF_LINE: "caret_end",
}
_KEYPAD_NAMES = "END DOWN PAGE_DOWN LEFT BEGIN RIGHT HOME UP PAGE_UP"  # 1 to 9 without NumLock
for _digit, _name in zip(_DIGITS, _KEYPAD_NAMES.split(), strict=True):
    for _symbol in f"_{_digit}", f"NUM_{_digit}", f"NUM_{_name}":
        _ACTIONS[getattr(key, _symbol)] = _digit
# By physical key, whatever the layout or NumLock: the top row, then the keypad.
_SCAN_CODES = dict(
    zip([*range(2, 11), 79, 80, 81, 75, 76, 77, 71, 72, 73], _DIGITS * 2, strict=True)
)
_WINDOWS_KEY_DOWN, _WINDOWS_EXTENDED = 0x0100, 1 << 24
_X_KEYCODE_OFFSET = 8
# X11's dead keys, from grave to ogonek, which pyglet leaves uncomposed. Windows composes its own.
_ACCENTS_BY_KEYSYM = dict(
    enumerate(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", 0xFE50
    )
)


@dataclass(frozen=True)
class InputEvent:
    """`value` is the name of an action, or the typed text."""

    kind: Literal["action", "text", "click", "focus", "blur"]
    time_s: float
    value: str = ""
    position_px: tuple[int, int] = (0, 0)


class InputQueue:
    """Collects a pyglet window's input. The `on_` methods are pyglet's event handlers."""

    def __init__(self, window: Any, clock: Clock) -> None:
        self.pointer_px = window.width // 2, window.height // 2
        self.needs_redraw = False
        self._window, self._clock = window, clock
        self._events: list[InputEvent] = []
        self._symbols_by_scan_code: dict[int, int] = {}
        self._polled_s = clock()
        self._timestamp_ms: int | None = None
        self._scan_code = 0
        self._accent = ""  # of a dead key that awaits its letter
        self._last_release: tuple[int, int | None] = -1, None
        window.push_handlers(self)
        if sys.platform == "win32":
            self._hook_windows()
        elif hasattr(window, "dispatch_platform_event_view"):
            self._hook_x11()

    def poll(self) -> tuple[list[InputEvent], float]:
        """Return the new events, and the time up to which they are complete."""
        poll_start_s = self._clock()
        self._window.dispatch_events()
        events, self._events, self._polled_s = self._events, [], poll_start_s
        return events, poll_start_s

    def on_key_press(self, symbol: int, _modifiers: int) -> bool:
        action = _SCAN_CODES.get(self._scan_code) or _ACTIONS.get(symbol)
        # X11 may send a held key's repeats as a release and a press with one timestamp.
        code, released_ms = self._last_release
        is_repeat = code == self._scan_code and released_ms in (
            self._timestamp_ms,
            (self._timestamp_ms or 0) - 1,
        )
        if action and not (is_repeat and self._timestamp_ms is not None):
            self._events.append(InputEvent("action", self._get_event_time_s(), action))
        self._symbols_by_scan_code[self._scan_code] = symbol
        return True

    def on_text(self, text: str) -> bool:
        if self._accent:
            composed = unicodedata.normalize("NFC", text + self._accent)
            text, self._accent = composed if len(composed) == 1 else text, ""
        self._events.append(InputEvent("text", self._get_event_time_s(), text))
        return True

    def on_text_motion(self, motion: int) -> bool:
        if action := _EDIT_ACTIONS.get(motion):
            self._events.append(InputEvent("action", self._get_event_time_s(), action))
        return True

    on_text_motion_select = on_text_motion  # the same keys with Shift held

    def on_key_release(self, _symbol: int, _modifiers: int) -> None:
        """Clear the key's pressed state under the symbol that it had when it was pressed.

        On X11 pyglet tracks pressed keys by symbol. A key whose symbol changed while it was down
        (Shift, NumLock) would stay pressed, and its next press be lost.
        """
        self._last_release = self._scan_code, self._timestamp_ms
        pressed_keys: set[int | None] = getattr(self._window, "pressed_keys", set())
        pressed_keys.discard(self._symbols_by_scan_code.pop(self._scan_code, None))

    def on_mouse_press(self, x: int, y: int, button: int, _modifiers: int) -> bool:
        if button == mouse.LEFT:
            self._events.append(
                InputEvent(
                    "click", self._get_event_time_s(), position_px=(x, self._window.height - y)
                )
            )
        return True

    def on_mouse_motion(self, x: int, y: int, _dx: int, _dy: int) -> None:
        self.pointer_px = x, self._window.height - y

    def on_activate(self) -> None:
        self._events.append(InputEvent("focus", self._clock()))

    def on_deactivate(self) -> None:
        getattr(self._window, "pressed_keys", set()).clear()  # released in another window
        self._events.append(InputEvent("blur", self._clock()))

    def on_expose(self) -> None:
        self.needs_redraw = True

    def on_close(self) -> bool:
        self._events.append(InputEvent("action", self._clock(), "escape"))
        return True

    def _get_event_time_s(self) -> float:
        """Return the event's timestamp, clipped to between the last poll and now.

        That bound also removes the 16 ms steps of Windows' timestamps, while polling is prompt.
        """
        now_s = self._clock()
        if sys.platform == "win32":
            age_ms = ctypes.windll.kernel32.GetTickCount() - ctypes.windll.user32.GetMessageTime()
        elif self._timestamp_ms is not None:
            age_ms = int(time.monotonic() * 1000) - self._timestamp_ms
        else:
            return now_s
        age_ms = (age_ms + 2**31) % 2**32 - 2**31  # both counters wrap
        return min(now_s, max(self._polled_s, now_s - age_ms / 1000))

    def _hook_x11(self) -> None:
        from pyglet.libs.x11 import xlib

        def wrap_dispatch(dispatch: Any) -> Any:
            def intercept(event: Any) -> Any:
                # Key and button events have their time at the same offset.
                self._timestamp_ms = event.xkey.time
                self._scan_code = event.xkey.keycode - _X_KEYCODE_OFFSET
                if event.type == xlib.KeyPress:
                    keysym = xlib.KeySym()
                    xlib.XLookupString(event.xkey, None, 0, ctypes.byref(keysym), None)
                    self._accent = _ACCENTS_BY_KEYSYM.get(keysym.value, self._accent)
                return dispatch(event)

            return intercept

        for name in "dispatch_platform_event", "dispatch_platform_event_view":
            setattr(self._window, name, wrap_dispatch(getattr(self._window, name)))

    def _hook_windows(self) -> None:
        handlers = self._window._event_handlers
        key_down = handlers[_WINDOWS_KEY_DOWN]

        def intercept(message: int, virtual_key: int, details: int) -> Any:
            # The arrow keys share the keypad's codes, and differ in the extended flag.
            self._scan_code = 0 if details & _WINDOWS_EXTENDED else details >> 16 & 0xFF
            try:
                return key_down(message, virtual_key, details)
            finally:
                self._scan_code = 0

        handlers[_WINDOWS_KEY_DOWN] = intercept
