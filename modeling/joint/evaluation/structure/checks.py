"""Run the checks of a test's structure: summarize each dataset, then compare the summaries."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazescore_core.parallel import ExecutionContext
from modeling.array_types import Indices, Matrix
from modeling.joint.channels import RESPONSES, TIMES
from modeling.joint.evaluation.structure.calibration import MIN_PERSON_COUNT, CheckRow, Labels, Mask
from modeling.joint.evaluation.structure.centering import FLOAT_TYPE, center_channels
from modeling.joint.evaluation.structure.group_differences import (
    check_group_differences,
    compute_group_residuals,
)
from modeling.joint.evaluation.structure.item_dependence import (
    MIN_PAIRED_ITEMS,
    check_item_dependence,
)
from modeling.joint.evaluation.structure.loadings import (
    MIN_LOADING_ITEMS,
    check_loadings,
    compute_item_rest_correlations,
    compute_item_rest_slopes,
)
from modeling.joint.evaluation.structure.residual_correlations import (
    ItemPairs,
    correlate_items,
    linearize_correlations,
    select_item_pairs,
)
from modeling.joint.evaluation.structure.scores import check_scores
from modeling.joint.evaluation.structure.time_dependence import (
    check_time_dependence,
    correlate_residuals,
)

_COLUMN_TYPES = {
    "level": "str",
    "index": "str",
    "statistic": "str",
    "observed": "float64",
    "replicated": "float64",
    "p_value": "float64",
    "misfit": "bool",
}
_LOADING_CHECKS = {
    RESPONSES.name: ("slopes", compute_item_rest_correlations),
    TIMES.name: ("time_slopes", compute_item_rest_slopes),
}

_Summaries = dict[tuple[str, str], Matrix]  # by kind and channel; the first axis is the datasets


@dataclass(frozen=True)
class _Design:
    """What the observed data allow to be checked, by channel."""

    item_masks: dict[str, Mask]
    pairs: dict[str, ItemPairs]
    membership: Matrix | None  # (persons, groups)
    group_counts: dict[str, Matrix]  # (items, groups)
    has_timed_responses: bool


def check_structure(
    observed: Mapping[str, Matrix],
    draw_replicates: Callable[[slice], Mapping[str, Matrix]],
    replicate_count: int,
    items: Sequence[str],
    group: Indices | None,
    context: ExecutionContext,
) -> pd.DataFrame:
    """Return the rows of checks.csv for the checks that apply. See docs/model-checks.md.

    Args:
        observed: any of "responses" (0 or 1), "times" (log seconds) and "counts", each of shape
            (items, persons), with NaN in missing cells.
        draw_replicates: returns the same channels with shape (replicates, items, persons), for
            a slice of `range(replicate_count)`. It may be called on several threads.
        replicate_count: the number of replicates, which should be at least 200.
        items: the items' ids.
        group: each person's group index, if the model assumes that groups have equal items.
        context: the threads and the progress callback.
    """
    labels = np.array(items, dtype=object)
    item_masks = {name: _find_varying_items(values) for name, values in observed.items()}
    rows: list[CheckRow] = []
    if (responses := observed.get(RESPONSES.name)) is not None:
        rows += check_scores(responses, labels)
        # A wrong key would also fail the other checks of the responses.
        flagged = {row.label for row in rows if row.level == "item" and row.misfit}
        item_masks[RESPONSES.name] &= np.array([item not in flagged for item in items], bool)
    observed_batch = {name: values[None] for name, values in observed.items()}
    design = _build_design(observed_batch, item_masks, group)
    if design.item_masks:
        chunks = [_summarize_datasets(observed_batch, design)]
        chunks += context.map_chunks(
            "Checking the structure",
            lambda chunk: _summarize_datasets(draw_replicates(chunk), design),
            replicate_count,
            next(iter(observed.values())).size,
        )
        summaries = {key: np.concatenate([c.pop(key) for c in chunks]) for key in list(chunks[0])}
        if responses is not None and (pairs := design.pairs.get(RESPONSES.name)):
            means = np.nanmean(responses[pairs.indices], axis=1)
            key = "pairs", RESPONSES.name
            summaries[key] = linearize_correlations(summaries[key], pairs.counts, means)
        rows += _compare_summaries(summaries, design, labels)
    return pd.DataFrame(rows, columns=list(_COLUMN_TYPES)).astype(_COLUMN_TYPES)


def _find_varying_items(values: Matrix) -> Mask:
    is_observed = np.isfinite(values)
    lowest = values.min(axis=1, where=is_observed, initial=np.inf)
    highest = values.max(axis=1, where=is_observed, initial=-np.inf)
    return (is_observed.sum(axis=1) >= MIN_PERSON_COUNT) & (lowest < highest)


def _build_design(
    observed: Mapping[str, Matrix], item_masks: dict[str, Mask], group: Indices | None
) -> _Design:
    item_masks = {name: m for name, m in item_masks.items() if m.sum() >= MIN_LOADING_ITEMS}
    weights = {name: c.weights[0] for name, c in center_channels(observed, item_masks).items()}
    item_masks = {name: w.sum(axis=1) >= MIN_PERSON_COUNT for name, w in weights.items()}
    item_masks = {name: m for name, m in item_masks.items() if m.sum() >= MIN_LOADING_ITEMS}
    pairs = {name: select_item_pairs(weights[name] > 0) for name in item_masks}
    pairs = {name: p for name, p in pairs.items() if len(p.indices) >= MIN_PAIRED_ITEMS}
    membership, group_counts = None, {}
    if group is not None:
        membership = (group[:, None] == np.unique(group)).astype(FLOAT_TYPE)
        group_counts = {n: (weights[n] * m[:, None]) @ membership for n, m in item_masks.items()}
    has_timed_responses = {RESPONSES.name, TIMES.name} <= item_masks.keys() and (
        np.vdot(weights[RESPONSES.name], weights[TIMES.name]) >= MIN_PERSON_COUNT
    )
    return _Design(item_masks, pairs, membership, group_counts, has_timed_responses)


def _summarize_datasets(datasets: Mapping[str, Matrix], design: _Design) -> _Summaries:
    channels = center_channels(datasets, design.item_masks)
    summaries = {}
    for name, channel in channels.items():
        if name in _LOADING_CHECKS:
            summaries["loadings", name] = _LOADING_CHECKS[name][1](channel)
        if name in design.pairs:
            summaries["pairs", name] = correlate_items(channel, design.pairs[name])
        if design.membership is not None:
            summaries["groups", name] = compute_group_residuals(channel, design.membership)
    if design.has_timed_responses:
        summaries["time_dependence", RESPONSES.name] = correlate_residuals(
            channels[RESPONSES.name], channels[TIMES.name], design.membership
        )
    return summaries


def _compare_summaries(summaries: _Summaries, design: _Design, items: Labels) -> list[CheckRow]:
    by_kind: dict[str, dict[str, Matrix]] = defaultdict(dict)
    for (kind, name), values in summaries.items():
        by_kind[kind][name] = values
    rows = []
    for name, loadings in by_kind["loadings"].items():
        mask = design.item_masks[name]
        rows += check_loadings(_LOADING_CHECKS[name][0], loadings[:, mask], items[mask])
    if design.pairs:
        rows += check_item_dependence(by_kind["pairs"], design.pairs, items)
    if design.has_timed_responses:
        rows += check_time_dependence(by_kind["time_dependence"][RESPONSES.name])
    if design.membership is not None:
        rows += check_group_differences(by_kind["groups"], design.group_counts, items)
    return rows
