"""The tables of a study's fixations, and of the words that they are on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gazescore_core.errors import GazescoreError
from sessions.datasets.columns import log_names
from sessions.datasets.fixation_tables import (
    ALIGNMENT_COLUMNS,
    concatenate_columns,
    locate_fixations,
)
from sessions.datasets.page_readings import assign_page_fixations
from sessions.datasets.reading_tables import Reading, Trial, tabulate_assignments, tabulate_trials
from sessions.datasets.shown_pages import ShownPage, StudyGaze

_STUDY_COLUMNS = [
    "person", "item", "showing", "start_s", "duration_s", "x", "y", "aoi", "word",
    *ALIGNMENT_COLUMNS, "page_kind", "passage", "page",
]  # fmt: skip


def build_study_fixations(study: StudyGaze) -> pd.DataFrame:
    """Return `_STUDY_COLUMNS`, with the persons and items named and excluded as in the dataset."""
    tables = []
    for pages in study.iterate_pages():
        table, trials, *_ = _read_session_texts(pages)
        tables.append(table.assign(word=tabulate_assignments(trials, len(table))["word"]))
    return pd.concat(tables, ignore_index=True)[_STUDY_COLUMNS]


def build_study_reading(study: StudyGaze) -> Reading:
    """Return the reading of each text on each passage page and item that was shown."""
    tables, all_trials, all_labels, row_count = [], [], [], 0
    unknown_texts = []
    for pages in study.iterate_pages():
        table, trials, labels, unknown = _read_session_texts(pages)
        unknown_texts += unknown
        all_trials += [replace(trial, rows=trial.rows + row_count) for trial in trials]
        all_labels += labels
        tables.append(table)
        row_count += len(table)
    log_names(
        "Sessions of release 0.1.0 store only where words were, and that does not match the text "
        "split at spaces, so these have no measures",
        unknown_texts,
    )
    if not all_trials:
        raise GazescoreError("no page that was shown has known words", path=study.directory)
    fixations = pd.concat(tables, ignore_index=True)
    return tabulate_trials(
        all_trials,
        pd.DataFrame(all_labels).astype({"passage_page": "Int64"}),
        fixations[[name for name in _STUDY_COLUMNS if name in fixations]],
    )


def _read_session_texts(
    pages: Sequence[ShownPage],
) -> tuple[pd.DataFrame, list[Trial], list[dict[str, object]], list[str]]:
    """Return the fixations, each text's reading and labels, and the texts with unknown words."""
    pages = [shown for shown in pages if shown.step.kind in ("reading", "item")]
    table = _tabulate_session(pages)
    trials, labels, unknown_texts = [], [], []
    page_names = table["page"].to_numpy()
    for shown in pages:
        rows = np.flatnonzero(page_names == shown.step.page)
        for name, trial in assign_page_fixations(shown).items():
            if trial is None:
                unknown_texts.append(f"{shown.item or shown.step.passage} {name}")
                continue
            trials.append(replace(trial, rows=rows[trial.rows]))
            labels.append(_label_page(shown) | {"passage_page": shown.passage_page, "aoi": name})
    return table, trials, labels, unknown_texts


def _tabulate_session(pages: Sequence[ShownPage]) -> pd.DataFrame:
    parts = {}
    for shown in pages:
        for showing, (visit, viewing) in enumerate(
            zip(shown.visits, shown.viewings, strict=True), 1
        ):
            columns, labels = locate_fixations(viewing), _label_page(shown) | {"showing": showing}
            parts[visit.run, visit.start_s] = columns | {
                name: np.full(len(columns["x"]), value) for name, value in labels.items()
            }
    return pd.DataFrame(concatenate_columns(parts[onset] for onset in sorted(parts)))


def _label_page(shown: ShownPage) -> dict[str, object]:
    return {
        "person": shown.person, "item": shown.item, "page_kind": shown.kind,
        "passage": shown.step.passage, "page": shown.step.page,
    }  # fmt: skip
