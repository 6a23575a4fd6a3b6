import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.reading_trials import read_trials
from fixation.reading.line_assignment import assign_lines
from fixation.reading.reliability import describe_small_text, find_withholding_reason
from fixation.reading.text_block import NO_INDEX
from tests.helpers.reading import LINE_PITCH_PX, create_block, create_fixations, create_words

WORDS = create_words()
BLOCK = create_block(WORDS)


def get_positions(indices=None, noise_px=4):
    return create_fixations(WORDS, indices, noise_px)[["x_px", "y_px"]].to_numpy(copy=True).T


def assign_points(x, y, block=BLOCK, **options):
    return assign_lines(block, x, y, np.full(len(x), 0.2), **options)


@pytest.mark.parametrize(
    "compute_error_lines",
    [
        pytest.param(lambda x, y: 0.7, id="offset"),
        pytest.param(lambda x, y: (x - 300) / 1000, id="slope"),
        pytest.param(lambda x, y: -np.linspace(0, 0.8, len(x)), id="drift"),
    ],
)
def test_errors_of_over_half_a_line_are_corrected(compute_error_lines):
    x, y = get_positions()
    lines = assign_points(x, y + LINE_PITCH_PX * compute_error_lines(x, y)).lines
    assert lines.tolist() == BLOCK.word_lines.tolist()


@pytest.mark.parametrize(
    "indices",
    [[*range(45), *range(12, 18), *range(45, 60)], [*range(25)], [*range(60), *range(60)]],
    ids=["lookback", "unfinished", "twice"],
)
def test_reading_need_not_pass_each_line_once(indices):
    assert (
        assign_points(*get_positions(indices)).lines.tolist() == BLOCK.word_lines[indices].tolist()
    )


def test_fixation_away_from_the_text_has_no_line():
    x, y = get_positions()
    y[25] = 900
    expected = np.where(np.arange(60) == 25, NO_INDEX, BLOCK.word_lines)
    assert assign_points(x, y).lines.tolist() == expected.tolist()


def test_returning_gaze_may_land_on_any_line():
    indices = [*range(30), 45, 13, 54]
    visits = np.array([0] * 30 + [1, 2, 3])
    lines = assign_points(*get_positions(indices), visits=visits).lines
    assert lines.tolist() == BLOCK.word_lines[indices].tolist()


def test_right_to_left_text_is_assigned_like_its_mirror_image():
    mirrored = create_block(WORDS.assign(left=2000 - WORDS["right"], right=2000 - WORDS["left"]))
    x, y = get_positions(noise_px=20)
    assert np.allclose(
        assign_points(2000 - x, y, mirrored).posteriors, assign_points(x, y).posteriors
    )


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9) | st.floats(0, 1000)] * 2), max_size=30),
    st.integers(1, 4),
)
def test_posteriors_are_probabilities_for_any_positions(positions, line_count):
    x, y = np.reshape(positions, (-1, 2)).T
    posteriors = assign_points(x, y, create_block(create_words(line_count))).posteriors
    assert posteriors.shape == (len(x), line_count + 1)
    assert (posteriors >= 0).all()
    assert np.allclose(posteriors.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("noise_px", "error_px", "expected"),
    [(4, np.nan, ""), (4, 30, ""), (4, 45, "text too small"), (35, np.nan, "text too small")],
)
def test_words_are_withheld_if_noise_or_error_is_large(noise_px, error_px, expected):
    assignment = assign_points(*get_positions(noise_px=noise_px))
    assert find_withholding_reason(BLOCK, assignment, error_px) == expected


def test_words_are_withheld_if_gaze_runs_between_two_lines():
    x, y = get_positions(range(20, 30))
    assignment = assign_points(x, y + LINE_PITCH_PX / 2)
    assert find_withholding_reason(BLOCK, assignment, np.nan) == "lines ambiguous"


def test_small_text_is_described_only_below_a_typical_error():
    assert describe_small_text([BLOCK], px_per_deg=40) == ""
    assert "under 0.49 degrees" in describe_small_text([BLOCK], px_per_deg=80)


def test_lines_agree_with_human_correctors(reference_data_directory):
    accuracies = [
        np.mean(assign_lines(t.block, t.x, t.y, t.duration_s).lines == t.lines)
        for t in read_trials(reference_data_directory)
    ]
    assert np.mean(accuracies) >= 0.975
