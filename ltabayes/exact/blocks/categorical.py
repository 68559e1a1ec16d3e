"""Categorical items: a level's probability is its entry of `delta`.

With effects, it is in proportion to that entry times exp(x · beta).
"""

import numpy as np

from ltabayes.exact.blocks.item_effects import Effects, count_effects, effects_of, factor, offset
from ltabayes.exact.blocks.responses import Responses, by_response, summed
from ltabayes.exact.compiled import inlined, kernel
from ltabayes.exact.lanes import Lanes, log, spread
from ltabayes.exact.loops import count_back, flat, multiply_out
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.categorical import Categorical

type Items = tuple[np.ndarray, np.ndarray]
"""Where each item's levels begin, and the positions (slot, level, state) of `delta`."""


@stage_of.register
def _(block: Categorical, job: Job) -> Stage:
    (delta,), (theta, log_theta, _, slope, information) = job.by_column(block), job.point
    slots, levels, _ = delta.shape
    edges, index = np.array([*(part.start for part in block.columns), levels]), delta.reshape(-1, 1)

    def looked_up(table: Lanes) -> Stage:
        return Stage(
            multiply_out(log_theta, index, flat(table)), count_back(flat(table), index, slope)
        )

    def with_effects(responses: Responses, table: Lanes) -> Stage:
        arguments = responses, (edges, delta), effects_of(block, job), theta
        return Stage(
            _fill(*arguments, log_theta, table), _count(*arguments, table, slope, information)
        )

    if block.effects:
        return by_response(block, job, with_effects)
    first = 1 + block.slot(job.group, job.wave)[:, None] * levels
    given = np.where(job.data < 0, 0, first + edges[:-1] + job.data)
    return summed(job, given.astype(np.uint32), slots * levels, looked_up)


@inlined
def _total(
    items: Items, effects: Effects, theta: Lanes, case: int, slot: int, item: int, state: int
) -> Lanes:
    (edges, delta), total = items, spread(0.0)
    for level in range(edges[item], edges[item + 1]):
        total += theta[delta[slot, level, state]] * factor(
            effects, (case, slot, level, state), theta
        )
    return total


@kernel
def _fill(
    rows: Responses, items: Items, effects: Effects, theta: Lanes, log_theta: Lanes, table: Lanes
) -> None:
    edges, delta = items
    for row in range(len(table)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        level = edges[item] + rows.y[row]
        for state in range(table.shape[1]):
            logit = offset(effects, (case, slot, level, state), theta)
            total = _total(items, effects, theta, case, slot, item, state)
            table[row, state] = log_theta[delta[slot, level, state]] + logit - log(total)


@kernel
def _count(
    rows: Responses,
    items: Items,
    effects: Effects,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """The slope in a logit is the people observed less those expected. An entry of `delta` gets
    those that it would expect by itself besides, which leaves counts as if there were no effects.
    """
    edges, delta = items
    for row in range(len(people)):
        case, slot, item = rows.case[row], rows.slot[row], rows.item[row]
        for state in range(people.shape[1]):
            n, total = people[row, state], _total(items, effects, theta, case, slot, item, state)
            for level in range(edges[item], edges[item + 1]):
                place, own = (case, slot, level, state), delta[slot, level, state]
                p = theta[own] * factor(effects, place, theta) / total
                excess = n * (1.0 * (level == edges[item] + rows.y[row]) - p)
                slope[own] += excess + n * theta[own]
                count_effects(effects, place, excess, n * p * (1 - p), slope, information)
