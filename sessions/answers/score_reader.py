"""Read an external table of answers: scores, or choices with a key; long or wide."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import (
    normalize_identifier,
    normalize_identifiers,
    normalize_item_id,
)
from gazescore_core.tables.person_ids import combine_id_columns
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.reader import PERSON_COLUMNS, Table, TableSource, read_table
from gazescore_core.tables.time_checks import check_response_times
from gazescore_core.tables.time_columns import find_not_reached, read_durations
from gazescore_core.tables.wide_format import (
    STEMS,
    ItemColumns,
    drop_summary_rows,
    find_item_columns,
    match_item_columns,
    stack_items,
)
from sessions.item_types.item import OPTION_LETTERS, parse_option_letter

_SCORE_COLUMNS = ("correct", "score")
_CHOICE_COLUMNS = ("answer", "choice", "response", "option")
_TIME_COLUMNS = ("rt", "rt_s", "rt_ms", "response_time", "reaction_time", "latency")
_OPTION = re.compile(r"\(?([A-I1-9])(?:[.,]0+|\.|[.)]\s.*|\))?", re.IGNORECASE)  # B, 2.0, b) Paris
_NO_CHOICE = ("", "-")
_MIN_CHOICE_COUNT = 5  # With fewer, a correct key may be unchosen by chance.
_KEY_ARGUMENT = format_argument("key")

logger = logging.getLogger(__name__)


def read_score_sheet(
    source: TableSource, new_names: Mapping[str, str] | None = None, persons: Collection[str] = ()
) -> Table:
    """Return the table, with its columns renamed by `new_names`.

    If no column is named like one of persons, that which holds the ids in `persons` is taken.
    """
    new_names = new_names or {}
    known_columns = [
        *PERSON_COLUMNS,
        "item",
        *_SCORE_COLUMNS,
        *_CHOICE_COLUMNS,
        *_TIME_COLUMNS,
        "key",
        *new_names,
    ]
    table = read_table(source, known_columns)
    for name in new_names:
        table = combine_id_columns(table, name)
    table = table.rename_columns(new_names)
    if table.find_column(PERSON_COLUMNS):
        return table
    keys = set(map(normalize_identifier, persons))
    match_counts = {
        name: len(keys & set(normalize_identifiers(table.cells[name].astype("str")).dropna()))
        for name in table.columns
        if "item" in table or table.cells[name][~table.find_empty_rows([name])].is_unique
    }
    column = max(match_counts, key=match_counts.__getitem__, default="")
    if not column or match_counts[column] <= min(len(keys), len(table.cells)) / 2:
        return table
    logger.info('%s: the persons are in the column "%s".', table.path, table.headers[column])
    return table.rename_columns({column: "person"})


def extract_scores(
    table: Table,
    key: TableSource | None = None,
    items: Iterable[str] = (),
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """Return `person,item,score` by row number, and `max_score`, `option` and `rt` if present.

    Choices among lettered options also give `key_letters,option_letters`, in one spelling.

    A wide table's columns are all items, unless `items` or the key say which of them are. Without
    `options`, its times serve only to find the items that were not reached, and are not checked.
    """
    path, keys = table.path, _read_key(key) if key else {}
    if "item" in table:
        rows, time_column = _read_long(table, keys, options)
    else:
        rows, time_column = _read_wide(table, keys, set(map(normalize_item_id, items)), options)
    if rows.empty:
        raise GazescoreError(
            "the table holds no answers; it needs a column item, or one named as each", path=path
        )
    ids = normalize_identifiers(rows["person"]), _normalize_items(rows["item"])
    if (is_repeated := pd.MultiIndex.from_arrays(ids).duplicated()).any():
        row, person, item = next(rows.loc[is_repeated, ["person", "item"]].itertuples())
        raise GazescoreError(
            f"{person} has answered {item} already; keep one row",
            parameter="item",
            value=item,
            path=path,
            row=row,
        )
    rows = _score_choices(rows, path) if "key" in rows else rows
    if time_column:
        if options:
            check_response_times(table, time_column, rows, options)
        rows["score"] = rows["score"].mask(find_not_reached(table, rows["score"], rows["rt"]))
        rows["rt"] = rows["rt"].where(rows["rt"] > 0)
    return rows


def _read_long(
    table: Table, keys: dict[str, str], options: ReadOptions | None
) -> tuple[pd.DataFrame, str]:
    """Return the rows, and the column of their times or the empty string."""
    has_choices = table.find_column(_CHOICE_COLUMNS) and (
        keys or not table.find_column(_SCORE_COLUMNS)
    )
    answer_column = table.get_column(_CHOICE_COLUMNS if has_choices else _SCORE_COLUMNS)
    table = drop_summary_rows(table, table.get_column(PERSON_COLUMNS), [answer_column])
    is_empty = table.find_empty_rows(["item", answer_column])
    table = table.drop_rows(is_empty, "with no item and no answer")
    rows = pd.DataFrame(
        {"person": table.read_ids(table.get_column(PERSON_COLUMNS)), "item": table.read_ids("item")}
    )
    if has_choices:
        if not keys and "key" not in table:
            raise GazescoreError(
                f"the table has choices but no scores; give their key with {_KEY_ARGUMENT}",
                parameter="key",
                path=table.path,
            )
        key = (
            _normalize_items(rows["item"]).map(keys).fillna("") if keys else table.read_text("key")
        )
        # Some viewings of an item may be unscored. A key on one row only may be meant for all.
        key_counts = (key != "").groupby(_normalize_items(rows["item"])).transform("sum")
        if (has_no_key := (key == "") & (key_counts < 2)).any():
            table.raise_cell_error("item", has_no_key, "has no key; add it")
        if unscored_count := (key == "").sum():
            logger.info("%s: %d row(s) have no key, and so no score.", table.path, unscored_count)
        rows = rows.assign(option=table.read_labels(answer_column), key=key)
    else:
        rows["score"] = _read_scores(table, answer_column)
        if "max_score" in table:
            rows["max_score"] = table.read_numbers("max_score")
    if time_column := table.find_column(_TIME_COLUMNS):
        rows["rt"] = _read_times(table, [time_column], options)[time_column]
    return rows, time_column


def _read_wide(
    table: Table, keys: dict[str, str], item_keys: set[str], options: ReadOptions | None
) -> tuple[pd.DataFrame, str]:
    """Return a row per person and item, and the first column of times or the empty string."""
    person_column = table.get_column(PERSON_COLUMNS)
    columns, times = _find_answer_columns(table, item_keys | keys.keys())
    is_key = normalize_identifiers(table.read_text(person_column)) == "key"
    if is_key.any() and not keys:
        key_row = {
            item: table.read_text(entry.column)[is_key].iloc[0] for item, entry in columns.items()
        }
        keys = {item: key for item, key in key_row.items() if key}
    if keys or item_keys:
        columns = {
            item: entry for item, entry in columns.items() if item in keys or item in item_keys
        }
    used_columns = {
        person_column,
        *(entry.column for entry in [*columns.values(), *times.values()]),
    }
    if unused_headers := [
        text for name, text in table.headers.items() if text and name not in used_columns
    ]:
        logger.warning(
            "%s: these columns match no item, so hold no scores: %s.",
            table.path,
            ", ".join(unused_headers),
        )
    if not columns:
        return pd.DataFrame(), ""
    answer_columns = [entry.column for entry in columns.values()]
    table = drop_summary_rows(table.drop_rows(is_key, "of keys"), person_column, answer_columns)
    table = table.drop_rows(table.find_empty_rows(answer_columns), "with no answer")
    time_columns = [times[item].column for item in columns if item in times]
    durations = _read_times(table, time_columns, options)
    cells_by_item: dict[str, dict[str, object]] = {}
    for item, entry in columns.items():
        cells: dict[str, object]
        if not keys:
            cells = {"score": _read_scores(table, entry.column)}
            cells |= {"max_score": entry.max_score} if entry.max_score else {}
        elif item in keys:
            cells = {"option": table.read_labels(entry.column), "key": keys[item]}
        else:
            raise GazescoreError(
                f'item "{entry.item}" has no key; add it',
                parameter="key",
                value=entry.item,
                path=table.path,
            )
        if item in times:
            cells["rt"] = durations[times[item].column]
        cells_by_item[entry.item] = cells
    time_column = next(iter(time_columns), "")
    return stack_items({"person": table.read_ids(person_column)}, cells_by_item), time_column


def _find_answer_columns(table: Table, item_keys: set[str]) -> tuple[ItemColumns, ItemColumns]:
    """Return the columns that may hold answers, and those of their times."""
    columns = match_item_columns(table, ["", *STEMS["correct"], *_CHOICE_COLUMNS], item_keys)
    columns = columns or find_item_columns(table)
    times = match_item_columns(table, STEMS["rt"], columns)
    times = {item: entry for item, entry in times.items() if item in columns}
    excluded_columns = {
        table.get_column(PERSON_COLUMNS),
        *(entry.column for entry in times.values()),
    }
    return {
        item: entry for item, entry in columns.items() if entry.column not in excluded_columns
    }, times


def _read_times(
    table: Table, columns: list[str], options: ReadOptions | None
) -> dict[str, pd.Series]:
    if options is None:
        return {column: table.read_numbers(column, invalid_as_missing=True) for column in columns}
    return read_durations(table, columns, options)


def _normalize_items(items: pd.Series) -> pd.Series:
    return normalize_identifiers(items, normalize_item_id)


def _read_scores(table: Table, column: str) -> pd.Series:
    if (is_letter := table.read_text(column).str.fullmatch("[A-Ia-i]")).any():
        reason = f"is a choice, not a score; give the key with {_KEY_ARGUMENT}"
        table.raise_cell_error(column, is_letter, reason)
    return table.read_numbers(column)


def _score_choices(rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Replace `key` by `score`. If every key is an option's letter or number, so is each choice."""
    correct_choices = {
        key: [*map(_parse_option, re.split(r"[;,/\s]+(?!0)", key))]
        for key in rows["key"].unique()
        if key
    }
    is_scored = ~rows["option"].isin(_NO_CHOICE) & (rows["key"] != "")
    has_letter_keys = all(map(all, correct_choices.values()))
    choices = rows["option"].map(_parse_option if has_letter_keys else normalize_identifier)
    if not has_letter_keys:
        correct_choices = {
            key: [*map(normalize_identifier, key.split(";"))] for key in correct_choices
        }
    is_invalid = choices == ""
    # A 9 stands for no answer in many tables, unless there are that many options.
    eighth_option, ninth_option = OPTION_LETTERS[7], OPTION_LETTERS[8]
    if has_letter_keys and not (choices == eighth_option).any():
        is_invalid |= choices == ninth_option
    if len(invalid_rows := rows.loc[is_scored & is_invalid, ["item", "option"]]):
        row, item, option = next(invalid_rows.itertuples())
        raise GazescoreError(
            f'"{option}" on {item} is not an option like those of the key; give its letter, or '
            "leave a missing answer empty",
            parameter=item,
            value=option,
            path=path,
            row=row,
        )
    is_correct = [
        choice in correct_choices.get(key, ())
        for choice, key in zip(choices, rows["key"], strict=True)
    ]
    scores = pd.Series(is_correct, rows.index, float).where(is_scored)
    if has_letter_keys:
        key_letters = rows["key"].map(lambda key: "".join(correct_choices.get(key, ())))
        rows = rows.assign(key_letters=key_letters, option_letters=choices)
    rows = rows.drop(columns="key").assign(score=scores)
    totals = rows.groupby("item", sort=False)["score"].agg(["sum", "count"])
    if len(items := totals.index[(totals["sum"] == 0) & (totals["count"] >= _MIN_CHOICE_COUNT)]):
        logger.warning("Nobody chose the key of %s; check it.", ", ".join(items))
    return rows


def _parse_option(text: str) -> str:
    """Return the letter of the option that `text` names, or the empty string."""
    return parse_option_letter(match[1]) if (match := _OPTION.fullmatch(text)) else ""


def _read_key(source: TableSource) -> dict[str, str]:
    """Return each item's key, by its normalized id."""
    table = read_table(source, ["item", "key"])
    table.require_columns("item", "key")
    table.require_rows()
    items, keys = _normalize_items(table.read_ids("item")), table.read_ids("key")
    if (is_conflicting := keys != keys.groupby(items).transform("first")).any():
        table.raise_cell_error(
            "key", is_conflicting, "is a second key for this item; write A;C if both are correct"
        )
    return dict(zip(items, keys, strict=True))
