"""Parse the markup within one line.

The rules are stricter than Markdown's, in which 2*3*4 has an italic 3. A delimiter without a
partner is text.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sessions.typesetting.document import Formula, Inline, InlineImage, Paragraph, Span
from sessions.typesetting.segmentation import CJK_RANGES

_LETTER = rf"[^\W\d_{CJK_RANGES}]"
_ALPHANUMERIC = rf"[^\W_{CJK_RANGES}]"
_SIGN = "[-+\N{MINUS SIGN}\N{EN DASH}]"
_SCRIPT = rf"(?:{_ALPHANUMERIC}|{_SIGN}|[.,/()*=°®™]){{1,40}}"
_TOKEN_PATTERN = re.compile(
    rf"""
    <verbatim>(?P<verbatim>.*?)</verbatim>
    | (?P<path>(?:\b[A-Za-z]:|\\|\.)\\[^\s<|]*\\[*$~^]*|\b[A-Za-z]:\\[*$~^]+)
    | \\(?P<escape>[*$^~|<])
    | (?<!\$)\$\$(?!\s[A-Za-z]{{2,}}\s\$)
      (?P<display>\s*(?:\\.|[^$\\\s])(?:\\.|[^$\\])*)\$\$(?![$\d])
    | (?<![$\d])(?!(?<=[A-Z])\$\d)\$(?P<formula>(?:\\.|[^$\\])+)\$(?!\d)
    | !\[[^\[\]]*\]\((?P<image>(?:[^()]|\([^()]*\))+)\)
    | (?P<newline>(?i:<br\ ?/?>))
    | (?P<tag>(?i:</?(?:b|i|u|s|em|strong|sub|sup)>))
    # In x^2+y^2 and e^x+e^y an operand follows the second caret, so it is an operator.
    | \^(?P<sup>
        {_SCRIPT}(?=\^(?!{_SIGN}?(?:{_ALPHANUMERIC}|[({{])))
        | (?:{_SIGN}?\d+{_SIGN}?|{_SIGN})(?=\^(?!\d))
        | {_LETTER}(?=\^{_SIGN})
      )\^
    | (?<=[^\s~(])~(?=\(?{_ALPHANUMERIC})(?P<sub>{_SCRIPT})(?<![,/(=])~(?!\d)
    | (?P<stars>\*+)
    | (?P<pipe>\|)
    """,
    re.VERBOSE,
)
_PRICE_PATTERN = re.compile(r"^\s|\s$|(?<![\^_\\])[-+*/=,(]$")  # between the signs of $5 or $x
_BEFORE_OPENER = re.compile(rf"[\s(\[\"'“‘„«»¿¡>|:\N{{EN DASH}}\N{{EM DASH}}{CJK_RANGES}]?")  # noqa: RUF001
_AFTER_CLOSER = re.compile(rf"(?!{_ALPHANUMERIC}|[(\[])")
_BOLD_WORD_PART = re.compile(rf"\*\*{_LETTER}{{2,}}\*\*(?![\d*])")
_TAG_ALIASES = {"strong": "b", "em": "i"}
_STYLES_BY_STAR_COUNT = {1: ["i"], 2: ["b"], 3: ["b", "i"]}


@dataclass(frozen=True)
class Token:
    """`kind` is "text" or a group name of the token pattern. `start` and `end` index the line."""

    kind: str
    value: str
    start: int
    end: int


def tokenize_line(line: str) -> Iterator[Token]:
    """Yield tokens that cover `line`."""
    text_start = search_start = 0
    while match := _TOKEN_PATTERN.search(line, search_start):
        kind = str(match.lastgroup)
        value = match[kind]
        if kind == "formula" and _PRICE_PATTERN.search(value) and not _has_command(value):
            search_start = match.start() + 1
            continue
        if text_start < match.start():
            yield Token("text", line[text_start : match.start()], text_start, match.start())
        yield Token(kind, value, *match.span())
        text_start = search_start = match.end()
    if text_start < len(line):
        yield Token("text", line[text_start:], text_start, len(line))


def parse_inlines(line: str) -> Paragraph:
    """Return the spans, formulas and images of `line`."""
    tokens = list(tokenize_line(line))
    style_changes = _match_tags(tokens)
    style_changes |= _match_stars(tokens, line, style_changes.keys())
    depths: Counter[str] = Counter()
    inlines: list[Inline] = []
    for index, token in enumerate(tokens):
        if index in style_changes:
            depths.update(style_changes[index])
        elif token.kind in ("formula", "display"):
            inlines.append(
                Formula(token.value.strip(), token.kind == "display", frozenset(+depths))
            )
        elif token.kind == "image":
            inlines.append(InlineImage(token.value.strip()))
        elif token.value:
            styles = frozenset(+depths) | ({token.kind} & {"sub", "sup"})
            inlines.append(Span("\n" if token.kind == "newline" else token.value, styles))
    return tuple(inlines)


def _has_command(latex: str) -> bool:
    return bool(re.search(r"(?<![:\w])\\[A-Za-z]{2}", latex))


def _match_tags(tokens: Sequence[Token]) -> dict[int, dict[str, int]]:
    """Return the change in each style's depth, by the token index of each paired tag."""
    changes: dict[int, dict[str, int]] = {}
    open_indices: dict[str, list[int]] = {}
    for index, token in enumerate(tokens):
        if token.kind == "tag":
            name = token.value.strip("</>").lower()
            style, stack = _TAG_ALIASES.get(name, name), open_indices.setdefault(name, [])
            if "/" not in token.value:
                stack.append(index)
            elif stack:
                changes[stack.pop()], changes[index] = {style: 1}, {style: -1}
    return changes


def _match_stars(
    tokens: Sequence[Token], line: str, tag_indices: Collection[int]
) -> dict[int, dict[str, int]]:
    """Return the change in each style's depth, by the token index of each paired run of stars."""
    changes: dict[int, dict[str, int]] = {}
    open_indices: dict[str, int] = {}  # by style
    pairs: list[tuple[str, int, int]] = []
    for index, token in enumerate(tokens):
        if token.kind != "stars" or len(token.value) > 3:
            continue
        styles = _STYLES_BY_STAR_COUNT[len(token.value)]
        # Tags are skipped, so that the stars of <i>a</i>*<i>b</i>*<i>c</i> are operators.
        first_index = last_index = index
        while first_index - 1 in tag_indices:
            first_index -= 1
        while last_index + 1 in tag_indices:
            last_index += 1
        start, end = tokens[first_index].start, tokens[last_index].end
        before, after = line[start - 1 : start], line[end : end + 1]
        if (
            before.strip()
            and (_AFTER_CLOSER.match(after) or (styles == ["b"] and after.isalpha()))
            and all(
                style in open_indices
                and re.search(r"[^\s.*]", line[tokens[open_indices[style]].end : token.start])
                for style in styles
            )
        ):
            pairs += [(style, open_indices.pop(style), index) for style in styles]
        elif after.strip() and (
            _BEFORE_OPENER.fullmatch(before) or _BOLD_WORD_PART.match(line, token.start)
        ):
            open_indices |= dict.fromkeys(styles, index)
    # A run of three stars is text unless both of its styles are paired.
    while True:
        counts = Counter(index for _, *indices in pairs for index in indices)
        partial = {index for index in counts if tokens[index].value == "***" and counts[index] < 2}
        if not partial:
            break
        pairs = [pair for pair in pairs if partial.isdisjoint(pair[1:])]
    for style, opener_index, closer_index in pairs:
        changes.setdefault(opener_index, {})[style] = 1
        changes.setdefault(closer_index, {})[style] = -1
    return changes
