"""Read the gaze samples in an HDF5 store of PsychoPy's ioHub."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from acquisition.readers.base import Fallbacks, GazeFile
from acquisition.readers.sample_order import OrderColumns, number_segments
from acquisition.recording import (
    EYES,
    GazeRecording,
    Part,
    Positions,
    PupilUnit,
    VendorFixations,
    average_eyes,
    create_eye_columns,
    create_samples,
)
from gazescore_core.errors import GazescoreError

_HDF5_SIGNATURE = b"\x89HDF"
_SAMPLE_EVENTS = ("GazepointSampleEvent", "BinocularEyeSampleEvent", "MonocularEyeSampleEvent")
# The values of `status` for a lost eye, by the prefix of its columns. A monocular sample has none.
_LOST_STATUSES = {"left_": (20, 22), "right_": (2, 22), "": (2, 20, 22)}
_PUPIL_DIAMETER_MM = 77  # one of ioHub's types of pupil measure
# ioHub logs the window as it is registered, and a validation reports it too.
_WINDOW_MESSAGE = re.compile(r"'size': array\(\[\s*(\d+),\s*(\d+)\]\), 'units': '(\w+)'")
_VALIDATION_REPORT = re.compile(r"display_units: (\w+)\n.*\ndisplay_pix: \[\s*(\d+),?\s+(\d+)")
_EXPORT_ADVICE = "export the samples as time_s,x_deg,y_deg"


@dataclass(frozen=True)
class _Window:
    """PsychoPy's window. `extent` is its size in its units, from the center with y upward."""

    size_px: tuple[int, int]
    extent: tuple[float, float]

    def convert_gaze(self, events: pd.DataFrame, prefix: str) -> tuple[pd.Series, pd.Series]:
        """Return the gaze in the columns with `prefix` as screen fractions."""
        x, y = (events[f"{prefix}gaze_{axis}"].astype(float) for axis in "xy")
        return (0.5 + x / self.extent[0]).round(5), (0.5 - y / self.extent[1]).round(5)


class IoHubReader:
    description = "an ioHub HDF5 file"

    def can_read(self, file: GazeFile) -> bool:
        with file.path.open("rb") as stream:
            return stream.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        events, fixation_ends, log_text = _read_store(file.path)
        window = _parse_window(file.path, log_text)
        positions = {
            prefix: Positions(*window.convert_gaze(events, prefix), ~events["status"].isin(lost))
            for prefix, lost in _LOST_STATUSES.items()
            if f"{prefix}gaze_x" in events
        }
        events["time_s"] = events["device_time"].round(5)
        segment = number_segments(events, OrderColumns("time_s"))
        samples = create_samples(segment, events["time_s"], average_eyes(list(positions.values())))
        samples["clock_s"] = events["time"]
        eyes = {eye: positions[f"{eye}_"] for eye in EYES if f"{eye}_" in positions}
        if "eyes" in parts:
            samples = samples.assign(**create_eye_columns(eyes))
        pupils, pupil_unit = _extract_pupils(events, eyes) if "pupils" in parts else ({}, None)
        has_fixations = "vendor_fixations" in parts and not fixation_ends.empty
        return GazeRecording(
            file.path,
            samples.assign(**pupils),
            screen_px=window.size_px,
            pupil_unit=pupil_unit,
            vendor_fixations=(
                _extract_fixations(fixation_ends, samples, window) if has_fixations else None
            ),
        )


def _read_store(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Return the sample events, the fixations' end events, and the text of all messages."""
    import h5py  # slow to import, and every gaze file is offered to this module

    try:
        with h5py.File(path, "r") as store:
            *sample_tables, fixation_ends, log_events, message_events = (
                pd.DataFrame(store[key][:] if key in store else None)
                for name in (
                    *(f"eyetracker/{name}" for name in _SAMPLE_EVENTS),
                    "eyetracker/FixationEndEvent",
                    "experiment/LogEvent",
                    "experiment/MessageEvent",
                )
                for key in [f"data_collection/events/{name}"]
            )
    except OSError:
        raise GazescoreError("the file is damaged, or still open in PsychoPy", path=path) from None
    if (sample_events := max(sample_tables, key=len)).empty:
        raise GazescoreError(
            f"the file has no gaze samples in {' or '.join(_SAMPLE_EVENTS)}", path=path
        )
    texts = (text for events in (log_events, message_events) for text in events.get("text", ()))
    return sample_events, fixation_ends, b"\n".join(texts).decode(errors="replace")


def _parse_window(path: Path, log_text: str) -> _Window:
    if match := _WINDOW_MESSAGE.search(log_text):
        units, width_px, height_px = match[3], int(match[1]), int(match[2])
    elif match := _VALIDATION_REPORT.search(log_text):
        units, width_px, height_px = match[1], int(match[2]), int(match[3])
    else:
        raise GazescoreError(
            "the file does not record the window's size and units, so its gaze cannot be "
            f"converted to screen fractions; {_EXPORT_ADVICE}",
            path=path,
        )
    extents = {"height": (width_px / height_px, 1), "norm": (2, 2), "pix": (width_px, height_px)}
    if units not in extents:
        raise GazescoreError(
            f'the gaze is in "{units}", and the file lacks the monitor\'s size to convert it; '
            f"{_EXPORT_ADVICE}",
            value=units,
            path=path,
        )
    return _Window((width_px, height_px), extents[units])


def _extract_pupils(
    events: pd.DataFrame, eyes: dict[str, Positions]
) -> tuple[dict[str, pd.Series], PupilUnit | None]:
    """Return the pupil measure that is a diameter in millimeters, or else the first one."""
    measures = [name for name in ("pupil_measure1", "pupil_measure2") if f"left_{name}" in events]
    if not measures:
        return {}, None
    in_mm = [name for name in measures if (events[f"left_{name}_type"] == _PUPIL_DIAMETER_MM).any()]
    measure = (in_mm or measures)[0]
    columns = {
        f"{eye}_pupil": events[f"{eye}_{measure}"].astype(float).where(positions.is_valid)
        for eye, positions in eyes.items()
    }
    return columns, "mm" if in_mm else "arbitrary"


def _extract_fixations(
    end_events: pd.DataFrame, samples: pd.DataFrame, window: _Window
) -> VendorFixations:
    end_events = end_events[end_events["eye"] == end_events["eye"].iloc[0]]  # each is listed twice
    last_index = np.searchsorted(samples["clock_s"], end_events["time"]).clip(max=len(samples) - 1)
    x, y = window.convert_gaze(end_events, "average_")
    return VendorFixations(
        segment=samples["segment"].to_numpy()[last_index],
        start_s=(end_events["device_time"] - end_events["duration"]).to_numpy(),
        last_s=end_events["device_time"].to_numpy(),
        last_index=last_index,
        x=x.to_numpy(),
        y=y.to_numpy(),
        interval_s=samples["time_s"].diff().median(),
    )
