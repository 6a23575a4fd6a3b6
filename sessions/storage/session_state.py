"""The state that a session's events add up to, for a running session, a resume and the dataset."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sessions.item_types.base import ItemType
from sessions.item_types.registry import ITEM_TYPES
from sessions.rendering.steps import FOLLOW_UP_KINDS, TIMED_KINDS, Step, find_item_step
from sessions.storage import events

Status = Literal["answered", "omitted", "timed_out", "interrupted", "not_reached"]


@dataclass(frozen=True)
class CalibrationState:
    """The calibration in effect. `index` is its position in `SessionState.measurements`."""

    index: int = 0
    is_validated: bool = False
    accuracy_deg: float | None = None
    has_drifted: bool = False

    @property
    def has_passed(self) -> bool:
        return self.is_validated and not self.has_drifted

    def apply_measurement(self, event: events.AccuracyMeasured) -> "CalibrationState":
        """Return the state after `event`. A drift check that found no eye changes nothing."""
        if event.kind == "validation":
            return CalibrationState(self.index, event.has_passed, event.result.accuracy_deg)
        if event.result.offsets[0]:
            return replace(self, has_drifted=not event.has_passed)
        return self


@dataclass
class Visit:
    """An interval in which a page was shown. Each run has a separate clock and gaze log."""

    run: int
    start_s: float
    end_s: float
    calibration: CalibrationState
    input_times_s: list[float] = field(default_factory=list)  # of each change to the draft


@dataclass
class StepRecord:
    """What happened on one step.

    Attributes:
        answer: the answer that was last confirmed.
        draft: what is selected or typed now.
        showing_count: the visits, less those that only continued an interrupted one.
        item_answer: on a follow-up, its item's answer when it was last completed.
    """

    item_type: ItemType
    visits: list[Visit] = field(default_factory=list)
    answer: str = ""
    draft: str = ""
    item_answer: str | None = None
    showing_count: int = 0
    change_count: int = 0
    is_marked: bool = False
    was_marked: bool = False
    is_interrupted: bool = False
    is_timed_out: bool = False

    @property
    def revised_answer(self) -> str:
        """The answer that leaving saves. Once there is one, a complete draft replaces it."""
        return self.draft if self.answer and self.item_type.is_complete(self.draft) else self.answer

    @property
    def final_answer(self) -> str:
        """The answer that is scored. A time-out or a crash does not save a half-edited one."""
        return self.answer if self.item_type.has_partial_drafts else self.revised_answer

    @property
    def used_s(self) -> float:
        return sum(visit.end_s - visit.start_s for visit in self.visits)


class SessionState:
    """A record for each step, and the current step, after `earlier_events`.

    `measurements` has the validations and drift checks of each calibration.
    """

    def __init__(self, steps: Sequence[Step], earlier_events: Iterable[events.Event] = ()) -> None:
        self.steps = steps
        self.records = [StepRecord(ITEM_TYPES[step.item_type]) for step in steps]
        self.step_index = self.run = 0
        self.is_page_visible = self.is_finished = False
        self.measurements: list[list[events.AccuracyMeasured]] = [[]]
        self._calibration = CalibrationState()
        self._is_paused = self._is_showing_open = self._has_showing_change = False
        for event in earlier_events:
            self.apply_event(event)

    @property
    def step(self) -> Step:
        return self.steps[self.step_index]

    @property
    def record(self) -> StepRecord:
        return self.records[self.step_index]

    def apply_event(self, event: events.Event) -> None:
        record = self.records[self.step_index]
        # A new run has another clock, and a tracker's status says nothing of the page.
        is_page_event = not isinstance(event, (events.RunStarted, events.TrackerStatusChanged))
        if self.is_page_visible and is_page_event:
            record.visits[-1].end_s = max(record.visits[-1].end_s, event.time_s)
        match event:
            case events.Heartbeat():  # the most frequent event, so it is matched first
                pass
            case events.PageShown():
                record.visits.append(Visit(self.run, event.time_s, event.time_s, self._calibration))
                if not (event.keeps_draft or self._is_paused):
                    record.draft = record.answer
                record.showing_count += not self._is_showing_open
                self.is_page_visible, self._is_showing_open, self._is_paused = True, True, False
            case events.OptionSelected():
                record.visits[-1].input_times_s.append(event.time_s)
                record.draft = record.item_type.apply_input(record.draft, event.option)
                record.change_count += event.is_change
                self._has_showing_change |= event.is_change
            case events.TextEdited():
                record.visits[-1].input_times_s.append(event.time_s)
                record.draft = event.text
            case events.ItemMarked():
                record.is_marked, record.was_marked = event.is_marked, True
            case events.AnswerConfirmed():
                is_replaced = record.answer not in ("", event.answer)
                record.change_count += is_replaced and not self._has_showing_change
                record.answer = record.draft = event.answer
                if event.next_step_index is not None:
                    self._move_to_step(event.next_step_index)
            case events.PageLeft():
                self._move_to_step(event.next_step_index)
            case events.TimedOut():
                record.is_timed_out = True
                self._move_to_step(event.next_step_index)
            case events.RunStarted():
                self.run, self._is_paused = event.run, False
                self._start_calibration()
                self._interrupt_page()
            case events.Paused():
                self._is_paused |= self.is_page_visible
                self._interrupt_page()
            case events.CalibrationFinished():
                self._start_calibration()
            case events.AccuracyMeasured():
                self.measurements[-1].append(event)
                self._calibration = self._calibration.apply_measurement(event)
            case events.SessionFinished():
                self.is_finished = True

    def get_status(self, step_index: int) -> Status:
        record = self.records[step_index]
        if not record.visits:
            return "not_reached"
        if record.is_interrupted or (self.is_page_visible and step_index == self.step_index):
            return "interrupted"
        return "timed_out" if record.is_timed_out else "answered" if record.answer else "omitted"

    def compute_remaining_s(self) -> tuple[float, float]:
        """Return the time left for the current step, and for its block."""
        if self.step.kind not in TIMED_KINDS:
            return math.inf, math.inf
        block_used_s = sum(
            record.used_s
            for step, record in zip(self.steps, self.records, strict=True)
            if step.block == self.step.block and step.kind in TIMED_KINDS
        )
        return (
            (self.step.limit_s or math.inf) - self.record.used_s,
            (self.step.block_limit_s or math.inf) - block_used_s,
        )

    def _start_calibration(self) -> None:
        self._calibration = CalibrationState(len(self.measurements))
        self.measurements.append([])

    def _interrupt_page(self) -> None:
        self.record.is_interrupted |= self.is_page_visible
        self.is_page_visible = False

    def _move_to_step(self, step_index: int) -> None:
        """Leave the page. This is part of the event that causes it, so no crash separates them."""
        self.record.draft = self.record.final_answer or self.record.draft
        if self.step.kind in FOLLOW_UP_KINDS:
            self.record.item_answer = self.records[
                find_item_step(self.steps, self.step_index)
            ].answer
        self.step_index = range(len(self.steps))[step_index]  # an IndexError for a damaged log
        self.is_page_visible = self._is_showing_open = self._has_showing_change = False
        if self.step.kind == "confidence":  # An earlier rating was of another answer.
            self.record.answer = self.record.draft = ""
