"""Select a font face for each character, and write text as Typst string literals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from gazescore_core.errors import GazescoreError
from sessions.typesetting.direction import is_right_to_left
from sessions.typesetting.document import Styles
from sessions.typesetting.fonts import read_characters
from sessions.typesetting.segmentation import INVISIBLE_PATTERN, WORD_JOINER, split_graphemes

_MIN_BOLD_WEIGHT = 600
_FUNCTIONS_BY_STYLE = {"sub": "lowered", "sup": "raised", "u": "underline", "s": "strike"}


@dataclass(frozen=True)
class Face:
    """A font file, with the properties by which Typst selects it."""

    path: Path
    family: str
    weight: int
    style: str
    stretch: float

    @property
    def is_bold(self) -> bool:
        return self.weight >= _MIN_BOLD_WEIGHT

    @property
    def is_italic(self) -> bool:
        return self.style != "normal"

    def format_arguments(self) -> str:
        """Return the arguments of Typst's `text` that select this face."""
        return (
            f"font:{quote_string(self.family)},weight:{self.weight},"
            f"style:{quote_string(self.style)},stretch:{100 * self.stretch:.1f}%"
        )


def quote_string(text: str) -> str:
    """Return `text` as a Typst string literal. All user input reaches Typst through this."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda match: f"\\u{{{ord(match[0]):x}}}", text) + '"'


class FontSelector:
    """Sets each character in the first family that has it, in the closest face to its style."""

    def __init__(self, faces: Sequence[Face]) -> None:
        families = [(face.family, face.stretch) for face in faces]
        self._faces_by_style = {
            (is_bold, is_italic): sorted(
                faces,
                key=lambda face: (
                    families.index((face.family, face.stretch)),
                    face.is_italic != is_italic,
                    face.is_bold != is_bold,
                ),
            )
            for is_bold in (False, True)
            for is_italic in (False, True)
        }
        self.default_face = self._faces_by_style[False, False][0]
        self._characters: dict[Path, frozenset[str]] = {}

    def replace_missing_glyphs(self, text: str) -> str:
        """Return `text`, of the same length, with U+FFFD for each character that no font has."""
        faces = self._faces_by_style[False, False]
        return "".join(
            grapheme
            if grapheme[0] in "\t\r\n" or self._find_face(grapheme, faces)
            else "\N{REPLACEMENT CHARACTER}" * len(grapheme)
            for line in text.splitlines(True)
            for grapheme in split_graphemes(line)
        )

    def format_text(self, text: str, styles: Styles) -> str:
        """Return a Typst expression that shows `text`, where `default_face` is the current font."""
        faces = self._faces_by_style["b" in styles, "i" in styles]
        if self._has_glyphs(faces[0], text):
            runs = [(faces[0], text)]
        else:
            groups = groupby(split_graphemes(text), lambda part: self._select_face(part, faces))
            runs = [(face, "".join(graphemes)) for face, graphemes in groups]
        parts = [self._format_run(face, run, styles) for face, run in runs]
        code = parts[0] if len(parts) == 1 else "{" + ";".join(parts) + "}"
        for style, function in _FUNCTIONS_BY_STYLE.items():
            code = f"{function}({code})" if style in styles else code
        return code

    def _format_run(self, face: Face, text: str, styles: Styles) -> str:
        code = quote_string(text)
        if face is not self.default_face:
            code = f"text({face.format_arguments()},{code})"
        if "b" in styles and not face.is_bold:
            code = f"synthetic-bold({code})"
        if "i" in styles and not face.is_italic and text.strip():
            # A box has no direction, so directional marks give it that of its text.
            mark = '"\u200f"' if is_right_to_left(text) else '"\u200e"'
            code = f"{{{mark};synthetic-italic({code});{mark}}}"
            code = f'{{{code};"{WORD_JOINER}"}}' if text.endswith(WORD_JOINER) else code
        return code

    def _select_face(self, grapheme: str, faces: Sequence[Face]) -> Face:
        if face := self._find_face(grapheme, faces):
            return face
        missing = next((part for part in grapheme if not self._find_face(part, faces)), grapheme)
        missing = INVISIBLE_PATTERN.sub("", missing)
        code_points = " ".join(f"U+{ord(character):04X}" for character in missing)
        shown = missing if missing.isprintable() else "\N{REPLACEMENT CHARACTER}"
        raise GazescoreError(
            f'no font has "{shown}" ({code_points}); remove it, or add a font that has it to '
            "appearance.fonts in study.toml",
            value=missing,
        )

    def _find_face(self, grapheme: str, faces: Sequence[Face]) -> Face | None:
        return next((face for face in faces if self._has_glyphs(face, grapheme)), None)

    def _has_glyphs(self, face: Face, text: str) -> bool:
        if (characters := self._characters.get(face.path)) is None:
            characters = self._characters[face.path] = read_characters(face.path)
        return characters.issuperset(INVISIBLE_PATTERN.sub("", text))
