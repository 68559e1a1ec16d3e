"""A mixture of chains: `pi` and `tau` already have an axis of components, which is summed out."""

from functools import partial

from ltabayes.models.forward import log_sum_exp
from ltabayes.models.parts import Array, Part, Tensor, Tensors, log_of, mixture_parts
from ltabayes.spec.blocks.chains import Chains


def _over_components(name: str, values: Tensors, by_component: Tensor, *tables: Tensor) -> Tensor:
    return log_sum_exp(log_of(values[name])[:, None] + by_component, axis=-2)


@mixture_parts.register
def _chains(block: Chains, first: Array, symbols: Array) -> tuple[Part, Part]:
    return dict, partial(_over_components, block.share.name)
