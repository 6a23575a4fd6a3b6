"""Read link rectangles from Typst's PDF, and rasterize its pages."""

import atexit
import contextlib
import ctypes
import functools
import math
import re
import threading
from collections.abc import Iterator

import pypdfium2
import pypdfium2.raw as pdfium
from PIL import Image

from sessions.typesetting.blocks import Box

_LOCK = threading.Lock()  # PDFium is not thread-safe
_MAX_URL_BYTES = 16


def count_pages(pdf: bytes) -> int:
    with _LOCK:
        return len(_open_document(pdf))


def read_links(pdf: bytes, page_index: int, margin_px: float) -> list[tuple[str, Box]]:
    """Return each link's URL and rectangle, relative to the top left corner inside the margin."""
    links = []
    position, link, rectangle = ctypes.c_int(0), pdfium.FPDF_LINK(), pdfium.FS_RECTF()
    url = ctypes.create_string_buffer(_MAX_URL_BYTES)
    with _open_page(pdf, page_index) as page:
        top = page.get_height() - margin_px
        while pdfium.FPDFLink_Enumerate(page.raw, position, link):
            pdfium.FPDFLink_GetAnnotRect(link, rectangle)
            action = pdfium.FPDFLink_GetAction(link)
            pdfium.FPDFAction_GetURIPath(page.pdf.raw, action, url, _MAX_URL_BYTES)
            box = (
                round(rectangle.left - margin_px, 2),
                round(top - rectangle.top, 2),
                round(rectangle.right - margin_px, 2),
                round(top - rectangle.bottom, 2),
            )
            links.append((url.value.decode(), box))
    return links


def rasterize_region(
    pdf: bytes, page_index: int, origin: tuple[float, float], size: tuple[int, int], margin: float
) -> Image.Image:
    """Return the RGBA image of the page's region at `origin`, with the ink within `margin` of it.

    Ink can exceed the region, as the hook of a J at the left edge does. The content is then scaled
    down by those few pixels instead of being clipped.
    """
    padding, (width, height) = math.ceil(margin), size
    with _open_page(pdf, page_index) as page:
        image = _rasterize_page(
            page,
            (1, 0, 0, 1, padding - origin[0], padding - origin[1]),
            (width + 2 * padding, height + 2 * padding),
        )
        region = padding, padding, padding + width, padding + height
        ink = image.getbbox() or region
        left, top = min(ink[0] - padding, 0), min(ink[1] - padding, 0)
        right, bottom = max(ink[2] - padding, width), max(ink[3] - padding, height)
        if (left, top, right, bottom) == (0, 0, width, height):
            return image.crop(region)
        scale_x, scale_y = width / (right - left), height / (bottom - top)
        offset_x, offset_y = -(origin[0] + left) * scale_x, -(origin[1] + top) * scale_y
        return _rasterize_page(page, (scale_x, 0, 0, scale_y, offset_x, offset_y), size)


def _rasterize_page(
    page: pypdfium2.PdfPage, matrix: tuple[float, ...], size: tuple[int, int]
) -> Image.Image:
    pixels = (ctypes.c_ubyte * (4 * size[0] * size[1]))()
    bitmap = pdfium.FPDFBitmap_CreateEx(*size, pdfium.FPDFBitmap_BGRA, pixels, 4 * size[0])
    pdfium.FPDF_RenderPageBitmapWithMatrix(
        bitmap, page.raw, pdfium.FS_MATRIX(*matrix), pdfium.FS_RECTF(0, 0, *size), 0
    )
    pdfium.FPDFBitmap_Destroy(bitmap)
    return Image.frombytes("RGBA", size, bytes(pixels), "raw", "BGRA")


@contextlib.contextmanager
def _open_page(pdf: bytes, page_index: int) -> Iterator[pypdfium2.PdfPage]:
    with _LOCK, contextlib.closing(_open_document(pdf)[page_index]) as page:
        yield page


@functools.lru_cache(maxsize=4)
def _open_document(pdf: bytes) -> pypdfium2.PdfDocument:
    """Open `pdf` with DeviceRGB for its sRGB profile, whose loading is 95% of a page's cost.

    The replacement has the same length, so that the file's offsets stay valid.
    """
    for number in re.findall(rb"\n(\d+) 0 obj\n<<[^>]*/N 3\b", pdf):
        reference = b"[/ICCBased %s 0 R]" % number
        pdf = pdf.replace(reference, b"/DeviceRGB".ljust(len(reference)))
    return pypdfium2.PdfDocument(pdf)


atexit.register(_open_document.cache_clear)  # PDFium reports the documents that are left open
