"""Apply a table of corrections to a dataset's rows. Raw data are never changed."""

import logging
from dataclasses import replace

import pandas as pd

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_identifier, normalize_identifiers
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table
from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES

_COLUMNS = ("action", "person", "item", "value", "reason")

logger = logging.getLogger(__name__)


def read_excluded_persons(source: TableSource) -> set[str]:
    """Return the normalized ids of the persons who are excluded altogether."""
    exclusions = _read_corrections(source).query("action == 'exclude' and item == ''")
    return set(normalize_identifiers(exclusions["person"]))


def apply_corrections(
    rows: pd.DataFrame,
    source: TableSource,
    *,
    applies_renames: bool = True,
    applies_other_actions: bool = True,
    is_partial: bool = False,
) -> pd.DataFrame:
    """Return `rows` after the corrections in their order, and log how many rows each changed.

    With `is_partial`, `rows` is part of a dataset, and corrections of the rest are skipped.
    """
    validation_errors, messages = [], []
    for row, action, person, item, value, reason in _read_corrections(source).itertuples():
        if not (applies_renames if action == "rename" else applies_other_actions):
            continue
        try:
            if not reason:
                raise GazescoreError("reason is empty; say why", parameter="reason")
            is_target = _match_rows(rows, "person", person, is_required=not is_partial)
            is_target &= _match_rows(rows, "item", item, is_required=not is_partial)
            if is_partial and not is_target.any():
                continue
            rows, change = _apply_correction(rows, is_target, action, person, item, value)
            messages.append(
                f"{source.name} row {row}: {change} in {is_target.sum()} row(s) ({reason})."
            )
        except GazescoreError as error:
            validation_errors.append(error.add_location(source.name, row))
    if validation_errors:
        raise GazescoreError.combine(validation_errors)
    for message in () if is_partial else messages:
        logger.info("%s", message)
    return rows


def _read_corrections(source: TableSource) -> pd.DataFrame:
    table = read_table(source, _COLUMNS)
    table.require_columns("action", "reason")
    person_column = table.find_column([name for name in PERSON_COLUMNS if name != "id"])
    table = table.rename_columns({person_column: "person"})
    for name in "person", "item":
        if name not in table:
            table.reject_unknown_columns([*_COLUMNS, "date", "author", "by"], name)
    corrections = pd.DataFrame(
        {name: table.read_text(name) if name in table else "" for name in _COLUMNS}
    )
    return corrections.assign(action=corrections["action"].str.lower())


def _match_rows(rows: pd.DataFrame, column: str, value: str, *, is_required: bool) -> pd.Series:
    """Return which rows have `value` in `column`. The empty string matches all."""
    is_match = (normalize_identifiers(rows[column]) == normalize_identifier(value)) | (not value)
    if value and is_required and not is_match.any():
        raise GazescoreError(
            f'{column} "{value}" is not in the dataset at this point; correct it',
            parameter=column,
            value=value,
        )
    return is_match


def _parse_new_key(item: Item, value: str) -> str:
    """Return `value` as a key of `item`. A single choice may then accept several options."""
    item_type = ITEM_TYPES[item.type]
    try:
        if item.type == "single":  # Digits are positions here, even if an option has that text.
            return ITEM_TYPES["multiple"].parse_key(
                value, replace(item, options=("",) * len(item.options))
            )
        return item_type.parse_key(value, item)
    except ValueError as error:
        raise GazescoreError(f'key "{value}" {error}', parameter="value", value=value) from None


def _apply_correction(
    rows: pd.DataFrame, is_target: pd.Series, action: str, person: str, item: str, value: str
) -> tuple[pd.DataFrame, str]:
    """Return the corrected rows, and a description of the change."""
    if action == "exclude" and (person or item):
        return rows[~is_target], f"excluded {' on '.join(filter(None, (person, item)))}"
    if action in ("accept", "rekey") and "key" not in rows:
        raise GazescoreError(
            "these answers were not recorded here; correct their key or scores",
            parameter="action",
            value=action,
        )
    if action in ("accept", "rekey") and "key_conflict" in rows:
        rows = rows.assign(key_conflict=rows["key_conflict"].mask(is_target, ""))
    if action == "accept" and item:
        return rows, f"accepted each version's own key for {item}"
    if action == "rekey" and item and value:
        keys = [_parse_new_key(item, value) for item in rows.loc[is_target, "source"]]
        rows = rows.copy()
        rows.loc[is_target, "key"] = keys
        return rows, f"rekeyed {item} to {value}"
    if action == "rename" and value and bool(person) != bool(item):
        column, other_column = ("person", "item") if person else ("item", "person")
        has_new_id = ~is_target & _match_rows(rows, column, value, is_required=False)
        if rows.loc[has_new_id, other_column].isin(rows.loc[is_target, other_column]).any():
            raise GazescoreError(
                f'{column} "{value}" exists; exclude or rename it in an earlier row',
                parameter="value",
                value=value,
            )
        rows = rows.assign(**{column: rows[column].mask(is_target | has_new_id, value)})
        return rows, f"renamed {person or item} to {value}"
    raise GazescoreError(
        f'"{action}" cannot be done; exclude needs a person or an item, rekey an item and a value, '
        "accept an item, and rename a value and either a person or an item",
        parameter="action",
        value=action,
    )
