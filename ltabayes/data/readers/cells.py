"""One column's cells as values. Each distinct cell is parsed once, to keep large files quick."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltabayes.data.errors import InputError
from ltabayes.data.readers.table import Table, unreadable_column
from ltabayes.data.values import (
    CELL_ERRORS,
    NUMBER,
    Value,
    as_text,
    as_value,
    clean,
    is_no_value,
    key,
)

_GROUPED = r"[+-]?([1-9][0-9]{{0,2}}([{groups} '’][0-9]{{3}})+|[0-9]*)([{mark}][0-9]*)?"  # noqa: RUF001
_NUMERAL = {
    mark: re.compile(_GROUPED.format(groups=groups, mark=mark) + r"(?<=[0-9.])([eE][+-]?[0-9]+)?")
    for mark, groups in {".": ",", ",": "."}.items()
}


@dataclass(frozen=True, eq=False)
class Column:
    """A column, as its distinct cells and the one that each row holds.

    Attributes
    ----------
    rows : int array (row,)
        Positions in `values`, or -1 for an empty cell.
    values : object array
        Floats and text. Two spellings of one value are both there.
    numbers : float array
        `values`, with NaN in place of text.
    labels : dict
        The file's label for each code, by the code's key.
    order : tuple
        The values in the order that somebody gave to a Categorical, if anybody did.
    ordered : bool
        Whether that order is declared to run from low to high.
    categorical : bool
        Whether the column was stored as categories.
    single : bool
        Whether it was stored in single precision, as Stata stores numbers by default.
    blanked : int
        How many cells held a missing code.
    """

    name: str
    rows: np.ndarray
    values: np.ndarray
    numbers: np.ndarray
    labels: Mapping[Value, str] = field(default_factory=dict)
    order: tuple[Value, ...] = ()
    ordered: bool = False
    categorical: bool = False
    single: bool = False
    blanked: int = 0


def read_column(table: Table, name: str, decimal: str | None = None) -> Column:
    """Parse a column. No missing code is applied yet."""
    series = table[name]
    name = table.names[table.position(name)]
    labels = {
        key(as_value(code)): clean(str(text))
        for code, text in table.value_labels.get(name, {}).items()
    }
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    if is_categorical:
        rows, distinct = series.cat.codes.to_numpy(np.intp), series.cat.categories
    else:
        rows, distinct = factorize(series, name)
    if distinct.dtype.kind == "m":  # durations count in days, as dates do
        distinct = pd.to_timedelta(distinct) / pd.Timedelta(days=1)
    if distinct.dtype.kind in "iuf":
        numbers = distinct.to_numpy().astype(float)
        values = numbers.astype(object)
    else:
        values, numbers = _parse(distinct, name, decimal, table)
    _restore_decimals(values, numbers)
    if np.isinf(numbers).any():
        values[np.isinf(numbers)] = numbers[np.isinf(numbers)].astype(str).tolist()
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    single = distinct.dtype.kind == "f" and distinct.to_numpy().dtype == np.float32
    column = Column(name, rows, values, numbers, labels, categorical=is_categorical, single=single)
    if is_categorical and (series.cat.ordered or not distinct.is_monotonic_increasing):
        column = replace(column, order=tuple(values), ordered=bool(series.cat.ordered))
    empty = np.isnan(numbers)
    empty[empty] = values[empty] == ""
    return _without(column, empty)


def factorize(series: pd.Series, name: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct cells, in order of appearance, and those cells."""
    try:
        return series.factorize()
    except (TypeError, UnicodeError, pa.ArrowException):
        raise unreadable_column(name, "it holds lists or other objects") from None


def as_texts(distinct: pd.Index, name: str) -> pd.Index:
    """A column's distinct cells as text."""
    if isinstance(distinct.dtype, pd.StringDtype):
        return distinct
    try:
        return pd.Index([as_text(cell) for cell in distinct], dtype=str)
    except CELL_ERRORS as error:
        raise unreadable_column(name, error) from None


def _restore_decimals(values: np.ndarray, numbers: np.ndarray) -> None:
    """Turn 99.90000152587891 back into 99.9, if the whole column was once in single precision."""
    places = np.flatnonzero(np.isfinite(numbers) & (numbers != np.round(numbers)))
    single = _single(numbers[places])
    # R and Excel write 15 digits.
    if np.allclose(single, numbers[places], rtol=1e-14, atol=0):
        shortest = pa.array(single).cast(pa.string()).cast(pa.float64())
        values[places] = numbers[places] = shortest.to_numpy()


def _single(numbers: np.ndarray | float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.asarray(numbers).astype(np.float32)


def _within(column: Column, low: float, high: float) -> np.ndarray:
    """Which values lie from `low` to `high`, or are one of those two in single precision."""
    found = (column.numbers >= low) & (column.numbers <= high)
    for end in map(_single, {low, high}):
        # Elsewhere 100,000,000 is a number of its own, and not a rounded 99,999,999.
        if column.single or end != np.round(end):
            found |= _single(column.numbers) == end
    return found


def blank_missing(
    column: Column, table: Table, codes: Collection[Value] = (), answers: Collection[Value] = ()
) -> Column:
    """Empty the cells that hold `NA` or the like, one of `codes`, or a code that the file declares.

    `codes` are keys, of values or of their labels. The keys in `answers` are kept in any case.
    """
    gone = np.zeros(len(column.values), bool)
    for code in codes:
        if not isinstance(code, str):
            gone |= _within(column, code, code)
    ranges = table.missing_ranges.get(column.name, ())
    for low, high in ranges:
        if not isinstance(low, str) and not isinstance(high, str):
            gone |= _within(column, low, high)
    texts = {*codes, *(key(low) for low, _ in ranges)}
    for at in np.flatnonzero(np.isnan(column.numbers)):
        gone[at] = is_no_value(column.values[at]) or key(column.values[at]) in texts
    for code, text in column.labels.items():
        if key(text) in codes:
            gone |= column.values == code
    for at in np.flatnonzero(gone):
        code = key(column.values[at])
        gone[at] = code not in answers and key(column.labels.get(code, "")) not in answers
    blanked = int(np.append(gone, False)[column.rows].sum())
    return replace(_without(column, gone), blanked=blanked)


def _without(column: Column, gone: np.ndarray) -> Column:
    if not gone.any():
        return column
    position = np.append(np.where(gone, -1, np.cumsum(~gone) - 1), -1)
    values = column.values[~gone]
    return replace(
        column,
        rows=position[column.rows],
        values=values,
        numbers=column.numbers[~gone],
        order=tuple(values) if column.order else (),
    )


def _parse(
    distinct: pd.Index, name: str, decimal: str | None, table: Table
) -> tuple[np.ndarray, np.ndarray]:
    """Cells of text, or of mixed types, as `values` and `numbers`."""
    stored = np.zeros(len(distinct), bool)  # numbers already, whose point is no matter of style
    if distinct.dtype == object:
        stored = np.array([isinstance(cell, float) for cell in distinct], bool)
    texts = pc.utf8_trim_whitespace(pa.array(as_texts(distinct, name), pa.large_string()))
    bare = pc.match_substring_regex(texts, f"^{NUMBER}$")
    numbers = np.array(pc.if_else(bare, texts, None).cast(pa.float64()), float)
    values = numbers.astype(object)
    others = np.flatnonzero(np.isnan(numbers))
    values[others] = [as_value(text) for text in texts.take(others).to_pylist()]
    numbers[others] = [np.nan if isinstance(value, str) else value for value in values[others]]

    styled = [at for at in others if isinstance(values[at], str) and _is_numeral(values[at])]
    if styled or decimal == "," or (decimal is None and (table.semicolons or table.has_commas)):
        pointed = np.array(pc.and_(bare, pc.match_substring(texts, ".")), bool) & ~stored
        places = [*styled, *np.flatnonzero(pointed)]
        numerals = [*values[styled], *texts.filter(pointed).to_pylist()]
        if mark := _decimal_mark(numerals, name, decimal, table.semicolons):
            digits = str.maketrans({mark: "."} | dict.fromkeys(set(".,'’ ") - {mark}))  # noqa: RUF001
            values[places] = numbers[places] = [float(n.translate(digits)) for n in numerals]
    return values, numbers


def _is_numeral(text: str) -> bool:
    return bool(re.match(r"[+-]?,?[0-9]", text)) and any(
        pattern.fullmatch(text) for pattern in _NUMERAL.values()
    )


def _decimal_mark(
    numerals: list[str], name: str, decimal: str | None, semicolons: bool
) -> str | None:
    """The decimal mark under which all of a column's numerals make sense, if there is one."""
    marks = [m for m in decimal or ".," if all(map(_NUMERAL[m].fullmatch, numerals))]
    doubtful = next((numeral for numeral in numerals if "," in numeral or "." in numeral), None)
    if len(marks) == 2 and doubtful:
        if semicolons and "," in doubtful:
            return ","
        raise InputError(
            f"In column {name!r}, the mark in {doubtful!r} could part decimals or thousands. "
            "Name the decimal mark with decimal='.' or decimal=',' (--decimal)."
        )
    if decimal and not marks:
        odd = next(numeral for numeral in numerals if not _NUMERAL[decimal].fullmatch(numeral))
        raise InputError(
            f"Column {name!r} holds {odd!r}, which is no number with decimal={decimal!r} "
            "(--decimal). Correct the cell, or leave that option out."
        )
    return marks[0] if marks else None
