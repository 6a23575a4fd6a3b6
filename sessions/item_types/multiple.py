"""Select all that apply: each input toggles an option."""

import random
from collections.abc import Iterator

from gazescore_core.errors import GazescoreError
from sessions.item_types.base import ItemType, OptionList
from sessions.item_types.item import Item
from sessions.item_types.options import (
    format_option,
    parse_option_key,
    split_option_keys,
    validate_options,
)


class MultipleChoice(ItemType):
    """With partial credit, each right option adds a share and each wrong one removes a share."""

    name = "multiple"
    layout = OptionList(has_checkboxes=True)
    prompt = "Select all that apply."
    requires_key = True
    scoring_columns = ("scoring",)

    def parse_key(self, text: str, item: Item) -> str:
        return "".join(sorted({parse_option_key(part, item) for part in split_option_keys(text)}))

    def validate_item(self, item: Item) -> Iterator[GazescoreError]:
        return validate_options(item)

    def get_default_points(self, item: Item) -> float:
        return len(item.key) if item.has_partial_credit else 1

    def apply_input(self, draft: str, entry: str) -> str:
        return "".join(sorted(set(draft) ^ {entry}))

    def compute_credit(self, item: Item, answer: str) -> float:
        if not item.has_partial_credit:
            return float(answer == item.key)
        net_count = sum(1 if letter in item.key else -1 for letter in answer)
        return max(0, net_count) / len(item.key)

    def format_answer(self, item: Item, answer: str) -> str:
        return "; ".join(format_option(item, letter) for letter in answer)

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        return rng.choice(
            [answer for letter in item.letters if (answer := self.apply_input(item.key, letter))]
        )
