"""Probabilities given the trajectories (Scott 2002, section 2.2):

pi                 ~ Dirichlet(prior + the people who start in each state)
tau[a]             ~ Dirichlet(prior + the moves from a to each state)
delta[state, item] ~ Dirichlet(prior + the answers of each level given in that state)
stayer_share       ~ Beta(a + stayers, b + movers)
component_share    ~ Dirichlet(prior + the people in each component)
"""

import math

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import LANES
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.priors import Terms
from ltabayes.gibbs.conditionals import conditional_of
from ltabayes.gibbs.variates import gamma, random
from ltabayes.spec.blocks.categorical import Categorical
from ltabayes.spec.blocks.chain import Initial, Transition
from ltabayes.spec.blocks.chains import Chains
from ltabayes.spec.blocks.stayers import Stayers

TINY = 1e-300
"""The least probability that is kept apart from a forbidden move's exact 0."""


@conditional_of.register
def _(
    block: Initial | Transition | Categorical | Stayers | Chains,
    layout: Layout,
    prior: Terms,
    point: Point,
    rng: np.random.Generator,
) -> Program | None:
    own = layout.positions(*block.variables)
    if (own >= layout.edges[-1]).any():  # effects, which tie the probabilities to each other
        return None
    edges = layout.edges[np.isin(layout.edges, own) | np.isin(layout.edges - 1, own)]
    return draw_dirichlets(
        edges, prior.shape, np.asarray(point.slope), np.asarray(point.theta), rng
    )


@kernel
def draw_dirichlets(
    edges: np.ndarray,
    concentration: np.ndarray,
    counts: np.ndarray,
    probability: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Each simplex ~ Dirichlet(concentration + counts): gamma draws, divided by their sum."""
    for simplex in range(len(edges) - 1):
        entries = range(edges[simplex], edges[simplex + 1])
        for chain in range(LANES):
            largest, total = -math.inf, 0.0
            for i in entries:
                shape = concentration[i] + counts[i, chain]
                # Gamma(a) is Gamma(a + 1) · Uniform^(1/a), whose logarithm cannot underflow.
                draw = math.log(gamma(rng, shape + (shape < 1)))
                draw += math.log(random(rng)) / shape if shape < 1 else 0.0
                probability[i, chain], largest = draw, max(largest, draw)
            for i in entries:
                probability[i, chain] = math.exp(probability[i, chain] - largest)
                total += probability[i, chain]
            for i in entries:
                probability[i, chain] = max(probability[i, chain] / total, TINY)
