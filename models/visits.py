"""People who are seen at their own times, laid end to end in chains of one length.

So one scan serves histories of any lengths, at a cost that follows the number of visits.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt

from ltabayes.data.visits import by_length
from ltabayes.models.forward import log_sum_exp
from ltabayes.models.parts import Array, Tensor
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.model import LTA


def evidence_of(model: LTA) -> dict[Any, np.ndarray]:
    """Each family's answers, and the states that are "possible": arrays (row, wave, ...)."""
    return model.evidence() | {"possible": model.possible(model.panel)}


def one_row_a_visit(model: LTA, rows: np.ndarray) -> tuple[Design, dict[Any, np.ndarray]]:
    """The design and the evidence of these rows, whose visits each stand as a row of one wave.

    A visit's move is the one that leads to it.
    """
    lengths, pieces, places = model.panel.lengths[rows], [], []
    for some in by_length(lengths):
        part = model.side_by_side(rows[some])
        design, evidence = part.design, evidence_of(part)
        row, wave = np.nonzero(np.arange(part.panel.n_waves) < lengths[some, None])
        by_wave = np.pad(design.transition, [(0, 0), (1, 0), (0, 0)]), design.items
        own = [array[row, wave, None] for array in (*by_wave, *evidence.values())]
        pieces.append([design.group[row], design.initial[row], *own])
        places.append(some[row])
    order = np.concatenate(places).argsort(kind="stable")
    arrays = [np.concatenate(own)[order] for own in zip(*pieces, strict=True)]
    return Design(*arrays[:4]), dict(zip(evidence, arrays[4:], strict=True))


class EndToEnd(NamedTuple):
    """`move` and `symbol` are (step, chain), and `goes_on` is 0 there at a person's first visit.

    That visit's `move` is its initial case, counted back from -1. `last` (history,) is where each
    history ends, among all steps of all chains.
    """

    move: Array
    symbol: Array
    goes_on: Array
    last: Array

    def work(self, states: int) -> int:
        """The numbers in a forward pass."""
        return int(self.move.size * states**2)

    def through(self, initial: Tensor, transitions: Tensor, emissions: Tensor, *_: bool) -> Tensor:
        """log P(answers), (..., history), from the logarithms of all three tables."""

        def step(log_tau: Tensor, log_emission: Tensor, goes_on: Tensor, alpha: Tensor) -> Tensor:
            """Predict this visit's state, then condition on its answers."""
            return log_sum_exp((goes_on * alpha)[..., None, :] + log_tau, axis=-3) + log_emission

        # A new person comes from every state at once, so each row holds a share of `initial`.
        opening = (
            pt.zeros_like(transitions[..., 0, None])
            + initial
            - pt.log(initial.shape[0].astype(float))
        )
        table = pt.concatenate([transitions, opening[..., ::-1]], axis=-1)
        by_step = [
            pt.moveaxis(table[..., self.move], -2, 0),
            pt.moveaxis(emissions[..., self.symbol], -2, 0),
        ]
        alphas = pytensor.scan(
            step,
            sequences=[*by_step, self.goes_on],
            outputs_info=pt.zeros_like(by_step[1][0]),
            return_updates=False,
        )
        return log_sum_exp(
            pt.moveaxis(alphas, 0, -2).flatten(alphas.ndim - 1)[..., self.last], axis=-2
        )


def end_to_end(lengths: np.ndarray, first: Array, moves: Array, symbols: Array) -> EndToEnd:
    """Of histories with these `lengths`, from each visit's cases."""
    steps, chain, begin = lengths.max(), np.empty_like(lengths), np.empty_like(lengths)
    # Each chain takes the longest history that is left, and is filled up with the shortest.
    waiting, chains = deque(lengths.argsort(kind="stable").tolist()), 0
    while waiting:
        taken, used = waiting.pop(), 0
        while True:
            chain[taken], begin[taken], used = chains, used, used + lengths[taken]
            if not waiting or used + lengths[waiting[0]] > steps:
                break
            taken = waiting.popleft()
        chains += 1
    position = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
    place = begin.repeat(lengths) + position, chain.repeat(lengths)
    move, symbol, goes_on = np.zeros((3, steps, chains), int)
    move[:] = -1  # spare steps begin a person whom nothing reads
    move[place] = np.where(position > 0, moves, -1 - first)
    symbol[place], goes_on[place] = symbols, position > 0
    return EndToEnd(move, symbol, 1.0 * goes_on, (begin + lengths - 1) * chains + chain)
