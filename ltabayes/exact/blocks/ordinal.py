"""Ordinal items. Let a level have the share p at a shift of 0, with the shares B below and A above.

A shift multiplies the odds of every "this level or above" by t = exp(shift + x · beta). So the
level's probability, a difference of two of those, is  t p / ((B + t (p + A)) · (B + p + t A)).
"""

import numpy as np

from ltabayes.exact.blocks.predictors import (
    Predictors,
    count,
    linear,
    predictors_of,
)
from ltabayes.exact.blocks.responses import Responses, by_response
from ltabayes.exact.compiled import inlined, kernel
from ltabayes.exact.lanes import Lanes, exp, log, spread
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.ordinal import Ordinal

type Items = tuple[np.ndarray, ...]
"""Where each item's levels begin; the positions (slot, item, state) of the shifts, and their
weights in the mean that they are centred by; and the positions (slot, level) of the shares."""


@stage_of.register
def _(block: Ordinal, job: Job) -> Stage:
    (shift, shares), (theta, log_theta, _, slope, information) = job.by_column(block), job.point
    edges = np.array([0, *(part.stop for part in block.increasing.levels)])
    free = shift < job.layout.size
    items = edges, shift, free / free.sum(axis=2, keepdims=True).clip(1), shares[..., 0].copy()

    def stage(responses: Responses, table: Lanes) -> Stage:
        arguments = responses, items, predictors_of(block, job), theta
        return Stage(
            _fill(*arguments, log_theta, table), _count(*arguments, table, slope, information)
        )

    return by_response(block, job, stage)


@inlined
def _around(items: Items, theta: Lanes, slot: int, item: int, own: int) -> tuple[Lanes, ...]:
    """B, p, A, and the mean of the item's shifts."""
    edges, shifts, weight, shares = items
    below, above, mean = spread(0.0), spread(0.0), spread(0.0)
    for level in range(edges[item], own):
        below += theta[shares[slot, level]]
    for level in range(own + 1, edges[item + 1]):
        above += theta[shares[slot, level]]
    for state in range(shifts.shape[2]):
        mean += weight[slot, item, state] * theta[shifts[slot, item, state]]
    return below, theta[shares[slot, own]], above, mean


@kernel
def _fill(
    rows: Responses,
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    log_theta: Lanes,
    table: Lanes,
) -> None:
    edges, _, _, shares = items
    for row in range(len(table)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        own = edges[item] + rows.y[row]
        below, p, above, mean = _around(items, theta, slot, item, own)
        for state in range(table.shape[1]):
            t = exp(linear(predictors, (case, slot, item, state), theta, theta) - mean)
            divisor = (below / t + p + above) * (below + p + t * above)
            table[row, state] = log_theta[shares[slot, own]] - log(divisor)


@kernel
def _count(
    rows: Responses,
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """Each share gains twice itself for each person, so that the slopes sum to the people."""
    edges, shifts, weight, shares = items
    for row in range(len(people)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        own = edges[item] + rows.y[row]
        below, p, above, mean = _around(items, theta, slot, item, own)
        everybody = lower = equal = higher = total = spread(0.0)
        for state in range(people.shape[1]):
            place, n = (case, slot, item, state), people[row, state]
            t = exp(linear(predictors, place, theta, theta) - mean)
            first, second = 1 / (below + t * (p + above)), 1 / (below + p + t * above)
            reaches, passes = t * (p + above) * first, t * above * second
            excess = n * (below * first - passes)
            variance = n * (reaches * below * first + passes * (below + p) * second)
            count(predictors, place, excess, variance, slope, information)
            everybody, total = everybody + n, total + excess
            lower += n * (first + second)
            equal += n * (t * first + second)
            higher += n * t * (first + second)
        for state in range(people.shape[1]):
            slope[shifts[slot, item, state]] -= weight[slot, item, state] * total
        for level in range(edges[item], edges[item + 1]):
            loss = lower if level < own else equal if level == own else higher
            slope[shares[slot, level]] += theta[shares[slot, level]] * (2 * everybody - loss)
        slope[shares[slot, own]] += everybody
