"""Read a gaze file of any format, with the first registered reader that recognizes it."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from acquisition.readers.base import Fallbacks, GazeFile, GazeReader
from acquisition.readers.eyelink import EyeLinkReader
from acquisition.readers.gazepoint import GazepointReader
from acquisition.readers.iohub import IoHubReader
from acquisition.readers.protocol_lines import ProtocolLineReader
from acquisition.readers.sample_table import SampleTableReader
from acquisition.readers.tobii import TobiiReader
from acquisition.recording import GazeRecording, Part
from gazescore_core.errors import GazescoreError, format_argument

# Readers are tried in this order. Binary formats come first, since the others decode the file.
READERS: dict[str, GazeReader] = {
    "iohub": IoHubReader(),
    "eyelink": EyeLinkReader(),
    "tobii": TobiiReader(),
    "sample_table": SampleTableReader(),
    "gazepoint": GazepointReader(),
    "protocol_lines": ProtocolLineReader(),
}
_MIN_RATE_HZ, _MAX_RATE_HZ = 10, 5000


def find_reader(file: GazeFile) -> GazeReader:
    """Return the reader of the file's format, or raise if there is none."""
    for reader in READERS.values():
        if reader.can_read(file):
            return reader
    formats = "; ".join(reader.description for reader in READERS.values())
    raise GazescoreError(
        f"the file holds no gaze samples in a known format; give one of: {formats}", path=file.path
    )


def read_recording(
    path: Path,
    parts: Collection[Part] = (),
    rate_hz: float | None = None,
    screen_px: tuple[int, int] | None = None,
    screen_cm: tuple[float, float] | None = None,
) -> GazeRecording:
    """Return the file's samples, and those of the optional `parts` that it has.

    The other arguments are the attributes of `Fallbacks`.
    """
    if rate_hz is not None and not _MIN_RATE_HZ <= rate_hz <= _MAX_RATE_HZ:
        raise GazescoreError(
            f"{format_argument('rate_hz')} must be from {_MIN_RATE_HZ} to {_MAX_RATE_HZ} Hz, "
            f"got {rate_hz:g}",
            parameter="rate_hz",
            value=rate_hz,
        )
    file = GazeFile(path)
    reader = find_reader(file)
    recording = reader.read_file(file, parts, Fallbacks(rate_hz, screen_px, screen_cm))
    return replace(recording, format_name=next(n for n in READERS if READERS[n] is reader))
