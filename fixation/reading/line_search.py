"""A beam search over sequences of lines, in which each hypothesis has its own drift filter.

A hypothesis is the line last read, whether the latest fixation strayed from it, the spans of text
that were read, and a filter. Hypotheses that agree in the first two and roughly in the predicted
error are merged: their weights add up, and the heaviest one's spans and filter survive. A backward
pass over the moves then gives each fixation's posterior. Lengths are in the units of `LineModel`.
"""

import math
from typing import NamedTuple

import numpy as np

from fixation.aois import Mask
from fixation.compilation import compile_cached, compile_inlined_helper
from fixation.reading import drift_filter
from fixation.reading.drift_filter import TERM_COUNT, compute_student_kernel
from fixation.reading.line_model import LineModel
from fixation.reading.text_block import IndexArray
from fixation.timing import FloatArray

_BEAM_WIDTH = 8
_MIN_RELATIVE_WEIGHT = 1e-8
_CANDIDATE_COUNT = 3  # the lines nearest to a hypothesis' prediction
_MOVE_COUNT = _CANDIDATE_COUNT + 1  # the last move is a stray fixation
_BINS_PER_LINE, _BIN_COUNT = 2, 6  # of the predicted error, for merging
_REFERENCE_WANDER_LINES = 0.15
_MEAN_SACCADE_WORDS = 0.5
_SPAN_WORDS = 2
_REFERENCE_DURATION_S = 0.2
_MIN_TEXT_WIDTH_WORDS = 8.0


class Observations(NamedTuple):
    """The fixations and the lines. x rises in the direction of reading.

    Attributes:
        is_reentry: whether gaze returns from outside the text, so that any line is as likely.
        line_edges: shape (lines, 2), each line's start and end.
        scatter, wander: the vertical SDs between neighboring, and more distant, fixations.
        is_sequential: whether gaze moves down the whole text, so that each line is likely read.
    """

    x: FloatArray
    y: FloatArray
    duration_s: FloatArray
    is_reentry: Mask
    line_edges: FloatArray
    line_centers: FloatArray
    scatter: float
    wander: float
    is_sequential: bool


class _Lattice(NamedTuple):
    """Row t has the hypotheses before fixation t, and their moves. A pruned target is -1."""

    weights: FloatArray
    lines: IndexArray
    is_stray: Mask
    move_weights: FloatArray
    move_targets: IndexArray


def compute_line_posteriors(data: Observations, model: LineModel) -> FloatArray:
    """Return shape (fixations, lines + 1): the probability of each line, and last of none.

    Unless a steady recording explains the gaze as one pass through all lines, the result averages
    over that and an unsteady recording, each weighted by its likelihood.
    """
    left, right = data.line_edges.min(), data.line_edges.max()
    top, bottom = data.line_centers[[0, -1]]
    bases = drift_filter.create_bases(
        (data.x - (left + right) / 2) / max(right - left, _MIN_TEXT_WIDTH_WORDS),
        np.minimum(np.maximum(data.y, top), bottom) - top,
    )
    steady, steady_log_weight = _compute_posteriors(data, model._replace(shift_factor=0.0), bases)
    lines, line_count = steady.argmax(axis=1), len(data.line_centers)
    lines = lines[lines < line_count]
    if (lines[1:] >= lines[:-1]).all() and np.count_nonzero(np.bincount(lines)) == line_count:
        return steady
    unsteady, log_weight = _compute_posteriors(data, model, bases)
    log_odds = log_weight - steady_log_weight + math.log(model.unsteady_weight)
    share = (1 + math.tanh(log_odds / 2)) / 2
    return share * unsteady + (1 - share) * steady


def _compute_posteriors(
    data: Observations, model: LineModel, bases: FloatArray
) -> tuple[FloatArray, float]:
    """Return the posteriors, and the log of the summed weight of all sequences of lines."""
    line_count, shape = len(data.line_centers), (len(data.x) + 1, _BEAM_WIDTH)
    lattice = _Lattice(
        np.zeros(shape),
        np.zeros(shape, np.int64),
        np.ones(shape, bool),
        np.zeros((*shape, _MOVE_COUNT)),
        np.zeros((*shape, _MOVE_COUNT), np.int64),
    )
    scale = (data.wander / _REFERENCE_WANDER_LINES) ** model.wander_exponent
    prior_variances = drift_filter.compute_prior_variances(model, scale)
    states = np.zeros((2, _BEAM_WIDTH, TERM_COUNT + 1, TERM_COUNT))  # by the parity of t
    lattice.weights[0, 0], states[0, 0, :TERM_COUNT] = 1, np.diag(prior_variances)
    coverage = np.zeros((2, _BEAM_WIDTH, line_count), np.int64)  # a bit for each span that was read
    log_scale = _search_lattice(data, model, bases, prior_variances, states, coverage, lattice)
    backward = np.zeros(shape)
    backward[-1] = 1
    if data.is_sequential:
        backward[-1, coverage[len(data.x) % 2, :, -1] == 0] = model.skip_weight
    posteriors = np.zeros((len(data.x), line_count + 1))
    _smooth_lattice(lattice, backward, posteriors)
    return posteriors, log_scale + math.log(lattice.weights[-1] @ backward[-1])


@compile_cached
def _search_lattice(
    data: Observations,
    model: LineModel,
    bases: FloatArray,
    prior_variances: FloatArray,
    states: FloatArray,
    coverage: IndexArray,
    lattice: _Lattice,
) -> float:
    """Fill `lattice`: for each fixation, extend every hypothesis, then merge and prune.

    Returns the log of the factor by which the last row's weights were scaled down.
    """
    x, y, duration_s, is_reentry, line_edges, line_centers, scatter, _, is_sequential = data
    weights, lines, is_stray, move_weights, move_targets = lattice
    line_count, noise_variance = len(line_centers), (model.noise_factor * scatter) ** 2
    buffer, correlations = np.zeros(TERM_COUNT), np.ones((2, TERM_COUNT))
    key_count = 2 * line_count * _BIN_COUNT  # by line, error bin and whether stray
    key_weights, best_weights = np.zeros(key_count), np.zeros(key_count)
    best_sources, key_slots = np.zeros(key_count, np.int64), np.zeros(key_count, np.int64)
    keys = np.zeros(key_count, np.int64)
    log_scale = 0.0
    for t in range(len(x)):
        previous_x, basis = x[max(t - 1, 0)], bases[t]
        drift_filter.fill_correlations(correlations, model, abs(x[t] - previous_x))
        saccade_z = (x[t] - previous_x - _MEAN_SACCADE_WORDS) / model.saccade_scale
        saccade_weight = compute_student_kernel(saccade_z**2) + model.long_saccade_weight
        if is_reentry[t]:
            saccade_weight = 1.0
        brevity = _REFERENCE_DURATION_S / min(max(duration_s[t], 0.03), 1.0)
        stray_factor = brevity**model.stray_exponent * (0.05 + 0.25 * saccade_weight)

        used_key_count = 0
        for source in range(_BEAM_WIDTH):
            if weights[t, source] == 0:
                break
            state, spans = states[t % 2, source], coverage[t % 2, source]
            last_line = lines[t, source]
            within = drift_filter.predict_error(state, basis, correlations[0], prior_variances)
            across = drift_filter.predict_error(state, basis, correlations[1], prior_variances)
            error_bin = math.floor(within[0] * _BINS_PER_LINE + 0.5) % _BIN_COUNT
            first_line = _find_first_candidate(line_centers, y[t] - within[0])
            for move in range(_MOVE_COUNT):
                line = first_line + move
                if move == _CANDIDATE_COUNT:
                    line = last_line
                    is_repeated = is_stray[t, source]
                    weight = model.stray_repeat_weight if is_repeated else model.stray_weight
                    weight *= stray_factor
                elif line < line_count:
                    mean, variance = within if line == last_line else across
                    variance += noise_variance
                    residual = y[t] - line_centers[line] - mean
                    weight = compute_student_kernel(residual**2 / variance) / math.sqrt(variance)
                    overshoot = max(0.0, line_edges[line, 0] - x[t], x[t] - line_edges[line, 1])
                    weight /= 1 + (overshoot / model.overshoot_scale) ** 2
                    if not spans[line] & _get_span_bit(line_edges, line, x[t]):
                        weight *= model.unread_weight
                    if is_sequential and _is_skipping_ahead(line_edges, spans, line):
                        weight *= model.skip_weight
                    if line == last_line or is_reentry[t]:
                        weight *= saccade_weight
                    elif t == 0:
                        weight /= model.first_line_weight
                    else:
                        weight *= _weigh_line_change(
                            line_edges, last_line, line, previous_x, x[t], model
                        )
                else:
                    continue
                key = 2 * (line * _BIN_COUNT + error_bin) + (move == _CANDIDATE_COUNT)
                move_weights[t, source, move], move_targets[t, source, move] = weight, key
                weight = max(weight * weights[t, source], 1e-300)
                if key_weights[key] == 0:
                    keys[used_key_count] = key
                    used_key_count += 1
                key_weights[key] += weight
                if weight > best_weights[key]:
                    best_weights[key], best_sources[key] = weight, source

        _sort_by_weight(keys, used_key_count, key_weights)
        max_weight = key_weights[keys[0]]
        log_scale += math.log(max_weight)
        for slot in range(used_key_count):
            key = keys[slot]
            weight, key_slots[key] = key_weights[key] / max_weight, -1
            key_weights[key] = best_weights[key] = 0
            if slot >= _BEAM_WIDTH or weight < _MIN_RELATIVE_WEIGHT:
                continue
            source, line = best_sources[key], key // (2 * _BIN_COUNT)
            key_slots[key], weights[t + 1, slot] = slot, weight
            lines[t + 1, slot], is_stray[t + 1, slot] = line, key % 2
            state, step = states[1 - t % 2, slot], correlations[int(line != lines[t, source])]
            drift_filter.advance_state(states[t % 2, source], step, prior_variances, state)
            for other_line in range(line_count):
                coverage[1 - t % 2, slot, other_line] = coverage[t % 2, source, other_line]
            if not is_stray[t + 1, slot]:
                coverage[1 - t % 2, slot, line] |= _get_span_bit(line_edges, line, x[t])
                error = y[t] - line_centers[line]
                drift_filter.observe_error(
                    state, basis, error, noise_variance, model.shift_factor, buffer
                )
        for source in range(_BEAM_WIDTH):
            for move in range(_MOVE_COUNT):
                move_targets[t, source, move] = key_slots[move_targets[t, source, move]]
    return log_scale


@compile_inlined_helper
def _get_span_bit(edges: FloatArray, line: int, x: float) -> int:
    position = max(0.0, min(x, edges[line, 1]) - edges[line, 0])
    return 1 << min(int(position / _SPAN_WORDS), 62)


@compile_inlined_helper
def _is_skipping_ahead(edges: FloatArray, spans: IndexArray, line: int) -> bool:
    """Return whether `line` is new, and the second half of the line before it was not read."""
    if line == 0 or spans[line]:
        return False
    middle = (edges[line - 1, 0] + edges[line - 1, 1]) / 2
    return spans[line - 1] < _get_span_bit(edges, line - 1, middle)


@compile_inlined_helper
def _find_first_candidate(line_centers: FloatArray, y: float) -> int:
    nearest = 0
    for line in range(1, len(line_centers)):
        if abs(line_centers[line] - y) < abs(line_centers[nearest] - y):
            nearest = line
    return max(0, min(nearest - _CANDIDATE_COUNT // 2, len(line_centers) - _CANDIDATE_COUNT))


@compile_inlined_helper
def _weigh_line_change(
    edges: FloatArray, source: int, target: int, source_x: float, target_x: float, model: LineModel
) -> float:
    """Return the weight of a move, which for a sweep falls with the text that it passes over."""
    weight = model.jump_weight / abs(target - source)
    if target == source + 1:
        distance = max(0.0, edges[source, 1] - source_x) + max(0.0, target_x - edges[target, 0])
        weight += model.sweep_weight * compute_student_kernel((distance / model.sweep_scale) ** 2)
    elif target == source - 1:
        distance = max(0.0, edges[target, 1] - target_x) + max(0.0, source_x - edges[source, 0])
        squared_z = (distance / model.sweep_scale) ** 2
        weight += model.reverse_sweep_weight * compute_student_kernel(squared_z)
    return weight


@compile_inlined_helper
def _sort_by_weight(keys: IndexArray, key_count: int, key_weights: FloatArray) -> None:
    """Sort the first few `keys` in place, heaviest first. `argsort` would allocate."""
    for end in range(1, key_count):
        key, index = keys[end], end
        while index and key_weights[keys[index - 1]] < key_weights[key]:
            keys[index] = keys[index - 1]
            index -= 1
        keys[index] = key


@compile_cached
def _smooth_lattice(lattice: _Lattice, backward: FloatArray, posteriors: FloatArray) -> None:
    """Fill `posteriors` by the backward algorithm, which starts from the last row of `backward`."""
    weights, lines, is_stray, move_weights, move_targets = lattice
    for t in range(len(posteriors) - 1, -1, -1):
        total = 0.0
        for slot in range(_BEAM_WIDTH):
            total += weights[t + 1, slot] * backward[t + 1, slot]
        for slot in range(_BEAM_WIDTH):
            column = -1 if is_stray[t + 1, slot] else lines[t + 1, slot]
            posteriors[t, column] += weights[t + 1, slot] * backward[t + 1, slot] / total
            for move in range(_MOVE_COUNT):
                weight, target = move_weights[t, slot, move], move_targets[t, slot, move]
                if weight > 0 and target >= 0:
                    backward[t, slot] += weight * backward[t + 1, target] / total
