"""Count the transitions between AOIs, in a study or in gaze files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fixation.screen import Screen
from gazescore.api.gaze import is_study, reject_arguments
from gazescore.console.progress import iterate_with_progress
from gazescore.outputs.destinations import check_output_file, write_table
from gazescore.outputs.result_kinds import TRANSITIONS
from gazescore_core.atomic_files import PathLike
from gazescore_core.tables.sources import (
    TableLike,
    convert_to_names,
    create_optional_source,
    expand_paths,
    parse_keyword_or_source,
    select_paths,
)
from sessions.datasets.columns import DatasetOptions
from sessions.datasets.export_aois import ExportAois
from sessions.datasets.export_discovery import find_recordings
from sessions.datasets.export_reader import ExportReader
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.item_intervals import ItemLocator, parse_item_source
from sessions.datasets.transition_tables import build_file_transitions, build_study_transitions
from sessions.study.loader import read_counted_aois
from sessions.study.study_files import find_table

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook


def transitions(
    study: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    aois: TableLike | None = None,
    count_aois: Sequence[str] | None = None,
    corrections: TableLike | None = None,
    items: TableLike | None = None,
    end_markers: Sequence[str] = (),
    method: "str | Textbook" = DEFAULT_METHOD,
    screen: Screen | None = None,
    screen_px: tuple[int, int] | None = None,
    rate_hz: float | None = None,
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Count how often the gaze moved from each AOI to each other one.

    Args:
        study: a study's directory, or gaze files that are each named after their person.
        out: a CSV file to write.
        aois: a table of AOIs; by default `aois.csv` in a study, and "labels" for gaze files.
        count_aois: the AOIs between which to count; by default those of the dataset's `fixations`.
        corrections, items, end_markers, method, screen, screen_px, rate_hz, alignment,
            min_saccade_deg: as for `dataset`.
        overwrite: replace a file at `out` that this function did not write.

    Returns:
        The columns `person,item,from,to,count`, with a row for each pair that has a transition.

    Raises:
        GazescoreError: if an input cannot be used, or `out` must not be replaced.

    Example:
        >>> gazescore.transitions("my-study", "transitions.csv")
    """
    paths = expand_paths(study)
    pipeline = FixationPipeline(method, screen, alignment, min_saccade_deg)
    if out is not None:
        input_paths = [*paths, *select_paths(aois, corrections, items)]
        check_output_file(Path(out), TRANSITIONS, input_paths, overwrite=overwrite)
    counted_aois = convert_to_names(count_aois or ())
    if is_study(paths):
        directory = paths[0]
        reject_arguments(
            "gaze files", screen_px=screen_px, rate_hz=rate_hz, items=items,
            end_markers=end_markers or None,
        )  # fmt: skip
        options = DatasetOptions(
            pipeline,
            counted_aois or tuple(read_counted_aois(directory)),
            None,
            create_optional_source(corrections, "corrections")
            or find_table(directory, "corrections"),
            iterate_with_progress,
        )
        aoi_table = create_optional_source(aois, "aois") or find_table(directory, "aois")
        table = build_study_transitions(directory, aoi_table, options)
    else:
        reject_arguments("a study", corrections=corrections)
        item_locator = ItemLocator(
            parse_item_source(items) or "media", convert_to_names(end_markers)
        )
        aoi_source = parse_keyword_or_source(aois, "aois", ["labels"]) or "labels"
        reader = ExportReader(pipeline, item_locator, ExportAois(aoi_source, screen_px), rate_hz)
        options = DatasetOptions(pipeline, counted_aois, None, None, iterate_with_progress)
        table = build_file_transitions(
            find_recordings(paths, select_paths(aois, items, out)), reader, options
        )
    if out is not None:
        write_table(table, Path(out), TRANSITIONS, decimals=0, overwrite=overwrite)
    return table
