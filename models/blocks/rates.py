"""Continuous time: the matrix for a gap is exp(Q · gap), and covariates multiply the rates in Q.

A gap that ends with the very entry into a state has that matrix times the rates, a density.
"""

from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.blocks.chain import cells
from ltabayes.models.exponential import after_moves
from ltabayes.models.parts import Array, Part, Tensor, Tensors, chain_part, log_of, rules_out
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.rates import ENTRY, GAP, Rates, X


def _rates(baseline: Part, group: Array, effects: str | None, x: Array, values: Tensors) -> Tensor:
    logs = baseline(values, True)[..., group]
    return pt.exp(logs + pt.dot(values[effects], x) if effects else logs)


def _over_gaps(rates: Part, gap: Array, entry: Array, values: Tensors, log: bool) -> Tensor:
    """A case is a `gap` (case,) with its rates. `entry` is 1 or 0, or None if there is none."""
    own = rates(values)
    matrix = after_moves(own * gap)
    if entry is not None:
        matrix = pt.switch(entry, (matrix[:, :, None] * own).sum(axis=1), matrix)
    return log_of(matrix) if log else matrix


@chain_part.register
def _gaps(block: Rates, design: Design, distinct: Any) -> tuple[Part, np.ndarray]:
    case, group, move = distinct(design.group[None], design.transition.swapaxes(0, 1))
    effects, entry = block.effects.name if block.effects else None, move[:, ENTRY]
    rates = partial(_rates, cells(block.rates), group, effects, move[:, X].T)
    return partial(_over_gaps, rates, move[:, GAP], entry if entry.any() else None), case


@rules_out.register
def _any_gap(block: Rates, design: Design) -> bool:
    """A short gap makes any move as unlikely as one likes, and a long one any stay."""
    return True
