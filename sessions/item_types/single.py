"""Single choice: exactly one option is selected."""

import random
from collections.abc import Iterator

from gazescore_core.errors import GazescoreError
from sessions.item_types.base import ItemType, OptionList
from sessions.item_types.item import Item
from sessions.item_types.options import format_option, parse_option_key, validate_options


class SingleChoice(ItemType):
    """A corrected key may have several letters, of which each is then right."""

    name = "single"
    layout = OptionList()
    has_partial_drafts = False
    requires_key = True

    def parse_key(self, text: str, item: Item) -> str:
        return parse_option_key(text, item)

    def validate_item(self, item: Item) -> Iterator[GazescoreError]:
        return validate_options(item)

    def compute_credit(self, item: Item, answer: str) -> float:
        return float(answer in item.key)

    def format_answer(self, item: Item, answer: str) -> str:
        return format_option(item, answer)

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        return rng.choice([letter for letter in item.letters if letter not in item.key])
