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
from ltabayes.exact.lanes import Lanes, local, spread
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
        _fill(job.states, items, predictors, theta, log_theta, job.output),
        _count(job.states, items, predictors, theta, job.counts, slope, information),
    )


@kernel
def _fill(
    states: int,
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    log_theta: Lanes,
    log_emission: Lanes,
) -> None:
    edges, slots, y, sigmas = items
    mu, inverse, constant = local(theta, states), local(theta, states), local(theta, states)
    for run, item, variant in np.ndindex(len(edges) - 1, y.shape[1], sigmas.shape[2] // states):
        slot, first = int(slots[edges[run]]), variant * states
        for k in range(states):
            sigma, mu[k] = (
                sigmas[slot, item, first + k],
                theta[predictors.main[slot, item, first + k]],
            )
            inverse[k], constant[k] = 1 / theta[sigma], log_theta[sigma] + LOG_ROOT_TAU
        is_shifted = has_terms(predictors, item)
        for case in range(edges[run], edges[run + 1]):
            answer, own = y[case, item], log_emission[case, first:]
            if not math.isnan(answer):
                if is_shifted:
                    for k in range(states):
                        mu[k] = linear(predictors, (case, slot, item, first + k), theta, theta)
                for k in range(states):
                    z = (answer - mu[k]) * inverse[k]
                    own[k] -= 0.5 * z * z + constant[k]


@kernel
def _count(
    states: int,
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    edges, slots, y, sigmas = items
    mu, precision = local(theta, states), local(theta, states)
    everybody, residuals, squares = local(theta, states), local(theta, states), local(theta, states)
    for run, item, variant in np.ndindex(len(edges) - 1, y.shape[1], sigmas.shape[2] // states):
        slot, first = int(slots[edges[run]]), variant * states
        sigma, mean = sigmas[slot, item, first:], predictors.main[slot, item, first:]
        for k in range(states):
            mu[k], precision[k] = theta[mean[k]], 1 / (theta[sigma[k]] * theta[sigma[k]])
            everybody[k] = residuals[k] = squares[k] = spread(0.0)
        is_shifted = has_terms(predictors, item)
        for case in range(edges[run], edges[run + 1]):
            answer, n = y[case, item], people[case, first:]
            if not math.isnan(answer):
                if is_shifted:
                    for k in range(states):
                        place, weight = (case, slot, item, first + k), n[k] * precision[k]
                        mu[k] = linear(predictors, place, theta, theta)
                        count_terms(
                            predictors, place, weight * (answer - mu[k]), weight, slope, information
                        )
                for k in range(states):
                    everybody[k] += n[k]
                    residuals[k] += n[k] * (answer - mu[k])
                    squares[k] += n[k] * (answer - mu[k]) * (answer - mu[k])
        for k in range(states):
            slope[mean[k]] += residuals[k] * precision[k]
            information[mean[k]] += everybody[k] * precision[k]
            slope[sigma[k]] += squares[k] * precision[k] - everybody[k]
            information[sigma[k]] += 2 * everybody[k]
