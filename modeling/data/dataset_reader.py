"""Read a dataset for any model: a file or a data frame, long or wide, under any column names."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pandas as pd

from gazescore_core.errors import GazescoreError, format_argument
from gazescore_core.identifiers import normalize_identifier, unify_spellings
from gazescore_core.tables.delimited import normalize_header
from gazescore_core.tables.read_options import ReadOptions
from gazescore_core.tables.sources import TableLike, create_source, select_paths
from gazescore_core.tables.time_checks import check_response_times
from gazescore_core.tables.time_columns import convert_to_seconds, find_not_reached
from modeling.data.column_mapping import DatasetColumns
from modeling.data.observations import NUMERIC_COLUMNS
from modeling.data.timeouts import BOUND_COLUMNS, mark_timeouts

_CELL_LABELS = ("passage", "status", "option", "answer")
_MAX_EXPONENT = 700  # exp(710) overflows.
# Logarithms of times are small (exp(8) is 50 minutes) and symmetric. Skewness needs a large sample.
_MAX_LOG_TIME, _MAX_LOG_TIME_SKEWNESS, _MIN_TIME_COUNT = 8, 0.15, 200


def read_dataset(
    dataset: TableLike,
    *,
    required: Iterable[str] = ("correct", "rt"),
    numbers: Iterable[str] = (),
    texts: Iterable[str] = (),
    covariates: Iterable[str] = (),
    optional: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """Return a long table, indexed by the row numbers that a spreadsheet shows.

    Beside the standard columns that exist, of which those in `required` must, it has the `numbers`,
    `texts` and `covariates` under the requested names, and those of the `optional` numeric columns
    that exist. A covariate is numeric if most of its cells are. `columns` maps standard names to
    the dataset's headers, or in a wide table to their stems.

    It has the text `passage` if the dataset does, and `censored_s` and `is_unanswered` if the
    dataset has a column that can mark a time-out.
    """
    required, numbers, optional = list(required), list(numbers), list(optional)
    texts, covariates = list(texts), list(covariates)
    options = options or ReadOptions()
    numeric = list(dict.fromkeys([*NUMERIC_COLUMNS, "log_rt", *BOUND_COLUMNS, *numbers, *optional]))
    allowed_names = ["person", "item", *numeric, *_CELL_LABELS, *texts, *covariates]
    mapping = _normalize_mapping(columns or {}, list(dict.fromkeys(allowed_names)))
    source = DatasetColumns(
        create_source(dataset, "data frame"),
        mapping,
        numeric,
        options,
        needs_scores="correct" in required,
    )
    has_log_times = "log_rt" in mapping or (
        "rt" not in mapping and not source.has_column("rt") and source.has_column("log_rt")
    )
    time_name, unused_name = ("log_rt", "rt") if has_log_times else ("rt", "log_rt")
    required = [time_name if name == "rt" else name for name in required]
    requested = [*numbers, *texts, *covariates]
    for name in dict.fromkeys([*required, *requested, *mapping]):
        source.require_column(name)
    if not any(map(source.has_column, ["correct", time_name, "fixations", *numbers])):
        source.require_column("correct")
    if source.has_column("position_kind") and "position_kind" not in (*texts, *covariates):
        texts.append("position_kind")
    numeric = [name for name in numeric if name != unused_name and source.has_column(name)]
    labels = [name for name in _CELL_LABELS if source.has_cell_column(name)]
    can_mark_timeouts = any(name in BOUND_COLUMNS or name == "status" for name in numeric + labels)
    labels = [
        name
        for name in labels
        if name not in requested and (can_mark_timeouts or name == "passage")
    ]
    rows = _unify_ids(source.read_long(numeric, texts, covariates, labels))

    if "passage" in labels:
        rows["passage"] = unify_spellings(rows["passage"].fillna("")).astype("str")
    if time_name in rows:
        _prepare_times(rows, source, options, is_mapped="rt" in mapping)
    if can_mark_timeouts:
        bound_names = [name for name in BOUND_COLUMNS if name in rows]
        with add_path_to_errors(dataset):
            rows = mark_timeouts(rows, {name: source.get_header(name) for name in bound_names})
    if (
        "correct" in rows and "rt" in rows
    ):  # A time-out has no rt of 0 by now, so it is not matched.
        is_not_reached = find_not_reached(source.table, rows["correct"], rows["rt"]).to_numpy()
        rows.loc[is_not_reached, rows.filter(regex="^(correct$|rt$|fixations)").columns] = np.nan
    evidence = [
        name
        for name in ("limit_s", "status", "option", "answer")
        if name not in requested + optional
    ]
    return rows.drop(columns=evidence, errors="ignore")


@contextmanager
def add_path_to_errors(dataset: TableLike) -> Iterator[None]:
    """Add the path of `dataset`, if it is a file, to any error that has none."""
    try:
        yield
    except GazescoreError as error:
        error.add_location(next(iter(select_paths(dataset)), None))
        raise


def _normalize_mapping(columns: Mapping[str, str], allowed_names: list[str]) -> dict[str, str]:
    mapping = {normalize_header(name): normalize_header(header) for name, header in columns.items()}
    allowed_names = [normalize_header(name) for name in allowed_names]
    if unknown_names := [name for name in mapping if name not in allowed_names]:
        raise GazescoreError(
            f"{format_argument('columns')} must name one of {', '.join(allowed_names)}, got "
            f'"{unknown_names[0]}"',
            parameter="columns",
            value=unknown_names[0],
        )
    return mapping


def _prepare_times(
    rows: pd.DataFrame, source: DatasetColumns, options: ReadOptions, *, is_mapped: bool
) -> None:
    """Validate the times of `rows`, and replace any `log_rt` by `rt` in place."""
    table, column = source.table, source.get_first_column("log_rt" if "log_rt" in rows else "rt")
    if "log_rt" in rows:
        times = rows.pop("log_rt").clip(upper=_MAX_EXPONENT).apply(np.exp)
        rows["rt"] = convert_to_seconds(times, table.headers[column], options)
    elif not is_mapped and not options.time_unit and _resembles_log_times(rows):
        raise GazescoreError(
            "the times look like logarithms; if they are, give "
            f"{format_argument('columns', {'log_rt': 'NAME'})}, and if they are seconds, "
            f"{format_argument('columns', {'rt': 'NAME'})}",
            parameter=table.headers[column],
            path=table.path,
        )
    check_response_times(table, column, rows, options)


def _unify_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Merge ids such as R03 and r03, unless that gives two rows for a person and item."""
    for name in "person", "item":
        ids = rows[name].unique().tolist()
        if len(set(map(normalize_identifier, ids))) < len(ids):
            merged = rows.assign(**{name: unify_spellings(rows[name]).astype("str")})
            rows = rows if merged.duplicated(["person", "item"]).any() else merged
    return rows


def _resembles_log_times(rows: pd.DataFrame) -> bool:
    """Return whether the times are small and lack the right tail that seconds always have."""
    times = rows["rt"]
    if times.count() < _MIN_TIME_COUNT or times.max() > _MAX_LOG_TIME:
        return False
    item_means = times.groupby(rows["item"].to_numpy()).transform("mean")
    residuals = pd.Series(times.to_numpy() - item_means.to_numpy())
    return bool(np.asarray(residuals.skew(), float) < _MAX_LOG_TIME_SKEWNESS)
