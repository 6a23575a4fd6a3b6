"""A page's geometry, as a session stores it."""

from dataclasses import dataclass, field

from fixation.aois import Aoi
from fixation.reading.text_block import TextBlock
from sessions.typesetting.blocks import Word

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels


@dataclass(frozen=True)
class Sprite:
    """A stored image that replaces the part `box` of a page, such as a button in another state."""

    box: Box
    image: str


@dataclass(frozen=True)
class Page:
    """A page's geometry, in pixels.

    Attributes:
        regions: the user's AOIs on the item's image.
        buttons: by the action of a click.
        slots: where a front end draws live values.
        words: by AOI, the center of each word. The AOI `image` has four points that locate it.
        word_boxes: by AOI, each word's text, line and box. Session format 1 has none.
        sprites: by `CONTROL:STATE`. The page's own image shows each control's initial state.
    """

    aois: list[Aoi] = field(default_factory=list)
    regions: list[Aoi] = field(default_factory=list)
    buttons: dict[str, Box] = field(default_factory=dict)
    slots: dict[str, Box] = field(default_factory=dict)
    words: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    word_boxes: dict[str, list[Word]] = field(default_factory=dict)
    sprites: dict[str, Sprite] = field(default_factory=dict)

    def create_text_block(self, aoi: str) -> TextBlock:
        """Return the words of an AOI in `word_boxes`."""
        words = self.word_boxes[aoi]
        return TextBlock.from_words(
            [word.text for word in words],
            [word.line for word in words],
            [word.box for word in words],
        )
