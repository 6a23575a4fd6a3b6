"""The lines of events.jsonl, in session formats 1 and 2.

Users' sessions have these names and keys, so they must never change. Format 2 added the events
`type`, `mark`, `review`, `open` and `submit`, and the key `keeps_draft`.
"""

from collections.abc import Mapping
from typing import Any

from sessions.storage import events


def encode_event(event: events.Event) -> dict[str, object]:
    """Return the JSON object of one line of events.jsonl."""
    name, fields = _encode_event_fields(event)
    entry = {"event": name, "time_s": event.time_s, "step": event.step_index, **fields}
    return entry | {"item": event.item} if event.item else entry


def get_event_name(event: events.Event) -> str:
    """Return the event's stored name, which also names its gaze marker and its trigger code."""
    return _encode_event_fields(event)[0]


def _encode_event_fields(event: events.Event) -> tuple[str, dict[str, object]]:
    match event:
        case events.Heartbeat():
            return "alive", {}
        case events.RunStarted():
            return "start", {"run": event.run}
        case events.PageShown():
            return "onset", {"page": event.page} | (
                {"keeps_draft": True} if event.keeps_draft else {}
            )
        case events.TextEdited():
            return "type", {"text": event.text}
        case events.ItemMarked():
            return "mark", {"marked": event.is_marked}
        case events.OptionSelected():
            name = "change" if event.is_change else "choice"
            return name, {"option": event.option, "place": event.option_number}
        case events.AnswerConfirmed() if event.next_step_index is None:
            return "confirm", {"option": event.answer}
        case events.AnswerConfirmed():
            return "confirm", {"to": event.next_step_index, "option": event.answer}
        case events.PageLeft():
            return event.action, {"to": event.next_step_index}
        case events.TimedOut():
            return "timeout", {"to": event.next_step_index, "limit": event.limit}
        case events.Paused():
            return "pause", {"cause": event.cause}
        case events.TrackerStatusChanged():
            return "note", {"tracker": "back" if event.is_streaming else "lost"}
        case events.CalibrationFinished():
            reason = event.failure_reason
            return "calibration", {"passed": not reason, "problem": reason}
        case events.AccuracyMeasured():
            return event.kind, {
                "passed": event.has_passed,
                "accuracy_deg": event.result.accuracy_deg,
                "precision_deg": event.result.precision_deg,
                "targets": event.result.targets,
                "offsets": event.result.offsets,
            }
        case events.CheckOverridden():
            return "override", {"screen": event.screen}
        case events.RecalibrationRequested():
            return "recalibrate", {}
        case events.SessionQuit():
            return "quit", {}
        case events.SessionFinished():
            return "finish", {}
    raise TypeError(f"a session cannot store {type(event).__name__}")


def decode_event(entry: Mapping[str, Any]) -> events.Event:
    """Return the event of one line of events.jsonl.

    Raise LookupError or TypeError if a key that determines the session's state is missing or
    malformed. Keys that are only informative may be absent.
    """
    name, time_s = entry["event"], entry["time_s"]
    context = {"step_index": entry["step"], "item": entry.get("item", "")}
    match name:
        case "alive":
            return events.Heartbeat(time_s, **context)
        case "onset":
            keeps_draft = entry.get("keeps_draft", False)
            return events.PageShown(time_s, entry.get("page", ""), keeps_draft, **context)
        case "type":
            return events.TextEdited(time_s, entry["text"], **context)
        case "mark":
            return events.ItemMarked(time_s, entry["marked"], **context)
        case "choice" | "change":
            option, number = entry["option"], entry["place"]
            return events.OptionSelected(time_s, option, number, name == "change", **context)
        case "confirm":
            return events.AnswerConfirmed(time_s, entry["option"], entry.get("to"), **context)
        case "continue" | "skip" | "back" | "review" | "open" | "submit":
            return events.PageLeft(time_s, name, entry["to"], **context)
        case "timeout":
            return events.TimedOut(time_s, entry.get("limit", "page"), entry["to"], **context)
        case "start":
            return events.RunStarted(time_s, entry["run"], **context)
        case "pause":
            return events.Paused(time_s, entry.get("cause", "operator"), **context)
        case "note":
            return events.TrackerStatusChanged(time_s, entry.get("tracker") == "back", **context)
        case "calibration":
            return events.CalibrationFinished(time_s, entry.get("problem", ""), **context)
        case "validation" | "drift":
            result = events.ValidationResult(
                entry["accuracy_deg"] if name == "validation" else entry.get("accuracy_deg"),
                entry.get("precision_deg"),
                tuple(map(tuple, entry.get("targets", ()))),
                tuple(tuple(offset) if offset else None for offset in entry.get("offsets", ())),
            )
            return events.AccuracyMeasured(time_s, name, entry["passed"], result, **context)
        case "override":
            return events.CheckOverridden(time_s, entry.get("screen", "failed"), **context)
        case "recalibrate":
            return events.RecalibrationRequested(time_s, **context)
        case "quit":
            return events.SessionQuit(time_s, **context)
        case "finish":
            return events.SessionFinished(time_s, **context)
    # An event with an unknown name shows only that the session was still running.
    return events.Heartbeat(time_s, **context)
