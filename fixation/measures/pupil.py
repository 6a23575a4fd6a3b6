"""The pupil's mean diameter on an item, and its change from a baseline."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fixation.measures.base import ItemGaze, Measures
from fixation.measures.viewing import Viewing

_MIN_VALID_SHARE = 0.5
_CROSS_BASELINE_S = 0.5  # at its end, when the pupil has had the longest to recover
# The pupil takes about this long to react to a new page, so it is at baseline on both sides.
_ONSET_RADIUS_S = 0.25
_MIN_BASELINE_S = 0.1  # of measured samples


class PupilMeasure:
    columns: tuple[str, ...] = (
        "pupil_mm", "pupil_change_mm", "pupil_arbitrary", "pupil_change_arbitrary", "pupil_valid",
        "pupil_baseline",
    )  # fmt: skip
    uses_fixations = False

    def measure_item(self, gaze: ItemGaze) -> Measures:
        traces = [part.track.pupil for part in gaze.viewings if part.track and part.track.pupil]
        if not (traces and gaze.duration_s > 0):
            return {}
        unit = "mm" if traces[0].is_mm else "arbitrary"
        mean, measured_s = _average_diameter(gaze.viewings, traces[0].is_mm)
        measures: dict[str, float | str] = {"pupil_valid": min(1.0, measured_s / gaze.duration_s)}
        measures |= {f"pupil_{unit}": np.nan, f"pupil_change_{unit}": np.nan}
        if measured_s < _MIN_VALID_SHARE * gaze.duration_s:
            return measures
        measures[f"pupil_{unit}"] = mean
        for name, window in _list_baseline_windows(gaze.viewings[0]).items():
            baseline, baseline_s = _average_diameter([window], traces[0].is_mm)
            if baseline_s >= _MIN_BASELINE_S:
                return measures | {f"pupil_change_{unit}": mean - baseline, "pupil_baseline": name}
        return measures


def _list_baseline_windows(first: Viewing) -> dict[str, Viewing]:
    """Return the windows that can be the baseline, the best first."""
    windows = {}
    if first.cross_span_s:
        start_s, end_s = first.cross_span_s
        start_s = max(start_s, end_s - _CROSS_BASELINE_S)
        windows["fixation_cross"] = replace(first, start_s=start_s, end_s=end_s)
    start_s, end_s = first.start_s - _ONSET_RADIUS_S, first.start_s + _ONSET_RADIUS_S
    return windows | {"onset": replace(first, start_s=start_s, end_s=end_s)}


def _average_diameter(viewings: Sequence[Viewing], is_mm: bool) -> tuple[float, float]:
    """Return the mean diameter, with the bridged gaps, and the duration of the measured samples."""
    total, count, measured_s = 0.0, 0, 0.0
    for viewing in viewings:
        if (track := viewing.track) and track.pupil and track.pupil.is_mm == is_mm:
            rows = track.pupil.find_interval(viewing.start_s, viewing.end_s)
            diameters = track.pupil.diameter[rows]
            diameters = diameters[np.isfinite(diameters)]
            total, count = total + diameters.sum(), count + len(diameters)
            measured_s += np.count_nonzero(track.pupil.is_measured[rows]) * track.interval_s
    return total / count if count else np.nan, measured_s
