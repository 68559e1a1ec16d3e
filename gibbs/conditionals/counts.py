"""A count in one state, given the n answers y that the trajectories put there:

count_mean ~ Gamma(shape + Σ y, rate + n)

A negative binomial count is Poisson at its mean times a gamma factor of its own, with shape and
rate r = 1 / dispersion. So the sum of those factors is drawn first, and takes the place of n:

Σ factors ~ Gamma(n · r + Σ y, r + count_mean)
"""

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import LANES
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.priors import Terms
from ltabayes.gibbs.conditionals import also_moved, conditional_of
from ltabayes.gibbs.variates import gamma
from ltabayes.spec.blocks.counts import Counts, NegativeBinomial

TINY = 1e-200
"""Under a small shape a draw can underflow, and its logarithm must stay finite."""


@conditional_of.register
def _(
    block: Counts, layout: Layout, prior: Terms, point: Point, rng: np.random.Generator
) -> Program | None:
    if block.shifted.any():
        return None
    arrays = map(np.asarray, (point.slope, point.information, point.theta))
    mean, *dispersion = (at.ravel() for at in block.by_slot(layout.index))
    pairs = np.column_stack([mean, *(dispersion or [np.full_like(mean, layout.zero)])])
    return draw_means(np.unique(pairs[mean < layout.size], axis=0), prior, *arrays, rng)


# A dispersion has no closed form, and the factors pin a large mean down.
also_moved.register(NegativeBinomial, lambda block: True)


@kernel
def draw_means(
    pairs: np.ndarray,
    prior: Terms,
    slope: np.ndarray,
    expected: np.ndarray,
    theta: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw at the positions (mean, dispersion), from the events `expected` and the excess.

    Under a dispersion both are damped, by r / (r + mean).
    """
    for pair in range(len(pairs)):
        mean, dispersion = pairs[pair]
        for chain in range(LANES):
            undamped = 1 + theta[dispersion, chain] * theta[mean, chain]
            n = np.rint(expected[mean, chain] * undamped / theta[mean, chain])
            events = np.rint((expected[mean, chain] + slope[mean, chain]) * undamped)
            if theta[dispersion, chain] > TINY:
                r = 1 / theta[dispersion, chain]
                n = gamma(rng, n * r + events) / (r + theta[mean, chain])
            draw = gamma(rng, prior.shape[mean] + events) / (prior.rate[mean] + n)
            theta[mean, chain] = max(draw, TINY)
