"""Positive values whose logarithm is normal (van der Linden, 2007), or a mixture of two normals.

    e = ln T - predictor ~ (1 - w) N(0, sigma^2) + w N(0, (kappa sigma)^2),    w = 0.1

The item parameters are sigma and the tail ratio kappa, which is 1 without heavy tails.
"""

import numpy as np
import pandas as pd
from scipy import special

from modeling.array_types import Matrix, Tensor
from modeling.data.column_values import parse_log_durations
from modeling.joint.backend.deferred_jit import compile_inline, compute_normal_tail, exp, log
from modeling.joint.families.base import (
    CensorableFamily,
    ChannelDesign,
    ChannelEstimates,
    FamilyKernel,
    KernelInput,
    KernelResult,
    Parameters,
    ParameterScaling,
    ResidualSource,
    compute_chi_square_p_values,
)
from modeling.joint.reparameterization.two_way_tables import (
    TwoWayTable,
    estimate_residual_variance,
    fit_two_way_table,
)

TAIL_WEIGHT = 0.1
CENSORED_EXCESS = 0.3  # About the mean by which a censored log time exceeds its bound.
_LOG_SQRT_TWO_PI = 0.5 * np.log(2 * np.pi)
_PEAK_DENSITY = np.exp(-_LOG_SQRT_TWO_PI)
_MIN_KURTOSIS_Z = 2.0
_EM_STEP_COUNT = 10
_MAX_SPARSE_SHARE = 0.5  # Of observed cells. Above it, gathering them saves no time.


@compile_inline
def _accumulate_block(block: KernelInput) -> KernelResult:
    is_normal = block.parameters[1] == 1
    total, gradient = _accumulate_normal(block) if is_normal else _accumulate_mixture(block)
    if len(block.censoring_bounds):
        censored_total, censored_gradient = _accumulate_censored(block)
        total, gradient = total + censored_total, gradient + censored_gradient
    return KernelResult(total, gradient)


@compile_inline
def _accumulate_normal(block: KernelInput) -> tuple[float, float]:
    values, persons, person_gradient = block.values, block.person_effects, block.person_gradient
    sd = block.parameters[0]
    precision = 1 / (sd * sd)
    observed_count = squares = item_gradient = 0.0
    for j in range(len(values)):
        residual = values[j] - block.item_effect - persons[j]
        observed_count += 0.0 if np.isnan(residual) else 1.0
        residual = 0.0 if np.isnan(residual) else residual
        squares += residual * residual
        item_gradient += precision * residual
        person_gradient[j] += precision * residual
    block.parameter_gradient[0] += (squares * precision - observed_count) / sd
    return -observed_count * log(sd) - 0.5 * squares * precision, item_gradient


@compile_inline
def _accumulate_mixture(block: KernelInput) -> tuple[float, float]:
    """Gather the observed cells if most are missing, since each cell costs an exponential."""
    values, persons, person_gradient = block.values, block.person_effects, block.person_gradient
    terms, indices, size = block.second_scratch, block.person_terms, 0
    is_sparse = block.item_data[0] < _MAX_SPARSE_SHARE
    if is_sparse:
        for j in range(len(values)):  # Without a branch, which could not be predicted.
            indices[size] = j
            size += 0 if np.isnan(values[j]) else 1
        for k in range(size):
            terms[k] = values[int(indices[k])] - persons[int(indices[k])]
    else:
        size = len(values)
        for j in range(len(values)):
            terms[j] = values[j] - persons[j]
    result = _differentiate_mixture(block, terms[:size])
    if is_sparse:
        for k in range(size):
            person_gradient[int(indices[k])] += terms[k]
    else:
        for j in range(len(values)):
            person_gradient[j] += terms[j]
    return result


@compile_inline
def _differentiate_mixture(block: KernelInput, terms: Matrix) -> tuple[float, float]:
    """Replace `terms`, the log times less the person effects, with the gradients by those effects.

    The wide component's exponential is factored out, so that the remaining sum cannot underflow.
    """
    sd, ratio, factors = block.parameters[0], block.parameters[1], block.scratch[: len(terms)]
    inverse_sd, k, wide = 1 / sd, 1 / (ratio * ratio), TAIL_WEIGHT / ratio
    for j in range(len(terms)):
        z = (terms[j] - block.item_effect) * inverse_sd
        factor = (1 - TAIL_WEIGHT) * exp(0.5 * (k - 1) * z * z) + wide
        factors[j] = 1.0 if np.isnan(z) else factor
    observed_count = squares = wide_squares = wide_count = item_gradient = 0.0
    for j in range(len(terms)):
        z = (terms[j] - block.item_effect) * inverse_sd
        is_observed = 0.0 if np.isnan(z) else 1.0
        z = 0.0 if np.isnan(z) else z
        responsibility = is_observed * wide / factors[j]
        gradient = (1 + (k - 1) * responsibility) * z * inverse_sd
        observed_count += is_observed
        squares += z * z
        wide_count += responsibility
        wide_squares += responsibility * z * z
        item_gradient += gradient
        terms[j] = gradient
    block.parameter_gradient[0] += (squares + (k - 1) * wide_squares - observed_count) / sd
    block.parameter_gradient[1] += (k * wide_squares - wide_count) / ratio
    return _sum_logs(factors) - observed_count * log(sd) - 0.5 * k * squares, item_gradient


@compile_inline
def _sum_logs(factors: Matrix) -> float:
    """Return the sum of the logarithms, with one logarithm for every four `factors`."""
    size, total, remainder = len(factors) // 4, 0.0, 1.0
    second, third, fourth = factors[size:], factors[2 * size :], factors[3 * size :]
    for j in range(size):
        total += log(factors[j] * second[j] * third[j] * fourth[j])
    for j in range(4 * size, len(factors)):
        remainder *= factors[j]
    return total + log(remainder)


@compile_inline
def _accumulate_censored(block: KernelInput) -> tuple[float, float]:
    """Gather the cells first and scatter their gradients last, so that the main loop vectorizes."""
    persons, bounds = block.censored_persons, block.censoring_bounds
    inverse_sd, inverse_ratio = 1 / block.parameters[0], 1 / block.parameters[1]
    scores, hazards = block.scratch, block.second_scratch
    for k in range(len(bounds)):
        predictor = block.item_effect + block.person_effects[int(persons[k])]
        scores[k] = (bounds[k] - predictor) * inverse_sd
    total = sd_gradient = ratio_gradient = item_gradient = 0.0
    for k in range(len(bounds)):
        z = scores[k]
        narrow_tail, narrow = compute_normal_tail(z)
        wide_tail, wide = compute_normal_tail(z * inverse_ratio)
        survival = (1 - TAIL_WEIGHT) * narrow_tail + TAIL_WEIGHT * wide_tail
        scale = _PEAK_DENSITY / survival
        wide_hazard = TAIL_WEIGHT * inverse_ratio * wide * scale
        hazard = (1 - TAIL_WEIGHT) * narrow * scale + wide_hazard
        total += log(survival)
        sd_gradient += hazard * z
        ratio_gradient += wide_hazard * z
        hazards[k] = hazard * inverse_sd
    for k in range(len(bounds)):
        block.person_gradient[int(persons[k])] += hazards[k]
        item_gradient += hazards[k]
    block.parameter_gradient[0] += sd_gradient * inverse_sd
    block.parameter_gradient[1] += ratio_gradient * inverse_ratio
    return total, item_gradient


def _fit_table(values: Matrix, testlets: Matrix) -> tuple[TwoWayTable, Matrix]:
    """Return the table of least squares, and the (items, 1) residual variances."""
    is_observed, variance = np.isfinite(values), np.full((len(values), 1), 0.25)
    table = fit_two_way_table(values, is_observed / variance, 1.0, testlets)
    for _ in range(2):
        variance = estimate_residual_variance(table)
        table = fit_two_way_table(values, is_observed / variance, 1.0, testlets)
    return table, variance


def detect_heavy_tails(values: Matrix, bounds: Matrix | float, testlets: Matrix) -> bool:
    """Return whether the residuals of (items, persons) `values` have a clear excess kurtosis.

    A cell that is censored at one of `bounds` has the moments that a normal residual would have.
    """
    imputed = np.fmax(values, bounds + CENSORED_EXCESS)
    table, variance = _fit_table(imputed, testlets)
    z = (np.fmax(values, bounds) - table.fitted) / np.sqrt(variance)
    z, is_censored = z[np.isfinite(imputed)], np.isnan(values)[np.isfinite(imputed)]
    z /= max(z.std(), 1e-6)
    hazard = np.exp(-(z**2) / 2 - _LOG_SQRT_TWO_PI - special.log_ndtr(-z))
    second = np.where(is_censored, 1 + z * hazard, z**2).mean()
    fourth = np.where(is_censored, 3 + (z**3 + 3 * z) * hazard, z**4).mean()
    return bool((fourth / max(second**2, 1e-12) - 3) * np.sqrt(len(z) / 24) > _MIN_KURTOSIS_Z)


def _estimate_mixture(squares: Matrix, variance: Matrix) -> tuple[Matrix, Matrix]:
    """Return each item's sigma^2 and kappa by EM, from squared residuals of mean `variance`."""
    is_observed = np.isfinite(squares)
    squares = np.nan_to_num(squares)
    count = is_observed.sum(axis=1, keepdims=True)
    squares *= variance * count / (squares.sum(axis=1, keepdims=True) + 1e-12)
    narrow, ratio = variance / 2, np.full_like(variance, 2.5)
    for _ in range(_EM_STEP_COUNT):
        odds = (1 / TAIL_WEIGHT - 1) * ratio * np.exp(squares * (ratio**-2 - 1) / (2 * narrow))
        wide = is_observed / (1 + odds)
        wide_count, wide_sum = (m.sum(axis=1, keepdims=True) for m in (wide, wide * squares))
        narrow_sum = squares.sum(axis=1, keepdims=True) - wide_sum
        narrow = (narrow_sum + variance) / (count - wide_count + 1)
        ratio = np.sqrt(np.maximum((wide_sum / narrow + 4) / (wide_count + 1), 1.5))
    return narrow, ratio


class Lognormal(ResidualSource, CensorableFamily):
    name = "lognormal"
    kernel = FamilyKernel(_accumulate_block)
    parameter_count = 2

    def parse_values(self, column: pd.Series) -> pd.Series:
        return parse_log_durations(column)

    def format_values(self, values: Matrix) -> np.ndarray:
        return np.exp(values)

    def compute_item_data(self, values: Matrix) -> Matrix:
        """Return each item's share of observed cells."""
        return np.isfinite(values).mean(axis=1, keepdims=True)

    def estimate_initial_values(self, values: Matrix, design: ChannelDesign) -> ChannelEstimates:
        table, variance = _fit_table(values, design.testlets)
        count = np.isfinite(values).sum(axis=1, keepdims=True)
        zeros, ones = np.zeros_like(variance), np.ones_like(variance)
        tail = zeros, ones, zeros, ones  # A unit of 0 leaves the coordinate to its prior alone.
        if design.has_heavy_tails:
            variance, ratio = _estimate_mixture((values - table.fitted) ** 2, variance)
            tail = np.log(ratio - 1), 1 / np.sqrt(1 + count / 20 * (1 - 1 / ratio) ** 2), ones, ones
            table = _reweight_table(table, np.sqrt(variance), ratio, design.testlets)
        sd = np.log(variance) / 2, 1 / np.sqrt(2 * count + 2), ones, zeros
        rows = (np.hstack(pair).reshape(1, -1) for pair in zip(sd, tail, strict=True))
        return ChannelEstimates(table, ParameterScaling(*rows), residual_variance=variance)

    def build_parameters(
        self, unconstrained: Tensor, scaling: ParameterScaling[Tensor], is_paper: bool
    ) -> tuple[Tensor, Tensor]:
        """Map ln sigma to sigma ~ HalfNormal(1), or in the paper 1 / sigma^2 ~ Gamma(1, 1).

        The prior of the tail ratio is ln(kappa - 1) ~ N(0, 1).
        """
        import pymc as pm
        import pytensor.tensor as pt

        value, is_ratio = pt.exp(unconstrained), scaling.index
        if is_paper:
            log_precision = -2 * unconstrained
            sd_prior = pm.logp(pm.Gamma.dist(1, 1), pt.exp(log_precision)) + log_precision
        else:
            sd_prior = pm.logp(pm.HalfNormal.dist(1), value) + unconstrained
        ratio_prior = pm.logp(pm.Normal.dist(0, 1), unconstrained)
        return is_ratio + scaling.unit * value, pt.switch(is_ratio, ratio_prior, sd_prior)

    def restore_parameters(self, reported: Parameters) -> Parameters:
        """Supply the tail ratio of 1 that a fit without heavy tails does not report."""
        return reported if len(reported) > 1 else [reported[0], np.ones_like(reported[0])]

    def compute_log_density(
        self, values: Matrix, predictor: Matrix, parameters: Parameters
    ) -> Matrix:
        (sd, ratio), residuals = parameters, values - predictor
        exponent, constant = residuals * residuals * (-0.5 / sd**2), np.log(sd) + _LOG_SQRT_TWO_PI
        if np.all(ratio == 1):
            return exponent - constant
        wide = exponent / ratio**2
        factor = (1 - TAIL_WEIGHT) * np.exp(exponent - wide) + TAIL_WEIGHT / ratio
        return wide + np.log(factor) - constant

    def compute_log_survival(
        self, bounds: Matrix, predictor: Matrix, parameters: Parameters
    ) -> Matrix:
        sd, ratio = parameters
        z = (predictor - bounds) / sd
        narrow, wide = special.log_ndtr(z), special.log_ndtr(z / ratio)
        return np.logaddexp(narrow + np.log(1 - TAIL_WEIGHT), wide + np.log(TAIL_WEIGHT))

    def compute_moments(self, predictor: Matrix, parameters: Parameters) -> tuple[Matrix, Matrix]:
        sd, ratio = parameters
        return predictor, sd**2 * (1 + TAIL_WEIGHT * (ratio**2 - 1))

    def compute_information(self, predictor: Matrix, parameters: Parameters) -> Matrix:
        sd, ratio = parameters
        return _compute_efficiency(ratio) / sd**2 + np.zeros_like(predictor)

    def compute_fit_p_values(
        self, values: Matrix, predictor: Matrix, parameters: Parameters, slopes: Matrix
    ) -> Matrix:
        sd, ratio = parameters
        z = (values - predictor) / sd
        return compute_chi_square_p_values(
            (1 - TAIL_WEIGHT) * special.ndtr(z) + TAIL_WEIGHT * special.ndtr(z / ratio)
        )

    def draw_values(
        self, predictor: Matrix, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        sd, ratio = parameters
        noise = rng.standard_normal(predictor.shape)
        if np.any(ratio != 1):
            noise *= np.where(rng.random(predictor.shape) < TAIL_WEIGHT, ratio, 1)
        return predictor + sd * noise


def _compute_weights(z: Matrix, ratio: Matrix) -> Matrix:
    """Return the expected precision of a residual z = e / sigma, relative to 1 / sigma^2."""
    odds = (1 / TAIL_WEIGHT - 1) * ratio * np.exp(z**2 * (ratio**-2.0 - 1) / 2)
    return 1 - (1 - ratio**-2.0) / (1 + odds)


def _compute_efficiency(ratio: Matrix) -> Matrix:
    """Return the Fisher information on the location at sigma = 1, by quadrature per component."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(32)
    ratio = np.asarray(ratio)[..., None]
    narrow, wide = (
        (z * _compute_weights(z, ratio)) ** 2 @ weights * _PEAK_DENSITY
        for z in (nodes, nodes * ratio)
    )
    return (1 - TAIL_WEIGHT) * narrow + TAIL_WEIGHT * wide


def _reweight_table(table: TwoWayTable, sd: Matrix, ratio: Matrix, testlets: Matrix) -> TwoWayTable:
    """Return `table` after a step of Fisher scoring, in which outliers have little influence."""
    residuals, efficiency = table.values - table.fitted, _compute_efficiency(ratio)
    working = table.fitted + residuals * _compute_weights(residuals / sd, ratio) / efficiency
    return fit_two_way_table(working, (table.weights > 0) * efficiency / sd**2, 1.0, testlets)
