"""Compare the default model's posterior with that of the same model written plainly in PyMC.

The data have time-outs, heavy tails, passages, slopes in two channels and a time dependence.
"""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

import gazescore
from benchmarks.measuring import print_table
from modeling.joint.design import JointModelData
from modeling.joint.storage import read_tree

# Rows are times, counts and responses, with additive signs.
TRAIT_SD_SCALES, ITEM_SD_SCALES, ITEM_MEANS = [0.5, 0.5, 1.5], [1, 1, 2], [3.5, 4, 0]
# From the additive effects' correlations to the reported ones.
SIGNS = {"person": np.array([-1, 1, -1]), "item": np.array([-1, -1, 1])}


def draw_effects(name: str, sd_scales: list[float], count: int) -> pt.TensorVariable:
    sds = pm.HalfNormal.dist(sd_scales)
    factor, correlations, _ = pm.LKJCholeskyCov(f"{name}_factor", n=3, eta=2, sd_dist=sds)
    pm.Deterministic(f"{name}_correlation", correlations[[2, 2, 0], [0, 1, 1]] * SIGNS[name])
    return factor @ pm.Normal(f"{name}_z", shape=(3, count))


def draw_slopes(name: str, item_count: int) -> pt.TensorVariable:
    scale = 0.15 + pm.LogNormal(f"{name}_scale", -2, 1)
    z = pm.ZeroSumNormal(f"{name}_z", 1, shape=item_count)
    ratio = pm.logp(pm.StudentT.dist(nu=4), z) - pm.logp(pm.Normal.dist(), z)
    pm.Potential(f"{name}_t_prior", ratio)
    return pm.Deterministic(name, 1 + scale * z)[:, None]


def build_plain_model(model_data: JointModelData) -> pm.Model:
    observed, passages = model_data.observed, model_data.passages
    (item_count, person_count), bounds = observed.exposure.shape, observed.censoring["times"]
    is_timed, is_censored = np.isfinite(observed.log_time), np.isfinite(bounds)
    with pm.Model() as model:
        persons = draw_effects("person", TRAIT_SD_SCALES, person_count)
        items = draw_effects("item", ITEM_SD_SCALES, item_count)
        items = (items + pm.Normal("mean", ITEM_MEANS, 3)[:, None])[..., None]
        shape = 3, len(passages.names)
        testlet_sds = pm.HalfNormal("testlet_sd", np.c_[TRAIT_SD_SCALES], shape=shape)
        u = testlet_sds[..., None] * pm.Normal("testlet_z", shape=(*shape, person_count))
        u = u[:, passages.item_indices]
        sd = pm.HalfNormal("time_sd", 1, shape=item_count)[:, None]
        ratio = 1 + pm.LogNormal("excess_ratio", 0, 1, shape=item_count)[:, None]
        a = pm.HalfNormal("root_overdispersion", 0.5, shape=item_count)[:, None] ** 2

        mean = items[0] + draw_slopes("time_slope", item_count) * persons[0] + u[0]
        components = [pm.Normal.dist(mean, scale) for scale in (sd, sd * ratio)]
        times = pm.Mixture.dist([0.9, 0.1], components)
        log_time = np.nan_to_num(observed.log_time)
        pm.Potential("times", pm.logp(times, log_time)[is_timed])
        log_survival = pt.log1mexp(pm.logcdf(times, np.nan_to_num(bounds))[is_censored])
        pm.Potential("timeouts", log_survival)
        residual = log_time - items[0] - persons[0]
        rate = pt.exp(items[1] + persons[1] + u[1] + pm.Normal("coupling") * residual)
        counts = pm.NegativeBinomial.dist(mu=rate, alpha=1 / a)
        pm.Potential("counts", pm.logp(counts, np.nan_to_num(observed.count))[is_timed])
        logit = items[2] + draw_slopes("slope", item_count) * persons[2] + u[2]
        responses = pm.Bernoulli.dist(logit_p=logit + pm.Normal("time_dependence") * residual)
        pm.Potential("responses", pm.logp(responses, np.nan_to_num(observed.correct))[is_timed])

        for name, value in {
            "ability": persons[2],
            "speed": -persons[0],
            "engagement": persons[1],
            "time_intensity": items[0, :, 0],
            "visual_intensity": items[1, :, 0],
            "time_tail_ratio": ratio[:, 0],
            "testlet_variance": testlet_sds[[2, 0, 1]].ravel() ** 2,
        }.items():
            pm.Deterministic(name, value)
    return model


if __name__ == "__main__":
    features = {"timeouts": 0.1, "tail_ratio": 3.5, "passages": 2, "time_dependence": -0.5}
    dataset = gazescore.simulate(persons=60, items=8, coupling=0.9, slope_sd=0.3, **features)
    options = dict.fromkeys(["slopes", "time_slopes", "time_dependence"], True)
    fit = gazescore.fit(dataset, exclude_outliers=False, **options)
    draws, data = read_tree(fit.tree)
    compiled = nutpie.compile_pymc_model(build_plain_model(data))
    trace = nutpie.sample(compiled, draws=1500, tune=500, chains=2, seed=1, progress_bar=False)
    rows = []
    for name in [name for name in draws.data_vars if name in trace.posterior]:
        ours, plain = (d[name].to_numpy() for d in (draws, trace.posterior))
        errors = np.abs(ours.mean((0, 1)) - plain.mean((0, 1))) / plain.std((0, 1))
        sd_ratios = ours.std((0, 1)) / plain.std((0, 1))
        rows.append([name, f"{errors.max():.3f}", f"{np.mean(sd_ratios):.3f}"])
    print_table(["Parameter", "Largest difference of means, in SDs", "Mean ratio of SDs"], rows)
