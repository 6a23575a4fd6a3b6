"""The default model's evidence: DIF, coverage, errors on clean data, and real tests.

With --baseline, a checkout of release 0.1.0, it is compared with that release's default model.
"""

import argparse
import functools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import gazescore
from benchmarks.measuring import estimate_briefly, print_table

FIRST_SEED = 3000  # The priors and the screening were chosen on seeds below it.
COVERAGE_DATASET_COUNT = 125
ALL_FEATURES = {
    "coupling": 0.9,
    "slope_sd": 0.3,
    "time_slope_sd": 0.2,
    "time_dependence": -0.5,
    "tail_ratio": 2.5,
    "passages": 3,
    "timeouts": 0.05,
    "rapid_guesses": 0.03,
    "lost_gaze": 0.03,
    "group_difference": 0.4,
    "group_sd_ratio": 1.4,
    "dif": 0.8,
}
ALL_OPTIONS = {"group": "group", "dif": True, "time_slopes": True, "time_dependence": True}
REAL_SETS = "sbsat.csv", "pisa2018.csv", "timss2019.csv", "mars.csv.gz"
SHIFTED_COUNT = 2


def flag_differences(seed: int, impact: float, slope_sd: float) -> np.ndarray:
    """Return which of 16 items are flagged, of which the first are 0.8 logits harder or easier."""
    rng, group = np.random.default_rng(seed), np.repeat([0, 1], 250)
    abilities = rng.normal(impact * (group - 0.5))[:, None]
    shifts = 0.8 * rng.choice([-1, 1]) * (np.arange(16) < SHIFTED_COUNT) * (group[:, None] - 0.5)
    logits = rng.lognormal(0, slope_sd, 16) * (abilities - rng.normal(size=16)) - shifts
    wide = pd.DataFrame(rng.binomial(1, expit(logits))).assign(group=group)
    dataset = wide.reset_index(names="person").melt(["person", "group"], None, "item", "correct")
    rows = estimate_briefly(dataset, group="group", dif=True)
    return rows.query("parameter == 'difficulty_difference'").eval("lower * upper > 0").to_numpy()


def benchmark_dif(pool: ProcessPoolExecutor, _options: argparse.Namespace) -> None:
    rows = []
    for index, (impact, slope_sd) in enumerate([(0, 0), (0.5, 0), (1, 0), (1, 0.3)]):
        flag = functools.partial(flag_differences, impact=impact, slope_sd=slope_sd)
        flags = np.array(list(pool.map(flag, FIRST_SEED + 50 * index + np.arange(50))))
        rates = flags[:, :SHIFTED_COUNT].mean(), flags[:, SHIFTED_COUNT:].mean()
        rows.append([impact, slope_sd, *(f"{rate:.1%}" for rate in rates)])
    print_table(["Ability difference", "SD of log slopes", "Shifted found", "Clean flagged"], rows)


def compare_with_truth(seed: int, design: dict, options: dict) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as directory:
        truth_path = Path(directory, "truth.csv")
        dataset = gazescore.simulate(truth=truth_path, seed=int(seed), **design)
        truth = pd.read_csv(truth_path, keep_default_na=False)
    return estimate_briefly(dataset, **options).merge(truth).assign(seed=seed)


def benchmark_coverage(pool: ProcessPoolExecutor, _options: argparse.Namespace) -> None:
    design = {"persons": 200, "items": 12, **ALL_FEATURES}
    compare = functools.partial(compare_with_truth, design=design, options=ALL_OPTIONS)
    table = pd.concat(pool.map(compare, FIRST_SEED + np.arange(COVERAGE_DATASET_COUNT)))
    is_covered = table["value"].between(table["lower"], table["upper"])
    by_dataset = is_covered.groupby([table["parameter"], table["seed"]], sort=False).mean()
    summary = by_dataset.groupby("parameter", sort=False).agg(["mean", "sem"]).round(3)
    print_table(["Parameter", "Coverage", "Standard error"], summary.reset_index().values.tolist())


def run_release(checkout: Path, *arguments: object) -> float:
    """Return the seconds of a command of the release in `checkout`."""
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "gazescore", *map(str, arguments)]
    subprocess.run(command, cwd=checkout, check=True, capture_output=True)
    return time.perf_counter() - start_s


def benchmark_clean_errors(_pool: ProcessPoolExecutor, options: argparse.Namespace) -> None:
    """Compare the RMSEs of two recovery studies, which have the same datasets."""
    rmses = []
    for checkout in options.baseline, Path(__file__).parents[1]:
        with tempfile.TemporaryDirectory() as directory:
            design = "--persons", 100, "--items", 10, "--rho", 0.5, "--replicates", 30
            run_release(checkout, "recovery", "--out", directory, "--seed", FIRST_SEED, *design)
            conditions = pd.read_csv(Path(directory, "conditions.csv"))
        rmses.append(conditions.groupby("parameter", sort=False)["rmse"].mean())
    ratios = (rmses[1] / rmses[0]).dropna().round(3)
    print_table(["Parameter", "RMSE over the baseline's"], ratios.reset_index().values.tolist())


def benchmark_real_sets(_pool: ProcessPoolExecutor, options: argparse.Namespace) -> None:
    rows, current = [], Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        paths = [options.data.resolve() / "data/responses" / file for file in REAL_SETS]
        for label, design in (
            ("93 x 10", {"persons": 93, "items": 10}),
            ("1000 x 25", {"persons": 1000, "items": 25}),
            ("400 x 16 with passages", {"persons": 400, "items": 16, "passages": 4}),
        ):
            paths.append(directory / f"{label}.csv")
            gazescore.simulate(paths[-1], coupling=0.9, seed=FIRST_SEED, **design)
        for path in paths:
            old, new = directory / "old", directory / "new"
            old_s = run_release(options.baseline, "fit", path, "--out", old)
            new_s = run_release(current, "fit", path, "--out", new)
            row = [path.name, f"{old_s:.1f}", f"{new_s:.1f}", f"{new_s / old_s:.2f}", "", ""]
            if path.name in REAL_SETS:
                tails = pd.read_csv(new / "checks.csv").query(
                    "level == 'item' & statistic == 'tails'"
                )
                loo = gazescore.compare({"old": old, "new": new}).set_index("fit")
                gain = loo.loc["new", "elpd_loo"] - loo.loc["old", "elpd_loo"]
                row[-2:] = (
                    f"{tails['misfit'].sum()} of {len(tails)}",
                    f"{gain:.0f} ({loo['se_diff'].max():.0f})",
                )
            rows.append(row)
    print_table(["Data", "Baseline, s", "Now, s", "Ratio", "Items failing tails", "LOO gain"], rows)


PARTS = {
    "dif": benchmark_dif,
    "coverage": benchmark_coverage,
    "clean": benchmark_clean_errors,
    "real": benchmark_real_sets,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--baseline", type=Path, help="for the parts clean and real")
    parser.add_argument("--data", type=Path, help="a directory of real data, for the part real")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as executor:
        for part in arguments.parts:
            PARTS[part](executor, arguments)
