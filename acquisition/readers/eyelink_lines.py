"""Split the lines of an EyeLink ASC file into recording blocks, with their samples and messages."""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from acquisition.recording import EYES
from gazescore_core.errors import GazescoreError

# A sample begins with its time and a position. The continuation of a message may begin with either.
_OTHER_LINE = re.compile(rb"\n(?!\d+(?:[.,]\d+)?[ \t]+(?:[-+.\d]|(?i:nan?)\b))([^\n]*)")
_MESSAGE = re.compile(r"MSG\s+(\d+(?:[.,]\d+)?)\s+(?:([-+]?\d+)\s+(?=\S))?(.*)")
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_BINOCULAR_FLAGS = re.compile(rb"\s[.ICR]{5}\s")
_VALUES_PER_EYE = ("x", "y", "pupil")
_EVENT_VALUE_COUNTS = {"EFIX": 5, "EBLINK": 2}


class Message(NamedTuple):
    """A message at the time of its event, which is its timestamp minus any leading offset."""

    time_ms: float
    text: str


@dataclass
class Block:
    """The lines from one START up to its END.

    Attributes:
        messages: those since the previous block's end.
        sample_spans: the byte offsets of each run of sample lines.
        events: by keyword and eye, such as ("EFIX", "left"), each line's first numbers.
    """

    messages: list[Message]
    eyes: list[str] = field(default_factory=list)
    sample_spans: list[tuple[int, int]] = field(default_factory=list)
    events: dict[tuple[str, str], list[list[float]]] = field(default_factory=dict)
    position_type: str = "GAZE"
    prescaler: float = 1.0
    has_pupil_area: bool = True
    px_per_deg: tuple[float, float] | None = None


class AscLines:
    """A file's `blocks`, and its `final_messages`, which follow the last one."""

    def __init__(self, path: Path, content: bytes) -> None:
        # With a line feed before each line, the regular expression can search for that byte.
        self._path, self._content = path, b"\n" + content.replace(b"\r\n", b"\n")
        if b"\r" in self._content:
            self._content = self._content.replace(b"\r", b"\n")
        self.blocks: list[Block] = []
        self.final_messages: list[Message] = []
        self._open_block: Block | None = None
        offset = 0
        for line in _OTHER_LINE.finditer(self._content):
            self._add_samples(offset, line.start())
            self._add_line(line[1].decode(errors="replace").strip())
            offset = line.end()
        # A last sample without a line feed may be truncated.
        self._add_samples(offset, self._content.rfind(b"\n"))

    def read_samples(self, block: Block) -> dict[str, np.ndarray]:
        """Return `time_ms`, and `EYE_x,EYE_y,EYE_pupil` for each recorded eye, as in the file."""
        text = b"".join(self._content[start:stop] for start, stop in block.sample_spans)
        eyes = block.eyes or EYES[: 2 if _BINOCULAR_FLAGS.search(text[:200] + b"\n") else 1]
        names = ["time_ms", *(f"{eye}_{name}" for eye in eyes for name in _VALUES_PER_EYE)]
        if not text:
            return {name: np.empty(0) for name in names}
        try:
            table = pd.read_csv(
                io.BytesIO(text.replace(b",", b".")), sep=r"\s+", header=None, names=names,
                usecols=range(len(names)), na_values=["."], dtype=float, quoting=3,
            )  # fmt: skip
        except ValueError:
            self._raise_sample_error(block, names)
        return dict(zip(names, table.to_numpy().T, strict=True))

    def _add_samples(self, start: int, stop: int) -> None:
        if start >= stop:
            return
        if not self.blocks and not re.search(
            rb"\nSTART\s", self._content
        ):  # exported without events
            self._start_block([])
        if self._open_block:
            self._open_block.sample_spans.append((start, stop))

    def _start_block(self, eyes: list[str]) -> None:
        self._open_block = Block(self.final_messages, eyes)
        self.blocks.append(self._open_block)
        self.final_messages = []

    def _add_line(self, line: str) -> None:
        block, (keyword, *words) = self._open_block, line.split() or [""]
        if keyword == "MSG" and (match := _MESSAGE.match(line)):
            message = Message(_parse_number(match[1]) - int(match[2] or 0), match[3])
            (block.messages if block else self.final_messages).append(message)
        elif keyword == "START":
            self._start_block(_list_eyes(words))
        elif block is None or not words:
            return
        elif keyword == "END":
            self._open_block = None
            resolution = [_parse_number(word) for word in words[-2:]]
            if words[-3:-2] == ["RES"] and resolution[0] > 0 and resolution[1] > 0:
                block.px_per_deg = resolution[0], resolution[1]
        elif keyword == "SAMPLES" or (keyword == "EVENTS" and not block.sample_spans):
            block.position_type, block.eyes = words[0], _list_eyes(words) or block.eyes
        elif keyword == "PUPIL":
            block.has_pupil_area = words[0] == "AREA"
        elif keyword == "PRESCALER" and _parse_number(words[0]) > 0:
            block.prescaler = _parse_number(words[0])
        elif len(words) > (value_count := _EVENT_VALUE_COUNTS.get(keyword, len(words))):
            values = [_parse_number(word) for word in words[1 : 1 + value_count]]
            block.events.setdefault((keyword, EYES[words[0] == "R"]), []).append(values)

    def _raise_sample_error(self, block: Block, names: list[str]) -> NoReturn:
        """Raise for the block's first sample that lacks a value, or has one that is no number."""
        advice = "convert the EDF file again with edf2asc"
        for start, stop in block.sample_spans:
            for index, line in enumerate(self._content[start + 1 : stop].decode().split("\n"), 1):
                for name, word in zip(names, [*line.split(), *[""] * len(names)], strict=False):
                    if word != "." and not _NUMBER.fullmatch(word):
                        raise GazescoreError(
                            f'the sample\'s {name} "{word[:60]}" is not a number; {advice}',
                            parameter=name,
                            value=word,
                            path=self._path,
                            row=self._content.count(b"\n", 0, start) + index,
                        )
        raise GazescoreError(f"the samples cannot be parsed; {advice}", path=self._path)


def _list_eyes(words: list[str]) -> list[str]:
    return [eye for eye in EYES if eye.upper() in words]


def _parse_number(word: str) -> float:
    """Return `word` as a number or NaN. In some locales edf2asc writes decimal commas."""
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else np.nan
