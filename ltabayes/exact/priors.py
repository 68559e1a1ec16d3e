"""The prior's density, of the logarithms of the positive entries of `theta` and of the rest as is.

On that scale every family has one form, a sum over entries:

    shape · log θ  -  rate · θ^power  -  precision · (θ - mean)² / 2
"""

import math
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import Lanes, exp, log, spread, where
from ltabayes.exact.layout import Layout, Point
from ltabayes.spec.model import LTA
from ltabayes.spec.priors import Dirichlet, Gamma, Normal, ScaledInverseChi2


class Terms(NamedTuple):
    """The numbers of that form, for each entry of `theta`. They are 0 where they do not apply."""

    shape: Any = 0.0
    rate: Any = 0.0
    power: Any = 0.0
    mean: Any = 0.0
    precision: Any = 0.0

    def times(self, weight: float) -> "Terms":
        """The density to the power `weight`."""
        shape, rate, power, mean, precision = self
        return Terms(weight * shape, weight * rate, power, mean, weight * precision)


@singledispatch
def terms_of(prior: Any) -> Terms:
    """The table from a prior's family to its density."""
    raise NotImplementedError(type(prior))


terms_of.register(Dirichlet, lambda prior: Terms(shape=prior.concentration))
terms_of.register(Gamma, lambda prior: Terms(prior.shape, prior.rate, 1))
terms_of.register(Normal, lambda prior: Terms(mean=prior.mean, precision=prior.sd**-2))
terms_of.register(
    ScaledInverseChi2, lambda prior: Terms(-prior.weight, prior.weight * prior.guess**2 / 2, -2)
)


def prior_terms(layout: Layout) -> Terms:
    """The prior of all of `theta`."""
    terms = np.zeros((len(Terms._fields), layout.size + 2))
    for name, variable in layout.variables.items():
        for row, numbers in zip(terms, terms_of(variable.plain.prior), strict=True):
            row[layout.index[name]] = numbers
    return Terms(*terms[:, : layout.size].copy())


def log_normaliser(layout: Layout) -> float:
    """The logarithm of the integral of that form, over log-odds in the case of a simplex."""
    terms, shares = prior_terms(layout), layout.edges[-1]
    counts, sums = terms.shape[:shares], layout.simplex_sums(terms.shape)[layout.edges[:-1]]
    shape, rate, power = (array[shares : layout.n_positive] for array in terms[:3])
    positive = gammaln(shape / power) - shape / power * np.log(rate) - np.log(abs(power))
    real = np.log(2 * np.pi / terms.precision[layout.n_positive :]) / 2
    return float(gammaln(counts).sum() - gammaln(sums).sum() + positive.sum() + real.sum())


def log_prior(terms: Terms, point: Point) -> Program:
    """Add the density, up to a constant, to the point's second value, and its gradient."""
    return _log_prior(terms, *point[:4])


@kernel
def _log_prior(terms: Terms, theta: Lanes, log_theta: Lanes, value: Lanes, slope: Lanes) -> None:
    for i in range(len(terms.shape)):
        if terms.precision[i]:
            pull = terms.precision[i] * (terms.mean[i] - theta[i])
            value[1] -= 0.5 * pull * (terms.mean[i] - theta[i])
            slope[i] += pull
            continue
        value[1] += terms.shape[i] * log_theta[i]
        slope[i] += terms.shape[i]
        if terms.rate[i]:
            decay = terms.rate[i] * exp(terms.power[i] * log_theta[i])
            value[1] -= decay
            slope[i] -= terms.power[i] * decay


class Restriction(NamedTuple):
    """An ordered prior is 0 unless ``gaps @ theta > 0``. `gaps` is (gap, theta).

    Attributes
    ----------
    barrier : float array (1,)
        The density is multiplied by each gap to this power, which keeps a search off the wall.
    stiffness : float array (gap,)
        Past the wall the gradient pushes back like a spring, which turns a trajectory round.
    """

    gaps: np.ndarray
    barrier: np.ndarray
    stiffness: np.ndarray


def restriction_of(model: LTA, layout: Layout) -> Restriction:
    """A model's order, with no barrier and no spring yet."""
    gaps = np.empty((0, layout.size))
    if (
        len(model.blocks.order.ranking) > 1
    ):  # the gaps are linear in theta, so unit vectors give their weights
        gaps = model.blocks.order.gaps(layout.unpack(np.eye(layout.size))).T.copy()
    return Restriction(gaps, np.zeros(1), np.zeros(len(gaps)))


def log_restriction(restriction: Restriction, layout: Layout, point: Point) -> Program:
    """As `log_prior`, for the order, which counts in the third value."""
    if not len(restriction.gaps):
        return Program()
    return _log_restriction(restriction, layout.n_positive, point.theta, point.value, point.slope)


@kernel
def _log_restriction(
    restriction: Restriction, n_positive: int, theta: Lanes, value: Lanes, slope: Lanes
) -> None:
    gaps, barrier, stiffness = restriction
    for row in range(len(gaps)):
        gap = spread(0.0)
        for i in range(gaps.shape[1]):
            gap += gaps[row, i] * theta[i]
        value[2] += where(gap > 0, barrier[0] * log(gap), -math.inf)
        push = where(gap > 0, barrier[0] / gap, -stiffness[row] * gap)
        for i in range(gaps.shape[1]):
            slope[i] += push * gaps[row, i] * (theta[i] if i < n_positive else spread(1.0))
