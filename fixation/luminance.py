"""Predict how much the pages' brightness alone changes the pupil."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

_MAX_DIFFERENCE_MM = 0.05  # half of a small effect of mental effort
_WHITE_CD_M2, _BLACK_CD_M2 = 200.0, 2.0  # an office monitor, with the room's light on it
_SCREEN_AREA_DEG2 = 1200.0  # 24 inches at 65 cm
_SRGB_LEVELS = np.arange(256) / 255
_LINEAR_LEVELS = np.where(
    _SRGB_LEVELS <= 0.04045, _SRGB_LEVELS / 12.92, ((_SRGB_LEVELS + 0.055) / 1.055) ** 2.4
)
_CHANNEL_WEIGHTS = np.array([0.2126, 0.7152, 0.0722])


def compute_relative_luminance(image: Image.Image) -> float:
    """Return the mean luminance of an sRGB image, from 0 for black to 1 for white."""
    counts = np.reshape(image.convert("RGB").histogram(), (3, -1))
    return float(_CHANNEL_WEIGHTS @ counts @ _LINEAR_LEVELS / counts[0].sum())


def predict_diameter_mm(relative_luminance: float) -> float:
    """Return the pupil's diameter in front of a page, by Stanley and Davies (1995).

    D = 7.75 - 5.75 f / (f + 2), where f = (luminance * area / 846) ** 0.41.
    """
    luminance_cd_m2 = _BLACK_CD_M2 + relative_luminance * (_WHITE_CD_M2 - _BLACK_CD_M2)
    flux = (luminance_cd_m2 * _SCREEN_AREA_DEG2 / 846) ** 0.41
    return 7.75 - 5.75 * flux / (flux + 2)


def describe_luminance_confound(images: Mapping[str, Image.Image]) -> str:
    """Return a warning if the pages differ enough to confound the pupil, and else "".

    `images` are the whole pages of the items and of any fixation cross, by their names.
    """
    luminances = {name: compute_relative_luminance(image) for name, image in images.items()}
    if not luminances:
        return ""
    darkest, *_, brightest = sorted(2 * [*luminances], key=luminances.__getitem__)
    low, high = luminances[darkest], luminances[brightest]
    difference_mm = predict_diameter_mm(low) - predict_diameter_mm(high)
    if difference_mm <= _MAX_DIFFERENCE_MM:
        return ""
    return (
        f"The pages' mean luminance ranges from {low:.0%} of white ({darkest}) to {high:.0%} "
        f"({brightest}), which alone changes the pupil by about {difference_mm:.2f} mm. If you "
        "will analyze the pupil, make the pages equally bright"
    )
