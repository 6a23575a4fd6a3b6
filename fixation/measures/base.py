"""The protocol of a gaze measure, and what it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from fixation.measures.viewing import Viewing

Measures = Mapping[str, float | str]  # by the dataset's column


@dataclass(frozen=True)
class ItemGaze:
    """One person's gaze on one item.

    Attributes:
        viewings: one for each time that the item was shown.
        counted_aois: the patterns of the AOIs that make up `fixations`; none means all.
    """

    viewings: Sequence[Viewing]
    counted_aois: Sequence[str] = ()

    @property
    def duration_s(self) -> float:
        return sum(viewing.duration_s for viewing in self.viewings)


class GazeMeasure(Protocol):
    """Computes some of the dataset's columns.

    Attributes:
        columns: their names in the dataset's schema.
        uses_fixations: whether they are emptied where too little of the gaze was tracked for a
            count. Any other measure judges its own coverage.
    """

    columns: tuple[str, ...]
    uses_fixations: bool

    def measure_item(self, gaze: ItemGaze) -> Measures:
        """Return the columns' values. One that cannot be trusted is NaN or absent, and never 0."""
