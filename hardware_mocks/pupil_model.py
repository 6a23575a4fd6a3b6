"""A pupil that follows a planned dilation, with the noise and the eyelid artifacts of a GP3."""

import math
import random

_BASELINE_RANGE_MM = (3.0, 5.0)
_EYE_DIFFERENCE_SD_MM = 0.2
_NOISE_SD_MM = 0.03
_LATENCY_S, _TIME_CONSTANT_S = 0.25, 0.3
_EYELID_S, _MAX_COVERED_SHARE = 0.04, 0.35  # before and after a blink


class PupilModel:
    """`diameter_mm` is the true mean of the eyes, which is `baseline_mm` without dilation."""

    def __init__(self, rng: random.Random) -> None:
        self.baseline_mm = self.diameter_mm = rng.uniform(*_BASELINE_RANGE_MM)
        self._rng, self._offset_mm = rng, rng.gauss(0, _EYE_DIFFERENCE_SD_MM) / 2
        self._dilation_mm, self._planned_dilation, self._time_s = 0.0, (0.0, 0.0), -math.inf

    def set_dilation(self, time_s: float, dilation_mm: float) -> None:
        """Approach `dilation_mm` above the baseline, starting one latency after `time_s`."""
        self._planned_dilation = time_s + _LATENCY_S, dilation_mm

    def sample_diameters(self, time_s: float, blink_distance_s: float) -> tuple[float, float]:
        """Return the measured left and right diameters, given the time to the nearest blink."""
        if time_s >= self._planned_dilation[0]:
            self._dilation_mm = self._planned_dilation[1]
        target_mm = self.baseline_mm + self._dilation_mm
        decay = math.exp((self._time_s - time_s) / _TIME_CONSTANT_S)
        self.diameter_mm, self._time_s = target_mm + decay * (self.diameter_mm - target_mm), time_s
        covered_share = _MAX_COVERED_SHARE * max(0.0, 1 - blink_distance_s / _EYELID_S)
        visible_mm = self.diameter_mm * (1 - covered_share)
        return (
            self._rng.gauss(visible_mm + self._offset_mm, _NOISE_SD_MM),
            self._rng.gauss(visible_mm - self._offset_mm, _NOISE_SD_MM),
        )
