"""Locate font files, and read which characters they have."""

import functools
from pathlib import Path, PureWindowsPath

from gazescore_core.errors import GazescoreError

BUILT_IN_DIRECTORY = Path(__file__).with_name("font_files")
MATH_FONT_PATH = BUILT_IN_DIRECTORY / "DejaVuMathTeXGyre.ttf"


def get_built_in_font(is_bold: bool = False) -> Path:
    """Return the path of DejaVu Sans, which covers Latin, Greek, Cyrillic, Hebrew and Arabic."""
    return BUILT_IN_DIRECTORY / f"DejaVuSans{'-Bold' if is_bold else ''}.ttf"


def find_font(name: str, study_font: Path | None) -> Path:
    """Return `study_font` or, if it is None, the installed font with the bare file name `name`."""
    from PIL import ImageFont

    try:
        if study_font is None and PureWindowsPath(name).name != name:
            raise OSError
        path = Path(str(ImageFont.truetype(study_font or name).path))
        read_characters(path)
    except Exception:  # a damaged font fails in many ways
        raise create_font_error(name) from None
    return path


def create_font_error(name: str) -> GazescoreError:
    """Return the error for a font file that is missing or unreadable."""
    return GazescoreError(
        f'the font "{name}" cannot be used; copy a .ttf, .otf or .ttc file into '
        "the study's directory and give its name",
        parameter="appearance.fonts",
        value=name,
    )


def read_characters(path: Path) -> frozenset[str]:
    """Return the characters of the first font in the file."""
    return _read_character_map(path, path.stat().st_mtime_ns)


@functools.cache
def _read_character_map(path: Path, _modification_time_ns: int) -> frozenset[str]:
    from fontTools.ttLib import TTFont

    with path.open("rb") as file:
        font = TTFont(file, fontNumber=0, lazy=True)
        # Placeholder names save parsing the glyph names, which takes most of the time.
        font.setGlyphOrder([str(index) for index in range(font["maxp"].numGlyphs)])
        return frozenset(map(chr, font.getBestCmap()))
