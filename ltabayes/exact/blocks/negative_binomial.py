"""Negative binomial counts, of mean m and size r = 1 / dispersion. The log probability of y is

    log(Γ(y + r) / (Γ(r) · r^y))  +  y · log m  -  (y + r) · log(1 + m / r)  -  log y!

The first term vanishes for large r. It is worked out as one, since its parts would cancel.
"""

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
from ltabayes.exact.compiled import inlined, kernel
from ltabayes.exact.lanes import Lanes, log, maximum, spread, where
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.counts import NegativeBinomial

RAISED = 8
"""Stirling's series is right to 12 digits from here up, and Γ(x + 1) = x Γ(x) gets there."""
LEAST = 1e-100
"""A smaller dispersion is Poisson's to the last digit, and its inverse could overflow."""


@stage_of.register
def _(block: NegativeBinomial, job: Job) -> Stage:
    theta, log_theta, _, slope, information = job.point

    def stage(rows: Responses, table: Lanes) -> Stage:
        arguments = rows, predictors_of(block, job), job.by_column(block)[1], log_theta, theta
        return Stage(
            _fill(*arguments, gammaln(rows.y + 1), table),
            _count(*arguments, table, slope, information),
        )

    return by_response(block, job, stage)


@inlined
def _log1p(x: np.ndarray) -> Lanes:
    """The quotient takes back what rounding 1 + x has lost (Goldberg 1991)."""
    kept = (1 + x) - 1
    return where(kept > 0, log(1 + x) * (x / kept), x)


@inlined
def _stirling(x: np.ndarray) -> Lanes:
    """log Γ(x), less (x - 1/2) log x - x and a constant."""
    s = 1 / (x * x)
    return (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x


@inlined
def _stirling_slope(x: np.ndarray) -> Lanes:
    """The digamma function, less log x."""
    s = 1 / (x * x)
    return -0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))


@inlined
def _log_rising(y: float, r: Lanes) -> Lanes:
    """The first term."""
    raised, steps = r + RAISED, spread(1.0)
    for k in range(RAISED):
        steps *= 1 + y / (r + k)
    series = _stirling(y + raised) - _stirling(raised) - log(steps)
    return (y + raised - 0.5) * _log1p(y / raised) - y + y * _log1p(RAISED / r) + series


@inlined
def _digamma_gain(y: float, r: Lanes) -> Lanes:
    """ψ(y + r) - ψ(r)."""
    raised = r + RAISED
    total = _log1p(y / raised) + _stirling_slope(y + raised) - _stirling_slope(raised)
    for k in range(RAISED):
        total += y / ((r + k) * (r + k + y))
    return total


@kernel
def _fill(
    rows: Responses,
    means: Predictors,
    dispersions: np.ndarray,
    logs: Lanes,
    theta: Lanes,
    log_factorial: np.ndarray,
    table: Lanes,
) -> None:
    """`dispersions` are positions (slot, item, state)."""
    for row in range(len(table)):
        for state in range(table.shape[1]):
            place, y = (rows.case[row], rows.slot[row], rows.item[row], state), rows.y[row]
            m, log_m = positive(means, place, logs, theta), linear(means, place, logs, theta)
            r = 1 / maximum(theta[dispersions[place[1:]]], LEAST)
            tail = (y + r) * _log1p(m / r)
            table[row, state] = _log_rising(y, r) + y * log_m - tail - log_factorial[row]


@kernel
def _count(
    rows: Responses,
    means: Predictors,
    dispersions: np.ndarray,
    logs: Lanes,
    theta: Lanes,
    people: Lanes,
    slope: Lanes,
    information: Lanes,
) -> None:
    """A dispersion has a variance's information, times the squared share that it explains."""
    for row in range(len(people)):
        for state in range(people.shape[1]):
            place, y = (rows.case[row], rows.slot[row], rows.item[row], state), rows.y[row]
            dispersion, n = dispersions[place[1:]], people[row, state]
            m, r = positive(means, place, logs, theta), 1 / maximum(theta[dispersion], LEAST)
            excess = n * (y - m) * r / (r + m)
            count(means, place, excess, n * m * r / (r + m), slope, information)
            slope[dispersion] += excess - n * r * (_digamma_gain(y, r) - _log1p(m / r))
            information[dispersion] += n * 0.5 * (m / (r + m)) * (m / (r + m))
