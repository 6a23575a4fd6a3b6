"""Assign fixations to lines and words, and measure how each word was read."""

from pathlib import Path
from typing import TYPE_CHECKING

from gazescore.api.gaze import open_study_gaze, reject_arguments
from gazescore.outputs.result_directory import ResultDirectory
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.csv_writer import write_csv
from gazescore_core.tables.sources import (
    TableLike,
    create_read_options,
    create_source,
    select_paths,
)
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.reading_files import read_fixation_file, read_passages
from sessions.datasets.reading_tables import Reading as Reading
from sessions.datasets.reading_tables import build_file_reading
from sessions.datasets.study_fixations import build_study_reading

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

_FILE_NAMES = ("words.csv", "pages.csv", "fixations.csv")
_MAX_MERGE_THRESHOLD_DEG = 0.5  # a larger one joins the fixations on neighboring words


def reading(
    source: TableLike,
    out: PathLike | None = None,
    *,
    words: TableLike | None = None,
    screen_px: tuple[int, int] | None = None,
    time_unit: str | None = None,
    corrections: TableLike | None = None,
    method: "str | Textbook | None" = None,
    alignment: str | None = None,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> Reading:
    """Assign fixations to lines and words, and compute the reading measures.

    Args:
        source: a study's directory, or a table of `trial,passage,start_s,end_s,x_px,y_px`.
        out: a directory for `words.csv`, `pages.csv` and `fixations.csv`.
        words: for a table of fixations, one of `passage,line,word,left,top,right,bottom`.
        screen_px: the screen's width and height, if that table has screen fractions.
        time_unit: "s" or "ms", of that table's times.
        corrections, method, alignment: for a study, as for `fixations`.
        min_saccade_deg: for a study, the merge threshold; 0.5, the default, or less.
        overwrite: replace files in `out` that this function did not write.

    Returns:
        The tables of words, pages and fixations.

    Raises:
        GazescoreError: if an input cannot be used, or a file in `out` must not be replaced.

    Example:
        >>> gazescore.reading("my-study", "reading")
        >>> gazescore.reading("fixations.csv", words="words.csv").words
    """
    options: dict[str, object]
    if (paths := select_paths(source)) and paths[0].is_dir():
        reject_arguments(
            "a table of fixations", words=words, screen_px=screen_px, time_unit=time_unit
        )
        pipeline = _create_pipeline(method, alignment, min_saccade_deg)
        study = open_study_gaze(paths[0], pipeline, None, corrections)
        directory = _check_output(out, study.input_paths, overwrite)
        result, options = build_study_reading(study), pipeline.list_options()
    else:
        reject_arguments(
            "a study", corrections=corrections, method=method, alignment=alignment,
            min_saccade_deg=min_saccade_deg,
        )  # fmt: skip
        if words is None:
            raise GazescoreError(
                f"give a study's directory, or a table of fixations and {format_argument('words')}",
                parameter="words",
                path=paths[0] if paths else None,
            )
        directory = _check_output(out, select_paths(source, words), overwrite)
        passages = read_passages(create_source(words, "words"))
        fixations = read_fixation_file(
            create_source(source, "fixations"), passages, create_read_options(time_unit, ()),
            screen_px,
        )  # fmt: skip
        result = build_file_reading(fixations, passages)
        options = {"screen_px": screen_px, "time_unit": time_unit}
    if directory:
        with directory.stage_files(options) as draft:
            for name in _FILE_NAMES:
                write_csv(getattr(result, Path(name).stem), draft / name, decimals=6)
    return result


def _check_output(
    out: PathLike | None, inputs: list[Path], overwrite: bool
) -> ResultDirectory | None:
    if out is None:
        return None
    directory = ResultDirectory(Path(out), "reading", inputs, overwrite)
    directory.check_files(_FILE_NAMES)
    return directory


def _create_pipeline(
    method: "str | Textbook | None", alignment: str | None, min_saccade_deg: float | None
) -> FixationPipeline:
    threshold_deg = _MAX_MERGE_THRESHOLD_DEG if min_saccade_deg is None else min_saccade_deg
    if not 0 <= threshold_deg <= _MAX_MERGE_THRESHOLD_DEG:
        raise GazescoreError(
            f"{format_argument('min_saccade_deg')} must be from 0 to {_MAX_MERGE_THRESHOLD_DEG} "
            f"degrees for reading, got {threshold_deg:g}",
            parameter="min_saccade_deg",
            value=threshold_deg,
        )
    return FixationPipeline(
        method or DEFAULT_METHOD, None, alignment or DEFAULT_ALIGNMENT, threshold_deg
    )
