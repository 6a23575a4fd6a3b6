"""Run a session in a PsychoPy window: draw its view states, and pass the input to it."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from acquisition.clock_alignment import Clock
from acquisition.gazepoint.calibration import Point
from acquisition.gazepoint.client import Gazepoint
from sessions.frontends.consent_presentation import require_consent
from sessions.frontends.monitors import Rectangle
from sessions.frontends.psychopy_window import POLL_INTERVAL_S, PsychopyWindow
from sessions.rendering.page import Page
from sessions.rendering.page_style import create_page_style
from sessions.runtime import launcher
from sessions.runtime.controller import SessionController
from sessions.runtime.view_state import ViewState
from sessions.study.loader import Study

Observer = Callable[[ViewState, Page, Point], None]  # the point is the mouse, in screen fractions

logger = logging.getLogger(__name__)


@contextmanager
def open_presentation(
    plan: launcher.RunPlan, address: str, area: Rectangle, clock: Clock, is_interactive: bool
) -> Iterator[tuple[SessionController, PsychopyWindow]]:
    """Open the serial devices, the window and then the session, so that a failure uses no id.

    A new session needs consent, if its study asks for it: otherwise ConsentWithheldError is raised.
    On a normal exit the window closes first, so that the operator can free disk space.
    """
    settings = plan.settings
    with ExitStack() as stack:
        response_box = trigger = None
        if box_settings := settings.response_box:
            box = stack.enter_context(launcher.create_response_box(box_settings, clock))
            response_box = box, box_settings
        if trigger_settings := settings.triggers:
            output = stack.enter_context(launcher.create_trigger(trigger_settings, clock))
            trigger = output, trigger_settings.codes
        window_stack = stack.enter_context(ExitStack())
        window = window_stack.enter_context(PsychopyWindow(settings.monitor.number, area, clock))
        if isinstance(plan.source, Study):
            require_consent(plan.source, window, area[2:], response_box)
        controller = stack.enter_context(
            launcher.open_session(
                plan.prepare_directory(area[2:]),
                lambda log_path: Gazepoint(address, log_path, clock=clock),
                response_box,
                trigger,
                launcher.REHEARSAL_TARGET_S if plan.rehearsal else None,
            )
        )
        logger.info("In the test's window, Esc ends the session and F5 calibrates again.")
        yield controller, window
        window_stack.close()
        launcher.wait_for_disk_space(controller, is_interactive)


def present_session(
    controller: SessionController, window: PsychopyWindow, observer: Observer | None = None
) -> None:
    """Run a session to its end. A static page is not redrawn, so input is read every 1 ms."""
    session, input_queue = controller.stored_session, window.input_queue
    width_px, height_px = session.manifest.size_px
    # Only typed text needs the study's fonts, and a missing one must not stop a resumed session.
    manifest = session.manifest
    style = create_page_style(session.directory.parents[1], manifest.settings, manifest.size_px, [])
    drawn: ViewState | None = None
    while not controller.state_machine.is_over:
        view_state = controller.get_view_state()
        page = session.pages[view_state.page]
        if drawn is None or view_state.screen_number != drawn.screen_number:
            window.load_page(page, view_state.page, session.read_image)
            controller.flush_events()
        if view_state != drawn or input_queue.needs_redraw:
            input_queue.needs_redraw, drawn = False, view_state
            controller.record_onset(view_state, window.draw_view(view_state, page, style))
        input_events, complete_until_s = input_queue.poll()
        for event in input_events:
            controller.handle_focus(event.kind != "blur", event.time_s)
            if event.kind == "click":
                controller.handle_click(*event.position_px, event.time_s)
            elif event.kind == "action":
                controller.handle_action(event.value, event.time_s)
            elif event.kind == "text":
                controller.handle_text(event.value, event.time_s)
        controller.poll_devices(complete_until_s)
        if observer is not None:
            x_px, y_px = input_queue.pointer_px
            observer(view_state, page, (x_px / width_px, y_px / height_px))
        time.sleep(POLL_INTERVAL_S)
