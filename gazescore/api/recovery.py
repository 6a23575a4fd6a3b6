"""Run or resume a parameter-recovery study."""

import logging
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from gazescore.api.simulate import resolve_design
from gazescore.console.progress import show_progress
from gazescore.outputs.destinations import check_output_directory, lock_output_directory
from gazescore.outputs.result_kinds import RECOVERY
from gazescore.outputs.staging import list_result_files, stage_result_files
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.parallel import count_available_cores
from gazescore_core.tables.csv_writer import write_csv
from modeling.joint.simulation import checkpoints
from modeling.joint.simulation.features import select_feature_arguments
from modeling.joint.simulation.recovery import RecoveryStudy, summarize_replicates
from modeling.joint.simulation.replicates import Replicate, ReplicateResult, plan_replicates
from modeling.joint.specification import ModelOptions, check_seed

if TYPE_CHECKING:
    from modeling.joint.fitting import Fit

Level = TypeVar("Level", int, float)
_TABLE_NAMES = ("conditions", "coverage", "anova", "checks", "replicates")
_FILE_NAMES = (*(f"{name}.csv" for name in _TABLE_NAMES), "report.html")
_FIGURE_NAMES = ("items", "persons")
_MAX_WORKERS = 61  # the limit of a process pool on Windows
_PAPER_RHOS = (0.3, 0.5, 0.8)

logger = logging.getLogger(__name__)


def recovery(
    out: PathLike,
    *,
    persons: Sequence[int] = (100, 500, 1000),
    items: Sequence[int] = (10, 25),
    rho: Sequence[float] | None = None,
    replicates: int = 10,
    preset: str = "default",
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
    workers: int | None = None,
    scheduler: str | None = None,
    seed: int = 1,
    overwrite: bool = False,
) -> RecoveryStudy:
    """Simulate and fit many datasets, by default in the design of Man, Harring & Zhan (2022).

    Call it again to resume after an interruption, or to add conditions or replicates. In a script,
    call it under `if __name__ == "__main__":`, because each worker imports the script. The fitted
    model has the slopes, groups and other terms that the data were drawn with.

    Args:
        out: the directory for the tables, the report, its figures and the completed replicates.
        persons: the sample sizes. Each is crossed with each value of `items` and `rho`.
        items: the test lengths.
        rho: as in `simulate`; by default 0.3, 0.5 and 0.8, or the correlations of `like`.
        replicates: the number of datasets in each condition.
        preset: the fitted model's preset, "default" or "paper".
        coupling: as in `simulate`.
        trait_sds: as in `simulate`.
        like: as in `simulate`.
        slope_sd: as in `simulate`.
        preknowledge: as in `simulate`.
        time_slope_sd: as in `simulate`.
        time_dependence: as in `simulate`.
        tail_ratio: as in `simulate`.
        passages: as in `simulate`.
        timeouts: as in `simulate`.
        rapid_guesses: as in `simulate`.
        lost_gaze: as in `simulate`.
        group_difference: as in `simulate`.
        group_sd_ratio: as in `simulate`.
        dif: as in `simulate`.
        without: as in `simulate`.
        workers: the number of local processes; by default one for each core.
        scheduler: the address of a Dask scheduler, whose workers then run the fits.
        seed: on one kind of machine, a seed gives the same results with any workers.
        overwrite: replace files in `out` that are not this study's, including another study's
            replicates.

    Returns:
        The tables `conditions`, `coverage`, `anova`, `checks` and `replicates`.

    Raises:
        GazescoreError: if an argument is invalid, `out` holds other results or is in use, a worker
            process terminates, or the cluster fails.

    Example:
        study = gazescore.recovery("plan", persons=[50, 100], items=[10], rho=[0.5])
        print(study.conditions.query("parameter == 'ability'"))
    """
    feature_arguments = select_feature_arguments(locals())
    check_seed(seed)
    ModelOptions(preset)  # validates the preset
    workers = min(count_available_cores(), _MAX_WORKERS) if workers is None else workers
    if not 1 <= workers <= _MAX_WORKERS:
        raise GazescoreError(
            f"{format_argument('workers')} must be from 1 to {_MAX_WORKERS}, got {workers}",
            parameter="workers",
            value=workers,
        )
    item_counts = _normalize_levels(items, int)
    population, features = resolve_design(
        like, coupling, trait_sds, feature_arguments, min(item_counts, default=0)
    )
    if rho is None and like is None:
        rho = _PAPER_RHOS
    plan = plan_replicates(
        population,
        preset,
        int(seed),
        features=features,
        person_counts=_normalize_levels(persons, int),
        item_counts=item_counts,
        rhos=[None] if rho is None else _normalize_levels(rho, float),
        replicate_count=replicates,
    )
    settings = checkpoints.build_study_settings(
        population, features, preset, int(seed), version("gazescore")
    )

    directory = Path(out)
    file_names = list_result_files([*_FILE_NAMES, checkpoints.SETTINGS_FILE_NAME], _FIGURE_NAMES)
    check_output_directory(directory, RECOVERY, file_names, overwrite=overwrite)
    with lock_output_directory(directory):
        checkpoints.initialize_checkpoints(directory, settings, overwrite=overwrite)
        study = summarize_replicates(_collect_results(directory, plan, workers, scheduler))
        _write_study(directory, study, settings)
    if failure_count := int((study.checks["replicates"] - study.checks["converged"]).sum()):
        logger.warning(
            "%d of %d fits did NOT converge; they are included.", failure_count, len(plan)
        )
    return study


def _normalize_levels(
    values: Iterable[float] | float, convert: Callable[[float], Level]
) -> list[Level]:
    """Return a factor's distinct levels in ascending order. A scalar is a single level."""
    return sorted(set(map(convert, values if isinstance(values, Iterable) else [values])))


def _collect_results(
    directory: Path, plan: list[Replicate], worker_count: int, scheduler_address: str | None
) -> list[ReplicateResult]:
    """Return the results of `plan`, running the replicates that have no checkpoint."""
    results = {
        replicate: result
        for replicate in plan
        if (result := checkpoints.read_checkpoint(directory, replicate))
    }
    pending = [replicate for replicate in plan if replicate not in results]
    logger.info("%d fits to do, of %d.", len(pending), len(plan))
    if pending:
        with show_progress("Fitting") as context:
            results |= checkpoints.run_with_checkpoints(
                directory, pending, worker_count, scheduler_address, context.report_progress
            )
    return [results[replicate] for replicate in plan]


def _write_study(
    directory: Path, study: RecoveryStudy, settings: checkpoints.StudySettings
) -> None:
    from gazescore.reports.recovery import draw_recovery_figures, write_recovery_report

    figures = draw_recovery_figures(study)
    with stage_result_files(directory, _FILE_NAMES, figures) as (*table_paths, report_path):
        for name, path in zip(_TABLE_NAMES, table_paths, strict=True):
            write_csv(getattr(study, name), path, decimals=6)
        write_recovery_report(study, dict(settings), figures, report_path)
