"""The schema of posterior.nc: a fit's draws and data, as the tree that ArviZ reads."""

import json
from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import xarray as xr

from gazescore_core.errors import GazescoreError
from modeling.array_types import Matrix
from modeling.data.observations import Observations
from modeling.joint.channels import CHANNELS, RESPONSES
from modeling.joint.design import JointModelData
from modeling.joint.passages import Passages
from modeling.joint.posterior import (
    AUXILIARY_NAMES,
    ITEM_DEVIATIONS,
    TESTLET_DRAW_DIM,
    compute_difficulty_divisor,
)
from modeling.joint.predictors import Predictor
from modeling.joint.specification import ModelOptions

FORMAT_VERSION = 2
_CELL_DIMS = ("item", "person")
_DRAW_DIMS = ("chain", "draw")


class StoredOptions(TypedDict):
    """`ModelOptions` in posterior.nc and summary.json. JSON stores the tuples as lists."""

    preset: str
    slopes: bool
    counts: bool
    aois: tuple[str, ...]
    group: str | None
    reference: str | None
    covariates: tuple[str, ...]
    dif: bool
    anchors: tuple[str, ...]
    time_slopes: bool
    time_dependence: bool
    timeouts: str
    testlets: bool
    exclude_outliers: bool


class _StoredPredictor(TypedDict):
    column: str
    levels: tuple[str, ...]
    centre: float
    scale: float


def serialize_options(options: ModelOptions) -> StoredOptions:
    return StoredOptions(
        preset=options.preset,
        slopes=options.slopes,
        counts=options.counts,
        aois=options.aois,
        group=options.group,
        reference=options.reference,
        covariates=options.covariates,
        dif=options.dif,
        anchors=options.anchors,
        time_slopes=options.time_slopes,
        time_dependence=options.time_dependence,
        timeouts=options.timeout_rule,
        testlets=options.testlets,
        exclude_outliers=options.exclude_outliers,
    )


def _deserialize_options(stored: StoredOptions) -> ModelOptions:
    """Return the options. Those that version 1 lacks get the values that describe its model."""
    return ModelOptions(
        preset=stored["preset"],
        slopes=stored["slopes"],
        counts=stored["counts"],
        aois=tuple(stored["aois"]),
        group=stored["group"],
        reference=stored["reference"],
        covariates=tuple(stored["covariates"]),
        dif=stored["dif"],
        anchors=tuple(stored["anchors"]),
        time_slopes=stored.get("time_slopes", False),
        time_dependence=stored.get("time_dependence", False),
        timeouts=stored.get("timeouts", "wrong"),
        testlets=stored.get("testlets", False),
        exclude_outliers=stored.get("exclude_outliers", stored["preset"] != "paper"),
    )


def _serialize_predictor(predictor: Predictor) -> _StoredPredictor:
    return _StoredPredictor(
        column=predictor.column,
        levels=predictor.levels,
        centre=predictor.center,
        scale=predictor.scale,
    )


def _deserialize_predictor(stored: _StoredPredictor) -> Predictor:
    return Predictor(stored["column"], tuple(stored["levels"]), stored["centre"], stored["scale"])


def build_tree(
    draws: xr.Dataset,
    statistics: dict[str, Matrix],
    cell_p_values: xr.Dataset,
    model_data: JointModelData,
    is_converged: bool,
) -> xr.DataTree:
    """Return the content of posterior.nc. `statistics` are the sampler's, by chain and draw."""
    observed = model_data.observed
    cell_coordinates = {dim: draws[dim] for dim in _CELL_DIMS}
    values = {c.stored_name: (_CELL_DIMS, observed.channels[c.name]) for c in model_data.channels}
    constants = {
        "tracked": (_CELL_DIMS, observed.exposure),
        "group": ("person", model_data.group),
        "exclusion": (_CELL_DIMS, model_data.exclusions),
        "timed_out": (_CELL_DIMS, observed.is_timed_out.astype(np.uint8)),
        "passage": ("item", model_data.passages.labels),
        **{f"{name}_bound": (_CELL_DIMS, bounds) for name, bounds in observed.censoring.items()},
        **({"design": (("term", "person"), model_data.design)} if model_data.predictors else {}),
    }
    model = {
        "options": serialize_options(model_data.options),
        "predictors": [_serialize_predictor(predictor) for predictor in model_data.predictors],
    }
    auxiliary = [name for name in AUXILIARY_NAMES if name in draws]
    groups = {
        "/": xr.Dataset(attrs={"format_version": FORMAT_VERSION}),
        "posterior": draws.drop_vars([*auxiliary, TESTLET_DRAW_DIM], errors="ignore").assign_attrs(
            converged=int(is_converged),
            gazescore_model=json.dumps(model),
            position_kind=model_data.position_kind,
        ),
        "sample_stats": xr.Dataset(
            {name: (_DRAW_DIMS, matrix) for name, matrix in statistics.items()},
            {dim: draws[dim] for dim in _DRAW_DIMS},
        ),
        "observed_data": xr.Dataset(values, cell_coordinates),
        "constant_data": xr.Dataset(constants, cell_coordinates),
        "cell_p_values": cell_p_values,
        **({"auxiliary_draws": draws[auxiliary]} if auxiliary else {}),
    }
    return xr.DataTree.from_dict(groups)


def check_format_version(metadata: Mapping[Any, Any]) -> None:
    """Raise GazescoreError unless this release reads the `format_version` in a fit's metadata.

    `metadata` is the content of summary.json or the attributes of posterior.nc. Release 0.1.0
    wrote no `format_version`, and its layout is that of version 1.
    """
    version = metadata.get("format_version", 1)
    if not isinstance(version, Integral) or int(version) < 1:
        raise GazescoreError(
            f"the fit's format_version must be a positive integer, got {version}; "
            "restore the fit from a backup, or run fit again",
            parameter="format_version",
            value=version,
        )
    if int(version) > FORMAT_VERSION:
        raise GazescoreError(
            f"the fit has format_version {version}, but this gazescore reads versions up to "
            f"{FORMAT_VERSION}; upgrade gazescore to read it",
            parameter="format_version",
            value=version,
        )


def read_tree(tree: xr.DataTree) -> tuple[xr.Dataset, JointModelData]:
    """Return the draws, which stay on disk until they are used, and the data of the fit."""
    check_format_version(tree.attrs)  # First, because a later format may have other groups.
    if "posterior" not in tree or "gazescore_model" not in tree["posterior"].attrs:
        raise GazescoreError(
            "these are not the draws of a joint model; give a directory that fit wrote"
        )
    draws, values, constants = (
        tree.children[name].to_dataset() for name in ("posterior", "observed_data", "constant_data")
    )
    model = json.loads(draws.attrs["gazescore_model"])
    persons, items = (draws[dim].to_numpy().tolist() for dim in ("person", "item"))
    channels = {
        channel.name: values[channel.stored_name].to_numpy()
        for channel in CHANNELS
        if channel.stored_name in values
    }
    has_design = "design" in constants
    exposure = constants["tracked"].to_numpy()
    censoring = {
        n: constants[f"{n}_bound"].to_numpy() for n in channels if f"{n}_bound" in constants
    }
    labels = (
        constants["passage"].to_numpy().tolist() if "passage" in constants else [""] * len(items)
    )
    exclusions, timeouts = (
        constants.get(n, np.zeros(exposure.shape)) for n in ("exclusion", "timed_out")
    )
    model_data = JointModelData(
        options=_deserialize_options(model["options"]),
        observed=Observations(
            persons, items, channels, exposure, np.asarray(timeouts, bool), censoring
        ),
        predictors=tuple(map(_deserialize_predictor, model["predictors"])),
        design=constants["design"].to_numpy() if has_design else np.zeros((0, len(persons))),
        group=constants["group"].to_numpy(),
        quality=pd.DataFrame(index=persons),
        position_kind=draws.attrs.get("position_kind", "raw"),
        passages=Passages.from_labels(labels),
        has_heavy_tails="time_tail_ratio" in draws,
        exclusions=np.asarray(exclusions, np.uint8),
    )
    if "auxiliary_draws" in tree:
        draws = draws.assign(tree.children["auxiliary_draws"].to_dataset().data_vars)
    is_version_1 = "timeouts" not in model["options"]
    return _migrate_item_draws(draws, model_data) if is_version_1 else draws, model_data


def _migrate_item_draws(draws: xr.Dataset, model_data: JointModelData) -> xr.Dataset:
    """Return version 1's draws as version 2 holds the same predictors.

    There, logit P = a (theta - b - delta), and each other group has a delta for each item but the
    anchors.
    """
    slopes = draws["slope"].to_numpy() if model_data.options.slopes else np.ones(1)
    name = RESPONSES.location.name
    draws = draws.assign({name: draws[name] * (slopes / compute_difficulty_divisor(slopes))})
    if not model_data.options.has_item_differences:
        return draws
    draw_shape, channels = draws[name].shape[:2], model_data.channels
    group_count = len(model_data.predictors[0].levels)
    deviations = np.zeros((*draw_shape, len(channels), draws.sizes["item"], group_count))
    for channel, by_group in zip(channels, np.moveaxis(deviations, 2, 0), strict=True):
        differences = (
            channel.location.sign * draws[f"{channel.location.name}_difference"].to_numpy()
        )
        by_item = differences.reshape(*draw_shape, group_count - 1, -1).swapaxes(2, 3)
        by_group[:, :, model_data.can_differ, 1:] = by_item
        by_group *= slopes[..., None] if channel == RESPONSES else 1
    flat = deviations.reshape(*draw_shape, -1)
    return draws.assign({ITEM_DEVIATIONS: ((*_DRAW_DIMS, "block"), flat)})
