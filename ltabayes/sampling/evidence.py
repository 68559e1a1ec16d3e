"""The marginal likelihood, by bridge sampling between a fit's draws and a mixture of normals.

The posterior repeats itself under every permitted relabelling. Of each set of such copies one lies
nearest to the posterior mean; the bridge weighs the region that those make up, and the copies are
then counted. That is right whether or not the chains switched labels.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.cluster.vq import kmeans2
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

from ltabayes.comparisons.alignment import align
from ltabayes.comparisons.convergence import NEVER_REACH
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import model_of, pooled, values_of
from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import clear
from ltabayes.exact.priors import log_normaliser
from ltabayes.gibbs.exploration import bridge
from ltabayes.optimize.em import Objective
from ltabayes.optimize.laplace import Atlas
from ltabayes.optimize.modes import atlas_of
from ltabayes.progress import working
from ltabayes.spec.labels import nearest_labels
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import BATCH, MOST_BATCHES, NO_CHANCE, exchangeable, unforced_draws
from ltabayes.spec.symmetry import count_copies
from ltabayes.spec.variables import Values, take_draws

FEWEST_DRAWS, MOST_DRAWS, PROPOSALS_PER_DRAW = 400, 20_000, 4
MOST_CLUSTERS, DRAWS_PER_COORDINATE = 6, 8
"""The mixture has as many normals as get so many draws for each coordinate."""
WORST_RHAT = 1.1
"""Past this the chains disagree on where the mass lies, and no standard error would be honest."""
ORDERED_DRAWS = 2_500


@dataclass(frozen=True)
class MarginalLikelihood:
    """`log` P(answers | model), and its Monte Carlo standard error `mcse`."""

    log: float
    mcse: float


def marginal_likelihood(fit: xr.DataTree, *, seed: int = 0) -> MarginalLikelihood:
    """The probability of the answers, averaged over the prior and so over all labellings.

    The difference between two models' `log` is the logarithm of their Bayes factor. Unlike LOO it
    depends on the priors however many people there are. More draws make `mcse` smaller.

    Examples
    --------
    >>> marginal_likelihood(three).log - marginal_likelihood(two).log
    """
    model, rng = model_of(fit), np.random.default_rng(seed)
    model.panel.needs_simple_sample("The marginal likelihood", "Use compare_models.")
    if "extended" in fit.attrs:
        raise InputError(
            "These draws come from an extended model, whose density is not known here. If nothing "
            "that it adds changes the posterior, say from_draws(..., extended=False)."
        )
    values = values_of(fit, model)
    chains, draws = model.draw_axes(values)
    if chains * draws < FEWEST_DRAWS:
        raise InputError(f"The marginal likelihood needs at least {FEWEST_DRAWS} draws in all.")
    values = align(model, take_draws(values, np.s_[:, :: -(-chains * draws // MOST_DRAWS)]))
    rhat, warning = diagnose(model.variables, values).worst_rhat, fit.attrs.get("warning", "")
    if rhat > WORST_RHAT or NEVER_REACH in warning:
        raise InputError(
            "The marginal likelihood needs chains that move between all modes, as those of the "
            f"Gibbs engine do when given no init. {warning or f'R-hat is {rhat:.2f}.'}"
        )
    objective = Objective(Likelihood(model.near(values)))
    objective.restriction.barrier[0], layout = 0.0, objective.layout
    leader = pooled(values)
    theta = layout.pack_draws(nearest_labels(model, leader, leader), rng)
    if not layout.size:
        return MarginalLikelihood(float(objective.likelihood.total(theta[:1])[0]), 0.0)

    # Each half of every chain shapes the mixture against which the other half is weighed.
    halves = np.array_split(theta.reshape(chains, -1, layout.size).swapaxes(0, 1), 2)
    with working("bridge sampling"), threadpool_limits(1, user_api="blas"):
        found = [_weigh(objective, a, b, leader, rng) for a, b in (halves, halves[::-1])]
    (first, second), errors = np.transpose(found)
    log_order, order_error = _log_chance_of_order(model, rng)
    constant = math.log(count_copies(model)) - log_normaliser(layout) - log_order
    # A mode that only one half visits shows as a gap between them, and not in their own errors.
    error = max(math.hypot(*errors), abs(first - second) / 2) / 2
    return MarginalLikelihood(float(first + second) / 2 + constant, math.hypot(error, order_error))


def _weigh(
    objective: Objective,
    shaping: np.ndarray,
    weighed: np.ndarray,
    leader: Values,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The region's log mass and its error, from two sets of draws (draw, chain, theta)."""
    likelihood, layout, atlas = objective.likelihood, objective.layout, atlas_of(objective)
    clusters = _clusters(np.concatenate(shaping), atlas.coordinates.size, rng)
    shapes, sizes = [atlas.fit(own) for own in clusters], np.array([len(c) for c in clusters])
    counts = PROPOSALS_PER_DRAW * sizes
    proposed = [
        atlas.to_theta(shape, shape.colour(rng.normal(size=(count, len(shape.mean)))))
        for shape, count in zip(shapes, counts, strict=True)
    ]
    theta = np.vstack([*weighed, *proposed])

    jacobian = Atlas(likelihood, clear(likelihood.totals), np.arange(layout.size))
    parts = []
    for shape, share in zip(shapes, counts / counts.sum(), strict=True):
        z = atlas.to_z(shape, theta)
        parts.append(np.log(share) + shape.log_density(z) - jacobian.evaluate(shape, z)[0])
    with np.errstate(all="ignore"):  # a proposal far out in a tail may have no density
        ratio = objective.height(theta) - logsumexp(np.fmax(parts, -np.inf), axis=0)
    own, ratio = np.split(np.fmax(ratio, -np.inf), [-counts.sum()])
    values = layout.unpack(np.nan_to_num(np.vstack(proposed)))
    moved = layout.pack(nearest_labels(likelihood.model, values, leader)) != layout.pack(values)
    return bridge(own.reshape(weighed.shape[:2]), np.where(moved.any(axis=1), -np.inf, ratio))


def _clusters(theta: np.ndarray, coordinates: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Draws (draw, theta) in groups that lie close together. Any grouping would be valid."""
    enough = DRAWS_PER_COORDINATE * coordinates + 50
    count = int(np.clip(len(theta) // enough, 1, MOST_CLUSTERS))
    with warnings.catch_warnings(action="ignore"):  # of an empty cluster
        _, cluster = kmeans2(theta / (theta.std(axis=0) + 1e-300), count, minit="++", rng=rng)
    groups = [theta[cluster == number] for number in range(count)]
    return [group for group in groups if 4 * len(group) >= min(enough, len(theta))]


def _log_chance_of_order(model: LTA, rng: np.random.Generator) -> tuple[float, float]:
    """How likely the prior would be to meet its order unforced, and the error of that."""
    order, measured = model.blocks.order, model.blocks.emissions
    if len(order.ranking) < 2:
        return 0.0, 0.0
    met = tried = 0
    while met < ORDERED_DRAWS and tried < BATCH * MOST_BATCHES:
        met, tried = met + unforced_draws(model, rng, BATCH, *measured)[1].sum(), tried + BATCH
    if not met:
        raise InputError(NO_CHANCE)
    # Sorting picks one of the K! orders, all equally likely, in each slot that has its own labels.
    tied = any(block.ties(block.by) for block in measured)
    slots = 1 if tied else len(model.coords[measured[0].by])
    sorting = exchangeable(model) * slots * math.lgamma(len(order.ranking) + 1)
    return math.log(met / tried) - sorting, math.sqrt(1 / met - 1 / tried)
