"""Prepare a run of a session: validate its arguments, and open its lock, devices and logs."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from acquisition.clock_alignment import Clock
from acquisition.gazepoint.client import Gazepoint
from acquisition.serial_devices.response_box import ResponseBox
from acquisition.serial_devices.trigger import Trigger
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import find_identifier
from sessions.runtime.controller import Devices, SessionController
from sessions.runtime.enrollment import enroll_participant, validate_enrollment
from sessions.storage import session_store
from sessions.storage.session_store import StoredSession
from sessions.study.loader import Study, read_study
from sessions.study.setting_checks import REHEARSAL_TRACKERS
from sessions.study.settings import (
    ResponseBoxSettings,
    Settings,
    TriggerCodes,
    TriggerSettings,
    read_settings,
)

REHEARSAL_TARGET_S = 0.6  # a simulated eye reaches a target quickly
_SCREEN_REPLY_TIMEOUT_S = 3.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunPlan:
    """A validated request to run. `source` is the study to enroll in, or the session to resume."""

    source: Study | StoredSession
    participant: str
    condition: str | None
    settings: Settings  # the current ones, which name the monitor and the devices
    tracker_address: str

    @property
    def rehearsal(self) -> str:
        """The rehearsal tracker's name, or the empty string for a real session."""
        return self.tracker_address if self.tracker_address in REHEARSAL_TRACKERS else ""

    def check_resolution(self, size_px: tuple[int, int]) -> None:
        """Raise GazescoreError if a resumed session's pages do not have the monitor's `size_px`."""
        if isinstance(self.source, StoredSession) and self.source.manifest.size_px != size_px:
            raise GazescoreError(
                "this session's pages are {} x {} pixels, but the monitor is {} x {} pixels; set "
                "its resolution back".format(*self.source.manifest.size_px, *size_px),
                value=size_px,
            )

    def prepare_directory(self, size_px: tuple[int, int]) -> Path:
        """Return the session's directory, after enrolling the participant if the session is new."""
        if isinstance(self.source, StoredSession):
            return self.source.directory
        return enroll_participant(
            self.source, self.participant, size_px, self.rehearsal, self.condition
        )


def plan_new_run(
    study_directory: Path, participant: str, tracker: str | None, condition: str | None
) -> RunPlan:
    """Validate the first run of a session, without creating any file."""
    study = read_study(study_directory)
    validate_enrollment(study, participant, condition)
    for warning in study.warnings:
        logger.warning("%s.", warning)
    address = tracker or study.settings.tracker.address
    return RunPlan(study, participant, condition, study.settings, address)


def plan_resumed_run(
    study_directory: Path, participant: str, tracker: str | None, condition: str | None
) -> RunPlan:
    """Validate a further run, which must keep the session's condition and rehearsal status."""
    session = read_resumable_session(study_directory, participant)
    settings, errors = read_settings(study_directory)
    if errors:
        raise GazescoreError.combine(errors)
    manifest = session.manifest
    address = tracker or manifest.rehearsal or settings.tracker.address
    plan = RunPlan(session, participant, condition, settings, address)
    if bool(manifest.rehearsal) != bool(plan.rehearsal):
        kind = "a rehearsal" if manifest.rehearsal else "a real session"
        reason = (
            f"this began as {kind} and must continue as one; leave out {format_argument('tracker')}"
        )
        raise GazescoreError(reason, parameter="tracker", value=tracker)
    if condition is not None and find_identifier(condition, [manifest.condition]) is None:
        raise GazescoreError(
            f'this began in condition "{manifest.condition}"; leave out '
            + format_argument("condition"),
            parameter="condition",
            value=condition,
        )
    return plan


def read_resumable_session(study_directory: Path, participant: str) -> StoredSession:
    """Return the participant's session, which must be neither running nor finished."""
    participant_id = session_store.validate_participant_id(participant)
    if (directory := session_store.find_session(study_directory, participant_id)) is None:
        raise GazescoreError(
            f'participant "{participant}" has no session; leave out '
            f"{format_argument('resume', True)} to start",
            parameter="participant",
            value=participant,
        )
    with _lock_session(directory):
        return _read_unfinished_session(directory)


def probe_tracker(address: str) -> Gazepoint:
    """Return a closed client whose `device` describes the tracker. Its screen may arrive late."""
    with Gazepoint(address) as client:
        deadline_s = time.monotonic() + _SCREEN_REPLY_TIMEOUT_S
        while client.device.screen_px is None and time.monotonic() < deadline_s:
            time.sleep(0.05)
    return client


def create_response_box(settings: ResponseBoxSettings, clock: Clock) -> ResponseBox:
    return ResponseBox(
        **settings.model_dump(include={"port", "kind", "buttons", "baud", "settle_s"}), clock=clock
    )


def create_trigger(settings: TriggerSettings, clock: Clock) -> Trigger:
    return Trigger(**settings.model_dump(exclude={"codes"}), clock=clock)


@contextmanager
def open_session(
    directory: Path,
    create_tracker: Callable[[Path], Gazepoint],
    response_box: tuple[ResponseBox, ResponseBoxSettings] | None = None,
    trigger: tuple[Trigger, TriggerCodes] | None = None,
    target_s: float | None = None,
) -> Iterator[SessionController]:
    """Lock the session in `directory`, and start its next run.

    `create_tracker` returns a client for a gaze log's path. The serial devices must be open.
    """
    with ExitStack() as stack:
        stack.enter_context(_lock_session(directory))
        session = _read_unfinished_session(directory)
        run = session.find_next_run()
        tracker = stack.enter_context(create_tracker(session.get_gaze_log_path(run)))
        devices = Devices(tracker, response_box, trigger)
        yield stack.enter_context(closing(SessionController(session, run, devices, target_s)))


def wait_for_disk_space(controller: SessionController, is_interactive: bool) -> None:
    """Warn of data that a full disk left in memory and, if `is_interactive`, wait for space."""
    controller.flush_events()
    if controller.has_disk_error:
        logger.warning("The last answers and gaze are NOT on the disk yet. Free some space now.")
    while controller.has_disk_error and is_interactive:
        time.sleep(0.5)


def _lock_session(directory: Path) -> AbstractContextManager[None]:
    busy_message = f"the session of {directory.name} is running in another window"
    return session_store.lock_directory(directory, busy_message)


def _read_unfinished_session(directory: Path) -> StoredSession:
    session = session_store.read_session(directory)
    if session.state.is_finished:
        reason = f"the session of {directory.name} is finished, so there is nothing to resume"
        raise GazescoreError(reason, parameter="participant", value=directory.name)
    return session
