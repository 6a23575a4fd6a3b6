"""Remove artifacts from the pupil's diameter, combine the eyes, and bridge short gaps.

The steps and their limits are those of Kret and Sjak-Shie (2019), except where a comment says so.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fixation.aois import Mask
from fixation.timing import FloatArray, estimate_sample_interval_s

_RANGE_MM = 1.5, 9.0
_RANGE_OF_MEDIAN = 0.4, 2.5  # for other units, which have no physiological limits
_MAD_MULTIPLIER = 16
_MAX_SPEED_GAP_S = 0.2
_MIN_PADDED_GAP_S, _GAP_PADDING_S = 0.075, 0.05
_ISLAND_SEPARATION_S, _MIN_ISLAND_S = 0.04, 0.05
_MAX_BRIDGED_GAP_S = 0.25
# In a quantized or noiseless signal the MAD is 0, so changes below these shares of the median
# diameter are never outliers: between samples, and between the eyes.
_MIN_OUTLYING_STEP, _MIN_OUTLYING_DIFFERENCE = 0.02, 0.25
# The trends are running medians, since a low-pass filter follows a cluster of artifacts. Each has
# the seconds between its points, and such a share. The slow one finds a wrong level that lasts
# for seconds, as under a lowered eyelid.
_TRENDS, _TREND_POINT_COUNT = ((0.1, 0.15), (1.0, 0.35)), 11
_MIN_CHANGE_SHARE = 0.1  # of the samples; rarer changes are not the tracker's noise
_MAX_STATISTIC_COUNT = 4000  # values from which a median is estimated


@dataclass(frozen=True)
class PupilTrace:
    """The pupil at each sample, valid or not. Each array has shape (samples,).

    Attributes:
        diameter: the mean of the eyes, interpolated in short gaps and NaN in the others.
        is_measured: whether the diameter is a measurement, and not interpolated or missing.
        is_mm: whether the unit is millimeters, and not the tracker's own.
    """

    time_s: FloatArray
    diameter: FloatArray
    is_measured: Mask
    is_mm: bool

    def find_interval(self, start_s: float, end_s: float) -> slice:
        """Return the indices of the samples from `start_s` up to `end_s`."""
        return slice(*np.searchsorted(self.time_s, [start_s, end_s]))


def clean_pupil(time_s: FloatArray, eye_diameters: FloatArray, *, is_mm: bool) -> PupilTrace:
    """Return the trace of `eye_diameters`, shape (1 or 2, samples), which are NaN where lost."""
    diameter, interval_s = np.full(len(time_s), np.nan), estimate_sample_interval_s(time_s)
    eyes = np.full(eye_diameters.shape, np.nan)
    for eye, values in zip(eyes, eye_diameters, strict=True):
        rows = _select_valid_rows(time_s, values, interval_s, is_mm)
        eye[rows] = values[rows]
    mean = _average_eyes(*eyes) if len(eyes) == 2 else eyes[0]
    if is_mm:  # One eye plus the eyes' difference may be out of range.
        mean[(mean < _RANGE_MM[0]) | (mean > _RANGE_MM[1])] = np.nan
    is_measured = np.isfinite(mean)
    if len(rows := np.flatnonzero(is_measured)):
        gaps = np.flatnonzero(~is_measured[rows[0] : rows[-1]]) + rows[0]
        following = rows.searchsorted(gaps)
        gaps = gaps[time_s[rows[following]] - time_s[rows[following - 1]] <= _MAX_BRIDGED_GAP_S]
        diameter = mean
        diameter[gaps] = np.interp(time_s[gaps], time_s[rows], mean[rows])
    return PupilTrace(time_s, diameter, is_measured, is_mm)


def _select_valid_rows(
    time_s: FloatArray, values: FloatArray, interval_s: float, is_mm: bool
) -> np.ndarray:
    """Return the indices of one eye's samples that pass every filter."""
    rows = np.flatnonzero(values > 0)
    if len(rows) < 2 or not interval_s:
        return rows[:0]
    low, high = (
        _RANGE_MM if is_mm else np.multiply(_RANGE_OF_MEDIAN, _estimate_median(values[rows]))
    )
    if len(rows := np.flatnonzero((values >= low) & (values <= high))) < 2:
        return rows[:0]
    median, steps_s = _estimate_median(values[rows]), np.diff(time_s[rows])
    # Steps are per sample interval. Timestamps jitter, so a shorter time counts as one interval.
    steps = abs(np.diff(values[rows])) / np.maximum(steps_s / interval_s, 1)
    # Some trackers update the diameter only every few samples, so the repeats say nothing.
    changes = (
        steps[steps > 0] if np.count_nonzero(steps) > _MIN_CHANGE_SHARE * len(steps) else steps
    )
    is_fast = steps > _compute_outlier_limit(changes, _MIN_OUTLYING_STEP * median)
    is_fast &= steps_s <= _MAX_SPEED_GAP_S
    rows = rows[~(np.append(is_fast, False) | np.append(False, is_fast))]
    rows = _remove_gap_edges(time_s, rows)
    for step_s, min_share in _TRENDS:
        if len(kept := values[rows]):
            deviations = abs(kept - _compute_trend(kept, max(1, round(step_s / interval_s))))
            rows = rows[deviations <= _compute_outlier_limit(deviations, min_share * median)]
    return _remove_islands(time_s, rows, interval_s)


def _estimate_median(values: FloatArray) -> float:
    subset = np.sort(values[:: 1 + len(values) // _MAX_STATISTIC_COUNT])
    return subset[len(subset) // 2]


def _compute_outlier_limit(values: FloatArray, min_limit: float) -> float:
    subset = values[:: 1 + len(values) // _MAX_STATISTIC_COUNT]
    median = _estimate_median(subset)
    return max(min_limit, median + _MAD_MULTIPLIER * _estimate_median(abs(subset - median)))


def _remove_gap_edges(time_s: FloatArray, rows: np.ndarray) -> np.ndarray:
    """Return `rows` without those next to a long run of lost samples, which the eyelid distorts."""
    times_s = time_s[rows]
    gaps = np.flatnonzero(np.diff(times_s) > _MIN_PADDED_GAP_S)
    gaps = gaps[rows[gaps + 1] - rows[gaps] > 1]  # A pause in the recording is no loss.
    starts = times_s.searchsorted(times_s[gaps] - _GAP_PADDING_S, "right")
    stops = times_s.searchsorted(times_s[gaps + 1] + _GAP_PADDING_S)
    is_kept = np.ones(len(rows), bool)
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        is_kept[start:stop] = False
    return rows[is_kept]


def _compute_trend(values: FloatArray, stride: int) -> FloatArray:
    """Return at each value the running median of every `stride`-th one."""
    points, radius = values[min(stride, len(values)) // 2 :: stride], _TREND_POINT_COUNT // 2
    windows = sliding_window_view(np.pad(points, radius, "reflect"), _TREND_POINT_COUNT)
    medians = np.sort(windows)[:, radius]
    return np.append(medians, medians[-1]).repeat(stride)[: len(values)]


def _remove_islands(time_s: FloatArray, rows: np.ndarray, interval_s: float) -> np.ndarray:
    """Return `rows` without the brief runs that have a gap on both sides."""
    times_s = time_s[rows]
    separation_s = max(_ISLAND_SEPARATION_S, 1.5 * interval_s)
    starts = np.flatnonzero(np.diff(times_s, prepend=-np.inf) > separation_s)
    lengths = np.diff(starts, append=len(rows))
    return rows[(times_s[starts + lengths - 1] - times_s[starts] >= _MIN_ISLAND_S).repeat(lengths)]


def _average_eyes(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the mean. Where one eye is lost, its difference from the other is interpolated.

    Beyond the published method: where the difference is an outlier, the eye that is further from
    its own median counts as lost.
    """
    differences = left - right
    if not len(rows := np.flatnonzero(np.isfinite(differences))):
        return np.fmax(left, right)
    left_median, right_median = _estimate_median(left[rows]), _estimate_median(right[rows])
    deviations = abs(differences[rows] - _estimate_median(differences[rows]))
    is_outlier = deviations > _compute_outlier_limit(
        deviations, _MIN_OUTLYING_DIFFERENCE * left_median
    )
    mean = (left + right) / 2
    mean[rows[is_outlier]] = np.nan
    others, rows = np.flatnonzero(np.isnan(mean)), rows[~is_outlier]
    offsets = np.interp(others, rows, differences[rows]) / 2
    left, right = left[others], right[others]
    uses_right = np.isnan(left) | (abs(left - left_median) > abs(right - right_median))
    mean[others] = np.where(uses_right, right + offsets, left - offsets)
    return mean
