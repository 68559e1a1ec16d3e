"""Warm-up: fitting the move to the draws so far. Nothing here depends on the clock."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from ltabayes.gibbs.exploration import Landscape, refit
from ltabayes.gibbs.marginal import NOTED, Metric
from ltabayes.gibbs.regions import OVERLAPPING
from ltabayes.optimize.laplace import HUGE, Atlas
from ltabayes.optimize.modes import atlas_of

WINDOWS = (15, 25, 50, 100, 200, 400)
"""Sweeps between two fits. Warm-up ends sooner the better the chains mix."""
SHORTEST, LONGEST = 2.0, 8.0
"""A trajectory's mean length, in the metric's standard deviations. The first suits a normal
posterior. A longer tail needs a longer trajectory, or the chain only diffuses along it."""
EXPLORING = 4.0
"""The least length while the tails are not yet known."""
SLOW, LARGE_STEP = 0.45, 0.35
"""A posterior with less autocorrelation than this, at a larger step size, is as good as normal."""
RARE = 0.02
"""From a mode with less of the mass than this, a chain tries to jump at every sweep."""
DRAWS_PER_COORDINATE = 3
"""The effective draws that it takes to fit a metric well."""


@dataclass(frozen=True, eq=False)
class Tuning:
    """A metric for each mode, the modes' rough shares, and a trajectory's mean length."""

    metrics: list[Metric]
    shares: np.ndarray
    length: float = SHORTEST

    @property
    def flatter(self) -> float:
        """How flat the chances of regions are once warm-up has ended.

        A trajectory is rejected as its region becomes less likely, so a long one needs wide ones.
        """
        return max(OVERLAPPING, self.length**2)

    @property
    def jumping(self) -> np.ndarray:
        """The chance of trying a jump from each mode. One costs about two trajectories."""
        usual = np.sqrt(max(1 - self.shares.max(), 0))
        return np.clip(RARE / (self.shares + 1e-300), usual, 1)


def first_tuning(landscape: Landscape) -> Tuning:
    """Modes that are joined by ridges count as one, whose metric has no borders.

    Even the slightest is kept, as a chain that strays into it needs a jump to come back.
    """
    shares, atlas = landscape.shares, atlas_of(landscape.objective)
    count, group = connected_components(landscape.ridges)
    metrics = []
    for first, *others in (np.flatnonzero(group == number) for number in range(count)):
        metric = landscape.metrics[first]
        if others:  # a slight mode counts for more than its share, or chains would stick in it
            steps = {at: round(np.sqrt(shares[first] / shares[at])) for at in (first, *others)}
            theta = np.vstack([landscape.metrics[at].typical[::n] for at, n in steps.items()])
            metric = Metric(atlas.fit(theta), theta, metric.step_size, anchors=theta)
        metrics.append(metric)
    return Tuning(metrics, np.bincount(group, shares))


def windows(sweeps: int) -> list[int]:
    """A warm-up of a given length, in stretches that double."""
    return np.diff(np.unique([0, *(sweeps >> np.arange(5))])).tolist()


def retune(
    tuning: Tuning,
    atlas: Atlas,
    step_sizes: np.ndarray,
    seen: np.ndarray,
    window: int,
    refitting: bool,
) -> tuple[Tuning, bool]:
    """A better tuning, and whether a longer warm-up would add little.

    `seen` is the warm-up so far (sweep, chain, entry), as in `Move.seen`. Draws show the shape
    of the posterior, so a move on a conditional density is not `refitting` its shape to them.
    """
    kept = seen[len(seen) // 5 :]
    mode, theta = kept[..., 2], kept[..., NOTED:]
    widest = tuning.length / SHORTEST
    metrics = [
        refit(atlas, metric, theta[(mode == number) & refitting], step_sizes[number], widest)
        for number, metric in enumerate(tuning.metrics)
    ]
    if window < 8:
        return replace(tuning, metrics=metrics), False

    entries = theta[..., atlas.coordinates.chosen]
    jumps = (np.diff(entries[-window:], axis=0) ** 2).mean(axis=(0, 1))
    autocorrelation = np.clip(1 - jumps / (2 * entries.var(axis=(0, 1)) + 1e-300), 0, 0.99)
    # The largest of many estimates overstates itself by about two standard errors.
    slow = np.quantile(autocorrelation, [1, 0.95])
    slowest, most = slow - 2 * (1 - slow) / np.sqrt(window * seen.shape[1])
    effective = mode.size * (1 - most) / (1 + most)
    is_easy = len(metrics) == 1 and slowest < SLOW and step_sizes[0] > LARGE_STEP
    enough = DRAWS_PER_COORDINATE * atlas.coordinates.size
    settled = len(seen) >= sum(WINDOWS[:2]) and (is_easy or effective > enough)

    # A long tail is a bent one too, so the way along it grows faster than its width.
    length = SHORTEST * _widest(atlas, metrics[0]) ** 1.5 if refitting else SHORTEST
    least = EXPLORING if refitting and slowest > SLOW else SHORTEST
    visits = np.bincount(mode.ravel().astype(int), minlength=len(metrics))
    shares = (tuning.shares + visits / mode.size) / 2
    length = float(np.clip(length, least, LONGEST))
    return replace(tuning, metrics=metrics, shares=shares, length=length), settled


def _widest(atlas: Atlas, metric: Metric) -> float:
    """The largest standard deviation of the typical points, in the metric's own."""
    z = np.nan_to_num(atlas.to_z(metric.shape, metric.typical)).clip(-HUGE, HUGE)
    white = metric.shape.whiten(z)
    # Pure noise would reach this edge (Marchenko and Pastur 1967).
    noise = np.sqrt(white.shape).sum()
    return float(np.linalg.norm(white - white.mean(axis=0), 2) / noise)
