"""Effects on items: each family's predictor gains x · beta, and hands its slope back to `beta`."""

from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import inlined
from ltabayes.exact.lanes import Lanes, exp, spread
from ltabayes.exact.stages import Job
from ltabayes.spec.blocks.emission import Emission

type Place = tuple[int, int, int, int]
"""A case, its slot, one of the family's predictors, and a state."""


class Effects(NamedTuple):
    """Predictor p has the terms ``edges[p]:edges[p + 1]``, which may be none.

    Attributes
    ----------
    beta : int array (slot, term, state)
        Positions in `theta`.
    x : float array (case, term)
    """

    edges: np.ndarray
    beta: np.ndarray
    x: np.ndarray


def effects_of(block: Emission, job: Job) -> Effects:
    """A family's, whether or not it has any."""
    if not (own := block.effects):
        edges = np.zeros(block.main.shape[-1] + 1, np.intp)
        return Effects(edges, np.zeros((1, 1, 1), np.uint32), np.zeros((1, 1)))
    edges = own.target.searchsorted(np.arange(own.size + 1))
    return Effects(edges, job.by_column(block, own.beta)[0], job.x[:, own.column].copy())


@inlined
def offset(effects: Effects, place: Place, theta: Lanes) -> Lanes:
    """What the effects add to a predictor."""
    case, slot, predictor, state = place
    total = spread(0.0)
    for term in range(effects.edges[predictor], effects.edges[predictor + 1]):
        total += effects.x[case, term] * theta[effects.beta[slot, term, state]]
    return total


@inlined
def factor(effects: Effects, place: Place, theta: Lanes) -> Lanes:
    """The exponential of `offset`."""
    if effects.edges[place[2]] == effects.edges[place[2] + 1]:
        return spread(1.0)
    return exp(offset(effects, place, theta))


@inlined
def count_effects(
    effects: Effects, place: Place, excess: Lanes, weight: Lanes, slope: Lanes, information: Lanes
) -> None:
    """Given the slope in a predictor, `excess`, and its information, `weight`."""
    case, slot, predictor, state = place
    for term in range(effects.edges[predictor], effects.edges[predictor + 1]):
        x, beta = effects.x[case, term], effects.beta[slot, term, state]
        slope[beta] += x * excess
        information[beta] += x * x * weight
