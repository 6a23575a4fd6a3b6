"""Find the items that differ between a study's sessions: edited, rekeyed, renamed or removed."""

import logging
from collections.abc import Mapping

import pandas as pd

from gazescore_core.identifiers import normalize_identifiers
from sessions.datasets.study_edits import StudyEdits
from sessions.item_types.item import Item

logger = logging.getLogger(__name__)


def find_key_conflicts(rows: pd.DataFrame, edits: StudyEdits) -> pd.Series:
    """Return an error message for each row whose key may have been corrected since, or "".

    A key that changed along with an item's text may be a correction or follow from that edit.
    """
    conflicts = pd.Series("", rows.index, dtype=object)
    answered_rows = rows[rows["final_answer"] != ""].sort_values("created", kind="stable")
    for (item_id, condition), item_rows in answered_rows.groupby(["item", "variant"], sort=False):
        latest = edits.find_item(str(item_id), str(condition)) or item_rows["source"].iloc[-1]
        key_texts = _list_key_texts(latest)
        for _, version_rows in item_rows.groupby("version", sort=False):
            stored: Item = version_rows["source"].iloc[0]
            stored_texts = _list_key_texts(stored)
            is_reordered = stored_texts != key_texts and set(stored_texts) <= set(latest.options)
            is_same_key = stored_texts == key_texts or (
                stored.key == latest.key and not is_reordered
            )
            if is_same_key or stored.type != latest.type or not (stored.key and latest.key):
                continue
            letter = latest.key
            if set(key_texts) <= set(stored.options):
                letter = "".join(
                    sorted(stored.letters[stored.options.index(text)] for text in key_texts)
                )
            stored_text, key_text = "; ".join(stored_texts), "; ".join(key_texts)
            persons = [""] if letter == latest.key else version_rows["person"]
            rekeys = " and ".join(
                f"rekey,{person},{item_id},{letter},Wrong key" for person in persons
            )
            conflicts[version_rows.index] = (
                f'item {item_id} was edited, and its key changed from "{stored_text}" to '
                f'"{key_text}". If the old key was wrong, add to corrections.csv (columns '
                f"action,person,item,value,reason) the row {rekeys}; if each version has its own "
                f"key, add accept,,{item_id},,Edited"
            )
    return conflicts


def _list_key_texts(item: Item) -> list[str]:
    """Return the right options' texts or image names, or else the key itself."""
    if not item.options:
        return [item.key]
    names = item.option_images or item.options
    return sorted(
        item.options[index] or names[index] for index in map(item.letters.index, item.key)
    )


def number_item_versions(rows: pd.DataFrame) -> pd.Series:
    """Return each row's version of its item, from 1 in the order of use, and log who saw which."""
    shown_rows = rows[rows["status"] != "not_reached"].sort_values("created", kind="stable")
    numbers = pd.Series(pd.NA, rows.index, dtype="Int64")
    for (item_id, _), item_rows in shown_rows.groupby(["item", "variant"], sort=False):
        versions = item_rows.groupby(["version", "own_limit_s"], sort=False, dropna=False)
        numbers[item_rows.index] = versions.ngroup() + 1
        if versions.ngroups > 1:
            aliases = [name for name in item_rows["stored_item"].unique() if name != item_id]
            persons = versions["person"].agg(", ".join)
            logger.warning(
                "Item %s%s was edited between sessions. Its versions (column item_version) were "
                "seen by: %s.",
                item_id,
                f" (also named {', '.join(aliases)})" if aliases else "",
                " | ".join(persons),
            )
    return numbers


def log_item_changes(rows: pd.DataFrame, item_ids_by_session: Mapping[str, set[str]]) -> None:
    """Log the items that only some of a condition's sessions have."""
    for _, condition_rows in rows.groupby(normalize_identifiers(rows["condition"]), sort=False):
        persons = condition_rows.drop_duplicates("session").set_index("session")["person"]
        for item_id, item_rows in condition_rows.groupby("item", sort=False):
            stored_ids = set(item_rows["stored_item"])
            other_persons = [
                person
                for session, person in persons.items()
                if stored_ids.isdisjoint(item_ids_by_session[str(session)])
            ]
            if not other_persons:
                continue
            renamed_rows = condition_rows[
                condition_rows["version"].isin(item_rows["version"])
                & condition_rows["person"].isin(other_persons)
            ]
            if renamed_rows.empty:
                advice = "it was added, removed or renamed"
            elif renamed_rows["created"].min() < item_rows["created"].min():
                continue  # it is reported under its earlier id
            else:
                new_id = renamed_rows["item"].iloc[0]
                advice = (
                    f"they have it as {new_id}. To make these one item, add to corrections.csv "
                    f"the row rename,,{item_id},{new_id},Renamed"
                )
            logger.warning(
                "Item %s is in the sessions of %s, but not of %s: %s.",
                *(item_id, ", ".join(item_rows["person"]), ", ".join(other_persons), advice),
            )
