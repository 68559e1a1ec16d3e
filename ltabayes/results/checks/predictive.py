"""Predictive checks: does the panel look like those that the model would produce?"""

from dataclasses import replace
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import gammaincc, stdtr

from ltabayes.data.panel import Panel
from ltabayes.progress import watched
from ltabayes.results.checks.remedies import remedies
from ltabayes.results.checks.test_statistics import MISFIT, MOST_PAIRED, settle_coding, statistics
from ltabayes.results.tables.common import (
    Fit,
    described,
    finish,
    intervals,
    n_draws,
    plausible,
    row_index,
    unpack,
)
from ltabayes.spec.arguments import check_probability, whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import NO_REPLICATES, draw_prior, replicate
from ltabayes.spec.variables import Values, evenly, mean_draw, take_draws

MOST_ANSWERS = 400_000
"""By default a larger panel is checked on a random sample of its people."""
MOST_VISITS = 20_000
"""The same for visits, each of which costs a matrix exponential in every replicate."""
LEAST_REPLICATES, REPLICATES, MOST_REPLICATES = 50, 200, 10_000
"""By default a large panel gets fewer, down to the least. Its statistics are nearly normal, and
more people add far more power than more replicates would."""
PRIOR_DEGREES = 4
"""Replicates from a prior are far from normal, so their tails are taken to be this heavy."""


def predictive_check(
    fit: Fit,
    *,
    replicates: int | None = None,
    people: int | None = None,
    alpha: float = 0.01,
    prob: float = 0.95,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Compare the panel with replicates from the posterior, which have its design and gaps.

    The check "margins" looks at each item at each wave. "pairs" looks at two items within a wave,
    and so at local independence. "covariates" sets each item against the model's predictors, within
    the states. "waves" looks at answers some waves apart, and so at the Markov assumption.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
        Replicates of the latter all come from its estimates.
    replicates : int, optional
        By default 200, falling to 50 as the answers checked rise from 100,000 to 400,000.
    people : int, optional
        Check a random sample of this many; by default, as many as give 400,000 answers, or
        20,000 visits.
    alpha : float
        About the highest probability that any row is flagged if the model is true.
    prob : float
    seed : int, optional

    Returns
    -------
    DataFrame indexed by (check, item, wave, statistic)
        The `observed` value; the replicates' `mean`, `sd`, `lower` and `upper`; `z`, the distance
        in standard deviations; a two-sided `p_value`; Holm's `p_adjusted` for the number of rows;
        whether that is below `alpha` (`flagged`); the `respondents` behind the statistic; and
        for a flagged row the `remedy`, which names the option that may mend it.
    """
    model, values = unpack(fit)
    source = "posterior" if values is plausible(values) else "estimates"
    table, notes = _check(model, plausible(values), replicates, people, alpha, prob, seed)
    table["remedy"] = remedies(model, table)
    return finish(table, fit, f"The panel beside replicates from the {source}.", notes)


def prior_predictive_check(
    model: LTA | Fit,
    *,
    replicates: int | None = None,
    people: int | None = None,
    alpha: float = 0.01,
    prob: float = 0.95,
    seed: int | None = 0,
) -> pd.DataFrame:
    """`predictive_check` with replicates from the prior, of a model or of a fit's model.

    A flagged row is a feature of the panel that the priors all but rule out.
    """
    table, notes = _check(described(model), None, replicates, people, alpha, prob, seed)
    return finish(table, "", "The panel beside replicates from the prior.", notes)


def _check(
    model: LTA,
    values: Values | None,
    replicates: int | None,
    people: int | None,
    alpha: float,
    prob: float,
    seed: int | None,
) -> tuple[pd.DataFrame, list[str]]:
    """A table and its notes. Replicates come from some `values`, or else from the prior."""
    model.panel.needs_simple_sample(*NO_REPLICATES)
    check_probability("alpha", alpha)
    check_probability("prob", prob)
    rng, whole = np.random.default_rng(seed), model
    model, notes = _checked_people(whole, people, rng)
    if replicates is None:
        affordable = LEAST_REPLICATES * _most_people(whole.panel) // len(model.panel.ids)
        replicates = int(np.clip(affordable, LEAST_REPLICATES, REPLICATES))
    replicates = whole_number("replicates", replicates, LEAST_REPLICATES, MOST_REPLICATES)
    if values:
        draws = (take_draws(values, draw) for draw in evenly(replicates, n_draws(values)))
    else:
        draws = (draw_prior(whole, rng) for _ in range(replicates))
    coding = settle_coding(whole, model.panel, values and mean_draw(values))
    notes += ["Replicates keep the answers that reveal a state."] * bool(model.blocks.masks)
    if len(coding.levels) > MOST_PAIRED:
        notes.append(f"Associations were checked for {MOST_PAIRED} items, evenly spaced.")
    (found,) = statistics(model, [model.panel], coding)
    observed, steps, respondents = np.reshape([entry[1:] for entry in found], (-1, 3)).T
    panels = (replicate(model if values else model.near(v), v, rng, True)[0] for v in draws)
    # Respondents are counted once, in the panel itself.
    coding = replace(coding, schedule=replace(coding.schedule, owner=None))
    batches = batched(panels, max(MOST_ANSWERS // model.panel.given.size, 1))
    each = (own for batch in batches for own in statistics(model, batch, coding))
    replicated = np.array([[s.value for s in own] for own in watched(each, replicates, "checking")])
    index = row_index([entry.label for entry in found], ["check", "item", "wave", "statistic"])
    table = intervals(replicated, index, prob)
    table.attrs["intervals"] = f"Means and {100 * prob:g}% intervals of {replicates:,} replicates"
    table.insert(0, "observed", observed)
    degrees = replicates - 1 if values else PRIOR_DEGREES
    table["z"], table["p_value"] = _surprise(observed, replicated, steps, degrees)
    # Fitting leaves less misfit than replicates have, so only more is a surprise.
    is_close = (index.get_level_values("statistic") == MISFIT) & (table["z"] < 0)
    table.loc[is_close, ["z", "p_value"]] = 0.0, 1.0
    table["p_adjusted"] = _holm(table["p_value"].to_numpy())
    table["flagged"] = table["p_adjusted"] < alpha
    table["respondents"] = respondents.astype(int)
    return table, notes


def _most_people(panel: Panel) -> int:
    most = min(MOST_ANSWERS / len(panel.item_names), np.inf if panel.waves else MOST_VISITS)
    return max(int(most / panel.lengths.mean()), 1)


def _checked_people(
    model: LTA, people: int | None, rng: np.random.Generator
) -> tuple[LTA, list[str]]:
    """The model with a row for each person who is checked, whatever the file's order of rows."""
    panel, histories = model.panel, model.histories
    people = _most_people(panel) if people is None else people
    rows, notes = histories.rows.repeat(histories.frequency), []
    rows = rows[panel.respondents[rows] > 0]
    if whole_number("people", people) < len(rows):
        notes.append(f"Checked on a random {people:,} of the {len(rows):,} people.")
        rows = rng.choice(rows, people, replace=False)
    return model.take(rows, np.ones_like(rows)), notes


def _surprise(
    observed: np.ndarray, replicated: np.ndarray, steps: np.ndarray, degrees: int
) -> tuple[np.ndarray, np.ndarray]:
    """z, and a two-sided p-value that can be smaller than a few hundred replicates could show.

    It is the largest of three tails: the replicates' own, Student's t, and that of a gamma
    distribution with their skewness. One answer's step is added to the spread, so that a rare
    event which no replicate happened to show is no surprise.
    """
    deviations, gap = replicated - replicated.mean(axis=0), observed - replicated.mean(axis=0)
    spread = np.maximum(np.sqrt((deviations**2).mean(axis=0)), 1e-100)
    z, side = gap / np.hypot(spread, steps), np.where(gap < 0, -1, 1)
    # The replicates' mean and spread are estimates, which widens Student's t for one more panel.
    widened = np.sqrt((len(replicated) + 1) / (len(replicated) - 1))
    unit = np.sqrt(degrees / (degrees - 2)) if degrees == PRIOR_DEGREES else 1 / widened
    shape = 4 / np.maximum(side * ((deviations / spread) ** 3).mean(axis=0), 0.01) ** 2
    tails = [
        (side * (replicated - observed) >= 0).mean(axis=0),
        stdtr(degrees, -abs(z) * unit),
        gammaincc(shape, shape + abs(z) * np.sqrt(shape)),
    ]
    return z, np.minimum(2 * np.max(tails, axis=0), 1)


def _holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(rising, 1)[np.argsort(order)]
