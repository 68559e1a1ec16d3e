"""A file's rows and columns, whatever its format, before anything is made of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.values import (
    Value,
    as_text,
    as_value,
    clean,
    counted,
    filled_values,
    name_key,
    show,
)

# Tells whether the user asked for a column of this name.
type Wanted = Callable[[str], bool]

TOP_ROWS = 100  # where the header is looked for


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, with what their file declares about them.

    Attributes
    ----------
    names : tuple of str
        The names of `frame`'s columns, by position. They may repeat.
    frame : DataFrame
        Indexed by the rows' places in the file, which messages give.
    row_numbers : int array (row,)
        The rows' places below the header, from 1, rows of empty cells counted.
    labels : dict
        By column, its variable label.
    value_labels : dict
        By column, the label of each code.
    missing_ranges : dict
        By column, the lowest and highest code of each run that the file declares missing.
    unreadable : dict
        By column, why it could not be read. That matters only if somebody asks for the column.
    is_matrix : bool
        Whether R stored it as a matrix, as it also does correlations and other results.
    semicolons : bool
        Whether semicolons part the columns, as they do where the comma is the decimal mark.
    has_commas : bool
        Whether some cell of a text file has a decimal comma, so that a point may part thousands.
    """

    names: tuple[str, ...]
    frame: pd.DataFrame
    row_numbers: np.ndarray
    labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[object, str]] = field(default_factory=dict)
    missing_ranges: Mapping[str, Sequence[tuple[Value, Value]]] = field(default_factory=dict)
    unreadable: Mapping[str, str] = field(default_factory=dict)
    is_matrix: bool = False
    semicolons: bool = False
    has_commas: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name_key(name), []).append(position)
        return positions

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._positions

    def position(self, name: str) -> int:
        """Where a column lies. Case counts only where it tells two columns apart."""
        found = self._positions.get(name_key(name), [])
        found = [at for at in found if self.names[at] == clean(name)] or found
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both named {name!r}. Rename one."
            )
        if found:
            return found[0]
        hint = nearest_hint(name, filter(None, self.names))
        if self.seems_headerless:
            hint = (
                f"The first row holds {show(map(as_value, self.names), 5)}: if the file has no "
                f"header, name its {len(self.names)} columns with names= (--names)."
            )
        raise InputError(f"There is no column {name!r}. {hint}")

    def __getitem__(self, name: str) -> pd.Series:
        position = self.position(name)
        if cause := self.unreadable.get(self.names[position]):
            raise unreadable_column(name, cause)
        return self.frame.iloc[:, position]

    @property
    def seems_headerless(self) -> bool:
        """Whether the column names look like a row of data."""
        return not any(
            isinstance(as_value(name), str) and name not in ("", ".", "*", "NA")
            for name in self.names
        )

    def row(self, position: int | np.integer) -> str:
        """A row, as messages name it."""
        return f"row {self.frame.index[position]}"

    def quote(self, position: int | np.integer) -> str:
        """A row with its first few values, by which to know it."""
        values = self.values_in(int(position)).values()
        return self.row(position) + (f" ({show(values, 6)})" if values else "")

    def values_in(self, position: int) -> dict[int, Value]:
        """A row's values, by the positions of their columns."""
        cells = self.frame.iloc[[position]]
        filled = np.flatnonzero(cells.notna()).tolist()
        return {at: value for at in filled for value in filled_values(cells.iloc[:, at])}


def unreadable_column(name: str, cause: object) -> InputError:
    """The refusal of a column whose cells cannot be had."""
    cause = clean(str(cause))[:200]
    remedy = "store it as numbers, text or ordinary dates"
    if "cod" in cause:  # "codec can't decode", "requested encoding"
        remedy = "name the file's encoding with encoding= (--encoding)"
    return InputError(f"Column {name!r} cannot be read ({cause}). Leave it out, or {remedy}.")


def column_names(cells: Iterable[object]) -> tuple[str, ...]:
    """A header's cells as names."""
    return tuple(clean(as_text(cell)) for cell in cells)


def header_position(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """Which of the top rows is the header, titles and export details being above it."""
    matches = [sum(map(wanted, set(row))) for row in rows]
    if max(matches):
        return int(np.argmax(matches))
    filled = np.array([sum(bool(cell.strip()) for cell in row) for row in rows])
    return int(np.argmax(filled > filled.max() * 0.6))


def check_names(names: Sequence[str], width: int) -> None:
    """Refuse `names` that would shift the columns."""
    if len(names) != width:
        raise InputError(
            f"names= (--names) gives {counted(len(names), 'name')}, but the data have "
            f"{counted(width, 'column')}. Name every column in order, unused ones too."
        )


def typed_table(names: Sequence[str], body: pd.DataFrame, *, skipped: int) -> Table:
    """The table of a text file or a sheet, less the rows that are there for the eye.

    `body` holds the rows below the header, with "" in empty cells. `skipped` counts the rows of
    text above the header.
    """
    notes = [f"Skipped {counted(skipped, 'row')} above the header."] if skipped else []
    empty = np.arange(len(body))
    for position in range(body.shape[1]):
        if empty.size:
            empty = empty[body.iloc[empty, position].astype(str).str.strip().eq("").to_numpy()]
    numbers = np.delete(np.arange(1, len(body) + 1), empty)
    body = body.iloc[numbers - 1] if empty.size else body
    if len(body) and (between := int(numbers[-1]) - len(body)):
        notes.append(f"Left out {counted(between, 'empty row')}.")
    if len(body) > 2 and str(body.iat[1, 0]).startswith('{"ImportId"'):
        body, numbers = body.iloc[2:], numbers[2:] - 2
        notes.append("Skipped the two rows of Qualtrics details below the header.")
    return Table(column_names(names), body, numbers, notes=tuple(notes))
