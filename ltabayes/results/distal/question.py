"""What is asked of an outcome, and whose data can answer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import Covariate, Panel
from ltabayes.data.values import counted
from ltabayes.results.tables.common import ONE_WAVE, needs_waves
from ltabayes.results.tables.effects import level_of
from ltabayes.spec.arguments import one_of, refuse
from ltabayes.spec.model import LTA

METHODS = {
    "bch": "BCH weights",
    "bch_modal": "BCH weights from modal assignment",
    "two_step": "the two-step estimator",
}


@dataclass(frozen=True, eq=False)
class Question:
    """An outcome by *cell*: the state at one wave, or the pair of states at two in a row.

    Attributes
    ----------
    waves : slice
        That wave, or those two.
    rows : int array (row,)
        The rows of the model's panel that are used, and `panel` has just those.
    weight : float array (row,)
        One person's share of the population, so that with the frequencies they sum to 1.
    y : float array (row, column)
        The outcome, or an indicator for each of its `levels`.
    z : float array (row, column)
        What to adjust for, with a mean of 0 and an sd of 1.
    name : str
        The outcome's, with its wave if it changes over time.
    notes : tuple of str
        The method, who is left out and why, and what is assumed.
    """

    model: LTA
    waves: slice
    rows: np.ndarray
    panel: Panel
    weight: np.ndarray
    y: np.ndarray
    z: np.ndarray
    levels: tuple[str, ...]
    name: str
    adjust: tuple[str, ...]
    method: str
    is_first_step_known: bool
    notes: tuple[str, ...]

    @cached_property
    def share(self) -> np.ndarray:
        """Each row's share of the population, (row,)."""
        return self.weight * self.panel.frequency

    @property
    def is_move(self) -> bool:
        """Whether the cells are pairs of states."""
        return self.waves.stop - self.waves.start > 1

    @cached_property
    def is_share(self) -> bool:
        """Whether the outcome's means are shares of people."""
        return bool(((self.y == 0) | (self.y == 1)).all())

    @property
    def degrees_of_freedom(self) -> float:
        """Of a survey's design; otherwise infinite."""
        return self.panel.survey.degrees_of_freedom if self.panel.survey else np.inf

    def covariance(self, influence: np.ndarray) -> np.ndarray:
        """The sampling covariance of the people's mean of `influence` (row, entry), which is 0."""
        of_total = self.panel.sampling_covariance(influence, np.arange(len(influence)))
        return of_total / self.panel.n_people**2


def pose(
    model: LTA,
    is_maximum: bool,
    outcome: str,
    wave: Any = None,
    move: Any = None,
    adjust: Sequence[str] = (),
    outcome_wave: Any = None,
    method: str = "bch",
    first_step: str = "uncertain",
) -> Question:
    """From the arguments of `distal`, for a fit of this model."""
    needs_waves(model, "A distal outcome", "Model it as an item, or as a state.")
    one_of("method", method, list(METHODS))
    one_of("first_step", first_step, ["uncertain", "known"])
    is_bch = method != "two_step"
    refuse(
        {
            "With one state there is nothing to compare.": model.states == 1,
            "The two-step estimator needs a maximum-likelihood fit.": not (is_bch or is_maximum),
            "The two-step estimator cannot adjust for covariates. Use BCH.": adjust and not is_bch,
        }
    )
    panel, answered = model.panel, model.panel.answered
    waves = _waves(model, wave, move, last=int(np.flatnonzero(panel.frequency @ answered)[-1]))
    variable = _outcome(panel, outcome)
    y, name = _measured(panel, variable, outcome_wave)
    covariates = [_covariate(panel, own, outcome, waves.start) for own in dict.fromkeys(adjust)]

    respondents = panel.frequency * answered.any(axis=1)
    used = (respondents > 0) & ~np.isnan(y)
    everybody, known = respondents.sum(), panel.frequency @ used
    notes = [f"{known:,} of {counted(everybody, 'person', 'people')} have {name}."]
    notes[0] += " The others still inform the states." * bool(known < everybody)
    lacking = {f"lack {own!r}": np.isnan(z) for own, z, _ in covariates}
    if is_bch:
        silent = ~answered[:, waves].all(axis=1)
        lacking[f"gave no answer at wave {' or '.join(panel.waves[waves])}"] = silent
    for why, who in lacking.items():
        if people := panel.frequency @ (used & who):
            notes.append(f"Left out {people:,} of those, who {why}.")
        used &= ~who
    rows = np.flatnonzero(used)
    if not (len(rows) and np.ptp(y[rows])):
        raise InputError(f"{name} does not vary among those who can be used. {' '.join(notes)}")

    own = panel if len(rows) == len(panel.ids) else panel.take(rows)
    y, codes = _columns(y[rows], variable.levels)
    adjusting = [_columns(z[rows], levels)[0][:, bool(levels) :] for _, z, levels in covariates]
    for (label, *_), columns in zip(covariates, adjusting, strict=True):
        refuse({f"{label!r} is constant, so leave it out of adjust.": not np.ptp(columns, 0).any()})
    z, weight = np.hstack([y[:, :0], *adjusting]), own.weight / (own.frequency @ own.weight)
    shares = weight * own.frequency
    z = (z - shares @ z) / np.sqrt(shares @ (z - shares @ z) ** 2)
    levels = tuple(variable.levels[code] for code in codes)
    remarks = {
        "The intervals take the states' model to be known.": first_step == "known",
        "The outcome is taken to be unrelated to the trait, given the state.": (
            model.random_intercept
        ),
    }
    notes.insert(0, f"The error of classification is corrected by {METHODS[method]}.")
    notes += filter(remarks.get, remarks)
    asked = levels, name, tuple(adjust), method, first_step == "known", tuple(notes)
    return Question(model, waves, rows, own, weight, y, z, *asked)


def _waves(model: LTA, wave: Any, move: Any, last: int) -> slice:
    """`last` is the last wave with answers, as a later one may hold only the outcome."""
    if move is None:
        at = last if wave is None else level_of("wave", wave, model.panel.waves)
        return slice(at, at + 1)
    refuse(
        {"Give a wave or a move, not both.": wave is not None, ONE_WAVE: model.panel.n_waves == 1}
    )
    at = level_of("move", move, model.coords["move"])
    return slice(at, at + 2)


def _outcome(panel: Panel, name: str) -> Covariate:
    outcomes = {outcome.name: outcome for outcome in panel.outcomes}
    if not isinstance(name, str) or name not in outcomes:
        hint = nearest_hint(name, outcomes) if outcomes and isinstance(name, str) else ""
        raise InputError(
            f"{name!r} is an item, which helps to define the states. profiles shows it by state."
            if name in panel.item_names
            else f"The fit has no outcome {name!r}. List it under outcomes in read_panel "
            f"(--outcome), and fit again. {hint}".strip()
        )
    return outcomes[name]


def _measured(panel: Panel, outcome: Covariate, wave: Any) -> tuple[np.ndarray, str]:
    """An outcome's values (row,) and name. One that changes is never carried to another wave."""
    if wave is None and not panel.changes(outcome):
        return panel.ends(outcome)[1], outcome.name
    last = np.flatnonzero(~np.isnan(outcome.values).all(axis=0)).max(initial=0)
    at = last if wave is None else level_of("outcome_wave", wave, panel.waves)
    return outcome.values[:, at], f"{outcome.name} at wave {panel.waves[at]}"


def _covariate(
    panel: Panel, name: str, outcome: str, wave: int
) -> tuple[str, np.ndarray, tuple[str, ...]]:
    """The name, values (row,) and levels of something to adjust for."""
    known = {own.name: own for own in (*panel.covariates, *panel.outcomes) if own.name != outcome}
    if name not in known:
        raise InputError(
            f"adjust names {name!r}, which is neither a covariate nor another outcome. List it "
            f"under covariates in read_panel (--covariate), and fit again. "
            f"{nearest_hint(name, known) if known else ''}".strip()
        )
    found = known[name]
    return (
        name,
        found.values[:, wave] if panel.changes(found) else panel.ends(found)[1],
        found.levels,
    )


def _columns(values: np.ndarray, levels: tuple[str, ...]) -> tuple[np.ndarray, Sequence[int]]:
    """Numbers as one column, or an indicator for each level that occurs; and those levels."""
    if not levels:
        return values[:, None], ()
    seen = np.unique(values).astype(int)
    return (values[:, None] == seen) * 1.0, seen.tolist()
