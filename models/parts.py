"""The tables in which the files of `blocks/` enter, and what those files share.

A block becomes a *part*: a `functools.partial` of a function that builds a graph, with the block's
arrays filled in. Those are inputs of the compiled graph, which so serves all models built alike.
"""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from ltabayes.spec.blocks.base import Block
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.emission import Emission

type Array = Any  # a NumPy array, or the tensor that stands for it in a graph
type Tensors = dict[str, Tensor]
type Part = Callable[..., Any]

LOG_ZERO = np.float64(-1e300)
"""Stands for log 0: no answers outweigh it, but 0 times it is not NaN and its sums are finite."""
SAFE_LOG_ODDS = 300
"""Scaled messages hold log odds between states of up to 345, less a margin for rounding."""


@singledispatch
def chain_part(block: Block, design: Design, distinct: Any) -> tuple[Part, np.ndarray]:
    """`part(values, log)` is P(state) or its logarithm, (..., [from_state], state, case).

    With it come the cases, (step,) if all histories share them and else (step, history).
    `distinct` takes arrays (step, history, ...), and gives their cases and then each one by case.
    """
    raise NotImplementedError(type(block))


@singledispatch
def rules_out(block: Block, design: Design) -> bool:
    """Whether a block of the chain can put odds beyond `SAFE_LOG_ODDS` against a state."""
    return False


class Symbols(NamedTuple):
    """All that decides the probability of a wave's answers to one family, given the state.

    `answers` are (symbol, item), and the items' covariates `x` (symbol, column). `slot` (symbol,)
    is 0 unless some family has slots.
    """

    answers: np.ndarray
    slot: np.ndarray
    x: np.ndarray


@singledispatch
def emission_parts(block: Emission, symbols: Symbols) -> list[Part]:
    """The `part(values)` sum to log P(answers | state), (..., state, symbol). A gap adds 0."""
    raise NotImplementedError(type(block))


@singledispatch
def mixture_parts(block: Block, first: np.ndarray, symbols: np.ndarray) -> tuple[Part, Part]:
    """`change(values)` may give variables a first axis of components; `combine` sums them out.

    It takes the values, the log-likelihoods (..., history), and the logged tables that each
    history's initial case `first` and its `symbols` (wave, history) point into.
    """
    raise NotImplementedError(type(block))


@singledispatch
def restriction(block: Block) -> Any:
    """None, or what holds the prior to where all `margins(values)` of some `names` are positive."""
    return None


def constant(table: np.ndarray) -> Part:
    """A part that no variable changes."""
    return partial(_constant, table)


def _constant(table: Array, values: Tensors) -> Tensor:
    return table


def spread(columns: np.ndarray, cell: np.ndarray, cells: int) -> np.ndarray:
    """(case, column) as (cell · column, case), with zeros outside each case's own cell."""
    table = np.zeros((cells, columns.shape[1], len(columns)))
    table[cell, :, np.arange(len(columns))] = columns
    return table.reshape(-1, len(columns))


def is_exponential(value: Tensor) -> bool:
    """Whether a variable is made from its logarithm, as given numbers are not."""
    return bool(value.owner and value.owner.op == pt.exp)


def log_of(value: Tensor) -> Tensor:
    """The logarithm of a variable, from before its exponential could underflow."""
    if is_exponential(value):
        return value.owner.inputs[0]
    return pt.switch(zero := pt.eq(value, 0), LOG_ZERO, pt.log(value + zero))


def map_arrays(function: Callable[[np.ndarray], Any], part: Any) -> Any:
    """Parts, however nested, with `function` applied to each array in a fixed order."""
    if isinstance(part, np.ndarray):
        return function(part)
    if isinstance(part, partial):
        return partial(part.func, *map_arrays(function, part.args))
    if isinstance(part, dict):
        return {name: map_arrays(function, entry) for name, entry in part.items()}
    if isinstance(part, tuple | list):
        return getattr(part, "_make", type(part))(map_arrays(function, entry) for entry in part)
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **map_arrays(function, vars(part)))
    return part
