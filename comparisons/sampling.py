"""`sample`: run an engine until its aligned draws have converged."""

import math
import secrets
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from numba.core.event import install_timer
from threadpoolctl import threadpool_limits

from ltabayes.comparisons.alignment import align
from ltabayes.comparisons.convergence import (
    LEAST_ESS,
    ConvergenceWarning,
    Diagnostics,
    diagnose,
    is_stuck,
    judge,
)
from ltabayes.comparisons.engines import Init, Settings, start_chains
from ltabayes.comparisons.inference_data import SMALL_LOG_LIKELIHOOD, build_fit, with_log_likelihood
from ltabayes.comparisons.progress import progress_bar
from ltabayes.data.errors import InputError
from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.exact.trellis import build_trellis
from ltabayes.spec.draws import Chains, Draws, join_draws
from ltabayes.spec.model import LTA
from ltabayes.spec.options import whole_number

DEFAULT_ESS = 1_000
BUDGET_PER_ESS = {"gibbs": 50, "plain": 400, "pymc": 10}
"""The default budget in draws per chain, for each effective draw that is asked for."""
MOST_NUMBERS = 50_000_000
"""Draws are thinned so that the posterior never holds more numbers than this."""


def sample(
    model: LTA,
    engine: str = "gibbs",
    *,
    chains: int = 4,
    cores: int | None = None,
    draws: int | None = None,
    ess: int | None = None,
    budget: int | None = None,
    tune: int | None = None,
    init: Init = "search",
    metropolis: bool = True,
    backend: str | None = None,
    aligned: bool = True,
    log_likelihood: bool | None = None,
    seed: int | None = None,
    progressbar: bool | Callable[[int, int], None] = True,
) -> xr.DataTree:
    """Draw from a model's posterior.

    Parameters
    ----------
    model : LTA
    engine : "gibbs" or "pymc"
        Forward-filter backward-sample Gibbs, or NUTS on the marginalised PyMC model.
    chains, cores : int
        The draws do not depend on `cores`, which by default is all that there are.
    draws : int, optional
        Take exactly this many draws per chain. Without it, sampling goes on until every
        parameter has R-hat < 1.01 and a bulk and tail effective sample size of `ess`.
    ess : int
        1,000 by default.
    budget : int
        Give up after this many draws per chain: by default 50 times `ess` for Gibbs, 400 times
        for plain FFBS and 10 times for PyMC.
    tune : int, optional
        Warm-up iterations per chain.
    init : "search", "prior", a mapping of variables, or a list with one for each chain
        By default chains start dispersed around the best mode of an EM search, and in its rivals.
    metropolis : bool
        False gives plain FFBS Gibbs, without the marginal Metropolis steps.
    backend : "numba" or "jax", optional
        What compiles the PyMC model; by default whichever should finish first.
    aligned : bool
        False keeps the labels as the chains had them, to show label switching.
    log_likelihood : bool, optional
        Whether to store a term for each person and draw; by default, only if that is small.
    seed : int, optional
        Without one, a seed is drawn and recorded in the fit.
    progressbar : bool, or a function of the draws per chain done and planned

    Returns
    -------
    xarray.DataTree
        InferenceData that carries its model and data. ``fit.attrs["status"]`` is "converged",
        "not converged", "rival modes" or "interrupted" (Ctrl-C keeps the draws so far). Any but
        the first also raises a `ConvergenceWarning`, whose text stays in ``fit.attrs["warning"]``.
    """
    if not isinstance(model, LTA):
        raise InputError(f"sample takes an LTA, not a {type(model).__name__}.")
    settings = Settings(
        engine=engine,
        chains=chains,
        cores=cores,
        tune=tune,
        init=init,
        metropolis=metropolis,
        backend=backend,
    )
    goal = _goal(settings, model, draws, ess, budget)
    seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, 0, 2**63 - 1)

    # BLAS threads would fight the chains for cores, and make sums depend on their number.
    with progress_bar(progressbar is True) as bar, threadpool_limits(1, user_api="blas"):
        task = bar.add_task(f"{engine}: starting", total=None)

        def show(done: int, planned: int) -> None:
            if callable(progressbar):
                progressbar(done, planned)
            stage = "sampling" if done else "warming up"
            bar.update(task, description=f"{engine}: {stage}", completed=done, total=planned)

        started, compiling = time.perf_counter(), [0.0]
        trellis = build_trellis(model)
        with install_timer("numba:compiler_lock", compiling.append):
            running, modes = start_chains(trellis, settings, seed, goal.budget)
        with closing(running):
            run = _run(running, model, goal, show)
        values = align(model, run.raw.values) if run.aligned is None else run.aligned
        attrs: dict[str, Any] = {"engine": engine, "seed": seed, "iterations": run.iterations}
        stats = run.raw.stats
        if run.raw.interrupted:
            note = f"Interrupted after {run.iterations:,} draws per chain."
            attrs |= {"status": "interrupted", "warning": note}
        else:
            diagnostics = run.diagnostics or diagnose(model, values)
            attrs |= judge(trellis, modes, values, diagnostics, goal.ess)
            if attrs["status"] == "not converged" and not goal.fixed:
                attrs["warning"] += f" Sampling stopped {run.reason}."
            if "total_log_likelihood" not in stats:
                stats = stats | {"total_log_likelihood": total_log_likelihood(trellis, values)}
        compile_seconds = max(sum(compiling), running.compile_seconds)
        attrs["seconds"] = max(time.perf_counter() - started - compile_seconds, 1e-3)
        attrs["compile_seconds"] = compile_seconds

    fit = build_fit(model, values if aligned else run.raw.values, stats, attrs)
    if log_likelihood is None:
        small = chains * len(run.raw) * model.panel.n_people <= SMALL_LOG_LIKELIHOOD
        log_likelihood = small and not run.raw.interrupted
    if attrs["warning"]:
        warnings.warn(f"{engine}: {attrs['warning']}", ConvergenceWarning, stacklevel=2)
    return with_log_likelihood(fit) if log_likelihood else fit


@dataclass(frozen=True)
class _Goal:
    """When to stop, in draws per chain: at `budget` if `fixed`, else at `ess` if that is sooner."""

    ess: int
    budget: int
    fixed: bool
    chains: int
    most_kept: int


def _goal(
    settings: Settings, model: LTA, draws: int | None, ess: int | None, budget: int | None
) -> _Goal:
    size = settings.chains * sum(math.prod(v.shape) for v in model.variables.values())
    if draws is not None:
        if ess is not None or budget is not None:
            raise InputError("Give either draws, or ess and budget, but not both.")
        draws = whole_number("draws", draws, most=20 * MOST_NUMBERS // size)
        return _Goal(LEAST_ESS, draws, True, settings.chains, draws)
    ess = DEFAULT_ESS if ess is None else whole_number("ess", ess)
    if budget is None:
        budget = (
            max(ess, LEAST_ESS)
            * BUDGET_PER_ESS[settings.engine if settings.metropolis else "plain"]
        )
    most_kept = max(min(max(10 * ess, 10_000), MOST_NUMBERS // size), 4 * ess // settings.chains)
    return _Goal(ess, whole_number("budget", budget), False, settings.chains, most_kept)


@dataclass(frozen=True, eq=False)
class _Run:
    """The kept draws; their alignment and diagnostics, where those are up to date."""

    raw: Draws
    iterations: int
    aligned: dict[str, np.ndarray] | None = None
    diagnostics: Diagnostics | None = None
    reason: str = ""


def _run(chains: Chains, model: LTA, goal: _Goal, show: Callable[[int, int], None]) -> _Run:
    """Draw, check, and plan the next check from the draws alone, so that a seed fixes the result."""
    first_check = max(math.ceil(1.6 * goal.ess / goal.chains), 200)
    planned = goal.budget if goal.fixed else min(first_check, goal.budget)
    run, thin = None, 1
    try:
        while True:
            while run is None or run.iterations < planned:
                done = run.iterations if run else 0
                new = chains.advance(
                    min(planned - done, goal.most_kept),
                    lambda n, done=done, end=planned: show(done + n // goal.chains, end),  # type: ignore[misc]
                )
                kept = join_draws(
                    [*([run.raw] if run else []), new.take(slice(-done % thin, None, thin))]
                )
                if len(kept) > goal.most_kept:
                    kept, thin = kept.take(slice(None, None, 2)), 2 * thin
                run = _Run(kept, done + len(new))
                if new.interrupted:
                    raise KeyboardInterrupt
            aligned = align(model, run.raw.values)
            found = diagnose(model, aligned)
            run = replace(run, aligned=aligned, diagnostics=found)
            if not found.shortfall(goal.ess) or planned >= goal.budget:
                return replace(run, reason=f"at its budget of {goal.budget:,} draws per chain")
            if is_stuck(model, aligned, found):
                return replace(run, reason="early, as the chains had settled in different places")
            growth = np.clip(1.1 * goal.ess / max(found.least_ess, 1), 1.2, 4)
            planned = min(
                math.ceil(planned * max(growth, 1.5 * (found.worst_rhat >= 1.01))), goal.budget
            )
    except KeyboardInterrupt:
        if run is None or not len(run.raw):
            raise
        return replace(run, raw=replace(run.raw, interrupted=True))
