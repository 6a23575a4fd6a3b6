"""A running session: its state machine, connected to the tracker, serial devices and logs.

A front end draws `get_view_state()`, reports the flip with `record_onset`, passes input to the
`handle_` methods, and calls `poll_devices`.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from acquisition.append_only_file import AppendOnlyFile
from acquisition.gazepoint.calibration import Calibration
from acquisition.gazepoint.client import Gazepoint
from acquisition.gazepoint.log_schema import (
    ClickNote,
    ScreenNote,
    StoredScreenGeometry,
    TriggerNote,
)
from acquisition.serial_devices.response_box import ResponseBox
from acquisition.serial_devices.trigger import Trigger
from sessions.item_types.registry import is_typed
from sessions.rendering.steps import ANSWERED_KINDS, BLANK_PAGE
from sessions.runtime.state_machine import TARGET_SCREENS, SessionStateMachine
from sessions.runtime.validation_targets import DRIFT_POINTS, VALIDATION_POINTS, TargetSequence
from sessions.runtime.view_state import (
    ViewState,
    build_step_view,
    find_button,
    format_degrees,
    parse_head_position,
)
from sessions.storage import event_schema, events
from sessions.storage.session_store import StoredSession
from sessions.study.settings import ResponseBoxSettings, TriggerCodes

_CALIBRATION_DELAY_FRACTION = 0.3  # of a calibration target's duration, before it is sampled
_UNSIGNALED_EVENTS = (events.Heartbeat, events.TrackerStatusChanged, events.TextEdited)


@dataclass(frozen=True)
class Devices:
    tracker: Gazepoint
    response_box: tuple[ResponseBox, ResponseBoxSettings] | None = None
    trigger: tuple[Trigger, TriggerCodes] | None = None


def read_box_actions(box: ResponseBox, settings: ResponseBoxSettings) -> list[tuple[str, float]]:
    """Return the action and the time of each new press. Other buttons select options."""
    actions = {
        settings.back_button: "back",
        settings.skip_button: "skip",
        settings.mark_button: "mark",
        settings.confirm_button: "confirm",
    }
    return [
        (actions.get(press.button, str(press.button)), press.time_s)
        for press in box.presses()
        if press.down
    ]


class SessionController:
    """No method waits for the disk or the network, except `flush_events` and `close`."""

    def __init__(
        self, session: StoredSession, run: int, devices: Devices, target_s: float | None = None
    ) -> None:
        self.stored_session, self.devices = session, devices
        self.clock, self._tracker = devices.tracker.clock, devices.tracker
        self._settings = settings = session.manifest.settings
        self._target_s = target_s or settings.tracker.target_s
        self._event_log = AppendOnlyFile(session.get_event_log_path(run))
        self._writer = ThreadPoolExecutor(1, "gazescore events")
        self._calibration: Calibration | None = None
        self._targets: TargetSequence | None = None
        self._screen_number = 0
        self._items_by_id = {item.id: item for item in session.manifest.items}
        monitor = settings.monitor
        geometry = StoredScreenGeometry(
            width_cm=monitor.width_cm, height_cm=monitor.height_cm, distance_cm=monitor.distance_cm
        )
        self._tracker.note(**ScreenNote(kind="screen", geometry=geometry))
        self.state_machine = SessionStateMachine(
            session.manifest.steps, settings, session.events, run, self.clock()
        )
        self._dispatch_events()

    @property
    def has_disk_error(self) -> bool:
        """Whether events or gaze are held in memory, because they could not be written."""
        return bool(self._event_log.error or self._tracker.status.disk_error)

    def get_view_state(self) -> ViewState:
        machine = self.state_machine
        if machine.overlay is None:
            return build_step_view(machine, self._items_by_id, self.clock())
        page = BLANK_PAGE if machine.screen in TARGET_SCREENS else machine.overlay
        readouts: dict[str, str] = {}
        sample = self._tracker.latest() if page == "position" else None
        eye_positions, distance = parse_head_position(sample)
        if page == "position":
            readouts["distance"] = distance
        elif page in ("passed", "failed"):
            result = machine.validation_result
            readouts["accuracy"] = format_degrees(result.accuracy_deg if result else None)
            readouts["precision"] = format_degrees(result.precision_deg if result else None)
        targets = self._calibration or self._targets
        return ViewState(
            machine.screen,
            page,
            machine.screen_number,
            target=targets.target if targets else None,
            eye_positions=eye_positions,
            readouts=tuple(readouts.items()),
        )

    def record_onset(self, view_state: ViewState, time_s: float) -> None:
        """Record that `view_state` became visible at `time_s`, unless it is out of date."""
        if view_state.screen_number == self.state_machine.screen_number:
            self.state_machine.record_onset(time_s)
            if self._targets and self._targets.target == view_state.target:
                self._targets.record_onset(time_s)
            self._dispatch_events()

    def handle_action(self, action: str, time_s: float) -> None:
        self.state_machine.handle_action(action, time_s)
        self._dispatch_events()

    def handle_text(self, characters: str, time_s: float) -> None:
        self.state_machine.handle_text(characters, time_s)
        self._dispatch_events()

    def handle_click(self, x_px: float, y_px: float, time_s: float) -> None:
        if action := find_button(self.stored_session.pages[self.get_view_state().page], x_px, y_px):
            width_px, height_px = self.stored_session.manifest.size_px
            x, y = round(x_px / width_px, 5), round(y_px / height_px, 5)
            self._tracker.note(**ClickNote(kind="click", time_s=time_s, x=x, y=y))
            self.handle_action(action, time_s)

    def handle_focus(self, has_focus: bool, time_s: float) -> None:
        self.state_machine.handle_focus(has_focus, time_s)
        self._dispatch_events()

    def poll_devices(self, time_s: float) -> None:
        """Read the devices, and apply time limits. All input up to `time_s` must be handled."""
        self._log_trigger_pulses()
        self._poll_response_box()
        self.state_machine.advance_time(time_s, self._tracker.status.streaming)
        if self._calibration and (calibration_result := self._calibration.result):
            self._calibration = None
            self.state_machine.handle_calibration(calibration_result.problem, time_s)
        elif self._targets and (start_s := self._targets.get_sampling_start_s(time_s)) is not None:
            self._targets.record_samples(self._tracker.since(start_s))
            if self._targets.target is None:
                result = self._targets.compute_result(self._settings.monitor.screen)
                self.state_machine.handle_validation(result, time_s)
        self._dispatch_events()

    def flush_events(self) -> None:
        """Wait until all events are passed to the operating system. Call it between pages."""
        self._writer.submit(lambda: None).result()

    def close(self) -> None:
        if self.devices.trigger:
            self.devices.trigger[0].close()
        self._log_trigger_pulses()
        self._writer.shutdown()
        self._event_log.close()

    def _poll_response_box(self) -> None:
        if self.devices.response_box:
            for action, time_s in read_box_actions(*self.devices.response_box):
                can_confirm = self.state_machine.screen in (*ANSWERED_KINDS, "review")
                self.handle_action(
                    "continue" if action == "confirm" and not can_confirm else action, time_s
                )

    def _log_trigger_pulses(self) -> None:
        if self.devices.trigger:
            for pulse in self.devices.trigger[0].pulses():
                note = TriggerNote(
                    kind="trigger", code=pulse.code, asked_s=pulse.asked_s, sent_s=pulse.sent_s
                )
                self._tracker.note(**note)

    def _dispatch_events(self) -> None:
        """Signal and store the new events, and start or stop the current screen's targets."""
        machine = self.state_machine
        for event in machine.new_events:
            self._signal_event(event)
            self._writer.submit(self._event_log.write_json, event_schema.encode_event(event))
        machine.new_events.clear()
        if machine.screen_number == self._screen_number:
            return
        self._screen_number, self._targets = machine.screen_number, None
        if self._calibration:
            self._tracker.abort_calibration()
            self._calibration = None
        if machine.screen == "calibrating":
            delay_s = round(_CALIBRATION_DELAY_FRACTION * self._target_s, 3)
            self._calibration = self._tracker.start_calibration(
                show=False, delay_s=delay_s, timeout_s=round(self._target_s - delay_s, 3)
            )
        elif machine.screen in TARGET_SCREENS:
            points = DRIFT_POINTS if machine.screen == "drift" else VALIDATION_POINTS
            self._targets = TargetSequence(points, self._target_s)

    def _signal_event(self, event: events.Event) -> None:
        """Send the event's trigger code, and write its marker to the gaze log.

        Typed text and a questionnaire's answers stay out of both.
        """
        step = self.state_machine.state.steps[event.step_index]
        is_input = isinstance(
            event, (events.OptionSelected, events.AnswerConfirmed, events.PageLeft)
        )
        if isinstance(event, _UNSIGNALED_EVENTS) or (
            is_input and step.kind in ("question", "confidence")
        ):
            return
        name = code_name = event_schema.get_event_name(event)
        words = [name, event.item]
        if isinstance(event, events.PageShown) and not event.item:
            code_name = step.kind
            words.append(event.page)
        elif isinstance(event, events.OptionSelected):
            words.append(event.option)
        elif isinstance(event, events.AnswerConfirmed) and not is_typed(step.item_type):
            words.append(event.answer)
        if self.devices.trigger and code_name in TriggerCodes.model_fields:
            trigger, codes = self.devices.trigger
            trigger.send(getattr(codes, code_name))
        self._tracker.mark(" ".join(filter(None, words)), event.time_s)
