"""Find when each item was shown in a recording that is not a session."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from acquisition.recording import GazeRecording
from fixation.timing import TIMESTAMP_TOLERANCE_S
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import (
    format_name_list,
    normalize_identifier,
    normalize_identifiers,
    normalize_item_id,
)
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table
from gazescore_core.tables.sources import TableLike, parse_keyword_or_source
from gazescore_core.tables.time_columns import convert_to_seconds
from sessions.datasets.fixation_pipeline import Segment
from sessions.datasets.marker_intervals import find_marker_intervals, remove_trial_prefix

ITEM_KEYWORDS = ["media", "markers"]
_VARIABLE_PREFIX = "variable:"
_START_COLUMNS = ("start_s", "start", "onset_s", "onset")
_END_COLUMNS = ("end_s", "end", "offset_s", "offset")
_MEDIUM_COLUMNS = ("media", "medium", "media_name")
_MIN_RECORDED_SHARE = 0.02  # of the listed intervals' time; with less, they are on another clock


@dataclass(frozen=True)
class ItemInterval:
    """A time interval within one segment in which `item` was shown."""

    item: str
    segment: Segment
    start_s: float
    end_s: float


def parse_item_source(items: TableLike | None) -> str | TableSource | None:
    """Return the argument `items` as a source for `ItemLocator`."""
    if isinstance(items, str) and items.startswith(_VARIABLE_PREFIX):
        return items
    return parse_keyword_or_source(items, "items", ITEM_KEYWORDS)


class ItemLocator:
    """Finds items by `source`: "media", "markers", "variable:NAME", or a table of intervals."""

    def __init__(self, source: str | TableSource, end_markers: Collection[str] = ()) -> None:
        if end_markers and source != "markers":
            raise GazescoreError(
                f"{format_argument('end_markers')} applies to markers; give "
                f"{format_argument('items', 'markers')} too",
                parameter="end_markers",
                value=end_markers,
            )
        self.source, self._end_markers = source, end_markers
        self.table = _read_interval_table(source) if isinstance(source, TableSource) else None

    def list_names(self, recording: GazeRecording) -> list[str]:
        """Return the names in `recording` that may be items, unless `source` is a table."""
        if self.source != "markers":
            return list(dict.fromkeys(self._name_segments(recording).values()))
        if recording.markers is None:
            return []
        return list(map(remove_trial_prefix, recording.markers["text"].unique()))

    def _name_segments(self, recording: GazeRecording) -> Mapping[int, str]:
        """Return each segment's medium, or its value of the trial variable, where it has one."""
        if self.source == "media":
            return recording.media
        key = normalize_identifier(str(self.source).removeprefix(_VARIABLE_PREFIX))
        names = {
            number: value
            for number, variables in recording.variables.items()
            for name, value in variables.items()
            if value and normalize_identifier(name) == key
        }
        if not names:
            known = dict.fromkeys(name for row in recording.variables.values() for name in row)
            raise GazescoreError(
                f'the file has no trial variable "{key}"; it has: '
                f"{format_name_list(known, 30) or 'none'}",
                parameter="items",
                value=self.source,
                path=recording.path,
            )
        return names

    def find_intervals(
        self, person: str, segments: Sequence[Segment], item_ids: Collection[str]
    ) -> list[ItemInterval]:
        """Return the intervals in the order shown. `item_ids` tell items from other markers."""
        path = segments[0].recording.path
        if self.table is not None:
            rows = self.table[self.table["person_key"].isin(["", normalize_identifier(person)])]
            intervals = list(_iterate_listed_intervals(rows, segments, str(self.source)))
            return sorted(intervals, key=lambda shown: (shown.segment.number, shown.start_s))
        if self.source == "markers":
            # Without a known item among the markers, the caller reports those that there are.
            for ids in item_ids, ():
                if intervals := list(_iterate_marked_intervals(segments, ids, self._end_markers)):
                    return intervals
            raise GazescoreError(
                f"the file has no markers; give another value of {format_argument('items')}",
                parameter="items",
                value=self.source,
                path=path,
            )
        if not (names := self._name_segments(segments[0].recording)):
            raise GazescoreError(
                f"the file names no media; give {format_argument('items', 'markers')}, or a table "
                "of item,start_s,end_s",
                parameter="items",
                value=self.source,
                path=path,
            )
        return [
            ItemInterval(names[segment.number], segment, *segment.span_s)
            for segment in segments
            if segment.number in names
        ]


def _iterate_marked_intervals(
    segments: Sequence[Segment], item_ids: Collection[str], end_markers: Collection[str]
) -> Iterator[ItemInterval]:
    recording = segments[0].recording
    if recording.markers is None:
        return
    offsets = np.cumsum([0, *(len(segment.time_s) for segment in segments)])
    steps_s = [np.diff(segment.time_s, append=segment.span_s[1]) for segment in segments]
    elapsed_s = np.cumsum(np.concatenate([[0], *steps_s]))
    try:
        intervals = find_marker_intervals(recording.markers, elapsed_s, item_ids, end_markers)
    except GazescoreError as error:
        raise error.add_location(recording.path) from None
    for item, start, stop in intervals:
        first_index = np.searchsorted(offsets, start, "right") - 1
        for index in range(first_index, np.searchsorted(offsets, stop)):
            segment = segments[index]
            local_start, local_stop = max(0, start - offsets[index]), stop - offsets[index]
            is_inside = local_stop < len(segment.time_s)
            end_s = segment.time_s[local_stop] if is_inside else segment.span_s[1]
            yield ItemInterval(item, segment, segment.time_s[local_start], end_s)


def _read_interval_table(source: TableSource) -> pd.DataFrame:
    """Return `item,start_s,end_s,person,medium,segment,person_key`, ordered by `start_s`."""
    optional_columns = {"person": PERSON_COLUMNS, "medium": _MEDIUM_COLUMNS, "segment": ["segment"]}
    known_columns = [
        *PERSON_COLUMNS, "item", *_START_COLUMNS, *_END_COLUMNS, *_MEDIUM_COLUMNS, "segment",
    ]  # fmt: skip
    table = read_table(source, known_columns)
    table.require_columns("item")
    table.require_rows()
    start, end = table.get_column(_START_COLUMNS), table.get_column(_END_COLUMNS)
    if not table.find_column(PERSON_COLUMNS):
        table.reject_unknown_columns([*known_columns, "duration", "duration_s"], "person")
    table = table.drop_rows(table.find_empty_rows(["item", start, end]), "with no item and no time")
    rows = pd.DataFrame({"item": table.read_ids("item")})
    for name, column in ("start_s", start), ("end_s", end):
        numbers = table.read_numbers(column)
        rows[name] = convert_to_seconds(numbers, table.headers[column], ReadOptions())
        if (is_missing := rows[name].isna()).any():
            reason = "is missing; give it in seconds, or remove the row"
            table.raise_cell_error(column, is_missing, reason)
    if (is_reversed := rows["start_s"] >= rows["end_s"]).any():
        reason = f"is not after {table.headers[start]}; give both in seconds"
        table.raise_cell_error(end, is_reversed, reason)
    for name, aliases in optional_columns.items():
        rows[name] = table.read_text(column) if (column := table.find_column(aliases)) else ""
    return rows.assign(person_key=normalize_identifiers(rows["person"])).sort_values("start_s")


def _iterate_listed_intervals(
    rows: pd.DataFrame, segments: Sequence[Segment], table_name: str
) -> Iterator[ItemInterval]:
    """Yield the intervals in `rows`, split where they cross from one segment to the next."""
    file_name = segments[0].recording.path.name
    first_s, last_s = np.array([segment.span_s for segment in segments]).T
    media = np.array([normalize_item_id(segment.medium) for segment in segments])
    numbers = np.array([str(segment.number) for segment in segments])
    recorded_s = rows["end_s"].clip(upper=last_s.max()) - rows["start_s"].clip(first_s.min())
    if recorded_s.clip(0).sum() < _MIN_RECORDED_SHARE * (rows["end_s"] - rows["start_s"]).sum():
        raise GazescoreError(
            f"its intervals lie outside {file_name}, whose clock runs from {first_s.min():.1f} to "
            f"{last_s.max():.1f} s; give seconds on that clock",
            path=table_name,
        )
    latest_by_segment: dict[int, ItemInterval] = {}
    columns = rows[["item", "start_s", "end_s", "medium", "segment"]]
    for row, item, start_s, end_s, medium, number in columns.itertuples(name=None):
        is_match = (start_s < last_s) & (first_s < end_s)
        is_match &= (media == normalize_item_id(medium)) | (not medium)
        is_match &= (numbers == number) | (not number)
        parts = [
            ItemInterval(item, segments[k], max(start_s, first_s[k]), min(end_s, last_s[k]))
            for k in np.flatnonzero(is_match).tolist()
        ]
        if any(b.segment.time_s[0] < a.segment.time_s[-1] for a, b in pairwise(parts)):
            raise GazescoreError(
                f"the clock of {file_name} starts again for each medium, so these times fit "
                "several; add a column media or segment",
                path=table_name,
                row=row,
            )
        if parts:  # time outside the recording counts as lost gaze, not as a shorter item
            parts[0] = replace(parts[0], start_s=start_s)
            parts[-1] = replace(parts[-1], end_s=end_s)
        for part in parts:
            previous = latest_by_segment.get(part.segment.number)
            if previous and part.start_s < previous.end_s - TIMESTAMP_TOLERANCE_S:
                raise GazescoreError(
                    f"{item} overlaps {previous.item}; correct the times", path=table_name, row=row
                )
            latest_by_segment[part.segment.number] = part
        yield from parts
