"""The protocol of an item type.

An answer is a string: the sheet's letters of the selected options in alphabetical order, or the
typed text. A draft is an answer that is not yet confirmed.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from gazescore_core.errors import GazescoreError
from sessions.item_types.item import Item


@dataclass(frozen=True)
class OptionList:
    """Options one below the other, or in a grid if they are pictures. They may be shuffled."""

    has_checkboxes: bool = False


@dataclass(frozen=True)
class Scale:
    """Numbered points side by side, in the sheet's order."""


@dataclass(frozen=True)
class AnswerField:
    """A field to type in."""

    width_em: float
    line_count: int


AnswerLayout = OptionList | Scale | AnswerField


class ItemType(Protocol):
    """A kind of item. A type that inherits from this class gets its defaults."""

    name: str
    layout: AnswerLayout
    prompt: str = ""  # the default instruction between the stem and the answer area
    requires_key: bool = False  # unless the item is explicitly unscored
    has_partial_drafts: bool = True  # whether an answer can take several inputs
    scoring_columns: tuple[str, ...] = ()  # those of `tolerance` and `scoring` that apply

    def parse_key(self, text: str, item: Item) -> str:
        """Return the canonical form of a non-empty key, or raise ValueError with the reason."""

    def validate_item(self, item: Item) -> Iterator[GazescoreError]:
        """Yield the errors that are particular to the type, apart from those of the key."""
        yield from ()

    def get_default_points(self, item: Item) -> float:
        """Return the maximum score of an item that has a key and an empty `points` cell."""
        return 1.0

    def apply_input(self, draft: str, entry: str) -> str:
        """Return the draft after `entry`: an option's letter, or a field's edited text."""
        return entry

    def is_complete(self, draft: str) -> bool:
        """Return whether `draft` can be confirmed."""
        return bool(draft.strip())

    def compute_credit(self, item: Item, answer: str) -> float:
        """Return the share of the maximum score that a complete answer earns under the key."""

    def format_answer(self, item: Item, answer: str) -> str:
        """Return a questionnaire's answer as the value of its column in the dataset."""
        return answer.strip()

    def get_right_answer(self, item: Item) -> str:
        """Return one answer that earns full credit under the key."""
        return item.key

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        """Return a complete answer that does not earn full credit, for a simulated participant."""
