"""The steps of a session, each of which shows one page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sessions.study.settings import NavigationSettings, Settings

StepKind = Literal[
    "question", "instructions", "notice", "break", "reading", "fixation_cross", "item",
    "confidence", "feedback", "review", "end",
]  # fmt: skip
BLANK_PAGE = "blank"
TIMED_KINDS = ("reading", "item", "review")  # these use up a block's time
ANSWERED_KINDS = ("question", "item", "confidence")
FOLLOW_UP_KINDS = ("confidence", "feedback")  # these come directly after their item's step
RECORDED_KINDS = (*TIMED_KINDS, *FOLLOW_UP_KINDS, "question", "fixation_cross")  # they have visits


@dataclass(frozen=True)
class Step:
    """One page in a session's sequence.

    Attributes:
        block: counts from 1, and is 0 for messages and the questionnaire.
        item: the id of the item, on a step of that kind.
        option_order: the options' letters, in the order in which they are shown.
        item_type: the type of the answer, on a step of `ANSWERED_KINDS`.
        question: the id of the questionnaire's item, on a step of that kind.
    """

    kind: StepKind
    page: str
    block: int = 0
    block_name: str = ""
    block_limit_s: float | None = None
    limit_s: float | None = None
    passage: str = ""
    item: str = ""
    option_order: str = ""
    key: str = ""
    is_practice: bool = False
    version: str = ""
    item_type: str = "single"
    question: str = ""


def get_navigation(settings: Settings, step: Step) -> NavigationSettings:
    """Return what `step` allows. A questionnaire is voluntary, and practice has no review."""
    navigation = settings.navigation
    if step.kind == "question":
        return NavigationSettings(back=True, skip=True)
    if step.kind == "confidence":
        return NavigationSettings()
    if step.is_practice:
        return NavigationSettings(back=navigation.allows_back, skip=navigation.allows_skip)
    return navigation


def find_item_step(steps: Sequence[Step], index: int) -> int:
    """Return the index of the item that a cross or a follow-up belongs to, or else `index`."""
    while steps[index].kind in FOLLOW_UP_KINDS:
        index -= 1
    return index + (steps[index].kind == "fixation_cross")


def list_block_items(steps: Sequence[Step], block: int) -> list[int]:
    """Return the indices of the item steps in `block`."""
    return [i for i, step in enumerate(steps) if step.block == block and step.kind == "item"]


def list_passage_pages(steps: Sequence[Step], index: int) -> range:
    """Return the indices of all pages of the passage that step `index` is a page of, if any."""

    def is_page(other: Step) -> bool:
        return other.kind == "reading" and other.passage == steps[index].passage

    start = stop = index
    while is_page(steps[stop]):  # The last step is never a passage's page.
        stop += 1
    while start < stop and start and is_page(steps[start - 1]):
        start -= 1
    return range(start, stop)


def list_aoi_pages(step: Step, steps: Sequence[Step]) -> list[str]:
    """Return the names under which an AOI table refers to a reading page or an item's page.

    A passage's name means its reading pages or, if it has none, those of its items.
    """
    if step.kind == "reading":
        return [step.passage]
    has_reading_pages = any(
        other.kind == "reading" and other.passage == step.passage for other in steps
    )
    return [step.item] if has_reading_pages else [step.item, step.passage]
