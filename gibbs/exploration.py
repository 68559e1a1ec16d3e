"""A short visit to each mode, to learn its shape, to weigh it, and to see which others it touches.

A Laplace approximation fails where probabilities lie near 0, by factors of ten and more. So the
marginal move samples each mode's region, and bridge sampling (Meng and Wong 1996) between those
draws and their normal approximation gives the region's mass.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, softmax

from ltabayes.exact.lanes import LANES, zeros
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import Batch
from ltabayes.gibbs.marginal import NOTED, Metric
from ltabayes.gibbs.regions import DISTINCT, OVERLAPPING
from ltabayes.gibbs.sweep import Sweep
from ltabayes.optimize.em import Objective
from ltabayes.optimize.laplace import Atlas, Shape
from ltabayes.optimize.modes import atlas_of, find_modes
from ltabayes.optimize.search import Maximum
from ltabayes.spec.model import LTA

WINDOWS = (30, 70)
"""Moves in each lane, after each of which the metric is fitted again."""
LENGTH, GAIN = 3.0, 0.08
MOVES, PROPOSALS_PER_DRAW, JUMPS = 60, 3, 6
LEAST_SHARE, LEAST_OVERLAP = 1e-3, 0.01
LAPLACE_ERROR = 2.0
"""In a log mass, apart from what all modes share."""
ROUGHNESS = 0.35
"""A force whose log density strays by this sd costs a trajectory little of its acceptance."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """A posterior's modes, from the one with most mass down.

    Attributes
    ----------
    objective : Objective
        The posterior, with its integrals accurate around these modes.
    log_masses, log_errors : float arrays (mode,)
        Of each mode's region under one labelling, but for the prior's normaliser.
    ridges : bool array (mode, mode)
        Whether a chain would sooner walk from one mode to another than jump.
    rough : LTA, optional
        The model with a coarser integral, which is good enough to steer trajectories.
    """

    objective: Objective
    maxima: list[Maximum]
    metrics: list[Metric]
    log_masses: np.ndarray
    log_errors: np.ndarray
    ridges: np.ndarray
    rough: LTA | None = None

    @property
    def shares(self) -> np.ndarray:
        """Each mode's share of the mass."""
        return softmax(self.log_masses)

    @property
    def errors(self) -> np.ndarray:
        """The shares' standard errors."""
        shares = self.shares
        return shares * np.sqrt((np.eye(len(shares)) - shares) ** 2 @ self.log_errors**2)


def explore(model: LTA, rng: np.random.Generator, cores: int = 1, care: int = 1) -> Landscape:
    """Search for modes, and weigh them if there are several, with `care` times the least work."""
    objective, modes = find_modes(Likelihood(model, cores), rng)
    atlas = atlas_of(objective)
    metrics = [first_metric(atlas, mode.shape, rng) for mode in modes]
    finer = objective.likelihood.model.near(objective.layout.unpack(metrics[0].typical))
    if finer.n_components > objective.likelihood.model.n_components:
        objective = objective.of(finer)
    rough = _rough(objective.likelihood, [metric.typical[:32] for metric in metrics])
    maxima, log_masses = [m.maximum for m in modes], np.array([m.log_mass for m in modes])
    unknown = np.full(len(modes), LAPLACE_ERROR), np.eye(len(modes), dtype=bool)
    landscape = Landscape(objective, maxima, metrics, log_masses, *unknown, rough)
    return _weigh(landscape, rng, care) if len(modes) > 1 else landscape


def _rough(likelihood: Likelihood, typical: list[np.ndarray]) -> LTA | None:
    """The coarsest model whose error is nearly constant around each mode."""
    candidates = likelihood.model.coarser()
    exact = likelihood.total(np.array(typical)) if candidates else None
    for model in candidates:
        if (Likelihood(model).total(np.array(typical)) - exact).std(axis=1).max() < ROUGHNESS:
            return model
    return None


def first_metric(atlas: Atlas, shape: Shape, rng: np.random.Generator) -> Metric:
    """The Laplace approximation."""
    white = rng.normal(size=(64, len(shape.mean)))
    return Metric(shape, atlas.to_theta(shape, shape.colour(white)))


def refit(
    atlas: Atlas, metric: Metric, theta: np.ndarray, step_size: float, widest: float = 1.0
) -> Metric:
    """A metric for draws (draw, theta), if they are enough to improve on the old one."""
    if len(theta) < max(min(1.5 * atlas.coordinates.size + 20, 1_000), len(metric.typical)):
        return replace(metric, step_size=step_size)
    theta = theta if metric.anchors is None else np.vstack([metric.anchors, theta])
    return Metric(atlas.fit(theta, widest), theta, step_size, metric.anchors)


def _weigh(found: Landscape, rng: np.random.Generator, care: int) -> Landscape:
    """Visit the modes, for `care` times the least number of moves."""
    likelihood, metrics = found.objective.likelihood, list(found.metrics)
    sweep = Sweep(likelihood, rng, marginal=True, modes=len(metrics), jumps=True, rough=found.rough)
    move = sweep.move
    assert move  # something is unknown, or there would be one mode
    everything, alike = np.arange(likelihood.layout.size), np.ones(len(metrics))
    atlas, in_region = (Atlas(likelihood, p, everything) for p in (sweep.density, move.density))
    points = [np.tile(maximum.theta, (LANES, 1)) for maximum in found.maxima]
    batch = Batch(move.program, zeros(0), [move.seen[NOTED:]], likelihood.work * 10)

    def visit(number: int, length: int, gain: float) -> np.ndarray:
        move.use(metrics, alike, DISTINCT)
        move.tune(LENGTH, gain)
        move.regions.pin(number)
        likelihood.theta[:] = points[number].T
        (theta,) = batch.repeated(length)
        points[number] = theta[-1]
        return theta

    for length in (*WINDOWS, *[MOVES * care] * (care > 1)):
        for number, metric in enumerate(metrics):
            theta = np.concatenate(visit(number, length, GAIN)[length // 5 :])
            metrics[number] = refit(atlas, metric, theta, move.tables.step_size[number])

    weights, ridges = [], []
    for number, shape in enumerate(metric.shape for metric in metrics):
        theta = np.concatenate(draws := visit(number, MOVES * care, 0.0))
        move.regions.pin(number)
        white = rng.normal(size=(PROPOSALS_PER_DRAW * len(theta), len(shape.mean)))
        own, proposed = (
            np.fmax(in_region.evaluate(shape, z)[0], -np.inf) - shape.log_density(z)
            for z in (atlas.to_z(shape, theta), shape.colour(white))
        )
        weights.append(bridge(own.reshape(-1, LANES), proposed))
        ridges.append(_ridges(sweep, metrics, number, draws[::care]))
    bridged, errors = np.transpose(weights)
    log_masses, errors = combine(bridged, errors, found.log_masses)
    kept = np.argsort(-log_masses)[: (softmax(log_masses) > LEAST_SHARE).sum()]
    maxima, metrics = ([own[at] for at in kept] for own in (found.maxima, metrics))
    weighed = log_masses[kept], errors[kept], np.array(ridges)[np.ix_(kept, kept)]
    return Landscape(found.objective, maxima, metrics, *weighed, found.rough)


def _ridges(sweep: Sweep, metrics: list[Metric], number: int, draws: np.ndarray) -> np.ndarray:
    """The modes in whose regions one mode's draws (round, lane, theta) often lie as well.

    Two normal modes may overlap so and still have a valley between them. But then jumps succeed,
    so the more often they do, the more overlap it takes.
    """
    move, modes, jumps = sweep.move, [], []
    assert move
    move.use(metrics, np.ones(len(metrics)), OVERLAPPING)
    move.tune(0.0, 0.0, jumping=1.0)
    for at, points in enumerate(draws):
        sweep.likelihood.theta[:] = points.T
        move.regions.pin(number, roaming=True)
        move.regions.choose()
        modes += move.regions.mode.tolist()
        if at % (len(draws) // JUMPS) == 0:
            move.regions.pin(number)
            move.program()
            jumps += move.seen[1].tolist()
    overlap = np.bincount(modes, minlength=len(metrics)) / len(modes)
    return overlap > max(LEAST_OVERLAP, np.mean(jumps) ** 2)


def combine(
    bridged: np.ndarray, errors: np.ndarray, laplace: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Log masses and their errors, from two estimates of each.

    The Laplace approximation stands in for a bridge that failed, as one does if its chains strayed
    from where their shape was fitted.
    """
    trust = LAPLACE_ERROR**2 / (LAPLACE_ERROR**2 + errors**2)
    guess = laplace + np.average(bridged - laplace, weights=trust)
    return guess + trust * (bridged - guess), errors * np.sqrt(trust)


def bridge(own: np.ndarray, proposed: np.ndarray) -> tuple[float, float]:
    """A density's log normaliser and its standard error, from log(density / proposal's density).

    `own` (draw, chain) is at draws of the density, and `proposed` at independent proposals.
    """
    odds, log_mass = np.log(own.size / proposed.size), float(np.median(own))
    for _ in range(200):
        theirs, ours = expit(proposed - log_mass + odds), expit(log_mass - own - odds)
        change = np.log((theirs.sum() + 1e-300) / (ours.sum() + 1e-300))
        log_mass += change / 2  # whole steps swing to and fro if the samples barely meet
        if abs(change) < 1e-6:
            break
    # Batch means allow for the draws' autocorrelation (Frühwirth-Schnatter 2004).
    batches = np.concatenate([part.mean(axis=0) for part in np.array_split(ours, 5)])
    variance = sum(x.var() / x.size / (x.mean() ** 2 + 1e-300) for x in (theirs, batches))
    # That is blind to two samples that do not meet at all, and Bennett's (1976) is not.
    shared = sum((x * (1 - x)).sum() for x in (theirs, ours)) + 1e-12
    bennett = np.sqrt(max(1 / shared - 1 / own.size - 1 / proposed.size, 0))
    return log_mass, float(max(np.sqrt(variance), np.log1p(bennett)))
