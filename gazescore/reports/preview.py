"""A study's preview: the screens of each condition, in the order of presentation."""

import functools
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixation.aois import Aoi
from gazescore.reports.aoi_editor import serialize_aois
from gazescore.reports.html import write_html
from hardware_mocks.participant.answer_inputs import draw_answer, list_inputs
from sessions.item_types.item import Item
from sessions.rendering.drawing import encode_png
from sessions.rendering.page import Box, Page
from sessions.rendering.page_sequence import PageSequence
from sessions.rendering.steps import ANSWERED_KINDS, BLANK_PAGE, TIMED_KINDS, Step, list_aoi_pages
from sessions.runtime.live_images import LiveImage, list_live_images
from sessions.runtime.state_machine import TARGET_SCREENS, SessionStateMachine
from sessions.runtime.view_state import ViewState, build_step_view
from sessions.storage.events import ScreenKind, ValidationResult

EXAMPLE_PARTICIPANT = "P001"
_FAULT_SCREENS: tuple[ScreenKind, ...] = ("declined", "failed", "lost", "paused", "quit")
_REPEATED_KINDS = {"fixation_cross", "confidence"}  # the same for each item, and so shown once


@dataclass(frozen=True)
class Layer:
    """A PNG image, and the position of its top left corner in pixels."""

    png: bytes
    size_px: tuple[float, float]
    left: float
    top: float


@dataclass(frozen=True)
class PreviewScreen:
    """`kind` is a value of `SessionStateMachine.screen`. `step` is None between steps."""

    kind: str
    page: Page
    layers: Sequence[Layer]
    step: Step | None = None
    item: Item | None = None
    aoi_pages: Sequence[str] = ()  # the names under which an AOI table refers to it


def write_preview(
    path: Path,
    page_sequences: Mapping[str, PageSequence],
    user_aois: Sequence[tuple[str, Aoi]],
    validation_errors: Sequence[str],
    warnings: Sequence[str],
) -> None:
    """Write the preview. `page_sequences` are by condition, and `user_aois` have their pages."""
    first_sequence = next(iter(page_sequences.values()))
    screens_by_condition = {
        condition: list(_build_screens(page_sequence))
        for condition, page_sequence in page_sequences.items()
    }
    steps = [step for sequence in page_sequences.values() for step in sequence.steps]
    fault_names = list(_FAULT_SCREENS)
    if first_sequence.study.settings.limits.time_up_s:
        fault_names += ["item_time_up"] if any(step.limit_s for step in steps) else []
        fault_names += ["block_time_up"] if any(step.block_limit_s for step in steps) else []
    fault_screens = [
        _build_screen(first_sequence, ViewState(name, name, 0))
        for name in fault_names
        if name in first_sequence.builders
    ]
    image_sizes_px = {  # each distinct image is embedded once
        layer.png: layer.size_px
        for screens in (*screens_by_condition.values(), fault_screens)
        for screen in screens
        for layer in screen.layers
    }
    varying_orders: dict[str, list[str]] = {}
    for name in "blocks", "items", "options":
        if (rule := getattr(first_sequence.study.settings.order, name)) != "fixed":
            varying_orders.setdefault(rule, []).append(name)
    write_html(
        path,
        "preview.html",
        study=first_sequence.study,
        size_px=first_sequence.size_px,
        screens_by_condition=screens_by_condition,
        fault_screens=fault_screens,
        image_sizes_px=image_sizes_px,
        image_indices={png: index for index, png in enumerate(image_sizes_px)},
        is_editing=False,
        drawn_aois=serialize_aois(
            user_aois, (name for step in steps for name in (step.item, step.passage))
        ),
        timed_kinds=TIMED_KINDS,
        target_screens=TARGET_SCREENS,
        varying_orders=varying_orders,
        participant=EXAMPLE_PARTICIPANT,
        validation_errors=validation_errors,
        warnings=warnings,
    )


def _build_screens(sequence: PageSequence) -> Iterator[PreviewScreen]:
    for name in sequence.consent_pages:
        yield _build_screen(sequence, ViewState("consent", name, 0))
    shown_kinds, pages = set[str](), sequence.pages
    items_by_id = {item.id: item for item in sequence.items}
    for view_state, step in _iterate_views(sequence):
        # A page is absent if its layout failed, which is a validation error.
        if view_state.page not in pages or view_state.screen in shown_kinds & _REPEATED_KINDS:
            continue
        shown_kinds.add(view_state.screen)
        screen = _build_screen(sequence, view_state)
        if step:
            has_aois = step.kind in ("reading", "item")
            names = list(filter(None, list_aoi_pages(step, sequence.steps))) if has_aois else []
            screen = replace(screen, step=step, item=items_by_id.get(step.item), aoi_pages=names)
        yield screen


def _build_screen(sequence: PageSequence, view_state: ViewState) -> PreviewScreen:
    """Return the same pixels as `PsychopyWindow` draws for `view_state`."""
    page, images = sequence.builders[view_state.page].page, sequence.images
    sprites = filter(None, map(page.sprites.get, view_state.page_state.sprites))
    parts: list[tuple[Box, bytes]] = [((0, 0, *sequence.size_px), images[view_state.page])]
    parts += [(sprite.box, images[sprite.image]) for sprite in sprites]
    parts += [
        (box, _encode_live_image(image))
        for box, image in list_live_images(view_state, page, sequence.style)
    ]
    layers = [Layer(png, (x1 - x0, y1 - y0), x0, y0) for (x0, y0, x1, y1), png in parts]
    return PreviewScreen(view_state.screen, page, layers)


@functools.lru_cache(maxsize=64)
def _encode_live_image(image: LiveImage) -> bytes:
    return encode_png(image.draw_image())


def _iterate_views(sequence: PageSequence) -> Iterator[tuple[ViewState, Step | None]]:
    """Yield each screen's view and step, from the session's state machine.

    Every tracker check passes, every item is answered correctly, and no page takes any time.
    """
    settings = sequence.study.settings
    navigation = settings.navigation.model_copy(update={"skip": True})
    machine = SessionStateMachine(
        sequence.steps, settings.model_copy(update={"navigation": navigation}), (), run=1, time_s=0
    )
    items_by_id, rng, time_s = {item.id: item for item in sequence.items}, random.Random(1), 0.0
    while not machine.is_over:
        machine.record_onset(time_s)
        screen, step = machine.screen, machine.state.step
        if screen in TARGET_SCREENS:
            yield ViewState(screen, BLANK_PAGE, 0, target=(0.5, 0.5)), None
        elif machine.overlay:
            yield ViewState(screen, screen, 0), None
        else:
            yield build_step_view(machine, items_by_id, time_s), step
        if screen == "calibrating":
            machine.handle_calibration("", time_s)
        elif screen in TARGET_SCREENS:
            machine.handle_validation(ValidationResult(0, 0, ((0.5, 0.5),), ((0, 0),)), time_s)
        elif screen in ANSWERED_KINDS:
            is_valid_item = step.item and not sequence.study.validation_errors
            answer = (
                draw_answer(items_by_id[step.item], True, rng)
                if is_valid_item
                else step.option_order[:1]
            )
            for value, is_text in list_inputs(step, answer, "", rng):
                (machine.handle_text if is_text else machine.handle_action)(value, time_s)
            machine.handle_action("confirm", time_s)
            machine.handle_action("skip", time_s)  # It applies only if that did not.
        else:
            time_s = (
                machine.deadline_s
                if screen == "fixation_cross"
                else max(time_s, machine.continue_from_s)
            )
            machine.handle_action("submit" if screen == "review" else "continue", time_s)
