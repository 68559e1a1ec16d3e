"""Poisson counts: the log probability of y is y · log mean - mean - log y!."""

import numpy as np
from scipy.special import gammaln

from ltabayes.exact.blocks.item_effects import Effects, count_effects, effects_of, factor, offset
from ltabayes.exact.blocks.responses import Responses, by_response
from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.counts import Poisson


@stage_of.register
def _(block: Poisson, job: Job) -> Stage:
    theta, log_theta, _, slope, information = job.point

    def stage(rows: Responses, table: Lanes) -> Stage:
        arguments = rows, *job.by_column(block), effects_of(block, job), theta
        return Stage(
            _fill(*arguments, log_theta, gammaln(rows.y + 1), table),
            _count(*arguments, table, slope, information),
        )

    return by_response(block, job, stage)


@kernel
def _fill(
    rows: Responses,
    means: np.ndarray,
    effects: Effects,
    theta: Lanes,
    log_theta: Lanes,
    log_factorial: np.ndarray,
    table: Lanes,
) -> None:
    """`means` are positions (slot, item, state)."""
    for row in range(len(table)):
        for state in range(table.shape[1]):
            place = rows.case[row], rows.slot[row], rows.item[row], state
            own = means[place[1:]]
            log_mean = log_theta[own] + offset(effects, place, theta)
            mean = theta[own] * factor(effects, place, theta)
            table[row, state] = rows.y[row] * log_mean - mean - log_factorial[row]


@kernel
def _count(
    rows: Responses,
    means: np.ndarray,
    effects: Effects,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """The slope in a mean's logarithm is the events observed less those expected."""
    for row in range(len(people)):
        for state in range(people.shape[1]):
            place, n = (rows.case[row], rows.slot[row], rows.item[row], state), people[row, state]
            own = means[place[1:]]
            mean = theta[own] * factor(effects, place, theta)
            slope[own] += n * (rows.y[row] - mean)
            information[own] += n * mean
            count_effects(effects, place, n * (rows.y[row] - mean), n * mean, slope, information)
