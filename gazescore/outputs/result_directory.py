"""A result directory whose `provenance.json` records how it was made, and each of its files."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from gazescore.outputs.destinations import (
    check_recorded_file,
    compute_digest,
    lock_output_directory,
)
from gazescore.outputs.staging import write_summary
from sessions.study.protected_paths import check_unprotected

PROVENANCE_FILE_NAME = "provenance.json"
_DRAFT_DIRECTORY = ".gazescore-draft"


@dataclass(frozen=True)
class ResultDirectory:
    """The destination of one command.

    Attributes:
        inputs: files, or a study's directory, which stands for its sessions' files.
    """

    path: Path
    command: str
    inputs: Sequence[Path]
    overwrite: bool

    def check_files(self, names: Iterable[str] = ()) -> list[str]:
        """Raise unless `names` and an earlier result may be replaced. Return that result's files.

        Call it before the computation too, so that an invalid `path` fails early.
        """
        check_unprotected(self.path)
        digests, description = self._read_digests(), f"a result of {self.command}"
        for name in dict.fromkeys([*names, *digests, PROVENANCE_FILE_NAME]):
            check_recorded_file(
                self.path / name, description, digests.get(name), self.inputs,
                overwrite=self.overwrite,
            )  # fmt: skip
        return list(digests)

    @contextlib.contextmanager
    def stage_files(
        self, options: Mapping[str, object], *, lists_inputs: bool = True
    ) -> Iterator[Path]:
        """Yield an empty directory, whose files replace the earlier result's if the block ends."""
        draft = self.path / _DRAFT_DIRECTORY
        with lock_output_directory(self.path):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                yield draft
                outputs = _compute_digests(draft, "**/*")
                record = {
                    "command": self.command,
                    "gazescore": version("gazescore"),
                    "options": {name: _describe_option(value) for name, value in options.items()},
                    "inputs": self._describe_inputs() if lists_inputs else None,
                    "outputs": outputs,
                }
                write_summary(record, draft / PROVENANCE_FILE_NAME)
                self._replace_files(draft, [*outputs, PROVENANCE_FILE_NAME])
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def _replace_files(self, draft: Path, names: Sequence[str]) -> None:
        for name in set(self.check_files(names)) - set(names):
            (self.path / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with contextlib.suppress(OSError):  # It is not empty.
                    (self.path / parent).rmdir()
        for name in names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(self.path / name)

    def _read_digests(self) -> dict[str, str]:
        """Return the digests of the files that this command wrote here, by relative path."""
        path, root = self.path / PROVENANCE_FILE_NAME, self.path.resolve()
        try:
            record = json.loads(path.read_bytes())
            if record["command"] != self.command:
                return {}
            digests = dict(record["outputs"]) | {path.name: compute_digest(path)}
            return {
                name: digest
                for name, digest in digests.items()
                if root in (root / name).resolve().parents
            }
        except (OSError, LookupError, TypeError, ValueError):
            return {}

    def _describe_inputs(self) -> list[dict[str, str]]:
        digests: list[tuple[str, str]] = []
        for path in self.inputs:
            if path.is_dir():
                digests += _compute_digests(path, "data/[!.]*/[!.]*").items()
            elif path.is_file():
                digests.append((path.name, compute_digest(path)))
        return [{"name": name, "sha256": digest} for name, digest in digests]


def _compute_digests(root: Path, pattern: str) -> dict[str, str]:
    paths = (path for path in sorted(root.glob(pattern)) if path.is_file())
    return {path.relative_to(root).as_posix(): compute_digest(path) for path in paths}


def _describe_option(value: object) -> object:
    if isinstance(value, pd.DataFrame):
        return "a data frame"
    return Path(value).name if isinstance(value, os.PathLike) else value
