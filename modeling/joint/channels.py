"""The channels of the joint model: which column has which family, names and priors.

The model holds effects in additive form: a channel's predictor is its item effect plus its person
effect. A reported effect is the additive one times its sign, so (-b, theta) for responses,
(beta, -tau) for times, and (m, omega) for counts.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from modeling.data.observations import ObservedColumn
from modeling.joint.families.base import Family
from modeling.joint.families.registry import FAMILIES


@dataclass(frozen=True)
class RandomEffect:
    """A random effect: its reported name, its sign, and the scale of its SD's half-normal prior."""

    name: str
    sign: int
    sd_prior_scale: float


@dataclass(frozen=True)
class Channel:
    """One kind of observation, with its likelihood family and its person trait.

    Attributes:
        name: the key in `Observations.channels` and in a fit's summary.
        column: the dataset's column.
        stored_name: the variable in the `observed_data` group of posterior.nc.
        family: the distribution of a value.
        trait: the person effect.
        location: the item effect.
        mean_prior: the mean and SD of the normal prior of the mean additive item effect.
        paper_mean_prior: the same for the preset "paper".
        fixed_effect_sd: the prior SD of a regression coefficient.
        difference_scale: the smallest scale of the prior of an item's difference by group.
        sampler_rank: the sort key of the channel's row in the sampler. The covariance is
            parameterized by regressions on earlier rows, so precisely measured channels come first.
        statistic: the name of the check of squared standardized residuals.
        tail_statistic: the name of the check of their fourth powers, if there is one.
        parameter_names: of the arrays that `family.report_parameters` returns.
        residual_source: the channel whose residual enters the predictor, if the model is coupled.
        coefficient_name: the name of the coefficient of the times' residual.
        slope_name: the name of the items' slopes, if they can have any.
        censoring_column: the dataset's column with the lower bounds of censored values.
    """

    name: str
    column: str
    stored_name: str
    family: Family
    trait: RandomEffect
    location: RandomEffect
    mean_prior: tuple[float, float]
    paper_mean_prior: tuple[float, float]
    fixed_effect_sd: float
    difference_scale: float
    sampler_rank: int
    statistic: str
    tail_statistic: str | None = None
    parameter_names: tuple[str, ...] = ()
    residual_source: str | None = None
    coefficient_name: str = ""
    slope_name: str = ""
    censoring_column: str | None = None

    @property
    def observed_column(self) -> ObservedColumn:
        family = self.family
        return ObservedColumn(
            self.column,
            self.name,
            family.parse_values,
            uses_exposure=family.uses_exposure,
            censoring_column=self.censoring_column,
        )


# In the order of every output, which is that of Man, Harring & Zhan (2022).
CHANNELS = (
    Channel(
        name="responses",
        column="correct",
        stored_name="correct",
        family=FAMILIES["bernoulli"],
        trait=RandomEffect("ability", sign=1, sd_prior_scale=1.5),
        location=RandomEffect("difficulty", sign=-1, sd_prior_scale=2.0),
        mean_prior=(0.0, 3.0),
        paper_mean_prior=(0.0, 2**0.5),
        fixed_effect_sd=2.0,
        difference_scale=0.5,
        sampler_rank=2,
        statistic="W",
        coefficient_name="time_dependence",
        slope_name="slope",
    ),
    Channel(
        name="times",
        column="rt",
        stored_name="log_time",
        family=FAMILIES["lognormal"],
        trait=RandomEffect("speed", sign=-1, sd_prior_scale=0.5),
        location=RandomEffect("time_intensity", sign=1, sd_prior_scale=1.0),
        mean_prior=(3.5, 3.0),
        paper_mean_prior=(4.0, 2**0.5),
        fixed_effect_sd=1.0,
        difference_scale=0.15,
        sampler_rank=0,
        statistic="L",
        tail_statistic="tails",
        parameter_names=("time_sd", "time_tail_ratio"),
        slope_name="time_slope",
        censoring_column="censored_s",
    ),
    Channel(
        name="counts",
        column="fixations",
        stored_name="fixations",
        family=FAMILIES["negative_binomial"],
        trait=RandomEffect("engagement", sign=1, sd_prior_scale=0.5),
        location=RandomEffect("visual_intensity", sign=1, sd_prior_scale=1.0),
        mean_prior=(4.0, 3.0),
        paper_mean_prior=(3.5, 1.0),
        fixed_effect_sd=1.0,
        difference_scale=0.15,
        sampler_rank=1,
        statistic="M",
        parameter_names=("dispersion", "visual_discrimination"),
        residual_source="times",
        coefficient_name="coupling",
    ),
)
RESPONSES, TIMES, COUNTS = CHANNELS
TRAITS = tuple(channel.trait.name for channel in CHANNELS)
ITEM_PARAMETERS = tuple(channel.location.name for channel in CHANNELS)


def sort_for_sampler(channels: Iterable[Channel]) -> list[Channel]:
    """Return `channels` in the order of their rows in the compiled model."""
    return sorted(channels, key=lambda channel: channel.sampler_rank)
