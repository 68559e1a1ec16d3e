"""Draw parameters from the prior, and panels from parameters."""

from itertools import product
from typing import Any

import numpy as np
from scipy.special import softmax

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.spec.blocks.base import TINY, Block, Component, draw_categories
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.order import mean_levels
from ltabayes.spec.implied import implied_model
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import Values

type Seed = int | np.random.SeedSequence | np.random.Generator | None

BATCH, MOST_BATCHES = 200, 2_500
"""Draws from the prior that are tried against an order."""
MOST_ANSWERS = 6_000_000
"""Drawn at a time, as each takes some 60 bytes to work out."""
NO_CHANCE = "The priors give almost no chance to the order that the model imposes."
NO_REPLICATES = "A predictive check", "Check a fit of the panel without its design."


def simulate(
    model: LTA | None = None,
    *,
    people: int | None = None,
    waves: int | None = None,
    seed: Seed = None,
    **variables: Any,
) -> tuple[Panel, np.ndarray]:
    """Simulate a panel from known parameters.

    Parameters
    ----------
    model : LTA, optional
        With a model, the result replicates its panel: the same people, covariates and missing
        answers. Without one, the variables given decide the model.
    people, waves : int
        The size of the panel, if there is no model.
    seed : int, optional
    **variables : arrays
        `pi` (state), `tau` (from_state, to_state) and `delta` (state, item, level), where an item
        with fewer levels ends in zeros; or whichever variables the model has. With no model,
        `tau` may have a leading axis of moves, and the variables of other families of items
        (state, item), `stayer_share` and `loading` (item) add their blocks. Counts with no
        `count_dispersion` are Poisson.

    Returns
    -------
    panel : Panel
        One row for each person.
    states : int array (person, wave)
        The true states, as positions from 0 along the state axes of the variables. With visit
        times it is (visit, 1), as the panel's own arrays are.

    Examples
    --------
    >>> panel, states = simulate(
    ...     pi=[0.7, 0.3], tau=[[0.8, 0.2], [0.1, 0.9]],
    ...     delta=[[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4], people=800, waves=3, seed=1,
    ... )
    """
    if model is None:
        model = implied_model(variables, people, waves)
    elif people is not None or waves is not None:
        raise InputError("A model brings its own people and waves, so leave those arguments out.")
    check_model("simulate", model)
    values = check_values(model, variables)
    if (model.blocks.order.gaps(values) <= 0).any():
        levels = mean_levels(model.blocks.emissions, values).squeeze().round(3).tolist()
        raise InputError(
            "The model orders its states by mean level, and these values break that order: "
            f"the mean levels are {levels}."
        )
    return replicate(model.near(values), values, np.random.default_rng(seed))


def replicate(
    model: LTA, values: Values, rng: np.random.Generator, revealed: bool = False
) -> tuple[Panel, np.ndarray]:
    """`simulate` for values that are known to be valid.

    With `revealed`, the answers that reveal a state stay where the panel has them.
    """
    model = model.one_row_each()
    panel, design, revealed = model.panel, model.design, revealed and bool(model.blocks.masks)
    components, member = model.components(values), np.zeros(len(panel.ids), dtype=np.intp)
    ahead: Any = None
    if revealed and panel.waves:
        possible = model.possible(panel)
        ahead, logs = zip(*(_ahead(model, c, design, possible) for c in components), strict=True)
        member = draw_categories(softmax(logs, axis=0).T, rng)
    elif len(components) > 1:
        member = rng.choice(len(components), len(member), p=[c.weight for c in components])
    states, waves = np.empty(panel.answers.shape[:2], dtype=np.intp), range(panel.answers.shape[1])
    if isinstance(panel, Visits):
        initial, rates = model.blocks.chain
        left = panel.by_visit(model.possible) if revealed else None
        first = initial.probabilities(values, design.take(panel.starts))
        panel, states = rates.draw_path(values, panel, design, first, left, rng)
    arrays = {name: np.empty_like(array) for name, array in panel.arrays.items()}
    each = sum(array[0].size for array in arrays.values())
    for number in np.unique(member):
        own, people = components[number].values, np.flatnonzero(member[panel.owner] == number)
        if panel.waves:
            given = ahead[number][:, people] if ahead else np.ones(panel.n_waves)
            states[people] = _draw_states(model, own, design.take(people), given, rng)
        lots = np.array_split(people, 1 + len(people) * each // MOST_ANSWERS)
        for block, some in product(model.blocks.emissions, lots):
            slot = block.slot(design.group[some, None], np.array(waves))
            answers = block.simulate(own, slot, states[some], design.items[some], rng)
            arrays[block.array][some, :, block.among] = answers
    for mask in model.blocks.masks:
        mask.amend(panel, states, arrays)
    return panel.with_gaps_in(arrays), states


def _ahead(
    model: LTA, component: Component, design: Design, possible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Backward messages (wave, person, state) of what is `possible`, and its log probability."""
    (initial, *transition), (weight, values) = model.blocks.chain, component
    ahead, logs = possible.swapaxes(0, 1).astype(float), np.log(weight + TINY)
    for move in reversed(range(len(ahead) - 1)):
        tau = transition[0].probabilities(values, design, move)
        ahead[move] *= np.vecdot(tau, ahead[move + 1, :, None]) + TINY
        ahead[move] /= (total := ahead[move].sum(axis=1))[:, None]
        logs = logs + np.log(total)
    return ahead, logs + np.log(np.vecdot(initial.probabilities(values, design), ahead[0]) + TINY)


def _draw_states(
    model: LTA, values: Values, design: Design, ahead: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    people, (initial, *transition) = np.arange(len(design.group)), model.blocks.chain
    path = [draw_categories(initial.probabilities(values, design) * ahead[0], rng)]
    for move in range(model.panel.n_waves - 1):
        tau = transition[0].probabilities(values, design, move)
        path.append(draw_categories(tau[people, path[-1]] * ahead[move + 1], rng))
    return np.transpose(path)


def exchangeable(model: LTA) -> bool:
    """Whether the priors of the items treat all states alike that an order ranks."""
    measured = [v for block in model.blocks.emissions for v in block.variables.values()]
    ranked = model.blocks.order.ranking
    priors = [array[..., ranked, :] for v in measured if "state" in v.dims for array in v.prior]
    return all((array == array[..., :1, :]).all() for array in priors)


def unforced_draws(
    model: LTA, rng: np.random.Generator, count: int, *blocks: Block
) -> tuple[Values, np.ndarray]:
    """Draws (draw, ...) from some blocks' prior without its order, and which of them meet it.

    Exchangeable states are sorted, which is like waiting for a sorted draw, but K! times faster.
    """
    order = model.blocks.order
    values = {name: v.draw(rng, count) for own in blocks for name, v in own.variables.items()}
    if len(order.ranking) < 2:
        return values, np.ones(count, dtype=bool)
    values = order.sort(values) if exchangeable(model) else values
    return values, (order.gaps(values) > 0).all(axis=1)


def draw_prior(model: LTA, rng: np.random.Generator) -> Values:
    """One draw of every variable from the prior."""
    for count in [1, *[BATCH] * MOST_BATCHES]:
        values, met = unforced_draws(model, rng, count, *model.blocks)
        if met.any():
            return {name: array[met.argmax(), ...] for name, array in values.items()}
    raise InputError(NO_CHANCE)
