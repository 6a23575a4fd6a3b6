"""Compute the heat maps of all pages and groups, and write their files."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from fixation.heat_map import compute_density
from fixation.timing import FloatArray
from gazescore.reports.heat_maps.drawing import draw_heat_map, load_background
from gazescore.reports.html import write_html
from gazescore_core.errors import GazescoreError
from gazescore_core.tables.csv_writer import write_csv
from sessions.datasets.person_groups import PersonGroups
from sessions.datasets.pooled_gaze import PooledPage

PAGE_FILE_NAME, TABLE_FILE_NAME = "index.html", "maps.csv"
_PREVIEW_PX = 1100
_MAX_NAME_LENGTH = 60


@dataclass(frozen=True)
class HeatMap:
    """The density of one group on one page. It is None if nobody's gaze can be used."""

    page: PooledPage
    group: str
    person_count: int
    omitted_count: int
    density: FloatArray | None


def compute_heat_maps(
    pages: Sequence[PooledPage], groups: PersonGroups | None, smoothing_deg: float
) -> list[HeatMap]:
    """Return for each page the map of all persons, and then that of each group."""
    maps = []
    for page in pages:
        persons_by_group = groups.split_persons(page.fixations, page.item) if groups else {}
        for group, persons in ({"": list(page.fixations)} | persons_by_group).items():
            usable = [fixations for person in persons if (fixations := page.fixations[person])]
            density = compute_density(usable, page.size_deg, smoothing_deg) if usable else None
            maps.append(HeatMap(page, group, len(usable), len(persons) - len(usable), density))
    if all(entry.density is None for entry in maps):
        raise GazescoreError(
            "no page has reliable gaze; the quality page that `gazescore dataset` writes says why"
        )
    if groups and not any(entry.group for entry in maps):
        raise GazescoreError(
            "none of these persons has a value in the column; check the table's ids", parameter="by"
        )
    return maps


def write_heat_maps(
    directory: Path,
    maps: Sequence[HeatMap],
    smoothing_deg: float,
    iterate_with_progress: Callable[[Sequence[Any], str], Iterable[Any]],
) -> pd.DataFrame:
    """Write a PNG file for each map, the page, and the table of maps, which is returned."""
    peaks = [None if entry.density is None else float(entry.density.max()) for entry in maps]
    maximum = max(peak or 0 for peak in peaks)
    rows, previews = [], []
    for index, entry in enumerate(iterate_with_progress(maps, "Drawing")):
        if not entry.group:
            background = load_background(entry.page.image, entry.page.size_px)
        file_name, preview = "", b""
        if entry.density is not None:
            file_name = _create_file_name(index + 1, entry)
            image = draw_heat_map(background, entry.density, maximum)
            image.save(directory / file_name, compress_level=3, dpi=(300, 300))
            preview = _encode_preview(image)
        previews.append(preview)
        rows.append({
            "page": entry.page.title, "item": entry.page.item, "group": entry.group,
            "persons": entry.person_count, "persons_omitted": entry.omitted_count,
            "peak": peaks[index], "file": file_name,
        })  # fmt: skip
    figures_by_page: dict[str, list[dict[str, object]]] = {}
    for entry, row, preview in zip(maps, rows, previews, strict=True):
        figures_by_page.setdefault(entry.page.title, []).append({**row, "preview": preview})
    write_html(
        directory / PAGE_FILE_NAME, "heat-maps.html", pages=figures_by_page, maximum=maximum,
        smoothing_deg=smoothing_deg, has_groups=len(maps) > len(figures_by_page),
    )  # fmt: skip
    table = pd.DataFrame(rows)
    write_csv(table, directory / TABLE_FILE_NAME, decimals=3)
    return table


def _create_file_name(number: int, entry: HeatMap) -> str:
    """Return a name that is valid on every system. `number` keeps similar names apart."""
    words = re.findall(r"[^\W_]+", f"{entry.page.title} {entry.group}".lower())
    return f"{number:03}-{'-'.join(words)[:_MAX_NAME_LENGTH]}.png"


def _encode_preview(image: Image.Image) -> bytes:
    image.thumbnail((_PREVIEW_PX, _PREVIEW_PX), Image.Resampling.BILINEAR)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
