"""Default Gibbs fits of the real jobs: beside the release's, and from seed to seed."""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import ltabayes as lta
from benchmarks.panels import named_model
from benchmarks.versions import fits, released_python
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import pooled, values_of
from ltabayes.spec.labels import follow
from ltabayes.spec.variables import free_values

RELEASE_LIMIT, OUR_LIMIT = 300, 1_000
"""CPU seconds after which a fit is stopped, and judged by its draws so far."""


def rows(data: Path, jobs: Sequence[str], seed: int) -> Iterator[str]:
    """The lines of a Markdown table, each as soon as it is measured."""

    def cells(fit: dict[str, Any]) -> str:
        status = "" if fit["status"] == "converged" else f", {fit['status']}"
        return f"{fit['seconds']:.3g}{status} | {_rate(fit['ess'] / fit['seconds'])}"

    yield "| job | CPU seconds | ESS per second | the release's | ESS per second | ratio |"
    yield "| --- | --- | --- | --- | --- | --- |"
    finished = np.zeros(2)
    own = list(fits(sys.executable, jobs, data, OUR_LIMIT, seed=seed))
    released = fits(released_python(), jobs, data, RELEASE_LIMIT, seed=seed)
    for job, ours, theirs in zip(jobs, own, released, strict=True):
        if theirs["status"] in ("converged", "rival modes"):
            finished += ours["seconds"], theirs["seconds"]
        rates = [fit["ess"] / fit["seconds"] for fit in (ours, theirs)]
        ratio = f"{rates[0] / rates[1]:.3g}" if rates[1] else ""
        yield f"| {job} | {cells(ours)} | {cells(theirs)} | {ratio} |"
    yield f"| all that the release finishes | {finished[0]:.3g} | | {finished[1]:.3g} | | |"


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def seed_rows(data: Path, jobs: Sequence[str], seeds: int) -> Iterator[str]:
    """Each seed's status, and the furthest that any posterior mean lies from all seeds' median.

    That distance is in Monte Carlo errors. The largest of 1,000 normal ones is about 3.5.
    Seconds and the ESS per second are medians.
    """
    yield "| job | statuses | means compared | furthest | CPU seconds | most | ESS per second |"
    yield "| --- | --- | --- | --- | --- | --- | --- |"
    for job in jobs:
        model, statuses, means, errors, leader = named_model(job, data), Counter[str](), [], [], {}
        seconds, rates = [], []
        for seed in range(1, seeds + 1):
            before = time.process_time()
            with warnings.catch_warnings(action="ignore", category=lta.ConvergenceWarning):
                fit = lta.sample(model, seed=seed, log_likelihood=False, progressbar=False)
            seconds.append(time.process_time() - before - fit.attrs["compile_seconds"])
            statuses[fit.attrs["status"]] += 1
            leader = leader or pooled(values_of(fit, model))
            draws = free_values(
                model.variables, follow(model, pooled(values_of(fit, model)), leader)
            )
            found = diagnose(model.variables, values_of(fit, model))
            rates.append(found.ess_bulk.min() / seconds[-1])
            means.append(draws.mean(axis=0))
            errors.append(draws.std(axis=0) / np.sqrt(found.least_ess))
        furthest = (abs(means - np.median(means, axis=0)) / np.mean(errors, axis=0)).max()
        counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
        speed = f"{np.median(seconds):.3g} | {max(seconds):.3g} | {np.median(rates):,.0f}"
        yield f"| {job} | {counts} | {np.size(means):,} | {furthest:.1f} | {speed} |"
