"""Split text into words and graphemes, and control where a line may break."""

import functools
import re
import unicodedata
from collections.abc import Iterator

ZERO_WIDTH_SPACE, ZERO_WIDTH_JOINER, WORD_JOINER = "\u200b", "\u200d", "\u2060"
CJK_RANGES = "\u2e80-\u2fff\u3001-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
INVISIBLE_PATTERN = re.compile(
    f"[\u00ad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff{_SELECTORS}]"
)
_SPACES = " \u2000-\u2006\u2008-\u200b\u3000"
_NO_BREAK_BEFORE = "、。，．！？：；）」』】〉》ー…”’,.!?:;)"  # noqa: RUF001
_NO_BREAK_AFTER = "（「『【〈《“‘("  # noqa: RUF001
_SEGMENT_PATTERN = re.compile(
    rf"(?P<space>[{_SPACES}]+)|(?P<newline>\n)"
    rf"|(?P<word>[{_NO_BREAK_AFTER}]{{0,4}}[{CJK_RANGES}][\u0300-\u036f\u3099\u309a{_SELECTORS}]*"
    rf"[{_NO_BREAK_BEFORE}]*|[^\n{_SPACES}{CJK_RANGES}]+[{_NO_BREAK_BEFORE}]*)"
)


def iterate_segments(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the kind ("word", "space" or "newline"), start and end of each segment of `text`."""
    for match in _SEGMENT_PATTERN.finditer(text):
        yield str(match.lastgroup), *match.span()


def split_graphemes(text: str) -> list[str]:
    """Return the characters of `text`, each with its combining marks and invisible characters."""
    if text.isascii():
        return list(text)
    graphemes: list[str] = []
    for character in text:
        if graphemes and (
            unicodedata.category(character).startswith("M") or INVISIBLE_PATTERN.match(character)
        ):
            graphemes[-1] += character
        else:
            graphemes.append(character)
    return graphemes


def prevent_line_breaks(word: str) -> str:
    """Return `word` with word joiners wherever Unicode might allow a break, as in km/h."""
    if word.isascii() and word.isalnum():
        return word
    graphemes = split_graphemes(word.replace("\u00ad", ""))
    is_letter = [
        grapheme[0].isalnum() and unicodedata.east_asian_width(grapheme[0]) != "W"
        for grapheme in graphemes
    ]
    return "".join(
        WORD_JOINER * (index > 0 and not (is_letter[index - 1] and is_letter[index])) + grapheme
        for index, grapheme in enumerate(graphemes)
    )


def are_letters_joined(before: str, after: str) -> bool:
    """Return whether the last letter of `before` connects to the first of `after`, in Arabic."""
    return (
        bool(before and after)
        and _has_form(after[0], "FINAL")
        and _has_form(split_graphemes(before)[-1][0], "INITIAL")
    )


@functools.cache
def _has_form(character: str, form: str) -> bool:
    try:
        return bool(unicodedata.lookup(f"{unicodedata.name(character, '')} {form} FORM"))
    except KeyError:
        return False
