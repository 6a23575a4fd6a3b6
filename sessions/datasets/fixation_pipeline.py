"""Derive a recording's fixations and tracks, by the chosen method."""

import logging
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from acquisition.recording import GazeRecording, Part, VendorFixations
from fixation.eyes import bridge_lost_eyes, detect_on_better_eye
from fixation.gaze_track import GazePoints, GazeTrack, build_track
from fixation.screen import Screen
from fixation.timing import FloatArray
from gazescore_core.errors import GazescoreError, format_argument
from sessions.datasets.eye_signals import EyeSignals

if TYPE_CHECKING:
    from fixation.detection.fixed_threshold import Textbook

DEFAULT_METHOD = "position-variance"
METHODS = (DEFAULT_METHOD, "textbook", "vendor")
DEFAULT_ALIGNMENT = "auto"
ALIGNMENTS = (DEFAULT_ALIGNMENT, "none")
_MAX_MERGE_THRESHOLD_DEG = 5
_MAX_MEDIAN_FRACTION = 20  # a larger median position can only be in pixels

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Segment:
    """One segment of a recording. `time_s` has the time of each of its samples, valid or not."""

    recording: GazeRecording
    number: int
    track: GazeTrack
    time_s: FloatArray

    @property
    def medium(self) -> str:
        return self.recording.media.get(self.number, "")

    @property
    def span_s(self) -> tuple[float, float]:
        if self.recording.is_fixation_table and len(self.track.start_s):
            return self.track.start_s[0], self.track.end_s[-1]
        return self.time_s[0], self.time_s[-1] + self.track.interval_s


@dataclass
class FixationPipeline:
    """The user's choices on the way from samples to aligned fixations.

    Attributes:
        screen: overrides the one in the recordings.
        min_saccade_deg: the merge threshold. If None, only the default method merges.
    """

    method: "str | Textbook" = DEFAULT_METHOD
    screen: Screen | None = None
    alignment: str = DEFAULT_ALIGNMENT
    min_saccade_deg: float | None = None
    _logged_screens: set[Screen] = field(default_factory=set)

    def __post_init__(self) -> None:
        method = self.method if isinstance(self.method, str) else "textbook"
        for parameter, value, allowed in (
            ("method", method, METHODS),
            ("alignment", self.alignment, ALIGNMENTS),
        ):
            if value not in allowed:
                raise GazescoreError(
                    f"{format_argument(parameter)} must be one of {', '.join(allowed)}, "
                    f'got "{value}"',
                    parameter=parameter,
                    value=value,
                )
        if not 0 <= (self.min_saccade_deg or 0) <= _MAX_MERGE_THRESHOLD_DEG:
            raise GazescoreError(
                f"{format_argument('min_saccade_deg')} must be from 0 to "
                f"{_MAX_MERGE_THRESHOLD_DEG} degrees, got {self.min_saccade_deg:g}",
                parameter="min_saccade_deg",
                value=self.min_saccade_deg,
            )

    @property
    def aligns(self) -> bool:
        return self.alignment != "none"

    @property
    def required_parts(self) -> tuple[Part, ...]:
        """The optional parts of a recording that its tracks need."""
        return (*self.detection_parts, "pupils")

    @property
    def detection_parts(self) -> tuple[Part, ...]:
        """The optional parts of a recording that the method needs."""
        return ("vendor_fixations",) if self.method == "vendor" else ("eyes",)

    def list_options(self) -> dict[str, object]:
        """Return the user's choices by name, in types that JSON has."""
        method = self.method
        if method == "textbook":
            from fixation.detection.fixed_threshold import Textbook

            method = Textbook()
        return {
            "method": method if isinstance(method, str) else asdict(method),
            "screen": self.screen and asdict(self.screen),
            "alignment": self.alignment,
            "min_saccade_deg": self.min_saccade_deg,
        }

    def combine_eyes(self, recording: GazeRecording) -> GazeRecording:
        """Return the recording with positions that do not jump where one eye is lost."""
        return replace(recording, samples=bridge_lost_eyes(recording.samples))

    def get_scale_deg(self, recording: GazeRecording) -> tuple[float, float]:
        """Return the degrees per unit of the recording's x and y."""
        if recording.is_in_degrees:
            return 1.0, 1.0
        if self.screen:
            return self.screen.size_deg
        if recording.screen_deg:
            return recording.screen_deg
        screen = Screen.from_resolution(*recording.screen_px) if recording.screen_px else Screen()
        screen = replace(screen, **recording.screen_geometry)
        is_recorded = len(recording.screen_geometry) == len(asdict(screen))
        if not is_recorded and screen not in self._logged_screens:
            self._logged_screens.add(screen)
            logger.info(
                "Assumed a screen of %.1f x %.1f cm at %g cm. To change that, give %s.",
                *asdict(screen).values(),
                format_argument("screen"),
            )
        return screen.size_deg

    def detect_fixations(self, recording: GazeRecording) -> pd.DataFrame:
        """Return `segment,start_s,end_s,duration_s,x,y,samples`, on the clock of `time_s`."""
        if self.method != "vendor" and not recording.is_fixation_table:
            return self._run_detector(recording)
        if self.method != "vendor":
            logger.info("%s is a table of the vendor's fixations; read as it is.", recording.path)
        return self._merge_on_request(_get_vendor_fixations(recording).to_table(), recording)

    def _run_detector(self, recording: GazeRecording) -> pd.DataFrame:
        from fixation.detection import fixed_threshold, pipeline, position_variance

        samples = recording.samples
        rows = np.flatnonzero(samples["valid"].to_numpy() == 1)[:10_000]
        medians = (np.median(samples[axis].to_numpy()[rows]) for axis in "xy")
        if len(rows) and not recording.is_in_degrees and max(medians) > _MAX_MEDIAN_FRACTION:
            raise GazescoreError(
                "the gaze seems to be in pixels; give screen fractions from 0 to 1",
                path=recording.path,
            )
        method = fixed_threshold.Textbook() if self.method == "textbook" else self.method
        detect: pipeline.Detector = position_variance.detect_fixations
        if not isinstance(method, str):
            detect = method.detect
        elif self.min_saccade_deg is not None:
            detect = partial(
                position_variance.detect_fixations, min_saccade_deg=self.min_saccade_deg
            )
        scale_deg = self.get_scale_deg(recording)
        try:
            table = detect_on_better_eye(
                samples, partial(pipeline.detect_fixations, scale_deg=scale_deg, detect=detect)
            )
        except GazescoreError as error:
            raise error.add_location(recording.path) from None
        return table if isinstance(method, str) else self._merge_on_request(table, recording)

    def _merge_on_request(self, fixations: pd.DataFrame, recording: GazeRecording) -> pd.DataFrame:
        if not self.min_saccade_deg:
            return fixations
        from fixation.detection.merging import merge_fixations

        return merge_fixations(fixations, self.get_scale_deg(recording), self.min_saccade_deg)

    def build_segments(
        self, recording: GazeRecording, *, uses_labels: bool, fixations: pd.DataFrame | None = None
    ) -> list[Segment]:
        """Return the segments on the tracker's clock. `fixations` are detected unless given."""
        samples = recording.samples
        if uses_labels:
            samples = samples.assign(aoi=_expand_aoi_labels(recording))
        fixations = self.detect_fixations(recording) if fixations is None else fixations
        scale_deg, segments = self.get_scale_deg(recording), []
        fixations_by_segment = dict(list(fixations.groupby("segment")))
        eye_signals = EyeSignals(recording, scale_deg)
        for number, (_, rows) in enumerate(samples.groupby("segment"), 1):
            track = build_track(rows, fixations_by_segment.get(number, fixations[:0]), scale_deg)
            track = replace(track, clicks=_select_clicks(recording, rows["time_s"]))
            track = eye_signals.add_to_track(track, rows["time_s"])
            if recording.position_kind == "filtered":  # smoothing hides the tracker's noise
                track = replace(track, noise_deg=np.full_like(track.noise_deg, np.nan))
            segments.append(Segment(recording, number, track, rows["time_s"].to_numpy()))
        return segments

    def build_session_track(self, recording: GazeRecording) -> GazeTrack:
        """Return all of a gaze log as one track, on the presenter's clock."""
        samples = self.combine_eyes(recording).samples
        samples = samples.assign(time_s=samples["clock_s"].cummax())
        if self.method == "vendor":
            vendor_fixations = _get_vendor_fixations(recording)
            fixations = vendor_fixations.convert_to_clock(samples["time_s"]).to_table()
            fixations = self._merge_on_request(fixations, recording)
        else:
            fixations = self.detect_fixations(replace(recording, samples=samples))
        track = build_track(samples, fixations, self.get_scale_deg(recording))
        eye_signals = EyeSignals(replace(recording, samples=samples), track.scale_deg)
        track = eye_signals.add_to_track(track, samples["time_s"])
        return replace(track, clicks=_select_clicks(recording, samples["time_s"]))


def _select_clicks(recording: GazeRecording, time_s: pd.Series) -> GazePoints | None:
    """Return the left button's clicks during the consecutive samples whose times are `time_s`."""
    if (clicks := recording.clicks) is None or time_s.empty:
        return None
    rows = clicks["start_index"].to_numpy(int) - time_s.index[0]
    is_selected = (rows >= 0) & (rows < len(time_s)) & (clicks["button"].to_numpy() == "left")
    x, y = (clicks[axis].to_numpy(float)[is_selected] for axis in "xy")
    return GazePoints(time_s.to_numpy()[rows[is_selected]], x, y)


def _get_vendor_fixations(recording: GazeRecording) -> VendorFixations:
    if recording.vendor_fixations is None:
        raise GazescoreError(
            "the file lacks the vendor's fixations; export it with them, or give "
            f"{format_argument('method', DEFAULT_METHOD)}",
            parameter="method",
            value="vendor",
            path=recording.path,
        )
    return recording.vendor_fixations


def _expand_aoi_labels(recording: GazeRecording) -> np.ndarray:
    """Return each sample's tuple of AOI names, or None where the vendor did not classify it."""
    events = recording.aoi_labels
    if events is None and not recording.samples["valid"].any():
        return np.full(len(recording.samples), None)
    if events is None or (len(events) and not any(events["names"])):
        raise GazescoreError(
            "the file has no labels in an AOI column; export it again with AOIs drawn, or give "
            f"{format_argument('aois', 'FILE')}, or {format_argument('aois', 'screen')} if you "
            "only need the count of all fixations on the screen",
            parameter="aois",
            value="labels",
            path=recording.path,
        )
    return recording.expand_events(events, "names", None)
