"""The tables of one gaze file's samples and markers."""

import logging

import numpy as np
import pandas as pd

from acquisition.recording import GazeRecording
from sessions.datasets.eye_signals import EyeSignals
from sessions.datasets.fixation_pipeline import FixationPipeline

_BLINK_START_TOLERANCE_S = 0.02  # Its start is one mean interval after a sample, and times jitter.

logger = logging.getLogger(__name__)


def build_sample_table(recording: GazeRecording) -> pd.DataFrame:
    """Return the samples, marked with `position_kind` if filtered, so that it survives writing."""
    recording.require_samples()
    log_missing_gaze(recording)
    table = recording.samples.filter(["segment", "time_s", "x", "y", "valid", "clock_s"])
    if recording.position_kind == "filtered":
        table = table.assign(position_kind="filtered")
    return table.rename(columns={"x": "x_deg", "y": "y_deg"}) if recording.is_in_degrees else table


def build_pupil_columns(recording: GazeRecording, pipeline: FixationPipeline) -> pd.DataFrame:
    """Return each eye's pupil as recorded, the cleaned mean, and `blink`, as the dataset has them.

    The pupils' names end in their unit: `left_pupil_mm`, or `left_pupil_arbitrary`.
    """
    recording = pipeline.combine_eyes(recording)
    samples, signals = recording.samples, EyeSignals(recording, pipeline.get_scale_deg(recording))
    unit = "mm" if recording.pupil_unit == "mm" else "arbitrary"
    table = samples.filter(regex="_pupil$").add_suffix(f"_{unit}")
    table[f"pupil_{unit}"] = signals.pupil.diameter if signals.pupil else np.nan
    if not signals.pupil:
        logger.warning("%s has no pupil size.", recording.path)
    flags = np.full(len(samples), np.nan)
    for _, time_s in samples["time_s"].groupby(samples["segment"]):
        if (blinks := signals.find_blinks(time_s)) is not None:
            # A blink ends at a valid sample, and only its lost samples are marked.
            is_inside = blinks[:, 0].searchsorted(time_s + _BLINK_START_TOLERANCE_S) > blinks[
                :, 1
            ].searchsorted(time_s, "right")
            flags[time_s.index] = is_inside & (samples["valid"][time_s.index] == 0)
    return table.assign(blink=pd.array(flags, "Int64"))


def build_marker_table(recording: GazeRecording) -> pd.DataFrame:
    """Return `segment,time_s,text`. A marker between segments belongs to the later one."""
    markers = recording.markers
    if markers is None:
        markers = pd.DataFrame(columns=["start_index", "text"])
    rows = recording.samples.loc[markers["start_index"], ["segment", "time_s"]]
    return rows.reset_index(drop=True).assign(**markers.filter(["time_s", "text"]))


def log_missing_gaze(recording: GazeRecording) -> None:
    """Warn if the recording has no valid sample."""
    if not recording.samples["valid"].any():
        logger.warning(
            "%s has no valid gaze: the tracker found no eye in any of its %d samples.",
            *(recording.path, len(recording.samples)),
        )
