from collections import Counter
from itertools import groupby, pairwise

import pytest

from sessions.item_types.item import Item
from sessions.study.counterbalancing import compute_williams_row, order_items
from sessions.study.settings import OrderSettings, Settings

BLOCKS, PASSAGES = "aaaaabbb", ["", "p", "", "p", "p", "", "", ""]
ITEMS = [
    Item(f"q{row}", "?", tuple("wxyz"), "A", "items.csv", row, passage, "", block, "", row == 7)
    for row, (block, passage) in enumerate(zip(BLOCKS, PASSAGES, strict=True))
]


def list_item_ids(blocks):
    return [entry.item.id for block in blocks for entry in block]


@pytest.mark.parametrize("size", range(1, 9))
def test_latin_square_balances_positions_and_neighbors(size):
    rows = [compute_williams_row(size, row) for row in range(2 * size)]
    assert all(sorted(column[:size]) == list(range(size)) for column in zip(*rows, strict=False))
    neighbors = Counter(pair for row in rows for pair in pairwise(row))
    assert len(neighbors) == size * (size - 1)
    assert set(neighbors.values()) <= {2}


@pytest.mark.parametrize("rule", ["fixed", "random", "latin"])
def test_order_keeps_practice_first_and_groups_contiguous(rule):
    order, distinct_orders = (
        Settings(order=OrderSettings(blocks=rule, items=rule, options=rule)),
        set(),
    )
    for row in range(12):
        blocks = order_items(ITEMS, order, f"P{row}", "", row)
        assert list_item_ids(blocks)[0] == "q7"
        assert sorted(list_item_ids(blocks)) == [item.id for item in ITEMS]
        ordered_items = [entry for block in blocks for entry in block]
        passage_group_count = [
            name for name, _ in groupby(entry.item.passage for entry in ordered_items)
        ].count("p")
        assert passage_group_count == (2 if rule == "fixed" else 1)
        assert all(len({entry.item.block for entry in block}) == 1 for block in blocks)
        assert all(sorted(entry.option_order) == list("ABCD") for entry in ordered_items)
        assert blocks == order_items(ITEMS, order, f"p{row}", "", row)
        distinct_orders.add(tuple(list_item_ids(blocks)))
    assert (len(distinct_orders) == 1) == (rule == "fixed")


def list_block_orders(settings, condition=""):
    items = [Item(name, "?", ("x", "y"), "A", "items.csv", 2, block=name) for name in "wxyz"]
    return {
        "".join(list_item_ids(order_items(items, settings, "p", condition, row)))
        for row in range(6)
    }


def test_block_keeps_its_position_while_the_others_are_counterbalanced():
    settings = Settings(order={"blocks": "latin"}, blocks={"X": {"keep_position": True}})
    assert list_block_orders(settings) == {"wxyz", "wxzy", "yxwz", "yxzw", "zxwy", "zxyw"}


def test_condition_sets_the_order_of_blocks():
    settings = Settings(order={"blocks": "random", "conditions": {"Back": ["Z", "y", "x", "w"]}})
    assert list_block_orders(settings, "back") == {"zyxw"}
