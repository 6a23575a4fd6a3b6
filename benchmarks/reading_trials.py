"""The reading trials of Carr et al. (2022), as recorded and in harder conditions."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fixation.reading.text_block import TextBlock

GP3_FIXATION_NOISE_DEG = 0.2  # per axis: the mock tracker's noise, averaged over a fixation


@dataclass(frozen=True)
class Trial:
    """Fixations in pixels. `lines` are the correctors', from 0, and -1 where they discarded one."""

    passage: str
    block: TextBlock
    x: np.ndarray
    y: np.ndarray
    duration_s: np.ndarray
    lines: np.ndarray

    def select_fixations(self, rows: np.ndarray) -> "Trial":
        names = "x", "y", "duration_s", "lines"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


def read_trials(data_directory: Path) -> list[Trial]:
    blocks = {
        passage: TextBlock.from_words(
            rows["word"], rows["line"], rows[["left", "top", "right", "bottom"]]
        )
        for passage, rows in pd.read_csv(data_directory / "data/reading/words.csv").groupby(
            "passage"
        )
    }
    fixations = pd.read_csv(data_directory / "data/reading/fixations.csv")
    return [
        Trial(
            passage,
            blocks[passage],
            rows["x_px"].to_numpy(float),
            rows["y_px"].to_numpy(float),
            (rows["end_s"] - rows["start_s"]).to_numpy(),
            rows["line"].fillna(0).to_numpy(int) - 1,
        )
        for (_, passage), rows in fixations.groupby(["trial", "passage"])
    ]


def add_calibration_error(
    trial: Trial, pitch_deg: float, error_deg: float, rng: np.random.Generator
) -> Trial:
    """Add a random quadratic error of mean length `error_deg`, for lines `pitch_deg` apart."""
    u, v = ((values - values.mean()) / values.std() for values in (trial.x, trial.y))
    terms = np.column_stack([np.ones_like(u), u / 2, v / 2, u * v / 5, u**2 / 5, v**2 / 5])
    error = terms @ rng.normal(size=(terms.shape[1], 2))
    error *= error_deg / np.hypot(*error.T).mean() * trial.block.line_pitch / pitch_deg
    return replace(trial, x=trial.x + error[:, 0], y=trial.y + error[:, 1])


def add_fixation_noise(trial: Trial, pitch_deg: float, rng: np.random.Generator) -> Trial:
    sd_px = GP3_FIXATION_NOISE_DEG * trial.block.line_pitch / pitch_deg
    return replace(trial, x=rng.normal(trial.x, sd_px), y=rng.normal(trial.y, sd_px))


def add_drift(trial: Trial, rng: np.random.Generator) -> Trial:
    """Add a vertical drift with an SD of half a line, which changes over about two lines."""
    knot_count = len(trial.block.line_boxes) // 2 + 1
    knots = np.append(0, rng.normal(0, trial.block.line_pitch / 2, knot_count))
    positions = np.linspace(0, knot_count, len(trial.y))
    return replace(trial, y=trial.y + np.interp(positions, np.arange(len(knots)), knots))


def splice_lookbacks(trial: Trial, rng: np.random.Generator) -> Trial:
    """Return 8 random stretches of the trial, as when a reader searches a passage for an answer."""
    starts = rng.integers(len(trial.x) - 5, size=8)
    rows = np.concatenate([np.arange(start, start + rng.integers(5, 30)) for start in starts])
    return trial.select_fixations(rows[rows < len(trial.x)])
