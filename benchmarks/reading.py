"""Reading: agreement with eyekit, speed, and accuracy at a GP3's noise. It needs --data."""

import random
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.measuring import get_reference_data_directory, print_table
from benchmarks.reading_trials import Trial, add_calibration_error, read_trials, splice_lookbacks
from fixation.detection import pipeline, position_variance
from fixation.reading.block_reading import BlockReading, TextFixations, assign_fixations
from fixation.reading.line_assignment import assign_lines
from fixation.reading.word_assignment import assign_words
from fixation.screen import Screen
from hardware_mocks.eye_model import EyeModel, PlannedFixation

EYEKIT_MEASURES = {
    "fixations": ("number_of_fixations", 1),
    "first_fixation_duration_s": ("initial_fixation_duration", 1000),
    "gaze_duration_s": ("gaze_duration", 1000),
    "go_past_duration_s": ("go_past_duration", 1000),
    "total_duration_s": ("total_fixation_duration", 1000),
    "regressions_in": ("number_of_regressions_in", 1),
}
SACCADE_S, RATE_HZ, MIN_SACCADE_DEG = 0.03, 60, 0.5


def read_trial(trial: Trial, error_px: float = np.nan) -> BlockReading:
    start_s = np.cumsum(trial.duration_s) - trial.duration_s
    fixations = TextFixations(trial.x, trial.y, start_s, trial.duration_s, 0 * trial.lines)
    return assign_fixations(trial.block, fixations, error_px)


def create_eyekit_text(lines: list[str]):
    import eyekit

    return eyekit.TextBlock(
        lines, position=(360, 162.5), font_face="monospace", font_size=26.667, line_height=64
    )


def create_eyekit_sequence(x: np.ndarray, y: np.ndarray, duration_s: np.ndarray):
    import eyekit

    end_ms = np.cumsum(durations_ms := np.round(1000 * duration_s).astype(int))
    return eyekit.FixationSequence(list(zip(x, y, end_ms - durations_ms, end_ms, strict=True)))


def list_text_lines(trial: Trial) -> list[str]:
    return pd.Series(trial.block.texts).groupby(trial.block.word_lines).agg(" ".join).tolist()


def report_agreement(trials: list[Trial]) -> None:
    """Give eyekit our assignment: with the lines joined into one, and with them as shown."""
    import eyekit

    counts = {name: np.zeros(2, int) for name in EYEKIT_MEASURES}
    for trial in trials:
        reading, lines = read_trial(trial), list_text_lines(trial)
        measures, has_word = reading.compute_measures()[0], reading.words >= 0
        for layout, text_lines in enumerate([[" ".join(lines)], lines]):
            areas = list(create_eyekit_text(text_lines).words(alphabetical_only=False))
            x, y = np.array([area.center for area in areas])[reading.words[has_word]].T
            sequence = create_eyekit_sequence(x, y, trial.duration_s[has_word])
            for name, (peer_name, scale) in EYEKIT_MEASURES.items():
                expected = [getattr(eyekit.measure, peer_name)(a, sequence) or 0 for a in areas]
                counts[name][layout] += np.isclose(
                    np.nan_to_num(measures[name]) * scale, expected
                ).sum()
    total = sum(len(trial.block.texts) for trial in trials)
    print_table(
        [f"Equal to eyekit, of {total} words", "As one line", "As shown"],
        [[name, *values] for name, values in counts.items()],
    )


def measure_cpu_ms(function: Callable[[], object]) -> float:
    start_s = time.process_time()
    function()
    return 1000 * (time.process_time() - start_s)


def report_speed(trials: list[Trial]) -> None:
    def measure_trial(trial: Trial) -> list[float]:
        text = create_eyekit_text(list_text_lines(trial))
        sequence = create_eyekit_sequence(trial.x, trial.y, trial.duration_s)
        return [
            measure_cpu_ms(lambda: sequence.snap_to_lines(text, "slice")),
            measure_cpu_ms(lambda: assign_lines(trial.block, trial.x, trial.y, trial.duration_s)),
            measure_cpu_ms(lambda: read_trial(trial).compute_measures()),
        ]

    totals_ms = np.median([np.sum(list(map(measure_trial, trials)), 0) for _ in range(3)], axis=0)
    print_table(
        ["CPU ms for all trials: eyekit's slice", "Lines", "Lines, words and measures"],
        [[f"{value:.0f}" for value in totals_ms]],
    )


def record_with_gp3(trial: Trial, pitch_deg: float, seed: int) -> tuple[Trial, np.ndarray]:
    """Return the fixations detected in the mock tracker's samples, and the true row of each."""
    size_px = np.array(Screen().size_deg) * trial.block.line_pitch / pitch_deg
    end_s = np.cumsum(trial.duration_s + SACCADE_S)
    eye = EyeModel(random.Random(seed), Screen(), RATE_HZ)
    eye._offset_deg = 0, 0  # `add_calibration_error` supplies the whole error
    eye.set_plan(map(PlannedFixation, end_s, trial.x / size_px[0], trial.y / size_px[1]))
    time_s = np.arange(0, end_s[-1], 1 / RATE_HZ)
    samples = pd.DataFrame(map(eye.sample_gaze, time_s), columns=["x", "y", "valid"])
    found = pipeline.detect_fixations(
        samples.assign(time_s=time_s, segment=1),
        Screen().size_deg,
        lambda *gaze: position_variance.detect_fixations(*gaze, min_saccade_deg=MIN_SACCADE_DEG),
    )
    rows = np.searchsorted(end_s, (found["start_s"] + found["end_s"]) / 2)
    x, y = (found[["x", "y"]].to_numpy() * size_px).T
    duration_s = found["duration_s"].to_numpy()
    return replace(trial, x=x, y=y, duration_s=duration_s, lines=trial.lines[rows]), rows


def score_gp3_trial(trial: Trial, pitch_deg: float, error_deg: float, seed: int) -> list[float]:
    """Return the shares of fixations found, on the right line and word, and whether it is kept."""
    shifted = add_calibration_error(trial, pitch_deg, error_deg, np.random.default_rng(seed))
    recorded, rows = record_with_gp3(shifted, pitch_deg, seed)
    reading = read_trial(recorded, error_deg * trial.block.line_pitch / pitch_deg)
    words = assign_words(trial.block, reading.assignment.lines, recorded.x)
    return [
        len(rows) / len(trial.x),
        np.mean(reading.assignment.lines == recorded.lines),
        np.mean(words == assign_words(trial.block, trial.lines, trial.x)[rows]),
        not reading.withheld,
    ]


def report_gp3_accuracy(trials: list[Trial]) -> None:
    rng, rows = np.random.default_rng(2), []
    spliced = [splice_lookbacks(trial, rng) for trial in trials]
    for name, condition in ("Reading", trials), ("Lookbacks", spliced):
        for pitch_deg in 0.6, 1.2, 2.0:
            for error_deg in 0.5, 1.0:
                scores = np.array([
                    score_gp3_trial(trial, pitch_deg, error_deg, 1000 + index)
                    for index, trial in enumerate(condition)
                ])  # fmt: skip
                kept = scores[scores[:, 3] == 1, 1:3]
                kept_cells = [f"{v:.1%}" for v in kept.mean(axis=0)] if len(kept) else ["", ""]
                cells = [f"{value:.1%}" for value in scores.mean(axis=0)]
                rows.append([name, f"{pitch_deg}°", f"{error_deg}°", *cells, *kept_cells])
    header = "Task,Line pitch,Error,Detected,Line,Word,Trials kept,Line if kept,Word if kept"
    print_table(header.split(","), rows)


if __name__ == "__main__":
    all_trials = read_trials(get_reference_data_directory(__doc__))
    report_gp3_accuracy(all_trials)
    report_agreement(all_trials)
    report_speed(all_trials)
