"""Build a dataset from a study's sessions, or from recordings made with other software."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from fixation.screen import Screen
from gazescore.api.quality import check_quality_output, quality
from gazescore.console.progress import iterate_with_progress
from gazescore.outputs.destinations import check_output_file, stage_table
from gazescore.outputs.result_kinds import DATASET
from gazescore.reports.replay.command_line import list_replay_options
from gazescore_core.atomic_files import PathLike, is_stream
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.tables.sources import (
    TableLike,
    convert_to_names,
    create_optional_source,
    create_read_options,
    create_source,
    expand_paths,
    parse_keyword_or_source,
    select_paths,
)
from sessions.datasets.answer_scores import ANSWER_SCORES_NAME
from sessions.datasets.columns import DatasetOptions
from sessions.datasets.export_aois import AOI_KEYWORDS, ExportAois
from sessions.datasets.export_dataset import ExportInputs, build_export_dataset
from sessions.datasets.export_discovery import find_recordings
from sessions.datasets.export_reader import ExportReader
from sessions.datasets.fixation_pipeline import DEFAULT_ALIGNMENT, DEFAULT_METHOD, FixationPipeline
from sessions.datasets.item_intervals import ItemLocator, parse_item_source
from sessions.datasets.session_dataset import build_session_dataset
from sessions.study.loader import read_counted_aois
from sessions.study.study_files import find_table

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

logger = logging.getLogger(__name__)


def dataset(
    study: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    participants: TableLike | None = None,
    corrections: TableLike | None = None,
    aois: TableLike | None = None,
    count_aois: Sequence[str] | None = None,
    method: "str | Textbook" = DEFAULT_METHOD,
    screen: Screen | None = None,
    answers: TableLike | None = None,
    key: TableLike | None = None,
    items: TableLike | None = None,
    rt: str | None = None,
    screen_px: tuple[int, int] | None = None,
    rate_hz: float | None = None,
    end_markers: Sequence[str] = (),
    time_unit: str | None = None,
    accept: Sequence[str] = (),
    keep: Sequence[str] = (),
    alignment: str = DEFAULT_ALIGNMENT,
    min_saccade_deg: float | None = None,
    answer_scores: TableLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Build the dataset from a study's sessions, or from other recordings and their answers.

    Each table may be a file or a data frame.

    Args:
        study: the study's directory, or with `answers`, gaze files or their directory.
        out: a CSV file to write. A table and a page of tracking quality go beside it.
        participants: a table of columns to join; by default `participants.csv` in the study.
        corrections: a table of corrections; by default `corrections.csv` in the study.
        aois: a table of AOIs; by default `aois.csv` in the study. With `answers` it may also be
            "labels", the default, for those in the export, or "screen".
        count_aois: the AOIs that make up `fixations`; by default the study's choice, or all.
        method, alignment, min_saccade_deg: as for `fixations`.
        screen: its size and distance, for recordings that lack them.
        answer_scores: a table of scores for typed answers; by default `answer_scores.csv` in the
            study.
        answers: a long or wide table of scores or choices, for recordings from other software.
        key: a table of `item,key`, if the answers are choices.
        items: "media", the default; "markers"; "variable:NAME" for a trial variable; or a table of
            `item,start_s,end_s`.
        rt: "sheet", the default if it has times, or "recording" for how long an item was shown.
        screen_px: width and height, for AOIs in pixels.
        rate_hz: the sampling rate, for recordings that have no clock.
        end_markers: with `items="markers"`, the markers that end an item.
        time_unit: "s", "ms" or "min", of the times in `answers`.
        accept: columns of `answers` whose values are right, although they look implausible.
        keep: columns of `participants` or of the questionnaire to include, although they may
            identify a person.
        overwrite: replace files at `out` and beside it that this function did not write.

    Returns:
        One row per person and item of the test. The manual's page on the dataset lists the columns.

    Raises:
        GazescoreError: if an input cannot be used, or an output must not be replaced.

    Example:
        >>> gazescore.dataset("my-study", "dataset.csv")
        >>> gazescore.dataset("result", answers="answers.csv", aois="screen")
    """
    sources, pipeline = (
        expand_paths(study),
        FixationPipeline(method, screen, alignment, min_saccade_deg),
    )
    counted_aois = None if count_aois is None else convert_to_names(count_aois)
    participants_source = create_optional_source(participants, "participants")
    corrections_source = create_optional_source(corrections, "corrections")
    scores_source = create_optional_source(answer_scores, "answer_scores")
    aoi_source = parse_keyword_or_source(aois, "aois", [] if answers is None else AOI_KEYWORDS)
    if answers is None:
        _reject_export_arguments(
            key=key, items=items, rt=rt, screen_px=screen_px, rate_hz=rate_hz,
            end_markers=end_markers or None, time_unit=time_unit,
        )  # fmt: skip
        directory = _get_study_directory(sources)
        participants_source = participants_source or find_table(directory, "participants")
        corrections_source = corrections_source or find_table(directory, "corrections")
        scores_source = scores_source or find_table(directory, ANSWER_SCORES_NAME)
        if counted_aois is None:
            counted_aois = tuple(read_counted_aois(directory))
    elif scores_source is not None:
        reason = (
            f"{format_argument('answer_scores')} is for a study's sessions; put the scores in "
            + format_argument("answers")
        )
        raise GazescoreError(reason, parameter="answer_scores")
    options = DatasetOptions(
        pipeline,
        counted_aois or (),
        participants_source,
        corrections_source,
        iterate_with_progress,
        convert_to_names(keep),
    )
    item_source = parse_item_source(items) or "media"
    table_paths = select_paths(
        participants_source, corrections_source, scores_source, answers, key, aois, items
    )
    output_paths = [] if out is None else [Path(out), _get_quality_path(Path(out), ".csv")]
    gaze_paths = [] if answers is None else find_recordings(sources, table_paths + output_paths)
    if out is not None:
        input_paths, page_path = table_paths + gaze_paths, _get_quality_path(Path(out), ".html")
        check_output_file(Path(out), DATASET, input_paths, overwrite=overwrite)
        if not is_stream(Path(out)):
            check_quality_output(page_path, input_paths, overwrite=overwrite)

    if answers is None:
        aoi_table = create_optional_source(aois, "aois") or find_table(directory, "aois")
        table = build_session_dataset(directory, aoi_table, scores_source, options)
    else:
        item_locator = ItemLocator(item_source, convert_to_names(end_markers))
        export_aois = ExportAois(aoi_source or "labels", screen_px)
        inputs = ExportInputs(
            gaze_paths,
            ExportReader(pipeline, item_locator, export_aois, rate_hz),
            create_source(answers, "answers"),
            create_optional_source(key, "key"),
            rt,
            create_read_options(time_unit, accept),
        )
        table = build_export_dataset(inputs, options)
    table.attrs["detection"] = pipeline.list_options()
    table.attrs["replay_options"] = list_replay_options(
        {
            "aois": aois if answers is None else aoi_source or "labels",
            "items": None if answers is None else item_source,
            "corrections": corrections if answers is None else None,
            "method": method if method != DEFAULT_METHOD else None,
            "alignment": alignment if alignment != DEFAULT_ALIGNMENT else None,
            "min-saccade-deg": min_saccade_deg,
            "screen-px": screen_px and "{}x{}".format(*screen_px),
            "rate": rate_hz,
            "end-marker": convert_to_names(end_markers),
            **(asdict(screen) if screen else {}),
        }
    )
    if out is not None:
        with stage_table(table, Path(out), DATASET, decimals=4, overwrite=overwrite):
            if not is_stream(Path(out)):
                _write_quality(table, page_path, overwrite)
    return table


def _get_quality_path(dataset_path: Path, suffix: str) -> Path:
    return dataset_path.with_name(f"{dataset_path.stem}-quality{suffix}")


def _write_quality(table: pd.DataFrame, page_path: Path, overwrite: bool) -> None:
    affected_counts = quality(table, page_path, overwrite=overwrite)["items_affected"]
    if affected_counts.any():
        logger.warning(
            "%d item(s) of %d participant(s) have missing or doubtful counts; see %s",
            *(affected_counts.sum(), (affected_counts > 0).sum(), page_path),
        )
    elif table.attrs.get("unreadable_sessions"):
        logger.warning("Some sessions could not be read; see %s", page_path)
    else:
        logger.info("Tracking quality: %s", page_path)


def _reject_export_arguments(**arguments: object) -> None:
    for parameter, value in arguments.items():
        if value is not None:
            raise GazescoreError(
                f"{format_argument(parameter)} is for recordings from other software; give "
                f"{format_argument('answers')} too",
                parameter=parameter,
                value=value,
            )


def _get_study_directory(sources: list[Path]) -> Path:
    if len(sources) != 1 or not sources[0].is_dir():
        raise GazescoreError(
            f"{', '.join(map(str, sources[:3]))} is not one directory; give a study's directory, "
            f"or gaze files with {format_argument('answers')}",
            parameter="study",
            value=sources,
        )
    return sources[0]
