"""Correlated items. Those that a case has answered are normal, with their part Σ of the covariance.

With W the inverse of Σ's Cholesky factor and r = y - mu, the log density is
-|W r|² / 2 + log |W| - log √(2π) for each answer. Cases with the same slot and gaps share W.
"""

from typing import NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.exact.blocks.gaussian import LOG_ROOT_TAU
from ltabayes.exact.blocks.predictors import (
    Predictors,
    count,
    linear,
    predictors_of,
)
from ltabayes.exact.compiled import inner, kernel
from ltabayes.exact.lanes import Lanes, log, spread, sqrt
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.covariance import Correlated

FACTOR, WHITENER, PRECISION, SLOPE, VECTORS = range(5)
"""The square matrices that a kernel works in. `FACTOR` is that of all the items' correlations."""


class Sets(NamedTuple):
    """Set s has the cases ``case[edges[s]:edges[s + 1]]``, all in one slot and with the same gaps.

    They have answered the items ``item[s, :size[s]]``.
    """

    edges: np.ndarray
    case: np.ndarray
    slot: np.ndarray
    size: np.ndarray
    item: np.ndarray


type Items = tuple[np.ndarray, ...]
"""The answers, and the positions (slot, label, state) of `sigma` and the slopes."""


@stage_of.register
def _(block: Correlated, job: Job) -> Stage:
    slot, gaps = block.slot(job.group, job.wave), np.isnan(job.data)
    first, kind = distinct_rows(slot, gaps)
    edges, answered = np.append(0, np.bincount(kind).cumsum()), gaps[first].argsort(kind="stable")
    sets = Sets(edges, kind.argsort(kind="stable"), slot[first], (~gaps[first]).sum(1), answered)
    theta, _, _, slope, information = job.point
    work = job.scratch("matrices", VECTORS + 1, gaps.shape[1], gaps.shape[1])
    arguments = sets, (job.data, *job.by_column(block)[1:]), predictors_of(block, job), theta, work
    return Stage(_fill(*arguments, job.output), _count(*arguments, job.counts, slope, information))


@inner
def _whiten(
    items: Items, theta: Lanes, own: np.ndarray, slot: int, state: int, work: Lanes
) -> Lanes:
    """Fill in `FACTOR`, and W for the items `own`. Returns the log density's constant."""
    (_, sigmas, slopes), factor, w = items, work[FACTOR], work[WHITENER]
    for i in range(len(factor)):
        total = factor[i, i] = spread(1.0)
        for j in range(i):
            factor[i, j] = theta[slopes[slot, i * (i - 1) // 2 + j, state]]
            total += factor[i, j] * factor[i, j]
        for j in range(i + 1):
            factor[i, j] /= sqrt(total)
    root, constant = work[PRECISION], spread(0.0)
    for a in range(len(own)):
        for b in range(a + 1):
            total = spread(0.0)
            for k in range(own[b] + 1):
                total += factor[own[a], k] * factor[own[b], k]
            total *= theta[sigmas[slot, own[a], state]] * theta[sigmas[slot, own[b], state]]
            for k in range(b):
                total -= root[a, k] * root[b, k]
            root[a, b] = total / root[b, b] if b < a else sqrt(total)
        for b in range(a + 1):
            total = spread(1.0 * (a == b))
            for k in range(b, a):
                total -= root[a, k] * w[k, b]
            w[a, b] = total / root[a, a]
        constant -= log(root[a, a]) + LOG_ROOT_TAU
    return constant


@kernel
def _fill(
    sets: Sets, items: Items, predictors: Predictors, theta: Lanes, work: Lanes, log_emission: Lanes
) -> None:
    y, w, r = items[0], work[WHITENER], work[VECTORS, 0]
    for s, state in np.ndindex(len(sets.slot), predictors.main.shape[2]):
        slot, own = sets.slot[s], sets.item[s, : sets.size[s]]
        constant = _whiten(items, theta, own, slot, state, work)
        for case in sets.case[sets.edges[s] : sets.edges[s + 1]]:
            total = constant
            for a in range(len(own)):
                place, z = (case, slot, own[a], state), spread(0.0)
                r[a] = y[case, own[a]] - linear(predictors, place, theta, theta)
                for b in range(a + 1):
                    z += w[a, b] * r[b]
                total -= 0.5 * z * z
            log_emission[case, state] += total


@kernel
def _count(
    sets: Sets,
    items: Items,
    predictors: Predictors,
    theta: Lanes,
    work: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """With the precision P and v = P r, the slope in mu is v, and that in Σ is (v vᵀ - P) / 2."""
    y = items[0]
    w, precision, squares = work[WHITENER], work[PRECISION], work[SLOPE]
    r, v = work[VECTORS, 0], work[VECTORS, 1]
    for s, state in np.ndindex(len(sets.slot), predictors.main.shape[2]):
        slot, own, everybody = sets.slot[s], sets.item[s, : sets.size[s]], spread(0.0)
        _whiten(items, theta, own, slot, state, work)
        for a, b in np.ndindex(len(own), len(own)):
            precision[a, b] = squares[a, b] = spread(0.0)
            for k in range(max(a, b), len(own)):
                precision[a, b] += w[k, a] * w[k, b]
        for case in sets.case[sets.edges[s] : sets.edges[s + 1]]:
            n = people[case, state]
            everybody += n
            for a in range(len(own)):
                place = case, slot, own[a], state
                r[a] = y[case, own[a]] - linear(predictors, place, theta, theta)
            for a in range(len(own)):
                place, total = (case, slot, own[a], state), spread(0.0)
                for b in range(len(own)):
                    total += precision[a, b] * r[b]
                v[a], excess, weight = total, n * total, n * precision[a, a]
                count(predictors, place, excess, weight, slope, information)
                for b in range(a + 1):
                    squares[a, b] += excess * v[b]
        _back(items, theta, own, slot, state, everybody, work, slope, information)


@inner
def _back(
    items: Items,
    theta: Lanes,
    own: np.ndarray,
    slot: int,
    state: int,
    people: Lanes,
    work: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """From the slope in Σ to those in `sigma`, in each row of `FACTOR`, and in its slopes."""
    (_, sigmas, slopes), factor, in_row = items, work[FACTOR], work[VECTORS, 0]
    precision, squares = work[PRECISION], work[SLOPE]
    for a in range(len(own)):
        i, sigma, along = own[a], sigmas[slot, own[a], state], spread(0.0)
        for k in range(i + 1):
            in_row[k] = spread(0.0)
        for b in range(len(own)):
            excess = squares[max(a, b), min(a, b)] - people * precision[a, b]
            excess *= theta[sigma] * theta[sigmas[slot, own[b], state]]
            for k in range(min(i, own[b]) + 1):
                in_row[k] += excess * factor[own[b], k]
        for k in range(i + 1):
            along += in_row[k] * factor[i, k]
        slope[sigma] += along
        information[sigma] += people * (1 + precision[a, a] * theta[sigma] * theta[sigma])
        for k in range(i):
            entry, square = slopes[slot, i * (i - 1) // 2 + k, state], factor[i, k] * factor[i, k]
            slope[entry] += (in_row[k] - factor[i, k] * along) * factor[i, i]
            information[entry] += people * (1 - square * square)
