"""Uniform draws in all lanes at once: NumPy's SFC64 generator, as vector instructions.

Backward sampling takes one for each person and wave, and four calls of NumPy's own would be most
of its time.
"""

import numpy as np

from ltabayes.exact.compiled import inlined
from ltabayes.exact.lanes import LANES, Lanes, add_bits, on_bits, zeros

_fold = on_bits(lambda b, x: b.xor(x, b.lshr(x, x.type(11))))
_times_nine = on_bits(lambda b, x: b.add(x, b.shl(x, x.type(3))))
_rotate = on_bits(lambda b, x: b.or_(b.shl(x, x.type(24)), b.lshr(x, x.type(40))))
_count = on_bits(lambda b, x: b.add(x, x.type(1)))
_one_to_two = on_bits(lambda b, x: b.or_(b.lshr(x, x.type(12)), x.type(1023 << 52)))


def new_stream(rng: np.random.Generator) -> Lanes:
    """The four words of a freshly seeded generator in each lane."""
    states = [
        np.random.SFC64(seed).state["state"]["state"] for seed in rng.integers(2**63, size=LANES)
    ]
    stream = zeros(4)
    stream.view(np.uint64)[:] = np.transpose(states)
    return stream


@inlined
def uniform(stream: Lanes) -> Lanes:
    """The next draw in each lane, at least 0 and less than 1."""
    a, b, c, counter = stream[0], stream[1], stream[2], stream[3]
    word = add_bits(add_bits(a, b), counter)
    stream[0], stream[1] = _fold(b), _times_nine(c)
    stream[2], stream[3] = add_bits(_rotate(c), word), _count(counter)
    return _one_to_two(word) - 1
