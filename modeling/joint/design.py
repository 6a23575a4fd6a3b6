"""A dataset arranged for one joint model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from modeling.array_types import Indices, Matrix
from modeling.data.observations import Observations
from modeling.joint.channels import CHANNELS, RESPONSES, TIMES, Channel, sort_for_sampler
from modeling.joint.effects.residual_coupling import ResidualCoupling, find_coupling
from modeling.joint.passages import Passages
from modeling.joint.predictors import Predictor
from modeling.joint.specification import ModelOptions

MAX_PERSONS, MAX_ITEMS = 100_000, 2_000
QUALITY_COLUMNS = ("lost", "noise_deg", "accuracy_deg")


@dataclass(frozen=True)
class JointModelData:
    """The data and the structure of a joint model.

    Attributes:
        options: with the anchors spelled as the items are, and with what the design implies.
        observed: the cells that the model uses. Items are sorted by name, and persons by group and
            then by name.
        predictors: the group, if there is one, and then the covariates.
        design: the (terms, persons) design matrix.
        group: each person's group index. The reference group is 0.
        quality: each person's mean of those `QUALITY_COLUMNS` that the dataset has.
        position_kind: "raw" or "filtered", the gaze positions from which the counts come.
        passages: those that have testlet effects.
        has_heavy_tails: whether the times' residuals follow a mixture.
        exclusions: the (items, persons) `Exclusion` flags of the values that `observed` lacks.
    """

    options: ModelOptions
    observed: Observations
    predictors: tuple[Predictor, ...]
    design: Matrix
    group: Indices
    quality: pd.DataFrame
    position_kind: str
    passages: Passages
    has_heavy_tails: bool
    exclusions: NDArray[np.uint8]

    @property
    def channels(self) -> list[Channel]:
        return [channel for channel in CHANNELS if channel.name in self.observed.channels]

    @property
    def coupling(self) -> ResidualCoupling | None:
        return None if self.options.is_paper else find_coupling(self.channels)

    @property
    def residual_targets(self) -> list[Channel]:
        """The channels whose predictors include the times' residual, in the sampler's order."""
        targets = [] if self.coupling is None else [self.coupling.target]
        return sort_for_sampler(targets + [RESPONSES] * self.options.time_dependence)

    @property
    def slope_channels(self) -> list[Channel]:
        return [RESPONSES] * self.options.slopes + [TIMES] * self.options.time_slopes

    @property
    def has_group_scales(self) -> bool:
        return self.options.group is not None and not self.options.is_paper

    @property
    def has_data(self) -> NDArray[np.bool_]:
        """The mask of the persons with any value."""
        return np.asarray(self.observed.has_data.any(axis=0))

    @property
    def exposure(self) -> Matrix:
        """The (items, persons) exposure that the model uses."""
        exposure = self.observed.exposure
        return np.ones_like(exposure) if self.options.is_paper else exposure

    @property
    def item_group(self) -> Indices:
        """Each person's index into the sets of item locations: 0 unless items differ by group."""
        return self.group * self.options.has_item_differences

    @property
    def terms(self) -> list[str]:
        return [term for predictor in self.predictors for term in predictor.terms]

    @property
    def term_scales(self) -> Matrix:
        return np.array([p.scale for p in self.predictors for _ in p.terms])

    @property
    def can_differ(self) -> NDArray[np.bool_]:
        """The mask of the items that are not anchors."""
        return ~np.isin(self.observed.items, self.options.anchors)

    @property
    def block_cell_counts(self) -> Matrix:
        """The (items, item groups) numbers of cells with data."""
        group = self.item_group
        return self.observed.has_data @ np.eye(group.max() + 1)[group]

    @property
    def difference_counts(self) -> Indices:
        """Each item's number of free differences: one less than the groups that took it."""
        return self.can_differ * np.maximum((self.block_cell_counts > 0).sum(axis=1) - 1, 0)

    @property
    def contrasts(self) -> Indices:
        """The (2, contrasts) item and group indices of the differences from the reference group."""
        is_seen = self.block_cell_counts.T > 0
        group, item = np.nonzero(is_seen[1:] & is_seen[0] & self.can_differ)
        return np.array([item, group + 1])
