"""The programs that run on one piece of a panel: its blocks, then the trees, then its blocks."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ltabayes.exact import forward, logarithms
from ltabayes.exact.backward import share_out, smooth_tree
from ltabayes.exact.compiled import Constant, Program, in_python
from ltabayes.exact.lanes import LANES, Lanes, Logs, zeros
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.loops import clear, convert, count_back, flat, multiply_out
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.exact.tree import Middles, Tree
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
    """What the forward pass leaves, as `Lanes` or as `Logs`, and where counts are to go.

    `factors` begins with each history's `likelihood`, and goes on with the trees' divisors.
    """

    states: Constant
    frequency: np.ndarray
    probability: Lanes
    emission: Lanes
    early: Side
    middles: Middles
    late: Side
    factors: Lanes
    counts: Lanes
    people: Lanes

    @property
    def likelihood(self) -> Lanes:
        """Each history's, but for what was divided out."""
        return self.factors[: len(self.frequency)]


type Backward = Callable[[Filtered], Program]
"""A way from the messages to `counts` and `people`: in expectation, or by a draw."""


def expectation(found: Filtered) -> Program:
    """The E step of EM, which is also the gradient."""
    states, frequency, probability, emission, early, middles, late, _, *totals = found
    terms, slopes = (early.message, emission, late.message), (early.work, found.people, late.work)
    return Program(
        clear(early.work, late.work),
        share_out(states, middles, frequency, found.likelihood, *terms, *slopes),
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
        The first is what `blocks` fill. A forward pass overwrites it with the emissions, and keeps
        each symbol's largest log emission apart, in `peak`.
    value, log_likelihood : Lanes (1,) and (history,)
        The log-likelihood of all the people, and of one with each history.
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
        self.value = scratch("value", 1)
        self.log_likelihood = scratch("log_likelihood", len(trellis.frequency))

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
        """Filter, and if asked work out `value`, and go back to the slopes."""
        trellis = self.trellis

        def finish(found: Filtered) -> Program:
            arguments = found.factors, trellis.powers, self.peak, trellis.answered, self.value
            return Program(
                *([logarithms.of_everybody(*arguments)] if value else []),
                *([clear(self.counts, self.people), backward(found)] if backward else []),
            )

        return Program(
            self._safely(finish), *[self._count_late, self.blocks.count] * bool(backward)
        )

    def by_history(self) -> Program:
        """Filter, and work out `log_likelihood`."""
        middles, peaks = self.trellis.middles, (self.people.shape[1] // self.states, self.peak)
        components = middles.symbol.shape[1]

        def finish(found: Filtered) -> Program:
            sides = {"early": found.early, "late": found.late}
            offsets = [self.scratch(f"offset {n}", len(side.message)) for n, side in sides.items()]
            return Program(
                *(
                    logarithms.sum_divisors(side.tree, components, *peaks, side.divisor, offset)
                    for side, offset in zip(sides.values(), offsets, strict=True)
                ),
                logarithms.of_each(
                    found.likelihood, middles, *peaks, *offsets, self.log_likelihood
                ),
            )

        return self._safely(finish)

    def _safely(self, finish: Callable[[Filtered], Program]) -> Program:
        """Fill the tables, filter and `finish`; and again on logarithms, after an underflow."""
        found, filtering, watched = self._plain
        again = cache(lambda: self._on_logs(finish))
        return Program(
            filtering, finish(found), forward.if_unsafe(watched, in_python(lambda: again()()))
        )

    @cached_property
    def _plain(self) -> tuple[Filtered, Program, Lanes]:
        found, filtering, watched = self._filter(self.probability, self.log_emission, Lanes)
        steps = [self.fill(), filtering]
        if len(watched) > len(found.likelihood):  # with divisors, small moves are unsafe too
            steps.append(convert(flat(self.probability), watched[len(found.factors) :]))
        return found, Program(*steps), watched

    def _on_logs(self, finish: Callable[[Filtered], Program]) -> Program:
        logs = self.scratch("log_table", *self.probability.shape[:2], kind=Logs)
        found, filtering, _ = self._filter(logs, self.log_emission.view(Logs), Logs)
        converted = convert(flat(self.probability), flat(logs))
        return Program(self._fill_logs(), converted, filtering, finish(found))

    def fill(self) -> Program:
        """Work out `probability`, and the emissions in the place of `log_emission`."""
        return Program(
            self._fill_logs(), forward.exponentiate(np.asarray(self.log_emission).ravel())
        )

    def _fill_logs(self) -> Program:
        by_variant = self.log_emission.reshape(len(self.peak), -1, self.states, LANES)
        peaks = forward.take_peaks(self.states, by_variant, self.peak)
        return Program(self.blocks.fill, self._fill_late, peaks)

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
            trellis.middles,
            late,
            watched[: sizes[-1]],
            self.counts,
            people,
        )
        terms = early.message, emission, late.message
        filtering = Program(
            *(
                forward.filter_tree(states, s.tree, probability, emission, *s[1:3])
                for s in (early, late)
            ),
            forward.meet(states, trellis.middles, *terms, found.likelihood),
        )
        return found, filtering, watched
