"""Areas of interest, and which of them contain a point."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fixation.timing import FloatArray
from gazescore_core.errors import GazescoreError

Mask = NDArray[np.bool_]
Shape = Literal["rectangle", "ellipse", "polygon"]


@dataclass(frozen=True)
class Aoi:
    """A named shape with its bounding box. Shapes with the same name form one AOI.

    It contains its left and top edges but not the others, so adjacent AOIs share no point.
    """

    name: str
    left: float
    top: float
    right: float
    bottom: float
    shape: Shape = "rectangle"
    corners: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        if not (self.left < self.right and self.top < self.bottom):
            raise GazescoreError("left must be less than right, and top less than bottom")

    @classmethod
    def from_polygon(cls, name: str, corners: Sequence[tuple[float, float]]) -> "Aoi":
        """Return the polygon with these corners."""
        if len(corners) < 3 or np.linalg.matrix_rank(np.subtract(corners, corners[0])) < 2:
            raise GazescoreError(
                "a polygon needs three points that are not on one line", parameter="points"
            )
        x, y = zip(*corners, strict=True)
        return cls(name, min(x), min(y), max(x), max(y), "polygon", tuple(corners))

    def transform(self, scale: Sequence[float], shift: Sequence[float] = (0, 0)) -> "Aoi":
        """Return the AOI with its x and y multiplied by `scale`, and then moved by `shift`."""
        (left, top), (right, bottom), *corners = (
            (shift[0] + scale[0] * x, shift[1] + scale[1] * y)
            for x, y in ((self.left, self.top), (self.right, self.bottom), *self.corners)
        )
        return replace(self, left=left, top=top, right=right, bottom=bottom, corners=(*corners,))

    def contains(self, x: FloatArray | float, y: FloatArray | float) -> Mask:
        """Return whether each point lies in the shape."""
        is_in_box = np.asarray(
            (self.left <= x) & (x < self.right) & (self.top <= y) & (y < self.bottom)
        )
        if self.shape == "ellipse":
            unit_x = (2 * x - self.left - self.right) / (self.right - self.left)
            unit_y = (2 * y - self.top - self.bottom) / (self.bottom - self.top)
            return is_in_box & (unit_x**2 + unit_y**2 <= 1)
        if self.shape == "polygon":  # a ray to the right crosses its edges an odd number of times
            has_odd_crossings = np.zeros_like(is_in_box)
            for edge in zip(self.corners, (*self.corners[1:], self.corners[0]), strict=True):
                (x0, y0), (x1, y1) = sorted(edge, key=lambda corner: corner[1])
                is_left_of_edge = (x - x0) * (y1 - y0) < (y - y0) * (x1 - x0)
                has_odd_crossings ^= (y0 <= y) & (y < y1) & is_left_of_edge
            return is_in_box & has_odd_crossings
        return is_in_box


SCREEN = Aoi("screen", 0, 0, 1, 1)


@functools.lru_cache(maxsize=4096)
def format_column_name(name: str) -> str:
    """Return an AOI's name as it appears in a dataset's column names."""
    return re.sub(r"\W+", "_", name.casefold()).strip("_")


def is_counted(name: str, patterns: Sequence[str]) -> bool:
    """Return whether `name` matches one of `patterns`, in which * is a wildcard, or none exists."""
    return _matches_patterns(name, tuple(patterns))


@functools.lru_cache(maxsize=4096)
def _matches_patterns(name: str, patterns: tuple[str, ...]) -> bool:
    globs = ("*".join(map(format_column_name, pattern.split("*"))) for pattern in patterns)
    return not patterns or any(fnmatchcase(format_column_name(name), glob) for glob in globs)


def compute_aoi_masks(aois: Sequence[Aoi], x: FloatArray, y: FloatArray) -> dict[str, Mask]:
    """Return, by AOI name, whether it contains each point."""
    masks: dict[str, Mask] = {}
    for aoi in aois:
        masks[aoi.name] = aoi.contains(x, y) | masks.get(aoi.name, False)
    return masks


def join_aoi_names(masks: dict[str, Mask], point_count: int) -> NDArray[np.object_]:
    """Return for each point the names of the AOIs that contain it, separated by |."""
    names = np.full(point_count, "", object)
    for name, mask in masks.items():
        names[mask] += np.where(names[mask] == "", name, f"|{name}").astype(object)
    return names
