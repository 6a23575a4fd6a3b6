"""A session's scenes for the replay, named and scored as in the dataset."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gazescore.reports.replay.page_changes import list_page_changes
from gazescore.reports.replay.serialization import ReplayScene
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import find_identifier
from gazescore_core.tables.reader import TableSource
from sessions.datasets.answer_scores import ANSWER_SCORES_NAME, apply_answer_scores
from sessions.datasets.corrections import apply_corrections
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.page_readings import list_fixated_words
from sessions.datasets.session_answers import compute_score, list_answer_rows, score_answers
from sessions.datasets.session_viewings import build_viewings
from sessions.datasets.shown_pages import ShownPage
from sessions.datasets.study_edits import StudyEdits
from sessions.item_types.registry import is_typed
from sessions.rendering.steps import find_item_step
from sessions.storage.session_store import (
    MANIFEST_FILE_NAME,
    StoredSession,
    assign_person_ids,
    list_session_directories,
    read_manifests,
    read_session,
)
from sessions.study.aoi_table import read_aois
from sessions.study.item_table import LAYOUT_AOIS
from sessions.study.loader import read_counted_aois
from sessions.study.study_files import find_table

_TITLES = {
    "reading": "Passage {step.passage}",
    "question": "Questionnaire {step.question}",
    "fixation_cross": "Fixation cross before {item_id}",
    "confidence": "Confidence in {item_id}",
    "feedback": "Feedback on {item_id}",
    "review": "Review {step.block_name}",
}


@dataclass(frozen=True)
class SessionScenes:
    person: str
    scenes: list[ReplayScene]
    counted_aois: list[str]
    size_px: tuple[int, int]


def find_session_directory(path: Path, corrections: TableSource | None) -> Path:
    """Return `path`, or if it does not exist in a study's data, the session of that person's id."""
    study = path.resolve().parent.parent
    if path.exists() or not (ids := assign_person_ids(read_manifests(study))):
        return path
    rows = pd.DataFrame({"person": ids.values(), "item": "", "directory": ids.keys()})
    if corrections := corrections or find_table(study, "corrections"):
        rows = apply_corrections(rows, corrections, applies_other_actions=False, is_partial=True)
    person = find_identifier(path.name, rows["person"])
    return path if person is None else rows.loc[rows["person"] == person, "directory"].iloc[0]


def read_session_scenes(
    directory: Path,
    pipeline: FixationPipeline,
    aois: TableSource | None,
    corrections: TableSource | None,
) -> SessionScenes:
    """Return a scene per visit of a page, in the order of presentation."""
    study = directory.resolve().parent.parent
    session = StudyEdits(study).apply(_read_session(directory))
    person = session.manifest.participant
    if find_identifier(person, [directory.resolve().name]) is None:
        person = assign_person_ids(read_manifests(study)).get(directory.resolve(), person)
    rows = pd.DataFrame(list_answer_rows(session, person))
    if corrections := corrections or find_table(study, "corrections"):
        rows = apply_corrections(rows, corrections, is_partial=True)
    rows = rows.join(score_answers(rows))
    if scores := find_table(study, ANSWER_SCORES_NAME):
        rows["score"] = apply_answer_scores(rows, scores, is_partial=True)
    rows = rows.set_index("step")
    aois = aois or find_table(study, "aois")
    viewings_by_step = build_viewings(session, pipeline, read_aois(aois) if aois else [])

    scenes, rows_by_step, changes = {}, rows.to_dict("index"), list_page_changes(session)
    for index, step in enumerate(session.manifest.steps):
        record, row = session.state.records[index], rows_by_step.get(index)
        title, note = _format_title(session, index, rows_by_step) if record.visits else "", ""
        if step.kind not in ("reading", "item"):
            note = "it is no item"
        elif step.item and not step.is_practice and row is None:
            note = "a correction excludes it"
        elif not (pipeline.aligns or all(visit.calibration.has_passed for visit in record.visits)):
            note = "a validation or drift check had failed"
        elif session.state.get_status(index) == "interrupted":
            note = "it was interrupted"
        words = []
        if record.visits and step.kind in ("reading", "item"):
            shown = ShownPage(person, step.item, session, index, viewings_by_step[index])
            words = list_fixated_words(shown)
        for visit_number, (visit, viewing) in enumerate(
            zip(record.visits, viewings_by_step[index], strict=True), 1
        ):
            scenes[visit.run, visit.start_s] = ReplayScene(
                title + (f", visit {visit_number}" if len(record.visits) > 1 else ""),
                viewing,
                viewings_by_step[index],
                session.get_image_path(step.page),
                note,
                changes=changes[visit.run, visit.start_s],
                item=step.item if row is None else row["item"],
                words=words[visit_number - 1] if words else (),
            )
    return SessionScenes(
        rows["person"].iloc[0] if len(rows) else person,
        [scenes[onset] for onset in sorted(scenes)],
        read_counted_aois(study) or list(LAYOUT_AOIS),
        session.manifest.size_px,
    )


def _format_title(
    session: StoredSession, index: int, rows_by_step: Mapping[Hashable, Mapping[Hashable, Any]]
) -> str:
    """Return the title of a step. An item is named and scored as its row in the dataset is."""
    steps, record = session.manifest.steps, session.state.records[index]
    step, item_index = steps[index], find_item_step(steps, index)
    row = rows_by_step.get(item_index)
    item_id = steps[item_index].item if row is None else row["item"]
    if step.kind != "item":
        return _TITLES[step.kind].format(step=step, item_id=item_id).strip()
    details = [session.state.get_status(index).replace("_", " ")]
    if answer := record.final_answer:
        item = next(item for item in session.manifest.items if item.id == step.item)
        score = compute_score(item, answer, "answered") if row is None else row["score"]
        details.append(f'"{answer[:30]}"' if is_typed(item.type) else ";".join(answer))
        if score in (0, item.max_score):
            details.append("correct" if score else "incorrect")
        elif score > 0:
            details.append(f"{score:g} of {item.max_score:g} points")
    return f"{'Practice' if step.is_practice else 'Item'} {item_id} ({', '.join(details)})"


def _read_session(directory: Path) -> StoredSession:
    if not (directory / MANIFEST_FILE_NAME).exists():
        example = next(iter(list_session_directories(directory)), Path("my-study", "data", "P001"))
        raise GazescoreError(
            f"is not a session; give a gaze file, or a directory like {example}", path=directory
        )
    session = read_session(directory)
    if not any(record.visits for record in session.state.records):
        raise GazescoreError(
            "ended before its first item; give its gaze.csv to see the gaze", path=directory
        )
    return session
