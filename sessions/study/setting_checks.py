"""Validate a study's settings against each other and against its items."""

from collections.abc import Iterable, Iterator, Sequence

from acquisition.gazepoint.connection import parse_address
from gazescore_core.dataset_schema import is_dataset_column
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import find_identifier, normalize_identifier
from gazescore_core.tables.delimited import normalize_header
from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES
from sessions.study.settings import Settings, create_setting_error

REHEARSAL_TRACKERS = ("mock", "mouse")


def validate_settings(
    settings: Settings, items: Sequence[Item], questions: Sequence[Item]
) -> Iterator[GazescoreError]:
    """Yield the errors of `settings` for a study of `items` and a questionnaire of `questions`."""
    yield from _validate_references(settings, items)
    yield from _validate_block_orders(settings, items)
    yield from _validate_added_columns(settings, questions)
    yield from _validate_hardware(settings, [*items, *questions])
    if (settings.breaks.min_s or 0) > (settings.breaks.max_s or float("inf")):
        reason = "breaks.min_s is more than breaks.max_s; swap them"
        yield create_setting_error(reason, "breaks.min_s", settings.breaks.min_s)


def _validate_references(settings: Settings, items: Sequence[Item]) -> Iterator[GazescoreError]:
    """Yield the errors in the settings of named passages, blocks and item types."""
    blocks = {item.block for item in items}
    references: list[tuple[str, Iterable[str], Iterable[str]]] = [
        ("passages", settings.passages, {item.passage for item in items} - {""}),
        ("limits.blocks", settings.limits.blocks, blocks),
        ("blocks", settings.blocks, blocks),
    ]
    for section, names, known_names in references:
        for name in names:
            if find_identifier(name, known_names) is None:
                reason = f"{section}.{name} is not in the item sheet; correct its name"
                yield create_setting_error(reason, section, name)
    for name in settings.texts.prompts.keys() - ITEM_TYPES:
        reason = f"texts.prompts.{name} is not one of the types {', '.join(ITEM_TYPES)}"
        yield create_setting_error(reason, "texts.prompts", name)
    for name, passage in settings.passages.items():
        if not (passage.read_first or passage.beside_items):
            reason = f"passages.{name} would never be shown; set read_first = true"
            yield create_setting_error(reason, f"passages.{name}.read_first", False)


def _validate_block_orders(settings: Settings, items: Sequence[Item]) -> Iterator[GazescoreError]:
    for condition, names in settings.order.conditions.items():
        keys = "", normalize_identifier(condition)
        blocks = dict.fromkeys(
            item.block
            for item in items
            if not item.is_practice and normalize_identifier(item.condition) in keys
        )
        if sorted(map(normalize_identifier, names)) != sorted(map(normalize_identifier, blocks)):
            parameter = f"order.conditions.{condition}"
            expected = ", ".join(f'"{block}"' for block in blocks)
            reason = f"{parameter} must list each of its blocks once: {expected}"
            yield create_setting_error(reason, parameter, names)


def _validate_added_columns(
    settings: Settings, questions: Sequence[Item]
) -> Iterator[GazescoreError]:
    """Require that item columns and questions do not take the name of a dataset's column."""
    item_columns = [normalize_header(name) for name in settings.dataset.item_columns]
    for name in filter(is_dataset_column, item_columns):
        reason = f'dataset.item_columns has "{name}", which the dataset has already; remove it'
        yield create_setting_error(reason, "dataset.item_columns", name)
    ids_by_column: dict[str, str] = {}
    for question in questions:
        name = normalize_header(question.id)
        other_id = ids_by_column.setdefault(name, question.id)
        if normalize_identifier(other_id) != normalize_identifier(question.id):
            reason = (
                f'item "{question.id}" and "{other_id}" both give the column {name}; rename one'
            )
            yield question.create_error(reason, "item", question.id)
        if is_dataset_column(name) or name in item_columns:
            reason = f'item "{question.id}" names a column that the dataset has; use another id'
            yield question.create_error(reason, "item", question.id)


def _validate_hardware(settings: Settings, items: Sequence[Item]) -> Iterator[GazescoreError]:
    monitor = settings.monitor
    if (monitor.width_px is None) != (monitor.height_px is None):
        reason = "give both monitor.width_px and monitor.height_px, or neither"
        yield create_setting_error(reason, "monitor")
    if monitor.width_px and monitor.height_px:
        pixel_aspect = monitor.width_cm / monitor.height_cm / (monitor.width_px / monitor.height_px)
        if not 0.7 < pixel_aspect < 1.43:
            reason = "the monitor's centimeters and pixels have different shapes; measure it again"
            yield create_setting_error(reason, "monitor")
    if box := settings.response_box:
        buttons = list(
            filter(None, (box.confirm_button, box.back_button, box.skip_button, box.mark_button))
        )
        label_count = len(settings.confidence.labels) if settings.confidence else 0
        max_option_count = max(label_count, *(len(item.options) for item in items))
        if max(buttons) > (button_count := len(box.buttons) if box.kind == "byte" else 8):
            reason = f"this kind of response_box has only the buttons 1 to {button_count}"
            yield create_setting_error(reason, "response_box", max(buttons))
        if min(buttons) <= max_option_count or len(set(buttons)) < len(buttons):
            reason = (
                f"response_box buttons 1 to {max_option_count} choose options; give each other "
                "action a separate button"
            )
            yield create_setting_error(reason, "response_box", buttons)
    try:
        if settings.tracker.address not in REHEARSAL_TRACKERS:
            parse_address(settings.tracker.address)
    except GazescoreError as error:
        yield create_setting_error(error.reason, "tracker.address", settings.tracker.address)
