"""Categorical items: a level's probability is its entry of `delta`.

Where an item is shifted, it is in proportion to the exponential of the level's predictor.
"""

import numpy as np

from ltabayes.exact.blocks.predictors import (
    Place,
    Predictors,
    count_terms,
    linear,
    positive,
    predictors_of,
)
from ltabayes.exact.blocks.responses import Responses, by_response, summed
from ltabayes.exact.compiled import inlined, kernel
from ltabayes.exact.lanes import Lanes, log, spread
from ltabayes.exact.loops import count_back, flat, multiply_out
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.categorical import Categorical


@stage_of.register
def _(block: Categorical, job: Job) -> Stage:
    (delta,), (theta, log_theta, _, slope, information) = job.by_column(block), job.point
    slots, levels, _ = delta.shape
    edges, index = np.array([*(part.start for part in block.columns), levels]), delta.reshape(-1, 1)

    def looked_up(table: Lanes) -> Stage:
        return Stage(
            multiply_out(log_theta, index, flat(table)), count_back(flat(table), index, slope)
        )

    def shifted(responses: Responses, table: Lanes) -> Stage:
        arguments = responses, edges, predictors_of(block, job), log_theta, theta, table
        return Stage(_fill(*arguments), _count(*arguments, slope, information))

    if block.shifted.any():
        return by_response(block, job, shifted)
    first = 1 + block.slot(job.group, job.wave)[:, None] * levels
    given = np.where(job.data < 0, 0, first + edges[:-1] + job.data)
    return summed(job, given.astype(np.uint32), slots * levels, looked_up)


@inlined
def _total(
    edges: np.ndarray, logits: Predictors, place: Place, log_theta: Lanes, theta: Lanes
) -> Lanes:
    """The divisor at a `place` that has an item for its predictor."""
    (case, slot, item, state), total = place, spread(0.0)
    for level in range(edges[item], edges[item + 1]):
        total += positive(logits, (case, slot, level, state), log_theta, theta)
    return total


@kernel
def _fill(
    rows: Responses, edges: np.ndarray, logits: Predictors, logs: Lanes, theta: Lanes, table: Lanes
) -> None:
    """`edges` say where each item's levels begin."""
    for row in range(len(table)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        for state in range(table.shape[1]):
            logit = linear(logits, (case, slot, edges[item] + rows.y[row], state), logs, theta)
            table[row, state] = logit - log(
                _total(edges, logits, (case, slot, item, state), logs, theta)
            )


@kernel
def _count(
    rows: Responses,
    edges: np.ndarray,
    logits: Predictors,
    logs: Lanes,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """The slope in a logit is the people observed less those expected. An entry of `delta` gets
    those that it would expect by itself besides, which leaves counts as if nothing were shifted.
    """
    for row in range(len(people)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        for state in range(people.shape[1]):
            n, total = (
                people[row, state],
                _total(edges, logits, (case, slot, item, state), logs, theta),
            )
            for level in range(edges[item], edges[item + 1]):
                place, own = (case, slot, level, state), logits.main[slot, level, state]
                p = positive(logits, place, logs, theta) / total
                excess = n * (1.0 * (level == edges[item] + rows.y[row]) - p)
                slope[own] += excess + n * theta[own]
                count_terms(logits, place, excess, n * p * (1 - p), slope, information)
