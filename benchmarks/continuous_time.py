"""Continuous time beside R's msm, and on a million visits.

``python -m benchmarks.continuous_time --data FOLDER --rscript PATH``. msm comes from conda-forge:
``micromamba create -p DIR -c conda-forge r-msm``.
"""

import argparse
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import ltabayes as lta
from benchmarks.memory import kibibytes
from tests.collection import published_model

SEEDS = (1, 2, 3)
SETUP = """
library(msm)
visits <- read.csv(commandArgs(TRUE)[1])
seen <- rbind(c(0, .25, 0, .25), c(.166, 0, .166, .166), c(0, .25, 0, .25), 0)
onward <- rbind(c(0, .148, 0, .0171), c(0, 0, .202, .081), c(0, 0, 0, .126), 0)
wrong <- rbind(c(0, .1, 0, 0), c(.1, 0, .1, 0), c(0, .1, 0, 0), 0)
"""
"""The starting values are those of msm's manual."""
HIDDEN = "qmatrix = onward, ematrix = wrong, deathexact = 4"
ARGUMENTS = {
    "cav_markov": "qmatrix = seen, deathexact = 4",
    "cav_markov_panel_death": "qmatrix = seen",
    "cav_misclassification_first_not_exact": HIDDEN,
    "cav_misclassification": f"{HIDDEN}, obstrue = firstobs",
    "cav_misclassification_dage": f"{HIDDEN}, obstrue = firstobs, covariates = ~ I(dage / 10)",
}
SAMPLED = "cav_misclassification_first_not_exact"


def msm(rscript: str, file: Path, arguments: str) -> tuple[float, float]:
    """Its log-likelihood and CPU seconds, standard errors included."""
    call = f"msm(state ~ years, subject = PTNUM, data = visits, {arguments})"
    code = (
        f"{SETUP}spent <- system.time(fit <- {call}); cat(-fit$minus2loglik / 2, sum(spent[1:2]))"
    )
    printed = subprocess.run([rscript, "-e", code, file], capture_output=True, check=True).stdout
    height, seconds = map(float, printed.split())
    return height, seconds


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    """Its result and CPU seconds."""
    start = time.process_time()
    return function(), time.process_time() - start


def against_msm(folder: Path, rscript: str) -> Iterator[str]:
    """Medians of three runs each, taken in turns. Both must reach the same maximum."""
    yield "| case | msm, s | maximum likelihood, s | times as fast | Gibbs, s |"
    yield "| --- | --- | --- | --- | --- |"
    for name, arguments in ARGUMENTS.items():
        model, runs = published_model(name, folder), []
        with warnings.catch_warnings(action="ignore"):  # compile
            lta.sample(model, draws=4, tune=2, seed=0, cores=1, progressbar=False)
        for seed in SEEDS:
            height, theirs = msm(rscript, folder / "cav.csv", arguments)
            best, ours = timed(partial(lta.maximum_likelihood, model, starts=1, seed=seed))
            assert abs(best.log_likelihood - height) < 0.02, (name, best.log_likelihood, height)
            runs.append([theirs, ours, np.nan])
            if name == SAMPLED:
                fit, runs[-1][2] = timed(partial(lta.sample, model, seed=seed, progressbar=False))
                assert fit.attrs["status"] == "converged"
        theirs, ours, gibbs = map(median, zip(*runs, strict=True))
        sampled = f"{gibbs:.1f}" * (name == SAMPLED)
        yield f"| `{name}` | {theirs:.2f} | {ours:.3f} | {theirs / ours:.0f} | {sampled} |"


def register(visits: int) -> lta.LTA:
    """Three misreported states. One person has a tenth of the visits, and the rest five each."""
    rng, long = np.random.default_rng(1), visits // 10
    person = np.append(np.zeros(long, int), 1 + np.arange(visits - long) // 5)
    table = pd.DataFrame({"id": person, "day": rng.integers(20, 400, visits).cumsum()})
    table["stage"] = rng.integers(1, 4, visits)
    panel = lta.read_panel(table, id="id", time="day", items=["stage"])
    model = lta.LTA(panel, 3, forbid=[(1, 3), (3, 1)])
    rates = np.array([[0, 1, 0], [0.5, 0, 1], [0, 0.7, 0]]) / 1000
    truth = {"pi": [0.6, 0.3, 0.1], "rates": rates, "delta": 0.05 + 0.85 * np.eye(3)}
    return model.with_panel(lta.simulate(model, seed=1, **truth)[0])


def at_scale(visits: int) -> str:
    """A row of the table, in a process of its own."""
    lta.maximum_likelihood(register(1_000), starts=1, seed=1)  # compile
    model, building = timed(partial(register, visits))
    _, fitting = timed(partial(lta.maximum_likelihood, model, starts=1, seed=1))
    peak = kibibytes("VmHWM") / 1e6
    return f"| {visits:,} | {visits // 10:,} | {building:.1f} | {fitting:.1f} | {peak:.2f} |"


def main() -> None:
    """Print the tables of docs/continuous-time.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real panels")
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--visits", type=int, nargs="*", default=[10**5, 10**6])
    args = parser.parse_args()
    with threadpool_limits(1):
        for line in against_msm(args.data, args.rscript) if args.data else ():
            print(line, flush=True)
    print("\n| visits | longest history | reading and simulating, s | fit, s | peak memory, GB |")
    print("| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(at_scale, args.visits):
            print(line, flush=True)


if __name__ == "__main__":
    main()
