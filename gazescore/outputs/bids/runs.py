"""Write one run of a session: its events, its gaze samples, and its fixations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from acquisition.readers.registry import read_recording
from acquisition.recording import EYES, GazeRecording, compute_median_interval_s
from gazescore.outputs.bids import codebook
from gazescore.outputs.bids.disclosure import Disclosure
from gazescore.outputs.bids.files import write_compressed_tsv, write_json, write_tsv
from gazescore_core.errors import GazescoreError
from sessions.datasets.fixation_tables import concatenate_columns, locate_fixations
from sessions.datasets.recording_setups import read_log_notes
from sessions.datasets.shown_pages import ShownPage
from sessions.rendering.steps import find_item_step
from sessions.storage import events
from sessions.storage.session_store import StoredSession

TASK = "exam"


@dataclass(frozen=True)
class Run:
    """A part of a session that has its own clock and gaze log.

    Attributes:
        pages: the pages of the whole session, without those of excluded items.
        stimuli: the name of each page's image in the export, if it has one.
    """

    number: int
    pages: Sequence[ShownPage]
    stimuli: Mapping[str, str]
    disclosure: Disclosure

    @property
    def session(self) -> StoredSession:
        return self.pages[0].session

    def write_files(self, directory: Path, subject: str, index: int) -> None:
        stem = f"{subject}_task-{TASK}_run-{index}"
        table = pd.DataFrame(
            [*self._iterate_page_rows(), *self._iterate_event_rows()],
            columns=list(codebook.EVENT_COLUMNS),
        ).sort_values("onset", kind="stable")
        start_s = table["onset"].min()
        if recording := self._read_recording():
            start_s = recording.samples["clock_s"].iloc[0]
            self._write_samples(directory, stem, recording, start_s)
            self._write_fixations(directory, f"{stem}_recording-eye1_physioevents", start_s)
        table = table.assign(onset=table["onset"] - start_s).astype({"showing": "Int64"})
        write_tsv(directory / f"{stem}_events.tsv", table)
        manifest = self.session.manifest
        screen = manifest.settings.monitor.screen
        presentation = {
            "ScreenDistance": round(screen.distance_cm / 100, 5),
            "ScreenSize": [round(cm / 100, 5) for cm in (screen.width_cm, screen.height_cm)],
            "ScreenOrigin": ["top", "left"],
            "ScreenResolution": manifest.size_px,
            "SoftwareName": "gazescore",
        }
        write_json(
            directory / f"{stem}_events.json",
            {"TaskName": TASK, "StimulusPresentation": presentation, **codebook.EVENT_COLUMNS},
        )

    def _iterate_page_rows(self) -> Iterator[dict[str, object]]:
        for shown in self.pages:
            for showing, visit in enumerate(shown.visits, 1):
                if visit.run == self.number:
                    yield self._label_page(shown) | {
                        "onset": visit.start_s, "duration": visit.end_s - visit.start_s,
                        "trial_type": shown.kind, "showing": showing,
                        "option_order": shown.step.option_order,
                        "stim_file": self.stimuli.get(shown.step.page),
                    }  # fmt: skip

    def _iterate_event_rows(self) -> Iterator[dict[str, object]]:
        pages_by_step, run = {shown.step_index: shown for shown in self.pages}, 0
        for event in self.session.events:
            run = event.run if isinstance(event, events.RunStarted) else run
            if run != self.number:
                continue
            row, shown = {"onset": event.time_s, "duration": 0}, pages_by_step.get(event.step_index)
            if isinstance(event, events.AccuracyMeasured):
                yield row | {
                    "trial_type": "validation" if event.kind == "validation" else "drift_check",
                    "accuracy_deg": event.result.accuracy_deg,
                    "precision_deg": event.result.precision_deg,
                }
            elif shown and isinstance(event, events.OptionSelected):
                yield (
                    row
                    | self._label_page(shown)
                    | {"trial_type": "selection", "response": event.option}
                )
            elif shown and isinstance(event, events.AnswerConfirmed):
                response = self.disclosure.filter_response(shown.step.item_type, event.answer)
                yield (
                    row
                    | self._label_page(shown)
                    | {"trial_type": "confirmation", "response": response}
                )

    def _read_recording(self) -> GazeRecording | None:
        """Return None if there is no gaze, about which the dataset has already warned."""
        try:
            return read_recording(self.session.get_gaze_log_path(self.number), ["eyes", "pupils"])
        except (GazescoreError, OSError):
            return None

    def _write_samples(
        self, directory: Path, stem: str, recording: GazeRecording, start_s: float
    ) -> None:
        samples, (width, height) = recording.samples, self.session.manifest.size_px
        samples = samples.assign(
            cyclopean_x=samples["x"].where(samples["valid"] == 1),
            cyclopean_y=samples["y"].where(samples["valid"] == 1),
        )
        time_s = samples["clock_s"].cummax() - start_s
        interval_s = compute_median_interval_s(samples["time_s"].diff())
        device = next(iter(read_log_notes(self.session, self.number, "device")), {})
        metadata = {
            "TaskName": TASK,
            "PhysioType": "eyetrack",
            "SampleCoordinateSystem": "gaze-on-screen",
            "SamplingFrequency": device.get("rate_hz") or round(1 / (interval_s or 1), 2),
            "StartTime": 0,
            "Manufacturer": "Gazepoint",
            "ManufacturersModelName": device.get("product"),
            "DeviceSerialNumber": None if self.disclosure.is_anonymous else device.get("serial"),
            "CalibrationCount": len(read_log_notes(self.session, self.number, "calibration")),
        }
        for number, eye in enumerate(("cyclopean", *EYES), 1):
            if f"{eye}_x" not in samples:
                continue
            table = pd.DataFrame({
                "timestamp": time_s,
                "x_coordinate": (samples[f"{eye}_x"] * width).round(2),
                "y_coordinate": (samples[f"{eye}_y"] * height).round(2),
            })  # fmt: skip
            if f"{eye}_pupil" in samples and recording.pupil_unit == "mm":
                table["pupil_size"] = samples[f"{eye}_pupil"]
            name = f"{stem}_recording-eye{number}_physio"
            write_compressed_tsv(directory / f"{name}.tsv.gz", table)
            entries = {column: codebook.SAMPLE_COLUMNS[column] for column in table.columns}
            write_json(
                directory / f"{name}.json",
                metadata | {"RecordedEye": eye, "Columns": list(entries)} | entries,
            )

    def _write_fixations(self, directory: Path, name: str, start_s: float) -> None:
        (width, height), parts = self.session.manifest.size_px, []
        for shown in self.pages:
            for visit, viewing in zip(shown.visits, shown.viewings, strict=True):
                if visit.run == self.number:
                    columns = locate_fixations(viewing)
                    parts.append(columns | {"start_s": columns["start_s"] + visit.start_s})
        values = concatenate_columns(parts)
        table = pd.DataFrame({
            "onset": values["start_s"] - start_s, "duration": values["duration_s"],
            "trial_type": "fixation", "x_aligned": (values["x"] * width).round(2),
            "y_aligned": (values["y"] * height).round(2), "aoi": values["aoi"],
            "alignment": values["alignment"],
        })  # fmt: skip
        if len(table):
            write_compressed_tsv(directory / f"{name}.tsv.gz", table.sort_values("onset"))
            metadata = {"TaskName": TASK, "Columns": list(table), "OnsetSource": "timestamp"}
            write_json(directory / f"{name}.json", {**metadata, **codebook.FIXATION_COLUMNS})

    def _label_page(self, shown: ShownPage) -> dict[str, object]:
        """A cross, a confidence rating and feedback are labelled with their item."""
        index = find_item_step(self.session.manifest.steps, shown.step_index)
        item = next((page.item for page in self.pages if page.step_index == index), "")
        return {"item": item or shown.step.question, "passage": shown.step.passage}
