"""A plausible scanpath over a page: reading with some regressions, then revisits of its AOIs."""

import random
from collections.abc import Callable

from hardware_mocks.eye_model import PlannedFixation
from sessions.rendering.page import Page

_SACCADE_LOG_LENGTH = (1.1, 0.35)  # mean and SD for reading saccades, in line heights
_REGRESSION_PROBABILITY = 0.12
_REVISIT_PROBABILITY = 0.35  # per fixation, after the first pass
_BLINK_PROBABILITY = 0.035  # per fixation, which gives about seven per minute
_BLINK_RANGE_S = (0.11, 0.2)
_MIN_DURATION_S = 0.14  # of a fixation and its preceding saccade
_DURATION_GAMMA_SHAPE = 3.0
_LINE_HEIGHT_FRACTION = 0.045  # of the screen's height, approximately

ScanpathPlanner = Callable[
    [Page, tuple[int, int], float, float, int, random.Random], list[PlannedFixation]
]


def generate_scanpath(
    page: Page,
    size_px: tuple[int, int],
    start_s: float,
    duration_s: float,
    fixation_count: int,
    rng: random.Random,
) -> list[PlannedFixation]:
    """Return exactly `fixation_count` fixations on the page's words, which fill `duration_s`."""
    blinks_s = [
        rng.uniform(*_BLINK_RANGE_S) * (index > 0 and rng.random() < _BLINK_PROBABILITY)
        for index in range(fixation_count)
    ]
    min_duration_s = min(_MIN_DURATION_S, duration_s / max(fixation_count, 1))
    remaining_s = duration_s - fixation_count * min_duration_s
    if sum(blinks_s) > remaining_s:
        blinks_s = [0.0] * fixation_count
    weights = [rng.gammavariate(_DURATION_GAMMA_SHAPE, 1) for _ in range(fixation_count)]
    weight_unit_s = (remaining_s - sum(blinks_s)) / (sum(weights) or 1)
    fixations, end_s = [], start_s
    positions_px = _draw_positions(page, fixation_count, _LINE_HEIGHT_FRACTION * size_px[1], rng)
    for (x, y), blink_s, weight in zip(positions_px, blinks_s, weights, strict=True):
        end_s += blink_s + min_duration_s + weight_unit_s * weight
        fixations.append(PlannedFixation(end_s, x / size_px[0], y / size_px[1], blink_s))
    return fixations


def _draw_positions(
    page: Page, fixation_count: int, line_height_px: float, rng: random.Random
) -> list[tuple[int, int]]:
    """Return word centers in pixels. The stride is long enough to always reach the options."""
    points_by_aoi = page.words | {  # a picture, a field or a cross has no words
        aoi.name: [(round((aoi.left + aoi.right) / 2), round((aoi.top + aoi.bottom) / 2))]
        for aoi in page.aois
        if aoi.name not in page.words
    }
    words = [word for aoi_words in points_by_aoi.values() for word in aoi_words] or [(0, 0)]
    aoi_starts = [words.index(aoi_words[0]) for aoi_words in points_by_aoi.values() if aoi_words]
    stride = max(1.0, len(words) / max(1, 0.7 * fixation_count))
    positions, index, is_first_pass_done = [words[0]], 0, False
    while len(positions) < fixation_count:
        if is_first_pass_done and rng.random() < _REVISIT_PROBABILITY:
            index = rng.choice(aoi_starts or [0])
        elif rng.random() < _REGRESSION_PROBABILITY:
            index = max(0, index - rng.randint(1, 3))
        else:
            index += int(stride + rng.random())
        saccade_px = line_height_px * rng.lognormvariate(*_SACCADE_LOG_LENGTH)
        for _ in words:  # Skip the words that are much closer than the saccade's length.
            is_first_pass_done |= index >= len(words)
            index %= len(words)
            (x, y), (previous_x, previous_y) = words[index], positions[-1]
            if abs(x - previous_x) + abs(y - previous_y) >= 0.75 * saccade_px:
                break
            index += 1
        positions.append(words[index % len(words)])
    return positions[:fixation_count]
