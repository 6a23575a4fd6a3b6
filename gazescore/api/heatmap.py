"""Draw where the participants looked on each page."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fixation.screen import Screen
from gazescore.api.dataset import dataset as build_dataset
from gazescore.api.gaze import is_study, open_study_gaze, reject_arguments
from gazescore.console.progress import iterate_with_progress
from gazescore.outputs.result_directory import ResultDirectory
from gazescore.reports.heat_maps.page import (
    PAGE_FILE_NAME,
    TABLE_FILE_NAME,
    compute_heat_maps,
    write_heat_maps,
)
from gazescore.reports.replay.file_scenes import list_media_images
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.sources import (
    TableLike,
    convert_to_names,
    create_optional_source,
    create_source,
    expand_paths,
    select_paths,
)
from sessions.datasets.columns import log_names
from sessions.datasets.export_aois import ExportAois
from sessions.datasets.export_discovery import assign_persons, find_recordings
from sessions.datasets.export_reader import ExportReader
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.item_intervals import ItemLocator, parse_item_source
from sessions.datasets.option_orders import OptionOrders
from sessions.datasets.person_groups import PersonGroups
from sessions.datasets.pooled_gaze import pool_file_gaze, pool_study_gaze

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

_SMOOTHING_RANGE_DEG = 0.2, 5


def heatmap(
    study: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    by: str | None = None,
    dataset: TableLike | None = None,
    smoothing_deg: float = 0.75,
    corrections: TableLike | None = None,
    media: PathLike | None = None,
    items: TableLike | None = None,
    end_markers: Sequence[str] = (),
    aois: TableLike | None = None,
    option_aois: Sequence[str] = (),
    screen: Screen | None = None,
    screen_px: tuple[int, int] | None = None,
    rate_hz: float | None = None,
    method: "str | Textbook" = DEFAULT_METHOD,
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Draw a heat map of each item and passage page, pooled over persons and on one scale.

    Args:
        study: a study's directory, or gaze files that are named after their persons, or their
            directory.
        out: a directory for `index.html`, `maps.csv` and a PNG file of each map.
        by: a column of the dataset, for a further map of each of its values.
        dataset: a table with `person`, optionally `item`, and that column. For a study, the
            default is its dataset.
        smoothing_deg: the SD of the Gaussian kernel.
        corrections: for a study, as for `dataset`.
        media: for gaze files, a directory of images that are named like their media or items.
        aois: for gaze files, a table of AOIs on which to align the gaze.
        option_aois: those of them that showed shuffled options. `dataset` then needs a column
            `order`, with the options' letters in the order of these AOIs.
        items, end_markers, screen, screen_px, rate_hz: for gaze files, as for `dataset`.
        method, alignment, min_saccade_deg: as for `fixations`.
        overwrite: replace files in `out` that this function did not write.

    Returns:
        A row per map, with `page,item,group,persons,persons_omitted,peak,file`.

    Raises:
        GazescoreError: if an input cannot be used, or a file in `out` must not be replaced.

    Example:
        >>> gazescore.heatmap("my-study", "heatmaps", by="correct")
    """
    paths, pipeline = (
        expand_paths(study),
        FixationPipeline(method, screen, alignment, min_saccade_deg),
    )
    _check_smoothing(smoothing_deg)
    _check_dataset_use(dataset, by, bool(option_aois), aois, has_default=is_study(paths))
    inputs = select_paths(dataset, items, aois)
    if is_study(paths):
        reject_arguments(
            "gaze files", media=media, items=items, end_markers=end_markers or None, aois=aois,
            option_aois=option_aois or None, screen=screen, screen_px=screen_px, rate_hz=rate_hz,
        )  # fmt: skip
        study_gaze = open_study_gaze(paths[0], pipeline, None, corrections)
        inputs += study_gaze.input_paths
    else:
        reject_arguments("a study", corrections=corrections)
        paths_by_person = assign_persons(find_recordings(paths, inputs))
        images = {} if media is None else list_media_images(Path(media))
        inputs += [*paths_by_person.values(), *images.values()]
    directory = ResultDirectory(Path(out), "heatmap", inputs, overwrite)
    directory.check_files([PAGE_FILE_NAME, TABLE_FILE_NAME])
    groups = None
    if by is not None:
        if dataset is None:
            dataset = build_dataset(
                paths, corrections=corrections, method=method, alignment=alignment,
                min_saccade_deg=min_saccade_deg,
            )  # fmt: skip
        groups = PersonGroups(create_source(dataset, "dataset"), by)
    if is_study(paths):
        pages = pool_study_gaze(study_gaze)
    else:
        locator = ItemLocator(parse_item_source(items) or "media", convert_to_names(end_markers))
        export_aois = ExportAois(create_optional_source(aois, "aois"), screen_px)
        reader = ExportReader(pipeline, locator, export_aois, rate_hz)
        orders = None
        if option_aois and dataset is not None:
            orders = OptionOrders(create_source(dataset, "dataset"), convert_to_names(option_aois))
        pages = pool_file_gaze(paths_by_person, reader, images, orders, iterate_with_progress)
        if media is not None:
            log_names(f"{media} has no image named like", (p.item for p in pages if not p.image))
    maps = compute_heat_maps(pages, groups, smoothing_deg)
    options = pipeline.list_options() | {
        "by": by, "smoothing_deg": smoothing_deg, "items": items, "end_markers": end_markers,
        "screen_px": screen_px, "rate_hz": rate_hz, "option_aois": option_aois,
    }  # fmt: skip
    with directory.stage_files(options) as draft:
        return write_heat_maps(draft, maps, smoothing_deg, iterate_with_progress)


def _check_smoothing(smoothing_deg: float) -> None:
    low, high = _SMOOTHING_RANGE_DEG
    if not low <= smoothing_deg <= high:
        raise GazescoreError(
            f"{format_argument('smoothing_deg')} must be from {low} to {high}, "
            f"got {smoothing_deg:g}",
            parameter="smoothing_deg",
            value=smoothing_deg,
        )


def _check_dataset_use(
    dataset: TableLike | None,
    by: str | None,
    has_option_aois: bool,
    aois: TableLike | None,
    *,
    has_default: bool,
) -> None:
    table = format_argument("dataset")
    if has_option_aois and not has_default and (aois is None or dataset is None):
        raise GazescoreError(
            f"{format_argument('option_aois')} needs {format_argument('aois')}, and a table "
            f"{table} with person,item,order; give both",
            parameter="option_aois",
        )
    is_unused = dataset is not None and by is None and not has_option_aois
    if is_unused or (by is not None and dataset is None and not has_default):
        raise GazescoreError(
            f"{format_argument('by')} names a column of the table {table}; give both",
            parameter="by" if by is None else "dataset",
        )
