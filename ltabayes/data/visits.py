"""A panel whose people are seen at their own times."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.histories import Histories, distinct_histories, distinct_rows
from ltabayes.data.panel import MISSING, Panel

GAP_BITS = 36
"""A gap keeps 11 digits, so that those which differ only by the rounding of times count as one."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Visits(Panel):
    """A `Panel` with no waves. Its arrays are (visit, 1, ...), with each row's visits in turn.

    `ids`, `frequency` and `survey` still have an entry for each row. So its size is that of the
    visits, however long the longest history is.

    Attributes
    ----------
    time : float array (visit,)
        Rising within each row.
    visits : int array (row,)
        How many each row has.
    dated : bool
        The times are dates, in days since the start of 1970.
    """

    time: np.ndarray
    visits: np.ndarray
    dated: bool = False

    @property
    def n_waves(self) -> int:
        raise InputError(
            "This needs waves that people share, and the people of this panel were seen at their "
            "own times. The manual's page on continuous time lists what takes its place."
        )

    @property
    def lengths(self) -> np.ndarray:
        return self.visits

    @cached_property
    def starts(self) -> np.ndarray:
        """Each row's first visit."""
        return self.visits.cumsum() - self.visits

    @property
    def owner(self) -> np.ndarray:
        return np.arange(len(self.ids)).repeat(self.visits)

    @property
    def position(self) -> np.ndarray:
        """Each visit's place among its person's, from 0."""
        return np.arange(len(self.time)) - self.starts.repeat(self.visits)

    @property
    def elapsed(self) -> np.ndarray:
        """The time since each visit's person was first seen."""
        return np.asarray(self.time - self.time[self.starts].repeat(self.visits))

    @property
    def opening(self) -> np.ndarray:
        return np.asarray(self.position[:, None] == 0)

    @property
    def followed(self) -> np.ndarray:
        last = self.over_time(np.maximum, np.where(self.answered, self.position[:, None], -1))
        return (self.position <= last.repeat(self.visits))[:, None]

    @property
    def gaps(self) -> np.ndarray:
        """The time from each visit to its person's next, or 0 at their last."""
        digits, exponent = np.frexp(np.diff(self.time, append=0) * ~np.roll(self.opening[:, 0], -1))
        return np.ldexp(np.rint(np.ldexp(abs(digits), GAP_BITS)), exponent - GAP_BITS)

    @property
    def spanned(self) -> np.ndarray:
        """Whether the gap after a visit enters the likelihood, (visit, 1)."""
        return np.roll(self.followed & ~self.opening, -1)

    def over_time(self, function: np.ufunc, array: np.ndarray) -> np.ndarray:
        return np.asarray(function.reduceat(array[:, 0], self.starts, axis=0))

    def entries(self, rows: np.ndarray) -> np.ndarray:
        visits = self.visits[rows]
        return np.arange(visits.sum()) + (self.starts[rows] - visits.cumsum() + visits).repeat(
            visits
        )

    def histories(self, *arrays: np.ndarray) -> Histories:
        """The shortest come first."""
        kinds = distinct_rows(self.gaps, *self.arrays.values(), *arrays)[1].tobytes()
        edges = (np.append(self.starts, len(self.time)) * np.intp(0).itemsize).tolist()
        own = np.array([kinds[a:b] for a, b in pairwise(edges)], dtype=object)
        key = np.column_stack([self.visits, pd.factorize(own, sort=True)[0]]).astype(">i8")
        return distinct_histories(self.frequency, key, weight=self.weight)

    def take(self, rows: np.ndarray, frequency: np.ndarray | None = None) -> "Visits":
        own: Any = super().take(rows, frequency)
        return replace(own, time=self.time[self.entries(rows)], visits=self.visits[rows])

    def by_person(self) -> np.ndarray:
        """Everybody's answers as numbers, (visit, item), one person after another."""
        each = self.one_row_each()
        return Panel.by_person(replace(each, frequency=np.ones(1, int)))[:, 0]

    def spread(self, array: np.ndarray, blank: Any = 0) -> np.ndarray:
        """An array (visit, 1, ...) as (row, position, ...), filled up with `blank`."""
        wide = np.full((len(self.ids), self.visits.max(), *array.shape[2:]), blank, array.dtype)
        wide[self.owner, self.position] = array[:, 0]
        return wide

    def side_by_side(self) -> Panel:
        """The panel whose waves are each person's first visit, second and so on."""
        plain = Panel(**{field.name: getattr(self, field.name) for field in fields(Panel)})
        return plain.mapped(
            lambda array: self.spread(array, MISSING if array.dtype.kind == "i" else np.nan),
            waves=tuple(map(str, range(1, self.visits.max() + 1))),
        )

    def by_visit(self, function: Callable[[Panel], np.ndarray]) -> np.ndarray:
        """A function that gives (row, wave, ...) for visits side by side, as (visit, ...)."""
        parts = [(rows, self.take(rows)) for rows in by_length(self.visits)]
        found = [function(own.side_by_side())[own.owner, own.position] for _, own in parts]
        order = np.concatenate([self.entries(rows) for rows, _ in parts])
        return np.concatenate(found)[order.argsort()]

    def when(self, visit: int) -> str:
        """A visit's time, as its owner would write it."""
        if self.dated:
            return str(pd.Timestamp(self.time[visit], unit="D").round("s")).removesuffix(
                " 00:00:00"
            )
        return f"{self.time[visit]:.12g}"


def as_visits(each: Panel, time: np.ndarray, dated: bool = False) -> Visits:
    """From a panel of one wave with a row for each visit, in any order, and the visits' times.

    People keep the order in which they first appear, and their first row's frequency and design.
    """
    if (lacking := ~np.isfinite(time)).any():
        raise InputError(
            f"A visit of id {each.ids[lacking][0]} has no time. Fill it in, or leave that row out."
        )
    person = pd.factorize(each.ids)[0]
    order = np.lexsort([time, person])
    people = each.take(np.unique(person, return_index=True)[1])
    own: dict[str, Any] = vars(each.take(order)) | {"ids": people.ids}
    own |= {"frequency": people.frequency, "survey": people.survey, "waves": (), "times": ()}
    panel = Visits(**own, time=time[order].astype(float), visits=np.bincount(person), dated=dated)
    for visit in np.flatnonzero((np.diff(panel.time) == 0) & ~panel.opening[1:, 0]).tolist():
        raise InputError(
            f"Id {panel.ids[panel.owner[visit]]} has two visits at the time {panel.when(visit)}. "
            "Merge those rows, or correct the time."
        )
    return panel


def by_length(lengths: np.ndarray) -> list[np.ndarray]:
    """Positions in classes, from short to long, whose lengths are within a factor of two."""
    order = lengths.argsort(kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(np.ceil(np.log2(lengths[order])))))
