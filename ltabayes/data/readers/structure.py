"""The columns that every row must fill: whose it is, of which wave, and how much it counts."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_PEOPLE
from ltabayes.data.readers.cells import Column, as_texts, blank_missing, factorize, read_column
from ltabayes.data.readers.missing_codes import says_no_answer
from ltabayes.data.readers.options import ReadOptions
from ltabayes.data.readers.table import Table
from ltabayes.data.values import Value, clean, counted, key, label, show

WEIGHT_OF_0 = "Give 0 to people who should not count: they keep their place in the design."
_WHOLE = r"(0|-?[1-9][0-9]{0,17})"  # an id that an integer holds exactly, unlike 007


def numbered(
    table: Table, options: ReadOptions, name: str, role: str = "id"
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's person, stratum or cluster, numbered in order of appearance, and their names."""
    cells = table[name]
    if isinstance(cells.dtype, pd.StringDtype) and cells.str.fullmatch(_WHOLE).fillna(False).all():
        cells = cells.astype("int64[pyarrow]")  # much quicker to tell apart than text
    rows, distinct = factorize(cells, name)
    if distinct.dtype.kind != "i":
        spelt = as_texts(distinct, name).str.strip()
        distinct = spelt if spelt.str.isascii().all() else spelt.str.normalize("NFKC")
        blank = distinct == ""
        whole = distinct.str.fullmatch(_WHOLE + r"(\.0+)?")
        if (whole | blank | distinct.isin(["NA", "NaN", "nan", "."])).all() and whole.any():
            blank = ~whole
            digits = distinct.where(whole, "0").str.replace(r"\.0+$", "", regex=True)
            spelt = distinct = digits.astype("int64[pyarrow]").astype(np.int64)
        merged, _ = distinct.factorize()
        distinct = spelt[~pd.Index(merged).duplicated()]
        rows = np.append(np.where(blank, -1, merged), -1)[rows]
    if (rows < 0).any():
        raise InputError(
            f"The {role} column {name!r} is empty in {counted(int((rows < 0).sum()), 'row')}, "
            f"first in {table.quote(np.argmax(rows < 0))}. Give every row "
            f"{'an' if role == 'id' else 'a'} {role}, or delete those rows."
        )
    _check_no_codes(table, name, options, role)
    return rows, distinct.to_numpy(np.int64 if distinct.dtype.kind == "i" else str)


def structural(table: Table, name: str, options: ReadOptions, role: str) -> Column:
    """A wave, frequency or weight column, which must have a value in every row."""
    kept = set(map(key, options.waves or ())) if role == "wave" else ()
    column = read_column(table, name, options.decimal)
    column = blank_missing(column, replace(table, missing_ranges={}), answers=kept)
    _complete(table, column, role)
    _check_no_codes(table, name, options, role, kept)
    return column


def read_frequency(table: Table, options: ReadOptions, person: np.ndarray) -> np.ndarray:
    """How many people each person's rows stand for, (person,)."""
    if options.frequency is None:
        return np.ones(person.max() + 1, np.int64)
    column = structural(table, options.frequency, options, "frequency")
    numbers = column.numbers[column.rows]
    if (bad := ~((numbers >= 0) & (numbers == np.round(numbers)))).any():
        raise InputError(
            f"The frequency column {column.name!r} holds "
            f"{show([column.values[column.rows[bad.argmax()]]])} in {table.row(bad.argmax())}. A "
            "frequency counts people, so it must be a whole number, 0 or more. Survey weights go "
            "in weights= (--weights)."
        )
    frequency = by_person(table, column.name, "frequency", numbers, person)
    if frequency.sum() > MAX_PEOPLE:
        raise InputError(
            f"The frequencies in column {column.name!r} add up to {frequency.sum():,.0f} people, "
            f"and the limit is {MAX_PEOPLE:,}. Check that this column counts respondents."
        )
    return frequency.astype(np.int64)


def by_person(
    table: Table,
    name: str,
    role: str,
    values: np.ndarray,
    person: np.ndarray,
    names: np.ndarray | None = None,
) -> np.ndarray:
    """The value that all of a person's rows must share. Values may be positions in `names`."""
    own = np.zeros(person.max() + 1, values.dtype)
    own[person] = values
    if (differs := own[person] != values).any():
        pair = np.array([values[at := differs.argmax()], own[person[at]]])
        here, there = (label(v) for v in (pair if names is None else names[pair]).tolist())
        raise InputError(
            f"The {role} column {name!r} holds {here} in {table.row(at)}, but {there} in another "
            f"row of that id. Give all of an id's rows one {role}."
        )
    return own


def _complete(table: Table, column: Column, role: str) -> None:
    remedy = f"Give every row a {role}, or delete those rows."
    if role == "weight":
        remedy = f"Put a person's weight in each of their rows. {WEIGHT_OF_0}"
    if (column.rows < 0).any():
        raise InputError(
            f"The {role} column {column.name!r} is empty in "
            f"{counted(int((column.rows < 0).sum()), 'row')}, first in "
            f"{table.quote(np.argmax(column.rows < 0))}. {remedy}"
        )


def _check_no_codes(
    table: Table, name: str, options: ReadOptions, role: str, kept: Collection[Value] = ()
) -> None:
    """Refuse an id, wave or frequency that the file, or `missing` by name, declares missing."""
    name = table.names[table.position(name)]
    given = options.missing_codes(name)
    labels = map(key, map(clean, table.value_labels.get(name, {}).values()))
    codes = {*(given or ()), *(text for text in labels if says_no_answer(str(text)))}
    if given == set() or not (codes or table.missing_ranges.get(name)):
        return
    column = read_column(table, name, options.decimal)
    if (gone := blank_missing(column, table, codes, kept).rows < 0).any():
        raise InputError(
            f"The {role} column {name!r} holds {show([column.values[column.rows[gone.argmax()]]])} "
            f"in {table.row(gone.argmax())}, which is declared missing. Give every row its {role}, "
            f"or delete those rows. If it is a real {role}, say missing={{{name!r}: []}} "
            f"(--missing {name}=)."
        )
