"""Derive a recording's pupil trace and blinks, for the tracks of its segments."""

from dataclasses import replace

import numpy as np
import pandas as pd

from acquisition.recording import EYES, GazeRecording
from fixation.blinks import detect_blinks
from fixation.gaze_track import GazeTrack
from fixation.pupil import PupilTrace, clean_pupil
from fixation.timing import FloatArray

_SEGMENT_PAUSE_S = 1.0  # longer than any gap that is bridged


class EyeSignals:
    """`pupil` is cleaned over all segments at once, since its limits describe the person."""

    def __init__(self, recording: GazeRecording, scale_deg: tuple[float, float]) -> None:
        self._recording, self._scale_deg, samples = recording, scale_deg, recording.samples
        names = [name for eye in EYES if (name := f"{eye}_pupil") in samples]
        self._diameters: FloatArray | None = None
        self.pupil: PupilTrace | None = None
        if names and len(samples) and not recording.is_fixation_table:
            self._diameters = np.array([samples[name] for name in names], float)
            is_mm = recording.pupil_unit == "mm"
            self.pupil = clean_pupil(_join_clocks(samples), self._diameters, is_mm=is_mm)

    def find_blinks(self, time_s: pd.Series) -> FloatArray | None:
        """Return the blinks in the consecutive samples whose times are `time_s`."""
        recording, rows = self._recording, _get_rows(time_s)
        # The vendor's filtered position is also invalid in saccades, and valid in brief losses.
        if recording.is_fixation_table or recording.position_kind == "filtered":
            return None
        x, y, valid = (recording.samples[name].to_numpy()[rows] for name in ("x", "y", "valid"))
        return detect_blinks(
            time_s.to_numpy(),
            valid == 1,
            np.array([x * self._scale_deg[0], y * self._scale_deg[1]]),
            None if recording.is_in_degrees else self._scale_deg,
            None if self._diameters is None else self._diameters[:, rows],
        )

    def add_to_track(self, track: GazeTrack, time_s: pd.Series) -> GazeTrack:
        """Return `track` with the signals of the consecutive samples whose times are `time_s`."""
        if pupil := self.pupil:
            rows = _get_rows(time_s)
            pupil = PupilTrace(
                time_s.to_numpy(), pupil.diameter[rows], pupil.is_measured[rows], pupil.is_mm
            )
        return replace(track, pupil=pupil, blinks=self.find_blinks(time_s))


def _get_rows(time_s: pd.Series) -> slice:
    return slice(time_s.index[0], time_s.index[-1] + 1) if len(time_s) else slice(0)


def _join_clocks(samples: pd.DataFrame) -> FloatArray:
    """Return the samples' times on one clock, with a pause wherever theirs restarts."""
    time_s = samples["time_s"].to_numpy()
    steps_s = np.diff(time_s, prepend=time_s[0])
    if (steps_s >= 0).all():
        return time_s
    return np.where(steps_s < 0, _SEGMENT_PAUSE_S, steps_s).cumsum()
