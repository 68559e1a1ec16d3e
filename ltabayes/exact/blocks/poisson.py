"""Poisson counts: the log probability of y is y · log mean - mean - log y!."""

import numpy as np
from scipy.special import gammaln

from ltabayes.exact.blocks.predictors import (
    Predictors,
    count,
    linear,
    positive,
    predictors_of,
)
from ltabayes.exact.blocks.responses import Responses, by_response
from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.counts import Poisson


@stage_of.register
def _(block: Poisson, job: Job) -> Stage:
    theta, log_theta, _, slope, information = job.point

    def stage(rows: Responses, table: Lanes) -> Stage:
        arguments = rows, predictors_of(block, job), log_theta, theta
        return Stage(
            _fill(*arguments, gammaln(rows.y + 1), table),
            _count(*arguments, table, slope, information),
        )

    return by_response(block, job, stage)


@kernel
def _fill(
    rows: Responses,
    means: Predictors,
    logs: Lanes,
    theta: Lanes,
    constant: np.ndarray,
    table: Lanes,
) -> None:
    for row in range(len(table)):
        for state in range(table.shape[1]):
            place = rows.case[row], rows.slot[row], rows.item[row], state
            mean, log_mean = positive(means, place, logs, theta), linear(means, place, logs, theta)
            table[row, state] = rows.y[row] * log_mean - mean - constant[row]


@kernel
def _count(
    rows: Responses,
    means: Predictors,
    logs: Lanes,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """The slope in a mean's logarithm is the events observed less those expected."""
    for row in range(len(people)):
        for state in range(people.shape[1]):
            place, n = (rows.case[row], rows.slot[row], rows.item[row], state), people[row, state]
            mean = positive(means, place, logs, theta)
            count(means, place, n * (rows.y[row] - mean), n * mean, slope, information)
