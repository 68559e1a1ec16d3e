"""Random draws from the prior, and of answers, for PyMC's predictive sampling."""

from functools import cached_property
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy.special import softmax

from ltabayes.data.errors import InputError
from ltabayes.data.panel import MISSING, Panel
from ltabayes.models.blocks import initial_block, response_block, transition_block
from ltabayes.models.description import map_arrays
from ltabayes.models.layout import lay_out
from ltabayes.spec.model import LTA
from ltabayes.spec.order import level_weights, mean_levels
from ltabayes.spec.variables import Values, simplex_slices, sums_to_zero

MOST_PROPOSED_NUMBERS = 10**8


def observed_answers(panel: Panel) -> np.ndarray:
    """Every person's categorical answers and then their continuous ones, (person, wave, item)."""
    answers = np.dstack([panel.answers, panel.measures]) if panel.continuous else panel.answers
    return answers[panel.person_rows]


def typical_value(model: LTA, name: str) -> np.ndarray:
    """Where PyMC's own samplers start: the states apart, and in the order that the prior needs."""
    prior = model.prior[name]
    rank = np.argsort(model.ranking) if model.ordered else np.arange(model.states)
    height = (rank - rank.mean())[:, None]
    if name == "mu":
        means, sds = np.transpose(list(model.design.scaling["measure"].values()))
        return np.broadcast_to(means + sds * height, prior.mean.shape).copy()
    if name == "delta":
        tilt = 2 * height * level_weights(model)[name] * len(model.panel.item_names)
        weights = 1.0 if model.ordered else prior.concentration
        return _normalised(model, name, np.log(weights) + tilt + np.zeros(prior[0].shape))
    if name in ("pi", "tau"):
        weights = prior.concentration + model.variables[name].free
        return weights / weights.sum(axis=-1, keepdims=True)
    return prior[0]


def draw_prior(model: LTA, name: str, rng: np.random.Generator, *delta: np.ndarray) -> np.ndarray:
    """One draw of a variable from its prior. An ordered `mu` is drawn given `delta`."""
    if len(model.ranking) > 1 and name in ("delta", "mu"):
        return _draw_ordered(model, name, rng, {"delta": delta[0]} if delta else {})
    return _draw_unordered(model, name, rng, 1)[0]


def _normalised(model: LTA, name: str, logits: np.ndarray) -> np.ndarray:
    parts = [softmax(logits[..., part], axis=-1) for part in simplex_slices(model, name)]
    return np.concatenate(parts, axis=-1)


def _draw_unordered(model: LTA, name: str, rng: np.random.Generator, count: int) -> np.ndarray:
    variable, prior = model.variables[name], model.prior[name]
    size = (count, *variable.shape)
    if simplex_slices(model, name):
        # Gamma(a) is Gamma(a + 1) · U^(1/a), whose logarithm holds up under a tiny concentration.
        a = prior.concentration
        with np.errstate(divide="ignore"):
            logits = np.log(rng.gamma(a + 1, size=size)) - rng.exponential(size=size) / a
        draws = _normalised(model, name, logits)
    elif name == "sigma":
        draws = prior.guess * np.sqrt(prior.weight / rng.chisquare(prior.weight, size))
    else:
        draws = rng.normal(prior.mean, prior.sd, size) * ~variable.fixed
        if sums_to_zero(model, name):
            draws -= draws.mean(axis=-2, keepdims=True)
    return np.where(variable.repeated, draws[:, :1], draws)


def _draw_ordered(model: LTA, name: str, rng: np.random.Generator, given: Values) -> np.ndarray:
    """Rejection sampling, sped up wherever that leaves the distribution as it is."""
    names = [other for other in level_weights(model) if other not in given]
    variables = [model.variables[other] for other in names]
    # Waves or groups that share no entry are accepted one by one.
    apart = all(len(v.dims) == 3 and not v.repeated.any() for v in variables)
    # Under a prior that treats states alike, sorting them is as good as waiting for their order.
    alike = not given and all(
        (numbers == numbers[..., :1, :]).all() for other in names for numbers in model.prior[other]
    )
    size = sum(variable.free.size for variable in variables)
    result = np.full(model.variables[name].shape, np.nan)
    count, proposed = 1, 0
    while proposed < MOST_PROPOSED_NUMBERS:
        draws = {other: _draw_unordered(model, other, rng, count) for other in names}
        if alike:
            levels = mean_levels(model, draws)
            levels = levels if apart else levels.mean(axis=1, keepdims=True)
            source = levels.argsort(axis=-1)[..., np.argsort(model.ranking), None]
            draws = {
                other: np.take_along_axis(array, source if array.ndim == 4 else source[:, 0], -2)
                for other, array in draws.items()
            }
        rises = np.diff(mean_levels(model, given | draws)[..., model.ranking], axis=-1)
        in_order = (rises > 0).all(axis=-1)
        if apart:
            done = np.flatnonzero(in_order.any(axis=0))
            result[done] = draws[name][in_order.argmax(axis=0)[done], done]
        elif (accepted := in_order.all(axis=1)).any():
            result = draws[name][accepted.argmax()]
        if not np.isnan(result).any():
            return result
        proposed, count = proposed + count * size, min(4 * count, 10**6 // size + 1)
    raise InputError(
        "The prior almost never puts the states in the order asked for, so it cannot be drawn "
        f"from. Give {name} a prior that agrees with that order."
    )


class AnswerSampler:
    """Draws new answers for the panel's own people, with gaps where theirs have gaps."""

    def __init__(self, model: LTA) -> None:
        self.model = model

    @cached_property
    def _blocks(self) -> tuple[Any, Any]:
        """The layout, and a function from the variables to the tables of the likelihood."""
        layout = lay_out(self.model)
        data = map_arrays(pt.constant, layout)
        values = {name: pt.tensor(shape=v.shape) for name, v in self.model.variables.items()}
        blocks = {"pi": initial_block, "tau": transition_block, "delta": response_block}
        tables = [
            block(values, data) if name in values else pt.zeros(())
            for name, block in blocks.items()
        ]
        inputs = list(values.values())
        return layout, pytensor.function(inputs, tables, "FAST_COMPILE", on_unused_input="ignore")

    def __call__(self, rng: np.random.Generator, *variables: np.ndarray) -> np.ndarray:
        model, panel = self.model, self.model.panel
        values = dict(zip(model.variables, variables, strict=True))
        layout, tables = self._blocks
        initial, transitions, log_responses = tables(*variables)
        rows, people = panel.person_rows, panel.n_people
        history = model.histories.of_row[rows]

        def choose(chances: np.ndarray) -> np.ndarray:
            total = chances.cumsum(axis=-1)
            return (rng.random((*total.shape[:-1], 1)) * total[..., -1:] >= total).sum(axis=-1)

        stays = rng.random(people) < values.get("stayer_share", 0)
        path = [choose(initial.T[history if initial.shape[1] > 1 else 0 * history])]
        for case in layout.transition_case if "tau" in values else ():
            moved = choose(transitions[path[-1], :, case[history] if case.ndim else case])
            path.append(np.where(stays, path[-1], moved))
        states = np.transpose(path)

        node = np.zeros((people, 1), dtype=int)
        if model.random_intercept:
            node = rng.choice(len(layout.trait), node.shape, p=np.exp(layout.trait_log_weight))
        by_group = model.design.group[rows, None]
        cell = by_group if model.measurement == "by_group" else np.arange(panel.n_waves)

        answers = observed_answers(panel)
        if panel.items:
            cells = len(values["delta"]) if values["delta"].ndim == 3 else 1
            table = np.exp(log_responses).reshape(model.states, -1, cells, len(panel.responses))
            for item, part in enumerate(panel.response_slices):
                drawn = choose(table[states, node, cell % cells, part])
                answers[..., item] = np.where(answers[..., item] == MISSING, MISSING, drawn)
        if panel.continuous:
            where = (cell, states) if values["mu"].ndim == 3 else states
            measures = answers[..., len(panel.items) :]
            drawn = rng.normal(values["mu"][where], values["sigma"][where])
            measures[:] = np.where(np.isnan(measures), np.nan, drawn)
        return answers
