"""The compiled model against the same model written with PyMC's and SciPy's densities."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.linalg import helmert

from modeling.joint.backend import vector_math
from modeling.joint.backend.compiled_model import CompiledModel, precondition_model
from modeling.joint.channels import sort_for_sampler
from modeling.joint.model_inputs import build_model_inputs
from modeling.joint.preparation import prepare_model_data
from modeling.joint.specification import ModelOptions

pytestmark = pytest.mark.slow

ALL_COLUMNS = "correct", "rt", "fixations"
# By name: the options, and the dataset's columns beside those of persons and items.
VARIANTS = {
    "default": ({}, ALL_COLUMNS),
    "paper": ({"preset": "paper"}, ALL_COLUMNS),
    "censored": ({"time_dependence": True}, (*ALL_COLUMNS, "censored_s")),
    "no_counts": ({}, ("correct", "rt")),
    "counts_alone": ({}, ("fixations",)),
    "responses_in_passages": ({}, ("correct", "passage")),
    "anchors": ({"group": "school", "covariates": ("age",), "anchors": ("x",)}, ALL_COLUMNS),
    "everything": (
        {"group": "school", "dif": True, "time_slopes": True, "time_dependence": True},
        (*ALL_COLUMNS, "censored_s", "passage"),
    ),
}
# By channel: the prior SDs of the traits, the item effects and the coefficients, and so on.
TRAIT_SD_SCALES = {"times": 0.5, "counts": 0.5, "responses": 1.5}
ITEM_SD_SCALES = COEFFICIENT_SDS = {"times": 1, "counts": 1, "responses": 2}
ITEM_MEANS = {"times": 3.5, "counts": 4, "responses": 0}
DIFFERENCE_SCALES = {"times": 0.15, "counts": 0.15, "responses": 0.5}


@pytest.fixture(scope="module", params=VARIANTS)
def model_and_data(request):
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(
        [list("abcdef"), list("rstuvwxyz")], names=["person", "item"]
    )
    dataset = cells.to_frame(index=False).assign(
        correct=rng.integers(0, 2, 54),
        rt=rng.lognormal(3, 0.5, 54),
        fixations=rng.choice([0, 3, 10, 11, 40, 40, 170], 54),
        tracked=rng.uniform(0.6, 1, 54),
        school=np.repeat(list("ABCABA"), 9),
        age=np.repeat([20, 31, 25, 48, 22, 19], 9),
        passage=np.tile(["P", "Q", "P", "", "Q", "Q", "", "P", ""], 6),
    )
    censored = [5, 30, 31, 39]
    missing_times = [1, 14, 22, 13, 49]  # With a censored cell, item v lacks most of its times.
    for name, rows in {"correct": [0], "rt": missing_times, "fixations": [2]}.items():
        dataset[name] = dataset[name].mask(dataset.index.isin(rows + censored))
    dataset["censored_s"] = pd.Series([10.0, 25, 40, 300], censored)
    options, columns = VARIANTS[request.param]
    dataset = dataset[["person", "item", "tracked", "school", "age", *columns]].drop(26)
    model_data = prepare_model_data(dataset, ModelOptions(**options, exclude_outliers=False))
    model_data = replace(model_data, has_heavy_tails="censored_s" in columns)
    inputs = build_model_inputs(model_data)
    precondition_model(inputs)
    return CompiledModel(inputs), model_data


def list_by_row(model_data, values):
    """Return `values`, which are by channel name, as a column in the order of the results."""
    return np.array([[values[channel.name]] for channel in sort_for_sampler(model_data.channels)])


def compute_parameters(model, model_data, position):
    """Return the results, the linear predictors, and the parameters on their priors' scales."""
    row = np.zeros((1, max(model.size, model.result_size)))
    row[0, : model.size] = position
    model.convert_to_results(row)
    results, observed = model.split_results(row[0]), model_data.observed
    is_paper, channels = model_data.options.is_paper, sort_for_sampler(model_data.channels)
    names = "persons", "items", "item_mean", "coupling"
    parameters = {name: getattr(results, name) for name in names}
    triangle = np.tril_indices(len(results.items))
    for name, factor in ("person", results.person_factor), ("item", results.item_factor):
        parameters[name] = (factor @ factor.T if is_paper else factor)[triangle]
    sd, ratio = results.item_parameters["lognormal"].reshape(-1, 2).T
    a = results.item_parameters["negative_binomial"][0]
    parameters |= {"sd": sd**-2, "s": 1 / a} if is_paper else {"sd": sd, "s": a**0.5}
    unused_ratios = position[model.free_slices["item_parameters_lognormal"]][1::2]
    parameters["ratio"] = np.log(ratio - 1) if model_data.has_heavy_tails else unused_ratios

    main_effects = predictors = results.items[:, :, None] + results.persons[:, None, :]
    if (terms := results.extension) is not None:
        differences = terms.differences.reshape(*results.items.shape, -1)
        main_effects = main_effects + differences[:, :, model_data.item_group]
        predictors = main_effects + (terms.slopes[:, :, None] - 1) * results.persons[:, None]
        testlets = terms.testlets.reshape(len(channels), -1, len(observed.persons))
        predictors += model_data.passages.indicators.T @ testlets
        is_free = (model_data.block_cell_counts > 0) & model_data.can_differ[:, None]
        is_free[:, 0] = False
        slopes = terms.slopes[[channel in model_data.slope_channels for channel in channels]]
        np.testing.assert_allclose(differences.sum(axis=2), 0, atol=1e-12)
        np.testing.assert_allclose(terms.slopes.mean(axis=1), 1)
        parameters |= {
            "coefficients": terms.coefficients,
            "differences": differences[:, is_free],
            "difference_scales": position[model.free_slices["extension_difference_scales"]],
            "scales": np.log(terms.scales[:, 1:]),
            "slope_scales": position[model.free_slices["extension_slope_scales"]],
            "slopes": slopes[:, 1:],
            "testlet_sds": terms.testlet_sds,
            "testlets": terms.testlets,
        }
    predictors = {channel.name: p.copy() for channel, p in zip(channels, predictors, strict=True)}
    for channel, coefficient in zip(model_data.residual_targets, results.coupling[0], strict=True):
        predictors[channel.name] += coefficient * np.nan_to_num(observed.log_time - main_effects[0])
    if model_data.coupling:
        cells = item, _ = np.nonzero(np.isnan(observed.log_time) & (observed.count >= 0))
        gamma, count = results.coupling[0, 0], observed.count[cells] + 0.5
        working_residual = np.log(count / observed.exposure[cells]) - predictors["counts"][cells]
        k = 1 / (1 / count + a[item])
        precision = sd[item] ** -2 + gamma**2 * k
        free = position[model.free_slices["latent"]]  # In the order of the items, then the persons.
        parameters["latent"] = gamma * k * working_residual / precision + free / precision**0.5
        predictors["counts"][cells] += gamma * parameters["latent"]
    return results, predictors, parameters


def compute_reference_likelihood(model_data, results, predictors, parameters):
    observed, terms = model_data.observed, []
    if "responses" in predictors:
        terms.append(
            stats.bernoulli.logpmf(observed.correct, special.expit(predictors["responses"]))
        )
    if "times" in predictors:
        sd, ratio = results.item_parameters["lognormal"].reshape(-1, 2, 1).swapaxes(0, 1)
        narrow, wide = (stats.norm(predictors["times"], scale) for scale in (sd, sd * ratio))
        terms.append(
            np.log(0.9 * narrow.pdf(observed.log_time) + 0.1 * wide.pdf(observed.log_time))
        )
        bounds = observed.censoring.get("times", np.nan)
        terms.append(np.log(0.9 * narrow.sf(bounds) + 0.1 * wide.sf(bounds)))
    if "latent" in parameters:
        item, _ = np.nonzero(np.isnan(observed.log_time) & (observed.count >= 0))
        terms.append(stats.norm.logpdf(parameters["latent"], 0, sd[item, 0]))
    if "counts" in predictors:
        mean = np.exp(predictors["counts"]) * (
            1 if model_data.options.is_paper else observed.exposure
        )
        s = 1 / results.item_parameters["negative_binomial"].T
        terms.append(stats.nbinom.logpmf(observed.count, s, s / (s + mean)))
    return sum(map(np.nansum, terms))


def compute_extension_prior(model_data, terms, parameters):
    log_scales, testlet_sds = np.log(terms.scales), terms.testlet_sds.reshape(len(terms.scales), -1)
    log_densities = [
        stats.norm.logpdf(terms.coefficients, 0, list_by_row(model_data, COEFFICIENT_SDS)),
        stats.norm.logpdf(parameters["slope_scales"]),
        stats.norm.logpdf(log_scales - log_scales.mean(axis=1, keepdims=True), 0, 0.5),
        stats.halfnorm.logpdf(testlet_sds, 0, list_by_row(model_data, TRAIT_SD_SCALES)),
        stats.norm.logpdf(terms.testlets, 0, terms.testlet_sds.T),
        stats.norm.logpdf(parameters["difference_scales"]),
    ]
    for slopes, scale in zip(
        terms.slopes, 0.15 + np.exp(parameters["slope_scales"] - 2), strict=True
    ):
        if np.ptp(slopes):  # The constraint on their mean removes one dimension.
            log_densities += [stats.t.logpdf(slopes, 4, 1, scale), np.log(scale)]
    min_scales = COEFFICIENT_SDS if model_data.options.anchors else DIFFERENCE_SCALES
    scales = list_by_row(model_data, min_scales)[:, 0]
    scales = scales * (1 + np.exp(1.5 * parameters["difference_scales"] - 1))
    differences = terms.differences.reshape(*terms.slopes.shape, -1)
    for scale, by_item in zip(scales, differences, strict=True):
        for deviations in by_item[model_data.difference_counts > 0]:
            contrasts = helmert(np.count_nonzero(deviations)) @ deviations[deviations != 0]
            shape = scale**2 / 2 * np.eye(len(contrasts))
            log_densities.append(stats.multivariate_t.logpdf(contrasts, shape=shape, df=2))
    return sum(map(np.sum, log_densities))


@functools.cache
def build_lkj_log_density(*sd_scales):
    import pymc as pm
    import pytensor

    sds, packed_factor = pm.HalfNormal.dist(np.array(sd_scales)), pytensor.tensor.vector()
    lkj = pm.LKJCholeskyCov.dist(n=len(sd_scales), eta=2, sd_dist=sds, compute_corr=False)
    return pytensor.function([packed_factor], pm.logp(lkj, packed_factor), mode="FAST_COMPILE")


def compute_reference_prior(model_data, results, parameters):
    is_paper = model_data.options.is_paper
    terms = [stats.norm.logpdf(results.coupling), stats.norm.logpdf(parameters["ratio"])]
    standardized, items = results.persons, results.items
    if (extension := results.extension) is not None:
        scales = extension.scales[:, model_data.group]
        means = extension.coefficients / model_data.term_scales @ model_data.design
        standardized = (results.persons - means) / scales
        items = items + (extension.slopes - 1) * means.mean(axis=1, keepdims=True)
        terms += [-np.log(scales), compute_extension_prior(model_data, extension, parameters)]
    for name, deviations, factor, sd_scales in (
        ("person", standardized, results.person_factor, TRAIT_SD_SCALES),
        ("item", items - results.item_mean, results.item_factor, ITEM_SD_SCALES),
    ):
        covariance = factor @ factor.T
        terms.append(stats.multivariate_normal.logpdf(deviations.T, cov=covariance))
        if is_paper:
            terms.append(stats.invwishart.logpdf(covariance, 3, np.eye(3)))
        else:
            compute_lkj_prior = build_lkj_log_density(*list_by_row(model_data, sd_scales)[:, 0])
            terms.append(compute_lkj_prior(parameters[name]))
    if is_paper:
        terms += [
            stats.norm.logpdf(results.item_mean[:, 0], [4, 3.5, 0], np.sqrt([2, 1, 2])),
            stats.expon.logpdf(parameters["sd"]),
            stats.invgamma.logpdf(parameters["s"], 1),
        ]
    else:
        terms += [
            stats.norm.logpdf(results.item_mean, list_by_row(model_data, ITEM_MEANS), 3),
            stats.halfnorm.logpdf(parameters["sd"]),
            stats.halfnorm.logpdf(parameters["s"], 0, 0.5),
        ]
    return sum(map(np.sum, terms))


def compute_finite_differences(function, position):
    steps = 1e-5 * np.eye(len(position))
    return np.array([(function(position + h) - function(position - h)) / 2e-5 for h in steps])


def test_density_matches_reference_times_jacobian_up_to_a_constant(model_and_data):
    model, model_data = model_and_data

    def flatten_parameters(position):
        parameters = compute_parameters(model, model_data, position)[2]
        return np.concatenate([np.ravel(values) for values in parameters.values()])

    offsets = []
    for position in np.random.default_rng(1).normal(size=(3, model.size)):
        results, predictors, parameters = compute_parameters(model, model_data, position)
        expected = compute_reference_likelihood(model_data, results, predictors, parameters)
        expected += compute_reference_prior(model_data, results, parameters)
        expected += np.linalg.slogdet(compute_finite_differences(flatten_parameters, position))[1]
        offsets.append(model.evaluate(position)[0] - expected)
    assert np.ptp(offsets) < 1e-5


def test_gradient_matches_finite_differences(model_and_data):
    model, _ = model_and_data
    for position in np.random.default_rng(2).normal(size=(3, model.size)):
        expected = compute_finite_differences(lambda x: model.evaluate(x)[0], position)
        np.testing.assert_allclose(model.evaluate(position)[1], expected, rtol=1e-5, atol=1e-5)


@given(st.floats(-700, 700))
def test_exp_and_log_match_numpy(x):
    assert vector_math.exp(x) == pytest.approx(np.exp(x), rel=1e-14, abs=0)
    assert vector_math.log1p(np.exp(x)) == pytest.approx(np.log1p(np.exp(x)), rel=1e-14, abs=0)
    assert vector_math.log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-14, abs=1e-300)


@given(st.floats(-37, 37))
def test_normal_tail_matches_scipy(z):
    assert vector_math.compute_normal_tail(z)[0] == pytest.approx(special.ndtr(-z), 1e-12, 0)
