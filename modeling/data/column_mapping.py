"""Find a dataset's columns by their standard names, and read them as a long table."""

import logging

import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import find_similar_ids, format_name_list
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.missing_codes import check_missing_codes
from gazescore_core.tables.person_ids import check_one_person_per_id, combine_id_columns
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table
from gazescore_core.tables.time_columns import read_durations
from gazescore_core.tables.wide_format import (
    STEMS,
    ItemColumns,
    drop_summary_rows,
    find_item_columns,
    match_item_columns,
    stack_items,
)
from modeling.data.timeouts import BOUND_COLUMNS

_FALLBACK_KEY_NAMES = "rt", "log_rt", "fixations"
_ALIASES = {"person": PERSON_COLUMNS, "rt": ("rt", "rt_s", "rt_ms")}
# A first column without a header, in a file and in a data frame.
_ROW_NAME_COLUMNS = "#0", "unnamed:_0"
_FIRST_ITEM_SUFFIXES = "1", "01", "_1", ".1", "[1]"
_NUMBER_PATTERN = "[-+\N{MINUS SIGN}]?" + r"[\d.,]*\d[.,]?(?:[eE][-+]?\d+)?"
_MIN_NUMERIC_FRACTION = 0.5

logger = logging.getLogger(__name__)


class DatasetColumns:
    """The columns of a long or wide table.

    A name is a standard one, such as `rt`, and a column is the table's normalized header.
    `mapping` has the columns, or a wide table's stems, by name. A wide table's items are those
    of its key variable: the scores, or unless it `needs_scores`, else the times or the counts.
    """

    def __init__(
        self,
        source: TableSource,
        mapping: dict[str, str],
        numeric_names: list[str],
        options: ReadOptions,
        *,
        needs_scores: bool = True,
    ) -> None:
        self._mapping, self._options = mapping, options
        numeric_columns = [mapping.get(name, name) for name in map(normalize_header, numeric_names)]
        stems = [*numeric_columns, *(stem for stems in STEMS.values() for stem in stems)]
        known_columns = ["person", "item", *numeric_columns, *PERSON_COLUMNS, *mapping.values()]
        known_columns += [stem + suffix for stem in stems for suffix in _FIRST_ITEM_SUFFIXES]
        table = read_table(source, known_columns, numeric_columns)
        self.table = combine_id_columns(table, mapping.get("person", ""))
        is_long = self._find_column("item") or "item" in mapping
        self._key_name = "correct"
        self._key_columns = {} if is_long else self._find_score_columns()
        if not (is_long or needs_scores or self._key_columns):
            for name in _FALLBACK_KEY_NAMES:
                if columns := self._find_stem_columns(name):
                    self._key_name, self._key_columns = name, columns
                    break

    def has_column(self, name: str) -> bool:
        is_per_item = bool(self._key_columns) and name in STEMS
        return bool(self._find_item_columns(name) or (self._find_column(name) and not is_per_item))

    def has_cell_column(self, name: str) -> bool:
        """Return whether `name` can vary by item. In a wide table that takes a column for each."""
        return bool(self._find_item_columns(name) if self._key_columns else self._find_column(name))

    def require_column(self, name: str) -> None:
        if not self.has_column(name):
            headers = format_name_list(filter(None, self.table.headers.values()), 15, tail_count=7)
            raise GazescoreError(
                f"the table has no column {self._mapping.get(name, name)}; add it, or name another "
                f"with {format_argument('columns', {name: 'NAME'})}. It has: {headers}",
                parameter=name,
                path=self.table.path,
            )

    def get_first_column(self, name: str) -> str:
        """Return the table's column for `name`, or in a wide table that of its first item."""
        first = next(iter(self._find_item_columns(name).values()), None)
        return first.column if first else self._find_column(name)

    def get_header(self, name: str) -> str:
        """Return the header for `name`, or `name` itself if each item has a column for it."""
        if self._find_item_columns(name):
            return name
        return self.table.headers[self._find_column(name)]

    def read_long(
        self, numbers: list[str], texts: list[str], covariates: list[str], cell_labels: list[str]
    ) -> pd.DataFrame:
        """Return `person,item` and the named columns, without the rows that hold no data.

        `texts` and `covariates` describe persons, and are checked for missing codes. `cell_labels`
        are read as they are.
        """
        names = list(dict.fromkeys([*texts, *covariates, *numbers, *cell_labels]))
        per_item = {name: columns for name in names if (columns := self._find_item_columns(name))}
        persons = self._select_rows(per_item)

        def read_variable(name: str, columns: list[str]) -> dict[str, pd.Series]:
            if name in cell_labels:
                return {column: self.table.read_labels(column) for column in columns}
            if name in ("rt", *BOUND_COLUMNS):
                return read_durations(self.table, columns, self._options)
            if name in texts or name in covariates:
                return self._read_person_variable(name, columns, persons, is_text=name in texts)
            values = {column: self.table.read_numbers(column) for column in columns}
            self._check_missing_codes(name, values)
            return values

        person_columns = {"person": persons}
        for name in (name for name in names if name not in per_item):
            [person_columns[name]] = read_variable(name, [self._find_column(name)]).values()
        if not self._key_columns:
            items = self.table.read_ids(self._find_column("item"))
            rows = pd.DataFrame(person_columns | {"item": items})
            used_columns = [self._find_column(name) for name in ("item", *names)]
            labels = rows.filter(list(dict.fromkeys(["person", "item", *texts])))
            person_column = self._find_column("person")
            check_one_person_per_id(self.table, person_column, labels, used_columns, self._options)
            return rows
        self._check_item_columns(per_item)
        cells_by_item: dict[str, dict[str, pd.Series]] = {
            entry.item: {} for entry in self._key_columns.values()
        }
        for name, item_columns in per_item.items():
            values = read_variable(name, [entry.column for entry in item_columns.values()])
            for key, entry in item_columns.items():
                cells_by_item[self._key_columns[key].item][name] = values[entry.column]
        return stack_items(person_columns, cells_by_item)

    def _read_person_variable(
        self, name: str, columns: list[str], persons: pd.Series, *, is_text: bool
    ) -> dict[str, pd.Series]:
        """Return labels, or numbers for a covariate whose cells are mostly numbers."""
        labels = {column: self.table.read_labels(column) for column in columns}
        counts = pd.concat(labels.values()).value_counts().drop("", errors="ignore")
        numeric_count = counts[counts.index.str.fullmatch(_NUMBER_PATTERN)].sum()
        if numeric_count <= _MIN_NUMERIC_FRACTION * counts.sum():
            return labels
        # A covariate that is mostly numbers must be all numbers, or a typo makes it categorical.
        values = {
            column: self.table.read_numbers(column, invalid_as_missing=is_text)
            for column in columns
        }
        self._check_missing_codes(name, values, persons)
        return labels if is_text else values

    def _check_missing_codes(
        self, name: str, values: dict[str, pd.Series], persons: pd.Series | None = None
    ) -> None:
        if name != "correct" and not self._options.is_accepted(name, *values):
            check_missing_codes(self.table, values, persons)

    def _select_rows(self, per_item: dict[str, ItemColumns]) -> pd.Series:
        """Drop the rows of `table` that hold no data, and return the persons of the others."""
        table, person_column = self.table, self._find_column("person")
        if self._key_columns:  # Its persons may be R's row names, or the order of its rows.
            person_column = person_column or table.find_column(_ROW_NAME_COLUMNS)
            score_columns = [entry.column for entry in self._key_columns.values()]
            data_columns = [
                entry.column for columns in per_item.values() for entry in columns.values()
            ]
            description = "with no score and no time"
            if self._key_name != "correct":
                score_columns = []
        else:
            self.require_column("person")
            self.require_column("item")
            score_columns = list(filter(None, [self._find_column("correct")]))
            value_columns = score_columns or map(self._find_column, _FALLBACK_KEY_NAMES)
            data_columns = [self._find_column("item"), *filter(None, value_columns)]
            description = "with no item and no score"
            if "max_score" in table:
                is_unscored = table.read_numbers("max_score", invalid_as_missing=True) == 0
                table = table.drop_rows(is_unscored, "of unscored items")
        row_numbers = pd.Series(range(1, len(table.cells) + 1), table.cells.index)
        if person_column:
            table = drop_summary_rows(table, person_column, score_columns)
        self.table = table = table.drop_rows(table.find_empty_rows(data_columns), description)
        if person_column:
            return table.read_ids(person_column)
        return row_numbers[table.cells.index].astype(str)

    def _find_column(self, name: str) -> str:
        name = normalize_header(name)
        if name in self._mapping:
            return self.table.find_column([self._mapping[name]])
        return self.table.find_column(_ALIASES.get(name, [name]))

    def _get_stems(self, name: str) -> tuple[str, ...]:
        name = normalize_header(name)
        return (self._mapping[name],) if name in self._mapping else STEMS.get(name, (name,))

    def _find_stem_columns(self, name: str) -> ItemColumns:
        """Return the columns of the first stem of `name` that has several."""
        for stem in self._get_stems(name):
            if len(columns := find_item_columns(self.table, stem)) > 1:
                return columns
        return {}

    def _find_score_columns(self) -> ItemColumns:
        """Return the columns with a stem of scores, or else those named as the timed items."""
        if (columns := self._find_stem_columns("correct")) or "correct" in self._mapping:
            return columns
        candidates = find_item_columns(self.table)
        stems = [*self._get_stems("rt"), *self._get_stems("log_rt")]
        timed_keys = candidates.keys() & match_item_columns(self.table, stems, candidates).keys()
        similar_keys = find_similar_ids(candidates, timed_keys)
        if untimed_items := [candidates[key].item for key in similar_keys if key not in timed_keys]:
            logger.warning(
                "%s: %s has no times, so it is not read as an item.",
                *(self.table.path, ", ".join(untimed_items)),
            )
        columns = {key: entry for key, entry in candidates.items() if key in timed_keys}
        return columns if len(columns) > 1 else {}

    def _find_item_columns(self, name: str) -> ItemColumns:
        """Return a wide table's columns for `name` that best match its key columns."""
        if name == self._key_name:
            return self._key_columns
        if not self._key_columns or (name not in STEMS and self._find_column(name)):
            return {}
        return match_item_columns(self.table, self._get_stems(name), self._key_columns)

    def _check_item_columns(self, per_item: dict[str, ItemColumns]) -> None:
        """Raise for a column without a key column, and log the source of each variable."""
        path, headers, key_columns = self.table.path, self.table.headers, self._key_columns
        key_noun = "scores" if self._key_name == "correct" else self._key_name
        person_column = self._find_column("person")
        sources = [f"person from {headers[person_column] if person_column else 'the rows'}"]
        for name, columns in per_item.items():
            if unmatched_keys := [key for key in columns if key not in key_columns]:
                header = headers[columns[unmatched_keys[0]].column]
                raise GazescoreError(
                    f"{header} has no column of {key_noun}; add one, or remove {header}",
                    parameter=header,
                    path=path,
                )
            if items := [entry.item for key, entry in key_columns.items() if key not in columns]:
                logger.warning("%s has no %s for item %s.", path, name, ", ".join(items))
            sources.append(f"{name} from {headers[self.get_first_column(name)]} on")
        logger.info(
            "Read %s as wide, with %d items: %s.", path, len(key_columns), ", ".join(sources)
        )
