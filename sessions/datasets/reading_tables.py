"""Collect readings into the tables of words, pages and fixations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fixation.reading.block_reading import BlockReading, TextFixations, assign_fixations
from fixation.reading.text_block import NO_INDEX
from sessions.datasets.reading_files import FixationFile, Passage

_COUNT_COLUMNS = (
    "line", "word_number", "fixations", "skipped", "regressions_in", "regressions_out",
    "word_fixations", "words_reached",
)  # fmt: skip

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """The result of `reading`. The manual's page on reading lists the columns.

    Attributes:
        words: a row per trial and word.
        pages: a row per trial.
        fixations: a row per fixation, with its line and word.
    """

    words: pd.DataFrame
    pages: pd.DataFrame
    fixations: pd.DataFrame


@dataclass(frozen=True)
class Trial:
    """One person's reading of one block.

    Attributes:
        rows: the row of each of the reading's fixations in the table of all fixations.
        line_numbers: the number by which the tables name each line.
    """

    reading: BlockReading
    rows: np.ndarray
    line_numbers: np.ndarray


def build_file_reading(file: FixationFile, passages: dict[str, Passage]) -> Reading:
    """Return the reading of each trial whose passage is known."""
    values = file.values[file.values["passage"].isin(passages)].sort_values("start_s")
    trials, first_rows, names = [], [], []
    for _, rows in values.groupby("trial"):
        passage, located = passages[rows["passage"].iloc[0]], rows.dropna()
        x, y, start_s, duration_s = located[["x", "y", "start_s", "duration_s"]].to_numpy().T
        fixations = TextFixations(x, y, start_s, duration_s, np.zeros(len(x), np.int64))
        reading = assign_fixations(passage.block, fixations, withheld="" if len(x) else "no gaze")
        trials.append(Trial(reading, located.index.to_numpy(), passage.line_numbers))
        first_rows.append(rows.index[0])
        names.append(passage.name)
    labels = file.rows.loc[first_rows, file.trial_columns].reset_index(drop=True)
    if labels.columns.empty:
        labels["passage"] = names
    return tabulate_trials(trials, labels, file.rows)


def tabulate_trials(
    trials: Sequence[Trial], labels: pd.DataFrame, fixations: pd.DataFrame
) -> Reading:
    """Return the tables. `labels` has a row per trial, which starts that trial's rows in them."""
    word_parts, page_rows = [], []
    for trial in trials:
        reading, block = trial.reading, trial.reading.block
        word_measures, page_measures = reading.compute_measures()
        word_parts.append({
            "line": trial.line_numbers[block.word_lines],
            "word_number": np.arange(1, len(block.texts) + 1),
            "word": np.array(block.texts, object),
            **word_measures,
            "withheld": np.full(len(block.texts), reading.withheld, object),
        })  # fmt: skip
        page_rows.append({
            "words": len(block.texts), "lines": len(block.line_boxes), "fixations": len(trial.rows),
            **page_measures,
            "scatter_lines": reading.assignment.scatter_lines,
            "line_probability": reading.assignment.mean_probability,
            "withheld": reading.withheld,
        })  # fmt: skip
    pages = pd.DataFrame(page_rows)
    words = pd.DataFrame(
        {name: np.concatenate([part[name] for part in word_parts]) for name in word_parts[0]}
    )
    for reason, count in pages["withheld"][pages["withheld"] != ""].value_counts().items():
        logger.warning("The measures of %d of %d text(s) are empty: %s.", count, len(pages), reason)
    return Reading(
        _join_columns(labels.loc[labels.index.repeat(pages["words"])], words),
        _join_columns(labels, pages),
        _join_columns(fixations, tabulate_assignments(trials, len(fixations))),
    )


def tabulate_assignments(trials: Sequence[Trial], row_count: int) -> pd.DataFrame:
    """Return `line,line_probability,word_number,word` for each row of the table of fixations."""
    lines, probabilities, word_numbers = np.full((3, row_count), np.nan)
    texts = np.full(row_count, "", object)
    for trial in trials:
        assignment, words = trial.reading.assignment, trial.reading.words
        has_line, has_word = assignment.lines != NO_INDEX, words != NO_INDEX
        lines[trial.rows[has_line]] = trial.line_numbers[assignment.lines[has_line]]
        probabilities[trial.rows] = assignment.posteriors.max(axis=1)
        word_numbers[trial.rows[has_word]] = words[has_word] + 1
        texts[trial.rows[has_word]] = np.array(trial.reading.block.texts, object)[words[has_word]]
    return pd.DataFrame({
        "line": lines, "line_probability": probabilities, "word_number": word_numbers,
        "word": pd.array(texts, "str"),
    })  # fmt: skip


def _join_columns(given: pd.DataFrame, computed: pd.DataFrame) -> pd.DataFrame:
    """Return both tables side by side. A computed column replaces a given one of its name."""
    computed = computed.astype({name: "Int64" for name in _COUNT_COLUMNS if name in computed})
    given = given[[name for name in given.columns if name.casefold() not in computed]]
    return pd.concat([given.reset_index(drop=True), computed], axis=1)
