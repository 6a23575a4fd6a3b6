"""Validate a study by laying out the pages of each of its conditions."""

import contextlib
import io
from dataclasses import dataclass

from PIL import Image

from fixation.aois import Aoi
from fixation.luminance import describe_luminance_confound
from fixation.reading.reliability import describe_small_text
from gazescore_core.errors import GazescoreError
from sessions.rendering.page_aois import list_page_aois
from sessions.rendering.page_sequence import PageSequence
from sessions.study.counterbalancing import order_items
from sessions.study.loader import Study


@dataclass(frozen=True)
class StudyValidation:
    """The distinct errors and warnings of a study's sources and of its pages."""

    page_sequences: dict[str, PageSequence]  # by condition
    user_aois: list[tuple[str, Aoi]]  # each with its page, in screen fractions
    errors: list[GazescoreError]
    warnings: list[str]


def validate_study(
    study: Study, participant: str, default_size_px: tuple[int, int]
) -> StudyValidation:
    """Lay out each condition for `participant`, at the study's resolution if it states one."""
    monitor = study.settings.monitor
    size_px = monitor.width_px or default_size_px[0], monitor.height_px or default_size_px[1]
    errors, warnings = list(study.validation_errors), list(study.warnings)
    page_sequences, user_aois = {}, []
    for condition in study.conditions or [""]:
        blocks = order_items(study.items, study.settings, participant, condition, 0)
        page_sequences[condition] = sequence = PageSequence(study, blocks, size_px, condition)
        errors += sequence.validation_errors
        warnings += sequence.warnings
        warnings += filter(None, [_describe_text_size(sequence), _describe_luminance(sequence)])
        pages, is_shuffled = sequence.pages, study.settings.order.options != "fixed"
        for step in (step for step in sequence.steps if step.page in pages):
            try:
                list_page_aois(
                    pages[step.page], step, sequence.steps, study.aois, size_px, is_shuffled
                )
            except GazescoreError as error:
                errors += error.errors
    for definition in study.aois:
        with contextlib.suppress(GazescoreError):  # It is among the errors of its page.
            user_aois.append((definition.page, definition.convert_to_fractions(size_px)))
    errors = list({str(error): error for error in errors}.values())
    return StudyValidation(page_sequences, user_aois, errors, list(dict.fromkeys(warnings)))


def _describe_text_size(sequence: PageSequence) -> str:
    pages = sequence.pages
    blocks = [
        pages[step.page].create_text_block(aoi)
        for step in sequence.steps
        if step.kind in ("reading", "item") and step.page in pages
        for aoi in ("passage", "stem")
        if aoi in pages[step.page].word_boxes
    ]
    return describe_small_text(blocks, sequence.style.px_per_deg[1])


def _describe_luminance(sequence: PageSequence) -> str:
    """Compare the pages that have images with the cross and with one page of text alone."""
    pages = {step.item: step.page for step in sequence.steps if step.page in sequence.builders}
    pictured, text_items = list[str](), list[str]()
    for item in sequence.items:
        if item.id in pages and not item.is_practice:
            (pictured if sequence.study.list_image_names(item) else text_items).append(item.id)
    if not pictured:
        return ""
    names = {item_id: pages[item_id] for item_id in pictured + text_items[:1]}
    names |= {"the cross": "fixation_cross"} if sequence.study.settings.fixation_cross else {}
    return describe_luminance_confound(
        {
            name: Image.open(io.BytesIO(sequence.images[page])).resize(
                (240, 135), Image.Resampling.NEAREST
            )
            for name, page in names.items()
        }
    )
