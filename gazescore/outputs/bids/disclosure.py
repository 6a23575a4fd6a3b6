"""What an export discloses of persons and of items. Everything that is written passes here."""

import logging
import random
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from gazescore_core.errors import format_argument
from gazescore_core.tables.delimited import normalize_header
from sessions.item_types.item import Item
from sessions.item_types.registry import is_typed

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Disclosure:
    """The user's choices.

    Attributes:
        kept_columns: the persons' columns to keep even in an anonymous export.
    """

    is_anonymous: bool
    has_items: bool
    kept_columns: Collection[str]

    def assign_labels(self, persons: Iterable[str]) -> dict[str, str]:
        """Return each person's label: the id's letters and digits if possible, or else a number."""
        persons = list(dict.fromkeys(persons))
        labels = {person: re.sub("[^A-Za-z0-9]", "", person) for person in persons}
        if self.is_anonymous:
            random.SystemRandom().shuffle(persons)  # The order of ids may be that of the sessions.
        elif len({label.casefold() for label in labels.values() if label}) == len(persons):
            return labels
        width = max(2, len(str(len(persons))))
        return {person: f"{number:0{width}}" for number, person in enumerate(persons, 1)}

    def filter_response(self, item_type: str, response: str) -> str:
        return "" if self.is_anonymous and is_typed(item_type) else response

    def filter_dataset(
        self,
        dataset: pd.DataFrame,
        labels: Mapping[str, str],
        items: Iterable[Item],
        questions: Iterable[Item],
        typed_responses: Collection[tuple[str, str]],
    ) -> pd.DataFrame:
        """Return the rows and columns to write. `typed_responses` has pairs of person and item."""
        table = dataset.copy()
        table.attrs = {}
        if not self.is_anonymous:
            return table
        is_typed_row = pd.MultiIndex.from_frame(table[["person", "item"]]).isin(typed_responses)
        for name in table.columns.intersection(["answer", "unconfirmed_option"]):
            table[name] = table[name].mask(is_typed_row)
        typed, chosen = set[str](), set[str]()
        for question in questions:
            (typed if is_typed(question.type) else chosen).add(normalize_header(question.id))
        allowed = (chosen - typed) | set(map(normalize_header, self.kept_columns))
        allowed |= {name for item in items for name in item.attributes}
        allowed |= set(dataset.attrs["schema_columns"])
        omitted = [name for name in table.columns if name not in allowed]
        if omitted:
            logger.info(
                "Left out the persons' columns %s, which may identify someone; %s adds one.",
                *(", ".join(omitted), format_argument("keep", ["COLUMN"])),
            )
        table["person"] = "sub-" + table["person"].map(labels)
        return table.drop(columns=omitted).sort_values("person", kind="stable", ignore_index=True)
