import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixation.reading.page_summary import summarize_page
from fixation.reading.word_assignment import assign_words
from fixation.reading.word_measures import WordSequence, measure_words
from tests.helpers.reading import create_block, create_words

BLOCK = create_block(create_words(line_count=2, words_per_line=3))
NAN = np.nan


def create_sequence(words, entries=(0,)):
    """Return fixations that last 1, 2, 4, ... s, so that a sum identifies its terms."""
    rows = np.arange(len(words))
    return WordSequence(np.array(words, int), 2.0**rows, np.isin(rows, entries))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fixations", [3, 1, 2, 2, 0, 0]),
        ("first_fixation_duration_s", [1, 8, 4, 64, NAN, NAN]),
        ("gaze_duration_s", [3, 8, 4, 192, NAN, NAN]),
        ("go_past_duration_s", [3, 24, 60, 192, NAN, NAN]),
        ("total_duration_s", [19, 8, 36, 192, 0, 0]),
        ("skipped", [0, 1, 0, 0, NAN, NAN]),
        ("regressions_in", [1, 0, 0, 0, 0, 0]),
        ("regressions_out", [0, 1, 1, 0, 0, 0]),
    ],
)
def test_measure_matches_its_definition(name, expected):
    measures = measure_words(BLOCK, create_sequence([0, 0, 2, 1, 0, 2, 3, 3]))
    np.testing.assert_array_equal(measures[name], expected)


def test_leaving_the_text_ends_a_pass_and_is_no_regression():
    measures = measure_words(BLOCK, create_sequence([0, 1, 1, 0], entries=(0, 2, 3)))
    assert measures["gaze_duration_s"][1] == 2
    assert measures["regressions_in"].sum() == measures["regressions_out"].sum() == 0


def test_gaze_position_at_page_onset_skips_no_words():
    skipped = measure_words(BLOCK, create_sequence([5, 1, 0, 1, 3]))["skipped"]
    np.testing.assert_array_equal(skipped, [0, 0, 1, 0, NAN, NAN])


@given(st.lists(st.integers(0, 5), max_size=20))
def test_durations_are_nested_and_add_up(words):
    sequence = create_sequence(words)
    measures = measure_words(BLOCK, sequence)
    first, gaze, go_past, total = (
        np.nan_to_num(measures[f"{name}_duration_s"])
        for name in ("first_fixation", "gaze", "go_past", "total")
    )
    assert ((first <= gaze) & (gaze <= go_past) & (gaze <= total)).all()
    assert total.sum() == sequence.duration_s.sum()


def test_page_summary_counts_only_the_words_reached():
    sequence = create_sequence([0, 2, 1, 3])
    summary = summarize_page(sequence, measure_words(BLOCK, sequence), reading_s=2)
    assert summary == pytest.approx({
        "word_fixations": 4, "total_duration_s": 15, "mean_fixation_duration_s": 3.75,
        "words_reached": 4, "fixated_share": 4 / 6, "skipped_share": 1 / 4,
        "regression_share": 1 / 3, "forward_saccade_words": 2, "words_per_minute": 120,
    })  # fmt: skip


def test_fixation_gets_the_nearest_word_of_its_line():
    lines, x = np.array([0, 0, 1, 1, 1, -1]), np.array([391, 393, 290, 600, 800, 350.0])
    assert assign_words(BLOCK, lines, x).tolist() == [0, 1, 3, 5, -1, -1]
