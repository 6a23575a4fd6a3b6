"""Read a table of word boxes and a table of fixations, from any tracker."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fixation.reading.text_block import TextBlock
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import format_name_list, normalize_identifiers, normalize_item_id
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.reader import PERSON_COLUMNS, Table, TableSource, read_table
from gazescore_core.tables.time_columns import convert_to_seconds, find_time_unit

_BOX_COLUMNS = ["left", "top", "right", "bottom"]
_PASSAGE_COLUMNS = ("passage", "item")
_TRIAL_COLUMNS = (
    *(name for name in PERSON_COLUMNS if name != "id"),  # "id" may number the fixations
    "file", "segment", "trial",
)  # fmt: skip
_X_COLUMNS, _Y_COLUMNS = ("x_px", "x"), ("y_px", "y")
_START_COLUMNS, _END_COLUMNS, _DURATION_COLUMNS = (
    (f"{name}_s", f"{name}_ms", name) for name in ("start", "end", "duration")
)
_MAX_BACKWARD_SHARE = 0.25  # of the steps between words; a quotation may run in the other direction
_MAX_MEDIAN_DURATION_S = 10
_MAX_MEDIAN_FRACTION = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Passage:
    """A passage of the word table. `line_numbers` has the table's number of each line."""

    name: str
    block: TextBlock
    line_numbers: np.ndarray


@dataclass(frozen=True)
class FixationFile:
    """A table of fixations.

    Attributes:
        rows: all its columns, under their own headers.
        values: `x,y,start_s,duration_s` in pixels and seconds, `passage` as a key of the word
            table, and `trial` as a number.
        trial_columns: the headers of the columns that identify or describe a whole trial.
    """

    rows: pd.DataFrame
    values: pd.DataFrame
    trial_columns: list[str]


def read_passages(source: TableSource) -> dict[str, Passage]:
    """Return the passages by normalized name. A table without names has one, under ""."""
    table = read_table(source, ["line", "word", *_BOX_COLUMNS, *_PASSAGE_COLUMNS])
    table.require_columns("line", "word", *_BOX_COLUMNS)
    table.require_rows()
    words = pd.DataFrame({name: _read_required(table, name) for name in ("line", *_BOX_COLUMNS)})
    if (is_invalid := (words["line"] % 1 != 0) | (words["line"].abs() > 1e6)).any():
        table.raise_cell_error("line", is_invalid, "is not a line number; give a whole number")
    for low, high in ("left", "right"), ("top", "bottom"):
        if (is_invalid := words[high] <= words[low]).any():
            reason = f"is not greater than {low}; give pixels from the screen's top left corner"
            table.raise_cell_error(high, is_invalid, reason)
    column = table.find_column(_PASSAGE_COLUMNS)
    words = words.assign(
        word=table.read_text("word"), name=table.read_ids(column) if column else ""
    )
    passages = {}
    for key, rows in words.groupby(normalize_identifiers(words["name"], normalize_item_id)):
        rows = rows.sort_values("line", kind="stable")
        lines = rows["line"].to_numpy(int)
        block = TextBlock.from_words(rows["word"].tolist(), lines, rows[_BOX_COLUMNS].to_numpy())
        _check_reading_order(table, rows.index, block)
        passages[str(key)] = Passage(rows["name"].iloc[0], block, np.unique(lines))
    return passages


def _check_reading_order(table: Table, rows: pd.Index, block: TextBlock) -> None:
    is_same_line = np.diff(block.word_lines) == 0
    steps = np.diff(block.boxes[:, 0]) * (-1 if block.is_right_to_left else 1)
    is_backward = pd.Series(is_same_line & (steps <= 0), rows[1:])
    if is_backward.sum() > _MAX_BACKWARD_SHARE * is_same_line.sum():
        reason = "is out of order; list each line's words once, in reading order"
        table.raise_cell_error("word", is_backward, reason)
    centers = block.boxes[:, 1::2].mean(axis=1)
    heights = block.boxes[1:, 3] - block.boxes[1:, 1]
    is_misplaced = np.where(is_same_line, abs(np.diff(centers)) >= heights, np.diff(centers) <= 0)
    if is_misplaced.any():
        reason = (
            "does not match the word's position; number the lines from the top down, and give "
            "each page or column its own passage"
        )
        table.raise_cell_error("line", pd.Series(is_misplaced, rows[1:]), reason)


def read_fixation_file(
    source: TableSource,
    passages: dict[str, Passage],
    options: ReadOptions,
    screen_px: tuple[int, int] | None,
) -> FixationFile:
    """Return the fixations. With `screen_px`, their positions may be screen fractions."""
    table = read_table(
        source, [*_TRIAL_COLUMNS, *_PASSAGE_COLUMNS, *_X_COLUMNS, *_Y_COLUMNS, *_START_COLUMNS]
    )
    start_column = table.get_column(_START_COLUMNS)
    end_column = table.get_column(_END_COLUMNS + _DURATION_COLUMNS)
    x_column, y_column = table.get_column(_X_COLUMNS), table.get_column(_Y_COLUMNS)
    table.require_rows()
    numbers = {name: _read_required(table, name) for name in (start_column, end_column)}
    numbers |= {name: table.read_numbers(name) for name in (x_column, y_column)}
    start_s, end_s = (
        convert_to_seconds(numbers[name], table.headers[name], options)
        for name in (start_column, end_column)
    )
    duration_s = end_s - start_s if end_column in _END_COLUMNS else end_s
    _check_durations(table, end_column, duration_s, options)
    values = pd.DataFrame({"x": numbers[x_column], "y": numbers[y_column]})
    if values.abs().median().max() < _MAX_MEDIAN_FRACTION:
        if screen_px is None:
            reason = f"seems to be a screen fraction; give {format_argument('screen_px')}"
            table.raise_cell_error(x_column, values["x"].notna(), reason)
        values *= np.array(screen_px)
    else:
        for column in x_column, y_column:
            _check_no_thousands_separator(table, column, numbers[column])
    passage_column, passage_keys = _match_passages(table, passages)
    key_columns = [name for name in _TRIAL_COLUMNS if table.has_values(name)]
    keys = [normalize_identifiers(table.read_ids(name)) for name in key_columns]
    if passage_column:
        key_columns.append(passage_column)
        keys.append(normalize_identifiers(table.read_text(passage_column), normalize_item_id))
    trials = values.groupby([passage_keys, *keys], sort=False).ngroup()
    values = values.assign(
        start_s=start_s, duration_s=duration_s, passage=passage_keys, trial=trials
    )
    if (is_repeated := values.duplicated(["trial", "start_s"])).any():
        reason = "occurs twice in one trial; remove the row, or add a column trial that differs"
        table.raise_cell_error(start_column, is_repeated, reason)
    rows = pd.DataFrame(
        {
            name: table.read_text(name) if table.cells[name].dtype == "str" else table.cells[name]
            for name in table.columns
        }
        | numbers
    )
    is_constant = rows.groupby(trials).nunique(dropna=False).max() == 1
    ignored_columns = {*numbers, *_DURATION_COLUMNS, "line", "word", "aoi", "samples"}
    trial_columns = [
        table.headers[name]
        for name in table.columns
        if name in key_columns or (is_constant[name] and name not in ignored_columns)
    ]
    rows = rows.rename(columns=table.headers).reset_index(drop=True)
    return FixationFile(rows, values.reset_index(drop=True), trial_columns)


def _read_required(table: Table, column: str) -> pd.Series:
    numbers = table.read_numbers(column)
    if (is_missing := numbers.isna()).any():
        table.raise_cell_error(column, is_missing, "is empty; fill it in, or remove the row")
    return numbers


def _check_no_thousands_separator(table: Table, column: str, pixels: pd.Series) -> None:
    """Raise if all pixels are whole numbers, except for some such as 1.025."""
    is_fractional = pixels % 1 > 0
    if is_fractional.any() and pixels[is_fractional].between(1, 10).all():
        reason = "seems to have a thousands separator; save the numbers without one"
        table.raise_cell_error(column, is_fractional, reason)


def _check_durations(
    table: Table, column: str, duration_s: pd.Series, options: ReadOptions
) -> None:
    if (is_negative := duration_s < 0).any():
        table.raise_cell_error(column, is_negative, "gives a negative duration; correct it")
    has_unit = find_time_unit(table.headers[column], options)
    if not has_unit and (median := duration_s.median()) > _MAX_MEDIAN_DURATION_S:
        reason = (
            f"seems to be in milliseconds, as a typical fixation lasts {median:g}; add "
            f"{format_argument('time_unit', 'ms')}"
        )
        table.raise_cell_error(column, duration_s > _MAX_MEDIAN_DURATION_S, reason)


def _match_passages(table: Table, passages: dict[str, Passage]) -> tuple[str, pd.Series]:
    """Return the column that names the passage, and each row's key in `passages`."""
    column = table.find_column(_PASSAGE_COLUMNS)
    if not column and len(passages) > 1:
        raise GazescoreError(
            f"the table has no column passage, and the words are of {len(passages)}; add one",
            parameter="passage",
            path=table.path,
        )
    if not column or "" in passages:
        return column, pd.Series(next(iter(passages)), table.cells.index)
    names = table.read_text(column)
    keys = normalize_identifiers(names, normalize_item_id)
    is_unknown = ~keys.isin(passages)
    if is_unknown.all():
        table.raise_cell_error(column, is_unknown, "is not in the table of words; correct it")
    if is_unknown.any():
        logger.warning(
            "%s: the table of words lacks %s, so %d fixation(s) have no line.",
            *(table.path, format_name_list(f'"{name}"' for name in names[is_unknown].unique())),
            is_unknown.sum(),
        )
    return column, keys
