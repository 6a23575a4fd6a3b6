"""Gaze on one increasing clock, indexed so that any time interval is quick to measure."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fixation.aois import SCREEN, Mask
from fixation.eyes import OFFSET_COLUMNS, average_eye_offsets
from fixation.pupil import PupilTrace
from fixation.timing import (
    TIMESTAMP_TOLERANCE_S,
    FloatArray,
    estimate_sample_interval_s,
    find_tracked_spans,
)

_MAX_LABEL_DISTANCE_DEG = 4


@dataclass(frozen=True)
class GazePoints:
    """Valid samples, or fixations at their midpoints. Each array has shape (points,).

    Attributes:
        label_masks: by AOI name, the points that the recording's labels assign to it.
        is_labeled: the points that the recording classifies, if it has labels.
    """

    time_s: FloatArray
    x: FloatArray
    y: FloatArray
    label_masks: dict[str, Mask] = field(default_factory=dict)
    is_labeled: Mask | None = None

    def find_interval(self, start_s: float, end_s: float) -> slice:
        """Return the indices of the points from `start_s` up to `end_s`."""
        return slice(*np.searchsorted(self.time_s, [start_s, end_s]))


@dataclass(frozen=True)
class GazeTrack:
    """The samples and fixations of one segment, or of one run of a session.

    Attributes:
        start_s, end_s: each fixation's bounds.
        noise_deg: the RMS step between each fixation's samples.
        tracked_spans: shape (spans, 2), the start and end of each span between long losses.
        interval_s: the sample interval.
        scale_deg: the degrees per unit of x and of y.
        eye_offsets: shape (fixations, 2), the left eye minus the mean of both, if there are two.
        clicks: the mouse clicks, if they were recorded.
        pupil: its diameter, if that was recorded.
        blinks: shape (blinks, 2), each one's start and end, if the recording can show blinks.
    """

    samples: GazePoints
    fixations: GazePoints
    start_s: FloatArray
    end_s: FloatArray
    noise_deg: FloatArray
    tracked_spans: FloatArray
    interval_s: float
    scale_deg: tuple[float, float]
    eye_offsets: FloatArray | None = None
    clicks: GazePoints | None = None
    pupil: PupilTrace | None = None
    blinks: FloatArray | None = None


def build_track(
    samples: pd.DataFrame, fixations: pd.DataFrame, scale_deg: tuple[float, float]
) -> GazeTrack:
    """Return the track of these samples and fixations.

    Args:
        samples: `time_s,x,y,valid`, the eye offsets if there are any, and `aoi` if the recording
            has labels. A label is a tuple of AOI names, or missing for an unclassified sample.
        fixations: `start_s,end_s,x,y`.
        scale_deg: the degrees per unit of x and of y.
    """
    all_times_s, is_valid = samples["time_s"].to_numpy(float), samples["valid"].to_numpy() == 1
    time_s, x, y = (samples[name].to_numpy(float)[is_valid] for name in ("time_s", "x", "y"))
    start_s, end_s, fixation_x, fixation_y = (
        fixations[name].to_numpy(float) for name in ("start_s", "end_s", "x", "y")
    )
    interval_s = estimate_sample_interval_s(all_times_s)
    first, stop = np.searchsorted(
        time_s, [start_s - TIMESTAMP_TOLERANCE_S, end_s + TIMESTAMP_TOLERANCE_S]
    )
    stop -= (stop > first + 1) & (np.append(time_s, 0)[stop - 1] > end_s - interval_s / 2)
    sample_points = GazePoints(time_s, x, y)
    fixation_points = GazePoints((start_s + end_s) / 2, fixation_x, fixation_y)
    if "aoi" in samples:
        sample_points, fixation_points = _add_labels(
            sample_points, fixation_points, samples["aoi"][is_valid], first, stop, scale_deg
        )
    squared_steps = (np.diff(x) * scale_deg[0]) ** 2 + (np.diff(y) * scale_deg[1]) ** 2
    sums = np.concatenate([[0.0], np.cumsum(squared_steps.clip(max=1e4))])
    first, last = first.clip(max=len(squared_steps)), (stop - 1).clip(0)
    noise_deg = np.sqrt((sums[last] - sums[first]) / np.where(last > first, last - first, np.nan))
    spans = find_tracked_spans(all_times_s, is_valid)
    eye_offsets = average_eye_offsets(samples, fixations) if OFFSET_COLUMNS[0] in samples else None
    return GazeTrack(
        sample_points,
        fixation_points,
        start_s,
        end_s,
        noise_deg,
        spans,
        interval_s,
        scale_deg,
        eye_offsets,
    )


def _add_labels(
    samples: GazePoints,
    fixations: GazePoints,
    sample_labels: pd.Series,
    first_indices: NDArray[np.int64],
    stop_indices: NDArray[np.int64],
    scale_deg: tuple[float, float],
) -> tuple[GazePoints, GazePoints]:
    """Return the samples and fixations with labels. A fixation gets its samples' most frequent.

    The vendor labels only its own fixations, and detects fewer in noise. A fixation that it missed
    gets the label of the nearest labeled one, if that is close, so noise does not lower the count.
    """
    sample_codes, distinct_labels = pd.factorize(sample_labels)
    labels: list[tuple[str, ...]] = [*distinct_labels, ()]
    fixation_codes = np.full(len(first_indices), -1)
    for index, (first, stop) in enumerate(zip(first_indices, stop_indices, strict=True)):
        codes = sample_codes[first:stop]
        if len(codes := codes[codes >= 0]):
            fixation_codes[index] = np.bincount(codes).argmax()
    is_off_screen = ~SCREEN.contains(fixations.x, fixations.y)
    fixation_codes[(fixation_codes < 0) & is_off_screen] = len(distinct_labels)
    has_label = fixation_codes >= 0
    if has_label.any() and not has_label.all():
        from scipy.spatial import KDTree

        points_deg = np.column_stack([fixations.x, fixations.y]) * scale_deg
        distances_deg, nearest = KDTree(points_deg[has_label]).query(points_deg[~has_label])
        is_close = distances_deg <= _MAX_LABEL_DISTANCE_DEG
        fixation_codes[~has_label] = np.where(is_close, fixation_codes[has_label][nearest], -1)
    # Each mask is indexed by code. Its last element serves the code -1.
    code_masks = {
        name: np.array([*(name in label for label in labels), False])
        for name in dict.fromkeys(name for label in labels for name in label)
    }

    def apply_codes(points: GazePoints, codes: NDArray[np.int64]) -> GazePoints:
        label_masks = {name: mask[codes] for name, mask in code_masks.items()}
        return replace(points, label_masks=label_masks, is_labeled=codes >= 0)

    return apply_codes(samples, sample_codes), apply_codes(fixations, fixation_codes)
