"""The settings under which a session ran, and how they differ between sessions."""

import logging
from collections.abc import Mapping

import pandas as pd

from sessions.storage.manifest import Manifest

Setup = dict[str, str]  # each setting's value, by its dotted name
_IGNORED_SETTINGS: dict[str, bool | set[str]] = {
    "items": True,
    "counts": True,
    "dataset": True,
    "monitor": {"number", "width_px", "height_px"},
    "tracker": {"address"},
}
_MAX_VALUE_LENGTH = 30

logger = logging.getLogger(__name__)


def get_setup(manifest: Manifest) -> Setup:
    """Return the resolution, and the settings that affect what a participant sees or does."""
    sections = manifest.settings.model_dump(exclude=_IGNORED_SETTINGS, exclude_none=True)
    return {"resolution": "{} x {}".format(*manifest.size_px), **_flatten_settings(sections)}


def _flatten_settings(sections: Mapping[str, object], prefix: str = "") -> Setup:
    setup: Setup = {}
    for name, value in sections.items():
        setup |= (
            _flatten_settings(value, f"{prefix}{name}.")
            if isinstance(value, dict)
            else {prefix + name: str(value)}
        )
    return setup


def describe_changes(earlier: Setup, later: Setup) -> str:
    """Return the settings that differ with both values, or the empty string."""
    changes = []
    for name in earlier | later:
        old, new = earlier.get(name, "none"), later.get(name, "none")
        if old != new:
            is_short = max(len(old), len(new)) <= _MAX_VALUE_LENGTH
            changes.append(f"{name} {new} instead of {old}" if is_short else f"other {name}")
    return ", ".join(changes)


def number_setups(rows: pd.DataFrame, setups_by_session: Mapping[str, Setup]) -> pd.Series:
    """Return each row's setup, from 1 in the order of use, and log each setup's persons."""
    sessions = rows.drop_duplicates("session").sort_values("created", kind="stable")
    distinct: list[Setup] = []
    numbers = {}
    for name in sessions["session"]:
        if setups_by_session[name] not in distinct:
            distinct.append(setups_by_session[name])
        numbers[name] = distinct.index(setups_by_session[name]) + 1
    if len(distinct) > 1:
        persons = sessions.groupby(sessions["session"].map(numbers))["person"].agg(", ".join)
        lines = [f"Setup 1: {persons[1]}."] + [
            f"Setup {number} ({describe_changes(distinct[0], setup)}): {persons[number]}."
            for number, setup in enumerate(distinct[1:], 2)
        ]
        logger.warning(
            "The settings changed between sessions (column setup).\n  %s", "\n  ".join(lines)
        )
    return rows["session"].map(numbers)
