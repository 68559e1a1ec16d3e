"""From a variable's values to its levels, in order and with their labels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import MISSING, Item
from ltabayes.data.readers.checks import levels_remedy, missing_remedy
from ltabayes.data.readers.missing_codes import may_say_no_answer
from ltabayes.data.readers.variables import RawVariable
from ltabayes.data.values import Value, as_value, key, label, natural_key, show

_NO_THEN_YES = [["no", "yes"], ["n", "y"], ["false", "true"]]


@dataclass(frozen=True, eq=False)
class Coded:
    """A categorical variable: its levels, and `codes` (person, wave) as positions in them.

    `mislabelled` says that the file has value labels which do not fit the codes.
    """

    item: Item
    codes: np.ndarray
    notes: tuple[str, ...] = ()
    mislabelled: bool = False


def code_levels(variable: RawVariable, keep_unused: bool) -> Coded:
    """Code a variable by the user's levels, else by the file's, else by the values themselves.

    `keep_unused` keeps the categories of an ordered Categorical that nobody chose.
    """
    seen = np.flatnonzero(variable.counts).tolist()
    if variable.declared is not None:
        return _by_declaration(variable, variable.declared, seen)
    if labels_are_shared(variable):
        first = variable.columns[0].labels
        in_order = [key(first[code]) for code in sorted(first, key=natural_key)]
        texts = {at: variable.file_label(at) for at in seen}
        levels = sorted(
            {key(t): t for t in texts.values()}.values(), key=lambda t: in_order.index(key(t))
        )
        position = {key(text): at for at, text in enumerate(levels)}
        return _coded(variable, levels, True, {at: position[key(t)] for at, t in texts.items()})

    names = {level: label(value) for level, value in variable.spellings.items()}
    keys, ordered = _order(variable, names, keep_unused)
    names = {key(v): label(v) for column in variable.columns for v in column.order} | names
    has_labels = any(column.labels for column in variable.columns)
    from_file = _file_labels(variable, seen, keys) if has_labels else []
    levels, notes = from_file or [names[level] for level in keys], []
    if doubtful := [level for level in levels if may_say_no_answer(str(key(level)))]:
        notes.append(
            f"{show(doubtful)} counts as an answer to {variable.name!r}. If it is none, say "
            f"{missing_remedy(doubtful)}."
        )
    if keys == [-1, 0, 1]:
        notes.append(
            f"-1 counts as an answer to {variable.name!r}. If it is none, say "
            f"{missing_remedy([-1.0])}."
        )
    positions = {at: keys.index(key(variable.values[at])) for at in seen}
    coded = _coded(variable, levels, ordered, positions)
    return replace(coded, notes=tuple(notes), mislabelled=has_labels and not from_file)


def as_ordinal(variable: RawVariable, coded: Coded) -> Coded:
    """An item for cumulative logits, whose levels must be known to run along one scale."""
    item, doubt = coded.item, ""
    levels = [item.levels[at] for at in np.unique(coded.codes[variable.scale.grid >= 0])]
    numbered = [re.match(r"-?\d+(\.\d+)?", level) for level in levels]
    starts = [float(found[0]) for found in numbered if found]
    if outside := [level for level in levels if may_say_no_answer(str(key(level)))]:
        doubt = (
            f"{show(outside)} has no place on its scale. Say {missing_remedy(outside)}, or place it"
        )
    elif not (
        item.ordered
        or len(levels) < 3
        or (len(starts) == len(levels) and (np.diff(starts) > 0).all())  # "1 never", "2-5 times"
        or levels != sorted(levels, key=lambda level: natural_key(as_value(level)))  # a factor's
    ):
        doubt = "nothing tells the order of its levels. Rearrange these from low to high"
    if doubt and variable.declared is None:
        remedy = levels_remedy(item.name, item.levels)
        raise InputError(f"{item.name!r} is ordinal, but {doubt}: {remedy}.")
    return replace(coded, item=replace(item, ordered=True, ordinal=len(item.levels) > 1))


def label_notes(variables: Iterable[Coded]) -> list[str]:
    """One note on all the variables whose value labels are not used, if there are any."""
    names = [coded.item.name for coded in variables if coded.mislabelled]
    own = "its" if len(names) == 1 else "their"
    note = f"The value labels of {show(names)} do not match {own} codes, and are not used."
    return [note] if names else []


def is_labelled(variable: RawVariable) -> bool:
    """Whether the file has a label for every value that occurs."""
    if not any(column.labels for column in variable.columns):
        return False
    return all(variable.file_label(at) for at in np.flatnonzero(variable.counts))


def labels_are_shared(variable: RawVariable) -> bool:
    """Whether every column has the same labels, one to a code. They then outrank the codes."""
    if not is_labelled(variable):
        return False
    used = {key(variable.file_label(at)) for at in np.flatnonzero(variable.counts)}
    tallies = [Counter(map(key, column.labels.values())) for column in variable.columns]
    return all(tally[text] == 1 for tally in tallies for text in used)


def _coded(
    variable: RawVariable, levels: list[str], ordered: bool, positions: dict[int, int]
) -> Coded:
    lookup = np.full(len(variable.values) + 1, MISSING, np.int16)
    lookup[list(positions)] = list(positions.values())
    return Coded(Item(variable.name, tuple(levels), ordered), lookup[variable.grid])


def _by_declaration(variable: RawVariable, declared: dict[Value, str], seen: list[int]) -> Coded:
    levels = list(dict.fromkeys(declared.values()))
    exact = {value: levels.index(text) for value, text in declared.items()}
    loose = {key(value): position for value, position in exact.items()}
    positions = {}
    for at in seen:
        value = variable.values[at]
        found = exact.get(value, loose.get(key(value), loose.get(key(variable.file_label(at)))))
        if found is None:
            raise InputError(
                f"{variable.where(at)} holds {show([value])}, which is not among its declared "
                f"levels ({show(declared)}). Add it to levels= (--levels), or if it marks a "
                f"missing answer, say {missing_remedy([value])}. To give codes labels, map them: "
                f"levels={{{variable.name!r}: {{1: 'low', 2: 'high'}}}}."
            )
        positions[at] = found
    return _coded(variable, levels, True, positions)


def _order(
    variable: RawVariable, names: dict[Value, str], keep_unused: bool
) -> tuple[list[Value], bool]:
    """The levels' keys in order, and whether that order runs from low to high."""
    fullest = max(variable.columns, key=lambda column: len(column.order))
    given = list(dict.fromkeys(map(key, fullest.order)))
    orders = [list(dict.fromkeys(map(key, column.order))) for column in variable.columns]
    agreed = all(order == [level for level in given if level in order] for order in orders)
    if agreed and set(names) <= set(given):
        keys = [level for level in given if level in names or (keep_unused and fullest.ordered)]
        if fullest.ordered or keys != sorted(keys, key=natural_key):
            return keys, fullest.ordered
    keys = sorted(names, key=natural_key)
    scale = [level for level in keys if level not in variable.codes]
    return keys, scale in _NO_THEN_YES or not any(isinstance(level, str) for level in scale)


def _file_labels(variable: RawVariable, seen: list[int], keys: list[Value]) -> list[str]:
    """The file's labels for the codes if they fit them, else none."""
    codes: dict[Value, int] = {}
    for at in seen if is_labelled(variable) else ():
        other = codes.setdefault(key(variable.file_label(at)), at)
        apart = variable.column_of(other) is not variable.column_of(at)
        if apart and key(variable.values[other]) != key(variable.values[at]):
            texts = list(dict.fromkeys(map(variable.file_label, seen)))
            raise InputError(
                f"{variable.name!r} seems to have been recoded: {variable.file_label(at)!r} is "
                f"{show([variable.values[other]])} in column {variable.column_of(other).name!r}, "
                f"but {show([variable.values[at]])} in {variable.column_of(at).name!r}. To go by "
                f"the labels, declare them in order: {levels_remedy(variable.name, texts)}."
            )
    merged = {code: text for c in reversed(variable.columns) for code, text in c.labels.items()}
    levels = [merged.get(level, "") for level in keys]
    fitting = all(variable.file_label(at) or not variable.column_of(at).labels for at in seen)
    return levels if fitting and all(levels) and len(set(levels)) == len(levels) else []
