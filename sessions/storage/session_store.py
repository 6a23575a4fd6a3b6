"""Create, find and read session directories. Their files are appended to, and never changed."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from PIL import Image
from pydantic_core import from_json

from acquisition.append_only_file import read_json_lines
from acquisition.gazepoint.log_schema import get_notes_path
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import find_identifier, normalize_identifier
from gazescore_core.tables.text_decoding import normalize_unicode
from sessions.rendering.page import Page
from sessions.storage import event_schema, schema
from sessions.storage.events import Event
from sessions.storage.manifest import Manifest
from sessions.storage.session_state import SessionState

MANIFEST_FILE_NAME, EVENTS_FILE_NAME, PAGES_FILE_NAME = "session.json", "events.jsonl", "pages.json"
_ID_PATTERN = re.compile(r"[^\W_](?:[\w.-]{0,38}[^\W_])?")
_WINDOWS_DEVICE_PATTERN = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class StoredSession:
    directory: Path
    manifest: Manifest
    pages: dict[str, Page]
    events: list[Event]
    state: SessionState  # after all `events`

    def get_image_path(self, page: str) -> Path:
        return self.directory / "pages" / f"{page}.png"

    def read_image(self, name: str) -> Image.Image:
        """Return the image of a page or of a sprite."""
        with _report_damage(path := self.get_image_path(name)), Image.open(path) as image:
            return image.convert("RGB")

    def get_gaze_log_path(self, run: int) -> Path:
        return self.directory / ("gaze.csv" if run == 1 else f"gaze-{run}.csv")

    def get_event_log_path(self, run: int) -> Path:
        return self.directory / (EVENTS_FILE_NAME if run == 1 else f"events-{run}.jsonl")

    def find_next_run(self) -> int:
        """Return the first run number that has no log. A crash may leave only one of the two."""
        run = 1
        while self.get_event_log_path(run).exists() or self.get_gaze_log_path(run).exists():
            run += 1
        return run


def validate_participant_id(participant: str) -> str:
    """Return the normalized id, which must be a valid directory name on every system."""
    participant = normalize_unicode(participant)
    if not _ID_PATTERN.fullmatch(participant) or _WINDOWS_DEVICE_PATTERN.fullmatch(participant):
        raise GazescoreError(
            f'participant "{participant}" cannot be a directory\'s name; use up to 40 letters and '
            'digits, with "-", "_" or "." between them, such as P001',
            parameter="participant",
            value=participant,
        )
    return participant


def list_session_directories(study_directory: Path) -> list[Path]:
    data_directory = study_directory / "data"
    entries = sorted(data_directory.iterdir()) if data_directory.is_dir() else []
    return [entry for entry in entries if entry.is_dir() and not entry.name.startswith(".")]


def read_manifests(study_directory: Path) -> dict[Path, Manifest]:
    """Return the manifests that can be read, by their session's directory."""
    manifests = {}
    for directory in list_session_directories(study_directory):
        with suppress(GazescoreError):  # `dataset` reports it; it must not block an enrollment
            manifests[directory] = read_manifest(directory)
    return manifests


def find_session(study_directory: Path, participant: str) -> Path | None:
    """Return the session whose directory or, after a renaming, whose manifest has this id."""
    directories = {
        directory.name: directory for directory in list_session_directories(study_directory)
    }
    if name := find_identifier(participant, directories):
        return directories[name]
    directories = {
        manifest.participant: path for path, manifest in read_manifests(study_directory).items()
    }
    return directories.get(find_identifier(participant, directories) or "")


def assign_person_ids(manifests: dict[Path, Manifest]) -> dict[Path, str]:
    """Return each session's participant id or, where sessions share that, its directory's name."""
    keys = {
        path: normalize_identifier(manifest.participant) for path, manifest in manifests.items()
    }
    session_counts = Counter(keys.values())
    return {
        path: manifest.participant
        if session_counts[keys[path]] == 1
        else normalize_unicode(path.name)
        for path, manifest in manifests.items()
    }


@contextmanager
def lock_directory(directory: Path, busy_message: str, timeout_s: float = 0) -> Iterator[None]:
    """Hold a lock that the system releases when the process dies, so a crash leaves none."""
    lock = FileLock(directory / ".lock")
    try:
        lock.acquire(timeout_s)
    except Timeout:
        raise GazescoreError(busy_message) from None
    try:
        yield
    finally:
        lock.release()


def create_session(
    study_directory: Path, manifest: Manifest, pages: dict[str, Page], images: dict[str, bytes]
) -> Path:
    """Create the session's directory atomically. The caller must hold the lock on `data`."""
    directory = study_directory / "data" / manifest.participant
    temporary_directory = directory.with_name(".new")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    (temporary_directory / "pages").mkdir(parents=True)
    files = {
        MANIFEST_FILE_NAME: schema.encode_manifest(manifest),
        PAGES_FILE_NAME: schema.encode_pages(pages),
        **{f"pages/{name}.png": png for name, png in images.items()},
    }
    for name, content in files.items():
        with (temporary_directory / name).open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    return temporary_directory.rename(directory)


def read_manifest(directory: Path) -> Manifest:
    path = directory / MANIFEST_FILE_NAME
    with _report_damage(path):
        content = path.read_bytes()
        if (version := schema.decode_format_version(content)) in schema.READABLE_VERSIONS:
            return schema.decode_manifest(content)
    raise GazescoreError(
        f"the format version is {version}; upgrade gazescore to read it",
        path=path,
        parameter="format_version",
        value=version,
    )


def read_session(directory: Path) -> StoredSession:
    """Return the session with the events of all its runs. Raise if a file is damaged."""
    manifest, pages_path = read_manifest(directory), directory / PAGES_FILE_NAME
    with _report_damage(pages_path):
        pages = schema.decode_pages(pages_path.read_bytes())
        if not all(step.page in pages for step in manifest.steps):
            raise LookupError
    state = SessionState(manifest.steps)
    session = StoredSession(directory, manifest, pages, [], state)
    for run in range(1, session.find_next_run()):
        path = session.get_event_log_path(run)
        entries = _read_entries(path) if path.exists() else []
        with _report_damage(path):
            if not entries and _has_onset_marker(session.get_gaze_log_path(run)):
                raise LookupError
            for event in map(event_schema.decode_event, entries):
                if event.step_index != state.step_index:  # earlier events are missing
                    raise LookupError
                state.apply_event(event)
                session.events.append(event)
    return session


def _has_onset_marker(gaze_log_path: Path) -> bool:
    path = get_notes_path(gaze_log_path)
    return path.exists() and b'"onset ' in path.read_bytes()


def _read_entries(path: Path) -> list[dict[str, Any]]:
    """Return the result of `read_json_lines`, several times faster for an intact log."""
    with _report_damage(path), suppress(ValueError):
        entries = [from_json(line) for line in path.read_bytes().split(b"\n")[:-1]]
        if all(isinstance(entry, dict) for entry in entries):
            return entries
    return read_json_lines(path)  # raises an error that names the damaged line


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    """Convert the errors of reading and decoding `path` to a GazescoreError."""
    try:
        yield
    except PermissionError:
        reason = "the file cannot be opened; close it in other programs"
        raise GazescoreError(reason, path=path) from None
    except (OSError, ValueError, LookupError, TypeError):
        reason = "the file is missing or damaged; restore it from a backup"
        raise GazescoreError(reason, path=path) from None
