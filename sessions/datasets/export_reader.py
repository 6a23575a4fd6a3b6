"""Read a recording from other software as far as the viewings of its items."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acquisition.readers.registry import read_recording
from acquisition.recording import GazeRecording, Part
from fixation.alignment.layout import Layout
from fixation.aois import format_column_name
from fixation.measures.viewing import Viewing
from gazescore_core.errors import GazescoreError, format_argument
from sessions.datasets.export_aois import ExportAois
from sessions.datasets.fixation_pipeline import FixationPipeline
from sessions.datasets.item_intervals import ItemInterval, ItemLocator


@dataclass(frozen=True)
class ExportReader:
    pipeline: FixationPipeline
    item_locator: ItemLocator
    aois: ExportAois
    rate_hz: float | None = None

    def read_recording(self, path: Path) -> GazeRecording:
        parts: list[Part] = ["markers", *self.pipeline.required_parts, *self.aois.required_parts]
        return self.pipeline.combine_eyes(self.read_parts(path, parts))

    def read_parts(self, path: Path, parts: Collection[Part]) -> GazeRecording:
        """Return the file as it is, with the user's rate and screen where it lacks its own."""
        screen_cm = self.pipeline.screen.size_cm if self.pipeline.screen else None
        return read_recording(path, parts, self.rate_hz, self.aois.screen_px, screen_cm)

    def iterate_item_names(self, paths: Iterable[Path]) -> Iterator[str]:
        """Yield the names that may be items. This reads all files, so it is lazy."""
        if self.item_locator.table is not None:
            yield from self.item_locator.table["item"]
            return
        for path in paths:
            try:
                recording = self.read_recording(path)
            except GazescoreError:  # it is reported when it is measured
                continue
            yield from self.item_locator.list_names(recording)

    def find_intervals(
        self, person: str, recording: GazeRecording, item_ids: Collection[str] = ()
    ) -> list[ItemInterval]:
        """Return the intervals in which items were shown, with their segments' gaze."""
        segments = self.pipeline.build_segments(recording, uses_labels=self.aois.uses_labels)
        labels = (name for segment in segments for name in segment.track.samples.label_masks)
        spellings = {"": ""}
        for name in dict.fromkeys(labels):
            if spellings.setdefault(format_column_name(name), name.casefold()) != name.casefold():
                raise GazescoreError(
                    f'the AOI "{name}" differs from another only in punctuation, or has no '
                    "letters; rename it and export again, or give "
                    f"{format_argument('aois', 'FILE')}",
                    value=name,
                    path=recording.path,
                )
        return self.item_locator.find_intervals(person, segments, item_ids)


def build_export_viewings(
    intervals: Sequence[ItemInterval], aois: ExportAois, pipeline: FixationPipeline
) -> list[Viewing]:
    """Return a viewing for each of one recording's `intervals`, aligned on a table's AOIs."""
    viewings = [
        Viewing(
            shown.segment.track,
            shown.start_s,
            shown.end_s,
            aois.select_aois(shown.segment.recording, [shown.item, shown.segment.medium]),
        )
        for shown in intervals
    ]
    if not (intervals and pipeline.aligns and aois.is_table):
        return viewings
    if (recording := intervals[0].segment.recording).is_in_degrees:  # It has no screen.
        return viewings
    recording.require_one_person()  # Each person has their own calibration.
    from fixation.alignment.viewings import align_viewings

    layouts = [
        Layout(tuple((aoi.left, aoi.top, aoi.right, aoi.bottom) for aoi in viewing.aois or ()))
        for viewing in viewings
    ]
    return align_viewings(viewings, layouts, pipeline.get_scale_deg(recording))


def limit_viewings(viewings: Sequence[Viewing], rt_s: float) -> list[Viewing]:
    """Return `viewings` cut to a total of `rt_s`, or padded to it with lost gaze."""
    limited, remaining_s = [], rt_s
    for viewing in viewings:
        limited.append(replace(viewing, end_s=min(viewing.end_s, viewing.start_s + remaining_s)))
        remaining_s -= limited[-1].duration_s
    if 0 < remaining_s < math.inf:
        limited.append(Viewing(None, 0, remaining_s))
    return limited
