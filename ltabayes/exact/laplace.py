"""A Gaussian approximation to the posterior at a mode, and the coordinates that make it good.

Small probabilities have skewed, gamma-like posteriors, and the cube root of a gamma variable is
close to normal (Wilson and Hilferty 1931). So a simplex is charted by the cube roots of all its
entries but the largest, which takes up the balance.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.exact.em import Objective
from ltabayes.exact.layout import Layout
from ltabayes.exact.tilts import fill_slopes

CUBE_ROOT, PLAIN, LOG = 0, 1, 2
MAX_COORDINATES = 400
"""Past this a dense approximation costs more than it gives."""


class Chart(NamedTuple):
    """Free coordinates z for `theta`.

    Attributes
    ----------
    position, kind : int arrays (coordinate,)
        Each coordinate is this transform of this entry.
    balance : int array (coordinate,)
        The entry that keeps a known sum as the coordinate changes, or -1.
    """

    position: np.ndarray
    kind: np.ndarray
    balance: np.ndarray


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A normal distribution of a chart's coordinates."""

    chart: Chart
    mean: np.ndarray
    covariance: np.ndarray


def build_chart(layout: Layout, theta: np.ndarray) -> Chart:
    """The chart that suits the neighbourhood of `theta`."""
    prior = layout.prior
    balance, kind = np.full(layout.size, -1), np.full(layout.size, PLAIN)
    for start, end in zip(prior.simplexes, prior.simplexes[1:], strict=False):
        balance[start:end], kind[start:end] = start + theta[start:end].argmax(), CUBE_ROOT
    balance[layout.zero_sums] = layout.zero_sums[:, -1:]
    kind[prior.gaussians[:, 1]] = LOG
    varies = (prior.concentration > 0) | (prior.precision > 0) | (kind == LOG)
    position = np.flatnonzero(varies & (balance != np.arange(layout.size)))
    return Chart(position, kind[position], balance[position])


def to_coordinates(chart: Chart, theta: np.ndarray) -> np.ndarray:
    """z from `theta`, keeping any leading axes."""
    z = theta[..., chart.position]
    np.cbrt(z, out=z, where=chart.kind == CUBE_ROOT)
    return np.log(z, out=z, where=chart.kind == LOG)


def _stretch(chart: Chart, theta: np.ndarray) -> np.ndarray:
    """d theta / d z."""
    entry = theta[chart.position]
    return np.choose(chart.kind, [3 * np.cbrt(entry) ** 2, 1.0, entry])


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
        chart.kind == PLAIN,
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
    balancing = mode[np.unique(chart.balance[chart.kind == CUBE_ROOT])]
    return float(np.linalg.slogdet(gaussian.covariance)[1] / 2 - np.log(balancing).sum() * 2 / 3)
