"""Split the persons who saw a page into groups, by a column of a table."""

from collections.abc import Iterable

import pandas as pd

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import (
    format_name_list,
    normalize_identifier,
    normalize_identifiers,
    normalize_item_id,
    sort_naturally,
    unify_spellings,
)
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table

_MAX_GROUP_COUNT, _MAX_NUMERIC_GROUP_COUNT = 12, 6


class PersonGroups:
    """A column's value by person, or by person and item. Many numbers are split at the median."""

    def __init__(self, source: TableSource, column: str) -> None:
        table, name = read_table(source, PERSON_COLUMNS), normalize_header(column)
        if name not in table:
            raise GazescoreError(
                f'there is no column "{column}"; there are: {format_name_list(table.columns, 60)}',
                parameter="by",
                value=column,
                path=table.path,
            )
        labels = table.read_labels(name)
        values = unify_spellings(labels.mask(labels == "")).astype("str")
        is_numeric = values.dropna().str.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?").mean() > 0.5
        self._is_split = bool(is_numeric and values.nunique() > _MAX_NUMERIC_GROUP_COUNT)
        if not self._is_split and not 0 < values.nunique() <= _MAX_GROUP_COUNT:
            raise GazescoreError(
                f'the column "{column}" has {values.nunique()} different values; choose one with '
                f"numbers, or with 1 to {_MAX_GROUP_COUNT} values",
                parameter="by",
                value=column,
                path=table.path,
            )
        self._column = table.headers[name]
        items = table.read_ids("item") if "item" in table else pd.Series("", labels.index)
        self._rows = pd.DataFrame({
            "person": normalize_identifiers(table.read_ids(table.get_column(PERSON_COLUMNS))),
            "item": normalize_identifiers(items, normalize_item_id),
            "value": table.read_numbers(name) if self._is_split else values,
        }).dropna()  # fmt: skip

    def split_persons(self, persons: Iterable[str], item: str) -> dict[str, list[str]]:
        """Return the persons by their group's label, without those who have no single value.

        For a page that is no item, only a value that all the person's items share counts.
        """
        rows = self._rows
        if item:
            rows = rows[rows["item"].isin(["", normalize_item_id(item)])]
        rows = rows.drop_duplicates(["person", "value"]).drop_duplicates("person", keep=False)
        keys = pd.Series({person: normalize_identifier(person) for person in persons}, dtype="str")
        values = keys.map(rows.set_index("person")["value"]).dropna()
        if self._is_split:
            median = values.median()
            groups = {
                f"up to {median:.4g}": values <= median,
                f"over {median:.4g}": values > median,
            }
        else:
            groups = {f"= {value}": values == value for value in sort_naturally(values.unique())}
        return {
            f"{self._column} {label}": values.index[is_member].tolist()
            for label, is_member in groups.items()
            if is_member.any()
        }
