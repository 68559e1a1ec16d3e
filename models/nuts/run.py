"""One nutpie sampler for each chain, held back between draws until it is that chain's turn.

nutpie runs a chain from start to end on a thread of its own. Waiting inside its callbacks lets
the chains share a few cores evenly and rest between requests, and changes none of their draws.
"""

import ctypes
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from ltabayes.models.nuts.backends import Gradient
from ltabayes.models.nuts.program import Target
from ltabayes.models.nuts.turns import REST, Turns
from ltabayes.spec.draws import Draws
from ltabayes.spec.variables import Values

TURN_SECONDS, REPORT_SECONDS = 0.05, 0.2
MOST_WHITENED = 600
"""Past this many coordinates, a dense matrix costs more in each step than it saves in warm-up."""
NUDGE, LEAST_CURVATURE = 1e-5, 0.1
"""No direction is taken to be much wider than a prior is, whatever the curvature at one point."""
STATS = {  # ArviZ's name: nutpie's name, and the type
    "diverging": ("diverging", bool),
    "energy": ("energy", float),
    "lp": ("logp", float),
    "acceptance_rate": ("mean_tree_accept", float),
    "step_size": ("step_size", float),
    "n_steps": ("n_steps", np.int64),
    "tree_depth": ("depth", np.int64),
    "reached_max_treedepth": ("maxdepth_reached", bool),
}


def whitening(gradient: Gradient, point: np.ndarray) -> np.ndarray:
    """Axes (coordinate, axis) along which the curvature at a point is about 1."""
    if len(point) > MOST_WHITENED:
        return np.ones(())
    nearby = np.array([gradient(other)[1] for other in point + NUDGE * np.eye(len(point))])
    hessian = np.nan_to_num(nearby - gradient(point)[1], posinf=0, neginf=0) / NUDGE
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return axes / np.sqrt(np.maximum(abs(curvature), LEAST_CURVATURE))


class Chain:
    """A chain from `start`. nutpie gets the `settings`, and moves along the `axes`."""

    def __init__(
        self, gradient: Gradient, start: np.ndarray, axes: np.ndarray, turns: Turns, **settings: Any
    ) -> None:
        self.stored = REST
        """The draws whose statistics nutpie has stored: all but the newest."""
        self._gradient, self._start, self._turns = gradient, start, turns
        self._tune, self._axes = settings["tune"], axes
        self._draws: deque[np.ndarray] = deque()
        self._has_core, self._turn_ends = False, 0.0
        self._holds: list[int] = []
        self._error: Exception | None = None
        compiled = from_pyfunc(
            len(start),
            make_logp_fn=lambda: self._evaluate,
            make_expand_fn=lambda *seeds: self._record,
            make_initial_point_fn=self._begin,
            expanded_dtypes=[],
            expanded_shapes=[],
            expanded_names=[],
        )
        self._sampler = nutpie.sample(
            compiled,
            chains=1,
            cores=1,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
            **settings,
        )

    def _queue(self) -> None:
        self._turns.queue(self, self._has_core)
        self._has_core, self._turn_ends = True, time.monotonic() + TURN_SECONDS
        if self._turns.closed and self._holds:
            ctypes.pythonapi.PyGILState_Release(self._holds.pop())

    def _begin(self, seed: int) -> np.ndarray:
        # Unless it is held, Python builds and frees the state of nutpie's thread at every call,
        # which takes longer than a small panel's gradient.
        self._holds = self._holds or [ctypes.pythonapi.PyGILState_Ensure()]
        self._queue()
        # nutpie refuses a start where any entry of the gradient is exactly 0.
        return np.random.default_rng(seed).normal(0, 1e-9, len(self._start))

    def _evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if not (self._turns.closed or self._error):
            try:
                value, gradient = self._gradient(self._start + self._axes.dot(point))
                return value, gradient.dot(self._axes)
            except Exception as error:  # nutpie would panic, so `check` raises it instead
                self._error = error
        return -float(np.abs(point).sum()), -np.sign(point)  # anything cheap, until it is cancelled

    def _record(self, point: np.ndarray) -> dict[str, np.ndarray]:
        if self.stored + 1 >= self._tune:
            self._draws.append(self._start + self._axes.dot(point))
        self.stored += 1
        if self.stored >= self._turns.goal or time.monotonic() > self._turn_ends:
            self._queue()
        return {}

    def take(self, first: int, count: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The oldest `count` points not yet taken, which begin at draw `first`, and stats."""
        if not count:
            empty = {name: np.empty(0, dtype) for name, (_, dtype) in STATS.items()}
            return np.empty((0, len(self._start))), empty
        points = [self._draws.popleft() for _ in range(count)]
        _, (table,) = self._sampler.inspect().get_arrow_trace()
        table = table.slice(first, count)
        stats = {
            name: table.column(column).to_numpy().astype(dtype)
            for name, (column, dtype) in STATS.items()
        }
        return np.array(points), stats

    def check(self) -> None:
        """Raise the error that stopped the chain, if one has."""
        if self._error:
            raise self._error
        with suppress(TimeoutError):
            self._sampler.wait(timeout=0.001)
            raise RuntimeError("A NUTS chain stopped early.")

    def cancel(self) -> None:
        """End nutpie's thread and free its trace."""
        self._sampler.cancel()
        # Left to the garbage collector, it could reach a forked process, and hang that when freed.
        del self._sampler


def stack(chains: Sequence[Values]) -> Values:
    """Each chain's arrays (draw, ...), as arrays (chain, draw, ...)."""
    return {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}


class NutsRun:
    """A chain from each start, on its own target, whitened at its own centre.

    `settings` are nutpie's, with `tune` and `draws`.
    """

    def __init__(
        self,
        targets: Sequence[Target],
        starts: Sequence[Values],
        centres: Sequence[Values],
        seed: np.random.SeedSequence,
        cores: int,
        **settings: Any,
    ) -> None:
        self._targets, self._next, self._turns = targets, settings["tune"], Turns(cores)
        self._end = self._next + settings["draws"]
        settings["draws"] += 2  # a draw's statistics are stored only when the next one is made
        self._chains: list[Chain] = []
        self.close = weakref.finalize(self, _stop, self._turns, self._chains)
        words = seed.generate_state(len(starts), np.uint64).tolist()
        for target, start, centre, word in zip(targets, starts, centres, words, strict=True):
            axes = whitening(target.gradient, target.unconstrain(centre))
            where = target.gradient, target.unconstrain(start), axes
            self._chains.append(Chain(*where, self._turns, seed=word, **settings))

    def advance(self, draws: int, report: Callable[[int], None]) -> Draws:
        """As `Chains.advance`."""
        first, interrupted = self._next, False
        if not self.close.alive or first + draws > self._end:
            raise RuntimeError("These chains are closed, or past their budget of draws.")

        def made() -> list[int]:
            return [min(max(chain.stored - first, 0), draws) for chain in self._chains]

        try:
            self._turns.run_until(first + draws)
            done = False
            while not done:
                done = self._turns.wait(self._chains, REPORT_SECONDS)
                for chain in self._chains:
                    chain.check()
                report(sum(made()))
        except KeyboardInterrupt:
            interrupted = True
        finally:
            self._turns.run_until(REST)
        self._next += (count := min(made()))
        points, stats = zip(*(chain.take(first, count) for chain in self._chains), strict=True)
        values = list(map(Target.constrain, self._targets, points))
        return Draws(stack(values), stack(stats), interrupted)


def _stop(turns: Turns, chains: list[Chain]) -> None:
    turns.close()
    for chain in chains:
        chain.cancel()
