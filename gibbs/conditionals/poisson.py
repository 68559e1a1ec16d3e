"""A count in one state, given the n answers y that the trajectories put there:

count_mean ~ Gamma(shape + Σ y, rate + n)
"""

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import LANES
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.priors import Terms
from ltabayes.gibbs.conditionals import conditional_of
from ltabayes.gibbs.variates import gamma
from ltabayes.spec.blocks.counts import Poisson

TINY = 1e-200
"""Under a small shape a draw can underflow, and its logarithm must stay finite."""


@conditional_of.register
def _(
    block: Poisson, layout: Layout, prior: Terms, point: Point, rng: np.random.Generator
) -> Program | None:
    if block.shifted.any():
        return None
    arrays = map(np.asarray, (point.slope, point.information, point.theta))
    return draw_means(layout.positions(*block.variables), prior, *arrays, rng)


@kernel
def draw_means(
    means: np.ndarray,
    prior: Terms,
    slope: np.ndarray,
    expected: np.ndarray,
    theta: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the mean at each position, from the events expected there and the excess over them."""
    for mean in means:
        for chain in range(LANES):
            n = expected[mean, chain] / theta[mean, chain]
            events = np.rint(expected[mean, chain] + slope[mean, chain])
            draw = gamma(rng, prior.shape[mean] + events) / (prior.rate[mean] + n)
            theta[mean, chain] = max(draw, TINY)
