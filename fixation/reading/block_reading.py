"""One reading of a block of text: its fixations' lines and words, and the measures from them."""

import math
from dataclasses import dataclass

import numpy as np

from fixation.aois import Mask
from fixation.reading.line_assignment import LineAssignment, assign_lines
from fixation.reading.page_summary import PAGE_MEASURES, summarize_page
from fixation.reading.reliability import find_withholding_reason
from fixation.reading.text_block import NO_INDEX, IndexArray, TextBlock
from fixation.reading.word_assignment import assign_words
from fixation.reading.word_measures import WORD_MEASURES, WordSequence, measure_words
from fixation.timing import FloatArray


@dataclass(frozen=True)
class TextFixations:
    """Fixations in pixels and in the order of time. Each array has shape (fixations,).

    Attributes:
        visits: a number that changes whenever gaze has left the text in between.
    """

    x: FloatArray
    y: FloatArray
    start_s: FloatArray
    duration_s: FloatArray
    visits: IndexArray


@dataclass(frozen=True)
class BlockReading:
    """The assignment of `fixations` to `block`.

    Attributes:
        words: each fixation's word, or `NO_INDEX`.
        withheld: why the words cannot be trusted, or the empty string. Then no fixation has one.
    """

    block: TextBlock
    fixations: TextFixations
    assignment: LineAssignment
    words: IndexArray
    withheld: str

    def compute_measures(self) -> tuple[dict[str, FloatArray], dict[str, float]]:
        """Return the measures of each word, and those of the whole block."""
        if self.withheld:
            missing = np.full(len(self.block.texts), np.nan)
            return dict.fromkeys(WORD_MEASURES, missing), dict.fromkeys(PAGE_MEASURES, np.nan)
        fixations, has_word = self.fixations, self.words != NO_INDEX
        start_s, duration_s = fixations.start_s[has_word], fixations.duration_s[has_word]
        is_entry: Mask = np.diff(fixations.visits[has_word], prepend=-1) != 0
        sequence = WordSequence(self.words[has_word], duration_s, is_entry)
        gaps_s = start_s[1:] - (start_s + duration_s)[:-1]
        reading_s = duration_s.sum() + gaps_s[~is_entry[1:]].sum()
        word_measures = measure_words(self.block, sequence)
        return word_measures, summarize_page(sequence, word_measures, reading_s)


def assign_fixations(
    block: TextBlock, fixations: TextFixations, error_px: float = math.nan, withheld: str = ""
) -> BlockReading:
    """Return the reading of `block`.

    `error_px` is the positions' mean error, if it is known. `withheld` is a reason to distrust
    them that the caller already has.
    """
    assignment = assign_lines(
        block, fixations.x, fixations.y, fixations.duration_s, visits=fixations.visits
    )
    withheld = withheld or find_withholding_reason(block, assignment, error_px)
    words = assign_words(block, assignment.lines, fixations.x)
    if withheld:
        words[:] = NO_INDEX
    return BlockReading(block, fixations, assignment, words, withheld)
