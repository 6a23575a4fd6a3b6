"""Write a session or a gaze file as one offline page that plays it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fixation.screen import Screen
from gazescore.outputs.destinations import check_output_file
from gazescore.outputs.result_kinds import REPLAY
from gazescore.reports.replay.file_scenes import read_file_replay
from gazescore.reports.replay.player_page import Replay, write_player_page
from gazescore.reports.replay.session_scenes import find_session_directory, read_session_scenes
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.sources import (
    TableLike,
    convert_to_names,
    create_optional_source,
    parse_keyword_or_source,
)
from sessions.datasets.export_aois import AOI_KEYWORDS, ExportAois
from sessions.datasets.export_reader import ExportReader
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.item_intervals import ItemLocator, parse_item_source
from sessions.storage.session_store import MANIFEST_FILE_NAME

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook


def replay(
    source: PathLike,
    out: PathLike,
    *,
    method: "str | Textbook" = DEFAULT_METHOD,
    aois: TableLike | None = None,
    items: TableLike | None = None,
    media: PathLike | None = None,
    screen: Screen | None = None,
    screen_px: tuple[int, int] | None = None,
    rate_hz: float | None = None,
    end_markers: Sequence[str] = (),
    corrections: TableLike | None = None,
    item: str | None = None,
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a player of the pages, scanpath, traces, heat map and counts.

    Args:
        source: a session's directory, or a gaze file of any kind.
        out: the HTML file to write.
        method, aois, screen, screen_px, alignment, min_saccade_deg: as for `fixations`. A session
            has its study's AOIs.
        items: as for `dataset`, to see a gaze file by its items and not by its segments.
        media: for a gaze file, a directory of images that are named like its media or items.
        rate_hz, end_markers, corrections: as for `dataset`.
        item: the item at which the page opens.
        overwrite: replace a file at `out` that this function did not write.

    Returns:
        The path of the page.

    Raises:
        GazescoreError: if an input cannot be used, `item` was not shown, or `out` is not an HTML
            file or must not be replaced.

    Example:
        >>> gazescore.replay("my-study/data/P001", "P001.html", item="q04")
    """
    path, output_path, pipeline = (
        Path(source),
        Path(out),
        FixationPipeline(method, screen, alignment, min_saccade_deg),
    )
    corrections_source = create_optional_source(corrections, "corrections")
    path = find_session_directory(
        path.parent if path.name == MANIFEST_FILE_NAME else path, corrections_source
    )
    aoi_source = parse_keyword_or_source(aois, "aois", [] if path.is_dir() else AOI_KEYWORDS)
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise GazescoreError(
            "the replay is a web page; end its name in .html", parameter="out", path=out
        )
    check_output_file(output_path, REPLAY, [path], overwrite=overwrite)
    if path.is_dir():
        aoi_table = create_optional_source(aois, "aois")
        session = read_session_scenes(path, pipeline, aoi_table, corrections_source)
        width_px, height_px = session.size_px
        content = Replay(session.person, session.scenes, width_px / height_px, session.counted_aois)
    else:
        item_source = parse_item_source(items)
        item_locator = ItemLocator(item_source or "media", convert_to_names(end_markers))
        reader = ExportReader(pipeline, item_locator, ExportAois(aoi_source, screen_px), rate_hz)
        media_directory = None if media is None else Path(media)
        content = read_file_replay(
            path, reader, media_directory, screen_px, is_by_item=item_source is not None
        )
    write_player_page(output_path, content, method if isinstance(method, str) else "textbook", item)
    return output_path
