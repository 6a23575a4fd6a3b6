"""Find rapid guesses. All matrices are (items, persons), and times are in log seconds."""

import numpy as np
from scipy import special

from modeling.array_types import Matrix
from modeling.joint.families.lognormal import TAIL_WEIGHT
from modeling.joint.screening.robust_statistics import (
    QUARTILE_Z,
    Mask,
    compute_overall_median,
    compute_quantile,
    compute_t_ratio,
    count_values,
)

_MAX_THRESHOLD_S = 10.0
_MAX_FRACTION_OF_MEDIAN = 0.3
_CANDIDATE_THRESHOLDS = np.log(np.geomspace(0.1, _MAX_THRESHOLD_S, 95))
_MIN_EXCESS_Z = 3.0
_TAIL_RATIO = 2.0  # The median of its prior in the model.
_MIN_EXPECTED_COUNT = 0.1
_MAX_CHANCE_ACCURACY, _MAX_ACCURACY_Z = 0.5, 2.0
_MIN_LOG_LIKELIHOOD_GAIN = 3.0
_IMPLAUSIBLE_Z = 3.7
_EDGE_TIME_COUNT = 6
_MAX_EDGE_WIDTH = 0.1
_MIN_SD = 0.05


def find_rapid_guesses(log_times: Matrix, responses: Matrix) -> tuple[Mask, Mask]:
    """Return the guesses, and all cells below their threshold, of which some may be solutions."""
    medians, sds, caps = _estimate_item_norms(log_times)
    thresholds = np.minimum(_CANDIDATE_THRESHOLDS, caps)
    sizes, z_scores = count_values(log_times, axis=1), (thresholds - medians) / sds
    normal_counts, wide_counts = (
        np.nansum(sizes * special.ndtr(z_scores / ratio), axis=0) for ratio in (1, _TAIL_RATIO)
    )
    heavy_tail_counts = normal_counts + TAIL_WEIGHT * (wide_counts - normal_counts)
    best, has_excess = _find_largest_excess(log_times[log_times < caps], normal_counts)
    is_short = log_times < thresholds[:, [best]]

    def has_guesses(mask: Mask) -> bool:
        accuracy_z, gain = _compare_with_chance(responses, mask, ~is_short)
        if gain > _MIN_LOG_LIKELIHOOD_GAIN:
            return accuracy_z < _MAX_ACCURACY_Z
        # On hard items, accuracy cannot tell guesses from solutions, so the times must.
        return accuracy_z < 0 and _find_largest_excess(log_times[mask], heavy_tail_counts)[1]

    if not (has_excess and has_guesses(is_short)):
        return np.zeros_like(is_short), np.zeros_like(is_short)
    # Guesses cluster in persons. Removing the solutions' own tail would bias sigma and kappa.
    is_isolated = is_short & (is_short.sum(axis=0) == 1)
    if has_guesses(is_isolated):
        return is_short, is_short
    tail_counts = np.interp(log_times, _CANDIDATE_THRESHOLDS, heavy_tail_counts)
    return is_short & ~(is_isolated & (tail_counts > _MIN_EXPECTED_COUNT)), is_short


def find_implausibly_short_times(log_times: Matrix, reference_log_times: Matrix) -> Mask:
    """Return the cells whose times are too short for the screened reference."""
    medians, sds, caps = _estimate_item_norms(reference_log_times)
    sds = np.maximum(sds, compute_overall_median(sds))  # Quartiles of small samples are noisy.
    sample_sizes = count_values(reference_log_times, axis=1)
    limits = medians - _IMPLAUSIBLE_Z * compute_t_ratio(_IMPLAUSIBLE_Z, sample_sizes) * sds
    # A reference whose guesses were removed has a distribution that starts at their threshold.
    shortest_times = np.sort(reference_log_times, axis=None)[:_EDGE_TIME_COUNT]
    if np.ptp(shortest_times) < _MAX_EDGE_WIDTH:
        limits = np.maximum(limits, shortest_times[0])
    return log_times < np.minimum(limits, caps)


def _estimate_item_norms(log_times: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Return each item's median, SD and largest threshold, as (items, 1)."""
    lower, medians, upper = (compute_quantile(log_times, p, axis=1) for p in (0.25, 0.5, 0.75))
    # Timeouts shrink the upper half of the distribution, and guesses stretch the lower half.
    sds = np.minimum(medians - lower, 1.5 * (upper - medians)) / QUARTILE_Z
    caps = np.minimum(medians + np.log(_MAX_FRACTION_OF_MEDIAN), np.log(_MAX_THRESHOLD_S))
    return medians, np.maximum(sds, _MIN_SD), caps


def _find_largest_excess(log_times: Matrix, expected_counts: Matrix) -> tuple[int, bool]:
    """Return the index of the threshold with most excess times, and whether that is significant."""
    # With the factor 2, the optimum is where guesses and solutions are equally frequent.
    allowed = 2 * expected_counts
    excess = np.searchsorted(np.sort(log_times), _CANDIDATE_THRESHOLDS) - allowed
    best = int(np.argmax(excess))
    return best, bool(excess[best] > _MIN_EXCESS_Z * np.sqrt(allowed[best] + 1))


def _compare_with_chance(
    responses: Matrix, is_rapid: Mask, is_solution: Mask
) -> tuple[float, float]:
    """Return the rapid cells' accuracy as a z score against 1/2, and a log-likelihood gain.

    The gain is that of one accuracy of at most 1/2 over the items' accuracies in solutions.
    """
    rapid_correct, rapid_wrong, other_correct, other_wrong = (
        np.sum(mask & (responses == score), axis=1)
        for mask in (is_rapid, is_solution)
        for score in (1, 0)
    )
    correct_count, total = rapid_correct.sum(), (rapid_correct + rapid_wrong).sum()

    def compute_log_likelihood(accuracy: Matrix) -> float:
        return np.sum(rapid_correct * np.log(accuracy) + rapid_wrong * np.log1p(-accuracy))

    chance = np.minimum((correct_count + 0.5) / (total + 1), _MAX_CHANCE_ACCURACY)
    item_accuracies = (other_correct + 1) / (other_correct + other_wrong + 2)
    gain = compute_log_likelihood(chance) - compute_log_likelihood(item_accuracies)
    return (2 * correct_count - total) / np.sqrt(max(total, 1)), gain
