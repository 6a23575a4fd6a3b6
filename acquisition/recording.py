"""A gaze recording in terms that belong to no vendor. Every reader returns this type."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import format_name_list

# The optional parts of a recording. Each costs reading time, so a caller requests those it needs.
Part = Literal["eyes", "pupils", "markers", "clicks", "vendor_fixations", "blinks", "aoi_labels"]
PositionKind = Literal["raw", "filtered"]
PupilUnit = Literal["mm", "px", "arbitrary"]
EYES = ("left", "right")


class ScreenGeometry(TypedDict, total=False):
    width_cm: float
    height_cm: float
    distance_cm: float


class Positions(NamedTuple):
    """Each sample's position, which is meaningless where `is_valid` is false."""

    x: pd.Series
    y: pd.Series
    is_valid: pd.Series


@dataclass(frozen=True)
class VendorFixations:
    """The fixations that a tracker's software detected. Each array has shape (fixations,).

    Attributes:
        last_s: the time of each fixation's last sample.
        last_index: that sample's row in the recording.
        interval_s: the sample interval, or 0 if it is unknown.
    """

    segment: NDArray[np.int64]
    start_s: NDArray[np.float64]
    last_s: NDArray[np.float64]
    last_index: NDArray[np.int64]
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    interval_s: float

    def convert_to_clock(self, clock_s: pd.Series) -> Self:
        """Return the fixations on another clock, given each sample's time on that clock."""
        last_s = clock_s.to_numpy()[self.last_index]
        start_s = last_s - (self.last_s - self.start_s)
        interval_s = compute_median_interval_s(clock_s.diff())
        return replace(self, start_s=start_s, last_s=last_s, interval_s=interval_s)

    def to_table(self) -> pd.DataFrame:
        """Return the detector's columns: `segment,start_s,end_s,duration_s,x,y,samples`."""
        end_s = self.last_s + self.interval_s
        table = pd.DataFrame({"segment": self.segment, "start_s": self.start_s, "end_s": end_s})
        duration_s = table["end_s"] - table["start_s"]
        sample_counts = (duration_s / (self.interval_s or np.nan)).round().astype("Int64")
        return table.assign(duration_s=duration_s, x=self.x, y=self.y, samples=sample_counts)


@dataclass(frozen=True)
class GazeRecording:
    """The samples and events of one gaze file.

    Positions are screen fractions from the top left, unless `is_in_degrees`. An event table has a
    row per event, which covers the samples from `start_index` up to `stop_index`, so it holds on
    either clock. A part that was not requested, or that the file lacks, is absent or None.

    Attributes:
        samples: rows indexed from 0, with these columns:
            `segment`, from 1. A segment ends where the medium, trial or block changes, or the
                clock restarts.
            `time_s`, on the tracker's clock.
            `x,y,valid`: the best position, and 1 if it is valid, else 0.
            `clock_s`, on the presenter's clock, if the file has that.
            `left_x,left_y,right_x,right_y` (part "eyes"), NaN where that eye is lost.
            `left_pupil,right_pupil` (part "pupils"): diameters in `pupil_unit`, NaN where lost.
        media: the name of each segment's medium, by segment, where it has one.
        variables: the values that the experiment logged for each segment's trial, by segment.
        persons: the participants whom the file names, if it names any.
        screen_deg: the screen's width and height, if the file gives only their visual angles.
        format_name: the key of the file's reader in the registry.
        position_kind: "filtered" if the vendor has smoothed the only positions in the file.
        is_fixation_table: whether the file lists only fixations. Then `vendor_fixations` is set,
            and `samples` has one row for each, at its last sample.
        markers: events with `text`. A marker that is held covers several samples, and several
            messages may be at one sample. Those with a timestamp of their own have `time_s`.
        clicks: events with `button` ("left" or "right") and the cursor's `x,y`.
        blinks: the vendor's blinks, as events.
        aoi_labels: events with `names`, a tuple of the AOIs that the vendor assigned, which may
            be empty. The vendor did not classify the samples outside these events.
    """

    path: Path
    samples: pd.DataFrame
    media: Mapping[int, str] = field(default_factory=dict)
    variables: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    persons: tuple[str, ...] = ()
    position_kind: PositionKind = "raw"
    is_in_degrees: bool = False
    is_fixation_table: bool = False
    screen_geometry: ScreenGeometry = field(default_factory=ScreenGeometry)
    screen_px: tuple[int, int] | None = None
    screen_deg: tuple[float, float] | None = None
    pupil_unit: PupilUnit | None = None
    format_name: str = ""
    markers: pd.DataFrame | None = None
    clicks: pd.DataFrame | None = None
    vendor_fixations: VendorFixations | None = None
    blinks: pd.DataFrame | None = None
    aoi_labels: pd.DataFrame | None = None

    def require_samples(self) -> None:
        """Raise if the file lists only fixations."""
        if self.is_fixation_table:
            raise GazescoreError(
                "this is a table of the vendor's fixations, not of samples; "
                "give it to `gazescore fixations`, or export the all_gaze file",
                path=self.path,
            )

    def require_one_person(self) -> None:
        """Raise if the file has the gaze of several participants."""
        if len(self.persons) > 1:
            raise GazescoreError(
                f"the file has {len(self.persons)} participants "
                f"({format_name_list(self.persons, 5)}); export one file for each",
                path=self.path,
            )

    def expand_events(self, events: pd.DataFrame, column: str, fill: object) -> NDArray[np.object_]:
        """Return for each sample the `column` of the event that covers it, or else `fill`."""
        values = np.empty(len(events) + 1, object)
        values[:-1], values[-1] = events[column].to_numpy(object), fill
        event_indices = np.full(len(self.samples), -1)
        for index, (start, stop) in enumerate(events[["start_index", "stop_index"]].to_numpy()):
            event_indices[start:stop] = index
        return values[event_indices]


def create_samples(segment: pd.Series, time_s: pd.Series, positions: Positions) -> pd.DataFrame:
    """Return the columns that the samples of every recording have."""
    x, y, is_valid = positions
    columns = {"segment": segment, "time_s": time_s, "x": x, "y": y, "valid": is_valid.astype(int)}
    return pd.DataFrame(columns)  # a copy, since a parser's buffers may be read-only


def create_eye_columns(positions_by_eye: Mapping[str, Positions]) -> dict[str, pd.Series]:
    """Return the samples' columns of the part "eyes"."""
    return {
        f"{eye}_{axis}": values.where(is_valid)
        for eye, (x, y, is_valid) in positions_by_eye.items()
        for axis, values in (("x", x), ("y", y))
    }


def create_events(values: pd.Series, column: str) -> pd.DataFrame:
    """Return an event for each run of samples with equal `values`, except for missing values."""
    codes, _ = pd.factorize(values)
    starts = np.flatnonzero(np.diff(codes, prepend=-2))
    events = pd.DataFrame({"start_index": starts, "stop_index": np.append(starts[1:], len(codes))})
    events[column] = values.iloc[starts].to_numpy()
    return events[codes[starts] >= 0].reset_index(drop=True)


def create_point_events(rows: pd.DataFrame, sample_count: int) -> pd.DataFrame:
    """Return `rows` as events of one sample each, at `start_index` or else at the last sample."""
    starts = rows["start_index"].astype(int).clip(upper=sample_count - 1)
    events = rows.assign(start_index=starts)
    events.insert(1, "stop_index", starts + 1)
    return events.sort_values("start_index", kind="stable", ignore_index=True)


def average_eyes(eyes: Sequence[Positions]) -> Positions:
    """Return the mean of the valid eyes, which is how a tracker forms its best position."""
    x, y = (
        pd.concat([eye[axis].where(eye.is_valid) for eye in eyes], axis=1).mean(axis=1)
        for axis in (0, 1)
    )
    return Positions(x, y, x.notna())


def compute_median_interval_s(steps_s: pd.Series) -> float:
    """Return the median of the positive time steps, or 0 if there is none."""
    positive_steps_s = steps_s[steps_s > 0]
    return float(positive_steps_s.median()) if len(positive_steps_s) else 0.0
