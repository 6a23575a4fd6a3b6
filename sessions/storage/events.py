"""The events of a session, and the screens that lead to them."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from acquisition.gazepoint.calibration import Point
from sessions.rendering.steps import StepKind

Overlay = Literal[
    "position", "calibrating", "validating", "drift", "passed", "failed", "lost", "paused", "quit",
    "item_time_up", "block_time_up",
]  # fmt: skip
ScreenKind = Literal[StepKind, Overlay, "consent", "declined"]
NavigationAction = Literal["continue", "skip", "back", "review", "open", "submit"]


@dataclass(frozen=True)
class ValidationResult:
    """The tracker's error on `targets`. A value is None where no eye was found.

    Accuracy is the mean angle between a target and the median gaze on it. Precision is the RMS
    angle between consecutive samples. `offsets` are gaze minus target, in screen fractions.
    """

    accuracy_deg: float | None
    precision_deg: float | None
    targets: tuple[Point, ...]
    offsets: tuple[Point | None, ...]

    def is_within(self, limit_deg: float) -> bool:
        """Return whether an eye was found on every target, and accuracy is within `limit_deg`."""
        if self.accuracy_deg is None or None in self.offsets:
            return False
        return self.accuracy_deg <= limit_deg


@dataclass(frozen=True)
class Event:
    """The base of all events. `time_s` is on the clock of the event's run.

    The state machine sets `step_index` to its current step, and `item` if an item is on screen.
    """

    time_s: float
    _: KW_ONLY
    step_index: int = 0
    item: str = ""


@dataclass(frozen=True)
class RunStarted(Event):
    """The session was started (`run` is 1) or resumed."""

    run: int


@dataclass(frozen=True)
class PageShown(Event):
    """A page of `RECORDED_KINDS` became visible. In format 1 that cleared an unconfirmed draft."""

    page: str
    keeps_draft: bool = True


@dataclass(frozen=True)
class Heartbeat(Event):
    """A page with a time limit is still visible. This bounds the time that a crash loses."""


@dataclass(frozen=True)
class OptionSelected(Event):
    """`option` is the letter in the item sheet, and `option_number` the position on the page.

    The input `is_change` if it replaced or cleared a selected option.
    """

    option: str
    option_number: int
    is_change: bool


@dataclass(frozen=True)
class TextEdited(Event):
    """`text` is the whole content of the answer field."""

    text: str


@dataclass(frozen=True)
class ItemMarked(Event):
    is_marked: bool


@dataclass(frozen=True)
class AnswerConfirmed(Event):
    """`next_step_index` is None for a changed answer that is saved as another event leaves."""

    answer: str
    next_step_index: int | None = None


@dataclass(frozen=True)
class PageLeft(Event):
    action: NavigationAction
    next_step_index: int


@dataclass(frozen=True)
class TimedOut(Event):
    limit: Literal["page", "block"]
    next_step_index: int


@dataclass(frozen=True)
class Paused(Event):
    cause: Literal["focus", "operator"]


@dataclass(frozen=True)
class TrackerStatusChanged(Event):
    is_streaming: bool


@dataclass(frozen=True)
class CalibrationFinished(Event):
    """`failure_reason` is empty if the calibration succeeded."""

    failure_reason: str


@dataclass(frozen=True)
class AccuracyMeasured(Event):
    kind: Literal["validation", "drift"]
    has_passed: bool
    result: ValidationResult


@dataclass(frozen=True)
class CheckOverridden(Event):
    """The operator continued after a failed check, or without the tracker."""

    screen: ScreenKind


@dataclass(frozen=True)
class RecalibrationRequested(Event):
    """The operator asked for a new calibration."""


@dataclass(frozen=True)
class SessionQuit(Event):
    """The operator ended the run before the last step."""


@dataclass(frozen=True)
class SessionFinished(Event):
    """The last step became visible."""
