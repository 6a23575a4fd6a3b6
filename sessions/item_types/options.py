"""The functions that the types with options share."""

import re
from collections.abc import Iterator

from gazescore_core.errors import GazescoreError
from sessions.item_types.item import Item, parse_option_letter
from sessions.typesetting.markup import convert_to_plain_text


def validate_option_count(item: Item) -> Iterator[GazescoreError]:
    if len(item.options) < 2:
        reason = "an item needs 2 to 9 options, in the columns option_a, option_b and so on"
        yield item.create_error(reason, "options", item.options)


def validate_options(item: Item) -> Iterator[GazescoreError]:
    """Require two or more options, each with a text or an image."""
    yield from validate_option_count(item)
    images = item.option_images or [""] * len(item.options)
    for letter, text, image in zip(item.letters, item.options, images, strict=True):
        if not (text or image):
            reason = f"option {letter} is empty but a later one is not; move it up"
            yield item.create_error(reason, f"option_{letter.lower()}", "")
            return


def parse_option_key(text: str, item: Item) -> str:
    """Return the letter of the one option that `text` names, or raise ValueError."""
    letter, letters = parse_option_letter(text), list(item.letters)
    if letter not in letters:
        raise ValueError(f"is not one of {', '.join(letters)}")
    if text.isdecimal() and text in item.options and letter != letters[item.options.index(text)]:
        raise ValueError("could be an option's number or its text; give its letter")
    return letter


def format_option(item: Item, letter: str) -> str:
    """Return an option's plain text, or its letter if it has only an image."""
    text = item.options[item.letters.index(letter)]
    return (convert_to_plain_text(text) if item.is_markup else text) or letter


def split_option_keys(text: str) -> list[str]:
    """Return the options that `text` lists, as in "A;C", "a, c", "1 3" or "AC"."""
    return list(text) if text.isalpha() else re.findall(r"[^\s;,.|+&/]+", text) or [text]
