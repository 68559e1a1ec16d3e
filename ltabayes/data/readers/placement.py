"""Which cell of a long or wide table belongs to which person and wave."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_CELLS
from ltabayes.data.readers.cells import Column
from ltabayes.data.readers.options import ReadOptions, Sources
from ltabayes.data.readers.patterns import Matches, match_pattern, pattern_of, split_ranges
from ltabayes.data.readers.structure import numbered, read_frequency, structural
from ltabayes.data.readers.table import Table
from ltabayes.data.readers.waves import (
    Waves,
    check_wave_count,
    column_waves,
    declared_waves,
    natural_waves,
    numbered_waves,
    only_labels,
    relabelled_waves,
)
from ltabayes.data.values import counted, key, label, name_key, show

TIME = "the time"


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a table's cells go.

    Attributes
    ----------
    items, covariates : dict
        Each one's columns: one for each wave, or a single one in a long table or if it is fixed.
    ids, frequency : arrays (person,)
    person : int array (table row,)
    rows : int array (person, wave), or None
        In a long table, the row of each person and wave, or -1 where there is none. With
        visit times it is (table row, 1), and `covariates` has their columns under `TIME`.
    """

    items: Sources
    covariates: Sources
    waves: Waves
    ids: np.ndarray
    frequency: np.ndarray
    person: np.ndarray
    rows: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def owner(self) -> np.ndarray:
        """The person of each row of the variables' grids."""
        is_flat = TIME in self.covariates and self.rows is not None
        return self.person if is_flat else np.arange(len(self.ids))


def check_size(people: int, waves: int, variables: int) -> None:
    """Refuse a panel past the limit, before any memory is set aside for it."""
    if people * waves * variables > MAX_CELLS:
        raise InputError(
            f"{people:,} people, {waves:,} waves and {counted(variables, 'variable')} "
            f"pass the limit of {MAX_CELLS:,} cells. Use fewer of them, or give repeated rows a "
            "frequency."
        )


def place(table: Table, options: ReadOptions) -> Placement:
    """A table is long if it has a wave column, or one of times, and otherwise wide."""
    return _long(table, options) if options.is_long else _wide(table, options)


def _wide(table: Table, options: ReadOptions) -> Placement:
    """A row for each person, and a column for each item and wave."""
    items, covariates, waves, notes = _wide_columns(table, options)
    person = np.arange(len(table.frame))
    check_size(len(person), len(waves.keys), len(items) + len(covariates))
    ids = table.row_numbers
    if options.id:
        person, ids = numbered(table, options, options.id)
        if repeat := _first_repeat(person):
            raise InputError(
                f"The id {ids[person[repeat[0]]].item()!r} (column {options.id!r}) is in both "
                f"{table.row(repeat[0])} and {table.row(repeat[1])}. If each row is one wave of a "
                "person, name the wave column with wave= (--wave). Otherwise remove the repeat."
            )
    frequency = read_frequency(table, options, person)
    return Placement(items, covariates, waves, ids, frequency, person, notes=notes)


def _long(table: Table, options: ReadOptions) -> Placement:
    """A row for each person and wave, in any order. Rows may be absent."""
    if options.id is None:
        raise InputError(
            f"A table with a {'wave' if options.wave else 'time'} column needs id= (--id), the "
            "column that tells whose row it is."
        )
    items, covariates = _long_columns(table, options)
    person, ids = numbered(table, options, options.id)
    if (wave_column := options.wave) is None:
        check_size(len(person), 1, len(items) + len(covariates))
        frequency, each = read_frequency(table, options, person), np.arange(len(person))[:, None]
        return Placement(items, covariates, numbered_waves(1), ids, frequency, person, each)
    wave, waves = _long_waves(table, options, wave_column)
    cell = person * len(waves.keys) + wave
    if options.waves is None:
        _check_shared_waves(np.sort(cell), waves, wave_column)
    check_size(len(ids), len(waves.keys), len(items) + len(covariates))
    rows = np.full((len(ids), len(waves.keys)), -1)
    rows.flat[cell] = np.arange(len(cell))
    if np.count_nonzero(rows >= 0) < len(cell) and (repeat := _first_repeat(cell)):
        raise InputError(
            f"The id {ids[person[repeat[0]]].item()!r} (column {options.id!r}) has wave "
            f"{waves.labels[wave[repeat[0]]]} (column {wave_column!r}) twice, in "
            f"{table.row(repeat[0])} and {table.row(repeat[1])}. Keep one row for each id and wave."
        )
    frequency = read_frequency(table, options, person)
    return Placement(items, covariates, waves, ids, frequency, person, rows)


def used_columns(table: Table, options: ReadOptions) -> tuple[Sources, Sources]:
    """The columns of the items and of the covariates, as far as the header alone tells."""
    return _long_columns(table, options) if options.is_long else _wide_columns(table, options)[:2]


def _sources(table: Table, options: ReadOptions) -> tuple[Sources, Sources]:
    times = {TIME: options.time} if options.time else {}
    return split_ranges(table, options.items), split_ranges(table, options.covariates | times)


def _long_columns(table: Table, options: ReadOptions) -> tuple[Sources, Sources]:
    items, covariates = _sources(table, options)
    for name, columns in (items | covariates).items():
        if len(columns) > 1 or pattern_of(columns):
            raise InputError(
                f"{name!r} has a column for each wave, as in a wide table, but "
                f"{'wave= (--wave)' if options.wave else 'one column of times'} says that the "
                "table is long. Give each item one column, or name the table's columns by wave."
            )
        table.position(str(columns[0]))
    return items, covariates


def _wide_columns(
    table: Table, options: ReadOptions
) -> tuple[Sources, Sources, Waves, tuple[str, ...]]:
    """The items' and covariates' columns, wave by wave; the waves; and notes."""
    items, covariates = _sources(table, options)
    reserved = {name_key(name) for name in (*options.structure, *options.survey.values())}
    covariate_matches = _matches(table, covariates, reserved, options)
    taken = set(map(name_key, options.named_columns))
    taken |= {
        name_key(c) for m in covariate_matches.values() for w in m.values() for c in w.values()
    }
    item_matches = _matches(table, items, taken, options)

    found = [wave for m in item_matches.values() for columns in m.values() for wave in columns]
    notes = []
    if found:
        waves = _pattern_waves(found, options)
        if unused := [wave for wave in dict.fromkeys(found) if key(wave) not in waves.keys]:
            notes.append(f"Left out the columns of {show(unused)}, which are not among the waves.")
    elif options.waves is None and len(items) == 1:
        waves = column_waves(*items.values())
    elif options.waves is None:
        waves = numbered_waves(max(map(len, items.values())))
    else:
        waves = declared_waves(options.waves)
    items = _by_wave(items, item_matches, waves)
    covariates = _by_wave(covariates, covariate_matches, waves)
    varying = {name: columns for name, columns in covariates.items() if len(columns) > 1}
    for name, columns in (items | varying).items():
        if len(columns) != len(waves.keys):
            raise InputError(
                f"{name!r} has {counted(len(columns), 'column')}, but there "
                f"{'is' if len(waves.keys) == 1 else 'are'} {counted(len(waves.keys), 'wave')}. "
                "Give it a column for each wave, with None (on the command line, nothing between "
                "two commas) where a wave did not ask it. A long table needs wave= (--wave)."
            )
    if len(waves.keys) == 1:
        notes.append("Read as one wave, as each item has one column and no wave column was named.")
    return items, covariates, waves, tuple(notes)


def _matches(
    table: Table, given: Sources, taken: set[str], options: ReadOptions
) -> dict[str, Matches]:
    return {
        name: match_pattern(table, name, pattern, taken, options.waves or ())
        for name, columns in given.items()
        if (pattern := pattern_of(columns))
    }


def _pattern_waves(found: list[float | str], options: ReadOptions) -> Waves:
    where = "in the column names"
    if options.waves is None:
        return natural_waves(found, where)
    if only_labels(found, options.waves):
        return relabelled_waves(found, options.waves, where)
    keys = set(map(key, found))
    if absent := [wave for wave in options.waves if key(wave) not in keys]:
        raise InputError(
            f"waves= (--waves) lists {show(absent)}, but the column names have only "
            f"{show(dict.fromkeys(found))}. List some or all of those."
        )
    return declared_waves(options.waves)


def _by_wave(given: Sources, matches: dict[str, Matches], waves: Waves) -> Sources:
    """`given`, with each pattern replaced by what it matched."""
    result: Sources = {}
    for name, columns in given.items():
        if name not in matches:
            result[name] = columns
        for variable, found in matches.get(name, {}).items():
            by_key = {key(wave): column for wave, column in found.items()}
            result[variable] = [by_key.get(wave) for wave in waves.keys]
            if not any(result[variable]):
                raise InputError(
                    f"The columns of {variable!r} are of waves {show(found)}, but the waves are "
                    f"{show(waves.labels)}. List its columns one by one."
                )
    return result


def _long_waves(table: Table, options: ReadOptions, name: str) -> tuple[np.ndarray, Waves]:
    """Each row's position among the waves, and the waves."""
    column = structural(table, name, options, "wave")
    used = np.bincount(column.rows, minlength=len(column.values)) > 0
    check_wave_count(int(used.sum()))
    values = column.values
    if options.waves is None:
        waves = _own_waves(column, list(values[used]))
    else:
        listed = set(map(key, options.waves))
        texts = [column.labels.get(key(value), "") for value in values]
        if all(key(text) in listed for text in texts):
            values = np.array(texts, object)
        if only_labels(list(values[used]), options.waves):
            waves = relabelled_waves(list(values[used]), options.waves, f"column {name!r}")
        elif unlisted := [value for value in values[used] if key(value) not in listed]:
            raise InputError(
                f"The wave column {name!r} holds {show(unlisted)}, which waves= (--waves) does "
                f"not list. It lists {show(options.waves)}. List every wave, or delete those rows."
            )
        else:
            waves = declared_waves(options.waves)
    position = {wave: at for at, wave in enumerate(waves.keys)}
    return np.array([position.get(key(value), -1) for value in values])[column.rows], waves


def _own_waves(column: Column, found: list[float | str]) -> Waves:
    """The waves of a column, by its own order and labels where it has them."""
    try:
        waves = None if column.ordered else natural_waves(found, f"column {column.name!r}")
    except InputError:
        if not column.order:
            raise
        waves = None
    waves = waves or declared_waves({value: label(value) for value in found})
    labels = tuple(column.labels.get(wave, "") for wave in waves.keys)
    if all(labels) and len(set(labels)) == len(labels):
        return declared_waves(dict(zip(waves.keys, labels, strict=True)))
    return waves


def _check_shared_waves(cells: np.ndarray, waves: Waves, name: str) -> None:
    """Refuse times that differ from person to person. `cells` are sorted (person, wave) numbers."""
    n_waves = len(waves.keys)
    person, wave = np.divmod(cells, n_waves)
    most_visits = int(np.bincount(person).max())
    if n_waves < max(2 * most_visits, 6):
        return
    steps = np.diff(wave)[np.diff(person) == 0]
    skipping = steps.size > 0 and np.mean(steps <= 1) < 1 / 3
    if skipping or np.median(np.bincount(wave)) <= 1:
        raise InputError(
            f"Column {name!r} holds {n_waves:,} different times ({show(waves.keys, 2)}"
            f"), yet nobody has more than {most_visits}: these are visit times, not waves that "
            "people share. Name the column with time= (--time) in place of wave= (--wave). If "
            "they are waves, list them with waves= (--waves)."
        )


def _first_repeat(numbers: np.ndarray) -> tuple[int, int] | None:
    """The first position that repeats an earlier one, after that earlier one."""
    repeated = pd.Index(numbers).duplicated()
    if not repeated.any():
        return None
    second = int(repeated.argmax())
    return int(np.argmax(numbers == numbers[second])), second
