"""Collect all persons' fixations on each page, in the coordinates of one picture of it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fixation.aois import Aoi
from fixation.heat_map import PersonFixations
from fixation.measures.quality import is_coverage_insufficient, measure_quality
from fixation.measures.viewing import Viewing
from fixation.timing import FloatArray
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_item_id, sort_naturally
from sessions.datasets.export_reader import ExportReader, build_export_viewings
from sessions.datasets.fixation_tables import concatenate_columns, locate_fixations
from sessions.datasets.option_orders import OptionOrders
from sessions.datasets.shown_pages import ShownPage, StudyGaze
from sessions.rendering.page import Page

_BLANK_HEIGHT_PX = 1080


@dataclass(frozen=True)
class PooledPage:
    """A page and all who saw it.

    Attributes:
        item: its id in the dataset, or the empty string for a page of a passage.
        fixations: by person, or None for one whose gaze is missing or unreliable.
    """

    title: str
    item: str
    image: Path | None
    size_px: tuple[int, int]
    size_deg: tuple[float, float]
    fixations: dict[str, PersonFixations | None] = field(default_factory=dict)


@dataclass(frozen=True)
class _AnchoredGaze:
    """One person's page, and their fixations relative to the content that they are on.

    Attributes:
        anchors: shape (AOIs + 1, 2), each AOI's content in the order of the names, and last the
            screen's center. All lengths are in screen heights, to which a layout is scaled.
        anchor_indices, offsets: each fixation's anchor, and its distance from it.
    """

    person: str
    page: PooledPage
    option_order: str
    anchors: FloatArray
    anchor_indices: np.ndarray
    offsets: FloatArray
    duration_s: FloatArray

    @property
    def is_in_sheet_order(self) -> bool:
        return list(self.option_order) == sorted(self.option_order)

    def move_to_page(self, reference: "_AnchoredGaze") -> PersonFixations | None:
        width, height = reference.page.size_px
        x, y = (reference.anchors[self.anchor_indices] + self.offsets).T
        return PersonFixations(x * height / width, y, self.duration_s) if len(x) else None


def pool_study_gaze(study: StudyGaze) -> list[PooledPage]:
    """Return the passage pages and the items. Versions that look different are kept apart."""
    gaze_by_title: dict[str, dict[Hashable, list[_AnchoredGaze]]] = {}
    for pages in study.iterate_pages():
        for shown in (shown for shown in pages if shown.kind in ("passage", "item")):
            gaze = _anchor_gaze(shown)
            versions = gaze_by_title.setdefault(gaze.page.title, {})
            versions.setdefault(_describe_content(shown), []).append(gaze)
    pooled = []
    for title in sort_naturally(gaze_by_title):
        for number, gazes in enumerate(gaze_by_title[title].values(), 1):
            size_counts = Counter(gaze.page.size_px for gaze in gazes)
            reference = max(gazes, key=lambda g: (size_counts[g.page.size_px], g.is_in_sheet_order))
            fixations: dict[str, PersonFixations | None] = {}
            for gaze in gazes:  # Of a passage that two blocks show, this keeps the first reading.
                fixations.setdefault(gaze.person, gaze.move_to_page(reference))
            suffix = f", version {number}" if len(gaze_by_title[title]) > 1 else ""
            if not reference.is_in_sheet_order:  # The picture's labels are not the sheet's letters.
                suffix += f", showing options {' '.join(reference.option_order)} of the sheet"
            pooled.append(replace(reference.page, title=title + suffix, fixations=fixations))
    return pooled


def _describe_content(shown: ShownPage) -> Hashable:
    """Return a value that two pages share if they have the same content and line breaks."""
    manifest, words = shown.session.manifest, shown.page.words
    line_starts = {
        name: tuple(i for i in range(1, len(centers)) if centers[i][1] > centers[i - 1][1] + 8)
        for name, centers in words.items()
    }
    return (
        shown.step.version,
        manifest.passages.get(shown.step.passage),
        manifest.settings.appearance.text_size_percent,
        manifest.settings.appearance.line_spacing,
        frozenset((aoi.name, line_starts.get(aoi.name)) for aoi in shown.page.aois),
    )


def _anchor_gaze(shown: ShownPage) -> _AnchoredGaze:
    manifest, step = shown.session.manifest, shown.step
    size_px, aois = np.array(manifest.size_px), sorted(shown.page.aois, key=lambda aoi: aoi.name)
    is_trusted = shown.has_reliable_positions and not shown.is_interrupted
    fixations = _select_fixations(shown.viewings) if is_trusted else None
    x, y, duration_s = fixations or np.empty((3, 0))
    points_px = np.column_stack([x, y]) * size_px
    indices = np.full(len(x), len(aois))
    for index, aoi in enumerate(aois):
        indices[aoi.contains(*points_px.T)] = index
    anchors_px = np.array([*(_locate_content(shown.page, aoi) for aoi in aois), size_px / 2])
    page = PooledPage(
        f"Item {shown.item}"
        if shown.item
        else f"Passage {step.passage}, page {shown.passage_page}",
        shown.item,
        shown.session.get_image_path(step.page),
        manifest.size_px,
        manifest.settings.monitor.screen.size_deg,
    )
    return _AnchoredGaze(
        shown.person, page, step.option_order,
        anchors_px / size_px[1], indices, (points_px - anchors_px[indices]) / size_px[1],
        duration_s,
    )  # fmt: skip


def _locate_content(page: Page, aoi: Aoi) -> FloatArray:
    """Return the center of the AOI's words if it has any, since its padding varies."""
    corners = np.array([(aoi.left, aoi.top), (aoi.right, aoi.bottom)])
    return np.mean(page.words.get(aoi.name) or corners, axis=0)


def pool_file_gaze(
    paths_by_person: dict[str, Path],
    reader: ExportReader,
    images: dict[str, Path],
    orders: OptionOrders | None,
    iterate_with_progress: Callable[[Sequence[Any], str], Iterable[Any]],
) -> list[PooledPage]:
    """Return the items of recordings from other software. `images` are by normalized name."""
    pages: dict[str, PooledPage] = {}
    for person, path in iterate_with_progress(list(paths_by_person.items()), "Reading"):
        recording = reader.read_recording(path)
        if recording.is_in_degrees:
            raise GazescoreError(
                "the gaze is in degrees, and a heat map needs positions on a screen", path=path
            )
        recording.require_one_person()
        intervals = reader.find_intervals(person, recording)
        size_deg = reader.pipeline.get_scale_deg(recording)
        blank_px = round(_BLANK_HEIGHT_PX * size_deg[0] / size_deg[1]), _BLANK_HEIGHT_PX
        size_px = reader.aois.screen_px or recording.screen_px or blank_px
        viewings_by_key: dict[str, list[Viewing]] = {}
        viewings = build_export_viewings(intervals, reader.aois, reader.pipeline)
        for interval, viewing in zip(intervals, viewings, strict=True):
            key, title = normalize_item_id(interval.item), f"Item {interval.item}"
            image = images.get(key) or images.get(normalize_item_id(interval.segment.medium))
            pages.setdefault(key, PooledPage(title, interval.item, image, size_px, size_deg))
            viewings_by_key.setdefault(key, []).append(viewing)
        for key, item_viewings in viewings_by_key.items():
            fixations, aois = _select_fixations(item_viewings), item_viewings[0].aois or ()
            if fixations and orders:
                fixations = orders.move_fixations(fixations, person, pages[key].item, aois)
            pages[key].fixations[person] = fixations
    reader.aois.log_unknown_pages()
    return [pages[key] for key in sort_naturally(pages)]


def _select_fixations(viewings: Sequence[Viewing]) -> PersonFixations | None:
    """Return the fixations of all `viewings`, or None if there are none that can be trusted."""
    is_unreliable = any(viewing.alignment.status == "unreliable" for viewing in viewings)
    if is_unreliable or is_coverage_insufficient(measure_quality(viewings)):
        return None
    columns = concatenate_columns(map(locate_fixations, viewings))
    fixations = PersonFixations(columns["x"], columns["y"], columns["duration_s"])
    return fixations if fixations.duration_s.sum() > 0 else None
