"""A passage's word boxes, and fixations that read it."""

import numpy as np
import pandas as pd

from fixation.reading.text_block import TextBlock

LINE_PITCH_PX, WORD_PITCH_PX = 60, 100


def create_words(line_count=6, words_per_line=10):
    """Return a table of words like that of `reading --words`."""
    lines, columns = np.divmod(np.arange(line_count * words_per_line), words_per_line)
    left, top = 300 + WORD_PITCH_PX * columns, 100 + LINE_PITCH_PX * lines
    return pd.DataFrame({
        "passage": "A", "line": lines + 1, "word": [f"w{index}" for index in range(len(lines))],
        "left": left, "top": top, "right": left + 84, "bottom": top + LINE_PITCH_PX,
    })  # fmt: skip


def create_block(words):
    boxes = words[["left", "top", "right", "bottom"]]
    return TextBlock.from_words(words["word"], words["line"], boxes)


def create_fixations(words, indices=None, noise_px=0.0):
    """Return a fixation of 0.2 s on each of the words at `indices`, by default on all in order."""
    rows = words if indices is None else words.iloc[list(indices)]
    noise_x, noise_y = np.random.default_rng(0).normal(0, noise_px, (2, len(rows)))
    start_s = 0.25 * np.arange(len(rows))
    return pd.DataFrame({
        "trial": 1, "passage": "A", "start_s": start_s, "end_s": start_s + 0.2,
        "x_px": (rows["left"] + rows["right"]).to_numpy() / 2 + noise_x,
        "y_px": (rows["top"] + rows["bottom"]).to_numpy() / 2 + noise_y,
    })  # fmt: skip
