"""Read the ASC files that SR Research's edf2asc makes of EyeLink recordings."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from acquisition.readers.base import Fallbacks, GazeFile
from acquisition.readers.eyelink_lines import AscLines, Block, Message
from acquisition.readers.sample_order import OrderColumns, get_media, number_segments
from acquisition.recording import (
    EYES,
    GazeRecording,
    Part,
    Positions,
    VendorFixations,
    average_eyes,
    compute_median_interval_s,
    create_eye_columns,
    create_point_events,
    create_samples,
)
from gazescore_core.errors import GazescoreError

_EDF_SIGNATURE = b"SR_RESEARCH"
_SIGNATURE = re.compile(
    rb"(?:\A|[\r\n])(?:\*\* (?:CONVERTED FROM|TYPE: EDF_FILE|VERSION: EYELINK)"
    rb"|START\s+[\d.,]+\s+(?:LEFT|RIGHT)\s|MSG\s+[\d.,]+\s+(?:DISPLAY|GAZE)_COORDS"
    rb"|\d+(?:\.\d)?(?:\t +-?\d*\.\d?){3,}\t[.ICR]{3})"
)
_SIGNATURE_BYTE_COUNT = 2**16
_COORDINATES = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+(.*)")
_TRIAL_START = re.compile(r"TRIALID\b[\s:=]*(.*)")
_TRIAL_END = re.compile(r"TRIAL_RESULT\b")
_TRIAL_VARIABLE = re.compile(r"(?:!V\s+TRIAL_VAR|var)\s+(\S+)\s*(.*)")  # "var" is PyGaze's
_IMAGE = re.compile(r"!V\s+IMGLOAD\s+\w+\s+(.*?\.[A-Za-z]{3,4})(?:\s|$)")
# The tracker's own messages and the commands for Data Viewer, none of which marks an event.
_SYSTEM_MESSAGE = re.compile(
    r"!|(?:VALIDATE|DRIFTCORRECT|RECCFG|ELCL\w*|\w+_COORDS|THRESHOLDS|PUPIL_DATA_TYPE|FRAMERATE"
    r"|RETRACE_INTERVAL|CAMERA_LENS_FOCAL_LENGTH|TRACKER_TIME|ENVIRONMENT)\b|$"
)
_ORDER_COLUMNS = OrderColumns("time_ms", media=("medium", "trial", "block"))
_MAX_POSITION_PX = 30_000  # the codes for a missing position are -32768 and 1e8
_FIXATION_COLUMNS = ["start_ms", "time_ms", "duration_ms", "x", "y"]


@dataclass
class _Trial:
    """The samples from `start_index` up to `stop_index`, or up to the next trial."""

    name: str
    start_index: int
    stop_index: int | None = None
    variables: dict[str, str] = field(default_factory=dict)


class EyeLinkReader:
    description = "an EyeLink ASC file"

    def can_read(self, file: GazeFile) -> bool:
        head = file.content[:_SIGNATURE_BYTE_COUNT]
        return head.startswith(_EDF_SIGNATURE) or bool(_SIGNATURE.search(head))

    def read_file(
        self, file: GazeFile, parts: Collection[Part], fallbacks: Fallbacks
    ) -> GazeRecording:
        if file.content.startswith(_EDF_SIGNATURE):
            raise GazescoreError(
                "this is a binary EDF file; convert it with SR Research's edf2asc", path=file.path
            )
        lines = AscLines(file.path, file.content)
        is_fixation_table = not any(block.sample_spans for block in lines.blocks)
        rows, fixations, blinks, screen_px = _read_blocks(
            file.path, lines, fallbacks, is_fixation_table
        )
        messages = list(_locate_messages(lines, rows))
        trials = _list_trials(messages, rows)
        rows["trial"] = _number_trials(trials, len(rows))
        rows["medium"] = np.array([*(trial.name for trial in trials), ""], object)[rows["trial"]]
        segment = number_segments(rows, _ORDER_COLUMNS)
        eyes = {
            eye: Positions(rows[f"{eye}_x"], rows[f"{eye}_y"], rows[f"{eye}_x"].notna())
            for eye in EYES
            if f"{eye}_x" in rows
        }
        samples = create_samples(segment, rows["time_ms"] / 1000, average_eyes([*eyes.values()]))
        if "eyes" in parts and not is_fixation_table:
            samples = samples.assign(**create_eye_columns(eyes))
        pupils = rows.filter(regex="_pupil$").dropna(axis=1, how="all")
        has_pupils = "pupils" in parts and not pupils.empty
        has_fixations = is_fixation_table or ("vendor_fixations" in parts and len(fixations))
        first_trials = enumerate(rows["trial"][segment.diff() != 0], 1)
        return GazeRecording(
            file.path,
            samples.join(pupils) if has_pupils else samples,
            media=get_media(rows, segment, _ORDER_COLUMNS),
            variables={number: trials[k].variables for number, k in first_trials if k >= 0},
            is_fixation_table=is_fixation_table,
            screen_px=screen_px,
            screen_deg=_compute_screen_deg(lines.blocks, screen_px),
            pupil_unit="arbitrary" if has_pupils else None,
            markers=_extract_markers(messages, len(rows)) if "markers" in parts else None,
            vendor_fixations=(
                _extract_fixations(fixations, samples, is_fixation_table) if has_fixations else None
            ),
            blinks=blinks if "blinks" in parts and not is_fixation_table else None,
        )


def _read_blocks(
    path: Path, lines: AscLines, fallbacks: Fallbacks, is_fixation_table: bool
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, tuple[int, int]]:
    """Return all blocks' rows, fixations and blinks in screen fractions, and the resolution."""
    tables, fixation_parts, blink_parts, row_count, screen_px = [], [], [], 0, (0, 0)
    for index, (block, area) in enumerate(_iterate_screen_areas(lines.blocks)):
        eye = _select_event_eye(block)
        fixations = np.reshape(block.events.get(("EFIX", eye), []), (-1, len(_FIXATION_COLUMNS)))
        fixations = fixations[np.isfinite(fixations).all(axis=1)]
        columns = _clean_samples(lines.read_samples(block), block)
        if is_fixation_table:
            columns = dict(
                zip(["time_ms", "left_x", "left_y"], fixations.T[[1, 3, 4]], strict=True)
            )
        if not len(time_ms := columns["time_ms"]):
            continue
        if block.position_type != "GAZE":
            raise GazescoreError(
                f"the positions are {block.position_type}, not gaze on the screen; convert the "
                "EDF file again with edf2asc -sg",
                value=block.position_type,
                path=path,
            )
        left, top, width, height = area or (0, 0, *fallbacks.require_screen_px(path))
        screen_px = round(abs(width)), round(abs(height))
        fixations[:, 3:] = (fixations[:, 3:] / block.prescaler - (left, top)) / (width, height)
        for suffix, origin, length in ("_x", left, width), ("_y", top, height):
            for name in [name for name in columns if name.endswith(suffix)]:
                columns[name] = (columns[name] / block.prescaler - origin) / length
        tables.append(pd.DataFrame(columns | {"block": index}))
        last_indices = (time_ms.searchsorted(fixations[:, 1], "right") - 1).clip(0)
        fixation_parts.append(np.column_stack([fixations, row_count + last_indices]))
        first_ms, last_ms = np.reshape(block.events.get(("EBLINK", eye), []), (-1, 2)).T
        edges = time_ms.searchsorted(first_ms), time_ms.searchsorted(last_ms, "right")
        blink_parts.append(row_count + np.column_stack(edges))
        row_count += len(time_ms)
    if not tables:
        raise GazescoreError(
            "the file has no samples and no fixations; convert the EDF file again with edf2asc, "
            "without options that omit them",
            path=path,
        )
    all_fixations = pd.DataFrame(
        np.vstack(fixation_parts), None, [*_FIXATION_COLUMNS, "last_index"]
    )
    blinks = pd.DataFrame(np.vstack(blink_parts), columns=["start_index", "stop_index"])
    rows = pd.concat(tables, ignore_index=True)
    return rows, all_fixations.astype({"last_index": int}), blinks, screen_px


def _select_event_eye(block: Block) -> str:
    """Return the eye whose fixations last longer in total, since each eye has its own events."""
    return max(EYES, key=lambda eye: sum(row[2] for row in block.events.get(("EFIX", eye), ())))


def _iterate_screen_areas(blocks: Sequence[Block]) -> Iterator[tuple[Block, Sequence[float]]]:
    """Yield each block with the left, top, width and height of the screen in gaze coordinates."""
    areas: dict[str, Sequence[float]] = {}
    for block in blocks:
        for match in filter(None, (_COORDINATES.match(text) for _, text in block.messages)):
            numbers = re.findall(r"(-?\d+)(?:\.\d+|,\d\d\b)?", match[2])
            left, top, right, bottom = map(int, numbers if len(numbers) == 4 else "0000")
            if left != right and top != bottom:
                # The last pixel is inclusive, as in 1023, but some scripts send the size, 1024.
                width, height = (
                    span + np.sign(span) * (span % 2) for span in (right - left, bottom - top)
                )
                areas[match[1]] = left, top, float(width), float(height)
        yield block, areas.get("GAZE") or areas.get("DISPLAY", ())


def _clean_samples(columns: dict[str, np.ndarray], block: Block) -> dict[str, np.ndarray]:
    """Return the columns with NaN for lost samples, pupils as diameters, and refined times."""
    # At 2000 Hz, two samples have each whole millisecond.
    is_repeat = np.diff(columns["time_ms"], prepend=np.nan) == 0
    cleaned = {"time_ms": columns["time_ms"] + 0.5 * is_repeat}
    for eye in (eye for eye in EYES if f"{eye}_pupil" in columns):
        x, y, pupil = (columns[f"{eye}_{name}"] for name in ("x", "y", "pupil"))
        is_valid = (abs(x) < _MAX_POSITION_PX) & (abs(y) < _MAX_POSITION_PX)
        is_valid &= (pupil > 0) | ~((x == y) & (x <= 0))  # edf2asc -miss may write 0 or -1
        pupil = np.where(is_valid & (pupil > 0), pupil, np.nan)
        cleaned[f"{eye}_x"], cleaned[f"{eye}_y"] = np.where(is_valid, [x, y], np.nan)
        cleaned[f"{eye}_pupil"] = np.sqrt(4 / np.pi * pupil) if block.has_pupil_area else pupil
    return cleaned


def _locate_messages(lines: AscLines, rows: pd.DataFrame) -> Iterator[tuple[int, Message]]:
    """Yield each message with the index of the first sample at or after it, in the file's order."""
    bounds = rows["block"].searchsorted(np.arange(len(lines.blocks) + 1))
    time_ms = rows["time_ms"].to_numpy()
    for block, start, stop in zip(lines.blocks, bounds, bounds[1:], strict=False):
        offsets = time_ms[start:stop].searchsorted([message.time_ms for message in block.messages])
        yield from zip((start + offsets).tolist(), block.messages, strict=True)
    yield from ((len(rows), message) for message in lines.final_messages)


def _list_trials(messages: Sequence[tuple[int, Message]], rows: pd.DataFrame) -> list[_Trial]:
    """Return the trials from TRIALID to TRIAL_RESULT. Without any, each block is an unnamed one."""
    block_starts = np.flatnonzero(rows["block"].diff() != 0)
    has_ids = any(_TRIAL_START.match(message.text) for _, message in messages)
    trials = [] if has_ids else [_Trial("", start) for start in block_starts.tolist()]
    for index, (_, text) in messages:
        if match := _TRIAL_START.match(text):
            trials.append(_Trial(match[1], index))
        elif trials:
            # Variables follow their trial's samples, and an image precedes them.
            image = _IMAGE.match(text)
            block_index = block_starts.searchsorted(index, "right" if image else "left") - 1
            trial = trials[-1 if has_ids else max(0, int(block_index))]
            if has_ids and _TRIAL_END.match(text) and trial.stop_index is None:
                trial.stop_index = index
            elif match := _TRIAL_VARIABLE.match(text):
                trial.variables[match[1]] = match[2].strip('"')
            elif image:
                trial.variables.setdefault("image", PureWindowsPath(image[1]).name)
    return trials


def _number_trials(trials: Sequence[_Trial], row_count: int) -> np.ndarray:
    """Return each row's index in `trials`, or -1."""
    indices = np.full(row_count, -1)
    for index, trial in enumerate(trials):
        next_start = trials[index + 1].start_index if index + 1 < len(trials) else None
        stop = next_start if trial.stop_index is None else trial.stop_index
        indices[trial.start_index : stop] = index
    return indices


def _compute_screen_deg(
    blocks: Sequence[Block], screen_px: tuple[int, int]
) -> tuple[float, float] | None:
    resolutions = [np.divide(b.px_per_deg, b.prescaler) for b in blocks if b.px_per_deg]
    if not resolutions:
        return None
    width_deg, height_deg = (screen_px / np.median(resolutions, axis=0)).tolist()
    return width_deg, height_deg


def _extract_markers(messages: Sequence[tuple[int, Message]], row_count: int) -> pd.DataFrame:
    markers = [
        (index, text, time_ms / 1000)
        for index, (time_ms, text) in messages
        if not _SYSTEM_MESSAGE.match(text)
    ]
    return create_point_events(
        pd.DataFrame(markers, columns=["start_index", "text", "time_s"]), row_count
    )


def _extract_fixations(
    fixations: pd.DataFrame, samples: pd.DataFrame, is_fixation_table: bool
) -> VendorFixations:
    start_s, last_s, duration_s = (fixations[name] / 1000 for name in _FIXATION_COLUMNS[:3])
    # An event's duration includes one sample interval after its last sample.
    steps_s = duration_s - (last_s - start_s) if is_fixation_table else samples["time_s"].diff()
    return VendorFixations(
        segment=samples["segment"].to_numpy()[fixations["last_index"]],
        start_s=start_s.to_numpy(),
        last_s=last_s.to_numpy(),
        last_index=fixations["last_index"].to_numpy(),
        x=fixations["x"].to_numpy(),
        y=fixations["y"].to_numpy(),
        interval_s=round(compute_median_interval_s(steps_s), 6),
    )
