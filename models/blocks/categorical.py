"""Categorical items: a wave's log probability is the sum of log `delta` over its responses.

With covariates, P(level) ∝ delta · exp(x · effects).
"""

from functools import partial

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.forward import log_sum_exp
from ltabayes.models.items import affected, by_symbol, responses, with_effects
from ltabayes.models.parts import (
    LOG_ZERO,
    Array,
    Part,
    Symbols,
    Tensor,
    Tensors,
    emission_parts,
    log_of,
)
from ltabayes.spec.blocks.categorical import Categorical


def _log_delta(name: str, values: Tensors) -> Tensor:
    return log_of(values[name])


def _by_level(log_delta: Part, response: Array, spare: Array, values: Tensors) -> Tensor:
    """(..., state, item, level, symbol). Items with fewer levels than others have `spare` ones."""
    return log_delta(values)[..., response, :] + spare[..., None]


def _log_logit(logits: Part, chosen: Array, values: Tensors) -> Tensor:
    own = logits(values)
    return (chosen * (own - pt.expand_dims(log_sum_exp(own, axis=-2), -2))).sum(axis=(-3, -2))


@emission_parts.register
def _categorical(block: Categorical, symbols: Symbols) -> list[Part]:
    delta, items = block.delta, np.flatnonzero(affected(block))
    plain = responses(block, symbols, delta.parts, partial(_log_delta, delta.name))
    if not len(items):
        return [plain]
    start, stop = np.transpose([[delta.parts[at].start, delta.parts[at].stop] for at in items])
    level = np.arange((stop - start).max())
    exists = level < (stop - start)[:, None]
    response = start[:, None] + level * exists
    baseline = partial(
        _by_level, by_symbol(block, delta, symbols.slot), response, LOG_ZERO * ~exists
    )
    chosen = 1.0 * (symbols.answers.T[items, None] == level[:, None])
    return [plain, partial(_log_logit, with_effects(block, symbols, baseline, response), chosen)]
