"""A typed number, which is compared exactly with the key and its tolerance."""

import random
import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction

from gazescore_core.errors import GazescoreError
from sessions.item_types.base import AnswerField, ItemType
from sessions.item_types.item import Item

_MAX_LENGTH = 20
_DRAFT_PATTERN = re.compile(rf"[-+\d.,/ eE]{{0,{_MAX_LENGTH}}}")
_DECIMAL_PATTERN = r"(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?"
_ASCII_SYMBOLS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{FRACTION SLASH}\N{ARABIC DECIMAL SEPARATOR}", "--/."
)


def parse_number(text: str) -> list[Fraction]:
    """Return the values that `text` can mean: none, one, or for "1,250" both 1.25 and 1250."""
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)  # or 1½ would become 11/2
    text = unicodedata.normalize("NFKC", text).translate(_ASCII_SYMBOLS).strip()
    if len(text) > 2 * _MAX_LENGTH:
        return []
    sign, text = -1 if text.startswith("-") else 1, re.sub(r"^[-+] *", "", text)
    values = []
    if re.fullmatch(_DECIMAL_PATTERN, text):
        values.append(Fraction(text.replace(",", ".")))
    elif match := re.fullmatch(r"(?:(\d+) +)?(\d+) */ *(\d+)", text):
        whole, numerator, denominator = (int(part or 0) for part in match.groups())
        values += [whole + Fraction(numerator, denominator)] if denominator else []
    grouped = re.fullmatch(r"([1-9]\d{0,2}([ ,.])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", text)
    if grouped and not (values and grouped[2] == "."):  # a single point is a decimal point
        values.append(Fraction(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"))
    return [sign * value for value in values]


def _list_keys(item: Item) -> list[Fraction]:
    return [parse_number(part)[0] for part in item.key.split(";") if part]


def _compute_tolerance(item: Item, key: Fraction) -> Fraction:
    value = parse_number(item.tolerance.removesuffix("%") or "0")[0]
    return abs(key) * value / 100 if item.tolerance.endswith("%") else value


class NumberEntry(ItemType):
    """The key lists one or more numbers. The tolerance is absolute, or in percent of the key."""

    name = "number"
    layout = AnswerField(width_em=15, line_count=1)
    prompt = "Type a number."
    scoring_columns = ("tolerance",)

    def parse_key(self, text: str, item: Item) -> str:
        parts = [part.strip() for part in text.strip("; ").split(";")]
        for values in map(parse_number, parts):
            if len(values) > 1:
                raise ValueError("may have a decimal or a thousands comma; use a point or none")
            if not values:
                raise ValueError(
                    "is not a number such as 12, -0.5 or 3/4; if a spreadsheet changed it, format "
                    "the cell as text and type it again"
                )
        return ";".join(parts)

    def validate_item(self, item: Item) -> Iterator[GazescoreError]:
        values = parse_number(item.tolerance.removesuffix("%") or "0")
        if len(values) != 1 or values[0] < 0:
            reason = f'tolerance "{item.tolerance}" is not a number such as 0.05 or 2%'
            yield item.create_error(reason, "tolerance", item.tolerance)

    def apply_input(self, draft: str, entry: str) -> str:
        entry = entry.translate(_ASCII_SYMBOLS)
        return entry if _DRAFT_PATTERN.fullmatch(entry) else draft

    def is_complete(self, draft: str) -> bool:
        return bool(parse_number(draft))

    def compute_credit(self, item: Item, answer: str) -> float:
        return float(
            any(
                abs(value - key) <= _compute_tolerance(item, key)
                for value in parse_number(answer)
                for key in _list_keys(item)
            )
        )

    def format_answer(self, item: Item, answer: str) -> str:
        """Return the number with a decimal point, which no spreadsheet takes for a date."""
        values = parse_number(answer)
        return f"{float(values[0]):.15g}" if len(values) == 1 else answer.strip()

    def get_right_answer(self, item: Item) -> str:
        key = item.key.split(";")[0]
        return key if _DRAFT_PATTERN.fullmatch(key) else str(_list_keys(item)[0])

    def draw_wrong_answer(self, item: Item, rng: random.Random) -> str:
        bounds = (key + _compute_tolerance(item, key) for key in _list_keys(item))
        return str(int(max(bounds, default=17)) + rng.randint(1, 9))
