"""The rule for what a command may overwrite, and the writing of results under that rule.

A command replaces only a result of its own kind, unless `overwrite` is set. It never writes to
an input, to raw gaze data, to a study's sources or into a study's `data` directory.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from gazescore.outputs.result_kinds import ResultKind
from gazescore_core.atomic_files import get_draft_path, is_stream, remove_drafts, write_atomically
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.csv_writer import write_csv
from gazescore_core.tables.reader import read_table
from sessions.study.protected_paths import check_unprotected

RECORD_DIRECTORY = ".gazescore"
_RAW_GAZE_PATTERN = re.compile(
    rb"RECEIVED_S|\b[BFLR]POGX\b|<REC |ioHub DataStore|^\{\"kind\": \"log\""
)
_HEAD_BYTES = 2**18


def check_output_file(
    path: Path, kind: ResultKind, inputs: Iterable[Path] = (), *, overwrite: bool = False
) -> None:
    """Raise unless a result of `kind` may be written to `path`, and remove its abandoned drafts.

    Call it before the computation, so that an invalid `path` fails early.
    """
    if kind.is_table and path.suffix.lower() in (".xlsx", ".xls", ".ods", ".html"):
        raise GazescoreError(
            "would be CSV, which any spreadsheet opens; end its name in .csv", path=path
        )
    if is_stream(path):
        return
    is_same_kind = _matches_signature(path, kind)
    _check_path(path, inputs, is_same_kind)
    if _has_content(path) and not overwrite:
        record = _read_record(path)
        if record is None or record.get("kind") != kind.description:
            if record is not None or not is_same_kind:
                raise _create_overwrite_error(path, f"exists and is not {kind.description}")
        elif record.get("sha256") != compute_digest(path):
            raise _create_overwrite_error(path, "was edited after gazescore wrote it")
    _check_writable(path)
    remove_drafts(path.resolve().parent, path.resolve().name)


def check_output_directory(
    directory: Path,
    kind: ResultKind,
    file_names: Iterable[str],
    inputs: Iterable[Path] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Raise unless a result of `kind` may write `file_names` in `directory`. Other files stay."""
    check_unprotected(directory)
    is_same_kind = any(_matches_signature(directory / name, kind) for name in kind.marker_files)
    inputs, paths = list(inputs), [directory / name for name in file_names]
    for path in paths:
        _check_path(path, inputs, is_same_kind)
        signature = dict(kind.added_files).get(path.name, b"")
        if _has_content(path) and not (
            overwrite or (is_same_kind and re.match(signature, _read_head(path)))
        ):
            raise _create_overwrite_error(path, f"exists and is not {kind.description}")
    _check_writable(paths[0])


def check_recorded_file(
    path: Path, description: str, digest: str | None, inputs: Iterable[Path], *, overwrite: bool
) -> None:
    """Raise unless `path` may be replaced. `digest` is that of an earlier result there, if any."""
    is_unchanged = path.is_file() and digest is not None and digest == compute_digest(path)
    # In a study, an existing image is protected as a source, unless it is such a result.
    check_unprotected(path.parent if is_unchanged else path)
    _check_replaceable(path, inputs, is_same_kind=digest is not None)
    if _has_content(path) and not (is_unchanged or overwrite):
        reason = "was edited after gazescore wrote it"
        raise _create_overwrite_error(
            path, reason if digest else f"exists and is not {description}"
        )
    _check_writable(path)


@contextlib.contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Create `directory`, lock it against other commands, and remove its abandoned drafts."""
    directory.mkdir(parents=True, exist_ok=True)
    lock_path = directory / ".gazescore.lock"
    lock = FileLock(lock_path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise GazescoreError(
            "another gazescore command is already running in this directory; wait for it to "
            "finish, or choose another directory",
            path=directory,
        ) from None
    try:
        for subdirectory in ".", "figures", "finished":
            remove_drafts(directory / subdirectory)
        yield
    finally:
        with contextlib.suppress(OSError):  # on Windows, releasing the lock removes its file
            lock_path.unlink()
        lock.release()


@contextlib.contextmanager
def stage_table(
    table: pd.DataFrame,
    path: Path,
    kind: ResultKind,
    decimals: int | None = None,
    *,
    overwrite: bool,
) -> Iterator[None]:
    """Write `table` to a draft, which replaces `path` if the block ends without an exception.

    A record of its kind and digest lets a later command detect a user's file or an edit.
    """
    if not overwrite and _has_content(path) and _read_record(path) is None:
        _check_unrecorded_table(table, path, kind)
    record_path = _get_record_path(path)
    with write_atomically(path) as draft:
        write_csv(table, draft, decimals)
        digest = compute_digest(draft) if draft.is_file() else None
        yield
        if digest and record_path.is_file():
            record_path.unlink()
    if digest:
        with contextlib.suppress(OSError):  # the result is complete, and recognizable without it
            record_path.parent.mkdir(exist_ok=True)
            record_path.write_text(
                json.dumps({"kind": kind.description, "sha256": digest}), "utf-8"
            )


def write_table(
    table: pd.DataFrame,
    path: Path,
    kind: ResultKind,
    decimals: int | None = None,
    *,
    overwrite: bool,
) -> None:
    """Replace `path` by `table` as CSV, atomically."""
    with stage_table(table, path, kind, decimals, overwrite=overwrite):
        pass


def _check_unrecorded_table(table: pd.DataFrame, path: Path, kind: ResultKind) -> None:
    """Raise if the file at `path`, which has the header of `kind`, holds what `table` lacks."""
    existing = read_table(path, table.columns[:4].tolist())
    if not kind.reproduced_columns:
        if extra_columns := [name for name in existing.headers.values() if name not in table]:
            raise _create_overwrite_error(
                path, f"has a column {extra_columns[0]} that would be lost"
            )
        return
    is_reproduced = len(existing.cells) == len(table) and all(
        np.allclose(existing.read_numbers(name), table[name], atol=1e-5, equal_nan=True)
        if pd.api.types.is_numeric_dtype(table[name])
        else existing.read_text(name).tolist() == table[name].tolist()
        for name in kind.reproduced_columns
    )
    if not is_reproduced:
        raise _create_overwrite_error(path, f"has other rows, and may not be {kind.description}")


def _check_path(path: Path, inputs: Iterable[Path], is_same_kind: bool) -> None:
    """Raise for the paths that `overwrite` does not unlock."""
    check_unprotected(path)
    _check_replaceable(path, inputs, is_same_kind)


def _check_replaceable(path: Path, inputs: Iterable[Path], is_same_kind: bool) -> None:
    if path.is_dir():
        raise GazescoreError("is a directory; give a file's name", path=path)
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise GazescoreError("is a file, but must be a directory; choose another path", path=file)
    if not path.is_file():
        return
    is_input = any(source.exists() and source.samefile(path) for source in inputs)
    if is_input or (not is_same_kind and _RAW_GAZE_PATTERN.search(_read_head(path))):
        raise GazescoreError(
            "is an input or raw data, and is never overwritten; choose another name", path=path
        )
    path.open("r+b").close()  # Windows refuses this while a spreadsheet has the file open


def _check_writable(path: Path) -> None:
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    probe = get_draft_path(directory / path.name)
    try:
        probe.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    probe.unlink(missing_ok=True)


def _create_overwrite_error(path: Path, reason: str) -> GazescoreError:
    advice = f"choose another name, or add {format_argument('overwrite', True)} to replace it"
    return GazescoreError(f"{reason}; {advice}", parameter="overwrite", value=False, path=path)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")


def _matches_signature(path: Path, kind: ResultKind) -> bool:
    return bool(path.is_file() and re.match(kind.signature, _read_head(path)))


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_path(path: Path) -> Path:
    resolved = path.resolve()
    return resolved.parent / RECORD_DIRECTORY / f"{resolved.name}.json"


def _read_record(path: Path) -> dict[str, str] | None:
    try:
        return dict(json.loads(_get_record_path(path).read_bytes()))
    except (OSError, TypeError, ValueError):
        return None
