"""Move gaze on shuffled options back to the options' own order, for recordings without pages."""

from collections.abc import Sequence

import numpy as np

from fixation.aois import Aoi
from fixation.heat_map import PersonFixations
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_identifier, normalize_item_id
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table
from sessions.item_types.item import OPTION_LETTERS


class OptionOrders:
    """A table of `person,item,order`. An order has the letter shown in each of `aoi_names`."""

    def __init__(self, source: TableSource, aoi_names: Sequence[str]) -> None:
        table = read_table(source, [*PERSON_COLUMNS, "item", "order"])
        table.require_columns("item", "order")
        orders = table.read_labels("order").str.upper().str.replace(r"[\s,;]", "", regex=True)
        is_valid = orders.map(
            lambda order: len(set(order) & set(OPTION_LETTERS)) == len(order) <= len(aoi_names)
        )
        if not is_valid.all():
            reason = f"is not an order; give up to {len(aoi_names)} different letters, such as CAB"
            table.raise_cell_error("order", ~is_valid, reason)
        persons = table.read_ids(table.get_column(PERSON_COLUMNS)).map(normalize_identifier)
        keys = zip(persons, table.read_ids("item").map(normalize_item_id), strict=True)
        self._orders, self._aoi_names = dict(zip(keys, orders, strict=True)), aoi_names

    def move_fixations(
        self, fixations: PersonFixations, person: str, item: str, aois: Sequence[Aoi]
    ) -> PersonFixations | None:
        """Return the fixations as if option A were in the first AOI, and so on.

        A letter beyond the number of options replaced another option, and gets that one's AOI.
        The result is None if the person's order is missing for an item whose orders are listed.
        """
        item_key = normalize_item_id(item)
        if not (order := self._orders.get((normalize_identifier(person), item_key))):
            return None if any(key[1] == item_key for key in self._orders) else fixations
        slots = [_find_aoi(aois, name, item) for name in self._aoi_names[: len(order)]]
        centers = np.array([(aoi.left + aoi.right, aoi.top + aoi.bottom) for aoi in slots]) / 2
        letters = OPTION_LETTERS[: len(order)]
        unused_letters = (letter for letter in letters if letter not in order)
        points = np.column_stack([fixations.x, fixations.y])
        moved = points.copy()
        for index, letter in enumerate(order):
            target = letters.index(letter if letter in letters else next(unused_letters))
            is_inside = slots[index].contains(fixations.x, fixations.y)
            moved[is_inside] = points[is_inside] + centers[target] - centers[index]
        return fixations._replace(x=moved[:, 0], y=moved[:, 1])


def _find_aoi(aois: Sequence[Aoi], name: str, item: str) -> Aoi:
    for aoi in aois:
        if normalize_identifier(aoi.name) == normalize_identifier(name):
            return aoi
    raise GazescoreError(
        f'the item "{item}" has no AOI "{name}"; it has: {", ".join(aoi.name for aoi in aois)}',
        parameter="option_aois",
        value=name,
    )
