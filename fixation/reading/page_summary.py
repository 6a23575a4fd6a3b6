"""Summarize the reading of one block of text."""

from collections.abc import Mapping

import numpy as np

from fixation.reading.word_measures import WordSequence
from fixation.timing import FloatArray

PAGE_MEASURES = (
    "word_fixations", "total_duration_s", "mean_fixation_duration_s", "words_reached",
    "fixated_share", "skipped_share", "regression_share", "forward_saccade_words",
    "words_per_minute",
)  # fmt: skip


def summarize_page(
    sequence: WordSequence, word_measures: Mapping[str, FloatArray], reading_s: float
) -> dict[str, float]:
    """Return each of `PAGE_MEASURES`. `reading_s` includes the saccades within the text."""
    steps, skipped = sequence.steps, word_measures["skipped"]
    skipped = skipped[~np.isnan(skipped)]
    return {
        "word_fixations": len(steps),
        "total_duration_s": sequence.duration_s.sum(),
        "mean_fixation_duration_s": _compute_mean(sequence.duration_s),
        "words_reached": len(skipped),
        "fixated_share": _compute_mean(word_measures["fixations"] > 0),
        "skipped_share": _compute_mean(skipped),
        "regression_share": _compute_mean(steps[~sequence.is_entry] < 0),
        "forward_saccade_words": _compute_mean(steps[steps > 0]),
        "words_per_minute": 60 * len(skipped) / reading_s if reading_s > 0 else np.nan,
    }


def _compute_mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan
