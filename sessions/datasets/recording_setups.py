"""How each person's gaze was recorded, as far as the files say. A report of methods uses it."""

import contextlib
import json
from dataclasses import asdict, astuple, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from acquisition.append_only_file import read_json_lines
from acquisition.gazepoint.log_schema import get_notes_path
from acquisition.recording import GazeRecording
from fixation.screen import Screen
from gazescore_core.errors import GazescoreError
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.storage.session_store import StoredSession

_MANUFACTURERS = {
    "eyelink": "SR Research EyeLink", "tobii": "Tobii", "gazepoint": "Gazepoint",
    "protocol_lines": "Gazepoint",
}  # fmt: skip


@dataclass(frozen=True)
class RecordingSetup:
    """One person's apparatus and procedure. What the files do not say is None or empty.

    Attributes:
        screen_cm: the screen's width, height and distance, as recorded or given.
        screen_deg: its width and height as the analysis took them.
        precision_deg: the mean of the validations under which a page was shown.
    """

    device: str
    screen_px: tuple[int, int] | None
    screen_cm: tuple[float, ...] | None
    screen_deg: tuple[float, float]
    is_rehearsal: bool = False
    nominal_rate_hz: int | None = None
    calibration_points: int | None = None
    validation_points: int | None = None
    max_error_deg: float | None = None
    drift_check_every: int | None = None
    precision_deg: float | None = None

    def to_json(self) -> str:
        """Return text for a dataset's `attrs`, which pandas copies often."""
        return json.dumps(asdict(self))


def read_log_notes(session: StoredSession, run: int, kind: str) -> list[dict[str, Any]]:
    """Return the notes of one kind from the run's gaze log, or none if it cannot be read."""
    with contextlib.suppress(GazescoreError, OSError):
        notes = read_json_lines(get_notes_path(session.get_gaze_log_path(run)), skip_damaged=True)
        return [note for note in notes if note.get("kind") == kind]
    return []


def describe_session(session: StoredSession, pipeline: FixationPipeline) -> RecordingSetup:
    manifest, state = session.manifest, session.state
    screen, tracker = pipeline.screen or manifest.settings.monitor.screen, manifest.settings.tracker
    visits = [visit for record in state.records for visit in record.visits]
    run = visits[0].run if visits else 1
    device = next(iter(read_log_notes(session, run, "device")), {})
    point_counts = [len(note["points"]) for note in read_log_notes(session, run, "calibration")]
    validations = [
        results[-1]
        for index in {visit.calibration.index for visit in visits}
        if (results := [e.result for e in state.measurements[index] if e.kind == "validation"])
    ]
    precisions_deg = [result.precision_deg for result in validations if result.precision_deg]
    return RecordingSetup(
        f"Gazepoint {device.get('product') or ''}".strip(),
        manifest.size_px,
        astuple(screen),
        screen.size_deg,
        bool(manifest.rehearsal),
        device.get("rate_hz"),
        max(point_counts, default=0) or None,
        max((len(result.targets) for result in validations), default=None),
        tracker.max_error_deg,
        tracker.drift_check_every,
        float(np.mean(precisions_deg)) if precisions_deg else None,
    )


def describe_recording(
    recording: GazeRecording, pipeline: FixationPipeline, screen_px: tuple[int, int] | None
) -> RecordingSetup:
    screen = pipeline.screen
    if screen is None and len(recording.screen_geometry) == len(fields(Screen)):
        screen = Screen(**recording.screen_geometry)
    return RecordingSetup(
        _MANUFACTURERS.get(recording.format_name, ""),
        screen_px or recording.screen_px,
        astuple(screen) if screen else None,
        pipeline.get_scale_deg(recording),
    )


def count_exclusions(rows: pd.DataFrame, corrected_rows: pd.DataFrame) -> dict[str, int]:
    """Return how many whole persons, and how many rows of the others, the corrections removed."""
    is_removed = pd.Series(~rows.index.isin(corrected_rows.index), rows.index)
    is_person_removed = is_removed.groupby(rows["person"]).transform("all")
    return {
        "persons": rows["person"][is_person_removed].nunique(),
        "responses": int((is_removed & ~is_person_removed).sum()),
    }
