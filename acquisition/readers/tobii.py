"""Read the data exports of Tobii Pro Lab, from screen-based trackers."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from acquisition.readers.base import Fallbacks, GazeFile
from acquisition.readers.sample_order import (
    OrderColumns,
    drop_untimed_rows,
    get_media,
    number_segments,
    sort_by_time,
)
from acquisition.readers.tobii_columns import (
    AOI_PREFIX,
    CLOCK_COLUMNS,
    find_header,
    parse_unit,
    read_export_table,
)
from acquisition.recording import (
    EYES,
    GazeRecording,
    Part,
    Positions,
    ScreenGeometry,
    VendorFixations,
    average_eyes,
    compute_median_interval_s,
    create_events,
    create_eye_columns,
    create_point_events,
    create_samples,
)
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.reader import Table

_COLUMN_PATTERN = (
    r"\w+_timestamp|sensor|event(_value)?|(participant|recording)_name|recording_resolution_\w+"
    r"|presented_(stimulus|media)_name|validity_\w+|gaze_point_\w*[xy]_(px|mm)|eye_position_\w+_z"
    r"|mouse_position_._px"
)
_COLUMN_PATTERNS_BY_PART: dict[Part, str] = {
    "pupils": "pupil_diameter_(left|right)",
    "vendor_fixations": "eye_movement_type(_index)?|fixation_point_._px",
    "aoi_labels": rf"eye_movement_type|{AOI_PREFIX}\d+",
}
_ORDER_COLUMNS = OrderColumns("time_s", media=("medium", "participant_name", "recording_name"))
_MIN_INTERVAL_US = 200  # 5000 Hz; a smaller step between samples is in milliseconds
_MAX_CLOCK_DIFFERENCE_S = 0.005
_DEFAULT_SCREEN_CM = 53.1, 29.9
_SCREEN_RANGE_CM, _DISTANCE_RANGE_CM = (5, 1000), (20, 200)
_MIN_SCALE_DISTANCE_PX = 100  # from the origin, so that rounding does not distort the scale

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Display:
    """The screen. `extent` is its width and height in `unit`, which the positions are read in."""

    unit: str
    extent: tuple[float, float]
    size_px: tuple[int, int] | None
    geometry: ScreenGeometry

    def read_positions(self, table: Table, name: str) -> Positions | None:
        """Return the columns `name` in screen fractions, if the table has them."""
        if not all(f"{name}_{axis}_{self.unit}" in table for axis in "xy"):
            return None
        x, y = (
            table.read_numbers(f"{name}_{axis}_{self.unit}").reset_index(drop=True) / length
            for axis, length in zip("xy", self.extent, strict=True)
        )
        return Positions(x, y, x.notna() & y.notna())


class TobiiReader:
    description = "a Tobii Pro Lab data export"

    def can_read(self, file: GazeFile) -> bool:
        return find_header(file) is not None

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        patterns = [_COLUMN_PATTERN, *filter(None, map(_COLUMN_PATTERNS_BY_PART.get, parts))]
        all_rows = read_export_table(
            file, lambda name: bool(re.fullmatch("|".join(patterns), name))
        )
        if "gaze_point_3d_x" in all_rows.headers or "gyro_x" in all_rows.headers:
            raise GazescoreError(
                "this is a recording of Tobii Glasses, whose gaze is not on a screen; give one "
                "from a screen-based tracker",
                path=file.path,
            )
        rows = _list_sample_rows(all_rows)
        table = all_rows.select_rows(rows["row"])
        display = _find_display(table, fallbacks)
        eyes = _read_eyes(table, display)
        best = (
            average_eyes([*eyes.values()]) if eyes else display.read_positions(table, "gaze_point")
        )
        assert best is not None
        segment = number_segments(rows, _ORDER_COLUMNS)
        samples = create_samples(segment, _refine_times(table, rows["time_s"], segment), best)
        if "eyes" in parts:
            samples = samples.assign(**create_eye_columns(eyes))
        pupils = {
            f"{eye}_pupil": table.read_numbers(f"pupil_diameter_{eye}").to_numpy()
            for eye in EYES
            if f"pupil_diameter_{eye}" in table
        }
        has_events = "event" in table
        return GazeRecording(
            file.path,
            samples.assign(**pupils),
            media=get_media(rows, segment, _ORDER_COLUMNS),
            persons=tuple(filter(None, rows["participant_name"].unique())),
            screen_geometry=display.geometry,
            screen_px=display.size_px,
            pupil_unit="mm" if pupils else None,
            markers=_extract_markers(all_rows, rows) if has_events and "markers" in parts else None,
            clicks=_extract_clicks(all_rows, rows, display) if "clicks" in parts else None,
            vendor_fixations=(
                _extract_fixations(table, samples, display) if "vendor_fixations" in parts else None
            ),
            aoi_labels=_extract_aoi_labels(table, rows, best) if "aoi_labels" in parts else None,
        )


def _read_text(table: Table, column: str) -> pd.Series:
    return table.read_labels(column) if column in table else pd.Series("", table.cells.index)


def _list_sample_rows(table: Table) -> pd.DataFrame:
    """Return each gaze sample's `row` in the file, `time_s` and media columns, in time order."""
    validity_columns = [name for eye in EYES if table.has_values(name := f"validity_{eye}")]
    if table.has_values("sensor"):
        is_sample = table.read_text("sensor").str.casefold() == "eye tracker"
    elif validity_columns:
        is_sample = ~table.find_empty_rows(validity_columns)
    else:
        mouse_columns = [name for name in ["mouse_position_x_px"] if name in table]
        is_sample = (_read_text(table, "event") == "") & table.find_empty_rows(mouse_columns)
    clock = table.get_column(CLOCK_COLUMNS)
    timestamps = table.read_numbers(clock)[is_sample]
    unit = parse_unit(table.headers[clock])
    is_in_ms = unit == "ms" or (
        not unit and compute_median_interval_s(timestamps.diff()) < _MIN_INTERVAL_US
    )
    rows = pd.DataFrame(
        {"row": timestamps.index, "time_s": timestamps / (1e3 if is_in_ms else 1e6)}
    )
    rows["medium"] = _read_stimuli(table)[is_sample]
    for name in _ORDER_COLUMNS.media[1:]:
        rows[name] = _read_text(table, name)[is_sample]
    rows = drop_untimed_rows(table.path, rows, ["time_s"])
    return sort_by_time(table.path, rows, _ORDER_COLUMNS)


def _read_stimuli(table: Table) -> pd.Series:
    """Return each row's stimulus, from its column or else from the events that start and end it."""
    for column in "presented_stimulus_name", "presented_media_name":
        if table.has_values(column):
            return table.read_text(column)
    events = _read_text(table, "event")
    names = _read_text(table, "event_value").where(events.str.endswith("StimulusStart"))
    return names.mask(events.str.endswith("StimulusEnd"), "").ffill().fillna("")


def _refine_times(table: Table, time_s: pd.Series, segment: pd.Series) -> pd.Series:
    """Return `time_s`, refined by the tracker's microseconds if it is in whole milliseconds."""
    if "eyetracker_timestamp" not in table or not np.allclose(time_s, time_s.round(3), 0, 1e-7):
        return time_s
    tracker_s = table.read_numbers("eyetracker_timestamp", invalid_as_missing=True).to_numpy() / 1e6
    refined_s = (time_s - tracker_s).groupby(segment).transform("median") + tracker_s
    is_close = (refined_s - time_s).abs() < _MAX_CLOCK_DIFFERENCE_S
    return time_s.mask(is_close.groupby(segment).transform("all"), refined_s.round(6))


def _find_display(table: Table, fallbacks: Fallbacks) -> _Display:
    """Return the screen: in pixels if its resolution is known, and else in millimeters."""
    units = {name[-2:] for name in table.columns if re.fullmatch(r"gaze_point_\w*y_..", name)}
    units &= {name[-2:] for name in table.columns if re.fullmatch(r"gaze_point_\w*x_..", name)}
    if not units:
        raise GazescoreError(
            "the file has no gaze position on the screen; export it with Gaze point 2D and "
            "Recording resolution",
            path=table.path,
        )
    width_px, height_px = (
        _read_median(table, f"recording_resolution_{side}") for side in ("width", "height")
    )
    has_resolution = width_px > 0 and height_px > 0
    size_px = (round(width_px), round(height_px)) if has_resolution else fallbacks.screen_px
    geometry = ScreenGeometry()
    for eye in EYES:
        distance_cm = _read_median(table, f"eye_position_{eye}_z") / 10
        if _DISTANCE_RANGE_CM[0] <= distance_cm <= _DISTANCE_RANGE_CM[1]:
            geometry["distance_cm"] = round(distance_cm, 1)
    if "px" in units and (size_px or "mm" not in units):
        size_px = size_px or fallbacks.require_screen_px(table.path)
        width_cm, height_cm = (round(length * _estimate_pixel_cm(table), 1) for length in size_px)
        if _SCREEN_RANGE_CM[0] <= height_cm and width_cm <= _SCREEN_RANGE_CM[1]:
            geometry.update({"width_cm": width_cm, "height_cm": height_cm})
        return _Display("px", size_px, size_px, geometry)
    width_cm, height_cm = fallbacks.screen_cm or _DEFAULT_SCREEN_CM
    if not fallbacks.screen_cm:
        logger.info(
            "%s has gaze in millimeters and no screen size, so %.1f x %.1f cm is assumed. To "
            "change that, give %s.",
            *(table.path, width_cm, height_cm, format_argument("screen")),
        )
    geometry.update({"width_cm": width_cm, "height_cm": height_cm})
    return _Display("mm", (10 * width_cm, 10 * height_cm), size_px, geometry)


def _read_median(table: Table, column: str) -> float:
    if column not in table:
        return np.nan
    return _subsample_rows(table).read_numbers(column).dropna().median()


def _subsample_rows(table: Table) -> Table:
    """Return about 2000 evenly spaced rows, which suffice to estimate a constant."""
    return table.select_rows(table.cells.index[:: 1 + len(table.cells) // 2000])


def _estimate_pixel_cm(table: Table) -> float:
    """Return a pixel's width from an eye's gaze in both units, or NaN."""
    rows = _subsample_rows(table)
    for eye in EYES:
        if all(f"gaze_point_{eye}_x_{unit}" in rows for unit in ("px", "mm")):
            x_px, x_mm = (rows.read_numbers(f"gaze_point_{eye}_x_{unit}") for unit in ("px", "mm"))
            if len(ratios := (x_mm / x_px)[x_px > _MIN_SCALE_DISTANCE_PX].dropna()):
                return ratios.median() / 10
    return np.nan


def _read_eyes(table: Table, display: _Display) -> dict[str, Positions]:
    eyes = {}
    for eye in EYES:
        if positions := display.read_positions(table, f"gaze_point_{eye}"):
            is_lost = (_read_text(table, f"validity_{eye}").str.casefold() == "invalid").to_numpy()
            eyes[eye] = positions._replace(is_valid=positions.is_valid & ~is_lost)
    return eyes


def _locate_events(event_rows: pd.Index, rows: pd.DataFrame) -> np.ndarray:
    """Return the index of the first sample after each of the file's `event_rows`."""
    return rows["row"].cummax().to_numpy().searchsorted(event_rows)


def _extract_markers(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the events but the mouse's. A stimulus starts with its name; keys are not named."""
    table = table.select_rows(table.cells.index[~table.read_text("event").isin(["", "MouseEvent"])])
    events, values = table.read_text("event"), _read_text(table, "event_value")
    texts = (events + " " + values.mask(events == "KeyboardEvent", "")).str.strip()
    texts = texts.mask(events.str.endswith("StimulusStart") & (values != ""), values)
    texts = texts.mask(events.str.endswith("StimulusEnd"), "StimulusEnd")
    markers = pd.DataFrame({"start_index": _locate_events(texts.index, rows), "text": texts})
    return create_point_events(markers, len(rows))


def _extract_clicks(table: Table, rows: pd.DataFrame, display: _Display) -> pd.DataFrame | None:
    """Return the button presses. A press has its position in its own row or in the next one."""
    if not ("event_value" in table and (mouse := display.read_positions(table, "mouse_position"))):
        return None
    values = table.read_text("event_value").where(_read_text(table, "event") == "MouseEvent")
    buttons = values.map({"Down, Left": "left", "Down, Right": "right"})
    x, y = (axis.bfill(limit=1).ffill().to_numpy() for axis in mouse[:2])
    clicks = pd.DataFrame({"button": buttons, "x": x, "y": y}).dropna()
    clicks.insert(0, "start_index", _locate_events(clicks.index, rows))
    return create_point_events(clicks, len(rows))


def _extract_fixations(
    table: Table, samples: pd.DataFrame, display: _Display
) -> VendorFixations | None:
    if "eye_movement_type" not in table:
        return None
    labels = table.read_text("eye_movement_type").reset_index(drop=True)
    numbers = _read_text(table, "eye_movement_type_index").reset_index(drop=True)
    keys = samples["segment"].astype("str") + " " + numbers
    events = create_events(keys.where(labels == "Fixation"), "key")
    first, last = events["start_index"].to_numpy(), events["stop_index"].to_numpy() - 1
    x, y, _ = display.read_positions(table, "fixation_point") or (samples["x"], samples["y"], None)
    runs = pd.Series(first.searchsorted(samples.index, "right"))[labels == "Fixation"]
    time_s = samples["time_s"].to_numpy()
    centers = pd.DataFrame({"x": x, "y": y}).groupby(runs).mean()
    has_center = centers.notna().all(axis=1).to_numpy()
    first, last, centers = first[has_center], last[has_center], centers[has_center]
    return VendorFixations(
        segment=samples["segment"].to_numpy()[last],
        start_s=time_s[first],
        last_s=time_s[last],
        last_index=last,
        x=centers["x"].to_numpy(),
        y=centers["y"].to_numpy(),
        interval_s=compute_median_interval_s(samples["time_s"].diff()),
    )


def _extract_aoi_labels(table: Table, rows: pd.DataFrame, gaze: Positions) -> pd.DataFrame | None:
    """Return the hits of the columns "AOI hit [STIMULUS - AOI]". Pro Lab tests only fixations."""
    if not (columns := [name for name in table.columns if name.startswith(AOI_PREFIX)]):
        return None
    stimuli = sorted(filter(None, rows["medium"].unique()), key=len, reverse=True)
    prefix = re.compile("|".join([*(f"{re.escape(name)} - " for name in stimuli), ".*? - |"]))
    codes, labels = np.zeros(len(rows), int), list[tuple[str, ...]]([()])
    for column in columns:  # Each distinct combination of hits gets a code.
        name = prefix.sub("", parse_unit(table.headers[column]), count=1)
        is_hit = table.read_text(column).str.startswith("1").to_numpy()
        previous_codes, indices = np.unique(codes[is_hit], return_inverse=True)
        codes[is_hit] = len(labels) + indices
        labels += [(*labels[code], name) for code in previous_codes]
    is_classified = gaze.is_valid.to_numpy()
    if "eye_movement_type" in table:
        is_classified = (table.read_text("eye_movement_type") == "Fixation").to_numpy()
    events = create_events(pd.Series(codes).where(is_classified), "names")
    return events.assign(names=pd.Series([labels[int(k)] for k in events["names"]], dtype=object))
