"""Word a fit's convergence, model fit, flagged items and persons, and contrasts as sentences."""

from collections.abc import Iterable

import pandas as pd

from gazescore.reports.joint.design_findings import list_design_findings
from gazescore.reports.joint.finding import Finding
from gazescore.reports.joint.structure_findings import list_structure_findings
from gazescore.reports.joint.tracker_findings import list_tracker_findings
from gazescore.reports.labels import STRUCTURE_LABELS
from gazescore_core.identifiers import format_name_list
from modeling.joint.evaluation.misfits import (
    list_clear_differences,
    list_ids_without_data,
    list_underdispersed_statistics,
    select_misfits,
    select_nonzero_estimates,
)
from modeling.joint.evaluation.predictive_checks import DEPENDENCE_STATISTIC, SIGNIFICANCE_LEVELS
from modeling.joint.evaluation.reliability import ENGAGEMENT_TRAITS, find_trait_outliers
from modeling.joint.fitting import MAX_R_HAT, MIN_ESS, Fit

_SEVERITY_ORDER = "error", "warning", "success"
_MIN_PERSONS_FOR_VERDICT = 30
_MISFIT_DESCRIPTIONS = {
    "W": "responses are less predictable than the model expects",
    "L": "times vary more than the model expects",
    "M": "counts vary more than the model expects",
    DEPENDENCE_STATISTIC: "times and counts have a residual dependence that the model omits",
    "tails": "very short or very long times are more common than the model expects",
}
_MISFIT_ADVICE = {
    "W": "Abilities are less certain than they seem; look at the flagged items, and try --slopes.",
    "L": "Speeds are less certain than they seem; look at the flagged persons' times.",
    "M": "Engagement is less certain than it seems; look at the flagged persons' recordings.",
    DEPENDENCE_STATISTIC: "Speed and engagement then seem too alike and too reliable.",
    "tails": "They can move speeds and time intensities; look for guessing and interruptions.",
}
_STATISTIC_SUBJECTS = {
    "W": "responses",
    "L": "times",
    "M": "counts",
    DEPENDENCE_STATISTIC: "time with count",
    "tails": "extreme times",
}
_CHECK_SUBJECTS = _STATISTIC_SUBJECTS | {n: label.lower() for n, label in STRUCTURE_LABELS.items()}
_MAX_LISTED_IDS = 8


def list_findings(fit: Fit) -> list[Finding]:
    """Return the findings that apply to `fit`, with what would mislead the reader most first."""
    findings = [
        _describe_convergence(fit),
        *list_structure_findings(fit.checks, fit.summary),
        _describe_test_fit(fit),
        *list_design_findings(fit.summary),
        _describe_flagged(fit, "item", fit.summary["items"]),
        _describe_flagged(fit, "person", fit.summary["persons"]),
    ]
    if fit.summary["group"] or fit.summary["covariates"]:
        findings.append(_describe_contrasts(fit))
    findings += list_tracker_findings(fit)
    return sorted(findings, key=lambda finding: _SEVERITY_ORDER.index(finding.severity))


def _describe_convergence(fit: Fit) -> Finding:
    summary = fit.summary
    detail = (
        f"The largest R-hat is {summary['max_r_hat']:.3f} (at most {MAX_R_HAT} is needed), the "
        f"smallest effective sample size is {summary['min_ess_bulk']:,.0f} (at least {MIN_ESS}), "
        f"and {summary['divergences'] or 'no'} draws diverged."
    )
    if summary["attempts"] > 1:
        detail += f" This was attempt {summary['attempts']}."
    if fit.converged:
        return Finding("convergence", "success", "The fit converged.", detail)
    headline = "The fit did not converge: do not rely on these estimates."
    return Finding("convergence", "error", headline, detail)


def _describe_test_fit(fit: Fit) -> Finding:
    failed, checks = fit.summary["failed_checks"], fit.checks
    p_values, draw_count = fit.summary["predictive_p"], fit.summary["predictive_draws"]
    sentences = [
        f"{_MISFIT_DESCRIPTIONS[name].capitalize()} ({_format_p(p_values[name], draw_count)}). "
        + _MISFIT_ADVICE[name]
        for name in failed
        if name in p_values
    ]
    if sentences and fit.summary["preset"] == "paper":
        sentences.append("The default model allows for dependence, heavy tails and outliers.")
    if underdispersed := list_underdispersed_statistics(p_values):
        subjects = " and ".join(_STATISTIC_SUBJECTS[name] for name in underdispersed)
        sentences.append(f"The {subjects} vary less than the model expects (p > 0.99).")
    if failed:
        detail = " ".join([f"These checks fail: {_format_checks(failed)}.", *sentences])
        return Finding("fit", "warning", "The model does not fit in every respect.", detail)
    if not fit.converged:
        detail = "No check fails, but the checks need a fit that has converged."
        return Finding("fit", "warning", "It is unknown whether the model fits.", detail)
    structure = checks["statistic"][
        (checks["level"] == "test") & ~checks["statistic"].isin(p_values)
    ]
    if structure.empty or fit.summary["persons"] < _MIN_PERSONS_FOR_VERDICT:
        detail = " ".join(
            ["No check fails, but so few data would seldom show a misfit.", *sentences]
        )
        return Finding(
            "fit", "warning", "The data are too few to show whether the model fits.", detail
        )
    detail = " ".join([f"These checks pass: {_format_checks(structure)}.", *sentences])
    return Finding("fit", "success", "The model fits the test as a whole.", detail)


def _format_checks(statistics: Iterable[str]) -> str:
    return format_name_list(map(_CHECK_SUBJECTS.__getitem__, statistics))


def _format_p(p_value: float, draw_count: int) -> str:
    resolution = max(1 / draw_count, 0.001)
    if resolution <= p_value <= 1 - resolution:
        return f"p = {p_value:.3f}"
    return f"p < {resolution:.2g}" if p_value < 0.5 else f"p > {1 - resolution:.4g}"


def _describe_flagged(fit: Fit, level: str, total_count: int) -> Finding:
    """Name the items or the persons that fail a check, and the persons who are outliers."""
    misfits = select_misfits(fit.checks, level).query("statistic != 'dimensions'")
    flags = misfits.set_index("index")["statistic"].map(_CHECK_SUBJECTS)
    if level == "person":
        flags = pd.concat(
            [_label_exclusions(fit.exclusions), _label_outliers(fit.parameters), flags]
        )
    reasons = flags.groupby(level=0, sort=False).agg(", ".join)
    no_data_note = ""
    if empty_ids := list_ids_without_data(fit.checks, level):
        no_data_note = f" There are no data for {format_name_list(empty_ids, _MAX_LISTED_IDS)}."
    alpha = SIGNIFICANCE_LEVELS[level]
    if reasons.empty:
        detail = f"None fails a check at p < {alpha}.{no_data_note}"
        return Finding(f"{level}s", "success", f"No {level} is flagged.", detail)
    entries = (f"{name} ({reason})" for name, reason in reasons.items())
    detail = (
        f"{format_name_list(entries, _MAX_LISTED_IDS)}. Each check may flag up to {alpha:.0%} of "
        f"{level}s by chance, so the worst come first.{no_data_note}"
    )
    verb = "is" if len(reasons) == 1 else "are"
    headline = f"{len(reasons):,} of {total_count:,} {level}s {verb} flagged:"
    return Finding(f"{level}s", "warning", headline, detail)


def _label_exclusions(exclusions: pd.DataFrame) -> pd.Series:
    """Return each person's reasons with their numbers of cells, the largest first."""
    counts = exclusions.value_counts(["person", "reason"]).rename("cells").reset_index()
    labels = counts["reason"] + " on " + counts["cells"].astype(str) + " item"
    return labels.where(counts["cells"] == 1, labels + "s").set_axis(counts["person"])


def _label_outliers(parameters: pd.DataFrame) -> pd.Series:
    """Return the direction of each outlier in engagement or speed, indexed by person."""
    return pd.concat(
        (find_trait_outliers(parameters, *traits) > 0).map({False: low_label, True: high_label})
        for traits, low_label, high_label in (
            (ENGAGEMENT_TRAITS, "very few fixations", "very many fixations"),
            (["speed"], "very slow", "very fast"),
        )
    )


def _describe_contrasts(fit: Fit) -> Finding:
    names = fit.parameters["parameter"]
    effects = select_nonzero_estimates(fit.parameters[names.str.endswith("_effect")])
    clauses = [
        f"{row['parameter'].removesuffix('_effect').replace('_', ' ')} is "
        f"{'higher' if row['mean'] > 0 else 'lower'} with {row['index']}"
        for row in effects.to_dict("records")
    ]
    detail = (
        f"By their 95% intervals, {format_name_list(clauses)}."
        if clauses
        else "No 95% interval of an effect excludes zero."
    )
    if fit.summary["group"]:
        detail += f" The reference group is {fit.summary['group']}={fit.summary['reference']}."
    differences = fit.parameters[names.str.endswith("_difference")]
    if len(differences):
        nonzero = select_nonzero_estimates(differences)
        detail += (
            f" Of the items' {len(differences):,} differences by group, {len(nonzero):,} exclude "
            "zero, as a few percent do by chance. Allowing for their number, "
        )
        clear_ids = format_name_list(list_clear_differences(differences), _MAX_LISTED_IDS)
        detail += f"these differ clearly: {clear_ids}." if clear_ids else "none differs clearly."
        if (
            fit.summary["preset"] != "paper"
            and "responses" in fit.summary["cells"]
            and not fit.summary["slopes"]
        ):
            detail += (
                " Most items differ, so no majority of invariant items sets the scale. The "
                "differences are those of the Rasch model, and include the effect of unequal "
                "slopes. Name invariant items with --anchor, or add --slopes."
            )
            return Finding("contrasts", "warning", "The groups cannot be compared fairly.", detail)
        if clear_ids:
            return Finding("contrasts", "warning", "Some items differ by group.", detail)
    return Finding("contrasts", "success", "Groups and covariates.", detail)
