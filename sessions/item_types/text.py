"""A short typed answer, which is compared with a list of accepted ones or scored afterwards."""

import random
import re
import unicodedata

from sessions.item_types.base import AnswerField, ItemType
from sessions.item_types.item import Item

MAX_LENGTH = 200
_WRONG_ANSWERS = ("not sure", "no idea", "something else")
_PLAIN_PUNCTUATION = str.maketrans("’‘“”–−", "''\"\"--")  # noqa: RUF001


def normalize_answer(text: str) -> str:
    """Return `text` without differences of letter case, spacing and final punctuation."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN_PUNCTUATION)
    text = " ".join(text.split())
    return re.sub(r"(?:[ .?。]|(?<!\d)!)+$", "", text) or text  # 5! is a factorial


class TextEntry(ItemType):
    """The key lists the accepted answers, separated by semicolons."""

    name = "text"
    layout = AnswerField(width_em=40, line_count=3)
    prompt = "Type your answer."

    def parse_key(self, text: str, item: Item) -> str:
        parts = [part.strip() for part in re.split("[;\r\n]", text) if part.strip()]
        if not parts or max(map(len, parts)) > MAX_LENGTH:
            raise ValueError(f"must list answers of 1 to {MAX_LENGTH} characters")
        return ";".join(parts)

    def apply_input(self, draft: str, entry: str) -> str:
        return entry if len(entry) <= MAX_LENGTH else draft

    def compute_credit(self, item: Item, answer: str) -> float:
        return float(normalize_answer(answer) in map(normalize_answer, item.key.split(";")))

    def get_right_answer(self, item: Item) -> str:
        return item.key.split(";")[0]

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        answer = rng.choice(_WRONG_ANSWERS)
        while self.compute_credit(item, answer):
            answer += " at all"
        return answer
