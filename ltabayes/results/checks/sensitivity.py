"""How far the posterior would move if the prior or the data counted for a little more or less."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense

from ltabayes.comparisons.design_effects import uncorrected
from ltabayes.comparisons.inference_data import model_of, pooled, values_of
from ltabayes.data.errors import InputError
from ltabayes.exact.compiled import Program
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.priors import log_prior, prior_terms
from ltabayes.progress import watched
from ltabayes.results.checks.psis import LEAST_DRAWS
from ltabayes.results.tables.common import finish, n_draws
from ltabayes.spec.arguments import check_probability
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, free_labels, free_values

MOST_DRAWS = 4_000
STEPS = 20
"""Of the progress bar."""


def prior_sensitivity(fit: xr.DataTree, *, threshold: float = 0.05) -> pd.DataFrame:
    """Power-scaling sensitivity of every free parameter, by ArviZ's `psense`.

    The prior is scaled as a density of log-odds and log standard deviations. That multiplies its
    concentrations and precisions, so a flat Dirichlet(1) has an influence that can be seen. With a
    survey's design, this is the sensitivity of the weighted pseudo-posterior.

    Returns
    -------
    DataFrame indexed by parameter
        The sensitivity to the `prior` and to the `likelihood`. Where the first reaches
        `threshold`, `diagnosis` is "prior and data both matter" (they may conflict) if the second
        does too, and otherwise "prior dominates". Elsewhere it is empty.
    """
    model = model_of(fit)
    values = pooled(values_of(uncorrected(fit), model), MOST_DRAWS)
    check_probability("threshold", threshold)
    if (draws := n_draws(values)) < LEAST_DRAWS:
        raise InputError(f"Power-scaling needs {LEAST_DRAWS} draws, and this fit has {draws}.")
    logs = log_densities(model.near(values), values)
    groups = {
        "posterior": free_values(model.variables, values),
        "log_prior": logs[:, [1]],
        "log_likelihood": logs[:, [0]],
    }
    tree = xr.DataTree.from_dict(
        {
            group: xr.Dataset({"value": (("chain", "draw", "entry"), array[None])})
            for group, array in groups.items()
        }
    )
    # A parameter whose draws are all alike gives 0 / 0, and cannot move.
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated")  # within ArviZ
        prior, likelihood = (
            np.nan_to_num(psense(tree, group=group, sample_dims=["chain", "draw"])["value"].data)
            for group in ("prior", "likelihood")
        )
    verdict = np.where(likelihood >= threshold, "prior and data both matter", "prior dominates")
    diagnosis = np.where(prior >= threshold, verdict, "")
    table = pd.DataFrame(
        {"prior": prior, "likelihood": likelihood, "diagnosis": diagnosis},
        index=pd.Index(free_labels(model.variables), name="parameter"),
    )
    return finish(table, fit, "Each parameter's sensitivity to the prior and to the likelihood.")


def log_densities(model: LTA, values: Values) -> np.ndarray:
    """The log-likelihood and the log prior, up to a constant, (draw, 2)."""
    own = Likelihood(model)
    both = Program(own.program(), log_prior(prior_terms(own.layout), own.point))
    theta = own.layout.pack(values)
    theta[:, : own.layout.n_positive] += 1e-300  # a draw can underflow to 0
    batch, parts = own.batch(both, own.point.value), np.array_split(theta, min(len(theta), STEPS))
    return np.vstack([batch(part)[0][:, :2] for part in watched(parts, len(parts), "sensitivity")])
