"""Write a page on which AOIs are drawn over a directory of images."""

from pathlib import Path

from gazescore.outputs.destinations import check_output_file
from gazescore.outputs.result_kinds import AOI_EDITOR
from gazescore.reports.aoi_editor import write_media_editor
from gazescore.reports.replay.file_scenes import list_media_images
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import sort_naturally
from gazescore_core.tables.sources import TableLike, create_optional_source, select_paths
from sessions.study.aoi_table import read_aois


def draw_aois(
    media: PathLike,
    out: PathLike,
    *,
    aois: TableLike | None = None,
    screen_px: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write an offline page on which you draw AOIs over images, and save them as `aois.csv`.

    For a study, draw them in the preview that `check` writes.

    Args:
        media: a directory of images that are named like the recordings' media or items.
        out: the HTML file to write.
        aois: a table of AOIs to start from.
        screen_px: the screen's width and height, if the images did not fill it.
        overwrite: replace a file at `out` that this function did not write.

    Returns:
        The path of the page.

    Raises:
        GazescoreError: if `media` has no image, `aois` is invalid, or `out` is not an HTML file or
            must not be replaced.

    Example:
        >>> gazescore.draw_aois("images", "aois.html", screen_px=(1920, 1080))
    """
    directory, output_path, source = Path(media), Path(out), create_optional_source(aois, "aois")
    if not (directory.is_dir() and (image_paths := list_media_images(directory))):
        raise GazescoreError(
            "is not a directory with images; give one, or for a study, draw in the preview that "
            "`gazescore check` writes",
            parameter="media",
            path=directory,
        )
    if output_path.suffix.lower() not in (".html", ".htm"):
        reason = "the editor is a web page; end its name in .html"
        raise GazescoreError(reason, parameter="out", path=out)
    check_output_file(output_path, AOI_EDITOR, select_paths(aois), overwrite=overwrite)
    paths = [
        directory / name for name in sort_naturally(path.name for path in image_paths.values())
    ]
    write_media_editor(output_path, paths, read_aois(source) if source else [], screen_px)
    return output_path
