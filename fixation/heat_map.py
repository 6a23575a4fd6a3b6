"""The density of viewing time on a page, pooled over persons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fixation.timing import FloatArray

_CELLS_PER_SD = 4
_MAX_CELL_COUNT = 640  # on either axis


class PersonFixations(NamedTuple):
    """One person's fixations on a page, in screen fractions. Each array has shape (fixations,)."""

    x: FloatArray
    y: FloatArray
    duration_s: FloatArray


def compute_density(
    persons: Sequence[PersonFixations], size_deg: tuple[float, float], smoothing_deg: float
) -> FloatArray:
    """Return shape (rows, columns): the percentage of viewing time per square degree.

    It is the mean over `persons` of sum_i w_i N(position; fixation i, smoothing_deg^2), where w_i
    is fixation i's share of that person's fixation time. Time off the screen is not shown.
    """
    weights = np.concatenate([person.duration_s / person.duration_s.sum() for person in persons])
    kernels = []
    for axis, length_deg in enumerate(size_deg):
        cell_count = min(_MAX_CELL_COUNT, round(_CELLS_PER_SD * length_deg / smoothing_deg) + 1)
        centers = (np.arange(cell_count) + 0.5) / cell_count
        positions = np.concatenate([person[axis] for person in persons])
        z = (centers - positions[:, None]) * (length_deg / smoothing_deg)
        # The limit avoids subnormal numbers, which would slow the product down.
        kernels.append(np.exp(-np.minimum(z * z / 2, 100)) / (smoothing_deg * np.sqrt(2 * np.pi)))
    return 100 / len(persons) * (kernels[1].T * weights) @ kernels[0]
