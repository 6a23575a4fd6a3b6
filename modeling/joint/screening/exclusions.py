"""Flag the outliers of a dataset, and replace them with missing values."""

import enum
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from modeling.array_types import Matrix
from modeling.data.observations import Observations
from modeling.joint.channels import COUNTS, RESPONSES, TIMES
from modeling.joint.screening.count_norms import CountData
from modeling.joint.screening.count_outliers import find_outlying_counts
from modeling.joint.screening.rapid_guesses import find_implausibly_short_times, find_rapid_guesses
from modeling.joint.screening.speed_outliers import find_outlying_speeds

Flags = NDArray[np.uint8]


class Exclusion(enum.IntFlag):
    """The reasons for which a cell's values are treated as missing."""

    RAPID_GUESS = 1  # every channel
    OUTLYING_COUNT = 2  # the count
    OUTLYING_SPEED = 4  # the time and the count

    @property
    def label(self) -> str:
        return str(self.name).lower().replace("_", " ")


_EXCLUSIONS_BY_CHANNEL = {
    TIMES.name: Exclusion.RAPID_GUESS | Exclusion.OUTLYING_SPEED,
    COUNTS.name: Exclusion.RAPID_GUESS | Exclusion.OUTLYING_SPEED | Exclusion.OUTLYING_COUNT,
}


def find_exclusions(observed: Observations, reference: Observations | None = None) -> Flags:
    """Return the (items, persons) bitwise combinations of `Exclusion`.

    Args:
        observed: the data to screen, with any of the channels responses, times and counts.
        reference: the screened data of a fit, with the same items in the same order. It gives the
            norms, so each person's flags are independent of the other persons in `observed`.
            Without it, the norms come from `observed`, and no channel loses all its values.
    """
    flags = _flag_times(observed, reference)
    if COUNTS.name in observed.channels and (
        reference is None or COUNTS.name in reference.channels
    ):
        data = _get_count_data(apply_exclusions(observed, flags))
        reference_data = None if reference is None else _get_count_data(reference)
        flags[find_outlying_counts(data, reference_data)] |= Exclusion.OUTLYING_COUNT.value
    if reference is None:
        for name, values in observed.channels.items():
            exclusions = np.uint8(_EXCLUSIONS_BY_CHANNEL.get(name, Exclusion.RAPID_GUESS))
            value_flags = flags[~np.isnan(values)] & exclusions
            if value_flags.all():
                flags &= ~np.bitwise_or.reduce(value_flags)
    return flags


def apply_exclusions(
    observed: Observations, flags: Flags, *, keeps_responses: bool = False
) -> Observations:
    """Return a copy with NaN for the flagged values. `keeps_responses` retains every response."""
    channels = {}
    for name, values in observed.channels.items():
        exclusions = _EXCLUSIONS_BY_CHANNEL.get(name, Exclusion.RAPID_GUESS)
        is_retained = keeps_responses and name == RESPONSES.name
        channels[name] = np.where(is_retained | (flags & exclusions.value == 0), values, np.nan)
    censoring = {
        name: np.where(flags & _EXCLUSIONS_BY_CHANNEL[name].value == 0, bounds, np.nan)
        for name, bounds in observed.censoring.items()
    }
    return replace(observed, channels=channels, censoring=censoring)


def _flag_times(observed: Observations, reference: Observations | None) -> Flags:
    """Return the flags that follow from the times."""
    times = _get_channel(observed, TIMES.name)
    if reference is None:
        is_rapid, is_short = find_rapid_guesses(times, _get_channel(observed, RESPONSES.name))
        reference_times = np.where(is_rapid, np.nan, times)
        # A person's guesses count toward speed only if the person has no other time.
        speed_times = np.where(np.isnan(reference_times).all(axis=0), times, reference_times)
    else:
        reference_times, speed_times = _get_channel(reference, TIMES.name), times
        is_rapid = is_short = find_implausibly_short_times(times, reference_times)
    has_value = np.isfinite([times, _get_channel(observed, COUNTS.name)]).any(axis=0)
    has_value |= np.isfinite(observed.censoring.get(TIMES.name, np.nan))
    flags = np.zeros(times.shape, np.uint8)
    flags[is_rapid] |= Exclusion.RAPID_GUESS.value
    # The count of a retained guess would have a high leverage on the coupling.
    has_count = np.isfinite(_get_channel(observed, COUNTS.name))
    flags[is_short & ~is_rapid & has_count] |= Exclusion.OUTLYING_COUNT.value
    flags[has_value & find_outlying_speeds(speed_times, reference_times)] |= (
        Exclusion.OUTLYING_SPEED.value
    )
    return flags


def _get_channel(observed: Observations, name: str) -> Matrix:
    """Return the channel's values, which are all NaN if it is absent."""
    return observed.channels.get(name, np.full(observed.exposure.shape, np.nan))


def _get_count_data(observed: Observations) -> CountData:
    return CountData(
        observed.channels[COUNTS.name], _get_channel(observed, TIMES.name), observed.exposure
    )
