"""The PyMC engine's chains, which take smaller steps by themselves if too many diverge."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.models.likelihood import lay_out
from ltabayes.models.nuts.penalty import MOST_DRAWS_PER_KEPT, Inside, margins, penalty_depth
from ltabayes.models.nuts.program import BACKENDS, Target
from ltabayes.models.nuts.run import MOST_WHITENED, NutsRun, stack
from ltabayes.models.posterior import posterior_near, restrictions_of
from ltabayes.spec.arguments import one_of
from ltabayes.spec.draws import Draws, join_draws
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, take_draws

BUDGET = 40_000
TUNE = 150
LEAST_TUNE = 5
"""nutpie panics without a warm-up, and its first few step sizes overshoot on purpose."""
ACCEPTANCES = (0.8, 0.95, 0.99)
"""The target acceptance rates, in the order in which they are tried."""
SCOUTING = 50
"""Draws, after a warm-up from a given start, to which a chain's coordinates are fitted."""
STRETCH = 400
"""Divergences are counted after this many draws per chain, so that few are made in vain."""
SETTINGS: dict[str, Any] = {
    "adaptation": "low_rank",
    "early_window_switch_freq": 30,  # fewer draws give a worse metric than the whitening does
    "exact_normal_trajectory": True,  # so that only what is not normal limits the step size
    "max_step_size": 1.0,  # exact steps near π would only flip a normal draw about its mean
}
MOST_LOW_RANK = 100
"""With more parameters, a warm-up's few draws give a low-rank metric that spoils the whitening."""
LARGE_WORK = 500_000
"""Numbers in the forward pass from which numba's faster gradients repay its compiling."""


def default_backend(model: LTA) -> str:
    """The backend with the least expected time to compile and sample.

    JAX compiles in seconds. Numba takes about a minute, and then has the faster gradients. Whether
    its code is cached plays no part, so that a seed keeps its draws.
    """
    work = lay_out(model).route.work(model.states)
    return "numba" if work * model.n_components >= LARGE_WORK else "jax"


class NutsChains:
    """The PyMC engine's running chains.

    Parameters
    ----------
    model : LTA
    starts : list of dict
        Each chain's first value of every variable.
    seed : numpy.random.SeedSequence
    nearby : list of dict, optional
        Some draws like each chain's own, to which its coordinates are fitted. Without them a start
        may lie anywhere, so a first warm-up finds the posterior and makes them.
    tune : int
        Warm-up draws per chain; at least `LEAST_TUNE` are made.
    cores : int
        How many chains compute at once. The draws do not depend on it.
    backend : "numba" or "jax"
        By default the one with the least expected time to compile and sample.
    budget : int
        The most draws per chain that will be asked for in all.
    most_divergent : float
        Draws that would take the share of divergent transitions past this count as warm-up, and
        the chains go on from them at the next of the `ACCEPTANCES`.
    """

    def __init__(
        self,
        model: LTA,
        starts: Sequence[Values],
        seed: np.random.SeedSequence,
        *,
        nearby: Sequence[Values] | None = None,
        tune: int | None = None,
        cores: int = 1,
        backend: str | None = None,
        budget: int = BUDGET,
        most_divergent: float = 1.0,
    ) -> None:
        self.backend = default_backend(model) if backend is None else backend
        one_of("backend", self.backend, BACKENDS)
        self._model, self._seed, self._depth = model, seed, math.inf
        self._likelihood = lay_out(model, padded=self.backend == "jax")
        self._acceptances, self._most_divergent = list(ACCEPTANCES), most_divergent
        self._spare_divergences = 0.0

        began = time.perf_counter()
        targets = list(map(self._target, starts))
        for number, (target, start) in enumerate(zip(targets, starts, strict=True), start=1):
            value = target.gradient(target.unconstrain(start))[0]  # which finishes the compiling
            if not math.isfinite(value) or (margins(model, start) <= 0).any():
                raise InputError(
                    f"Chain {number} starts where the posterior is 0. Give it finite values that "
                    "the prior allows."
                )
        self.compile_seconds = time.perf_counter() - began
        if restrictions_of(model):
            self._depth = penalty_depth(model, targets, starts)
            budget *= MOST_DRAWS_PER_KEPT
        tune, budget = TUNE if tune is None else max(tune, LEAST_TUNE), max(budget, SCOUTING)
        self._settings = SETTINGS | {"cores": cores, "tune": tune, "draws": budget}
        if MOST_LOW_RANK < model.n_parameters <= MOST_WHITENED:
            self._settings["adaptation"] = "diag"
        self._scouting = 0 if nearby else min(tune, SCOUTING)
        self._run = self._start(starts, nearby or [stack([start]) for start in starts])

    def _target(self, near: Values) -> Target:
        posterior = posterior_near(self._model, self._likelihood, near, self._depth)
        return Target(posterior, self.backend)

    def _start(self, starts: Sequence[Values], nearby: Sequence[Values]) -> NutsRun | Inside:
        targets, (seed,) = list(map(self._target, nearby)), self._seed.spawn(1)
        centres = [{name: own.mean(axis=0) for name, own in draws.items()} for draws in nearby]
        settings: Any = self._settings | {"target_accept": self._acceptances[0]}
        run = NutsRun(targets, starts, centres, seed, **settings)
        return Inside(self._model, run) if restrictions_of(self._model) else run

    def _go_on_from(self, draws: Draws) -> None:
        self._run.close()
        nearby = [take_draws(draws.values, chain) for chain in range(len(draws.stats["lp"]))]
        self._run = self._start([take_draws(own, -1) for own in nearby], nearby)

    def advance(self, draws: int, report: Callable[[int], None]) -> Draws:
        """The next `draws` draws of every chain, after warm-up on the first call.

        A few times a second, `report` gets the number made so far in this call, over all chains.
        Ctrl-C ends the call at once, with the draws that every chain has reached.
        """
        if self._scouting:
            if (scouted := self._run.advance(self._scouting, lambda _: report(0))).interrupted:
                return scouted.take(slice(0))
            self._scouting = 0
            self._go_on_from(scouted)
        parts: list[Draws] = []

        def report_all(new: int) -> None:
            report(new + sum(part.stats["diverging"].size for part in parts))

        while True:
            parts.append(self._run.advance(min(draws - sum(map(len, parts)), STRETCH), report_all))
            last, chains = parts[-1], len(parts[-1].stats["diverging"])
            diverged = sum(part.stats["diverging"].sum() for part in parts)
            spare = self._spare_divergences + self._most_divergent * chains * draws - diverged
            if spare < 0 and len(self._acceptances) > 1 and not last.interrupted:
                del self._acceptances[0]
                self._go_on_from(last)
                parts.clear()
            elif last.interrupted or sum(map(len, parts)) == draws:
                self._spare_divergences = spare
                return join_draws(parts)

    def close(self) -> None:
        """Stop whatever still runs."""
        self._run.close()
