"""Continuous items: the log density is -z² / 2 - log sigma - log √(2π), z = (y - mu) / sigma."""

import math

import numpy as np

from ltabayes.exact.blocks.predictors import (
    Predictors,
    count_terms,
    has_terms,
    linear,
    predictors_of,
)
from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import Lanes, spread
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.gaussian import Gaussian

LOG_ROOT_TAU = math.log(math.tau) / 2

type Items = tuple[np.ndarray, ...]
"""The edges of runs of cases in one slot; each case's slot and answers; and the positions
(slot, item, state) of `sigma`."""


@stage_of.register
def _(block: Gaussian, job: Job) -> Stage:
    slot = block.slot(job.group, job.wave).copy()
    edges = np.flatnonzero(np.diff(slot, prepend=-1, append=-1))
    items = edges, slot, job.data, *job.by_column(block, block.sigma)
    predictors, (theta, log_theta, _, slope, information) = predictors_of(block, job), job.point
    return Stage(
        _fill(items, predictors, theta, log_theta, job.output),
        _count(items, predictors, theta, job.counts, slope, information),
    )


@kernel
def _fill(
    items: Items, predictors: Predictors, theta: Lanes, log_theta: Lanes, log_emission: Lanes
) -> None:
    edges, slots, y, sigmas = items
    for run, item, state in np.ndindex(len(edges) - 1, y.shape[1], sigmas.shape[2]):
        slot = int(slots[edges[run]])
        sigma, mu = sigmas[slot, item, state], theta[predictors.main[slot, item, state]]
        inverse, constant = 1 / theta[sigma], log_theta[sigma] + LOG_ROOT_TAU
        is_shifted = has_terms(predictors, item)
        for case in range(edges[run], edges[run + 1]):
            answer = y[case, item]
            if not math.isnan(answer):
                if is_shifted:
                    mu = linear(predictors, (case, slot, item, state), theta, theta)
                z = (answer - mu) * inverse
                log_emission[case, state] -= 0.5 * z * z + constant


@kernel
def _count(
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    edges, slots, y, sigmas = items
    for run, item, state in np.ndindex(len(edges) - 1, y.shape[1], sigmas.shape[2]):
        slot = int(slots[edges[run]])
        sigma, mean = sigmas[slot, item, state], predictors.main[slot, item, state]
        mu, precision = theta[mean], 1 / (theta[sigma] * theta[sigma])
        everybody = residuals = squares = spread(0.0)
        is_shifted = has_terms(predictors, item)
        for case in range(edges[run], edges[run + 1]):
            answer = y[case, item]
            if not math.isnan(answer):
                place, n = (case, slot, item, state), people[case, state]
                if is_shifted:
                    mu, weight = linear(predictors, place, theta, theta), n * precision
                    count_terms(
                        predictors, place, weight * (answer - mu), weight, slope, information
                    )
                everybody += n
                residuals += n * (answer - mu)
                squares += n * (answer - mu) * (answer - mu)
        slope[mean] += residuals * precision
        information[mean] += everybody * precision
        slope[sigma] += squares * precision - everybody
        information[sigma] += 2 * everybody
