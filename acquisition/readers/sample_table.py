"""Read a plain table of `time_s` with `x,y` or `x_deg,y_deg`, such as `samples` writes."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from acquisition.readers import gazepoint
from acquisition.readers.base import (
    Fallbacks,
    GazeFile,
    check_validity_flags,
    drop_message_rows,
    read_optional_numbers,
)
from acquisition.readers.sample_order import (
    OrderColumns,
    check_sample_interval,
    derive_times,
    drop_untimed_rows,
    get_media,
    number_segments,
    sort_by_time,
)
from acquisition.recording import (
    EYES,
    GazeRecording,
    Part,
    Positions,
    PupilUnit,
    create_events,
    create_samples,
)
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.missing_codes import MISSING_CODES
from gazescore_core.tables.reader import NamedFrame, Table, read_table

_COLUMNS = ("time_s", "x", "y", "x_deg", "y_deg", "valid", "segment", "position_kind")
_TEXT_COLUMNS = ("segment", "position_kind", "medium", "marker", "aoi")
# By unit, the column of the recording that each pupil column becomes. A table's mean of the eyes
# serves only if it has neither eye.
_PUPIL_COLUMNS: dict[PupilUnit, dict[str, str]] = {
    "mm": {
        "left_pupil_mm": "left_pupil", "right_pupil_mm": "right_pupil", "left_mm": "left_pupil",
        "right_mm": "right_pupil", "pupil_mm": "left_pupil",
    },
    "arbitrary": {
        "left_pupil_arbitrary": "left_pupil", "right_pupil_arbitrary": "right_pupil",
        "left_pupil": "left_pupil", "right_pupil": "right_pupil", "pupil_arbitrary": "left_pupil",
        "pupil": "left_pupil",
    },
}  # fmt: skip
_ORDER_COLUMNS = OrderColumns("time_s", ("counter",), ("medium", "segment"))


class SampleTableReader:
    description = "a table with time_s and x, y or x_deg, y_deg"

    def can_read(self, file: GazeFile) -> bool:
        header = file.find_header({*_COLUMNS, *gazepoint.HEADER_COLUMNS})
        has_positions = {"x", "y"} <= header or "x_deg" in header
        return "time_s" in header or (
            has_positions and header.isdisjoint(gazepoint.POSITION_COLUMNS)
        )

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        names = {name: name for name in _COLUMNS}
        names |= {alias: name for name, alias in gazepoint.SAMPLE_TABLE_ALIASES.items()}
        if "markers" not in parts:
            del names[gazepoint.SAMPLE_TABLE_ALIASES["marker"]]
        if "aoi_labels" in parts:
            names["aoi"] = "aoi"
        pupil_unit, pupil_names = _find_pupil_columns(file) if "pupils" in parts else (None, {})
        names |= pupil_names
        numeric_columns = [column for column, name in names.items() if name not in _TEXT_COLUMNS]
        table = file.read_table(names, numeric_columns)
        return replace(_convert_table(table, names, fallbacks.rate_hz), pupil_unit=pupil_unit)


def _find_pupil_columns(file: GazeFile) -> tuple[PupilUnit | None, dict[str, str]]:
    header = file.find_header(_COLUMNS)
    for unit, names in _PUPIL_COLUMNS.items():
        present = [column for column in names if column in header]
        if columns := [name for name in present if name.startswith(EYES)] or present:
            return unit, {column: names[column] for column in columns}
    return None, {}


def convert_sample_frame(
    name: str, samples: pd.DataFrame, rate_hz: float | None = None
) -> GazeRecording:
    """Return the recording in a data frame of a sample table's columns. Messages call it `name`."""
    table = read_table(NamedFrame(name, samples))
    return _convert_table(table, {column: column for column in _COLUMNS}, rate_hz)


def _convert_table(table: Table, names: Mapping[str, str], rate_hz: float | None) -> GazeRecording:
    """Return the recording in `table`. `names` has the standard name of each column to read."""
    is_in_degrees = "x_deg" in table or "x" not in table
    position_columns = ("x_deg", "y_deg") if is_in_degrees else ("x", "y")
    table.require_columns(*position_columns)
    rows = _read_rows(drop_message_rows(table), names, rate_hz)
    x, y = (rows[name] for name in position_columns)
    if x.isna().all() and not is_in_degrees:
        raise GazescoreError("the table has no gaze position in x", parameter="x", path=table.path)
    is_valid = rows["valid"] == 1 if "valid" in rows else ~((x == y) & x.isin(MISSING_CODES))
    positions = Positions(x, y, is_valid & x.notna() & y.notna())
    segment, markers, aoi_labels = number_segments(rows, _ORDER_COLUMNS), None, None
    if "marker" in rows:
        markers = create_events(rows["marker"].mask(rows["marker"].isin(["", "0"])), "text")
    if "aoi" in rows:
        aoi_labels = create_events(rows["aoi"].where(is_valid | (rows["aoi"] != "")), "names")
        aoi_labels["names"] = gazepoint.split_aoi_labels(aoi_labels["names"])
    is_filtered = "position_kind" in rows and (rows["position_kind"] == "filtered").any()
    pupils = rows.filter(regex="_pupil$")
    return GazeRecording(
        table.path,
        create_samples(segment, rows["time_s"], positions).join(pupils.where(pupils > 0)),
        media=get_media(rows, segment, _ORDER_COLUMNS),
        position_kind="filtered" if is_filtered else "raw",
        is_in_degrees=is_in_degrees,
        markers=markers,
        aoi_labels=aoi_labels,
    )


def _read_rows(table: Table, names: Mapping[str, str], rate_hz: float | None) -> pd.DataFrame:
    """Return the table's values under their standard names, in time order."""
    columns: dict[str, pd.Series] = {}
    for column, name in names.items():
        if column in table and name not in columns:
            if name in _TEXT_COLUMNS:
                columns[name] = table.read_text(column)
            elif name.endswith("_pupil"):
                columns[name] = read_optional_numbers(table, column)
            else:
                columns[name] = table.read_numbers(column)
            if name == "valid":
                check_validity_flags(table, column, columns[name])
    rows = pd.DataFrame(columns, copy=False)
    if "time_s" not in rows:
        counter = columns.get("counter", pd.Series(0.0, rows.index))
        rows["time_s"] = derive_times(table.path, counter, rate_hz)
    rows = drop_untimed_rows(table.path, rows, ["time_s"])
    rows = sort_by_time(table.path, rows, _ORDER_COLUMNS)
    check_sample_interval(table.path, rows["time_s"])
    return rows
