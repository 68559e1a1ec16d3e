"""The function that is climbed, its gradient, and the step that EM takes on it.

Points are kept in coordinates z in which the information of known states is nearly constant and a
probability of 0 is an ordinary point: square roots of probabilities, and logarithms of other
positive entries.
"""

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import Lanes, exp, log, maximum, spread, sqrt, zeros
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.priors import Terms, log_prior, log_restriction, prior_terms, restriction_of
from ltabayes.spec.model import LTA

FAINT = 1e-12
"""The weight of the prior in maximum likelihood: enough to keep every step finite."""
Z, THETA, GRADIENT, INFORMATION, EM_STEP = range(5)
"""The rows of an evaluation. The information is each entry's curvature, were the states known."""


class Objective:
    """The log-likelihood, plus `weight` times the log prior of `ltabayes.exact.priors`.

    With a weight of 1 that is the posterior of log-odds, whose mode is never on the boundary.
    An order is kept by a logarithmic barrier.

    Attributes
    ----------
    program : Program
        Leaves the value and the slopes at the likelihood's point.
    evaluate : Program
        From the row `Z` of `found` (row, entry), fills in the others and the point's value.
    """

    def __init__(self, likelihood: Likelihood, weight: float = 1.0) -> None:
        self.likelihood, self.layout, point = likelihood, likelihood.layout, likelihood.point
        self.weight, self.terms = weight, prior_terms(self.layout).times(weight)
        self.restriction = restriction_of(likelihood.model, self.layout)
        self.restriction.barrier[0] = 1.0
        self._prior = Program(
            log_prior(self.terms, point), log_restriction(self.restriction, self.layout, point)
        )
        self.program = Program(likelihood.gradient, self._prior)
        self.found = zeros(5, self.layout.size)
        kinds = self.layout.edges, self.layout.n_positive
        self.evaluate = Program(
            _to_theta(*kinds, self.found, point.theta),
            likelihood.take_logs(),
            self.program,
            _m_step(*kinds, self.terms, point.slope, point.information, self.found),
        )

    @property
    def is_faint(self) -> bool:
        """Whether this is the likelihood alone."""
        return self.weight <= FAINT

    def of(self, model: LTA) -> "Objective":
        """The same objective for another model."""
        return Objective(Likelihood(model, self.likelihood.cores), self.weight)

    def height(self, theta: np.ndarray) -> np.ndarray:
        """The value at points (point, theta)."""
        own = self.likelihood
        return own.batch(Program(own.program(), self._prior), own.point.value)(theta)[0].sum(axis=1)

    def to_z(self, theta: np.ndarray) -> np.ndarray:
        """The coordinates of points (point, theta)."""
        z, shares, positive = theta.copy(), self.layout.edges[-1], self.layout.n_positive
        with np.errstate(all="ignore"):
            z[:, :shares] = np.sqrt(theta[:, :shares] + 1e-20)
            z[:, shares:positive] = np.log(theta[:, shares:positive])
        return z


@kernel
def _to_theta(edges: np.ndarray, n_positive: int, found: Lanes, theta: Lanes) -> None:
    z = found[Z]
    for simplex in range(len(edges) - 1):
        total = spread(0.0)
        for i in range(edges[simplex], edges[simplex + 1]):
            total += z[i] * z[i]
        for i in range(edges[simplex], edges[simplex + 1]):
            theta[i] = found[THETA, i] = z[i] * z[i] / total
    for i in range(edges[-1], len(z)):
        theta[i] = found[THETA, i] = exp(z[i]) if i < n_positive else z[i]


@kernel
def _m_step(
    edges: np.ndarray, n_positive: int, prior: Terms, slope: Lanes, complete: Lanes, found: Lanes
) -> None:
    """Fill in the rest of `found`, from the E step's slopes and `complete`-data information."""
    gradient, information, step = found[GRADIENT], found[INFORMATION], found[EM_STEP]
    # A probability grows by the people observed over those expected: counts over their sum.
    for simplex in range(len(edges) - 1):
        total = spread(0.0)
        for i in range(edges[simplex], edges[simplex + 1]):
            total += slope[i]
        for i in range(edges[simplex], edges[simplex + 1]):
            p, root = found[THETA, i], found[Z, i]
            excess, expected = slope[i] - p * total, complete[i] + p * maximum(total, 0 - total)
            step[i] = root * (sqrt(maximum(1 + excess / expected, 1e-12)) - 1)
            gradient[i], information[i] = 2 * excess / root, 4 * expected / (root * root)
    # Any other entry takes a Newton step, which is exact for a mean and for a variance.
    for i in range(edges[-1], len(step)):
        gradient[i], power = slope[i], abs(prior.power[i])
        information[i] = complete[i] + (prior.precision[i] + prior.shape[i] * prior.power[i])
        step[i] = slope[i] / information[i]
        if i < n_positive:
            step[i] = log(maximum(1 + power * step[i], 1e-6)) / power
