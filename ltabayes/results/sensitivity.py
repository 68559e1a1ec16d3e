"""How far the posterior would move if the prior or the data counted for a little more or less."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import psense

from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.exact.trellis import build_trellis
from ltabayes.results.importance import LEAST_DRAWS
from ltabayes.results.tables import finish, unpack
from ltabayes.spec.model import LTA
from ltabayes.spec.options import check_probability
from ltabayes.spec.priors import Beta, Dirichlet, Normal
from ltabayes.spec.variables import Values, free_labels, free_values

MOST_DRAWS = 4_000


def prior_sensitivity(fit: xr.DataTree, *, threshold: float = 0.05) -> pd.DataFrame:
    """Power-scaling sensitivity of every free parameter, by ArviZ's `psense`.

    The prior is scaled as a density of log-odds and log standard deviations. That multiplies its
    concentrations and precisions, so a flat Dirichlet(1) has an influence that can be seen.

    Returns
    -------
    DataFrame indexed by parameter
        The sensitivity to the `prior` and to the `likelihood`. Where the first reaches
        `threshold`, `diagnosis` is "prior and data both matter" (they may conflict) if the second
        does too, and otherwise "prior dominates". Elsewhere it is empty.
    """
    model, values = unpack(fit, MOST_DRAWS)
    check_probability("threshold", threshold)
    if (draws := len(values["pi"])) < LEAST_DRAWS:
        raise InputError(f"Power-scaling needs {LEAST_DRAWS} draws, and this fit has {draws}.")
    groups = {
        "posterior": free_values(model, values),
        "log_prior": log_prior(model, values)[:, None],
        "log_likelihood": total_log_likelihood(build_trellis(model), values)[:, None],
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
        index=pd.Index(free_labels(model), name="parameter"),
    )
    return finish(table, fit, "Each parameter's sensitivity to the prior and to the likelihood.")


def log_prior(model: LTA, values: Values) -> np.ndarray:
    """The prior's log density on the unconstrained scale, up to a constant, (draw,)."""

    def log(chance: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(chance, np.finfo(float).tiny))

    total = np.zeros(len(values["pi"]))
    for name, prior in model.prior.items():
        value = values[name]
        if isinstance(prior, Dirichlet):
            terms = prior.concentration * log(value)
        elif isinstance(prior, Normal):
            terms = -(((value - prior.mean) / prior.sd) ** 2) / 2
        elif isinstance(prior, Beta):
            terms = prior.a * log(value) + prior.b * log(1 - value)
        else:
            terms = -prior.weight * (log(value) + (prior.guess / value) ** 2 / 2)
        total += terms[:, model.variables[name].free].sum(axis=1)
    return total
