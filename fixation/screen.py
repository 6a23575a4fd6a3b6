"""A screen's geometry, which relates screen fractions to degrees of visual angle."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gazescore_core.errors import GazescoreError

_RANGES_CM = {"width_cm": (5, 1000), "height_cm": (5, 1000), "distance_cm": (10, 1000)}


@dataclass(frozen=True)
class Screen:
    """A screen's geometry: by default, a 24-inch 16:9 monitor at the distance Gazepoint advises.

    Attributes:
        width_cm: the width of the displayed image.
        height_cm: the height of the displayed image.
        distance_cm: the distance from the eyes to the screen.

    Raises:
        GazescoreError: a length is out of range.

    Example:
        >>> gazescore.fixations("gaze.csv", screen=gazescore.Screen(47.6, 26.8, 60))
    """

    width_cm: float = 53.1
    height_cm: float = 29.9
    distance_cm: float = 65.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            low, high = _RANGES_CM[name]
            if not low <= value <= high:
                raise GazescoreError(
                    f"{name} must be from {low} to {high} centimeters, got {value:g}",
                    parameter=name,
                    value=value,
                )

    @classmethod
    def from_resolution(cls, width_px: int, height_px: int) -> Self:
        """Return the default screen with the shape of a resolution, assuming square pixels.

        The longer side changes and the shorter one is kept, because desktop monitors of all shapes
        have nearly the same height: 30.1 cm for 19 inches at 5:4, 29.6 cm for 22 inches at 16:10,
        and 29.9 cm for 24 inches at 16:9. That is also how such a monitor shows a narrower image
        without stretching it. A resolution within 0.5% of 16:9 gives exactly `Screen()`.

        Args:
            width_px: the horizontal resolution.
            height_px: the vertical resolution.

        Raises:
            GazescoreError: a resolution is not positive, or a length is out of range.

        Example:
            >>> gazescore.Screen.from_resolution(1280, 1024)
            Screen(width_cm=37.4, height_cm=29.9, distance_cm=65.0)
        """
        for name, value in ("width_px", width_px), ("height_px", height_px):
            if not value > 0:
                raise GazescoreError(
                    f"{name} must be positive, got {value:g}", parameter=name, value=value
                )
        default = cls()
        if math.isclose(width_px / height_px, 16 / 9, rel_tol=0.005):
            return default
        pixel_cm = default.height_cm / min(width_px, height_px)
        return cls(round(width_px * pixel_cm, 1), round(height_px * pixel_cm, 1))

    @property
    def size_cm(self) -> tuple[float, float]:
        """The width and the height."""
        return self.width_cm, self.height_cm

    @property
    def size_deg(self) -> tuple[float, float]:
        """The degrees per screen width and height, at the scale of the screen's center.

        A tracker's noise is uniform across the screen, and an arctangent would shrink gaze that is
        far off it until it appeared stationary.
        """
        return (
            math.degrees(self.width_cm / self.distance_cm),
            math.degrees(self.height_cm / self.distance_cm),
        )

    def angle_deg(self, a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the exact visual angle between points, for an eye that faces the center.

        Args:
            a: points in screen fractions, shape (..., 2).
            b: the points to compare them with, in a shape that broadcasts with `a`.
        """
        rays = [
            np.insert((point - 0.5) * (self.width_cm, self.height_cm), 2, self.distance_cm, axis=-1)
            for point in (a, b)
        ]
        sine = np.linalg.norm(np.cross(rays[0], rays[1]), axis=-1)
        return np.degrees(np.arctan2(sine, (rays[0] * rays[1]).sum(axis=-1)))
