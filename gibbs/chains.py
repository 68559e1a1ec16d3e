"""Gibbs chains on threads: warm-up, then draws on demand."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ltabayes.exact.modes import Mode
from ltabayes.exact.trellis import Trellis
from ltabayes.gibbs.sweep import Record, run_sweeps
from ltabayes.gibbs.tuning import MOST_STEPS, PLAIN_RIVAL, Tuning, mixes_better, retune, windows
from ltabayes.spec.draws import Draws

WARM_UP = (80, 1_280)
"""The least and most sweeps. It ends sooner the better the chains mix."""
TRIAL = 200
ROUND_SECONDS = 0.25
"""How often the chains pause for the progress bar and Ctrl-C. The draws do not depend on it."""


def blank_record(*shape: int, size: int) -> Record:
    """Room for `shape` sweeps of a `theta` of that `size`."""
    return Record(np.empty((*shape, size)), np.empty(shape), np.empty(shape))


class Chain:
    """One chain's parameters, working arrays and random numbers."""

    def __init__(
        self, trellis: Trellis, theta: np.ndarray, tuning: Tuning, rng: np.random.Generator
    ) -> None:
        self.trellis, self.rng, self.tuning = trellis, rng, tuning
        self.work = trellis.new_work()
        self.work.table[: len(theta)] = theta

    def run(self, record: Record) -> None:
        """Make a draw for each row of `record`."""
        tree, blocks, prior = self.trellis.tree, self.trellis.blocks, self.trellis.layout.prior
        proposal, sweeps = self.tuning.proposal, self.tuning.sweeps
        white = np.empty((2, len(proposal.mean)))
        run_sweeps(tree, blocks, prior, proposal, self.work, white, self.rng, record, sweeps)


class GibbsChains:
    """The Gibbs engine, as `ltabayes.spec.draws.Chains`.

    Parameters
    ----------
    starts : float array (chain, theta)
    homes : list of Mode, or None for a chain that takes no Metropolis steps
        The mode at which each chain starts. Chains of one mode tune one proposal together.
    """

    def __init__(
        self,
        trellis: Trellis,
        starts: np.ndarray,
        homes: Sequence[Mode | None],
        seed: np.random.SeedSequence,
        *,
        tune: int | None = None,
        cores: int = 1,
    ) -> None:
        self._layout = trellis.layout
        self._members = {home: [i for i, own in enumerate(homes) if own is home] for home in homes}
        self._chains = [
            Chain(
                trellis, theta, Tuning(home.shape if home else None), np.random.default_rng(child)
            )
            for theta, home, child in zip(starts, homes, seed.spawn(len(starts)), strict=True)
        ]
        self._least_warm_up, longest = WARM_UP if tune is None else (tune, tune)
        self._windows = windows(longest)
        self._pool, self._round = ThreadPoolExecutor(cores), 1

        started = time.perf_counter()
        self._chains[0].run(blank_record(0, size=self._layout.size))
        self.compile_seconds = time.perf_counter() - started

    def advance(self, draws: int, report: Callable[[int], None]) -> Draws:
        """The next `draws` sweeps of every chain."""
        record, done = blank_record(len(self._chains), draws, size=self._layout.size), 0
        try:
            self._warm_up(lambda: report(0))
            while done < draws:
                done = self._run_round(record, done)
                report(done * len(self._chains))
        except KeyboardInterrupt:
            pass  # the round under way is lost, and the earlier ones are returned
        theta, log_likelihood, acceptance = (array[:, :done] for array in record)
        stats = {"total_log_likelihood": log_likelihood}
        if any(chain.tuning.gaussian for chain in self._chains):
            stats["acceptance_rate"] = acceptance
        return Draws(self._layout.unpack(theta), stats, interrupted=done < draws)

    def close(self) -> None:
        """Let the threads go."""
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _run_round(self, record: Record, done: int) -> int:
        """Advance all chains by a moment's worth of sweeps; return how many are then done."""
        end, started = min(done + self._round, record.theta.shape[1]), time.perf_counter()
        parts = [
            Record(*(a[chain, done:end] for a in record)) for chain in range(len(self._chains))
        ]
        list(self._pool.map(Chain.run, self._chains, parts))
        pace = (end - done) / (time.perf_counter() - started)
        self._round = max(1, min(int(pace * ROUND_SECONDS), 8 * self._round))
        return end

    def _warm_up(self, tick: Callable[[], None]) -> None:
        so_far = np.empty((len(self._chains), 0, self._layout.size))
        while self._windows:
            record = self._window(self._windows.pop(0), tick)
            so_far = np.hstack([so_far, record.theta])
            settled = [self._retune(home, so_far, record.acceptance) for home in self._members]
            if all(settled) and so_far.shape[1] >= self._least_warm_up:
                self._windows.clear()
            if not self._windows and so_far.shape[1] >= TRIAL:
                self._try_plain(record.theta, tick)

    def _window(self, length: int, tick: Callable[[], None]) -> Record:
        record, done = blank_record(len(self._chains), length, size=self._layout.size), 0
        while done < length:
            done = self._run_round(record, done)
            tick()
        return record

    def _retune(self, home: Mode | None, theta: np.ndarray, acceptance: np.ndarray) -> bool:
        """Refit the proposal of one mode's chains; return whether they are warm enough."""
        if home is None or home.shape is None:
            return False
        members = self._members[home]
        before = self._chains[members[0]].tuning
        tuning, settled = retune(before, home.shape, theta[members], acceptance[members])
        for member in members:
            self._chains[member].tuning = tuning
        return settled

    def _try_plain(self, earlier: np.ndarray, tick: Callable[[], None]) -> None:
        """Where no Gaussian fits, as with a spare state, plain sweeps may be the better buy."""
        tunings = [chain.tuning for chain in self._chains]
        if all(tuning.steps == MOST_STEPS and tuning.stride < 0.5 for tuning in tunings):
            for chain in self._chains:
                chain.tuning = PLAIN_RIVAL
            if not mixes_better(self._window(TRIAL, tick).theta, earlier):
                for chain, tuning in zip(self._chains, tunings, strict=True):
                    chain.tuning = tuning
