"""Convert formatted runs of text, such as a spreadsheet cell's, to markup."""

from collections.abc import Sequence
from itertools import groupby

from sessions.typesetting.document import Styles
from sessions.typesetting.inline_markup import tokenize_line
from sessions.typesetting.markup import (
    DELIMITER_ROW_PATTERN,
    LIST_MARKER_PATTERN,
    escape_markup,
    join_display_formulas,
)

_Run = tuple[str, Styles]
_NO_STYLES: Styles = frozenset()


def convert_runs_to_markup(runs: Sequence[_Run], is_markup: bool) -> str:
    """Return the text of `runs` with their styles as tags, and escaped unless `is_markup`."""
    text = "".join(run_text for run_text, _ in runs)
    styles = [run_styles for run_text, run_styles in runs for _ in run_text]
    has_table = any(map(DELIMITER_ROW_PATTERN.fullmatch, text.splitlines()))
    if is_markup:
        text = join_display_formulas(text)
    lines, start = [], 0
    for line, terminated_line in zip(text.splitlines(), text.splitlines(True), strict=True):
        line_styles = styles[start : start + len(line)]
        start += len(terminated_line)
        if is_markup:
            units = _split_markup(line, line_styles, has_table)
        else:
            units = list(zip(line, line_styles, strict=True))
        parts = []
        for unit_styles, group in groupby(units, lambda unit: unit[1]):
            part = "".join(unit_text for unit_text, _ in group)
            part = part if is_markup else escape_markup(part)
            for style in sorted(unit_styles):
                part = f"<{style}>{part}</{style}>"
            parts.append(part)
        lines.append("".join(parts))
    return "\n".join(lines)


def _split_markup(line: str, styles: Sequence[Styles], has_table: bool) -> list[_Run]:
    """Return the units of `line` that a tag may enclose. List and table syntax gets no style."""
    if DELIMITER_ROW_PATTERN.fullmatch(line):
        return [(line, _NO_STYLES)]
    marker = LIST_MARKER_PATTERN.match(line)
    marker_end = marker.end() if marker else 0
    units = [(line[:marker_end], _NO_STYLES)]
    line, styles = line[marker_end:], styles[marker_end:]
    for token in tokenize_line(line):
        text, token_styles = line[token.start : token.end], styles[token.start : token.end]
        if token.kind in ("text", "path"):
            units += zip(text, token_styles, strict=True)
        elif token.kind == "pipe" and has_table:
            units.append((text, _NO_STYLES))
        else:
            common_styles = frozenset.intersection(*token_styles)
            if token.kind in ("formula", "display"):
                text = _convert_scripts(text, [style - common_styles for style in token_styles])
            units.append((text, common_styles))
    return units


def _convert_scripts(formula: str, styles: Sequence[Styles]) -> str:
    """Return `formula` with its raised and lowered runs as LaTeX scripts."""
    operators = ["^" if "sup" in style else "_" if "sub" in style else "" for style in styles]
    parts = []
    for operator, group in groupby(zip(formula, operators, strict=True), lambda pair: pair[1]):
        text = "".join(character for character, _ in group)
        latex = text.rstrip("$")
        parts.append(f"{operator}{{{latex}}}{text[len(latex) :]}" if operator else text)
    return "".join(parts)
