"""Apply to a stored session the later edits of its study that change nothing a participant saw."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np

from fixation.aois import Aoi
from gazescore_core.identifiers import normalize_identifier
from sessions.item_types.item import Item
from sessions.rendering.page import Page
from sessions.storage.session_store import StoredSession
from sessions.study.loader import Study, read_study
from sessions.study.settings import SETTINGS_FILE_NAME
from sessions.study.study_files import ItemImage, find_table

_SCORING_FIELDS = ("max_score", "tolerance", "has_partial_credit")
_TOLERANCE_PX = 3  # an image's box is known only from rounded points

logger = logging.getLogger(__name__)


class StudyEdits:
    """The present scoring, item columns and regions of the study in a directory, if it has one."""

    def __init__(self, directory: Path) -> None:
        self._study: Study | None = None
        self._items: dict[tuple[str, str], Item] = {}
        self._has_regions = False
        self._logged_messages: set[str] = set()
        if not (directory / SETTINGS_FILE_NAME).is_file():
            return
        self._study = study = read_study(directory)
        file_names = {item.file_name for item in study.items}
        invalid_rows = {error.row for error in study.validation_errors if error.path in file_names}
        for item in study.items:
            if item.row not in invalid_rows:
                self._items[_get_item_key(item.id, item.condition)] = item
        self._has_regions = (
            not study.validation_errors and find_table(directory, "regions") is not None
        )
        if study.validation_errors:
            logger.warning(
                "The study has an error, so a corrected key or region may not be applied: %s.",
                study.validation_errors[0],
            )

    def find_item(self, item_id: str, condition: str) -> Item | None:
        return self._items.get(_get_item_key(item_id, condition))

    def apply(self, session: StoredSession) -> StoredSession:
        """Return `session` with the present scoring and regions of its unchanged items."""
        if self._study is None:
            return session
        stored_items = {item.id: item for item in session.manifest.items}
        steps, pages = list(session.manifest.steps), dict(session.pages)
        for index, step in enumerate(steps):
            if (
                not step.item
                or (item := self._match_item(stored := stored_items[step.item])) is None
            ):
                continue
            stored_items[step.item] = stored = replace(stored, attributes=item.attributes)
            scoring = {name: getattr(item, name) for name in _SCORING_FIELDS}
            is_rescored = any(getattr(stored, name) != value for name, value in scoring.items())
            if self._study.compute_item_version(replace(item, key=step.key)) != step.version:
                if is_rescored or bool(item.key) != bool(stored.key):
                    self._log_once(
                        f"{item.id} was edited along with its scoring, so each version is scored "
                        "by its own key, points and tolerance.",
                        logging.WARNING,
                    )
                continue
            stored_items[step.item] = replace(stored, key=item.key, **scoring)
            if is_rescored:
                self._log_once(f"{item.id} is scored as in {item.location} in all sessions.")
            if item.key != step.key:
                steps[index] = replace(
                    step, key=item.key, version=self._study.compute_item_version(item)
                )
                self._log_once(
                    f"The key of {item.id} is {item.key}, as in {item.location}, also for the "
                    f"sessions that began with {step.key}."
                )
            if self._has_regions and (image := self._study.images.get(item.image)):
                regions = _convert_regions_to_page_px(image, pages[step.page])
                if not _are_equal(regions, pages[step.page].regions):
                    pages[step.page] = replace(pages[step.page], regions=regions)
                    self._log_once(f"The edited regions of {item.image} apply to all sessions.")
        manifest = replace(session.manifest, steps=steps, items=list(stored_items.values()))
        return replace(session, manifest=manifest, pages=pages)

    def _match_item(self, stored: Item) -> Item | None:
        """Return the item with the stored id or, if that was renamed, with the stored text."""
        get_content = attrgetter("stem", "options", "option_images", "image", "passage")
        return self.find_item(stored.id, stored.condition) or next(
            (i for i in self._items.values() if get_content(i) == get_content(stored)),
            None,
        )

    def _log_once(self, message: str, level: int = logging.INFO) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            logger.log(level, "%s", message)


def _get_item_key(item_id: str, condition: str) -> tuple[str, str]:
    return normalize_identifier(item_id), normalize_identifier(condition)


def _convert_regions_to_page_px(image: ItemImage, page: Page) -> list[Aoi]:
    """Return the image's regions in the page's pixels.

    A stored page locates its image by four points, at 30% and 70% of the width and the height.
    """
    points = np.array(page.words["image"])
    scale = np.ptp(points, axis=0).sum() / (0.4 * sum(image.size_px))
    origin = points.mean(axis=0) - scale * np.array(image.size_px) / 2
    return [region.transform((float(scale),) * 2, origin.tolist()) for region in image.regions]


def _are_equal(regions: Sequence[Aoi], others: Sequence[Aoi]) -> bool:
    def describe_shape(aoi: Aoi) -> tuple[str, str, int]:
        return aoi.name, aoi.shape, len(aoi.corners)

    def list_points(aoi: Aoi) -> list[tuple[float, float]]:
        return [(aoi.left, aoi.top), (aoi.right, aoi.bottom), *aoi.corners]

    return list(map(describe_shape, regions)) == list(map(describe_shape, others)) and all(
        np.allclose(list_points(region), list_points(other), rtol=0, atol=_TOLERANCE_PX)
        for region, other in zip(regions, others, strict=True)
    )
