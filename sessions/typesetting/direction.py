"""Determine the writing direction of a text."""

import unicodedata


def is_right_to_left(text: str) -> bool:
    """Return whether the majority of words are right-to-left; the first word breaks a tie."""
    if text.isascii():
        return False
    bidi_classes = [
        {unicodedata.bidirectional(character) for character in word} for word in text.split()
    ]
    directions = [
        bool(classes & {"R", "AL"}) for classes in bidi_classes if classes & {"L", "R", "AL"}
    ]
    return 2 * sum(directions) + sum(directions[:1]) > len(directions)
