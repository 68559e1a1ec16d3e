"""The order of the waves, and when they took place, from their labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_WAVES
from ltabayes.data.values import Value, as_value, key, label, natural_key, show

# Every reading of a date is tried, so that 01/02/2024 is never settled by a guess.
_DAYS = [f"{day} {year}" for day in ("%d %m", "%m %d", "%d %b", "%b %d") for year in ("%Y", "%y")]
_DATE_FORMATS = [
    *_DAYS,
    "%Y %m %d",
    *("%y %m %d", "%Y %m", "%m %Y", "%Y %b", "%b %Y", "%b %y", "%y %b", "%b %d", "%d %b"),
]
_CLOCKS = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", ":%H:%M:%S"]  # the last is SAS's
_TIME_FORMATS = [day + clock for day in [*_DAYS, "%Y %m %d"] for clock in _CLOCKS]
_PIVOT = 2050
"""A year of two digits comes before this. Python's own rule would put 68 a century after 69."""
_MONTH = re.compile(
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)


@dataclass(frozen=True)
class Waves:
    """Waves in time order: the key by which the data name each, its label, and its time."""

    keys: tuple[Value, ...]
    labels: tuple[str, ...]
    times: tuple[float, ...] = ()


def numbered_waves(number: int) -> Waves:
    """Waves 1, 2, ... of which nothing else is known."""
    check_wave_count(number)
    keys = tuple(map(float, range(1, number + 1)))
    return Waves(keys, tuple(map(label, keys)))


def column_waves(columns: Sequence[str | None]) -> Waves:
    """The numbered waves of one item's columns, labelled by their names if those are dates.

    The dates must rise however they are read, so a name never changes the order of the waves.
    """
    waves = numbered_waves(len(columns))
    names = [name for name in columns if name]
    readings = (
        read_dates([name.casefold() for name in names]) if len(names) == len(columns) > 1 else []
    )
    if not readings or not all(dates.is_monotonic_increasing for dates in readings):
        return waves
    return Waves(waves.keys, tuple(names), _timeline(names)[1])


def check_wave_count(number: int) -> None:
    """Refuse more waves than the limit."""
    if number > MAX_WAVES:
        raise InputError(
            f"The data have {number:,} waves, and the limit is {MAX_WAVES:,}. If these are the "
            "times of visits, name their column with time= (--time)."
        )


def declared_waves(declared: Mapping[Value, str]) -> Waves:
    """The waves that the user listed, as a mapping from each one's value to its label."""
    check_wave_count(len(declared))
    labels = tuple(declared.values())
    for values in (list(map(as_value, labels)), list(declared)):
        order, times = _timeline(values)
        if times and order == sorted(order):
            return Waves(tuple(map(key, declared)), labels, times)
    return Waves(tuple(map(key, declared)), labels)


def natural_waves(found: Sequence[Value], where: str) -> Waves:
    """Put numbers, dates or names such as ``w1`` ... ``w10`` in order, or refuse to guess."""
    values = list({key(value): value for value in sorted(found, key=label)}.values())
    check_wave_count(len(values))
    order, times = _timeline(values)
    if not order:
        values.sort(key=natural_key)
        raise InputError(
            f"The order in time of the waves {show(values)} ({where}) cannot be told from their "
            "labels. List them from first to last with waves=[...] (--waves)."
        )
    values = [values[at] for at in order]
    return Waves(tuple(map(key, values)), tuple(map(label, values)), times)


def relabelled_waves(found: Sequence[Value], declared: Mapping[Value, str], where: str) -> Waves:
    """The waves in their natural order, under labels that share no value with the data."""
    keys = natural_waves(found, where).keys
    waves = declared_waves(declared)
    return Waves(keys, waves.labels, waves.times)


def only_labels(found: Sequence[Value], declared: Mapping[Value, str]) -> bool:
    """Whether `declared` gives each wave a new name, and does not list the data's own."""
    keys = set(map(key, found))
    return len(keys) == len(declared) and keys.isdisjoint(map(key, declared))


def _timeline(values: Sequence[Value]) -> tuple[list[int], tuple[float, ...]]:
    """The positions of distinct values in time order, and their times. Either may be empty."""
    if len(values) == 1:
        return [0], ()
    texts = [label(key(value)) for value in values]
    if readings := read_dates(texts):
        orders = {tuple(dates.argsort().tolist()) for dates in readings}
        if len(orders) > 1:
            return [], ()
        certain = all(dates.equals(readings[0]) for dates in readings)
        return list(orders.pop()), _elapsed(readings[0].sort_values()) if certain else ()
    if not any(isinstance(value, str) for value in values):
        return _by_number(np.array(values))

    number = re.compile(r"(?:(?<= )-)?[0-9]+(?:\.[0-9]+)?")
    if len({re.sub(r"[ _]", "", number.sub("#", text)) for text in texts}) > 1:
        return [], ()
    numbers = np.array([number.findall(text) for text in texts], float)
    numbers = numbers[:, (numbers != numbers[0]).any(axis=0)]
    if numbers.shape[1] == 1:
        return _by_number(numbers[:, 0])
    years = ((numbers >= 1800) & (numbers <= 2200)).all(axis=0)
    if numbers.shape[1] == 2 and years.any():  # 2020Q1, Q1 2020, 2019/20
        year = int(years.argmax())
        return np.lexsort((numbers[:, 1 - year], numbers[:, year])).tolist(), ()
    return [], ()


def _by_number(numbers: np.ndarray) -> tuple[list[int], tuple[float, ...]]:
    times = np.sort(numbers)
    steps = np.diff(times)
    # 98, 03 and 08 could be years, which start again at 00.
    two_digits = times[0] >= 0 and 80 <= times[-1] <= 99 and (times % 1 == 0).all()
    wraps = two_digits and steps.max() >= 50 and 100 - times[-1] + times[0] <= 20
    if wraps or not steps.all():
        return [], ()
    return numbers.argsort().tolist(), tuple(times.tolist())


def read_dates(texts: list[str], distinct: bool = True) -> list[pd.DatetimeIndex]:
    """Every way to read all the texts as dates, which by default must be `distinct`."""
    if all(re.fullmatch(r"(19|20)\d{4}(\d\d|\d{6}|\d{8})?", text) for text in texts):
        texts = [f"{t[:4]}-{t[4:6]}-{t[6:8] or '01'} {t[8:] or '0000'}" for t in texts]
    if all(re.match(r"\d{4}-\d\d-\d\d", text) for text in texts):
        iso = [text.upper() for text in texts]
        readings = [pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True)]
    elif any(isinstance(as_value(text), float) for text in texts):
        return []
    else:
        words = [" ".join(re.findall(r"[0-9:]+|[^\W\d_]+", text)) for text in texts]
        words = [_MONTH.sub(r"\1", re.sub(r"^[a-z]{3,}day ", "", text)) for text in words]
        readings = [
            _strict_dates(words, pattern)
            for pattern in (_TIME_FORMATS if ":" in words[0] else _DATE_FORMATS)
            if not _strict_dates(words[:1], pattern).hasnans
        ]
    return [dates for dates in readings if not dates.hasnans and (dates.is_unique or not distinct)]


def _strict_dates(texts: list[str], pattern: str) -> pd.DatetimeIndex:
    if "%y" not in pattern.lower():  # a leap year, so that 29 February exists
        texts, pattern = [f"{text} 2000" for text in texts], f"{pattern} %Y"
    dates = pd.to_datetime(texts, format=pattern, errors="coerce")
    if "%y" in pattern and (is_early := dates.year >= _PIVOT).any():
        return pd.DatetimeIndex(dates.where(~is_early, dates - pd.DateOffset(years=100)))
    return dates


def _elapsed(dates: pd.DatetimeIndex) -> tuple[float, ...]:
    """Time since the first date: in calendar months where the dates keep to them, else in days."""
    months = np.array(dates.year * 12 + dates.month, float)
    same_day = dates.day.max() - dates.day.min() <= 3
    if same_day and np.diff(months).all():
        return tuple((months - months[0]).tolist())
    return tuple(((dates - dates[0]) / pd.Timedelta(days=1)).tolist())
