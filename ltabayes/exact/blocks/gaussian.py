"""Continuous items: the log density is -z² / 2 - log sigma - log √(2π), z = (y - mu) / sigma."""

import math

import numpy as np

from ltabayes.exact.blocks.predictors import (
    Predictors,
    count,
    linear,
    predictors_of,
)
from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.gaussian import Gaussian

LOG_ROOT_TAU = math.log(math.tau) / 2

type Items = tuple[np.ndarray, ...]
"""Each case's slot and answers, and the positions (slot, item, state) of `sigma`."""


@stage_of.register
def _(block: Gaussian, job: Job) -> Stage:
    items = block.slot(job.group, job.wave).copy(), job.data, *job.by_column(block, block.sigma)
    predictors, (theta, log_theta, _, slope, information) = predictors_of(block, job), job.point
    return Stage(
        _fill(items, predictors, theta, log_theta, job.output),
        _count(items, predictors, theta, job.counts, slope, information),
    )


@kernel
def _fill(
    items: Items, predictors: Predictors, theta: Lanes, log_theta: Lanes, log_emission: Lanes
) -> None:
    slot, y, sigmas = items
    for case in range(len(y)):
        for item in range(y.shape[1]):
            for state in range(0 if math.isnan(y[case, item]) else sigmas.shape[2]):
                place = case, slot[case], item, state
                sigma = sigmas[place[1:]]
                z = (y[case, item] - linear(predictors, place, theta, theta)) / theta[sigma]
                log_emission[case, state] -= 0.5 * z * z + log_theta[sigma] + LOG_ROOT_TAU


@kernel
def _count(
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    slot, y, sigmas = items
    for case in range(len(y)):
        for item in range(y.shape[1]):
            for state in range(0 if math.isnan(y[case, item]) else sigmas.shape[2]):
                place = case, slot[case], item, state
                sigma = sigmas[place[1:]]
                n, inverse = people[case, state], 1 / theta[sigma]
                z = (y[case, item] - linear(predictors, place, theta, theta)) * inverse
                excess, weight = n * z * inverse, n * inverse * inverse
                count(predictors, place, excess, weight, slope, information)
                slope[sigma] += n * (z * z - 1)
                information[sigma] += 2 * n
