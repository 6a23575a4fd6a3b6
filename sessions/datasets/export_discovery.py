"""Find the recordings from other software, and the person whom each belongs to."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_identifier, normalize_identifiers
from gazescore_core.tables.reader import PERSON_COLUMNS, TableSource, read_table
from gazescore_core.tables.text_decoding import normalize_unicode

_EXPORT_SUFFIX = re.compile(
    r"[ _-]*all[ _]gaze.*|(\.(csv|tsv|txt|xlsx|hdf5|asc|gz))+$", re.IGNORECASE
)


def find_recordings(sources: Iterable[Path], excluded_paths: Iterable[Path]) -> list[Path]:
    """Return each file in `sources`, and each directory's all_gaze exports or else its tables."""
    excluded, paths = {path.resolve() for path in excluded_paths}, []
    for source in sources:
        source.stat()  # raises if it does not exist
        tables = [
            path
            for path in sorted(source.glob("[!.~]*"))
            if path.is_file() and _EXPORT_SUFFIX.search(path.name)
            if path.resolve() not in excluded
        ]
        exports = [path for path in tables if re.search("all[ _]gaze", path.name.casefold())]
        if source.is_dir() and not tables:
            raise GazescoreError(
                "the directory has no gaze files; give the one with *_all_gaze.csv", path=source
            )
        paths += exports or tables or [source]
    return paths


def assign_persons(
    paths: Sequence[Path], participants: TableSource | None = None
) -> dict[str, Path]:
    """Return each person's file: by the column `file` of `participants`, or else by its name."""
    persons_by_stem = {}
    if participants and "file" in (table := read_table(participants, [*PERSON_COLUMNS, "file"])):
        stems = normalize_identifiers(table.read_text("file").map(_get_stem))
        if (is_repeated := stems.duplicated() & (stems != "")).any():
            reason = "is another person's too; correct one of them"
            table.raise_cell_error("file", is_repeated, reason)
        persons = table.read_ids(table.get_column(PERSON_COLUMNS))
        persons_by_stem = dict(zip(stems, persons, strict=True))
    assignments: dict[str, tuple[str, Path]] = {}
    for path in paths:
        stem = _get_stem(path.name)
        person = persons_by_stem.get(normalize_identifier(stem), stem)
        person = person or normalize_unicode(path.parent.name)
        _, first_path = assignments.setdefault(normalize_identifier(person), (person, path))
        if first_path != path:
            raise GazescoreError(
                f'{first_path} and {path} both belong to "{person}"; give one file per person',
                value=person,
            )
    return dict(assignments.values())


def _get_stem(file_name: str) -> str:
    return _EXPORT_SUFFIX.sub("", normalize_unicode(PureWindowsPath(file_name).name))
