"""The features of real tests that a simulation adds to the paper's design."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from gazescore_core.errors import GazescoreError, format_argument
from modeling.joint.channels import CHANNELS
from modeling.joint.simulation.ranges import create_range_error

CHANNEL_NAMES = tuple(channel.name for channel in CHANNELS)
_MIN_ITEMS_PER_PASSAGE = 2
_RANGES = {
    "slope_sd": (0, 1),
    "time_slope_sd": (0, 1),
    "time_dependence": (-3, 3),
    "tail_ratio": (1, 5),
    "timeouts": (0, 0.5),
    "rapid_guesses": (0, 0.5),
    "lost_gaze": (0, 0.5),
    "group_difference": (-3, 3),
    "group_sd_ratio": (0.25, 4),
    "dif": (-3, 3),
}
_REQUIRED_CHANNELS = {
    "slope_sd": ("responses",),
    "time_slope_sd": ("times",),
    "time_dependence": ("responses", "times"),
    "tail_ratio": ("times",),
    "timeouts": ("times",),
    "lost_gaze": ("counts",),
    "coupling": ("times", "counts"),
}


@dataclass(frozen=True)
class Features:
    """The arguments that `simulate` and `recovery` share, under the same names.

    Each default turns its feature off. A `tail_ratio` of None leaves the population's own tails.
    """

    slope_sd: float = 0.0
    time_slope_sd: float = 0.0
    time_dependence: float = 0.0
    tail_ratio: float | None = None
    passages: int = 0
    timeouts: float = 0.0
    rapid_guesses: float = 0.0
    lost_gaze: float = 0.0
    group_difference: float = 0.0
    group_sd_ratio: float = 1.0
    dif: float = 0.0
    preknowledge: float = 0.0
    without: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise create_range_error(name, value, f"from {minimum} to {maximum}")
        if not isinstance(self.passages, Integral) or self.passages < 0 or self.passages == 1:
            raise create_range_error("passages", self.passages, "0, or an integer of at least 2")
        if unknown_names := [name for name in self.without if name not in CHANNEL_NAMES]:
            raise GazescoreError(
                f"{format_argument('without')} must be one of {', '.join(CHANNEL_NAMES)}, got "
                f'"{unknown_names[0]}"',
                parameter="without",
                value=unknown_names[0],
            )
        if set(self.without) == set(CHANNEL_NAMES):
            raise GazescoreError(
                f"{format_argument('without')} leaves no data; keep one of the channels",
                parameter="without",
                value=self.without,
            )
        for name, value in self.select_active().items():
            self.check_channels(name, value)

    @property
    def has_item_differences(self) -> bool:
        return bool(self.dif or self.preknowledge)

    @property
    def has_groups(self) -> bool:
        return bool(self.has_item_differences or self.group_difference or self.group_sd_ratio != 1)

    def select_active(self) -> dict[str, object]:
        """Return the fields that differ from their defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def check_channels(self, parameter: str, value: object) -> None:
        """Raise if `parameter` acts on a channel that the data lack."""
        if absent := [
            name for name in _REQUIRED_CHANNELS.get(parameter, ()) if name in self.without
        ]:
            raise GazescoreError(
                f"{format_argument(parameter)} has no effect, because the data have no "
                f"{absent[0]}; omit it",
                parameter=parameter,
                value=value,
            )

    def check_size(self, person_count: int, item_count: int) -> None:
        """Raise unless a dataset of this size can have these features."""
        if self.preknowledge and not (
            0 < self.preknowledge < 1 and 0 < round(self.preknowledge * person_count) < person_count
        ):
            allowed = f"a proportion that divides {person_count:,} persons into two nonempty groups"
            raise create_range_error("preknowledge", self.preknowledge, allowed)
        if self.passages > (max_count := item_count // _MIN_ITEMS_PER_PASSAGE):
            allowed = f"at most {max_count:,} with {item_count:,} items"
            raise create_range_error("passages", self.passages, allowed)


def select_feature_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a function's `arguments` that are fields of `Features`; None if not given."""
    selected = {field.name: arguments[field.name] for field in fields(Features)}
    return selected | {"without": selected["without"] or None}


def build_features(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> Features:
    """Return the features from the `arguments` that are not None, and else from `defaults`.

    A channel is absent if either lacks it. A default that needs an absent channel is dropped.
    """
    # A NumPy scalar cannot be stored as JSON.
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in arguments.items()
        if value is not None
    }
    names = given.get("without", ())
    names = [names] if isinstance(names, str) else names
    without = {*defaults.get("without", ()), *(str(name).strip().lower() for name in names)}
    applicable = {
        name: value
        for name, value in defaults.items()
        if without.isdisjoint(_REQUIRED_CHANNELS.get(name, ()))
    }
    given["without"] = tuple(sorted(without))
    return Features(**applicable | given)
