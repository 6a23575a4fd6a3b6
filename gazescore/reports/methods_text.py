"""A paragraph for a paper's Methods section. What the data do not say is left in brackets."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd

from fixation.measures.quality import MIN_TRACKED_SHARE
from sessions.datasets.fixation_pipeline import DEFAULT_METHOD
from sessions.datasets.quality import find_item_faults
from sessions.datasets.recording_setups import RecordingSetup

_MAX_RATE_RATIO = 1.1  # of rates that count as the same


def format_methods_text(dataset: pd.DataFrame) -> str:
    """Return the paragraph, from the columns and `attrs` that `gazescore.dataset` returns."""
    attrs, persons = dataset.attrs, set(dataset["person"])
    setups = [
        RecordingSetup(**json.loads(text))
        for person, text in attrs.get("recording_setups", {}).items()
        if person in persons
    ]
    rows = dataset.reindex(columns=[
        "person", "tracked", "lost", "rate_hz", "noise_deg", "accuracy_deg", "alignment",
        "alignment_error_deg",
    ])  # fmt: skip
    rows.attrs = {}  # pandas would copy them for each group
    rows = rows.assign(fault=find_item_faults(dataset))
    rows = rows[rows["tracked"].notna() | (rows["fault"] != "")]
    sentences = [
        *_describe_apparatus(rows, setups),
        *_describe_calibration(rows, setups),
        *_describe_analysis(rows, attrs.get("detection")),
        *_describe_exclusions(rows, attrs),
    ]
    return " ".join(sentences)


def _describe_apparatus(rows: pd.DataFrame, setups: Sequence[RecordingSetup]) -> Iterable[str]:
    if count := sum(setup.is_rehearsal for setup in setups):
        yield f"[Of these sessions, {count} were rehearsals or simulations, not a person's gaze.]"
    devices = _list_values(map(_format_device, setups), "[make and model] eye tracker")
    rates_hz = rows.groupby("person")["rate_hz"].median().dropna()
    rate = f"{rates_hz.median():.0f}" if len(rates_hz) else "[rate]"
    if rates_hz.max() > _MAX_RATE_RATIO * rates_hz.min():
        rate = f"{rates_hz.min():.0f} to {rates_hz.max():.0f}"
    participants = _format_count(rows["person"].nunique(), "participant")
    yield f"The gaze of {participants} was recorded ({devices}) at a measured rate of {rate} Hz."
    resolutions = _list_values(
        (s.screen_px and "{} \u00d7 {} pixels".format(*s.screen_px) for s in setups), "[resolution]"
    )
    geometries = _list_values(map(_format_geometry, setups), "[size and distance]")
    yield f"The screen had {resolutions} and measured {geometries}."


def _format_device(setup: RecordingSetup) -> str:
    if setup.nominal_rate_hz:
        return f"{setup.device} eye tracker, {setup.nominal_rate_hz} Hz"
    return f"{setup.device} [model] eye tracker" if setup.device else "[make and model] eye tracker"


def _format_geometry(setup: RecordingSetup) -> str:
    angles = "{:.0f}° \u00d7 {:.0f}°".format(*setup.screen_deg)
    if setup.screen_cm is None:
        return f"[size and distance; the analysis took it to span {angles}]"
    return "{:g} \u00d7 {:g} cm at a nominal distance of {:g} cm".format(*setup.screen_cm)


def _describe_calibration(rows: pd.DataFrame, setups: Sequence[RecordingSetup]) -> Iterable[str]:
    if procedures := [setup for setup in setups if setup.validation_points]:
        points = _list_values((setup.calibration_points for setup in procedures), "[number]")
        targets = _list_values((setup.validation_points for setup in procedures), "")
        limit = _list_values((f"{setup.max_error_deg:g}°" for setup in procedures), "")
        yield (
            f"Each calibration had {points} points and was validated on {targets} targets, with a "
            f"limit of {limit} for the mean error."
        )
        if any(setup.drift_check_every for setup in procedures):
            interval = _list_values((setup.drift_check_every for setup in procedures), "")
            yield f"The number of items between drift checks was {interval}."
    else:
        yield "[Describe the calibration and its accuracy; gazescore does not read them here.]"
    by_person = rows.groupby("person")
    if accuracy := _summarize_values(by_person["accuracy_deg"].mean(), "{:.2f}°"):
        yield f"Across participants, the error at validation was {accuracy}."
    precisions_deg = pd.Series([setup.precision_deg for setup in setups], dtype=float)
    if precision := _summarize_values(precisions_deg, "{:.2f}°"):
        yield f"Precision at validation, as the RMS of successive samples, was {precision}."
    if noise := _summarize_values(by_person["noise_deg"].median(), "{:.2f}°"):
        yield f"During fixations on the items, the RMS of successive samples was {noise}."
    if loss := _summarize_values(by_person["lost"].mean(), "{:.1%}"):
        yield f"Data loss, as the share of an item's time without a valid sample, was {loss}."


def _describe_analysis(rows: pd.DataFrame, options: Mapping[str, Any] | None) -> Iterable[str]:
    if options is None:
        yield "[Describe the detection of fixations.]"
    else:
        yield f"Data were processed with gazescore {version('gazescore')}."
        yield from _describe_detector(options["method"], options["min_saccade_deg"])
    statuses = rows.dropna(subset="alignment").groupby("alignment")["person"]
    if not {"corrected", "unreliable"} & set(statuses.groups):
        yield "Gaze positions were analyzed as recorded."
        return
    counts = statuses.nunique()
    yield (
        "Systematic errors of position were estimated for each participant, and were corrected "
        f"where held-out data confirmed the correction: on some or all items for "
        f"{_format_count(counts.get('corrected', 0), 'participant')}."
    )
    usable = rows[rows["alignment"] != "unreliable"].groupby("person")["alignment_error_deg"]
    if error := _summarize_values(usable.mean(), "{:.2f}°"):
        yield f"The remaining error, which is never estimated as under 0.5°, was {error}."


def _describe_detector(method: str | Mapping[str, float], merge_deg: float | None) -> Iterable[str]:
    if method == DEFAULT_METHOD:
        from fixation.detection.merging import DEFAULT_MIN_SACCADE_DEG  # imports Numba

        merge_deg = DEFAULT_MIN_SACCADE_DEG if merge_deg is None else merge_deg
        yield (
            "Fixations were detected as intervals of low position variance, relative to each "
            "recording's own noise."
        )
    elif isinstance(method, str):
        yield "Fixations were those that the tracker's software detected."
    else:
        yield (
            "A fixation began when gaze stayed within {start_deg:g}° for {start_s:g} s, and ended "
            "after {leave_s:g} s beyond {keep_deg:g}°; losses of up to {bridge_s:g} s were bridged."
        ).format(**method)
    if merge_deg:
        yield f"Fixations less than {merge_deg:g}° and at most 0.1 s apart were merged."


def _describe_exclusions(rows: pd.DataFrame, attrs: Mapping[Any, Any]) -> Iterable[str]:
    faults = rows["fault"].value_counts()
    reasons = {
        f"under {MIN_TRACKED_SHARE:.0%} of the time was tracked": faults.get("gaze lost", 0),
        "the session was interrupted": faults.get("interrupted", 0),
        "the recording was missing or unreadable": faults.filter(regex="^file |^no rec").sum(),
        "no AOIs were defined": faults.get("no AOIs", 0),
    }
    if attrs.get("detection", {}).get("alignment") == "none":
        reasons["a validation or drift check had failed"] = faults.get("check failed", 0)
    total = f"{len(rows):,} item presentations"
    if parts := [f"{count:,} because {reason}" for reason, count in reasons.items() if count]:
        yield f"Of {total}, gaze measures are missing for {', and for '.join(parts)}."
    else:
        yield f"None of the {total} was left out for loss of data."
    if count := faults.get("positions unreliable", 0):
        yield f"For {count:,}, positions were unreliable, so they have no measures per AOI."
    exclusions = attrs.get("exclusions", {})
    nouns = {"persons": "further participant", "responses": "single response"}
    if parts := [_format_count(n, nouns[name]) for name, n in exclusions.items() if n]:
        yield f"We excluded {' and '.join(parts)} [give the reasons in the table of corrections]."
    if count := len(attrs.get("unreadable_sessions", ())):
        yield f"The data of {_format_count(count, 'further participant')} could not be read."


def _summarize_values(values: pd.Series, pattern: str) -> str:
    """Return the mean, SD and range of `values`, or the empty string if all are missing."""
    if (values := values.dropna().astype(float)).empty:
        return ""
    mean, sd, low, high = map(pattern.format, values.agg(["mean", "std", "min", "max"]))
    return f"{mean} on average (SD {sd}, range {low} to {high})" if len(values) > 1 else mean


def _list_values(values: Iterable[object], placeholder: str) -> str:
    """Return the one value that all persons have, or else each value with its count of them."""
    counts = Counter(placeholder if value is None else str(value) for value in values)
    if len(counts) < 2:
        return next(iter(counts), placeholder)
    return " or ".join(f"{value} (n = {count})" for value, count in counts.most_common())


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
