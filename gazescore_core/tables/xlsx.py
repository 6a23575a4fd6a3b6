"""Read the first visible sheet of an xlsx workbook as the text that it displays."""

import csv
import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from gazescore_core.errors import GazescoreError
from gazescore_core.tables.formula_text import UNCALCULATED_PREFIX

_STRICT_NAMESPACE = b"purl.oclc.org/ooxml/spreadsheetml"
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA_TAG = re.compile(rb"<(?:\w+:)?f[ >]")
_PADDED_FORMAT = re.compile(r'((?:"[^"]*"|\\.)*)(00+)')  # 000, or "P"000

logger = logging.getLogger(__name__)


def convert_to_csv(path: Path, content: bytes) -> str:
    """Return the sheet as CSV. A formula without a result is `UNCALCULATED_PREFIX` and its cell."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        workbook_xml = archive.read("xl/workbook.xml")
    if _STRICT_NAMESPACE in workbook_xml:
        raise GazescoreError(
            'the file is a "Strict Open XML Spreadsheet"; save it as "Excel Workbook (*.xlsx)" or '
            'as "CSV UTF-8"',
            path=path,
        )
    sheet = _open_sheet(content, read_only=True, data_only=True)
    if len(_list_visible_sheets(sheet.parent)) > 1:
        logger.info('%s has several sheets; reading "%s", the first.', path, sheet.title)
    with sheet._get_source() as source:  # a read-only sheet does not list its merged ranges
        sheet_xml = source.read()
    rows = [[_format_cell(cell) for cell in row] for row in sheet.iter_rows()]
    if _FORMULA_TAG.search(sheet_xml):
        _mark_uncalculated_formulas(
            rows, content, is_recalculated=b'fullCalcOnLoad="1"' in workbook_xml
        )
    for reference in _MERGED_RANGE.findall(sheet_xml):
        _fill_merged_range(rows, reference.decode())
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def find_formatted_numbers(content: bytes) -> Iterator[tuple[int, int]]:
    """Yield the row and column of each date or number that the sheet shows unlike its value."""
    for row in _open_sheet(content, data_only=True).iter_rows():
        for cell in row:
            if (
                cell.value is not None
                and cell.data_type in ("n", "d")
                and not _is_plain_number(cell)
            ):
                yield cell.row, cell.column


def read_text_runs(content: bytes) -> dict[tuple[int, int], list[tuple[str, frozenset[str]]]]:
    """Return the text and styles of each run, by the row and column of each cell with a style.

    The styles are named as in HTML: b, i, u, s, sub and sup.
    """
    sheet = _open_sheet(content, data_only=True, rich_text=True)
    runs_by_cell = {}
    for row in sheet.iter_rows():
        for cell in row:
            if isinstance(cell.value, list):
                runs = [
                    (unescape(str(run)), _get_styles(getattr(run, "font", cell.font)))
                    for run in cell.value
                ]
            elif cell.value is not None:
                runs = [(str(_format_cell(cell)), _get_styles(cell.font))]
            else:
                continue
            if any(styles for text, styles in runs if text.strip()):
                runs_by_cell[cell.row, cell.column] = runs
    for merged in sheet.merged_cells.ranges:
        if runs := runs_by_cell.get((merged.min_row, merged.min_col), []):
            runs_by_cell |= dict.fromkeys(merged.left, runs)
    return runs_by_cell


def _is_plain_number(cell: Any) -> bool:
    return cell.number_format in ("General", "@") or (
        bool(cell.number_format == "0" or _PADDED_FORMAT.fullmatch(cell.number_format))
        and isinstance(cell.value, int)
    )


def _get_styles(font: Any) -> frozenset[str]:
    flags = {
        "b": font.b,
        "i": font.i,
        "u": font.u not in (None, "none"),
        "s": font.strike,
        "sub": font.vertAlign == "subscript",
        "sup": font.vertAlign == "superscript",
    }
    return frozenset(style for style, is_set in flags.items() if is_set)


def _format_cell(cell: Any) -> object:
    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return np.format_float_positional(value, 15, fractional=False, trim="-")
    if isinstance(value, int) and (padding := _PADDED_FORMAT.fullmatch(cell.number_format)):
        return re.sub(r'["\\]', "", padding[1]) + str(value).zfill(len(padding[2]))
    return "" if cell.data_type == "str" else value  # a formula's result may be the empty string


def _mark_uncalculated_formulas(
    rows: list[list[object]], content: bytes, *, is_recalculated: bool
) -> None:
    """Mark the formulas in `rows` that have no result.

    Some libraries store none. Others store 0, and request a recalculation on loading.
    """
    formulas = {
        (cell.row - 1, cell.column - 1): cell.coordinate
        for row in _open_sheet(content, read_only=True).iter_rows()
        for cell in row
        if cell is not EMPTY_CELL and cell.data_type == "f"
    }
    are_placeholders = is_recalculated and all(rows[row][column] == 0 for row, column in formulas)
    for (row, column), coordinate in formulas.items():
        if rows[row][column] is None or are_placeholders:
            rows[row][column] = UNCALCULATED_PREFIX + coordinate


def _fill_merged_range(rows: list[list[object]], reference: str) -> None:
    """Copy a merged range's value down its first column. Other columns mean something else."""
    left, top, _, bottom = range_boundaries(reference)
    if top <= len(rows) and left <= len(rows[top - 1]):
        for row in rows[top:bottom]:
            row += [None] * (left - len(row))
            row[left - 1] = rows[top - 1][left - 1]


def _list_visible_sheets(workbook: Any) -> list[Any]:
    return [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


def _open_sheet(content: bytes, **options: bool) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # openpyxl warns of styles and extensions that it skips
        sheet = _list_visible_sheets(openpyxl.load_workbook(io.BytesIO(content), **options))[0]
    if options.get("read_only"):
        sheet.reset_dimensions()  # some programs store incorrect dimensions
    return sheet
