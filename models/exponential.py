"""P(next state | state) after a time at constant rates: the exponential of their generator.

By uniformisation, scaling and squaring (Xue and Ye 2013). Nothing is subtracted, so even a tiny
probability keeps its digits, and no eigenvalue is needed. How often to square depends on the rates,
and JAX cannot run a scan of such a length, so the loop is an `Op`. Matrices are (from, to, case).
"""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jax
import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from ltabayes.models.nuts.jax_runtime import import_pytensors_jax
from ltabayes.models.parts import Array, Tensor

SHORT, TERMS = 1 / 8, 7
"""With at most so many moves expected, a series is exact to 1e-13 with so many terms beyond those
that the longest route needs."""
MOST_SQUARINGS = 1_100
"""More than any finite rates need."""


def after_moves(moves: Tensor) -> Tensor:
    """From each rate times the gap, with zeros on the diagonal."""
    _teach_jax()
    leaving = moves.sum(axis=1)
    pace = disconnected_grad(leaving.max(axis=0))
    squarings = pt.ceil(pt.log2(pt.maximum(pace / SHORT, 1)))
    squarings = pt.switch(squarings < MOST_SQUARINGS, squarings, 0)
    # Moves from a state to itself change nothing, and let all states move at one pace.
    uniform = moves + pt.eye(moves.shape[0])[..., None] * (pace - leaving)
    short = uniform * pt.exp2(-squarings)
    return pt.as_tensor(Exponential().make_node(short, squarings, short, short).outputs[0])


def _in_jax(short: Array, squarings: Array, along: Array, result: Array) -> Any:
    eye = jax.numpy.broadcast_to(np.eye(len(short))[..., None], short.shape)
    terms, loop = len(short) + TERMS, jax.lax.fori_loop

    def times(a: Array, b: Array) -> Array:
        return sum(a[:, k, None] * b[k] for k in range(len(b)))

    def add_term(done: Array, both: Any) -> Any:
        """By Horner's rule."""
        (total, slope), n = both, terms - done
        return eye + times(short, total) / n, (times(along, total) + times(short, slope)) / n

    def tidy(matrix: Array, slope: Array) -> Any:
        """Rows sum to 1, so a slope's columns matter only up to a constant, which must not grow.

        Their means under the `result` are taken out. An entry itself may dwarf all that matters.
        """
        sums = matrix.sum(axis=1, keepdims=True)
        return matrix / sums, (slope - (result * slope).sum(axis=0)) / sums[0]

    def square(done: Array, both: Any) -> Any:
        (matrix, slope), due = both, done < squarings
        squared = times(matrix, matrix), times(slope, matrix) + times(matrix, slope)
        return tidy(*(jax.numpy.where(due, *pair) for pair in zip(squared, both, strict=True)))

    series = tidy(*loop(0, terms, add_term, (eye, 0 * eye)))
    matrix, slope = loop(0, squarings.max().astype(int), square, series)
    return matrix, slope - (eye * slope).sum(axis=0)


def _in_loops(short: Array, squarings: Array, along: Array, result: Array) -> Any:
    """The same for numba, which takes minutes to compile so much broadcasting."""
    states, cases = range(len(short)), range(len(squarings))
    matrix, slope = np.zeros(short.shape), np.zeros(short.shape)
    for step in range(-len(short) - TERMS - 1, int(squarings.max())):  # below 0, the series
        left, its_slope = (short.copy(), along.copy()) if step < 0 else (matrix, slope)
        product, change = np.zeros(short.shape), np.zeros(short.shape)
        for a, k, b in np.ndindex(len(short), len(short), len(short)):
            for c in cases:
                product[a, b, c] += left[a, k, c] * matrix[k, b, c]
                change[a, b, c] += (
                    its_slope[a, k, c] * matrix[k, b, c] + left[a, k, c] * slope[k, b, c]
                )
        sums, means, n = np.zeros(short.shape[1:]), np.zeros(short.shape[1:]), max(-step, 1)
        for a, b in np.ndindex(len(short), len(short)):
            for c in cases:
                if step < squarings[c]:
                    matrix[a, b, c] = product[a, b, c] / n + (step < 0 and a == b)
                    slope[a, b, c] = change[a, b, c] / n
                sums[a, c] += matrix[a, b, c]
                means[b, c] += result[a, b, c] * slope[a, b, c]
        for a in states if step >= -1 else range(0):
            for b, c in np.ndindex(sums.shape):
                matrix[a, b, c] /= sums[a, c]
                slope[a, b, c] = (slope[a, b, c] - means[b, c]) / sums[0, c]
    for b, c in np.ndindex(short.shape[1:]):
        own = slope[b, b, c]
        for a in states:
            slope[a, b, c] -= own
    return matrix, slope


_compiled = numba.njit(_in_loops, error_model="numpy")


class Exponential(Op):
    """exp(`short`) with rows scaled to 1, squared so often; and its derivative along a direction.

    The gradient is that derivative too, along the transposed gradient of the result (Higham 2008).
    It leaves out any change in the rows' sums, which `after_moves` holds constant.
    """

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[0].type(), inputs[0].type()])

    def infer_shape(self, node: Apply, shapes: Any) -> Any:
        return [shapes[0]] * 2

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = _compiled(*map(np.ascontiguousarray, inputs))

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True], [False, False], [False, True], [False, True]]

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        if gradients[1].type != disconnected_type:
            raise NotImplementedError("A matrix exponential has no second derivative here.")
        slope = _backwards(self, [*inputs[:2], outputs[0]], gradients[0])
        return [slope, *(disconnected_type() for _ in inputs[1:])]


@register_funcify_and_cache_key(Exponential)
def _under_numba(op: Exponential, **_: Any) -> tuple[Any, str]:
    """The key names this file's code, so that no other version's is taken from the cache."""
    return numba_njit(_in_loops, fastmath=False), sha256(Path(__file__).read_bytes()).hexdigest()


def _backwards(both: Any, kept: Sequence[Array], gradient: Array) -> Array:
    short, squarings, result = kept
    return both(short, squarings, gradient.swapaxes(0, 1), result.swapaxes(0, 1))[1].swapaxes(0, 1)


@cache
def _teach_jax() -> None:
    import_pytensors_jax()
    from pytensor.link.jax.dispatch import jax_funcify

    function = jax.custom_vjp(_in_jax)
    function.defvjp(
        lambda *inputs: ((found := _in_jax(*inputs)), (*inputs[:2], found[0])),
        lambda kept, gradients: (_backwards(_in_jax, kept, gradients[0]), None, None, None),
    )
    jax_funcify.register(Exponential, lambda *_, **__: function)
