import json

import pytest

from sessions.storage import event_schema, events, schema
from tests.helpers.session_driver import ACCURATE_RESULT
from tests.released.fixture_files import extract_archive

ACCURACY_JSON = (
    '"accuracy_deg": 0.5, "precision_deg": 0.3, "targets": [[0.5, 0.5]], "offsets": [[0.0, 0.0]]'
)
# The events that the released sessions lack, with their names and further keys in format 1.
OTHER_EVENTS = [
    (events.OptionSelected(1.5, "B", 3, is_change=True), '"change", {}, "option": "B", "place": 3'),
    (events.AnswerConfirmed(1.5, "B"), '"confirm", {}, "option": "B"'),
    (events.PageLeft(1.5, "skip", 2), '"skip", {}, "to": 2'),
    (events.TimedOut(1.5, "block", 4), '"timeout", {}, "to": 4, "limit": "block"'),
    (events.Paused(1.5, "focus"), '"pause", {}, "cause": "focus"'),
    (events.TrackerStatusChanged(1.5, is_streaming=False), '"note", {}, "tracker": "lost"'),
    (events.TrackerStatusChanged(1.5, is_streaming=True), '"note", {}, "tracker": "back"'),
    (events.CalibrationFinished(1.5, "x"), '"calibration", {}, "passed": false, "problem": "x"'),
    (
        events.AccuracyMeasured(1.5, "drift", False, ACCURATE_RESULT),
        '"drift", {}, "passed": false, ' + ACCURACY_JSON,
    ),
    (events.CheckOverridden(1.5, "lost"), '"override", {}, "screen": "lost"'),
    (events.RecalibrationRequested(1.5), '"recalibrate", {}'),
]


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return extract_archive("study", tmp_path_factory.mktemp("released")) / "data"


def remove_added_keys(value, released):
    """Return the JSON `value` with only the keys that `released` has, at any depth."""
    if isinstance(released, dict):
        return {key: remove_added_keys(value[key], entry) for key, entry in released.items()}
    if isinstance(released, list):
        return [remove_added_keys(*pair) for pair in zip(value, released, strict=True)]
    return value


def test_released_manifest_keeps_all_values(data_directory):
    content = (data_directory / "P001/session.json").read_bytes()
    released = json.loads(content) | {"format_version": schema.FORMAT_VERSION}
    manifest = schema.decode_manifest(content)
    assert remove_added_keys(json.loads(schema.encode_manifest(manifest)), released) == released
    assert manifest.settings.limits.time_up_s == 0, "format 1 has no page for it"


def test_released_pages_keep_all_values(data_directory):
    content = (data_directory / "P001/pages.json").read_bytes()
    encoded = schema.encode_pages(schema.decode_pages(content))
    assert remove_added_keys(json.loads(encoded), json.loads(content)) == json.loads(content)


@pytest.mark.parametrize("person", ["P001", "P002", "P003"])
def test_released_events_round_trip(data_directory, person):
    paths = (data_directory / person).glob("events*.jsonl")
    lines = [line for path in paths for line in path.read_text().splitlines()]
    decoded_events = [event_schema.decode_event(json.loads(line)) for line in lines]
    assert lines
    assert [json.dumps(event_schema.encode_event(event)) for event in decoded_events] == lines


@pytest.mark.parametrize(
    ("event", "template"), OTHER_EVENTS, ids=[type(event).__name__ for event, _ in OTHER_EVENTS]
)
def test_event_has_its_format_1_line(event, template):
    expected_line = '{"event": ' + template.format('"time_s": 1.5, "step": 0') + "}"
    assert json.dumps(event_schema.encode_event(event)) == expected_line
    assert event_schema.decode_event(json.loads(expected_line)) == event
