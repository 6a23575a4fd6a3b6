"""Center each channel's values by item, and limit the influence of outliers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from modeling.array_types import Matrix
from modeling.joint.channels import COUNTS, RESPONSES, TIMES
from modeling.joint.evaluation.structure.calibration import Mask, divide_or_zero

FLOAT_TYPE: DTypeLike = np.float32  # halves the time and memory of float64
_MAX_RESIDUAL_SDS, _MAX_PERSON_SDS = 2, 3


@dataclass(frozen=True)
class CenteredChannel:
    """(datasets, items, persons) arrays that are 0 in missing cells.

    Attributes:
        values: deviations from the item's mean.
        weights: 1 in observed cells.
        residuals: `values` less the person's mean.
    """

    values: Matrix
    weights: Matrix
    residuals: Matrix

    def compute_rest_scores(self) -> Matrix:
        """Return the mean of the person's other items, for each cell."""
        inverse_counts = 1 / np.maximum(self.weights.sum(axis=1, keepdims=True) - 1, 1)
        return (
            (self.values.sum(axis=1, keepdims=True) - self.values) * inverse_counts * self.weights
        )


def sum_products(first: Matrix, second: Matrix) -> Matrix:
    """Return the sums of products over the last axis."""
    return np.vecdot(first, second)


def center_channels(
    datasets: Mapping[str, Matrix], item_masks: Mapping[str, Mask]
) -> dict[str, CenteredChannel]:
    """Center the channels and items of `item_masks`. Counts become log counts net of times."""
    channels = {}
    for name, item_mask in item_masks.items():
        values = np.asarray(datasets[name], FLOAT_TYPE)
        if name == COUNTS.name:
            values = np.log(values + 0.5)
        channels[name] = center_values(values, np.isfinite(values) & item_mask[:, None])
    if COUNTS.name in channels and TIMES.name in channels:
        channels[COUNTS.name] = _regress_on_times(channels[COUNTS.name], channels[TIMES.name])
    return {n: c if n == RESPONSES.name else _winsorize_values(c) for n, c in channels.items()}


def center_values(values: Matrix, is_observed: Mask) -> CenteredChannel:
    """Center (datasets, items, persons) values. A person with one item counts as missing."""
    weights = is_observed.astype(values.dtype)
    item_counts = weights.sum(axis=1, keepdims=True)
    weights *= item_counts > 1
    values = np.where(is_observed, values, 0)
    values -= divide_or_zero(sum_products(values, weights), sum_products(weights, weights))[
        ..., None
    ]
    values *= weights
    person_means = divide_or_zero(values.sum(axis=1, keepdims=True), item_counts)
    return CenteredChannel(values, weights, values - person_means * weights)


def _regress_on_times(counts: CenteredChannel, times: CenteredChannel) -> CenteredChannel:
    """Subtract the within-person regression on log times, in the cells that have both."""
    slope = divide_or_zero(
        sum_products(counts.residuals, times.residuals).sum(axis=1),
        sum_products(times.residuals**2, counts.weights).sum(axis=1),
    )
    values = counts.values - slope[:, None, None] * times.values
    return center_values(values, counts.weights * times.weights > 0)


def _winsorize_values(channel: CenteredChannel) -> CenteredChannel:
    def clip_to_sds(deviations: Matrix, sd_count: float) -> Matrix:
        variances = divide_or_zero(sum_products(deviations, deviations), person_counts)
        limit = sd_count * np.sqrt(variances)[..., None]
        return np.maximum(np.minimum(deviations, limit), -limit)

    person_counts = sum_products(channel.weights, channel.weights)
    residuals = clip_to_sds(channel.residuals, _MAX_RESIDUAL_SDS)
    person_means = clip_to_sds(channel.values - channel.residuals, _MAX_PERSON_SDS)
    return CenteredChannel(person_means + residuals, channel.weights, residuals)
