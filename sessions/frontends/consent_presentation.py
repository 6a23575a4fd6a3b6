"""Show a study's consent form in the window, before any session or log exists."""

import io
import time

from PIL import Image

from acquisition.serial_devices.response_box import ResponseBox
from gazescore_core.errors import GazescoreError
from sessions.frontends.psychopy_window import POLL_INTERVAL_S, PsychopyWindow
from sessions.rendering.page_set import PageSet
from sessions.runtime.consent import ConsentForm
from sessions.runtime.controller import read_box_actions
from sessions.runtime.view_state import find_button
from sessions.study.loader import Study
from sessions.study.settings import ResponseBoxSettings


class ConsentWithheldError(Exception):
    """The participant declined, or the operator ended the form."""


def require_consent(
    study: Study,
    window: PsychopyWindow,
    size_px: tuple[int, int],
    response_box: tuple[ResponseBox, ResponseBoxSettings] | None,
) -> None:
    """Return if the study has no form or the participant agrees, and otherwise raise."""
    page_set = PageSet(study, size_px)
    if page_set.validation_errors:
        raise GazescoreError.combine(page_set.validation_errors)
    if not page_set.consent_pages:
        return
    form, drawn, input_queue = ConsentForm(page_set.consent_pages), None, window.input_queue
    while not form.is_over:
        view_state = form.get_view_state()
        page = page_set.pages[view_state.page]
        if view_state != drawn or input_queue.needs_redraw:
            window.load_page(
                page, view_state.page, lambda name: Image.open(io.BytesIO(page_set.images[name]))
            )
            input_queue.needs_redraw, drawn = False, view_state
            form.record_onset(window.draw_view(view_state, page, page_set.style))
        input_events, complete_until_s = input_queue.poll()
        for event in input_events:
            if event.kind == "click":
                form.handle_action(find_button(page, *event.position_px) or "", event.time_s)
            elif event.kind == "action":
                form.handle_action(event.value, event.time_s)
        for action, time_s in read_box_actions(*response_box) if response_box else ():
            form.handle_button(action, time_s)
        form.advance_time(complete_until_s)
        time.sleep(POLL_INTERVAL_S)
    if not form.has_agreed:
        raise ConsentWithheldError
    window.flip()
