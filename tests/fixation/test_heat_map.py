import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from fixation.heat_map import PersonFixations, compute_density

SIZE_DEG = 40, 20
FIXATION = st.tuples(st.floats(0.3, 0.7), st.floats(0.3, 0.7), st.floats(0.05, 5))


def create_person(*fixations):
    return PersonFixations(*np.array(fixations, float).T)


def test_one_fixation_gives_a_normal_density():
    density = compute_density([create_person((0.25, 0.6, 0.3))], SIZE_DEG, 1.5)
    y, x = (np.indices(density.shape).T + 0.5).T / np.reshape(density.shape, (2, 1, 1))
    expected = multivariate_normal([10, 12], 1.5**2).pdf(np.dstack([40 * x, 20 * y]))
    np.testing.assert_allclose(density, 100 * expected, atol=1e-9)


@given(st.lists(st.lists(FIXATION, min_size=1, max_size=5), min_size=1, max_size=4))
def test_density_integrates_to_100_percent(persons):
    density = compute_density([create_person(*rows) for rows in persons], SIZE_DEG, 1)
    assert density.mean() * np.prod(SIZE_DEG) == pytest.approx(100, rel=1e-4)


def test_persons_count_equally_and_fixations_by_duration():
    slow, quick = create_person((0.1, 0.5, 90), (0.5, 0.5, 30)), create_person((0.9, 0.5, 0.2))
    thirds = np.array_split(compute_density([slow, quick], SIZE_DEG, 0.5), 3, axis=1)
    sums = np.array([part.sum() for part in thirds])
    assert sums / sums.sum() == pytest.approx([0.375, 0.125, 0.5])
