"""A session's flow, as a state machine without a clock, device or file.

Steps follow the page sequence. These overlays appear between them or over them:

    position     continue -> calibrating
    calibrating  a result -> validating, or failed
    validating   a measurement -> passed, or failed
    drift        a measurement -> the step, or failed
    passed       continue -> the step            recalibrate -> position
    failed       override -> the step            recalibrate -> position
    lost         gaze again -> drift             override -> the step
    paused       continue -> the previous screen
    quit         yes -> the run ends             no -> the previous screen
    *_time_up    after `limits.time_up_s` -> the step

An action is the name of a page's button, or that of a key in `sessions.frontends.input_events`.
One that does not apply to the current screen is ignored.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from sessions.rendering.steps import RECORDED_KINDS, Step
from sessions.runtime.step_input import StepInput
from sessions.storage import events
from sessions.storage.events import Event, Overlay, ScreenKind, ValidationResult
from sessions.storage.session_state import SessionState
from sessions.study.settings import Settings

TARGET_SCREENS = ("calibrating", "validating", "drift")
_TRACKED_KINDS = ("reading", "fixation_cross", "item")
_TIME_UP_SCREENS = ("item_time_up", "block_time_up")
_HEARTBEAT_INTERVAL_S = 0.25  # the maximum time on a timed page that a crash leaves unrecorded
_END_SCREEN_TIMEOUT_S = 5.0


class SessionStateMachine:
    """Each method takes an input and its time, and appends the resulting events to `new_events`."""

    def __init__(
        self,
        steps: Sequence[Step],
        settings: Settings,
        earlier_events: Iterable[Event],
        run: int,
        time_s: float,
    ) -> None:
        self.state, self.settings = SessionState(steps, earlier_events), settings
        self.new_events: list[Event] = []
        self.overlay: Overlay | None = None
        self.step_input, self.failure_reason = StepInput(self.state, settings), ""
        self.validation_result: ValidationResult | None = None
        self.screen_number = 0  # increases with every screen, even if it shows the same page
        self.is_over = False
        self.continue_from_s = -math.inf  # a break cannot be left before this time
        self.deadline_s = self._onset_s = self._heartbeat_s = math.inf
        self._is_calibrated = self._is_tracker_waived = False
        self._is_block_deadline = self._is_drift_check_due = False
        self._is_streaming = self._has_focus = True
        self._items_since_check = 0
        self._suspended_overlay: Overlay | None = None
        self._emit_event(events.RunStarted(time_s, run))
        self.step_input.start_step()
        self._enter_step()

    @property
    def screen(self) -> ScreenKind:
        return self.overlay or self.state.step.kind

    def record_onset(self, time_s: float) -> None:
        """Record that the current screen is visible from `time_s`. Earlier input is ignored."""
        if self._onset_s < math.inf:
            return
        self._onset_s = self._heartbeat_s = time_s
        step, settings = self.state.step, self.settings
        if self.screen in RECORDED_KINDS:
            self._items_since_check += step.kind == "item" and not self.state.record.visits
            self._emit_event(events.PageShown(time_s, step.page))
            step_s, block_s = self.state.compute_remaining_s()
            self.deadline_s = time_s + min(step_s, block_s)
            self._is_block_deadline = block_s <= step_s
        if self.screen == "fixation_cross" and settings.fixation_cross:
            self.deadline_s = time_s + settings.fixation_cross.duration_s
        elif self.screen == "break":
            self.continue_from_s = time_s + (settings.breaks.min_s or 0)
            self.deadline_s = time_s + (settings.breaks.max_s or math.inf)
        elif self.screen in _TIME_UP_SCREENS:
            self.deadline_s = time_s + settings.limits.time_up_s
        elif self.screen == "end":
            self._emit_event(events.SessionFinished(time_s))

    def handle_action(self, action: str, time_s: float) -> None:
        self._check_deadline(time_s)
        if time_s < self._onset_s or self.is_over:
            return
        match self.screen, action:
            case "end", "continue" | "confirm" | "escape":
                self.is_over = True
            case "quit", "yes":
                self._emit_event(events.SessionQuit(time_s))
                self.is_over = True
            case ("quit", "no" | "escape") | ("paused", "continue") if self._has_focus:
                self._resume_screen()
            case _, "escape":
                self._suspend_screen("quit", time_s)
            case "position", "continue":
                self._show_screen("calibrating")
            case "passed", "continue":
                self._accept_calibration()
            case "failed" | "lost", "override":
                self._emit_event(events.CheckOverridden(time_s, self.screen))
                self._is_tracker_waived = not self._is_streaming
                if self._is_streaming:
                    self._accept_calibration()
                else:  # a calibration that is due stays due until the tracker is back
                    self._enter_step()
            case screen, "recalibrate" if screen not in ("end", "quit"):
                self._emit_event(events.RecalibrationRequested(time_s))
                self._is_calibrated, self._suspended_overlay = False, None
                if screen in ("passed", "failed", *TARGET_SCREENS):
                    self._enter_step()
            case screen, _ if self.overlay is None and screen not in ("fixation_cross", "end"):
                if time_s >= self.continue_from_s:
                    self._apply_step_events(self.step_input.handle_action(action, time_s))

    def handle_text(self, characters: str, time_s: float) -> None:
        """Handle typed characters, which count only in an answer field."""
        self._check_deadline(time_s)
        if time_s >= self._onset_s and self.overlay is None:
            self._apply_step_events(self.step_input.handle_text(characters, time_s))

    def advance_time(self, time_s: float, is_streaming: bool) -> None:
        """Apply time limits up to `time_s`, and the tracker's current status."""
        if is_streaming != self._is_streaming:
            self._is_streaming, self._is_tracker_waived = is_streaming, False
            # A restarted Gazepoint Control may have lost the calibration.
            self._is_drift_check_due = True
            self._emit_event(events.TrackerStatusChanged(time_s, is_streaming))
        if self.screen == "lost" and is_streaming:
            self._enter_step()
        self._check_deadline(time_s)
        if self.state.is_page_visible and self.deadline_s < math.inf:
            if time_s - self._heartbeat_s >= _HEARTBEAT_INTERVAL_S:
                self._heartbeat_s = time_s
                self._emit_event(events.Heartbeat(time_s))
        elif self.screen == "end" and time_s - self._onset_s >= _END_SCREEN_TIMEOUT_S:
            self.is_over = True

    def handle_focus(self, has_focus: bool, time_s: float) -> None:
        self._check_deadline(time_s)
        self._has_focus = has_focus
        if not has_focus and self.screen in (*RECORDED_KINDS, *TARGET_SCREENS):
            self._suspend_screen("paused", time_s)

    def handle_calibration(self, failure_reason: str, time_s: float) -> None:
        """Handle the end of a calibration. `failure_reason` is empty if it succeeded."""
        self._emit_event(events.CalibrationFinished(time_s, failure_reason))
        self.validation_result, self.failure_reason = None, failure_reason
        self._show_screen("failed" if failure_reason else "validating")

    def handle_validation(self, result: ValidationResult, time_s: float) -> None:
        """Handle the result of a validation or of a drift check."""
        tracker, is_drift = self.settings.tracker, self.screen == "drift"
        has_passed = result.is_within(tracker.max_drift_deg if is_drift else tracker.max_error_deg)
        self._emit_event(
            events.AccuracyMeasured(
                time_s, "drift" if is_drift else "validation", has_passed, result
            )
        )
        self.validation_result = result
        self.failure_reason = "no eye was found on a target" if None in result.offsets else ""
        if has_passed and is_drift:
            self._accept_calibration()
        else:
            self._show_screen("passed" if has_passed else "failed")

    def _check_deadline(self, time_s: float) -> None:
        if time_s < self.deadline_s:
            return
        # A cross is repeated after a calibration or a check, so that it directly precedes its item.
        is_cross_separated = self.screen == "fixation_cross" and self._find_due_overlay()
        if is_cross_separated:
            self._emit_event(events.PageLeft(self.deadline_s, "continue", self.state.step_index))
        if self.screen in _TIME_UP_SCREENS or is_cross_separated:
            self._enter_step()
        elif self.screen in ("fixation_cross", "break"):
            self._apply_step_events(self.step_input.leave_step("continue", self.deadline_s))
        else:
            is_block = self._is_block_deadline
            self._apply_step_events(self.step_input.handle_timeout(self.deadline_s, is_block))
            if self.settings.limits.time_up_s:  # Keys that come too late are ignored on it.
                self._show_screen("block_time_up" if is_block else "item_time_up")

    def _apply_step_events(self, new_events: Iterable[Event]) -> None:
        kind, step_index = self.state.step.kind, self.state.step_index
        for event in new_events:
            self._emit_event(event)
        if self.state.step_index != step_index:
            if kind == "break" and self.settings.tracker.calibrate_after_break:
                self._is_calibrated = False
            self.step_input.start_step()
            self._enter_step()

    def _accept_calibration(self) -> None:
        """Continue after a check that passed, or that the operator overrode."""
        self._is_calibrated, self._is_drift_check_due, self._items_since_check = True, False, 0
        self._enter_step()

    def _enter_step(self) -> None:
        """Show the current step, or the overlay that must precede it."""
        self._suspended_overlay = None
        self._show_screen(self._find_due_overlay())

    def _find_due_overlay(self) -> Overlay | None:
        kind, interval = self.state.step.kind, self.settings.tracker.drift_check_every
        needs_tracker = kind in (*_TRACKED_KINDS, "notice") and not self._is_tracker_waived
        is_interval_over = 0 < interval <= self._items_since_check
        is_check_due = self._is_drift_check_due or (
            is_interval_over and not self.state.record.visits
        )
        if needs_tracker and not self._is_streaming:
            return "lost"
        if needs_tracker and not self._is_calibrated:
            return "position"
        if kind in RECORDED_KINDS and not self._has_focus:
            return "paused"
        return "drift" if needs_tracker and kind != "notice" and is_check_due else None

    def _suspend_screen(self, overlay: Literal["paused", "quit"], time_s: float) -> None:
        if self.screen != "paused":
            self._suspended_overlay = self.overlay
            self._emit_event(events.Paused(time_s, "focus" if overlay == "paused" else "operator"))
        self._show_screen(overlay)

    def _resume_screen(self) -> None:
        if self._suspended_overlay in ("passed", "failed"):
            self._show_screen(self._suspended_overlay)
        else:
            self._enter_step()

    def _show_screen(self, overlay: Overlay | None) -> None:
        """Show `overlay` or, if it is None, the current step."""
        self.overlay = overlay
        self.screen_number += 1
        self._onset_s = self.deadline_s = math.inf
        self.continue_from_s = math.inf if self.screen == "break" else -math.inf

    def _emit_event(self, event: Event) -> None:
        is_page_event = not isinstance(event, (events.RunStarted, events.TrackerStatusChanged))
        item = self.state.step.item if self.screen == "item" and is_page_event else ""
        event = replace(event, step_index=self.state.step_index, item=item)
        self.state.apply_event(event)
        self.new_events.append(event)
