"""A family's linear predictors: an entry of its main variable, plus any effects x · beta."""

from typing import NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.exact.compiled import inlined
from ltabayes.exact.lanes import Lanes, exp
from ltabayes.exact.stages import Job
from ltabayes.spec.blocks.emission import Emission

type Place = tuple[int, int, int, int]
"""A case, its slot, one of the family's predictors, and a state."""


class Predictors(NamedTuple):
    """Predictor p has the terms ``edges[p]:edges[p + 1]``, which may be none.

    Attributes
    ----------
    main, beta : int arrays (slot, predictor, state) and (slot, term, state)
        Positions in `theta`.
    x : float array (case, term)
    """

    main: np.ndarray
    edges: np.ndarray
    beta: np.ndarray
    x: np.ndarray


def predictors_of(block: Emission, job: Job) -> Predictors:
    """A family's, at a job's cases."""
    (main,) = job.by_column(block, block.main)
    if not (own := block.effects):
        return Predictors(main, np.zeros(main.shape[1] + 1, np.intp), main, np.zeros((1, 1)))
    edges = own.target.searchsorted(np.arange(own.size + 1))
    return Predictors(main, edges, job.by_column(block, own.beta)[0], job.x[:, own.column].copy())


def kinds_of(block: Emission, job: Job) -> np.ndarray:
    """A number (case, item) that is the same wherever an item's predictors are, slots apart."""
    x = job.x[:, block.effects.column if block.effects else slice(0)]
    return np.asarray(distinct_rows(x)[1][:, None] * block.shifted)


@inlined
def has_terms(own: Predictors, predictor: int) -> bool:
    """Whether a predictor differs from case to case."""
    return own.edges[predictor] < own.edges[predictor + 1]


@inlined
def linear(own: Predictors, place: Place, base: Lanes, theta: Lanes) -> Lanes:
    """A predictor. Its main entry is read from `base`, which is `theta` or its logarithm."""
    case, slot, predictor, state = place
    total = base[own.main[slot, predictor, state]]
    for term in range(own.edges[predictor], own.edges[predictor + 1]):
        total += own.x[case, term] * theta[own.beta[slot, term, state]]
    return total


@inlined
def positive(own: Predictors, place: Place, log_theta: Lanes, theta: Lanes) -> Lanes:
    """The exponential of a predictor whose main entry is positive."""
    if not has_terms(own, place[2]):
        return theta[own.main[place[1:]]]
    return exp(linear(own, place, log_theta, theta))


@inlined
def count_terms(
    own: Predictors, place: Place, excess: Lanes, weight: Lanes, slope: Lanes, information: Lanes
) -> None:
    """Hand a predictor's slope, `excess`, and its information, `weight`, back to its terms."""
    case, slot, predictor, state = place
    for term in range(own.edges[predictor], own.edges[predictor + 1]):
        x, beta = own.x[case, term], own.beta[slot, term, state]
        slope[beta] += x * excess
        information[beta] += x * x * weight


@inlined
def count(
    own: Predictors, place: Place, excess: Lanes, weight: Lanes, slope: Lanes, information: Lanes
) -> None:
    """`count_terms`, and the same for its main entry."""
    slope[own.main[place[1:]]] += excess
    information[own.main[place[1:]]] += weight
    count_terms(own, place, excess, weight, slope, information)
