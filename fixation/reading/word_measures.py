"""The standard measures of how each word was read. "Earlier" and "later" mean reading order."""

from dataclasses import dataclass

import numpy as np

from fixation.aois import Mask
from fixation.reading.text_block import IndexArray, TextBlock
from fixation.timing import FloatArray

WORD_MEASURES = (
    "fixations", "first_fixation_duration_s", "gaze_duration_s", "go_past_duration_s",
    "total_duration_s", "skipped", "regressions_in", "regressions_out",
)  # fmt: skip


@dataclass(frozen=True)
class WordSequence:
    """The fixations that are on a word, in the order of time. Each array has shape (fixations,).

    Attributes:
        is_entry: whether gaze came from outside the text, as it does for the first fixation.
    """

    words: IndexArray
    duration_s: FloatArray
    is_entry: Mask

    @property
    def steps(self) -> IndexArray:
        """The number of words by which each fixation advances; 0 for an entry."""
        return np.where(self.is_entry, 0, np.diff(self.words, prepend=0))


def measure_words(block: TextBlock, sequence: WordSequence) -> dict[str, FloatArray]:
    """Return each of `WORD_MEASURES` with shape (words,), and NaN where it is undefined."""
    words, duration_s, steps = sequence.words, sequence.duration_s, sequence.steps
    word_count = len(block.texts)
    fixated, first_rows = np.unique(words, return_index=True)

    def sum_by_word(indices: IndexArray, weights: FloatArray | None = None) -> FloatArray:
        return np.bincount(indices, weights, word_count).astype(float)

    def expand_fixated(values: FloatArray) -> FloatArray:
        result = np.full(word_count, np.nan)
        result[fixated] = values
        return result

    passes = np.cumsum(sequence.is_entry | (steps != 0))
    is_return = np.ones(len(words), bool)
    is_return[first_rows] = False
    return {
        "fixations": sum_by_word(words),
        "first_fixation_duration_s": expand_fixated(duration_s[first_rows]),
        "gaze_duration_s": expand_fixated(np.bincount(passes, duration_s)[passes[first_rows]]),
        "go_past_duration_s": expand_fixated(_compute_go_past_s(sequence, first_rows)),
        "total_duration_s": sum_by_word(words, duration_s),
        "skipped": _find_skipped_words(block, words),
        "regressions_in": sum_by_word(words[is_return & (steps < 0)]),
        "regressions_out": sum_by_word(words[:-1][steps[1:] < 0]),
    }


def _compute_go_past_s(sequence: WordSequence, first_rows: IndexArray) -> FloatArray:
    """Return the time from each of `first_rows` until a later word, or else until the end."""
    words = np.append(sequence.words, np.iinfo(np.int64).max)
    is_past = (words > words[first_rows, None]) & (np.arange(len(words)) > first_rows[:, None])
    elapsed_s = np.append(0, np.cumsum(sequence.duration_s))
    return elapsed_s[is_past.argmax(axis=1)] - elapsed_s[first_rows]


def _find_skipped_words(block: TextBlock, words: IndexArray) -> FloatArray:
    """Return 1 where a later word was fixated first, and NaN where reading never got that far.

    Reading starts on the highest line that was fixated, after any immediate moves backward.
    Otherwise the spot where gaze happened to be at the page's onset would skip all before it.
    """
    skipped = np.full(len(block.texts), np.nan)
    if not len(words):
        return skipped
    start = int(block.word_lines[words].argmin())
    while start + 1 < len(words) and words[start + 1] <= words[start]:
        start += 1
    furthest_words = np.maximum.accumulate(words[start:])
    skipped[: furthest_words[-1]] = 1
    skipped[furthest_words] = 0
    return skipped
