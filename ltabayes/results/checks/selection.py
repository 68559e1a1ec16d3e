"""One table to choose among models of the same people: how many states, and which constraints."""

import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import fields
from functools import partial
from inspect import signature
from itertools import groupby
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.comparisons.diagnostics import LEAST_ESS
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import FEWEST, MAX_STATES
from ltabayes.data.panel import Panel
from ltabayes.data.values import counted
from ltabayes.progress import progress_bar
from ltabayes.results.checks.criteria import COLUMNS, Plan, Row, assess
from ltabayes.results.checks.likelihood_ratio import (
    NO_BOOTSTRAP,
    REPLICATES,
    bootstrap_p,
    check_nested,
    check_replicates,
    ratio,
)
from ltabayes.results.checks.nesting import incomparable
from ltabayes.results.tables.common import Fit, described, finish, row_index
from ltabayes.results.tables.sharing import shown, withhold
from ltabayes.sampling.engines import ENGINES
from ltabayes.sampling.sample import sample
from ltabayes.sampling.tasks import each
from ltabayes.spec.arguments import one_of, refuse, settle_seed, whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.options import that_apply

ML = "ml"
DESCRIPTION = "Lower BIC and higher elpd_loo are better. dse is the standard error of elpd_diff."
ML_DESCRIPTION = (
    "Lower information criteria are better. Entropy is that of whole paths, as in Mplus."
)
INTERRUPTED = "Interrupted, so the table has only what was finished."
NO_LOO = "One person's series has no LOO, and its BIC counts waves."
SURVEYED = (
    "For the survey's design, each criterion's penalty is multiplied by the scaling correction. "
    "There is no LOO or marginal likelihood, as they need a simple sample."
)

SMALL_ELPD_GAP = 4
"""LOO cannot tell apart models that are this close, whatever the standard error."""


def select_states(
    panel: Panel,
    states: int | Iterable[int] = 6,
    *,
    each_wave: bool = False,
    bootstrap: bool | int = False,
    engine: str = "gibbs",
    sampling: Mapping[str, Any] | None = None,
    starts: int | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
    progressbar: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit the panel with each number of states, and compare the fits.

    Parameters
    ----------
    panel : Panel
    states : int, or the numbers to try
        6 tries 1 to 6.
    each_wave : bool
        Fit a latent class model to each wave alone, of the people who answered then.
    bootstrap : bool, or the number of replicates
        Add the bootstrap likelihood-ratio test of each row against the row before it, as
        `blrt_statistic` and `blrt_p`. True takes 99 replicates.
    engine, sampling, starts, executor, seed, progressbar
        As in `compare_models`.
    **options
        Further arguments of `LTA`. Those that mean nothing for one state or one wave are left out
        of those models.

    Returns
    -------
    DataFrame indexed by ([wave], states)
        The columns of `compare_models`. With `each_wave`, differences are within a wave. A note
        in `attrs` says if the best model is the largest tried.
    """
    if isinstance(states, Integral):
        states = range(1, whole_number("states", states, most=MAX_STATES) + 1)
    given = states if isinstance(states, Iterable) else [states]
    counts = sorted({whole_number("states", count, most=MAX_STATES) for count in given})
    if not counts:
        raise InputError("states lists no number of states to try.")
    _check_options("LTA", options, [f.name for f in fields(LTA) if f.init and f.kw_only])
    # Whoever the largest model leaves out must be missing from the one-state model too.
    most = max(counts[-1], 2)
    whole = LTA(panel, most, **options).panel
    parts, left_out = {"": whole}, list(whole.notes[len(panel.notes) :])
    if each_wave:
        asked = np.flatnonzero(whole.answered.any(axis=0)).tolist()
        parts = {whole.waves[wave]: whole.one_wave(wave) for wave in asked}
        for wave, part in parts.items():
            parts[wave] = LTA(part, most, **that_apply(options, part, most)).panel
            left_out += [f"wave {wave}: {note}" for note in parts[wave].notes[len(part.notes) :]]
    models = {
        (wave, count): LTA(part, count, **that_apply(options, part, count))
        for wave, part in parts.items()
        for count in counts
    }
    named = {f"wave {w}, " * each_wave + counted(k, "state"): m for (w, k), m in models.items()}
    index = row_index(list(models), ["wave", "states"])
    index = index if each_wave else index.droplevel("wave")
    replicates = bootstrap and check_replicates(REPLICATES if bootstrap is True else bootstrap)
    plan = _plan(engine, sampling, starts, seed, executor)
    table = _table(named, index, len(counts), plan, executor, progressbar, replicates)
    table.attrs["notes"] = (*left_out, *table.attrs["notes"], *_edge_notes(table))
    return table


def _check_options(function: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"{function} has no option {name!r}. {nearest_hint(name, known)}")


def for_sharing(table: pd.DataFrame, fewest: int = FEWEST) -> pd.DataFrame:
    """A table from `select_states` under the small-cell rule."""
    notes = [note for note in table.attrs["notes"] if note not in _edge_notes(table)]
    table = table.copy()
    table.attrs["notes"] = notes
    if table.attrs["warning"]:  # it names parameters, and with them an item's levels
        table.attrs["warning"] = "Not every fit converged."
    table = withhold(table, table["respondents"] < fewest, fewest)
    table.attrs["notes"] = (*table.attrs["notes"], *_edge_notes(shown(table)))
    return table


def by_wave(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rivals at each wave of a table from `select_states`, or all of them under ""."""
    if "wave" not in table.index.names:
        return {"": table}
    return {wave: table.xs(wave) for wave in table.index.unique("wave")}


def preferred(rivals: pd.DataFrame) -> list[int]:
    """The best by BIC, and the fewest states that LOO, if any, cannot tell from its best."""
    if "elpd_diff" not in rivals:
        return [rivals["bic"].idxmin()]
    # A model far behind can have a wide error, but not pass where a larger one fails.
    far = rivals["elpd_diff"] < -(2 * rivals["dse"]).clip(lower=SMALL_ELPD_GAP)
    ruled_out = (far & (rivals["elpd_diff"].eq(0).cumsum() == 0))[::-1].cummax()[::-1]
    return [rivals["bic"].idxmin(), *rivals.index[rivals["dse"].notna() & ~ruled_out][:1]]


def _edge_notes(table: pd.DataFrame) -> list[str]:
    """A note if either criterion prefers the most states that were tried."""
    if len(tried := table.index.unique("states")) < 2:
        return []
    waves = [wave for wave, rivals in by_wave(table).items() if tried[-1] in preferred(rivals)]
    if not waves:
        return []
    where = f" at wave{'s' * (len(waves) > 1)} {', '.join(waves)}" if any(waves) else ""
    return [
        f"The best model{where} is the largest tried, with {tried[-1]} states, so more may be "
        "better still."
    ]


def compare_models(
    models: Mapping[str, Fit | LTA],
    *,
    engine: str = "gibbs",
    sampling: Mapping[str, Any] | None = None,
    starts: int | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Compare any models of the same people's answers.

    Parameters
    ----------
    models : mapping from names to fits, or to models that are yet to be fitted
    engine : "gibbs", "pymc" or "ml"
        "ml" is maximum likelihood alone, which is quick but has no LOO or marginal likelihood.
    sampling : mapping, optional
        Further arguments of `sample`. By default it runs to ``ess=400``.
    starts : int, optional
        As in `maximum_likelihood`.
    executor : concurrent.futures.Executor, optional
        Runs the fits, such as ``client.get_executor()`` of a Dask cluster. The table does not
        depend on it.
    seed : int, optional
    progressbar : bool

    Returns
    -------
    DataFrame with a row for each model
        `log_likelihood` at its maximum, `parameters`, `aic`, `bic`, `adjusted_bic`, `caic` and
        `awe`; `elpd_loo`, its distance `elpd_diff` from the best, the standard error `dse` of that
        distance, the effective number of parameters `p_loo`, and `high_k`, the people whose LOO
        term is unreliable; the log `marginal_likelihood` and its `marginal_mcse`; `entropy` of
        those in the study, and `entropy_mplus`; the `smallest_state`'s share of all person-waves;
        the starts that `reached` the maximum; the fit's `status`; and its `respondents`.

        With no LOO, `entropy` is Mplus's, and the other is `entropy_in_study`. After Ctrl-C
        the table has the rows that were finished, and ``attrs["interrupted"]`` is True.
        A survey's design adds the `scaling_correction`, and rules out LOO and the marginal
        likelihood.
    """
    if not isinstance(models, Mapping) or not models:
        raise InputError('compare_models takes a mapping such as {"constant": fit, "free": other}.')
    first = next(iter(models))
    for name, entry in models.items():
        if found := incomparable(described(models[first]), described(entry)):
            raise InputError(
                f"{first!r} and {name!r} cannot be compared, as they have {found}. Fit both "
                "to one panel; if a model leaves people out, give the other its model.panel."
            )
    index = pd.Index(list(models), name="model")
    plan = _plan(engine, sampling, starts, seed, executor)
    return _table(models, index, len(models), plan, executor, progressbar)


def _plan(
    engine: str,
    sampling: Mapping[str, Any] | None,
    starts: int | None,
    seed: int | None,
    executor: Executor | None,
) -> Plan:
    one_of("engine", engine, [*ENGINES, ML])
    refuse({f'engine="{ML}" does not sample, so leave out sampling.': engine == ML and sampling})
    _check_options("sample", sampling or {}, list(signature(sample).parameters)[1:])
    seed, starts = settle_seed(seed), starts if starts is None else whole_number("starts", starts)
    settings = {"engine": engine, "seed": seed, "log_likelihood": False}
    settings |= {"cores": 1 if executor else None, **(sampling or {}), "progressbar": False}
    if settings.get("draws") is None and settings.get("ess") is None:
        settings["ess"] = LEAST_ESS
    return Plan(None if engine == ML else settings, starts, seed)


def _table(
    entries: Mapping[Any, Fit | LTA],
    index: pd.Index,
    rivals: int,
    plan: Plan,
    executor: Executor | None,
    progressbar: bool,
    replicates: int = 0,
) -> pd.DataFrame:
    """A row for each model. Each run of `rivals` models is compared among itself."""
    names, models = list(entries), [described(entry) for entry in entries.values()]
    tested = [at for at in range(len(models)) if at % rivals and replicates]
    for at in tested:
        models[at].panel.needs_simple_sample(*NO_BOOTSTRAP)
        check_nested(models[at - 1], models[at])
    rows, finished = dict[int, Row](), False
    with (
        progress_bar(progressbar) as bar,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        closing(each(partial(assess, plan), enumerate(entries.values()), executor, False)) as done,
    ):
        try:
            task = bar.add_task("fitting", total=sum(model.states**2 for model in models))
            for at, row in done:
                rows[at] = row
                said = f"{len(rows)} of {len(models)} models fitted"
                bar.update(task, description=said, advance=models[at].states ** 2)
            for at in tested:
                bar.reset(task, description=f"bootstrap for {names[at]}", total=replicates)
                pair, step = (rows[at - 1].best, rows[at].best), partial(bar.advance, task)
                p_value, _ = bootstrap_p(*pair, replicates, plan.starts, executor, plan.seed, step)
                rows[at].columns.update(blrt_statistic=ratio(*pair), blrt_p=p_value)
            finished = True
        except KeyboardInterrupt:
            if not rows:
                raise

    kept = sorted(rows)
    for _, run in groupby(kept, lambda at: at // rivals):
        _set_against_best([rows[at] for at in run])
    table = pd.DataFrame([rows[at].columns for at in kept], index=index[kept])
    description, cautions = ML_DESCRIPTION, {INTERRUPTED: not finished}
    cautions[SURVEYED] = "scaling_correction" in table
    if "elpd_loo" in table:
        description = DESCRIPTION
        cautions[NO_LOO] = (table["respondents"] < 2).any()
        cautions["Where high_k is not 0, elpd_loo may be too optimistic."] = table["high_k"].any()
    else:
        table = table.rename(columns={"entropy": "entropy_in_study", "entropy_mplus": "entropy"})
    table = table[[column for column in COLUMNS if column in table]]
    table.attrs |= {"interrupted": not finished, "seed": plan.seed}
    if not finished:
        warnings.warn(INTERRUPTED, stacklevel=3)
    notes = [*filter(cautions.get, cautions), *_model_notes({names[at]: models[at] for at in kept})]
    faults = [f"{names[at]}: {rows[at].warning}" for at in kept if rows[at].warning]
    return finish(table, " ".join(faults), description, notes)


def _set_against_best(rows: list[Row]) -> None:
    """Give each row that has LOO terms its distance from the best of them."""
    rows = [row for row in rows if len(row.terms)]
    for row in rows:
        gap = row.terms - max((other.terms for other in rows), key=np.sum)
        row.columns.update(elpd_diff=gap.sum(), dse=np.sqrt(len(gap) * gap.var()))


def _model_notes(models: Mapping[Any, LTA]) -> list[str]:
    """Each note of the models once, after the names of those that have it unless all do."""
    owners: dict[str, list[str]] = {}
    for name, model in models.items():
        for note in model.notes:
            owners.setdefault(note, []).append(str(name))
    return [
        note if len(names) == len(models) else f"{'; '.join(names)}: {note}"
        for note, names in owners.items()
    ]
