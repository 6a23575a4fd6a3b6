"""Copy a template study into a new directory."""

import os
import shutil
from pathlib import Path

from gazescore_core.errors import GazescoreError, format_argument
from sessions.study.protected_paths import check_unprotected

_TEMPLATES = ("starter", "exam")


def init(folder: str | os.PathLike[str], *, template: str = "starter") -> Path:
    """Write a study, to run as it is or to edit.

    Args:
        folder: the study's directory, which must be new or empty.
        template: "starter" for ten single-choice items, or "exam" for a study that uses every
            item type, rich text, consent, a questionnaire and a review.

    Returns:
        The study's directory.

    Raises:
        GazescoreError: if `folder` is not empty, or lies in a study's data.

    Example:
        >>> study = gazescore.init("my-study")
    """
    if template.lower() not in _TEMPLATES:
        raise GazescoreError(
            f'{format_argument("template")} must be {" or ".join(_TEMPLATES)}, got "{template}"',
            parameter="template",
            value=template,
        )
    directory, source_directory = (
        Path(folder),
        Path(__file__).with_name("templates") / template.lower(),
    )
    check_unprotected(directory)
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise GazescoreError(
            "the directory exists and is not empty; choose a new one",
            path=directory,
            parameter="folder",
            value=folder,
        )
    # shutil.copytree would also copy the file modes of a read-only installation.
    for source in source_directory.rglob("*.*"):
        target = directory / source.relative_to(source_directory)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return directory
