"""The log posterior and its gradient, compiled once for all models that are built alike."""

import math
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from jax._src.config import enable_x64
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile.mode import Mode, get_mode
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker

from ltabayes.models.nuts import forked
from ltabayes.models.nuts.jax_runtime import import_pytensors_jax, own_device
from ltabayes.models.parts import Tensor, map_arrays
from ltabayes.models.posterior import Posterior
from ltabayes.spec.variables import Values

BACKENDS = ("numba", "jax")
KEPT_PROGRAMS = 32
IN_SEQUENCE = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
"""XLA's threads take longer to share out a gradient's many small steps than to do them."""
INTERPRETED = Mode(linker="py", optimizer="None")

type Gradient = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""The log posterior and its gradient at a flat vector of unconstrained numbers."""
type Program = tuple[Callable[[list[np.ndarray]], Gradient], Any, Any]
"""What binds a posterior's arrays to its gradient; then `constrain` and `unconstrain`."""


class Target:
    """A posterior, bound to its program."""

    def __init__(self, posterior: Posterior, backend: str) -> None:
        self._arrays: list[np.ndarray] = []
        map_arrays(
            lambda array: self._arrays.append(np.require(array, None, ["C", "W"])), posterior
        )
        self._names = list(posterior.priors)
        bind, self._constrain, self._unconstrain = _program(posterior, backend)
        self.gradient: Gradient
        if backend == "jax" and forked.stand_in:
            self.gradient = partial(forked.stand_in.call, partial(_jax_gradient, posterior))
        else:
            self.gradient = bind(self._arrays)

    def constrain(self, points: np.ndarray) -> Values:
        """The model's variables at the points (draw, unconstrained), each (draw, ...)."""
        with _lock, np.errstate(all="ignore"):
            return dict(zip(self._names, self._constrain(points, *self._arrays), strict=True))

    def unconstrain(self, values: Values) -> np.ndarray:
        """The point (unconstrained,) at which the variables have these values."""
        with _lock, np.errstate(all="ignore"):
            return self._unconstrain(*(values[name] for name in self._names), *self._arrays)


def _jax_gradient(posterior: Posterior) -> Gradient:
    return Target(posterior, "jax").gradient


_programs: dict[str, Program] = {}
_lock = threading.RLock()


def _program(posterior: Posterior, backend: str) -> Program:
    def kind(array: np.ndarray) -> pt.TensorType:
        # Numba's code serves arrays of any length; JAX needs to know it.
        shape = array.shape if backend == "jax" else (None,) * array.ndim
        return pt.TensorType(array.dtype.name, shape)

    # The graph reads nothing but the posterior, so this names it fully.
    key = repr((backend, map_arrays(kind, posterior)))
    with _lock:
        program = _programs.pop(key, None) or _compile(posterior, kind, backend)
        _programs[key] = program
        if len(_programs) > KEPT_PROGRAMS:
            del _programs[next(iter(_programs))]
    return program


def _compile(
    posterior: Posterior, kind: Callable[[np.ndarray], pt.TensorType], backend: str
) -> Program:
    inputs: list[Tensor] = []

    def declare(array: np.ndarray) -> Tensor:
        inputs.append(kind(array)())
        return inputs[-1]

    def interpreted(arguments: list[Tensor], outputs: Any) -> Any:
        return pytensor.function(
            [*arguments, *inputs], outputs, mode=INTERPRETED, on_unused_input="ignore"
        )

    graph, point, points = map_arrays(declare, posterior), pt.vector(), pt.matrix()
    given = {name: value.type() for name, value in graph.constrain(point).items()}
    return (
        (_with_jax if backend == "jax" else _with_numba)([point, *inputs], graph.logp(point)),
        interpreted([points], list(graph.constrain(points).values())),
        interpreted(list(given.values()), graph.unconstrain(given)),
    )


class _ThreadedLinker(NumbaLinker):
    """Lets go of Python's lock while it computes, so that chains run side by side."""

    def jit_compile(self, fn_and_cache: Any) -> Any:
        function, key = fn_and_cache
        return numba_njit(function.py_func, final_function=True, cache=key is not None, nogil=True)


def _with_numba(inputs: list[Tensor], logp: Tensor) -> Callable[[list[np.ndarray]], Gradient]:
    logp = rewrite_pregrad(logp)
    mode = Mode(_ThreadedLinker(), get_mode("NUMBA").provided_optimizer)
    mode = mode.including("local_remove_all_assert")
    outputs = [logp, pt.grad(logp, inputs[0])]
    function = pm.compile(inputs, outputs, mode=mode, on_unused_input="ignore").vm.jit_fn
    return lambda arrays: lambda point: function(point, *arrays)


def _with_jax(inputs: list[Tensor], logp: Tensor) -> Callable[[list[np.ndarray]], Gradient]:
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
        with _lock, enable_x64(True), jax.default_device(own_device()):
            joined, on_device = compiled(), jax.device_put(packed, own_device())

        def gradient_at(point: np.ndarray) -> tuple[float, np.ndarray]:
            with enable_x64(True):
                result = np.asarray(joined(point, on_device))
            return float(result[-1]), result[:-1]

        return gradient_at

    return bind
