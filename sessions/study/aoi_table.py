"""Read a user's table of AOIs: rectangles, ellipses and polygons, in pixels or fractions."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from fixation.aois import Aoi, Shape, format_column_name
from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import normalize_item_id
from gazescore_core.tables.reader import PERSON_COLUMNS, REMARK_COLUMNS, TableSource, read_table

MAX_AOIS, MAX_CORNERS = 20_000, 1000
_MAX_REPORTED_ERRORS = 20
_NAME_COLUMNS = ("name", "aoi")
_PAGE_COLUMNS = ("item", "page", "media", "medium", "media_name", "image", "stimulus")
_EDGE_COLUMNS = ("left", "top", "right", "bottom")
_NUMBER_COLUMNS = (*_EDGE_COLUMNS, "x", "y", "width", "height")
_TEXT_COLUMNS = ("shape", "points", "units")
_SHAPES: dict[str, Shape] = {
    "rectangle": "rectangle", "rect": "rectangle", "ellipse": "ellipse", "circle": "ellipse",
    "oval": "ellipse", "polygon": "polygon",
}  # fmt: skip
_UNITS = {"px": "pixel", "%": "percent"} | {name: name for name in ("pixel", "fraction", "percent")}
_MAX_FRACTION = 2
_NUMBER_PATTERN = r"(-?\d+(?:[.,]\d+)?|-?\.\d+)"
_POINT_PATTERN = re.compile(
    rf"{_NUMBER_PATTERN}(?:\s*,\s+|\s+){_NUMBER_PATTERN}|(-?\d*\.?\d+)\s*,(-?\d*\.?\d+)"
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AoiDefinition:
    """A row of an AOI table. An empty `page` means every page."""

    aoi: Aoi
    page: str
    is_in_pixels: bool
    file_name: str
    row: int

    def convert_to_fractions(self, size_px: tuple[int, int] | None) -> Aoi:
        """Return the AOI in fractions of a screen of `size_px`."""
        if not self.is_in_pixels:
            return self.aoi
        if size_px is None:
            raise self.create_error(
                "the AOI is in pixels, and the recording lacks the screen's size in pixels; give "
                f"it as {format_argument('screen_px', (1920, 1080))}",
                "screen_px",
            )
        if self.aoi.left >= size_px[0] or self.aoi.top >= size_px[1]:
            raise self.create_error(
                f'"{self.aoi.name}" lies off the screen of {size_px[0]} x {size_px[1]} pixels; '
                "correct one of them",
                "name",
                self.aoi.name,
            )
        return self.aoi.transform((1 / size_px[0], 1 / size_px[1]))

    def create_error(self, reason: str, parameter: str, value: object = None) -> GazescoreError:
        """Return an error located in this definition's row."""
        return GazescoreError(
            reason, parameter=parameter, value=value, path=self.file_name, row=self.row
        )


def select_page_aois(
    definitions: Iterable[AoiDefinition], names: Iterable[str], size_px: tuple[int, int] | None
) -> list[Aoi]:
    """Return, in screen fractions, the AOIs of the page that has any of `names`."""
    return [
        entry.convert_to_fractions(size_px) for entry in select_page_definitions(definitions, names)
    ]


def select_page_definitions(
    definitions: Iterable[AoiDefinition], names: Iterable[str]
) -> list[AoiDefinition]:
    """Return the rows for the page that has any of `names`."""
    keys = {"", *map(normalize_item_id, names)}
    return [entry for entry in definitions if normalize_item_id(entry.page) in keys]


def find_unknown_pages(
    definitions: Iterable[AoiDefinition], known_pages: Iterable[str]
) -> list[str]:
    """Return the distinct pages of `definitions` that are not among `known_pages`."""
    keys = {"", *map(normalize_item_id, known_pages)}
    pages = dict.fromkeys(definition.page for definition in definitions)
    return [page for page in pages if normalize_item_id(page) not in keys]


def describe_passage_aois(
    definitions: Iterable[AoiDefinition], passages: Iterable[str]
) -> list[str]:
    """Return a warning for each AOI on one of `passages`, which have reading pages."""
    keys = set(map(normalize_item_id, passages))
    return [
        f'{definition.file_name} row {definition.row}: "{definition.aoi.name}" lies on the pages '
        f"of passage {definition.page}, so it is counted in the replay but not in the dataset; to "
        "count it on an item, name that item"
        for definition in definitions
        if normalize_item_id(definition.page) in keys
    ]


def read_aois(
    source: TableSource,
    errors: list[GazescoreError] | None = None,
    *,
    reserved_names: Collection[str] = (),
    is_in_degrees: bool = False,
) -> list[AoiDefinition]:
    """Return the valid rows. Append the others' errors to `errors`, or raise if it is None."""
    known_columns = [*_NAME_COLUMNS, *_PAGE_COLUMNS, *_NUMBER_COLUMNS, *_TEXT_COLUMNS]
    table, path = read_table(source, known_columns), str(source)
    if person_column := table.find_column([name for name in PERSON_COLUMNS if name != "id"]):
        reason = f"AOIs are the same for all; remove the column {person_column}"
        raise GazescoreError(reason, parameter=person_column, path=path)
    if not (page_column := table.find_column(_PAGE_COLUMNS)):
        table.reject_unknown_columns([*known_columns, "id"], "item")
    ignored = table.cells.columns.difference([*known_columns, "id", *REMARK_COLUMNS], sort=False)
    if headers := [table.headers[name] for name in ignored if table.headers[name]]:
        logger.warning("%s: these columns have no effect: %s.", path, ", ".join(headers))
    if not 0 < (aoi_count := len(table.cells)) <= MAX_AOIS:
        reason = f"there must be 1 to {MAX_AOIS:,} AOIs, got {aoi_count:,}"
        raise GazescoreError(reason, value=aoi_count, path=path)
    texts = {name: table.read_text(name).tolist() for name in _TEXT_COLUMNS if name in table}
    numbers = {name: table.read_numbers(name).tolist() for name in _NUMBER_COLUMNS if name in table}
    names = table.read_text(table.get_column(_NAME_COLUMNS))
    pages = table.read_text(page_column).tolist() if page_column else [""] * aoi_count
    definitions, row_errors = [], []
    spellings = dict.fromkeys(reserved_names, "")
    for index, (row, raw_name) in enumerate(zip(names.index, names, strict=True)):
        row_texts = {key: column[index] for key, column in texts.items()}
        row_numbers = {key: column[index] for key, column in numbers.items()}
        name = spellings.setdefault(format_column_name(raw_name), raw_name)
        try:
            if not format_column_name(name) or name.casefold() != raw_name.casefold():
                reason = f'the name "{raw_name}" is empty or taken; use another'
                raise GazescoreError(reason, parameter="name", value=raw_name)
            aoi = _parse_aoi(name, row_texts, row_numbers)
            units = "fraction" if is_in_degrees else _infer_units(aoi, row_texts.get("units", ""))
            aoi = aoi.transform((0.01, 0.01)) if units == "percent" else aoi
            definitions.append(AoiDefinition(aoi, pages[index], units == "pixel", source.name, row))
        except GazescoreError as error:
            row_errors.append(error.add_location(source.name, row))
    if errors is not None:
        errors += row_errors
    elif row_errors:
        raise GazescoreError.combine(row_errors[:_MAX_REPORTED_ERRORS])
    return definitions


def _parse_aoi(name: str, texts: Mapping[str, str], numbers: Mapping[str, float]) -> Aoi:
    shape_name = texts.get("shape") or ("polygon" if texts.get("points") else "rectangle")
    if (shape := _SHAPES.get(shape_name.casefold())) is None:
        reason = f'shape "{shape_name}" is not rectangle, ellipse or polygon'
        raise GazescoreError(reason, parameter="shape", value=shape_name)
    if shape == "polygon":
        return Aoi.from_polygon(name, _parse_corners(texts.get("points", "")))
    values = {key: float(value) for key, value in numbers.items() if math.isfinite(value)}
    for start, end, axis, size in ("left", "right", "x", "width"), ("top", "bottom", "y", "height"):
        if shape == "rectangle" and axis in values:  # an ellipse's x and y may be its center
            values.setdefault(start, values[axis])
        if start in values and size in values:
            values.setdefault(end, values[start] + values[size])
    for edge in _EDGE_COLUMNS:
        if edge not in values:
            reason = f"{edge} is missing; give left, top, right and bottom"
            raise GazescoreError(reason, parameter=edge)
    left, top, right, bottom = (values[edge] for edge in _EDGE_COLUMNS)
    return Aoi(name, left, top, right, bottom, shape)


def _parse_corners(text: str) -> list[tuple[float, float]]:
    normalized = re.sub(r"[)\]]\s*[,;]?\s*[(\[]", ";", text).strip("()[] ;")
    parts = re.split("[;|]", normalized) if re.search("[;|]", normalized) else normalized.split()
    matches = [_POINT_PATTERN.fullmatch(part.strip()) for part in parts[: MAX_CORNERS + 1]]
    if not all(matches) or len(matches) > MAX_CORNERS:
        raise GazescoreError(
            f'points "{text[:40]}" is not like "100 200; 400 200; 250 500", with up to '
            f"{MAX_CORNERS:,} points",
            parameter="points",
            value=text,
        )
    pairs = (filter(None, match.groups()) for match in matches if match)
    return [(float(x.replace(",", ".")), float(y.replace(",", "."))) for x, y in pairs]


def _infer_units(aoi: Aoi, text: str) -> str:
    """Return the units that `text` names or, if it is empty, that the coordinates imply."""
    if text:
        if (units := _UNITS.get(text.casefold().removesuffix("s"))) is None:
            reason = f'units "{text}" is not pixels, fractions or percent'
            raise GazescoreError(reason, parameter="units", value=text)
        return units
    if (max_coordinate := max(aoi.right, aoi.bottom)) <= _MAX_FRACTION:
        return "fraction"
    if max_coordinate <= 100:
        reason = "these could be pixels or percent; say which in a column units"
        raise GazescoreError(reason, parameter="units")
    return "pixel"
