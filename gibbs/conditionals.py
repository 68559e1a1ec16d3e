"""The full conditionals: each block of parameters given the trajectories.

The trajectories matter only through `work.counts` and `work.moments`, and the parameters are
updated in place at the head of `work.table`. Under an ordered prior each conditional is cut off
at the order, so a draw that breaks it is rejected: a Metropolis step whose ratio is 0 or 1.
"""

import math

import numpy as np

from ltabayes.exact.arrays import Measures, Work
from ltabayes.exact.compiled import inner
from ltabayes.exact.layout import Prior
from ltabayes.exact.tilts import Tilts, along, shift

TINY = 1e-300
"""The least probability that is kept apart from a forbidden move's exact 0."""


@inner
def in_order(order: np.ndarray, theta: np.ndarray) -> bool:
    """Whether `theta` keeps the order of states that the prior imposes, if any."""
    for constraint in range(len(order)):
        gap = 0.0
        for position in range(order.shape[1]):
            gap += order[constraint, position] * theta[position]
        if not gap > 0:
            return False
    return True


@inner
def draw_simplexes(prior: Prior, work: Work, rng: np.random.Generator) -> None:
    """pi, each row of tau and of delta, and the share of stayers ~ Dirichlet(prior + counts).

    A Dirichlet draw is a set of gamma draws, divided by their sum.
    """
    theta, drawn = work.table, work.counts  # each count is used once, so its place is free
    for simplex in range(len(prior.conjugate)):
        if not prior.conjugate[simplex]:
            continue
        start, end = prior.simplexes[simplex], prior.simplexes[simplex + 1]
        largest, total = -math.inf, 0.0
        for entry in range(start, end):
            shape = prior.concentration[entry] + work.counts[entry]
            # Gamma(a) is Gamma(a + 1) · Uniform^(1/a), whose logarithm cannot underflow.
            drawn[entry] = math.log(rng.standard_gamma(shape + (shape < 1)))
            if shape < 1:
                drawn[entry] += math.log(rng.random()) / shape
            largest = max(largest, drawn[entry])
        for entry in range(start, end):
            drawn[entry] = math.exp(drawn[entry] - largest)
            total += drawn[entry]
        for entry in range(start, end):
            least = TINY if prior.concentration[entry] else 0.0
            theta[entry], drawn[entry] = max(drawn[entry] / total, least), theta[entry]
        if not in_order(prior.order, theta):
            for entry in range(start, end):
                theta[entry] = drawn[entry]


@inner
def draw_gaussians(
    measures: Measures | None, prior: Prior, work: Work, rng: np.random.Generator
) -> None:
    """For each continuous item and state, with n answers y and the priors of `Priors`:

    sigma² | mu ~ (weight · guess² + Σ (y - mu)²) / χ²(weight + n)
    mu | sigma  ~ Normal with precision 1/sd² + n/sigma², about the precision-weighted mean
    """
    if measures is None:
        return
    theta = work.table
    for which in range(len(prior.gaussians)):
        mu, sigma = prior.gaussians[which]
        n, residuals, squares = work.moments[which]
        chi_squared = 2 * rng.standard_gamma((prior.weight[which] + n) / 2)
        variance = (prior.squares[which] + squares) / chi_squared
        theta[sigma] = math.sqrt(variance)

        before, precision = theta[mu], prior.precision[mu] + n / variance
        pull = prior.precision[mu] * (prior.mean[mu] - before) + residuals / variance
        theta[mu] += pull / precision + rng.standard_normal() / math.sqrt(precision)
        if not in_order(prior.order, theta):
            theta[mu] = before


@inner
def _newton_proposal(slope: float, curvature: float) -> tuple[float, float]:
    """The centre and precision of a proposed step. The centre is damped far from the mode."""
    precision = curvature + 1e-100
    return slope / math.sqrt(precision * (precision + slope * slope / 16)), precision


@inner
def draw_regressions(
    tilts: Tilts | None, prior: Prior, work: Work, rng: np.random.Generator
) -> None:
    """Effects, loadings and the simplexes that they tilt ∝ prior · Π row probabilities ^ counts.

    That is a multinomial logit posterior, which has no closed form. Each logit in turn takes a
    Metropolis step, proposed from the Gaussian that matches the density's slope and curvature.
    """
    if tilts is None:
        return
    theta = work.table
    for direction in range(len(tilts.directions)):
        _, slope, curvature = along(tilts, prior, theta, work.counts, direction, 0.0)
        centre, precision = _newton_proposal(slope, curvature)
        noise = rng.standard_normal()
        step = centre + noise / math.sqrt(precision)

        gain, slope, curvature = along(tilts, prior, theta, work.counts, direction, step)
        centre_back, precision_back = _newton_proposal(slope, curvature)
        there = math.log(precision) - noise**2
        back = math.log(precision_back) - precision_back * (step + centre_back) ** 2
        if math.log(rng.random()) < gain + (back - there) / 2 < math.inf:
            shift(tilts, theta, direction, step)
            if not in_order(prior.order, theta):
                shift(tilts, theta, direction, -step)
