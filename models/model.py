"""The PyMC model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import constant_fold

from ltabayes.data.errors import InputError
from ltabayes.data.panel import MISSING
from ltabayes.data.stored import observed_axes
from ltabayes.models.coordinates import WithAxes
from ltabayes.models.likelihood import lay_out
from ltabayes.models.nuts.random_variable import started, whole_array
from ltabayes.models.parts import Tensor, Tensors, is_exponential, map_arrays
from ltabayes.models.posterior import restrictions_of
from ltabayes.models.priors import density, distribution
from ltabayes.models.scaled import can_rule_out
from ltabayes.models.supports import coordinates
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import replicate
from ltabayes.spec.variables import Values, Variable


def build_model(model: LTA, start: Values) -> pm.Model:
    """`pymc_model`, with any integral on the grid that the model has. Samplers begin at `start`."""
    panel = model.panel
    coords = {dim: labels for dim, labels in model.coords.items() if labels}
    (dims, labels), observed = observed_axes(panel), pt.constant(panel.by_person())
    coords |= {dims[0]: list(range(len(observed.data))), **labels}
    with pm.Model(coords=coords) as built:
        values: Tensors = {}
        for name, variable in model.variables.items():
            values[name] = _declare(model, variable, start[name], values)
        functions = partial(_per_person, model), partial(draw_answers, model)
        hidden = whole_array("HiddenMarkov", observed, [], list(values.values()), *functions)
        built.register_rv(hidden, "answers", observed=observed, dims=dims)
    return built


def _per_person(model: LTA, answers: Tensor, *variables: Tensor) -> Tensor:
    """Each person's log-likelihood, times any survey weight."""
    (given,) = constant_fold([answers], raise_not_constant=False)
    if isinstance(given, Tensor):
        raise InputError("The answers must be observed, as an array of (person, wave, question).")
    if not np.array_equal(given, model.panel.by_person(), equal_nan=True):
        model = _with_answers(model, given)
    values = dict(zip(model.variables, variables, strict=True))
    # This density is asked about any values, far outside the posterior too. Probabilities that
    # are given, as by `pm.do`, may even be 0.
    chain = [v.name for block in model.blocks.chain for v in block.variables.values() if v.parts]
    in_logs = can_rule_out(model) or not all(is_exponential(values[name]) for name in chain)
    likelihood = map_arrays(pt.constant, lay_out(model))._replace(in_logs=in_logs)
    rows = model.panel.person_rows
    terms = likelihood.by_history(values)[model.histories.of_row[rows]]
    return terms * model.panel.weight[rows] if model.panel.is_weighted else terms


def _with_answers(model: LTA, answers: np.ndarray) -> LTA:
    """The model of the same people, had they given other answers, as `pm.observe` asks."""
    model = model.one_row_each()
    own = model.panel.arrays
    if answers.shape != (shape := model.panel.by_person().shape):
        raise InputError(
            f"The answers must have the shape {shape}, not {answers.shape}. For other people, "
            "build pymc_model(model.with_panel(panel))."
        )
    edges = np.cumsum([array.shape[2] for array in own.values()])
    levels, *numbers = np.split(
        answers.astype(float).reshape(model.panel.given.shape), edges[:-1], axis=2
    )
    sizes = [len(item.levels) for item in model.panel.items]
    if ((levels < 0) | (levels >= sizes) | (levels % 1 > 0)).any():
        raise InputError("A categorical answer is its position among the levels, from 0, or NaN.")
    arrays: list[Any] = [np.nan_to_num(levels, nan=MISSING).astype(np.int16), *numbers]
    return model.with_answers(replace(model.panel, **dict(zip(own, arrays, strict=True))))


def draw_answers(model: LTA, rng: np.random.Generator, *variables: np.ndarray) -> np.ndarray:
    """New answers for the panel's own people, with gaps where theirs have gaps."""
    values = dict(zip(model.variables, map(np.asarray, variables), strict=True))
    return replicate(model.near(values), values, rng)[0].by_person()


def _declare(model: LTA, variable: Variable, start: np.ndarray, earlier: Tensors) -> Tensor:
    """Add a variable to the model in context, as PyMC's own distribution if there is one."""
    name, dims, free = variable.name, variable.dims, variable.free
    if not free.any():
        return pm.Deterministic(name, pt.constant(start).copy(), dims=dims)
    logp: Any = map_arrays(pt.constant, density(variable.prior, variable))
    draw: Any = variable.draw
    plain, parents = free.all() and len(variable.parts) < 2 and not variable.zero_sum, []
    for own in restrictions_of(model):
        if name in own.names:
            parents = [earlier[other] for other in own.names[: own.names.index(name)]]
            # The last of the variables that are restricted together carries the wall.
            logp = partial(_walled, logp, own if name == own.names[-1] else None)
            plain, draw = False, partial(own.draw, model)
    if plain and (random := distribution(variable.prior)) is not None:
        random = started(random, start)
    else:
        family = "ZeroSum" * variable.zero_sum + type(variable.prior).__name__
        shown = [_one_if_alike(numbers[free]) for numbers in variable.prior]
        random = whole_array(family, pt.constant(start), shown, parents, logp, draw)
    transform = WithAxes(
        map_arrays(pt.constant, coordinates(variable.support, variable)), len(dims)
    )
    return pm.modelcontext(None).register_rv(random, name, dims=dims, default_transform=transform)


def _one_if_alike(numbers: np.ndarray) -> np.ndarray:
    return numbers if np.ptp(numbers) else numbers[0]


def _walled(logp: Any, restriction: Any, value: Tensor, *parents: Tensor) -> Tensor:
    if restriction is None:
        return logp(value)
    margins = restriction.margins(dict(zip(restriction.names, [*parents, value], strict=True)))
    return logp(value) + pt.switch((margins > 0).all(), 0.0, -np.inf)
