"""Read the Open Gaze API's raw REC lines: bare, behind timestamps, or in CSV cells."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from acquisition.gazepoint.protocol import scan_messages
from acquisition.readers.base import GazeFile
from acquisition.readers.gazepoint import (
    PUPIL_FIELDS,
    TEXT_FIELDS,
    GazepointReader,
    GazepointRecords,
)
from gazescore_core.errors import GazescoreError


class ProtocolLineReader(GazepointReader):
    """The lines hold the same records as Gazepoint's tables, so only the parsing differs."""

    description = "the Open Gaze API's REC lines"

    def can_read(self, file: GazeFile) -> bool:
        return b"<REC" in file.content

    def _list_pupil_fields(self, file: GazeFile) -> list[Sequence[str]]:
        return [PUPIL_FIELDS]

    def _parse_records(self, file: GazeFile, fields: Collection[str]) -> GazepointRecords:
        # PyOpenGaze's debug log has each message twice, first as raw reads that may split it.
        text = re.sub(r"Raw instring: .*", "", file.content.decode())
        if re.search(r'<REC \w+=""\S', text):  # lines in CSV cells have their quotes doubled
            text = text.replace('""', '"')
        values, tick_hz = [], None
        for message in scan_messages(text):
            if message.tag == "REC":
                values.append([message.fields.get(name) for name in fields])
            elif message.id == "TIME_TICK_FREQUENCY" and message.fields.get("FREQ", "").isdecimal():
                tick_hz = float(message.fields["FREQ"])
        if not values:
            raise GazescoreError("the file has no gaze samples in its REC lines", path=file.path)
        rows = pd.DataFrame(values, columns=list(fields)).dropna(axis=1, how="all")
        for name in rows.columns.difference(list(TEXT_FIELDS)):
            rows[name] = pd.to_numeric(rows[name], errors="coerce").astype(float)
        return GazepointRecords(file.path, rows.replace([np.inf, -np.inf], np.nan), tick_hz)
