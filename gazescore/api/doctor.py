"""Check the tracker, the display and a study's serial devices."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from acquisition.gazepoint.client import Gazepoint
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from sessions.frontends.display_check import check_display
from sessions.runtime.device_checks import check_serial_device, check_tracker
from sessions.runtime.launcher import create_response_box, create_trigger
from sessions.study.setting_checks import REHEARSAL_TRACKERS
from sessions.study.settings import Settings, read_settings


@dataclass(frozen=True)
class DeviceCheck:
    """The result of one check.

    Attributes:
        part: "study", "tracker", "display", "response box" or "triggers".
        ok: whether the check passed.
        text: the measurements if it passed, and otherwise what to do.
    """

    part: str
    ok: bool
    text: str


def doctor(
    study: PathLike | None = None, *, tracker: str | None = None, seconds: float = 3.0
) -> list[DeviceCheck]:
    """Check each device. Someone should sit at the tracker during the measurement.

    Args:
        study: the study directory whose settings name the devices; otherwise the defaults apply.
        tracker: HOST:PORT of Gazepoint Control, instead of the study's address.
        seconds: the duration of the gaze measurement, from 1 to 10.

    Returns:
        One result per invalid setting and per device. A failed check does not raise.

    Raises:
        GazescoreError: if `seconds` is out of range, or `study` has no settings file.

    Example:
        >>> [check.text for check in gazescore.doctor("my-study") if not check.ok]
    """
    if not 1 <= seconds <= 10:
        raise GazescoreError(
            f"{format_argument('seconds')} must be from 1 to 10, got {seconds:g}",
            parameter="seconds",
            value=seconds,
        )
    settings, validation_errors = (Settings(), []) if study is None else read_settings(Path(study))
    results = [DeviceCheck("study", False, str(error)) for error in validation_errors]
    tracked_screen_px: tuple[int, ...] | None = None

    def run_check(part: str, check: Callable[[], str]) -> None:
        try:
            results.append(DeviceCheck(part, True, check()))
        except GazescoreError as error:
            results.append(DeviceCheck(part, False, str(error)))

    def open_and_check_tracker() -> str:
        nonlocal tracked_screen_px
        address = tracker or settings.tracker.address
        if address in REHEARSAL_TRACKERS:
            return f'"{address}" is a rehearsal, which needs no tracker'
        with Gazepoint(address) as client:
            tracked_screen_px = client.device.screen_px
            return check_tracker(client, seconds, settings.monitor.screen)

    clock = time.perf_counter
    run_check("tracker", open_and_check_tracker)
    run_check("display", lambda: check_display(settings.monitor, tracked_screen_px))
    if box := settings.response_box:
        run_check("response box", lambda: check_serial_device(create_response_box(box, clock)))
    if triggers := settings.triggers:
        run_check("triggers", lambda: check_serial_device(create_trigger(triggers, clock)))
    return results
