"""Count and time the blinks on an item."""

import numpy as np

from fixation.measures.base import ItemGaze, Measures
from fixation.measures.quality import MIN_TRACKED_SHARE
from fixation.measures.viewing import Viewing
from fixation.timing import FloatArray, compute_tracked_fraction


class BlinkMeasure:
    columns: tuple[str, ...] = ("blinks", "blinks_per_min", "blink_duration_s")
    uses_fixations = False

    def measure_item(self, gaze: ItemGaze) -> Measures:
        observed_s = sum(map(_compute_observed_s, gaze.viewings))
        if not observed_s or observed_s < MIN_TRACKED_SHARE * gaze.duration_s:
            return {}
        durations_s = np.diff(np.vstack([select_blinks(viewing) for viewing in gaze.viewings]))
        return {
            "blinks": len(durations_s),
            "blinks_per_min": 60 * len(durations_s) / observed_s,
            "blink_duration_s": durations_s.mean() if len(durations_s) else np.nan,
        }


def select_blinks(viewing: Viewing) -> FloatArray:
    """Return the start and end, shape (blinks, 2), of the blinks whose midpoint is in `viewing`."""
    if viewing.track is None or (blinks := viewing.track.blinks) is None:
        return np.empty((0, 2))
    midpoints_s = (blinks[:, 0] + blinks[:, 1]) / 2
    return blinks[slice(*midpoints_s.searchsorted([viewing.start_s, viewing.end_s]))]


def _compute_observed_s(viewing: Viewing) -> float:
    """Return the time in which a blink could be detected: that which is tracked or in a blink."""
    if (track := viewing.track) is None or track.blinks is None:
        return 0.0
    # The tracked spans include brief blinks, so overlaps are cut off.
    spans = np.vstack([track.tracked_spans, track.blinks])
    spans = spans[spans[:, 0].argsort()]
    ends_s = np.maximum.accumulate(spans[:, 1])
    starts_s = np.maximum(spans[:, 0], np.append(-np.inf, ends_s[:-1]))
    share = compute_tracked_fraction(
        np.column_stack([starts_s, ends_s]), viewing.start_s, viewing.end_s
    )
    return share * viewing.duration_s
