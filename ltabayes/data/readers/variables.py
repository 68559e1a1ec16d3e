"""An item or a covariate gathered from its columns, before it is coded."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ltabayes.data.readers.cells import Column, blank_missing, read_column
from ltabayes.data.readers.options import EVERY, ReadOptions
from ltabayes.data.readers.placement import Placement
from ltabayes.data.readers.table import Table
from ltabayes.data.values import Value, key, label


@dataclass(frozen=True, eq=False)
class RawVariable:
    """A variable's cells by person and wave.

    Attributes
    ----------
    grid : int array (person, wave)
        Positions in `values`, which joins those of all the columns; -1 where there is no value.
    frequency : int array (person,)
    declared : dict or None
        The levels that the user declared, as a label for each value.
    codes : set
        The keys of the values that stand for a state, and lie outside the item's scale.
    """

    name: str
    columns: tuple[Column, ...]
    grid: np.ndarray
    frequency: np.ndarray
    declared: dict[Value, str] | None
    codes: set[Value]

    @cached_property
    def values(self) -> np.ndarray:
        """Every column's distinct values, end to end."""
        return np.concatenate([column.values for column in self.columns])

    @cached_property
    def numbers(self) -> np.ndarray:
        """`values`, with NaN in place of text."""
        return np.concatenate([column.numbers for column in self.columns])

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each of `values` occurs, frequencies counted."""
        weights = (
            np.repeat(self.frequency, self.grid.shape[1]) if (self.frequency != 1).any() else None
        )
        return np.bincount(self.grid.ravel() + 1, weights, len(self.values) + 1)[1:]

    @cached_property
    def spellings(self) -> dict[Value, Value]:
        """By key, the commonest spelling of each value that occurs, whatever the order of rows."""
        tally = Counter[Value]()
        for at in np.flatnonzero(self.counts):
            tally[self.values[at]] += self.counts[at]
        ranked = sorted(tally, key=lambda value: (-tally[value], label(value)))
        return {key(value): value for value in reversed(ranked)}

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.columns)), [len(c.values) for c in self.columns])

    def column_of(self, position: int | np.integer) -> Column:
        """The column that one of `values` came from."""
        return self.columns[self._owners[position]]

    def file_label(self, position: int | np.integer) -> str:
        """The label that the file gives one of `values`, or ""."""
        return self.column_of(position).labels.get(key(self.values[position]), "")

    def where(self, position: int | np.integer) -> str:
        """The place of one of `values`, to open a message with."""
        column = self.column_of(position).name
        return f"Column {column!r}" + ("" if column == self.name else f" (of {self.name!r})")

    @cached_property
    def scale(self) -> "RawVariable":
        """The variable without its `codes`, which is what the reader's checks are for."""
        if not self.codes:
            return self
        own = ({key(value), key(self.file_label(at))} for at, value in enumerate(self.values))
        is_code = np.array([*(bool(keys & self.codes) for keys in own), False])
        return replace(self, grid=np.where(is_code[self.grid], -1, self.grid), codes=set())

    def take(self, people: np.ndarray) -> "RawVariable":
        """The variable for some of the people."""
        return replace(self, grid=self.grid[people], frequency=self.frequency[people])


def read_raw(
    table: Table,
    placement: Placement,
    options: ReadOptions,
    name: str,
    declared: dict[Value, str] | None,
) -> RawVariable:
    """Read a variable's columns, blank their missing codes, and lay them out."""
    sources = placement.items[name] if name in placement.items else placement.covariates[name]
    answers = set(map(key, declared or ())) | (marks := options.state_codes(name))
    shape = (len(placement.owner), len(placement.waves.keys))
    grid = np.full(shape, -1, np.int32)
    columns, offset = [], 0
    for wave, source in enumerate(sources):
        if source is None:
            continue
        codes = options.missing_codes(source, name, EVERY) or ()
        column = blank_missing(read_column(table, source, options.decimal), table, codes, answers)
        cells = np.append(np.arange(len(column.values)) + offset, -1).astype(np.int32)[column.rows]
        if placement.rows is not None:
            grid[:] = np.append(cells, np.int32(-1))[placement.rows]
        elif len(sources) == 1:
            grid[:] = cells[:, None]
        else:
            grid[:, wave] = cells
        columns.append(column)
        offset += len(column.values)
    return RawVariable(
        name, tuple(columns), grid, placement.frequency[placement.owner], declared, marks
    )
