"""Each person's own visit times, as numbers or dates."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.readers import checks
from ltabayes.data.readers.missing_codes import codes_among_measures
from ltabayes.data.readers.options import EVERY, ReadOptions
from ltabayes.data.readers.placement import TIME, Placement
from ltabayes.data.readers.table import Table
from ltabayes.data.readers.variables import RawVariable, read_raw
from ltabayes.data.readers.waves import read_dates
from ltabayes.data.values import key, label, show

_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DIGITS = re.compile(
    rf"{_YEAR}{_MONTH}({_DAY}(\d{{4}}|\d{{6}})?)?|[1-3]?\d{_DAY}{_YEAR}|\d\d{_MONTH}{_DAY}"
)
"""As in 20240131, 31012024 or 240131. Taken for numbers, their differences would be wrong."""
_SAMPLE = 1_000


@dataclass(frozen=True, eq=False)
class Times:
    """The `cells` of a placement's grid that are visits, with each one's `owner` and `time`."""

    cells: np.ndarray
    owner: np.ndarray
    time: np.ndarray
    dated: bool

    def flat(self, variable: RawVariable, frequency: np.ndarray) -> RawVariable:
        """A variable with a row for each visit."""
        grid = variable.grid[self.cells][:, None]
        return replace(variable, grid=grid, frequency=frequency[self.owner])


def read_times(
    table: Table, placement: Placement, options: ReadOptions, items: list[RawVariable]
) -> Times:
    """A cell with no answer is a visit only in a long table, and only if it has a time."""
    # Codes for all columns spare a time that could be real, such as day 99.
    by_name = {name: codes for name, codes in options.missing.items() if name != EVERY}
    variable = read_raw(table, placement, replace(options, missing=by_name), TIME, None)
    variable = replace(variable, name=variable.columns[0].name)
    answered = np.any([item.grid >= 0 for item in items], axis=0)
    may_be_visit = answered | (placement.rows is not None)
    variable = replace(variable, grid=np.where(may_be_visit, variable.grid, -1))
    checks.check_answered(variable)
    dated = _are_dates(variable)
    found = [] if dated else codes_among_measures(*checks.tally(variable))
    odd = {code for code in found if not 0 < code < 10}
    declared = options.missing_codes(EVERY) or set()
    codes = declared if dated else declared & odd
    is_code = np.array([*(key(value) in codes for value in variable.values), False])
    variable = replace(variable, grid=np.where(is_code[variable.grid], -1, variable.grid))
    checks.check_answered(variable)

    time = np.append(variable.numbers, np.nan)
    if dated:
        seen = np.flatnonzero(variable.counts)
        time[seen] = _days(variable, seen)
    else:
        trusted = odd <= codes or options.missing_codes(variable.name) == set()
        checks.check_numbers(variable, False, trusted)
    cells = answered | (variable.grid >= 0)
    return Times(cells, placement.owner[cells.nonzero()[0]], time[variable.grid[cells]], dated)


def _are_dates(variable: RawVariable) -> bool:
    """Whether most of the times are text, or numbers whose digits spell a date."""
    values = variable.values[np.flatnonzero(variable.counts)[:_SAMPLE]]
    dates = sum(isinstance(v, str) or bool(_DIGITS.fullmatch(label(v))) for v in values)
    return dates > len(values) / 2


def _days(variable: RawVariable, seen: np.ndarray) -> np.ndarray:
    texts = [label(value).casefold() for value in variable.values[seen]]
    readings = (
        read_dates(texts, distinct=False) if re.search(r"\d\D+\w+\D+\d|\d{4}", texts[0]) else []
    )
    if not readings:
        alone = (
            at for at, text in zip(seen[:_SAMPLE], texts, strict=False) if not read_dates([text])
        )
        at = next(alone, seen[0])
        if not any(isinstance(value, str) for value in variable.values[seen]):
            raise InputError(
                f"{variable.where(at)} seems to hold dates, but {label(variable.values[at])} is "
                "none of the form 20240131. Write them so, or as 2024-01-31. If they are plain "
                "numbers, give them in another unit."
            )
        raise InputError(
            f"{variable.where(at)} holds {show([variable.values[at]])}. Times must all be numbers, "
            "or all be dates in one form, such as 2024-01-31."
        )
    if differs := [(own != readings[0]).argmax() for own in readings if (own != readings[0]).any()]:
        at = seen[differs[0]]
        raise InputError(
            f"{variable.where(at)} holds {show([variable.values[at]])}, and no other date tells "
            "which part is the day, the month and the year. Write the dates as 2024-01-31."
        )
    return np.asarray((readings[0].tz_localize(None) - pd.Timestamp(0)) / pd.Timedelta(days=1))
