"""Draw parameters from the prior, and panels from parameters."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_CELLS, MAX_WAVES
from ltabayes.data.panel import MISSING, Item, Panel
from ltabayes.spec import probabilities as blocks
from ltabayes.spec.covariates import Design
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.options import whole_number
from ltabayes.spec.order import level_gaps, mean_levels
from ltabayes.spec.priors import Beta, Dirichlet, Normal
from ltabayes.spec.values import as_numbers, check_values
from ltabayes.spec.variables import MEASUREMENT_VARIABLES, Values, simplex_slices, sums_to_zero

type Seed = int | np.random.SeedSequence | np.random.Generator | None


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
        `tau` may have a leading axis of moves, and `mu` and `sigma` (state, measure),
        `stayer_share` and `loading` (item) add their blocks.

    Returns
    -------
    panel : Panel
        One row for each person.
    states : int array (person, wave)
        The true states, as positions from 0 along the state axes of the variables.

    Examples
    --------
    >>> panel, states = simulate(
    ...     pi=[0.7, 0.3], tau=[[0.8, 0.2], [0.1, 0.9]],
    ...     delta=[[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4], people=800, waves=3, seed=1,
    ... )
    """
    if model is None:
        model = _implied_model(variables, people, waves)
    elif people is not None or waves is not None:
        raise InputError("A model brings its own people and waves, so leave those arguments out.")
    check_model("simulate", model)
    values = check_values(model, variables)
    if (level_gaps(model, values) <= 0).any():
        raise InputError(
            "The model orders its states by mean level, and these values break that order: "
            f"the mean levels are {mean_levels(model, values).squeeze().round(3).tolist()}."
        )
    return replicate(model, values, np.random.default_rng(seed))


def replicate(model: LTA, values: Values, rng: np.random.Generator) -> tuple[Panel, np.ndarray]:
    """`simulate` for values that are known to be valid."""
    rows = model.panel.person_rows
    panel, design = model.panel.take(rows, np.ones_like(rows)), model.design.take(rows)
    states = _draw_states(model, values, design, rng)
    slot = blocks.measurement_slot(model, design.group[:, None], np.arange(panel.n_waves))

    answers, measures = np.empty_like(panel.answers), panel.measures
    if model.random_intercept:
        nodes, weights = blocks.trait_nodes()
        trait = rng.choice(nodes, size=(len(rows), 1), p=weights)
    for item, part in enumerate(panel.response_slices):
        chance = blocks.by_slot(model, values, "delta")[slot, states, part]
        if model.random_intercept:
            chance[..., 1] = blocks.shifted_by_trait(chance[..., 1], values["loading"][item], trait)
            chance[..., 0] = 1 - chance[..., 1]
        answers[:, :, item] = _draw_categories(chance, rng)
    answers[panel.answers == MISSING] = MISSING
    if panel.continuous:
        mu, sigma = (blocks.by_slot(model, values, name)[slot, states] for name in ("mu", "sigma"))
        measures = np.where(np.isnan(measures), np.nan, rng.normal(mu, sigma))
    return replace(panel, answers=answers, measures=measures), states


def _draw_categories(chance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cumulative = chance.cumsum(axis=-1)
    return (rng.random((*chance.shape[:-1], 1)) * cumulative[..., -1:] >= cumulative).sum(axis=-1)


def _draw_states(
    model: LTA, values: Values, design: Design, rng: np.random.Generator
) -> np.ndarray:
    people = np.arange(len(design.group))
    states = np.empty((len(people), model.panel.n_waves), dtype=np.intp)
    states[:, 0] = _draw_categories(blocks.initial_probabilities(model, values, design), rng)
    for move in range(model.panel.n_waves - 1):
        tau = blocks.transition_probabilities(model, values, design, move)
        states[:, move + 1] = _draw_categories(tau[people, states[:, move]], rng)
    if model.stayers:
        stays = rng.random(len(people)) < values["stayer_share"]
        states[stays] = states[stays, :1]
    return states


def _implied_model(variables: dict[str, Any], people: Any, waves: Any) -> LTA:
    """The model that the variables' shapes describe, of a panel with no answer missing."""
    people, waves = whole_number("people", people), whole_number("waves", waves, most=MAX_WAVES)
    given = {name: as_numbers(name, value) for name, value in variables.items()}
    delta, mu = given.get("delta", np.empty((0, 0, 0))), given.get("mu", np.empty((0, 0)))
    if (
        np.ndim(given.get("pi", 0)) != 1
        or (delta.ndim, mu.ndim) != (3, 2)
        or not delta.size + mu.size
    ):
        raise InputError(
            "simulate needs pi as (state), and delta as (state, item, level) or mu and sigma as "
            "(state, measure)."
        )
    n_items, n_measures = delta.shape[1], mu.shape[1]
    if people * waves * (n_items + n_measures) > MAX_CELLS:
        raise InputError(f"People x waves x items may be at most {MAX_CELLS:,}.")
    levels = [len(np.trim_zeros(chances, "b")) for chances in delta.sum(axis=0)]
    if delta.size:
        variables["delta"] = delta[..., : max(levels)]
    panel = Panel(
        answers=np.zeros((people, waves, n_items), dtype=np.int16),
        items=tuple(Item(f"item{j}", _numerals(n)) for j, n in enumerate(levels, start=1)),
        measures=np.random.default_rng(0).random((people, waves, n_measures)),
        continuous=tuple(f"measure{m}" for m in _numerals(n_measures)),
        waves=_numerals(waves),
        ids=np.arange(1, people + 1),
        frequency=np.ones(people, dtype=np.int64),
    )
    return LTA(
        panel,
        len(given["pi"]),
        transitions="by_wave" if np.ndim(given.get("tau", 0)) == 3 else "constant",
        stayers="stayer_share" in given,
        random_intercept="loading" in given,
    )


def _numerals(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))


def draw_prior(model: LTA, rng: np.random.Generator) -> Values:
    """One draw of every variable from the prior."""
    measured = [name for name in MEASUREMENT_VARIABLES if name in model.variables]
    for _ in range(100_000):
        values = {name: _draw_variable(model, name, rng) for name in model.variables}
        if not model.ordered:
            return values
        # Sorting exchangeable states is the same as waiting for a sorted draw, and K! times faster.
        if not any(
            np.ptp(array, axis=-2).any() for name in measured for array in model.prior[name]
        ):
            values |= sort_states(model, values)
        if (level_gaps(model, values) > 0).all():
            return values
    raise InputError("The priors give almost no chance to the order that the model imposes.")


def sort_states(model: LTA, values: Values) -> Values:
    """The measurement variables, their states rearranged to follow the model's ranking.

    Where only some items vary, all waves or groups are sorted as the first one is.
    """
    order = np.argsort(mean_levels(model, values), axis=-1)[:, np.argsort(model.ranking)]
    if model.varying_items and len(model.varying_items) < len(model.panel.item_names):
        order = order[:1]
    return {
        name: np.take_along_axis(
            values[name], order[0 if values[name].ndim == 2 else ..., :, None], -2
        )
        for name in MEASUREMENT_VARIABLES
        if name in values
    }


def _draw_variable(model: LTA, name: str, rng: np.random.Generator) -> np.ndarray:
    prior, variable = model.prior[name], model.variables[name]
    if isinstance(prior, Dirichlet):
        # Gamma(a) is Gamma(a + 1) · Uniform^(1/a), which on the log scale cannot underflow.
        shape = prior.concentration
        with np.errstate(divide="ignore"):
            logs = np.log(rng.gamma(shape + 1)) + np.log(rng.random(shape.shape)) / shape
        parts = [softmax(logs[..., part], axis=-1) for part in simplex_slices(model, name)]
        draw = np.concatenate(parts, axis=-1)
    elif isinstance(prior, Normal):
        draw = np.where(variable.fixed, 0.0, rng.normal(prior.mean, prior.sd))
        if sums_to_zero(model, name):
            draw -= draw.mean(axis=-2, keepdims=True)
    elif isinstance(prior, Beta):
        return np.asarray(rng.beta(prior.a, prior.b))
    else:
        draw = prior.guess * np.sqrt(prior.weight / rng.chisquare(prior.weight))
    return np.where(variable.repeated, draw[:1], draw)
