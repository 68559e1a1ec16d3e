"""From a prior's family to its density. A file of `blocks/` enters its own families."""

from functools import partial, singledispatch
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import gammaln

from ltabayes.models.parts import Array, Part, Tensor, log_of
from ltabayes.spec.priors import Dirichlet, Gamma, Normal
from ltabayes.spec.variables import Variable

LEAST_PLAIN_CONCENTRATION = 0.05
"""Below this a probability can underflow to 0, where PyMC's own Dirichlet has no density."""


@singledispatch
def distribution(prior: Any) -> Tensor | None:
    """PyMC's own distribution for a family. One whose entries are independent needs no more."""
    return None


@singledispatch
def density(prior: Any, variable: Variable) -> Part:
    """`part(value)` is the log density of a whole variable."""
    # Conditioning normal entries on their sum divides by the density of that condition.
    sds = prior.sd[..., 0, :][variable.free.any(axis=-2)] if variable.zero_sum else np.empty(0)
    return summed(
        partial(_log_independent, prior), variable, np.log(np.sqrt(2 * np.pi) * sds).sum()
    )


def summed(terms: Part, variable: Variable, log_constant: float) -> Part:
    """A density with a term for each entry that is neither fixed nor repeated."""
    return partial(_sum, terms, np.asarray(variable.free, float), np.array(log_constant))


def _sum(terms: Part, free: Array, log_constant: Array, value: Tensor) -> Tensor:
    return (free * terms(value)).sum() + log_constant


def _log_independent(prior: Any, value: Tensor) -> Tensor:
    return pm.logp(distribution(prior), value)


def _log_dirichlet(concentration: Array, value: Tensor) -> Tensor:
    return (concentration - 1) * log_of(value)


@distribution.register
def _normal(prior: Normal) -> Tensor:
    return pm.Normal.dist(prior.mean, prior.sd)


@distribution.register
def _dirichlet(prior: Dirichlet) -> Tensor | None:
    plain = prior.concentration.min() >= LEAST_PLAIN_CONCENTRATION
    return pm.Dirichlet.dist(prior.concentration) if plain else None


@density.register
def _dirichlets(prior: Dirichlet, variable: Variable) -> Part:
    counts, free = prior.concentration, variable.free
    totals = np.add.reduceat(counts * free, [part.start for part in variable.parts], axis=-1)
    log_constant = gammaln(totals[totals > 0]).sum() - gammaln(counts[free]).sum()
    return summed(partial(_log_dirichlet, counts), variable, log_constant)


def _log_gamma(shape: Array, rate: Array, value: Tensor) -> Tensor:
    return (shape - 1) * log_of(value) - rate * value


@distribution.register
def _gamma(prior: Gamma) -> Tensor:
    return pm.Gamma.dist(alpha=prior.shape, beta=prior.rate)


@density.register
def _gammas(prior: Gamma, variable: Variable) -> Part:
    shape, rate = (own[variable.free] for own in prior)
    log_constant = (shape * np.log(rate) - gammaln(shape)).sum()
    return summed(partial(_log_gamma, *prior), variable, log_constant)
