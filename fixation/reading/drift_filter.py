"""A Kalman filter of the tracker's vertical error, given the lines that were read.

The error at a fixation is `basis @ state`, with the terms

    offset + gain * line + drift + slope * u + curvature * (u^2 - 1/12) + local,

where u runs from -0.5 to 0.5 across the text. `drift`, `slope` and `curvature` take an
autoregressive step at each change of line, and `local` takes one at each fixation. A filter is an
array of shape (TERM_COUNT + 1, TERM_COUNT): the covariance, and then the mean.
"""

import math

import numpy as np

from fixation.compilation import compile_inlined_helper
from fixation.reading.line_model import LineModel
from fixation.timing import FloatArray

TERM_COUNT = 6
_GAIN, _DRIFT, _SLOPE, _CURVATURE, _LOCAL = range(1, TERM_COUNT)
_MEAN = TERM_COUNT
_DEGREES_OF_FREEDOM = 5


@compile_inlined_helper
def compute_student_kernel(squared_z: float) -> float:
    """Return (1 + z^2 / 5)^-3, which is proportional to Student's density."""
    base = 1 / (1 + squared_z / _DEGREES_OF_FREEDOM)
    return base * base * base


def create_bases(u: FloatArray, line: FloatArray) -> FloatArray:
    """Return the basis at each fixation, with shape (fixations, TERM_COUNT)."""
    u, bases = u.clip(-0.5, 0.5), np.ones((len(u), TERM_COUNT))
    bases[:, _GAIN], bases[:, _SLOPE], bases[:, _CURVATURE] = line, u, u * u - 1 / 12
    return bases


def compute_prior_variances(model: LineModel, scale: float) -> FloatArray:
    """Return the stationary variance of each term, with all SDs multiplied by `scale`."""
    sds = (
        model.offset_sd, model.gain_sd, model.drift_sd, model.slope_sd, model.curvature_sd,
        model.local_sd,
    )  # fmt: skip
    return (np.array(sds) * scale) ** 2


@compile_inlined_helper
def fill_correlations(correlations: FloatArray, model: LineModel, saccade_words: float) -> None:
    """Set the correlations that are not 1: row 0 is for a step within a line, row 1 across."""
    local = math.exp(-model.local_decay - model.local_decay_per_word * saccade_words)
    correlations[0, _LOCAL] = correlations[1, _LOCAL] = local
    for term in range(_DRIFT, _LOCAL):
        correlations[1, term] = math.exp(-model.line_memory)


@compile_inlined_helper
def predict_error(
    state: FloatArray, basis: FloatArray, correlations: FloatArray, prior_variances: FloatArray
) -> tuple[float, float]:
    """Return the mean and variance of the error after a step with these `correlations`."""
    mean = variance = 0.0
    for i in range(TERM_COUNT):
        weight = basis[i] * correlations[i]
        mean += weight * state[_MEAN, i]
        variance += (basis[i] ** 2 - weight**2) * prior_variances[i]
        for j in range(TERM_COUNT):
            variance += weight * basis[j] * correlations[j] * state[i, j]
    return mean, variance


@compile_inlined_helper
def advance_state(
    state: FloatArray, correlations: FloatArray, prior_variances: FloatArray, result: FloatArray
) -> None:
    """Write `state` after a step with these `correlations` to `result`."""
    for i in range(TERM_COUNT):
        result[_MEAN, i] = correlations[i] * state[_MEAN, i]
        for j in range(TERM_COUNT):
            result[i, j] = correlations[i] * correlations[j] * state[i, j]
        result[i, i] += (1 - correlations[i] ** 2) * prior_variances[i]


@compile_inlined_helper
def observe_error(
    state: FloatArray,
    basis: FloatArray,
    error: float,
    noise_variance: float,
    shift_factor: float,
    buffer: FloatArray,
) -> None:
    """Update `state` in place.

    An outlying `error` has the excess variance of Student's distribution. It may also be a lasting
    shift, as from a move of the head, so `shift_factor` times that is added to the drift's.
    """
    variance, residual = noise_variance, error
    for i in range(TERM_COUNT):
        buffer[i] = 0
        for j in range(TERM_COUNT):
            buffer[i] += state[i, j] * basis[j]
        variance += buffer[i] * basis[i]
        residual -= basis[i] * state[_MEAN, i]
    excess = max(0.0, (residual**2 - variance) / (_DEGREES_OF_FREEDOM + 1))
    shift_variance = shift_factor * excess
    state[_DRIFT, _DRIFT] += shift_variance
    buffer[_DRIFT] += shift_variance
    variance += shift_variance + excess
    for i in range(TERM_COUNT):
        state[_MEAN, i] += buffer[i] * residual / variance
        for j in range(TERM_COUNT):
            state[i, j] -= buffer[i] * buffer[j] / variance
