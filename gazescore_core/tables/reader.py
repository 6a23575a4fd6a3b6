"""Read a file or a data frame as a `Table`, whose errors name the path, row and column."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from gazescore_core.errors import GazescoreError
from gazescore_core.tables.delimited import (
    MISSING_LABELS,
    MISSING_NUMBERS,
    normalize_header,
    split_cells,
)
from gazescore_core.tables.formula_text import (
    ERROR_VALUE_PATTERN,
    UNCALCULATED_PREFIX,
    unescape_formula,
)
from gazescore_core.tables.number_parsing import (
    convert_to_floats,
    delocalize_numbers,
    normalize_number_text,
)
from gazescore_core.tables.text_decoding import normalize_unicode, read_utf8

PERSON_COLUMNS = (
    "person", "participant", "subject", "student", "id", "pid", "person_id", "participant_id",
    "subject_id",
)  # fmt: skip
REMARK_COLUMNS = (
    "note", "notes", "comment", "comments", "remark", "remarks", "description", "color", "colour",
)  # fmt: skip
_QUALTRICS_LABELS = {"startdate": "Start Date", "responseid": "Response ID"}
_MAX_SHOWN_ALIASES = 4
_MAX_SHOWN_CHARACTERS = 60

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class NamedFrame:
    """A data frame that is read like a file. Messages give `name`, and count its rows from 0."""

    name: str
    cells: pd.DataFrame

    def __str__(self) -> str:
        return self.name


TableSource = Path | NamedFrame


@dataclass(frozen=True)
class Table:
    """The cells of a table, with methods that validate and convert a column.

    Attributes:
        path: the file, or the name of a `NamedFrame`.
        cells: has normalized column names, and is indexed by a spreadsheet's row numbers.
        headers: the original header of each column, by its normalized name.
        separator: the character between the file's cells.
    """

    path: Path
    cells: pd.DataFrame
    headers: dict[str, str]
    separator: str

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    @property
    def columns(self) -> list[str]:
        """The normalized column names."""
        return self.cells.columns.tolist()

    def has_values(self, column: str) -> bool:
        """Return whether `column` exists and has a cell that is not empty."""
        return column in self and bool((self.read_text(column) != "").any())

    def require_columns(self, *columns: str) -> None:
        """Raise unless the table has all of `columns`."""
        if missing_columns := [column for column in columns if column not in self]:
            advice = f"it needs {', '.join(columns)}" if len(columns) > 1 else "add one"
            raise GazescoreError(
                f"the table has no column {', '.join(missing_columns)}; {advice}",
                parameter=missing_columns[0],
                path=self.path,
            )

    def require_rows(self) -> None:
        """Raise if the table has only a header."""
        if self.cells.empty:
            raise GazescoreError(
                "the table has no rows under its header; fill it in", path=self.path
            )

    def find_column(self, aliases: Sequence[str]) -> str:
        """Return the first of `aliases` that is a column, or the empty string."""
        return next((alias for alias in aliases if alias in self), "")

    def get_column(self, aliases: Sequence[str]) -> str:
        """Return the first of `aliases` that is a column, and raise if none is."""
        if not (column := self.find_column(aliases)):
            raise GazescoreError(
                f"the table has no column {' or '.join(aliases[:_MAX_SHOWN_ALIASES])}; add one",
                parameter=aliases[0],
                path=self.path,
            )
        return column

    def reject_unknown_columns(self, known_columns: Collection[str], missing_column: str) -> None:
        """Raise if a column with varying values may be `missing_column` under another name.

        Without a column such as `person`, each row would silently apply to all persons.
        """
        for column in self.cells.columns.difference([*known_columns, *REMARK_COLUMNS]):
            if not column.startswith("#") and self.cells[column].nunique() > 1:
                raise GazescoreError(
                    f'the column "{self.headers[column]}" is not understood; if it says which '
                    f"{missing_column} a row is for, name it {missing_column}, and otherwise "
                    "remove it",
                    parameter=self.headers[column],
                    path=self.path,
                )

    def rename_columns(self, new_names: Mapping[str, str]) -> "Table":
        """Return the table with its columns renamed. They replace any that had the new names."""
        new_names = {old: new for old, new in new_names.items() if old in self}
        replaced = [new for new in new_names.values() if new in self and new not in new_names]
        headers = {
            new_names.get(column, column): header
            for column, header in self.headers.items()
            if column not in replaced
        }
        cells = self.cells.drop(columns=replaced).rename(columns=new_names)
        return replace(self, cells=cells, headers=headers)

    def select_rows(self, row_numbers: pd.Index | pd.Series) -> "Table":
        """Return the table with these rows, in this order."""
        return replace(self, cells=self.cells.loc[row_numbers])

    def drop_rows(self, is_dropped: pd.Series, description: str) -> "Table":
        """Return the table without the rows that hold no data, and log their count."""
        if not is_dropped.any():
            return self
        logger.info(
            "%s: skipped %d row(s) %s, from row %d on.",
            *(self.path, is_dropped.sum(), description, is_dropped.idxmax()),
        )
        return replace(self, cells=self.cells[~is_dropped])

    def find_empty_rows(self, columns: Iterable[str]) -> pd.Series:
        """Return for each row whether all of `columns` are missing."""
        is_empty = pd.Series(True, self.cells.index)
        # Numeric columns are faster to test, and usually leave no row to test in the others.
        for column in sorted(columns, key=self._is_numeric, reverse=True):
            if not is_empty.any():
                break
            if self._is_numeric(column):
                is_empty &= self.cells[column].isna()
            else:
                is_empty &= self._read_stripped_text(column).isin(MISSING_NUMBERS)
        return is_empty

    def read_text(self, column: str) -> pd.Series:
        """Return `column` as stripped, normalized text, in which a missing cell is empty."""
        text = self._read_stripped_text(column)
        if (is_uncalculated := text.str.startswith(UNCALCULATED_PREFIX)).any():
            coordinate = text[is_uncalculated].iloc[0].removeprefix(UNCALCULATED_PREFIX)
            raise GazescoreError(
                f"cell {coordinate} is a formula without a result; open the file in a "
                "spreadsheet program and save it again",
                parameter=self.headers[column],
                path=self.path,
                row=get_first_row(is_uncalculated),
            )
        if (is_escaped := text.str.startswith("'")).any():
            text = text.mask(is_escaped, text[is_escaped].map(unescape_formula))
        return text if text.str.isascii().all() else text.map(normalize_unicode)

    def read_labels(self, column: str) -> pd.Series:
        """Return `column` as text, in which a cell such as NA is empty."""
        text = self._read_checked_text(column)
        return text.mask(text.isin(MISSING_LABELS), "")

    def read_ids(self, column: str) -> pd.Series:
        """Return `column` as text, and raise if a cell is empty. NA is a valid id."""
        text = self._read_checked_text(column)
        if (is_empty := text == "").any():
            self.raise_cell_error(column, is_empty, "is empty; fill it in, or remove the row")
        return text

    def read_numbers(self, column: str, *, invalid_as_missing: bool = False) -> pd.Series:
        """Return `column` as floats, with NaN for missing cells.

        Any other cell that is not a finite number is an error, unless `invalid_as_missing`.
        """
        cells = self.cells[column]
        if self._is_numeric(column):
            numbers = cells.astype(float)
            if np.isfinite(numbers.to_numpy()).all():
                return numbers
        else:
            cells = cells.astype("string").str.strip()
            cells = cells.mask(cells.isin(MISSING_NUMBERS))
            text = normalize_number_text(cells)
            if not invalid_as_missing:
                raise_error = partial(self.raise_cell_error, column)
                text = delocalize_numbers(text, self.separator, raise_error)
            numbers = convert_to_floats(text)
        is_invalid = cells.notna() & ~np.isfinite(numbers)
        if not is_invalid.any():
            return numbers
        if not invalid_as_missing:
            reason = "is not a number; correct it, or leave the cell empty"
            self.raise_cell_error(column, is_invalid, reason)
        return numbers.mask(is_invalid)

    def raise_cell_error(self, column: str, is_invalid: pd.Series, reason: str) -> NoReturn:
        """Raise for the first invalid cell of `column`. `reason` follows its header and value."""
        row, header = get_first_row(is_invalid), self.headers[column]
        value = self.read_text(column).loc[row]
        raise GazescoreError(
            f'{header} "{value[:_MAX_SHOWN_CHARACTERS]}" {reason}',
            parameter=header,
            value=value,
            path=self.path,
            row=row,
        )

    def _is_numeric(self, column: str) -> bool:
        return pd.api.types.is_numeric_dtype(self.cells[column])

    def _read_stripped_text(self, column: str) -> pd.Series:
        cells = self.cells[column]
        if cells.dtype != "str":  # A data frame may hold numbers: 7.0 becomes "7".
            cells = cells.convert_dtypes().astype("str")
        return cells.fillna("").str.strip()

    def _read_checked_text(self, column: str) -> pd.Series:
        text = self.read_text(column)
        is_error = text[text.str.startswith("#")].str.fullmatch(ERROR_VALUE_PATTERN)
        if is_error.any():
            reason = "is a spreadsheet's error value; correct the cell"
            self.raise_cell_error(column, is_error, reason)
        return text


def get_first_row(is_selected: pd.Series) -> int:
    """Return the row number of the first selected row."""
    return int(is_selected.index[int(is_selected.argmax())])


def read_table(
    source: TableSource,
    known_columns: Collection[str] = (),
    numeric_columns: Collection[str] = (),
    legacy_encoding: str | None = None,
) -> Table:
    """Read every column of a file or a data frame.

    A file's header is the line near the top that has the most `known_columns`. Its
    `numeric_columns` are parsed at once where possible, which is faster.
    """
    if isinstance(source, Path):
        content = read_utf8(source, legacy_encoding)
        return parse_table(source, content, known_columns, numeric_columns)
    frame, path = source.cells, Path(source.name)
    if index_names := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(index_names)
    headers = {normalize_header(str(header)): normalize_unicode(str(header)) for header in frame}
    if len(headers) < len(frame.columns):
        raise GazescoreError("the table has two columns of one name; keep one", path=path)
    cells = frame.set_axis(list(headers), axis=1).reset_index(drop=True)
    return _drop_header_rows(Table(path, cells, headers, ","))


def parse_table(
    path: Path,
    content: bytes,
    known_columns: Collection[str],
    numeric_columns: Collection[str] = (),
    *,
    is_log: bool = False,
) -> Table:
    """Parse the UTF-8 `content` of `path`.

    With `is_log`, only `known_columns` are read, and a truncated last row is dropped.
    """
    cells, headers, separator = split_cells(path, content, known_columns, numeric_columns, is_log)
    return _drop_header_rows(Table(path, cells, headers, separator))


def _drop_header_rows(table: Table) -> Table:
    """Drop Qualtrics' rows of labels and import ids, and a header repeated by joining files."""
    cells, columns = table.cells, table.columns
    if cells.empty or len(columns) < 2 or cells.dtypes.iloc[0] != "str":
        return table
    is_header = cells[columns[0]] == table.headers[columns[0]]
    for column in columns:
        if is_header.any():
            is_header &= cells[column].astype("str").str.strip() == table.headers[column]
    is_import_id = cells[columns[0]].head(2).str.startswith('{"ImportId"').to_numpy()
    has_labels = any(
        column in cells and cells[column].iloc[0] == label
        for column, label in _QUALTRICS_LABELS.items()
    )
    qualtrics_row_count = int(is_import_id.argmax() + 1 if is_import_id.any() else has_labels)
    is_header.iloc[:qualtrics_row_count] = True
    return table.drop_rows(is_header, "of headers")
