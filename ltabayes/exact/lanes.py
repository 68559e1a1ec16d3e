"""Numbers that hold a value for each of four chains, so that scalar code runs them all at once.

To Python, an array of `Lanes` is an ordinary one with a last axis of length four. A kernel sees it
without that axis, and each operation on an entry becomes one of the processor's vector
instructions. `Logs` are the same but stored as logarithms: a kernel that is handed them computes
the same sums and products, more slowly and without underflow.
"""

import math
import operator
from collections.abc import Callable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

LANES = 4
_primitive: Callable[..., Any] = intrinsic(prefer_literal=True)


class Lanes(np.ndarray):
    """Floats whose last axis is the lane."""

    if TYPE_CHECKING:  # a slice is `Lanes` too, and in a kernel an entry is a number

        def __getitem__(self, key: Any) -> Any: ...
        def reshape(self, *shape: Any, **options: Any) -> Any: ...


class Logs(np.ndarray):
    """Positive numbers, stored as their logarithms, whose last axis is the lane."""


def zeros(*shape: int, kind: type = Lanes) -> Any:
    """An array of this shape and then the lanes, aligned for vector loads."""
    size = math.prod(shape) * LANES
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(*shape, LANES).view(kind)


class _Number(types.Type):
    """numba's type for an entry of such an array."""


NUMBERS = {Lanes: _Number("Lanes"), Logs: _Number("Logs")}
_LANES, _LOGS = NUMBERS.values()
_FLOATS, _BITS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


@register_model(_Number)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, number: _Number) -> None:
        super().__init__(manager, number, _FLOATS)


def _emitter(emit: Callable[..., Any]) -> Any:
    """Code generation for a function of numbers. A scalar among them fills every lane."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vectors = []
        for kind, value in zip(signature.args, given, strict=True):
            if not isinstance(kind, _Number):
                scalar = value = context.cast(builder, value, kind, types.float64)
                if isinstance(signature.return_type, _Number):
                    value = _FLOATS(0.0)
                    for lane in range(LANES):
                        value = builder.insert_element(value, scalar, cgutils.int32_t(lane))
            vectors.append(value)
        return emit(builder, *vectors)

    return generate


def _operation(emit: Callable[..., Any], result: _Number | None = None) -> Any:
    """A function of up to three numbers, for kernels to call. Of floats alone, it gives a float."""

    def typed(*kinds: Any) -> tuple[Any, Any]:
        usual = _LANES if any(isinstance(kind, _Number) for kind in kinds) else types.float64
        return (result or usual)(*kinds), _emitter(emit)

    typers = [lambda _, x: typed(x), lambda _, x, y: typed(x, y), lambda _, x, y, z: typed(x, y, z)]
    return intrinsic(typers[emit.__code__.co_argcount - 2])


def _operator(name: str, kind: _Number, emit: Callable[..., Any]) -> None:
    """Define an operator, and its in-place form, where either side is of this `kind`."""
    for function in filter(None, [getattr(operator, name), getattr(operator, f"i{name}", None)]):
        type_callable(function)(lambda _: lambda x, y: kind if kind in (x, y) else None)
        for sides in [(kind, kind), (kind, types.Number), (types.Number, kind)]:
            lower_builtin(function, *sides)(_emitter(emit))


def _arithmetic(instruction: str) -> Any:
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"])


def _comparison(sign: str) -> Any:
    """1 where it holds, and 0 elsewhere or for NaN."""
    return lambda b, x, y: b.select(b.fcmp_ordered(sign, x, y), _FLOATS(1.0), _FLOATS(0.0))


def _root(builder: Any, x: Any) -> Any:
    kind, name = ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.sqrt.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def on_bits(emit: Callable[[Any, Any], Any]) -> Any:
    """A function of a number's 64 bits in each lane, for kernels to call."""

    def emit_on_bits(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, _BITS if x.type == _FLOATS else _BITS.element)
        return builder.bitcast(emit(builder, bits), x.type)

    return _operation(emit_on_bits)


spread = _operation(lambda b, x: x, _LANES)
"""A scalar in every lane."""
where = _operation(lambda b, test, x, y: b.select(b.fcmp_ordered("!=", test, x.type(0)), x, y))
maximum = _operation(lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))
minimum = _operation(lambda b, x, y: b.select(b.fcmp_ordered("<", y, x), y, x))
sqrt = _operation(_root)
_stored_as_log = _operation(lambda b, x: x, _LOGS)
_power_of_two = on_bits(lambda b, x: b.shl(x, x.type(52)))
_exponent = on_bits(lambda b, x: b.or_(b.lshr(x, _BITS(52)), _BITS(0x433 << 52)))
_mantissa = on_bits(lambda b, x: b.or_(b.and_(x, _BITS(2**52 - 1)), _BITS(1023 << 52)))
add_bits = _operation(
    lambda b, x, y: b.bitcast(b.add(*(b.bitcast(n, _BITS) for n in (x, y))), _FLOATS)
)


def _polynomial(coefficients: list[float]) -> Any:
    """Its terms are summed in pairs, and those in pairs, so that the processor can overlap them."""
    add, times = _arithmetic("fadd"), _arithmetic("fmul")

    def emit(builder: Any, x: Any) -> Any:
        terms = list(map(x.type, coefficients))
        while len(terms) > 1:
            pairs = zip_longest(terms[::2], terms[1::2])
            terms = [add(builder, a, times(builder, b, x)) if b else a for a, b in pairs]
            x = times(builder, x, x)
        return terms[0]

    return _operation(emit)


_exp_series = _polynomial([1 / math.factorial(n) for n in range(12)])
_log_series = _polynomial([2 / n for n in range(1, 24, 2)])
_FUSED: Any = {"forceinline": True, "fastmath": {"contract"}}
_LOG_2 = 0.693147180369123816490, 1.90821492927058770002e-10  # in two parts, the first exact
_WHOLE = 2.0**52 + 1023  # adding it rounds a float, and leaves an exponent in its last bits


def exp(x: Any) -> Any:
    """e to the power x, to 14 digits. It is 0 where the result would be subnormal."""
    return np.exp(x)


def log(x: Any) -> Any:
    """The logarithm, to 15 digits, as a plain number."""
    return np.log(x)


def frexp(x: Any) -> tuple[Any, Any]:
    """Plain numbers m from 1 to 2, and n, such that x = m · 2^n. It is not for subnormal x."""
    return 2 * np.frexp(x)[0], np.frexp(x)[1] - 1


def plain(x: Any) -> Any:
    """The value of a number, however it is stored."""
    return x


def relative(x: Any, total: Any) -> Any:
    """A plain number in proportion to x, among others that sum to about `total`."""
    return x


def like(array: Any, x: Any) -> Any:
    """A constant or a plain number, stored as the entries of `array` are."""
    return x


@overload(exp, _FUSED, strict=False)
def _exp(x: Any) -> Any:
    def implementation(x: Any) -> Any:  # exp(x) = 2^n · exp(r), for a small remainder r
        shifted = minimum(x, 709.0) * (1 / math.log(2)) + _WHOLE
        n = shifted - _WHOLE
        total = _exp_series(x - n * _LOG_2[0] - n * _LOG_2[1])
        return where(x < -708.0, 0.0, where(x > 709.0, math.inf, total * _power_of_two(shifted)))

    return implementation


@overload(log, strict=False)
def _log(x: Any) -> Any:
    def implementation(x: Any) -> Any:  # x = 2^n · m, and log(m) = 2 artanh((m - 1) / (m + 1))
        high = _mantissa(x) > math.sqrt(2)
        m, n = _mantissa(x) * (1 - high * 0.5), _exponent(x) - _WHOLE + high
        s = (m - 1) / (m + 1)
        result = where(x < math.inf, s * _log_series(s * s) + n * math.log(2), x)
        return where(x < 2.0**-1022, -math.inf, result)

    return implementation if x is _LANES else lambda x: spread(x)


@overload(frexp, strict=False)
def _frexp(x: Any) -> Any:
    if x is _LANES:  # 0 · x carries a NaN through
        return lambda x: (_mantissa(x), _exponent(x) - _WHOLE + 0 * x)
    return lambda x: (spread(1.0), spread(x) * (1 / math.log(2)))


@overload(plain, strict=False)
def _plain(x: Any) -> Any:
    return (lambda x: x) if x is _LANES else lambda x: exp(spread(x))


@overload(relative, strict=False)
def _relative(x: Any, total: Any) -> Any:
    return (lambda x, total: x) if x is _LANES else lambda x, total: plain(x / total)


@overload(like, strict=False)
def _like(array: Any, x: Any) -> Any:
    if array.dtype is _LANES:
        return lambda array, x: spread(x)
    if x is _LANES:
        return lambda array, x: _stored_as_log(log(x))
    return lambda array, x: _stored_as_log(math.log(x) if x else -math.inf)


def _add_logs(x: Any, y: Any) -> Any:
    high, low = maximum(x, y), minimum(x, y)
    return _stored_as_log(where(low > -math.inf, high + log(1 + exp(low - high)), high))


for _name in ("add", "sub", "mul", "truediv"):
    _operator(_name, _LANES, _arithmetic(f"f{_name[-3:]}"))
for _name, _sign in {"lt": "<", "gt": ">"}.items():
    _operator(_name, _LANES, _comparison(_sign))
_operator("mul", _LOGS, _arithmetic("fadd"))
_operator("truediv", _LOGS, _arithmetic("fsub"))
for _function in (operator.add, operator.iadd):
    overload(_function, strict=False)(lambda x, y: _add_logs if x is _LOGS else None)


@_primitive
def local(_: Any, array: Any, length: Any) -> Any:
    """A vector of constant length, with entries like those of `array`, that lives in registers."""
    kind = types.Array(array.dtype, 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        vector, size = context.make_array(kind)(context, builder), length.literal_value
        data = cgutils.alloca_once(builder, _FLOATS, size=size)
        shape, strides = ([cgutils.intp_t(n)] for n in (size, 8 * LANES))
        populate_array(vector, data, shape, strides, strides[0], meminfo=None)
        return vector._getvalue()

    return kind(array, length), generate


@_primitive
def have_width(_: Any, width: Any, arrays: Any) -> Any:
    """Promise the compiler that the rows of some arrays are of a constant length."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        for kind, value in zip(arrays, cgutils.unpack_tuple(builder, given[1]), strict=True):
            shape = context.make_array(kind)(context, builder, value).shape
            own = builder.extract_value(shape, 1)
            builder.assume(builder.icmp_signed("==", own, cgutils.intp_t(width.literal_value)))

    return types.void(width, arrays), generate


@_primitive
def lane_of(_: Any, x: Any, lane: Any) -> Any:
    """One lane's float."""
    return types.float64(x, types.intp), lambda _, builder, __, a: builder.extract_element(*a)


@_primitive
def with_lane(_: Any, x: Any, lane: Any, value: Any) -> Any:
    """`x` with another float in one lane."""
    signature = x(x, types.intp, types.float64)
    return signature, lambda _, builder, __, a: builder.insert_element(a[0], a[2], a[1])
