"""The snapshot of a study that a session keeps."""

from dataclasses import dataclass

from sessions.item_types.item import Item
from sessions.rendering.steps import Step
from sessions.study.settings import Settings


@dataclass(frozen=True)
class Manifest:
    """All that a resume or an analysis needs of the study, as it was when the session began."""

    participant: str
    rehearsal: str  # "mock", "mouse" or "simulated"; empty for a real session
    condition: str
    latin_square_row: int
    created_at: str  # an ISO 8601 timestamp
    versions: dict[str, str]  # by package
    size_px: tuple[int, int]
    settings: Settings
    items: list[Item]
    passages: dict[str, str]
    steps: list[Step]
    questions: list[Item]  # of the questionnaire
    consented_at: str  # an ISO 8601 timestamp, or empty if the study has no consent form
