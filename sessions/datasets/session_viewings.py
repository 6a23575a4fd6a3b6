"""Join a stored session's pages with its gaze. Every analysis of a session starts here."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from acquisition.readers.registry import read_recording
from fixation.alignment.evidence import TargetCheck
from fixation.alignment.layout import Layout
from fixation.correction import Alignment
from fixation.gaze_track import GazeTrack
from fixation.measures.viewing import Viewing
from gazescore_core.errors import GazescoreError
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.rendering.page import Page
from sessions.rendering.page_aois import list_page_aois
from sessions.storage.session_state import Visit
from sessions.storage.session_store import StoredSession
from sessions.study.aoi_table import AoiDefinition

_TARGET_DURATION_FACTOR = 1.2  # A target is shown for a frame or so longer than `target_s`.
_MAX_CROSS_DELAY_S = 1.0

logger = logging.getLogger(__name__)


def build_viewings(
    session: StoredSession, pipeline: FixationPipeline, user_aois: Sequence[AoiDefinition]
) -> list[list[Viewing]]:
    """Return, by step, an aligned viewing for each visit, with the page's and the user's AOIs."""
    manifest, records = session.manifest, session.state.records
    screen = pipeline.screen or manifest.settings.monitor.screen
    pipeline = replace(pipeline, screen=screen)
    runs = sorted({visit.run for record in records for visit in record.visits})
    tracks = {run: _read_track(session, run, pipeline) for run in runs}
    viewings_by_step = []
    for index, (step, record) in enumerate(zip(manifest.steps, records, strict=True)):
        aois = []
        if record.visits:
            is_shuffled = manifest.settings.order.options != "fixed"
            page = session.pages[step.page]
            aois = list_page_aois(
                page, step, manifest.steps, user_aois, manifest.size_px, is_shuffled
            )
        viewings_by_step.append(
            [
                Viewing(
                    tracks[visit.run],
                    visit.start_s,
                    visit.end_s,
                    aois,
                    cross_span_s=_find_cross_span(session, index, visit),
                )
                for visit in record.visits
            ]
        )
    if pipeline.aligns:
        _align_calibrations(session, viewings_by_step, screen.size_deg)
    return viewings_by_step


def _find_cross_span(
    session: StoredSession, step_index: int, visit: Visit
) -> tuple[float, float] | None:
    """Return the start and end of the fixation cross directly before `visit`, if there was one."""
    if session.manifest.steps[step_index - 1].kind == "fixation_cross":
        for cross in session.state.records[step_index - 1].visits:
            if cross.run == visit.run and 0 <= visit.start_s - cross.end_s <= _MAX_CROSS_DELAY_S:
                return cross.start_s, cross.end_s
    return None


def _align_calibrations(
    session: StoredSession, viewings_by_step: list[list[Viewing]], size_deg: tuple[float, float]
) -> None:
    """Replace the viewings under each calibration by their aligned versions."""
    from fixation.alignment.viewings import align_viewings

    manifest, records = session.manifest, session.state.records
    visits_by_calibration: dict[int, list[tuple[float, int, int]]] = {}
    for step_index, record in enumerate(records):
        for visit_index, visit in enumerate(record.visits):
            # A questionnaire may come before the first calibration.
            if viewings_by_step[step_index][visit_index].track and manifest.steps[step_index].block:
                visits = visits_by_calibration.setdefault(visit.calibration.index, [])
                visits.append((visit.start_s, step_index, visit_index))
    for calibration_index, visits in visits_by_calibration.items():
        visits.sort()
        aligned = align_viewings(
            [viewings_by_step[step][visit] for _, step, visit in visits],
            [
                _create_layout(session.pages[manifest.steps[step].page], manifest.size_px)
                for _, step, _ in visits
            ],
            size_deg,
            list(_iterate_checks(session, calibration_index)),
        )
        for (_, step, visit_index), viewing in zip(visits, aligned, strict=True):
            has_passed = records[step].visits[visit_index].calibration.has_passed
            if viewing.alignment.status == "recorded" and not has_passed:
                viewing = replace(viewing, alignment=Alignment("unreliable"))
            viewings_by_step[step][visit_index] = viewing


def _create_layout(page: Page, size_px: tuple[int, int]) -> Layout:
    """Return the page's AOIs, buttons and words. An image's "words" only locate it."""
    width, height = size_px
    boxes = [(aoi.left, aoi.top, aoi.right, aoi.bottom) for aoi in page.aois]
    boxes += [box for action, box in page.buttons.items() if not action.isdecimal()]
    words = (word for name, part in page.words.items() if name != "image" for word in part)
    return Layout(
        tuple((x0 / width, y0 / height, x1 / width, y1 / height) for x0, y0, x1, y1 in boxes),
        tuple((x / width, y / height) for x, y in words),
    )


def _iterate_checks(session: StoredSession, calibration_index: int) -> Iterator[TargetCheck]:
    target_s = _TARGET_DURATION_FACTOR * session.manifest.settings.tracker.target_s
    for event in session.state.measurements[calibration_index]:
        result = event.result
        gaze_by_target = {
            (x, y): (x + offset[0], y + offset[1])
            for (x, y), offset in zip(result.targets, result.offsets, strict=False)
            if offset
        }
        start_s = event.time_s - target_s * len(result.targets)
        yield TargetCheck(event.kind == "validation", start_s, event.time_s, gaze_by_target)


def _read_track(session: StoredSession, run: int, pipeline: FixationPipeline) -> GazeTrack | None:
    """Return the run's gaze, or None with a warning if its log cannot be read."""
    try:
        parts = (*pipeline.required_parts, "clicks")
        return pipeline.build_session_track(read_recording(session.get_gaze_log_path(run), parts))
    except FileNotFoundError as error:
        reason = f"{error.filename} is missing; restore it from a backup"
    except (GazescoreError, OSError, KeyError) as error:
        reason = str(error)
    logger.warning("%s keeps its answers but has no counts: %s.", session.directory.name, reason)
    return None
