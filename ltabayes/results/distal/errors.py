"""The outcome's own sampling error, joined to the first step's draws or steps."""

import numpy as np
import xarray as xr

from ltabayes.optimize.information import STEP, square_root
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.distal.bch import Solution

DRAWS = 6_000
"""Each draw of the first step meets enough draws of the outcome's sampling error to make these."""


def with_one_more(solution: Solution, effective: np.ndarray) -> Solution:
    """Add the doubt of one more person, or a level that nobody has would seem impossible."""
    levels = solution.means.shape[2]
    among = (levels * np.eye(levels) - 1) / (levels - 1) if levels > 1 else np.eye(1)
    more = np.kron(np.diag(np.maximum(effective, 1) ** -2.0), among)
    return solution._replace(covariance=solution.covariance + more)


def as_steps(fit: MaximumLikelihood, solution: Solution) -> tuple[MaximumLikelihood, np.ndarray]:
    """The means at further steps, along the outcome's own error; and a fit with their spread."""
    means, root = solution.means, square_root(solution.covariance)
    steps = xr.Dataset(coords={"spread": ("step", np.append(fit.spread, np.ones(len(root))))})
    further = means[0] + STEP * root.reshape(-1, *means.shape[1:])
    return MaximumLikelihood({"steps": steps}, fit.attrs), np.vstack([means, further])


def as_draws(
    solution: Solution, change: np.ndarray, degrees: float, rng: np.random.Generator
) -> np.ndarray:
    """The cut posterior: at each draw of the first step, the means plus their sampling error.

    The error is normal, as a Bayesian bootstrap's is in the limit, or Student's with a design's
    `degrees` of freedom. It comes in opposite pairs, so that the seed does not move the mean.
    """
    means, pairs = solution.means, -(-DRAWS // (2 * len(solution.means)))
    errors = rng.normal(size=(pairs, len(means), means[0].size)) @ square_root(solution.covariance)
    if np.isfinite(degrees):
        errors *= np.sqrt(degrees / rng.chisquare(degrees, (pairs, len(means), 1)))
    errors = change @ errors.reshape(pairs, *means.shape)
    return np.vstack([means + errors, means - errors]).reshape(-1, *means.shape[1:])
