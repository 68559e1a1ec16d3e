"""`calibrate`: simulation-based calibration of a sampler (Talts et al. 2018).

Draw parameters from the prior, a panel from them, and then draws from the sampler. If the sampler
is right, the true parameters are just one more posterior draw, so their rank is uniform.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ltabayes.comparisons.diagnostics import ess_of_bulk
from ltabayes.comparisons.inference_data import pooled
from ltabayes.comparisons.outside_draws import Source, gather
from ltabayes.data.errors import InputError
from ltabayes.progress import progress_bar
from ltabayes.sampling.engines import Settings, start_chains
from ltabayes.sampling.invariants import invariants
from ltabayes.sampling.tasks import each
from ltabayes.sampling.uniformity import ENOUGH_ESS, Calibration, judge_ranks
from ltabayes.spec.arguments import check_probability, settle_seed, whole_number
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.simulation import draw_prior, replicate
from ltabayes.spec.variables import Values, take_draws

type Sampler = Callable[[LTA, int], Source]

LEAST_REPLICATES = 20
CHAINS = 2
STRETCHES = (100, 100, 200, 400, 800, 1_600)
"""An engine's chains grow by these many draws, until every test quantity has enough ESS."""
KEPT = (4, 99)
"""The fewest and the most draws that the truth is ranked among."""


def calibrate(
    model: LTA,
    sampler: str | Sampler = "gibbs",
    *,
    replicates: int = 200,
    people: int = 30,
    alpha: float = 0.01,
    backend: str | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
    progressbar: bool = True,
) -> Calibration:
    """Test a sampler on many small panels simulated from a model's prior.

    Parameters
    ----------
    model : LTA
        Its panel lends the waves, items, covariates and missing answers, but not the answers.
    sampler : "gibbs", "pymc" or a function
        ``sampler(model, seed)`` fits the model that it is given, and returns anything that
        `from_draws` takes, such as a dict of arrays (chain, draw, ...). Labels need no aligning.
    replicates : int
        How many panels to simulate and fit. None is dropped, however badly its chains mix.
    people : int
        The size of each panel. Small ones fit quickly, and let the prior show.
    alpha : float
        The most that the chance of failing may be for a correct sampler that mixes.
    backend : "numba" or "jax", optional
        What compiles the PyMC model.
    executor : concurrent.futures.Executor, optional
        Runs the replicates, such as ``client.get_executor()`` of a Dask cluster. The result does
        not depend on it.
    seed : int, optional
        Without one, a seed is drawn and recorded in the result.
    progressbar : bool

    Returns
    -------
    Calibration

    Examples
    --------
    >>> calibrate(model, "gibbs", seed=1).passed
    True
    """
    check_model("calibrate", model)
    model.panel.needs_simple_sample("Calibration", "Read the panel without its design.")
    check_probability("alpha", alpha)
    replicates = whole_number("replicates", replicates, LEAST_REPLICATES, 1_000_000)
    people = whole_number("people", people, most=100_000)
    seed = settle_seed(seed)
    if callable(sampler) and backend is not None:
        raise InputError("backend is for the pymc engine, not for a function.")
    method = (
        sampler
        if callable(sampler)
        else Settings(engine=sampler, chains=CHAINS, cores=1, backend=backend)
    )

    task = partial(_run_replicate, _small_model(model, people, seed), method, seed)
    with (
        progress_bar(progressbar) as bar,
        threadpool_limits(1, user_api="blas"),
        closing(each(task, range(replicates), executor)) as results,
    ):
        ranks, ess = zip(*bar.track(results, replicates, description="calibrating"), strict=True)
    return judge_ranks(pd.DataFrame(ranks).rename_axis("replicate"), np.array(ess), alpha, seed)


def _small_model(model: LTA, people: int, seed: int) -> LTA:
    """The same priors and centring, for people picked at random from the panel."""
    rows = model.panel.person_rows
    rows = np.random.default_rng(seed).choice(rows, people, replace=people > len(rows))
    panel = model.panel.take(rows, np.ones_like(rows))
    return model.with_panel(replace(panel, ids=np.arange(1, people + 1)))


def _run_replicate(
    small: LTA, method: Settings | Sampler, seed: int, number: int
) -> tuple[dict[str, float], float]:
    """The truth's rank for each test quantity, from 0 to 1, and the least ESS."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    truth = draw_prior(small, rng)
    model = small.with_answers(replicate(small.near(truth), truth, rng)[0])
    at_truth = invariants(model, take_draws(truth, None))
    sampler_seed = int(rng.integers(2**31))
    try:
        if isinstance(method, Settings):
            draws = _run_engine(model, method, sampler_seed)
        else:
            given = method(model, sampler_seed)
            draws = _quantities(model, gather(model, given, None, {})[0])
    except Exception as error:
        error.add_note(f"This was replicate {number} of calibrate(..., seed={seed}).")
        raise

    ess, flat = _least_ess(draws), draws.reshape(len(draws), -1)
    count = min(int(np.clip(ess, *KEPT)), flat.shape[1])
    kept = flat[:, ((np.arange(count) + 0.5) * flat.shape[1] / count).astype(int)]
    true = np.array(list(at_truth.values()))
    below, tied = (kept < true).sum(axis=1), (kept == true).sum(axis=1)
    # Spreading a rank over its own interval makes it uniform, however many draws are kept.
    ranks = (below + rng.random(len(true)) * (tied + 1)) / (count + 1)
    return dict(zip(at_truth, ranks, strict=True)), ess


def _run_engine(model: LTA, settings: Settings, seed: int) -> np.ndarray:
    parts = []
    with closing(start_chains(model, settings, seed, sum(STRETCHES))[0]) as chains:
        for length in STRETCHES:
            new = chains.advance(length, lambda _: None)
            if new.interrupted:
                raise KeyboardInterrupt
            parts.append(_quantities(model, new.values))
            if _least_ess(draws := np.concatenate(parts, axis=2)) >= 2 * ENOUGH_ESS:
                break
    return draws


def _quantities(model: LTA, values: Values) -> np.ndarray:
    """The test quantities, (quantity, chain, draw)."""
    found = invariants(model, pooled(values))
    return np.array(list(found.values())).reshape(-1, *values["pi"].shape[:2])


def _least_ess(draws: np.ndarray) -> float:
    if draws.shape[2] < 4:
        return float(draws.shape[1])
    return float(np.nan_to_num(ess_of_bulk(draws)).min())
