"""The status line that the operator sees while a session runs."""

from collections.abc import Sequence

from sessions.item_types.item import Item
from sessions.rendering.steps import Step
from sessions.runtime.controller import SessionController
from sessions.storage.events import ScreenKind
from sessions.study.counterbalancing import number_items

_STAGE_DESCRIPTIONS: dict[ScreenKind, str] = {
    "position": "Positioning: Space starts the calibration",
    "calibrating": "Calibrating",
    "validating": "Validating",
    "drift": "Drift check",
    "passed": "Validation passed: Space goes on, F5 calibrates again",
    "failed": "CHECK FAILED: F5 calibrates again, F8 goes on anyway",
    "lost": "TRACKER LOST: waiting for it; F8 goes on without it",
    "paused": "PAUSED: click the test's window, then press Space",
    "quit": "End the session? Y ends it, N returns",
    "question": "Questionnaire",
    "fixation_cross": "Fixation cross",
    "item_time_up": "Time is up",
    "block_time_up": "Time is up",
}


def format_operator_status(controller: SessionController, tracker_status: str) -> tuple[str, str]:
    """Return the session's stage, and details that include `tracker_status`.

    This may be called from another thread while the session advances.
    """
    machine, devices = controller.state_machine, controller.devices
    screen, step, result = machine.screen, machine.state.step, machine.validation_result
    stage = _STAGE_DESCRIPTIONS.get(screen, screen.capitalize())
    if screen == step.kind == "item":  # the step may have changed since the screen was read
        stage = _describe_item(controller.stored_session.manifest.items, step)
    details = [tracker_status]
    if screen == "failed" and machine.failure_reason:
        details.insert(0, machine.failure_reason)
    if result and result.accuracy_deg is not None:
        details.append(f"accuracy {result.accuracy_deg:.2f} deg")
    serial_devices = [pair[0] for pair in (devices.response_box, devices.trigger) if pair]
    details += [f"LOST {device.name}" for device in serial_devices if not device.connected]
    return stage, ", ".join(details)


def _describe_item(items: Sequence[Item], step: Step) -> str:
    """Return the item's id, with the number that the participant sees."""
    numbers = number_items([item for item in items if item.is_practice == step.is_practice])
    if step.item not in numbers:
        return f"Unscored item ({step.item})"
    kind = "Practice" if step.is_practice else "Item"
    return f"{kind} {numbers[step.item]} of {len(numbers)} ({step.item})"
