"""Tune the line model, and cross-validate that tuning by passage, in 10 minutes of CPU time."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.measuring import get_reference_data_directory, print_table
from benchmarks.reading_trials import (
    Trial,
    add_calibration_error,
    add_drift,
    add_fixation_noise,
    read_trials,
    splice_lookbacks,
)
from fixation.reading.line_assignment import assign_lines
from fixation.reading.line_model import LineModel

# Round values, so that no fold starts from a result that has seen its passages.
INITIAL_MODEL = LineModel(
    0.25, 0.03, 0.2, 0.4, 0.4, 0.2, 0.15, 0.1, 0.1, 0.8, 0.5, 1.5, 3.0, 1.5, 0.5, 0.02, 0.005,
    0.0005, 0.005, 0.05, 1.0, 20.0, 0.1, 2.0, 0.5, 0.01,
)  # fmt: skip
FOLD_COUNT, GENERATION_COUNT, PAIR_COUNT = 4, 60, 8
CONDITION_WEIGHTS = 1.0, 0.3, 0.3, 0.3


def create_conditions(trials: list[Trial], rng: np.random.Generator) -> list[list[Trial]]:
    """Return the trials as recorded, with a GP3's errors, with lookbacks, and with more drift."""
    return [
        trials,
        [
            add_fixation_noise(add_calibration_error(trial, 1.5, 0.75, rng), 1.5, rng)
            for trial in trials
        ],
        [splice_lookbacks(trial, rng) for trial in trials],
        [add_drift(trial, rng) for trial in trials],
    ]


def score_trials(trials: list[Trial], model: LineModel) -> np.ndarray:
    """Return each trial's accuracy, and its mean log probability of the correctors' line."""
    scores = []
    for trial in trials:
        result = assign_lines(trial.block, trial.x, trial.y, trial.duration_s, model)
        probabilities = result.posteriors[np.arange(len(trial.x)), trial.lines]
        scores.append([np.mean(result.lines == trial.lines), np.log(probabilities + 0.05).mean()])
    return np.array(scores)


def tune_model(trials: list[Trial]) -> LineModel:
    """Maximize the log probability by an evolution strategy on the constants' logarithms."""
    rng, center, history = np.random.default_rng(0), np.log(INITIAL_MODEL), []
    for _ in range(GENERATION_COUNT):
        subset = [trials[index] for index in rng.permutation(len(trials))[::3]]
        conditions = [trials, *create_conditions(subset, rng)[1:]]
        steps = rng.normal(0, 0.3, (PAIR_COUNT, len(center)))
        steps = np.vstack([steps, -steps])
        scores = [
            sum(
                weight * score_trials(condition, LineModel(*np.exp(center + step)))[:, 1].mean()
                for weight, condition in zip(CONDITION_WEIGHTS, conditions, strict=True)
            )
            for step in steps
        ]
        center = center + steps[np.argsort(scores)[-PAIR_COUNT // 2 :]].mean(axis=0)
        history.append(center)
    return LineModel(*np.exp(np.mean(history[GENERATION_COUNT // 2 :], axis=0)))


if __name__ == "__main__":
    all_trials = read_trials(get_reference_data_directory(__doc__))
    passages, accuracies = sorted({trial.passage for trial in all_trials}), []
    folds = [passages[fold::FOLD_COUNT] for fold in range(FOLD_COUNT)]
    with ProcessPoolExecutor() as pool:
        training_sets = [[t for t in all_trials if t.passage not in fold] for fold in [*folds, []]]
        *fold_models, final_model = pool.map(tune_model, training_sets)
    for held_out, model in zip(folds, fold_models, strict=True):
        test_trials = [trial for trial in all_trials if trial.passage in held_out]
        conditions = create_conditions(test_trials, np.random.default_rng(1))
        accuracies.append([score_trials(condition, model)[:, 0] for condition in conditions])
        print(f"Held out {', '.join(held_out)}: {np.mean(accuracies[-1], axis=1)}", flush=True)
    print_table(
        ["Held-out passages", "Mean", "Median", "Worst trial"],
        [
            [name, *(f"{summarize(values):.2%}" for summarize in (np.mean, np.median, np.min))]
            for name, values in zip(
                ["As recorded", "GP3", "Lookbacks", "More drift"],
                np.hstack(accuracies),
                strict=True,
            )
        ],
    )
    for name, value in final_model._asdict().items():
        print(f"{name}: float = {value:.3g}")
