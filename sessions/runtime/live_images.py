"""Draw what changes while a page is shown, for the window and for the preview alike."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from PIL import Image, ImageDraw, ImageFont

from sessions.rendering.answer_areas import ANSWER_FIELD
from sessions.rendering.drawing import ACCENT_COLOR, CARD_COLOR, TEXT_COLOR, draw_rounded_rectangle
from sessions.rendering.page import Box, Page
from sessions.rendering.page_style import PageStyle
from sessions.runtime.view_state import ViewState
from sessions.typesetting.blocks import TextRequest
from sessions.typesetting.fonts import get_built_in_font
from sessions.typesetting.typesetter import Typesetter

Size = tuple[int, int]
_MARKER_DIAMETER = 0.028  # of the screen's height
_MIN_TYPED_SCALE, _TIGHT_LINE_SPACING = 0.5, 1.25


@dataclass(frozen=True)
class LiveImage:
    """A call that draws an RGBA image. It is hashable, so that a front end can cache the result."""

    function: Callable[..., Image.Image]
    arguments: tuple[Hashable, ...]

    def draw_image(self) -> Image.Image:
        return self.function(*self.arguments)


def list_live_images(view: ViewState, page: Page, style: PageStyle) -> list[tuple[Box, LiveImage]]:
    """Return the images that go over the page and its sprites, with boxes in whole pixels."""
    (width, height), images = style.size_px, list[tuple[Box, LiveImage]]()

    def add_image(box: Box, function: Callable[..., Image.Image], *arguments: Hashable) -> None:
        left, top, right, bottom = map(round, box)
        size = right - left, bottom - top
        images.append(((left, top, right, bottom), LiveImage(function, (size, *arguments))))

    for button in view.page_state.highlighted:
        (left, top, right, bottom), border_px = page.buttons[button], height / 300
        margin = 0 if button.isdecimal() else 2 * border_px  # so that it shows on a filled button
        box = left - margin, top - margin, right + margin, bottom + margin
        add_image(box, _draw_highlight, border_px)
    if (text := view.page_state.typed_text) is not None:
        box = page.slots[ANSWER_FIELD]
        request = replace(
            style.request_text(text, box[2] - box[0], False), caret_index=view.caret_index
        )
        add_image(box, _draw_typed_text, style.typesetter, request)
    if view.target:
        add_image(
            _locate_marker(view.target[0] * width, view.target[1] * height, height), _draw_target
        )
    for x, y in view.eye_positions:
        left, top, right, bottom = page.slots["eyes"]
        add_image(
            _locate_marker(left + x * (right - left), top + y * (bottom - top), height), _draw_eye
        )
    for slot, digits in view.readouts:
        add_image(page.slots[slot], _draw_readout, digits)
    return images


def _locate_marker(x: float, y: float, screen_height_px: int) -> Box:
    x, y, radius = round(x), round(y), round(_MARKER_DIAMETER * screen_height_px / 2)
    return x - radius, y - radius, x + radius, y + radius


def _draw_target(size: Size) -> Image.Image:
    return draw_rounded_rectangle(size, size[0], CARD_COLOR, TEXT_COLOR, 0.38 * size[0])


def _draw_eye(size: Size) -> Image.Image:
    return draw_rounded_rectangle(size, size[0], ACCENT_COLOR, ACCENT_COLOR, 1)


def _draw_highlight(size: Size, border_px: float) -> Image.Image:
    return draw_rounded_rectangle(size, 3 * border_px, f"{ACCENT_COLOR}1c", ACCENT_COLOR, border_px)


def _draw_readout(size: Size, digits: str) -> Image.Image:
    image = Image.new("RGBA", size, f"{TEXT_COLOR}00")
    font = ImageFont.truetype(get_built_in_font(is_bold=True), round(0.62 * size[1]))
    ImageDraw.Draw(image).text((size[0] / 2, size[1] / 2), digits, TEXT_COLOR, font, "mm")
    return image


def _draw_typed_text(size: Size, typesetter: Typesetter, request: TextRequest) -> Image.Image:
    """Text that would overflow its field is set smaller."""
    block, min_size_px = typesetter.typeset_block(request), _MIN_TYPED_SCALE * request.size_px
    while block.height_px > size[1] + 2 and request.size_px > min_size_px:
        request = replace(
            request, size_px=int(0.88 * request.size_px), line_spacing=_TIGHT_LINE_SPACING
        )
        block = typesetter.typeset_block(request)
    return block.render_image().crop((0, 0, *size))
