"""A block of text: its words in reading order, and the lines that they form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fixation.timing import FloatArray

IndexArray = NDArray[np.int64]
NO_INDEX = -1  # of a fixation without a line or a word
_PITCH_PER_HEIGHT = 1.5  # the least line pitch that is assumed for a single line


@dataclass(frozen=True)
class TextBlock:
    """Words in reading order. All lengths are in pixels.

    Attributes:
        texts: each word's text.
        word_lines: shape (words,), each word's line, from 0 and without gaps.
        boxes: shape (words, 4), each word's left, top, right and bottom.
        line_boxes: shape (lines, 4), the bounding box of each line.
        line_pitch: the median distance between the centers of consecutive lines.
        word_pitch: the mean width of a word with its following space.
        is_right_to_left: whether most words lie to the left of their predecessor.
    """

    texts: tuple[str, ...]
    word_lines: IndexArray
    boxes: FloatArray
    line_boxes: FloatArray
    line_pitch: float
    word_pitch: float
    is_right_to_left: bool

    @classmethod
    def from_words(cls, texts: Sequence[str], lines: ArrayLike, boxes: ArrayLike) -> Self:
        """Return the block of at least one word. `lines` must not decrease, and may have gaps."""
        word_boxes = np.array(boxes, float)
        _, starts, word_lines = np.unique(lines, return_index=True, return_inverse=True)
        line_boxes = np.hstack([
            np.minimum.reduceat(word_boxes[:, :2], starts),
            np.maximum.reduceat(word_boxes[:, 2:], starts),
        ])  # fmt: skip
        height = np.median(word_boxes[:, 3] - word_boxes[:, 1])
        steps_y = np.abs(np.diff(line_boxes[:, 1] + line_boxes[:, 3])) / 2
        pitch = max(np.median(steps_y), height / 2) if len(steps_y) else _PITCH_PER_HEIGHT * height
        steps_x = np.diff(word_boxes[:, 0])[np.diff(word_lines) == 0]
        return cls(
            tuple(texts),
            word_lines.astype(np.int64),
            word_boxes,
            line_boxes,
            float(pitch),
            float((line_boxes[:, 2] - line_boxes[:, 0]).sum() / len(word_boxes)),
            bool(np.sign(steps_x).sum() < 0),
        )
