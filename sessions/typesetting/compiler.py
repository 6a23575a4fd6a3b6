"""Run Typst with only the named fonts, and without access to any file."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import typst

from gazescore_core.errors import GazescoreError
from sessions.typesetting.font_selection import Face, FontSelector
from sessions.typesetting.fonts import BUILT_IN_DIRECTORY, MATH_FONT_PATH, create_font_error

_PRELUDE = Path(__file__).with_name("prelude.typ").read_text(encoding="utf-8")


class Compiler:
    """Compiles Typst code that uses the functions of prelude.typ."""

    def __init__(self, font_paths: Sequence[Path]) -> None:
        directory = Path(tempfile.mkdtemp(prefix="gazescore-typesetting-"))
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        empty_directory, font_directory = directory / "empty", directory / "fonts"
        empty_directory.mkdir()
        font_directory.mkdir()
        # Typst loads whole directories, so the named fonts are copied into one.
        copy_names = [f"{index}.ttf" for index in range(len(font_paths))]
        for path, name in zip(font_paths, copy_names, strict=True):
            shutil.copyfile(path, font_directory / name)
        fonts = typst.Fonts(
            include_system_fonts=False,
            include_embedded_fonts=False,
            font_paths=[font_directory, BUILT_IN_DIRECTORY],
        )
        infos = {Path(str(info.path)).name: info for info in fonts.fonts() if info.index == 0}
        built_in_paths = [*sorted(BUILT_IN_DIRECTORY.glob("DejaVuSans*.ttf")), MATH_FONT_PATH]
        paths_by_name = dict(zip(copy_names, font_paths, strict=True))
        paths_by_name |= {path.name: path for path in built_in_paths}
        faces = []
        for name, path in paths_by_name.items():
            if (info := infos.get(name)) is None:
                raise create_font_error(path.name)
            faces.append(Face(path, info.family, info.weight, info.style, info.stretch))
        self.font_selector = FontSelector(faces)
        self._lock = threading.Lock()
        self._compiler = typst.Compiler(
            root=empty_directory,
            font_paths=fonts,
            ignore_system_fonts=True,
            package_path=empty_directory,
            package_cache_path=empty_directory,
        )

    def compile_pdf(self, expressions: Sequence[str]) -> bytes:
        """Return the PDF of `expressions`, each of which gives one or more pages."""
        font = self.font_selector.default_face.format_arguments()
        source = "\n".join([_PRELUDE, f"#set text({font})", "#{", *expressions, "}"])
        try:
            with self._lock:
                pdf = self._compiler.compile(source.encode(), format="pdf", pdf_tags=False)
        except typst.TypstError as error:
            raise GazescoreError(
                f"the text cannot be typeset ({error.message}); simplify it, or use another font"
            ) from error
        assert isinstance(pdf, bytes)
        return pdf
