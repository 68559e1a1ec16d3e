"""Where people start and how they move: `pi` and `tau`, with a cell for each group and move."""

from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.parts import Part, Tensor, Tensors, chain_part, log_of, rules_out
from ltabayes.spec.blocks.chain import Design, Initial, Transition
from ltabayes.spec.variables import Variable


def _by_cell(name: str, cell_axes: tuple[int, ...], values: Tensors, log: bool) -> Tensor:
    table, count = log_of(values[name]) if log else values[name], len(cell_axes)
    table = pt.moveaxis(table, cell_axes, tuple(range(-count, 0)))
    return table.flatten(table.ndim - count + 1) if count else table[..., None]


def cells(variable: Variable) -> Part:
    """A variable of the chain, with its groups and moves along one last axis."""
    axes = tuple(axis for axis, dim in enumerate(variable.dims) if dim in ("group", "move"))
    return partial(_by_cell, variable.name, axes)


@chain_part.register
def initial_cells(block: Initial, design: Design, distinct: Any) -> tuple[Part, np.ndarray]:
    cell = design.group[None] if "group" in block.pi.dims else np.zeros(1, int)
    return cells(block.pi), cell


@chain_part.register
def transition_cells(block: Transition, design: Design, distinct: Any) -> tuple[Part, np.ndarray]:
    matrices = block.n_moves if block.by_wave else 1
    move = np.arange(block.n_moves) % matrices
    cell = design.group * matrices + move[:, None] if "group" in block.tau.dims else move
    return cells(block.tau), cell


@rules_out.register
def forbids_a_move(block: Transition, design: Design) -> bool:
    return not block.allowed.all()


@rules_out.register
def forbids_a_start(block: Initial, design: Design) -> bool:
    """A state that the first wave lacks does not count, as it gives no answers there either."""
    return bool((~block.pi.absent & (block.pi.constant == 0)).any())
