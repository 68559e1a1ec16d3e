"""Fitting the Metropolis proposal during warm-up. Nothing here depends on the clock."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ltabayes.exact.laplace import Chart, Gaussian, to_coordinates
from ltabayes.gibbs.marginal import Proposal

TARGET_ACCEPTANCE = 0.3
TARGET_AUTOCORRELATION = 0.25
"""Of the slowest coordinate, from sweep to sweep. Lower costs more steps than it is worth."""
FEWEST_STEPS, MOST_STEPS = 2, 32
SHORTEST_STRIDE = 0.15
RIDGE, LENGTHEN = 3.5, 1.6
"""A direction whose correlation eigenvalue passes the first has its variance times the second."""
DRAWS_PER_COORDINATE = 25
"""The effective draws that it takes to fit a covariance well."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """A reference distribution, the stride sqrt(1 - correlation²), the Metropolis steps in a
    sweep, and the sweeps in a draw.
    """

    gaussian: Gaussian | None
    stride: float = 0.8
    steps: int = 5
    sweeps: int = 1

    @cached_property
    def proposal(self) -> Proposal:
        """The same as the kernel takes it. With no reference there are no steps."""
        if self.gaussian is None:
            nowhere, square = np.empty(0, dtype=np.int64), np.empty((0, 0))
            return Proposal(Chart(*[nowhere] * 4), np.empty(0), square, square, 0.0, 0)
        unit, root = _factor(self.gaussian.covariance)
        return Proposal(
            chart=self.gaussian.chart,
            mean=self.gaussian.mean,
            root=root * unit[:, None],
            inverse_root=np.linalg.inv(root) / unit,
            correlation=float(np.sqrt(1 - self.stride**2)),
            steps=self.steps,
        )


def _factor(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviations, and the Cholesky factor of the correlations, which has no units."""
    unit = np.sqrt(covariance.diagonal())
    return unit, np.linalg.cholesky(covariance / np.outer(unit, unit))


PLAIN_RIVAL = Tuning(None, sweeps=6)
"""Plain sweeps that cost about as much as one sweep with `MOST_STEPS` Metropolis steps."""


def mixes_better(trial: np.ndarray, earlier: np.ndarray) -> bool:
    """Whether a `trial` (chain, draw, theta) travels further in a few draws than `earlier` did."""
    new, old = (((x[:, 5:] - x[:, :-5]) ** 2).mean(axis=(0, 1)) for x in (trial, earlier))
    moving = (new > 0) & (old > 0)
    return bool(np.log(new[moving] / old[moving]).sum() > 0)


def windows(sweeps: int) -> list[int]:
    """Warm-up in stretches that double in length, after each of which the proposal is refitted."""
    edges = np.unique([0, *(sweeps >> np.arange(8))])
    return np.diff(edges).tolist()


def retune(
    tuning: Tuning, laplace: Gaussian, theta: np.ndarray, acceptance: np.ndarray
) -> tuple[Tuning, bool]:
    """A better proposal, and whether a longer warm-up would add little.

    `theta` is the warm-up so far (chain, draw, theta), and `acceptance` is for its last window.
    """
    # Small steps are accepted at the rate 2 Φ(-c · stride), for some constant c.
    c = -ndtri(np.clip(acceptance.mean(), 0.02, 0.95) / 2) / tuning.stride
    stride = float(np.clip(-ndtri(TARGET_ACCEPTANCE / 2) / c, SHORTEST_STRIDE, 1))
    if (window := acceptance.shape[1]) < 8:
        return replace(tuning, stride=stride), False

    z = to_coordinates(laplace.chart, theta[:, theta.shape[1] // 5 :])
    size, flat = z.shape[-1], z.reshape(-1, z.shape[-1])
    variance = flat.var(axis=0) + 1e-6 * laplace.covariance.diagonal()
    jumps = (np.diff(z[:, -window:], axis=1) ** 2).mean(axis=(0, 1))
    autocorrelation = np.clip(1 - jumps / (2 * variance), 0.01, 0.99)
    slowest, typical = np.quantile(autocorrelation, [0.95, 0.5])
    # The largest of many estimates overstates itself by about two standard errors.
    slowest = max(slowest - 2 * (1 - slowest) / np.sqrt(acceptance.size), typical)
    wanted = tuning.steps * np.clip(np.log(TARGET_AUTOCORRELATION) / np.log(slowest), 0.5, 2)
    steps = int(np.clip(round(wanted), FEWEST_STEPS, MOST_STEPS))

    effective = len(flat) * (1 - typical) / (1 + typical)
    blend = _blend(laplace, flat, effective)
    settled = slowest < 2 * TARGET_AUTOCORRELATION and steps <= 8
    return Tuning(blend, stride, steps), settled or effective > DRAWS_PER_COORDINATE * size


def _blend(laplace: Gaussian, z: np.ndarray, effective: float) -> Gaussian:
    """Move from the Laplace approximation towards the moments of the draws `z`, by the share of
    their difference that is not sampling noise (as James and Stein shrink).
    """
    unit, root = _factor(laplace.covariance)
    white = np.linalg.solve(root, ((z - laplace.mean) / unit).T)
    second = np.atleast_2d(np.cov(white))

    def trust(noise: float, difference: np.ndarray) -> float:
        return np.clip(1 - noise / effective / ((difference**2).sum() + 1e-12), 0, 0.98)

    of_mean = trust(second.trace(), white.mean(axis=1))
    of_covariance = trust(second.trace() ** 2 + (second**2).sum(), second - np.eye(len(second)))
    mean = laplace.mean + of_mean * (z.mean(axis=0) - laplace.mean)
    covariance = laplace.covariance + of_covariance * (np.cov(z.T) - laplace.covariance)
    return Gaussian(laplace.chart, mean, _lengthen_ridges(covariance))


def _lengthen_ridges(covariance: np.ndarray) -> np.ndarray:
    """Widen the directions that many parameters share, where a posterior has its longest tails."""
    unit = np.outer(*[np.sqrt(covariance.diagonal())] * 2)
    values, vectors = np.linalg.eigh(covariance / unit)
    return (vectors * values * np.where(values > RIDGE, LENGTHEN, 1)) @ vectors.T * unit
