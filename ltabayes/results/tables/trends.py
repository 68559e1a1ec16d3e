"""How many people are in each state at each wave, how they flow, and where they are heading."""

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.results.tables.common import (
    ONE_WAVE,
    Fit,
    existing,
    finish,
    index_along,
    intervals,
    needs_lasting,
    needs_no_time,
    needs_waves,
    plausible,
    unpack,
)
from ltabayes.results.tables.decoded import row_by_row
from ltabayes.results.tables.population import (
    MOST_DISTINCT,
    affordable,
    empty_state_notes,
    occupancy,
    population,
    population_of,
    stand_ins,
)
from ltabayes.results.tables.rates import Time, timed_durations, timed_prevalence
from ltabayes.results.tables.scenarios import At, scenario_phrase, scenarios
from ltabayes.spec.arguments import refuse, whole_number
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Coords, Values, mean_draw, take_draws

MAX_HORIZON = 1_000
NOTABLE, CHANCE = 0.05, 4
"""A gap between two shares is remarked on if it is this wide, and so many standard errors."""


def prevalence(
    fit: Fit, at: At = None, *, time: Time = None, by_group: bool = True, prob: float = 0.95
) -> pd.DataFrame:
    """The share of people in each state, indexed by ([group], wave, state).

    These are the model's shares for people like the sample's, those who dropped out included.
    A note says if people's own answers depart far from them.
    ``by_group=False`` pools the groups. `at` works as in `transitions`, and holds at every wave.

    With visit times, `time` takes the place of the wave: some times since the first visit, by
    default round ones. Unless `at` is given, `observed` has the shares that were seen, and
    `at_risk` the people behind those.
    """
    model, values = unpack(fit)
    if not model.panel.waves:
        return timed_prevalence(fit, model, values, at, time, by_group, prob)
    needs_no_time(time)
    draws, axes = prevalence_draws(model, values, at, by_group)
    table = existing(model, intervals(draws, index_along(model, axes, axes), prob, fit))
    where = scenario_phrase(model, model.blocks.chain, at) if at else ""
    description = f"The model's share of people in each state at each wave{where}."
    notes = empty_state_notes(model, values) + ([] if at else _misfit_notes(model, values))
    return finish(table, fit, description, notes)


def _misfit_notes(model: LTA, values: Values) -> list[str]:
    """A note if people's own answers put them elsewhere than one matrix of moves can."""
    panel, histories = model.panel, model.histories
    if panel.n_waves < 3 or model.transitions == "by_wave":
        return []
    rows, people = histories.rows, histories.weight * (panel.respondents[histories.rows] > 0)
    effective = panel.represented.sum() ** 2 / (panel.represented @ panel.weight)  # Kish's
    if len(rows) > MOST_DISTINCT:
        few, people = stand_ins(people, MOST_DISTINCT)
        rows, effective = rows[few], min(effective, MOST_DISTINCT)
    some, typical = model.take(rows), take_draws(mean_draw(plausible(values)), None)
    found = np.average(row_by_row(some, typical), axis=0, weights=people)
    implied = occupancy(model, typical, population(some.design, people))[0][0, 0]
    chance = CHANCE * np.sqrt(implied * (1 - implied) / effective)
    gaps = abs(found - implied) * (abs(found - implied) > chance)
    if gaps.max() < NOTABLE:
        return []
    return [
        "These shares follow from the fitted moves, and people's own answers depart from them by "
        f"over {100 * NOTABLE:g} points, most at wave {panel.waves[gaps.max(axis=1).argmax()]}. "
        'Moves may differ between waves: try transitions="by_wave", or a covariate of time.'
    ]


def prevalence_draws(
    model: LTA, values: Values, at: At, by_group: bool
) -> tuple[np.ndarray, Coords]:
    """The shares (draw, ...) at each combination in `at`, and their labels."""
    lists, designs = scenarios(model, at, ["group", "wave", "state"])
    found = [_occupancy(model, values, by_group, design=design) for design in designs]
    axes = lists | {dim: model.coords[dim] for dim in [*found[0][0], "wave", "state"]}
    return np.stack([shares for _, shares, _ in found], axis=1), axes


def flows(fit: Fit, *, by_group: bool = False, prob: float = 0.95) -> pd.DataFrame:
    """The share of all people who make each move, indexed by ([group], move, from_state, to_state).

    Each move's shares sum to 1, with all who stay on the diagonal. One wave gives an empty table.
    """
    model, values = unpack(fit)
    needs_waves(model, "A table of flows", "Use transitions, with a time.")
    group, _, shares = _occupancy(model, values, by_group)
    table = intervals(
        shares, index_along(model, [*group, "move", "from_state", "to_state"]), prob, fit
    )
    description = "The share of all people who go from one state to another between two waves."
    return finish(existing(model, table), fit, description, [ONE_WAVE] * table.empty)


def forecast(
    fit: Fit, waves: int = 3, *, by_group: bool = True, prob: float = 0.95
) -> pd.DataFrame:
    """The share of people in each state at later waves, indexed by ([group], wave, state).

    The waves are labelled "+1", "+2" and so on. Each person's probabilities at the last move are
    taken to last, as the notes say where that is an assumption.
    """
    model, values = unpack(fit)
    needs_waves(model, "A forecast", "Use prevalence, with a later time.")
    waves = whole_number("waves", waves, most=MAX_HORIZON)
    if model.panel.n_waves == 1:
        raise InputError("A forecast needs moves to learn from, and the panel has only one wave.")
    needs_lasting(model, "a forecast")
    group, shares, _ = _occupancy(model, values, by_group, waves)
    later, notes = {"wave": [f"+{step + 1}" for step in range(waves)]}, model.remarks("forecast")
    index = index_along(model, [*group, "wave", "state"], later)
    description = f"The share of people in each state, in the waves after {model.panel.waves[-1]}."
    return finish(intervals(shares[:, :, -waves:], index, prob, fit), fit, description, notes)


def durations(
    fit: Fit, at: At = None, *, time: Time = None, by_group: bool = True, prob: float = 0.95
) -> pd.DataFrame:
    """The expected time in each state, in waves, indexed by ([group], quantity, state).

    "total" is how many of the panel's waves a person spends in the state, over everybody.
    "spell" is how long an unbroken stay lasts, 1 / (1 - P(stay)), which can outlast the panel.
    P(stay) is pooled over all the moves out of the state. A spell is that of someone who follows
    `tau`, and in an absorbing state it is infinite. Its posterior is skewed: report the `median`.

    With visit times both are in the panel's unit, and a spell is the mean sojourn. Totals run from
    the first visit to `time`: by default until everybody is in an absorbing state, if that happens,
    and otherwise to the end of `prevalence`. An endless stay has no row. `at` is for such panels.
    """
    model, values = unpack(fit)
    if not model.panel.waves:
        return timed_durations(fit, model, values, at, time, by_group, prob)
    needs_no_time(time)
    refuse({"durations takes at only with visit times. Use transitions with at.": at})
    needs_lasting(model, "the time spent in one")
    group, shares, moves = _occupancy(model, values, by_group)
    quantities = {"total": shares.sum(axis=2)}
    if model.blocks.mixtures:
        plain, first = model.unmixed(), model.blocks.initial
        moves = model.average(values, lambda own: _occupancy(plain, own, by_group)[2], first)
    if model.panel.n_waves > 1:
        exits = (moves * (1 - np.eye(model.states))).sum(axis=(2, 4))
        with np.errstate(divide="ignore", invalid="ignore"):
            quantities["spell"] = moves.sum(axis=(2, 4)) / exits
    index = index_along(model, [*group, "quantity", "state"], {"quantity": list(quantities)})
    draws = np.stack(list(quantities.values()), axis=2)
    is_spell = index.get_level_values("quantity").to_numpy()[:, None] == "spell"
    bounds = np.where(is_spell, (1, np.inf), (0, model.panel.n_waves))
    table = intervals(draws, index, prob, fit, bounds, median=True)
    description = (
        "Expected waves in each state: in total during the panel, and in one unbroken spell."
    )
    return finish(table, fit, description, model.remarks("durations"))


def _occupancy(
    model: LTA, values: Values, by_group: bool, beyond: int = 0, design: Design | None = None
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The group dimension, if it is wanted, and `occupancy` of the whole sample.

    Another `design` gets the same draws, so that differences are taken draw by draw.
    """
    group, sample = ["group"] if model.group and by_group else [], population_of(model)
    cost = len(sample.people) * (model.panel.n_waves + beyond) * model.states**2
    if design and design is not model.design:
        sample = population_of(model, design)
    groups = len(model.coords["group"]) if group else 1
    return group, *occupancy(model, affordable(values, cost), sample, groups, beyond)
