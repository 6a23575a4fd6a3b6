"""The meaning of every column in an export, for its sidecars and for one table of them all."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from gazescore_core.dataset_schema import AOI_SUFFIX, COLUMNS, find_aois

Entries = dict[str, dict[str, str]]  # by column, its BIDS keys `Description` and `Units`


def create_entries(*rows: tuple[str, str, str]) -> Entries:
    """Return the entries of `rows` of name, unit and description."""
    return {
        name: {"Description": text} | ({"Units": unit} if unit else {}) for name, unit, text in rows
    }


# fmt: off
EVENT_COLUMNS = create_entries(
    ("onset", "s", "The time from the run's first gaze sample"),
    ("duration", "s", "How long the page was shown; 0 for other events"),
    ("trial_type", "", "The kind of page (item, practice, passage, question, fixation_cross, "
     "confidence, feedback, review), or selection, confirmation, validation or drift_check"),
    ("item", "", "The id of the item or question"),
    ("passage", "", "The name of the page's passage"),
    ("showing", "", "The number of this showing of the page, from 1"),
    ("option_order", "", "The options' letters as in the item sheet, in the order shown"),
    ("response", "", "The option selected, or the answer confirmed"),
    ("accuracy_deg", "deg", "The mean error in a validation or drift check"),
    ("precision_deg", "deg", "The RMS of successive samples in it"),
    ("stim_file", "", "The page as it was shown, in the directory stimuli"),
)
SAMPLE_COLUMNS = create_entries(
    ("timestamp", "s", "The time from the run's first sample. The intervals are uneven"),
    ("x_coordinate", "pixel", "The position from the screen's left edge, as recorded"),
    ("y_coordinate", "pixel", "The position from the screen's top edge, as recorded"),
    ("pupil_size", "mm", "The pupil's diameter, as recorded"),
)
FIXATION_COLUMNS = create_entries(
    ("onset", "s", "The fixation's start, on the clock of timestamp"),
    ("duration", "s", "The fixation's duration"),
    ("trial_type", "", "Always fixation. Only those on a page of the events table are listed"),
    ("x_aligned", "pixel", "The position from the left edge after alignment, unless unreliable"),
    ("y_aligned", "pixel", "The position from the top edge after alignment, unless unreliable"),
    ("aoi", "", "The areas of interest that contain it"),
    ("alignment", "", "Whether the position is as recorded, corrected, or unreliable"),
)
ITEM_COLUMNS = create_entries(
    ("item", "", "The item's id"),
    ("variant", "", "The condition that this wording is for"),
    ("type", "", "The type of its answer"),
    ("passage", "", "The name of its passage"),
    ("stem", "", "The question"),
    ("options", "", "The options, each after its letter"),
    ("key", "", "The right answer, before any corrections"),
)
# fmt: on


def describe_dataset_columns(names: Iterable[str], others: Mapping[str, str]) -> Entries:
    """Return the entries of a dataset's columns. `others` describes some that the schema lacks."""
    names, rows = list(names), {}
    aois = find_aois(names)
    for column in COLUMNS:
        text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", column.description).replace("`", "")
        for aoi, name in zip(aois or [""], column.expand_names(aois), strict=False):
            prefix = f"For the fixations in the AOI {aoi}. " * column.name.endswith(AOI_SUFFIX)
            rows[name] = column.unit, prefix + text
    fallback = "A column of the study's item sheet or table of participants"
    return create_entries(
        *((name, *rows.get(name, ("", others.get(name, fallback)))) for name in names)
    )


def build_codebook(entries_by_file: Mapping[str, Entries]) -> pd.DataFrame:
    """Return a row for each column of each kind of file."""
    return pd.DataFrame(
        [
            (file, name, entry.get("Units"), entry["Description"])
            for file, entries in entries_by_file.items()
            for name, entry in entries.items()
        ],
        columns=["file", "column", "unit", "description"],
    )
