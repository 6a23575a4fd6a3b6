"""Write a whole study: its runs, stimuli, participants, dataset and codebook."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from gazescore.outputs.bids import codebook
from gazescore.outputs.bids.disclosure import Disclosure
from gazescore.outputs.bids.files import write_json, write_tsv
from gazescore.outputs.bids.runs import Run
from gazescore.outputs.destinations import compute_digest
from gazescore.outputs.result_directory import PROVENANCE_FILE_NAME
from gazescore.reports.methods_text import format_methods_text
from gazescore_core.tables.csv_writer import write_csv
from gazescore_core.tables.delimited import normalize_header
from sessions.datasets.shown_pages import ShownPage, StudyGaze
from sessions.item_types.base import Scale
from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES, is_typed

DESCRIPTION_FILE_NAME = "dataset_description.json"
_BIDS_VERSION = "1.11.0"
_DERIVATIVES = "derivatives/gazescore"
_README = f"""# Eye tracking during an exam

codebook.tsv explains every column. {_DERIVATIVES}/dataset.csv has a row per person and item,
with answers, times and gaze measures. Each subject has a run for each start of their session.
In a run, eye1 is the tracker's combined position, eye2 the left eye, and eye3 the right eye.

## Methods

"""


@dataclass
class _Contents:
    """What the sessions showed. Items and questions are distinct rows, by their text."""

    items: dict[tuple[str, ...], Item] = field(default_factory=dict)
    questions: list[Item] = field(default_factory=list)
    typed_responses: set[tuple[str, str]] = field(default_factory=set)

    def add_session(self, pages: Sequence[ShownPage]) -> None:
        manifest = pages[0].session.manifest
        items_by_id = {item.id: item for item in manifest.items}
        self.questions += [entry for entry in manifest.questions if entry not in self.questions]
        for shown in (shown for shown in pages if shown.item):
            item = items_by_id[shown.step.item]
            images = item.option_images or [""] * len(item.options)
            labels = (text or image for text, image in zip(item.options, images, strict=True))
            options = map("{}: {}".format, item.letters, labels)
            row = shown.item, item.condition, item.type, item.passage, item.stem
            key = ";".join(item.key) if item.options else item.key
            self.items[*row, " | ".join(options), key] = item
            if is_typed(item.type):
                self.typed_responses.add((shown.person, shown.item))


def write_bids_dataset(
    root: Path, study: StudyGaze, dataset: pd.DataFrame, disclosure: Disclosure
) -> None:
    """Fill the empty directory `root`. `dataset` is the study's, with the same corrections."""
    labels, contents = disclosure.assign_labels(dataset["person"]), _Contents()
    run_counts = dict.fromkeys(labels, 0)
    for pages in study.iterate_pages():
        person = pages[0].person
        subject = f"sub-{labels[person]}"
        stimuli = _copy_stimuli(root, pages) if disclosure.has_items else {}
        for number in sorted({visit.run for shown in pages for visit in shown.visits}):
            run_counts[person] += 1  # A correction may give several sessions to one person.
            run = Run(number, pages, stimuli, disclosure)
            run.write_files(root / subject / "beh", subject, run_counts[person])
        contents.add_session(pages)
    items = list(contents.items.values())
    table = disclosure.filter_dataset(
        dataset, labels, items, contents.questions, contents.typed_responses
    )
    questions = {
        normalize_header(question.id): "The answer in the questionnaire"
        + (_describe_question(question) if disclosure.has_items else "")
        for question in contents.questions
    }
    dataset_entries = codebook.describe_dataset_columns(table.columns, questions)
    other_columns = {name for item in items for name in item.attributes}
    other_columns |= set(dataset.attrs["schema_columns"])
    person_entries = {
        name: entry
        for name, entry in dataset_entries.items()
        if name in ("person", "condition") or name not in other_columns
    }
    entries_by_file = {
        "participants.tsv": _write_participants(root, table, labels, person_entries, disclosure),
        "*_events.tsv": codebook.EVENT_COLUMNS,
        "*_physio.tsv.gz": codebook.SAMPLE_COLUMNS,
        "*_physioevents.tsv.gz": codebook.FIXATION_COLUMNS,
        f"{_DERIVATIVES}/dataset.csv": dataset_entries,
    }
    name = (
        "Eye tracking during an exam" if disclosure.is_anonymous else study.directory.resolve().name
    )
    _write_description(root, name, "raw")
    _write_description(root / _DERIVATIVES, name, "derivative")
    write_csv(table, root / _DERIVATIVES / "dataset.csv", decimals=4)
    if disclosure.has_items:
        item_table = pd.DataFrame(list(contents.items), columns=list(codebook.ITEM_COLUMNS))
        write_csv(item_table.sort_values("item", kind="stable"), root / _DERIVATIVES / "items.csv")
        entries_by_file[f"{_DERIVATIVES}/items.csv"] = codebook.ITEM_COLUMNS
    write_tsv(root / "codebook.tsv", codebook.build_codebook(entries_by_file))
    (root / ".bidsignore").write_bytes(f"codebook.tsv\n{PROVENANCE_FILE_NAME}\n".encode())
    (root / "README").write_bytes(f"{_README}{format_methods_text(dataset)}\n".encode())
    if disclosure.is_anonymous:  # The files' times would give the order of the ids.
        time_s = time.time()
        for path in root.rglob("*"):
            os.utime(path, (time_s, time_s))


def _describe_question(question: Item) -> str:
    """Return the question's wording and, for a rating, the label of each point."""
    is_scale = isinstance(ITEM_TYPES[question.type].layout, Scale)
    levels = [f"{n} = {label}" for n, label in enumerate(question.options, 1) if is_scale and label]
    return " to: " + " ".join(f"{question.stem} {'; '.join(levels)}".split())


def _copy_stimuli(root: Path, pages: Sequence[ShownPage]) -> dict[str, str]:
    """Copy each distinct image once, and return its name by page."""
    names = {}
    for shown in pages:
        source = shown.session.get_image_path(shown.step.page)
        if shown.step.kind in ("reading", "item") and source.is_file():
            names[shown.step.page] = name = f"{compute_digest(source)[:16]}.png"
            (root / "stimuli").mkdir(exist_ok=True)
            shutil.copyfile(source, root / "stimuli" / name)
    return names


def _write_participants(
    root: Path,
    table: pd.DataFrame,
    labels: Mapping[str, str],
    entries: codebook.Entries,
    disclosure: Disclosure,
) -> codebook.Entries:
    """Write the columns of `table` that `entries` has, and return the file's entries."""
    persons = table[list(entries)].drop_duplicates("person")
    ids = persons["person"] if disclosure.is_anonymous else "sub-" + persons["person"].map(labels)
    persons = persons.drop(columns="participant_id", errors="ignore")
    persons.insert(0, "participant_id", ids)
    entries = entries | codebook.create_entries(("participant_id", "", "The subject's directory"))
    write_tsv(root / "participants.tsv", persons)
    write_json(root / "participants.json", entries)
    return {name: entries[name] for name in persons.columns}


def _write_description(directory: Path, name: str, dataset_type: str) -> None:
    generator = {"Name": "gazescore", "Version": version("gazescore")}
    write_json(directory / DESCRIPTION_FILE_NAME, {
        "Name": name, "BIDSVersion": _BIDS_VERSION, "DatasetType": dataset_type,
        "GeneratedBy": [generator],
    })  # fmt: skip
