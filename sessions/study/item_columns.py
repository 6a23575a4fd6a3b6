"""The columns of an item sheet, and the check of a sheet's header."""

import difflib
import re
from collections.abc import Collection

from gazescore_core.errors import GazescoreError
from gazescore_core.tables.reader import REMARK_COLUMNS, Table
from sessions.item_types.item import OPTION_LETTERS

_OPTION_ALIASES = [
    (f"option_{a}", f"option_{n}", f"option{a}", f"option{n}", a)
    for n, a in enumerate(OPTION_LETTERS.lower(), 1)
]
_IMAGE_ALIASES = [tuple(f"{name}_image" for name in names) for names in _OPTION_ALIASES]
OPTION_COLUMNS = tuple(name for names in _OPTION_ALIASES + _IMAGE_ALIASES for name in names)
QUESTIONNAIRE_COLUMNS = ("item", "stem", "type", "image", "condition", "when")
_MISSPELLING_IS_ERROR = (
    "item", "stem", "key", "passage", "image", "block", "condition", "practice", "limit_s",
)  # fmt: skip
ITEM_COLUMNS = (*_MISSPELLING_IS_ERROR, "type", "points", "tolerance", "scoring", "feedback")
_MIN_TYPO_SIMILARITY = 0.8  # an unknown column this similar to a known one is a misspelling


def find_option_columns(table: Table) -> list[str]:
    """Return the text column of each possible option, or the empty string if it has none."""
    return [table.find_column(names) for names in _OPTION_ALIASES]


def find_option_image_columns(table: Table) -> list[str]:
    return [table.find_column(names) for names in _IMAGE_ALIASES]


def check_columns(
    table: Table, known_columns: Collection[str], errors: list[GazescoreError], warnings: list[str]
) -> None:
    """Report each column of `table` that is neither known, an option's, nor a remark."""
    absent_columns = [name for name in known_columns if name not in table]
    used_columns = [*known_columns, *find_option_columns(table), *find_option_image_columns(table)]
    for name in table.cells.columns.difference([*used_columns, *REMARK_COLUMNS], sort=False):
        subject, file_name = f'column "{table.headers[name]}"', table.path.name
        is_filled = not table.find_empty_rows([name]).all()
        matches = difflib.get_close_matches(name, absent_columns, 1, _MIN_TYPO_SIMILARITY)
        if re.fullmatch(r"option_?([a-z]|\d+)(_image)?", name) and is_filled:
            reason = f"{subject} is one option too many"
            errors.append(GazescoreError(reason, parameter=name, path=file_name))
        elif matches and matches[0] in _MISSPELLING_IS_ERROR:
            reason = f"{subject} is not {matches[0]}; rename it"
            errors.append(GazescoreError(reason, parameter=name, path=file_name))
        elif is_filled:
            advice = f"; did you mean {matches[0]}?" if matches else ""
            warnings.append(
                f"{file_name}: {subject} is not a column that gazescore knows, and has no "
                f"effect{advice}"
            )
