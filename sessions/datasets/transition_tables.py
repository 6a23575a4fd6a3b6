"""The table of transitions between AOIs, of a study or of gaze files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

import pandas as pd

from fixation.measures.base import ItemGaze
from fixation.measures.quality import is_coverage_insufficient, measure_quality
from fixation.measures.scanpath import TransitionCounts, count_transitions
from fixation.measures.viewing import Viewing
from gazescore_core.identifiers import unify_spellings
from gazescore_core.tables.reader import TableSource
from sessions.datasets.columns import (
    DatasetOptions,
    are_visits_countable,
    check_counted_aois,
    log_names,
)
from sessions.datasets.corrections import apply_corrections
from sessions.datasets.export_discovery import assign_persons
from sessions.datasets.export_reader import ExportReader, build_export_viewings
from sessions.datasets.session_answers import list_answer_rows
from sessions.datasets.session_selection import SessionSelection
from sessions.datasets.session_viewings import build_viewings
from sessions.study.aoi_table import read_aois
from sessions.study.item_table import LAYOUT_AOIS

_COLUMNS = ["person", "item", "from", "to", "count"]


def build_study_transitions(
    study: Path, aois: TableSource | None, options: DatasetOptions
) -> pd.DataFrame:
    """Return `_COLUMNS`, with the persons and items named and excluded as in the dataset."""
    user_aois = read_aois(aois) if aois else []
    rows, aoi_names = [], set[str]()
    for person, session in SessionSelection(study).iterate_sessions(options.iterate_with_progress):
        viewings_by_step = build_viewings(session, options.pipeline, user_aois)
        for row in list_answer_rows(session, person):
            step = cast(int, row["step"])
            viewings, visits, counts = (
                viewings_by_step[step],
                session.state.records[step].visits,
                None,
            )
            aoi_names.update(_list_aoi_names(viewings))
            if are_visits_countable(visits, row["status"], options.pipeline):
                counts = _count_if_covered(viewings, options.counted_aois or LAYOUT_AOIS)
            rows.append(row | {"counts": counts, "is_shown": bool(viewings)})
    check_counted_aois(options.counted_aois, sorted(aoi_names))
    table = pd.DataFrame(rows)
    table["item"] = unify_spellings(table["item"]).astype("str")
    if options.corrections:
        table = apply_corrections(table, options.corrections)
    return _tabulate_counts(table.loc[table["is_shown"], ["person", "item", "counts"]].to_numpy())


def build_file_transitions(
    paths: Sequence[Path], reader: ExportReader, options: DatasetOptions
) -> pd.DataFrame:
    """Return `_COLUMNS` for all the time that each item was shown. A file names its person."""
    rows, aoi_names = [], set[str]()
    for person, path in options.iterate_with_progress([*assign_persons(paths).items()], "Reading"):
        recording = reader.read_recording(path)
        recording.require_one_person()
        intervals = reader.find_intervals(person, recording)
        viewings = build_export_viewings(intervals, reader.aois, reader.pipeline)
        aoi_names.update(_list_aoi_names(viewings))
        viewings_by_item: dict[str, list[Viewing]] = {}
        for interval, viewing in zip(intervals, viewings, strict=True):
            viewings_by_item.setdefault(interval.item, []).append(viewing)
        rows += [
            (person, item, _count_if_covered(item_viewings, options.counted_aois))
            for item, item_viewings in viewings_by_item.items()
        ]
    check_counted_aois(options.counted_aois, sorted(aoi_names))
    reader.aois.log_unknown_pages()
    return _tabulate_counts(rows)


def _list_aoi_names(viewings: Iterable[Viewing]) -> list[str]:
    return [
        name
        for viewing in viewings
        if viewing.track
        for name in (*(aoi.name for aoi in viewing.aois or ()), *viewing.track.samples.label_masks)
    ]


def _count_if_covered(
    viewings: Sequence[Viewing], counted_aois: Sequence[str]
) -> TransitionCounts | None:
    if is_coverage_insufficient(measure_quality(viewings)):
        return None
    return count_transitions(ItemGaze(viewings, counted_aois))


def _tabulate_counts(rows: Iterable[tuple[str, str, TransitionCounts | None]]) -> pd.DataFrame:
    """Return a row for each pair of AOIs with a transition, and warn of items without counts."""
    records, omitted = [], []
    for person, item, counts in rows:
        if counts is None:
            omitted.append(f"{person} {item}")
        else:
            records += [(person, item, *pair, count) for pair, count in sorted(counts.items())]
    log_names("Left out, for lack of reliable gaze or of AOIs", omitted)
    return pd.DataFrame(records, columns=_COLUMNS).astype({"count": int})
