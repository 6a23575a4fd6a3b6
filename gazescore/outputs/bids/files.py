"""The file formats of BIDS: JSON, tables, and compressed tables without a header."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from gazescore_core.tables.formula_text import escape_formula

MISSING = "n/a"
_DECIMALS = 6


def write_json(path: Path, content: Mapping[str, object]) -> None:
    """Write `content` without the keys whose value is None."""
    content = {key: value for key, value in content.items() if value is not None}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode())


def write_tsv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` with a header. Each text is put on one line, and is never a formula."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_format_table(table, has_header=True))


def write_compressed_tsv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` without a header, and without the file name and time that gzip would add."""
    if all(dtype == "float64" for dtype in table.dtypes):  # Arrow is ten times as fast
        arrays = [pa.array(table[name].round(_DECIMALS), from_pandas=True) for name in table]
        texts = [pc.fill_null(array.cast(pa.string()), MISSING) for array in arrays]
        options = arrow_csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
        buffer = pa.BufferOutputStream()
        arrow_csv.write_csv(pa.table(texts, list(table)), buffer, options)
        content = buffer.getvalue().to_pybytes()
    else:
        content = _format_table(table, has_header=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, compresslevel=3, mtime=0))


def _format_table(table: pd.DataFrame, *, has_header: bool) -> bytes:
    table = table.round(_DECIMALS).rename(columns=_format_text)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].map(_format_text, na_action="ignore")
    text = table.to_csv(
        sep="\t", na_rep=MISSING, index=False, header=has_header, lineterminator="\n"
    )
    return text.encode()


def _format_text(value: object) -> str:
    return escape_formula(" ".join(str(value).split())) or MISSING
