"""A gaze file's scenes for the replay: its segments, or its items."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fixation.measures.viewing import Viewing
from fixation.screen import Screen
from gazescore.reports.replay.player_page import Bounds, Replay
from gazescore.reports.replay.serialization import ReplayScene
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_item_id
from sessions.datasets.export_discovery import assign_persons
from sessions.datasets.export_reader import ExportReader, build_export_viewings
from sessions.datasets.item_intervals import ItemInterval

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp")
_MIN_HALF_HEIGHT_DEG = 5

logger = logging.getLogger(__name__)


def read_file_replay(
    path: Path,
    reader: ExportReader,
    media_directory: Path | None,
    screen_px: tuple[int, int] | None,
    *,
    is_by_item: bool,
) -> Replay:
    """Return a scene for each showing of an item if `is_by_item`, and else for each segment."""
    recording = reader.read_recording(path)
    if is_by_item:
        (person,) = assign_persons([path])
        intervals = reader.find_intervals(person, recording)
    else:
        segments = reader.pipeline.build_segments(recording, uses_labels=reader.aois.uses_labels)
        intervals = [ItemInterval(segment.medium, segment, *segment.span_s) for segment in segments]
    if not intervals:
        raise GazescoreError(
            f"the table has no interval for {path.name}; check its column person",
            parameter="items",
            path=str(reader.item_locator.source),
        )
    images = {} if media_directory is None else _find_images(media_directory, intervals)
    scenes = list(_iterate_scenes(intervals, reader, images, is_by_item))
    reader.aois.log_unknown_pages()
    width, height = (
        screen_px
        or recording.screen_px
        or (reader.pipeline.screen or Screen(**recording.screen_geometry)).size_deg
    )
    aspect_ratio, has_samples = width / height, not recording.is_fixation_table
    if recording.is_in_degrees:
        bounds = _compute_bounds_deg(intervals, aspect_ratio)
        return Replay(path.name, scenes, aspect_ratio, bounds=bounds)
    return Replay(path.name, scenes, aspect_ratio, has_samples=has_samples)


def _iterate_scenes(
    intervals: Sequence[ItemInterval],
    reader: ExportReader,
    images: dict[str, Path],
    is_by_item: bool,
) -> Iterator[ReplayScene]:
    """Yield the scenes. All showings of an item share their counts, but segments do not."""
    viewings_by_page: dict[str | int, list[Viewing]] = {}
    viewings = build_export_viewings(intervals, reader.aois, reader.pipeline)
    for interval, viewing in zip(intervals, viewings, strict=True):
        number, name = interval.segment.number, interval.item
        page_viewings = viewings_by_page.setdefault(name if is_by_item else number, [])
        page_viewings.append(viewing)
        title = f"Item {name}" if is_by_item else f"Segment {number}{f': {name}' if name else ''}"
        image = _get_image(images, interval)
        yield ReplayScene(title, viewing, page_viewings, image, clock_s=viewing.start_s, item=name)


def _get_image(images: dict[str, Path], interval: ItemInterval) -> Path | None:
    item_key, medium_key = map(normalize_item_id, (interval.item, interval.segment.medium))
    return images.get(item_key) or images.get(medium_key)


def list_media_images(directory: Path) -> dict[str, Path]:
    """Return the directory's images by normalized name."""
    return {
        normalize_item_id(path.name): path
        for path in directory.iterdir()
        if path.suffix.lower() in _IMAGE_SUFFIXES
    }


def _find_images(directory: Path, intervals: Sequence[ItemInterval]) -> dict[str, Path]:
    """Return the directory's images by normalized name, and log the items that have none."""
    images = list_media_images(directory)
    if items := [interval.item for interval in intervals if not _get_image(images, interval)]:
        names = ", ".join(dict.fromkeys(items))
        logger.warning("%s has no image named like: %s.", directory, names)
    return images


def _compute_bounds_deg(intervals: Sequence[ItemInterval], aspect_ratio: float) -> Bounds:
    """Return an area around nearly all the gaze, since gaze in degrees has no screen."""
    samples = [interval.segment.track.samples for interval in intervals]
    points = np.hstack([[part.x, part.y] for part in samples])
    low, high = np.percentile(points, [1, 99], axis=1) if points.size else np.zeros((2, 2))
    shape = np.array([aspect_ratio, 1])
    half_size = shape * max(_MIN_HALF_HEIGHT_DEG, *(0.6 * (high - low) / shape))
    center = (low + high) / 2
    return (*(center - half_size), *(center + half_size))
