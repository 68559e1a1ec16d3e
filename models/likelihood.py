"""The likelihood: each block's table, the recursion over them, then the mixtures."""

import math
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

import ltabayes.models.blocks  # noqa: F401 (fills the tables)
from ltabayes.data.histories import distinct_rows
from ltabayes.models import parts
from ltabayes.models.halves import Half, meet, split
from ltabayes.models.parts import Array, Part, Tensor, Tensors
from ltabayes.models.scaled import needs_logs, scaled_meet
from ltabayes.spec.model import LTA

SMALL_PANEL = 128
"""Up to this many people, padded sizes do not depend on what the people answered."""


class LikelihoodGraph(NamedTuple):
    """The blocks' parts, and the histories, each of which has a `frequency`."""

    frequency: Array
    initial: Part
    transition: Any
    emissions: list[Part]
    mixtures: list[tuple[Part, Part]]
    halves: tuple[Half, Half]
    in_logs: bool

    def by_history(self, values: Tensors) -> Tensor:
        """log P(answers) of each distinct history."""
        for change, _ in self.mixtures:
            values = change(values)
        initial = self.initial(values, self.in_logs)
        transitions = self.transition and self.transition(values, self.in_logs)
        one, *others = (part(values) for part in self.emissions)
        # Components that differ in their chains come after those that differ in their answers.
        emissions = pt.expand_dims(sum(others, one), tuple(range(-initial.ndim, -2)))
        recursion = meet if self.in_logs else scaled_meet
        chains = recursion(*self.halves, initial, transitions, emissions)
        for _, combine in self.mixtures:
            chains = combine(values, chains, self.initial(values, True), emissions)
        return chains


def lay_out(model: LTA, padded: bool = False) -> LikelihoodGraph:
    """The likelihood of a model's panel, laid out so that nothing is computed twice.

    With `padded`, tables grow to round sizes and the extra histories have frequency 0, so that
    similar panels share their shapes.
    """
    histories, panel, blocks = model.histories, model.panel, model.blocks
    small = panel.n_people <= SMALL_PANEL

    def room(needed: int, most: int) -> int:
        step = 2 ** max(needed.bit_length() - 4, 2)
        return needed if not padded else most if small else step * math.ceil(needed / step)

    def distinct(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        shape = arrays[0].shape[:2]
        flat = [array.reshape(math.prod(shape), *array.shape[2:]) for array in arrays]
        first, case = distinct_rows(*flat)
        first = np.resize(first, room(len(first), len(case)))
        return case.reshape(shape), *(array[first] for array in flat)

    # Over a few waves, spare histories cost little beside the fixed cost of a gradient.
    unit = 64 if panel.n_waves <= 10 else 1
    rows = np.resize(histories.rows, room(len(histories), unit * math.ceil(panel.n_people / unit)))
    frequency = np.pad(histories.weight, (0, len(rows) - len(histories)))
    design, waves = model.design.take(rows), np.arange(panel.n_waves)[:, None]

    initial, first = parts.chain_part(blocks.initial, design, distinct)
    first, transition, moves = np.resize(first, len(rows)), None, np.zeros(0, int)
    if blocks.transition:
        transition, moves = parts.chain_part(blocks.transition, design, distinct)
    possible = np.broadcast_to(model.exists, (len(rows), *model.exists.shape))
    if blocks.known:
        possible = possible & blocks.known.possible(panel)[rows]
    by_person = possible, design.items, *(own.answers(panel)[rows] for own in blocks.emissions)
    symbols, slot, possible, x, *answers = distinct(
        np.max([block.slot(design.group, waves) for block in blocks.emissions], axis=0),
        *(array.swapaxes(0, 1) for array in by_person),
    )
    emissions = [] if possible.all() else [parts.constant(parts.LOG_ZERO * ~possible.T)]
    for block, own in zip(blocks.emissions, answers, strict=True):
        emissions += parts.emission_parts(block, parts.Symbols(own, slot, x))
    mixtures = [parts.mixture_parts(block, first, symbols) for block in blocks.mixtures]
    halves = split(first, moves, symbols, distinct, may_share=not small)
    return LikelihoodGraph(
        frequency, initial, transition, emissions, mixtures, halves, needs_logs(model)
    )
