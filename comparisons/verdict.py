"""`compare`: whether several samplers found the same posterior."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.comparisons.causes import where_and_why
from ltabayes.comparisons.comparison import Comparison, Verdict
from ltabayes.comparisons.differences import ASPECTS, Differences, differences, share_draws
from ltabayes.comparisons.runs import LOG_LIKELIHOOD, Run, Runs, runs_of_any, runs_of_model
from ltabayes.data.errors import InputError
from ltabayes.data.values import listed
from ltabayes.spec.arguments import check_probability
from ltabayes.spec.variables import complements

MOST_UNSEEN = 0.5
"""Fits agree only if a shift of this many posterior standard deviations would have shown."""
PSEUDO = (
    "The comparison is of the draws before their correction for the survey's design, so do not "
    "report its intervals."
)
MOST_NAMED = 5


def compare(
    fits: Mapping[str, Any],
    *,
    alpha: float = 0.01,
    state_dims: str | Sequence[str] | None = None,
    var_names: str | Sequence[str] | None = None,
) -> Comparison:
    """Test whether two or more fits of one model show the same posterior.

    The draws of all fits are put under one labelling. For each pair of fits, the mean, spread and
    both tails of every free parameter and of the log-likelihood are then tested against Monte
    Carlo error, with Bonferroni's correction.

    Parameters
    ----------
    fits : mapping
        Independent runs, by name, from `sample`, `load` or `from_draws`. Fits of different data,
        models or priors are refused.
    alpha : float
        The most that the chance of "disagree" may be when every sampler is right.
    state_dims : list of str, optional
        With this, `fits` are InferenceData, or arrays (chain, draw, ...) by name, of any one model.
        These dimensions run over its states, as in `align`; axes that have no names follow the
        runs that name them. The log-likelihood is tested if every run has that group.
    var_names : list of str, optional
        With `state_dims`, the variables to compare. By default all, which every run must have.

    Returns
    -------
    Comparison
        Its verdict is "disagree" if two well-mixed fits fail a test; else "inconclusive" if a fit
        has not converged, two fits share draws, or a shift of half a posterior standard deviation
        could have gone unseen; else "agree".

    Examples
    --------
    >>> compare({"gibbs": sample(model, "gibbs"), "pymc": sample(model, "pymc")}).verdict
    'agree'
    """
    if not isinstance(fits, Mapping) or len({str(name) for name in fits}) < max(len(fits), 2):
        raise InputError('compare takes two or more fits by name, as in {"a": fit, "b": other}.')
    check_probability("alpha", alpha)
    fits = {str(name): fit for name, fit in fits.items()}
    if state_dims is not None:
        examined = runs_of_any(fits, listed(state_dims), listed(var_names))
    elif var_names is None:
        examined = runs_of_model(fits)
    else:
        raise InputError("var_names goes with state_dims. Fits of an LTA are compared whole.")
    runs, labels = examined.runs, examined.labels
    found = {
        (one, other): differences(runs[one].quantities, runs[other].quantities)
        for one, other in combinations(runs, 2)
    }
    tests = _test_table(found, labels)
    unseen = np.max([pair.unseen(alpha / len(tests)) for pair in found.values()], axis=(0, 1))
    verdict, sentences = _decide(examined, tests, alpha, unseen)
    is_surveyed = bool(examined.model and examined.model.panel.survey)
    return Comparison(
        verdict=verdict,
        explanation=" ".join(sentences + _remarks(runs) + [PSEUDO] * is_surveyed),
        table=_parameter_table(runs, tests, labels),
        diagnostics=pd.DataFrame([_overview(run) for run in runs.values()], list(runs)),
        tests=tests,
        unseen=float(unseen[0]),
        idata={name: run.fit for name, run in runs.items()},
        draws={name: run.quantities for name, run in runs.items()},
    )


def _test_table(found: dict[tuple[str, str], Differences], labels: list[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([labels, ASPECTS])
    tables = {
        names: pd.DataFrame(
            {"difference": pair.size.ravel(), "z": pair.z.ravel(), "p_value": pair.p_value.ravel()},
            index,
        )
        for names, pair in found.items()
    }
    tests = pd.concat(tables, names=["first", "second", "quantity", "aspect"])
    return tests.assign(p_value=(tests["p_value"] * len(tests)).clip(upper=1))


def _decide(
    examined: Runs, tests: pd.DataFrame, alpha: float, unseen: np.ndarray
) -> tuple[Verdict, list[str]]:
    runs, labels, failed = examined.runs, examined.labels, tests[tests["p_value"] < alpha]
    proven, doubts = [], [f"{name}: {run.warning}" for name, run in runs.items() if run.warning]
    hints = []
    partners = {labels[a]: labels[b] for a, b in complements(examined.variables).items()}
    for (first, second), failures in failed.groupby(level=["first", "second"], sort=False):
        listing = _listing(failures, second, first, partners)
        why = where_and_why(examined, first, second, tests.xs((first, second)), alpha)
        if runs[first].mixed and runs[second].mixed:
            proven.append(f"{first} and {second} differ by more than Monte Carlo error. {listing}")
            proven += why
        else:
            hints.append(f"The draws so far differ, which poor mixing alone could cause. {listing}")
            hints += why
    if proven:
        return "disagree", proven + doubts
    for (one, first), (other, second) in combinations(runs.items(), 2):
        if share_draws(first.quantities, second.quantities):
            same = f"{one} and {other} hold the same draws, so neither checks the other."
            return "inconclusive", [same, "Give each run a seed of its own.", *doubts]
    if doubts:
        return "inconclusive", ["Not every fit has converged.", *doubts, *hints]

    shift, spread = unseen
    reach = (
        f"The largest difference that could have gone unseen is a shift of {shift:.2f} posterior "
        f"standard deviations, or {np.expm1(min(spread, 5)):.0%} in a spread: anything larger is "
        "caught 9 times in 10."
    )
    if shift > MOST_UNSEEN:
        advice = f"To agree, that shift must be under {MOST_UNSEEN}, so take more draws."
        return "inconclusive", ["No difference shows, but the chains are too short.", reach, advice]
    return "agree", [
        f"No mean, spread or tail differs by more than Monte Carlo error, in {len(tests):,} tests "
        f"at {100 * alpha:.3g}% overall.",
        reach,
    ]


def _listing(failures: pd.DataFrame, second: str, first: str, partners: dict[str, str]) -> str:
    """The quantities that differ most, each by its mean if that fails, else by its worst test.

    Of two `partners` that sum to 1, one says it all.
    """
    rows = failures.reset_index()
    rows = rows[~rows["quantity"].map(partners).isin(rows["quantity"])]
    rows = rows.assign(is_mean=rows["aspect"] == "mean", evidence=rows["z"].abs())
    rows = rows.sort_values(["is_mean", "evidence"], ascending=False).drop_duplicates("quantity")
    named = [
        f"the {row.aspect} of {row.quantity} by {row.difference:+,.2f}"
        for row in rows.head(MOST_NAMED).itertuples()
    ]
    if len(rows) > MOST_NAMED:
        named.append(f"and {len(rows) - MOST_NAMED:,} more")
    sentence = f"In posterior standard deviations, {second} moves from {first}: {'; '.join(named)}."
    if list(rows["quantity"]) == [LOG_LIKELIHOOD]:
        sentence += " As no single parameter differs, suspect the dependence between them."
    return sentence


def _remarks(runs: dict[str, Run]) -> list[str]:
    return [
        f"{name} had {run.divergences:,.0f} divergent transition{'s' * (run.divergences > 1)}."
        for name, run in runs.items()
        if run.divergences > 0
    ]


def _parameter_table(runs: dict[str, Run], tests: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    def statistics(run: Run) -> dict[str, np.ndarray]:
        draws, found = run.quantities.reshape(len(labels), -1), run.diagnostics
        blank = [np.nan] * (LOG_LIKELIHOOD in labels)
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
        return {
            "mean": draws.mean(axis=1),
            "sd": draws.std(axis=1),
            "lower": lower,
            "upper": upper,
            "r_hat": np.append(found.rhat, blank),
            "ess_bulk": np.append(found.ess_bulk, blank),
            "ess_tail": np.append(found.ess_tail, blank),
            "ess_per_second": np.append(found.ess_bulk, blank) / run.seconds,
            "divergences": np.full(len(labels), run.divergences),
        }

    by_fit = {name: statistics(run) for name, run in runs.items()}
    columns = {
        (key, name): by_fit[name][key] for key in next(iter(by_fit.values())) for name in runs
    }
    shifts = tests["difference"].xs("mean", level="aspect").abs()
    columns["difference", ""] = shifts.groupby(level="quantity", sort=False).max().to_numpy()
    columns["p_value", ""] = tests["p_value"].groupby(level="quantity", sort=False).min().to_numpy()
    return pd.DataFrame(columns, pd.Index(labels, name="quantity"))


def _overview(run: Run) -> dict[str, float | str]:
    _, chains, draws = run.quantities.shape
    return {
        "status": run.status,
        "chains": chains,
        "draws": draws,
        "r_hat": run.diagnostics.worst_rhat,
        "ess": run.diagnostics.least_ess,
        "seconds": run.seconds,
        "ess_per_second": run.diagnostics.least_ess / run.seconds,
        "divergences": run.divergences,
    }
