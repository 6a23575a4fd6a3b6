"""The colors of a page, and the elements that draw its image."""

import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from sessions.rendering.page import Box
from sessions.typesetting.blocks import TextBlock

BACKGROUND_COLOR, CARD_COLOR, BORDER_COLOR = "#eceef1", "#ffffff", "#c5cad3"
TEXT_COLOR, MUTED_COLOR, ACCENT_COLOR = "#1b2027", "#59626f", "#1f5fbf"
_SUPERSAMPLING = 3  # Pillow has no antialiasing, so shapes are drawn larger and scaled down


@dataclass(frozen=True)
class Colors:
    """The colors of a labelled card."""

    fill: str
    border: str
    text: str


PRIMARY = Colors(ACCENT_COLOR, ACCENT_COLOR, CARD_COLOR)
SECONDARY = Colors(CARD_COLOR, "#8b94a3", TEXT_COLOR)
NEUTRAL = Colors(BACKGROUND_COLOR, BORDER_COLOR, TEXT_COLOR)
DISABLED = Colors("#f3f4f6", "#e0e3e8", "#9aa2ae")
POSITIVE = Colors("#e2f3e7", "#7fbf94", "#1a6334")
NEGATIVE = Colors("#fbe6e4", "#e09a93", "#9c2317")
CAUTION = Colors("#fff1d2", "#e0b050", "#7d5200")


@dataclass(frozen=True)
class TextElement:
    block: TextBlock
    left: float
    top: float


@dataclass(frozen=True)
class BarElement:
    box: Box
    color: str


@dataclass(frozen=True)
class CardElement:
    box: Box
    radius: float
    fill_color: str
    border_color: str
    border_px: float


@dataclass(frozen=True)
class ImageElement:
    box: Box
    path: Path


PageElement = TextElement | BarElement | CardElement | ImageElement


def render_png(elements: Sequence[PageElement], size_px: tuple[int, int]) -> bytes:
    """Return the image of a page or of a sprite."""
    canvas = Image.new("RGB", size_px, BACKGROUND_COLOR)
    for element in elements:
        if isinstance(element, TextElement):
            layer = _render_text(element.block.render_image)
            canvas.paste(layer, (round(element.left), round(element.top)), layer)
            continue
        left, top, right, bottom = map(round, element.box)
        size = max(1, right - left), max(1, bottom - top)
        if isinstance(element, BarElement):
            canvas.paste(element.color, (left, top, left + size[0], top + size[1]))
            continue
        if isinstance(element, CardElement):
            layer = draw_rounded_rectangle(
                size, element.radius, element.fill_color, element.border_color, element.border_px
            )
        else:
            layer = _load_resized_image(element.path, size)
        canvas.paste(layer, (left, top), layer)
    return encode_png(canvas)


@functools.lru_cache(maxsize=32)
def _render_text(render_image: Callable[[], Image.Image]) -> Image.Image:
    """Most pages have the same labels, so their images are cached."""
    return render_image()


def encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


@functools.lru_cache(maxsize=32)
def draw_rounded_rectangle(
    size: tuple[int, int], radius: float, fill_color: str, border_color: str, border_px: float
) -> Image.Image:
    """Return an antialiased RGBA image. It is cached, so callers must not modify it."""
    supersampled = Image.new("RGBA", (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING))
    ImageDraw.Draw(supersampled).rounded_rectangle(
        (0, 0, supersampled.width - 1, supersampled.height - 1),
        min(radius, min(size) / 2) * _SUPERSAMPLING,
        fill_color,
        border_color,
        round(border_px * _SUPERSAMPLING),
    )
    return supersampled.reduce(_SUPERSAMPLING)


def _load_resized_image(path: Path, size: tuple[int, int]) -> Image.Image:
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting would clip it to white
            upright = upright.point(lambda value: value / 257)
        return upright.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
