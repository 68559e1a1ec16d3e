"""One model's row in a table of rivals."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.comparisons.diagnostics import LEAST_ESS
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import Best
from ltabayes.results.checks.cross_validation import cross_validate
from ltabayes.results.checks.likelihood_ratio import maximum_of
from ltabayes.results.tables.common import Fit, described, unpack
from ltabayes.results.tables.entropy import entropy_draws
from ltabayes.results.tables.population import FEW, state_shares
from ltabayes.sampling.evidence import MarginalLikelihood, marginal_likelihood
from ltabayes.sampling.sample import sample
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import take_draws

COLUMNS = (
    *("log_likelihood", "parameters", "scaling_correction"),
    *("aic", "bic", "adjusted_bic", "caic", "awe"),
    *("blrt_statistic", "blrt_p", "elpd_loo", "elpd_diff", "dse", "p_loo", "high_k"),
    *("marginal_likelihood", "marginal_mcse", "entropy", "entropy_mplus", "entropy_in_study"),
    *("smallest_state", "reached", "status", "respondents"),
)
MOST_DRAWS = 2_000
"""A fit with more has them because it mixes slowly, so the rest would add time and little else."""


class Plan(NamedTuple):
    """How models are fitted. `sampling` has the arguments of `sample`, or is None for none."""

    sampling: dict[str, Any] | None
    starts: int | None
    seed: int


class Row(NamedTuple):
    """A model's `columns`, its maximum, any LOO terms by person, and why it is in doubt."""

    columns: dict[str, Any]
    best: Best
    terms: np.ndarray
    warning: str


def assess(plan: Plan, numbered: tuple[int, Fit | LTA]) -> tuple[int, Row]:
    """The row of a fit, or of a model that it fits, with the number that came with it."""
    number, fit = numbered
    best = maximum_of(fit, plan.seed, plan.starts)
    if isinstance(fit, LTA) and plan.sampling:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = sample(fit, **plan.sampling)
        if fit.attrs["status"] == "interrupted":
            raise KeyboardInterrupt  # Ctrl-C is meant for the whole run
        fit = _thinned(fit) if plan.sampling.get("ess") == LEAST_ESS else fit

    model, values = best.model, take_draws(best.values, None)
    entropies, terms, verdict = entropy_draws(model, values), np.empty(0), best.verdict
    columns: dict[str, Any] = {"entropy_mplus": entropies["mplus"][0, -1]}
    if isinstance(fit, xr.DataTree):
        model, values = unpack(fit, FEW)
        entropies = entropy_draws(model, values, paths=False)
        terms = terms if model.panel.survey else _add_posterior(columns, fit)
        verdict = {key: fit.attrs.get(key, "") for key in verdict}
    if model.panel.survey:
        columns["scaling_correction"] = best.scaling_correction
    columns |= {
        "log_likelihood": best.maxima[0],
        "parameters": model.n_parameters,
        **best.criteria,
        "entropy": entropies["in_study"][:, -1].mean(),
        "smallest_state": state_shares(model, values).mean(axis=0).min(),
        "reached": best.reached[0],
        "status": verdict["status"],
        "respondents": int(model.panel.respondents.sum()),
    }
    return number, Row(columns, best, terms, verdict["warning"])


def _thinned(fit: xr.DataTree) -> xr.DataTree:
    sizes = fit["posterior"].sizes
    return fit.isel(draw=slice(None, None, -(-sizes["chain"] * sizes["draw"] // MOST_DRAWS)))


def _add_posterior(columns: dict[str, Any], fit: xr.DataTree) -> np.ndarray:
    """Add LOO and the marginal likelihood, and return each person's LOO term."""
    model, terms, effective, unreliable = described(fit), np.full(1, np.nan), np.nan, 0
    if model.panel.respondents.sum() > 1:
        result = cross_validate(model, values_of(fit, model))
        terms, effective = result.elpd_i.to_numpy(), result.p
        unreliable = int((result.pareto_k > result.good_k).sum())
    try:
        evidence = marginal_likelihood(_thinned(fit))
    except InputError:  # too few draws, or chains that disagree, as the status says
        evidence = MarginalLikelihood(np.nan, np.nan)
    columns.update(elpd_loo=terms.sum(), p_loo=effective, high_k=unreliable)
    columns.update(marginal_likelihood=evidence.log, marginal_mcse=evidence.mcse)
    return terms
