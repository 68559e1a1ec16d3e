"""A piece of a panel as the kernels see it: its distinct cases, and two trees that point at them.

The chain's blocks fill a table of probabilities, and the families of items a table of emissions.
A node knows its rows of those tables, and nothing about the blocks that fill them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.exact import blocks as _  # noqa: F401  (fills the tables of `stages`)
from ltabayes.exact.layout import Layout, lay_out
from ltabayes.exact.logarithms import Powers, powers_of
from ltabayes.exact.stages import Components, components_of
from ltabayes.exact.tree import ABSENT, Middles, Tree, branch, grow
from ltabayes.spec.blocks.base import Block
from ltabayes.spec.model import LTA


class Mixed(NamedTuple):
    """A model's layout, and the components of all its mixtures crossed.

    Attributes
    ----------
    choice : int array (mixture, component)
        Which of each mixture's own components each one is.
    constants : float array
        What follows `theta`.
    """

    model: LTA
    layout: Layout
    mixtures: list[Components]
    choice: np.ndarray
    constants: np.ndarray

    def variants(self, *blocks: Block) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The distinct positions (variant, ...) of some blocks' variables, and each component's."""
        index = {name: self.layout.index[name][None] for b in blocks for name in b.variables}
        variant = np.zeros(self.choice.shape[1], dtype=np.intp)
        for mixture, own, choice in zip(
            self.model.blocks.mixtures, self.mixtures, self.choice, strict=True
        ):
            if index.keys() & mixture.changes:
                index = {name: at.repeat(len(own.weight), axis=0) for name, at in index.items()}
                for name, at in zip(mixture.changes, own.changed, strict=True):
                    index |= {name: at.astype(np.uint32)} if name in index else {}
                variant = choice
        return index, variant


def mix(model: LTA) -> Mixed:
    """Lay a model out."""
    layout, mixtures, constants = lay_out(model.variables), [], np.array([0.0, 1.0])
    for block in model.blocks.mixtures:
        mixtures.append(components_of(block, layout, layout.size + len(constants)))
        constants = np.append(constants, mixtures[-1].extra)
    sizes = [len(own.weight) for own in mixtures]
    choice = np.indices(sizes).reshape(len(sizes), np.prod(sizes, dtype=int))
    return Mixed(model, layout, mixtures, choice, constants)


@dataclass(frozen=True, eq=False)
class Cases:
    """A block's distinct cases, as `Job` has them, and the rows of the table that it fills."""

    block: Block
    index: dict[str, np.ndarray]
    group: np.ndarray
    wave: np.ndarray
    data: np.ndarray
    x: np.ndarray
    rows: slice = slice(None)


@dataclass(frozen=True, eq=False)
class Trellis:
    """The fixed part of the work on some histories.

    After the chain's own rows, the table of probabilities has a row for each component, in which
    the late tree is rooted, and the transposed matrices that this tree moves by.

    Attributes
    ----------
    answered : float array (case,)
        The people behind each case of the families.
    powers : Powers
        Those behind each history, and then behind each divisor of the two trees.
    weights : int array (component · state, mixture)
        Positions in `theta` whose products are the components' rows.
    transposed : int array (entry, 1)
        The entry of the table that each entry of those matrices copies.
    rows : int array (history, wave, component)
        The row or matrix that leads to each wave. Only if `apart`.
    """

    frequency: np.ndarray
    answered: np.ndarray
    powers: Powers
    chain: list[Cases]
    families: list[Cases]
    weights: np.ndarray
    transposed: np.ndarray
    early: Tree
    middles: Middles
    late: Tree
    rows: np.ndarray

    @property
    def size(self) -> int:
        """The nodes of both trees, and the places where they meet."""
        return len(self.early.parent) + len(self.late.parent) + self.middles.symbol.size


def build_trellis(
    mixed: Mixed, rows: np.ndarray, frequency: np.ndarray, apart: bool = False
) -> Trellis:
    """Index the histories in these rows of the panel, each up to its last answer.

    With `apart`, every history runs to the last wave, and no two waves, histories or components
    share an emission. The people behind the emissions then say where each history was.
    """
    part, states = mixed.model.side_by_side(rows), mixed.model.states
    panel, design, blocks = part.panel, part.design, part.blocks
    last = np.maximum(panel.last_wave, panel.n_waves - 1 if apart else 0)
    alive = np.arange(panel.n_waves) <= last[:, None]
    history, wave = np.nonzero(alive)
    group = design.group[history]

    data = part.evidence() | {mask: part.possible(panel) for mask in blocks.masks[:1]}  # for all
    answers, x = [own[history, wave] for own in data.values()], design.items[history, wave]
    slots = [block.slot(group, wave).astype(np.int32) for block in blocks.emissions]
    example, kind = (np.arange(len(wave)),) * 2 if apart else distinct_rows(*slots, *answers, x)
    index, variant = mixed.variants(*blocks.emissions)
    if apart:
        index, variant = {n: at[variant] for n, at in index.items()}, np.arange(len(variant))
    families = [
        Cases(block, index, group[example], wave[example], own[example], x[example])
        for block, own in zip(data, answers, strict=True)
    ]
    symbol, step = np.zeros((2, *alive.shape), dtype=np.int64)
    symbol[alive] = kind
    symbols = np.arange(len(example))[:, None] * (variant.max() + 1) + variant

    # A step is a row or a matrix, in each component.
    chain, steps, size = [], np.empty((0, len(variant)), dtype=np.intp), 0
    for block, where in zip(blocks.chain, (wave == 0, wave > 0), strict=False):
        if not where.any():
            continue
        h, t = history[where], wave[where]
        if block is blocks.initial:
            x, move, height = design.initial[h], t, 1
        else:
            x, move, height = (
                design.transition[h, t - 1],
                (t - 1) * (part.transitions == "by_wave"),
                states,
            )
        example, kind = distinct_rows(group[where], move, x)
        index, variant = mixed.variants(block)
        step[h, t] = len(steps) + kind
        own = size + (variant * len(example) + np.arange(len(example))[:, None]) * height
        filled = slice(size, size := int(own.max()) + height)
        arrays = group[where][example], move[example], x[example], x[:0]
        chain.append(Cases(block, index, *arrays, filled))
        steps = np.vstack([steps, own])

    early, late = _codes(symbol, step, alive, len(symbols))
    parted = early.shape[1] - 1 if apart else _best_middle(early, late, len(symbols))
    early, late = early[:, : parted + 1], late[:, : late.shape[1] - parted]
    # A history that ends sooner has its last wave in the middle, and a root for its late leaf.
    middle = symbol[np.arange(len(last)), np.minimum(last, parted)]
    # The late tree's step 0 is its root, and the matrices that it uses are transposed.
    used = np.unique(late[late >= len(symbols)] // len(symbols))
    matrices, matrix = np.unique(steps[used], return_inverse=True)
    turned = np.tile(size + np.arange(len(variant)), (len(steps), 1))
    turned[used] = size + len(variant) + matrix.reshape(-1, len(variant)) * states
    transposed = matrices[:, None, None] * states + np.arange(states**2).reshape(states, -1).T

    weights = [own.weight[choice] for own, choice in zip(mixed.mixtures, mixed.choice, strict=True)]
    # A divisor would hide the loss of a state that nobody can enter, and mixtures have such states.
    rescale = not weights and bool(part.allowed.all() and part.exists.all())
    early_tree, starts, early_people = grow(
        branch(early, not apart), frequency, symbols, steps, rescale
    )
    late_tree, ends, late_people = grow(branch(late), frequency, symbols, turned, rescale)
    return Trellis(
        frequency=frequency.astype(float),
        answered=np.bincount(symbol[alive], frequency[history]),
        powers=powers_of(np.concatenate([frequency, early_people, late_people])),
        chain=chain,
        families=families,
        weights=np.transpose(weights or [[mixed.layout.one]]).repeat(states, 0).astype(np.uint32),
        transposed=transposed.reshape(-1, 1).astype(np.uint32),
        early=early_tree,
        middles=Middles(starts, symbols[middle].astype(np.uint32), ends),
        late=late_tree,
        rows=steps[step if apart else step[:0]],
    )


def _codes(
    symbol: np.ndarray, step: np.ndarray, alive: np.ndarray, n_symbols: int
) -> tuple[np.ndarray, np.ndarray]:
    """The codes of both trees, were each to cover all the moves."""
    moves, made = step[:, 1:] * n_symbols, alive[:, 1:]
    forwards, backwards = (
        np.where(made, moves + s, ABSENT) for s in (symbol[:, :-1], symbol[:, 1:])
    )
    first = step[:, :1] * n_symbols
    return np.hstack([first, forwards]), np.hstack([0 * first, backwards[:, ::-1]])


def _best_middle(early: np.ndarray, late: np.ndarray, n_symbols: int) -> int:
    """The wave at which to part the trees, which leaves the fewest moves to make."""
    if early.shape[1] == 1:
        return 0
    early_nodes, late_nodes = (branch(codes).new.sum(axis=1) for codes in (early, late))
    # A matrix costs the late tree about as much again to transpose.
    late_nodes += (np.diff(np.sort(late // n_symbols, axis=0), axis=0) > 0).sum(axis=0)
    return int((early_nodes.cumsum() + late_nodes.cumsum()[::-1]).argmin())
