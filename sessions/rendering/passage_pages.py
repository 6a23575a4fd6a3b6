"""Lay out a passage, on pages of its own or as a card beside an item."""

from sessions.rendering.buttons import get_continue_button
from sessions.rendering.page_builder import PageBuilder, Row
from sessions.rendering.page_frame import add_footer, add_header
from sessions.rendering.page_style import PageStyle
from sessions.study.settings import fill_placeholders
from sessions.typesetting.blocks import TextBlock, TextRequest

COLUMN_EM = 40
_INSET_EM = 0.8


def request_passage(style: PageStyle, passage: str, card_width_px: float) -> TextRequest:
    width_px = card_width_px - 2 * _INSET_EM * style.em
    return style.request_text(passage, width_px, style.settings.appearance.rich_text)


def plan_passage_card(builder: PageBuilder, block: TextBlock, left: float, right: float) -> Row:
    inset_px = _INSET_EM * builder.style.em

    def add_card(top: float) -> None:
        box = builder.content_boxes["passage"] = left, top, right, top + block.height_px + inset_px
        builder.add_card(box)
        builder.add_text(block, left + inset_px, top + inset_px / 2, "passage")

    return Row(block.height_px + inset_px, add_card)


def build_reading_pages(style: PageStyle, passage: str) -> list[PageBuilder]:
    """Lay out `passage` on as many pages as it needs."""
    left, right = style.compute_column(COLUMN_EM)
    blocks = style.typesetter.typeset_pages(
        request_passage(style, passage, right - left),
        style.content_height_px - _INSET_EM * style.em,
    )
    builders, texts = [PageBuilder(style) for _ in blocks], style.settings.texts
    for number, (builder, block) in enumerate(zip(builders, blocks, strict=True), 1):
        card = plan_passage_card(builder, block, left, right)
        card.add(style.compute_top(card.height_px))
        builder.pad_aois()
        add_header(
            builder, fill_placeholders(texts.reading_progress, number=number, total=len(blocks))
        )
        add_footer(builder, "", get_continue_button(texts))
    return builders
