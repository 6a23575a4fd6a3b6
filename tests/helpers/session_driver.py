"""Drive a session's state machine on simulated time, without a window or a tracker."""

import json

from sessions.rendering.page_sequence import PageSequence
from sessions.runtime.enrollment import enroll_participant
from sessions.runtime.state_machine import SessionStateMachine
from sessions.storage.event_schema import encode_event
from sessions.storage.events import ValidationResult
from sessions.storage.session_store import read_session
from sessions.study.counterbalancing import order_items
from sessions.study.loader import read_study

ACCURATE_RESULT = ValidationResult(0.5, 0.3, ((0.5, 0.5),), ((0.0, 0.0),))
INACCURATE_RESULT = ValidationResult(3.0, 0.3, ((0.5, 0.5),), ((0.1, 0.0),))
SIZE_PX = 800, 600


def build_page_sequence(study_directory, size_px=SIZE_PX, participant="p", latin_square_row=0):
    study = read_study(study_directory)
    assert not study.validation_errors
    blocks = order_items(study.items, study.settings, participant, "", latin_square_row)
    return PageSequence(study, blocks, size_px)


def format_event_log(events):
    return "".join(json.dumps(encode_event(event)) + "\n" for event in events)


def record_actions(study_directory, person, *actions, size_px=SIZE_PX):
    """Store a session that has the events of `actions` and no gaze, and return its directory.

    An action is a number of seconds to wait, "blur" or "focus", the action of a key, or
    "type:" and the text to type.
    """
    session = read_session(enroll_participant(read_study(study_directory), person, size_px))
    driver = SessionDriver(session.manifest.steps, session.manifest.settings).complete_setup()
    for action in actions:
        if action in ("blur", "focus"):
            driver.set_focus(action == "focus")
        elif isinstance(action, str) and action.startswith("type:"):
            driver.type_text(action.removeprefix("type:"))
        elif isinstance(action, str):
            driver.press_key(action)
        else:
            driver.wait_seconds(action)
    session.get_event_log_path(1).write_text(format_event_log(driver.machine.new_events))
    return session.directory


def start_session(study_directory):
    """Return a driver that is past the instructions and the first calibration."""
    sequence = build_page_sequence(study_directory)
    return SessionDriver(sequence.steps, sequence.study.settings).complete_setup()


def drive_randomly(driver, rng):
    """Give random input until the session is over."""
    actions = "1 2 confirm confirm confirm continue back skip mark review recalibrate override"
    for _ in range(20_000):
        if driver.machine.is_over:
            return
        if driver.screen == "calibrating":
            driver.finish_calibration(rng.choice(["", "", "no eye"]))
        elif driver.screen in ("validating", "drift"):
            driver.finish_validation(ACCURATE_RESULT if rng.random() < 2 / 3 else INACCURATE_RESULT)
        elif rng.random() < 0.1:
            driver.wait_seconds(rng.uniform(0, 2)).set_focus(False)
        else:
            driver.wait_seconds(rng.uniform(0, 2)).set_focus(True).type_text(rng.choice("12/x"))
            driver.press_key(rng.choice([*actions.split(), "backspace"]))
    raise AssertionError(f"the session did not get past {driver.screen}")


class SessionDriver:
    """Each step returns the driver, for chaining. A new screen becomes visible immediately."""

    def __init__(self, steps, settings, earlier_events=(), run=1):
        self.now_s, self._is_streaming = 100.0, True
        self.machine = SessionStateMachine(steps, settings, earlier_events, run, self.now_s)
        self._record_onset()

    @property
    def screen(self):
        """The id of the visible item, or else the kind of screen."""
        machine = self.machine
        return machine.state.step.item if machine.screen == "item" else machine.screen

    def wait_seconds(self, duration_s):
        self.now_s += duration_s
        self.machine.advance_time(self.now_s, self._is_streaming)
        return self._record_onset()

    def press_key(self, action):
        """Press the key for `action`, such as "2" or "confirm"."""
        self.machine.handle_action(action, self.now_s)
        return self._record_onset()

    def press_keys(self, *actions):
        for action in actions:
            self.press_key(action)
        return self

    def type_text(self, text):
        for character in text:
            self.machine.handle_text(character, self.now_s)
        return self

    def answer_item(self, option_key="1"):
        return self.press_keys(option_key, "confirm")

    def set_focus(self, has_focus):
        self.machine.handle_focus(has_focus, self.now_s)
        return self._record_onset()

    def set_streaming(self, is_streaming):
        self._is_streaming = is_streaming
        return self.wait_seconds(0)

    def finish_calibration(self, failure_reason=""):
        self.machine.handle_calibration(failure_reason, self.now_s)
        return self.wait_seconds(0)

    def finish_validation(self, result):
        """Finish a validation or a drift check."""
        self.machine.handle_validation(result, self.now_s)
        return self._record_onset()

    def complete_setup(self):
        """Continue past any instructions, and pass a calibration if one is due."""
        while self.screen in ("instructions", "position"):
            self.press_key("continue")
        if self.screen == "calibrating":
            self.finish_calibration().finish_validation(ACCURATE_RESULT).press_key("continue")
        return self

    def get_item_results(self):
        """Return each item's status, answer and time in seconds, by id."""
        state = self.machine.state
        return {
            step.item: (state.get_status(index), record.answer, round(record.used_s, 6))
            for index, (step, record) in enumerate(zip(state.steps, state.records, strict=True))
            if step.item
        }

    def _record_onset(self):
        self.machine.record_onset(self.now_s)
        return self
