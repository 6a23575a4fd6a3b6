"""A model of fixations, saccades and blinks, with the measurement noise of a Gazepoint GP3."""

import math
import random
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from fixation.screen import Screen
from hardware_mocks.miscalibration import Miscalibration
from hardware_mocks.pupil_model import PupilModel

# The noise parameters match periods of steady gaze in public GP3 recordings.
_NOISE_RANGE_DEG = (0.3, 0.6)  # RMS between consecutive samples, both axes together
_NOISE_CORRELATION = 0.65  # at 60 Hz
_NOISE_DEGREES_OF_FREEDOM = 6  # of its Student-t innovations
_REPEAT_PROBABILITY_RANGE = (0.04, 0.12)
_DROPOUT_PROBABILITY_RANGE = (0.0, 0.012)  # per sample, to lose one to four samples
_OFFSET_SD_DEG = 0.25
_BLINK_PROBABILITY = 0.05


@dataclass(frozen=True)
class PlannedFixation:
    """A fixation in screen fractions. If `blink_s` is above 0, a blink hides the saccade to it."""

    end_s: float
    x: float
    y: float
    blink_s: float = 0.0


class EyeModel:
    """Executes planned fixations, and fixates random positions when there are none.

    Attributes:
        blinks: the true start and end of each blink so far.
        pupil: the true pupil, whose dilation can be set.
    """

    def __init__(
        self,
        rng: random.Random,
        screen: Screen,
        rate_hz: float = 60,
        miscalibration: Miscalibration | None = None,
    ) -> None:
        self.miscalibration = miscalibration
        self.fixation_count = 0
        self.blinks: list[tuple[float, float]] = []
        self.fixation, self.fixation_start_s = PlannedFixation(-math.inf, 0.5, 0.5), 0.0
        self.is_blinking = False
        self._rng, self._size_deg = rng, screen.size_deg
        self._plan: deque[PlannedFixation] = deque()
        self._saccade_start_s, self._origin = 0.0, (0.5, 0.5)
        self._autocorrelation = _NOISE_CORRELATION ** (60 / rate_hz)
        self._innovation_deg = (
            rng.uniform(*_NOISE_RANGE_DEG) * math.sqrt(1 + self._autocorrelation) / 2
        )
        self._repeat_probability, self._dropout_probability = (
            rng.uniform(*_REPEAT_PROBABILITY_RANGE),
            rng.uniform(*_DROPOUT_PROBABILITY_RANGE),
        )
        self._offset_deg = rng.gauss(0, _OFFSET_SD_DEG), rng.gauss(0, _OFFSET_SD_DEG)
        self._noise_deg, self._last_position, self._samples_to_drop = (0.0, 0.0), (0.0, 0.0), 0
        self._has_new_plan = False
        self.pupil = PupilModel(random.Random(self._offset_deg[0]))  # leaves the gaze's draws alone

    def set_plan(self, fixations: Iterable[PlannedFixation]) -> None:
        """Replace the planned fixations from the next frame on. Thread-safe."""
        self._plan, self._has_new_plan = deque(fixations), True

    def sample_gaze(self, time_s: float) -> tuple[float, float, bool]:
        """Return x, y and validity. Like the tracker, repeat the last position if invalid."""
        if self._has_new_plan or time_s >= self.fixation.end_s:
            self._start_saccade(time_s)
        rng = self._rng
        scale = self._innovation_deg * math.sqrt(
            (_NOISE_DEGREES_OF_FREEDOM - 2) / rng.gammavariate(_NOISE_DEGREES_OF_FREEDOM / 2, 2)
        )
        self._noise_deg = noise_x, noise_y = (
            self._autocorrelation * self._noise_deg[0] + rng.gauss(0, scale),
            self._autocorrelation * self._noise_deg[1] + rng.gauss(0, scale),
        )
        if not self._samples_to_drop and rng.random() < self._dropout_probability:
            self._samples_to_drop = rng.randint(1, 4)
        self.is_blinking = self.fixation.blink_s > 0 and time_s < self.fixation_start_s
        if self._samples_to_drop or self.is_blinking:
            self._samples_to_drop = max(0, self._samples_to_drop - 1)
            return *self._last_position, False
        if rng.random() >= self._repeat_probability or self._last_position == (0.0, 0.0):
            x, y = self.fixation.x, self.fixation.y
            if time_s < self.fixation_start_s:
                progress = (time_s - self._saccade_start_s) / (
                    self.fixation_start_s - self._saccade_start_s
                )
                remaining = 1 - progress * progress * (3 - 2 * progress)
                x, y = x + remaining * (self._origin[0] - x), y + remaining * (self._origin[1] - y)
            self._last_position = (
                x + (noise_x + self._offset_deg[0]) / self._size_deg[0],
                y + (noise_y + self._offset_deg[1]) / self._size_deg[1],
            )
        return *self._last_position, True

    def sample_pupils(self, time_s: float) -> tuple[float, float]:
        """Return the left and right diameters in millimeters, after `sample_gaze` at `time_s`."""
        distance_s = abs(time_s - self.blinks[-1][1]) if self.blinks else math.inf
        if self._plan and self._plan[0].blink_s > 0:
            distance_s = min(distance_s, abs(self.fixation.end_s - time_s))
        return self.pupil.sample_diameters(time_s, distance_s)

    def _start_saccade(self, time_s: float) -> None:
        self._saccade_start_s = (
            time_s if self._has_new_plan else max(self.fixation.end_s, time_s - 0.02)
        )
        self._has_new_plan = False
        plan = self._plan
        while plan and plan[0].end_s <= time_s:
            plan.popleft()
        self._origin = self.fixation.x, self.fixation.y
        self.fixation = plan.popleft() if plan else self._draw_random_fixation(time_s)
        amplitude_deg = math.hypot(
            (self.fixation.x - self._origin[0]) * self._size_deg[0],
            (self.fixation.y - self._origin[1]) * self._size_deg[1],
        )
        saccade_s = 0.021 + 0.0022 * amplitude_deg  # the main sequence
        self.fixation_start_s = self._saccade_start_s + max(saccade_s, self.fixation.blink_s)
        self.fixation_count += 1
        if self.fixation.blink_s > 0:
            self.blinks.append((self._saccade_start_s, self.fixation_start_s))

    def _draw_random_fixation(self, time_s: float) -> PlannedFixation:
        rng = self._rng
        blink_s = rng.uniform(0.12, 0.2) if rng.random() < _BLINK_PROBABILITY else 0.0
        end_s = time_s + blink_s + 0.18 + rng.gammavariate(2, 0.08)
        return PlannedFixation(end_s, rng.uniform(0.15, 0.85), rng.uniform(0.15, 0.85), blink_s)
