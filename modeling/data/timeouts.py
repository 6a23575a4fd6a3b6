"""Find the rows of a dataset in which time ran out, and apply the rule for modeling them.

A timed-out row has `censored_s`, a lower bound of its response time. It
`is_unanswered` unless an answer had been confirmed, as on an earlier visit to the item.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from modeling.data.column_values import reject_invalid_rows

TIMEOUT_RULES = ("censored", "wrong", "missing")
BOUND_COLUMNS = ("censored_s", "limit_s")

_TIMEOUT_STATUS = r"timed?[\W_]*out"
# A bound in the wrong unit is off by a factor of 1,000 from its usual 1 to 10 median times.
_MIN_BOUND_TO_MEDIAN_RATIO, _MAX_BOUND_TO_MEDIAN_RATIO = 0.05, 500
_MIN_BOUND_COUNT = 5  # Fewer short bounds may all come from the end of a block.
_MIN_TIME_TO_BOUND_RATIO = 0.95  # A recorded time may fall just short of its bound.
_MAX_TIME_TO_LIMIT_RATIO = 1.1  # If most late times exceed this, the limit was not enforced.
_MIN_SCORED_ACCURACY = 0.1  # With more time-outs correct than this, they have real scores.


def apply_timeout_rule(rows: pd.DataFrame, rule: str) -> pd.DataFrame:
    """Return `rows` with their time-outs as `rule`, one of `TIMEOUT_RULES`, treats them.

    An unanswered item's `correct` is 0 under "wrong", and empty under the other rules. Only "wrong"
    keeps a recorded time with its counts, and only "censored" keeps `censored_s`. Without
    `is_unanswered`, that is derived from `censored_s`. The added column `is_timed_out` marks the
    time-outs under every rule.
    """
    check_timeout_rule(rule)
    is_timed_out = find_timeouts(rows)
    rows = rows.assign(is_timed_out=is_timed_out)
    if "correct" in rows:
        if "is_unanswered" in rows:
            is_unanswered = rows["is_unanswered"].to_numpy(bool)
        else:
            is_unanswered = is_timed_out & ~_find_answers(rows, is_timed_out)
        if is_unanswered.any():
            score = 0.0 if rule == "wrong" else np.nan
            rows = rows.assign(correct=rows["correct"].astype(float).mask(is_unanswered, score))
    # A count without its time is that of a partial viewing, for which the model has no term.
    is_dropped = is_timed_out & (_get_numbers(rows, "rt").isna().to_numpy() | (rule != "wrong"))
    if is_dropped.any():
        names = rows.filter(regex="^(rt$|fixations)").columns
        rows = rows.assign(**{name: rows[name].mask(is_dropped) for name in names})
    return rows if rule == "censored" else rows.drop(columns="censored_s", errors="ignore")


def check_timeout_rule(rule: str, allowed_rules: tuple[str, ...] = TIMEOUT_RULES) -> None:
    """Raise unless `rule` is one of `allowed_rules`."""
    if rule not in allowed_rules:
        raise GazescoreError(
            f"{format_argument('timeouts')} must be one of {', '.join(allowed_rules)}, "
            f'got "{rule}"',
            parameter="timeouts",
            value=rule,
        )


def find_timeouts(rows: pd.DataFrame) -> np.ndarray:
    """Return for each row of `mark_timeouts` whether it timed out, with an answer or without."""
    is_unanswered = _get_numbers(rows, "is_unanswered") == 1
    return (_get_numbers(rows, "censored_s").notna() | is_unanswered).to_numpy()


def mark_timeouts(rows: pd.DataFrame, headers: Mapping[str, str]) -> pd.DataFrame:
    """Return `rows` with `censored_s` and `is_unanswered`.

    The evidence is in those of `censored_s`, `limit_s`, `status` and `option` that exist. `headers`
    has the dataset's names of the first two, for messages.
    """
    times_s = _get_numbers(rows, "rt")
    censored_s, limits_s = (
        _get_numbers(rows, name).rename(headers.get(name, name)) for name in BOUND_COLUMNS
    )
    statuses = _get_labels(rows, "status")
    timeout_labels = statuses.drop_duplicates()  # There are far fewer labels than rows to match.
    timeout_labels = timeout_labels[timeout_labels.str.fullmatch(_TIMEOUT_STATUS, case=False)]
    has_timeout_status = statuses.isin(timeout_labels)
    has_other_status = (statuses != "") & ~has_timeout_status

    reject_invalid_rows(limits_s, limits_s == 0, "is not a time limit; leave it empty for none")
    is_early = times_s.between(0, _MIN_TIME_TO_BOUND_RATIO * censored_s, "neither")
    reject_invalid_rows(
        censored_s,
        (censored_s > 0) & ~has_timeout_status & (is_early | (has_other_status & (times_s > 0))),
        "marks a time-out, but the row's time or status is that of an answer; leave it empty, or "
        "if the column holds time limits, name it limit_s",
    )
    # A block may end at the moment of an item's onset.
    is_unseen = has_timeout_status & (censored_s == 0)
    is_timeout = (has_timeout_status & ~is_unseen) | (censored_s > 0)
    is_late = (times_s >= limits_s) & (statuses == "")
    if is_late.any() and (times_s / limits_s)[is_late].median() <= _MAX_TIME_TO_LIMIT_RATIO:
        is_timeout |= is_late
    for bounds_s in censored_s, limits_s:
        _check_unit(bounds_s, is_timeout & (bounds_s > 0), times_s[times_s > 0].median())

    observed_s = times_s.where((times_s > 0) & ~is_timeout)
    longest_s = observed_s.groupby(rows["item"].to_numpy()).transform("max")
    bounds_s = pd.Series(observed_s.max(), rows.index)
    for preferred_s in longest_s, times_s, limits_s, censored_s:
        bounds_s = bounds_s.mask((preferred_s > 0).to_numpy(), preferred_s.to_numpy())

    has_answer = _find_answers(rows, is_timeout.to_numpy())
    rows = rows.assign(
        censored_s=bounds_s.where(is_timeout), is_unanswered=is_timeout & ~has_answer
    )
    if "rt" in rows:
        rows["rt"] = times_s.mask((is_timeout & (times_s == 0)) | is_unseen)
    if "correct" in rows:
        rows["correct"] = rows["correct"].mask(is_unseen & ~has_answer)
    rows.loc[is_unseen.to_numpy(), rows.filter(regex="^fixations").columns] = np.nan
    return rows


def _check_unit(bounds_s: pd.Series, is_used: pd.Series, median_s: float) -> None:
    """Raise if all the bounds in use are far shorter, or far longer, than a typical time."""
    ratios = bounds_s[is_used.to_numpy()] / median_s
    is_too_short = len(ratios) >= _MIN_BOUND_COUNT and ratios.max() < _MIN_BOUND_TO_MEDIAN_RATIO
    if is_too_short or ratios.min() > _MAX_BOUND_TO_MEDIAN_RATIO:
        reason = f"s is out of scale with a typical time of {median_s:g} s; give both in one unit"
        reject_invalid_rows(bounds_s, is_used, reason)


def _find_answers(rows: pd.DataFrame, is_timeout: np.ndarray) -> np.ndarray:
    """Return for each row whether it has an answer.

    Time-outs without an `option` are all answered or all not. Keeping only those that are correct
    would inflate the accuracy.
    """
    has_option = ((_get_labels(rows, "option") + _get_labels(rows, "answer")) != "").to_numpy()
    accuracy = _get_numbers(rows, "correct")[is_timeout & ~has_option].mean()
    return np.asarray(has_option | (is_timeout & (accuracy > _MIN_SCORED_ACCURACY)))


def _get_numbers(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows[name].astype(float) if name in rows else pd.Series(np.nan, rows.index)


def _get_labels(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows[name].astype("str").fillna("") if name in rows else pd.Series("", rows.index)
