"""The steps that the datasets of sessions and of exports share."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fixation.aois import is_counted
from fixation.measures.base import ItemGaze
from fixation.measures.quality import is_coverage_insufficient, measure_quality
from fixation.measures.registry import MEASURES
from fixation.measures.viewing import Viewing, combine_alignments
from gazescore_core.dataset_schema import Source, apply_schema, find_aois
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import format_name_list
from gazescore_core.tables.reader import TableSource
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.option_dwell import add_option_dwell
from sessions.datasets.participants import join_participants
from sessions.storage.session_state import Visit

FILE_MISSING, FILE_UNREADABLE = "file missing", "file unreadable"  # values of `recording_problem`
_MAX_LISTED_NAMES = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetOptions:
    """The user's choices that apply to both sessions and exports.

    Attributes:
        counted_aois: the patterns of the AOIs that make up `fixations`; none means all.
        iterate_with_progress: wraps a sequence and a description, to show progress.
        kept_columns: columns of `participants` to join although they may identify a person.
    """

    pipeline: FixationPipeline
    counted_aois: Sequence[str]
    participants: TableSource | None
    corrections: TableSource | None
    iterate_with_progress: Callable[[Sequence[Any], str], Iterable[Any]]
    kept_columns: Sequence[str] = ()


def are_visits_countable(
    visits: Sequence[Visit], status: object, pipeline: FixationPipeline
) -> bool:
    """Return whether an item was not interrupted, and its gaze either validated or aligned."""
    is_validated = all(visit.calibration.has_passed for visit in visits)
    return (is_validated or pipeline.aligns) and status != "interrupted"


def measure_gaze(
    viewings: Sequence[Viewing], counted_aois: Sequence[str], *, is_countable: bool
) -> dict[str, object]:
    """Return one row's gaze columns. The measures are NaN unless `is_countable`.

    Those of fixations are also NaN unless the column `is_reliable` is true.
    """
    quality, gaze = measure_quality(viewings), ItemGaze(viewings, counted_aois)
    is_reliable = is_countable and not is_coverage_insufficient(quality)
    row = {**quality, "is_reliable": is_reliable}
    for measure in MEASURES.values():
        values = measure.measure_item(gaze)
        is_trusted = is_reliable if measure.uses_fixations else is_countable
        row |= values if is_trusted else dict.fromkeys(values, np.nan)
    if alignment := combine_alignments(viewings):
        row |= {"alignment": alignment.status, "alignment_error_deg": alignment.error_deg}
    return row


def finalize_dataset(
    rows: pd.DataFrame,
    options: DatasetOptions,
    source: Source,
    added_columns: Sequence[pd.DataFrame] = (),
) -> pd.DataFrame:
    """Return the schema's columns of `rows`, then `added_columns`, then the participants'."""
    check_counted_aois(options.counted_aois, find_aois(rows.columns))
    table = apply_schema(add_option_dwell(rows, source), source)
    schema_columns, table = list(table.columns), pd.concat([table, *added_columns], axis=1)
    if options.participants:
        table = join_participants(table, options.participants, options.kept_columns)
    table = table.reset_index(drop=True)
    table.attrs["schema_columns"] = schema_columns  # A participants' column may resemble one.
    return table


def check_counted_aois(patterns: Sequence[str], aois: Sequence[str]) -> None:
    """Raise if there are `aois`, and one of the `patterns` matches none."""
    for pattern in patterns if aois else ():
        if not any(is_counted(aoi, [pattern]) for aoi in aois):
            raise GazescoreError(
                f'no AOI to count is named "{pattern}"; there are: {format_distinct_names(aois)}',
                parameter="count_aois",
                value=pattern,
            )


def format_distinct_names(names: Iterable[str]) -> str:
    """Return the first few distinct `names`, for a message."""
    return format_name_list(dict.fromkeys(names), _MAX_LISTED_NAMES)


def log_names(description: str, names: Iterable[str]) -> None:
    """Warn about `names`, if there are any. All are listed, since the user must find each."""
    if names := list(dict.fromkeys(names)):
        logger.warning("%s: %s.", description, ", ".join(names))
