"""The transitions between an item's AOIs, their entropy, and the saccades' mean amplitude."""

import math
from collections import Counter
from itertools import compress, pairwise

import numpy as np

from fixation.aois import SCREEN, is_counted
from fixation.measures.base import ItemGaze, Measures
from fixation.measures.viewing import Viewing
from fixation.timing import MAX_GAP_S, FloatArray

TransitionCounts = Counter[tuple[str, str]]  # by the AOI that was left and the one entered


class ScanpathMeasure:
    columns: tuple[str, ...] = ("transitions", "transition_entropy", "saccade_amplitude_deg")
    uses_fixations = True

    def measure_item(self, gaze: ItemGaze) -> Measures:
        measures: dict[str, float] = {}
        if (counts := count_transitions(gaze)) is not None:
            measures = {
                "transitions": counts.total(),
                "transition_entropy": compute_entropy(counts),
            }
        amplitudes_deg = np.concatenate([[], *map(_list_amplitudes_deg, gaze.viewings)])
        if len(amplitudes_deg) and not _is_unreliable(gaze):
            measures["saccade_amplitude_deg"] = amplitudes_deg.mean()
        return measures


def count_transitions(gaze: ItemGaze) -> TransitionCounts | None:
    """Return the changes of counted AOI within each viewing, or None if they cannot be known.

    Fixations outside those AOIs are skipped. Where AOIs overlap, the overlap is one more, "a|b".
    """
    counts, has_aois = TransitionCounts(), False
    for viewing in gaze.viewings:
        if viewing.track:
            *_, masks = viewing.select_points(viewing.track.fixations)
            masks = {
                name: masks[name]
                for name in sorted(masks)
                if is_counted(name, gaze.counted_aois) and name != SCREEN.name
            }
            has_aois |= bool(masks)
            rows = zip(*(mask.tolist() for mask in masks.values()), strict=True)
            names = filter(None, ("|".join(compress(masks, row)) for row in rows))
            counts.update(pair for pair in pairwise(names) if pair[0] != pair[1])
    return counts if has_aois and not _is_unreliable(gaze) else None


def compute_entropy(counts: TransitionCounts) -> float:
    """Return the entropy in bits of the AOI entered, given the one left, or NaN without any.

    H = sum over i, j of n_ij / n * log2(n_i / n_ij), where n_i counts the transitions from i.
    """
    source_counts = Counter(source for source, _ in counts.elements())
    bits = sum(n * math.log2(source_counts[source] / n) for (source, _), n in counts.items())
    return bits / counts.total() if counts else np.nan


def _is_unreliable(gaze: ItemGaze) -> bool:
    return any(viewing.alignment.status == "unreliable" for viewing in gaze.viewings)


def _list_amplitudes_deg(viewing: Viewing) -> FloatArray:
    """Return the distances between consecutive fixations on the screen with no loss between."""
    if (track := viewing.track) is None:
        return np.empty(0)
    rows, x, y = viewing.select_positions(track.fixations)
    is_on_screen = SCREEN.contains(x, y)
    is_saccade = track.start_s[rows][1:] - track.end_s[rows][:-1] <= MAX_GAP_S
    amplitudes_deg = np.hypot(np.diff(x) * track.scale_deg[0], np.diff(y) * track.scale_deg[1])
    return amplitudes_deg[is_saccade & is_on_screen[1:] & is_on_screen[:-1]]
