"""The table of every fixation of a gaze file, and the columns that a study's shares with it."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from acquisition.recording import GazeRecording
from fixation.aois import Mask, join_aoi_names
from fixation.measures.viewing import Viewing
from sessions.datasets.export_discovery import assign_persons
from sessions.datasets.export_reader import ExportReader, build_export_viewings
from sessions.datasets.item_intervals import ItemInterval
from sessions.datasets.sample_tables import log_missing_gaze

ALIGNMENT_COLUMNS = ["raw_x", "raw_y", "alignment"]

logger = logging.getLogger(__name__)


def build_file_fixations(
    recording: GazeRecording, reader: ExportReader, *, is_by_item: bool = False
) -> pd.DataFrame:
    """Return the detector's columns and `aoi`.

    A table of AOIs adds `ALIGNMENT_COLUMNS`. The pages are the segments, unless `is_by_item`: then
    they are the reader's items, which add the column `item`.
    """
    log_missing_gaze(recording)
    pipeline, aois = reader.pipeline, reader.aois
    recording = pipeline.combine_eyes(recording)
    table = pipeline.detect_fixations(recording).assign(aoi="")
    if not (aois.source or is_by_item):
        return table
    segments = pipeline.build_segments(recording, uses_labels=aois.uses_labels, fixations=table)
    if is_by_item:
        (person,) = assign_persons([recording.path])
        intervals = reader.item_locator.find_intervals(person, segments, ())
    else:
        intervals = [ItemInterval(segment.medium, segment, *segment.span_s) for segment in segments]
    located = table.assign(raw_x=table["x"], raw_y=table["y"], alignment="recorded", item="")
    names = ["x", "y", "aoi", *(ALIGNMENT_COLUMNS if aois.is_table else ())]
    if is_by_item:
        names.append("item")
    columns = {name: located[name].to_numpy(copy=True) for name in names}
    viewings = build_export_viewings(intervals, aois, pipeline)
    for interval, viewing in zip(intervals, viewings, strict=True):
        page = viewing if is_by_item else replace(viewing, start_s=-np.inf, end_s=np.inf)
        rows = np.flatnonzero(table["segment"].to_numpy() == interval.segment.number)
        rows = rows[interval.segment.track.fixations.find_interval(page.start_s, page.end_s)]
        values = locate_fixations(page) | {"item": np.array(interval.item)}
        for name, column in columns.items():
            column[rows] = values[name]
    if any(viewing.alignment.status == "unreliable" for viewing in viewings):
        logger.warning(
            "%s has unreliable positions, so its x, y and aoi are empty.", recording.path
        )
    return table.assign(**columns)


def locate_fixations(viewing: Viewing) -> dict[str, np.ndarray]:
    """Return the columns of the viewing's fixations. Unreliable ones have no position or AOI."""
    start_s = end_s = x = y = raw_x = raw_y = np.empty(0)
    masks: dict[str, Mask] = {}
    if track := viewing.track:
        rows, x, y, masks = viewing.select_points(track.fixations)
        start_s, end_s = track.start_s[rows], track.end_s[rows]
        raw_x, raw_y = track.fixations.x[rows], track.fixations.y[rows]
    if viewing.alignment.status == "unreliable":
        x, y, masks = x * np.nan, y * np.nan, {}
    return {
        "start_s": start_s - viewing.start_s, "duration_s": end_s - start_s, "x": x, "y": y,
        "aoi": join_aoi_names(masks, len(x)), "raw_x": raw_x, "raw_y": raw_y,
        "alignment": np.full(len(x), viewing.alignment.status),
    }  # fmt: skip


def concatenate_columns(parts: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Return the columns of all `parts`, which have the same names, end to end."""
    first, *others = parts
    return {name: np.concatenate([first[name], *(part[name] for part in others)]) for name in first}
