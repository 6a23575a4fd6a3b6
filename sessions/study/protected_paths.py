"""The paths that no command may write to: a study's sources and its sessions."""

import contextlib
from pathlib import Path, PureWindowsPath

from gazescore_core.errors import GazescoreError

_TABLE_NAMES = (
    "items", "questionnaire", "regions", "aois", "participants", "corrections", "answer_scores",
)  # fmt: skip
_SOURCE_NAMES = (
    "study.toml",
    *(f"{name}.{extension}" for name in _TABLE_NAMES for extension in ("csv", "xlsx")),
)
_MEDIA_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".ttf", ".otf", ".ttc",
)  # fmt: skip


def check_unprotected(path: Path) -> None:
    """Raise GazescoreError if `path`, existing or not, is a study's source or lies in a session."""
    resolved = path.resolve()
    for directory in resolved, *resolved.parents:
        if (directory / "session.json").is_file() and (directory / "pages.json").is_file():
            raise GazescoreError(
                f"the path is in the session {directory.name}, whose raw data are never "
                "overwritten; choose a path outside it",
                path=path,
            )
        if directory == resolved or not (directory / "study.toml").is_file():
            continue
        parts = tuple(part.casefold() for part in resolved.relative_to(directory).parts)
        if parts[0] == "data":
            raise GazescoreError(
                "the path is in a study's data directory, which is only for raw data; choose a "
                "path outside it",
                path=path,
            )
        is_media = resolved.suffix.lower() in _MEDIA_SUFFIXES and resolved.exists()
        is_source = is_media or parts[0] in ("passages", *_SOURCE_NAMES)
        if is_source or parts == _find_item_table(directory):
            raise GazescoreError(
                "the path is reserved for a study's sources, and is never overwritten; choose "
                "another name",
                path=path,
            )


def _find_item_table(study_directory: Path) -> tuple[str, ...]:
    """Return the case-folded path components of the item sheet that `study.toml` names."""
    from sessions.study.settings import read_settings

    with contextlib.suppress(GazescoreError):
        return PureWindowsPath(read_settings(study_directory)[0].items.casefold()).parts
    return ()
