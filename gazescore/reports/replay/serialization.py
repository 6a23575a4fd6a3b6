"""Serialize a scene and its image for the player's script."""

import base64
import io
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from PIL import Image, ImageOps

from fixation.aois import format_column_name, is_counted, join_aoi_names
from fixation.correction import Alignment
from fixation.measures.aoi_measures import AOI_MEASURES, measure_aois
from fixation.measures.base import ItemGaze
from fixation.measures.blinks import BlinkMeasure, select_blinks
from fixation.measures.pupil import PupilMeasure
from fixation.measures.quality import is_coverage_insufficient, measure_quality
from fixation.measures.viewing import Viewing, combine_alignments
from sessions.rendering.page import Box
from sessions.storage.session_store import MANIFEST_FILE_NAME

_MAX_IMAGE_SIZE_PX = 1920, 1920
_PUPIL_INTERVAL_S = 0.03  # between drawn points

logger = logging.getLogger(__name__)


class PageChange(NamedTuple):
    """What is drawn over a page from a time in its scene. Boxes are in screen fractions."""

    time_s: float
    highlights: Sequence[Box]
    sprites: Sequence[tuple[Path, Box]]
    typed_text: tuple[str, Box] | None


@dataclass(frozen=True)
class ReplayScene:
    """One viewing of a page. Its measures are those of `page_viewings`, all of that page's."""

    title: str
    viewing: Viewing
    page_viewings: Sequence[Viewing]
    image: Path | None = None
    note: str = ""  # why a dataset has no counts for the page
    clock_s: float = 0.0  # the player's clock at the start of the scene
    changes: Sequence[PageChange] = ()
    item: str = ""
    words: Sequence[tuple[str, Sequence[float]] | None] = ()  # each fixation's word and its box

    def list_images(self) -> list[Path]:
        sprites = [path for change in self.changes for path, _ in change.sprites]
        return [self.image, *sprites] if self.image else []


class SerializedAoiRow(TypedDict):
    """A row of the player's table. `measures` are in the order of `AOI_MEASURES`."""

    name: str
    isCounted: bool
    measures: list[float | None]


class SerializedScene(TypedDict):
    """A scene as replay-player.js reads it. Times are in seconds from the scene's start."""

    item: str
    duration: float
    clockOffset: float
    sampleInterval: float
    samples: str  # columns of time, x and y; see `_encode_columns`
    fixations: str  # columns of start, end, x and y
    fixationAois: list[str]  # per fixation, its AOIs' names joined by "|"
    pupil: str  # columns of time and diameter, which is 0 where it is missing
    blinks: str  # columns of start and end
    eyeSummary: str  # sentences on the pupil and the blinks of all the page's viewings
    fixationWords: Sequence[object]  # `ReplayScene.words`
    imageIndex: int | None
    aois: list[dict[str, object]]
    changes: list[dict[str, object]]  # each `PageChange`, with its sprites by image index
    visitCount: int
    note: str
    quality: Mapping[str, object]
    countedFixations: int | None
    aoiRows: list[SerializedAoiRow]
    alignment: str  # a sentence, or "" if the positions are as recorded
    isUnreliable: bool
    recorded: "SerializedScene | None"  # the same scene without alignment, if that differs


def serialize_scene(
    scene: ReplayScene, images: list[Path], counted_aois: Sequence[str]
) -> SerializedScene:
    """Return `scene` as JSON values. `images` are those of all scenes, in the page's order."""
    viewing, track = scene.viewing, scene.viewing.track
    quality = measure_quality(scene.page_viewings)
    measures = measure_aois(scene.page_viewings, counted_aois)
    samples = fixations = ""
    aoi_names: list[str] = []
    fixation_aois: list[str] = []
    if track is not None:
        rows, x, y, _ = viewing.select_points(track.samples)
        samples = _encode_columns(track.samples.time_s[rows] - viewing.start_s, x, y)
        rows, x, y, masks = viewing.select_points(track.fixations)
        times_s = (edge[rows] - viewing.start_s for edge in (track.start_s, track.end_s))
        fixations = _encode_columns(*times_s, x, y)
        aoi_names, fixation_aois = list(masks), join_aoi_names(masks, len(x)).tolist()
    alignment = combine_alignments(scene.page_viewings) or Alignment()
    if viewing.alignment.status == "unreliable":
        fixation_aois = [""] * len(fixation_aois)
    recorded = None
    if alignment.status != "recorded":
        page_viewings = [part.remove_alignment() for part in scene.page_viewings]
        unaligned = replace(
            scene, viewing=viewing.remove_alignment(), page_viewings=page_viewings, words=()
        )
        recorded = serialize_scene(unaligned, images, counted_aois)
    note = scene.note
    if not note and is_coverage_insufficient(quality):
        note = "under half of it was tracked or labeled"
    return SerializedScene(
        item=scene.item,
        duration=viewing.duration_s,
        clockOffset=scene.clock_s,
        sampleInterval=0 if track is None else track.interval_s,
        samples=samples,
        fixations=fixations,
        fixationAois=fixation_aois,
        fixationWords=scene.words,
        pupil=_encode_pupil(viewing),
        blinks=_encode_columns(*(select_blinks(viewing) - viewing.start_s).T),
        eyeSummary=_describe_eyes(ItemGaze(scene.page_viewings)),
        imageIndex=images.index(scene.image) if scene.image else None,
        aois=[asdict(aoi) for aoi in viewing.aois or ()],
        changes=[
            {
                "time": change.time_s,
                "highlights": change.highlights,
                "sprites": [(images.index(path), box) for path, box in change.sprites],
                "typedText": change.typed_text,
            }
            for change in scene.changes
        ],
        visitCount=len(scene.page_viewings),
        note=note,
        quality=quality,
        countedFixations=int(measures["fixations"]) if "fixations" in measures else None,
        aoiRows=[_serialize_aoi_row(name, measures, counted_aois) for name in aoi_names],
        alignment=_describe_alignment(alignment),
        isUnreliable=alignment.status == "unreliable",
        recorded=recorded,
    )


def _encode_pupil(viewing: Viewing) -> str:
    if not (viewing.track and (pupil := viewing.track.pupil) and viewing.track.interval_s):
        return ""
    rows = pupil.find_interval(viewing.start_s, viewing.end_s)
    stride = max(1, round(_PUPIL_INTERVAL_S / viewing.track.interval_s))
    return _encode_columns(
        pupil.time_s[rows][::stride] - viewing.start_s, pupil.diameter[rows][::stride]
    )


def _describe_eyes(gaze: ItemGaze) -> str:
    measures = {**PupilMeasure().measure_item(gaze), **BlinkMeasure().measure_item(gaze)}
    sentences = []
    if "pupil_valid" in measures:
        suffix, unit = ("mm", "mm") if "pupil_mm" in measures else ("arbitrary", "arbitrary units")
        mean = float(measures[f"pupil_{suffix}"])
        details = [f"{mean:.2f} {unit}"] if np.isfinite(mean) else []
        if baseline := str(measures.get("pupil_baseline", "")).replace("_", " "):
            details.append(f"{measures[f'pupil_change_{suffix}']:+.2f} from the {baseline}")
        sentences.append(
            f"Pupil: {', '.join([*details, format(measures['pupil_valid'], '.0%')])} valid."
        )
    if "blinks" in measures:
        sentences.append(f"Blinks: {measures['blinks']}.")
    return " ".join(sentences)


def _describe_alignment(alignment: Alignment) -> str:
    if alignment.status == "unreliable":
        return "The positions are unreliable, so all fixations are counted, and none in an AOI."
    if alignment.status == "recorded":
        return ""
    eye = "" if alignment.signal == "both" else f", from the {alignment.signal} eye alone"
    return (
        f"The positions are corrected by {alignment.shift_deg:.1f}° on average{eye}. "
        f"The remaining error is about {alignment.error_deg:.1f}°."
    )


def _serialize_aoi_row(
    name: str, measures: Mapping[str, float], counted_aois: Sequence[str]
) -> SerializedAoiRow:
    values = (measures[f"{measure}_{format_column_name(name)}"] for measure in AOI_MEASURES)
    return SerializedAoiRow(
        name=name,
        isCounted=is_counted(name, counted_aois),
        measures=[float(value) if np.isfinite(value) else None for value in values],
    )


def _encode_columns(*columns: np.ndarray) -> str:
    """Return equally long columns, one after the other, as base64 of little-endian float32."""
    values = np.nan_to_num(np.array(columns).clip(-1e30, 1e30))
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def encode_image_url(path: Path) -> str:
    """Return an image as a data URL. A session's pages are not recompressed."""
    try:
        with Image.open(path) as image:
            if image.format == "PNG" and (path.parent.parent / MANIFEST_FILE_NAME).exists():
                image_format, content = "png", path.read_bytes()
            else:
                thumbnail, image_format, buffer = (
                    ImageOps.exif_transpose(image),
                    "webp",
                    io.BytesIO(),
                )
                thumbnail.thumbnail(_MAX_IMAGE_SIZE_PX)
                thumbnail.convert("RGBA").save(buffer, image_format, quality=85, method=2)
                content = buffer.getvalue()
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        logger.warning("%s cannot be read as an image, so its page stays blank.", path)
        return ""
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"
