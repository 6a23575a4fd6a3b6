"""Join a table of participants' columns to a dataset, without those that identify a person."""

import logging
import re
from collections.abc import Collection

import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import normalize_identifiers, unify_spellings
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table

_IDENTIFYING_NAME = re.compile(
    r"((first|last|sur|full|given|family|middle|nick|user|real|participant|student|subject|"
    r"recipient|parent|child|vor|nach)_?)*names?(_of_.*|_optional)?|(pr[eé])?nom|nombre|naam|"
    r"(.*_)?(e_?mail|phone|tele(ph|f)one?|mobile|add?resse?|street|postcode|zip|birthday|birthdate|"
    r"dob|initials|iban|latitude|longitude|matrikel.*|student_(number|no|id))(_.*)?|"
    r"date_of_birth|birth_date|ip(_?address)?|file"
)
_MIN_PERSONS_FOR_UNIQUENESS = 8
_IDENTIFYING_VALUE = r"(?s).*[^@\s]@[^@\s]+\.\w.*|\d{1,3}(?:\.\d{1,3}){3}"  # e-mail, or IP address

logger = logging.getLogger(__name__)


def join_participants(
    rows: pd.DataFrame, source: TableSource, kept_columns: Collection[str] = ()
) -> pd.DataFrame:
    """Return `rows` with the table's columns as text, and log the persons on one side only.

    A column of names, addresses or the like is joined only if it is among `kept_columns`.
    """
    table = read_table(source, PERSON_COLUMNS)
    id_column = table.get_column(PERSON_COLUMNS)
    kept = [normalize_header(name) for name in kept_columns]
    table.require_columns(*(name for name in kept if name not in rows))
    ids = table.read_text(id_column)
    table_keys = normalize_identifiers(ids)
    if (is_invalid := table_keys.duplicated() | (ids == "")).any():
        table.raise_cell_error(
            id_column, is_invalid, "is empty or has a row already; keep one row per person"
        )
    columns, omitted_headers = pd.DataFrame(index=ids.index), []
    for column, header in table.headers.items():
        if column == id_column or not (name := re.sub(r"\W+", "_", header.casefold()).strip("_")):
            continue
        values = table.read_text(column)
        filled = values[values != ""]
        if column not in kept and (is_identifying(name, filled) or _is_unique_text(filled)):
            omitted_headers.append(header)
            continue
        if name in rows or name in columns:
            raise GazescoreError(
                f'the dataset or its questionnaire has a column {name} already; rename "{header}"',
                parameter=header,
                path=source.name,
            )
        if table.separator != ",":  # such a file's numbers have decimal commas
            values = values.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
        columns[name] = unify_spellings(values.mask(values == "")).astype("str")
    if omitted_headers:
        logger.info(
            "%s: left out %s, which may identify a person; %s adds one.",
            *(source.name, ", ".join(omitted_headers), format_argument("keep", ["COLUMN"])),
        )
    keys = normalize_identifiers(rows["person"])
    for description, unmatched_ids in (
        ("has no row for", rows["person"][~keys.isin(table_keys)]),
        ("lists persons who have no data:", ids[~table_keys.isin(keys)]),
    ):
        if len(unmatched_ids):
            logger.warning("%s %s %s.", source.name, description, ", ".join(unmatched_ids.unique()))
    joined = columns.set_axis(table_keys).reindex(keys)
    return pd.concat([rows, joined.set_axis(rows.index)], axis=1)


def is_identifying(name: str, values: pd.Series) -> bool:
    """Return whether a column is named or filled like an identifier."""
    return bool(_IDENTIFYING_NAME.fullmatch(name) or values.str.fullmatch(_IDENTIFYING_VALUE).any())


def _is_unique_text(values: pd.Series) -> bool:
    is_measure = values.str.fullmatch(r"-?\d{1,6}([.,]\d+)?").mean() > 0.5
    return len(values) >= _MIN_PERSONS_FOR_UNIQUENESS and values.is_unique and not is_measure
