"""Fits with slopes, groups and covariates."""

import numpy as np
import pandas as pd
import pytest

import gazescore
from gazescore.reports.joint.findings import list_findings
from modeling.joint.simulation.datasets import draw_dataset, draw_persons
from modeling.joint.simulation.features import Features
from modeling.joint.simulation.generation import draw_simulation
from modeling.joint.simulation.populations import Population
from tests.helpers.fits import fit_with_few_replicates

pytestmark = pytest.mark.slow


def select_parameters(table, pattern):
    return table[table["parameter"].str.contains(pattern)]


def compute_z_scores(fit, truth, pattern):
    rows = select_parameters(fit.parameters.merge(truth), pattern)
    return (rows["mean"] - rows["value"]) / rows["sd"]


@pytest.fixture(scope="module")
def preknowledge_study():
    """A study in which 40% of the persons know the items i01 to i05."""
    return draw_simulation(
        Population(coupling=0.9), 240, 10, np.random.default_rng(1), Features(preknowledge=0.4)
    )


@pytest.fixture(scope="module")
def anchored_fit(preknowledge_study):
    return gazescore.fit(preknowledge_study.dataset, group="group", anchors=["i08", "i09", "i10"])


def test_anchored_fit_recovers_item_differences(anchored_fit, preknowledge_study):
    assert anchored_fit.converged and anchored_fit.summary["reference"] == "control"
    z = compute_z_scores(anchored_fit, preknowledge_study.truth, "_difference")
    assert len(z) == 21 and z.abs().max() < 3.5 and (z**2).mean() < 2
    rows = select_parameters(anchored_fit.parameters, "_difference")
    is_known, is_negative = rows["index"].str[:3] <= "i05", rows["upper"] < 0
    assert is_negative[is_known].all() and is_negative[~is_known].mean() < 0.4


def test_report_warns_of_clear_item_differences(anchored_fit):
    finding = next(f for f in list_findings(anchored_fit) if f.topic == "contrasts")
    assert finding.severity == "warning" and "differ clearly: i0" in finding.detail


def test_anchored_fit_finds_no_trait_difference(anchored_fit):
    effects = select_parameters(anchored_fit.parameters, "_effect")
    assert len(effects) == 4 and (effects["mean"].abs() < 3 * effects["sd"]).all()


def test_scores_use_item_differences(anchored_fit, preknowledge_study):
    scores = gazescore.score(anchored_fit, preknowledge_study.dataset).set_index("person")
    expected = anchored_fit.parameters.query("parameter == 'speed'").set_index("index")
    assert ((scores["speed"] - expected["mean"]).abs() / expected["sd"]).max() < 0.2


def test_checks_use_item_differences(anchored_fit):
    assert not anchored_fit.checks.query("level == 'test'")["misfit"].any()


def test_reference_changes_only_the_sign_of_differences():
    features = Features(dif=0.8, group_difference=0.5, without=("counts",))
    study = draw_simulation(Population(), 240, 10, np.random.default_rng(1), features)
    dataset = study.dataset[25 * 10 : -90 * 10]  # The groups have 95 and 30 persons.
    fits = [
        fit_with_few_replicates(dataset, group="group", reference=name, dif=True) for name in "AB"
    ]
    first, second = (
        select_parameters(fit.parameters, "_difference|_effect").reset_index() for fit in fits
    )
    assert all(fit.converged for fit in fits) and len(first) == 22
    assert ((first["mean"] + second["mean"]).abs() / first["sd"]).max() < 0.12
    assert compute_z_scores(fits[0], study.truth, "_difference").abs().max() < 3.5


def test_reference_does_not_change_effect_if_slopes_vary_widely(reference_data_directory):
    table = pd.read_csv(reference_data_directory / "data/responses/sbsat.csv")
    responses = table[["person", "item", "correct", "native"]]
    fits = [
        fit_with_few_replicates(responses, group="native", reference=name, dif=True)
        for name in "01"
    ]
    first, second = (select_parameters(fit.parameters, "_effect").iloc[0] for fit in fits)
    assert first["mean"] == pytest.approx(-second["mean"], abs=0.15 * first["sd"])


def test_trait_regression_is_recovered_in_covariate_units():
    rng = np.random.default_rng(2)
    persons = draw_persons([f"p{n}" for n in range(300)], np.diag([0.6, 0.06, 0.06]), rng)
    age = pd.Series(rng.uniform(18, 70, 300), persons.index)
    sex = pd.Series(rng.choice(["M", "F"], 300), persons.index)
    persons["speed"] -= 0.01 * age
    persons["ability"] += 0.7 * (sex == "M")
    persons["engagement"] += 0.3 * (sex == "M")
    columns = {"time_intensity": 3, "visual_intensity": 4, "time_sd": 0.4, "dispersion": 30}
    items = pd.DataFrame({"difficulty": np.linspace(-1, 1, 8), **columns}, list("abcdefgh"))
    dataset = draw_dataset(persons, items, 0.5, rng)
    dataset = dataset.assign(age=dataset["person"].map(age), sex=dataset["person"].map(sex))
    fit = fit_with_few_replicates(dataset, covariates=["age", "sex"])
    truth = pd.DataFrame(
        {
            "ability": [0, 0.7],
            "speed": [-0.01, 0],
            "engagement": [0, 0.3],
            "net_engagement": [-0.005, 0.3],
        },
        ["age", "sex=M"],
    )
    truth = truth.add_suffix("_effect").reset_index().melt("index", var_name="parameter")
    z = compute_z_scores(fit, truth, "_effect")
    assert fit.converged and len(z) == 8 and z.abs().max() < 3
    assert fit.parameters.merge(truth).query("value != 0").eval("lower * upper > 0").all()


@pytest.fixture(scope="module")
def slope_study():
    return draw_simulation(
        Population((1.5, 0.5, 0.5)), 300, 12, np.random.default_rng(3), Features(slope_sd=0.6)
    )


@pytest.fixture(scope="module")
def slope_fit(slope_study):
    return fit_with_few_replicates(slope_study.dataset, counts=False, slopes=True)


def test_slopes_are_recovered(slope_fit, slope_study):
    z = compute_z_scores(slope_fit, slope_study.truth, "^slope|^difficulty")
    assert slope_fit.converged and len(z) == 24 and (z**2).mean() < 2


def test_loo_prefers_slopes_where_they_differ(slope_fit, slope_study):
    rasch_fit = fit_with_few_replicates(slope_study.dataset, counts=False)
    table = gazescore.compare({"Rasch": rasch_fit, "2PL": slope_fit})
    assert table["fit"][0] == "2PL" and table["elpd_diff"][1] < -2 * table["se_diff"][1]


def test_groups_whose_only_common_items_are_anchors_have_no_differences(
    preknowledge_study, tmp_path
):
    dataset, anchors = preknowledge_study.dataset, ["i08", "i09", "i10"]
    is_own = (dataset["group"] == "control") == (dataset["item"] <= "i03")
    dataset = dataset[is_own | dataset["item"].isin(anchors)].drop(columns=["rt", "fixations"])
    fit = fit_with_few_replicates(dataset, tmp_path, group="group", anchors=anchors)
    assert select_parameters(fit.parameters, "_difference").empty and fit.converged
