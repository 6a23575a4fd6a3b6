"""List and score a session's answers. The dataset and the replay both use these."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from sessions.item_types.base import Scale
from sessions.item_types.item import Item
from sessions.item_types.registry import ITEM_TYPES, is_typed
from sessions.rendering.steps import get_navigation
from sessions.storage.session_state import StepRecord
from sessions.storage.session_store import StoredSession


def list_answer_rows(session: StoredSession, person: str) -> list[dict[str, object]]:
    """Return a row for each item of the test, in the item sheet's order.

    `step` indexes the steps, `source` is the `Item`, and `final_answer` is as its type stores it.
    """
    manifest, state = session.manifest, session.state
    items_by_id = {item.id: item for item in manifest.items}
    reading_s: defaultdict[str, float] = defaultdict(float)
    rows: list[dict[str, object]] = []
    for index, (step, record) in enumerate(zip(manifest.steps, state.records, strict=True)):
        if step.kind == "reading" and not step.is_practice:
            reading_s[step.passage] += np.nan if record.is_interrupted else record.used_s
        if step.kind != "item" or step.is_practice:
            continue
        item, status = items_by_id[step.item], state.get_status(index)
        row: dict[str, object] = {
            "person": person, "item": step.item, "status": status,
            "final_answer": record.final_answer, **_format_answers(item, record),
            "rt": record.used_s if status in ("answered", "omitted") else np.nan,
            "censored_s": record.used_s if status == "timed_out" else np.nan,
            "position": len(rows) + 1, "block": step.block_name, "passage": step.passage,
            "condition": manifest.condition, "key": step.key, "version": step.version,
            "step": index, "session": session.directory.name, "created": manifest.created_at,
            "stored_item": step.item, "variant": item.condition, "source": item,
            "own_limit_s": item.limit_s, "showings": record.showing_count,
            "answer_changes": record.change_count if record.visits else np.nan,
        }  # fmt: skip
        if step.passage in reading_s:
            row["reading_s"] = reading_s[step.passage] if record.visits else np.nan
        if get_navigation(manifest.settings, step).review:
            row["marked"] = int(record.was_marked) if record.visits else np.nan
        if manifest.steps[index + 1].kind == "confidence":
            row |= _get_confidence(state.records[index + 1], record.final_answer)
        rows.append(row)
    return sorted(rows, key=lambda row: items_by_id[str(row["item"])].row)


def _format_answers(item: Item, record: StepRecord) -> dict[str, str]:
    answer, draft = record.final_answer, "" if record.answer else record.draft
    if is_typed(item.type):
        return {"option": "", "answer": answer.strip(), "unconfirmed_option": draft.strip()}
    columns = {"option": ";".join(answer), "unconfirmed_option": ";".join(draft)}
    if isinstance(record.item_type.layout, Scale):
        columns["answer"] = answer and record.item_type.format_answer(item, answer)
    return columns


def _get_confidence(record: StepRecord, final_answer: str) -> dict[str, float]:
    """Return the last rating and its time, unless the answer has changed since."""
    if not (record.answer and record.item_answer == final_answer):
        return {"confidence": np.nan, "confidence_rt": np.nan}
    visit = record.visits[-1]
    return {
        "confidence": 1 + ord(record.answer) - ord("A"),
        "confidence_rt": np.nan if record.is_interrupted else visit.end_s - visit.start_s,
    }


def score_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `score` and `max_score` by each row's key.

    An item skipped or timed out with no answer scores 0. An answer without a key has no score.
    """
    scores = [
        compute_score(item if item.key == key else replace(item, key=key), answer, status)
        for item, key, answer, status in zip(
            rows["source"], rows["key"], rows["final_answer"], rows["status"], strict=True
        )
    ]
    max_scores = [item.max_score for item in rows["source"]]
    return pd.DataFrame({"score": scores, "max_score": max_scores}, rows.index, dtype=float)


def compute_score(item: Item, answer: str, status: str) -> float:
    if item.max_score and answer and item.key:
        return item.max_score * ITEM_TYPES[item.type].compute_credit(item, answer)
    return 0 if item.max_score and not answer and status in ("omitted", "timed_out") else np.nan


def compute_correctness(scores: pd.DataFrame) -> pd.Series:
    """Return 1 where `score` is the maximum, 0 where it is less, and NaN where it is missing."""
    return (scores["score"] == scores["max_score"]).astype(float).where(scores["score"].notna())
