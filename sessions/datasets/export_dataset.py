"""Build the dataset from recordings made with other software, and a table of answers."""

import logging
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fixation.measures.viewing import Viewing
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import normalize_identifier, normalize_item_id, unify_spellings
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.reader import TableSource
from sessions.answers.score_reader import extract_scores, read_score_sheet
from sessions.datasets.alignment_summaries import summarize_alignment
from sessions.datasets.columns import (
    FILE_UNREADABLE,
    DatasetOptions,
    finalize_dataset,
    format_distinct_names,
    log_names,
    measure_gaze,
)
from sessions.datasets.corrections import apply_corrections, read_excluded_persons
from sessions.datasets.export_discovery import assign_persons
from sessions.datasets.export_reader import ExportReader, build_export_viewings, limit_viewings
from sessions.datasets.item_intervals import ItemInterval
from sessions.datasets.recording_setups import count_exclusions, describe_recording

RT_SOURCES = {"sheet": "from the sheet of answers", "recording": "the time that an item was shown"}
_MAX_RT_EXCESS_S = 0.5  # over the time shown
_MIN_SHOWN_S = 0.3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportInputs:
    """Gaze files and their answers. `rt_source` is one of `RT_SOURCES`, or None for the default."""

    paths: Sequence[Path]
    reader: ExportReader
    answers: TableSource
    key: TableSource | None
    rt_source: str | None
    read_options: ReadOptions


def build_export_dataset(inputs: ExportInputs, options: DatasetOptions) -> pd.DataFrame:
    """Return the dataset. Its `attrs` have each person's gaze file and alignment."""
    if inputs.rt_source not in (None, *RT_SOURCES):
        raise GazescoreError(
            f'rt "{inputs.rt_source}" is not one of {", ".join(RT_SOURCES)}',
            parameter="rt",
            value=inputs.rt_source,
        )
    answers, all_paths = _read_answers_and_paths(inputs, options)
    rt_source = inputs.rt_source or ("sheet" if "rt" in answers else "recording")
    if rt_source == "sheet" and "rt" not in answers:
        raise GazescoreError(
            f"the table has no column rt; give {format_argument('rt', 'recording')}",
            parameter="rt",
            value=rt_source,
            path=str(inputs.answers),
        )
    logger.info("rt is %s.", RT_SOURCES[rt_source])
    persons = list(dict.fromkeys([*answers["person"], *all_paths]))
    items_by_key = {normalize_item_id(item): item for item in answers["item"].unique()}
    answers = answers.set_index(["person", "item"])
    rts_s = answers["rt"].dropna().to_dict() if rt_source == "sheet" else {}

    excluded = read_excluded_persons(options.corrections) if options.corrections else set()
    included = [person for person in persons if normalize_identifier(person) not in excluded]
    paths = {person: path for person, path in all_paths.items() if person in included}
    gaze, unreadable_persons, alignments, setups = _measure_recordings(
        paths, items_by_key, rts_s, inputs, options
    )
    respondents = set(answers.index.unique("person"))
    log_names("Persons with answers but no recording", (p for p in included if p not in paths))
    log_names("Persons with a recording but no answers", (p for p in paths if p not in respondents))

    index = pd.MultiIndex.from_product([persons, items_by_key.values()], names=gaze.index.names)
    table = answers.rename(columns={"score": "correct"}).reindex(index).join(gaze).copy()
    conditions = [table["correct"].notna(), table["shown_s"].notna()]
    status = np.select(conditions, ["answered", "unscored"], "not_reached")
    table = table.assign(status=status).reset_index()
    _log_inconsistent_rows(table)
    if rt_source == "recording":
        table["rt"] = table["shown_s"].where(table["shown_s"] >= _MIN_SHOWN_S)
    table["rt_source"] = rt_source
    is_unreadable = table["person"].isin(unreadable_persons)
    table["recording_problem"] = np.where(is_unreadable, FILE_UNREADABLE, "")
    uncorrected = table
    if options.corrections:
        table = apply_corrections(table, options.corrections, applies_renames=False)
    exclusions = count_exclusions(uncorrected, table)
    if table["position_kind"].nunique() > 1:
        log_names(
            "Persons with only filtered positions, whom `fit` will not mix with the others",
            table["person"][table["position_kind"] == "filtered"],
        )
    table = finalize_dataset(table, options, "exports")
    table.attrs["sources"] = {person: str(path) for person, path in paths.items()}
    table.attrs |= {"alignments": alignments, "recording_setups": setups, "exclusions": exclusions}
    return table


def _read_answers_and_paths(
    inputs: ExportInputs, options: DatasetOptions
) -> tuple[pd.DataFrame, dict[str, Path]]:
    """Return the answers and each person's file, with corrected ids in one spelling each."""
    paths = assign_persons(inputs.paths, options.participants)
    answers = extract_scores(
        read_score_sheet(inputs.answers, persons=paths),
        inputs.key,
        inputs.reader.iterate_item_names(paths.values()),
        None if inputs.rt_source == "recording" else inputs.read_options,
    )
    is_invalid = answers["score"].notna() & ~answers["score"].isin([0, 1])
    if is_invalid.any():
        row, score, item = next(answers.loc[is_invalid, ["score", "item"]].itertuples(name=None))
        raise GazescoreError(
            f"the score {score:g} on {item} is not 0, 1 or empty; if these are choices, give "
            f"their key with {format_argument('key')}",
            value=score,
            path=str(inputs.answers),
            row=row,
        )
    # The files' persons are appended as rows, so that the same renames apply to them.
    rows = pd.concat(
        [answers, pd.DataFrame({"person": list(paths), "item": ""})], ignore_index=True
    )
    if options.corrections:
        rows = apply_corrections(rows, options.corrections, applies_other_actions=False)
    respondents = unify_spellings(rows["person"][: len(answers)]).cat.categories
    rows["person"] = unify_spellings(rows["person"], respondents).astype("str")
    rows["item"] = unify_spellings(rows["item"], normalize=normalize_item_id).astype("str")
    answers, recorded_persons = rows[: len(answers)], rows["person"][len(answers) :]
    if not recorded_persons.isin(answers["person"]).any():
        raise GazescoreError(
            f"no person of {inputs.answers} ({format_distinct_names(answers['person'])}) is named "
            f"like a recording ({format_distinct_names(paths)}); match them in a table of "
            f"person,file, given as {format_argument('participants')}",
            parameter="answers",
        )
    return answers, dict(zip(recorded_persons, paths.values(), strict=True))


def _measure_recordings(
    paths: Mapping[str, Path],
    items_by_key: Mapping[str, str],
    rts_s: Mapping[Hashable, float],
    inputs: ExportInputs,
    options: DatasetOptions,
) -> tuple[pd.DataFrame, list[str], dict[str, str], dict[str, str]]:
    """Return the measures by person and item, the unreadable persons, alignments and setups."""
    reader, rows, errors_by_person, unmatched_persons = inputs.reader, [], {}, []
    shown_by_key: dict[str, str] = {}
    alignments: dict[str, str] = {}
    setups: dict[str, str] = {}
    for person in options.iterate_with_progress(list(paths), "Reading recordings"):
        try:
            recording = reader.read_recording(paths[person])
        except GazescoreError as error:
            errors_by_person[person] = error
            continue
        if recording.is_in_degrees or recording.is_fixation_table:
            raise GazescoreError(
                "the file has no samples on a screen; export it with samples, as in *_all_gaze.csv",
                path=recording.path,
            )
        recording.require_one_person()
        setup = describe_recording(recording, reader.pipeline, reader.aois.screen_px)
        setups[person] = setup.to_json()
        intervals = reader.find_intervals(person, recording, list(items_by_key.values()))
        shown_by_key |= {normalize_item_id(shown.item): shown.item for shown in intervals}
        viewings = build_export_viewings(intervals, reader.aois, reader.pipeline)
        if not (viewings_by_item := _group_by_item(intervals, viewings, items_by_key)):
            unmatched_persons.append(person)
        if reader.aois.is_table:
            size_deg = reader.pipeline.get_scale_deg(recording)
            alignments[person] = summarize_alignment(viewings_by_item, size_deg)
        for position, (item, viewings) in enumerate(viewings_by_item.items(), 1):
            shown_s = sum(viewing.duration_s for viewing in viewings)
            viewings = limit_viewings(viewings, rts_s.get((person, item), math.inf))
            row = measure_gaze(viewings, options.counted_aois, is_countable=shown_s >= _MIN_SHOWN_S)
            row |= {"person": person, "item": item, "position": position, "shown_s": shown_s}
            rows.append(row | {"position_kind": recording.position_kind})
    if errors_by_person and len(errors_by_person) == len(paths):
        raise next(iter(errors_by_person.values()))
    if not rows:
        raise GazescoreError(
            f"no item of {inputs.answers} ({format_distinct_names(items_by_key.values())}) is "
            f"named like one in the recordings ({format_distinct_names(shown_by_key.values())}); "
            "give them the same names",
            parameter="answers",
        )
    for read_error in errors_by_person.values():
        logger.warning("Its person keeps their answers but has no counts: %s.", read_error)
    log_names("Persons in whose recording none of the items was found", unmatched_persons)
    if (listed := reader.item_locator.table) is not None:
        is_recorded = listed["person_key"].isin(["", *map(normalize_identifier, paths)])
        log_names("Persons with item intervals but no recording", listed["person"][~is_recorded])
    unshown_items = (item for key, item in items_by_key.items() if key not in shown_by_key)
    log_names("Items with answers but in no recording", unshown_items)
    unanswered_items = (item for key, item in shown_by_key.items() if key not in items_by_key)
    log_names("Left out, as shown but not in the answers", unanswered_items)
    reader.aois.log_unknown_pages()
    gaze = pd.DataFrame(rows).set_index(["person", "item"])
    return (
        _complete_counts(gaze, reader.aois.uses_labels),
        list(errors_by_person),
        alignments,
        setups,
    )


def _group_by_item(
    intervals: Iterable[ItemInterval], viewings: Iterable[Viewing], items_by_key: Mapping[str, str]
) -> dict[str, list[Viewing]]:
    """Return the viewings of each of the answers' items that was shown, in the order shown."""
    viewings_by_item: dict[str, list[Viewing]] = {}
    first_names: dict[str, str] = {}
    for interval, viewing in zip(intervals, viewings, strict=True):
        if item := items_by_key.get(normalize_item_id(interval.item)):
            viewings_by_item.setdefault(item, []).append(viewing)
            name = first_names.setdefault(item, interval.item)
            if name.casefold() != interval.item.casefold():
                raise GazescoreError(
                    f"the file has both {name} and {interval.item}, which could each be {item}; "
                    f"give {format_argument('items')} a table of intervals with their media",
                    parameter="items",
                    path=interval.segment.recording.path,
                )
    return viewings_by_item


def _complete_counts(gaze: pd.DataFrame, uses_labels: bool) -> pd.DataFrame:
    """Return `gaze` with 0 for each label that only other persons have on an item."""
    gaze = gaze.reindex(columns=gaze.columns.union(["fixations"], sort=False))
    is_reliable = gaze["is_reliable"]
    if uses_labels:
        totals = gaze.filter(regex="^(fixations|dwell_s|visits)")
        has_label = totals.notna().groupby("item").transform("any")
        is_zero = totals.isna() & has_label & is_reliable.to_numpy()[:, None]
        gaze = gaze.fillna(totals.mask(is_zero, 0))
    uncounted = gaze.index[is_reliable & gaze["fixations"].isna()]
    log_names("Items with no AOI to count, and so no counts", uncounted.get_level_values("item"))
    return gaze


def _log_inconsistent_rows(table: pd.DataFrame) -> None:
    """Warn about the rows in which the answers and the recording disagree."""
    labels, is_shown = table["person"] + " " + table["item"], table["shown_s"].notna()
    is_unshown = table["correct"].notna() & ~is_shown
    for column in "person", "item":  # those without any recording have been reported
        is_unshown &= is_shown.groupby(table[column]).transform("any")
    log_names("Answered, but not in the person's recording", labels[is_unshown])
    is_rt_too_long = table["shown_s"] + _MAX_RT_EXCESS_S < table.get("rt", math.nan)
    for description, is_affected in (
        ("The sheet's rt is longer than the item was shown", is_rt_too_long),
        (
            f"Shown for under {_MIN_SHOWN_S} s, and so not measured; check how items are marked",
            table["shown_s"] < _MIN_SHOWN_S,
        ),
    ):
        if is_affected.any():
            logger.warning("%s: %s.", description, format_distinct_names(labels[is_affected]))
