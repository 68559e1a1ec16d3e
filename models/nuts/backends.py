"""From the graph of a log density to a function for its gradient, under numba or JAX."""

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.mode import Mode, get_mode
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_njit
from pytensor.link.numba.linker import NumbaLinker

from ltabayes.models.nuts.jax_runtime import import_pytensors_jax, own_device
from ltabayes.models.parts import Tensor

IN_SEQUENCE = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
"""XLA's threads take longer to share out a gradient's many small steps than to do them."""
lock = threading.RLock()
"""PyTensor compiles, and interprets, in one thread at a time."""

type Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""The log posterior and its gradient at a flat vector of unconstrained numbers."""
type Binder = Callable[[list[np.ndarray]], Gradient]
"""From the arrays that are a graph's inputs after the first, to the gradient in that first."""


class _ThreadedLinker(NumbaLinker):
    """Lets go of Python's lock while it computes, so that chains run side by side."""

    def fgraph_convert(self, fgraph: Any, *_: Any, **kwargs: Any) -> Any:
        # PyTensor would cache a wrapper, and so optimise the whole graph once more inside that.
        whole: Any
        whole, key = numba_funcify_and_cache_key(fgraph, **kwargs)
        plain, key = whole.py_func, key and f"{key}_nogil_{pytensor.config.numba__fastmath}"
        source = plain.__source__, plain.__name__, plain.__globals__
        return compile_numba_function_src(*source, cache_key=key), key

    def jit_compile(self, fn_and_cache: Any) -> Any:
        function, key = fn_and_cache
        cache = bool(key and pytensor.config.numba__cache)
        return numba_njit(function, final_function=True, cache=cache, nogil=True)


def with_numba(inputs: list[Tensor], logp: Tensor) -> Binder:
    logp = rewrite_pregrad(logp)
    mode = Mode(_ThreadedLinker(), get_mode("NUMBA").provided_optimizer)
    mode = mode.including("local_remove_all_assert")
    outputs = [logp, pt.grad(logp, inputs[0])]
    function = pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn
    return lambda arrays: lambda point: function(point, *arrays)


def with_jax(inputs: list[Tensor], logp: Tensor) -> Binder:
    sizes = [math.prod(own.type.shape) for own in inputs[1:]]

    @cache  # and not before it is bound, which a forked process leaves to another
    def compiled() -> Any:
        import_pytensors_jax()
        mode = get_mode("JAX").excluding("local_view_op")  # which would drop `disconnected_grad`
        function = pm.compile(inputs, [logp], mode=mode, on_unused_input="ignore").vm.jit_fn

        def joined(point: Any, packed: dict[str, Any]) -> Any:
            arrays, rest = [], dict(packed)
            for own, size in zip(inputs[1:], sizes, strict=True):
                arrays.append(rest[own.dtype][:size].reshape(own.type.shape))
                rest[own.dtype] = rest[own.dtype][size:]
            with jax.default_device(own_device()):
                value, gradient = jax.value_and_grad(lambda x: function(x, *arrays)[0])(point)
                return jax.numpy.append(gradient, value)

        return jax.jit(joined, compiler_options=IN_SEQUENCE)

    def bind(arrays: list[np.ndarray]) -> Gradient:
        packed = {  # as a call pays for each argument
            dtype: np.concatenate([array for array in arrays if array.dtype == dtype], axis=None)
            for dtype in {array.dtype.name for array in arrays}
        }
        # These settings hold in one thread, and only for the block.
        with lock, jax.enable_x64(True), jax.default_device(own_device()):
            joined, on_device = compiled(), jax.device_put(packed, own_device())

        def gradient_at(point: np.ndarray) -> tuple[float, np.ndarray]:
            with jax.enable_x64(True):
                result = np.asarray(joined(point, on_device))
            return float(result[-1]), result[:-1]

        return gradient_at

    return bind
