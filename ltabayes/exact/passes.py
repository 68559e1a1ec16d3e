"""The programs that run on one piece of a panel: its blocks, then the trees, then its blocks."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ltabayes.exact import forward
from ltabayes.exact.backward import share_out, smooth_tree
from ltabayes.exact.compiled import Constant, Program, in_python
from ltabayes.exact.lanes import LANES, Lanes, Logs, zeros
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.loops import clear, convert, count_back, flat, multiply_out
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.exact.tree import Tree
from ltabayes.exact.trellis import Trellis


class Scratch:
    """Working arrays, which the pieces that run on one thread share."""

    def __init__(self) -> None:
        self._memory: dict[str, Lanes] = {}

    def __call__(self, name: str, *shape: int, kind: type = Lanes) -> Any:
        size = math.prod(shape)
        if len(self._memory.get(name, ())) < size + 1:
            self._memory[name] = zeros(size + size // 8 + 1)  # the next piece may be a bit larger
        return self._memory[name][:size].reshape(*shape, LANES).view(kind)


class Side(NamedTuple):
    """One of the two trees, and its arrays: `message` (node, state), and one like it to work in."""

    tree: Tree
    message: Lanes
    divisor: Lanes
    work: Lanes


class Filtered(NamedTuple):
    """What the forward pass leaves, as `Lanes` or as `Logs`, and where counts are to go."""

    states: Constant
    frequency: np.ndarray
    probability: Lanes
    emission: Lanes
    early: Side
    late: Side
    likelihood: Lanes
    counts: Lanes
    people: Lanes


type Backward = Callable[[Filtered], Program]
"""A way from the messages to `counts` and `people`: in expectation, or by a draw."""


def expectation(found: Filtered) -> Program:
    """The E step of EM, which is also the gradient."""
    states, frequency, probability, emission, early, late, likelihood, *totals = found
    arrays = early.message, late.message, early.work, late.work
    return Program(
        clear(early.work, late.work),
        share_out(states, early.tree.leaf, late.tree.leaf, frequency, likelihood, *arrays),
        *(
            smooth_tree(states, tree, probability, emission, *own, *totals)
            for tree, *own in (early, late)
        ),
    )


class Piece:
    """A trellis, bound to the arrays that it computes in.

    Attributes
    ----------
    probability, counts : Lanes (row, state)
    log_emission, people : Lanes (symbol, variant · state)
        A symbol's largest log emission is kept apart, in `peak`.
    log_likelihood : Lanes (history + 1,)
        The last entry is the total.
    """

    def __init__(
        self, trellis: Trellis, layout: Layout, point: Point, scratch: Scratch, keep: Scratch
    ) -> None:
        """`keep` gives the counts, which may have to outlast the next piece's turn."""
        self.trellis, self.point, self.scratch = trellis, point, scratch
        self.states = states = Constant(layout.index["pi"].shape[-1])
        own = trellis.chain[-1].rows.stop * states
        weighted = own + len(trellis.weights)
        rows = (weighted + len(trellis.transposed)) // states
        cases = trellis.families[0]
        shape = len(cases.data), len(next(iter(cases.index.values()))) * states
        self.probability, self.counts = scratch("table", rows, states), keep("counts", rows, states)
        self.log_emission, self.people = scratch("log_emission", *shape), keep("people", *shape)
        self.peak = scratch("peak", shape[0])
        self.log_likelihood = scratch("log_likelihood", len(trellis.frequency) + 1)

        stages = []
        for part, output, counts in [
            (trellis.chain, self.probability, self.counts),
            (trellis.families, self.log_emission, self.people),
        ]:
            for c in part:
                arrays = c.group, c.wave, c.data, c.x, output[c.rows], counts[c.rows]
                stages.append(stage_of(c.block, Job(layout, point, c.index, *arrays, scratch)))
        self.blocks = Stage(
            Program(clear(self.log_emission), *(stage.fill for stage in stages)),
            Program(*(stage.count for stage in stages)),
        )
        table, counts = flat(self.probability), flat(self.counts)
        self._fill_late = Program(
            multiply_out(point.theta, trellis.weights, table[own:weighted]),
            multiply_out(table, trellis.transposed, table[weighted:]),
        )
        self._count_late = Program(
            count_back(counts[own:weighted], trellis.weights, point.slope),
            count_back(counts[weighted:], trellis.transposed, counts),
        )

    def program(self, value: bool, backward: Backward | None) -> Program:
        """Fill the tables, filter, and if asked take logarithms, and go back to the slopes."""
        found, filtering, watched = self._plain
        again = cache(lambda: self._on_logs(value, backward))
        return Program(
            filtering,
            self._finish(found, value, backward),
            forward.if_unsafe(watched, in_python(lambda: again()())),
            *([self._count_late, self.blocks.count] if backward else []),
        )

    @cached_property
    def _plain(self) -> tuple[Filtered, Program, Lanes]:
        emission = self.scratch("emission", *self.log_emission.shape[:2])
        found, filtering, watched = self._filter(self.probability, emission, Lanes)
        steps = [
            self.blocks.fill,
            self._fill_late,
            forward.exponentiate(self.log_emission, emission, self.peak),
            filtering,
        ]
        if len(watched) > len(found.likelihood):  # with divisors, small moves are unsafe too
            steps.append(
                convert(flat(self.probability), watched[-flat(self.probability).shape[0] :])
            )
        return found, Program(*steps), watched

    def _on_logs(self, value: bool, backward: Backward | None) -> Program:
        logs = self.scratch("log_table", *self.probability.shape[:2], kind=Logs)
        found, filtering, _ = self._filter(logs, self.log_emission.view(Logs), Logs)
        converted = convert(flat(self.probability), flat(logs))
        return Program(converted, filtering, self._finish(found, value, backward))

    def _filter(
        self, probability: Lanes, emission: Lanes, kind: type
    ) -> tuple[Filtered, Program, Lanes]:
        """The forward pass, and the numbers that must not be small."""
        trellis, states, trees = self.trellis, self.states, (self.trellis.early, self.trellis.late)
        sizes = np.cumsum([len(trellis.frequency), *(tree.rescaled.max() for tree in trees)])
        extra = flat(probability).shape[0] * (sizes[-1] > sizes[0])
        watched = self.scratch("watched", sizes[-1] + extra, kind=kind)
        early, late = (
            Side(
                tree,
                self.scratch(f"message {name}", len(tree.parent), states, kind=kind),
                watched[start - 1 : end],  # divisors count from 1
                self.scratch(f"work {name}", len(tree.parent), states, kind=kind),
            )
            for name, tree, start, end in zip(
                ("early", "late"), trees, sizes, sizes[1:], strict=False
            )
        )
        emission, people = (a.reshape(-1, states, LANES) for a in (emission, self.people))
        found = Filtered(
            states,
            trellis.frequency,
            probability,
            emission,
            early,
            late,
            watched[: sizes[0]],
            self.counts,
            people,
        )
        leaves = early.tree.leaf, late.tree.leaf
        filtering = Program(
            *(
                forward.filter_tree(states, s.tree, probability, emission, *s[1:3])
                for s in (early, late)
            ),
            forward.meet(states, *leaves, early.message, late.message, found.likelihood),
        )
        return found, filtering, watched

    def _finish(self, found: Filtered, value: bool, backward: Backward | None) -> Program:
        steps, sides = [], {"early": found.early, "late": found.late}
        if value:
            offsets = [self.scratch(f"offset {n}", len(side.message)) for n, side in sides.items()]
            variants = self.people.shape[1] // self.states
            for side, offset in zip(sides.values(), offsets, strict=True):
                steps.append(
                    forward.sum_divisors(side.tree, self.peak, variants, side.divisor, offset)
                )
            leaves = found.early.tree.leaf, found.late.tree.leaf
            steps.append(
                forward.take_logs(
                    found.likelihood, *leaves, *offsets, found.frequency, self.log_likelihood
                )
            )
        if backward:
            steps += [clear(self.counts, self.people), backward(found)]
        return Program(*steps)
