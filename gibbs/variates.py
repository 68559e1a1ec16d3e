"""Single draws within a kernel, from NumPy's own compiled distributions.

numba has copies of them, which it would take seconds to compile. A kernel that is bound to a
generator gets the address of its bits, and NumPy's C API for random numbers takes just that.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ltabayes.exact.compiled import inlined

binding.load_library_permanently(np.random._generator.__file__)
_BINOMIAL_WORDS = 32  # room for what NumPy works out from n and p


def _numpys(name: str, *parameters: Any, result: Any = types.float64) -> Any:
    return types.ExternalFunction(f"random_{name}", result(types.intp, *parameters))


random = _numpys("standard_uniform")
normal = _numpys("standard_normal")
gamma = _numpys("standard_gamma", types.float64)
logistic = _numpys("logistic", types.float64, types.float64)
_binomial = _numpys("binomial", types.float64, types.int64, types.intp, result=types.int64)


@intrinsic
def _blank(_: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        room = cgutils.alloca_once(builder, cgutils.intp_t, size=_BINOMIAL_WORDS, zfill=True)
        return builder.ptrtoint(room, cgutils.intp_t)

    return types.intp(), generate


@inlined
def binomial(rng: np.random.Generator, n: int, p: float) -> int:
    """The successes in n trials, for p from 0 to 1."""
    return _binomial(rng, p, n, _blank())  # type: ignore[call-arg]
