"""Combine the AOIs of a page's layout with those of a user's table."""

from collections.abc import Sequence
from dataclasses import replace

from fixation.aois import Aoi, format_column_name
from sessions.rendering.page import Page
from sessions.rendering.steps import Step, list_aoi_pages
from sessions.study.aoi_table import AoiDefinition, select_page_definitions
from sessions.study.item_table import LAYOUT_AOIS


def list_page_aois(
    page: Page,
    step: Step,
    steps: Sequence[Step],
    definitions: Sequence[AoiDefinition],
    size_px: tuple[int, int],
    has_shuffled_options: bool,
) -> list[Aoi]:
    """Return a step's AOIs in screen fractions. A user's replaces the layout's of its name."""
    user_aois = []
    if definitions and step.kind in ("reading", "item"):
        for definition in select_page_definitions(definitions, list_aoi_pages(step, steps)):
            aoi = definition.convert_to_fractions(size_px)
            if (name := format_column_name(aoi.name)) in LAYOUT_AOIS:
                aoi = replace(aoi, name=name)
                if has_shuffled_options and name.startswith("option_"):
                    reason = (
                        f"{name} has no fixed position, as options are shuffled; use another name"
                    )
                    raise definition.create_error(reason, "name", definition.aoi.name)
            user_aois.append(aoi)
    replaced_names = {aoi.name for aoi in user_aois}
    layout_aois = [aoi for aoi in page.aois if aoi.name not in replaced_names]
    fraction_per_px = [1 / length for length in size_px]
    return [aoi.transform(fraction_per_px) for aoi in layout_aois + page.regions] + user_aois
