"""Load a study's directory, and collect all its validation errors at once."""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fixation.aois import is_counted
from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import find_identifier, normalize_identifier
from gazescore_core.tables.text_decoding import is_unicode, read_text
from sessions.item_types.item import Item
from sessions.study.aoi_table import (
    AoiDefinition,
    describe_passage_aois,
    find_unknown_pages,
    read_aois,
)
from sessions.study.item_table import LAYOUT_AOIS, read_items
from sessions.study.setting_checks import validate_settings
from sessions.study.settings import (
    SETTINGS_FILE_NAME,
    Settings,
    create_setting_error,
    read_settings,
)
from sessions.study.study_files import ItemImage, find_file, find_table, read_image
from sessions.typesetting.markup import list_image_names

_MAX_PASSAGE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Study:
    """A study's sources. It may be run only if `validation_errors` is empty."""

    directory: Path
    settings: Settings
    items: list[Item]
    questions: list[Item]  # of the questionnaire
    passages: dict[str, str]
    images: dict[str, ItemImage]
    aois: list[AoiDefinition]  # user-defined on whole pages; only the analysis uses them
    validation_errors: list[GazescoreError]
    warnings: list[str]

    @property
    def conditions(self) -> list[str]:
        """The conditions of the item sheet, and then those that only order the blocks."""
        names = [*(item.condition for item in self.items), *self.settings.order.conditions]
        spellings: dict[str, str] = {}
        for name in filter(None, names):
            spellings.setdefault(normalize_identifier(name), name)
        return list(spellings.values())

    def compute_item_version(self, item: Item) -> str:
        """Return a hash of all of `item` that a participant sees, and of its key."""
        image = self.images.get(item.image)
        content: list[object] = [item.stem, item.options, item.key, self.passages.get(item.passage)]
        content.append(image and image.digest)
        names = self.list_image_names(item)[bool(item.image) :]
        if names or item.type != "single":  # stored sessions have the hash without these
            content += [
                item.type,
                [self.images[name].digest for name in names if name in self.images],
            ]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]

    def list_image_names(self, item: Item) -> list[str]:
        """Return the names of the images on the page of `item` and of its passage."""
        texts = [item.stem, *item.options] if item.is_markup else []
        texts += [self.passages.get(item.passage, "")] if self.settings.appearance.rich_text else []
        names = [item.image, *item.option_images]
        for text in texts:
            with contextlib.suppress(GazescoreError):  # the layout reports invalid markup
                names += list_image_names(text)
        return list(filter(None, names))


def read_counted_aois(study_directory: Path) -> list[str]:
    """Return `counts.aois`. Raise on any invalid setting: a misspelled heading could hide it."""
    if not (study_directory / SETTINGS_FILE_NAME).is_file():
        return []
    settings, errors = read_settings(study_directory)
    if errors:
        raise GazescoreError.combine(errors)
    return settings.counts.aois


def read_study(directory: Path) -> Study:
    """Return as much of the study as can be read, with its validation errors and warnings."""
    settings, errors = read_settings(directory)
    items: list[Item] = []
    questions: list[Item] = []
    warnings: list[str] = []
    errors += _validate_encoding(directory / SETTINGS_FILE_NAME, settings)
    definitions: dict[str, list[AoiDefinition]] = {"regions": [], "aois": []}
    try:
        is_named = "items" in settings.model_fields_set
        path = find_file(directory, settings.items) if is_named else find_table(directory, "items")
        if path is None:
            reason = f"the directory has no {settings.items}; save the item sheet there"
            raise GazescoreError(reason, parameter="items", value=settings.items, path=directory)
        errors += _validate_encoding(path, settings)
        items = read_items(path, settings, errors, warnings)
        if path := find_table(directory, "questionnaire"):
            errors += _validate_encoding(path, settings)
            questions = read_items(path, settings, errors, warnings, is_questionnaire=True)
        for name in definitions:
            if path := find_table(directory, name):
                reserved_names = LAYOUT_AOIS if name == "regions" else ()
                definitions[name] = read_aois(path, errors, reserved_names=reserved_names)
    except GazescoreError as error:
        errors += error.errors
    study = Study(
        directory, settings, items, questions, {}, {}, definitions["aois"], errors, warnings
    )
    for item in *items, *questions:
        if item.passage and item.passage not in study.passages:
            _load_passage(study, item)
        for name in study.list_image_names(item):
            if name not in study.images:
                _load_image(study, item, name, definitions["regions"])
    image_paths = {find_file(directory, item.image) for item in items if item.image} - {None}
    for region in definitions["regions"]:
        if find_file(directory, region.page) not in image_paths:
            reason = f'no item has the image "{region.page}"; correct its name'
            errors.append(region.create_error(reason, "image", region.page))
    if items:
        errors += _validate_aois(study)
        errors += _validate_question_conditions(study)
        errors += validate_settings(settings, items, questions)
        read_first = [
            name for name in study.passages if settings.get_passage_settings(name).read_first
        ]
        warnings += describe_passage_aois(study.aois, read_first)
        warnings += _describe_reordered_rows(study)
    return study


def _validate_encoding(path: Path, settings: Settings) -> Iterator[GazescoreError]:
    """Require a legacy encoding's name: bytes do not identify it, and a guess can garble text."""
    if settings.encoding is None and not is_unicode(path):
        yield GazescoreError(
            "the file is not Unicode, so its letters may be shown wrongly; save it as UTF-8 "
            '("CSV UTF-8" in Excel), or name its encoding in the first line of '
            f'{SETTINGS_FILE_NAME}, as in encoding = "windows-1252"',
            parameter="encoding",
            path=path.name,
        )


def _load_passage(study: Study, item: Item) -> None:
    name, errors = f"passages/{item.passage.removesuffix('.txt')}.txt", study.validation_errors
    study.passages[item.passage] = ""
    if (path := find_file(study.directory, name)) is None:
        reason = (
            f"there is no file {name[:60]}; the passage column names a text file in the directory "
            "passages"
        )
        errors.append(item.create_error(reason, "passage", item.passage))
        return
    try:
        errors += _validate_encoding(path, study.settings)
        text = read_text(path, study.settings.encoding or "windows-1252").strip()
    except GazescoreError as error:
        errors.append(error)
        return
    if 0 < len(text) <= _MAX_PASSAGE_CHARACTERS:
        study.passages[item.passage] = text
    else:
        reason = (
            f"a passage must have 1 to {_MAX_PASSAGE_CHARACTERS:,} characters, got {len(text):,}"
        )
        errors.append(GazescoreError(reason, value=len(text), path=name))


def _load_image(study: Study, item: Item, name: str, definitions: list[AoiDefinition]) -> None:
    try:
        image = read_image(study.directory, name)
    except GazescoreError as error:
        study.validation_errors.append(error.add_location(item.file_name, item.row))
        return
    regions, (width, height) = [], image.size_px
    for definition in definitions:
        if find_file(study.directory, definition.page) != image.path:
            continue
        aoi = definition.aoi
        regions.append(region := aoi if definition.is_in_pixels else aoi.transform((width, height)))
        if region.right > width or region.bottom > height:
            reason = f'"{aoi.name}" reaches beyond {name}, which is {width} x {height} pixels'
            study.validation_errors.append(definition.create_error(reason, "name", aoi.name))
    study.images[name] = replace(image, regions=tuple(regions))


def _validate_question_conditions(study: Study) -> Iterator[GazescoreError]:
    for question in study.questions:
        if question.condition and find_identifier(question.condition, study.conditions) is None:
            reason = f'condition "{question.condition}" is not one of the study\'s; correct it'
            yield question.create_error(reason, "condition", question.condition)


def _validate_aois(study: Study) -> Iterator[GazescoreError]:
    pages = [*(item.id for item in study.items), *study.passages]
    for page in find_unknown_pages(study.aois, pages):
        definition = next(definition for definition in study.aois if definition.page == page)
        reason = f'there is no item or passage "{page}"; correct its name'
        yield definition.create_error(reason, "item", page)
    names = [
        *LAYOUT_AOIS,
        *(region.name for image in study.images.values() for region in image.regions),
        *(definition.aoi.name for definition in study.aois),
    ]
    for pattern in study.settings.counts.aois:
        if not any(is_counted(name, [pattern]) for name in names):
            reason = f'counts.aois has "{pattern}", which names no AOI; correct it'
            yield create_setting_error(reason, "counts.aois", pattern)


def _describe_reordered_rows(study: Study) -> Iterator[str]:
    """Yield a warning for each row that returns to an earlier block, under a fixed order."""
    if study.settings.order.blocks != "fixed":
        return
    for condition in study.conditions or [""]:
        scored_items = (
            item
            for item in study.items
            if item.condition in ("", condition) and not item.is_practice
        )
        earlier_blocks = set()
        for block, (item, *_) in itertools.groupby(scored_items, lambda item: item.block):
            if block in earlier_blocks:
                yield (
                    f"{item.location}: {item.id} is shown with the earlier rows of its block, and "
                    "so not in the sheet's order; move its row, or give it another block"
                )
            earlier_blocks.add(block)
