"""A rating on a labelled scale, which has no right answer."""

import random
from collections.abc import Iterator

from gazescore_core.errors import GazescoreError
from sessions.item_types.base import ItemType, Scale
from sessions.item_types.item import OPTION_LETTERS, Item
from sessions.item_types.options import validate_option_count


class Rating(ItemType):
    """The options label the points. Those between the two ends may be empty."""

    name = "rating"
    layout = Scale()
    has_partial_drafts = False

    def parse_key(self, text: str, item: Item) -> str:
        raise ValueError("is for a rating, which has no right answer; leave the cell empty")

    def validate_item(self, item: Item) -> Iterator[GazescoreError]:
        yield from validate_option_count(item)
        if item.options and not (item.options[0] or any(item.option_images[:1])):
            yield item.create_error("option A is empty; label the scale's first point", "option_a")

    def compute_credit(self, item: Item, answer: str) -> float:
        return 0.0

    def format_answer(self, item: Item, answer: str) -> str:
        return str(OPTION_LETTERS.index(answer) + 1)

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        return rng.choice(item.letters)
