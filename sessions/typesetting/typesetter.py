"""Typeset requests as blocks. Typst and PDFium are imported on first use."""

import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gazescore_core.errors import GazescoreError
from sessions.typesetting.blocks import TextBlock, TextRequest

if TYPE_CHECKING:
    from sessions.typesetting.compiler import Compiler


class Typesetter:
    """Sets each character in the first of `font_paths` that has it, or else in DejaVu Sans.

    `find_image` returns the file of the name in `![](name)`, which is shown at its pixel size times
    `image_scale`. The methods raise a `GazescoreError` without a location for a missing glyph, an
    invalid formula, and a formula or table that is wider than the block.
    """

    def __init__(
        self, font_paths: Sequence[Path], find_image: Callable[[str], Path], image_scale: float
    ) -> None:
        self._font_paths, self._find_image, self._image_scale = font_paths, find_image, image_scale
        self._cache: dict[TextRequest, TextBlock] = {}

    def typeset_block(self, request: TextRequest) -> TextBlock:
        """Return the block of `request`."""
        return self.typeset_blocks([request])[0]

    def typeset_blocks(self, requests: Iterable[TextRequest]) -> list[TextBlock]:
        """Return the block of each request, compiling together those that are not cached."""
        requests = list(requests)
        uncached = [request for request in dict.fromkeys(requests) if request not in self._cache]
        blocks = {
            request: pages[0] for request, pages in self._compile_requests(uncached, None).items()
        }
        # Each key press is a new request, so caching those with a caret would only use memory.
        self._cache |= {key: block for key, block in blocks.items() if key.caret_index is None}
        return [blocks.get(request) or self._cache[request] for request in requests]

    def typeset_pages(self, request: TextRequest, height_px: float) -> list[TextBlock]:
        """Return at least one block of at most `height_px`, each without outer empty lines."""
        blocks = self._compile_requests([request], height_px)[request]
        if any(block.height_px > height_px + 0.1 for block in blocks):
            raise GazescoreError(
                f"an image, formula or table row is higher than the page's {height_px:.0f} px; "
                "make it smaller, or lower appearance.text_size_percent"
            )
        return [block for block in blocks if block.height_px] or blocks[:1]

    @functools.cached_property
    def _compiler(self) -> "Compiler":
        from sessions.typesetting.compiler import Compiler

        return Compiler(self._font_paths)

    def _compile_requests(
        self, requests: Sequence[TextRequest], page_height_px: float | None
    ) -> dict[TextRequest, list[TextBlock]]:
        """Return each request's pages. With `page_height_px`, there must be only one request.

        A request with a word that overflows its line is compiled again, with that word breakable.
        """
        from sessions.typesetting.geometry import build_block, find_broken_words, read_geometry
        from sessions.typesetting.pdf_pages import count_pages
        from sessions.typesetting.source import SourceWriter

        blocks: dict[TextRequest, list[TextBlock]] = {}
        pending: dict[TextRequest, dict[int, str]] = {request: {} for request in requests}
        is_paginated = page_height_px is not None
        while pending:
            font_selector = self._compiler.font_selector
            sources = {
                request: SourceWriter(
                    request, font_selector, self._find_image, self._image_scale, separators
                ).write_source(page_height_px)
                for request, separators in pending.items()
            }
            pdf = self._compiler.compile_pdf([source.code for source in sources.values()])
            for index, (request, source) in enumerate(sources.items()):
                page_indices = range(count_pages(pdf)) if is_paginated else [index]
                pages = [read_geometry(pdf, page, source, request) for page in page_indices]
                separators = pending.pop(request)
                broken_words = find_broken_words(pages, request)
                if additions := {
                    word_index: separator
                    for word_index, separator in broken_words.items()
                    if word_index not in separators or separator > separators[word_index]
                }:
                    pending[request] = separators | additions
                else:
                    blocks[request] = [
                        build_block(page, request, source.is_rtl, is_paginated) for page in pages
                    ]
        return blocks
