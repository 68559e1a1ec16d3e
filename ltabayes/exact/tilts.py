"""Probabilities that covariates tilt: P(c | x) ∝ baseline[c] · exp(x · effects[c]).

Effects on the initial state, effects on moves and the random intercept are all this one
multinomial regression. Each distinct x gets a *row* of probabilities in the table.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import inner, kernel
from ltabayes.exact.layout import Layout, Prior

BASELINE = -1


@dataclass(frozen=True, eq=False)
class Regression:
    """Rows that share their effects. Every integer is a position in the table.

    Attributes
    ----------
    effects : int array (category, covariate)
    start, baseline : int arrays (row,)
        Where each row is written, and where the simplex that it tilts begins.
    x : float array (row, covariate)
    """

    effects: np.ndarray
    start: np.ndarray
    baseline: np.ndarray
    x: np.ndarray


class Tilts(NamedTuple):
    """All of a model's regressions, stacked for the kernels.

    Attributes
    ----------
    rows : int array (row, 4)
        Start, baseline, number of categories, regression.
    x : float array (covariate, row)
    effects : int array (regression, category, covariate)
    directions : int array (direction, 6)
        The ways in which the parameters can change, one logit at a time: first row, end row,
        category, covariate (or `BASELINE`), position in theta, and whether the effects sum to 0.
    """

    rows: np.ndarray
    x: np.ndarray
    effects: np.ndarray
    directions: np.ndarray


def stack_regressions(regressions: list[Regression], layout: Layout, zero: int) -> Tilts | None:
    """Stack regressions, padding their effects with `zero`, the table's position of a 0."""
    if not regressions:
        return None
    widest, longest = np.max([regression.effects.shape for regression in regressions], axis=0)
    effects = np.full((len(regressions), widest, longest), zero)
    rows, x, directions, first = [], [], [], 0
    for number, regression in enumerate(regressions):
        width, n_covariates = regression.effects.shape
        effects[number, :width, :n_covariates] = regression.effects
        order = np.argsort(regression.baseline, kind="stable")
        start, baseline = regression.start[order], regression.baseline[order]
        rows.append(np.column_stack(np.broadcast_arrays(start, baseline, width, number)))
        x.append(np.pad(regression.x[order], [(0, 0), (0, longest - n_covariates)]))
        for at, low, count in zip(
            *np.unique(baseline, return_index=True, return_counts=True), strict=True
        ):
            possible = np.flatnonzero(layout.prior.concentration[at : at + width])
            for c in possible if len(possible) > 1 else ():
                directions.append((first + low, first + low + count, c, BASELINE, at + c, False))
        for (c, covariate), at in np.ndenumerate(regression.effects):
            if at != zero and layout.prior.precision[at]:
                directions.append(
                    (first, first + len(start), c, covariate, at, at in layout.zero_sums)
                )
        first += len(start)
    stacked = np.array(directions, dtype=np.int64).reshape(-1, 6)
    return Tilts(np.vstack(rows), np.ascontiguousarray(np.vstack(x).T), effects, stacked)


@inner
def fill_tilted(tilts: Tilts, table: np.ndarray) -> None:
    """Write every row's probabilities into the table."""
    rows, x, effects = tilts.rows, tilts.x, tilts.effects
    for row in range(len(rows)):
        start, baseline, width, regression = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]
        largest = -math.inf
        for c in range(width):
            logit = 0.0
            for covariate in range(len(x)):
                logit += x[covariate, row] * table[effects[regression, c, covariate]]
            table[start + c] = logit if table[baseline + c] > 0 else -math.inf
            largest = max(largest, table[start + c])
        total = 0.0
        for c in range(width):
            table[start + c] = table[baseline + c] * math.exp(table[start + c] - largest)
            total += table[start + c]
        for c in range(width):
            table[start + c] /= total


@inner
def _row_along(
    table: np.ndarray, counts: np.ndarray, start: int, width: int, category: int, change: float
) -> tuple[float, float, float]:
    """The gain in Σ counts · log p when one logit of a row changes, and its two derivatives."""
    people, others = 0.0, 0.0
    for c in range(width):
        people += counts[start + c]
        if c != category:
            others += table[start + c]
    if people == 0:
        return 0.0, 0.0, 0.0
    chosen, gain = table[start + category], 0.0
    if change != 0:
        chosen *= math.exp(change)
        gain = counts[start + category] * change - people * math.log(chosen + others)
    chance = chosen / (chosen + others)
    return gain, counts[start + category] - people * chance, people * chance * (1 - chance)


@inner
def along(
    tilts: Tilts, prior: Prior, table: np.ndarray, counts: np.ndarray, direction: int, step: float
) -> tuple[float, float, float]:
    """The log density given the counts, `step` along a direction: gain, slope and -curvature.

    On the logit scale a Dirichlet prior is one more row, with its concentrations as counts.
    """
    first, end, category, covariate, at, zero_sum = tilts.directions[direction]
    width = tilts.rows[first, 2]
    if covariate == BASELINE:
        pseudo = prior.concentration
        gain, slope, curvature = _row_along(table, pseudo, at - category, width, category, step)
    else:
        curvature = prior.precision[at] * (1 - zero_sum / width)
        slope = prior.precision[at] * (prior.mean[at] - table[at])
        gain = slope * step - curvature * step * step / 2
        slope -= curvature * step
    for row in range(first, end):
        x = 1.0 if covariate == BASELINE else tilts.x[covariate, row]
        more = _row_along(table, counts, tilts.rows[row, 0], width, category, step * x)
        gain += more[0]
        slope += more[1] * x
        curvature += more[2] * x * x
    return gain, slope, curvature


@inner
def _shift_row(table: np.ndarray, start: int, width: int, category: int, factor: float) -> None:
    table[start + category] *= factor
    total = 0.0
    for c in range(width):
        total += table[start + c]
    for c in range(width):
        table[start + c] /= total


@inner
def shift(tilts: Tilts, table: np.ndarray, direction: int, step: float) -> None:
    """Take `step` along a direction, in the parameters and in the rows that they tilt."""
    first, end, category, covariate, at, zero_sum = tilts.directions[direction]
    width, regression = tilts.rows[first, 2], tilts.rows[first, 3]
    if covariate == BASELINE:
        _shift_row(table, at - category, width, category, math.exp(step))
    else:
        table[at] += step
        for c in range(width if zero_sum else 0):
            table[tilts.effects[regression, c, covariate]] -= step / width
    for row in range(first, end):
        x = 1.0 if covariate == BASELINE else tilts.x[covariate, row]
        _shift_row(table, tilts.rows[row, 0], width, category, math.exp(step * x))


@kernel
def climb(tilts: Tilts, prior: Prior, table: np.ndarray, counts: np.ndarray) -> None:
    """EM's step for the regressions: a damped Newton step along each direction in turn."""
    for direction in range(len(tilts.directions)):
        _, slope, curvature = along(tilts, prior, table, counts, direction, 0.0)
        step = slope / (curvature + 1e-12)
        for _ in range(8):
            if 0 < along(tilts, prior, table, counts, direction, step)[0] < math.inf:
                shift(tilts, table, direction, step)
                break
            step /= 4


@kernel
def fill_slopes(
    tilts: Tilts, prior: Prior, table: np.ndarray, counts: np.ndarray, slopes: np.ndarray
) -> None:
    """Write the slope along each direction at that direction's position in theta."""
    for direction in range(len(tilts.directions)):
        at = tilts.directions[direction, 4]
        slopes[at] = along(tilts, prior, table, counts, direction, 0.0)[1]
