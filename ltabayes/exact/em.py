"""Expectation-maximisation, of the likelihood or of the likelihood times a prior."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ltabayes.exact.arrays import Work
from ltabayes.exact.backward import expect_counts
from ltabayes.exact.forward import evaluate
from ltabayes.exact.layout import Layout, Prior
from ltabayes.exact.tilts import climb
from ltabayes.exact.trellis import Trellis

FLOOR = 1e-12
"""A pseudo-count that keeps probabilities off 0, where EM could never leave."""
NARROWEST = 1e-4
"""The least standard deviation, in units of the prior's guess."""


@dataclass(frozen=True, eq=False)
class Objective:
    """A function of `theta` to climb: the log-likelihood plus a penalty.

    The penalty has the form of a `Prior` whose concentrations are pseudo-counts. It is a density
    of the logarithms of the standard deviations.
    """

    trellis: Trellis
    penalty: Prior
    work: Work

    def __call__(self, theta: np.ndarray) -> float:
        """The objective's value. The forward messages stay in `work`."""
        penalty, end = self.penalty, self.penalty.simplexes[-1]
        value = evaluate(self.trellis.tree, self.trellis.blocks, self.work, theta)
        value += penalty.concentration[:end] @ np.log(theta[:end] + 1e-300)
        if end < len(theta):
            sd = theta[penalty.gaussians[:, 1]]
            value -= penalty.precision @ (theta - penalty.mean) ** 2 / 2
            value -= penalty.weight @ np.log(sd) + penalty.squares @ sd**-2 / 2
        return value

    def expect(self, theta: np.ndarray) -> float:
        """The E step: the objective's value, with the expected counts left in `work`."""
        value = self(theta)
        expect_counts(self.trellis.tree, self.trellis.blocks, self.work)
        return value


def likelihood_objective(trellis: Trellis) -> Objective:
    """The log-likelihood alone, within the model's constraints."""
    prior = trellis.layout.prior
    flat = prior._replace(
        concentration=FLOOR * (prior.concentration > 0),
        precision=FLOOR * prior.precision,
        weight=FLOOR * prior.weight,
        squares=FLOOR * prior.squares,
    )
    return Objective(trellis, flat, trellis.new_work())


def posterior_objective(trellis: Trellis) -> Objective:
    """The log posterior density of the probabilities' cube roots (see `laplace`).

    Unlike that of the probabilities, its mode is never on the boundary.
    """
    prior = trellis.layout.prior
    pseudo = np.maximum(prior.concentration - 1 / 3, prior.concentration / 2)
    return Objective(trellis, prior._replace(concentration=pseudo), trellis.new_work())


def em_step(objective: Objective, theta: np.ndarray) -> tuple[np.ndarray, float]:
    """The next `theta`, and the objective's value at this one."""
    value = objective.expect(theta)
    layout, penalty, work = objective.trellis.layout, objective.penalty, objective.work
    counts = work.counts[: penalty.simplexes[-1]] + penalty.concentration[: penalty.simplexes[-1]]
    totals = layout.simplex_sums(counts)
    if (tilts := objective.trellis.blocks.tilts) is None:
        new = theta.copy()
        new[: len(counts)] = counts / totals
    else:
        climb(tilts, penalty, work.table, work.counts)
        new = work.table[: len(theta)].copy()
        conjugate = np.repeat(penalty.conjugate, np.diff(penalty.simplexes))
        np.divide(counts, totals, out=new[: len(counts)], where=conjugate)
        totals[~conjugate] = objective.trellis.model.panel.n_people
    if len(penalty.gaussians):
        _update_gaussians(penalty, work.moments, new)
    if len(penalty.order) and (penalty.order @ new).min() <= 0:
        new = _keep_order(layout, theta, new, totals, work.moments[:, 0])
    return new, value


def _update_gaussians(penalty: Prior, moments: np.ndarray, theta: np.ndarray) -> None:
    (mean, sd), (n, residuals, squares) = penalty.gaussians.T, moments.T
    pull = penalty.precision[mean] * theta[sd] ** 2
    change = (residuals + pull * (penalty.mean[mean] - theta[mean])) / (n + pull)
    theta[mean] += change
    squares = squares - 2 * change * residuals + n * change**2
    variance = (squares + penalty.squares) / (n + penalty.weight)
    theta[sd] = np.sqrt(np.maximum(variance, NARROWEST**2 * penalty.squares / penalty.weight))


def _keep_order(
    layout: Layout, old: np.ndarray, new: np.ndarray, totals: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The nearest point to `new` that keeps the states in order.

    Distance is measured by the information in the expected counts, so that a fixed point of this
    step meets the Kuhn-Tucker conditions of the restricted maximum.
    """
    order, end, (mean, sd) = layout.prior.order, len(totals), layout.prior.gaussians.T
    give = np.zeros_like(order)  # how theta yields to a push on each gap
    give[:, :end] = old[:end] * (order[:, :end] - layout.simplex_sums(order * old)) / totals
    give[:, mean] = order[:, mean] * old[sd] ** 2 / (sizes + FLOOR)
    stiffness = give @ order.T
    root = np.linalg.cholesky(stiffness + 1e-10 * stiffness.max() * np.eye(len(order)) + 1e-300)
    push = nnls(root.T, np.linalg.solve(root, 1e-7 - order @ new))[0]
    step = new + push @ give - old
    for _ in range(60):
        if ((old + step)[:end] >= 0).all() and (order @ (old + step)).min() > 0:
            return old + step
        step /= 2
    return old


def run_em(
    objective: Objective, theta: np.ndarray, cycles: int, tolerance: float = 0.0
) -> tuple[np.ndarray, float]:
    """Climb until a cycle gains less than `tolerance`; return the last `theta` and its value.

    A cycle takes two EM steps, leaps along the curve through them, and takes a third (SQUAREM;
    Varadhan and Roland 2008). It leaps in the square roots of the probabilities, so they stay
    positive, and keeps the leap only if it did no harm.
    """
    layout = objective.trellis.layout
    end, (mean, sd) = layout.prior.simplexes[-1], layout.prior.gaussians.T
    unit = np.sqrt(layout.prior.precision)  # so that the leap does not depend on the data's units
    unit[:end], unit[sd] = 1, unit[mean]
    reached, longest = -np.inf, 4.0
    for _ in range(cycles):
        first, value = em_step(objective, theta)
        if not value - reached > tolerance:
            break
        second, floor = em_step(objective, first)
        points = np.array([theta, first, second])
        points[:, :end] **= 0.5
        change, bend = points[1] - points[0], points[2] - 2 * points[1] + points[0]
        length = np.sqrt(((change * unit) ** 2).sum() / (((bend * unit) ** 2).sum() + 1e-300))
        length = min(max(length, 1), longest)
        leap = points[0] + 2 * length * change + length**2 * bend
        leap[:end] **= 2
        leap[:end] /= layout.simplex_sums(leap)
        theta, reached, longest = second, value, max(longest / 4, 2.0)
        if (leap[sd] > 0).all() and (layout.prior.order @ leap > 0).all():
            with np.errstate(all="ignore"):
                third, landed = em_step(objective, leap)
            if landed >= floor:
                theta, longest = third, 4 * max(length, 1.0)
    return theta, objective(theta)
