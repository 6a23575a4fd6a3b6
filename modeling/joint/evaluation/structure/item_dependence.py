"""Check the items' residual correlations for a second dimension and for local dependence."""

from collections.abc import Mapping

import numpy as np

from modeling.array_types import Matrix
from modeling.joint.channels import RESPONSES
from modeling.joint.evaluation.structure.calibration import (
    FLAG_LEVEL,
    CheckRow,
    Labels,
    build_test_row,
    compute_p_values,
    standardize_over_datasets,
)
from modeling.joint.evaluation.structure.residual_correlations import (
    ItemPairs,
    exclude_largest_pair,
    fit_loadings,
    fit_two_factors,
    remove_factors,
)

MIN_PAIRED_ITEMS = 4
_MIN_DIMENSION_ITEMS = 6
_MAX_PAIR_Z = 3  # limits the contribution of single pairs to an eigenvalue
_MIN_EXCESS_Z = 1.5


def check_item_dependence(
    correlations: Mapping[str, Matrix], pairs: Mapping[str, ItemPairs], items: Labels
) -> list[CheckRow]:
    """Return the rows of `dimensions` and `local_dependence` from each channel's correlations.

    Either misfit raises both statistics. A single large eigenvalue is attributed to a dimension,
    which is removed before pairs are tested. Several are attributed to local dependence.
    """
    residuals = {}
    for name, values in correlations.items():
        # Otherwise a weak factor would fit a dependent pair, and leave no residual for it.
        weights = exclude_largest_pair(values, pairs[name].counts)
        residuals[name] = remove_factors(values, fit_loadings(values, weights))
    if RESPONSES.name not in pairs or len(pairs[RESPONSES.name].indices) < _MIN_DIMENSION_ITEMS:
        return _check_pairs(residuals, pairs, items)
    counts, labels = pairs[RESPONSES.name].counts, items[pairs[RESPONSES.name].indices]
    z_scores = _score_without_largest_pair(
        correlations[RESPONSES.name], residuals[RESPONSES.name], counts
    )
    second, first = np.linalg.eigvalsh(z_scores)[:, -2:].T
    test = build_test_row("dimensions", first, first)
    contrast = np.linalg.eigh(z_scores[0])[1][:, -1]
    contrast = (contrast - contrast.mean()) * np.copysign(1, contrast[0] - contrast.mean())
    has_several_clusters = compute_p_values(second[0], second[1:]) < FLAG_LEVEL
    if test.misfit and not has_several_clusters:
        observed = correlations[RESPONSES.name][:1]
        factors = fit_two_factors(observed, counts, contrast[None])
        residuals[RESPONSES.name][0] = remove_factors(observed, *factors)[0]
    pair_rows = _check_pairs(residuals, pairs, items)
    if has_several_clusters and pair_rows[0].misfit:
        test = test._replace(misfit=False)
    item_rows = [
        test._replace(level="item", label=label, observed=loading, replicated=0.0)
        for label, loading in zip(labels, contrast, strict=True)
    ]
    return [test, *item_rows, *pair_rows]


def _score_without_largest_pair(correlations: Matrix, residuals: Matrix, counts: Matrix) -> Matrix:
    """Return clipped z-scores of the residuals, after a refit without each dataset's largest."""
    weights = exclude_largest_pair(residuals, counts)
    residuals = remove_factors(correlations, fit_loadings(correlations, weights))
    return standardize_over_datasets(residuals).clip(-_MAX_PAIR_Z, _MAX_PAIR_Z) * (weights > 0)


def _check_pairs(
    residuals: Mapping[str, Matrix], pairs: Mapping[str, ItemPairs], items: Labels
) -> list[CheckRow]:
    """Test the largest z-score of a pair, and each channel's sum of squared excesses, together."""
    values, z_scores, item_indices = [], [], []
    for name, matrices in residuals.items():
        rows, columns = np.nonzero(np.triu(pairs[name].counts))
        values.append(matrices[:, rows, columns])
        z_scores.append(standardize_over_datasets(values[-1]))
        item_indices.append(pairs[name].indices[np.column_stack([rows, columns])])
    maxima = np.max([z.max(axis=1) for z in z_scores], axis=0)
    norms = [np.linalg.norm(np.maximum(z - _MIN_EXCESS_Z, 0), axis=1) for z in z_scores]
    scores = standardize_over_datasets(np.column_stack([maxima, *norms])).max(axis=1)
    test = build_test_row("local_dependence", maxima, scores)
    if not test.misfit:
        return [test]
    observed_z = np.concatenate([z[0] for z in z_scores])
    observed = np.concatenate([channel_values[0] for channel_values in values])
    replicated = np.concatenate([channel_values[1:].mean(axis=0) for channel_values in values])
    labels = items[np.concatenate(item_indices)]
    flagged: dict[tuple[str, ...], CheckRow] = {}
    for index in np.argsort(-observed_z):
        if (p_value := float(compute_p_values(observed_z[index], maxima[1:]))) >= FLAG_LEVEL:
            break
        numbers = observed[index], replicated[index], p_value
        row = CheckRow("pair", ":".join(labels[index]), test.statistic, *numbers, True)
        flagged.setdefault(tuple(labels[index]), row)
    return [test, *flagged.values()]
