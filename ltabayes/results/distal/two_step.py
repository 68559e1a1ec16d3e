"""The two-step estimator: maximum likelihood for the outcome, with the states' model held fixed.

The outcome is normal, or multinomial, within each cell. See Bakk and Kuha (2018).
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csc_array
from scipy.special import log_softmax, softmax

from ltabayes.optimize.information import STEP
from ltabayes.results.distal.bch import Solution
from ltabayes.results.distal.cells import Membership
from ltabayes.results.distal.question import Question
from ltabayes.spec.arguments import refuse
from ltabayes.spec.variables import Values

NARROWEST = np.log(1e-3)
"""Of a cell's log sd, in the outcome's own. Below it the likelihood is running to infinity."""
FLAT = 1e-7
"""The share of the largest information below which a probability is taken to be held at 0."""

type Terms = tuple[np.ndarray, np.ndarray, Callable[[np.ndarray, np.ndarray], np.ndarray]]
"""A log density (cell, row); its slopes in the cell's parameters, (parameter, cell, row); and its
information (parameter, parameter, cell), from each cell's weight and weighted sum of slopes."""


def _normal(phi: np.ndarray, y: np.ndarray) -> Terms:
    """`phi` is each cell's mean and log sd."""
    mean, log_sd = phi[..., None]
    slopes = np.empty((2, len(mean), len(y)))
    np.multiply(gap := y.T - mean, precision := np.exp(-2 * log_sd), out=slopes[0])
    gap *= slopes[0]
    np.subtract(gap, 1, out=slopes[1])

    def information(weight: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return 2 * np.array([[weight * precision[:, 0] / 2, sums[0]], [sums[0], sums[1] + weight]])

    return gap / -2 - log_sd, slopes, information


def _multinomial(phi: np.ndarray, y: np.ndarray) -> Terms:
    """`phi` is each level's logit in each cell."""
    p = softmax(phi, axis=0)
    # Nothing depends on the logits' sum. It gets some curvature, so that it stays put.
    own = p * (np.eye(len(p))[..., None] - p[:, None]) + 1 / len(p) ** 2
    slopes = np.subtract(y.T[:, None], p[..., None], order="C")
    return log_softmax(phi, axis=0).T @ y.T, slopes, lambda weight, _: weight * own


class _Point(NamedTuple):
    """The mean log-likelihood, negated as `loss`, with its derivatives and each person's terms.

    `scores` are (parameter · cell, row), and `ratio` is P(outcome | cell) / P(outcome | answers).
    """

    loss: float
    gradient: np.ndarray
    information: np.ndarray
    scores: np.ndarray
    slopes: np.ndarray
    ratio: np.ndarray


def two_step(question: Question, members: Membership, steps: Values, sandwich: bool) -> Solution:
    """Maximise Σ log Σ_cell P(cell | answers) P(outcome | cell). `steps` start at the estimate."""
    y, share, history = question.y, question.share, members.history
    is_share, columns, cells = question.is_share, y.shape[1], members.given_all.shape[1]
    given = members.given_all.T.take(history, axis=1) + 1e-100  # a row's cell may be left out
    mean_of = given * share / (given @ share)[:, None]
    if is_share:
        y, family = np.hstack([y, 1 - y]) if columns == 1 else y, _multinomial
        phi = np.log(mean_of @ y + 1e-3).T
    else:
        origin, unit = share @ y, np.sqrt(share @ (y - share @ y) ** 2)
        y, family = (y - origin) / unit, _normal
        phi = np.hstack([mean_of @ y, np.zeros((cells, 1))]).T

    @lru_cache(1)
    def fitted(point: tuple[float, ...]) -> _Point:
        log_density, slopes, own = family(np.reshape(point, (-1, cells)), y)
        log_density -= (peak := log_density.max(axis=0))
        ratio = np.exp(log_density, out=log_density)
        ratio /= (likelihood := np.einsum("cr,cr->r", given, ratio) + 1e-300)
        scores = (slopes * (posterior := given * ratio)).reshape(-1, len(y))
        gradient = (weighted := scores * share).sum(axis=1)
        within = own(posterior @ share, gradient.reshape(-1, cells))
        within -= np.vecdot(weighted.reshape(slopes.shape)[:, None], slopes)
        information = np.einsum("jkc,cd->jckd", within, np.eye(cells)).reshape(len(point), -1)
        information += weighted @ scores.T  # Louis (1982)
        loss = -share @ (np.log(likelihood) + peak)
        return _Point(loss, gradient, information, scores, slopes, ratio)

    def watch(phi: np.ndarray) -> None:
        collapse = f"A state collapses onto one value of {question.name}, which is far from normal."
        refuse({f"{collapse} Use BCH.": not is_share and phi[cells:].min() < NARROWEST})

    phi = minimize(
        lambda phi: ((at := fitted(tuple(phi))).loss, -at.gradient),
        phi.ravel(),
        method="trust-exact",
        jac=True,
        hess=lambda phi: fitted(tuple(phi)).information,
        callback=watch,
        options={"gtol": FLAT / 10},
    ).x
    best = fitted(tuple(phi))
    inverse = np.linalg.pinv(best.information, rcond=FLAT, hermitian=True)
    covariance = inverse / question.panel.n_people
    if sandwich:
        covariance = question.covariance(best.scores.T @ inverse)

    def score(part: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """To first order in the histories' probabilities of the cells, and but for a constant."""
        rows = np.flatnonzero((part[0] <= history) & (history <= part[-1]))
        places = history[rows] - part[0], np.arange(len(rows) + 1)
        scores, slopes = best.scores.take(rows, axis=1).T.copy(), []
        for cell, weight in enumerate(best.ratio.take(rows, axis=1) * share[rows]):
            total = csc_array((weight, *places), (len(part), len(rows)))
            slopes.append(-(total @ scores))
            slopes[-1][:, cell::cells] += total @ best.slopes[:, cell].take(rows, axis=1).T
        linear = np.hstack(slopes).reshape(-1, len(phi))
        return lambda p: p.ravel() @ linear

    def means(phi: np.ndarray) -> np.ndarray:
        phi = phi.reshape(len(phi), -1, cells).mT
        return softmax(phi, axis=2)[..., :columns] if is_share else origin + unit * phi[..., :1]

    # One Newton step carries the maximum to each step of the first stage.
    scores = members.totals(steps, score)
    found = means(phi + (scores - scores[0]) @ inverse)
    change = (means(phi + STEP * np.eye(len(phi))) - found[0]).reshape(len(phi), -1) / STEP
    log_sd = phi[cells:, None]
    variances = found[0] * (1 - found[0]) if is_share else unit**2 * np.exp(2 * log_sd)
    return Solution(found, change.T @ covariance @ change, variances)
