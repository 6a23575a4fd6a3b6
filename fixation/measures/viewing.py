"""A viewing: the gaze during one showing of a page. Every measure takes viewings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from fixation.aois import Aoi, Mask, compute_aoi_masks
from fixation.correction import Alignment, AlignmentStatus, Correction
from fixation.gaze_track import GazePoints, GazeTrack
from fixation.timing import FloatArray


@dataclass(frozen=True)
class Viewing:
    """A time interval in which a page was shown.

    Attributes:
        track: the gaze, or None if there is no recording.
        aois: the page's AOIs, or None to use the recording's labels.
        alignment: whether the positions are as recorded, corrected, or unreliable.
        correction: the shift of corrected positions.
        cross_span_s: the start and end of a fixation cross that was shown directly before.
    """

    track: GazeTrack | None
    start_s: float
    end_s: float
    aois: Sequence[Aoi] | None = ()
    alignment: Alignment = field(default_factory=Alignment)
    correction: Correction | None = None
    cross_span_s: tuple[float, float] | None = None

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def has_gaze(self) -> bool:
        """Whether the recording has any valid sample."""
        return self.track is not None and len(self.track.samples.time_s) > 0

    def remove_alignment(self) -> "Viewing":
        """Return the viewing with its positions as recorded."""
        return replace(self, alignment=Alignment(), correction=None)

    def select_positions(self, points: GazePoints) -> tuple[slice, FloatArray, FloatArray]:
        """Return the indices of the `points` in this interval, and their corrected x and y."""
        rows = points.find_interval(self.start_s, self.end_s)
        x, y = points.x[rows], points.y[rows]
        if self.correction:
            x, y = self.correction.apply(points.time_s[rows], x, y)
        return rows, x, y

    def select_points(
        self, points: GazePoints
    ) -> tuple[slice, FloatArray, FloatArray, dict[str, Mask]]:
        """Return the indices of the `points` in this interval, corrected x and y, and AOI masks.

        A fixation belongs to the interval that contains its midpoint, so none counts twice.
        """
        rows, x, y = self.select_positions(points)
        if self.aois is not None:
            return rows, x, y, compute_aoi_masks(self.aois, x, y)
        masks = {name: mask[rows] for name, mask in points.label_masks.items() if mask[rows].any()}
        return rows, x, y, masks


def combine_alignments(viewings: Iterable[Viewing]) -> Alignment | None:
    """Return the alignment that limits the viewings together, or None if none has gaze."""
    return max(
        (viewing.alignment for viewing in viewings if viewing.has_gaze),
        key=lambda part: (
            get_args(AlignmentStatus).index(part.status),
            np.nan_to_num(part.error_deg),
        ),
        default=None,
    )


def combine_masks(masks: Iterable[Mask], point_count: int) -> Mask:
    """Return whether each point is in any of `masks`, of which there may be none."""
    return np.any([np.zeros(point_count, bool), *masks], axis=0)
