"""First states and moves, averaged over the sample or at chosen values of its predictors."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ltabayes.results.tables.common import (
    ONE_WAVE,
    Fit,
    existing,
    finish,
    index_along,
    intervals,
    n_draws,
    needs_no_time,
    unpack,
)
from ltabayes.results.tables.population import (
    Population,
    Steps,
    affordable,
    empty_state_notes,
    population,
    population_of,
    sample_mean,
)
from ltabayes.results.tables.rates import Time, timed_transitions
from ltabayes.results.tables.scenarios import At, scenario_phrase, scenarios
from ltabayes.spec.blocks.chain import Design, Initial, Transition
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Coords, Values


def initial_states(fit: Fit, at: At = None, *, prob: float = 0.95) -> pd.DataFrame:
    """The probability of starting in each state, indexed by ([component], [group], state).

    `at` works as in `transitions`.
    """
    model, values = unpack(fit)
    draws, axes = chain_draws(model, values, at, model.blocks.initial)
    table = existing(model, intervals(draws, index_along(model, axes, axes), prob, fit))
    when = "wave" if model.panel.waves else "visit"
    where = scenario_phrase(model, [model.blocks.initial], at)
    return finish(table, fit, f"The probability of each state at the first {when}{where}.")


def transitions(fit: Fit, at: At = None, *, time: Time = None, prob: float = 0.95) -> pd.DataFrame:
    """The probability of each next state, given the present one.

    If some people follow another matrix, the description says whose this is. `flows` counts all.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    at : mapping, optional
        Values of predictors to give everybody, in the user's own units or levels. A list of values
        adds a level to the index. Other predictors stay as they are, and the probabilities are
        averaged over everybody's moves up to their last answer.
    time : float or list, optional
        With visit times, how long people have to move; by default about the mean gap.
    prob : float
        The probability between `lower` and `upper`.

    Returns
    -------
    DataFrame indexed by ([component], [group], [move or time], from_state, to_state)
        It is empty for a panel of one wave.

    Examples
    --------
    >>> transitions(fit, at={"age": [50, 70], "sex": "female"})["mean"].unstack()
    """
    model, values = unpack(fit)
    if not model.panel.waves:
        return timed_transitions(fit, model, values, at, time, prob)
    needs_no_time(time)
    description = "The probability of each next state, given the present one"
    if not (block := model.blocks.transition):
        index = index_along(model, ["from_state", "to_state"])[:0]
        table = intervals(np.empty((n_draws(values), 0)), index, prob, fit)
        return finish(table, fit, description, [ONE_WAVE])
    draws, axes = chain_draws(model, values, at, block)
    table = existing(model, intervals(draws, index_along(model, axes, axes), prob, fit))
    description += "".join(model.remarks("transitions"))
    description += scenario_phrase(model, [block], at)
    return finish(table, fit, f"{description}.", empty_state_notes(model, values))


def chain_draws(
    model: LTA, values: Values, at: At, block: Initial | Transition
) -> tuple[np.ndarray, Coords]:
    """A block's mean probabilities (draw, ...) at each combination in `at`, and their labels."""
    baseline, *effects = block.variables.values()
    lists, designs = scenarios(model, at, baseline.dims)
    axes = lists | baseline.coords
    if not effects:
        return np.stack([values[baseline.name] for _ in designs], axis=1), axes
    size = model.states ** (1 + isinstance(block, Transition))
    patterns = sum(len(sample.people) for _, sample in _samples(model, block, model.design))
    values = affordable(values, patterns * size)  # the same draws at any values
    groups, draws = max(len(model.coords["group"]), 1), []
    chains = model.components(values, model.blocks.initial)  # as many as have their own pi and tau
    for samples in (_samples(model, block, design) for design in designs):
        for _, chain in chains:
            means = [sample_mean(f, chain, own, groups, size) for f, own in samples]
            draws.append(np.dstack(means))
    return np.stack(draws, axis=1), axes


def _samples(
    model: LTA, block: Initial | Transition, design: Design
) -> list[tuple[Steps, Population]]:
    """A block's probabilities, and whom they are averaged over: for each move, if moves differ."""
    if isinstance(block, Initial):
        first = replace(design, transition=design.transition[..., :0])
        people = population_of(model, first)
        return [(lambda values, design: [block.probabilities(values, design)], people)]

    def matrices(move: int, values: Values, design: Design) -> list[np.ndarray]:
        x = design.transition.repeat(move + 1, axis=1)
        return [block.probabilities(values, replace(design, transition=x), move)]

    spans = np.arange(block.n_moves).reshape((-1, 1) if block.by_wave else (1, -1))
    return [(partial(matrices, own[0]), _person_moves(model, design, own)) for own in spans]


def _person_moves(model: LTA, design: Design, moves: np.ndarray) -> Population:
    """Each person's given moves, as if each were a person with one move."""
    seen = moves < model.panel.last_wave[:, None]
    # A group in which nobody answered that late is averaged over its last known values.
    seen |= (np.bincount(design.group, seen.any(axis=1)) == 0)[design.group, None]
    x = design.transition[:, moves].reshape(seen.size, 1, -1)
    stacked = Design(design.group.repeat(len(moves)), x[:, 0, :0], x, x[..., :0])
    return population(stacked, (model.panel.represented[:, None] * seen).ravel())
