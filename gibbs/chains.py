"""Gibbs chains, four to a sweep: warm-up, then draws on demand."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np

from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import Batch
from ltabayes.gibbs.adaptation import WINDOWS, Tuning, retune, windows
from ltabayes.gibbs.exploration import GAIN, first_metric
from ltabayes.gibbs.marginal import NOTED
from ltabayes.gibbs.regions import OVERLAPPING
from ltabayes.gibbs.sweep import Sweep
from ltabayes.optimize.laplace import Atlas
from ltabayes.spec.draws import Draws
from ltabayes.spec.model import LTA

ROUND_SECONDS = 0.25
"""How often the chains pause for the progress bar and Ctrl-C. The draws do not depend on it."""


class GibbsChains:
    """The Gibbs engine, as `ltabayes.spec.draws.Chains`.

    Parameters
    ----------
    starts : float array (chain, theta)
    tuning : Tuning
        With a metric for each mode that the chains know of.
    marginal : bool
        False gives plain FFBS.
    jumps : bool
        Whether the chains jump between those modes.
    rough : LTA, optional
        As in `Sweep`.
    """

    compile_seconds = 0.0

    def __init__(
        self,
        likelihood: Likelihood,
        starts: np.ndarray,
        tuning: Tuning,
        seed: np.random.SeedSequence,
        *,
        marginal: bool = True,
        jumps: bool = True,
        tune: int | None = None,
        rough: LTA | None = None,
    ) -> None:
        self._chains, self._layout, self._marginal = len(starts), likelihood.layout, marginal
        groups, self._sweeps = -(-len(starts) // LANES), []
        for child in seed.spawn(groups):
            own, cores = likelihood, max(likelihood.cores // groups, 1)
            if groups > 1 or not marginal:
                own = Likelihood(likelihood.model, cores, keep_counts=not marginal, like=likelihood)
            rng, modes = np.random.Generator(np.random.SFC64(child)), len(tuning.metrics)
            self._sweeps.append(Sweep(own, rng, marginal, modes if marginal else 1, jumps, rough))
        self._theta = starts[np.arange(groups * LANES) % len(starts)]
        self._windows = list(WINDOWS) if tune is None else windows(tune)
        self._fixed, self._tuning, self._round, self._warm = tune is not None, tuning, 1, False
        self._pool = ThreadPoolExecutor(min(groups, likelihood.cores))

    def advance(self, draws: int, report: Callable[[int], None]) -> Draws:
        """The next `draws` sweeps of every chain."""
        parts: list[list[np.ndarray]] = []
        try:
            if not self._warm:
                self._warm_up(lambda _: report(0))
            self._run(draws, parts, lambda done: report(done * self._chains))
        except KeyboardInterrupt:
            if not parts:  # otherwise the round under way is lost, and the earlier ones are kept
                raise
        theta, value, noted = (
            np.concatenate(own)[:, : self._chains].swapaxes(0, 1)
            for own in zip(*parts, strict=True)
        )
        stats = {"total_log_likelihood": value[..., 0]}
        if self._marginal and self._sweeps[0].move:
            stats |= {"acceptance_rate": noted[..., 0], "energy": noted[..., 3]}
        return Draws(self._layout.unpack(theta), stats, interrupted=theta.shape[1] < draws)

    def close(self) -> None:
        """Let the threads go."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _run(
        self,
        sweeps: int,
        parts: list[list[np.ndarray]],
        tick: Callable[[int], None],
        seen: int | None = NOTED,
    ) -> None:
        """Append the results (sweep, lane, entry) of a moment's worth of sweeps at a time."""
        done = 0
        while done < sweeps:
            count, started = min(self._round, sweeps - done), time.perf_counter()
            each = map if len(self._sweeps) == 1 else self._pool.map
            groups = each(Batch.repeated, [sweep.draws for sweep in self._sweeps], repeat(count))
            theta, value, noted = (np.hstack(own) for own in zip(*groups, strict=True))
            parts.append([theta, value, noted[..., :seen].copy()])
            pace, self._theta = count / (time.perf_counter() - started), theta[-1]
            self._round = max(1, min(int(pace * ROUND_SECONDS), 16 * self._round))
            tick(done := done + count)

    def _warm_up(self, tick: Callable[[int], None]) -> None:
        first, tuning, parts = self._sweeps[0], self._tuning, list[list[np.ndarray]]()
        atlas = Atlas(first.likelihood, first.density, first.chosen)
        if first.move and not self._marginal:  # the shape of the conditional, not of the posterior
            first.start(self._theta[:LANES])
            first.share_trajectories()
            tuning = Tuning(
                [first_metric(atlas, atlas.laplace(self._theta[0]), first.rng)], np.ones(1)
            )

        for window in self._windows:
            # A lower gain in a long window leaves less noise in the step size that is frozen.
            self._restart(tuning, GAIN * min(WINDOWS[1] / window, 1) ** 0.5)
            self._run(window, parts, tick, seen=None)
            if not (moves := [sweep.move for sweep in self._sweeps if sweep.move]):
                continue
            steps = np.exp(np.mean([np.log(move.tables.step_size) for move in moves], axis=0))
            seen = np.concatenate([part[2] for part in parts])
            tuning, settled = retune(tuning, atlas, steps, seen, window, refitting=self._marginal)
            if settled and not self._fixed:
                break
        self._restart(tuning, 0.0)
        self._warm = True

    def _restart(self, tuning: Tuning, gain: float) -> None:
        """Take up a tuning, from where the chains are."""
        for sweep, theta in zip(
            self._sweeps, np.split(self._theta, len(self._sweeps)), strict=True
        ):
            if sweep.move:
                sweep.move.use(
                    tuning.metrics, tuning.shares, OVERLAPPING if gain else tuning.flatter
                )
                sweep.move.tune(tuning.length, gain, tuning.jumping)
            sweep.start(theta)
