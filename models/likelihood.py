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
from ltabayes.models.visits import EndToEnd, end_to_end, evidence_of, one_row_a_visit
from ltabayes.spec.model import LTA

SMALL_PANEL = 128
"""Up to this many people, padded sizes do not depend on what the people answered."""


class Halves(NamedTuple):
    """The route through a panel of waves."""

    early: Half
    late: Half

    def work(self, states: int) -> int:
        """The numbers in a forward pass."""
        steps = [half.steps for half in self if half.steps]
        chains = sum(symbols.size * states**moves.ndim for moves, symbols in steps)
        return int(chains + len(self.early.chain) * states)

    def through(self, initial: Tensor, transitions: Any, emissions: Tensor, logs: bool) -> Tensor:
        """log P(answers), (..., history)."""
        return (meet if logs else scaled_meet)(*self, initial, transitions, emissions)


class LikelihoodGraph(NamedTuple):
    """The blocks' parts, and the histories, each of which has a `frequency`."""

    frequency: Array
    initial: Part
    transition: Any
    emissions: list[Part]
    mixtures: list[tuple[Part, Part]]
    route: Halves | EndToEnd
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
        chains = self.route.through(initial, transitions, emissions, self.in_logs)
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

    rows, frequency = histories.rows, histories.weight
    if blocks.rates:
        if padded and small:
            rows, frequency = np.arange(len(panel.ids)), 1.0 * panel.represented
        (design, evidence), waves = one_row_a_visit(model, rows), 1
    else:
        # Over a few waves, spare histories cost little beside the fixed cost of a gradient.
        unit = 64 if (waves := panel.n_waves) <= 10 else 1
        rows = np.resize(rows, room(len(rows), unit * math.ceil(panel.n_people / unit)))
        frequency, part = np.pad(frequency, (0, len(rows) - len(frequency))), model.take(rows)
        design, evidence = part.design, evidence_of(part)

    initial, first = parts.chain_part(blocks.initial, design, distinct)
    first, transition, moves = np.resize(first, len(design.group)), None, np.zeros(0, int)
    for block in blocks.chain[1:]:
        transition, moves = parts.chain_part(block, design, distinct)
    possible = evidence["possible"] & model.exists
    by_person = possible, design.items, *(evidence[block] for block in blocks.emissions)
    symbols, slot, possible, x, *answers = distinct(
        np.max([own.slot(design.group, np.arange(waves)[:, None]) for own in blocks.emissions], 0),
        *(array.swapaxes(0, 1) for array in by_person),
    )
    emissions = [] if possible.all() else [parts.constant(parts.LOG_ZERO * ~possible.T)]
    for block, own in zip(blocks.emissions, answers, strict=True):
        emissions += parts.emission_parts(block, parts.Symbols(own, slot, x))
    mixtures = [parts.mixture_parts(block, first, symbols) for block in blocks.mixtures]
    route = (
        end_to_end(panel.lengths[rows], first, moves[0], symbols[0])
        if blocks.rates
        else Halves(*split(first, moves, symbols, distinct, may_share=not small))
    )
    return LikelihoodGraph(
        frequency, initial, transition, emissions, mixtures, route, needs_logs(model)
    )
