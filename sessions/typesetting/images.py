"""Read the inline images."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from PIL import ExifTags, Image, ImageOps

from gazescore_core.errors import GazescoreError

_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)


def read_image_size(path: Path) -> tuple[int, int]:
    """Return the width and height in pixels, after EXIF rotation."""
    with _open_image(path) as image:
        if image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSED_ORIENTATIONS:
            return ImageOps.exif_transpose(image).size
        return image.size


def load_resized_image(path: Path, size_px: tuple[int, int]) -> Image.Image:
    """Return the upright image in RGBA, at `size_px`."""
    with _open_image(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # converting would clip it to white
            upright = upright.convert("I").point(lambda value: value / 257)
        return upright.convert("RGBA").resize(size_px, Image.Resampling.LANCZOS)


@contextlib.contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise GazescoreError(
            f'the image "{path.name}" cannot be read; save it again as PNG or JPEG', value=path.name
        ) from None
