"""The contract that every registered family fulfills."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from gazescore_core.errors import GazescoreError
from modeling.data.observations import Observations
from modeling.joint.backend.kernel_arguments import KernelParameters, build_kernel_data
from modeling.joint.backend.records import flatten_record, map_leaves
from modeling.joint.channels import CHANNELS
from modeling.joint.families.base import CensorableFamily, ChannelDesign, CouplingTarget
from modeling.joint.families.registry import FAMILIES, FAMILIES_WITH_PARAMETERS
from modeling.joint.passages import Passages


class NormalMixture:
    """The part of a frozen SciPy distribution's interface that the tests use."""

    dist = stats.norm

    def __init__(self, mean, sd, ratio):
        self.narrow, self.wide = stats.norm(mean, sd), stats.norm(mean, sd * ratio)

    def logpdf(self, x):
        return np.log(0.9 * self.narrow.pdf(x) + 0.1 * self.wide.pdf(x))

    def logsf(self, x):
        return np.log(0.9 * self.narrow.sf(x) + 0.1 * self.wide.sf(x))

    def stats(self, _moments):
        return self.narrow.mean(), 0.9 * self.narrow.var() + 0.1 * self.wide.var()


# By family: SciPy's distribution of the modeled value, given the predictor and item parameters.
REFERENCE_DISTRIBUTIONS = {
    "bernoulli": lambda x: stats.bernoulli(special.expit(x)),
    "lognormal": NormalMixture,
    "negative_binomial": lambda x, a: stats.nbinom(1 / a, 1 / (1 + a * np.exp(x))),
}
ITEM_COUNT, PERSON_COUNT = 10, 21  # Neither is a multiple of a vector's length.
GROUP = np.repeat([0, 1], [12, 9])
PASSAGE_LABELS = "A", "B", "", "A", "A", "B", "", "B", "B", ""
COUPLING_TARGETS = [name for name, f in FAMILIES.items() if isinstance(f, CouplingTarget)]


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


def draw_arguments(family, seed=0):
    """Return (items, persons) values and predictors, and (items, 1) parameters."""
    rng = np.random.default_rng(seed)
    predictor = rng.normal(1.5, 1, (ITEM_COUNT, PERSON_COUNT))
    parameters = rng.uniform(0.2, 0.6, (family.parameter_count, ITEM_COUNT, 1))
    return family.draw_values(predictor, parameters, rng).astype(float), predictor, parameters


@dataclass
class KernelCase:
    """Channels of one family with two groups and missing values, and a point to evaluate.

    If `is_composed`, the first channel has slopes, and all have testlet effects.
    """

    family: object
    channel_count: int = 1
    is_composed: bool = False

    def __post_init__(self):
        rng = np.random.default_rng(1)
        channels = [
            replace(CHANNELS[0], name=f"channel_{row}", family=self.family)
            for row in range(self.channel_count)
        ]
        self.values = np.array([draw_arguments(self.family, s)[0] for s in range(len(channels))])
        self.bounds = np.where(rng.random(self.values.shape) < 0.1, self.values, np.nan)
        self.values[np.isfinite(self.bounds)] = np.nan
        self.exposure = rng.uniform(0.5, 1, (ITEM_COUNT, PERSON_COUNT))
        self.passages = Passages.from_labels([label * self.is_composed for label in PASSAGE_LABELS])
        names = [channel.name for channel in channels]
        values, bounds = (dict(zip(names, m, strict=True)) for m in (self.values, self.bounds))
        bounds = bounds if isinstance(self.family, CensorableFamily) else {}
        model_data = SimpleNamespace(
            channels=channels,
            observed=Observations(
                [],
                list(PASSAGE_LABELS),
                values,
                self.exposure,
                np.zeros(self.exposure.shape, bool),
                bounds,
            ),
            exposure=self.exposure,
            item_group=GROUP,
            passages=self.passages,
            slope_channels=channels[: self.is_composed],
            residual_targets=[],
            coupling=None,
        )
        self.data = map_leaves(
            lambda _, m: np.ascontiguousarray(m, float), build_kernel_data(model_data)
        )

    def draw_point(self, seed):
        rng, rows = np.random.default_rng(seed), self.channel_count
        size = rows * ITEM_COUNT * self.family.parameter_count
        return KernelParameters(
            persons=rng.normal(0, 0.5, (rows, PERSON_COUNT)),
            items=rng.normal(1.5, 0.5, (rows, ITEM_COUNT)),
            differences=rng.normal(0, 0.3, (rows, 2 * ITEM_COUNT)),
            slopes=rng.uniform(-0.5, 2, (rows, ITEM_COUNT * self.is_composed)),
            testlets=rng.normal(0, 0.3, (rows * len(self.passages.names), PERSON_COUNT)),
            coupling=np.empty((1, 0)),
            latent=np.empty((1, 0)),
            item_parameters={
                other.name: rng.uniform(0.4, 0.8, (1, size * (other is self.family)))
                for other in FAMILIES_WITH_PARAMETERS
            },
        )

    def run_kernel(self, point):
        """Return the log density, and pairs of each argument and its gradient."""
        from modeling.joint.backend.likelihood_kernel import compute_log_likelihood

        arguments = flatten_record(point).values()
        value, *gradients = compute_log_likelihood(*arguments, *flatten_record(self.data).values())
        return value.item(), zip(arguments, gradients, strict=True)

    def compute_numpy_density(self, point):
        family, shape = self.family, (self.channel_count, ITEM_COUNT)
        differences = point.differences.reshape(*shape, 2)[..., GROUP]
        predictor = point.items[:, :, None] + differences + point.persons[:, None]
        if self.is_composed:
            predictor[0] += (point.slopes[0, :, None] - 1) * point.persons[0]
            predictor += self.passages.indicators.T @ point.testlets.reshape(
                shape[0], -1, PERSON_COUNT
            )
        predictor += np.log(self.exposure) * family.uses_exposure
        row = point.item_parameters.get(family.name, np.empty(0))
        parameters = np.moveaxis(row.reshape(*shape, 1, family.parameter_count), -1, 0)
        terms = [family.compute_log_density(self.values, predictor, parameters)]
        if isinstance(family, CensorableFamily):
            bounds = np.nan_to_num(self.bounds)
            terms.append(family.compute_log_survival(bounds, predictor, parameters) * (bounds != 0))
        return np.nansum(terms)


KERNEL_CASES = {
    **{name: (family,) for name, family in FAMILIES.items()},
    **{f"{name}-two_channels": (family, 2) for name, family in FAMILIES.items()},
    **{f"{name}-composed": (family, 2, True) for name, family in FAMILIES.items()},
}


@pytest.fixture(params=KERNEL_CASES)
def kernel_case(request):
    return KernelCase(*KERNEL_CASES[request.param])


@pytest.mark.slow
def test_kernel_density_matches_numpy_density_up_to_a_constant(kernel_case):
    offsets = [
        kernel_case.run_kernel(point)[0] - kernel_case.compute_numpy_density(point)
        for point in map(kernel_case.draw_point, range(4))
    ]
    assert np.ptp(offsets) < 1e-9


@pytest.mark.slow
def test_kernel_gradient_matches_finite_differences(kernel_case):
    point, step = kernel_case.draw_point(0), 1e-5
    for argument, gradient in kernel_case.run_kernel(point)[1]:
        for index in np.ndindex(argument.shape):
            argument[index] += step
            upper = kernel_case.run_kernel(point)[0]
            argument[index] -= 2 * step
            lower = kernel_case.run_kernel(point)[0]
            argument[index] += step
            assert gradient[index] == pytest.approx((upper - lower) / (2 * step), 1e-6, 1e-6)


def test_log_density_matches_scipy(family):
    values, predictor, parameters = draw_arguments(family)
    reference = REFERENCE_DISTRIBUTIONS[family.name](predictor, *parameters)
    expected = (reference.logpdf if hasattr(reference.dist, "pdf") else reference.logpmf)(values)
    actual = family.compute_log_density(values, predictor, parameters)
    np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    "name", [n for n, f in FAMILIES.items() if isinstance(f, CensorableFamily)]
)
def test_log_survival_matches_scipy(name):
    bounds, predictor, parameters = draw_arguments(FAMILIES[name])
    expected = REFERENCE_DISTRIBUTIONS[name](predictor, *parameters).logsf(bounds)
    np.testing.assert_allclose(
        FAMILIES[name].compute_log_survival(bounds, predictor, parameters), expected, 1e-10, 1e-12
    )


def test_information_is_the_variance_of_the_score(family):
    predictor, parameters = np.full(200_000, 0.7), np.array([0.4, 2.5])[: family.parameter_count]
    values = family.draw_values(predictor, parameters, np.random.default_rng(0))
    lower, upper = (
        family.compute_log_density(values, predictor + h, parameters) for h in (-1e-5, 1e-5)
    )
    actual = family.compute_information(predictor[:1], parameters).item()
    assert actual == pytest.approx(np.var((upper - lower) / 2e-5), rel=0.02)


def test_person_fit_rejects_erratic_values_and_few_others(family):
    rng, parameters = np.random.default_rng(0), np.array([0.1, 2.5])[: family.parameter_count]
    predictor = np.tile(np.linspace(-2, 4, 40), (2000, 1))
    values = family.draw_values(predictor, parameters, rng).astype(float)
    p_values, erratic = (
        family.compute_fit_p_values(v, predictor, parameters, np.ones(40))
        for v in (values, values[:, ::-1])
    )
    assert np.mean(p_values < 0.05) < 0.08 and np.mean(erratic < 0.01) > 0.95


def test_moments_match_scipy(family):
    _, predictor, parameters = draw_arguments(family)
    expected = REFERENCE_DISTRIBUTIONS[family.name](predictor, *parameters).stats("mv")
    actual = np.broadcast_arrays(*family.compute_moments(predictor, parameters))
    np.testing.assert_allclose(actual, expected, rtol=1e-10)


def test_draws_match_moments(family):
    predictor = np.repeat([[-1.0], [0.5], [2.0]], 100_000, axis=1)
    parameters = np.full((family.parameter_count, 1, 1), 0.4)
    values = family.draw_values(predictor, parameters, np.random.default_rng(0))
    mean, variance = family.compute_moments(predictor, parameters)
    residuals = (values - mean) / np.sqrt(variance)
    np.testing.assert_allclose(residuals.mean(axis=1), 0, atol=0.015)
    np.testing.assert_allclose(residuals.var(axis=1), 1, atol=0.04)


def test_formatted_values_are_parsed_back(family):
    values = np.r_[draw_arguments(family)[0].ravel(), np.nan]
    parsed = family.parse_values(pd.Series(family.format_values(values), name="column"))
    np.testing.assert_allclose(parsed, values, atol=1e-12)


def test_invalid_value_is_rejected_with_its_row(family):
    with pytest.raises(GazescoreError) as raised:
        family.parse_values(pd.Series([1, -1.5], index=[2, 3], name="column"))
    assert (raised.value.parameter, raised.value.value, raised.value.row) == ("column", -1.5, 3)


def test_reported_parameters_are_restored(family):
    rng = np.random.default_rng(0)
    parameters = rng.uniform(0.2, 0.6, (family.parameter_count, 2, 3, ITEM_COUNT))
    locations, traits = rng.normal(size=(2, 3, ITEM_COUNT)), rng.normal(size=(2, 3, PERSON_COUNT))
    reported = family.report_parameters(parameters, locations, traits, 0.0)
    restored = family.restore_parameters(reported[: family.parameter_count])
    np.testing.assert_allclose(np.reshape(restored, parameters.shape), parameters)


def test_initial_estimates_follow_true_effects_despite_missing_values(family):
    rng = np.random.default_rng(0)
    items, persons = rng.normal(0.5, 1, (40, 1)), rng.normal(0, 1, (1, 200))
    values = family.draw_values(items + persons, [0.3] * family.parameter_count, rng).astype(float)
    values[rng.random(values.shape) < 0.1] = np.nan
    estimates = family.estimate_initial_values(
        values, ChannelDesign(np.ones_like(values), np.empty((0, 40)))
    )
    assert np.corrcoef(estimates.table.item_effects.T, items.T)[0, 1] > 0.95
    assert np.corrcoef(estimates.table.person_effects, persons)[0, 1] > 0.85
    for row in vars(estimates.scaling).values():
        assert row.shape == (1, 40 * family.parameter_count) and np.isfinite(row).all()


@pytest.mark.parametrize("name", COUPLING_TARGETS)
def test_derivatives_match_finite_differences(name):
    family, step = FAMILIES[name], 1e-4
    values, predictor, parameters = draw_arguments(family)
    lower, center, upper = (
        family.compute_log_density(values, predictor + shift, parameters)
        for shift in (-step, 0, step)
    )
    expected = (upper - lower) / (2 * step), (2 * center - upper - lower) / step**2
    actual = family.differentiate_log_density(values, predictor, parameters)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("name", COUPLING_TARGETS)
def test_marginal_moments_match_numerical_integration(name):
    family, errors = FAMILIES[name], np.linspace(-6, 6, 2001)
    parameters, weights = [0.3] * family.parameter_count, stats.norm.pdf(errors, 0, 0.5)
    means, variances = family.compute_moments(1 + errors, parameters)
    mean, square = integrate.trapezoid(weights * [means, variances + means**2], errors)
    actual = family.compute_marginal_moments(1.0, parameters, 0.5)
    np.testing.assert_allclose(actual, [mean, square - mean**2], rtol=1e-8)
