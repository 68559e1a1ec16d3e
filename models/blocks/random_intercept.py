"""The random intercept: a chain for each node of the trait's grid, with its logits shifted."""

from functools import partial

import numpy as np
import pytensor.tensor as pt

from ltabayes.models.forward import log_sum_exp
from ltabayes.models.parts import Array, Part, Tensor, Tensors, log_of, mixture_parts
from ltabayes.spec.blocks.random_intercept import RandomIntercept


def _at_each_node(delta: str, loading: str, trait: Array, values: Tensors) -> Tensors:
    log_delta = log_of(values[delta])
    shift = pt.shape_padright(trait, log_delta.ndim) * values[loading]
    logit = log_delta[..., 1::2] - log_delta[..., ::2] + shift
    return values | {delta: pt.exp(-pt.softplus(logit[..., None] * [1, -1.0]).flatten(logit.ndim))}


def _integral(log_weights: Array, values: Tensors, by_node: Tensor, *tables: Tensor) -> Tensor:
    return log_sum_exp(log_weights[:, None] + by_node, axis=-2)


@mixture_parts.register
def _trait(block: RandomIntercept, first: Array, symbols: Array) -> tuple[Part, Part]:
    log_weights = np.log(np.maximum(block.weights, np.finfo(float).tiny))
    change = partial(_at_each_node, *block.changes, block.loading.name, block.trait)
    return change, partial(_integral, log_weights)
