"""Tell blinks from other losses of gaze: dropouts, unstable tracking, and looking away."""

import numpy as np

from fixation.aois import Mask
from fixation.timing import FloatArray, estimate_sample_interval_s

_MAX_INTERRUPTION_S = 0.05  # of valid samples within one blink
_DURATION_RANGE_S = 0.07, 0.5  # A loss of this duration is a blink without further evidence.
_EXTENDED_RANGE_S = 0.045, 2.0  # One of this duration is if the eyelid visibly covers the pupil.
_MAX_COVERED_DIAMETER = 0.85  # of the diameter beside the loss
_EDGE_TIMES_S = np.linspace(0, 0.03, 3)  # from a loss, at which the eyelid covers the pupil
_FLANK_TIMES_S = np.linspace(0.08, 0.24, 5)  # from a loss, at which the eye is open
_MIN_FLANK_SHARE = 0.5  # of valid samples
_MIN_RECORDED_SHARE = 0.5  # of a loss's samples; with fewer, the recording itself has a gap
_SCREEN_MARGIN_DEG = 3.0
_MAX_OFF_SHARE = 0.25  # With more gaze off the screen, the calibration cannot show looking away.
_MAX_RETURN_DEG = 5.0  # between the gaze before and after a long blink
_MIN_OMITTED_COUNT = 3


def detect_blinks(
    time_s: FloatArray,
    is_valid: Mask,
    gaze_deg: FloatArray,
    screen_deg: tuple[float, float] | None,
    eye_diameters: FloatArray | None = None,
) -> FloatArray | None:
    """Return each blink's start and end, shape (blinks, 2), or None if the samples cannot show any.

    Args:
        time_s, is_valid: shape (samples,), of one segment.
        gaze_deg: shape (2, samples), from the screen's top left.
        screen_deg: the screen's width and height, if the gaze is on one.
        eye_diameters: shape (eyes, samples), the pupils as recorded, and NaN where lost.
    """
    rows, interval_s = np.flatnonzero(is_valid), estimate_sample_interval_s(time_s)
    if not (len(rows) and interval_s):
        return None
    if len(rows) == len(time_s):  # Either the eyes never closed, or the file omits lost samples.
        gap_count = _is_within(np.diff(time_s) - interval_s, _DURATION_RANGE_S).sum()
        return None if gap_count >= _MIN_OMITTED_COUNT else np.empty((0, 2))
    before, after, lost_s = _find_losses(time_s, rows, interval_s)
    start_s, end_s = time_s[before] + interval_s, time_s[after]
    flanks = _find_flank_rows(time_s, before, after, _FLANK_TIMES_S)
    is_blink = lost_s >= _MIN_RECORDED_SHARE * (end_s - start_s)
    is_blink &= is_valid[flanks].mean(axis=(0, 2)) > _MIN_FLANK_SHARE
    positions_deg = _compute_row_medians(np.where(is_valid[flanks], gaze_deg[:, flanks], np.nan))
    if screen_deg and _is_off_screen(gaze_deg[:, rows[::10]], screen_deg).mean() < _MAX_OFF_SHARE:
        is_blink &= ~_is_off_screen(positions_deg, screen_deg).any(axis=0)
    is_typical = (lost_s >= _DURATION_RANGE_S[0]) & (end_s - start_s <= _DURATION_RANGE_S[1])
    has_evidence = np.zeros(len(before), bool)
    if eye_diameters is not None:
        edges = _find_flank_rows(time_s, before, after, _EDGE_TIMES_S)
        ratios = np.fmin.reduce(eye_diameters[:, edges], axis=3)
        ratios /= _compute_row_medians(eye_diameters[:, flanks])
        has_evidence = (ratios < _MAX_COVERED_DIAMETER).any(axis=(0, 1))
        has_evidence &= np.hypot(*np.diff(positions_deg, axis=1)[:, 0]) < _MAX_RETURN_DEG
        has_evidence &= _is_within(end_s - start_s, _EXTENDED_RANGE_S)
    return np.column_stack([start_s, end_s])[is_blink & (is_typical | has_evidence)]


def _is_within(values: FloatArray, bounds: tuple[float, float]) -> Mask:
    return (values >= bounds[0]) & (values <= bounds[1])


def _find_losses(
    time_s: FloatArray, valid_rows: np.ndarray, interval_s: float
) -> tuple[np.ndarray, np.ndarray, FloatArray]:
    """Return the rows before and after each loss, and the duration of its lost samples."""
    gaps = np.flatnonzero(np.diff(valid_rows) > 1)
    before, after = valid_rows[gaps], valid_rows[gaps + 1]
    if not len(gaps):
        return before, after, np.empty(0)
    is_first = np.append(
        True, time_s[before[1:]] - time_s[after[:-1]] + interval_s > _MAX_INTERRUPTION_S
    )
    lost_s = np.add.reduceat((after - before - 1) * interval_s, np.flatnonzero(is_first))
    return before[is_first], after[np.roll(is_first, -1)], lost_s


def _find_flank_rows(
    time_s: FloatArray, before: np.ndarray, after: np.ndarray, offsets_s: FloatArray
) -> np.ndarray:
    """Return the rows at `offsets_s` before and after each loss, shape (2, losses, offsets)."""
    earlier = time_s.searchsorted(time_s[before, None] - offsets_s)
    later = time_s.searchsorted(time_s[after, None] + offsets_s, "right") - 1
    return np.array([earlier, later])


def _compute_row_medians(values: FloatArray) -> FloatArray:
    """Return the lower medians along the last axis, without NaN values, or NaN if all are."""
    indices = (np.isfinite(values).sum(axis=-1, keepdims=True) - 1).clip(0) // 2
    return np.take_along_axis(np.sort(values), indices, axis=-1)[..., 0]


def _is_off_screen(gaze_deg: FloatArray, screen_deg: tuple[float, float]) -> Mask:
    """Return whether each position, shape (2, ...), is well outside the screen."""
    half_size_deg = np.divide(screen_deg, 2)
    x, y = (abs(gaze_deg.T - half_size_deg) > half_size_deg + _SCREEN_MARGIN_DEG).T
    return x | y
