"""People who answered alike have the same likelihood, so it is computed once for them all."""

import math
from dataclasses import dataclass

import numpy as np

MANY_ROWS = 1_000
"""Fewer are sorted sooner than they could be recoded."""


@dataclass(frozen=True, eq=False)
class Histories:
    """The distinct histories of a panel, in an order that does not depend on its row order.

    Attributes
    ----------
    rows : int array (history,)
        A panel row that has each history.
    frequency : int array (history,)
        How many people have it.
    weight : float array (history,)
        The sum of their survey weights: how many times it counts in the likelihood.
    of_row : int array (row,)
        The history of each panel row.
    """

    rows: np.ndarray
    frequency: np.ndarray
    weight: np.ndarray
    of_row: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


def distinct_rows(*arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the distinct rows of arrays that share their first axis. NaN equals NaN.

    Returns
    -------
    rows : int array (distinct,)
        The first row of each kind.
    kind : int array (row,)
        The kind of each row.
    """
    n_rows = len(arrays[0])
    parts = [
        np.ascontiguousarray(array).reshape(n_rows, -1).view(np.uint8)
        for array in arrays
        if array.size
    ]
    if not parts:
        return np.arange(min(n_rows, 1)), np.zeros(n_rows, dtype=np.intp)
    _, rows, kind = np.unique(_keys(np.hstack(parts)), return_index=True, return_inverse=True)
    return rows, kind


def _keys(packed: np.ndarray) -> np.ndarray:
    """One value for each row of bytes, which sorts as they do. Small integers sort fastest."""
    if len(packed) > MANY_ROWS:
        columns = np.ascontiguousarray(packed.T)
        least = columns.min(axis=1)
        spans = columns.max(axis=1).astype(int) - least + 1
        if (size := math.prod(spans.tolist())) < 2**63:
            keys = np.zeros(len(packed), np.min_scalar_type(size))
            for at in np.flatnonzero(spans > 1):
                keys = keys * int(spans[at]) + (columns[at] - least[at])
            return keys
    return packed.view(np.dtype((np.void, packed.shape[1]))).ravel()


def distinct_histories(
    frequency: np.ndarray, *arrays: np.ndarray, weight: np.ndarray | float = 1.0
) -> Histories:
    """Pool the rows that are alike in every one of `arrays`."""
    rows, of_row = distinct_rows(*arrays)
    people = np.bincount(of_row, frequency).astype(np.int64)
    return Histories(rows, people, np.bincount(of_row, frequency * weight), of_row)
