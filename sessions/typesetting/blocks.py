"""The input and output of typesetting."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels
Alignment = Literal["start", "center", "left", "right"]


@dataclass(frozen=True)
class Word:
    """A word, a CJK character or a formula. `box` is relative to the block's top left corner.

    `line` counts from 0, empty lines included, and never decreases in reading order. A word that
    is broken across lines gives one `Word` per line.
    """

    text: str
    line: int
    box: Box


@dataclass(frozen=True)
class TextRequest:
    """A text and its format. `line_spacing` is in units of `size_px`.

    With `caret_index`, a caret is drawn before that character, the text is never markup, and a
    missing glyph is shown as U+FFFD.
    """

    text: str
    size_px: float
    width_px: float
    line_spacing: float = 1.6
    color: str = "#000000"
    is_markup: bool = False
    is_bold: bool = False
    alignment: Alignment = "start"
    caret_index: int | None = None


@dataclass(frozen=True)
class TextBlock:
    """A typeset text. `used_width_px` is its widest line, and `words` are in reading order.

    `render_image()` returns a new RGBA image of ceil(width_px) x ceil(height_px) pixels.
    """

    height_px: float
    used_width_px: float
    line_count: int
    is_rtl: bool
    words: tuple[Word, ...]
    render_image: Callable[[], "Image"] = field(compare=False, repr=False)
