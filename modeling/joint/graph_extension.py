"""The part of the PyMC model that adds regressions, differences by group, slopes and testlets.

Each also shifts the estimates from which the persons' and the items' transforms start, so that the
sampler's coordinates stay nearly independent. Those shifts do not change the posterior.
"""

from dataclasses import replace

import pymc as pm
import pytensor.tensor as pt

from modeling.array_types import Tensor
from modeling.joint.backend import pytensor_ops
from modeling.joint.backend.pytensor_ops import apply_linear_map, specify_column, specify_row
from modeling.joint.effects.group_scales import LOG_SCALE_SD
from modeling.joint.model_inputs import (
    ChannelPriors,
    ExtensionConstants,
    ExtensionResults,
    ExtensionVariables,
)
from modeling.joint.reparameterization.initial_estimates import PopulationEstimates

# A slope is 1 plus Student's t, whose tail lets the data show a negative one.
_SLOPE_DEGREES_OF_FREEDOM = 4
# Data seldom exclude a scale near 0, which would make every slope's interval too narrow.
_MIN_SLOPE_SCALE, _SLOPE_LOG_SCALE_MEAN = 0.15, -2.0
# With 2, up to a third of the items can differ without moving the others' differences far from 0.
_DIFFERENCE_DEGREES_OF_FREEDOM = 2
_DIFFERENCE_LOG_SCALE_MEAN, _DIFFERENCE_LOG_SCALE_SD = -1.0, 1.5


class ModelExtension:
    """Adds its priors to the current model. Call the methods once each, in their order."""

    def __init__(
        self,
        free: ExtensionVariables[Tensor],
        constants: ExtensionConstants[Tensor],
        priors: ChannelPriors[Tensor],
    ) -> None:
        self._free, self._constants, self._priors = free, constants, priors
        maps = constants.fixed
        self._fixed = maps.center + self._map_to_channels(free.fixed, maps.basis)
        self._total_coefficients = apply_linear_map(self._fixed, maps.to_total_coefficients)
        self._person_offsets = apply_linear_map(self._total_coefficients, maps.centered_design)

        log_scales = self._map_to_channels(free.scales, constants.scales.basis)
        deviations = apply_linear_map(log_scales, constants.scales.to_deviations)
        pm.Potential("scales_prior", -0.5 * (deviations / LOG_SCALE_SD) ** 2)
        self._scales = pt.exp(log_scales)
        self._person_scales = apply_linear_map(self._scales, constants.scales.to_persons)

    def adjust_persons(self, estimates: PopulationEstimates[Tensor]) -> PopulationEstimates[Tensor]:
        """Return the estimates of the effects that the groups' scales and means then transform."""
        score = _subtract_offset(estimates, self._person_offsets).score
        score, information = pytensor_ops.scale_estimates(
            self._person_scales, score, estimates.information
        )
        return replace(estimates, score=score, information=information)

    def build_traits(self, effects: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        """Return the additive traits, and their common level that the item effects offset."""
        maps, scale_maps = self._constants.fixed, self._constants.scales
        standardized = effects + shift
        mean = standardized.mean(axis=1, keepdims=True)
        # The group effects offset what the scales do to the sample's mean. This shear has volume 1.
        fixed = self._fixed - apply_linear_map(self._scales, scale_maps.to_fixed) * mean
        self._coefficients = apply_linear_map(fixed, maps.to_coefficients)
        coefficient_sd = specify_column(self._priors.fixed_effect_sd)
        pm.Potential("coefficients_prior", -0.5 * (self._coefficients / coefficient_sd) ** 2)
        self._deviations = self._person_scales * effects + self._person_offsets
        reference_scale = specify_column(apply_linear_map(self._scales, scale_maps.to_reference))
        level = specify_column(apply_linear_map(self._total_coefficients, maps.design_mean))
        traits = self._person_scales * standardized + apply_linear_map(
            self._coefficients, maps.design
        )
        return traits, shift + (reference_scale - 1) * mean + level

    def adjust_items(
        self, estimates: PopulationEstimates[Tensor], trait_level: Tensor
    ) -> tuple[PopulationEstimates[Tensor], ExtensionResults[Tensor]]:
        """Return the estimates of the item effects given all other terms, and those terms."""
        constants = self._constants
        excess = self._add_slopes()
        testlet_sds, testlets, testlet_shifts = self._add_testlets()
        # With slopes, an intercept depends on the traits' origin. The items' prior applies at the
        # sample's expected traits, which are the same whichever group is the reference.
        mean_traits = apply_linear_map(self._coefficients, constants.fixed.design_mean)
        self._origin_offsets = excess * specify_column(mean_traits)
        offsets = (
            apply_linear_map(self._fixed, constants.fixed.to_items)
            + excess * (trait_level + constants.slopes.pivots)
            + self._map_to_channels(testlet_shifts, constants.testlets.to_items)
            - self._origin_offsets
        )
        self._add_difference_prior()
        return _subtract_offset(estimates, offsets), ExtensionResults(
            coefficients=self._coefficients,
            differences=apply_linear_map(self._fixed, constants.fixed.to_blocks),
            scales=self._scales,
            slopes=1 + excess,
            testlet_sds=testlet_sds,
            testlets=testlets,
        )

    def shift_items(self, items: Tensor) -> Tensor:
        """Return the item effects at traits of zero, from those at the sample's expected traits."""
        return items - self._origin_offsets

    def _map_to_channels(self, row: Tensor, basis: Tensor) -> Tensor:
        """Return row @ basis as a matrix with a row per channel."""
        return pytensor_ops.fold_row(apply_linear_map(row, basis), self._priors.fixed_effect_sd)

    def _add_slopes(self) -> Tensor:
        """Return the slopes minus 1. Their scale is learned, so equal slopes cost little."""
        maps, free = self._constants.slopes, self._free.slope_scales
        pm.Potential("slope_scales_prior", -0.5 * free**2)
        scale = _MIN_SLOPE_SCALE + pt.exp(_SLOPE_LOG_SCALE_MEAN + free)
        prior_precision = specify_row(apply_linear_map(scale**-2, maps.to_weights))
        precision = prior_precision + specify_row(maps.information)
        # The prior's normalization, and the Jacobian.
        pm.Potential("slope_weights", 0.5 * pt.log(prior_precision / precision))
        excess = self._map_to_channels(self._free.slopes / pt.sqrt(precision), maps.basis)
        nu = _SLOPE_DEGREES_OF_FREEDOM
        pm.Potential("slopes_prior", -(nu + 1) / 2 * pt.log1p(excess**2 / (nu * scale.T**2)))
        return excess

    def _add_testlets(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the testlets' SDs, effects and shifts."""
        maps = self._constants.testlets
        unconstrained = specify_row(maps.center) + specify_row(maps.scale) * self._free.testlet_sds
        sds = specify_row(maps.unit) * pt.softplus(unconstrained)
        log_prior = -0.5 * (sds / specify_row(maps.prior_scale)) ** 2
        pm.Potential("testlet_sds_prior", log_prior - pt.softplus(-unconstrained))
        effects, shifts, log_density, _ = pytensor_ops.transform_testlet_effects(
            self._free.testlet_effects,
            sds,
            self._deviations,
            maps.loadings,
            maps.information,
            maps.score,
        )
        pm.Potential("testlets_prior", log_density)
        return sds, effects, shifts

    def _add_difference_prior(self) -> None:
        """Give each item's contrasts a multivariate t prior, with one learned scale per channel."""
        maps, free = self._constants.fixed, self._free.difference_scales
        pm.Potential("difference_scales_prior", -0.5 * free**2)
        growth = pt.exp(_DIFFERENCE_LOG_SCALE_MEAN + _DIFFERENCE_LOG_SCALE_SD * free.T)
        scale = specify_column(self._priors.difference_scale) * (1 + growth)
        # Twice the squared contrast of two groups is their squared difference.
        squares = 2 * apply_linear_map(self._fixed**2, maps.to_item_sums)
        nu, counts = _DIFFERENCE_DEGREES_OF_FREEDOM, specify_row(maps.contrast_counts)
        log_prior = -(nu + counts) / 2 * pt.log1p(squares / (nu * scale**2))
        pm.Potential("differences_prior", log_prior - counts * pt.log(scale))


def _subtract_offset(
    estimates: PopulationEstimates[Tensor], offset: Tensor
) -> PopulationEstimates[Tensor]:
    """Return the estimates for effects to which the likelihood adds `offset`."""
    correction = pytensor_ops.apply_weights(offset, estimates.information)
    return replace(estimates, score=estimates.score + correction)
