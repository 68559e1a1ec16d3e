"""A Gaussian approximation to the posterior at a mode, and the coordinates that make it good.

A simplex is charted by all its entries but the largest, which takes up the balance. Probabilities
near 0 have skewed, gamma-like posteriors, and the cube root of a gamma variable is close to normal
(Wilson and Hilferty 1931), so the mode is found and measured in cube roots. But the likelihood's
ridges are straight in the probabilities themselves, so `straighten` then picks each one's root.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.exact.em import Objective
from ltabayes.exact.layout import Layout
from ltabayes.exact.tilts import fill_slopes

LOG = 0
MAX_COORDINATES = 400
"""Past this a dense approximation costs more than it gives."""


class Chart(NamedTuple):
    """Free coordinates z for `theta`.

    Attributes
    ----------
    position, power : int arrays (coordinate,)
        The entry at `position` is z to this power, or exp(z) if the power is `LOG`.
    balance, total : int arrays (coordinate,)
        The entry that keeps a known `total` as the coordinate changes, or -1.
    """

    position: np.ndarray
    power: np.ndarray
    balance: np.ndarray
    total: np.ndarray


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal distribution of a chart's coordinates."""

    chart: Chart
    mean: np.ndarray
    covariance: np.ndarray


def build_chart(layout: Layout, theta: np.ndarray) -> Chart:
    """The chart that suits the neighbourhood of `theta`."""
    prior = layout.prior
    balance, power = np.full(layout.size, -1), np.full(layout.size, 1)
    for start, end in zip(prior.simplexes, prior.simplexes[1:], strict=False):
        balance[start:end], power[start:end] = start + theta[start:end].argmax(), 3
    balance[layout.zero_sums] = layout.zero_sums[:, -1:]
    power[prior.gaussians[:, 1]] = LOG
    varies = (prior.concentration > 0) | (prior.precision > 0) | (power == LOG)
    position = np.flatnonzero(varies & (balance != np.arange(layout.size)))
    return Chart(position, power[position], balance[position], 1 * (power[position] == 3))


def to_coordinates(chart: Chart, theta: np.ndarray) -> np.ndarray:
    """z from `theta`, keeping any leading axes."""
    z = theta[..., chart.position]
    np.sqrt(z, out=z, where=chart.power == 2)
    np.cbrt(z, out=z, where=chart.power == 3)
    return np.log(z, out=z, where=chart.power == LOG)


def _stretch(chart: Chart, theta: np.ndarray) -> np.ndarray:
    """d theta / d z."""
    z = to_coordinates(chart, theta)
    return np.choose(chart.power, [theta[chart.position], 1.0, 2 * z, 3 * z**2])


def gradient(objective: Objective, chart: Chart, theta: np.ndarray) -> np.ndarray:
    """The objective's gradient in z, from the expected counts (Fisher's identity)."""
    objective.expect(theta)
    penalty, work, end = objective.penalty, objective.work, objective.penalty.simplexes[-1]
    slopes = np.zeros(len(theta) + 1)  # the last entry, 0, serves a balance of -1
    slopes[:end] = work.counts[:end] + penalty.concentration[:end]
    if (tilts := objective.trellis.blocks.tilts) is not None:
        fill_slopes(tilts, penalty, work.table, work.counts, slopes)
    slopes[:end] /= theta[:end] + 1e-300
    (mean, sd), (n, residuals, squares) = penalty.gaussians.T, work.moments.T
    slopes[mean] = residuals / theta[sd] ** 2
    slopes[mean] += penalty.precision[mean] * (penalty.mean[mean] - theta[mean])
    slopes[sd] = ((squares + penalty.squares) / theta[sd] ** 2 - n - penalty.weight) / theta[sd]
    return (slopes[chart.position] - slopes[chart.balance]) * _stretch(chart, theta)


def approximate(objective: Objective, mode: np.ndarray) -> Gaussian | None:
    """The Laplace approximation, by differences of the gradient; None if the model is too large."""
    chart = build_chart(objective.trellis.layout, mode)
    if not 0 < len(chart.position) <= MAX_COORDINATES:
        return None
    scale = np.where(
        chart.power == 1,
        (objective.penalty.precision[chart.position] + 1e-300) ** -0.5,
        mode[chart.position],
    )
    at_mode, rows = gradient(objective, chart, mode), []
    for at, balance, step, stretch in zip(
        chart.position, chart.balance, 1e-5 * scale, _stretch(chart, mode), strict=True
    ):
        nudged = np.append(mode, 0.0)
        nudged[at] += step
        nudged[balance] -= step
        rows.append((at_mode - gradient(objective, chart, nudged[:-1])) * stretch / step)
    precision = (np.array(rows) + np.array(rows).T) / 2
    # A mode against an order constraint, or on a ridge, need not be curved the right way.
    unit = np.sqrt(abs(precision.diagonal()))
    values, vectors = np.linalg.eigh(precision / np.outer(unit, unit))
    covariance = (vectors / np.maximum(abs(values), 1e-4)) @ vectors.T / np.outer(unit, unit)
    return Gaussian(chart, to_coordinates(chart, mode), covariance)


def log_volume(gaussian: Gaussian, mode: np.ndarray) -> float:
    """What turns the objective's value at a mode into that mode's log mass, up to a constant."""
    chart = gaussian.chart
    # The objective takes the cube roots of the balancing entries too, and the chart does not.
    balancing = mode[np.unique(chart.balance[chart.total == 1])]
    return float(np.linalg.slogdet(gaussian.covariance)[1] / 2 - np.log(balancing).sum() * 2 / 3)


def straighten(gaussian: Gaussian, mode: np.ndarray) -> Gaussian:
    """The same approximation, with the root of each probability chosen to make it most normal.

    That is the cube root within a standard deviation of 0; none, if it is clear of 0 and lies on a
    ridge with other parameters; and otherwise the square root.
    """
    chart, sd = gaussian.chart, np.sqrt(gaussian.covariance.diagonal())
    clearance = gaussian.mean / (3 * sd)
    inflation = np.linalg.inv(gaussian.covariance / np.outer(sd, sd)).diagonal()
    root = np.select([clearance < 1, (clearance > 1.5) & (inflation > 1.75)], [3, 1], 2)
    power = np.where(chart.power == 3, root, chart.power)
    straight = chart._replace(power=power)
    scale = _stretch(chart, mode) / _stretch(straight, mode)
    return Gaussian(
        straight, to_coordinates(straight, mode), gaussian.covariance * np.outer(scale, scale)
    )
