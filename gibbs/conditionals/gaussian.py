"""A continuous item in one state, given the n answers y that the trajectories put there:

sigma² | mu ~ (weight · guess² + Σ (y - mu)²) / χ²(weight + n)
mu | sigma  ~ Normal with precision 1/sd² + n/sigma², about the precision-weighted mean
"""

import math

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import LANES
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.priors import Terms
from ltabayes.gibbs.conditionals import conditional_of
from ltabayes.gibbs.variates import gamma, normal
from ltabayes.spec.blocks.gaussian import Gaussian


@conditional_of.register
def _(
    block: Gaussian, layout: Layout, prior: Terms, point: Point, rng: np.random.Generator
) -> Program | None:
    if len(block.variables) > 2:  # effects or correlations, which tie the means to each other
        return None
    mu, sigma = (at.ravel() for at in block.by_slot(layout.index))
    pairs = np.unique(np.column_stack([sigma, mu])[mu < layout.size], axis=0)
    arrays = map(np.asarray, (point.slope, point.information, point.theta))
    return draw_gaussians(pairs, prior, *arrays, rng)


@kernel
def draw_gaussians(
    pairs: np.ndarray,
    prior: Terms,
    slope: np.ndarray,
    information: np.ndarray,
    theta: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw at the sorted positions (sigma, mu). A `sigma` that states share sums over them all."""
    for chain in range(LANES):
        before = variance = 0.0
        for pair in range(len(pairs)):
            sigma, mu = pairs[pair]
            if pair == 0 or sigma != pairs[pair - 1, 0]:
                n, before = information[sigma, chain] / 2, theta[sigma, chain] ** 2
                weight, prior_squares = -prior.shape[sigma], 2 * prior.rate[sigma]
                squares = prior_squares + max((slope[sigma, chain] + n) * before, 0)
                variance = squares / (2 * gamma(rng, (weight + n) / 2))
                theta[sigma, chain] = math.sqrt(variance)

            n, residuals = information[mu, chain] * before, slope[mu, chain] * before
            precision = prior.precision[mu] + n / variance
            pull = prior.precision[mu] * (prior.mean[mu] - theta[mu, chain]) + residuals / variance
            theta[mu, chain] += pull / precision + normal(rng) / math.sqrt(precision)
