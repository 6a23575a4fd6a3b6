"""A session's answers to the questionnaire, which become columns of its person."""

import logging
from collections.abc import Collection, Mapping

import pandas as pd

from gazescore_core.errors import format_argument
from gazescore_core.tables.delimited import normalize_header
from sessions.datasets.participants import is_identifying
from sessions.storage.session_store import StoredSession

logger = logging.getLogger(__name__)


def list_questionnaire_answers(session: StoredSession) -> dict[str, str | None]:
    """Return each answer by its column's name, or None if the question was skipped."""
    questions = {question.id: question for question in session.manifest.questions}
    return {
        normalize_header(step.question): (
            record.item_type.format_answer(questions[step.question], record.final_answer)
            if record.answer
            else None
        )
        for step, record in zip(session.manifest.steps, session.state.records, strict=True)
        if step.kind == "question"
    }


def build_questionnaire_columns(
    sessions: pd.Series,
    answers_by_session: Mapping[str, Mapping[str, str | None]],
    kept_columns: Collection[str],
) -> pd.DataFrame:
    """Return the answers for each row of `sessions`, less those that may identify a person."""
    answers = pd.DataFrame(list(answers_by_session.values()), list(answers_by_session), dtype="str")
    kept = set(map(normalize_header, kept_columns))
    omitted = [
        name
        for name in answers.columns
        if name not in kept and is_identifying(name, answers[name].dropna())
    ]
    if omitted:
        logger.info(
            "Left out the questionnaire's %s, which may identify a person; %s adds one.",
            *(", ".join(omitted), format_argument("keep", ["COLUMN"])),
        )
    return answers.drop(columns=omitted).reindex(sessions).set_axis(sessions.index)
