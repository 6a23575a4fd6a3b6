"""Leave-one-out cross-validation by Pareto smoothing (Vehtari, Gelman & Gabry, 2017).

The unit that is left out is a cell: one person's values in all channels on one item.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from gazescore_core.errors import GazescoreError
from gazescore_core.parallel import ExecutionContext
from modeling.array_types import Matrix
from modeling.joint.design import JointModelData
from modeling.joint.posterior import TESTLET_EFFECTS
from modeling.joint.prediction import (
    Cells,
    ItemDraws,
    compute_cell_log_density,
    compute_fitted_predictors,
    select_draw_indices,
)

MAX_PARETO_K = 0.7
_MAX_DRAWS = 2500  # A k of 0.7 is reliable from 2,200 draws on.


def compare_fits(
    fits: Mapping[str, tuple[xr.Dataset, JointModelData]], context: ExecutionContext
) -> pd.DataFrame:
    """Return a row per fit, the best first. `fits` has each one's draws and data by name.

    A cell that the fits treat differently, as an outlier or as a time-out, is left out of all.
    """
    (first_name, (_, reference)), *others = fits.items()
    is_common = reference.observed.has_data
    for name, (_, model_data) in others:
        if mismatch := _find_mismatch(reference, model_data, is_common):
            raise GazescoreError(
                f"{first_name} and {name} cannot be compared, because their {mismatch} differ; "
                "PSIS-LOO compares fits of the same observations only",
                parameter="fits",
            )
    common = _index_cells(reference, is_common)
    pointwise = {n: compute_pointwise_loo(*fit, context).loc[common] for n, fit in fits.items()}
    ranking = sorted(pointwise, key=lambda name: -pointwise[name]["elpd"].sum())
    rows = []
    for name in ranking:
        cells = pointwise[name]
        differences = cells["elpd"] - pointwise[ranking[0]]["elpd"]
        rows.append(
            {
                "fit": name,
                "elpd_loo": cells["elpd"].sum(),
                "se": cells["elpd"].std(ddof=0) * len(cells) ** 0.5,
                "p_loo": (cells["lpd"] - cells["elpd"]).sum(),
                "elpd_diff": differences.sum(),
                "se_diff": differences.std(ddof=0) * len(cells) ** 0.5,
                "cells": len(cells),
                "unreliable_cells": int((cells["pareto_k"] > MAX_PARETO_K).sum()),
            }
        )
    return pd.DataFrame(rows)


def compute_pointwise_loo(
    draws: xr.Dataset, model_data: JointModelData, context: ExecutionContext
) -> pd.DataFrame:
    """Return `elpd,lpd,pareto_k`, indexed by person and item, for each cell with a value."""
    observed, channels = model_data.observed, model_data.channels
    indices = select_draw_indices(draws, _MAX_DRAWS)
    items = ItemDraws.from_posterior(draws, model_data, indices)
    cells = Cells.from_model_data(model_data)
    names = [*(channel.trait.name for channel in channels), TESTLET_EFFECTS]
    person_draws = draws[[name for name in names if name in draws]].compute()
    is_observed = observed.has_data.T

    def smooth_chunk(chunk: slice) -> Matrix:
        predictors = compute_fitted_predictors(person_draws, indices, chunk, items, cells[chunk])
        log_densities = compute_cell_log_density(predictors, items, cells[chunk])
        return smooth_importance_weights(log_densities[is_observed[chunk]])

    person_count, item_count = is_observed.shape
    rows = context.map_chunks(
        "Cross-validating", smooth_chunk, person_count, item_count * len(indices)
    )
    index = _index_cells(model_data, is_observed.T)
    return pd.DataFrame(np.concatenate(list(rows)), index, ["elpd", "lpd", "pareto_k"])


def _index_cells(model_data: JointModelData, is_selected: NDArray[np.bool_]) -> pd.Index:
    """Return the persons and items of an (items, persons) mask, in the order of the persons."""
    observed = model_data.observed
    return pd.MultiIndex.from_product([observed.persons, observed.items])[is_selected.T.ravel()]


def smooth_importance_weights(log_densities: Matrix) -> Matrix:
    """Return each cell's elpd, in-sample log density and Pareto k, from (cells, draws) values.

    This is ArviZ's PSIS, vectorized over cells. The draws are treated as independent.
    """
    draw_count = log_densities.shape[1]
    tail_size = int(np.ceil(min(draw_count / 5, 3 * draw_count**0.5)))
    descending = np.sort(log_densities, axis=1)[:, ::-1]
    log_weights = descending[:, -1:] - descending
    cutoff = np.exp(np.maximum(log_weights[:, -tail_size - 1, None], -700))
    tail = log_weights[:, -tail_size:]
    with np.errstate(all="ignore"):  # A constant tail has no k, and needs no smoothing.
        k, scale = _fit_generalized_pareto(np.maximum(np.exp(tail) - cutoff, 0))
        probabilities = (np.arange(tail_size) + 0.5) / tail_size
        quantiles = scale * np.expm1(-k * np.log1p(-probabilities)) / k
        smoothed = np.minimum(np.log(quantiles + cutoff), 0)
    tail[:] = np.where(np.isfinite(smoothed), smoothed, tail)
    elpd = _compute_log_mean_exp(log_weights + descending) - _compute_log_mean_exp(log_weights)
    return np.column_stack([elpd, _compute_log_mean_exp(descending), k])


def _compute_log_mean_exp(values: Matrix) -> Matrix:
    maximum = values.max(axis=1)
    return maximum + np.log(np.exp(values - maximum[:, None]).mean(axis=1))


def _fit_generalized_pareto(tails: Matrix) -> tuple[Matrix, Matrix]:
    """Return the shape and scale of sorted rows (Zhang & Stephens, 2009), with k shrunk to 0.5."""
    n = tails.shape[1]
    grid_size = 30 + int(n**0.5)
    grid = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    b = grid / (3 * tails[:, int(n / 4 + 0.5) - 1, None]) + 1 / tails[:, -1:]
    k = np.log1p(-b[..., None] * tails[:, None]).mean(axis=2)
    mean_b = (b * softmax(n * (np.log(-b / k) - k - 1), axis=1)).sum(axis=1, keepdims=True)
    k = np.log1p(-mean_b * tails).mean(axis=1, keepdims=True)
    return (n * k + 5) / (n + 10), -k / mean_b


def _find_mismatch(
    first: JointModelData, second: JointModelData, is_common: NDArray[np.bool_]
) -> str | None:
    """Return "persons", "items" or the name of a channel in which the observations differ.

    Clears in `is_common`, which is ordered like `first`, the cells that the fits treat differently.
    """
    observed, persons, items = first.observed, first.observed.persons, first.observed.items
    if set(persons) != set(second.observed.persons):
        return "persons"
    if set(items) != set(second.observed.items):
        return "items"
    aligned = second.observed.reindex(persons, items)
    exclusions, is_timed_out = (
        pd.DataFrame(matrix, second.observed.items, second.observed.persons).loc[items, persons]
        for matrix in (second.exclusions, second.observed.is_timed_out)
    )
    is_compared = first.exclusions == exclusions.to_numpy()
    if first.options.timeout_rule != second.options.timeout_rule:
        is_compared &= ~(first.observed.is_timed_out | is_timed_out.to_numpy())
    for name in observed.censoring | aligned.censoring:
        is_compared &= _match_values(*(o.censoring.get(name, np.nan) for o in (observed, aligned)))
    is_common &= is_compared
    for name in observed.channels | aligned.channels:
        if name not in observed.channels or name not in aligned.channels:
            return name
        if not _match_values(observed.channels[name], aligned.channels[name])[is_compared].all():
            return name
    return None


def _match_values(first: Matrix | float, second: Matrix | float) -> NDArray[np.bool_]:
    return np.asarray(np.isclose(first, second, rtol=0, atol=1e-9, equal_nan=True))
