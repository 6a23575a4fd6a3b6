"""Read tables of Gazepoint's fields: gazescore's gaze logs, Analysis exports and PyGaze logs."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from acquisition.append_only_file import read_json_lines
from acquisition.clock_alignment import align_clocks
from acquisition.gazepoint.log_schema import (
    FORMAT_VERSION,
    RECEIVED_COLUMN,
    ClickNote,
    get_notes_path,
)
from acquisition.gazepoint.protocol import FIELD_GROUPS, NO_MARKER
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
from acquisition.readers.screen_resolution import SACCADE_FIELDS, infer_screen_px
from acquisition.recording import (
    EYES,
    GazeRecording,
    Part,
    Positions,
    PupilUnit,
    ScreenGeometry,
    VendorFixations,
    average_eyes,
    compute_median_interval_s,
    create_events,
    create_eye_columns,
    create_samples,
)
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.reader import Table

_EYE_PREFIXES = dict(zip(EYES, "LR", strict=True))
_EYE_FIELDS = (*FIELD_GROUPS["POG_LEFT"], *FIELD_GROUPS["POG_RIGHT"], "LPV", "RPV")
_POSITION_FIELDS = ("TIME", *FIELD_GROUPS["POG_BEST"], "TIME_TICK")
# These replace a missing best position, restore the order, and identify a table of fixations.
_FALLBACK_FIELDS = ("CNT", *_EYE_FIELDS, *FIELD_GROUPS["POG_FIX"])
# The pupil's diameter and validity without the eye's prefix, its unit, and the factor to that unit.
_PUPIL_SOURCES: tuple[tuple[str, str, PupilUnit, float], ...] = (
    ("PMM", "PMMV", "mm", 1),
    ("PUPILD", "PUPILV", "mm", 1000),
    ("PD", "PV", "px", 1),
)
PUPIL_FIELDS = tuple(eye + name for eye in "LR" for row in _PUPIL_SOURCES for name in row[:2])
_FIELDS_BY_PART: dict[Part, tuple[str, ...]] = {
    "eyes": _EYE_FIELDS,
    "pupils": ("LPOGV", "RPOGV"),
    "markers": ("USER",),
    "clicks": FIELD_GROUPS["CURSOR"],
    "vendor_fixations": FIELD_GROUPS["POG_FIX"],
    "blinks": ("BKID",),
    "aoi_labels": ("AOI", "FPOGV"),
}
_ORDER_COLUMNS = OrderColumns("TIME", ("TIME_TICK", "CNT"), ("MEDIA_NAME", "MEDIA_ID"))
TEXT_FIELDS = ("MEDIA_ID", "MEDIA_NAME", "USER", "AOI")
# Normalized headers, by which other readers tell their tables from these.
POSITION_COLUMNS = ("bpogx", "fpogx", "lpogx", "rpogx")
HEADER_COLUMNS = tuple(
    name.lower()
    for name in (*_POSITION_FIELDS, *_FALLBACK_FIELDS, *TEXT_FIELDS, RECEIVED_COLUMN, "TIMETICK")
)
# The headers that a sample table keeps if it was derived from an export, by their meaning there.
SAMPLE_TABLE_ALIASES = {
    "time_s": "time", "valid": "bpogv", "counter": "cnt", "segment": "media_id",
    "medium": "media_name", "marker": "user",
}  # fmt: skip
_MIN_KNOWN_COLUMN_COUNT = 3
_BUTTONS_BY_CURSOR_STATE = {1: "left", 2: "right"}  # 3 and 4 are their releases
# TIME is a 32-bit float, so after hours of uptime it moves in steps of milliseconds.
_COARSE_STEP_RANGE_S = (0.001, 0.15)
_MIN_FIXATION_INTERVAL_S = 0.06  # with the saccade before it; samples are closer together

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class GazepointRecords:
    """A file's records, under the protocol's field names, and what it says about the devices."""

    path: Path
    rows: pd.DataFrame
    tick_hz: float | None = None
    screen_geometry: ScreenGeometry = field(default_factory=ScreenGeometry)
    screen_px: tuple[int, int] | None = None
    click_notes: Sequence[ClickNote] = ()


class GazepointReader:
    description = "a Gazepoint table with TIME, BPOGX, BPOGY, BPOGV"

    def can_read(self, file: GazeFile) -> bool:
        known_columns = file.find_header(HEADER_COLUMNS).intersection(HEADER_COLUMNS)
        return len(known_columns) >= _MIN_KNOWN_COLUMN_COUNT

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        fields = [*_POSITION_FIELDS, *(name for part in parts for name in _FIELDS_BY_PART[part])]
        log_columns = {name.lower() for name in (RECEIVED_COLUMN, *FIELD_GROUPS["POG_BEST"])}
        if not log_columns <= file.find_header(log_columns):
            fields += (*_FALLBACK_FIELDS, *SACCADE_FIELDS)
        # Each column costs time, so a source of the pupil is read only if those before are empty.
        for pupil_fields in self._list_pupil_fields(file) if "pupils" in parts else [()]:
            all_fields = dict.fromkeys([*fields, *pupil_fields])
            recording = convert_records(
                self.read_records(file, all_fields, fallbacks.rate_hz), parts
            )
            if recording.pupil_unit or not recording.samples["valid"].any():
                break
        return recording

    def _list_pupil_fields(self, file: GazeFile) -> list[Sequence[str]]:
        """Return the fields of each of `_PUPIL_SOURCES` in the header, or one empty list."""
        header = file.find_header(HEADER_COLUMNS)
        return [
            [eye + name for eye in "LR" for name in source[:2]]
            for source in _PUPIL_SOURCES
            if any(f"{eye}{source[0]}".lower() in header for eye in "LR")
        ] or [()]

    def read_records(
        self, file: GazeFile, fields: Collection[str], rate_hz: float | None = None
    ) -> GazepointRecords:
        """Return those of the `fields` that the file has, in rows indexed from 0 in time order."""
        records = self._parse_records(file, fields)
        path, rows = records.path, records.rows
        if "TIME" not in rows:
            counter = rows["CNT"] if "CNT" in rows else pd.Series(0.0, rows.index)
            rows["TIME"] = derive_times(path, counter, rate_hz)
        if RECEIVED_COLUMN in rows:  # a gaze log is in the order of receipt
            return replace(records, rows=drop_untimed_rows(path, rows, ["TIME", RECEIVED_COLUMN]))
        rows = drop_untimed_rows(path, rows, ["TIME"])
        if not _is_fixation_table(rows):
            rows = sort_by_time(path, rows, _ORDER_COLUMNS)
        if not _is_fixation_table(rows):
            check_sample_interval(path, rows["TIME"])
        return replace(records, rows=rows)

    def _parse_records(self, file: GazeFile, fields: Collection[str]) -> GazepointRecords:
        names = {name.lower(): name for name in (*fields, *_ORDER_COLUMNS.media, RECEIVED_COLUMN)}
        names["timetick"] = "TIME_TICK"
        numeric_columns = [column for column, name in names.items() if name not in TEXT_FIELDS]
        table = file.read_table(names, numeric_columns)
        if not (is_gaze_log := RECEIVED_COLUMN.lower() in table):
            table = drop_message_rows(table, _find_unflagged_rows(table))
        columns: dict[str, pd.Series] = {}
        for column, name in names.items():
            if column in table and name not in columns:
                columns[name] = _read_field(table, column, name, is_gaze_log)
        match = re.search(r"f\s*=\s*([1-9]\d*)", table.headers.get("timetick", ""), re.IGNORECASE)
        tick_hz = float(match[1]) if match else None
        if "TIME" not in columns and tick_hz and (ticks := columns["TIME_TICK"]).is_unique:
            columns["TIME"] = (ticks - ticks.min()) / tick_hz
        rows = pd.DataFrame(columns, copy=False)
        if is_gaze_log:
            return _add_log_notes(file.path, rows)
        return GazepointRecords(file.path, rows, tick_hz)


def read_log_markers(log_path: Path) -> pd.DataFrame:
    """Return a gaze log's markers as `clock_s,text`, at the times when the presenter set them."""
    notes = read_json_lines(get_notes_path(log_path), skip_damaged=True)
    rows = [(note["time_s"], note["text"]) for note in notes if note.get("kind") == "marker"]
    return pd.DataFrame(rows, columns=["clock_s", "text"])


def convert_records(records: GazepointRecords, parts: Collection[Part] = ()) -> GazeRecording:
    """Return the recording that `records` hold, with those of the `parts` that they have."""
    rows = records.rows
    segment, is_fixation_table = number_segments(rows, _ORDER_COLUMNS), _is_fixation_table(rows)
    vendor_fixations = None
    if is_fixation_table or "vendor_fixations" in parts:
        vendor_fixations = _extract_fixations(records, segment, is_fixation_table)
    if is_fixation_table:
        positions = Positions(rows["FPOGX"], rows["FPOGY"], pd.Series(True, rows.index))
        samples = create_samples(segment, rows["TIME"], positions)
    else:
        time_s = _refine_times(records, segment)
        samples = create_samples(segment, time_s, _select_best_positions(records))
    if RECEIVED_COLUMN in rows:
        received_s = rows[RECEIVED_COLUMN].to_numpy()
        samples["clock_s"] = align_clocks(samples["time_s"].to_numpy(), received_s)
    if "eyes" in parts:
        samples = samples.assign(**create_eye_columns(_extract_eyes(records)))
    pupils, pupil_unit = _extract_pupils(rows) if "pupils" in parts else ({}, None)
    is_filtered = "FPOGX" in rows and not any(
        name in rows and rows[name].notna().any() for name in ("BPOGX", "LPOGX", "RPOGX")
    )
    return GazeRecording(
        records.path,
        samples.assign(**pupils),
        media=get_media(rows, segment, _ORDER_COLUMNS),
        position_kind="filtered" if is_filtered else "raw",
        is_fixation_table=is_fixation_table,
        screen_geometry=records.screen_geometry,
        screen_px=records.screen_px or infer_screen_px(rows, is_fixation_table),
        pupil_unit=pupil_unit,
        markers=_extract_markers(rows) if "markers" in parts else None,
        clicks=_extract_clicks(records, samples) if "clicks" in parts else None,
        vendor_fixations=vendor_fixations,
        blinks=_extract_blinks(rows) if "blinks" in parts else None,
        aoi_labels=_extract_aoi_labels(rows) if "aoi_labels" in parts else None,
    )


def _find_unflagged_rows(table: Table) -> pd.Series | bool:
    """Return which rows have no validity flag and no marker, and therefore are messages."""
    flags = [name for name in ("bpogv", "fpogv", "lpogv", "rpogv") if name in table]
    return bool(flags) and table.find_empty_rows([*flags, *(["user"] if "user" in table else [])])


def _read_field(table: Table, column: str, name: str, is_gaze_log: bool) -> pd.Series:
    if name in TEXT_FIELDS:
        return table.read_text(column)
    if name in (*SACCADE_FIELDS, *PUPIL_FIELDS) and name not in _EYE_FIELDS:
        return read_optional_numbers(table, column)
    # A gaze log holds whatever the tracker sent. Spreadsheets corrupt the ticks in many ways, and
    # those only refine the time.
    numbers = table.read_numbers(column, invalid_as_missing=is_gaze_log or name == "TIME_TICK")
    if name == "BPOGV" and not is_gaze_log:
        check_validity_flags(table, column, numbers)
    return numbers


def _add_log_notes(log_path: Path, rows: pd.DataFrame) -> GazepointRecords:
    """Return a gaze log's rows with the tick frequency and the screen from its notes."""
    notes_path, geometry = get_notes_path(log_path), ScreenGeometry()
    tick_hz = screen_px = None
    click_notes = []
    for note in read_json_lines(notes_path, skip_damaged=True) if notes_path.exists() else []:
        if note.get("kind") == "log" and note.get("format_version") != FORMAT_VERSION:
            raise GazescoreError("the log is from a newer gazescore; upgrade", path=log_path)
        if note.get("kind") == "device":
            tick_hz = note["tick_hz"]
            screen_px = tuple(area[2:]) if (area := note.get("screen_px")) else None
        elif note.get("kind") == "screen":
            geometry.update(note["geometry"])
        elif note.get("kind") == "click" and all(
            isinstance(note.get(key), int | float) for key in ("time_s", "x", "y")
        ):  # A script's own notes may have this kind too.
            click_notes.append(cast(ClickNote, note))
    return GazepointRecords(log_path, rows, tick_hz, geometry, screen_px, click_notes)


def _is_fixation_table(rows: pd.DataFrame) -> bool:
    """Return whether each row is a new fixation. Such an export has the columns of samples."""
    if "FPOGX" not in rows or RECEIVED_COLUMN in rows or np.any(rows.get("FPOGV", 1) != 1):
        return False
    if rows["TIME"].diff().abs().median() < _MIN_FIXATION_INTERVAL_S:
        return False
    id_fields = [name for name in ("FPOGID", "FPOGS") if name in rows]
    is_same_segment = number_segments(rows, _ORDER_COLUMNS).diff() == 0
    return not (id_fields and (rows[id_fields].diff() == 0).all(axis=1)[is_same_segment].any())


def _refine_times(records: GazepointRecords, segment: pd.Series) -> pd.Series:
    """Return TIME, refined by the ticks in each segment where it is coarse and they match it."""
    time_s = records.rows["TIME"]
    if not records.tick_hz or "TIME_TICK" not in records.rows:
        return time_s
    ticks_s = records.rows["TIME_TICK"] / records.tick_hz
    offsets_s = time_s - ticks_s
    if not offsets_s.max() - offsets_s.min() >= _COARSE_STEP_RANGE_S[0]:
        return time_s
    by_segment = offsets_s.groupby(segment)
    spread_s = by_segment.transform("max") - by_segment.transform("min")
    is_increasing = (ticks_s.groupby(segment).diff().fillna(1) > 0) & ticks_s.notna()
    is_refined = spread_s.between(*_COARSE_STEP_RANGE_S)
    is_refined &= is_increasing.groupby(segment).transform("all")
    return time_s.mask(is_refined, (ticks_s + by_segment.transform("mean")).round(6))


def _select_best_positions(records: GazepointRecords) -> Positions:
    """Return BPOG, or else the mean of the eyes, or else the positions of the fixation filter."""
    if best := _extract_positions(records, "BPOG"):
        return best
    if eyes := _extract_eyes(records):
        logger.warning("%s has no BPOG columns; using the mean of the eyes.", records.path)
        return average_eyes(list(eyes.values()))
    if filtered := _extract_positions(records, "FPOG"):
        logger.warning(
            "%s has no BPOG columns; using FPOG, which the vendor's filter has smoothed.",
            records.path,
        )
        return filtered
    raise GazescoreError(
        "the file has no gaze position; export it with BPOGX, BPOGY and BPOGV", path=records.path
    )


def _extract_eyes(records: GazepointRecords) -> dict[str, Positions]:
    return {
        eye: positions
        for eye, prefix in _EYE_PREFIXES.items()
        if (positions := _extract_positions(records, f"{prefix}POG"))
    }


def _extract_positions(records: GazepointRecords, prefix: str) -> Positions | None:
    rows = records.rows
    x, y = rows.get(f"{prefix}X"), rows.get(f"{prefix}Y")
    if x is None or y is None or x.isna().all():
        return None
    if f"{prefix}V" in rows:
        is_flagged = rows[f"{prefix}V"] == 1
    elif pupil_flags := [name for name in ("LPV", "RPV") if name in rows]:
        is_flagged = (rows[pupil_flags] == 1).any(axis=1)
    else:  # a lost sample repeats the last position, so a blink would look like a fixation
        raise GazescoreError(
            f"the file has {prefix}X but not {prefix}V, so lost samples cannot be told from "
            f"valid ones; export it again with {prefix}V",
            parameter=f"{prefix}V",
            path=records.path,
        )
    return Positions(x, y, is_flagged & x.notna() & y.notna())


def _extract_pupils(rows: pd.DataFrame) -> tuple[dict[str, np.ndarray], PupilUnit | None]:
    """Return the pupil columns from the first of `_PUPIL_SOURCES` with values, and their unit.

    In a blink the tracker repeats the last diameter, often as valid, so the eye's gaze must be too.
    """
    for diameter, flag, unit, factor in _PUPIL_SOURCES:
        columns = {}
        for eye, prefix in _EYE_PREFIXES.items():
            if prefix + diameter in rows:
                values = rows[prefix + diameter].to_numpy()
                flags = (prefix + flag, f"{prefix}POGV", "BPOGV")
                masks = [
                    values > 0,
                    *(rows[name].to_numpy() == 1 for name in flags if name in rows),
                ]
                columns[f"{eye}_pupil"] = np.where(np.all(masks, axis=0), factor * values, np.nan)
        if any(np.isfinite(values).any() for values in columns.values()):
            return columns, unit
    return {}, None


def _extract_markers(rows: pd.DataFrame) -> pd.DataFrame | None:
    if "USER" not in rows:
        return None
    return create_events(rows["USER"].mask(rows["USER"].isin(["", NO_MARKER])), "text")


def _extract_clicks(records: GazepointRecords, samples: pd.DataFrame) -> pd.DataFrame | None:
    """Return the clicks that a session noted, or else those in the cursor's fields."""
    rows = records.rows
    if records.click_notes and len(rows):
        notes = pd.DataFrame(records.click_notes)
        starts = samples["clock_s"].cummax().searchsorted(notes["time_s"]).clip(max=len(rows) - 1)
        events = pd.DataFrame({"start_index": starts, "stop_index": starts + 1, "button": "left"})
        return events.join(notes[["x", "y"]])
    if not all(name in rows for name in FIELD_GROUPS["CURSOR"]):
        return None
    clicks = create_events(rows["CS"].map(_BUTTONS_BY_CURSOR_STATE), "button")
    x, y = rows[["CX", "CY"]].to_numpy()[clicks["start_index"]].T
    return clicks.assign(x=x, y=y)


def _extract_blinks(rows: pd.DataFrame) -> pd.DataFrame | None:
    if "BKID" not in rows:
        return None
    return create_events(rows["BKID"].where(rows["BKID"] > 0), "id").drop(columns="id")


def _extract_aoi_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the labels of Gazepoint Analysis, which classifies only its own fixations."""
    labels = rows["AOI"].fillna("") if "AOI" in rows else pd.Series("", rows.index)
    is_classified = (labels != "") | (rows.get("FPOGV", rows.get("BPOGV", 1)) == 1)
    events = create_events(labels.where(is_classified), "names")
    return events.assign(names=split_aoi_labels(events["names"]))


def split_aoi_labels(labels: pd.Series) -> pd.Series:
    """Return each label's tuple of AOIs. Analysis puts "-" between the AOIs that overlap."""
    texts = labels.unique()
    whole_labels = {text.strip(" -") for text in texts}
    return labels.astype(object).map({text: _split_label(text, whole_labels) for text in texts})


def _split_label(text: str, whole_labels: set[str]) -> tuple[str, ...]:
    """Return the AOIs in `text`, which is split only around a part that is in `whole_labels`."""
    parts = text.strip(" -").split("-")
    for length in range(1, len(parts)):
        for start in range(len(parts) - length + 1):
            if (label := "-".join(parts[start : start + length]).strip()) and label in whole_labels:
                before = _split_label("-".join(parts[:start]), whole_labels)
                after = _split_label("-".join(parts[start + length :]), whole_labels)
                return *before, label, *after
    return ("-".join(parts),) if any(parts) else ()


def _extract_fixations(
    records: GazepointRecords, segment: pd.Series, is_fixation_table: bool
) -> VendorFixations | None:
    """Return the fixations of Gazepoint's filter, if the records have its fields."""
    rows = records.rows.assign(segment=segment, row_index=records.rows.index)
    required_fields = ["FPOGX", "FPOGY", "FPOGD" if is_fixation_table else "FPOGV"]
    if missing := [name for name in required_fields if name not in rows]:
        if not is_fixation_table:
            return None
        raise GazescoreError(
            f"this table of the vendor's fixations has no {missing[0]} column; export it with one",
            parameter=missing[0],
            path=records.path,
        )
    is_fixating = rows.get("FPOGV", pd.Series(1, rows.index)) == 1
    steps_s = rows["TIME"].diff()
    if is_fixation_table:
        fixation_ids = rows["row_index"]
        steps_s /= rows["CNT"].diff() if "CNT" in rows else np.nan
    else:
        fixation_ids = rows["FPOGID"] if "FPOGID" in rows else (~is_fixating).cumsum()
    groups = rows[is_fixating].groupby(
        [segment.rename(None), fixation_ids.rename(None)], sort=False
    )
    last = groups.last(numeric_only=True)
    start_s = last["TIME"] - last["FPOGD"] if "FPOGD" in last else groups["TIME"].first()
    return VendorFixations(
        segment=last["segment"].to_numpy(),
        start_s=start_s.to_numpy(),
        last_s=last["TIME"].to_numpy(),
        last_index=last["row_index"].to_numpy(),
        x=last["FPOGX"].to_numpy(),
        y=last["FPOGY"].to_numpy(),
        interval_s=compute_median_interval_s(steps_s),
    )
