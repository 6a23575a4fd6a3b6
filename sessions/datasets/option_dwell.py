"""The dwell time on the key and on the chosen option, from the dwell time on each option."""

import re

import numpy as np
import pandas as pd

from gazescore_core.dataset_schema import Source

_DWELL_COLUMN = re.compile(r"dwell_s_(?:option_?)?([a-z])")
_LETTER_COLUMNS = {"sessions": ("key", "option"), "exports": ("key_letters", "option_letters")}


def add_option_dwell(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Return `rows` with the summed dwell time on the key's options, and on the answer's.

    An option's AOI is named like option_a, or by its letter. The sum is NaN if one has no AOI.
    """
    dwell_s = {
        match[1]: rows[name].to_numpy(float)
        for name in rows.columns
        if (match := _DWELL_COLUMN.fullmatch(name))
    }
    columns = {}
    for name, column in zip(
        ("key_dwell_s", "chosen_dwell_s"), _LETTER_COLUMNS[source], strict=True
    ):
        columns[name] = sums_s = np.full(len(rows), np.nan)
        groups = rows.groupby(column).indices if dwell_s and column in rows else {}
        for text, indices in groups.items():
            letters = set(str(text).casefold()) - {";"}
            if letters and letters <= dwell_s.keys():
                sums_s[indices] = sum(dwell_s[letter][indices] for letter in letters)
    return pd.concat([rows, pd.DataFrame(columns, rows.index)], axis=1)
