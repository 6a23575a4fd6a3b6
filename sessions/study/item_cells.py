"""Read the formatting of an item sheet's cells, and find those not shown as intended."""

import re
import zipfile
from collections.abc import Iterator, Sequence

from gazescore_core.errors import GazescoreError
from gazescore_core.tables.formula_text import ERROR_VALUE_PATTERN
from gazescore_core.tables.reader import Table
from gazescore_core.tables.text_decoding import normalize_unicode
from sessions.typesetting.document import Styles
from sessions.typesetting.formatted_runs import convert_runs_to_markup

_MONTH_PATTERN = r"(?:Jan|Feb|M[aä]r|Mrz|Apr|Ma[iy]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_DATE_PATTERN = (
    rf"\d{{1,2}}-{_MONTH_PATTERN}(?:-\d\d)?|{_MONTH_PATTERN}-\d\d|\d\d\. {_MONTH_PATTERN}"
)
_ERROR_PATTERN = rf"{ERROR_VALUE_PATTERN}|#N/A|Err:5\d\d"
_LITERAL_ADVICE = "or if it is meant, put an apostrophe before it"
_REASONS_BY_PATTERN = {
    _ERROR_PATTERN: f"is a spreadsheet's error value; type it again as text, {_LITERAL_ADVICE}",
    _DATE_PATTERN: (
        "is a date that a spreadsheet made of a fraction or a range; type it again as text, "
        + _LITERAL_ADVICE
    ),
    "(?s).*\N{REPLACEMENT CHARACTER}.*": "has lost a character in another encoding; type it again",
}
_MARKUP_PATTERN = (
    r"(?is).*(?:</(?:b|i|u|em|strong|sub|sup)>|<br ?/?>|\$[^$]*\\[a-z]+[^$]*\$).*"
    r"|\S+\.(?:png|jpe?g|gif)"
)


def find_damaged_cells(table: Table, shown_columns: Sequence[str]) -> Iterator[GazescoreError]:
    """Yield an error for each cell that a spreadsheet changed, or shows unlike its value."""
    for name in "item", *shown_columns:
        for pattern, reason in _REASONS_BY_PATTERN.items():
            yield from _find_matches(table, name, pattern, reason)
    if zipfile.is_zipfile(table.path):
        from gazescore_core.tables.xlsx import find_formatted_numbers

        names = _get_names_by_column_number(table, shown_columns)
        for row, column in find_formatted_numbers(table.path.read_bytes()):
            if column in names and row in table.cells.index:
                yield GazescoreError(
                    f"the cell in column {column} is stored as a date or a formatted number; "
                    "format it as text and type it again",
                    parameter=names[column],
                    path=table.path.name,
                    row=row,
                )


def read_formatted_cells(
    table: Table, shown_columns: Sequence[str], is_markup: bool
) -> dict[tuple[int, str], str]:
    """Return the markup of each formatted xlsx cell, by row and column name.

    Unless `is_markup`, a cell's text is escaped, and a style of the whole cell is ignored except
    for raised and lowered text.
    """
    if not zipfile.is_zipfile(table.path):
        return {}
    from gazescore_core.tables.xlsx import read_text_runs

    names = _get_names_by_column_number(table, shown_columns)
    texts = {name: table.read_text(name) for name in shown_columns}
    markup_by_cell = {}
    for (row, column), runs in read_text_runs(table.path.read_bytes()).items():
        if column not in names or row not in table.cells.index:
            continue
        if not is_markup:
            cell_styles = frozenset.intersection(*(styles for text, styles in runs if text.strip()))
            runs = [(text, styles - (cell_styles - {"sub", "sup"})) for text, styles in runs]
        if any(styles for text, styles in runs if text.strip()):
            runs = _trim_runs(runs, unescape_literal(texts[names[column]][row]))
            markup_by_cell[row, names[column]] = convert_runs_to_markup(runs, is_markup)
    return markup_by_cell


def find_unrendered_markup(table: Table, shown_columns: Sequence[str]) -> Iterator[GazescoreError]:
    """Yield a finding for each cell that looks like HTML, LaTeX or an image's file name."""
    reason = (
        "looks like markup or an image's name, but is shown as typed; for markup, set "
        "rich_text = true under [appearance] in study.toml"
    )
    for name in shown_columns:
        yield from _find_matches(table, name, _MARKUP_PATTERN, reason)


def unescape_literal(text: str) -> str:
    """Remove the apostrophe that marks a date or an error value as intended."""
    return text[1:] if re.fullmatch(rf"'(?:{_ERROR_PATTERN}|{_DATE_PATTERN})", text) else text


def _get_names_by_column_number(table: Table, names: Sequence[str]) -> dict[int, str]:
    return {1 + table.columns.index(name): name for name in names}


def _trim_runs(runs: Sequence[tuple[str, Styles]], shown_text: str) -> list[tuple[str, Styles]]:
    """Return the characters of `runs` that make `shown_text`: no outer spaces or escape prefix."""
    characters = [(part, styles) for text, styles in runs for part in normalize_unicode(text)]
    text = "".join(character for character, _ in characters)
    start = text.find(shown_text)
    return characters[start : start + len(shown_text)] if start >= 0 else characters


def _find_matches(table: Table, name: str, pattern: str, reason: str) -> Iterator[GazescoreError]:
    texts = table.read_text(name)
    matches = texts[texts.str.fullmatch(pattern)]
    for row, text in zip(matches.index, matches, strict=True):
        yield GazescoreError(
            f'{table.headers[name]} "{text[:40]}" {reason}',
            parameter=name,
            value=text,
            path=table.path.name,
            row=row,
        )
