"""Simulated samples with a pupil and losses, and their viewings."""

from pathlib import Path

import numpy as np
import pandas as pd

from acquisition.recording import GazeRecording
from fixation.aois import Aoi
from fixation.measures.viewing import Viewing
from sessions.datasets.fixation_pipeline import FixationPipeline

RATE_HZ = 100
AOIS = [Aoi(name, index / 4, 0, (index + 1) / 4, 1) for index, name in enumerate("abc")]
X_BY_AOI = {"a": 0.125, "b": 0.375, "c": 0.625, "-": 0.875}


def create_samples(scanpath="a" * 12, pupil_mm=4.0):
    """Return a fixation of 0.5 s on each of `scanpath`, in which "-" is outside the AOIs."""
    x = np.repeat([X_BY_AOI[name] for name in scanpath], RATE_HZ // 2)
    samples = pd.DataFrame({"segment": 1, "time_s": np.arange(len(x)) / RATE_HZ, "x": x, "y": 0.5})
    return samples.assign(valid=1, left_pupil=pupil_mm, right_pupil=pupil_mm)


def select_time(samples, start_s, end_s):
    return samples["time_s"].between(start_s - 1e-6, end_s - 1e-6)


def lose_gaze(samples, start_s, end_s):
    """Mark an interval of `samples` as lost, in place."""
    columns = ["valid", "left_pupil", "right_pupil"]
    samples.loc[select_time(samples, start_s, end_s), columns] = 0, np.nan, np.nan


def create_viewing(samples, start_s=0, end_s=None, **recording_fields):
    recording = GazeRecording(Path("gaze"), samples, **({"pupil_unit": "mm"} | recording_fields))
    (segment,) = FixationPipeline().build_segments(recording, uses_labels=False)
    return Viewing(segment.track, start_s, end_s or segment.span_s[1], AOIS)
