"""A set of laid-out pages, with the pages that come from a study's settings alone."""

import functools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from gazescore_core.errors import GazescoreError
from gazescore_core.parallel import count_available_cores
from sessions.item_types.item import Item
from sessions.rendering.buttons import add_answer_footer
from sessions.rendering.drawing import TEXT_COLOR, BarElement, render_png
from sessions.rendering.item_page import build_item_content
from sessions.rendering.message_pages import build_consent_pages, build_message_page
from sessions.rendering.page import Page
from sessions.rendering.page_builder import PageBuilder
from sessions.rendering.page_frame import add_footer, add_header
from sessions.rendering.page_style import create_page_style
from sessions.rendering.steps import BLANK_PAGE
from sessions.study.counterbalancing import OrderedItem
from sessions.study.loader import Study
from sessions.study.settings import (
    SETTINGS_FILE_NAME,
    ConfidenceSettings,
    NavigationSettings,
    create_setting_error,
    fill_placeholders,
)

_CROSS_RADIUS_EM, _CROSS_STROKE_EM = 0.6, 0.1


class PageSet:
    """Pages by name. One that cannot be laid out is left out, and adds to `validation_errors`.

    The set begins with the consent form, whose pages are named in `consent_pages`.
    """

    def __init__(self, study: Study, size_px: tuple[int, int]) -> None:
        self.study, self.size_px = study, size_px
        self.validation_errors: list[GazescoreError] = []
        self.style = create_page_style(
            study.directory, study.settings, size_px, self.validation_errors
        )
        self.builders = {BLANK_PAGE: PageBuilder(self.style)}
        self.consent_pages: list[str] = []
        if study.settings.texts.consent.strip():
            with self._collect_setting_errors("texts.consent"):
                for number, builder in enumerate(build_consent_pages(self.style), 1):
                    self.consent_pages.append(f"consent-{number}")
                    self.builders[f"consent-{number}"] = builder
            self.add_message("declined", "texts.declined", study.settings.texts.declined, hint="")

    @property
    def pages(self) -> dict[str, Page]:
        return {name: builder.page for name, builder in self.builders.items()}

    @functools.cached_property
    def images(self) -> dict[str, bytes]:
        """The PNG of each page and of each sprite, by name."""
        sources = {
            name: (builder.elements, self.size_px) for name, builder in self.builders.items()
        }
        for builder in self.builders.values():
            sources |= builder.sprite_images
        with ThreadPoolExecutor(count_available_cores()) as executor:  # Encoding releases the GIL.
            images = executor.map(lambda source: render_png(*source), sources.values())
            return dict(zip(sources, images, strict=True))

    @contextmanager
    def collect_errors(self, path: str, row: int | None = None) -> Iterator[None]:
        try:
            yield
        except GazescoreError as error:
            self.validation_errors += [single.add_location(path, row) for single in error.errors]

    def add_message(
        self,
        name: str,
        setting_name: str,
        text: str,
        hint: str | None = None,
        readout_labels: Mapping[str, str] | None = None,
        **options: bool,
    ) -> None:
        with self._collect_setting_errors(setting_name):
            self.builders[name] = build_message_page(
                self.style, text, hint, readout_labels, **options
            )

    def add_break(self, name: str) -> None:
        texts, breaks = self.study.settings.texts, self.study.settings.breaks
        labels = {"time_left": texts.time_left} if breaks.min_s or breaks.max_s else None
        self.add_message(
            name,
            "texts.block_break",
            texts.block_break,
            None,
            labels,
            is_button_delayed=bool(breaks.min_s),
        )

    def add_shared_pages(self) -> None:
        """Add the pages that are shown between or over the steps, or that many steps share."""
        settings, add_message = self.study.settings, self.add_message
        texts, distance = settings.texts, f"{settings.monitor.distance_cm:.0f}"
        position = fill_placeholders(texts.position, distance=distance)
        labels = {"accuracy": texts.accuracy, "precision": texts.precision}
        add_message(
            "position",
            "texts.position",
            position,
            None,
            {"distance": texts.distance},
            has_eye_frame=True,
        )
        add_message("passed", "texts.calibration_passed", texts.calibration_passed, None, labels)
        add_message(
            "failed",
            "texts.calibration_failed",
            texts.calibration_failed,
            texts.calibration_hint,
            labels,
        )
        add_message("lost", "texts.tracker_lost", texts.tracker_lost, texts.tracker_lost_hint)
        add_message("paused", "texts.paused", texts.paused)
        add_message("quit", "texts.quit", texts.quit, texts.quit_hint)
        add_message("item_time_up", "texts.item_time_up", texts.item_time_up, "")
        add_message("block_time_up", "texts.block_time_up", texts.block_time_up, "")
        if settings.fixation_cross:
            self.builders["fixation_cross"] = self._build_cross_page()
        if settings.confidence:
            with self._collect_setting_errors("confidence"):
                self.builders["confidence"] = self._build_confidence_page(settings.confidence)

    def _build_cross_page(self) -> PageBuilder:
        """The cross has an item's bars, so that its luminance is close to an item's."""
        builder, (x, y) = PageBuilder(self.style), (length / 2 for length in self.size_px)
        radius, stroke = _CROSS_RADIUS_EM * self.style.em, _CROSS_STROKE_EM * self.style.em / 2
        for dx, dy in (radius, stroke), (stroke, radius):
            builder.elements.append(BarElement((x - dx, y - dy, x + dx, y + dy), TEXT_COLOR))
        builder.content_boxes["fixation_cross"] = x - radius, y - radius, x + radius, y + radius
        builder.pad_aois()
        add_header(builder)
        add_footer(builder, "", {})
        return builder

    def _build_confidence_page(self, confidence: ConfidenceSettings) -> PageBuilder:
        item = Item(
            "confidence", confidence.question, tuple(confidence.labels), "", SETTINGS_FILE_NAME, 0,
            type="rating", is_markup=self.study.settings.appearance.rich_text,
        )  # fmt: skip
        builder = build_item_content(self.style, OrderedItem(item, item.letters), "", {})
        add_header(builder)
        add_answer_footer(builder, item.type, NavigationSettings())
        return builder

    @contextmanager
    def _collect_setting_errors(self, parameter: str) -> Iterator[None]:
        try:
            yield
        except GazescoreError as error:
            reason = f"{parameter}: {error.reason}"
            self.validation_errors.append(create_setting_error(reason, parameter, error.value))
