"""Sampling under an ordered prior without running into a wall.

Where the data press against the order, a density that drops to 0 ends every NUTS trajectory early.
So the chains see a cushion instead: the same density where the states are in order, falling away
smoothly outside. Draws that land outside are thrown away. A Markov chain watched only while it is
in a set has the same target restricted to that set, so the rest are exact.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ltabayes.models.program import Posterior
from ltabayes.spec.draws import Draws, join_draws
from ltabayes.spec.model import LTA
from ltabayes.spec.order import level_gaps

MOST_DRAWS_PER_KEPT = 100

type Advance = Callable[[int, Callable[[int], None]], Draws]


def cushion_depth(model: LTA, free: Posterior, points: Sequence[np.ndarray]) -> float:
    """A depth that keeps most draws in order, from how hard the `free` density pulls on gaps."""
    pulls, nudge = [], 1e-6
    for point in points:
        nearby = np.vstack([point, point + nudge * np.eye(len(point))])
        gaps = level_gaps(model, free.constrain(nearby))
        pulls.append(np.linalg.lstsq((gaps[1:] - gaps[0]) / nudge, free.density(point)[1], 1e-4)[0])
    strongest = np.sqrt(np.mean(np.square(pulls), axis=0)).max()
    return 0.3 / max(strongest, 2 * np.sqrt(model.panel.n_people), 10)


class InOrder:
    """Passes on only the draws whose states are in order, equally many from every chain."""

    def __init__(self, model: LTA) -> None:
        self._model = model
        self._kept: list[Draws] = []

    def advance(self, source: Advance, draws: int, report: Callable[[int], None]) -> Draws:
        """As `Chains.advance`, taking as many draws from `source` as that needs."""
        interrupted = False
        while (ready := min(map(len, self._kept), default=0)) < draws and not interrupted:
            new = source(max(draws - ready, 20), lambda n: report(self._progress(draws, n)))
            chains = [self._ordered(new, chain) for chain in range(len(new.values["pi"]))]
            self._kept = [*map(join_draws, zip(self._kept, chains, strict=False))] or chains
            interrupted = new.interrupted
        count = min(ready, draws)
        taken = [chain.take(slice(count)) for chain in self._kept]
        self._kept = [chain.take(slice(count, None)) for chain in self._kept]
        values = {name: np.vstack([c.values[name] for c in taken]) for name in taken[0].values}
        stats = {name: np.vstack([c.stats[name] for c in taken]) for name in taken[0].stats}
        return Draws(values, stats, interrupted)

    def _progress(self, draws: int, unsorted: int) -> int:
        """The draws kept so far, and a cautious share of those not yet looked at."""
        return sum(min(len(chain), draws) for chain in self._kept) + unsorted // 2

    def _ordered(self, draws: Draws, chain: int) -> Draws:
        values = {name: array[chain] for name, array in draws.values.items()}
        kept = (level_gaps(self._model, values) > 0).all(axis=1)
        return Draws(
            {name: array[None, kept] for name, array in values.items()},
            {name: array[chain][None, kept] for name, array in draws.stats.items()},
        )
