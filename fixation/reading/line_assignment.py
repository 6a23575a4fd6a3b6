"""Assign each fixation to a line of text, despite the tracker's vertical error."""

import math
from dataclasses import dataclass

import numpy as np

from fixation.reading.line_model import DEFAULT_MODEL, LineModel
from fixation.reading.line_search import Observations, compute_line_posteriors
from fixation.reading.text_block import NO_INDEX, IndexArray, TextBlock
from fixation.timing import FloatArray

_MAX_SHORT_SACCADE_WORDS = 3
_MEDIAN_ABSOLUTE_STEP = 0.954  # of the difference of two standard normal values
_MIN_SCATTER_LINES, _DEFAULT_SCATTER_LINES = 0.05, 0.15
_MIN_STEP_COUNT = 5
_WANDER_LAG = 4
_MIN_SEQUENTIAL_SPREAD, _MIN_SEQUENTIAL_CORRELATION = 0.7, 0.8
_MAX_COORDINATE = 1e4  # in pitches; keeps the weights of extreme positions finite


@dataclass(frozen=True)
class LineAssignment:
    """Each fixation's line.

    Attributes:
        lines: shape (fixations,), from 0, or `NO_INDEX` for a fixation that is on no line.
        posteriors: shape (fixations, lines + 1), the probability of each line, and last of none.
        scatter_lines: the SD of the vertical noise between fixations, in line pitches, or
            NaN if there are too few.
    """

    lines: IndexArray
    posteriors: FloatArray
    scatter_lines: float

    @property
    def mean_probability(self) -> float:
        """The mean probability of the fixations' assignments, or NaN if there are none."""
        return float(self.posteriors.max(axis=1).mean()) if len(self.lines) else np.nan


def assign_lines(
    block: TextBlock,
    x: FloatArray,
    y: FloatArray,
    duration_s: FloatArray,
    model: LineModel = DEFAULT_MODEL,
    visits: IndexArray | None = None,
) -> LineAssignment:
    """Return the most probable line of each fixation, given in pixels and in the order of time.

    `visits` has a number for each fixation, which changes whenever gaze has left the text.
    """
    x_scale = (-1 if block.is_right_to_left else 1) / block.word_pitch
    x, y = (np.array([x * x_scale, y / block.line_pitch])).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    edges = np.sort(block.line_boxes[:, ::2] * x_scale)
    centers = (block.line_boxes[:, 1] + block.line_boxes[:, 3]) / (2 * block.line_pitch)
    runs, is_reentry = np.zeros(len(x), int), np.zeros(len(x), bool)
    runs[1:] = (np.abs(x[1:] - x[:-1]) >= _MAX_SHORT_SACCADE_WORDS).cumsum()
    if visits is not None:
        is_reentry[1:] = visits[1:] != visits[:-1]
    scatter, wander = _estimate_scatter(y, runs, 1), _estimate_scatter(y, runs, _WANDER_LAG)
    assumed = _DEFAULT_SCATTER_LINES if math.isnan(scatter) else max(scatter, _MIN_SCATTER_LINES)
    data = Observations(
        x, y, np.array(duration_s, float), is_reentry, edges, centers, assumed,
        wander if wander > assumed else assumed, _is_sequential(y, centers),
    )  # fmt: skip
    posteriors = compute_line_posteriors(data, model)
    lines = posteriors.argmax(axis=1)
    lines[lines == len(centers)] = NO_INDEX
    return LineAssignment(lines, posteriors, scatter)


def _is_sequential(y: FloatArray, centers: FloatArray) -> bool:
    """Return whether y rises with time, by its rank correlation, over most of several lines."""
    count = len(y)
    if not 2 < len(centers) < count:
        return False
    order = y.argsort()
    spread = y[order[-1 - count // 20]] - y[order[count // 20]]
    rank_differences = order - np.arange(count)
    correlation = 1 - 6 * (rank_differences @ rank_differences) / (count**3 - count)
    is_covered = spread > _MIN_SEQUENTIAL_SPREAD * (centers[-1] - centers[0])
    return bool(is_covered and correlation > _MIN_SEQUENTIAL_CORRELATION)


def _estimate_scatter(y: FloatArray, runs: IndexArray, lag: int) -> float:
    """Return the vertical SD between fixations `lag` apart in the `runs` of short saccades."""
    steps = np.sort(np.abs(y[lag:] - y[:-lag])[runs[lag:] == runs[:-lag]])
    if len(steps) < _MIN_STEP_COUNT:
        return math.nan
    return float(steps[len(steps) // 2]) / _MEDIAN_ABSOLUTE_STEP
