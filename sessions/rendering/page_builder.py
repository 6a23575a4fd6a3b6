"""Build a page from the parts that all layouts share: text, cards, sprites and AOIs."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from fixation.aois import Aoi
from gazescore_core.errors import GazescoreError
from sessions.rendering.drawing import (
    BORDER_COLOR,
    CARD_COLOR,
    BarElement,
    CardElement,
    Colors,
    PageElement,
    TextElement,
)
from sessions.rendering.page import Box, Page, Sprite
from sessions.rendering.page_style import PageStyle
from sessions.typesetting.blocks import TextBlock, TextRequest, Word

_ACCURACY_DEG = 1.0  # the tracker's specified accuracy is 0.5 to 1 degree
_RADIUS_EM = 0.35


@dataclass(frozen=True)
class Face:
    """A control's look in one state: a card with a centered label. `scale` is of a label's size."""

    label: str
    colors: Colors
    is_bold: bool = False
    scale: float = 1.0
    radius_em: float = _RADIUS_EM


@dataclass(frozen=True)
class Row:
    """A horizontal part of a page, measured before it is placed. `add` takes its top edge."""

    height_px: float
    add: Callable[[float], object]


class PageBuilder:
    """Accumulates one page's geometry and elements."""

    def __init__(self, style: PageStyle) -> None:
        self.style, self.page = style, Page()
        self.elements: list[PageElement] = []
        self.sprite_images: dict[str, tuple[list[PageElement], tuple[int, int]]] = {}
        self.image_scale = 1.0  # the smallest, of an image's size on a screen 1080 pixels high
        self.content_boxes: dict[str, Box] = {}  # by AOI name, before padding

    def add_text(self, block: TextBlock, left: float, top: float, aoi: str = "") -> float:
        """Add `block`, record its words under `aoi`, and return its bottom edge."""
        if not block.height_px:
            return top
        self.elements.append(TextElement(block, x := round(left), y := round(top)))
        if aoi and block.words:
            words = self.page.word_boxes.setdefault(aoi, [])
            first_line = words[-1].line + 1 if words else 0
            for word in block.words:
                x0, y0, x1, y1 = (
                    round(a + b, 1) for a, b in zip(word.box, (x, y, x, y), strict=True)
                )
                words.append(Word(word.text, first_line + word.line, (x0, y0, x1, y1)))
                center = round((x0 + x1) / 2), round((y0 + y1) / 2)
                self.page.words.setdefault(aoi, []).append(center)
        return top + block.height_px

    def add_label(self, request: TextRequest, box: Box) -> None:
        """Add a text of the study's settings, vertically centered in `box`."""
        block = self.style.typesetter.typeset_block(
            replace(request, width_px=max(1, box[2] - box[0]))
        )
        if block.line_count > 1 and block.height_px > box[3] - box[1]:
            raise GazescoreError(
                f'"{request.text[:40]}" does not fit its one line; shorten it in study.toml',
                value=request.text,
            )
        self.add_text(block, box[0], (box[1] + box[3] - block.height_px) / 2)

    def add_card(
        self,
        box: Box,
        fill_color: str = CARD_COLOR,
        border_color: str = BORDER_COLOR,
        radius_em: float = _RADIUS_EM,
    ) -> None:
        radius, border_px = radius_em * self.style.em, max(1, self.style.size_px[1] / 800)
        self.elements.append(CardElement(box, radius, fill_color, border_color, border_px))

    def add_control(self, name: str, box: Box, faces: Mapping[str, Face]) -> None:
        """Add a control on a white ground, with `faces` by state.

        The first is drawn on the page, and each other one becomes the sprite `name:state`.
        """
        left, top = round(box[0]), round(box[1])
        width, height = round(box[2] - box[0]), round(box[3] - box[1])
        box, (first_face, *_) = (left, top, left + width, top + height), faces.values()
        self._add_face(box, first_face)
        for state, face in list(faces.items())[1:]:
            digest = hashlib.sha256(repr((face, width, height)).encode()).hexdigest()
            sprite = self.page.sprites[f"{name}:{state}"] = Sprite(box, f"sprite-{digest[:10]}")
            builder = PageBuilder(self.style)
            builder.elements.append(BarElement((0, 0, width, height), CARD_COLOR))
            builder._add_face((0, 0, width, height), face)
            self.sprite_images[sprite.image] = builder.elements, (width, height)

    def _add_face(self, box: Box, face: Face) -> None:
        self.add_card(box, face.colors.fill, face.colors.border, face.radius_em)
        request = self.style.request_label(face.label, 0, face.colors.text)
        size_px = round(face.scale * request.size_px)
        self.add_label(replace(request, size_px=size_px, is_bold=face.is_bold), box)

    def pad_aois(self) -> None:
        """Create an AOI per content box, padded by the tracker's error but at most halfway to
        its neighbor.
        """
        padding = self.style.settings.appearance.aoi_padding_deg
        pad_x, pad_y = (padding * scale for scale in self.style.px_per_deg)
        for name, (left, top, right, bottom) in self.content_boxes.items():
            edges = [left - pad_x, top - pad_y, right + pad_x, bottom + pad_y]
            for other in self.content_boxes.values():
                if other[2] <= left:
                    edges[0] = max(edges[0], (other[2] + left) / 2)
                elif other[0] >= right:
                    edges[2] = min(edges[2], (other[0] + right) / 2)
                elif other[3] <= top:
                    edges[1] = max(edges[1], (other[3] + top) / 2)
                elif other[1] >= bottom:
                    edges[3] = min(edges[3], (other[1] + bottom) / 2)
            left, top, right, bottom = map(round, edges)
            self.page.aois.append(Aoi(name, left, top, right, bottom))

    def find_confusable_aois(self) -> tuple[str, str] | None:
        """Return two content boxes, or two regions' centers, too close for the tracker."""
        centers = {
            aoi.name: ((aoi.left + aoi.right) / 2, (aoi.top + aoi.bottom) / 2) * 2
            for aoi in self.page.regions
        }
        for boxes, min_gap_deg in (self.content_boxes, _ACCURACY_DEG), (centers, 2 * _ACCURACY_DEG):
            for (name, box), (other_name, other) in combinations(boxes.items(), 2):
                gaps_deg = (
                    (max(box[axis], other[axis]) - min(box[axis + 2], other[axis + 2])) / scale
                    for axis, scale in enumerate(self.style.px_per_deg)
                )
                if round(max(gaps_deg), 1) < min_gap_deg:
                    return name, other_name
        return None
