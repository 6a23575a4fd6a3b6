"""Count and time the fixations in each AOI while a page was shown."""

from collections.abc import Sequence

import numpy as np

from fixation.aois import format_column_name, is_counted
from fixation.measures.base import ItemGaze, Measures
from fixation.measures.viewing import Viewing, combine_masks
from fixation.timing import FloatArray
from gazescore_core.dataset_schema import AOI_SUFFIX

AOI_MEASURES = ("fixations", "dwell_s", "mean_duration_s", "first_fixation_s", "visits")


class AoiMeasure:
    columns: tuple[str, ...] = ("fixations", *(name + AOI_SUFFIX for name in AOI_MEASURES))
    uses_fixations = True

    def measure_item(self, gaze: ItemGaze) -> Measures:
        return measure_aois(gaze.viewings, gaze.counted_aois)


def measure_aois(viewings: Sequence[Viewing], counted_aois: Sequence[str] = ()) -> dict[str, float]:
    """Return each of `AOI_MEASURES` as MEASURE_AOI, and `fixations` in all the `counted_aois`.

    Without `counted_aois`, all AOIs count. The viewings add up: the time to a first fixation
    continues from one viewing to the next. If positions are unreliable, the measures per AOI are
    NaN, and `fixations` counts all fixations.
    """
    # By AOI, for each viewing an array of shape (4, fixations): dwell, duration, onset, is_entry.
    values_by_aoi: dict[str, list[FloatArray]] = {}
    counts, total_count, elapsed_s = [], 0, 0.0
    for viewing in viewings:
        if (track := viewing.track) is not None:
            rows, x, _, masks = viewing.select_points(track.fixations)
            total_count += len(x)
            start_s, end_s = track.start_s[rows], track.end_s[rows]
            onset_s = np.maximum(start_s, viewing.start_s)
            dwell_s = np.minimum(end_s, viewing.end_s) - onset_s
            times_s = np.array([dwell_s, end_s - start_s, elapsed_s + onset_s - viewing.start_s])
            for name, mask in masks.items():
                is_entry = mask & ~np.concatenate([[False], mask])[:-1]
                values = np.vstack([times_s, is_entry])[:, mask]
                values_by_aoi.setdefault(format_column_name(name), []).append(values)
            if counted := [mask for name, mask in masks.items() if is_counted(name, counted_aois)]:
                counts.append(combine_masks(counted, len(x)).sum())
        elapsed_s += viewing.duration_s
    measures: dict[str, float] = {"fixations": sum(counts)} if counts else {}
    for name, parts in values_by_aoi.items():
        dwell_s, duration_s, onset_s, is_entry = np.hstack(parts)
        mean_s, first_s = (duration_s.mean(), onset_s[0]) if len(onset_s) else (np.nan, np.nan)
        results = len(onset_s), dwell_s.sum(), mean_s, first_s, is_entry.sum()
        for measure, result in zip(AOI_MEASURES, results, strict=True):
            measures[f"{measure}_{name}"] = result
    if any(viewing.alignment.status == "unreliable" for viewing in viewings):
        return dict.fromkeys(measures, np.nan) | {"fixations": total_count}
    return measures
