"""`read_panel`'s arguments in one form, whether Python or a command line gave them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import MAX_LEVELS
from ltabayes.data.values import Value, as_text, as_value, clean, key, label, listed, name_key, show

EVERY = "*"  # in `missing` and `levels`, stands for whatever has no entry of its own

# By name, the columns or patterns that a variable comes from; None where a wave did not ask it.
type Sources = dict[str, list[str | None]]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user asked for. `waves` and each entry of `levels` map values to labels.

    `outcomes` names those of the `covariates` that are outcomes, which are read in the same way.
    `survey` has the design's columns, by argument, and `time` any columns of visit times.
    """

    items: Sources
    covariates: Sources
    outcomes: list[str]
    id: str | None
    wave: str | None
    time: list[str | None]
    frequency: str | None
    survey: dict[str, str]
    waves: dict[Value, str] | None
    missing: dict[str, set[Value]]
    codes: dict[str, set[Value]]
    levels: dict[str, dict[Value, str]]
    labels: dict[str, str]
    categorical: list[str]
    continuous: list[str]
    counts: list[str]
    ordinal: list[str]
    decimal: str | None

    @property
    def structure(self) -> list[str]:
        """The columns that say whose row it is, of which wave, and how much it counts."""
        named = self.id, self.wave, self.frequency, self.survey.get("weights")
        return [name for name in named if name]

    @property
    def is_long(self) -> bool:
        """Whether a person has a row for each wave or visit."""
        lone = len(self.time) == 1 and not any(
            sign in str(self.time[0]) for sign in ("{wave}", ":")
        )
        return bool(self.wave or lone)

    @property
    def named_columns(self) -> list[str]:
        """Every column, pattern and range that is named."""
        columns = chain(*self.items.values(), *self.covariates.values(), self.time)
        return [*self.structure, *self.survey.values(), *filter(None, columns)]

    def missing_codes(self, *names: str) -> set[Value] | None:
        """The keys of the codes declared for the first of `names` that has an entry."""
        return _entry(self.missing, names)

    def state_codes(self, name: str) -> set[Value]:
        """The keys of the values that stand for a state in an item."""
        return _entry(self.codes, [name]) or set()

    def declared_levels(self, *names: str) -> dict[Value, str] | None:
        """The levels declared for the first of `names` that has an entry."""
        return _entry(self.levels, names)

    def declared_label(self, name: str) -> str | None:
        """The label declared for an item."""
        return _entry(self.labels, [name])


def _entry[T](entries: Mapping[str, T], names: Iterable[str]) -> T | None:
    for name in names:
        spellings = [other for other in entries if name_key(other) == name_key(name)]
        if spellings:
            return entries[name if name in spellings else spellings[0]]
    return None


def name_of(given: object) -> str | None:
    """A column's name as text, or None for none."""
    return clean(as_text(given)) or None


def sources(given: Any) -> Sources:
    """`items` or `covariates`: one name, a list of names, or a mapping from names to columns."""
    if isinstance(given, Mapping):
        pairs = [(name_of(name), list(map(name_of, listed(v)))) for name, v in given.items()]
    else:
        if any(isinstance(entry, list | tuple) for entry in listed(given)):
            raise InputError("Name each list of columns, as in {'smoke': ['s1', 's2']}.")
        pairs = [(name_of(name), [name_of(name)]) for name in listed(given)]
    result: Sources = {}
    for name, columns in pairs:
        if name is None or not any(columns):
            raise InputError("Every item and covariate needs a name and at least one column.")
        if name in result:
            raise InputError(f"{name!r} is named twice. Name each item and covariate once.")
        result[name] = columns
    return result


def labelled(given: Any, option: str) -> dict[Value, str]:
    """`waves` or an item's `levels`: a list of values, or a mapping from values to labels."""
    if isinstance(given, set | frozenset):
        raise InputError(f"A set has no order. Give {option} as a list.")
    values = [as_value(value) for value in listed(given)]
    if not values or "" in values:
        raise InputError(f"{option} is empty or holds an empty value. List the values in order.")
    if len(set(values)) < len(values):
        raise InputError(f"{option} repeats a value: {show(values)}. List each once.")
    if isinstance(given, Mapping):
        return {
            v: clean(as_text(text)) or label(v)
            for v, text in zip(values, given.values(), strict=True)
        }
    return {value: label(value) for value in values}


def wave_labels(given: Any) -> dict[Value, str] | None:
    """`waves`, no two of which may be alike."""
    if given is None:
        return None
    waves = labelled(given, "waves= (--waves)")
    if min(len(set(waves.values())), len(set(map(key, waves)))) < len(waves):
        raise InputError(
            f"waves= (--waves) repeats a wave: {show(waves.values())}. List each once."
        )
    return waves


def missing_by_name(given: Any) -> dict[str, set[Value]]:
    """`missing`: codes for every column, or a mapping from items or columns to codes."""
    entries = given if isinstance(given, Mapping) else {EVERY: given}
    return {
        name_of(name) or EVERY: {key(as_value(code)) for code in listed(codes)} - {""}
        for name, codes in entries.items()
    }


def levels_by_name(given: Any) -> dict[str, dict[Value, str]]:
    """`levels`: one list for every item, or a mapping from items or covariates to levels."""
    if given is None:
        return {}
    by_name = isinstance(given, Mapping) and all(
        isinstance(entry, Iterable) and not isinstance(entry, str) for entry in given.values()
    )
    levels = {}
    for name, entry in (given if by_name else {EVERY: given}).items():
        option = f"levels= (--levels){'' if name == EVERY else f' of {name!r}'}"
        if hasattr(entry, "__len__") and len(entry) > MAX_LEVELS:
            raise InputError(
                f"{option} lists {len(entry):,} levels, and the limit is {MAX_LEVELS}. "
                "Merge some, or read the item as continuous."
            )
        levels[name_of(name) or EVERY] = labelled(entry, option)
    return levels


def labels_by_name(given: Any) -> dict[str, str]:
    """`labels`: a mapping from items to text."""
    if not isinstance(given, Mapping | None):
        raise InputError("labels= takes a mapping such as {'q1': 'I enjoy science'}.")
    return {name_of(name) or "": clean(as_text(text)) for name, text in (given or {}).items()}


def check_known(
    option: str, given: Iterable[str], known: Iterable[str], kinds: str = "items and covariates"
) -> None:
    """Refuse an entry for something that is not being read: it is probably a misspelling."""
    known = list(known)
    keys = set(map(name_key, known))
    for name in given:
        if name != EVERY and name_key(name) not in keys:
            raise InputError(
                f"{option}= (--{option}) names {name!r}, which is not among the {kinds}. "
                f"{nearest_hint(name, known)}"
            )
