"""Join a study's answers, response times and fixation counts into one long table."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fixation.measures.viewing import Viewing
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import unify_spellings
from gazescore_core.tables.reader import TableSource
from sessions.answers.response_times import DEFAULT_LIMIT_S, TIME_RULES, compute_item_times
from sessions.datasets.alignment_summaries import summarize_alignment
from sessions.datasets.answer_scores import apply_answer_scores, log_missing_scores
from sessions.datasets.columns import (
    FILE_MISSING,
    FILE_UNREADABLE,
    DatasetOptions,
    are_visits_countable,
    finalize_dataset,
    log_names,
    measure_gaze,
)
from sessions.datasets.corrections import apply_corrections
from sessions.datasets.item_versions import (
    find_key_conflicts,
    log_item_changes,
    number_item_versions,
)
from sessions.datasets.questionnaire import build_questionnaire_columns, list_questionnaire_answers
from sessions.datasets.recording_setups import count_exclusions, describe_session
from sessions.datasets.session_answers import compute_correctness, list_answer_rows, score_answers
from sessions.datasets.session_selection import SessionSelection
from sessions.datasets.session_viewings import build_viewings
from sessions.rendering.steps import TIMED_KINDS
from sessions.storage.session_store import (
    StoredSession,
)
from sessions.storage.setups import get_setup, number_setups
from sessions.study.aoi_table import (
    describe_passage_aois,
    find_unknown_pages,
    read_aois,
)
from sessions.study.item_table import LAYOUT_AOIS

logger = logging.getLogger(__name__)


def build_session_dataset(
    study: Path, aois: TableSource | None, scores: TableSource | None, options: DatasetOptions
) -> pd.DataFrame:
    """Return the dataset. Its `attrs` have the persons' sessions, alignments and read errors."""
    user_aois = read_aois(aois) if aois else []
    selection = SessionSelection(study)
    rows, events, setups, item_ids, alignments, questionnaires = [], [], {}, {}, {}, {}
    recording_setups = {}
    for person, session in selection.iterate_sessions(options.iterate_with_progress):
        name, steps = session.directory.name, session.manifest.steps
        viewings_by_step = build_viewings(session, options.pipeline, user_aois)
        rows += _measure_session(session, person, viewings_by_step, options)
        events += _list_choice_events(session, person)
        recording_setups[name] = describe_session(session, options.pipeline).to_json()
        questionnaires[name] = list_questionnaire_answers(session)
        setups[name], item_ids[name] = get_setup(session.manifest), {step.item for step in steps}
        alignments[name] = summarize_alignment(
            {
                step.item: part
                for step, part in zip(steps, viewings_by_step, strict=True)
                if step.item
            },
            session.manifest.size_px,
        )
    table = pd.DataFrame(rows)
    if unknown_pages := find_unknown_pages(user_aois, [*table["item"], *table["passage"]]):
        log_names(f"{aois} has AOIs on pages that are no scored item or passage", unknown_pages)
    if "reading_s" in table:
        for message in describe_passage_aois(
            user_aois, table["passage"][table["reading_s"].notna()]
        ):
            logger.warning("%s.", message)
    table = _add_answer_times(table, pd.DataFrame(events, columns=["person", "item", "time_s"]))
    for name in "item", "variant", "block", "passage", "condition":
        table[name] = unify_spellings(table[name]).astype("str")
    table["key_conflict"] = find_key_conflicts(table, selection.edits)
    uncorrected = table
    if options.corrections:
        table = apply_corrections(table, options.corrections)
    exclusions = count_exclusions(uncorrected, table)
    if conflicts := [message for message in table["key_conflict"].unique() if message]:
        raise GazescoreError.combine(conflicts)
    table = _add_scores(table, scores)
    table["item_version"] = number_item_versions(table)
    table["setup"] = number_setups(table, setups)
    log_item_changes(table, item_ids)
    sessions = table.drop_duplicates("session").set_index("person")["session"]
    sources = {person: str(study / "data" / name) for person, name in sessions.items()}
    item_columns = pd.DataFrame(
        [item.attributes for item in table["source"]], table.index, dtype="str"
    )
    person_columns = build_questionnaire_columns(
        table["session"], questionnaires, options.kept_columns
    )
    table = finalize_dataset(table, options, "sessions", [item_columns, person_columns])
    table.attrs |= {
        "sources": sources,
        "alignments": {person: alignments[name] for person, name in sessions.items()},
        "unreadable_sessions": selection.unreadable,
        "recording_setups": {person: recording_setups[name] for person, name in sessions.items()},
        "exclusions": exclusions,
    }
    return table


def _add_scores(table: pd.DataFrame, rater_scores: TableSource | None) -> pd.DataFrame:
    """Return `table` with `correct` and, unless they would only repeat it, `score,max_score`."""
    table = table.join(score_answers(table))
    if rater_scores:
        table["score"] = apply_answer_scores(table, rater_scores)
    log_missing_scores(table)
    table["correct"] = compute_correctness(table)
    has_points = rater_scores or any(
        item.max_score != 1 or item.has_partial_credit or not item.key for item in table["source"]
    )
    return table if has_points else table.drop(columns=["score", "max_score"])


def _measure_session(
    session: StoredSession,
    person: str,
    viewings_by_step: Sequence[Sequence[Viewing]],
    options: DatasetOptions,
) -> list[dict[str, Any]]:
    """Return a row for each item of the test, with its answer and its gaze measures."""
    rows: list[dict[str, Any]] = list_answer_rows(session, person)
    for row in rows:
        row["recording_problem"] = ""
        if not (visits := session.state.records[row["step"]].visits):
            continue
        viewings = viewings_by_step[row["step"]]
        is_validated = all(visit.calibration.has_passed for visit in visits)
        is_countable = are_visits_countable(visits, row["status"], options.pipeline)
        counted_aois = options.counted_aois or LAYOUT_AOIS
        row |= measure_gaze(viewings, counted_aois, is_countable=is_countable)
        errors_deg = (visit.calibration.accuracy_deg for visit in visits)
        row["accuracy_deg"] = max((deg for deg in errors_deg if deg is not None), default=np.nan)
        row["validated"] = int(is_validated)
        for visit, viewing in zip(visits, viewings, strict=True):
            if viewing.track is None:
                has_log = session.get_gaze_log_path(visit.run).exists()
                row["recording_problem"] = FILE_UNREADABLE if has_log else FILE_MISSING
    if not options.pipeline.aligns and any(row.get("validated") == 0 for row in rows):
        logger.warning(
            "%s continued after a failed validation or drift check; those items have no counts.",
            session.directory.name,
        )
    return rows


def _list_choice_events(session: StoredSession, person: str) -> list[tuple[str, str, float]]:
    """Return each choice's person, item and time, on a clock that runs only during visits."""
    state, events, elapsed_s = session.state, [], 0.0
    visits = [
        (visit, step)
        for step, record in zip(state.steps, state.records, strict=True)
        for visit in record.visits
        if step.kind in TIMED_KINDS
    ]
    for visit, step in sorted(visits, key=lambda pair: (pair[0].run, pair[0].start_s)):
        for time_s in visit.input_times_s if step.item and not step.is_practice else ():
            events.append((person, step.item, elapsed_s + time_s - visit.start_s))
        elapsed_s += visit.end_s - visit.start_s
    return events


def _add_answer_times(table: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with rt_RULE for each of `TIME_RULES`. A block serves as a cluster."""
    order = table.sort_values("position")[["person", "block", "item"]]
    for rule in TIME_RULES if len(events) else ():
        times = compute_item_times(events, order.rename(columns={"block": "cluster"}), rule)
        if removed_count := (times["removed"] == "limit").sum():
            logger.info(
                "rt_%s is empty in %d row(s) for being over %g s.",
                rule,
                removed_count,
                DEFAULT_LIMIT_S,
            )
        times = times[["person", "item", "rt"]].rename(columns={"rt": f"rt_{rule}"})
        table = table.merge(times, how="left", on=["person", "item"])
    return table
