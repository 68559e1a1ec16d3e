"""The published fits of the collection: both engines, and maximum likelihood beside its peers.

    uv run --with stepmix python -m benchmarks.collection --data FOLDER

Times are CPU seconds on one core, without compiling.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM, PoissonHMM
from threadpoolctl import threadpool_limits

import ltabayes as lta
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import values_of
from tests.collection import BINARY, CASES, TIMED_CASES, published_model

SEEDS, PEER_STARTS = 3, 10
SAME_MAXIMUM = 0.02
GAINS = {"hmmlearn": 1e-3, "StepMix": 1e-4}
"""A peer's EM stops when a step gains less. These leave it at the `SAME_MAXIMUM`."""


def timed[T](function: Callable[[], T]) -> tuple[T, float]:
    """A result, and the CPU seconds that it took."""
    before = time.process_time()
    return function(), time.process_time() - before


def default_fit(model: lta.LTA, engine: str, seed: int, backend: str | None) -> tuple[str, float]:
    """Its statuses, and its median of the smallest bulk ESS per second. A token fit compiles."""
    options: dict[str, Any] = {"cores": 1, "log_likelihood": False, "progressbar": False}
    options |= {"backend": backend} if engine == "pymc" else {}
    lta.sample(model, engine, draws=10, tune=10, seed=seed, **options)
    statuses, rates = set(), []
    for own in range(seed, seed + SEEDS):
        fit, seconds = timed(partial(lta.sample, model, engine, seed=own, **options))
        statuses.add(fit.attrs["status"])
        rates.append(diagnose(model.variables, values_of(fit, model)).ess_bulk.min() / seconds)
    return ", ".join(sorted(statuses)), float(np.median(rates))


def engine_rows(data: Path, cases: Sequence[str], seed: int, backend: str | None) -> Iterator[str]:
    """The lines of a Markdown table, each as soon as it is measured."""
    yield "| case | Gibbs | ESS per second | PyMC | ESS per second | ratio |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for case in cases:
        model = published_model(case, data)
        fits = [default_fit(model, engine, seed, backend) for engine in ("gibbs", "pymc")]
        cells = " | ".join(f"{status} | {rate:,.0f}" for status, rate in fits)
        yield f"| `{case}` | {cells} | {fits[0][1] / fits[1][1]:.1f} |"


def by_hmmlearn(kind: Any, model: lta.LTA, **options: Any) -> Callable[[int], float]:
    """The maximum from a seed's start, for a panel with no gaps and with no priors."""
    y, lengths = np.vstack(model.panel.numbers), model.panel.lengths

    def fit(seed: int) -> float:
        peer = kind(
            model.states, n_iter=10_000, tol=GAINS["hmmlearn"], random_state=seed, **options
        )
        return float(peer.set_params(implementation="scaling").fit(y, lengths).score(y, lengths))

    return fit


def by_stepmix(model: lta.LTA) -> Callable[[int], float]:
    """The same, for one wave of binary items and a normal one."""
    from stepmix import StepMix

    binary, normal, people = (
        model.panel.answers[:, 0],
        model.panel.measures[:, 0],
        model.panel.n_people,
    )
    options = {
        "max_iter": 10_000,
        "abs_tol": GAINS["StepMix"] / people,
        "verbose": 0,
        "progress_bar": 0,
    }

    def fit(seed: int) -> float:
        kinds = {"measurement": "binary", "structural": "gaussian_diag"}
        peer = StepMix(model.states, random_state=seed, **kinds, **options)
        return float(peer.fit(binary, normal).score(binary, normal) * people)

    return fit


def peers(data: Path) -> Iterator[tuple[str, str, lta.LTA, Callable[[int], float]]]:
    """The models that another package fits too."""
    model = published_model("nlsy_correlated_2", data)
    peer = by_hmmlearn(GaussianHMM, model, covariance_type="tied", covars_prior=0)
    yield "`nlsy_correlated_2`", "hmmlearn", model, peer
    model = lta.LTA(
        published_model("epil_negative_binomial", data).panel, 2, count_family="poisson"
    )
    yield "`epil_poisson`", "hmmlearn", model, by_hmmlearn(PoissonHMM, model)
    items = BINARY[:5]
    complete = pd.read_csv(data / "lsay_math_distal.csv").dropna(subset=[*items, "mathirt"])
    model = lta.LTA(lta.read_panel(complete, items=items, continuous=["mathirt"]), 3)
    yield "`lsay_stepmix`", "StepMix", model, by_stepmix(model)


def peer_rows(data: Path, seed: int) -> Iterator[str]:
    """Each side's seconds for one start that reaches the maximum, and for `PEER_STARTS` starts.

    Ours include the standard errors, which the peers do not give.
    """
    yield "| case | maximum | peer | its one start | ours | ratio | its ten | ours | ratio |"
    yield "|" + " --- |" * 9
    for name, package, model, peer in peers(data):

        def ours(seed: int, starts: int | None = 1, model: lta.LTA = model) -> float:
            return lta.maximum_likelihood(model, starts=starts, seed=seed).log_likelihood

        best = ours(seed, None)  # which compiles
        runs = [
            np.transpose([timed(partial(fit, seed + n)) for n in range(PEER_STARTS)])
            for fit in (peer, ours, partial(ours, starts=PEER_STARTS))
        ]
        theirs, one, ten = (
            each.sum() / (abs(found - best) < SAME_MAXIMUM).sum() for found, each in runs
        )
        pairs = (theirs, one), (runs[0][1].sum(), ten)
        cells = " | ".join(f"{a:.3g} | {b:.3g} | {a / b:.1f}" for a, b in pairs)
        yield f"| {name} | {best:.2f} | {package} | {cells} |"


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.collection")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real panels")
    parser.add_argument("--only", choices=["engines", "peers"])
    parser.add_argument("--cases", nargs="+", choices=[*CASES, *TIMED_CASES], default=[*CASES])
    parser.add_argument("--backend", choices=["jax", "numba"])
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    tables = {
        "engines": engine_rows(args.data, args.cases, args.seed, args.backend),
        "peers": peer_rows(args.data, args.seed),
    }
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for part in [args.only] if args.only else tables:
            for line in tables[part]:
                print(line, flush=True)
            print()


if __name__ == "__main__":
    main()
