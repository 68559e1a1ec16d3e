"""The log posterior and its gradient, compiled once for all models that are built alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode

from ltabayes.models.nuts import forked
from ltabayes.models.nuts.backends import Binder, Gradient, lock, with_jax, with_numba
from ltabayes.models.parts import Tensor, map_arrays
from ltabayes.models.posterior import Posterior
from ltabayes.spec.variables import Values

BACKENDS = ("numba", "jax")
KEPT_PROGRAMS = 32
INTERPRETED = Mode(linker="py", optimizer="None")

type Program = tuple[Binder, Any, Any]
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
        with lock, np.errstate(all="ignore"):
            return dict(zip(self._names, self._constrain(points, *self._arrays), strict=True))

    def unconstrain(self, values: Values) -> np.ndarray:
        """The point (unconstrained,) at which the variables have these values."""
        with lock, np.errstate(all="ignore"):
            return self._unconstrain(*(values[name] for name in self._names), *self._arrays)


def _jax_gradient(posterior: Posterior) -> Gradient:
    return Target(posterior, "jax").gradient


_programs: dict[str, Program] = {}


def _program(posterior: Posterior, backend: str) -> Program:
    def kind(array: np.ndarray) -> pt.TensorType:
        # Numba's code serves arrays of any length; JAX needs to know it.
        shape = array.shape if backend == "jax" else (None,) * array.ndim
        return pt.TensorType(array.dtype.name, shape)

    # The graph reads nothing but the posterior, so this names it fully.
    key = repr((backend, map_arrays(kind, posterior)))
    with lock:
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
        (with_jax if backend == "jax" else with_numba)([point, *inputs], graph.logp(point)),
        interpreted([points], list(graph.constrain(points).values())),
        interpreted(list(given.values()), graph.unconstrain(given)),
    )
