"""Parse markup into paragraphs, lists and tables, and convert between markup and plain text."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from sessions.typesetting.blocks import Alignment
from sessions.typesetting.document import (
    Formula,
    InlineImage,
    ItemList,
    ListItem,
    Node,
    Paragraph,
    Span,
    Table,
    iterate_inlines,
)
from sessions.typesetting.inline_markup import parse_inlines, tokenize_line

LIST_MARKER_PATTERN = re.compile(r"(\s*)([-*•]|\d{1,3}[.)])\s+(?=\S)")
DELIMITER_ROW_PATTERN = re.compile(r"(?=.*\|)\s*+\|?\s*+:?-+:?\s*+(?:\|\s*+:?-+:?\s*+)*\|?\s*")
_SPECIAL_PATTERN = re.compile(r"[*$^~|<\\]|!\[|^\s*(?:[-•]|\d+[.)])(?:\s|$)")
_MULTILINE_FORMULA_PATTERN = re.compile(r"(?m)^\$\$(?=\s*[^$\s])[^$\n]*\n[^$]*\$\$(?= *\r?$)")
_MAX_LIST_LEVEL = 3
_ALIGNMENTS_BY_COLONS: dict[tuple[bool, bool], Alignment] = {
    (False, False): "start",
    (True, False): "left",
    (False, True): "right",
    (True, True): "center",
}


def escape_markup(text: str) -> str:
    """Return markup that shows `text` verbatim."""
    escaped_lines = []
    for line, terminated_line in zip(text.splitlines(), text.splitlines(True), strict=True):
        terminator = terminated_line[len(line) :]
        if _SPECIAL_PATTERN.search(line):
            line = line.replace("</verbatim>", "<</verbatim><verbatim>/verbatim>")
            line = f"<verbatim>{line}</verbatim>"
        escaped_lines.append(line + terminator)
    return "".join(escaped_lines)


def convert_to_plain_text(markup: str) -> str:
    """Return the text that `markup` shows, with each formula as its LaTeX and without images."""
    lines = []
    for node in parse_markup(markup):
        if isinstance(node, ItemList):
            lines += [f"{item.marker} {_join_inlines(item.paragraph)}" for item in node.items]
        elif isinstance(node, Table):
            lines += ["\t".join(map(_join_inlines, row)) for row in node.rows]
        else:
            lines.append(_join_inlines(node))
    return "\n".join(lines)


def list_image_names(markup: str) -> list[str]:
    """Return the distinct names of the inline images, in reading order."""
    inlines = iterate_inlines(parse_markup(markup))
    return list(dict.fromkeys(inline.name for inline in inlines if isinstance(inline, InlineImage)))


def parse_markup(markup: str) -> list[Node]:
    """Return the nodes of `markup`. Every string is valid markup."""
    lines = join_display_formulas(markup).splitlines()
    nodes: list[Node] = []
    index = 0
    while index < len(lines):
        if table := _parse_table(lines[index:]):
            nodes.append(table)
            index += len(table.rows) + 1
        elif item_list := _parse_list(lines[index:]):
            nodes.append(item_list)
            index += len(item_list.items)
        else:
            nodes.append(parse_inlines(lines[index]))
            index += 1
    return nodes


def join_display_formulas(markup: str) -> str:
    """Return `markup`, of the same length, with each multi-line $$ formula on one line."""
    return _MULTILINE_FORMULA_PATTERN.sub(lambda match: " ".join(re.split(r"\s", match[0])), markup)


def _join_inlines(paragraph: Paragraph) -> str:
    return "".join(
        inline.text if isinstance(inline, Span) else inline.latex
        for inline in paragraph
        if isinstance(inline, Span | Formula)
    )


def _parse_list(lines: Sequence[str]) -> ItemList | None:
    """Return the list at the start of `lines`. One line alone, such as "- 3", is not a list."""
    matches = [match for match in takewhile(bool, map(LIST_MARKER_PATTERN.match, lines)) if match]
    if len(matches) < 2:
        return None
    # Before numbers alone, a hyphen may be a minus sign, so it is not replaced by a bullet.
    is_numeric = all(
        re.fullmatch(r"\d[\d\s.,/]*", match.string[match.end() :]) for match in matches
    )
    items, indents = [], list[int]()
    for match in matches:
        indent = len(match[1].expandtabs(4))
        indents = [*(outer for outer in indents if outer <= indent - 2), indent]
        marker = match[2] if is_numeric or match[2][0].isdigit() else "•"
        level = min(len(indents) - 1, _MAX_LIST_LEVEL)
        items.append(ListItem(marker, level, parse_inlines(match.string[match.end() :])))
    return ItemList(tuple(items))


def _parse_table(lines: Sequence[str]) -> Table | None:
    """Return the table at the start of `lines`. Short rows are padded, so no cell is lost."""
    if len(lines) < 2 or not DELIMITER_ROW_PATTERN.fullmatch(lines[1]):
        return None
    rows = list(takewhile(bool, map(_split_cells, lines)))
    if len(rows) < 2:
        return None
    delimiters = rows.pop(1)
    column_count = max(map(len, rows))
    delimiters = (delimiters + ["-"] * column_count)[:column_count]
    return Table(
        tuple(tuple(map(parse_inlines, row + [""] * (column_count - len(row)))) for row in rows),
        tuple(_ALIGNMENTS_BY_COLONS[cell[0] == ":", cell[-1] == ":"] for cell in delimiters),
    )


def _split_cells(line: str) -> list[str]:
    """Return the cells of a table row, or no cells if `line` has no separator."""
    line = line.strip()
    separators = [token.start for token in tokenize_line(line) if token.kind == "pipe"]
    if not separators:
        return []
    cells = [line[start + 1 : end].strip() for start, end in pairwise([-1, *separators, len(line)])]
    return cells[separators[0] == 0 : len(cells) - (separators[-1] == len(line) - 1)]
