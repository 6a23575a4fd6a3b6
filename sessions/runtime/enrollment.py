"""Create a new participant's session: its condition, its item order and its pages."""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import find_identifier, normalize_identifier
from sessions.rendering.page_sequence import PageSequence
from sessions.storage import session_store
from sessions.storage.manifest import Manifest
from sessions.storage.setups import describe_changes, get_setup
from sessions.study.counterbalancing import OrderedItem, order_items
from sessions.study.loader import Study
from sessions.study.settings import Settings

_LOCK_TIMEOUT_S = 60
PageSequenceFactory = Callable[[Study, list[list[OrderedItem]], tuple[int, int], str], PageSequence]

logger = logging.getLogger(__name__)


def validate_enrollment(study: Study, participant: str, condition: str | None) -> str | None:
    """Validate the study, id and condition, and return `condition` as the item sheet spells it."""
    if study.validation_errors:
        raise GazescoreError.combine(study.validation_errors)
    participant_id = session_store.validate_participant_id(participant)
    if existing := session_store.find_session(study.directory, participant_id):
        stored_id = participant
        with contextlib.suppress(GazescoreError):
            stored_id = session_store.read_manifest(existing).participant
        if find_identifier(stored_id, [existing.name]) is None:
            raise GazescoreError(
                f'{existing} holds the session of participant "{stored_id}", so that directory '
                "was renamed and both ids are taken; use another id. To change an id, give the "
                "directory its old name, and add a rename row to corrections.csv",
                parameter="participant",
                value=participant,
            )
        raise GazescoreError(
            f'participant "{existing.name}" already has a session; add '
            f"{format_argument('resume', True)} to continue it, or use another id",
            parameter="participant",
            value=participant,
        )
    if condition is None:
        return None
    if (spelling := find_identifier(condition, study.conditions)) is None:
        names = ", ".join(study.conditions) or "none"
        raise GazescoreError(
            f'condition "{condition}" is not in the study, which has: {names}',
            parameter="condition",
            value=condition,
        )
    return spelling


def enroll_participant(
    study: Study,
    participant: str,
    size_px: tuple[int, int],
    rehearsal: str = "",
    condition: str | None = None,
    build_pages: PageSequenceFactory = PageSequence,
) -> Path:
    """Create the session's directory, and return it.

    `condition` defaults to the one with the fewest sessions. Rehearsals are counted separately.
    If the study has a consent form, the participant must have agreed to it.
    """
    data_directory = study.directory / "data"
    data_directory.mkdir(exist_ok=True)
    with session_store.lock_directory(
        data_directory,
        f"another session is being created in {data_directory}; try again",
        _LOCK_TIMEOUT_S,
    ):
        condition = validate_enrollment(study, participant, condition)
        participant = session_store.validate_participant_id(participant)
        manifests = session_store.read_manifests(study.directory).values()
        earlier_manifests = [
            other for other in manifests if bool(other.rehearsal) == bool(rehearsal)
        ]
        session_counts = Counter(
            normalize_identifier(other.condition) for other in earlier_manifests
        )
        if condition is None:
            condition = min(
                study.conditions or [""],
                key=lambda name: session_counts[normalize_identifier(name)],
            )
        row = session_counts[normalize_identifier(condition)]
        blocks = order_items(study.items, study.settings, participant, condition, row)
        page_sequence = build_pages(study, blocks, size_px, condition)
        if page_sequence.validation_errors:
            raise GazescoreError.combine(page_sequence.validation_errors)
        created_at = datetime.now(UTC).isoformat(timespec="seconds")
        manifest = Manifest(
            participant=participant,
            rehearsal=rehearsal,
            condition=condition,
            latin_square_row=row,
            created_at=created_at,
            versions=_get_package_versions(),
            size_px=size_px,
            settings=_remove_addresses(study.settings),
            items=page_sequence.items,
            passages=study.passages,
            steps=page_sequence.steps,
            questions=page_sequence.questions,
            consented_at=created_at if page_sequence.consent_pages else "",
        )
        _report_setup_change(manifest, earlier_manifests)
        return session_store.create_session(
            study.directory, manifest, page_sequence.pages, page_sequence.images
        )


def _report_setup_change(manifest: Manifest, earlier_manifests: list[Manifest]) -> None:
    if earlier_manifests and not manifest.rehearsal:
        previous = max(earlier_manifests, key=lambda other: other.created_at)
        if changes := describe_changes(get_setup(previous), get_setup(manifest)):
            logger.warning("Unlike %s's, this session has %s.", previous.participant, changes)


def _get_package_versions() -> dict[str, str]:
    names = "gazescore", "pillow", "psychopy-lib", "psychopy"
    return {
        name: distribution.version for name in names for distribution in distributions(name=name)
    }


def _remove_addresses(settings: Settings) -> Settings:
    """Drop addresses and ports, which can identify a machine. A resume uses study.toml's."""
    tracker = settings.tracker.model_copy(update={"address": ""})
    return settings.model_copy(update={"tracker": tracker, "response_box": None, "triggers": None})
