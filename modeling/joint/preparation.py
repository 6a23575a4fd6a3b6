"""Validate a dataset, and derive from its design the model that it needs."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import find_identifier, format_name_list, sort_naturally
from modeling.array_types import Indices
from modeling.data.column_values import parse_counts, parse_numbers
from modeling.data.observations import Observations, build_observations, find_position_kind
from modeling.data.timeouts import apply_timeout_rule
from modeling.joint.channels import CHANNELS, COUNTS, RESPONSES, TIMES
from modeling.joint.design import MAX_ITEMS, MAX_PERSONS, QUALITY_COLUMNS, JointModelData
from modeling.joint.families.lognormal import detect_heavy_tails
from modeling.joint.identification import check_identification
from modeling.joint.passages import Passages, find_passages
from modeling.joint.pervasive_dif import detect_pervasive_dif
from modeling.joint.predictors import build_design_matrix, build_predictor
from modeling.joint.screening.exclusions import apply_exclusions, find_exclusions
from modeling.joint.specification import ModelOptions

logger = logging.getLogger(__name__)


def build_model_observations(
    dataset: pd.DataFrame, options: ModelOptions, *, is_for_scoring: bool = False
) -> Observations:
    """Return the cells of each of `CHANNELS` that `dataset` has and `options` selects."""
    columns = [channel.observed_column for channel in CHANNELS]
    dataset = apply_timeout_rule(_select_counts(dataset, options), options.timeout_rule)
    return build_observations(dataset, columns, is_for_scoring=is_for_scoring)


def _select_counts(dataset: pd.DataFrame, options: ModelOptions) -> pd.DataFrame:
    """Return `dataset` with the counts that `options` selects as its `fixations`.

    An AOI that an item's page lacks adds nothing, and a page with none of the AOIs has no count.
    """
    if not options.counts:
        return dataset.drop(columns=["fixations", "tracked"], errors="ignore")
    if not options.aois:
        return dataset
    if missing := [name for name in options.count_columns if name not in dataset]:
        raise GazescoreError(
            f"no column {', '.join(missing)}; name AOIs that the dataset has counts of",
            parameter="aois",
            value=options.aois,
        )
    counts = pd.DataFrame(
        {n: parse_counts(parse_numbers(dataset, n)).to_numpy() for n in options.count_columns}
    )
    return dataset.assign(fixations=counts.sum(axis=1, min_count=1).to_numpy())


def prepare_model_data(dataset: pd.DataFrame, options: ModelOptions) -> JointModelData:
    """Validate and arrange `dataset`. The result does not depend on the order of its rows."""
    observed = build_model_observations(dataset, options)
    if len(observed.persons) > MAX_PERSONS or len(observed.items) > MAX_ITEMS:
        raise GazescoreError(
            f"found {len(observed.persons):,} persons and {len(observed.items):,} items, and the "
            f"limits are {MAX_PERSONS:,} and {MAX_ITEMS:,}; fit a sample, and score the rest"
        )
    if options.aois and COUNTS.name not in observed.channels:
        raise GazescoreError(
            f"no counts in {format_name_list(options.count_columns)}; choose other AOIs",
            parameter="aois",
            value=options.aois,
        )
    options = _resolve_options(options, observed)
    persons = sort_naturally(observed.persons)
    predictors = tuple(
        build_predictor(dataset, column, persons, options) for column in options.person_columns
    )
    design, group = build_design_matrix(dataset, persons, predictors, options)
    order = np.argsort(group, kind="stable")
    persons = [persons[index] for index in order]
    observed = observed.reindex(persons, sort_naturally(observed.items))
    exclusions = _find_outliers(dataset, observed, options)
    observed = _drop_unidentified_bounds(apply_exclusions(observed, exclusions))
    if _needs_slopes(observed, group[order], options):
        options = replace(options, slopes=True)
    passages = Passages.from_labels([""] * len(observed.items))
    if options.testlets:
        passages = find_passages(dataset, observed)
    times = None if options.is_paper else observed.channels.get(TIMES.name)
    model_data = JointModelData(
        options=options,
        observed=observed,
        predictors=predictors,
        design=design[:, order],
        group=group[order],
        quality=_average_quality_by_person(dataset, persons),
        position_kind=find_position_kind(dataset) if options.counts else "raw",
        passages=passages,
        has_heavy_tails=times is not None
        and detect_heavy_tails(
            times, observed.censoring.get(TIMES.name, np.nan), passages.indicators
        ),
        exclusions=exclusions,
    )
    check_identification(model_data)
    return model_data


def _resolve_options(options: ModelOptions, observed: Observations) -> ModelOptions:
    """Return `options` with all that they imply, or raise if they need an absent channel."""
    for parameter, channels in (
        ("slopes", [RESPONSES]),
        ("time_slopes", [TIMES]),
        ("time_dependence", [RESPONSES, TIMES]),
    ):
        absent = [channel for channel in channels if channel.name not in observed.channels]
        if getattr(options, parameter) and absent:
            raise GazescoreError(
                f"{format_argument(parameter, True)} needs {absent[0].name}, but column "
                f"{absent[0].column} is absent or empty; leave the option out",
                parameter=parameter,
            )
    is_default = not options.is_paper
    return replace(
        options,
        anchors=tuple(find_identifier(name, observed.items) or name for name in options.anchors),
        timeouts=options.timeout_rule,
        testlets=options.testlets and is_default,
        exclude_outliers=options.exclude_outliers and is_default,
    )


def _drop_unidentified_bounds(observed: Observations) -> Observations:
    """Remove the bounds of an item without any observed value, since they determine nothing."""
    censoring = {
        name: np.where(
            np.isfinite(observed.channels[name]).any(axis=1, keepdims=True), bounds, np.nan
        )
        for name, bounds in observed.censoring.items()
    }
    return replace(observed, censoring=censoring)


def _needs_slopes(observed: Observations, group: Indices, options: ModelOptions) -> bool:
    """Return whether DIF needs slopes, which would otherwise look like differences."""
    responses = observed.channels.get(RESPONSES.name)
    if options.is_paper or not options.has_item_differences or responses is None:
        return False
    if options.anchors or options.slopes or not detect_pervasive_dif(responses, group):
        return True
    logger.warning(
        "Most items differ by group, so no majority of invariant items sets the scale. The "
        "differences are those of the Rasch model, and include the effect of unequal slopes; give "
        "%s if you know invariant items.",
        format_argument("anchors", "ITEM"),
    )
    return False


def _find_outliers(
    dataset: pd.DataFrame, observed: Observations, options: ModelOptions
) -> NDArray[np.uint8]:
    """Return the `Exclusion` flags. Whole counts show lost gaze better than those of an AOI."""
    if not options.exclude_outliers:
        return np.zeros(observed.exposure.shape, np.uint8)
    if options.aois and parse_numbers(dataset, COUNTS.column).notna().any():
        whole = build_model_observations(dataset, replace(options, aois=()))
        observed = whole.reindex(observed.persons, observed.items)
    return find_exclusions(observed)


def _average_quality_by_person(dataset: pd.DataFrame, persons: list[str]) -> pd.DataFrame:
    names = ["tracked", *QUALITY_COLUMNS]
    columns = dataset[[name for name in names if name in dataset]]
    numbers = columns.apply(pd.to_numeric, errors="coerce").astype(float)
    means = numbers.groupby(dataset["person"].astype("string").to_numpy()).mean()
    means = means.reindex(index=persons, columns=names)
    # 1 - tracked differs from lost only by the brief losses.
    means["lost"] = means["lost"].fillna(1 - means.pop("tracked"))
    return means.dropna(axis=1, how="all")
