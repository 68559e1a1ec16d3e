"""Covariates on the chain, by multinomial logits: P(state) ∝ baseline · exp(x · effects)."""

from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.blocks.chain import (
    forbids_a_move,
    forbids_a_start,
    initial_cells,
    transition_cells,
)
from ltabayes.models.parts import SAFE_LOG_ODDS, Array, Part, Tensor, chain_part, rules_out, spread
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.logit import InitialLogit, TransitionLogit

FARTHEST_EFFECT = 20
"""How many prior standard deviations the data may move an effect from its mean."""


def _logit(
    baseline: Part, name: str, by_wave: bool, cell: Array, x: Array, values: Any, log: bool
) -> Tensor:
    """A case is a covariate pattern: a `cell` (case,), and `x` ([move ·] covariate, case)."""
    effects = values[name]
    if by_wave:
        effects = pt.moveaxis(effects, 0, -2).flatten(effects.ndim - 1)
    logits = baseline(values, True)[..., cell] + pt.dot(effects, x)
    return (pt.special.log_softmax if log else pt.special.softmax)(logits, axis=-2)


def _predictors(block: Any, design: Design) -> np.ndarray:
    """(step, history, covariate)."""
    is_first = isinstance(block, InitialLogit)
    return design.initial[None] if is_first else design.transition.swapaxes(0, 1)


@chain_part.register
def _patterns(
    block: InitialLogit | TransitionLogit, design: Design, distinct: Any
) -> tuple[Part, np.ndarray]:
    plain: Any = initial_cells if isinstance(block, InitialLogit) else transition_cells
    (baseline, cell), x = plain(block, design, distinct), _predictors(block, design)
    moves = len(x) if (by_wave := "move" in block.effects.dims) else 1
    case, cell, x = distinct(np.broadcast_to(cell.reshape(len(x), -1), x.shape[:2]), x)
    x = spread(x, cell % moves, moves)
    return partial(_logit, baseline, block.effects.name, by_wave, cell, x), case


@rules_out.register
def _far_out(block: InitialLogit | TransitionLogit, design: Design) -> bool:
    farthest, (mean, sd) = abs(_predictors(block, design)).max(axis=(0, 1)), block.effects.prior
    forbids: Any = forbids_a_start if isinstance(block, InitialLogit) else forbids_a_move
    return (
        forbids(block, design)
        or (farthest * (abs(mean) + FARTHEST_EFFECT * sd)).max() > SAFE_LOG_ODDS
    )
