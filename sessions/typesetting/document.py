"""The structure of a parsed text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sessions.typesetting.blocks import Alignment

Styles = frozenset[str]  # of the tag names b, i, u, s, sub and sup


@dataclass(frozen=True)
class Span:
    """Text in one style. A newline is a line break within the paragraph."""

    text: str
    styles: Styles = frozenset()


@dataclass(frozen=True)
class Formula:
    latex: str
    is_display: bool
    styles: Styles = frozenset()


@dataclass(frozen=True)
class InlineImage:
    name: str


Inline = Span | Formula | InlineImage
Paragraph = tuple[Inline, ...]


@dataclass(frozen=True)
class ListItem:
    marker: str
    level: int
    paragraph: Paragraph


@dataclass(frozen=True)
class ItemList:
    items: tuple[ListItem, ...]


@dataclass(frozen=True)
class Table:
    """Rows of equal length, of which the first is the header."""

    rows: tuple[tuple[Paragraph, ...], ...]
    alignments: tuple[Alignment, ...]


Node = Paragraph | ItemList | Table


def iterate_inlines(nodes: Sequence[Node]) -> Iterator[Inline]:
    """Yield the inlines of `nodes` in reading order, with a space after each paragraph."""
    for node in nodes:
        if isinstance(node, ItemList):
            yield from iterate_inlines([item.paragraph for item in node.items])
        elif isinstance(node, Table):
            yield from iterate_inlines([cell for row in node.rows for cell in row])
        else:
            yield from (*node, Span(" "))


def join_spans(nodes: Sequence[Node]) -> str:
    """Return the text of `nodes` without formulas, which have no writing direction."""
    return "".join(
        inline.text if isinstance(inline, Span) else " " for inline in iterate_inlines(nodes)
    )
