"""The likelihood's curvature at a maximum, and with it the covariance of the estimates.

Directions are measured in the standard errors that known states would give. So the curvature along
one is about the share of its information that the answers keep, whatever its units.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ltabayes.exact.layout import Layout
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.priors import restriction_of
from ltabayes.spec.variables import Values

STEP = 1e-5
"""Of differences: small enough to be linear, and large enough to outweigh rounding."""
NEAR_ZERO, FEW_PEOPLE = 1e-5, 0.01
"""An entry is on the boundary if it is this small, and applies to no more people than this."""
NO_GAP = 1e-4
"""States whose mean levels are this close lie against the model's order."""
FLAT = 1e-6
"""The data say nothing along a direction that keeps a smaller share of its information."""
VAGUE, FURTHER = 20, 0.03
"""An effect is on its way to infinity if its standard error, and a further step of Newton's, are
so many of its units: the search stopped where the likelihood had all but ceased to rise."""
MOST_ENTRIES = 3_000
"""The information of more entries of `theta` would take minutes to decompose."""


class Curvature(NamedTuple):
    """The directions in which `theta` can leave a maximum, and how far.

    Attributes
    ----------
    directions : float array (direction, theta)
        The estimates are uncorrelated along them.
    sd : float array (direction,)
        Infinite where the likelihood is flat.
    held : bool array (theta,)
        The entries on the boundary, which no direction changes.
    against_order : bool
        Some states are held at the same mean level, too.
    excess : float
        How far the sandwich's variances exceed those of H⁻¹, as the trace of H⁻¹ B - I.
    """

    directions: np.ndarray
    sd: np.ndarray
    held: np.ndarray
    against_order: bool
    excess: float = 0.0


def curvature(likelihood: Likelihood, values: Values, sandwich: bool = False) -> Curvature:
    """From the observed information H, by differences of exact gradients.

    The covariance is H⁻¹, or the `sandwich` H⁻¹ B H⁻¹, where B is the covariance of the total score
    under the panel's design.
    """
    model, layout = likelihood.model, likelihood.layout
    theta, positive = layout.pack(values), np.arange(layout.size) < layout.n_positive
    _, slope, information = (found[0] for found in likelihood.evaluate(theta[None]))
    known, units = abs(slope) + information, layout.pack_units()
    units[: layout.edges[-1]] = 1
    held = positive & (theta < NEAR_ZERO * units) & (known < FEW_PEOPLE)
    scale = np.where(
        positive,
        theta / np.sqrt(np.maximum(known, FEW_PEOPLE / 10)),
        1 / np.sqrt(np.maximum(information, units**-2)),
    )
    scale[held] = 0
    if layout.size > MOST_ENTRIES:
        return Curvature(scale[None], np.full(1, np.inf), held, False)

    gaps = restriction_of(model, layout).gaps
    gaps = gaps[gaps @ theta < NO_GAP]
    kept = (np.vstack([*_sums(layout), gaps]) * scale)[:, ~held]
    kept /= np.linalg.norm(kept, axis=1, keepdims=True) + np.finfo(float).tiny
    free = null_space(kept).T if len(kept) else np.eye(kept.shape[1])
    basis = np.zeros((len(free), layout.size))
    basis[:, ~held] = free * scale[~held]
    if not len(basis):
        return Curvature(basis, np.empty(0), held, bool(len(gaps)))

    def gradient(points: np.ndarray) -> np.ndarray:
        return likelihood.evaluate(points)[1] / np.where(positive & ~held, points, 1) @ basis.T

    below, above = np.split(gradient(theta + STEP * np.vstack([-basis, basis])), 2)
    observed = (below - above) / (2 * STEP)
    shares, axes = np.linalg.eigh((observed + observed.T) / 2)
    axes = axes.T @ basis
    reach = abs(axes[:, ~positive] / units[~positive]).max(axis=1, initial=0)
    rising = abs(axes @ (slope / np.where(positive & ~held, theta, 1))) * reach > FURTHER * shares
    flat = (shares < FLAT) | (rising & (reach**2 > VAGUE**2 * shares))
    directions, variances = axes[~flat], 1 / shares[~flat]
    excess = 0.0
    if sandwich and len(directions):
        own_scores = scores(likelihood, theta, directions)
        filling = model.panel.sampling_covariance(own_scores, model.histories.of_row)
        excess = float((filling.diagonal() * variances - 1).sum())
        variances, turn = np.linalg.eigh(filling * np.outer(variances, variances))
        directions = turn.T @ directions
    sd = np.append(np.sqrt(variances.clip(min=0)), np.full(flat.sum(), np.inf))
    return Curvature(np.vstack([directions, axes[flat]]), sd, held, bool(len(gaps)), excess)


def scores(likelihood: Likelihood, theta: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The slope of one person's log-likelihood along each direction, (history, direction)."""
    points = np.vstack([theta + STEP * directions, theta - STEP * directions])
    halves = (np.split(found, 2) for _, found in likelihood.by_piece(points))
    return np.vstack([(up - down).T for up, down in halves]) / (2 * STEP)


def square_root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric one. A variance that rounding has made negative counts as 0."""
    variances, axes = np.linalg.eigh(covariance)
    return axes * np.sqrt(variances.clip(min=0)) @ axes.T


def _sums(layout: Layout) -> Iterator[np.ndarray]:
    """Weights (sum, theta) of the sums that must not change: of simplexes, and of some effects."""
    position = np.arange(layout.size)
    yield (layout.edges[:-1, None] <= position) & (position < layout.edges[1:, None])
    for name, variable in layout.variables.items():
        if variable.zero_sum:
            yield (layout.index[name][..., None] == position).any(axis=-3).reshape(-1, layout.size)
