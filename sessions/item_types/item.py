"""An item, as a row of the item sheet or of the questionnaire defines it."""

import re
from dataclasses import dataclass, field
from typing import Literal

from gazescore_core.errors import GazescoreError

OPTION_LETTERS = "ABCDEFGHI"
Section = Literal["before", "test", "after"]  # the test, or the questionnaire on either side of it


@dataclass(frozen=True)
class Item:
    """An item. `file_name` and `row` locate its source.

    Attributes:
        key: the right answer, as its type's `parse_key` returns it, or the empty string.
        option_images: the image name of each option, or nothing if no option has one.
        max_score: the score of a right answer. An item with 0 is unscored.
        is_markup: whether the stem, the options and the feedback are rich text.
        attributes: the cells of the further columns that go into the dataset.
    """

    id: str
    stem: str
    options: tuple[str, ...]
    key: str
    file_name: str
    row: int
    passage: str = ""
    image: str = ""
    block: str = ""
    condition: str = ""
    is_practice: bool = False
    limit_s: float | None = None
    type: str = "single"
    option_images: tuple[str, ...] = ()
    max_score: float = 1.0
    tolerance: str = ""
    has_partial_credit: bool = False
    feedback: str = ""
    is_markup: bool = False
    section: Section = "test"
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def location(self) -> str:
        return f"{self.file_name} row {self.row}"

    @property
    def letters(self) -> str:
        return OPTION_LETTERS[: len(self.options)]

    def create_error(self, reason: str, column: str, value: object = None) -> GazescoreError:
        """Return an error located in this item's row."""
        return GazescoreError(
            reason, parameter=column, value=value, path=self.file_name, row=self.row
        )


def parse_option_letter(text: str) -> str:
    """Return the uppercase letter of an option that `text` gives by letter or by number."""
    text = text.strip().upper()
    return OPTION_LETTERS[int(text) - 1] if re.fullmatch("[1-9]", text) else text
