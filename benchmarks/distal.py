"""Bias and coverage of `distal`, by simulation: ``python -m benchmarks.distal [--panels N]``.

Each panel has three states, two waves and six binary items, whose sharpness sets the entropy. It is
fitted once by each engine, and every outcome is read off those fits. ``--time FOLDER`` prints CPU
seconds instead, on ELS and on 100,000 simulated people.
"""

import argparse
import time
import timeit
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import entr, ndtr

import ltabayes as lta
from ltabayes.data.panel import Covariate
from ltabayes.data.survey import Survey
from ltabayes.results.distal.analysis import analyse
from ltabayes.results.tables.decoded import state_probabilities
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import take_draws

PI = np.array([0.4, 0.35, 0.25])
TAU = np.array([[0.6, 0.25, 0.15], [0.2, 0.6, 0.2], [0.15, 0.25, 0.6]])
AGREES = np.array([[0] * 6, [1, 1, 1, 0, 0, 0], [1] * 6])
MEANS, SHARES = np.array([0, 0.5, 1]), np.array([0.2, 0.35, 0.5])
"""By the last state. The effect is the step from one state to the next, and the sd within is 1."""
CASES: dict[str, tuple[dict[str, Any], np.ndarray]] = {  # the arguments, and the truth
    **{name: ({"outcome": name}, MEANS) for name in ("normal", "skewed", "bimodal")},
    "binary": ({"outcome": "binary"}, SHARES),
    "earlier wave": ({"outcome": "normal", "wave": 1}, TAU @ MEANS),
    "move": ({"outcome": "normal", "move": "1 to 2"}, np.tile(MEANS, 3)),
    "adjusted": ({"outcome": "confounded", "adjust": ["z"]}, MEANS + PI @ TAU @ MEANS),
    "missing by answers": ({"outcome": "by_answers"}, MEANS),
    "missing by state": ({"outcome": "by_state"}, MEANS),
    "no effect": ({"outcome": "noise"}, 0 * MEANS),
    "two-step, normal": ({"outcome": "normal", "method": "two_step"}, MEANS),
    "two-step, skewed": ({"outcome": "skewed", "method": "two_step"}, MEANS),
    "two-step, binary": ({"outcome": "binary", "method": "two_step"}, SHARES),
}
STRATA, CLUSTERS = 15, 4
"""Of the survey. Its clusters differ in the outcome, and its weights depend on the outcome."""


def truth(sharpness: float) -> dict[str, np.ndarray]:
    yes = np.where(AGREES, sharpness, 1 - sharpness)
    return {"pi": PI, "tau": TAU, "delta": np.dstack([1 - yes, yes])}


def sharpness_for(entropy: float) -> float:
    """The probability of a state's typical answer that gives this relative entropy."""

    def gap(sharpness: float) -> float:
        values = truth(sharpness)
        model = lta.LTA(lta.simulate(**values, people=50_000, waves=2, seed=0)[0], 3)
        p = state_probabilities(model, take_draws(check_values(model, values), None))
        mean = entr(p).sum(axis=2).mean()
        return 1 - mean / np.log(3) - entropy

    return brentq(gap, 0.6, 0.99, xtol=1e-3)


def simulated(sharpness: float, people: int, seed: int, survey: bool = False) -> lta.Panel:
    """A panel with every outcome of `CASES`."""
    rng, drawn = np.random.default_rng(seed), people * (2 if survey else 1)
    panel, states = lta.simulate(**truth(sharpness), people=drawn, waves=2, seed=rng)
    last, cluster = states[:, 1], np.arange(drawn) % (STRATA * CLUSTERS)
    mean, noise = MEANS[last], rng.normal(size=(7, drawn))
    if survey:
        shared = rng.normal(size=(7, STRATA * CLUSTERS))[:, cluster]
        noise = 0.9**0.5 * noise + 0.1**0.5 * shared
    z, lognormal = mean + rng.normal(size=drawn), np.exp(0.8 * noise[1] - 0.32)
    outcomes = {
        "normal": mean + noise[0],
        "skewed": mean + (lognormal - 1) / np.sqrt(np.expm1(0.64)),
        "bimodal": mean + 0.95 * np.sign(noise[2]) + 0.31 * rng.normal(size=drawn),
        "binary": 1.0 * (ndtr(noise[3]) < SHARES[last]),
        "confounded": mean + z + noise[4],
        "noise": noise[5],
    }
    for name, kept in {
        "by_answers": np.where(panel.answers[:, 1, 0], 0.9, 0.5),
        "by_state": np.array([0.5, 0.7, 0.9])[last],
    }.items():
        outcomes[name] = np.where(rng.random(drawn) < kept, mean + noise[6], np.nan)
    panel = replace(
        panel,
        outcomes=tuple(Covariate(n, np.tile(y[:, None], 2)) for n, y in outcomes.items()),
        covariates=(Covariate("z", np.tile(z[:, None], 2)),),
    )
    if not survey:
        return panel
    chance = 0.2 + 0.1 * (noise[:4] > 0).sum(axis=0) + 0.1 * last
    design = Survey(
        weight=1 / chance,
        stratum=cluster // CLUSTERS,
        cluster=cluster,
        sizes=(CLUSTERS,) * STRATA,
        columns={role: role for role in ("weights", "strata", "clusters")},
    )
    return replace(panel, survey=design).take(rng.random(drawn) < chance)


def records(panel: lta.Panel, cases: Iterable[str], seed: int) -> Iterator[dict[str, Any]]:
    """How each mean, and each difference, stands to the truth."""
    model = lta.LTA(panel, 3)
    fits: dict[str, Any] = {
        "posterior": lta.sample(
            model, ess=400, cores=1, seed=seed, log_likelihood=False, progressbar=False
        ),
        "maximum": lta.maximum_likelihood(model, starts=10, seed=seed),
    }
    for case in cases:
        arguments, means = CASES[case]
        first, second = np.triu_indices(len(means), 1)
        effect = np.diff(SHARES if arguments["outcome"] == "binary" else MEANS)[0]
        for engine in ["maximum"] if "method" in arguments else fits:
            found = analyse(fits[engine], **arguments, seed=seed)
            for of, table, true in [
                ("means", found.means(), means),
                ("differences", found.differences(), means[second] - means[first]),
            ]:
                for entry, (row, value) in enumerate(zip(table.itertuples(), true, strict=True)):
                    yield {
                        **{"case": case, "engine": engine, "of": of, "entry": entry, "seed": seed},
                        "error": (row.mean - value) / effect,
                        "covers": np.nan if np.isnan(row.mean) else row.lower <= value <= row.upper,
                        "rejects": table.attrs["test"]["p_value"] < 0.05,
                    }


def study(
    entropy: float, panels: int, people: int, cases: Iterable[str] = CASES, survey: bool = False
) -> pd.DataFrame:
    """By case and engine: the worst bias of a mean or difference, in effects, and coverage.

    `se` is the Monte Carlo error of the column before it. `least` and `most` are the coverage of
    single means and differences, and `given` is the share of those that got a number.
    """
    sharpness, rows = sharpness_for(entropy), []
    with warnings.catch_warnings(action="ignore"):
        for seed in range(panels):
            rows += records(simulated(sharpness, people, seed, survey), cases, seed)

    def summary(own: pd.DataFrame) -> pd.Series:
        entries = own.groupby(["of", "entry"])
        often = entries["error"].count() >= panels / 2
        errors = entries["error"].agg(["mean", "sem"])[often | ~often.any()]
        worst = errors.iloc[errors["mean"].abs().fillna(0).argmax()]
        by_panel, each = own.groupby("seed")["covers"].mean(), entries["covers"].mean()[often]
        return pd.Series(
            {
                **{"bias": worst["mean"], "bias_se": worst["sem"]},
                **{"coverage": own["covers"].mean(), "coverage_se": by_panel.sem()},
                **{"least": each.min(), "most": each.max(), "given": own["error"].notna().mean()},
                "rejects": own["rejects"].mean(),
            }
        )

    found = pd.DataFrame(rows).astype({"covers": float})
    return found.groupby(["case", "engine"], sort=False).apply(summary)


def seconds(folder: Path) -> pd.DataFrame:
    """CPU seconds of each engine's fit, and of `distal` on it, as medians of five runs."""
    frame = pd.read_csv(folder / "els.csv")
    frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    columns = zip(["bys89a", "bys89b", "bys89l", "bys89r", "bys89u"], "abcde", strict=True)
    els = {"items": {j: [c, f"f1s18{j}"] for c, j in columns}, "outcomes": {"normal": "y"}}
    design = {"weights": "f3bytscwt", "strata": "strat_id", "clusters": "psu"}
    panels = {
        "ELS": lta.read_panel(frame, **els),
        "ELS with its design": lta.read_panel(frame, **els, **design),
        "100,000 people": simulated(0.8, 100_000, 0),
    }

    def timed(function: Any, *arguments: Any, **options: Any) -> tuple[Any, float]:
        call = partial(function, *arguments, **options)
        return call(), np.median(timeit.repeat(call, timer=time.process_time, repeat=5, number=1))

    def first_fit(function: Any, panel: lta.Panel, **options: Any) -> Any:
        return function(lta.LTA(replace(panel), 3), seed=1, **options)  # with nothing cached

    rows = {}
    for name, panel in panels.items():
        for function, options in {
            lta.sample: {"cores": 1, "progressbar": False},
            lta.maximum_likelihood: {},
        }.items():
            fit, spent = timed(first_fit, function, panel, **options)
            asked = {"by state": {}, "by move": {"move": "1 to 2"}}
            asked |= {"two-step": {"method": "two_step"}} if not options else {}
            rows[name, function.__name__] = {"fit": spent} | {
                label: timed(lta.distal, fit, "normal", **own)[1] for label, own in asked.items()
            }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.distal", description=__doc__)
    parser.add_argument("--panels", type=int, default=250)
    parser.add_argument("--people", type=int, default=1_500)
    parser.add_argument("--entropies", type=float, nargs="+", default=[0.5, 0.7, 0.9])
    parser.add_argument("--survey", action="store_true", help="weights, strata and clusters")
    parser.add_argument("--time", type=Path, metavar="FOLDER", help="the folder of real panels")
    args = parser.parse_args()
    if args.time:
        print(seconds(args.time).round(3).to_string())
        return
    cases = ["normal", "skewed", "bimodal", "binary", "no effect"] if args.survey else list(CASES)
    for entropy in args.entropies:
        table = study(entropy, args.panels, args.people, cases, args.survey)
        print(f"Entropy {entropy}", table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
