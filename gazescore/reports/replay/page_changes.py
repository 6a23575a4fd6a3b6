"""How a session's pages changed while they were shown: selections, typed text and buttons."""

from collections import defaultdict

from gazescore.reports.replay.serialization import PageChange
from sessions.rendering.answer_areas import ANSWER_FIELD
from sessions.rendering.page import Box
from sessions.runtime.page_state import get_page_state
from sessions.storage import events
from sessions.storage.session_state import SessionState
from sessions.storage.session_store import StoredSession

_VISIBLE_EVENTS = (events.PageShown, events.OptionSelected, events.TextEdited, events.ItemMarked)


def list_page_changes(session: StoredSession) -> dict[tuple[int, float], list[PageChange]]:
    """Return the changes of each visit, by its run and its start."""
    state, (width, height) = SessionState(session.manifest.steps), session.manifest.size_px
    items_by_id = {item.id: item for item in session.manifest.items}
    changes = defaultdict(list)

    def convert_to_fractions(box: Box) -> Box:
        return box[0] / width, box[1] / height, box[2] / width, box[3] / height

    for event in session.events:
        state.apply_event(event)
        if not isinstance(event, _VISIBLE_EVENTS):
            continue
        page, visit = session.pages[state.step.page], state.record.visits[-1]
        page_state = get_page_state(state, items_by_id)
        sprites = filter(None, map(page.sprites.get, page_state.sprites))
        # What is typed in a questionnaire may identify the participant.
        field = None if state.step.kind == "question" else page.slots.get(ANSWER_FIELD)
        changes[visit.run, visit.start_s].append(
            PageChange(
                event.time_s - visit.start_s,
                [convert_to_fractions(page.buttons[name]) for name in page_state.highlighted],
                [
                    (session.get_image_path(sprite.image), convert_to_fractions(sprite.box))
                    for sprite in sprites
                ],
                (page_state.typed_text, convert_to_fractions(field))
                if page_state.typed_text and field
                else None,
            )
        )
    return changes
