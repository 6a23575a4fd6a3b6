"""Find when each item was shown from a recording's markers, which include other messages."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import find_similar_ids, normalize_item_id

Role = Literal["item", "end", "start", "event", "unknown"]
_MAX_PULSE_S = 0.25  # a marker this brief says when an item begins, and not how long it lasts
_END_WORDS = (
    "stop.*|end(ed)?|end(trial|item)|(trial|item)end|off|offset|finish.*|done|blank|fix|fixation|"
    "cross|iti|isi|feedback|break|pause|rest|instr.*|calib.*|drift.*|timeout|result"
)
_START_WORDS = "start.*|begin.*|onset"
_NEUTRAL_WORDS = "trial|item|question|stim.*|page|screen|block|task|test|exp.*|recording|of|check"
_EVENT_WORDS = (
    "key.*|press.*|click.*|mouse.*|button.*|resp|respon.*|answer.*|choice|chose.*|select.*|"
    "change.*|scroll.*|hover.*|touch.*|blink.*|sync.*|var|space|enter|return|left|right"
)


@dataclass(frozen=True)
class _MarkerSpan:
    """The samples from `start` up to `stop`, which have the same marker.

    `template` is its text without an item's id and without digits.
    """

    text: str
    start: int
    stop: int
    is_held: bool
    role: Role
    template: str


def remove_trial_prefix(text: str) -> str:
    """Return the id in a marker such as "TRIALID q1", and any other marker unchanged."""
    return re.sub(r"^TRIALID\b[\s:=]*(?=\S)", "", text)


def find_marker_intervals(
    markers: pd.DataFrame,
    elapsed_s: np.ndarray,
    item_ids: Collection[str],
    end_markers: Collection[str],
) -> list[tuple[str, int, int]]:
    """Return each showing's marker, its first sample's index, and the index after its last.

    Args:
        markers: a recording's events with `text`.
        elapsed_s: the time since the recording began, at each sample and after the last.
        item_ids: the known items. Without any, each marker with no other role is an item.
        end_markers: the markers that end an item. Without any, their wording decides.
    """
    texts = list(map(remove_trial_prefix, markers["text"]))
    roles = _assign_roles(set(texts), item_ids, end_markers)
    runs = [
        _MarkerSpan(
            text, start, stop, elapsed_s[stop] - elapsed_s[start] >= _MAX_PULSE_S, *roles[text]
        )
        for text, start, stop in zip(
            texts, markers["start_index"], markers["stop_index"], strict=True
        )
    ]
    item_indices = [index for index, run in enumerate(runs) if run.role == "item"]
    end_counts = Counter(run.template for run in runs if run.role == "end")
    regular_ends = {text for text, count in end_counts.items() if 2 * count > len(item_indices)}
    # An unknown held marker is another page, unless most items have one: then it may be an event.
    spans = list(pairwise([*item_indices, len(runs)]))
    has_unknown = [any(run.role == "unknown" for run in runs[start:stop]) for start, stop in spans]
    allows_pages = sum(has_unknown) <= max(1, len(spans) / 2)
    intervals: list[tuple[str, int, int]] = []
    for first, following in spans:
        item = runs[first]
        next_onset = runs[following].start if following < len(runs) else len(elapsed_s) - 1
        stop = _find_stop(
            item, runs[first + 1 : following], next_onset, elapsed_s, regular_ends, allows_pages
        )
        if intervals and intervals[-1][::2] == (item.text, item.start):  # set again after an event
            intervals[-1] = item.text, intervals[-1][1], stop
        elif stop > item.start:
            intervals.append((item.text, item.start, stop))
    return intervals


def _find_stop(
    item: _MarkerSpan,
    messages: Sequence[_MarkerSpan],
    next_onset: int,
    elapsed_s: np.ndarray,
    regular_ends: set[str],
    allows_pages: bool,
) -> int:
    """Return the index at which `item` ends, given the `messages` before the next item's onset."""
    if item.is_held and item.stop < (messages[0].start if messages else next_onset):
        return item.stop
    end = next((run for run in messages if run.role == "end"), None)
    has_regular_end = end is not None and end.template in regular_ends
    for run in messages:
        is_at_onset = elapsed_s[run.start] - elapsed_s[item.start] < _MAX_PULSE_S
        if run is end:
            return run.start
        if run.role == "event" or has_regular_end or (is_at_onset and not run.is_held):
            continue
        if run.role == "start" or (run.is_held and allows_pages):
            return run.start
        raise GazescoreError(
            f'the marker "{run.text}" after {item.text} may end that item or be an event during '
            f"it; add {format_argument('end_markers', [run.text])}, or "
            f"{format_argument('end_markers', ['none'])} if only the next item ends it",
            parameter="end_markers",
            value=run.text,
        )
    return next_onset


def _assign_roles(
    texts: set[str], item_ids: Collection[str], end_markers: Collection[str]
) -> dict[str, tuple[Role, str]]:
    """Return each marker's role and template."""
    item_keys = set(map(normalize_item_id, item_ids))
    similar_ids = {text for text in find_similar_ids(texts, item_ids) if not text.isdecimal()}
    alternatives = "|".join(map(re.escape, sorted(item_keys, key=len, reverse=True))) or "$^"
    id_pattern = re.compile(
        rf"(?<![a-z])(?:{alternatives}|[a-z](?=\d))(?![a-z])|\d+", re.IGNORECASE
    )

    def get_template(text: str) -> str:
        return text if text.isdecimal() else id_pattern.sub(" ", text)

    end_templates = {normalize_item_id(get_template(text)) for text in end_markers}

    def get_role(text: str) -> Role:
        if normalize_item_id(text) in item_keys:
            return "item"
        if normalize_item_id(get_template(text)) in end_templates:
            return "end"
        if text in similar_ids:
            return "item"
        if (role := _classify_words(get_template(text))) == "unknown" and not item_ids:
            return "item"
        return "event" if end_markers else role

    return {text: (get_role(text), get_template(text)) for text in texts}


def _classify_words(text: str) -> Role:
    """Return the role that the wording makes clear: "trial_end" has one, and "audio_end" none."""
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]
    words = [word for word in words if not re.fullmatch(_NEUTRAL_WORDS, word)]
    has_end_word = any(re.fullmatch(_END_WORDS, word) for word in words)
    if words and all(re.fullmatch(f"{_END_WORDS}|{_START_WORDS}", word) for word in words):
        return "end" if has_end_word else "start"
    is_event = any(re.fullmatch(_EVENT_WORDS, word) for word in words)
    return "event" if is_event and not has_end_word else "unknown"
