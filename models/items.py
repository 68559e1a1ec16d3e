"""What the families of items share: finding each symbol's own numbers in their variables."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt

from ltabayes.data.panel import MISSING
from ltabayes.models.parts import Array, Part, Symbols, Tensor, Tensors, log_of, spread
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.priors import Parts
from ltabayes.spec.variables import Positive, Variable


def by_symbol(block: Emission, variable: Variable, slot: np.ndarray) -> Part:
    """A variable as (..., [state], label, symbol or 1); a positive one as its logarithm."""
    axis = -len(variable.dims) if block.by in variable.dims else None
    logged = bool(variable.parts) or isinstance(variable.support, Positive)
    return partial(_by_symbol, variable.name, logged, axis, axis and slot)


def _by_symbol(name: str, logged: bool, axis: int | None, slot: Array, values: Tensors) -> Tensor:
    value = log_of(values[name]) if logged else values[name]
    return value[..., None] if axis is None else pt.moveaxis(value, axis, -1)[..., slot]


def with_effects(block: Emission, symbols: Symbols, plain: Part, predictors: Array = None) -> Part:
    """`plain`, plus what covariates add to these `predictors`; by default, to all of them."""
    if not (effects := block.effects):
        return plain
    beta, x = effects.beta, symbols.x[:, effects.column]
    slots = beta.shape[0] if block.by in beta.dims else 1
    predictors = np.arange(effects.size) if predictors is None else predictors
    acts = 1.0 * (predictors[..., None] == np.tile(effects.target, slots))
    x = spread(x, symbols.slot % slots, slots)
    return partial(_add_effects, plain, beta.name, block.by in beta.dims, acts, x)


def _add_effects(
    plain: Part, name: str, has_slots: bool, acts: Array, x: Array, values: Tensors
) -> Tensor:
    """`acts` is (*predictor, [slot ·] term), and `x` ([slot ·] term, symbol)."""
    beta = values[name]
    beta = pt.moveaxis(beta, 0, -2).flatten(beta.ndim - 1) if has_slots else beta
    return plain(values) + pt.dot(pt.expand_dims(beta, tuple(range(-acts.ndim, -1))) * acts, x)


class Numbers(NamedTuple):
    """Answers `y` (item, symbol), and 1 where they are `given`. A gap holds any likely answer.

    `variables` are the family's own, `by_symbol`, and the first has its effects added.
    """

    y: Array
    given: Array
    variables: list[Part]


def independent(term: Part, answers: Numbers, values: Tensors) -> Tensor:
    """The log density of independent items, from that of one: `term(y, *variables)`."""
    variables = (own(values) for own in answers.variables)
    return (answers.given * term(answers.y, *variables)).sum(axis=-2)


def numbers(block: Emission, symbols: Symbols, gap: Array, *variables: Variable) -> Numbers:
    """The answers to a family of items that are numbers."""
    given = ~np.isnan(symbols.answers)
    main, *others = (by_symbol(block, own, symbols.slot) for own in variables)
    y = np.where(given, symbols.answers, gap).T
    return Numbers(y, 1.0 * given.T, [with_effects(block, symbols, main), *others])


def responses(block: Emission, symbols: Symbols, levels: Parts, table: Part) -> Part:
    """Of items with these `levels`, from `table(values)`: log P(response), (..., state, response).

    Only the items on which no covariate acts count.
    """
    symbol, item = np.nonzero((symbols.answers != MISSING) & ~affected(block))
    given = np.zeros((len(symbols.answers), levels[-1].stop))
    given[
        symbol, np.array([part.start for part in levels])[item] + symbols.answers[symbol, item]
    ] = 1
    has_slots = block.by in block.main.dims
    given = spread(given, symbols.slot, block.main.shape[0]) if has_slots else given.T
    return partial(_responses, table, has_slots, given)


def _responses(table: Part, has_slots: bool, given: Array, values: Tensors) -> Tensor:
    """`given` ([slot ·] response, symbol) is 1 for each response that was given."""
    logs = table(values)
    return pt.dot(logs.swapaxes(-3, -2).flatten(logs.ndim - 1) if has_slots else logs, given)


def affected(block: Emission) -> np.ndarray:
    """Whether covariates act on each item."""
    return np.isin(block.items, [item for item, *_ in block.effects.terms] if block.effects else [])
