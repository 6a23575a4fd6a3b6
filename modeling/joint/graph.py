"""The joint model of Man, Harring & Zhan (2022) as a PyMC model.

The priors of the effects are here. The families define the likelihood and the priors of their
item parameters. All tensors are matrices, and effects are in the additive form of `channels`.
"""

from dataclasses import dataclass

import pymc as pm
import pytensor
import pytensor.tensor as pt

from modeling.array_types import Matrix, Tensor
from modeling.joint.backend import pytensor_ops
from modeling.joint.backend.kernel_arguments import KernelParameters
from modeling.joint.backend.pytensor_ops import specify_column, specify_row
from modeling.joint.backend.records import map_leaves
from modeling.joint.families.registry import FAMILIES_WITH_PARAMETERS
from modeling.joint.graph_extension import ModelExtension
from modeling.joint.model_inputs import (
    FreeVariables,
    ModelConstants,
    ModelInputs,
    ModelResults,
    Shape,
)
from modeling.joint.reparameterization.initial_estimates import PopulationEstimates

_LKJ_ETA = 2.0


@dataclass(frozen=True)
class ModelGraph:
    """A PyMC model with its inputs and results. Its density is the sum of its potentials."""

    model: pm.Model
    free: FreeVariables[Tensor]
    constants: ModelConstants[Tensor]
    results: ModelResults[Tensor]


def build_model_graph(inputs: ModelInputs) -> ModelGraph:
    """Build the model. No size is fixed in its graph, so one compilation serves all data."""
    with pm.Model() as model:
        constants = map_leaves(_create_constant, inputs.constants)
        free = map_leaves(_create_free_variable, inputs.free_shapes)
        results = _add_potentials(free, constants, inputs.variant.is_paper)
    return ModelGraph(model, free, constants, results)


def _add_potentials(
    free: FreeVariables[Tensor], constants: ModelConstants[Tensor], is_paper: bool
) -> ModelResults[Tensor]:
    """Add the priors and the likelihood to the current model, and return its parameters."""
    priors, person_estimates, item_estimates = constants.priors, constants.persons, constants.items
    extension = terms = None
    if free.extension is not None and constants.extension is not None:
        extension = ModelExtension(free.extension, constants.extension, priors)
        person_estimates = extension.adjust_persons(person_estimates)
    person_factor, persons, person_shift = _add_population(
        "person",
        (free.person_factor, free.person_effects),
        person_estimates,
        None if is_paper else priors.person_sd_scale,
        constants,
    )
    traits, trait_level = persons + person_shift, person_shift
    if extension is not None:
        traits, trait_level = extension.build_traits(persons, person_shift)
        item_estimates, terms = extension.adjust_items(item_estimates, trait_level)
    item_factor, items, item_shift = _add_population(
        "item",
        (free.item_factor, free.item_effects),
        item_estimates,
        None if is_paper else priors.item_sd_scale,
        constants,
    )
    level = specify_column(constants.level_center) - trait_level
    level += (constants.level_factor * free.level).sum(axis=1, keepdims=True)
    items += level
    if extension is not None:
        items = extension.shift_items(items)
    item_mean = level - item_shift
    center, sd = specify_column(priors.item_mean_center), specify_column(priors.item_mean_sd)
    _add_prior("item_mean", pm.Normal.dist(center, sd), item_mean)

    item_parameters = {}
    for family in FAMILIES_WITH_PARAMETERS:
        scaling = map_leaves(lambda _, m: specify_row(m), constants.item_parameters[family.name])
        item_parameters[family.name], log_prior = family.build_parameters(
            scaling.center + scaling.scale * free.item_parameters[family.name],
            scaling,
            is_paper,
        )
        pm.Potential(f"{family.name}_prior", log_prior)
    coupling = specify_row(constants.coupling_center)
    coupling += specify_row(constants.coupling_scale) * free.coupling
    _add_prior("coupling", pm.Normal.dist(0, 1), coupling)

    empty_row = specify_row(constants.empty_row)
    parameters = KernelParameters(
        persons=traits,
        items=items,
        differences=empty_row if terms is None else terms.differences,
        slopes=empty_row if terms is None else terms.slopes,
        testlets=empty_row if terms is None else terms.testlets,
        coupling=coupling,
        latent=free.latent,
        item_parameters=item_parameters,
    )
    pm.Potential("likelihood", pytensor_ops.compute_log_likelihood(parameters, constants.kernel))
    return ModelResults(
        persons=traits,
        items=items,
        person_factor=person_factor,
        item_factor=item_factor,
        item_mean=item_mean,
        item_parameters=item_parameters,
        coupling=coupling,
        extension=terms,
    )


def _add_population(
    name: str,
    free: tuple[Tensor, Tensor],
    estimates: PopulationEstimates[Tensor],
    sd_scale: Tensor | None,
    constants: ModelConstants[Tensor],
) -> tuple[Tensor, Tensor, Tensor]:
    """Return a Cholesky factor L, effects and a shift, with effects + shift ~ N(0, L L').

    `free` has the variables of the factor and of the effects. The covariance has an LKJ prior with
    half-normal SDs of `sd_scale`, or if that is None the paper's inverse Wishart prior.
    """
    free_factor, free_effects = free
    factor, log_jacobian = pytensor_ops.build_cholesky_factor(
        free_factor, estimates.coefficients, estimates.scales
    )
    precision = pytensor_ops.compute_precision(factor)
    effects, shift, log_density, *_ = pytensor_ops.transform_random_effects(
        free_effects, factor, precision, estimates.information, estimates.score
    )
    pm.Potential(f"{name}_effects_prior", log_density + log_jacobian)

    identity, row = constants.identity, specify_column(constants.row_indices)
    d = pt.specify_shape(constants.channel_count, (1, 1))
    if sd_scale is None:
        # Inverse Wishart(I, d), |S|^-(d + 1/2) exp(-tr(S^-1) / 2), as a density of L.
        log_diagonal = pt.log(factor * identity + (1 - identity))
        log_prior = -(d + 1 + row) * log_diagonal - precision * identity / 2
        pm.Potential(f"{name}_factor_prior", log_prior)
    else:
        # Each row of L is an SD times a direction, and LKJ is a density of the directions.
        sd = pt.sqrt((factor**2).sum(axis=1, keepdims=True))
        diagonal = (factor * identity).sum(axis=1, keepdims=True)
        lkj = (d - row + 2 * _LKJ_ETA - 2) * pt.log(diagonal / sd)
        sd_prior = pm.HalfNormal.dist(specify_column(sd_scale))
        _add_prior(f"{name}_factor", sd_prior, sd, lkj - row * pt.log(sd))
    return factor, effects, shift


def _add_prior(name: str, distribution: Tensor, value: Tensor, log_jacobian: Tensor = 0.0) -> None:
    pm.Potential(f"{name}_prior", pm.logp(distribution, value) + log_jacobian)


def _create_constant(name: str, matrix: Matrix) -> Tensor:
    variable = pytensor.shared(matrix, name)
    pm.modelcontext(None).register_data_var(variable)  # pm.Data rejects the NaN of a missing cell.
    return variable


def _create_free_variable(name: str, shape: Shape) -> Tensor:
    """Return a flat variable. Its prior is a potential on the parameter that it is mapped to."""
    rows, columns = shape
    row_count = pytensor.shared(rows) if name.endswith("_effects") else 1
    return pm.Flat(f"free_{name}", shape=(row_count, pytensor.shared(columns)))
