"""Metropolis steps on the parameters, with the trajectories summed out.

Trajectories and parameters pin each other down, so plain Gibbs sampling creeps. These steps
stride, because they need only the forward pass. The trajectories are drawn afresh right after
them, which keeps the joint posterior exact.

A proposal is autoregressive: it leaves a reference distribution, a multivariate t fitted in
warm-up, invariant. So it is accepted on the ratio of posterior to reference alone.
"""

import math
from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import inner
from ltabayes.exact.laplace import LOG, Chart
from ltabayes.exact.layout import Prior

DEGREES = 60.0
"""Of the reference t. Its heavy tails keep a chain from sticking in the posterior's."""


class Proposal(NamedTuple):
    """The reference distribution, and how it is used.

    Attributes
    ----------
    mean, root, inverse_root : arrays
        A point is ``mean + root @ white`` in the chart's coordinates; `root` is lower triangular.
    correlation : float
        Between successive `white` vectors; 0 gives independent proposals.
    steps : int
        Per sweep; 0 gives plain FFBS Gibbs sampling.
    """

    chart: Chart
    mean: np.ndarray
    root: np.ndarray
    inverse_root: np.ndarray
    correlation: float
    steps: int


@inner
def whiten(proposal: Proposal, theta: np.ndarray, white: np.ndarray) -> None:
    """Write `theta` in the coordinates in which the reference is spherical."""
    chart = proposal.chart
    for i in range(len(white)):
        z = theta[chart.position[i]]
        if chart.power[i] == LOG:
            z = math.log(z)
        elif chart.power[i] > 1:
            z **= 1 / chart.power[i]
        white[i] = z - proposal.mean[i]
    for i in range(len(white) - 1, -1, -1):
        total = 0.0
        for j in range(i + 1):
            total += proposal.inverse_root[i, j] * white[j]
        white[i] = total


@inner
def unwhiten(proposal: Proposal, white: np.ndarray, theta: np.ndarray) -> None:
    """The inverse of `whiten`. The result may hold negative probabilities."""
    position, power, balance, total = proposal.chart
    for i in range(len(white)):
        if balance[i] >= 0:
            theta[balance[i]] = total[i]
    for i in range(len(white)):
        z = proposal.mean[i]
        for j in range(i + 1):
            z += proposal.root[i, j] * white[j]
        entry = math.exp(z) if power[i] == LOG else z
        for _ in range(1, power[i]):
            entry *= abs(z)
        theta[position[i]] = entry
        if balance[i] >= 0:
            theta[balance[i]] -= entry


@inner
def _squared_length(vector: np.ndarray) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += vector[i] * vector[i]
    return total


@inner
def propose(
    correlation: float, white: np.ndarray, rng: np.random.Generator, proposed: np.ndarray
) -> None:
    """A step that is reversible for the reference: its scale given `white`, then an AR(1) step."""
    chi_squared = 2 * rng.standard_gamma((DEGREES + len(white)) / 2)
    spread = math.sqrt((1 - correlation**2) * (DEGREES + _squared_length(white)) / chi_squared)
    for i in range(len(white)):
        proposed[i] = correlation * white[i] + spread * rng.standard_normal()


@inner
def log_reference(white: np.ndarray) -> float:
    """The reference's log density, up to a constant."""
    return -(DEGREES + len(white)) / 2 * math.log(DEGREES + _squared_length(white))


@inner
def log_prior(prior: Prior, chart: Chart, theta: np.ndarray) -> float:
    """The log prior density of the chart's coordinates, up to a constant."""
    total = 0.0
    for at in range(len(prior.concentration)):
        if prior.concentration[at] == 0:
            total -= prior.precision[at] * (theta[at] - prior.mean[at]) ** 2 / 2
        elif not theta[at] > 0:
            return -math.inf
        elif prior.concentration[at] != 1:
            total += (prior.concentration[at] - 1) * math.log(theta[at])
    for which in range(len(prior.gaussians)):
        sigma = theta[prior.gaussians[which, 1]]
        total -= prior.weight[which] * math.log(sigma) + prior.squares[which] / sigma**2 / 2
    for i in range(len(chart.position)):
        if chart.power[i] > 1:  # p = z^k, so dp/dz ∝ p^(1 - 1/k)
            total += (1 - 1 / chart.power[i]) * math.log(theta[chart.position[i]])
    return total
