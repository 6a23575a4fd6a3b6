"""Parse and validate one row of the item sheet or of the questionnaire."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from gazescore_core.errors import GazescoreError
from sessions.item_types.item import Item, Section
from sessions.item_types.number import parse_number
from sessions.item_types.registry import ITEM_TYPES, is_typed

_PRACTICE_WORDS = dict.fromkeys(("yes", "y", "true", "1", "x", "practice"), True) | dict.fromkeys(
    ("", "no", "n", "false", "0", "scored"), False
)
_PARTIAL_CREDIT_WORDS = {"": False, "all": False, "partial": True}
_SECTIONS: dict[str, Section] = {"": "before", "before": "before", "after": "after"}
_MAX_POINTS = 1000


def parse_item(
    draft: Item, cells: Mapping[str, str], errors: list[GazescoreError], warnings: list[str]
) -> Item:
    """Return `draft`, which has a row's location and content, with the values of its other `cells`.

    `cells` has every known column. An invalid cell is appended to `errors`, and gets its default.
    """

    def report_cell(column: str, reason: str) -> None:
        message = f'{column} "{cells[column][:40]}" {reason}'
        errors.append(draft.create_error(message, column, cells[column]))

    for column, words, reason in (
        ("type", ["", *ITEM_TYPES], f"is not one of {', '.join(ITEM_TYPES)}"),
        ("practice", _PRACTICE_WORDS, "is not yes or no"),
        ("scoring", _PARTIAL_CREDIT_WORDS, "is not all or partial"),
        ("when", _SECTIONS, "is not before or after"),
    ):
        if cells[column].lower() not in words:
            report_cell(column, reason)
    item_type = ITEM_TYPES.get(cells["type"].lower(), ITEM_TYPES["single"])
    item = replace(
        draft,
        type=item_type.name,
        is_practice=_PRACTICE_WORDS.get(cells["practice"].lower(), False),
        limit_s=_parse_number(cells["limit_s"]),
        tolerance=cells["tolerance"],
        has_partial_credit=_PARTIAL_CREDIT_WORDS.get(cells["scoring"].lower(), False),
        section="test"
        if draft.section == "test"
        else _SECTIONS.get(cells["when"].lower(), "before"),
    )
    if cells["limit_s"] and not item.limit_s:
        report_cell("limit_s", "is not a number of seconds above 0")
    if cells["type"].lower() not in ("", item.type):
        return item  # the other errors would only follow from the unknown type
    errors += _validate_content(item)
    errors += item_type.validate_item(item)
    if item.tolerance not in ("", "0") and "tolerance" not in item_type.scoring_columns:
        report_cell("tolerance", f"does not apply to the type {item.type}; leave the cell empty")
    if item.has_partial_credit and "scoring" not in item_type.scoring_columns:
        report_cell("scoring", f"does not apply to the type {item.type}; leave the cell empty")

    points = _parse_number(cells["points"])
    if cells["points"] and (points is None or points > _MAX_POINTS):
        report_cell("points", f"is not a number from 0 to {_MAX_POINTS}")
    if cells["key"]:
        try:
            if is_typed(item.type) or len(item.options) > 1:
                item = replace(item, key=item_type.parse_key(cells["key"], item))
        except ValueError as error:
            report_cell("key", str(error))
        return replace(
            item, max_score=item_type.get_default_points(item) if points is None else points
        )
    if item.section == "test" and points != 0:
        if item_type.requires_key:
            reason = f"is not one of {', '.join(item.letters)}; an unscored item needs points 0"
            if len(item.options) > 1:
                report_cell("key", reason)
        elif points and not is_typed(item.type):
            report_cell(
                "points", f"is for a {item.type}, which is not scored; leave the cell empty"
            )
        elif points is None and is_typed(item.type) and not item.is_practice:
            warnings.append(
                f"{item.location}: {item.id} has no key, so it is not scored; give it points to "
                "score it afterwards, or points 0 if that is meant"
            )
    return replace(item, max_score=points or 0.0)


def _parse_number(text: str) -> float | None:
    values = parse_number(text)
    return float(values[0]) if values and 0 <= values[0] < 1e9 else None


def _validate_content(item: Item) -> Iterator[GazescoreError]:
    if not item.id:
        yield item.create_error("item is empty; give it an id", "item", "")
    if not item.stem and not item.image:
        yield item.create_error("stem is empty; type the question", "stem", "")
    if is_typed(item.type) and item.options:
        reason = f"the type {item.type} has no options; put the accepted answers in the key"
        yield item.create_error(reason, "options", item.options)
