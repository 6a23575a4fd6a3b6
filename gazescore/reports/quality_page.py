"""The page of each participant's tracking quality."""

import json
from pathlib import Path

import pandas as pd

from gazescore.reports.html import write_html
from gazescore.reports.methods_text import format_methods_text
from gazescore.reports.replay.command_line import format_replay_command
from sessions.datasets.quality import SESSION_UNREADABLE, find_item_faults


def write_quality_page(path: Path, dataset: pd.DataFrame, summary: pd.DataFrame) -> None:
    """Write `summary`, with each person's items and the command to replay each affected one."""
    cells = dataset[["person", "item", "tracked"]]
    cells = cells.assign(fault=find_item_faults(dataset), command="")
    cells.attrs = {}  # pandas would copy them for each group
    cells_by_person = {person: rows.to_dict("records") for person, rows in cells.groupby("person")}
    options = dataset.attrs.get("replay_options", ())
    alignments = dataset.attrs.get("alignments", {})
    for person, source in dataset.attrs.get("sources", {}).items():
        for cell in cells_by_person.get(person, ()):
            if cell["fault"] and pd.notna(cell["tracked"]):
                cell["command"] = format_replay_command(source, person, cell["item"], options)
    write_html(
        path,
        "quality.html",
        persons=summary[summary["affected"] != SESSION_UNREADABLE].to_dict("records"),
        strips=cells_by_person,
        plots={person: json.loads(text) for person, text in alignments.items() if text},
        methods_text=format_methods_text(dataset),
        format_points=_format_points,
        unreadable=dataset.attrs.get("unreadable_sessions", {}),
    )


def _format_points(points: list[list[float]], column: int, page_flag: int, width: float) -> str:
    """Return an SVG path with a dot for each of an `AlignmentSummary`'s points with `page_flag`."""
    return "".join(
        f"M{point[column] * width:.0f} {point[column + 1] * 1000:.0f}h0"
        for point in points
        if point[-1] == page_flag
    )
