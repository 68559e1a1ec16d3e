"""Histories as two trees that meet in the middle.

People who begin alike share their forward messages, and people who end alike share their backward
ones. So the early waves of all histories make one tree, and the late waves, read from the end,
make another. A history is a leaf of each, and between them the answers of its middle wave.
"""

from typing import NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows

ABSENT = -1
RESCALE_EVERY = 8


class Tree(NamedTuple):
    """Nodes, the roots first and every parent before its children.

    A root holds a row of the table of probabilities. Any other node takes in one wave's answers
    and then makes a move. Each component of a mixture has nodes of its own.

    Attributes
    ----------
    parent : int array (node,)
    symbol : int array (node,)
        Its row of emissions.
    row : int array (node,)
        Its row of the table, or the first row of its matrix.
    rescaled : int array (node,)
        Where its message's divisor is kept; 0 for a node that has none.
    """

    n_roots: int
    parent: np.ndarray
    symbol: np.ndarray
    row: np.ndarray
    rescaled: np.ndarray


class Middles(NamedTuple):
    """Where each (history, component) meets: a leaf of each tree, and a row of emissions."""

    early: np.ndarray
    symbol: np.ndarray
    late: np.ndarray


class Branches(NamedTuple):
    """Some histories' codes, each of which is row · symbols + symbol, or `ABSENT`.

    Attributes
    ----------
    codes, new : arrays (depth, kind)
        A kind needs new nodes from its first difference from the kind before it.
    kind : int array (history,)
    """

    codes: np.ndarray
    new: np.ndarray
    kind: np.ndarray


def branch(codes: np.ndarray, sort: bool = True) -> Branches:
    """From codes (history, depth). Sorted, they share the most nodes."""
    distinct, kind = distinct_rows(codes) if sort else (slice(None), np.arange(len(codes)))
    codes = codes[distinct].T.copy()
    differs = np.diff(codes, axis=1, prepend=ABSENT - 1) != 0
    return Branches(codes, np.logical_or.accumulate(differs, axis=0) & (codes != ABSENT), kind)


def grow(
    branches: Branches, frequency: np.ndarray, symbols: np.ndarray, rows: np.ndarray, rescale: bool
) -> tuple[Tree, np.ndarray, np.ndarray]:
    """A tree, the histories' leaves, and the people who pass each divisor.

    `symbols` (symbol, component) and `rows` (row, component) say what a code is in each component.
    """
    codes, new, kind = branches
    node = np.cumsum(new).reshape(new.shape) - 1
    node = np.maximum.accumulate(np.where(codes == ABSENT, 0, node), axis=0)
    row, symbol = np.divmod(codes[new], len(symbols))
    depth, own = np.nonzero(new)[0], np.arange(rows.shape[1])
    rescaled = (depth > 0) & (depth % RESCALE_EVERY == 0) & rescale

    passing = np.bincount(kind, frequency) * (codes != ABSENT)
    people = np.bincount(node.ravel(), passing.ravel())

    def in_each(nodes: np.ndarray) -> np.ndarray:
        return (nodes[:, None] * len(own) + own).astype(np.uint32)

    tree = Tree(
        n_roots=int(new[0].sum()) * len(own),
        parent=in_each(np.vstack([node[:1], node[:-1]])[new]).ravel(),
        symbol=symbols[symbol].astype(np.uint32).ravel(),
        row=rows[row].astype(np.uint32).ravel(),
        rescaled=(rescaled.cumsum() * rescaled).astype(np.uint32).repeat(len(own)),
    )
    return tree, in_each(node[-1, kind]), people[rescaled]
