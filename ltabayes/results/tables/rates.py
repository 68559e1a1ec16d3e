"""Tables of a model in continuous time: its rates, and what follows from them over time.

Time runs from each person's first visit, and their covariates keep the values that they had then.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.results.tables.common import (
    POSITIVE,
    Fit,
    NoMeaning,
    finish,
    index_along,
    intervals,
    n_draws,
    plausible,
    unpack,
)
from ltabayes.results.tables.effects import acting_on, effect_notes
from ltabayes.results.tables.follow_up import observed_shares, usual_gap, usual_times
from ltabayes.results.tables.population import (
    FEW,
    MOST_DISTINCT,
    affordable,
    empty_state_notes,
    population_of,
    sample_mean,
)
from ltabayes.results.tables.scenarios import At, scenario_phrase, scenarios
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.rates import Rates, over
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Coords, Values, mean_draw, take_draws

type Time = float | Iterable[float] | None
type Quantity = Callable[[np.ndarray, np.ndarray], Iterable[np.ndarray]]
"""From first states (draw, pattern, state) and generators, to arrays (draw, pattern, ...)."""

MOST_TIMES = 1_000
EXPONENTIAL = 2_000
"""A matrix exponential takes about as long as computing so many numbers."""
TINY = 1e-300
OBSERVED = (
    "Observed shares interpolate between each person's visits.",
    "Those of absorbing states are Kaplan-Meier estimates.",
)


def rates(fit: Fit, at: At = None, *, prob: float = 0.95) -> pd.DataFrame:
    """The rate of each possible move per unit of time, indexed by ([group], from_state, to_state).

    It needs a panel with visit times. `at` works as in `transitions`.
    """
    model, values = unpack(fit)
    moves = _block(model, "Rates").allowed & ~np.eye(model.states, dtype=bool)
    draws, axes = _averaged(model, values, at, True, lambda _, q: [q * moves], cost=model.states**2)
    axes |= {dim: model.coords[dim] for dim in ("from_state", "to_state")}
    table = intervals(draws, index_along(model, axes, axes), prob, fit, POSITIVE)
    unit = "day" if _in_days(model) else "unit of time"
    description = f"The rate of each move, per {unit}{_whose(model, at)}."
    return _finish(table[np.resize(moves, len(table))], fit, model, values, description)


def hazard_ratios(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """How one unit of each covariate multiplies the rate of each move.

    Returns
    -------
    DataFrame indexed by (from_state, to_state, covariate)
        `from_state` is "any" for effects that all origins share. A categorical covariate's level
        is set against its first. A ratio's posterior is skewed, so report its `median`. With no
        transition covariates the table is empty.
    """
    model, values = unpack(fit)
    effects, axes = _block(model, "Hazard ratios").effects, dict[str, Any](covariate=[])
    ratios, is_free = np.empty((n_draws(values), 0)), np.empty(0, dtype=bool)
    if effects:
        with np.errstate(over="ignore"):
            ratios, is_free = np.exp(values[effects.name]), effects.free.ravel()
        axes = {"from_state": effects.coords.get("from_state", ["any"])}
        axes["covariate"] = effects.coords[effects.dims[-1]]
    index = index_along(model, ["from_state", "to_state", "covariate"], axes)
    table = intervals(ratios, index, prob, fit, POSITIVE, median=True)[is_free]
    notes = effect_notes(model) if effects else ["No covariate acts on the rates."]
    return finish(table, fit, "Hazard ratios per unit of each covariate.", notes)


def survival(
    fit: Fit, at: At = None, *, time: Time = None, by_group: bool = True, prob: float = 0.95
) -> pd.DataFrame:
    """The share of people who have not yet entered an absorbing state, such as death.

    It needs a panel with visit times. The arguments are those of `prevalence`.

    Returns
    -------
    DataFrame indexed by ([group], time)
        Unless `at` is given, `observed` is the Kaplan-Meier estimate, and `at_risk` counts the
        people who are still followed and have not entered one.
    """
    model, values = unpack(fit)
    if not (is_end := _block(model, "Survival curves").allowed.sum(axis=1) == 1).any():
        raise NoMeaning("Survival needs a state that nobody leaves. Name one with absorbing=.")
    draws, axes = shares_over_time(model, values, at, time, by_group)
    del axes["state"]
    table = intervals(draws[..., ~is_end].sum(axis=-1), index_along(model, axes, axes), prob, fit)
    if not at:
        shares, people = _observed(model, values, axes)
        table = table.assign(observed=1 - shares[:, is_end].sum(axis=1), at_risk=people)
    ends = " or ".join(str(model.coords["state"][state]) for state in np.flatnonzero(is_end))
    description = f"The share of people not yet in state {ends}, {_since(model, at)}."
    notes = ["Observed survival is the Kaplan-Meier estimate."] * (not at)
    return _finish(table, fit, model, values, description, notes)


def timed_transitions(
    fit: Fit, model: LTA, values: Values, at: At, time: Time, prob: float
) -> pd.DataFrame:
    """`transitions`, for a model with rates."""
    draws, axes = moves_over_time(model, values, at, time)
    table = intervals(draws, index_along(model, axes, axes), prob, fit)
    description = f"The probability of each state after some time{_in_days(model)}, given the"
    return _finish(table, fit, model, values, f"{description} present one{_whose(model, at)}.")


def timed_prevalence(
    fit: Fit, model: LTA, values: Values, at: At, time: Time, by_group: bool, prob: float
) -> pd.DataFrame:
    """`prevalence`, for a model with rates."""
    draws, axes = shares_over_time(model, values, at, time, by_group)
    table = intervals(draws, index_along(model, axes, axes), prob, fit)
    if not at:
        shares, people = _observed(model, values, axes)
        table = table.assign(observed=shares.ravel(), at_risk=people.repeat(model.states))
    description = f"The share of people in each state, {_since(model, at)}."
    ends = (_block(model).allowed.sum(axis=1) == 1).any()
    notes = [] if at else [" ".join(OBSERVED if ends else OBSERVED[:1])]
    return _finish(table, fit, model, values, description, notes)


def timed_durations(
    fit: Fit, model: LTA, values: Values, at: At, time: Time, by_group: bool, prob: float
) -> pd.DataFrame:
    """`durations`, for a model with rates."""
    block, states = _block(model), model.states
    leaves = block.allowed.sum(axis=1) > 1
    ends = block.reachable[:, ~leaves].any(axis=1).all()
    if time is None:
        time = np.inf if ends else usual_times(model.panel)[-1]
    refuse({"durations takes one time, up to which the totals run.": np.iterable(time)})
    horizon = np.inf if time == np.inf else _times(time)[0]
    if horizon == np.inf and not ends:
        raise InputError("Not everybody ends in an absorbing state, so give a finite time.")

    def stays(first: np.ndarray, q: np.ndarray) -> Iterator[np.ndarray]:
        if horizon == np.inf:
            inner = -q * np.outer(leaves, leaves) + np.diag(np.where(leaves, TINY, 1))
            yield np.linalg.solve(inner.mT, first[..., None])[..., 0] * leaves
        else:  # the corner of this exponential is the mean of P(t) (Van Loan 1978)
            wide = np.zeros((*q.shape[:2], 2 * states, 2 * states))
            wide[..., :states, :states], wide[..., :states, states:] = q * horizon, np.eye(states)
            yield horizon * (first[..., None] * over(wide, 1.0)[..., :states, states:]).sum(axis=-2)
        yield leaves / np.maximum(-q.diagonal(0, -2, -1), TINY)

    draws, axes = _averaged(model, values, at, by_group, stays)
    axes |= {"quantity": ["total", "spell"], "state": model.coords["state"]}
    table = intervals(draws, index_along(model, axes, axes), prob, fit, POSITIVE, median=True)
    table = table[np.resize([leaves | (horizon < np.inf), leaves], len(table))]
    until = "absorption" if horizon == np.inf else f"the time {horizon:g}"
    description = (
        f"Expected time{_in_days(model)} in each state: in total from the first visit until "
        f"{until}, and in one unbroken spell (the mean sojourn){_whose(model, at, 0)}."
    )
    return _finish(table, fit, model, values, description)


def moves_over_time(model: LTA, values: Values, at: At, time: Time) -> tuple[np.ndarray, Coords]:
    """The transition matrices (draw, ...) over some times, and their labels."""
    times = _times(usual_gap(model.panel) if time is None else time)
    draws, axes = _averaged(
        model, values, at, True, lambda _, q: _evolved(np.eye(model.states), q, times), _cost(times)
    )
    return draws, axes | {"time": times} | {d: model.coords[d] for d in ("from_state", "to_state")}


def shares_over_time(
    model: LTA, values: Values, at: At, time: Time, by_group: bool
) -> tuple[np.ndarray, Coords]:
    """The states' shares (draw, ..., state) at some times, and their labels."""
    times = check_times(model, time)
    draws, axes = _averaged(
        model, values, at, by_group, lambda pi, q: _evolved(pi[:, :, None], q, times), _cost(times)
    )
    return draws, axes | {"time": times, "state": model.coords["state"]}


def check_times(model: LTA, time: Time) -> list[float]:
    """Some times in order, by default those of `prevalence`, if this model's tables take them."""
    _block(model, "Curves and tables over time")
    return _times(usual_times(model.panel) if time is None else time)


def _block(model: LTA, what: str = "These tables") -> Rates:
    if not model.blocks.rates:
        raise NoMeaning(f"{what} need each person's own visit times. Give time= to read_panel.")
    return model.blocks.rates


def _times(given: Any) -> list[float]:
    times = np.atleast_1d(given if isinstance(given, str) or not np.iterable(given) else [*given])
    if (
        times.dtype.kind not in "iuf"
        or times.ndim > 1
        or not (np.isfinite(times) & (times >= 0)).all()
    ):
        raise InputError(f"time takes numbers, 0 or more, in the panel's unit, not {given!r}.")
    refuse({f"time takes from 1 to {MOST_TIMES:,} numbers.": not 0 < len(times) <= MOST_TIMES})
    return np.unique(times).astype(float).tolist()


def _steps(times: list[float]) -> list[float]:
    """From each time to the next, without the rounding that would tell equal ones apart."""
    return [float(f"{step:.12g}") for step in np.diff(times, prepend=0)]


def _cost(times: list[float]) -> int:
    return EXPONENTIAL * len({*_steps(times)} - {0})


def _evolved(start: np.ndarray, generator: np.ndarray, times: list[float]) -> Iterator[np.ndarray]:
    """Rows of probabilities at each time. Even steps need only one exponential."""
    last, matrix = 0.0, np.broadcast_to(np.eye(generator.shape[-1]), generator.shape)
    for step in _steps(times):
        last, matrix = step, matrix if step == last else over(generator, step)
        yield (start := start @ matrix)


def _averaged(
    model: LTA, values: Values, at: At, by_group: bool, quantity: Quantity, cost: int = EXPONENTIAL
) -> tuple[np.ndarray, Coords]:
    """The people's mean of a quantity, (draw, each in `at`, group, step, entry), and outer labels.

    Exponentials are dear, so a posterior's draws depart from its mean on fewer patterns than usual.
    """
    block, is_posterior = _block(model), values is plausible(values)
    lists, designs = scenarios(model, at, ["group", "time", "quantity", "state", *block.rates.dims])
    groups = {"group": model.coords["group"]} if model.group and by_group else {}
    most = FEW // 2 if is_posterior and cost >= EXPONENTIAL else MOST_DISTINCT
    values = affordable(values, cost * min(len(population_of(model).people), most))

    def steps(own: Values, design: Design) -> Iterable[np.ndarray]:
        generator = block.generator(own, design.group, design.transition[:, 0])
        return quantity(model.blocks.initial.probabilities(own, design), generator)

    size, count = 8 * model.states**2, len(groups.get("group", [""]))
    samples = (population_of(model, design) for design in designs)
    found = [sample_mean(steps, values, own, count, size, most, np.inf) for own in samples]
    return np.stack(found, axis=1), lists | groups


def _observed(model: LTA, values: Values, axes: Coords) -> tuple[np.ndarray, np.ndarray]:
    typical = take_draws(mean_draw(plausible(values)), None)
    return observed_shares(model, typical, np.array(axes["time"]), "group" in axes)


def _in_days(model: LTA) -> str:
    return " in days" * getattr(model.panel, "dated", False)


def _whose(model: LTA, at: At, first: int = 1) -> str:
    return scenario_phrase(model, model.blocks.chain[first:], at)


def _since(model: LTA, at: At) -> str:
    return f"by the time{_in_days(model)} since their first visit" + _whose(model, at, 0) * bool(at)


def _finish(
    table: pd.DataFrame, fit: Fit, model: LTA, values: Values, text: str, notes: Iterable[str] = ()
) -> pd.DataFrame:
    panel = model.panel
    changing = [
        n for n in acting_on(model, model.blocks.chain[1:]) if panel.changes(panel.covariate(n))
    ]
    held = [f"Values of {', '.join(changing)} are held as at the first visit."] * bool(changing)
    return finish(table, fit, text, [*notes, *held, *empty_state_notes(model, values)])
