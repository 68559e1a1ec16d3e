"""How the numerical kernels are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# Kernels work in arrays that their callers own. Without numba's reference counting (`_nrt`) they
# compile faster, and threads that read the same arrays do not fight over the counts.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},  # fused multiply-add only: infinities and NaN keep their meaning
    "no_cfunc_wrapper": True,
}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It is cached on disk, and frees other threads."""
    # numba notices a change to the kernel's own file only, and would run stale code after a change
    # to anything that it calls. So the name under which it is cached sums up those files too.
    folders = {Path(__file__).parent, Path(function.__code__.co_filename).parent}
    sources = b"".join(
        file.read_bytes() for at in sorted(folders) for file in sorted(at.glob("*.py"))
    )
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function for kernels to call."""
    return numba.extending.register_jitable(**_OPTIONS)(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, but copied into each caller, where constant arguments unroll its loops."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)
