"""Meeting in the middle: histories that begin alike, or end alike, share that half of the work.

    P(answers) = Σ P(earlier answers, state) · P(this wave's answers | state) · P(later | state)

The last factor is the forward recursion too, run from the last wave with the matrices transposed.
Where little would be shared, the middle is the last wave and there is no later half.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ltabayes.data.histories import distinct_rows
from ltabayes.models.forward import forward, log_sum_exp
from ltabayes.models.parts import Array, Tensor

LEAST_SAVING = 2_000
"""Steps of single chains that a second scan must save, to repay its fixed cost."""


class Half(NamedTuple):
    """The distinct beginnings or endings, each of which is a chain; `chain` is (history,).

    `case` (chain,) is a beginning's initial case, or an ending's symbol at the middle wave.
    `steps` are the matrix that follows each wave, (wave, [chain]), and the answers' symbol there,
    (wave, chain). It is empty if there are no waves to go through.
    """

    chain: Array
    case: Array
    steps: tuple[Array, ...]


def split(
    first: np.ndarray, moves: np.ndarray, symbols: np.ndarray, distinct: Any, may_share: bool
) -> tuple[Half, Half]:
    """The halves of histories with these initial cases, and these cases at each move and wave."""

    def columns(case: np.ndarray, moves: np.ndarray, symbols: np.ndarray) -> list[np.ndarray]:
        return [case, symbols.T, *[moves.T] * (moves.ndim - 1)]

    def at(middle: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        later = symbols[middle], moves[middle:][::-1], symbols[:middle:-1]
        return [(first, moves[:middle], symbols[:middle]), later]

    def work(middle: int) -> int:
        return sum(len(own[2]) * len(distinct_rows(*columns(*own))[0]) for own in at(middle))

    def half(case: np.ndarray, moves: np.ndarray, symbols: np.ndarray) -> Half:
        chain, case, symbols, *own = distinct(*(a[None] for a in columns(case, moves, symbols)))
        return Half(chain[0], case, (own[0].T if own else moves, symbols.T) if len(moves) else ())

    last, middle = len(moves), len(symbols) // 2
    repays = may_share and work(last) > 1.25 * work(middle) + LEAST_SAVING
    early, late = at(middle if repays else last)
    return half(*early), half(*late)


def by_wave(half: Half, transitions: Tensor, emissions: Tensor) -> tuple[Tensor, Tensor]:
    """What `forward` steps through, from tables whose last axes are matrix and symbol."""
    moves, symbols = half.steps
    matrices = transitions[..., moves] if moves.ndim == 2 else transitions[..., moves][..., None]
    return pt.moveaxis(matrices, -2, 0), pt.moveaxis(emissions[..., symbols], -2, 0)


def meet(early: Half, late: Half, initial: Tensor, transitions: Any, emissions: Tensor) -> Tensor:
    """log P(answers), (..., history), from the logarithms of all three tables."""
    before, after = initial[..., early.case], emissions[..., late.case]
    if early.steps:
        before = forward(before, *by_wave(early, transitions, emissions))
    if late.steps:
        end = pt.zeros_like(initial[..., 0, None])
        after += forward(end, *by_wave(late, transitions.swapaxes(-3, -2), emissions))
    return log_sum_exp(before[..., early.chain] + after[..., late.chain], axis=-2)
