"""The delta method by differences, so that code written for draws also gives standard errors.

A function is computed at the estimate and at small steps from it, laid out as draws would be: first
the estimate, then a step off the boundary, and then one along each direction of its covariance.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from ltabayes.exact.layout import Layout
from ltabayes.optimize.information import NEAR_ZERO, STEP, Curvature
from ltabayes.spec.variables import Values, Variables

OFF_ZERO = 1e-12
"""The least step off the boundary, which still shows in 1 less that much."""
DRIFT = 1e-2
"""A number is not identified if a flat direction moves it by this share of its standard error."""


class Steps(dict[str, np.ndarray]):
    """Values at the estimate and its steps. Unlike draws, they cannot be thinned."""


class Errors(NamedTuple):
    """What the delta method says of each entry. `sd` is 0 on the `boundary`, NaN if unknown."""

    estimate: np.ndarray
    sd: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    boundary: np.ndarray


def steps_from(layout: Layout, theta: np.ndarray, curvature: Curvature) -> tuple[Steps, np.ndarray]:
    """The values (step, ...), and the estimate's standard deviation along each step."""
    inside = theta + curvature.held * np.maximum(3 * theta, OFF_ZERO)
    inside[: layout.edges[-1]] /= layout.simplex_sums(inside)
    points = np.vstack([theta, inside, theta + STEP * curvature.directions])
    return Steps(layout.unpack(points)), np.append([0, 0], curvature.sd)


def errors_of(variables: Variables, steps: Steps, spread: np.ndarray) -> Values:
    """The standard errors of the variables themselves."""
    found = [steps[name].reshape(len(spread), -1) for name in variables]
    sizes = [own.shape[1] for own in found]
    bounds = np.repeat([v.bounds for v in variables.values()], sizes, axis=0)
    parts = np.split(delta_method(np.hstack(found), spread, bounds).sd, np.cumsum(sizes)[:-1])
    return {n: part.reshape(v.shape) for (n, v), part in zip(variables.items(), parts, strict=True)}


def delta_method(
    found: np.ndarray,
    spread: np.ndarray,
    bounds: Any,
    prob: float = 0.95,
    degrees: float = np.inf,
    ratios: bool = False,
) -> Errors:
    """From a function's values (step, entry), given the `spread` along each step.

    `bounds` is (least, most), or such a pair for each entry. Intervals are Student's on a scale on
    which the bounds are infinitely far: the logit, the logarithm or the entry's own. With infinite
    `degrees` of freedom they are normal.

    Within a standard error of 0 or 1 that scale stretches without limit, and would give the whole
    range. So but for `ratios`, no interval reaches more standard errors than it would from there.
    """
    (least, most), (estimate, inside) = np.transpose(bounds), found[:2]
    floored, capped, flat = np.isfinite(least), np.isfinite(most), np.isinf(spread)

    def room(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(floored, x - least, 1).clip(0), np.where(capped, most - x, 1).clip(0)

    with np.errstate(all="ignore"):
        slopes = np.where(found == estimate, 0, found - estimate) / STEP
        sd = np.linalg.norm(slopes[~flat] * spread[~flat, None], axis=0)
        rounding = 100 * np.finfo(float).eps * abs(estimate)
        drifts = np.linalg.norm(slopes[flat], axis=0) > DRIFT * sd + rounding / STEP

        (below, above), stepped = room(estimate), room(inside)
        # What is held at a bound at least triples its distance from it, on the step inside.
        leaves = abs(np.log(stepped[0] / below) - np.log(stepped[1] / above)) > 1
        boundary = leaves & ~(abs(inside - estimate) < rounding)
        # An infinite effect pushes shares there too. Next to 1, rounding hides their drift.
        boundary |= capped & drifts & (below < NEAR_ZERO)
        boundary |= flat.any() & (rounding < above) & (above < NEAR_ZERO)
        edge = np.where(np.where(capped, above < below, inside < estimate), most, least)

        quantile = stdtrit(degrees, (1 + prob) / 2)
        shifts = quantile * sd * (floored / below + capped / above + ~floored) * [[-1], [1]]
        ends = np.where(floored, least + below * np.exp(shifts), estimate + shifts)
        ends = np.where(
            capped, least + (most - least) * expit(np.log(below / above) + shifts), ends
        )
        furthest = np.where((least == 0) & (not ratios), np.expm1(quantile) * sd, np.inf)
        ends = ends.clip(estimate - furthest, estimate + furthest)
    ends = np.where((sd > 0) & (below * above > 0), ends, estimate)
    ends = np.where(drifts, np.broadcast_arrays(least, most, sd)[:2], ends)
    sd, estimate = np.where(drifts, np.nan, sd), estimate.clip(least, most)
    lower, upper = np.where(boundary, edge, ends.clip(least, most))
    return Errors(
        np.where(boundary, edge, estimate), np.where(boundary, 0, sd), lower, upper, boundary
    )
