"""Run one participant's session in a PsychoPy window."""

import logging
import random
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gazescore.console.terminal import console, describe_tracking, show_status_line
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from hardware_mocks.eye_model import EyeModel
from hardware_mocks.gazepoint.protocol_handler import MOCK_SERIAL
from hardware_mocks.gazepoint.server import MockTracker
from hardware_mocks.participant.rehearsal_gaze import RehearsalGaze
from sessions.frontends.consent_presentation import ConsentWithheldError
from sessions.frontends.monitors import Rectangle, check_tracked_screen, find_monitor
from sessions.frontends.presentation import open_presentation, present_session
from sessions.runtime.launcher import plan_new_run, plan_resumed_run, probe_tracker
from sessions.runtime.operator_status import format_operator_status

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SessionOutcome:
    """The session's directory, and whether the participant reached the last page.

    `folder` is None only if the study has a consent form, and the participant did not agree.
    """

    folder: Path | None
    finished: bool


def run(
    study: PathLike,
    participant: str,
    *,
    tracker: str | None = None,
    resume: bool = False,
    condition: str | None = None,
) -> SessionOutcome:
    """Present a study, and store the session in its `data` directory.

    Args:
        study: the study's directory.
        participant: a pseudonymous id that has no session yet, or the one to resume.
        tracker: HOST:PORT, or "mock" or "mouse" to rehearse; by default as in `study.toml`.
        resume: continue an interrupted session.
        condition: by default the one that has had the fewest participants.

    Returns:
        The session's directory, or None if consent was declined, and whether it is finished.

    Raises:
        GazescoreError: if the study, the id, the monitor or a device cannot be used. These are
            checked before the session is created, so the id stays available.

    Example:
        >>> outcome = gazescore.run("my-study", "P001", tracker="mock")
    """
    plan_run = plan_resumed_run if resume else plan_new_run
    plan = plan_run(Path(study), participant, tracker, condition)
    area = find_monitor(plan.settings.monitor)
    plan.check_resolution(area[2:])
    address, observer, clock = plan.tracker_address, None, time.perf_counter
    with ExitStack() as stack:
        if plan.rehearsal:
            logger.info("This is a rehearsal: it stays out of a dataset that has real sessions.")
            eye = EyeModel(random.Random(1), plan.settings.monitor.screen)
            address = stack.enter_context(MockTracker(eye=eye, screen_px=area)).address
            observer = RehearsalGaze(eye, area[2:], clock, follows_mouse=plan.rehearsal == "mouse")
        else:
            _require_tracker_on_monitor(address, area, is_mock_allowed=tracker is not None)
        try:
            controller, window = stack.enter_context(
                open_presentation(plan, address, area, clock, console.is_terminal)
            )
        except ConsentWithheldError:
            return SessionOutcome(None, finished=False)
        client = controller.devices.tracker
        with show_status_line(
            lambda: format_operator_status(controller, describe_tracking(client))
        ):
            present_session(controller, window, observer)
    is_finished = controller.state_machine.state.is_finished
    return SessionOutcome(controller.stored_session.directory, is_finished)


def _require_tracker_on_monitor(address: str, area: Rectangle, is_mock_allowed: bool) -> None:
    """Require a tracker at `address` that follows the monitor with `area`."""
    device = probe_tracker(address).device
    if device.serial == MOCK_SERIAL and not is_mock_allowed:
        raise GazescoreError(
            f"{address} is `gazescore mock`, not a tracker; stop it and start Gazepoint Control, "
            f"or use it on purpose with {format_argument('tracker', address)}",
            parameter="tracker",
            value=address,
        )
    if device.screen_px is None:
        logger.warning("The tracker does not say which screen it follows; check that.")
    check_tracked_screen(area, device.screen_px)
