"""The metrics and the typesetter that all pages of a session share."""

from dataclasses import dataclass, replace
from pathlib import Path

from gazescore_core.errors import GazescoreError
from sessions.rendering.drawing import TEXT_COLOR
from sessions.rendering.page import Box
from sessions.study.settings import Settings, create_setting_error
from sessions.study.study_files import find_file, read_image
from sessions.typesetting.blocks import TextBlock, TextRequest
from sessions.typesetting.fonts import find_font
from sessions.typesetting.typesetter import Typesetter

LABEL_SCALE = 0.72  # of the text size
OVERFLOW_ADVICE = "shorten it, or lower appearance.text_size_percent"
REFERENCE_HEIGHT_PX = 1080  # the screen on which an image is shown pixel for pixel, if it fits
_DEFAULT_TOP_PERCENT = 22  # of the screen's height; tracking is worst near the top edge
_LABEL_LINE_SPACING = 1.25


@dataclass(frozen=True)
class PageStyle:
    """Page metrics. All derive from the text size, `em`, so a study fits any screen alike."""

    settings: Settings
    size_px: tuple[int, int]
    typesetter: Typesetter

    @property
    def em(self) -> int:
        width, height = self.size_px
        return round(min(height, 0.6 * width) * self.settings.appearance.text_size_percent / 100)

    @property
    def px_per_deg(self) -> tuple[float, float]:
        width_deg, height_deg = self.settings.monitor.screen.size_deg
        return self.size_px[0] / width_deg, self.size_px[1] / height_deg

    @property
    def content_box(self) -> Box:
        """The area between header and footer, clear of the edges, where tracking is worst."""
        width, height = self.size_px
        return (
            0.06 * width,
            0.025 * height + 2.2 * self.em,
            0.94 * width,
            0.97 * height - 3 * self.em,
        )

    @property
    def content_height_px(self) -> float:
        return self.content_box[3] - self.content_box[1]

    def compute_column(self, width_em: float) -> tuple[float, float]:
        """Return the left and right edge of a centered column of at most `width_em`."""
        left, _, right, _ = self.content_box
        free_px = max(0.0, right - left - width_em * self.em) / 2
        return left + free_px, right - free_px

    def compute_top(self, height_px: float) -> float:
        """Return the top edge of content of `height_px`: away from the screen's, if it can be."""
        centered_top = self.content_box[1] + (self.content_height_px - height_px) / 2
        appearance = self.settings.appearance
        # A study without rich text may date from release 0.1.0, and have AOIs placed for its pages.
        default_percent = _DEFAULT_TOP_PERCENT if appearance.rich_text else 0
        percent = default_percent if appearance.top_percent is None else appearance.top_percent
        preferred_top = percent / 100 * self.size_px[1]
        return max(self.content_box[1], min(preferred_top, centered_top))

    def request_text(self, text: str, width_px: float, is_markup: bool) -> TextRequest:
        line_spacing = self.settings.appearance.line_spacing
        return TextRequest(text, self.em, width_px, line_spacing, TEXT_COLOR, is_markup=is_markup)

    def request_label(self, text: str, width_px: float, color: str) -> TextRequest:
        """Return the request for small, centered, plain text."""
        size_px = round(LABEL_SCALE * self.em)
        return TextRequest(text, size_px, width_px, _LABEL_LINE_SPACING, color, alignment="center")

    def typeset_heading(self, text: str, width_px: float) -> TextBlock:
        request = self.request_text(text, width_px, self.settings.appearance.rich_text)
        return self.typesetter.typeset_block(
            replace(request, size_px=round(1.25 * self.em), is_bold=True)
        )


def create_page_style(
    study_directory: Path,
    settings: Settings,
    size_px: tuple[int, int],
    errors: list[GazescoreError],
) -> PageStyle:
    """Return the style, and append to `errors` for each font that cannot be used."""
    fonts = []
    for name in settings.appearance.fonts:
        try:
            fonts.append(find_font(name, find_file(study_directory, name)))
        except GazescoreError as error:
            errors.append(create_setting_error(error.reason, "appearance.fonts", name))
    typesetter = Typesetter(
        fonts, lambda name: read_image(study_directory, name).path, size_px[1] / REFERENCE_HEIGHT_PX
    )
    return PageStyle(settings, size_px, typesetter)
