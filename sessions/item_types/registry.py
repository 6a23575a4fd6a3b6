"""The item types, by the name that an item sheet's `type` column gives."""

from sessions.item_types.base import AnswerField, ItemType
from sessions.item_types.multiple import MultipleChoice
from sessions.item_types.number import NumberEntry
from sessions.item_types.rating import Rating
from sessions.item_types.single import SingleChoice
from sessions.item_types.text import TextEntry

ITEM_TYPES: dict[str, ItemType] = {
    item_type.name: item_type
    for item_type in (SingleChoice(), MultipleChoice(), NumberEntry(), TextEntry(), Rating())
}


def is_typed(type_name: str) -> bool:
    """Return whether the answers of a type are typed text instead of options."""
    return isinstance(ITEM_TYPES[type_name].layout, AnswerField)
