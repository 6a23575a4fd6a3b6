"""Edit the text of an answer field at its caret."""

import unicodedata

EDIT_ACTIONS = ("backspace", "delete", "caret_left", "caret_right", "caret_home", "caret_end")


def insert_text(text: str, caret_index: int, characters: str) -> tuple[str, int]:
    """Return the new text and caret. Control characters and a leading space are left out."""
    characters = "".join(c for c in characters if unicodedata.category(c) not in ("Cc", "Cs"))
    characters = characters if caret_index else characters.lstrip()
    return text[:caret_index] + characters + text[caret_index:], caret_index + len(characters)


def apply_edit(text: str, caret_index: int, action: str) -> tuple[str, int]:
    """Return the text and the caret after one of `EDIT_ACTIONS`."""
    previous, following = max(0, caret_index - 1), min(len(text), caret_index + 1)
    return {
        "backspace": (text[:previous] + text[caret_index:], previous),
        "delete": (text[:caret_index] + text[following:], caret_index),
        "caret_left": (text, previous),
        "caret_right": (text, following),
        "caret_home": (text, 0),
        "caret_end": (text, len(text)),
    }[action]
