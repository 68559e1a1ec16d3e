"""Time and peak memory as people, items and waves grow."""

import sys
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.panels import many_items
from benchmarks.versions import fits, released_python
from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Likelihood
from ltabayes.gibbs.sweep import Sweep
from ltabayes.optimize.search import random_start

SHAPES = (
    *((10_000, waves, items) for items in (10, 30) for waves in (5, 50)),
    *((10_000, 5, items) for items in (100, 300)),
    (100_000, 5, 10),
)
"""People, waves and items. With 10 items, many people share their first and last waves' answers."""
LIMIT = 2_000


def per_pass(people: int, waves: int, items: int) -> list[float]:
    """CPU milliseconds for a gradient and for an FFBS pass, in all four chains."""
    model, rng = many_items(people, waves, items), np.random.default_rng(1)
    sweep = Sweep(Likelihood(model), rng, marginal=True)
    sweep.start(np.tile(sweep.likelihood.layout.pack(random_start(model, rng)), (LANES, 1)))
    return [
        1000 * min(timeit.repeat(program, timer=time.process_time, repeat=5, number=1))
        for program in (sweep.density, sweep.ffbs)
    ]


def rows(data: Path, seed: int) -> Iterator[str]:
    """The lines of two Markdown tables, each as soon as it is measured."""
    yield "| people | waves | items | gradient, ms | FFBS pass, ms |"
    yield "| --- | --- | --- | --- | --- |"
    for shape in SHAPES:
        yield "| {:,} | {} | {} | {:.3g} | {:.3g} |".format(*shape, *per_pass(*shape))
    yield "\n| fit | people | CPU seconds | peak GB |"
    yield "| --- | --- | --- | --- |"
    for version, python, people, seeds in [
        ("the release", released_python(), 100_000, 3),
        ("ltabayes", sys.executable, 100_000, 3),
        ("ltabayes", sys.executable, 1_000_000, 1),
    ]:
        job = [f"simulated_{people}"]
        runs = [run for n in range(seeds) for run in fits(python, job, data, LIMIT, seed=seed + n)]
        fit = sorted(runs, key=lambda run: run["seconds"])[seeds // 2]
        seconds = f"{fit['seconds']:.1f}, {fit['status']}"
        yield f"| {version} | {people:,} | {seconds} | {fit['gigabytes']:.2f} |"
