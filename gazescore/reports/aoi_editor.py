"""The data of the AOI editor, and its page for a directory of media."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageOps

from fixation.aois import Aoi
from gazescore.reports.html import write_html
from gazescore.reports.replay.serialization import encode_image_url
from gazescore_core.identifiers import normalize_item_id
from sessions.study.aoi_table import AoiDefinition

_CANVAS_WIDTH = 1920


def serialize_aois(
    aois: Iterable[tuple[str, Aoi]], page_names: Iterable[str]
) -> list[dict[str, object]]:
    """Return (page, AOI in screen fractions) pairs for the editor, with pages as it spells them."""
    spellings = {normalize_item_id(name): name for name in page_names}
    return [
        {
            "page": spellings.get(normalize_item_id(page), page),
            "name": aoi.name,
            "shape": aoi.shape,
            "points": aoi.corners or [(aoi.left, aoi.top), (aoi.right, aoi.bottom)],
        }
        for page, aoi in aois
    ]


def write_media_editor(
    path: Path,
    image_paths: Sequence[Path],
    definitions: Sequence[AoiDefinition],
    screen_px: tuple[int, int] | None,
) -> None:
    """Write the editor. Without `screen_px`, each image is taken to have filled the screen."""
    aois = [(entry.page, entry.convert_to_fractions(screen_px)) for entry in definitions]
    media = []
    for image_path in image_paths:
        if url := encode_image_url(image_path):
            with Image.open(image_path) as image:
                width, height = screen_px or ImageOps.exif_transpose(image).size
            size = _CANVAS_WIDTH, _CANVAS_WIDTH * height / width
            media.append({"name": image_path.name, "url": url, "size": size})
    write_html(
        path,
        "media-aois.html",
        directory_name=image_paths[0].resolve().parent.name,
        media=media,
        screen_px=screen_px,
        is_editing=True,
        drawn_aois=serialize_aois(aois, (image_path.name for image_path in image_paths)),
    )
