"""BCH: means under weights that undo the error of classification. Any distribution will do."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigvalsh

from ltabayes.data.errors import InputError
from ltabayes.results.distal.cells import Membership, Unmixing
from ltabayes.results.distal.question import Question

LEAST_WITHIN = 0.01
"""The share of its variance that whatever is adjusted for must keep within the cells."""


class Solution(NamedTuple):
    """An outcome by cell.

    Attributes
    ----------
    means : float array (draw, cell, column)
        At each draw of the first step.
    covariance : float array (cell · column, cell · column)
        Their sampling error, were the first step known.
    variances : float array (cell, column)
        Of the outcome within each cell.
    """

    means: np.ndarray
    covariance: np.ndarray
    variances: np.ndarray


def bch(question: Question, members: Membership, unmixing: Unmixing) -> Solution:
    """The regression of the outcome on the cells and `z`, in which each person is in every cell.

    The slopes of `z` are common to the cells, and the means are those at the mean of `z`.
    """
    y, z, share = question.y, question.z, question.share
    weights, p = (own.take(members.history, 0) for own in (unmixing.weights, members.given_all))
    origin = share @ y
    y, sizes, mean_of = y - origin, share @ p, weights.T * share
    zz, zy = z.T * share @ z, z.T * share @ y

    def within(sizes: np.ndarray, z_means: np.ndarray) -> np.ndarray:
        return zz - (z_means.mT * sizes[..., None, :]) @ z_means

    def slopes(sizes: np.ndarray, z_means: np.ndarray, y_means: np.ndarray) -> np.ndarray:
        between = (z_means.mT * sizes[..., None, :]) @ y_means
        return np.linalg.solve(within(sizes, z_means), zy - between)

    y_means, z_means = mean_of @ y, mean_of @ z
    if z.size and (
        np.linalg.eigvalsh(zz)[0] < 1e-8 or eigvalsh(within(sizes, z_means), zz)[0] < LEAST_WITHIN
    ):
        raise InputError(
            "The covariates in adjust are collinear, or their effect cannot be told from the "
            "states'. Adjust for fewer."
        )
    y_draws, z_draws = unmixing.change @ y_means, unmixing.change @ z_means
    draws = origin + y_draws - z_draws @ slopes(unmixing.shares, z_draws, y_draws)

    # Each person's influence on the means, through the cells' own means and through the slopes.
    beta = slopes(sizes, z_means, y_means)
    rest, means = y - z @ beta, y_means - z_means @ beta
    y_error, z_error = rest - p @ means, z - p @ z_means
    influence = weights[:, :, None] * y_error[:, None]
    if z.size:
        placed = weights * sizes
        on_within = (
            z[:, :, None] * rest[:, None]
            - np.einsum("rc,cj,cl->rjl", p, z_means, means, optimize=True)
            - (placed @ z_means)[:, :, None] * y_error[:, None]
            - z_error[:, :, None] * (placed @ means)[:, None]
        )
        on_slopes = np.linalg.inv(within(sizes, z_means)) @ on_within
        influence += (z @ beta)[:, None] - z_means @ on_slopes
    covariance = question.covariance(influence.reshape(len(y), -1))
    return Solution(draws, covariance, mean_of @ rest**2 - means**2)
