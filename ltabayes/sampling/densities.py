"""The prior's density on each variable's own scale, as ArviZ's `log_prior` has it."""

import numpy as np
from scipy.special import xlogy

from ltabayes.exact.layout import lay_out
from ltabayes.exact.priors import log_normaliser, prior_terms
from ltabayes.spec.variables import Coded, Values, Variable, Variables


def log_prior_of(variable: Variable, draws: np.ndarray) -> np.ndarray:
    """The log density at draws (chain, draw, ...)."""
    layout = lay_out({variable.name: variable})
    theta = variable.encode(draws)[..., variable.plain.free]
    shape, rate, power, mean, precision = prior_terms(layout)
    if layout.n_positive:  # the terms are a density of logarithms
        terms = (
            xlogy(shape - 1, theta := np.maximum(theta, np.finfo(float).tiny)) - rate * theta**power
        )
    else:
        terms = -precision * (theta - mean) ** 2 / 2
    # Conditioning normal entries on their sum divides by the density of that condition.
    sds = variable.prior.sd[..., 0, :][variable.free.any(axis=-2)] if variable.zero_sum else ()
    constant = np.log(np.sqrt(2 * np.pi) * np.array(sds)).sum() - log_normaliser(layout)
    return terms.sum(axis=-1) + constant + _coding(variable, draws)


def _coding(variable: Variable, draws: np.ndarray) -> np.ndarray:
    """What turns a density of its plain form into one of the variable itself."""
    if not isinstance(variable.support, Coded):
        return np.zeros(draws.shape[:2])
    return variable.support.log_jacobian(draws, variable.free).reshape(*draws.shape[:2], -1).sum(-1)


def log_jacobian(variables: Variables, values: Values) -> np.ndarray:
    """What turns those densities into one of log-odds and logarithms, (chain, draw)."""
    layout = lay_out(variables)
    logs = np.log(layout.pack(values)[..., : layout.n_positive] + np.finfo(float).tiny)
    return logs.sum(axis=-1) - sum(_coding(v, values[name]) for name, v in variables.items())
