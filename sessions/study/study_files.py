"""Find the files in a study's directory, and read its images."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from PIL import Image, ImageOps

from fixation.aois import Aoi
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.text_decoding import normalize_unicode

_MAX_IMAGE_PIXELS = 50_000_000


@dataclass(frozen=True)
class ItemImage:
    """An image file of a study. `regions` are in the image's pixels."""

    path: Path
    size_px: tuple[int, int]
    digest: str
    regions: tuple[Aoi, ...] = ()


def find_file(directory: Path, name: str) -> Path | None:
    """Return the file `name` inside `directory`, matched by Windows' rules on every system."""
    relative_path, path = PureWindowsPath(name), directory
    if relative_path.anchor:
        return None
    for part in relative_path.parts:
        entries = path.iterdir() if path.is_dir() else ()
        key = normalize_unicode(part).casefold()
        matches = [entry for entry in entries if normalize_unicode(entry.name).casefold() == key]
        if not matches:
            return None
        path = next((entry for entry in matches if entry.name == part), matches[0])
    return path if path.is_file() else None


def find_table(directory: Path, name: str) -> Path | None:
    """Return `name`.csv or `name`.xlsx. Both are an error, as edits to one would be ignored."""
    paths = [path for suffix in (".csv", ".xlsx") if (path := find_file(directory, name + suffix))]
    if len(paths) > 1:
        reason = f"the directory has both {name}.csv and {name}.xlsx; remove the old one"
        raise GazescoreError(reason, path=directory)
    return paths[0] if paths else None


def read_image(directory: Path, name: str) -> ItemImage:
    """Return the image file `name`, or raise an error without a location."""
    if (path := find_file(directory, name)) is None:
        reason = f'image "{name}" is not in the study\'s directory'
        raise GazescoreError(reason, parameter="image", value=name)
    try:
        with Image.open(path, formats=["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"]) as image:
            if image.width * image.height > _MAX_IMAGE_PIXELS:
                raise OSError
            size_px = ImageOps.exif_transpose(image).size
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        reason = (
            f'image "{name}" cannot be read; save it as PNG or JPEG, with at most '
            f"{_MAX_IMAGE_PIXELS // 10**6} megapixels"
        )
        raise GazescoreError(reason, parameter="image", value=name) from None
    return ItemImage(path, size_px, hashlib.sha256(path.read_bytes()).hexdigest())
