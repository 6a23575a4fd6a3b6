"""Fit the joint model, with more sampling until the chains converge, and check the fit."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd
import xarray as xr

from gazescore_core.parallel import ExecutionContext
from modeling.array_types import Matrix
from modeling.joint.backend.compiled_model import precondition_model
from modeling.joint.backend.nutpie_sampler import SamplerSettings, sample_chains
from modeling.joint.design import JointModelData
from modeling.joint.evaluation.ability_gain import compute_ability_gains
from modeling.joint.evaluation.convergence import summarize_parameters
from modeling.joint.evaluation.misfits import select_misfits
from modeling.joint.evaluation.predictive_checks import run_predictive_checks
from modeling.joint.evaluation.reliability import (
    compute_reliabilities,
    correlate_with_quality,
    find_well_tracked_persons,
)
from modeling.joint.evaluation.replication import check_fit_structure
from modeling.joint.model_inputs import ModelInputs, build_model_inputs
from modeling.joint.posterior import AUXILIARY_NAMES, label_draws
from modeling.joint.screening.exclusions import Exclusion
from modeling.joint.storage import FORMAT_VERSION, StoredOptions, build_tree, serialize_options

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_ATTEMPTS = 4
_DRAW_COUNT, _LARGE_MODEL_DRAWS, _TUNE_COUNT = 5000, 7200, 200
_LARGE_MODEL_COORDINATES = 2000
_MAX_STORED_VALUES = 50_000_000  # Beyond this, chains are thinned.
_LIBRARIES = ("gazescore", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy")

logger = logging.getLogger(__name__)


class _Convergence(TypedDict):
    converged: bool
    min_ess_bulk: float
    max_r_hat: float
    divergences: int


class FitSummary(_Convergence, StoredOptions):
    """The content of summary.json: convergence, the options, and the keys below."""

    format_version: int
    seed: int
    tune: int
    draws: int
    target_accept: float
    chains: int
    thin: int
    attempts: int
    persons: int
    items: int
    cells: dict[str, int]  # The number of values by channel.
    timed_out_cells: int
    excluded_cells: dict[str, int]  # By reason.
    passages: int  # Those with testlet effects.
    heavy_tails: bool
    predictive_draws: int
    predictive_p: dict[str, float]  # The whole test's p-values by statistic.
    failed_checks: list[str]  # Those of the whole test.
    reliability: dict[str, float]
    reliability_interval: dict[str, list[float]]
    ability_gain: dict[str, dict[str, float]]  # By channel: the value, lower and upper.
    tracked_persons: int
    allows_for_loss: bool
    versions: dict[str, str]


@dataclass(frozen=True, repr=False)
class Fit:
    """A fitted model.

    Attributes:
        parameters: the table of estimates.
        summary: convergence, the options, the data's size, the test's p-values and reliabilities.
        tree: the draws and the data, as xarray holds them.
        checks: the posterior predictive checks of the test, each item and each person.
        quality: the correlations of engagement with lost gaze, noise and accuracy.
    """

    parameters: pd.DataFrame
    summary: FitSummary
    tree: xr.DataTree
    checks: pd.DataFrame
    quality: pd.DataFrame

    @property
    def converged(self) -> bool:
        return self.summary["converged"]

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """The `person,item,reason` of the cells with values that were left out as outliers."""
        flags = self.tree["constant_data"]["exclusion"].T
        persons, items = (flags[dim].to_numpy() for dim in ("person", "item"))
        rows = [
            (persons[person], items[item], flag.label)
            for flag in Exclusion
            for person, item in np.argwhere(flags.to_numpy() & flag.value)
        ]
        return pd.DataFrame(rows, columns=["person", "item", "reason"], dtype="str")

    @cached_property
    def posterior(self) -> Any:
        """The draws and the data for ArviZ: an InferenceData, or from ArviZ 1 on a DataTree."""
        import arviz  # nutpie_sampler has imported it already, with its warning suppressed.

        return arviz.from_datatree(self.tree) if arviz.__version__ < "1" else self.tree

    def __repr__(self) -> str:
        rows = self.parameters.query("parameter in ['person_correlation', 'coupling']")
        return (
            f"The joint model of {self.summary['persons']:,} persons and {self.summary['items']} "
            f"items {'converged' if self.converged else 'did NOT converge'}.\n"
            f"{rows.round(3).to_string(index=False)}\n"
            "See its parameters, checks, summary, quality, exclusions and posterior."
        )


def fit_model(model_data: JointModelData, seed: int, chains: int, context: ExecutionContext) -> Fit:
    """Return the first fit that converges, or the last of `MAX_ATTEMPTS`."""
    inputs = build_model_inputs(model_data)
    precondition_model(inputs)
    settings = choose_sampler_settings(inputs.coordinate_count, chains, inputs.testlet_effect_count)
    attempt, attempt_count = _run_attempt(inputs, model_data, settings, seed, context), 1
    while not attempt.convergence["converged"] and attempt_count < MAX_ATTEMPTS:
        has_diverged = attempt.convergence["divergences"] > 0
        settings = _escalate_sampler_settings(settings, inputs.coordinate_count, has_diverged)
        del attempt  # The draws of two attempts need not fit in memory together.
        attempt = _run_attempt(inputs, model_data, settings, seed, context)
        attempt_count += 1

    draws, statistics, parameters, convergence = attempt
    checks = run_predictive_checks(draws, model_data, seed, context)
    test_checks = checks.table[checks.table["level"] == "test"]
    table = pd.concat(
        [checks.table, check_fit_structure(draws, model_data, seed, context)], ignore_index=True
    )
    observed, options = model_data.observed, serialize_options(model_data.options)
    if model_data.options.group:
        options["reference"] = model_data.predictors[0].levels[0]
    has_counts, is_well_tracked = find_well_tracked_persons(parameters, model_data)
    reliabilities = compute_reliabilities(draws, model_data, has_counts, is_well_tracked)
    summary: FitSummary = {
        "format_version": FORMAT_VERSION,
        **convergence,
        **options,
        "seed": seed,
        "tune": settings.tune,
        "draws": settings.draws,
        "target_accept": settings.target_accept,
        "chains": settings.chains,
        "thin": settings.thin,
        "attempts": attempt_count,
        "persons": len(observed.persons),
        "items": len(observed.items),
        "cells": {name: int(np.isfinite(m).sum()) for name, m in observed.channels.items()},
        "timed_out_cells": int(observed.is_timed_out.sum()),
        "excluded_cells": {
            str(f.name).lower(): int(np.count_nonzero(model_data.exclusions & f)) for f in Exclusion
        },
        "passages": len(model_data.passages.names),
        "heavy_tails": model_data.has_heavy_tails,
        "predictive_draws": checks.draw_count,
        "predictive_p": dict(zip(test_checks["statistic"], test_checks["p_value"], strict=True)),
        "failed_checks": select_misfits(table, "test")["statistic"].tolist(),
        "reliability": {name: estimate.value for name, estimate in reliabilities.items()},
        "reliability_interval": {name: [e.lower, e.upper] for name, e in reliabilities.items()},
        "ability_gain": {
            n: e._asdict() for n, e in compute_ability_gains(draws, model_data).items()
        },
        "tracked_persons": int(is_well_tracked.sum()),
        "allows_for_loss": bool((model_data.exposure < 1).any()),
        "versions": {name: version(name) for name in _LIBRARIES},
    }
    tree = build_tree(draws, statistics, checks.cells, model_data, summary["converged"])
    quality = correlate_with_quality(parameters, model_data.quality)
    return Fit(parameters, summary, tree, table, quality)


class _Attempt(NamedTuple):
    draws: xr.Dataset
    statistics: dict[str, Matrix]
    parameters: pd.DataFrame
    convergence: _Convergence


def _run_attempt(
    inputs: ModelInputs,
    model_data: JointModelData,
    settings: SamplerSettings,
    seed: int,
    context: ExecutionContext,
) -> _Attempt:
    chains = sample_chains(inputs, settings, seed, context)
    draws = label_draws(chains.results, model_data)
    parameters = summarize_parameters(draws.drop_vars(AUXILIARY_NAMES, errors="ignore"), context)
    convergence = _assess_convergence(parameters, int(chains.statistics["diverging"].sum()))
    return _Attempt(draws, chains.statistics, parameters, convergence)


def choose_sampler_settings(
    coordinate_count: int, chains: int, unreported_count: int = 0
) -> SamplerSettings:
    """Return the settings of the first attempt.

    With many coordinates the posterior is nearly normal, so longer steps are best. The largest of
    many R-hats also needs more draws to stay under its limit.
    """
    target_accept = 0.65 if coordinate_count >= _LARGE_MODEL_COORDINATES else 0.8
    is_large = coordinate_count - unreported_count >= _LARGE_MODEL_COORDINATES
    draws = _LARGE_MODEL_DRAWS if is_large else _DRAW_COUNT
    thin = 1 if draws * coordinate_count < _MAX_STORED_VALUES else 2
    draws_per_chain = 2 * -(-draws // (2 * chains * thin))  # Rounded up to an even number.
    return SamplerSettings(_TUNE_COUNT, draws_per_chain, target_accept, chains, thin)


def _escalate_sampler_settings(
    settings: SamplerSettings, coordinate_count: int, has_diverged: bool
) -> SamplerSettings:
    logger.info("Sampling again with %s.", "smaller steps" if has_diverged else "more draws")
    settings = replace(settings, tune=2 * settings.tune)
    if has_diverged:
        return replace(settings, target_accept=1 - (1 - settings.target_accept) / 5)
    settings = replace(settings, target_accept=max(settings.target_accept, 0.85))
    if 2 * settings.chains * settings.draws * coordinate_count > _MAX_STORED_VALUES:
        return replace(settings, thin=2 * settings.thin)
    return replace(settings, draws=2 * settings.draws)


def _assess_convergence(parameters: pd.DataFrame, divergences: int) -> _Convergence:
    ess = float(parameters["ess_bulk"].min(skipna=False))
    r_hat = float(parameters["r_hat"].max(skipna=False))
    return _Convergence(
        converged=ess >= MIN_ESS and r_hat <= MAX_R_HAT and divergences == 0,
        min_ess_bulk=ess,
        max_r_hat=r_hat,
        divergences=divergences,
    )
