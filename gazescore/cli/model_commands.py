"""Commands of the joint model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Argument, Option

import gazescore
from gazescore.cli import simulation_options
from gazescore.cli.options import (
    EXIT_NOT_CONVERGED,
    AcceptedColumns,
    ColumnMapping,
    OutputCsv,
    OutputDirectory,
    Overwrite,
    Seed,
    TimeUnit,
    parse_column_mapping,
)
from gazescore.console.terminal import print_message, replace_control_characters
from gazescore_core.errors import GazescoreError

T = TypeVar("T")
app = typer.Typer()

Dataset = Annotated[Path, Argument(help="A table with person,item,correct,rt,fixations.")]
Preset = Annotated[str, Option(help="default, or paper for Man et al. (2022).")]
Coupling = Annotated[float | None, Option(help="The coupling of counts with times; by default 0.")]
TraitSds = Annotated[
    str | None, Option(help="The SDs of ability, speed and engagement; by default 1,0.5,0.5.")
]
TemplateFit = Annotated[
    Path | None, Option(help="A fit whose estimates replace the paper's population.")
]


@app.command()
def fit(
    dataset: Dataset,
    out: OutputDirectory,
    preset: Preset = "default",
    slopes: Annotated[bool, Option("--slopes", "--2pl", help="Give each item a slope.")] = False,
    counts: Annotated[bool, Option(help="Without counts, it is van der Linden's model.")] = True,
    aoi: Annotated[
        list[str] | None, Option(help="Count only the fixations on this AOI; may be repeated.")
    ] = None,
    group: Annotated[str | None, Option(help="A column that puts persons in groups.")] = None,
    reference: Annotated[
        str | None, Option(help="The group to compare with; by default the first by name.")
    ] = None,
    covariate: Annotated[
        list[str] | None, Option(help="A column to regress the traits on; may be repeated.")
    ] = None,
    dif: Annotated[
        bool, Option("--dif", help="Let items differ by group, if most differ little.")
    ] = False,
    anchor: Annotated[
        list[str] | None,
        Option(help="Let items differ by group, except this one; may be repeated."),
    ] = None,
    time_slopes: Annotated[
        bool, Option("--time-slopes", help="Give each item its own loading on speed.")
    ] = False,
    time_dependence: Annotated[
        bool, Option("--time-dependence", help="Let responses depend on their times.")
    ] = False,
    timeouts: Annotated[
        str | None, Option(help="Treat time-outs as censored (the default), wrong or missing.")
    ] = None,
    testlets: Annotated[bool, Option(help="Let the items of a passage share an effect.")] = True,
    exclude_outliers: Annotated[
        bool,
        Option(
            "--exclude-outliers/--keep-outliers",
            help="Leave out rapid guesses and counts from lost gaze.",
        ),
    ] = True,
    chains: Annotated[int | None, Option(help="By default one per core, from 4 to 8.")] = None,
    seed: Seed = 1,
    column: ColumnMapping = None,
    time_unit: TimeUnit = None,
    accept: AcceptedColumns = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the joint model, check it, and write its report."""
    result = gazescore.fit(
        dataset,
        out,
        preset=preset,
        slopes=slopes,
        counts=counts,
        aois=aoi or (),
        group=group,
        reference=reference,
        covariates=covariate or (),
        dif=dif,
        anchors=anchor or (),
        time_slopes=time_slopes,
        time_dependence=time_dependence,
        timeouts=timeouts,
        testlets=testlets,
        exclude_outliers=exclude_outliers,
        chains=chains,
        seed=seed,
        columns=parse_column_mapping(column),
        time_unit=time_unit,
        accept=accept or (),
        overwrite=overwrite,
    )
    print_message(f"{'Converged. ' if result.converged else ''}Report: {out / 'report.html'}")
    raise typer.Exit(0 if result.converged else EXIT_NOT_CONVERGED)


@app.command()
def score(
    fit: Annotated[Path, Argument(help="A fit's directory.")],
    dataset: Dataset,
    out: OutputCsv,
    column: ColumnMapping = None,
    time_unit: TimeUnit = None,
    accept: AcceptedColumns = None,
    overwrite: Overwrite = False,
) -> None:
    """Score new persons with a fit's items."""
    scores = gazescore.score(
        fit,
        dataset,
        out,
        columns=parse_column_mapping(column),
        time_unit=time_unit,
        accept=accept or (),
        overwrite=overwrite,
    )
    print_message(f"Wrote the traits of {len(scores):,} persons to {out}")


@app.command()
def compare(
    fits: Annotated[list[Path], Argument(help="The directories of fits of the same observations.")],
    out: Annotated[Path | None, Option(help="A CSV file to write as well.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank fits by PSIS-LOO, the best first."""
    table = gazescore.compare(fits, out, overwrite=overwrite)
    print(replace_control_characters(table.round(1).to_string(index=False)))


@app.command()
def simulate(
    out: OutputCsv,
    model: Annotated[str, Option(help="joint, or bglirt.")] = "joint",
    persons: Annotated[int | None, Option(help="By default 100, or 856 for bglirt.")] = None,
    items: Annotated[int | None, Option(help="By default 10.")] = None,
    rho: Annotated[float | None, Option(help="The traits' correlation; by default 0.5.")] = None,
    coupling: Coupling = None,
    trait_sds: TraitSds = None,
    like: TemplateFit = None,
    slope_sd: simulation_options.SlopeSd = None,
    preknowledge: simulation_options.Preknowledge = None,
    time_slope_sd: simulation_options.TimeSlopeSd = None,
    time_dependence: simulation_options.TimeDependence = None,
    tail_ratio: simulation_options.TailRatio = None,
    passages: simulation_options.Passages = None,
    timeouts: simulation_options.Timeouts = None,
    rapid_guesses: simulation_options.RapidGuesses = None,
    lost_gaze: simulation_options.LostGaze = None,
    group_difference: simulation_options.GroupDifference = None,
    group_sd_ratio: simulation_options.GroupSdRatio = None,
    dif: simulation_options.Dif = None,
    without: simulation_options.Without = None,
    truth: Annotated[Path | None, Option(help="A CSV file for the true values.")] = None,
    seed: Seed = 1,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a dataset with known parameters."""
    # Each option is the function's parameter of the same name.
    arguments: dict[str, Any] = locals() | {
        "trait_sds": _parse_trait_sds(trait_sds),
        "without": without or (),
    }
    table = gazescore.simulate(**arguments)
    print_message(f"Wrote {table['person'].nunique():,} persons to {out}")


@app.command()
def recovery(
    out: OutputDirectory,
    persons: Annotated[list[str], Option(help="The sample sizes.")] = ["100,500,1000"],  # noqa: B006
    items: Annotated[list[str], Option(help="The test lengths.")] = ["10,25"],  # noqa: B006
    rho: Annotated[
        list[str] | None, Option(help="The traits' correlations; by default 0.3,0.5,0.8.")
    ] = None,
    replicates: Annotated[int, Option(help="The replicates per condition.")] = 10,
    preset: Preset = "default",
    coupling: Coupling = None,
    trait_sds: TraitSds = None,
    like: TemplateFit = None,
    slope_sd: simulation_options.SlopeSd = None,
    preknowledge: simulation_options.Preknowledge = None,
    time_slope_sd: simulation_options.TimeSlopeSd = None,
    time_dependence: simulation_options.TimeDependence = None,
    tail_ratio: simulation_options.TailRatio = None,
    passages: simulation_options.Passages = None,
    timeouts: simulation_options.Timeouts = None,
    rapid_guesses: simulation_options.RapidGuesses = None,
    lost_gaze: simulation_options.LostGaze = None,
    group_difference: simulation_options.GroupDifference = None,
    group_sd_ratio: simulation_options.GroupSdRatio = None,
    dif: simulation_options.Dif = None,
    without: simulation_options.Without = None,
    workers: Annotated[int | None, Option(help="Local processes; by default one per core.")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.")] = None,
    seed: Seed = 1,
    overwrite: Overwrite = False,
) -> None:
    """Simulate and fit many datasets, to plan a sample size. Run it again to resume."""
    # Each option is the function's parameter of the same name.
    arguments: dict[str, Any] = locals() | {
        "persons": _parse_numbers(persons, int, "--persons"),
        "items": _parse_numbers(items, int, "--items"),
        "rho": _parse_numbers(rho, float, "--rho") if rho else None,
        "trait_sds": _parse_trait_sds(trait_sds),
        "without": without or (),
    }
    study = gazescore.recovery(**arguments)
    print_message(f"Report: {out / 'report.html'}")
    raise typer.Exit(0 if study.converged else EXIT_NOT_CONVERGED)


def _parse_numbers(texts: list[str], number_type: Callable[[str], T], option: str) -> list[T]:
    """Return the numbers of an option that is comma-separated, repeated, or both."""
    joined = ",".join(texts)
    try:
        return [number_type(part) for part in joined.split(",")]
    except ValueError:
        expected = "integers" if number_type is int else "numbers with a decimal point"
        raise GazescoreError(
            f'{option} must be a comma-separated list of {expected}, got "{joined}"',
            parameter=option,
            value=joined,
        ) from None


def _parse_trait_sds(text: str | None) -> list[float] | None:
    return None if text is None else _parse_numbers([text], float, "--trait-sds")
