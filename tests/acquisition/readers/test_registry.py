"""The contract of every registered reader. Each needs an entry in `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from acquisition.readers.base import GazeFile
from acquisition.readers.registry import READERS, find_reader, read_recording
from acquisition.recording import Part
from gazescore_core.errors import GazescoreError
from tests.helpers.gaze_tables import write_iohub_store
from tests.helpers.tracker_files import (
    HEIGHT_PX,
    WIDTH_PX,
    create_tobii_rows,
    format_asc_block,
    format_asc_sample,
    insert_tobii_row,
    write_asc,
    write_tobii,
)

# The gaze that each case writes in its format: one sample is lost, and the clock restarts.
GAZE = pd.DataFrame(
    {
        "segment": [1, 1, 1, 1, 2, 2],
        "time_s": [1.0, 1.01, 1.02, 1.03, 1.0, 1.01],
        "x": [0.25, 0.25, 0.25, 0.75, 1.25, 0.5],
        "y": [0.125, 0.125, 0.125, 0.5, 0.5, 0.75],
        "valid": [1, 1, 0, 1, 1, 1],
    }
)
EYE_OFFSETS = {"left": -0.0625, "right": 0.0625}
PUPIL_MM = 3.5
EXPECTED_EVENTS = {
    "markers": [{"start_index": 3, "stop_index": 4, "text": "q2"}],
    "clicks": [{"start_index": 1, "stop_index": 2, "button": "left", "x": 0.5, "y": 0.25}],
    "blinks": [{"start_index": 2, "stop_index": 3}],
    "aoi_labels": [{"start_index": 0, "stop_index": 2, "names": ("stem",)}],
}
ALL_PARTS = get_args(Part)


def create_gazepoint_records():
    records = pd.DataFrame({"TIME": GAZE["time_s"]})
    for prefix, offset in ("B", 0), ("L", EYE_OFFSETS["left"]), ("R", EYE_OFFSETS["right"]):
        records[f"{prefix}POGX"], records[f"{prefix}POGY"] = GAZE["x"] + offset, GAZE["y"]
        records[f"{prefix}POGV"] = GAZE["valid"]
    return records.assign(
        LPMM=PUPIL_MM, LPMMV=GAZE["valid"], RPMM=PUPIL_MM, RPMMV=GAZE["valid"],
        FPOGX=0.25, FPOGY=0.125, FPOGV=[1, 1, 0, 0, 0, 0], BKID=[0, 0, 7, 0, 0, 0],
        CX=0.5, CY=0.25, CS=[0, 1, 0, 3, 0, 0], USER=["", "0", "", "q2", "", ""],
        AOI=["stem", "stem", "", "", "", ""],
    )  # fmt: skip


def write_gazepoint_table(path):
    create_gazepoint_records().to_csv(path, index=False)


def write_protocol_lines(path):
    lines = (
        " ".join(["<REC", *(f'{name}="{value}"' for name, value in record.items()), "/>"])
        for record in create_gazepoint_records().to_dict("records")
    )
    path.write_text("\n".join(lines))


def write_sample_table(path):
    pupil_mm = PUPIL_MM * GAZE["valid"]
    GAZE.assign(left_pupil_mm=pupil_mm, right_pupil_mm=pupil_mm).to_csv(path, index=False)


def write_iohub_file(path):
    samples = pd.DataFrame({"device_time": GAZE["time_s"], "time": GAZE.index / 100})
    samples["status"] = np.where(GAZE["valid"], 0, 22)
    for eye, offset in EYE_OFFSETS.items():
        samples[f"{eye}_gaze_x"] = 2 * (GAZE["x"] + offset) - 1
        samples[f"{eye}_gaze_y"] = 1 - 2 * GAZE["y"]
        samples[f"{eye}_pupil_measure1"], samples[f"{eye}_pupil_measure1_type"] = PUPIL_MM, 77
    fixation_ends = pd.DataFrame({"eye": [21, 22], "device_time": 1.01, "time": 0.01})
    fixation_ends = fixation_ends.assign(duration=0.01, average_gaze_x=-0.5, average_gaze_y=0.75)
    write_iohub_store(path, "BinocularEyeSampleEvent", samples, fixation_ends=fixation_ends)


def write_eyelink_file(path):
    lines = []
    for _, rows in GAZE.groupby("segment"):
        samples = []
        for _, time_s, x, y, valid in rows.to_numpy():
            eyes = [[(x + dx) * WIDTH_PX, y * HEIGHT_PX, PUPIL_MM] for dx in EYE_OFFSETS.values()]
            values = np.ravel(eyes) if valid else 2 * [np.nan, np.nan, 0]
            samples.append(format_asc_sample(round(1000 * time_s), *values))
        if not lines:
            samples += ["EFIX R   1000\t1010\t20\t  400.0\t  100.0\t  3", "MSG\t1030 q2"]
            samples.append("EBLINK R 1020\t1020\t10")
        lines += format_asc_block(1000, samples, "LEFT\tRIGHT")
    write_asc(path, lines)


def write_tobii_export(path):
    rows = create_tobii_rows(GAZE["time_s"], GAZE["x"].where(GAZE["valid"] == 1), GAZE["y"])
    for eye, offset in EYE_OFFSETS.items():
        rows[f"Gaze point {eye} X"] += offset * WIDTH_PX
    rows["Eye movement type"] = 2 * ["Fixation"] + 4 * ["Saccade"]
    rows["AOI hit [q1 - stem]"] = [1, 1, 0, 0, 0, 0]
    rows = insert_tobii_row(rows, 3, Event="q2")
    rows = insert_tobii_row(rows, 1, Sensor="Mouse", Mouse_position_X=800, Mouse_position_Y=200)
    write_tobii(path, insert_tobii_row(rows, 1, Event="MouseEvent", Event_value="Down, Left"))


@dataclass(frozen=True)
class ReaderCase:
    """A function that writes `GAZE` to a path, and the optional parts that its file has."""

    write_file: Callable[[Path], None]
    parts: tuple[Part, ...]
    pupil_unit: str | None = "mm"


CASES = {
    "eyelink": ReaderCase(
        write_eyelink_file, tuple(set(ALL_PARTS) - {"clicks", "aoi_labels"}), "arbitrary"
    ),
    "gazepoint": ReaderCase(write_gazepoint_table, ALL_PARTS),
    "iohub": ReaderCase(write_iohub_file, ("eyes", "pupils", "vendor_fixations")),
    "protocol_lines": ReaderCase(write_protocol_lines, ALL_PARTS),
    "sample_table": ReaderCase(write_sample_table, ("pupils",)),
    "tobii": ReaderCase(write_tobii_export, tuple(set(ALL_PARTS) - {"blinks"})),
}


def list_parts(recording):
    """Return the optional parts that `recording` has."""
    columns = {"eyes": "left_x", "pupils": "left_pupil"}
    return {
        part
        for part in ALL_PARTS
        if (
            columns[part] in recording.samples
            if part in columns
            else getattr(recording, part) is not None
        )
    }


@pytest.mark.parametrize("name", READERS)
class TestReaderContract:
    @pytest.fixture
    def path(self, name, tmp_path):
        assert name in CASES, f'add a ReaderCase for the reader "{name}" to CASES'
        CASES[name].write_file(tmp_path / "gaze")
        return tmp_path / "gaze"

    def test_only_this_reader_recognizes_its_file(self, name, path):
        file = GazeFile(path)
        assert [key for key, reader in READERS.items() if reader.can_read(file)] == [name]
        assert find_reader(file) is READERS[name]

    def test_samples_equal_the_written_gaze(self, path):
        samples = read_recording(path).samples.drop(columns="clock_s", errors="ignore")
        samples.loc[samples["valid"] == 0, ["x", "y"]] = GAZE[["x", "y"]]  # these are undefined
        pd.testing.assert_frame_equal(samples, GAZE)

    def test_only_requested_parts_are_read(self, name, path):
        assert list_parts(read_recording(path)) == set()
        for part in ALL_PARTS:
            assert list_parts(read_recording(path, [part])) == {part} & set(CASES[name].parts)

    def test_parts_equal_the_written_values(self, name, path):
        recording, parts = read_recording(path, ALL_PARTS), CASES[name].parts
        valid_gaze = GAZE.where(GAZE["valid"] == 1)
        for eye, offset in EYE_OFFSETS.items():
            if "eyes" in parts:
                np.testing.assert_allclose(recording.samples[f"{eye}_x"], valid_gaze["x"] + offset)
                np.testing.assert_allclose(recording.samples[f"{eye}_y"], valid_gaze["y"])
            if "pupils" in parts:
                expected_mm = PUPIL_MM * valid_gaze["valid"]
                np.testing.assert_allclose(recording.samples[f"{eye}_pupil"], expected_mm)
        assert recording.pupil_unit == CASES[name].pupil_unit
        for part in EXPECTED_EVENTS.keys() & parts:
            events = getattr(recording, part).drop(columns="time_s", errors="ignore")
            assert events.to_dict("records") == EXPECTED_EVENTS[part]
        if "vendor_fixations" in parts:
            table = recording.vendor_fixations.to_table().astype(float)
            np.testing.assert_allclose(table, [[1, 1.0, 1.02, 0.02, 0.25, 0.125, 2]])
            assert recording.vendor_fixations.last_index.tolist() == [1]

    def test_truncated_file_raises_an_error_with_its_path(self, path):
        path.write_bytes(path.read_bytes()[:25])
        with pytest.raises(GazescoreError, match=path.name):
            read_recording(path)


def test_unknown_format_lists_the_known_ones(tmp_path):
    (tmp_path / "notes.txt").write_text("No gaze here")
    with pytest.raises(GazescoreError) as error:
        read_recording(tmp_path / "notes.txt")
    assert all(reader.description in str(error.value) for reader in READERS.values())
