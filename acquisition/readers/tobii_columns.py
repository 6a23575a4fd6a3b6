"""Read the columns of a Tobii Pro Lab export under names that are the same in every version.

Versions write a unit as "Gaze point X [DACS px]" or "Gaze point left X (DACSmm)", or omit it. The
same name occurs in several units, so a position's standard name includes its unit.
"""

import csv
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from acquisition.readers.base import HEADER_LINE_COUNT, GazeFile
from gazescore_core.tables.reader import Table, parse_table

CLOCK_COLUMNS = ("recording_timestamp", "computer_timestamp", "eyetracker_timestamp")
AOI_PREFIX = "aoi_hit_"
_HEADER = re.compile(
    rb"(?=.*(?:recording|computer|eyetracker)[ _.]timestamp)"
    rb"(?=.*(?:gaze[ _.]point|pupil[ _.]diameter|participant[ _.]name))"
)
_NAME_AND_UNIT = re.compile(r"([^(\[]*)(?:[(\[](.*)[)\]])?")
_POSITION_UNITS = {"": "px", "dacspx": "px", "px": "px", "dacsmm": "mm", "mm": "mm"}


def find_header(file: GazeFile) -> re.Match[bytes] | None:
    """Return the header line, if the file is an export."""
    lines = islice(re.finditer(rb"[^\r\n]+", file.content), HEADER_LINE_COUNT)
    return next((line for line in lines if _HEADER.match(line[0].lower())), None)


def read_export_table(file: GazeFile, is_needed: Callable[[str], bool]) -> Table:
    """Return the columns whose standard name `is_needed`. `headers` has those of all columns."""
    header = find_header(file)
    assert header is not None
    line = header[0].decode(errors="replace").lstrip("\ufeff")
    separator = max("\t;,", key=line.count)
    headers: dict[str, str] = {}
    for index, cell in enumerate(next(csv.reader([line], delimiter=separator))):
        name = _standardize_name(cell.strip(), index)
        headers[f"column_{index}" if name in headers or not name else name] = cell.strip()
    body = file.content[header.end() :].replace(b'\t"\t', b"\t\t")  # a typed quotation mark
    content = file.content[: header.start()] + separator.join(headers).encode() + body
    table = parse_table(file.path, content, [*filter(is_needed, headers)], is_log=True)
    return replace(table, headers=headers)


def parse_unit(header: str) -> str:
    """Return the text in the brackets of `header`, or the empty string."""
    match = _NAME_AND_UNIT.match(header)
    return match[2] or "" if match else ""


def _standardize_name(header: str, index: int) -> str:
    name = re.sub(r"[\W_]+", "_", re.split(r"[(\[]", header)[0].casefold()).strip("_")
    if name == AOI_PREFIX.rstrip("_"):
        return f"{AOI_PREFIX}{index}"
    if re.fullmatch(r"(gaze_point|fixation_point|mouse_position)(_left|_right)?_[xy]", name):
        unit = re.sub(r"[\W_]", "", parse_unit(header).casefold())
        return f"{name}_{_POSITION_UNITS.get(unit, unit)}".rstrip("_")
    return name
