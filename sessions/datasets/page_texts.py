"""The blocks of text on a stored page."""

import re
from collections.abc import Sequence

import numpy as np

from fixation.reading.text_block import TextBlock
from gazescore_core.tables.text_decoding import normalize_unicode
from sessions.rendering.steps import list_passage_pages
from sessions.storage.session_store import StoredSession

_TOKEN_PATTERN = re.compile("[^ \u200b]+[ \u200b]*|[ \u200b]+")  # an indent counted as a word
_CHARACTER_EM = 0.55  # the mean advance of a letter


def find_text_blocks(session: StoredSession, step_index: int) -> dict[str, TextBlock | None]:
    """Return the text of each AOI, or None where a session of format 1 does not determine it."""
    page = session.pages[session.manifest.steps[step_index].page]
    if page.word_boxes:
        return {name: page.create_text_block(name) for name in page.word_boxes}
    return {
        name: _recover_block(session, _list_tokens(session, step_index, name), centers)
        for name, centers in page.words.items()
        if name != "image" and centers
    }


def _list_tokens(session: StoredSession, step_index: int, aoi: str) -> list[str]:
    """Return the text at each of the AOI's word centers, or nothing if their counts differ."""
    manifest, steps = session.manifest, session.manifest.steps
    if aoi == "passage":
        text = manifest.passages.get(steps[step_index].passage, "")
    else:
        item = next(item for item in manifest.items if item.id == steps[step_index].item)
        options = dict(zip(item.letters.lower(), item.options, strict=True))
        text = options.get(aoi.removeprefix("option_"), item.stem)
    paragraphs = normalize_unicode(text).expandtabs(4).splitlines()
    tokens = [token for paragraph in paragraphs for token in _TOKEN_PATTERN.findall(paragraph)]
    counts = {
        index: len(session.pages[steps[index].page].words.get(aoi, ()))
        for index in list_passage_pages(steps, step_index) or [step_index]
    }
    if sum(counts.values()) != len(tokens):
        return []
    start = sum(count for index, count in counts.items() if index < step_index)
    return [token.strip(" \u200b") for token in tokens[start : start + counts[step_index]]]


def _recover_block(
    session: StoredSession, tokens: Sequence[str], centers: Sequence[tuple[int, int]]
) -> TextBlock | None:
    """Return boxes around `centers`, which divide a gap in proportion to the words' lengths."""
    if not any(tokens):
        return None
    texts = [token for token in tokens if token]
    x, y = np.array([center for token, center in zip(tokens, centers, strict=True) if token]).T
    appearance, (width, height) = session.manifest.settings.appearance, session.manifest.size_px
    em = min(height, 0.6 * width) * appearance.text_size_percent / 100
    half_widths = _CHARACTER_EM * em * np.array([len(text) + 1 for text in texts]) / 2
    left, right, is_same_line = x - half_widths, x + half_widths, np.diff(y) == 0
    borders = x[:-1] + np.diff(x) * half_widths[:-1] / (half_widths[:-1] + half_widths[1:])
    for before, after, sign in (right, left, 1), (left, right, -1):
        is_pair = is_same_line & (np.sign(np.diff(x)) == sign)
        before[:-1][is_pair] = after[1:][is_pair] = borders[is_pair]
    half_height = em * appearance.line_spacing / 2
    boxes = np.column_stack([left, y - half_height, right, y + half_height])
    return TextBlock.from_words(texts, np.append(0, np.cumsum(~is_same_line)), boxes)
