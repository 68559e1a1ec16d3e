"""`sample`: run an engine until its aligned draws have converged."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import xarray as xr
from numba.core.event import install_timer
from threadpoolctl import threadpool_limits

from ltabayes.comparisons.alignment import align
from ltabayes.comparisons.convergence import ConvergenceWarning, contradicted_order, judge
from ltabayes.comparisons.design_effects import corrected
from ltabayes.comparisons.inference_data import (
    NO_TERMS,
    SMALL_LOG_LIKELIHOOD,
    build_fit,
    pooled,
    with_log_likelihood,
)
from ltabayes.exact.likelihood import Likelihood, total_log_likelihood
from ltabayes.progress import progress_bar
from ltabayes.sampling.engines import Init, Settings, start_chains
from ltabayes.sampling.stopping import run_to_goal, set_goal
from ltabayes.spec.arguments import refuse, settle_seed
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.variables import Values

FEW_DRAWS = 100
"""NUTS crawls along an order that the data contradict, and no more draws would mend the fit."""
INTEGRAL_ERROR = 0.05
"""The most that a grid may move the log-likelihood at a draw. Past it, sampling starts again."""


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
        By default chains start dispersed around the best mode of a search, and in its rivals, and
        the Gibbs engine jumps between those. Chains that are given a start make no jumps.
    metropolis : bool
        False gives plain FFBS Gibbs, without the Hamiltonian move on the marginal posterior.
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
        "not converged", "rival modes", "order contradicted" or "interrupted" (Ctrl-C keeps the
        draws so far). Any but the first also raises a `ConvergenceWarning`, whose text stays in
        ``fit.attrs["warning"]``. With a survey's design, `posterior` is corrected for it, and
        the engine's own draws are in `pseudo_posterior`.
    """
    check_model("sample", model)
    settings = Settings(
        engine=engine,
        chains=chains,
        cores=cores,
        tune=tune,
        init=init,
        metropolis=metropolis,
        backend=backend,
    )
    goal = set_goal(settings, model, draws, ess, budget)
    seed = settle_seed(seed)
    if log_likelihood:
        model.panel.needs_simple_sample(*NO_TERMS)
    reason = "Correcting for a survey's design needs aligned draws. Leave aligned=False out."
    refuse({reason: model.panel.survey is not None and not aligned})

    # BLAS threads would fight the chains for cores, and make sums depend on their number.
    with progress_bar(progressbar is True) as bar, threadpool_limits(1, user_api="blas"):
        task = bar.add_task(f"{engine}: starting", total=None)

        def show(done: int, planned: int) -> None:
            if callable(progressbar):
                progressbar(done, planned)
            stage = "sampling" if done else "warming up"
            bar.update(task, description=f"{engine}: {stage}", completed=done, total=planned)

        started, compiling = time.perf_counter(), [0.0]
        while True:
            with install_timer("numba:compiler_lock", compiling.append):
                running, landscape = start_chains(model, settings, seed, goal.budget)
                with closing(running):
                    if engine == "pymc" and not goal.fixed and contradicted_order(landscape):
                        goal = replace(goal, budget=min(goal.budget, FEW_DRAWS))
                    run = run_to_goal(running, model, goal, show)
            likelihood = landscape.objective.likelihood
            if run.raw.interrupted or _is_accurate(likelihood, run.raw.values):
                break
            model = model.near(run.raw.values)
        values = align(model, run.raw.values) if run.aligned is None else run.aligned
        attrs: dict[str, Any] = {"engine": engine, "seed": seed, "iterations": run.iterations}
        note = f"Interrupted after {run.iterations:,} draws per chain."
        attrs |= {"status": "interrupted", "warning": note}
        stats = run.raw.stats
        with suppress(KeyboardInterrupt):  # even this late, Ctrl-C keeps the draws
            if run.diagnostics and not run.raw.interrupted:
                if "total_log_likelihood" not in stats:
                    total = likelihood.total(likelihood.layout.pack(values))
                    stats = stats | {"total_log_likelihood": total}
                attrs |= judge(landscape, values, stats, run.diagnostics, goal.ess)
        if attrs["status"] == "not converged" and run.reason and not goal.fixed:
            attrs["warning"] += f" Sampling stopped {run.reason}."
        compile_seconds = max(sum(compiling), running.compile_seconds)
        attrs["seconds"] = max(time.perf_counter() - started - compile_seconds, 1e-3)
        attrs["compile_seconds"] = compile_seconds

    fit = corrected(build_fit(model, values if aligned else run.raw.values, stats, attrs))
    if log_likelihood is None:
        small = chains * len(run.raw) * model.panel.n_people <= SMALL_LOG_LIKELIHOOD
        log_likelihood = small and attrs["status"] != "interrupted" and not model.panel.survey
    if attrs["warning"]:
        warnings.warn(f"{engine}: {attrs['warning']}", ConvergenceWarning, stacklevel=2)
    return with_log_likelihood(fit) if log_likelihood else fit


def _is_accurate(likelihood: Likelihood, draws: Values) -> bool:
    """Whether the grid of any integral was fine enough for where the chains went."""
    finer = likelihood.model.near(draws)
    if finer.n_components <= likelihood.model.n_components:
        return True
    some = pooled(draws, 40)
    error = likelihood.total(likelihood.layout.pack(some)) - total_log_likelihood(finer, some)
    return bool(abs(error).max() < INTEGRAL_ERROR)
