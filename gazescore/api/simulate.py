"""Simulate a dataset with known parameters."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gazescore.outputs.destinations import check_output_file, stage_table
from gazescore.outputs.fit_reader import list_fit_files, open_fit
from gazescore.outputs.result_kinds import SIMULATED_DATASET, SIMULATED_TRUTH
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from modeling.joint.simulation.features import Features, build_features, select_feature_arguments
from modeling.joint.simulation.generation import check_dataset_size, draw_simulation
from modeling.joint.simulation.pilots import estimate_features, estimate_population
from modeling.joint.simulation.populations import Population
from modeling.joint.specification import check_seed

if TYPE_CHECKING:
    from modeling.joint.fitting import Fit

_MODELS = ("joint", "bglirt")
_DEFAULT_PERSON_COUNT, _DEFAULT_ITEM_COUNT = 100, 10


def simulate(
    out: PathLike | None = None,
    *,
    model: str = "joint",
    persons: int | None = None,
    items: int | None = None,
    rho: float | None = None,
    coupling: float | None = None,
    trait_sds: Sequence[float] | None = None,
    like: "PathLike | Fit | None" = None,
    slope_sd: float | None = None,
    preknowledge: float | None = None,
    time_slope_sd: float | None = None,
    time_dependence: float | None = None,
    tail_ratio: float | None = None,
    passages: int | None = None,
    timeouts: float | None = None,
    rapid_guesses: float | None = None,
    lost_gaze: float | None = None,
    group_difference: float | None = None,
    group_sd_ratio: float | None = None,
    dif: float | None = None,
    without: Sequence[str] = (),
    truth: PathLike | None = None,
    seed: int = 1,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Draw a dataset, by default as in the simulation of Man, Harring & Zhan (2022).

    Args:
        out: a CSV file for the dataset.
        model: "joint", or "bglirt" for the design of Kroehne, Hahnel & Goldhammer (2019), which
            takes only `persons` and `seed`.
        persons: the number of persons; by default 100, and 856 for "bglirt".
        items: the number of items; by default 10.
        rho: the correlation of ability with speed; by default 0.5. Both correlate `-rho` with
            engagement.
        coupling: the effect of a time's residual on its log count; by default 0. Real reading data
            have about 0.9.
        trait_sds: the SDs of ability, speed and engagement; by default 1, 0.5 and 0.5.
        like: a fit or its directory, such as a pilot's, whose estimates replace those defaults.
        slope_sd: the SD of the items' log slopes, for 2PL data.
        preknowledge: the proportion of persons who know the first half of the items. The column
            `group` identifies them.
        time_slope_sd: the SD of the logs of the items' slopes of speed.
        time_dependence: the effect of a log time's residual on its response's logit.
        tail_ratio: a tenth of the time residuals have this many times the others' SD.
        passages: the number of passages, each with a testlet effect in every channel.
        timeouts: the proportion of cells that exceed their item's time limit.
        rapid_guesses: the proportion of cells that are guessed within about 2 s.
        lost_gaze: the proportion of persons whose counts are near 0 on some or all items.
        group_difference: the mean traits of group B less those of group A, in SDs.
        group_sd_ratio: the trait SDs of group B divided by those of group A.
        dif: the logits by which every fifth item is harder for group B. It also takes longer.
        without: the channels to leave out, of "responses", "times" and "counts".
        truth: a CSV file for the true values, as `parameter,index,value`.
        seed: the same seed gives the same dataset.
        overwrite: replace files at `out` and `truth` that this function did not write.

    Returns:
        The dataset, with the columns `person,item,correct,rt,fixations` for the joint model. Some
        features add `group`, `passage`, or `status` and `censored_s`.

    Raises:
        GazescoreError: if an argument is invalid or does not apply to `model`, `like` is not a
            fit, or an output file may not be replaced.

    Example:
        dataset = gazescore.simulate(persons=200, items=12, coupling=0.9, truth="truth.csv")
    """
    feature_arguments = select_feature_arguments(locals())
    check_seed(seed)
    if model not in _MODELS:
        raise GazescoreError(
            f'{format_argument("model")} must be one of {", ".join(_MODELS)}, got "{model}"',
            parameter="model",
            value=model,
        )
    outputs = {SIMULATED_DATASET: out, SIMULATED_TRUTH: truth}
    paths = {kind: Path(path) for kind, path in outputs.items() if path is not None}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise GazescoreError(
            f"{format_argument('out')} and {format_argument('truth')} must name different files",
            parameter="truth",
            value=truth,
            path=truth,
        )
    for kind, path in paths.items():
        check_output_file(path, kind, list_fit_files(like), overwrite=overwrite)
    if model == "bglirt":
        _reject_joint_arguments(
            items=items,
            rho=rho,
            coupling=coupling,
            trait_sds=trait_sds,
            like=like,
            truth=truth,
            **feature_arguments,
        )
        tables = {SIMULATED_DATASET: _simulate_bglirt(persons, seed)}
    else:
        population, features = resolve_design(
            like, coupling, trait_sds, feature_arguments, items or _DEFAULT_ITEM_COUNT
        )
        simulation = draw_simulation(
            population.replace_rho(rho),
            _DEFAULT_PERSON_COUNT if persons is None else persons,
            _DEFAULT_ITEM_COUNT if items is None else items,
            np.random.default_rng(seed),
            features,
        )
        tables = {SIMULATED_DATASET: simulation.dataset, SIMULATED_TRUTH: simulation.truth}
    with ExitStack() as stack:
        for kind, path in paths.items():
            stack.enter_context(
                stage_table(tables[kind], path, kind, decimals=5, overwrite=overwrite)
            )
    return tables[SIMULATED_DATASET]


def resolve_design(
    like: "PathLike | Fit | None",
    coupling: float | None,
    trait_sds: Sequence[float] | None,
    feature_arguments: Mapping[str, Any],
    min_item_count: int,
) -> tuple[Population, Features]:
    """Return the design of the fit `like`, or the paper's, with the arguments that are not None."""
    if trait_sds is not None and len(trait_sds) != 3:
        raise GazescoreError(
            f"{format_argument('trait_sds')} must have 3 values, for ability, speed and "
            f"engagement, got {len(trait_sds)}",
            parameter="trait_sds",
            value=trait_sds,
        )
    population, defaults = Population(), {}
    if like is not None:
        with open_fit(like) as (draws, _):
            population, defaults = (
                estimate_population(draws),
                estimate_features(draws, min_item_count),
            )
    features = build_features(feature_arguments, defaults)
    if coupling:
        features.check_channels("coupling", coupling)
    if coupling is not None or "times" in features.without:
        population = replace(population, coupling=float(coupling or 0))
    if trait_sds is not None:
        ability_sd, speed_sd, engagement_sd = map(float, trait_sds)
        population = replace(population, trait_sds=(ability_sd, speed_sd, engagement_sd))
    return population, features


def _reject_joint_arguments(**arguments: object) -> None:
    """Raise for the first of `arguments`, which only the joint model takes, that is not None."""
    for parameter, value in arguments.items():
        if value is not None:
            raise GazescoreError(
                f"{format_argument(parameter)} does not apply to "
                f"{format_argument('model', 'bglirt')}, whose design is fixed except for "
                f"{format_argument('persons')} and {format_argument('seed')}; omit it",
                parameter=parameter,
                value=value,
            )


def _simulate_bglirt(person_count: int | None, seed: int) -> pd.DataFrame:
    from modeling.bglirt.simulation import simulate_dataset

    if person_count is None:
        return simulate_dataset(seed)
    check_dataset_size(person_count, _DEFAULT_ITEM_COUNT)
    return simulate_dataset(seed, person_count)
