"""How well a model predicts a person whom it has not seen."""

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from ltabayes.comparisons.diagnostics import ess_of_mean
from ltabayes.comparisons.inference_data import NO_TERMS, model_of, pooled, values_of
from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import Likelihood
from ltabayes.progress import watched
from ltabayes.results.checks.psis import LEAST_DRAWS, leave_one_out
from ltabayes.results.tables.common import n_draws, warn_unless_converged
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values


def loo(fit: xr.DataTree) -> ELPDDataLOO:
    """Leave-one-person-out cross-validation, by Pareto-smoothed importance sampling.

    The result equals ``az.loo(with_log_likelihood(fit), pointwise=True)`` and works in
    `az.compare`, but each distinct history is computed once and the draws x people array never
    exists. `elpd_i` and `pareto_k` have a term for each person, in panel order.
    """
    model = model_of(fit)
    result = cross_validate(model, values_of(fit, model), "leaving one out")
    warn_unless_converged(fit.attrs.get("warning", ""))
    return result


def cross_validate(model: LTA, values: Values, task: str = "") -> ELPDDataLOO:
    """`loo` of draws (chain, draw, ...)."""
    model.panel.needs_simple_sample(*NO_TERMS)
    if model.panel.respondents.sum() < 2:
        raise InputError(
            "LOO leaves out one person at a time, and this panel is one person's series. "
            "Compare its models by BIC, with compare_models."
        )
    efficiency, values = _efficiency(model, values), pooled(values)
    if (draws := n_draws(values)) < LEAST_DRAWS:
        raise InputError(f"LOO needs at least {LEAST_DRAWS} draws, and this fit has {draws}.")
    terms = np.empty((3, len(model.histories)))
    likelihood = Likelihood(model.near(values))
    parts = likelihood.by_piece(likelihood.layout.pack(values))
    for where, log_likelihood in watched(parts, len(likelihood.parts), task):
        terms[:, where] = leave_one_out(log_likelihood, efficiency)
        del log_likelihood  # before the next piece's is made
    elpd, density, shape = terms[:, model.histories.of_row[model.panel.person_rows]]
    coords, good_k = {"person": np.arange(len(elpd))}, min(1 - 1 / np.log10(draws), 0.7)
    return ELPDDataLOO(
        elpd=float(elpd.sum()),
        se=float(np.sqrt(len(elpd) * elpd.var(ddof=1))),
        p=float((density - elpd).sum()),
        n_samples=draws,
        n_data_points=len(elpd),
        scale="log",
        warning=bool((shape > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, coords, name="history"),
        pareto_k=xr.DataArray(shape, coords, name="history"),
    )


def _efficiency(model: LTA, values: Values) -> float:
    """The mean effective share of the draws, as `az.loo` takes it."""
    chains, draws = model.draw_axes(values)
    if chains == 1 or draws < 4:
        return 1.0
    entries = np.concatenate([array.reshape(chains, draws, -1) for array in values.values()], 2)
    return float(ess_of_mean(entries.transpose(2, 0, 1)).mean() / chains / draws)
