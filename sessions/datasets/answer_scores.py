"""Apply the scores that a rater gave to typed answers after the sessions."""

import logging

import pandas as pd

from gazescore_core.identifiers import format_name_list, normalize_identifiers
from gazescore_core.tables.reader import PERSON_COLUMNS, Table, TableSource, read_table
from sessions.item_types.registry import is_typed
from sessions.item_types.text import normalize_answer

ANSWER_SCORES_NAME = "answer_scores"  # of the table in a study's directory

logger = logging.getLogger(__name__)


def apply_answer_scores(
    rows: pd.DataFrame, source: TableSource, *, is_partial: bool = False
) -> pd.Series:
    """Return the `score` of `rows`, with those of the table `item,score` in place of the key's.

    A row of the table is for one `person` or, without one, for all who typed its `answer`.
    With `is_partial`, `rows` is part of a dataset, and scores of the rest are skipped.
    """
    table = read_table(source, ["item", "answer", "score", *PERSON_COLUMNS], ["score"])
    table.require_columns("item", "score")
    if not (person_column := table.find_column(PERSON_COLUMNS)):
        table.require_columns("answer")
    entries = _compute_keys(
        *(_read_optional_text(table, name) for name in ("item", person_column, "answer"))
    ).assign(new_score=table.read_numbers("score"))
    if "correct" in table and "max_score" in table:
        # In a copy of the dataset, these are an earlier key's scores, which must not outlast it.
        is_copied = entries["new_score"] == table.read_numbers("correct") * table.read_numbers(
            "max_score"
        )
        keyed_items = normalize_identifiers(rows["item"][rows["key"] != ""])
        entries = entries[~(is_copied & entries["item"].isin(keyed_items))]
    entries = entries.dropna(subset="new_score").rename_axis("row").reset_index()
    # A copy of the dataset serves as the table, so the rows of other types are skipped.
    has_field = rows["source"].map(lambda item: is_typed(item.type)).astype(bool)
    entries = entries[~entries["item"].isin(normalize_identifiers(rows["item"][~has_field]))]
    typed = rows[has_field]
    targets = _compute_keys(typed["item"], typed["person"], typed["final_answer"])
    targets = targets.assign(max_score=typed["max_score"]).rename_axis("target").reset_index()
    entries = entries[entries["item"].isin(targets["item"])] if is_partial else entries
    is_personal = entries["person"] != ""
    personal = entries[is_personal].drop(columns="answer").merge(targets, on=["item", "person"])
    shared = entries[~is_personal].drop(columns="person").merge(targets, on=["item", "answer"])
    matches = pd.concat([shared, personal]).query("answer != ''")

    def check_rows(invalid_rows: pd.Series, column: str, reason: str) -> None:
        if len(invalid_rows):
            table.raise_cell_error(column, table.cells.index.to_series().isin(invalid_rows), reason)

    check_rows(
        entries["row"][~entries["item"].isin(targets["item"])],
        "item",
        "is not in the dataset; correct it",
    )
    check_rows(
        matches["row"][matches["max_score"] == 0],
        "item",
        "is unscored; give it points in the item sheet",
    )
    is_in_range = matches["new_score"].between(0, matches["max_score"])
    check_rows(matches["row"][~is_in_range], "score", "is not from 0 to the item's points")
    for part in shared, personal:
        is_conflict = part.groupby("target")["new_score"].transform("first") != part["new_score"]
        check_rows(
            part["row"][is_conflict], "score", "differs from an earlier row's for the same answer"
        )
    unused_rows = entries["row"][~entries["row"].isin([*shared["row"], *personal["row"]])]
    if len(unused_rows) and not is_partial:
        logger.warning(
            "%s has scores for answers that are not in the dataset, in rows %s.",
            *(source.name, format_name_list(map(str, unused_rows))),
        )
    scores = matches.drop_duplicates("target", keep="last").set_index("target")["new_score"]
    return scores.reindex(rows.index).fillna(rows["score"])


def _read_optional_text(table: Table, column: str) -> pd.Series:
    return table.read_text(column) if column in table else pd.Series("", table.cells.index)


def _compute_keys(items: pd.Series, persons: pd.Series, answers: pd.Series) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "item": normalize_identifiers(items),
            "person": normalize_identifiers(persons),
            "answer": answers.map(normalize_answer).astype("str"),
        }
    )


def log_missing_scores(rows: pd.DataFrame) -> None:
    """Warn of the answers to scored items that neither a key nor a rater has scored."""
    is_pending = rows["score"].isna() & (rows["max_score"] > 0) & (rows["final_answer"] != "")
    if is_pending.any():
        logger.warning(
            "%d typed answer(s) to %s have no score yet. Copy their rows to %s.csv in the study's "
            "directory, and fill in the column score.",
            *(
                is_pending.sum(),
                format_name_list(rows["item"][is_pending].unique()),
                ANSWER_SCORES_NAME,
            ),
        )
