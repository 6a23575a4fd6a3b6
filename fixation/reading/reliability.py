"""Decide whether a text is large enough for a recording's words to be trusted.

`python -m benchmarks.reading` gives the accuracy on either side of these limits.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fixation.reading.text_block import TextBlock

if TYPE_CHECKING:
    from fixation.reading.line_assignment import LineAssignment

TYPICAL_ERROR_DEG = 0.75  # a GP3 is specified at 0.5 to 1 degree
_MAX_ERROR_LINES, _MAX_ERROR_WORDS = 0.8, 0.4
_MAX_SCATTER_LINES = 0.4
_MIN_MEAN_PROBABILITY = 0.85
_MIN_CHECKED_WORD_COUNT = 8  # a shorter text, such as a formula, is not read like prose


def find_withholding_reason(block: TextBlock, assignment: "LineAssignment", error_px: float) -> str:
    """Return why the words cannot be trusted, or the empty string. `error_px` may be NaN."""
    has_lines = len(block.line_boxes) > 1
    is_noisy = has_lines and assignment.scatter_lines > _MAX_SCATTER_LINES
    # With a known small error, scatter comes from skimming across lines rather than from noise.
    if error_px > _compute_max_error_px(block) or (is_noisy and np.isnan(error_px)):
        return "text too small"
    if is_noisy or (has_lines and assignment.mean_probability < _MIN_MEAN_PROBABILITY):
        return "lines ambiguous"
    return ""


def describe_small_text(blocks: Sequence[TextBlock], px_per_deg: float) -> str:
    """Return a warning if most of a study's `blocks` are too small for a GP3, and else ""."""
    limits_deg = [
        _compute_max_error_px(block) / px_per_deg
        for block in blocks
        if len(block.texts) >= _MIN_CHECKED_WORD_COUNT
    ]
    if not limits_deg or (limit_deg := float(np.median(limits_deg))) >= TYPICAL_ERROR_DEG:
        return ""
    return (
        f"the text is too small for measures per word: they need an error under {limit_deg:.2f} "
        "degrees, and a GP3's is 0.5 to 1; if you will run `reading`, raise "
        "appearance.text_size_percent or appearance.line_spacing"
    )


def _compute_max_error_px(block: TextBlock) -> float:
    """Return the largest mean error at which lines, and the words on a line, can be told apart."""
    line_count = len(block.line_boxes)
    return min(
        _MAX_ERROR_LINES * block.line_pitch if line_count > 1 else np.inf,
        _MAX_ERROR_WORDS * block.word_pitch if len(block.texts) > line_count else np.inf,
    )
