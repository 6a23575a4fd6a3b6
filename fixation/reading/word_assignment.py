"""Assign each fixation to a word of its line."""

import numpy as np

from fixation.reading.text_block import NO_INDEX, IndexArray, TextBlock
from fixation.timing import FloatArray


def assign_words(block: TextBlock, lines: IndexArray, x: FloatArray) -> IndexArray:
    """Return the index of the nearest word on each fixation's line.

    A fixation without a line, or over a word pitch from every word on it, gets `NO_INDEX`.
    """
    distances = np.maximum(block.boxes[:, 0] - x[:, None], x[:, None] - block.boxes[:, 2])
    distances[block.word_lines != lines[:, None]] = np.inf
    return np.where(distances.min(axis=1) <= block.word_pitch, distances.argmin(axis=1), NO_INDEX)
