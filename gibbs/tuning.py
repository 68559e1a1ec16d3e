"""Fitting the Metropolis proposal during warm-up. Nothing here depends on the clock."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ltabayes.exact.laplace import Chart, Gaussian, to_coordinates
from ltabayes.gibbs.marginal import Proposal

TARGET_ACCEPTANCE = 0.3
MOST_STEPS = 24
SHORTEST_STRIDE = 0.15


@dataclass(frozen=True, eq=False)
class Tuning:
    """A reference distribution, the stride sqrt(1 - correlation²), and the steps per sweep."""

    gaussian: Gaussian | None
    stride: float = 0.7
    steps: int = 6

    @property
    def proposal(self) -> Proposal:
        """The same as the kernel takes it. With no reference there are no steps."""
        if self.gaussian is None:
            nowhere, square = np.empty(0, dtype=np.int64), np.empty((0, 0))
            return Proposal(Chart(nowhere, nowhere, nowhere), np.empty(0), square, square, 0.0, 0)
        unit = np.sqrt(self.gaussian.covariance.diagonal())
        root = np.linalg.cholesky(self.gaussian.covariance / np.outer(unit, unit))
        return Proposal(
            chart=self.gaussian.chart,
            mean=self.gaussian.mean,
            root=root * unit[:, None],
            inverse_root=np.linalg.inv(root) / unit,
            correlation=float(np.sqrt(1 - self.stride**2)),
            steps=self.steps,
        )


def windows(sweeps: int) -> list[int]:
    """Warm-up in stretches that double in length, after each of which the proposal is refitted."""
    edges = np.unique((sweeps * np.array([0, 1, 2, 4, 8, 16, 28, 32]) / 32).astype(int))
    return np.diff(edges).tolist()


def retune(tuning: Tuning, laplace: Gaussian, theta: np.ndarray, acceptance: float) -> Tuning:
    """A better proposal, from recent draws (chain, draw, theta) and the last acceptance rate."""
    # Small steps are accepted at the rate 2 Φ(-c · stride), for some constant c.
    acceptance = float(np.clip(acceptance, 0.02, 0.95))
    c = -ndtri(acceptance / 2) / tuning.stride
    stride = float(np.clip(-ndtri(TARGET_ACCEPTANCE / 2) / c, SHORTEST_STRIDE, 1))
    # Take enough steps to forget most of the starting point.
    progress = max(acceptance, TARGET_ACCEPTANCE) * (1 - np.sqrt(1 - stride**2))
    steps = int(np.clip(np.ceil(1.5 / progress), 3, MOST_STEPS))
    return replace(tuning, gaussian=_blend(laplace, theta), stride=stride, steps=steps)


def _blend(laplace: Gaussian, theta: np.ndarray) -> Gaussian:
    """Move from the Laplace approximation towards the draws' moments, as far as they warrant."""
    if theta.shape[1] < 10:
        return laplace
    z = to_coordinates(laplace.chart, theta)
    size, flat = z.shape[-1], z.reshape(-1, z.shape[-1])
    variance = flat.var(axis=0) + 1e-6 * laplace.covariance.diagonal()
    jump = (np.diff(z, axis=1) ** 2).mean(axis=(0, 1)) / (2 * variance)  # 1 - autocorrelation
    effective = len(flat) * np.median(jump / (2 - np.minimum(jump, 1)))
    trust_mean, trust_covariance = effective / (effective + 10), effective / (effective + 5 * size)
    return Gaussian(
        laplace.chart,
        laplace.mean + trust_mean * (flat.mean(axis=0) - laplace.mean),
        laplace.covariance + trust_covariance * (np.cov(flat.T) - laplace.covariance),
    )
