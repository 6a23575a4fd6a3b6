"""Draw persons and their data from the joint model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from modeling.array_types import Matrix
from modeling.joint.channels import CHANNELS, COUNTS, RESPONSES, TIMES


def draw_persons(
    names: Sequence[str], covariance: Matrix, rng: np.random.Generator, is_centered: bool = True
) -> pd.DataFrame:
    """Return traits by person. Centering puts the items' true values on the sample's scale."""
    trait_names = [channel.trait.name for channel in CHANNELS[: len(covariance)]]
    mean = np.zeros(len(covariance))
    traits = rng.multivariate_normal(mean, covariance, len(names), method="cholesky")
    return pd.DataFrame(
        traits - is_centered * traits.mean(axis=0), pd.Index(names, name="person"), trait_names
    )


def draw_dataset(
    persons: pd.DataFrame,
    items: pd.DataFrame,
    coupling: float,
    rng: np.random.Generator,
    *,
    time_dependence: float = 0.0,
    testlet_effects: Mapping[str, Matrix] | None = None,
) -> pd.DataFrame:
    """Return a long dataset with each channel whose trait is a column of `persons`.

    `items` is indexed by item, and has a column per item parameter, named as in a fit. With slopes,
    `difficulty` is the additive location d. `testlet_effects` are (persons, items), by channel.

        logit P      = a theta - d + u + lambda r
        ln T         = beta - phi tau + u + e,        r = ln T - (beta - tau)
        ln E[count]  = m + omega + u + gamma r
    """
    cells = persons.reset_index(names="person").merge(items.reset_index(names="item"), how="cross")
    if "time_tail_ratio" not in cells:
        cells["time_tail_ratio"] = 1.0
    channels = [channel for channel in CHANNELS if channel.trait.name in persons]
    residual_effects = {RESPONSES: time_dependence, COUNTS: coupling}
    time_residuals = np.zeros(len(cells))
    values = {}
    # Times come first. This order determines the data that a seed gives.
    for channel in sorted(channels, key=lambda channel: channel != TIMES):
        family, effects = channel.family, (channel.location, channel.trait)
        location, trait = (effect.sign * cells[effect.name].to_numpy() for effect in effects)
        slope = np.asarray(cells.get(channel.slope_name, 1.0))
        predictor = location + slope * trait
        predictor += residual_effects.get(channel, 0.0) * time_residuals
        if testlet_effects:
            predictor += testlet_effects[channel.name].ravel()
        reported = [cells[n].to_numpy() for n in channel.parameter_names[: family.parameter_count]]
        values[channel] = family.draw_values(predictor, family.restore_parameters(reported), rng)
        if channel == TIMES:
            time_residuals = values[channel] - (location + trait)
    return cells[["person", "item"]].assign(
        **{channel.column: channel.family.format_values(values[channel]) for channel in channels}
    )


def tabulate_true_values(
    persons: pd.DataFrame, items: pd.DataFrame, coupling: float
) -> pd.DataFrame:
    """Return `parameter,index,value`, to join with a fit's parameters."""
    return convert_to_long_format(persons, items, pd.DataFrame({"coupling": [coupling]}, [""]))


def convert_to_long_format(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return `parameter,index,value` from tables of indices by parameters."""
    melted = [t.reset_index(names="index").melt("index", var_name="parameter") for t in tables]
    return pd.concat(melted, ignore_index=True)[["parameter", "index", "value"]]
