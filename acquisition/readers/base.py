"""The protocol of a gaze file reader, and the file that it is given."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import pandas as pd

from acquisition.recording import GazeRecording, Part
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.reader import Table, parse_table
from gazescore_core.tables.text_decoding import read_utf8

HEADER_LINE_COUNT, _HEADER_BYTE_COUNT = 30, 2**18  # as far as the table reader seeks a header
_TEXT_CELL = re.compile(r"[^\W\d][^,;\t|\"]*")
_ROW_TYPE_COLUMNS = ("datatype", "data_type", "type")


@dataclass(frozen=True)
class GazeFile:
    """A file that is decoded at most once, however many readers inspect it."""

    path: Path

    @cached_property
    def content(self) -> bytes:
        """The text in UTF-8, also of a compressed file or a workbook."""
        return read_utf8(self.path, is_log=True)

    def find_header(self, known_columns: Collection[str]) -> set[str]:
        """Return the normalized cells of the top line that has the most `known_columns`."""
        return max(
            self._top_lines, key=lambda cells: len(cells.intersection(known_columns)), default=set()
        )

    def read_table(self, columns: Collection[str], numeric_columns: Collection[str]) -> Table:
        """Return those of the normalized `columns` that the file has, and its rows' type."""
        known_columns = [*columns, *_ROW_TYPE_COLUMNS]
        return parse_table(self.path, self.content, known_columns, numeric_columns, is_log=True)

    @cached_property
    def _top_lines(self) -> list[set[str]]:
        head = self.content[:_HEADER_BYTE_COUNT].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return [
            set(map(normalize_header, _TEXT_CELL.findall(line.decode(errors="ignore"))))
            for line in head.split(b"\n", HEADER_LINE_COUNT)[:HEADER_LINE_COUNT]
        ]


@dataclass(frozen=True)
class Fallbacks:
    """The user's values for what a file may not record. Each is ignored where the file has its own.

    Attributes:
        rate_hz: the sampling rate, for a file without a clock.
        screen_px: the screen's width and height, for gaze in pixels.
        screen_cm: the screen's width and height, for gaze in millimeters.
    """

    rate_hz: float | None = None
    screen_px: tuple[int, int] | None = None
    screen_cm: tuple[float, float] | None = None

    def require_screen_px(self, path: Path) -> tuple[int, int]:
        """Return `screen_px` for the file at `path`, or raise if there is none."""
        if self.screen_px is None:
            raise GazescoreError(
                "the file has gaze in pixels, but not the screen's resolution; give it with "
                f"{format_argument('screen_px')}",
                parameter="screen_px",
                path=path,
            )
        return self.screen_px


class GazeReader(Protocol):
    """Reads one file format. `description` names it in the error for an unknown file."""

    description: str

    def can_read(self, file: GazeFile) -> bool:
        """Return whether `file` has this format, without parsing all of it."""

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        """Return the samples, and those of the `parts` that the file has."""


def drop_message_rows(table: Table, is_message: pd.Series | bool = False) -> Table:
    """Return `table` without the rows in `is_message`, and those whose type is a message."""
    is_dropped = pd.Series(is_message, table.cells.index)
    if type_column := table.find_column(_ROW_TYPE_COLUMNS):
        is_dropped |= table.read_text(type_column).str.upper().isin(["MSG", "MESSAGE"])
    return table.drop_rows(is_dropped, "that hold a message and no sample")


def read_optional_numbers(table: Table, column: str) -> pd.Series:
    """Return a column that the gaze does not depend on, with NaN for each damaged cell."""
    try:  # Only this way understands a locale's number format.
        return table.read_numbers(column)
    except GazescoreError:
        return table.read_numbers(column, invalid_as_missing=True)


def check_validity_flags(table: Table, column: str, flags: pd.Series) -> None:
    """Raise if one of the `flags` of `column` is outside 0 to 1, as in a row of totals."""
    if (is_invalid := (flags < 0) | (flags > 1)).any():
        reason = "is not 0 or 1; remove the row if it is not a sample"
        table.raise_cell_error(column, is_invalid, reason)
