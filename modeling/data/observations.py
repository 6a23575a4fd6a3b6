"""Validate a long dataset and arrange it as matrices of items by persons."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import format_name_list, unify_spellings
from modeling.array_types import Matrix
from modeling.data.column_values import (
    parse_binary_values,
    parse_counts,
    parse_log_durations,
    parse_numbers,
    reject_invalid_rows,
)

REQUIRED_COLUMNS = ("person", "item", "correct", "rt")
NUMERIC_COLUMNS = ("correct", "rt", "fixations", "tracked")
LOSS_COLUMNS = ("lost", "long_losses")
MAX_CELLS = 20_000_000
_RECOVERED_PER_LONG_LOSS_S = 0.1
_BRIEF_LOSS_WEIGHT = 0.15


@dataclass(frozen=True)
class ObservedColumn:
    """A dataset column that becomes a channel.

    `parse` validates its numbers and converts them to the modeling scale. A column that
    `uses_exposure` is missing where `tracked` is 0. `censoring_column` has the lower bounds of
    values that were too large to be observed.
    """

    name: str
    channel: str
    parse: Callable[[pd.Series], pd.Series]
    is_required: bool = False
    uses_exposure: bool = False
    censoring_column: str | None = None


_STANDARD_COLUMNS = (
    ObservedColumn("correct", "responses", parse_binary_values, is_required=True),
    ObservedColumn("rt", "times", parse_log_durations, is_required=True),
    ObservedColumn("fixations", "counts", parse_counts, uses_exposure=True),
)


@dataclass(frozen=True)
class Observations:
    """A dataset's cells as (items, persons) matrices.

    Attributes:
        persons: the identifiers of the columns.
        items: the identifiers of the rows.
        channels: the values by channel name, NaN where missing. An optional channel without any
            value is absent.
        exposure: the expected fraction of a full count, given the loss of gaze.
        is_timed_out: the mask of the time-outs, however they are treated.
        censoring: by channel name, the lower bounds of right-censored values, and NaN elsewhere.
            A channel without any is absent.
    """

    persons: list[str]
    items: list[str]
    channels: dict[str, Matrix]
    exposure: Matrix
    is_timed_out: NDArray[np.bool_]
    censoring: dict[str, Matrix] = field(default_factory=dict)

    @property
    def has_data(self) -> NDArray[np.bool_]:
        """The mask of the cells with a value or a bound in any channel."""
        matrices = [*self.channels.values(), *self.censoring.values()]
        return np.asarray(np.isfinite(matrices).any(axis=0))

    @property
    def correct(self) -> Matrix:
        return self.channels["responses"]

    @property
    def log_time(self) -> Matrix:
        return self.channels["times"]

    @property
    def count(self) -> Matrix | None:
        return self.channels.get("counts")

    def reindex(self, persons: list[str], items: list[str]) -> "Observations":
        """Return the cells of `persons` and `items`. A new person or item has no values."""

        def reindex_matrix(matrix: Matrix, fill_value: float = np.nan) -> Matrix:
            table = pd.DataFrame(matrix, self.items, self.persons)
            table = table.reindex(index=items, columns=persons, fill_value=fill_value)
            return np.array(table, order="C")

        channels, censoring = (
            {name: reindex_matrix(matrix) for name, matrix in matrices.items()}
            for matrices in (self.channels, self.censoring)
        )
        exposure = reindex_matrix(self.exposure, 1.0)
        is_timed_out = reindex_matrix(self.is_timed_out.astype(float)) == 1
        return Observations(persons, items, channels, exposure, is_timed_out, censoring)


def build_observations(
    dataset: pd.DataFrame,
    columns: Sequence[ObservedColumn] = _STANDARD_COLUMNS,
    *,
    is_for_scoring: bool = False,
) -> Observations:
    """Return `dataset` as matrices, or raise GazescoreError for its first invalid row.

    A dataset for scoring may have a single person or item, or an empty required column.
    """
    required = ["person", "item", *(column.name for column in columns if column.is_required)]
    if missing := [name for name in required if name not in dataset]:
        raise GazescoreError(
            f"no column {', '.join(missing)}; a dataset needs {', '.join(required)}",
            parameter=missing[0],
        )
    identifiers = _parse_identifiers(dataset)
    tracked = parse_numbers(dataset, "tracked")
    values, bounds = {}, {}
    for column in columns:
        parsed = column.parse(parse_numbers(dataset, column.name))
        if column.uses_exposure:
            parsed = parsed.where(tracked != 0)
        if column.is_required or parsed.notna().any():
            values[column] = parsed
        if column.censoring_column and (column in values or is_for_scoring):
            bound = column.parse(parse_numbers(dataset, column.censoring_column))
            bounds[column.channel] = bound.where(parsed.isna())
    reject_invalid_rows(tracked, (tracked < 0) | (tracked > 1), "is not a share from 0 to 1")
    if not values and not is_for_scoring:
        raise GazescoreError(
            f"none of {', '.join(c.name for c in columns)} has a value, so there is nothing to fit"
        )
    for column, parsed in values.items():
        if not is_for_scoring and parsed.isna().all():
            raise GazescoreError(
                f"column {column.name} has no values, so there is nothing to fit",
                parameter=column.name,
            )
    exposure = _compute_exposure(dataset, tracked)

    person_indices, persons = pd.factorize(identifiers["person"])
    item_indices, items = pd.factorize(identifiers["item"])
    min_count = 1 if is_for_scoring else 2
    if min(len(persons), len(items)) < min_count or len(persons) * len(items) > MAX_CELLS:
        raise GazescoreError(
            f"found {len(persons)} person(s) and {len(items)} item(s); it takes at least "
            f"{min_count} of each, and at most {MAX_CELLS:,} persons times items"
        )

    def pivot_column(column: pd.Series | bool) -> Matrix:
        matrix = np.full((len(items), len(persons)), np.nan)
        matrix[item_indices, person_indices] = column
        return matrix

    return Observations(
        persons=list(persons),
        items=list(items),
        channels={column.channel: pivot_column(parsed) for column, parsed in values.items()},
        exposure=np.nan_to_num(pivot_column(exposure.where(exposure > 0)), nan=1.0),
        is_timed_out=pivot_column(dataset.get("is_timed_out", False)) == 1,
        censoring={name: pivot_column(b) for name, b in bounds.items() if b.notna().any()},
    )


def _parse_identifiers(dataset: pd.DataFrame) -> pd.DataFrame:
    """Return `person,item` as strings. They must be filled in, and each pair must be unique."""
    identifiers = dataset[["person", "item"]].astype("string")
    for _, column in identifiers.fillna("").items():
        reject_invalid_rows(column, column == "", "is empty; fill it in")
    pairs = "(" + identifiers["person"] + ", " + identifiers["item"] + ")"
    reject_invalid_rows(
        pairs.rename("person and item"),
        identifiers.duplicated(),
        "already has a row; keep one row for each person and item",
    )
    return identifiers


def _compute_exposure(dataset: pd.DataFrame, tracked: pd.Series) -> pd.Series:
    """Return each row's expected fraction of a full count.

    A fixation that a long loss interrupts is still counted, so such a loss hides less than its
    duration. Brief losses, which `tracked` ignores, hide a small fraction of theirs.
    """
    if any(name not in dataset for name in LOSS_COLUMNS):
        return tracked
    lost, long_losses, rt = (parse_numbers(dataset, name) for name in (*LOSS_COLUMNS, "rt"))
    recovered = (_RECOVERED_PER_LONG_LOSS_S * long_losses / rt.where(rt > 0)).fillna(0).clip(0)
    bridged = (tracked + recovered).clip(upper=1)
    return bridged - _BRIEF_LOSS_WEIGHT * (bridged - (1 - lost.clip(0, 1))).fillna(0).clip(0)


def find_position_kind(dataset: pd.DataFrame) -> str:
    """Return "filtered" or "raw" for the counts' positions, and raise if the dataset has both.

    Positions that the vendor has smoothed give far fewer fixations.
    """
    if "position_kind" not in dataset:
        return "raw"
    counted = dataset[dataset.filter(regex="^fixations").notna().any(axis=1).to_numpy()]
    is_filtered = counted["position_kind"] == "filtered"
    if is_filtered.any() and not is_filtered.all():
        persons = format_name_list(counted["person"][is_filtered].unique(), 5)
        raise GazescoreError(
            f"position_kind is filtered for {persons} but raw for the others, so their counts "
            "cannot be compared; export these recordings again with unfiltered positions, "
            f"exclude these persons, or add {format_argument('counts', False)}",
            parameter="position_kind",
        )
    return "filtered" if is_filtered.any() else "raw"


def get_person_values(
    dataset: pd.DataFrame, name: str, persons: list[str], known_labels: Iterable[str] = ()
) -> pd.Series:
    """Return the column `name` by person. It may be filled in on any of a person's rows.

    Matching labels get one spelling, which is that of `known_labels` if it has them.
    """
    if name not in dataset:
        raise GazescoreError(f"no column {name}", parameter=name)
    rows = dataset[dataset[name].notna() & (dataset[name] != "")]
    row_persons = rows["person"].astype("string")
    values = rows[name]
    if not pd.api.types.is_numeric_dtype(values):
        values = unify_spellings(values, known_labels).astype("str")
    first_values = values.groupby(row_persons.to_numpy()).first()
    reject_invalid_rows(
        values,
        values != first_values[row_persons].to_numpy(),
        "differs from this person's other rows; give each one value",
    )
    return first_values.reindex(persons)
