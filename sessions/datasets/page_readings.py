"""Assign the fixations on a shown page to the words of its texts."""

import numpy as np

from fixation.aois import compute_aoi_masks
from fixation.measures.quality import measure_quality
from fixation.reading.block_reading import TextFixations, assign_fixations
from fixation.reading.text_block import NO_INDEX
from sessions.datasets.fixation_tables import concatenate_columns, locate_fixations
from sessions.datasets.page_texts import find_text_blocks
from sessions.datasets.reading_tables import Trial
from sessions.datasets.shown_pages import ShownPage

FixatedWord = tuple[str, list[float]]  # its text, and its box in screen fractions
_MIN_TRACKED_SHARE = 0.8  # with less, too many words would seem to be skipped
_MIN_ERROR_DEG = 0.5  # a GP3's best accuracy


def assign_page_fixations(shown: ShownPage) -> dict[str, Trial | None]:
    """Return the reading of each AOI's text over all showings, or None if its words are unknown.

    A trial's rows index the page's fixations in the order of time.
    """
    parts = [locate_fixations(viewing) for viewing in shown.viewings]
    fixations, manifest = concatenate_columns(parts), shown.session.manifest
    showings = np.repeat(np.arange(len(parts)), [len(part["x"]) for part in parts])
    x, y = fixations["x"] * manifest.size_px[0], fixations["y"] * manifest.size_px[1]
    px_per_deg = manifest.size_px[1] / manifest.settings.monitor.screen.size_deg[1]
    error_px = float(np.fmax(shown.error_deg, _MIN_ERROR_DEG)) * px_per_deg
    masks, withheld = compute_aoi_masks(shown.page.aois, x, y), _find_recording_fault(shown)
    trials: dict[str, Trial | None] = {}
    for name, block in find_text_blocks(shown.session, shown.step_index).items():
        trials[name] = None
        if block is not None:
            rows, visits = np.flatnonzero(masks[name]), showings + np.cumsum(~masks[name])
            start_s, duration_s = fixations["start_s"][rows], fixations["duration_s"][rows]
            selected = TextFixations(x[rows], y[rows], start_s, duration_s, visits[rows])
            reading = assign_fixations(block, selected, error_px, withheld)
            trials[name] = Trial(reading, rows, np.arange(1, len(block.line_boxes) + 1))
    return trials


def list_fixated_words(shown: ShownPage) -> list[list[FixatedWord | None]]:
    """Return, by showing, the word of each fixation."""
    counts = [len(locate_fixations(viewing)["x"]) for viewing in shown.viewings]
    words: list[FixatedWord | None] = [None] * sum(counts)
    for trial in filter(None, assign_page_fixations(shown).values()):
        block = trial.reading.block
        boxes = (block.boxes / np.tile(shown.session.manifest.size_px, 2)).round(4).tolist()
        for row, index in zip(trial.rows, trial.reading.words, strict=True):
            if index != NO_INDEX:
                words[row] = block.texts[index], boxes[index]
    return [
        words[stop - count : stop] for count, stop in zip(counts, np.cumsum(counts), strict=True)
    ]


def _find_recording_fault(shown: ShownPage) -> str:
    if shown.is_interrupted:
        return "interrupted"
    if (tracked_share := measure_quality(shown.viewings)["tracked"]) < _MIN_TRACKED_SHARE:
        return "gaze lost" if tracked_share else "no gaze"
    return "" if shown.has_reliable_positions else "positions unreliable"
