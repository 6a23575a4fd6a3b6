"""The table of new persons' scores, person fit and flags."""

import logging
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import format_name_list, unify_spellings
from gazescore_core.parallel import ExecutionContext
from modeling.array_types import Matrix
from modeling.data.observations import find_position_kind
from modeling.joint.channels import COUNTS, RESPONSES
from modeling.joint.design import JointModelData
from modeling.joint.evaluation.predictive_checks import SIGNIFICANCE_LEVELS
from modeling.joint.population import PopulationDraws
from modeling.joint.prediction import Cells, compute_predictors, select_draw_indices
from modeling.joint.predictors import build_design_matrix
from modeling.joint.preparation import build_model_observations
from modeling.joint.scoring.testlet_integration import integrate_testlet_effects
from modeling.joint.scoring.trait_posterior import NODES_PER_TRAIT, NewPersons, estimate_traits
from modeling.joint.screening.exclusions import Exclusion, apply_exclusions, find_exclusions

_CALIBRATION_DRAWS = 40
_UNUSUAL_Z = 2.576  # p < 0.01, as for person fit.
_FROM_RESPONSES = f"{RESPONSES.trait.name}_from_responses"
_SUFFIXES = "", "_sd", "_lower", "_upper"

logger = logging.getLogger(__name__)


def score_persons(
    draws: xr.Dataset, model_data: JointModelData, dataset: pd.DataFrame, context: ExecutionContext
) -> pd.DataFrame:
    """Return a row per person: the traits, the numbers of values used, person fit and flags."""
    new_data, channels = _prepare_scoring_data(dataset, model_data), model_data.channels
    cells, observed = Cells.from_model_data(new_data), new_data.observed
    averaged, sampled = (
        PopulationDraws.from_posterior(draws, model_data, select_draw_indices(draws, count))
        for count in (sys.maxsize, _CALIBRATION_DRAWS)
    )
    averaged = averaged.average_draws()
    names = [channel.trait.name for channel in channels]
    names += [model_data.coupling.net_trait_name] if model_data.coupling else []

    def score_chunk(chunk: slice) -> pd.DataFrame:
        persons = NewPersons(cells[chunk], new_data.design[:, chunk], new_data.group[chunk])
        estimates = estimate_traits(averaged, sampled, persons)
        columns = _label_estimates(names, estimates)
        columns |= {n: np.isfinite(m[:, chunk]).sum(axis=0) for n, m in observed.channels.items()}
        traits = estimates[:, : len(channels), :1].swapaxes(0, 1)
        p_values = _test_person_fit(traits, averaged, persons.cells)
        if RESPONSES in channels:
            alone = averaged.select_channels([RESPONSES])
            estimates = estimate_traits(alone, sampled.select_channels([RESPONSES]), persons)
            columns |= _label_estimates([_FROM_RESPONSES], estimates)
        return pd.DataFrame(columns | p_values)

    values_per_person = len(observed.items) * NODES_PER_TRAIT ** len(channels)
    chunks = context.map_chunks("Scoring", score_chunk, len(observed.persons), values_per_person)
    table = pd.concat(chunks, ignore_index=True)
    table.insert(0, "person", observed.persons)
    is_unusual = _find_unusual_traits(table, averaged, new_data)
    if RESPONSES in channels and model_data.options.exclude_outliers:
        _limit_ability(table, is_unusual.any(axis=1))
    return _add_flags(table, new_data, is_unusual)


def _find_unusual_traits(
    table: pd.DataFrame, fitted: PopulationDraws, new_data: JointModelData
) -> pd.DataFrame:
    """Return who is far from the population on each trait but ability, given the earlier ones."""
    channels = [channel for channel in new_data.channels if channel != RESPONSES]
    names, fitted = [channel.trait.name for channel in channels], fitted.select_channels(channels)
    deviations = table[names].to_numpy().T - fitted.compute_means(new_data.design)[..., 0]
    deviations /= fitted.group_scales[:, new_data.group, 0]
    z_scores = np.linalg.solve(np.linalg.cholesky(fitted.covariance[..., 0]), deviations)
    return pd.DataFrame(np.abs(z_scores.T) > _UNUSUAL_Z, columns=names)


def _limit_ability(table: pd.DataFrame, is_unusual: pd.Series) -> None:
    """Where an unusual trait raises ability, use the responses alone. Modifies `table` in place."""
    is_raised = is_unusual & (table[RESPONSES.trait.name] > table[_FROM_RESPONSES])
    for suffix in _SUFFIXES:
        table.loc[is_raised, RESPONSES.trait.name + suffix] = table[_FROM_RESPONSES + suffix]


def _label_estimates(names: list[str], estimates: Matrix) -> dict[str, Matrix]:
    columns = [name + suffix for name in names for suffix in _SUFFIXES]
    return dict(zip(columns, estimates.reshape(len(estimates), -1).T, strict=True))


def _test_person_fit(traits: Matrix, fitted: PopulationDraws, cells: Cells) -> dict[str, Matrix]:
    """Return each channel's p-values at (traits, persons, 1) estimates, by column name."""
    items, p_values = fitted.items, {}
    predictors = compute_predictors(traits, items, cells)
    for channel in items.channels:
        predictor = integrate_testlet_effects(channel, predictors[channel.name], fitted, cells)[1]
        p_values[f"{channel.name}_fit_p"] = channel.family.compute_fit_p_values(
            cells.values[channel.name][..., 0],
            predictor[..., 0],
            [parameter[:, 0] for parameter in items.parameters[channel.name]],
            items.slopes.get(channel.name, np.ones((1, 1)))[:, 0],
        )
    return p_values


def _add_flags(
    table: pd.DataFrame, new_data: JointModelData, is_unusual: pd.DataFrame
) -> pd.DataFrame:
    reasons = {flag.label: (new_data.exclusions & flag).any(axis=0) for flag in Exclusion}
    reasons |= {f"unusual {name}": column.to_numpy() for name, column in is_unusual.items()}
    for channel in new_data.channels:
        p_values = table[f"{channel.name}_fit_p"].to_numpy()
        reasons[f"erratic {channel.name}"] = p_values < SIGNIFICANCE_LEVELS["person"]
    labels, is_flagged = np.array(list(reasons)), np.array(list(reasons.values())).T
    return table.assign(
        timeouts=new_data.observed.is_timed_out.sum(axis=0),
        flagged=is_flagged.any(axis=1).astype(int),
        flag_reasons=["; ".join(labels[row]) for row in is_flagged],
    )


def _prepare_scoring_data(dataset: pd.DataFrame, model_data: JointModelData) -> JointModelData:
    """Return `dataset` with the items, channels and predictors of `model_data`."""
    fit_items, options = model_data.observed.items, model_data.options
    items = unify_spellings(dataset["item"].astype("str"), fit_items)
    dataset = dataset.assign(item=items.astype("str").array)
    observed = build_model_observations(dataset, options, is_for_scoring=True)
    if unknown := sorted(set(observed.items) - set(fit_items)):
        raise GazescoreError(
            f"the fit has no item {format_name_list(unknown, 5)}; remove such rows, or use the "
            f"fit's names: {format_name_list(fit_items, 5)}",
            parameter="item",
            value=unknown[0],
        )
    observed = observed.reindex(observed.persons, fit_items)
    if COUNTS.name in observed.channels and COUNTS in model_data.channels:
        position_kind = find_position_kind(dataset)
        if position_kind != model_data.position_kind:
            raise GazescoreError(
                f"position_kind is {position_kind}, but the fit's counts are of "
                f"{model_data.position_kind} positions, so they cannot be compared; use recordings "
                "of the same kind, or remove the counts",
                parameter="position_kind",
                value=position_kind,
            )
    channels = {}
    for channel in model_data.channels:
        if (values := observed.channels.get(channel.name)) is None:
            logger.info(
                "There are no %s, so %s is predicted from the other traits alone.",
                channel.name,
                channel.trait.name,
            )
            values = np.full_like(observed.exposure, np.nan)
        channels[channel.name] = values
    design, group = build_design_matrix(dataset, observed.persons, model_data.predictors, options)
    censoring = {name: bounds for name, bounds in observed.censoring.items() if name in channels}
    observed = replace(observed, channels=channels, censoring=censoring)
    exclusions = find_exclusions(observed, reference=model_data.observed)
    if options.aois:  # A person may ignore an AOI, and the fit has no norms for whole counts.
        exclusions &= ~np.uint8(Exclusion.OUTLYING_COUNT)
    if options.exclude_outliers:  # Without its response, a wrong guess would raise the score.
        observed = apply_exclusions(observed, exclusions, keeps_responses=True)
    return replace(model_data, observed=observed, design=design, group=group, exclusions=exclusions)
