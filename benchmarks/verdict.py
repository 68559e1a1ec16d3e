"""How often `compare` is right on the marijuana panel, with default settings throughout.

    python -m benchmarks.verdict --data FOLDER

Prints its false alarms over pairs of correct runs, its power against a small fault in any one
parameter, and its verdict on draws from Stan (which needs CmdStan).
"""

import argparse
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import brentq
from scipy.special import expit, logit

import ltabayes as lta
from benchmarks.panels import named_model
from ltabayes.comparisons.inference_data import values_of
from ltabayes.spec.variables import free_labels

SHIFT = 0.3
WIDENING = 1.25
ALPHA = 0.01


def run(model: lta.LTA, engine: str, seed: int) -> xr.DataTree:
    return lta.sample(model, engine, seed=seed, log_likelihood=False, progressbar=False)


def false_alarms(model: lta.LTA, other: str, pairs: int, first_seed: int) -> None:
    """Compare Gibbs with the `other` engine. No run is used twice."""
    verdicts: Counter[str] = Counter()
    unseen = []
    for seed in range(first_seed, first_seed + 2 * pairs, 2):
        result = lta.compare({"a": run(model, "gibbs", seed), "b": run(model, other, seed + 1)})
        verdicts[result.verdict] += 1
        unseen.append(result.unseen)
    counts = ", ".join(f"{verdicts[v]} {v}" for v in ("agree", "disagree", "inconclusive"))
    print(f"gibbs against {other}, {pairs} pairs: {counts}; median unseen {np.median(unseen):.2f}")


def distorted(draws: np.ndarray, shift: float, widening: float) -> np.ndarray:
    """Draws of a probability, moved and stretched on the logit scale so that they stay valid.

    The mean moves by `shift` standard deviations, and the standard deviation is multiplied by
    `widening`; or, if that is 1, it is left to follow.
    """
    logits, mean = logit(draws), draws.mean() + shift * draws.std()

    def stretched(factor: float) -> np.ndarray:
        offset = brentq(lambda offset: expit(factor * logits + offset).mean() - mean, -50, 50)
        return expit(factor * logits + offset)

    if widening == 1:
        return stretched(1)
    return stretched(brentq(lambda factor: stretched(factor).std() - widening * draws.std(), 1, 4))


def with_fault(
    fit: xr.DataTree, model: lta.LTA, name: str, index: np.ndarray, shift: float, widening: float
) -> xr.DataTree:
    """The fit with one probability distorted. The rest of its simplex keeps its proportions."""
    array = values_of(fit, model)[name].copy()
    row, entry = array[:, :, *index[:-1]], index[-1]
    part = next(part for part in model.variables[name].parts if part.start <= entry < part.stop)
    new = distorted(row[..., entry], shift, widening)
    row[..., part] *= ((1 - new) / (1 - row[..., entry]))[..., None]
    row[..., entry] = new
    faulty = fit.copy()
    faulty["posterior"][name] = fit["posterior"][name].copy(data=array)
    return faulty


def power_trials(model: lta.LTA, first_seed: int, pair: int) -> list[dict[str, object]]:
    """A fault is caught if the verdict is "disagree" and that very parameter fails a test."""
    entries = [(name, at) for name, v in model.variables.items() for at in np.argwhere(v.free)]
    first, second = (run(model, "gibbs", first_seed + 2 * pair + side) for side in (0, 1))
    faults = {
        f"shift of {SHIFT} sd": (SHIFT * (-1) ** pair, 1),
        f"spread {WIDENING - 1:.0%} too wide": (0, WIDENING),
    }
    rows = []
    for label, entry in zip(free_labels(model.variables), entries, strict=True):
        for fault, sizes in faults.items():
            result = lta.compare({"a": first, "b": with_fault(second, model, *entry, *sizes)})
            caught = result.verdict == "disagree" and result.table["p_value"][label] < ALPHA
            rows.append({"fault": fault, "parameter": label, "caught": caught})
    return rows


def power(model: lta.LTA, pairs: int, first_seed: int) -> None:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rows = list(chain(*pool.map(partial(power_trials, model, first_seed), range(pairs))))
    for fault, trials in pd.DataFrame(rows).groupby("fault"):
        counts = trials.groupby("parameter")["caught"].sum()
        print(
            f"{fault}: caught in {counts.sum()} of {len(trials)}; "
            f"least for {counts.idxmin()}, {counts.min()} of {pairs}"
        )


def against_stan(model: lta.LTA, seed: int) -> None:
    from benchmarks.stan import stan_draws  # only this part needs CmdStan

    stan = lta.from_draws(model, stan_draws(model, seed=seed).files)
    fits = {engine: run(model, engine, seed) for engine in ("gibbs", "pymc")}
    result = lta.compare({**fits, "stan": stan})
    print(f"gibbs, pymc and tuned.stan: {result.verdict}. {result.explanation}")


def main() -> None:
    parts = ["gibbs", "pymc", "power", "stan"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder with marijuana.csv")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--gibbs-pairs", type=int, default=160)
    parser.add_argument("--pymc-pairs", type=int, default=40)
    parser.add_argument("--power-pairs", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", lta.ConvergenceWarning)  # such runs count as inconclusive
    model = named_model("marijuana_3", options.data)
    if "gibbs" in options.only:
        false_alarms(model, "gibbs", options.gibbs_pairs, first_seed=100_000)
    if "pymc" in options.only:
        false_alarms(model, "pymc", options.pymc_pairs, first_seed=200_000)
    if "power" in options.only:
        power(model, options.power_pairs, first_seed=300_000)
    if "stan" in options.only:
        against_stan(model, seed=1)


if __name__ == "__main__":
    main()
