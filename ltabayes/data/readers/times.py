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
from ltabayes.data.values import label, show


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
    cells = np.any([item.grid >= 0 for item in items], axis=0)
    cells |= (variable.grid >= 0) & (placement.rows is not None)
    variable = replace(variable, grid=np.where(cells, variable.grid, -1))
    checks.check_answered(variable)
    seen = np.flatnonzero(variable.counts)
    time = np.append(variable.numbers, np.nan)
    if dated := _are_dates(variable, seen):
        time[seen] = _days(variable, seen)
    else:
        odd = {code for code in codes_among_measures(*checks.tally(variable)) if not 0 < code < 10}
        codes = odd & (options.missing_codes(EVERY) or set())
        is_gone = np.isin(time, list(codes))
        variable = replace(variable, grid=np.where(is_gone[variable.grid], -1, variable.grid))
        trusted = odd == codes or options.missing_codes(variable.name) == set()
        checks.check_numbers(variable, False, trusted)
    return Times(cells, placement.owner[cells.nonzero()[0]], time[variable.grid[cells]], dated)


def _are_dates(variable: RawVariable, seen: np.ndarray) -> bool:
    numbers = variable.numbers[seen]
    is_compact = (numbers > 19e6) & (numbers < 21e6) & (numbers % 1 == 0)  # as in 20240131
    if is_compact.all():
        return bool(read_dates(list(map(label, numbers)), distinct=False))
    return bool(np.isnan(numbers).mean() > 0.5)


def _days(variable: RawVariable, seen: np.ndarray) -> np.ndarray:
    texts = [label(value).casefold() for value in variable.values[seen]]
    readings = (
        read_dates(texts, distinct=False) if re.search(r"\d\D+\w+\D+\d|\d{4}", texts[0]) else []
    )
    if not readings:
        alone = (
            at for at, text in zip(seen[:1_000], texts, strict=False) if not read_dates([text])
        )
        at = next(alone, seen[0])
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
