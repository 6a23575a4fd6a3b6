"""What a front end shows: a stored page, and its dynamic elements."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from acquisition.gazepoint.calibration import Point
from acquisition.gazepoint.protocol import parse_number
from acquisition.gazepoint.stream_statistics import GazeSample
from sessions.item_types.item import Item
from sessions.rendering.page import Page
from sessions.rendering.steps import TIMED_KINDS
from sessions.runtime.page_state import PageState, get_page_state
from sessions.runtime.state_machine import SessionStateMachine
from sessions.storage.events import ScreenKind

_DISTANCE_RANGE_M = (0.2, 1.5)


@dataclass(frozen=True)
class ViewState:
    """`screen_number` is unique to each screen shown. `readouts` are (slot, text) pairs."""

    screen: ScreenKind
    page: str
    screen_number: int
    page_state: PageState = field(default_factory=PageState)
    caret_index: int = 0
    target: Point | None = None
    eye_positions: tuple[Point, ...] = ()
    readouts: tuple[tuple[str, str], ...] = ()


def find_button(page: Page, x_px: float, y_px: float) -> str | None:
    """Return the action of the button at a position, or None."""
    for action, (left, top, right, bottom) in page.buttons.items():
        if left <= x_px <= right and top <= y_px <= bottom:
            return action
    return None


def parse_head_position(gaze: GazeSample | None) -> tuple[tuple[Point, ...], str]:
    """Return each eye's position in fractions of the camera image, and the distance in cm."""
    fields = gaze.fields if gaze else {}
    pupils = [
        (parse_number(fields, f"{eye}PCX"), parse_number(fields, f"{eye}PCY"))
        for eye in "LR"
        if fields.get(f"{eye}PV") == "1"
    ]
    depths_m = [
        parse_number(fields, f"{eye}EYEZ") for eye in "LR" if fields.get(f"{eye}PUPILV") == "1"
    ]
    depths_m = [depth for depth in depths_m if _DISTANCE_RANGE_M[0] < depth < _DISTANCE_RANGE_M[1]]
    eye_positions = tuple(
        (round(x, 2), round(y, 2)) for x, y in pupils if 0 <= x <= 1 and 0 <= y <= 1
    )
    return eye_positions, f"{100 * sum(depths_m) / len(depths_m):.0f}" if depths_m else "-"


def build_step_view(
    machine: SessionStateMachine, items_by_id: Mapping[str, Item], time_s: float
) -> ViewState:
    """Return the view of the current step's own page, which no overlay may cover."""
    page_state, settings = get_page_state(machine.state, items_by_id), machine.settings
    if cursor := machine.step_input.review_cursor:
        page_state = replace(page_state, highlighted=(cursor,))
    end_s = math.inf
    if machine.screen == "break":
        is_over = time_s >= machine.continue_from_s
        page_state = PageState(("continue:enabled",) if is_over else ())
        if settings.breaks.max_s or settings.breaks.min_s:
            end_s = machine.deadline_s if settings.breaks.max_s else machine.continue_from_s
    elif machine.screen in TIMED_KINDS and settings.limits.show_time_left:
        end_s = machine.deadline_s
    return ViewState(
        machine.screen,
        machine.state.step.page,
        machine.screen_number,
        page_state,
        machine.step_input.caret_index,
        readouts=(("time_left", format_countdown(end_s - time_s)),) if end_s < math.inf else (),
    )


def format_degrees(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}°"


def format_countdown(remaining_s: float) -> str:
    return "{}:{:02}".format(*divmod(max(0, math.ceil(remaining_s)), 60))
