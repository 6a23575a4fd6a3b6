"""The sources of a mock tracker's frames: a simulated eye, or a recorded file."""

import math
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from acquisition.gazepoint.calibration import Point
from acquisition.gazepoint.protocol import FIELD_GROUPS
from acquisition.readers.base import Fallbacks, GazeFile
from acquisition.readers.gazepoint import GazepointReader, GazepointRecords, convert_records
from acquisition.readers.registry import find_reader
from acquisition.recording import GazeRecording, compute_median_interval_s
from gazescore_core.errors import GazescoreError
from hardware_mocks.eye_model import EyeModel

Frame = dict[str, Any]  # values by the protocol's field names
FIELDS = tuple(name for names in FIELD_GROUPS.values() for name in names)
TICK_HZ = 10_000_000
REAL_RATES_HZ = {60: 60.87, 150: 149.0}
_UPTIME_S = 4000.0  # of the tracker's PC when the mock starts
_JITTER_SHARE = 0.06  # of a sample interval
_FILTER_LAG_S = 0.045  # the vendor's filter flags a fixation from its fourth sample
_CAMERA_PX_PER_MM = 4.0
_CONSTANT_FIELDS = dict.fromkeys(FIELDS, 0) | {
    "LPCX": 0.36, "LPCY": 0.48, "LPS": 1.0, "RPCX": 0.64, "RPCY": 0.49, "RPS": 1.0,
    "LEYEX": -0.031, "LEYEZ": 0.65, "REYEX": 0.031, "REYEZ": 0.65, "CX": 0.5, "CY": 0.5,
}  # fmt: skip
_VALIDITY_FIELDS = ("BPOGV", "LPOGV", "RPOGV", "LPV", "RPV", "LPUPILV", "RPUPILV", "LPMMV", "RPMMV")
_BASE_FRAME_BY_VALIDITY = [
    _CONSTANT_FIELDS | dict.fromkeys(_VALIDITY_FIELDS, valid) for valid in (0, 1)
]


class FrameSource(Protocol):
    """A stream of frames. `next_frame_s` is the time of the next one, counted from the start."""

    next_frame_s: float
    rate_hz: int
    tick_hz: int
    fields: tuple[str, ...]
    waits_for_client: bool

    def take_frame(self, clock_s: float) -> Frame:
        """Return the next frame, which is due at `clock_s` on the mock's clock."""


class SimulatedFrameSource:
    """Frames of a simulated eye, which run from the start even if no client is connected."""

    tick_hz, waits_for_client = TICK_HZ, False
    fields: tuple[str, ...] = FIELDS

    def __init__(self, eye: EyeModel, rate_hz: int, rng: random.Random) -> None:
        self.next_frame_s, self.rate_hz = 0.0, rate_hz
        self._eye, self._rng, self._frame_count = eye, rng, 0
        self._pupil_fields: Frame = {}

    def take_frame(self, clock_s: float) -> Frame:
        eye, time_s = self._eye, self.next_frame_s
        x, y, is_valid = eye.sample_gaze(clock_s)
        self._frame_count += 1
        jitter = self._rng.uniform(-_JITTER_SHARE, _JITTER_SHARE)
        self.next_frame_s = (self._frame_count + jitter) / REAL_RATES_HZ[self.rate_hz]
        fixation_s = max(0.0, clock_s - eye.fixation_start_s)
        frame = _BASE_FRAME_BY_VALIDITY[is_valid] | {
            "CNT": self._frame_count, "TIME": time_s,
            "TIME_TICK": (_UPTIME_S + time_s) * TICK_HZ,
            "BPOGX": x, "BPOGY": y, "LPOGX": x, "LPOGY": y, "RPOGX": x, "RPOGY": y,
            "FPOGX": eye.fixation.x, "FPOGY": eye.fixation.y, "FPOGS": time_s - fixation_s,
            "FPOGD": fixation_s, "FPOGID": eye.fixation_count, "FPOGV": fixation_s > _FILTER_LAG_S,
            "BKID": len(eye.blinks) * eye.is_blinking, "USER": "",
        }  # fmt: skip
        if is_valid:  # Like the tracker, repeat the last diameters otherwise.
            self._pupil_fields = _create_pupil_fields(*eye.sample_pupils(clock_s))
        frame |= self._pupil_fields
        if eye.miscalibration and is_valid:
            frame |= _create_position_fields(*eye.miscalibration.distort_gaze(x, y, clock_s))
        return frame


def _create_pupil_fields(left_mm: float, right_mm: float) -> Frame:
    return {
        "LPMM": left_mm, "LPUPILD": left_mm / 1000, "LPD": left_mm * _CAMERA_PX_PER_MM,
        "RPMM": right_mm, "RPUPILD": right_mm / 1000, "RPD": right_mm * _CAMERA_PX_PER_MM,
    }  # fmt: skip


def _create_position_fields(left: Point | None, right: Point | None) -> Frame:
    """Return each eye's position and validity, and the mean of those that are not lost."""
    (left_x, left_y), (right_x, right_y) = left or right or (0, 0), right or left or (0, 0)
    return {
        "BPOGX": (left_x + right_x) / 2, "BPOGY": (left_y + right_y) / 2,
        "LPOGX": left_x, "LPOGY": left_y, "LPOGV": bool(left),
        "RPOGX": right_x, "RPOGY": right_y, "RPOGV": bool(right),
    }  # fmt: skip


class ReplayFrameSource:
    """A file's records with their original timestamps, played once, segment after segment."""

    waits_for_client = True

    def __init__(self, path: Path) -> None:
        records, recording = _read_records(GazeFile(path))
        recording.require_samples()
        if recording.is_in_degrees:
            raise GazescoreError(
                "the gaze is in degrees, but a tracker sends fractions of its screen",
                parameter="replay",
                path=path,
            )
        samples = recording.samples
        rows = records.rows.assign(BPOGX=samples["x"], BPOGY=samples["y"], BPOGV=samples["valid"])
        if "CNT" not in rows:
            rows["CNT"] = range(len(rows))
        steps_s = rows["TIME"].groupby(samples["segment"]).diff()
        interval_s = compute_median_interval_s(steps_s) or 1 / 60
        self.rate_hz = min(REAL_RATES_HZ, key=lambda rate_hz: abs(rate_hz - 1 / interval_s))
        self.tick_hz = int(records.tick_hz or TICK_HZ)
        self.fields = tuple(name for name in FIELDS if name in rows or name == "USER")
        self._frames = _iterate_frames(rows.reindex(columns=self.fields))
        self._due_times_s = iter(np.cumsum(steps_s.fillna(interval_s)).tolist())
        self.next_frame_s = next(self._due_times_s)

    def take_frame(self, clock_s: float) -> Frame:
        self.next_frame_s = next(self._due_times_s, math.inf)
        return next(self._frames)


def _read_records(file: GazeFile) -> tuple[GazepointRecords, GazeRecording]:
    """Return all fields of Gazepoint's records, or another format's times and markers."""
    reader = find_reader(file)
    if isinstance(reader, GazepointReader):
        records = reader.read_records(file, FIELDS)
        return records, convert_records(records)
    recording = reader.read_file(file, ["markers"], Fallbacks())
    rows = pd.DataFrame({"TIME": recording.samples["time_s"]})
    if recording.markers is not None:
        rows["USER"] = recording.expand_events(recording.markers, "text", "")
    return GazepointRecords(file.path, rows), recording


def _iterate_frames(rows: pd.DataFrame) -> Iterator[Frame]:
    markers = rows.pop("USER").astype("string").fillna("").str.replace(r'["\r\n]', " ", regex=True)
    for values, marker in zip(rows.fillna(0).to_numpy(float), markers, strict=True):
        yield dict(zip(rows.columns, values.tolist(), strict=True), USER=marker)
