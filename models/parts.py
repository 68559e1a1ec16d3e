"""The tables in which the files of `blocks/` enter, and what those files share.

A block becomes a *part*: a `functools.partial` of a function that builds a graph, with the block's
arrays filled in. Those are inputs of the compiled graph, which so serves all models built alike.
"""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import partial, singledispatch
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable as Tensor

from ltabayes.spec.blocks.base import Block
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.variables import Positive

type Array = Any  # a NumPy array, or the tensor that stands for it in a graph
type Tensors = dict[str, Tensor]
type Part = Callable[..., Any]

LOG_ZERO = np.float64(-1e300)
"""Stands for log 0: no answers outweigh it, but 0 times it is not NaN and its sums are finite."""
SAFE_LOG_ODDS = 300
"""Scaled messages hold log odds between states of up to 345, less a margin for rounding."""


@singledispatch
def chain_part(block: Block, design: Design, distinct: Any) -> tuple[Part, np.ndarray]:
    """`part(values, log)` is P(state) or its logarithm, ([from_state], state, case).

    With it come the cases, (step,) if all histories share them and else (step, history).
    `distinct` takes arrays (step, history, ...), and gives their cases and then each one by case.
    """
    raise NotImplementedError(type(block))


@singledispatch
def rules_out(block: Block, design: Design) -> bool:
    """Whether a block of the chain can put odds beyond `SAFE_LOG_ODDS` against a state."""
    return False


@singledispatch
def emission_part(block: Emission, answers: np.ndarray, slot: np.ndarray | None) -> Part:
    """`part(values)` is log P(answers | state), (..., state, symbol). A gap contributes 0.

    `answers` are (symbol, item), and `slot` (symbol,) is None unless the variables have slots.
    """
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


def numeric(term: Part, block: Emission, answers: np.ndarray, slot: Array, gap: Any) -> Part:
    """The part of items that are numbers. `gap` is any answer with a finite density.

    `term(answers, *variables)` is one answer's log density. Positive variables come as logarithms.
    """
    logged = {name: isinstance(v.support, Positive) for name, v in block.variables.items()}
    given = ~np.isnan(answers)
    return partial(_numeric, term, logged, np.where(given, answers, gap).T, 1.0 * given.T, slot)


def _numeric(term: Part, logged: Any, y: Array, given: Array, slot: Array, values: Any) -> Tensor:
    own = (log_of(values[name]) if log else values[name] for name, log in logged.items())
    by_symbol = (a[..., None] if slot is None else pt.moveaxis(a, -3, -1)[..., slot] for a in own)
    return (given * term(y, *by_symbol)).sum(axis=-2)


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
