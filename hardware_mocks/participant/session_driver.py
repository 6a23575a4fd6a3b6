"""A simulated participant: a front end to a session, on simulated time and without a display."""

import math
import random
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from acquisition.gazepoint.client import Gazepoint
from acquisition.gazepoint.device_info import REQUIRED_GROUPS
from gazescore_core.errors import GazescoreError
from hardware_mocks.eye_model import EyeModel, PlannedFixation
from hardware_mocks.gazepoint.server import MockTracker
from hardware_mocks.miscalibration import Miscalibration
from hardware_mocks.participant.answer_inputs import draw_answer, list_inputs
from hardware_mocks.participant.scanpath import ScanpathPlanner, generate_scanpath
from sessions.rendering.steps import ANSWERED_KINDS
from sessions.runtime.controller import SessionController
from sessions.runtime.launcher import open_session
from sessions.runtime.view_state import ViewState
from sessions.storage.session_store import read_session

_SOCKET_TIMEOUT_S = 30.0  # in real time
_TIME_STEP_S = 0.25
_PAGE_CHANGE_S = 0.25
_MESSAGE_DURATION_S, _MESSAGE_FIXATION_COUNT = 3.0, 11
_SELF_ENDING_SCREENS = ("fixation_cross", "item_time_up", "block_time_up")
_CLOCK_MARGIN_S = 1e-6
_KEYBOARD_POSITION = 0.5, 1.3  # below the screen, in screen fractions
_DECISION_S = 0.6  # between inputs, at most


@dataclass(frozen=True)
class PlannedResponse:
    """The participant's accuracy, response time, fixation count and dilation on one item."""

    is_correct: bool
    rt_s: float
    fixation_count: int
    dilation_mm: float = 0.2


_UNSCORED_RESPONSE = PlannedResponse(False, 3.0, 10)


class SimulatedClock:
    """A clock that advances only when `now_s` is set."""

    def __init__(self) -> None:
        self.now_s = 0.0

    def __call__(self) -> float:
        return self.now_s


def simulate_session(
    session_directory: Path,
    responses: Mapping[str, PlannedResponse],
    seed: int,
    rate_hz: int = 60,
    groups: Iterable[str] = (*REQUIRED_GROUPS, "POG_LEFT", "POG_RIGHT", "PUPILMM"),
    miscalibration: Miscalibration | None = None,
    plan_scanpath: ScanpathPlanner = generate_scanpath,
) -> None:
    """Run an enrolled session to its end, with a mock tracker on a real socket.

    `responses` are by item. A question or an item without one gets any valid answer.
    After a failed check the operator calibrates again, and continues if that fails too.
    """
    stored_session, clock, rng = (
        read_session(session_directory),
        SimulatedClock(),
        random.Random(seed),
    )
    eye = EyeModel(
        random.Random(rng.random()),
        stored_session.manifest.settings.monitor.screen,
        rate_hz,
        miscalibration,
    )
    screen_px = (0, 0, *stored_session.manifest.size_px)
    with MockTracker(eye=eye, clock=clock, screen_px=screen_px, seed=seed, rate_hz=rate_hz) as mock:

        def create_tracker(log_path: Path) -> Gazepoint:
            return Gazepoint(mock.address, log_path, groups=groups, clock=clock, silence_s=math.inf)

        with open_session(session_directory, create_tracker) as session:
            _Participant(session, mock, clock, eye, rng, plan_scanpath).run_session(responses)


@dataclass(frozen=True)
class _Participant:
    session: SessionController
    mock: MockTracker
    clock: SimulatedClock
    eye: EyeModel
    rng: random.Random
    plan_scanpath: ScanpathPlanner

    def run_session(self, responses: Mapping[str, PlannedResponse]) -> None:
        session, has_retried = self.session, False
        while not session.state_machine.is_over:
            view_state = session.get_view_state()
            if view_state.screen == "calibrating":
                self._run_calibration()
                if self.eye.miscalibration:
                    self.eye.miscalibration.recalibrate(self.clock())
                continue
            self._advance_clock(0 if view_state.target else _PAGE_CHANGE_S)
            session.record_onset(view_state, self.clock())
            if view_state.target:
                self.eye.set_plan([PlannedFixation(math.inf, *view_state.target)])
                while session.get_view_state() == view_state:
                    self._advance_clock(_TIME_STEP_S)
            elif view_state.screen in ANSWERED_KINDS:
                item_id = session.state_machine.state.step.item
                self._answer_item(view_state, responses.get(item_id, _UNSCORED_RESPONSE))
            elif view_state.screen in _SELF_ENDING_SCREENS:
                duration_s = session.state_machine.deadline_s - self.clock()
                self._plan_reading(view_state, duration_s, 1)
                self._advance_clock(duration_s + _CLOCK_MARGIN_S)
            else:
                self._plan_reading(view_state, _MESSAGE_DURATION_S, _MESSAGE_FIXATION_COUNT)
                delay_s = session.state_machine.continue_from_s - self.clock() + _CLOCK_MARGIN_S
                self._advance_clock(max(_MESSAGE_DURATION_S, delay_s))
                action = "submit" if view_state.screen == "review" else "continue"
                if view_state.screen == "failed":
                    action = "override" if has_retried else "recalibrate"
                if view_state.screen in ("passed", "failed"):
                    has_retried = action == "recalibrate"
                session.handle_action(action, self.clock())

    def _answer_item(self, view_state: ViewState, response: PlannedResponse) -> None:
        session, rng = self.session, self.rng
        state, manifest = session.state_machine.state, session.stored_session.manifest
        step, candidates = state.step, manifest.questions if state.step.question else manifest.items
        item = next((item for item in candidates if item.id == (step.item or step.question)), None)
        answer = (
            draw_answer(item, response.is_correct, rng) if item else rng.choice(step.option_order)
        )
        inputs = list_inputs(step, answer, state.record.draft, rng)
        self._plan_reading(view_state, response.rt_s, response.fixation_count)
        self.eye.pupil.set_dilation(self.clock(), response.dilation_mm)
        decision_s = min(_DECISION_S, response.rt_s / max(4, 2 * len(inputs)))
        self._advance_clock(response.rt_s - len(inputs) * decision_s)
        for value, is_text in inputs:
            (session.handle_text if is_text else session.handle_action)(value, self.clock())
            self._advance_clock(decision_s)
        self.eye.pupil.set_dilation(self.clock(), 0)
        session.handle_action("confirm", self.clock())

    def _plan_reading(self, view_state: ViewState, duration_s: float, fixation_count: int) -> None:
        stored_session = self.session.stored_session
        page, size_px = stored_session.pages[view_state.page], stored_session.manifest.size_px
        fixations = self.plan_scanpath(
            page, size_px, self.clock(), duration_s, fixation_count, self.rng
        )
        self.eye.set_plan(
            fixations or [PlannedFixation(self.clock() + duration_s, *_KEYBOARD_POSITION)]
        )

    def _run_calibration(self) -> None:
        """Follow the targets. The clock stops while replies are pending, for reproducibility."""
        deadline_s = time.monotonic() + _SOCKET_TIMEOUT_S
        has_started = False
        while (view_state := self.session.get_view_state()).screen == "calibrating":
            if has_started and (target := self.mock.calibration_target):
                self.eye.set_plan([PlannedFixation(math.inf, *target)])
                self._advance_clock(_TIME_STEP_S, should_poll=False)
                continue
            has_started |= view_state.target is not None
            time.sleep(0.0005)
            self.session.poll_devices(self.clock())
            if time.monotonic() > deadline_s:
                raise GazescoreError(
                    f"the mock tracker's calibration did not finish within {_SOCKET_TIMEOUT_S:g} s"
                )

    def _advance_clock(self, duration_s: float, should_poll: bool = True) -> None:
        """Advance the clock and wait for the gaze. A short first step lets markers be sent."""
        tracker, end_s = self.session.devices.tracker, self.clock() + duration_s
        for step_end_s in min(end_s, self.clock() + 0.1), end_s:
            has_arrived = tracker.wait_for(self.mock.records, _SOCKET_TIMEOUT_S)
            self.clock.now_s = step_end_s
            if not (has_arrived and tracker.wait_for(self.mock.catch_up(), _SOCKET_TIMEOUT_S)):
                raise GazescoreError(
                    f"the mock tracker's gaze did not arrive within {_SOCKET_TIMEOUT_S:g} s"
                )
        if should_poll:
            self.session.poll_devices(self.clock())
