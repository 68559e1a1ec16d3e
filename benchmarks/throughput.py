"""Effective draws per CPU second: both engines beside the fastest Stan program that we could write.

The metric is the smallest bulk ESS over all parameters, labels aligned, per CPU second. Starting
values, warm-up and convergence checks count; compilation does not. Stan gets our starting points
for free, and the better of its diagonal and dense metrics.
"""

import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import ltabayes as lta
from benchmarks.panels import named_model
from benchmarks.stan import stan_draws
from ltabayes.comparisons.alignment import align
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import values_of
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.modes import find_modes, starting_points

ESS, ITERATIONS, SEEDS = 4_000, 1_000, 3
JOBS = ("marijuana_3", "lsay_4", "srhs_3", "lsay_5")


def engine_rate(model: lta.LTA, engine: str, seed: int) -> float:
    """One run to `ESS`, after a token run that compiles."""
    options: dict[str, Any] = {"cores": 1, "log_likelihood": False, "progressbar": False}
    options |= {"backend": "numba"} if engine == "pymc" else {}
    with warnings.catch_warnings(action="ignore", category=lta.ConvergenceWarning):
        lta.sample(model, engine, draws=10, tune=10, **options)
        before = time.process_time()
        fit = lta.sample(model, engine, ess=ESS, seed=seed, **options)
    seconds = time.process_time() - before - fit.attrs["compile_seconds"]
    return diagnose(model.variables, values_of(fit, model)).ess_bulk.min() / seconds


def stan_rate(model: lta.LTA, metric: str, seed: int) -> float:
    """Two chains, projected to `ESS` if they fall short, so that warm-up is spread as thin."""
    objective, modes = find_modes(Likelihood(model), rng := np.random.default_rng(seed))
    starts = starting_points(objective, [modes[0].shape] * 2, rng)
    points = [objective.layout.unpack(theta) for theta in starts]
    lengths = dict.fromkeys(["iter_warmup", "iter_sampling"], ITERATIONS)
    run = stan_draws(model, starts=points, metric=metric, seed=seed, **lengths)
    ess = diagnose(model.variables, align(model, run.values)).ess_bulk.min()
    sampling = run.cpu_seconds * (1 - run.warm_up_share)
    extra = max(ESS / ess - 1, 0)
    return ess * (1 + extra) / (run.cpu_seconds + extra * sampling)


def rows(data: Path, jobs: Sequence[str], engines: Sequence[str], first_seed: int) -> Iterator[str]:
    """The lines of a Markdown table, each as soon as it is measured."""
    yield "| job | `tuned.stan` |" + "".join(f" {engine} | ratio |" for engine in engines)
    yield "|" + " --- | --- |" * (1 + len(engines))
    seeds = range(first_seed, first_seed + SEEDS)
    for job in jobs:
        model = named_model(job, data)
        stan, metric = max(
            (np.median([stan_rate(model, metric, seed) for seed in seeds]), metric)
            for metric in ("diag_e", "dense_e")
        )
        ours = (np.median([engine_rate(model, e, seed) for seed in seeds]) for e in engines)
        cells = " | ".join(f"{rate:,.0f} | {rate / stan:.1f}" for rate in ours)
        yield f"| {job} | {stan:,.0f} ({metric}) | {cells} |"
