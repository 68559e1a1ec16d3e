"""A normal approximation to a posterior, from points and the gradients at them.

Of all normal distributions, the one whose gradients match best has the covariance Σ that solves
Σ Cov(gradient) Σ = Cov(point). That is exact for a normal posterior with as many points as
coordinates. Points close around a mode make it the Laplace approximation, and draws a better one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ltabayes.exact.compiled import Program
from ltabayes.exact.coordinates import Coordinates
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import Batch

MOST_POINTS = 600
"""Past this many coordinates, the points span only some directions; the rest are uncorrelated."""
NUDGE, RIDGE = 1e-5, 1e-7
SCALE = 0.7
"""Of the softplus in `Coordinates`, in posterior standard deviations."""
HUGE = 1e30
FAR = 1e7
"""A scale this far above a ratio makes its coordinate a logarithm."""


@dataclass(frozen=True, eq=False)
class Shape:
    """A reparameterisation, and a normal distribution of its coordinates.

    Attributes
    ----------
    position, scale : arrays (slot,) and (coordinate,)
        As in `Coordinates`.
    mean, sd : float arrays (coordinate,)
    axes, variances : float arrays (axis, coordinate) and (axis,)
        In units of `sd`, the variance is 1 but along these orthonormal axes.
    """

    position: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    axes: np.ndarray
    variances: np.ndarray

    @cached_property
    def log_volume(self) -> float:
        """The logarithm of the normal density's normaliser."""
        return float(np.log(self.sd * np.sqrt(2 * np.pi)).sum() + np.log(self.variances).sum() / 2)

    def colour(self, white: np.ndarray) -> np.ndarray:
        """Points (..., coordinate), from standard normal ones."""
        stretched = white + (white @ self.axes.T * (self.variances**0.5 - 1)) @ self.axes
        return self.mean + self.sd * stretched

    def whiten(self, z: np.ndarray) -> np.ndarray:
        """The inverse of `colour`."""
        z = (z - self.mean) / self.sd
        return z + (z @ self.axes.T * (self.variances**-0.5 - 1)) @ self.axes

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Of the normal distribution, at points (..., coordinate)."""
        return -(self.whiten(z) ** 2).sum(axis=-1) / 2 - self.log_volume


class Atlas:
    """A density, as a function of many points in the coordinates of any `Shape`.

    `density` is a program that leaves its value and slopes at the likelihood's point. The entries
    of `theta` that are not `chosen` stay as they are.
    """

    def __init__(self, likelihood: Likelihood, density: Program, chosen: np.ndarray) -> None:
        self._likelihood, point = likelihood, likelihood.point
        self.coordinates = own = Coordinates(likelihood.layout, point, chosen)
        evaluate = Program(own.leave, density, own.pull_back, own.add_jacobian)
        self._evaluate = Batch(evaluate, own.z, [point.value, own.gradient], likelihood.work)
        self._enter = Batch(own.enter, likelihood.theta, [own.z])
        self._leave = Batch(own.leave, own.z, [likelihood.theta])

    def _use(self, shape: Shape) -> None:
        self.coordinates.slots.position[:] = shape.position[:, None]
        self.coordinates.scale[:] = shape.scale[:, None]

    def to_z(self, shape: Shape, theta: np.ndarray) -> np.ndarray:
        """The coordinates of points (point, theta)."""
        self._use(shape)
        return self._enter(theta)[0]

    def to_theta(self, shape: Shape, z: np.ndarray) -> np.ndarray:
        """The inverse of `to_z`."""
        self._use(shape)
        return self._leave(z)[0]

    def evaluate(self, shape: Shape, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density of the coordinates at each point, and its gradient."""
        self._use(shape)
        value, gradient = self._evaluate(z)
        return value.sum(axis=1), gradient

    def blank(self, theta: np.ndarray, factor: float) -> Shape:
        """Coordinates around points (point, theta), with scales of `factor` times their spread.

        One point has no spread, and lends its size instead.
        """
        position = self.coordinates.arrange(theta.mean(axis=0))
        ones = np.ones(self.coordinates.size)
        ratios, scale = self.coordinates.ratios(theta, position), ones.copy()
        spread = (
            np.ptp(np.quantile(ratios, [0.16, 0.84], axis=0), axis=0) / 2
            if len(theta) > 1
            else ratios[0]
        )
        scale[: ratios.shape[1]] = factor * np.maximum(spread, 1e-200)
        return Shape(position, scale, 0 * ones, ones, np.empty((0, len(ones))), np.empty(0))

    def laplace(self, mode: np.ndarray) -> Shape:
        """The approximation at a mode of the density of log-odds."""
        layout, size = self._likelihood.layout, self.coordinates.size
        self._likelihood.theta[:] = mode[:, None]
        logs, units = self.blank(mode[None], FAR), layout.pack_units()
        rough = np.ones(size)
        real = logs.position[logs.position >= layout.n_positive]
        rough[self.coordinates.n_ratios :] = units[real]
        nudges = np.eye(size)
        if size > MOST_POINTS:
            nudges = np.linalg.qr(np.random.default_rng(0).normal(size=(size, MOST_POINTS)))[0].T
        z = self.to_z(logs, mode[None])
        gradient = self.evaluate(logs, np.vstack([z, z + NUDGE * rough * nudges]))[1]
        shape = match(
            replace(logs, mean=z[0]), rough * nudges, (gradient[1:] - gradient[0]) / NUDGE
        )

        # The same distribution, carried over to first order into coordinates of the right scale.
        ratios = self.coordinates.ratios(mode, logs.position)
        spread = shape.sd * np.sqrt(1 + (shape.variances - 1) @ shape.axes**2)
        u = 1 / (SCALE * np.minimum(spread[: len(ratios)], 1.5))
        scale, stretch = np.ones((2, size))
        scale[: len(u)], stretch[: len(u)] = ratios / u, u / -np.expm1(-u)
        shape = replace(shape, scale=scale, sd=shape.sd * stretch)
        return replace(shape, mean=self.to_z(shape, mode[None])[0])

    def fit(self, theta: np.ndarray, widest: float = 1.0) -> Shape:
        """The approximation to draws (draw, theta), whose `widest` tail is so much too long.

        A long tail follows a curved ridge, on which coordinates nearer to logarithms do better.
        """
        shape = self.blank(theta, SCALE * np.sqrt(widest))
        z = self.to_z(shape, theta)
        # Under a tiny concentration, probabilities range over hundreds of orders of magnitude.
        z, gradient = (np.nan_to_num(x).clip(-HUGE, HUGE) for x in (z, self.evaluate(shape, z)[1]))
        return match(replace(shape, mean=z.mean(0)), z - z.mean(0), gradient - gradient.mean(0))


def match(shape: Shape, points: np.ndarray, gradients: np.ndarray) -> Shape:
    """`shape` with the covariance that suits centred points and gradients, (point, coordinate)."""
    sd = (((points**2).sum(axis=0) + HUGE**-4) / ((gradients**2).sum(axis=0) + HUGE**-4)) ** 0.25
    points, gradients, basis = points / sd, gradients * sd, np.eye(min(len(sd), 2 * len(points)))
    if len(basis) < len(sd):
        basis = np.linalg.qr(np.vstack([points, gradients]).T)[0]
    moments = [(x @ basis).T @ (x @ basis) for x in (points, gradients)]
    of_points, of_gradients = (m + RIDGE * m.diagonal().mean() * np.eye(len(m)) for m in moments)
    root = np.linalg.cholesky(of_gradients)
    values, vectors = np.linalg.eigh(root.T @ of_points @ root)
    half = np.linalg.solve(root.T, vectors * np.maximum(values, 1e-300) ** 0.25)
    variances, axes = np.linalg.eigh(half @ half.T)
    return replace(shape, sd=sd, axes=(basis @ axes).T, variances=np.maximum(variances, RIDGE))
