"""Signs that a variable does not mean what it seems to. Declared levels overrule them all."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.readers.missing_codes import (
    codes_among_levels,
    codes_among_measures,
    is_code,
    says_no_answer,
)
from ltabayes.data.readers.variables import RawVariable
from ltabayes.data.values import Value, key, label, natural_key, show

MOST_NUMERIC_LEVELS = 25
MOST_TEXT_LEVELS = 60
LARGEST_COUNT = 10**9
"""Past this, rounding in y · log(mean) - log y! begins to show."""


def levels_remedy(name: str, levels: Sequence[Value]) -> str:
    """How to declare these levels, in Python and on the command line."""
    typed = ",".join(map(label, levels))
    flag = f"--levels {name}={typed}" if len(typed) < 40 and " " not in typed else "--levels"
    return f"levels={{{name!r}: [{show(levels)}]}} ({flag})"


def missing_remedy(codes: Sequence[Value]) -> str:
    """How to declare these missing codes, in Python and on the command line."""
    typed = ",".join(map(label, codes))
    if len(typed) >= 40 or not re.fullmatch(r"[\w.,-]+", typed):
        return f"missing=[{show(codes)}] (--missing)"
    return f"missing=[{show(codes)}] (--missing{'=' if typed[0] == '-' else ' '}{typed})"


def state_remedy(name: str, code: Value) -> str:
    """A sentence on how to let a code reveal a state, in Python and on the command line."""
    return (
        f" If it marks a state, such as death, say codes={{{name!r}: [{show([code])}]}}, and give "
        f"LTA known={{STATE: ({name!r}, {show([code])})}} (--known STATE={name}:{label(code)} "
        "does both)."
    )


def check_answered(variable: RawVariable) -> None:
    """Refuse a variable that holds nothing."""
    if not (variable.grid >= 0).any():
        columns = show(column.name for column in variable.columns)
        why = "empty or a missing code" if any(c.blanked for c in variable.columns) else "empty"
        raise InputError(
            f"{variable.name!r} has no values: every cell of {columns} is {why}. "
            "Leave it out, or check the columns and the missing codes."
        )


def check_categorical(variable: RawVariable, is_item: bool) -> None:
    """Refuse a variable that looks continuous or like an id."""
    seen = np.flatnonzero(variable.counts)
    numbers = np.unique(variable.numbers[seen])
    numbers = numbers[~np.isnan(numbers)]
    texts = variable.values[seen][np.isnan(variable.numbers[seen])]
    distinct = len(numbers) + len(set(map(key, texts)))
    own = variable.grid.max(axis=1, keepdims=True)
    fixed = ((variable.grid == own) | (variable.grid < 0)).all()
    found = f"{variable.where(seen[0])} holds {distinct:,} different values"
    found += f" ({show(variable.values[seen[:5]], 4)})"
    fractions = (numbers % 1 != 0).any()
    one_each = distinct > 0.9 * variable.frequency[own[:, 0] >= 0].sum()
    if distinct >= 15 and fixed and one_each and not fractions:
        raise InputError(
            f"{found}, about one for each person, so it looks like an id. Leave it out, or "
            "name it with id= (--id). If it is a measurement, use continuous= (--continuous)."
        )
    many_fractions = fractions and (
        len(numbers) > 12 or len(numbers) > max(4, variable.counts.sum() / 2)
    )
    if is_item and (many_fractions or len(numbers) > MOST_NUMERIC_LEVELS):
        raise InputError(
            f"{found}, so it looks continuous. Read it with continuous=[{variable.name!r}] "
            f"(--continuous {variable.name}) or counts= (--counts), or bin it. If these are its "
            "levels, declare them with levels= (--levels)."
        )
    if distinct > MOST_TEXT_LEVELS:
        raise InputError(
            f"{found}, so it looks like free text or an id. Merge them into fewer levels. If "
            "these are its levels, declare them with levels= (--levels)."
        )


def check_levels(variable: RawVariable, is_item: bool) -> None:
    """Refuse likely missing codes among the levels, and stray text among numeric codes."""
    seen = np.flatnonzero(variable.counts)
    levels = sorted(variable.spellings.values(), key=natural_key)
    numbers, counts = tally(variable)
    codes: list[Value] = [*codes_among_levels(numbers, counts)] if numbers.size else []
    # "None" and "3 or more" belong among counts. Other words do not.
    words = [v for v in levels if isinstance(v, str) and key(v) != "none"]
    words = [word for word in words if not any(map(str.isdigit, word))]
    if len(words) > 1 and all(number < 0 or is_code(number) for number in numbers):
        codes = numbers.tolist()
    for at in seen:
        value = variable.values[at]
        if says_no_answer(str(key(variable.file_label(at) or value))):
            codes.append(value)
    if codes:
        _refuse_codes(
            variable, codes, is_item, f"declare every level: {levels_remedy(variable.name, levels)}"
        )
    if words and numbers.size:
        at = next(at for at in seen if variable.values[at] == words[0])
        raise InputError(
            f"{variable.where(at)} holds the text {show(words)}, and the other values are "
            f"numbers ({show(numbers)}). If it marks a missing answer, say "
            f"{missing_remedy(words)}. If the coding changes, make it the same throughout. If all "
            f"are answers, declare them in order: {levels_remedy(variable.name, levels)}."
        )


def check_numbers(variable: RawVariable, is_item: bool, trusted: bool) -> None:
    """Refuse text in a numeric variable and, unless it is `trusted`, likely missing codes."""
    texts = np.flatnonzero(np.isnan(variable.numbers) & (variable.counts > 0))
    if texts.size:
        words = list(dict.fromkeys(variable.values[texts]))
        other = f"say categorical=[{variable.name!r}] (--categorical)"
        raise InputError(
            f"{variable.where(texts[0])} should hold numbers, but has {show(words, 5)}. Correct "
            f"it, or if it marks a missing value, say {missing_remedy(words[:5])}. If the values "
            f"are categories, {'leave it out of continuous= and counts=' if is_item else other}."
        )
    if trusted:
        return
    codes: list[Value] = [*codes_among_measures(*tally(variable))]
    for column in variable.columns:
        labelled = [code for code, text in column.labels.items() if says_no_answer(text.casefold())]
        codes += [code for code in labelled if variable.counts[variable.numbers == code].any()]
    if codes:
        name = variable.name
        _refuse_codes(
            variable,
            codes,
            is_item,
            f"say that it has no codes: missing={{{name!r}: []}} (--missing {name}=)",
        )


def check_codes(variable: RawVariable, is_numeric: bool) -> None:
    """Refuse codes for states that are all that an item holds, or text in a numeric one."""
    if not (variable.scale.grid >= 0).any():
        raise InputError(
            f"{variable.name!r} holds nothing but {show(variable.codes)}. Leave it out."
        )
    if is_numeric and (texts := [code for code in variable.codes if isinstance(code, str)]):
        raise InputError(
            f"A code in the numeric item {variable.name!r} must be a number, not {show(texts)}. "
            "Replace it in the file by one that no answer has, such as -1."
        )


def check_counts(variable: RawVariable) -> None:
    """Refuse a number that counts nothing."""
    numbers = variable.numbers
    wrong = (numbers < 0) | (numbers % 1 != 0) | (numbers > LARGEST_COUNT)
    for at in np.flatnonzero(wrong & (variable.counts > 0)):
        value = [variable.values[at]]
        raise InputError(
            f"{variable.where(at)} holds {show(value)}, but a count is a whole number from 0 to "
            f"{LARGEST_COUNT:,}. If it marks a missing answer, say {missing_remedy(value)}. If the "
            "item is a measurement, use continuous= (--continuous) instead."
            + state_remedy(variable.name, value[0])
            * bool(numbers[at] < 0)
        )


def tally(variable: RawVariable) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in rising order, and how often each occurs."""
    seen = (variable.counts > 0) & ~np.isnan(variable.numbers)
    numbers, position = np.unique(variable.numbers[seen], return_inverse=True)
    return numbers, np.bincount(position, variable.counts[seen])


def _refuse_codes(variable: RawVariable, codes: list[Value], is_item: bool, otherwise: str) -> None:
    codes = list(dict.fromkeys(codes))
    at = int(np.argmax((variable.values == codes[0]) & (variable.counts > 0)))
    named = f" (labelled {variable.file_label(at)!r})" if variable.file_label(at) else ""
    rest = [number for number in tally(variable)[0] if number not in codes]
    among = f" among values from {label(rest[0])} to {label(rest[-1])}" if len(rest) > 1 else ""
    raise InputError(
        f"{variable.where(at)} holds {show(codes[:1])}{named}{among}, which looks like a missing "
        f"code. If it is one, say {missing_remedy(codes)}. If it is a real value, {otherwise}."
        + state_remedy(variable.name, codes[0])
        * is_item
    )


def check_same_coding(variable: RawVariable, waves: Sequence[str]) -> None:
    """Refuse an item whose levels are all replaced, or all shifted, from one wave to the next.

    Levels may come and go one at a time, and any of them may be absent by chance.
    """
    seen, spelling = np.flatnonzero(variable.counts), variable.spellings
    levels = sorted(spelling, key=natural_key)
    position = np.zeros(len(variable.values) + 1, int)
    position[seen] = [levels.index(key(value)) + 1 for value in variable.values[seen]]
    counts = np.array(
        [
            np.bincount(position[cells], variable.frequency, len(levels) + 1)[1:]
            for cells in variable.grid.T
        ]
    )
    asked = np.flatnonzero((counts > 0).sum(axis=1) >= 2).tolist()
    for before, after in pairwise(asked):
        old, new = ([levels[at] for at in np.flatnonzero(counts[w])] for w in (before, after))
        if not (set(old).isdisjoint(new) or _shifted(old, new)):
            continue
        if _beyond_chance(counts[before], counts[after], len(asked) - 1):
            columns = [variable.column_of(variable.grid[:, w].max()).name for w in (before, after)]
            raise InputError(
                f"{variable.name!r} seems to have been recoded: it holds "
                f"{show(map(spelling.__getitem__, old))} at wave {waves[before]} (column "
                f"{columns[0]!r}), but {show(map(spelling.__getitem__, new))} at wave "
                f"{waves[after]} (column {columns[1]!r}). Code it alike at every wave. If the "
                "answers really changed so, declare "
                f"{levels_remedy(variable.name, [spelling[level] for level in levels])}."
            )


def _shifted(old: list[Value], new: list[Value]) -> bool:
    if len(old) != len(new) or old == new or any(isinstance(v, str) for v in old + new):
        return False
    return len({float(b) - float(a) for a, b in zip(old, new, strict=True)}) == 1


def _beyond_chance(before: np.ndarray, after: np.ndarray, tests: int) -> bool:
    """Whether answers dealt to two waves at random would hardly ever part the levels like this."""
    gone, come = before[after == 0].sum(), after[before == 0].sum()
    share = before.sum() / (before.sum() + after.sum())
    p_value = share**gone * (1 - share) ** come * tests
    return bool(p_value < (2e-3 if gone / before.sum() + come / after.sum() > 0.2 else 1e-6))
