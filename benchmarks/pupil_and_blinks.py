"""Compare the pupil and the blinks with real recordings, and check the model's exposure constants.

The detector was developed on the maths test's persons at even indices, so the others are held out.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

import gazescore
from acquisition.readers.registry import read_recording
from acquisition.recording import GazeRecording, create_events
from benchmarks.measuring import get_reference_data_directory, print_table
from fixation.pupil import clean_pupil
from fixation.timing import MAX_GAP_S
from sessions.datasets.fixation_pipeline import FixationPipeline, Segment

MIN_CLOSURE_SAMPLES = 12  # 0.1 s
STRETCH_SAMPLES, WINDOW_RADIUS_S = 600, 1.0  # the first is 4 s


def build_segments(recording: GazeRecording) -> list[Segment]:
    pipeline = FixationPipeline()
    return pipeline.build_segments(pipeline.combine_eyes(recording), uses_labels=False)


def list_blink_rows(segments: list[Segment]) -> np.ndarray:
    """Return each blink's first row in the recording, and the one after its last."""
    offsets = np.cumsum([0, *(len(segment.time_s) for segment in segments)])
    return np.vstack(
        [
            offset
            + segment.time_s.searchsorted(segment.track.blinks - segment.track.interval_s / 2)
            for offset, segment in zip(offsets, segments, strict=False)
            if segment.track.blinks is not None
        ]
    )


def match_intervals(detected: np.ndarray, reference: np.ndarray) -> tuple[int, int]:
    """Return how many of `detected` overlap one of `reference`, and the reverse."""
    overlaps = (detected[:, :1] < reference[:, 1]) & (reference[:, 0] < detected[:, 1:])
    return overlaps.any(axis=1).sum(), overlaps.any(axis=0).sum()


def compute_arithmetic_effects(data_directory: Path) -> pd.DataFrame:
    """Return by person the mean pupil on hard problems minus that on easy ones, in millimeters."""
    rows = pd.read_csv(data_directory / "data/trackers/pupil-arithmetic.csv.gz")
    means = []
    for (person, _, condition), trial in rows.groupby(["person", "trial", "condition"]):
        diameters = trial[["left_mm", "right_mm"]].to_numpy().T
        trace = clean_pupil(trial["time_s"].to_numpy(), diameters, is_mm=True)
        means.append((person, condition, np.nanmean(trace.diameter), trace.is_measured.mean()))
    table = pd.DataFrame(means, columns=["person", "condition", "mean_mm", "valid"])
    by_condition = table.pivot_table("mean_mm", "person", "condition")
    effects_mm = by_condition["hard"] - by_condition["easy"]
    return pd.DataFrame({"effect_mm": effects_mm, "valid": table.groupby("person")["valid"].mean()})


def compare_with_openness(data_directory: Path) -> tuple[int, int, int, int]:
    """Return the counts of blinks, of closures, of blinks in closures, and of detected closures.

    In a closure the eye is under half as open as usual. One that the file cuts off is left out.
    """
    path = data_directory / "data/trackers/tobii-pro-lab.tsv.gz"
    openness = pd.read_csv(path, sep="\t", decimal=",")["Eye openness filtered"].interpolate()
    is_closed = (
        openness.rolling(MIN_CLOSURE_SAMPLES, center=True, min_periods=1).median()
        < openness.quantile(0.9) / 2
    )
    closures = create_events(is_closed.where(is_closed), "value").to_numpy()[:, :2].astype(int)
    closures = closures[
        (np.diff(closures)[:, 0] >= MIN_CLOSURE_SAMPLES) & (closures[:, 1] < len(openness))
    ]
    blinks = list_blink_rows(build_segments(read_recording(path, ["eyes", "pupils"])))
    return len(blinks), len(closures), *match_intervals(blinks, closures)


def compare_with_vendor(recordings: list[list[Segment]]) -> list[object]:
    counts = []
    for segments in recordings:
        blinks, vendor_blinks = list_blink_rows(segments), segments[0].recording.blinks.to_numpy()
        counts.append([len(blinks), len(vendor_blinks), *match_intervals(blinks, vendor_blinks)])
    ours, vendors, confirmed, found = np.transpose(counts)
    shares = (
        confirmed.sum() / ours.sum(),
        found.sum() / vendors.sum(),
        np.corrcoef(ours, vendors)[0, 1],
    )
    return [len(recordings), ours.sum(), vendors.sum(), *(f"{share:.3f}" for share in shares)]


def iterate_stretches(recording: GazeRecording) -> Iterator[pd.DataFrame]:
    for _, rows in recording.samples[["segment", "time_s", "x", "y", "valid"]].groupby("segment"):
        for start in range(0, len(rows) - STRETCH_SAMPLES, STRETCH_SAMPLES):
            yield rows[start : start + STRETCH_SAMPLES]


def transplant_losses(segments: list[Segment], rng: np.random.Generator) -> np.ndarray:
    """Return sums over one person's complete stretches, with the losses of their other stretches.

    They are the fixation time that long losses leave countable, those losses' count, the time that
    brief losses hide, and their duration.
    """
    recording, interval_s = segments[0].recording, segments[0].track.interval_s
    stretches = list(iterate_stretches(recording))
    complete = [rows.assign(segment=k) for k, rows in enumerate(stretches) if rows["valid"].all()]
    masks = [rows["valid"].to_numpy() for rows in stretches if 0.5 < rows["valid"].mean() < 1]
    if not (complete and masks):
        return np.zeros(4)
    samples, pipeline = pd.concat(5 * complete, ignore_index=True), FixationPipeline()
    samples["segment"] = 1 + samples.index // STRETCH_SAMPLES
    is_lost = pd.Series(np.concatenate(rng.choice(masks, 5 * len(complete))) == 0)
    run_numbers = (is_lost != is_lost.shift()).cumsum()
    is_long = is_lost & (is_lost.groupby(run_numbers).transform("size") * interval_s > MAX_GAP_S)
    counts = [
        len(pipeline.detect_fixations(replace(recording, samples=samples.assign(valid=1 - mask))))
        for mask in (0, is_long, is_lost & ~is_long)
    ]
    long_hidden_s, brief_hidden_s = (
        (1 - np.divide(counts[1:], counts[0])) * len(samples) * interval_s
    )
    long_s, brief_s = is_long.sum() * interval_s, (is_lost & ~is_long).sum() * interval_s
    return np.array(
        [long_s - long_hidden_s, run_numbers[is_long].nunique(), brief_hidden_s, brief_s]
    )


def observe_recovered_time(segments: list[Segment]) -> np.ndarray:
    """Return the time that one person's isolated blinks leave countable, and their count.

    It is the fixation count around each, over the rate in complete gaze, minus the tracked time.
    """
    fixation_count = tracked_s = blink_count = complete_count = complete_s = 0
    for track in (segment.track for segment in segments if segment.track.blinks is not None):
        spans, midpoints_s = track.tracked_spans, track.fixations.time_s
        inner_spans = spans + np.array([WINDOW_RADIUS_S, -WINDOW_RADIUS_S])
        inner_spans = inner_spans[inner_spans[:, 0] < inner_spans[:, 1]]
        complete_count += np.diff(midpoints_s.searchsorted(inner_spans)).sum()
        complete_s += np.diff(inner_spans).sum()
        for before, after in pairwise(spans):
            is_blink = (abs(track.blinks[:, 0] - before[1]) < track.interval_s).any()
            if is_blink and min(np.ptp(before), np.ptp(after)) > WINDOW_RADIUS_S:
                window_s = before[1] - WINDOW_RADIUS_S, after[0] + WINDOW_RADIUS_S
                fixation_count += np.ptp(midpoints_s.searchsorted(window_s))
                tracked_s, blink_count = tracked_s + 2 * WINDOW_RADIUS_S, blink_count + 1
    return np.array([fixation_count * complete_s / complete_count - tracked_s, blink_count])


def format_ratio(sums_by_person: np.ndarray, rng: np.random.Generator) -> str:
    """Return the ratio of the two columns' sums, with a 95% interval from resampling persons."""
    resampled = rng.choice(sums_by_person, (2000, len(sums_by_person))).sum(axis=1)
    low, high = np.quantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return f"{np.divide(*sums_by_person.sum(axis=0)):.3f} ({low:.3f} to {high:.3f})"


def run_benchmark(data_directory: Path) -> None:
    effects = compute_arithmetic_effects(data_directory).round(3)
    print_table(
        ["Person", "Hard minus easy, mm", "Valid"], effects.reset_index().to_numpy(object).tolist()
    )
    print_table(
        ["Blinks", "Closures", "Blinks in a closure", "Closures found"],
        [[*compare_with_openness(data_directory)]],
    )

    directory = data_directory / "data/maths-test"
    paths = sorted((directory / "gaze").iterdir())
    recordings = [
        build_segments(read_recording(path, ["eyes", "pupils", "blinks"])) for path in paths
    ]
    tracked = [part for part in recordings[1::2] if part[0].recording.samples["valid"].mean() > 0.5]
    print_table(
        [
            "Maths test",
            "Persons",
            "Blinks",
            "Vendor's",
            "Confirmed",
            "Vendor's found",
            "r by person",
        ],
        [
            ["Development", *compare_with_vendor(recordings[::2])],
            ["Held out", *compare_with_vendor(recordings[1::2])],
            ["Held out, mostly tracked", *compare_with_vendor(tracked)],
        ],
    )
    raw = np.concatenate(
        [part[0].recording.samples.filter(like="_pupil").to_numpy().ravel() for part in recordings]
    )
    cleaned = np.concatenate([s.track.pupil.diameter for part in recordings for s in part])
    table = gazescore.dataset(paths, answers=directory / "answers.csv", aois="screen")
    table = table[table["tracked"].notna()]
    print_table(
        ["Pupil, mm", "Minimum", "Maximum", "Present"],
        [
            [
                name,
                *(
                    f"{value:.2f}"
                    for value in (np.nanmin(values), np.nanmax(values), np.isfinite(values).mean())
                ),
            ]
            for name, values in (
                ("Samples as recorded", raw),
                ("Samples after cleaning", cleaned),
                *table[["pupil_mm", "pupil_change_mm"]].items(),
            )
        ],
    )

    rng = np.random.default_rng(1)
    transplanted = np.array([transplant_losses(segments, rng) for segments in recordings])
    observed = np.array([observe_recovered_time(segments) for segments in recordings])
    print_table(
        ["Exposure constant", "Estimate (95% interval)"],
        [
            [
                "Seconds recovered per long loss, transplanted",
                format_ratio(transplanted[:, :2], rng),
            ],
            ["Seconds recovered per blink, as observed", format_ratio(observed, rng)],
            ["Weight of brief losses, transplanted", format_ratio(transplanted[:, 2:], rng)],
        ],
    )


if __name__ == "__main__":
    if reference_directory := get_reference_data_directory(__doc__):
        run_benchmark(reference_directory)
