"""The content of session.json and pages.json, in session formats 1 and 2.

Users' sessions have these keys, so they must never change; the classes in memory may. Format 2
only added keys, whose defaults say what format 1 meant. The settings are stored under their keys
in `study.toml`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from fixation.aois import Aoi, Shape
from sessions.item_types.item import Item, Section
from sessions.rendering.page import Box, Page, Sprite
from sessions.rendering.steps import Step, StepKind
from sessions.storage.manifest import Manifest
from sessions.study.settings import Settings
from sessions.typesetting.blocks import Word

FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)


@dataclass
class _StoredItem:
    id: str
    stem: str
    options: tuple[str, ...]
    key: str
    sheet: str
    row: int
    passage: str = ""
    image: str = ""
    block: str = ""
    condition: str = ""
    practice: bool = False
    limit_s: float | None = None
    type: str = "single"
    option_images: tuple[str, ...] = ()
    max_score: float = 1.0
    tolerance: str = ""
    partial_credit: bool = False
    feedback: str = ""
    markup: bool = False
    section: Section = "test"
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class _StoredStep:
    kind: StepKind
    page: str
    block: int = 0
    block_name: str = ""
    block_limit_s: float | None = None
    limit_s: float | None = None
    passage: str = ""
    item: str = ""
    letters: str = ""
    key: str = ""
    practice: bool = False
    version: str = ""
    type: str = "single"
    question: str = ""


@dataclass
class _StoredManifest:
    participant: str
    rehearsal: str
    condition: str
    row: int
    created: str
    versions: dict[str, str]
    size_px: tuple[int, int]
    settings: Settings
    items: list[_StoredItem]
    passages: dict[str, str]
    steps: list[_StoredStep]
    questions: list[_StoredItem] = field(default_factory=list)
    consented: str = ""
    format_version: int = FORMAT_VERSION


@dataclass
class _StoredAoi:
    name: str
    left: float
    top: float
    right: float
    bottom: float
    shape: Shape = "rectangle"
    corners: tuple[tuple[float, float], ...] = ()


@dataclass
class _StoredPage:
    aois: list[_StoredAoi] = field(default_factory=list)
    regions: list[_StoredAoi] = field(default_factory=list)
    buttons: dict[str, Box] = field(default_factory=dict)
    slots: dict[str, Box] = field(default_factory=dict)
    words: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    word_boxes: dict[str, list[tuple[str, int, Box]]] = field(default_factory=dict)  # text, line
    sprites: dict[str, tuple[Box, str]] = field(default_factory=dict)  # with the image's name


@dataclass
class _StoredVersion:
    format_version: object = None


_VERSION, _MANIFEST = TypeAdapter(_StoredVersion), TypeAdapter(_StoredManifest)
_PAGES = TypeAdapter(dict[str, _StoredPage])

# fmt: off
# The conversions list the fields in their stored order.


def _encode_item(item: Item) -> _StoredItem:
    return _StoredItem(
        item.id, item.stem, item.options, item.key, item.file_name, item.row, item.passage,
        item.image, item.block, item.condition, item.is_practice, item.limit_s, item.type,
        item.option_images, item.max_score, item.tolerance, item.has_partial_credit, item.feedback,
        item.is_markup, item.section, item.attributes,
    )


def _decode_item(item: _StoredItem) -> Item:
    return Item(
        item.id, item.stem, item.options, item.key, item.sheet, item.row, item.passage,
        item.image, item.block, item.condition, item.practice, item.limit_s, item.type,
        item.option_images, item.max_score, item.tolerance, item.partial_credit, item.feedback,
        item.markup, item.section, item.attributes,
    )


def encode_manifest(manifest: Manifest) -> bytes:
    """Return the content of session.json."""
    steps = [
        _StoredStep(
            step.kind, step.page, step.block, step.block_name, step.block_limit_s, step.limit_s,
            step.passage, step.item, step.option_order, step.key, step.is_practice, step.version,
            step.item_type, step.question,
        )
        for step in manifest.steps
    ]
    stored = _StoredManifest(
        manifest.participant, manifest.rehearsal, manifest.condition, manifest.latin_square_row,
        manifest.created_at, manifest.versions, manifest.size_px, manifest.settings,
        list(map(_encode_item, manifest.items)), manifest.passages, steps,
        list(map(_encode_item, manifest.questions)), manifest.consented_at,
    )
    return _MANIFEST.dump_json(stored, indent=1)


def decode_manifest(content: bytes) -> Manifest:
    """Parse session.json. Raise pydantic's ValidationError if it does not match the schema."""
    stored = _MANIFEST.validate_json(content)
    steps = [
        Step(
            step.kind, step.page, step.block, step.block_name, step.block_limit_s, step.limit_s,
            step.passage, step.item, step.letters, step.key, step.practice, step.version,
            step.type, step.question,
        )
        for step in stored.steps
    ]
    settings = stored.settings
    if stored.format_version == 1:  # It has no page that says that the time is up.
        limits = settings.limits.model_copy(update={"time_up_s": 0.0})
        settings = settings.model_copy(update={"limits": limits})
    return Manifest(
        stored.participant, stored.rehearsal, stored.condition, stored.row, stored.created,
        stored.versions, stored.size_px, settings, list(map(_decode_item, stored.items)),
        stored.passages, steps, list(map(_decode_item, stored.questions)), stored.consented,
    )


# fmt: on


def decode_format_version(content: bytes) -> object:
    """Return the format version of any session.json, or None if it has none."""
    return _VERSION.validate_json(content).format_version


def encode_pages(pages: Mapping[str, Page]) -> bytes:
    """Return the content of pages.json."""

    def encode_aois(aois: list[Aoi]) -> list[_StoredAoi]:
        return [
            _StoredAoi(aoi.name, aoi.left, aoi.top, aoi.right, aoi.bottom, aoi.shape, aoi.corners)
            for aoi in aois
        ]

    return _PAGES.dump_json(
        {
            name: _StoredPage(
                encode_aois(page.aois),
                encode_aois(page.regions),
                page.buttons,
                page.slots,
                page.words,
                {
                    aoi: [(word.text, word.line, word.box) for word in words]
                    for aoi, words in page.word_boxes.items()
                },
                {name: (sprite.box, sprite.image) for name, sprite in page.sprites.items()},
            )
            for name, page in pages.items()
        }
    )


def decode_pages(content: bytes) -> dict[str, Page]:
    """Parse pages.json. Raise ValueError if it does not match the schema, or an AOI is empty."""

    def decode_aois(aois: list[_StoredAoi]) -> list[Aoi]:
        return [
            Aoi(aoi.name, aoi.left, aoi.top, aoi.right, aoi.bottom, aoi.shape, aoi.corners)
            for aoi in aois
        ]

    return {
        name: Page(
            decode_aois(page.aois),
            decode_aois(page.regions),
            page.buttons,
            page.slots,
            page.words,
            {aoi: [Word(*word) for word in words] for aoi, words in page.word_boxes.items()},
            {name: Sprite(*sprite) for name, sprite in page.sprites.items()},
        )
        for name, page in _PAGES.validate_json(content).items()
    }
