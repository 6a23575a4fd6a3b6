"""Read the item sheet or the questionnaire, and collect all its validation errors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from gazescore_core.errors import GazescoreError
from gazescore_core.identifiers import normalize_identifier
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.reader import Table, read_table
from sessions.item_types.item import OPTION_LETTERS, Item
from sessions.item_types.registry import is_typed
from sessions.study import item_columns
from sessions.study.item_cells import (
    find_damaged_cells,
    find_unrendered_markup,
    read_formatted_cells,
    unescape_literal,
)
from sessions.study.item_rows import parse_item
from sessions.study.settings import Settings, create_setting_error
from sessions.typesetting.markup import escape_markup

LAYOUT_AOIS = (
    "passage",
    "stem",
    "image",
    *(f"option_{letter}" for letter in OPTION_LETTERS.lower()),
    "answer_field",
)
MAX_ITEMS = 2000


def read_items(
    path: Path,
    settings: Settings,
    errors: list[GazescoreError],
    warnings: list[str],
    *,
    is_questionnaire: bool = False,
) -> list[Item]:
    """Return the items, including invalid ones, and append to `errors` and `warnings`."""
    known_columns = (
        item_columns.QUESTIONNAIRE_COLUMNS if is_questionnaire else item_columns.ITEM_COLUMNS
    )
    table = read_table(
        path,
        [*known_columns, *item_columns.OPTION_COLUMNS],
        legacy_encoding=settings.encoding or "windows-1252",
    )
    table.require_columns("item", "stem", *([] if is_questionnaire or "type" in table else ["key"]))
    if not 0 < (item_count := len(table.cells)) <= MAX_ITEMS:
        reason = f"there must be 1 to {MAX_ITEMS} items, got {item_count}"
        errors.append(GazescoreError(reason, value=item_count, path=path.name))
        return []
    carried_columns = [] if is_questionnaire else _find_carried_columns(table, settings, errors)
    item_columns.check_columns(table, [*known_columns, *carried_columns], errors, warnings)
    text_columns = item_columns.find_option_columns(table)
    image_columns = item_columns.find_option_image_columns(table)
    used_columns = [*known_columns, *text_columns, *image_columns, *carried_columns]
    columns = {name: table.read_text(name).tolist() for name in used_columns if name in table}
    shown_columns = [name for name in ("stem", *text_columns, "feedback") if name in columns]
    is_rich_text = settings.appearance.rich_text
    errors += find_damaged_cells(table, shown_columns)
    if not is_rich_text:
        warnings += map(str, find_unrendered_markup(table, shown_columns))
    formatted_cells = read_formatted_cells(table, shown_columns, is_rich_text)

    items: list[Item] = []
    spellings: dict[tuple[str, str], str] = {}
    for index, row in enumerate(table.cells.index):
        cells = defaultdict(str, {name: column[index] for name, column in columns.items()})
        for name in "block", "condition", "passage":  # "Easy" and "easy" are the same label
            cells[name] = spellings.setdefault(
                (name, normalize_identifier(cells[name])), cells[name]
            )
        is_formatted = any((row, name) in formatted_cells for name in shown_columns)
        for name in shown_columns:
            text = unescape_literal(cells[name])
            text = escape_markup(text) if is_formatted and not is_rich_text else text
            cells[name] = formatted_cells.get((row, name), text)
        cells["key"] = unescape_literal(cells["key"])
        options, option_images = _list_options(cells, text_columns, image_columns)
        draft = Item(
            id=cells["item"],
            stem=cells["stem"],
            options=options,
            key="",
            file_name=path.name,
            row=row,
            passage=cells["passage"],
            image=cells["image"],
            block=cells["block"],
            condition=cells["condition"],
            option_images=option_images,
            feedback=cells["feedback"],
            is_markup=is_rich_text or is_formatted,
            section="before" if is_questionnaire else "test",
            attributes={name: cells[name] for name in carried_columns},
        )
        items.append(item := parse_item(draft, cells, errors, warnings))
        formatted_letters = "".join(
            letter
            for letter, name in zip(item.letters, text_columns, strict=False)
            if (row, name) in formatted_cells
        )
        if item.key == formatted_letters not in ("", item.letters):
            warnings.append(
                f"{item.location}: only the right option is formatted, and participants see that"
            )
    errors += _find_damaged_keys(table, items, errors)
    errors += _validate_across_items(items)
    if rows := [str(item.row) for item in items if item.feedback and not item.is_practice]:
        warnings.append(f"{path.name} row {rows[0]}: feedback is shown only on practice items")
    return items


def _find_carried_columns(
    table: Table, settings: Settings, errors: list[GazescoreError]
) -> list[str]:
    """Return the columns of `dataset.item_columns`, and report those that `table` lacks."""
    names = [normalize_header(name) for name in settings.dataset.item_columns]
    for name in names:
        if name not in table:
            reason = f'dataset.item_columns has "{name}", which is no column of {table.path.name}'
            errors.append(create_setting_error(reason, "dataset.item_columns", name))
    return [name for name in names if name in table]


def _find_damaged_keys(
    table: Table, items: list[Item], errors: list[GazescoreError]
) -> list[GazescoreError]:
    """Return the errors of typed keys and tolerances, such as 2% that a spreadsheet made 0.02."""
    if not (typed_rows := {item.row for item in items if is_typed(item.type)}):
        return []
    columns = [name for name in ("key", "tolerance") if name in table]
    reported_cells = {(error.row, error.parameter) for error in errors}
    return [
        error
        for error in find_damaged_cells(table, columns)
        if error.row in typed_rows and (error.row, error.parameter) not in reported_cells
    ]


def _list_options(
    cells: Mapping[str, str], text_columns: list[str], image_columns: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the texts and the images of the options, up to the last one that is filled."""
    texts = tuple(cells[name] for name in text_columns)
    images = tuple(cells[name] for name in image_columns)
    count = max(
        (n for n, pair in enumerate(zip(texts, images, strict=True), 1) if any(pair)), default=0
    )
    return texts[:count], images[:count] if any(images) else ()


def _validate_across_items(items: list[Item]) -> Iterator[GazescoreError]:
    """Yield errors for duplicate ids, passages in several blocks, and a lack of test items."""
    items_by_id: dict[str, list[Item]] = {}
    first_by_passage: dict[tuple[str, bool], Item] = {}
    for item in items:
        for other in items_by_id.setdefault(normalize_identifier(item.id), []):
            is_variant = item.condition and other.condition and item.condition != other.condition
            if item.id and not (is_variant and item.id == other.id):
                reason = f'item "{item.id}" is also in {other.location}'
                yield item.create_error(reason, "item", item.id)
                break
        items_by_id[normalize_identifier(item.id)].append(item)
        first = first_by_passage.setdefault((item.passage, item.is_practice), item)
        if item.passage and first.block != item.block:
            reason = (
                f'passage "{item.passage}" is also in another block ({first.location}); keep its '
                "items in one"
            )
            yield item.create_error(reason, "block", item.block)
    if all(item.is_practice for item in items):
        yield items[0].create_error(
            "every item is practice; at least one must be scored", "practice"
        )
