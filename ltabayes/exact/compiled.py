"""Kernels, and programs that run them one after another without returning to Python.

A model is put together in Python: each block binds its kernels to its arrays, and the steps that
result are listed in a `Program`. So every kernel is compiled by itself, once, and only if a model
uses it, and a program can be handed to a kernel that runs it in a loop.
"""

import ctypes
import signal
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload, register_jitable

from ltabayes.exact.lanes import LANES, NUMBERS

# Kernels work in arrays that their callers own, so they need no reference counting (`_nrt`).
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # whose stubs lack the options that kernels need
_STEP = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
_ADDRESSES = types.UniTuple(types.intp, 2)
_WORDS = 64  # room in a frame for the largest argument, a tuple of a few arrays
_ENTRY = np.dtype([("lanes", float, LANES)])


class Constant(int):
    """An argument for whose every value a kernel is compiled afresh, so that its loops unroll."""


class Program:
    """Steps to run in order. Each is the address of some code, and that of its arguments."""

    def __init__(self, *parts: "Program", steps: Iterable[Any] = (), keep: Any = None) -> None:
        self._steps, self.errors = list(steps), list[list[Exception]]()
        self._keep = keep, parts  # whatever the addresses point into
        for part in parts:
            self._steps += part._steps
            self.errors += part.errors

    @cached_property
    def steps(self) -> np.ndarray:
        """The addresses, (step, 2)."""
        return np.array(self._steps, dtype=np.intp).reshape(-1, 2)

    def __call__(self) -> None:
        with _holding_back_ctrl_c():
            _compiled(_run)(self.steps)
        for log in self.errors:
            if log:
                raise log.pop()


@contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """It would be lost if it struck in a step that calls back into Python."""
    pressed: list[Any] = []
    usual = signal.getsignal(signal.SIGINT)
    strikes_here = callable(usual) and threading.current_thread() is threading.main_thread()
    if strikes_here:
        signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        if strikes_here:
            signal.signal(signal.SIGINT, usual)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def in_python(function: Callable[[], object]) -> Program:
    """A step that calls back into Python. An error is raised when the whole program has ended."""
    log: list[Exception] = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def step(_: int) -> None:
        try:
            function()
        except Exception as error:
            log.append(error)

    address = ctypes.c_void_p.from_buffer(step).value  # `cast` would tie a cycle round the arrays
    program = Program(steps=[(address, 0)], keep=step)
    program.errors.append(log)
    return program


class Kernel:
    """A compiled function. Calling it binds its arguments, and gives a `Program` of one step."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Program:
        given, special = zip(*map(_for_numba, arguments), strict=True)
        frame = np.empty(_WORDS * len(given), dtype=np.intp)
        step = _binder(self.function, special)(frame, given)
        program = Program(steps=[step], keep=(frame, arguments, given))
        program.errors += [log for a in arguments if isinstance(a, Program) for log in a.errors]
        return program


kernel = Kernel


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for kernels to call."""
    return register_jitable(**_OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, but copied into each caller, and compiled for the value of any `Constant`."""
    options: Any = _OPTIONS | {"forceinline": True}
    overload(function, options, strict=False, prefer_literal=True)(lambda *_: function)
    return function


@intrinsic
def _call(_: Any, code: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        step = builder.inttoptr(given[0], _STEP.as_pointer())
        builder.call(step, [builder.inttoptr(given[1], cgutils.voidptr_t)])

    return types.void(code, arguments), generate


def _run(program: np.ndarray) -> None:
    for step in range(len(program)):
        _call(program[step, 0], program[step, 1])  # type: ignore[call-arg]


run = inlined(_run)
"""Within a kernel, run a `Program` that it was given."""


def _for_numba(argument: Any) -> tuple[Any, Any]:
    """What numba is handed, and any kind of number or value that the kernel is compiled for."""
    kind = type(argument)
    if kind in NUMBERS:
        return argument.view(_ENTRY, np.ndarray)[..., 0], NUMBERS[kind]
    if kind is Constant:
        return int(argument), int(argument)
    if kind is np.random.Generator:
        return argument.bit_generator.ctypes.bit_generator.value, None
    return argument.steps if kind is Program else argument, None


@cache
def _binder(function: Any, special: tuple[Any, ...]) -> Any:
    """A function that copies arguments into a frame, and returns a step that calls on it."""
    compiled = _njit(no_cpython_wrapper=True, **_OPTIONS)(function)

    def retyped(kind: Any, own: Any) -> Any:
        if isinstance(own, int):
            return types.literal(own)
        return kind if own is None else types.Array(own, kind.ndim, kind.layout)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kinds = tuple(map(retyped, signature.args[1], special))
        frame = context.make_array(signature.args[0])(context, builder, given[0]).data
        builder.store(given[1], builder.bitcast(frame, given[1].type.as_pointer()), align=8)

        compiled.compile(kinds)
        target = compiled.overloads[kinds]
        context.add_linking_libs([target.library])
        step = ir.Function(builder.module, _STEP, f"step_{target.fndesc.mangled_name}")
        inner = ir.IRBuilder(step.append_basic_block())
        layout = ir.LiteralStructType(list(map(context.get_value_type, kinds)))
        stored = inner.load(inner.bitcast(step.args[0], layout.as_pointer()), align=8)
        values = [
            context.get_constant(types.intp, own) if isinstance(own, int) else value
            for own, value in zip(special, cgutils.unpack_tuple(inner, stored), strict=True)
        ]
        context.call_internal_no_propagate(inner, target.fndesc, target.signature, values)
        inner.ret_void()
        addresses = [builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (step, frame)]
        return context.make_tuple(builder, signature.return_type, addresses)

    store = intrinsic(lambda _, frame, given: (_ADDRESSES(frame, given), generate))
    bind = FunctionType(_bind.__code__, {"_store": store, "__name__": __name__})
    # numba notices a change to this file only, so the cache's name sums up the other sources too.
    key = zlib.crc32(repr(special).encode(), _digest(Path(function.__code__.co_filename).parent))
    bind.__qualname__ = f"{function.__module__.rpartition('.')[2]}.{function.__name__}_{key:08x}"
    return _compiled(bind)


def _bind(frame: np.ndarray, given: tuple[Any, ...]) -> tuple[int, int]:
    return _store(frame, given)  # type: ignore[name-defined]  # noqa: F821


@cache
def _digest(folder: Path) -> int:
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


@cache
def _compiled(function: Any) -> Any:
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written, so every process compiles for itself
        return numba.njit(nogil=True, **_OPTIONS)(function)
