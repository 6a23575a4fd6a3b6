"""The passage pages and items that a study's participants saw, named as in the dataset."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fixation.measures.viewing import Viewing, combine_alignments
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import unify_spellings
from gazescore_core.tables.reader import TableSource
from gazescore_core.tables.sources import select_paths
from sessions.datasets.corrections import apply_corrections
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.session_answers import list_answer_rows
from sessions.datasets.session_selection import SessionSelection
from sessions.datasets.session_viewings import build_viewings
from sessions.rendering.page import Page
from sessions.rendering.steps import Step, list_passage_pages
from sessions.storage.session_state import Visit
from sessions.storage.session_store import StoredSession, read_session
from sessions.study.aoi_table import read_aois


@dataclass(frozen=True)
class ShownPage:
    """One step of a session, with a viewing for each of its visits.

    Attributes:
        item: the item's id after corrections, or the empty string for a page of another kind.
    """

    person: str
    item: str
    session: StoredSession
    step_index: int
    viewings: Sequence[Viewing]

    @property
    def step(self) -> Step:
        return self.session.manifest.steps[self.step_index]

    @property
    def page(self) -> Page:
        return self.session.pages[self.step.page]

    @property
    def visits(self) -> list[Visit]:
        return self.session.state.records[self.step_index].visits

    @property
    def kind(self) -> str:
        """`passage`, `practice`, or else the step's kind."""
        if self.step.kind == "item" and self.step.is_practice:
            return "practice"
        return "passage" if self.step.kind == "reading" else self.step.kind

    @property
    def passage_page(self) -> int | None:
        """The number of a passage's page, from 1."""
        indices = list_passage_pages(self.session.manifest.steps, self.step_index)
        return indices.index(self.step_index) + 1 if indices else None

    @property
    def is_interrupted(self) -> bool:
        return self.session.state.get_status(self.step_index) == "interrupted"

    @property
    def has_reliable_positions(self) -> bool:
        """Whether no viewing is unreliable, or uncorrected after a failed check."""
        return all(
            viewing.alignment.status == "corrected"
            or (viewing.alignment.status == "recorded" and visit.calibration.has_passed)
            for visit, viewing in zip(self.visits, self.viewings, strict=True)
        )

    @property
    def error_deg(self) -> float:
        """The positions' mean error: as alignment estimates it, or else as validated, or NaN."""
        alignment = combine_alignments(self.viewings)
        if alignment and not math.isnan(alignment.error_deg):
            return alignment.error_deg
        errors_deg = (visit.calibration.accuracy_deg for visit in self.visits)
        return max((error for error in errors_deg if error is not None), default=math.nan)


@dataclass(frozen=True)
class StudyGaze:
    """A study, and the user's choices for the analysis of its gaze."""

    directory: Path
    pipeline: FixationPipeline
    aois: TableSource | None
    corrections: TableSource | None
    iterate_with_progress: Callable[[Sequence[Any], str], Iterable[Any]]

    @property
    def input_paths(self) -> list[Path]:
        """The study, and the tables in it or elsewhere that the analysis reads."""
        return select_paths(self.directory, self.aois, self.corrections)

    def iterate_pages(self) -> Iterator[list[ShownPage]]:
        """Yield the shown pages of each session, without the excluded persons and items."""
        user_aois = read_aois(self.aois) if self.aois else []
        selection, has_pages = SessionSelection(self.directory), False
        answers_by_session = list(self._list_answers(selection).groupby("session", sort=False))
        for name, answers in self.iterate_with_progress(answers_by_session, "Reading sessions"):
            session = selection.edits.apply(read_session(self.directory / "data" / name))
            person = answers["person"].iloc[0]
            items = dict(zip(answers["step"], answers["item"], strict=True))
            viewings_by_step = build_viewings(session, self.pipeline, user_aois)
            pages = [
                ShownPage(person, items.get(index, step.item), session, index, shown)
                for index, (step, shown) in enumerate(
                    zip(session.manifest.steps, viewings_by_step, strict=True)
                )
                if shown and (step.kind != "item" or step.is_practice or index in items)
            ]
            if any(page.step.kind in ("reading", "item") for page in pages):
                has_pages = True
                yield pages
        if not has_pages:
            raise GazescoreError(
                "no session of the study has reached its first item", path=self.directory
            )

    def _list_answers(self, selection: SessionSelection) -> pd.DataFrame:
        answers = pd.DataFrame(
            row
            for person, session in selection.iterate_sessions(lambda sessions, _: sessions)
            for row in list_answer_rows(session, person)
        )
        answers["item"] = unify_spellings(answers["item"]).astype("str")
        return apply_corrections(answers, self.corrections) if self.corrections else answers
