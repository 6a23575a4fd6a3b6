"""Read the samples, markers and fixations of gaze files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from acquisition.gazepoint.log_schema import get_notes_path
from acquisition.readers.gazepoint import read_log_markers
from acquisition.readers.registry import read_recording
from acquisition.readers.sample_table import convert_sample_frame
from acquisition.recording import Part
from fixation.screen import Screen
from gazescore.console.progress import iterate_with_progress
from gazescore.outputs.destinations import check_output_file, write_table
from gazescore.outputs.result_kinds import FIXATIONS, SAMPLES
from gazescore_core.atomic_files import PathLike
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.sources import (
    TableLike,
    convert_to_names,
    create_optional_source,
    expand_paths,
    parse_keyword_or_source,
    select_paths,
)
from sessions.datasets.export_aois import AOI_KEYWORDS, ExportAois
from sessions.datasets.export_reader import ExportReader
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.fixation_tables import build_file_fixations
from sessions.datasets.item_intervals import ItemLocator, parse_item_source
from sessions.datasets.sample_tables import (
    build_marker_table,
    build_pupil_columns,
    build_sample_table,
)
from sessions.datasets.shown_pages import StudyGaze
from sessions.study.settings import SETTINGS_FILE_NAME
from sessions.study.study_files import find_table

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

_MAX_FILES_WITHOUT_PROGRESS = 20


def samples(
    file: PathLike,
    out: PathLike | None = None,
    *,
    rate_hz: float | None = None,
    screen: Screen | None = None,
    screen_px: tuple[int, int] | None = None,
    pupil: bool = False,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Read a gaze file's samples.

    Args:
        file: a gaze file of any kind.
        out: a CSV file to write.
        rate_hz: the sampling rate, for a file that has no clock.
        screen: its size, for a file that has gaze in millimeters and lacks that.
        screen_px: its width and height, for a file that has gaze in pixels and lacks them.
        pupil: add `left_pupil_mm,right_pupil_mm` as recorded, the cleaned `pupil_mm`, and `blink`.
            For another unit than millimeters, the names end in `_arbitrary`.
        overwrite: replace a file at `out` that this function did not write.

    Returns:
        The columns `segment,time_s,x,y,valid`. `time_s` is the tracker's time, and x and y are
        screen fractions from the top left. A file with the presenter's clock also gets `clock_s`.

    Raises:
        GazescoreError: if the file has no usable samples, or `out` must not be replaced.

    Example:
        >>> gazescore.samples("gaze.csv", "samples.csv")
    """
    if out is not None:
        check_output_file(Path(out), SAMPLES, [Path(file)], overwrite=overwrite)
    parts: list[Part] = ["eyes", "pupils"] if pupil else []
    screen_cm = screen.size_cm if screen else None
    recording = read_recording(Path(file), parts, rate_hz, screen_px, screen_cm)
    table = build_sample_table(recording)
    if pupil:
        table = table.join(build_pupil_columns(recording, FixationPipeline(screen=screen)))
    if out is not None:
        write_table(table, Path(out), SAMPLES, decimals=6, overwrite=overwrite)
    return table


def markers(log: PathLike) -> pd.DataFrame:
    """Read the markers that were set while a gaze file was recorded.

    Args:
        log: a gaze log with its notes beside it, or a gaze file of another kind.

    Returns:
        The columns `clock_s,text`, on the clock of the samples' `clock_s`. For another kind of
        file, the columns `segment,time_s,text`, on the clock of the samples' `time_s`.

    Raises:
        FileNotFoundError: if the log has no notes.
        GazescoreError: if another file has no usable samples.

    Example:
        >>> gazescore.markers("gaze.csv")
    """
    if get_notes_path(path := Path(log)).exists():
        return read_log_markers(path)
    recording = read_recording(path, ["markers"])
    return (
        read_log_markers(path) if "clock_s" in recording.samples else build_marker_table(recording)
    )


def fixations(
    files: PathLike | Iterable[PathLike] | pd.DataFrame,
    out: PathLike | None = None,
    *,
    method: "str | Textbook" = DEFAULT_METHOD,
    aois: TableLike | None = None,
    screen: Screen | None = None,
    screen_px: tuple[int, int] | None = None,
    rate_hz: float | None = None,
    items: TableLike | None = None,
    end_markers: Sequence[str] = (),
    corrections: TableLike | None = None,
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Detect the fixations in gaze files, or in a study's sessions.

    Args:
        files: a study's directory, gaze files, or a data frame like that of `samples`. A table of
            the vendor's fixations is read as it is.
        out: a CSV file to write.
        method: "position-variance"; "textbook", or a `Textbook` with other thresholds; or "vendor"
            for those that the tracker's software detected.
        aois: a table of AOIs, "labels" for those in the export, or "screen".
        screen: its size and distance, for files that do not have them.
        screen_px: its width and height, for AOIs or gaze in pixels.
        rate_hz: the sampling rate, for files that have no clock.
        items, end_markers: as for `dataset`, for files whose items are not their media. They add
            the column `item`.
        corrections: for a study, a table of corrections; by default its `corrections.csv`.
        alignment: "auto" to correct miscalibrated gaze in a study or on a table of AOIs, or "none".
        min_saccade_deg: fixations at most 0.1 s and under this far apart are merged. The default is
            1 for "position-variance", and 0, which merges none, for the other methods.
        overwrite: replace a file at `out` that this function did not write.

    Returns:
        For files, the columns `file,segment,start_s,end_s,duration_s,x,y,samples,aoi`, and with a
        table of AOIs also `raw_x,raw_y,alignment`. For a study, `person,item,showing,start_s,
        duration_s,x,y,aoi,word,raw_x,raw_y,alignment,page_kind,passage,page`.

    Raises:
        GazescoreError: if an input cannot be used, or `out` must not be replaced.

    Example:
        >>> gazescore.fixations(["gaze.csv", "other.csv"], "fixations.csv", aois="screen")
    """
    pipeline = FixationPipeline(method, screen, alignment, min_saccade_deg)
    paths = [Path("samples")] if isinstance(files, pd.DataFrame) else expand_paths(files)
    if out is not None:
        input_paths = [*paths, *select_paths(aois, corrections, items)]
        check_output_file(Path(out), FIXATIONS, input_paths, overwrite=overwrite)
    frame = files if isinstance(files, pd.DataFrame) else None
    aoi_source = parse_keyword_or_source(aois, "aois", AOI_KEYWORDS)
    if frame is None and len(paths) == 1 and (study := paths[0]).is_dir():
        reject_arguments(
            "gaze files", screen_px=screen_px, rate_hz=rate_hz, items=items,
            end_markers=end_markers or None,
            aois=aoi_source if isinstance(aoi_source, str) else None,
        )  # fmt: skip
        from sessions.datasets.study_fixations import build_study_fixations  # imports Numba

        table = build_study_fixations(open_study_gaze(study, pipeline, aois, corrections))
    else:
        reject_arguments("a study", corrections=corrections)
        item_source = parse_item_source(items)
        item_locator = ItemLocator(item_source or "media", convert_to_names(end_markers))
        reader = ExportReader(pipeline, item_locator, ExportAois(aoi_source, screen_px), rate_hz)
        table = _tabulate_files(paths, frame, reader, is_by_item=item_source is not None)
    if out is not None:
        write_table(table, Path(out), FIXATIONS, decimals=6, overwrite=overwrite)
    return table


def open_study_gaze(
    study: Path, pipeline: FixationPipeline, aois: TableLike | None, corrections: TableLike | None
) -> StudyGaze:
    """Return the study with the given tables, or else with its own."""
    require_study(study)
    return StudyGaze(
        study,
        pipeline,
        create_optional_source(aois, "aois") or find_table(study, "aois"),
        create_optional_source(corrections, "corrections") or find_table(study, "corrections"),
        iterate_with_progress,
    )


def is_study(paths: Sequence[Path]) -> bool:
    """Return whether `paths` are just one directory, with a study's settings or sessions."""
    return len(paths) == 1 and (
        (paths[0] / SETTINGS_FILE_NAME).is_file() or (paths[0] / "data").is_dir()
    )


def require_study(directory: Path) -> None:
    """Raise unless `directory` is a study."""
    if not is_study([directory]):
        raise GazescoreError(
            f"this directory is not a study; give the one that has {SETTINGS_FILE_NAME}, or name "
            f"gaze files, as in {directory / '*.csv'}",
            parameter="files",
            path=directory,
        )


def reject_arguments(applicable_input: str, **arguments: object) -> None:
    """Raise if one of the `arguments`, which are only for `applicable_input`, is not None."""
    for parameter, value in arguments.items():
        if value is not None:
            raise GazescoreError(
                f"this value of {format_argument(parameter)} applies only to "
                f"{applicable_input}; leave it out",
                parameter=parameter,
                value=value,
            )


def _tabulate_files(
    paths: Sequence[Path], frame: pd.DataFrame | None, reader: ExportReader, *, is_by_item: bool
) -> pd.DataFrame:
    """Return the fixations of the files at `paths`, or of `frame` under the one path's name."""
    parts = [*reader.pipeline.detection_parts, *reader.aois.required_parts]
    if is_by_item:
        parts.append("markers")
    has_unique_names = len({path.name for path in paths}) == len(paths)
    shows_progress = len(paths) > _MAX_FILES_WITHOUT_PROGRESS
    tables = []
    for path in iterate_with_progress(paths, "Detecting") if shows_progress else paths:
        if frame is None:
            recording = reader.read_parts(path, parts)
        else:
            recording = convert_sample_frame(path.name, frame, reader.rate_hz)
        table = build_file_fixations(recording, reader, is_by_item=is_by_item)
        table.insert(0, "file", path.name if has_unique_names else path.as_posix())
        tables.append(table)
    reader.aois.log_unknown_pages()
    return pd.concat(tables, ignore_index=True)
