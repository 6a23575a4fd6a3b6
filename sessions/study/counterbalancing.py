"""Select a participant's items, and order their blocks, items and options."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from gazescore_core.identifiers import find_identifier
from sessions.item_types.base import OptionList
from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES
from sessions.study.settings import OrderRule, Settings, find_named_value

T = TypeVar("T")


@dataclass(frozen=True)
class OrderedItem:
    """An item, with its options' letters from the top of the page down."""

    item: Item
    option_order: str


def order_items(
    items: Sequence[Item],
    settings: Settings,
    participant: str,
    condition: str,
    latin_square_row: int,
) -> list[list[OrderedItem]]:
    """Return the blocks of items in `condition`, with the practice block first."""
    order = settings.order

    def apply_rule(
        elements: Sequence[T], rule: OrderRule, salt: str, row: int = latin_square_row
    ) -> list[T]:
        if rule == "latin":
            return [elements[index] for index in compute_williams_row(len(elements), row)]
        if rule == "random":
            rng = random.Random(f"{order.seed} {participant.casefold()} {salt}")
            # Python guarantees the same sequence across versions for random(), but not shuffle().
            return sorted(elements, key=lambda _: rng.random())
        return list(elements)

    selected_items = [item for item in items if item.condition in ("", condition)]
    scored_blocks: dict[str, list[Item]] = {}
    for item in selected_items:
        if not item.is_practice:
            scored_blocks.setdefault(item.block, []).append(item)
    blocks = [[item for item in selected_items if item.is_practice]]
    movable = [
        name for name in scored_blocks if not settings.get_block_settings(name).keep_position
    ]
    shuffled = iter(apply_rule(movable, order.blocks, "blocks"))
    names = [next(shuffled) if name in movable else name for name in scored_blocks]
    if listed_names := find_named_value(order.conditions, condition):
        names = [
            match for name in listed_names if (match := find_identifier(name, names)) is not None
        ]
    for name in names:
        if order.items == "fixed":
            blocks.append(scored_blocks[name])
            continue
        groups = apply_rule(_group_by_passage(scored_blocks[name]), order.items, f"block {name}")
        groups = [apply_rule(group, order.items, f"unit {group[0].id}") for group in groups]
        blocks.append([item for group in groups for item in group])
    # Each item starts on another row, so that the key's position varies within a session.
    option_rows = {item.id: row for row, item in enumerate(selected_items, latin_square_row)}

    def order_options(item: Item) -> OrderedItem:
        rule = order.options if isinstance(ITEM_TYPES[item.type].layout, OptionList) else "fixed"
        option_order = apply_rule(item.letters, rule, item.id, option_rows[item.id])
        return OrderedItem(item, "".join(option_order))

    return [[order_options(item) for item in block] for block in blocks if block]


def number_items(items: Sequence[Item]) -> dict[str, int]:
    """Return the number that is shown with each of the ordered `items`, by id.

    Practice is numbered separately, and an unscored item of the test has no number.
    """
    practice = [item.id for item in items if item.is_practice]
    scored = [item.id for item in items if item.max_score and not item.is_practice]
    return {name: number for names in (practice, scored) for number, name in enumerate(names, 1)}


def compute_williams_row(size: int, row: int) -> list[int]:
    """Return a row of a Latin square in which each element follows each other equally often.

    That takes `size` rows if `size` is even, and otherwise twice as many, of which the second half
    are mirrored (Williams, 1949).
    """
    sequence = [(row + ((k + 1) // 2 if k % 2 else -(k // 2))) % size for k in range(size)]
    return sequence[::-1] if size % 2 and row // size % 2 else sequence


def _group_by_passage(items: Sequence[Item]) -> list[list[Item]]:
    """Return one group for each passage's items, and one for each item without a passage."""
    groups: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        groups.setdefault((item.passage, "" if item.passage else item.id), []).append(item)
    return list(groups.values())
