"""The AOIs of gaze files that are not sessions, and so have no stored pages."""

import logging
from collections.abc import Sequence

from acquisition.recording import GazeRecording, Part
from fixation.aois import SCREEN, Aoi
from gazescore_core.tables.reader import TableSource
from sessions.study.aoi_table import AoiDefinition, find_unknown_pages, read_aois, select_page_aois

AOI_KEYWORDS = ["labels", "screen"]

logger = logging.getLogger(__name__)


class ExportAois:
    """The AOIs from `source`: a table, "labels" for the export's, "screen", or None for no AOIs."""

    def __init__(self, source: str | TableSource | None, screen_px: tuple[int, int] | None) -> None:
        self.source, self.uses_labels, self.screen_px = source, source == "labels", screen_px
        self.is_table = isinstance(source, TableSource)
        self.required_parts: tuple[Part, ...] = (
            ("aoi_labels",) if self.uses_labels else ("clicks",) if self.is_table else ()
        )
        self._definitions: dict[bool, list[AoiDefinition]] = {}  # by `is_in_degrees`
        self._shown_pages: set[str] = set()

    def select_aois(self, recording: GazeRecording, pages: Sequence[str]) -> list[Aoi] | None:
        """Return the AOIs of any of `pages` or of the file's name, or None for the labels."""
        if not isinstance(self.source, TableSource):
            return None if self.uses_labels else [SCREEN] if self.source else []
        if (is_in_degrees := recording.is_in_degrees) not in self._definitions:
            self._definitions[is_in_degrees] = read_aois(self.source, is_in_degrees=is_in_degrees)
        pages = [*pages, recording.path.name, recording.path.stem]
        self._shown_pages.update(pages)
        screen_px = self.screen_px or recording.screen_px
        return select_page_aois(self._definitions[is_in_degrees], pages, screen_px)

    def log_unknown_pages(self) -> None:
        """Warn about the pages in the table that `select_aois` was never asked for."""
        definitions = [row for rows in self._definitions.values() for row in rows]
        if pages := find_unknown_pages(definitions, self._shown_pages):
            logger.warning(
                "%s has AOIs on pages that were not shown: %s.", self.source, ", ".join(pages)
            )
