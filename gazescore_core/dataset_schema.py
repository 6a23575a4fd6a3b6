"""The dataset's columns in their order, each with its type, unit and description."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

Source = Literal["sessions", "exports"]
AOI_SUFFIX = "_AOI"


@dataclass(frozen=True)
class Column:
    """A column of the dataset.

    Attributes:
        name: its name. One that ends in `AOI_SUFFIX` stands for one column per AOI.
        dtype: its pandas type.
        unit: its unit, or the empty string. A share is from 0 to 1.
        description: its meaning, in Markdown with links relative to the manual's directory.
        source: the only kind of recording that gives it values, or None if both do.
        is_optional: whether it is omitted, instead of empty, when no row has it.
    """

    name: str
    dtype: Literal["str", "Int64", "int64", "float64"]
    unit: str
    description: str
    source: Source | None = None
    is_optional: bool = False

    def expand_names(self, aois: Iterable[str]) -> list[str]:
        """Return the column's name, or its name for each of `aois`."""
        if not self.name.endswith(AOI_SUFFIX):
            return [self.name]
        return [f"{self.name.removesuffix(AOI_SUFFIX)}_{aoi}" for aoi in aois]


# fmt: off
COLUMNS = (
    Column("person", "str", "", "The person's id"),
    Column("item", "str", "", "The item's id"),
    Column("correct", "Int64", "", "1 or 0, or empty if the item is unscored; see `status`"),
    Column("rt", "float64", "s",
           "The time from onset to confirmation, summed over visits. For exports, see `rt_source`"),
    Column("fixations", "Int64", "",
           "The number of fixations in the item's [counted AOIs](aois.md) during that time, or "
           "of all fixations if `alignment` is `unreliable`"),
    Column("tracked", "float64", "share",
           "The share of that time outside losses of gaze longer than 100 ms"),
    Column("status", "str", "",
           "`answered`, `omitted`, `timed_out`, `interrupted` or `not_reached`. For exports, "
           "`answered`, `unscored` or `not_reached`"),
    Column("fixations_AOI", "Int64", "",
           "The number of fixations in the AOI. Each column per AOI is empty where the page has "
           "no such AOI"),
    Column("dwell_s_AOI", "float64", "s", "The time of those fixations while the item was shown"),
    Column("mean_duration_s_AOI", "float64", "s", "Their mean duration"),
    Column("first_fixation_s_AOI", "float64", "s", "The time from onset to the first of them"),
    Column("visits_AOI", "Int64", "", "The number of unbroken sequences of them"),
    Column("off_screen", "float64", "share", "The share of valid samples outside the screen"),
    Column("off_aois", "float64", "share", "The share of valid samples in none of the page's AOIs"),
    Column("lost", "float64", "share", "The share of the time without a valid sample"),
    Column("long_losses", "float64", "",
           "The number of losses over 100 ms. One that extends past the item's start or end "
           "counts a half"),
    Column("noise_deg", "float64", "deg",
           "The median RMS step between the samples of a fixation. Empty for filtered positions"),
    Column("rate_hz", "float64", "Hz", "The tracker's sampling rate"),
    Column("accuracy_deg", "float64", "deg", "The error in the validation that was in force",
           "sessions"),
    Column("validated", "Int64", "", "1 if that validation and any later drift check passed",
           "sessions"),
    Column("rt_source", "str", "",
           "`sheet` if `rt` is from the answers, or `recording` if it is how long the item was "
           "shown", "exports", is_optional=True),
    Column("rt_strict", "float64", "s",
           "The time between answers, by the [strict rule](answer-times.md). A block is a cluster, "
           "the clock runs only while an item or passage is shown, and a time over 300 s is empty",
           "sessions", is_optional=True),
    Column("rt_liberal", "float64", "s", "The same, by the liberal rule",
           "sessions", is_optional=True),
    Column("reading_s", "float64", "s", "The time on the passage's own pages, if it has any",
           "sessions", is_optional=True),
    Column("option", "str", "",
           "The answer's letter as in the item sheet, or letters such as `A;C`. For exports, the "
           "choice in the answers",
           is_optional=True),
    Column("position", "Int64", "", "The item's position among the person's scored items, from 1",
           is_optional=True),
    Column("position_kind", "str", "",
           "`raw`, or `filtered` if the recording has only the vendor's smoothed gaze positions",
           "exports", is_optional=True),
    Column("block", "str", "", "The item's block, as in the item sheet",
           "sessions", is_optional=True),
    Column("passage", "str", "", "The item's passage, as in the item sheet",
           "sessions", is_optional=True),
    Column("condition", "str", "", "The participant's condition", "sessions", is_optional=True),
    Column("censored_s", "float64", "s", "How long a timed-out item was shown",
           "sessions", is_optional=True),
    Column("unconfirmed_option", "str", "",
           "What was selected or typed when the item was left without an answer",
           "sessions", is_optional=True),
    Column("item_version", "Int64", "",
           "The [version of the item](dataset.md#editing-a-study-between-sessions) that the "
           "participant saw, from 1", "sessions", is_optional=True),
    Column("setup", "int64", "",
           "The [settings](dataset.md#editing-a-study-between-sessions) that the participant had, "
           "numbered from 1", "sessions", is_optional=True),
    Column("score", "float64", "",
           "The points for the answer. It and `max_score` are present if any item has a maximum "
           "other than 1, or partial credit. `correct` is 1 only for the maximum",
           "sessions", is_optional=True),
    Column("max_score", "float64", "",
           "The item's points. It is 0 for an unscored item, whose rows no model uses",
           "sessions", is_optional=True),
    Column("answer", "str", "", "A typed answer as it was typed, or a rating's number from 1",
           "sessions", is_optional=True),
    Column("confidence", "Int64", "", "The confidence in the final answer, from 1",
           "sessions", is_optional=True),
    Column("confidence_rt", "float64", "s", "The time taken for that rating",
           "sessions", is_optional=True),
    Column("showings", "Int64", "",
           "How often the participant came to the item. A return from a pause does not count",
           "sessions", is_optional=True),
    Column("answer_changes", "Int64", "",
           "How often a selected option was replaced or cleared. A showing without that counts "
           "once if it changed the confirmed answer", "sessions", is_optional=True),
    Column("marked", "Int64", "", "1 if the item was ever marked for review",
           "sessions", is_optional=True),
    Column("recording_problem", "str", "",
           "`file missing` or `file unreadable`, if that is why there is no gaze",
           is_optional=True),
    Column("alignment", "str", "",
           "Whether gaze positions are as `recorded`, `corrected` or `unreliable`; see "
           "[alignment](alignment.md)"),
    Column("alignment_error_deg", "float64", "deg",
           "The estimated error of those positions, where the evidence gives one"),
    Column("transitions", "Int64", "",
           "The number of [changes between counted AOIs](scanpaths.md)"),
    Column("transition_entropy", "float64", "bit",
           "The entropy of the AOI that a transition enters, given the one that it leaves"),
    Column("saccade_amplitude_deg", "float64", "deg",
           "The mean distance between consecutive fixations on the screen"),
    Column("key_dwell_s", "float64", "s", "The dwell time on the options of the key"),
    Column("chosen_dwell_s", "float64", "s", "The dwell time on the options of the answer"),
    Column("pupil_mm", "float64", "mm",
           "The [pupil's](pupil-and-blinks.md) mean diameter. Empty if `pupil_valid` is under 0.5"),
    Column("pupil_change_mm", "float64", "mm", "That mean minus the baseline"),
    Column("pupil_arbitrary", "float64", "",
           "The mean diameter in the tracker's own unit, if it gives no millimeters",
           is_optional=True),
    Column("pupil_change_arbitrary", "float64", "", "That mean minus the baseline",
           is_optional=True),
    Column("pupil_valid", "float64", "share",
           "The share of the time with a measured diameter that is no artifact"),
    Column("pupil_baseline", "str", "",
           "`fixation_cross` or `onset`. Empty, like the change, if the pupil was lost at both"),
    Column("blinks", "Int64", "", "The number of [blinks](pupil-and-blinks.md#blinks)"),
    Column("blinks_per_min", "float64", "1/min", "Their rate while the eyes were observed"),
    Column("blink_duration_s", "float64", "s", "Their mean duration, as the time without gaze"),
)
# fmt: on


def is_dataset_column(name: str) -> bool:
    """Return whether `name` is one of the schema's, for any AOI."""
    return any(
        name.startswith(column.name.removesuffix("AOI"))
        if column.name.endswith(AOI_SUFFIX)
        else name == column.name
        for column in COLUMNS
    )


def find_aois(column_names: Collection[str]) -> list[str]:
    """Return the AOIs that have a column `fixations_AOI` among `column_names`, sorted."""
    prefix = "fixations_"
    return sorted(name.removeprefix(prefix) for name in column_names if name.startswith(prefix))


def apply_schema(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Return the schema's columns of `rows`, in its order and types. All others are dropped."""
    aois = find_aois(rows.columns)
    dtypes = {
        name: column.dtype
        for column in COLUMNS
        for name in column.expand_names(aois)
        if not column.is_optional or (name in rows and column.source in (None, source))
    }
    return rows.reindex(columns=list(dtypes)).astype(dtypes)


def format_column_table() -> str:
    """Return the manual's table of the columns, in Markdown, without a final line break."""
    type_names = {"str": "text", "Int64": "integer", "int64": "integer", "float64": "number"}
    lines = ["| Column | Type | Unit | From | Meaning |", "|---|---|---|---|---|"]
    for column in COLUMNS:
        cells = type_names[column.dtype], column.unit, column.source or "both", column.description
        lines.append(f"| `{column.name}` | {' | '.join(cells)} |")
    return "\n".join(lines)
