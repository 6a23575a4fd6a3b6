"""Screening flags planted outliers, and retains data that the model explains."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit

import gazescore
from modeling.data.observations import Observations, build_observations
from modeling.joint.screening.exclusions import Exclusion, apply_exclusions, find_exclusions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPE = ITEM_COUNT, PERSON_COUNT = 20, 200


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def create_observations(channels):
    item_count, person_count = shape = next(iter(channels.values())).shape
    return Observations(
        persons=[f"p{index}" for index in range(person_count)],
        items=[f"i{index}" for index in range(item_count)],
        channels=channels,
        exposure=np.ones(shape),
        is_timed_out=np.zeros(shape, bool),
    )


def draw_channels(rng, mean_count=80.0, dispersion=200.0, passage_sd=0.0):
    """Return channels like those of a reading test: about 20 s an item, and a coupling of 0.95."""
    times = rng.normal(0, 0.3, (ITEM_COUNT, 1)) + rng.normal(0, 0.25, PERSON_COUNT)
    times = times + rng.normal(0, 0.35, SHAPE)
    passages = np.repeat(rng.normal(0, passage_sd, (ITEM_COUNT // 5, PERSON_COUNT)), 5, axis=0)
    means = mean_count * np.exp(0.95 * times + rng.normal(0, 0.12, PERSON_COUNT) + passages)
    logits = rng.normal(0.5, 1, (ITEM_COUNT, 1)) + rng.normal(0, 1, PERSON_COUNT)
    return {
        "responses": rng.binomial(1, expit(logits)).astype(float),
        "times": times + np.log(20),
        "counts": rng.poisson(means * rng.gamma(dispersion, 1 / dispersion, SHAPE)).astype(float),
    }


def find_flags(channels, reference_channels=None):
    reference = reference_channels and create_observations(reference_channels)
    return find_exclusions(create_observations(channels), reference)


def select_persons(channels, indices):
    return {name: values[:, indices] for name, values in channels.items()}


def plant_rapid_responses(channels, rng, share, accuracy):
    is_rapid = rng.random(SHAPE) < share
    channels["times"][is_rapid] = rng.normal(0.3, 0.3, is_rapid.sum())
    channels["responses"][is_rapid] = rng.binomial(1, accuracy, is_rapid.sum())
    del channels["counts"]
    return is_rapid


@pytest.mark.parametrize("coupling", [0, 0.9])
@pytest.mark.parametrize("preknowledge", [None, 0.3])
def test_clean_simulations_are_retained(coupling, preknowledge):
    datasets = [
        gazescore.simulate(
            persons=persons, items=items, coupling=coupling, preknowledge=preknowledge
        )
        for persons, items in [(12, 10), (100, 2), (1000, 25)]
    ]
    flags = [find_exclusions(build_observations(dataset)).ravel() for dataset in datasets]
    assert np.mean(np.concatenate(flags) > 0) < 0.0002


@pytest.mark.parametrize("share", [0.02, 0.1, 0.25])
def test_rapid_guesses_are_flagged(rng, share):
    channels = draw_channels(rng)
    is_guess = plant_rapid_responses(channels, rng, share, accuracy=0.25)
    flags = find_flags(channels)
    assert np.mean(flags[is_guess] == Exclusion.RAPID_GUESS) > 0.9
    assert np.mean(flags[~is_guess] > 0) < 0.002


def test_rapid_guesses_on_items_with_chance_accuracy_are_flagged(rng):
    channels = draw_channels(rng)
    channels["responses"] = rng.binomial(1, 0.25, SHAPE).astype(float)
    is_guess = plant_rapid_responses(channels, rng, 0.05, accuracy=0.25)
    assert np.mean(find_flags(channels)[is_guess] == Exclusion.RAPID_GUESS) > 0.9


@pytest.mark.parametrize(
    ("time_s", "expected"), [(1.5, Exclusion.OUTLYING_COUNT), (0.05, Exclusion.RAPID_GUESS)]
)
def test_isolated_short_time_loses_only_its_count_if_heavy_tail_explains_it(rng, time_s, expected):
    channels = draw_channels(rng)
    channels["times"][:10, :20] = rng.normal(0.5, 0.2, (10, 20))
    channels["responses"][:10, :20] = rng.binomial(1, 0.25, (10, 20))
    channels["times"][0, -1], channels["counts"][0, -1] = np.log(time_s), 5
    flags = find_flags(channels)
    assert np.mean(flags[:10, :20] & Exclusion.RAPID_GUESS) > 0.95 and flags[0, -1] == expected


def test_rapid_correct_responses_are_retained(rng):
    channels = draw_channels(rng)
    plant_rapid_responses(channels, rng, 0.1, accuracy=0.9)
    assert not find_flags(channels).any()


def test_rapid_times_without_responses_are_retained(rng):
    channels = draw_channels(rng)
    plant_rapid_responses(channels, rng, 0.1, accuracy=0.25)
    assert not find_flags({"times": channels["times"]}).any()


def test_heavy_tailed_times_with_informative_responses_are_retained(rng):
    channels = draw_channels(rng)
    times = channels["times"] + 0.4 * rng.standard_t(3, SHAPE)
    assert not find_flags({"responses": channels["responses"], "times": times}).any()


def test_timeouts_cause_few_flags(rng):
    channels = draw_channels(rng)
    is_timeout = channels["times"] > np.quantile(channels["times"], 0.6, axis=1, keepdims=True)
    channels["times"][is_timeout] = channels["responses"][is_timeout] = np.nan
    assert np.mean(find_flags(channels) > 0) < 0.001


@pytest.mark.parametrize("has_times", [True, False], ids=["times", "no times"])
@pytest.mark.parametrize("lost_item_count", [5, 10, 20])
@pytest.mark.parametrize("lost_mean", [0, 2])
def test_lost_gaze_of_many_persons_is_flagged(rng, has_times, lost_item_count, lost_mean):
    channels = draw_channels(rng, passage_sd=0.1)
    is_lost = np.zeros(SHAPE, bool)
    is_lost[:lost_item_count, :30] = True
    channels["counts"][is_lost] = rng.poisson(lost_mean, is_lost.sum())
    flags = find_flags(channels if has_times else {"counts": channels["counts"]})
    assert np.mean(flags[is_lost] == Exclusion.OUTLYING_COUNT) > 0.9
    assert np.mean(flags[~is_lost] > 0) < 0.002


def test_zeros_among_overdispersed_counts_are_flagged_jointly(rng):
    channels = draw_channels(rng, mean_count=50, dispersion=2)
    channels["counts"][:10, :20] = 0
    assert np.mean(find_flags(channels)[:10, :20] == Exclusion.OUTLYING_COUNT) > 0.9


def test_single_high_count_is_flagged(rng):
    channels = draw_channels(rng)
    channels["counts"][3, 7] *= 10
    assert np.argwhere(find_flags(channels)).tolist() == [[3, 7]]


@pytest.mark.parametrize("factor", [0.3, 3])
def test_outlying_rate_flags_all_counts_of_person(rng, factor):
    channels = draw_channels(rng)
    channels["counts"][:, 0] = np.round(factor * channels["counts"][:, 0])
    assert np.all(find_flags(channels)[:, 0] == Exclusion.OUTLYING_COUNT)


def test_exposure_explains_low_counts(rng):
    observed = create_observations(draw_channels(rng))
    observed.exposure[:10, :5] = 0.1
    counts = observed.channels["counts"]
    counts[:] = rng.binomial(counts.astype(int), observed.exposure)
    assert not find_exclusions(observed).any()


@pytest.mark.parametrize(
    ("mean_count", "zero_share"), [(1, 0), (5, 0), (5, 0.3), (80, 0.05), (80, 0.5)]
)
def test_common_zeros_are_retained(rng, mean_count, zero_share):
    channels = draw_channels(rng, mean_count)
    channels["counts"][rng.random(SHAPE) < zero_share] = 0
    assert not find_flags(channels).any()


@pytest.mark.parametrize("factor", [1 / 15, 1000])
def test_outlying_speed_is_flagged(rng, factor):
    channels = draw_channels(rng)
    channels["times"][:, 0] += np.log(factor)
    channels["responses"][:, 0] = 1
    flags = find_flags(channels)
    assert np.all(flags[:, 0] == Exclusion.OUTLYING_SPEED)
    assert not flags[:, 1:].any()


@pytest.mark.parametrize("group_size", [20, 60, 100])
def test_slower_group_is_retained(rng, group_size):
    times = draw_channels(rng)["times"]
    times[:, :group_size] += np.log(5)
    assert not find_flags({"times": times}).any()


def test_flags_are_independent_of_person_order(rng):
    channels = draw_channels(rng)
    channels["counts"][:8, :20] = 1
    channels["times"][:, 20:25], channels["responses"][:, 20:25] = 0, 0
    order = rng.permutation(PERSON_COUNT)
    assert np.array_equal(
        find_flags(select_persons(channels, order)), find_flags(channels)[:, order]
    )


def test_reference_gives_same_flags_to_single_person_and_batch(rng):
    channels = draw_channels(rng)
    reference, new = (select_persons(channels, s) for s in (slice(4, None), slice(4)))
    new["times"][:2, 1] = 0
    new["counts"][:15, 2] = 0
    new["times"][:, 3] += np.log(1000)
    expected = np.zeros((ITEM_COUNT, 4))
    expected[:2, 1] = Exclusion.RAPID_GUESS
    expected[:15, 2] = Exclusion.OUTLYING_COUNT
    expected[:, 3] = Exclusion.OUTLYING_SPEED
    single_flags = [find_flags(select_persons(new, [index]), reference) for index in range(4)]
    assert np.array_equal(find_flags(new, reference), expected)
    assert np.array_equal(np.hstack(single_flags), expected)


def test_channel_absent_from_reference_is_retained(rng):
    channels = draw_channels(rng)
    channels["times"][:, 0] = channels["counts"][:, 1] = 0
    assert not find_flags(channels, {"responses": channels["responses"]}).any()


def test_fit_retains_channel_whose_values_are_all_outlying(rng):
    channels = draw_channels(rng)
    channels["times"][:, 0] += np.log(1000)
    channels["counts"][:, 1:] = np.nan
    assert not find_flags(channels).any()


@pytest.mark.parametrize(
    ("keeps_responses", "expected_responses"), [(False, [0, 1, 0, 0]), (True, [0, 0, 0, 0])]
)
def test_apply_exclusions_removes_values_by_flag(keeps_responses, expected_responses):
    observed = create_observations({n: np.ones((1, 4)) for n in ("responses", "times", "counts")})
    flags = np.array([[0, *Exclusion]], np.uint8)
    screened = apply_exclusions(observed, flags, keeps_responses=keeps_responses)
    assert {name: np.isnan(values[0]).tolist() for name, values in screened.channels.items()} == {
        "responses": expected_responses,
        "times": [0, 1, 0, 1],
        "counts": [0, 1, 1, 1],
    }
    assert not np.isnan(list(observed.channels.values())).any()


@st.composite
def draw_degenerate_observations(draw, item_count):
    shape = item_count, draw(st.integers(1, 12))
    values = {
        "responses": [0, 1, np.nan],
        "times": [-7, 0, 3, 3.1, 12, np.nan],
        "counts": [0, 1, 50, 1e6, np.nan],
    }
    names = draw(st.lists(st.sampled_from(list(values)), min_size=1, unique=True))
    channels = {n: draw(arrays(float, shape, elements=st.sampled_from(values[n]))) for n in names}
    exposure = draw(arrays(float, shape, elements=st.sampled_from([1, 0.5, 0.001])))
    return replace(create_observations(channels), exposure=exposure)


@settings(max_examples=30)
@given(st.data(), st.integers(1, 5))
def test_degenerate_data_retain_each_channel_without_warnings(data, item_count):
    observed, new = (data.draw(draw_degenerate_observations(item_count)) for _ in range(2))
    screened = apply_exclusions(observed, find_exclusions(observed))
    for name, values in observed.channels.items():
        assert np.isnan(screened.channels[name]).all() == np.isnan(values).all()
    flags = find_exclusions(new, screened)
    assert (flags.shape, flags.dtype) == (new.exposure.shape, np.uint8)


@pytest.fixture
def read_observations(reference_data_directory):
    def read_file(name):
        dataset = pd.read_csv(reference_data_directory / name)
        return build_observations(dataset[dataset["rt"].notna()])

    return read_file


def test_sbsat_loses_pages_with_lost_gaze(read_observations):
    observed = read_observations("data/responses/sbsat.csv")
    flags = find_exclusions(observed)
    rates_per_s = observed.channels["counts"] / np.exp(observed.channels["times"])
    assert np.all(flags[rates_per_s < 1] == Exclusion.OUTLYING_COUNT)
    assert flags[:, observed.persons.index("msd012")].all()
    assert not flags[rates_per_s > 2].any()


def test_mars_threshold_is_two_to_four_seconds(read_observations):
    observed = read_observations("data/responses/mars.csv.gz")
    is_guess = find_exclusions(observed) & Exclusion.RAPID_GUESS > 0
    assert 2 < np.exp(observed.channels["times"][is_guess].max()) < 4
    assert observed.channels["responses"][is_guess].mean() == pytest.approx(0.25, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pisa2018.csv", "timss2019.csv", "credential.csv.gz"])
def test_real_times_are_mostly_retained(read_observations, name):
    assert np.mean(find_exclusions(read_observations(f"data/responses/{name}")) > 0) < 0.02


def test_new_persons_are_flagged_against_sbsat(read_observations):
    observed = read_observations("data/responses/sbsat.csv")
    new = read_observations("faults/new-persons.csv")
    reference = apply_exclusions(observed, find_exclusions(observed))
    flags = find_exclusions(new.reindex(new.persons, observed.items), reference)
    assert {person: set(column) for person, column in zip(new.persons, flags.T, strict=True)} == {
        "15of20": {0},
        "15of20-tracker-dead": {Exclusion.OUTLYING_COUNT},
        "5of20-normal-times": {0},
        "5of20-1s-each": {Exclusion.RAPID_GUESS | Exclusion.OUTLYING_SPEED},
        "0of20-half-second": {Exclusion.RAPID_GUESS | Exclusion.OUTLYING_SPEED},
        "milliseconds": {Exclusion.OUTLYING_SPEED},
    }
