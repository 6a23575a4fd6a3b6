"""Measure the demo and the joint model's results and costs, also on real data if it is given."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import gazescore
from benchmarks.measuring import (
    get_reference_data_directory,
    measure_command,
    measure_median_s,
    print_table,
)
from modeling.joint.evaluation.misfits import select_misfits


def benchmark_demo(directory: Path) -> None:
    cache = {"NUMBA_CACHE_DIR": str(directory / "cache")}
    first_s, cached_s = (
        measure_command("demo", "--out", directory / name, **cache)[0] for name in "ab"
    )
    is_reproducible = (
        len({(directory / name / "fit/parameters.csv").read_bytes() for name in "ab"}) == 1
    )
    print_table(
        ["First time, s", "Cached, s", "Same estimates"],
        [[f"{first_s:.0f}", f"{cached_s:.0f}", is_reproducible]],
    )
    rows = []
    for persons, seeds in (40, range(1, 6)), (12, range(1, 11)):
        runs = [
            gazescore.demo(directory / f"{persons}-{seed}", persons=persons, seed=seed)
            for seed in seeds
        ]
        rows.append(
            [
                persons,
                f"{sum(run.fit.converged for run in runs)} of {len(runs)}",
                f"{np.mean([run.count_ratio for run in runs]):.3f}",
                f"{np.mean([run.recovered.mean() for run in runs]):.1%}",
            ]
        )
    print_table(
        ["Persons", "Converged", "Detected over simulated", "True b, β, m in interval"], rows
    )


def benchmark_sizes(directory: Path) -> None:
    rows = []
    for persons, items in (93, 10), (1000, 25), (10_000, 25):
        data_path, out = directory / f"{persons}.csv", directory / f"fit-{persons}"
        gazescore.simulate(data_path, persons=persons, items=items, coupling=0.5)
        seconds, peak_mib, _ = measure_command("fit", data_path, "--out", out)
        attempts = json.loads((out / "summary.json").read_text())["attempts"]
        rows.append(
            [f"{persons} x {items}", attempts, f"{seconds:.1f}", f"{peak_mib * 2**20 / 1e9:.2f}"]
        )
    print_table(["Size", "Attempts", "Whole fit command, s", "Peak memory, GB"], rows)

    fit_directory, data_path = directory / "fit-1000", directory / "1000.csv"
    measure_command("fit", data_path, "--out", directory / "paper", "--preset", "paper")
    times = [
        measure_median_s(
            lambda: gazescore.score(fit_directory, data_path, directory / "scores.csv")
        ),
        measure_command("score", fit_directory, data_path, "--out", directory / "scores.csv")[0],
        measure_command("compare", fit_directory, directory / "paper")[0],
    ]
    header = ["1000 x 25: score(), s", "score command, s", "compare command, s"]
    print_table(header, [[f"{seconds:.2f}" for seconds in times]])


def benchmark_checks(data_directory: Path) -> None:
    rows = []
    for path in "simulated/lab-93x10.csv", "responses/sbsat.csv":
        for preset in "paper", "default":
            fit = gazescore.fit(data_directory / "data" / path, preset=preset)
            test = fit.checks.query("level == 'test' and statistic == 'dependence'").iloc[0]
            misfitting_persons = ", ".join(
                select_misfits(fit.checks, "person").query("statistic == 'M'")["index"]
            )
            rows.append(
                [path, preset, f"{test.observed:.2f}", f"{test.p_value:.3f}", misfitting_persons]
            )
    print_table(["Data", "Model", "Time with count", "p", "Persons who fail M"], rows)


def benchmark_person_fit(data_directory: Path) -> None:
    """Print how well person fit identifies the persons whom the test's vendor flagged."""
    table = pd.read_csv(data_directory / "data/responses/credential.csv.gz")
    flagged, rows = table.groupby("person")["flagged"].first() == 1, []
    start_s = time.perf_counter()
    fit = gazescore.fit(table)
    print(
        {name: fit.summary[name] for name in ("converged", "attempts", "min_ess_bulk", "max_r_hat")}
    )
    print(f"{time.perf_counter() - start_s:.0f} s, {flagged.sum()} of {len(flagged)} flagged\n")
    scores = gazescore.score(fit, table).set_index("person")
    for name in "responses_fit_p", "times_fit_p":
        misfit_counts = (scores[name] < 0.01).groupby(flagged).sum()
        rows.append(
            [name, *_evaluate_ranking(-scores[name].fillna(1), flagged), *misfit_counts[::-1]]
        )
    persons = fit.checks.query("level == 'person'").set_index("index")
    for name, statistic_rows in persons.groupby("statistic"):
        misfit_counts = statistic_rows["misfit"].groupby(flagged).sum()
        rows.append(
            [
                name,
                *_evaluate_ranking(
                    statistic_rows["observed"] / statistic_rows["replicated"], flagged
                ),
                *misfit_counts[::-1],
            ]
        )
    speed = fit.parameters.query("parameter == 'speed'").set_index("index")["mean"]
    rows.append(["speed", *_evaluate_ranking(speed, flagged), "", ""])
    print_table(["By", "AUC", "Flagged among the first", "Flagged who fail", "Others"], rows)


def _evaluate_ranking(values: pd.Series, flagged: pd.Series) -> tuple[str, int]:
    values = values.fillna(values.min())  # A person whose times are outliers has no statistic.
    pairs = mannwhitneyu(values[flagged], values[~flagged]).statistic
    top_flagged_count = flagged[values.nlargest(flagged.sum()).index].sum()
    return f"{pairs / flagged.sum() / (~flagged).sum():.2f}", top_flagged_count


def compare_with_jags(data_directory: Path) -> None:
    sbsat = pd.read_csv(data_directory / "data/responses/sbsat.csv").query(
        "person not in ['msd007', 'msd012']"
    )
    rows = []
    for name, table in (
        ("lab-93x10", data_directory / "data/simulated/lab-93x10.csv"),
        ("sbsat-93x20", sbsat),
    ):
        fit = gazescore.fit(table, preset="paper")
        merged = pd.read_csv(data_directory / f"reference/jags-{name}.csv").merge(
            fit.parameters, on=["parameter", "index"], suffixes=("", "_ours")
        )
        is_dispersion = merged["parameter"] == "dispersion"
        max_distance_sd = ((merged["mean"] - merged["mean_ours"]).abs() / merged["sd"])[
            ~is_dispersion
        ].max()
        max_limit_error = (merged["lower_ours"] / merged["lower"] - 1)[is_dispersion].abs().max()
        rows.append(
            [
                name,
                len(merged),
                fit.summary["divergences"],
                f"{max_distance_sd:.3f}",
                f"{max_limit_error:.1%}",
            ]
        )
    print_table(["Data", "Parameters", "Divergences", "Means, in SDs", "Lower limits of s"], rows)


if __name__ == "__main__":
    data_directory = get_reference_data_directory(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if data_directory:
            compare_with_jags(data_directory)
            benchmark_checks(data_directory)
            benchmark_person_fit(data_directory)
        benchmark_sizes(Path(temporary_directory))
        benchmark_demo(Path(temporary_directory))
