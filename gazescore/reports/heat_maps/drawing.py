"""Draw a density over the picture of a page, with its color scale below."""

import functools
import logging
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fixation.timing import FloatArray

_LEVEL_COUNT = 256
_MAX_OPACITY = 0.6  # text stays legible under the peak
_OPAQUE_LEVEL = 0.45  # the share of the scale at which that opacity is reached
_SCALE_HEIGHT = 0.085  # of the picture's height
_SCALE_LABEL = "% of viewing time per square degree"
_TEXT_COLOR = "#1b2027"

logger = logging.getLogger(__name__)


def load_background(path: Path | None, size_px: tuple[int, int]) -> Image.Image:
    """Return the picture in gray, so that all color is data. It fits the screen, centered."""
    background = Image.new("RGB", size_px, "white")
    if path is not None:
        try:
            with Image.open(path) as image:
                fitted = ImageOps.contain(ImageOps.exif_transpose(image).convert("RGBA"), size_px)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            logger.warning("%s cannot be read as an image, so its page stays blank.", path)
            return background
        corner = (size_px[0] - fitted.width) // 2, (size_px[1] - fitted.height) // 2
        background.paste(fitted, corner, fitted)
    return background.convert("L").convert("RGB")


def draw_heat_map(background: Image.Image, density: FloatArray, maximum: float) -> Image.Image:
    """Return `background` with `density` on a square-root scale up to `maximum`, and the scale."""
    scale = _draw_scale(background.size, maximum)
    result = Image.new("RGB", (background.width, background.height + scale.height))
    result.paste(background)
    result.paste(scale, (0, background.height))
    overlay = _colorize_shares(np.sqrt(density / maximum), background.size)
    result.paste(overlay, (0, 0), overlay)
    return result


def _colorize_shares(shares: FloatArray, size_px: tuple[int, int]) -> Image.Image:
    steps = np.linspace(0, 1, _LEVEL_COUNT)
    colors = colormaps["plasma_r"](0.8 * steps)
    colors[:, 3] = _MAX_OPACITY * np.minimum(1, steps / _OPAQUE_LEVEL) ** 1.5
    levels = Image.fromarray((shares * (_LEVEL_COUNT - 1) + 0.5).astype(np.float32))
    image = levels.resize(size_px, Image.Resampling.BILINEAR).convert("L")
    image.putpalette(np.round(255 * colors).astype(np.uint8).tobytes(), "RGBA")
    return image.convert("RGBA")


@functools.lru_cache(maxsize=4)
def _draw_scale(size_px: tuple[int, int], maximum: float) -> Image.Image:
    width, height = size_px[0], round(_SCALE_HEIGHT * min(size_px))
    strip = Image.new("RGB", (width, height), "white")
    left, top = round(0.52 * width), round(0.18 * height)
    bar = _colorize_shares(
        np.linspace(0, 1, _LEVEL_COUNT)[None], (round(0.42 * width), round(0.3 * height))
    )
    strip.paste(bar, (left, top), bar)
    draw, font = ImageDraw.Draw(strip), ImageFont.load_default(0.32 * height)
    bottom = top + bar.height
    draw.rectangle((left, top, left + bar.width, bottom), outline=_TEXT_COLOR)
    draw.text((left - height / 3, (top + bottom) / 2), _SCALE_LABEL, _TEXT_COLOR, font, "rm")
    for value in (0, *np.outer(10.0 ** np.arange(-4, 3), [1, 2, 5]).flat):
        if value == 0 or maximum / 40 < value <= maximum:
            x = left + bar.width * (value / maximum) ** 0.5
            draw.line((x, bottom, x, bottom + 0.08 * height), _TEXT_COLOR)
            draw.text((x, bottom + 0.14 * height), f"{value:g}", _TEXT_COLOR, font, "mt")
    return strip
