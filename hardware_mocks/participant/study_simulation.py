"""Fill a study with simulated sessions that reproduce a given dataset."""

import random
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from hardware_mocks.miscalibration import draw_miscalibration
from hardware_mocks.participant.session_driver import PlannedResponse, simulate_session
from sessions.rendering.page_sequence import PageSequence
from sessions.runtime.enrollment import enroll_participant
from sessions.study.counterbalancing import order_items
from sessions.study.loader import Study

_SCREEN_SIZE_PX = 1920, 1080


def count_words_to_read(study: Study) -> dict[str, float]:
    """Return each item's word count. A passage counts fully once, and afterward by a quarter."""
    word_counts, previous_passages = {}, set()
    for item in study.items:
        passage_word_count = len(study.passages.get(item.passage, "").split())
        passage_weight = 0.25 if item.passage in previous_passages else 1
        item_word_count = len(" ".join([item.stem, *item.options]).split())
        word_counts[item.id] = item_word_count + passage_word_count * passage_weight
        previous_passages.add(item.passage)
    return word_counts


def simulate_study(
    study: Study,
    dataset: pd.DataFrame,
    rng: np.random.Generator,
    iterate_persons: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> None:
    """Enroll and simulate a miscalibrated session for each person in `dataset`.

    `dataset` has the columns person, item, correct, rt and fixations. `iterate_persons` can
    report progress. The study must not shuffle, because all persons share one layout of the pages.
    """
    responses: dict[str, dict[str, PlannedResponse]] = {}
    for row in dataset.to_dict("records"):
        response = PlannedResponse(row["correct"], row["rt"], row["fixations"])
        responses.setdefault(row["person"], {})[row["item"]] = response
    ordered_items = order_items(study.items, study.settings, "", "", 0)
    pages = PageSequence(study, ordered_items, _SCREEN_SIZE_PX)
    for person in iterate_persons(list(responses)):
        session_directory = enroll_participant(
            study, person, _SCREEN_SIZE_PX, "simulated", build_pages=lambda *_: pages
        )
        seed = int(rng.integers(2**63))
        miscalibration = draw_miscalibration(random.Random(seed + 1), study.settings.monitor.screen)
        simulate_session(session_directory, responses[person], seed, miscalibration=miscalibration)
