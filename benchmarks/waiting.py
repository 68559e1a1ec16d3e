"""Waiting time: seconds on the clock, in fresh processes, with empty and with warm caches."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from hmmlearn.hmm import CategoricalHMM

import ltabayes as lta
from benchmarks.panels import real_model
from benchmarks.stan import stan_draws
from ltabayes.exact.em import likelihood_objective, run_em
from ltabayes.exact.search import random_start
from ltabayes.exact.trellis import build_trellis

DEMO = "from ltabayes.cli.main import main; raise SystemExit(main(['demo']))"
FIT = """
import ltabayes as lta
items = {{"use": ["V1", "V2", "V3", "V4", "V5"]}}
panel = lta.read_panel({file!r}, items=items, frequency="V6")
lta.sample(lta.LTA(panel, 3), {engine!r}, seed=1)
"""


def timed(function: object, *arguments: object, **options: object) -> float:
    """Seconds on the clock for one call."""
    started = time.perf_counter()
    function(*arguments, **options)  # type: ignore[operator]
    return time.perf_counter() - started


def process_seconds(code: str, caches: str, repeats: int = 1) -> float:
    """The least time of `repeats` fresh Python processes, with all caches in the given folder."""
    environment = os.environ | {
        "NUMBA_CACHE_DIR": f"{caches}/numba",
        "PYTENSOR_FLAGS": f"base_compiledir={caches}/pytensor",
    }
    command = [sys.executable, "-c", code]
    options = {"env": environment, "check": True, "stdout": subprocess.DEVNULL}
    return min(timed(subprocess.run, command, **options) for _ in range(repeats))


def stan_seconds() -> float:
    """Compiling and running idiomatic.stan on a panel like the demo's."""
    delta = [[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4]
    tau = [[0.8, 0.2], [0.1, 0.9]]
    panel, _ = lta.simulate(pi=[0.7, 0.3], tau=tau, delta=delta, people=800, waves=3, seed=1)
    with tempfile.TemporaryDirectory() as folder:
        return timed(stan_draws, lta.LTA(panel, 2), "idiomatic", folder=Path(folder), seed=1)


def em_seconds(model: lta.LTA) -> tuple[float, float]:
    """Our EM and hmmlearn's, from one start to the same log-likelihood (within 0.01)."""
    start = random_start(model, np.random.default_rng(1))
    lta.maximum_likelihood(model, starts=1)  # compiles
    started = time.perf_counter()
    trellis = build_trellis(model)
    _, ours = run_em(likelihood_objective(trellis), trellis.layout.pack(start), 1_000, 1e-4)
    seconds = time.perf_counter() - started

    other = CategoricalHMM(model.states, implementation="scaling", init_params="", n_iter=5_000)
    other.startprob_, other.transmat_, other.emissionprob_ = (a.copy() for a in start.values())
    type(other.monitor_).converged = property(lambda monitor: monitor.history[-1] > ours - 0.01)
    people, waves, _ = model.panel.answers.shape
    return seconds, timed(other.fit, model.panel.answers.reshape(-1, 1), [waves] * people)


def rows(data: Path) -> Iterator[str]:
    """The lines of a Markdown table, each as soon as it is measured."""

    def row(what: str, ours: float, against: str, theirs: float) -> str:
        return f"| {what} | {ours:.3g} | {against} | {theirs:.3g} | {ours / theirs:.2g} |"

    yield "| what | seconds | against | seconds | ratio |"
    yield "| --- | --- | --- | --- | --- |"
    stan, file = stan_seconds(), str(data / "marijuana.csv")
    with tempfile.TemporaryDirectory() as caches:
        against = "compiling and running idiomatic.stan"
        yield row(
            "first `ltabayes demo`, empty caches", process_seconds(DEMO, caches), against, stan
        )
        second = process_seconds(FIT.format(file=file, engine="pymc"), caches)
        yield row("then a PyMC fit of marijuana", second, "the same", stan)
        gibbs = process_seconds(FIT.format(file=file, engine="gibbs"), caches, repeats=3)
        imports = process_seconds("import arviz, numba, pandas", caches, repeats=3)
        yield row("then a Gibbs fit of marijuana", gibbs, "importing ArviZ, numba, pandas", imports)

    srhs = real_model("srhs_3", data)
    ours, theirs = em_seconds(srhs)
    yield row("one EM start on SRHS", ours, "hmmlearn, `scaling`", theirs)
    lta.sample(srhs, seed=1, progressbar=False)
    two, one = (
        timed(lta.sample, srhs, ess=8_000, cores=n, seed=1, progressbar=False) for n in (2, 1)
    )
    yield row("Gibbs on SRHS to ESS 8,000, two cores", two, "one core", one)

    covariates = real_model("srhs_2_covariates", data)
    lta.sample(covariates, seed=1, progressbar=False)
    gibbs, pymc = (
        timed(lta.sample, covariates, e, seed=1, progressbar=False) for e in ("gibbs", "pymc")
    )
    yield row("default Gibbs fit of SRHS with covariates", gibbs, "the PyMC fit", pymc)
