"""A panel survey as the models see it: arrays of codes, with the user's labels beside them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.histories import Histories, distinct_histories
from ltabayes.data.survey import Survey

MISSING = -1
SILENT, LACKING, WEIGHTLESS = "gave no answer at all", "lacked a covariate", "had a weight of 0"
KINDS = {"answers": "items", "measures": "continuous", "counts": "count"}
"""The fields of `Panel` that hold answers, each with the field that lists its items."""
NUMERIC = dict(list(KINDS.items())[1:])


@dataclass(frozen=True)
class Item:
    """A categorical question. `ordered` says that its levels run from low to high.

    An `ordinal` one is modelled by cumulative logits. A panel lists those after the others.
    """

    name: str
    levels: tuple[str, ...]
    ordered: bool = True
    ordinal: bool = False


@dataclass(frozen=True, eq=False)
class Covariate:
    """A predictor or an outcome, as floats of shape (row, wave) with NaN for missing.

    A fixed covariate repeats its value at every wave. A categorical one holds positions in
    `levels`; a numeric one has no levels.
    """

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Panel:
    """People's answers over waves. `read_panel` and `simulate` make one.

    Attributes
    ----------
    answers : int16 array (row, wave, item)
        Positions in each item's levels, or -1 where there is no answer.
    items : tuple of Item
        The categorical items.
    measures : float array (row, wave, measure)
        Answers to the continuous items, or NaN where there is none.
    continuous : tuple of str
        The names of the continuous items.
    counts, count
        The same for the items that count events.
    codes : dict
        By numeric item, the numbers in it that stand for a state, such as 999 for death.
    labels : dict
        What figures and written tables call the items that have a label, by name.
    waves : tuple of str
        The waves' labels, in time order.
    ids : array (row,)
        The user's ids, as integers or text; row numbers from 1 where the file has none.
    frequency : int64 array (row,)
        How many people each row stands for.
    survey : Survey or None
        The design, if the people are not a simple random sample.
    covariates, outcomes : tuple of Covariate
    times : tuple of float
        When the waves took place, where their labels tell; otherwise empty.
    notes : tuple of str
        What the reader assumed or left out. They name no person.
    left_out : tuple of (str, int)
        Why people were left out, such as `SILENT`, and how many.
    blanked : tuple of (str, int)
        For each column that held missing codes, its name and the number of such cells.
    """

    answers: np.ndarray
    items: tuple[Item, ...]
    measures: np.ndarray = field(default_factory=lambda: np.empty(0))
    continuous: tuple[str, ...] = ()
    counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    count: tuple[str, ...] = ()
    codes: dict[str, list[float]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    waves: tuple[str, ...]
    ids: np.ndarray
    frequency: np.ndarray
    survey: Survey | None = None
    covariates: tuple[Covariate, ...] = ()
    outcomes: tuple[Covariate, ...] = ()
    times: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()
    left_out: tuple[tuple[str, int], ...] = ()
    blanked: tuple[tuple[str, int], ...] = ()

    def __post_init__(self) -> None:
        for name, items in NUMERIC.items():
            if not getattr(self, items):
                object.__setattr__(self, name, np.empty((*self.answers.shape[:2], 0)))

    def __repr__(self) -> str:
        from ltabayes.data.describe import describe_panel  # which imports this module

        return describe_panel(self)

    @property
    def n_people(self) -> int:
        """The number of people, frequencies counted."""
        return int(self.frequency.sum())

    @property
    def n_waves(self) -> int:
        """The number of waves."""
        return len(self.waves)

    @property
    def lengths(self) -> np.ndarray:
        """How many waves, or visits, each row has."""
        return np.full(len(self.ids), self.n_waves)

    @property
    def owner(self) -> np.ndarray:
        """The row that each entry along the arrays' first axis belongs to."""
        return np.arange(len(self.ids))

    @property
    def opening(self) -> np.ndarray:
        """Whether a wave is a person's first, (row, wave)."""
        return np.broadcast_to(np.arange(self.n_waves) == 0, self.answers.shape[:2])

    @property
    def followed(self) -> np.ndarray:
        """Whether a wave comes no later than a person's last answer, (row, wave)."""
        return np.arange(self.n_waves) <= self.last_wave[:, None]

    def over_time(self, function: np.ufunc, array: np.ndarray) -> np.ndarray:
        """An array (row, wave, ...) reduced over each person's waves, as by `np.add`."""
        return np.asarray(function.reduce(array, axis=1))

    def ends(self, covariate: Covariate) -> tuple[np.ndarray, np.ndarray]:
        """Each row's lowest and highest value, at whichever waves or visits it has any."""
        values = np.asfortranarray(covariate.values)  # which NumPy reduces far more quickly
        return self.over_time(np.fmin, values), self.over_time(np.fmax, values)

    def changes(self, covariate: Covariate) -> bool:
        """Whether somebody has two different values of a covariate."""
        return bool(np.less(*self.ends(covariate)).any())

    def filled(self, covariate: Covariate) -> Covariate:
        """With the value of each person whose value never changes at all their waves or visits."""
        low, high = (end[self.owner, None] for end in self.ends(covariate))
        return replace(covariate, values=np.where(low < high, covariate.values, high))

    def entries(self, rows: np.ndarray) -> np.ndarray:
        """Where some rows lie along the arrays' first axis."""
        return rows

    def histories(self, *arrays: np.ndarray) -> Histories:
        """The rows that are alike in their answers and in other `arrays` of the same first axis."""
        return distinct_histories(
            self.frequency, *self.arrays.values(), *arrays, weight=self.weight
        )

    @property
    def item_names(self) -> tuple[str, ...]:
        """The categorical items' names, then the `numeric` ones'."""
        return tuple(item.name for item in self.items) + self.numeric

    @property
    def numeric(self) -> tuple[str, ...]:
        """The names of the items whose answers are numbers."""
        return sum((getattr(self, names) for names in NUMERIC.values()), ())

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The answers of each kind, by the name of their field."""
        return {name: getattr(self, name) for name in KINDS}

    @property
    def numbers(self) -> np.ndarray:
        """The answers to the `numeric` items, (row, wave, item), with NaN where there is none."""
        return np.dstack([getattr(self, name) for name in NUMERIC])

    @property
    def given(self) -> np.ndarray:
        """Whether there is an answer, (row, wave, item), in the order of `item_names`."""
        return np.dstack([_given(array) for array in self.arrays.values()])

    def by_person(self) -> np.ndarray:
        """Everybody's answers as numbers, (person, wave, item), with NaN where there is none.

        A level is its position, from 0. The type is the smallest that holds them all.
        """
        levels = self.answers
        if (gaps := levels == MISSING).any():
            levels = np.where(gaps, np.float32("nan"), levels)
        whole = np.dstack([levels, self.numbers]) if self.numeric else levels
        return whole if (self.frequency == 1).all() else whole.repeat(self.frequency, axis=0)

    @property
    def responses(self) -> tuple[str, ...]:
        """Every ``"item=level"``, in the order of the last axis of `delta`."""
        return tuple(f"{item.name}={level}" for item in self.items for level in item.levels)

    @property
    def response_slices(self) -> tuple[slice, ...]:
        """Where each categorical item lies in `responses`."""
        edges = np.cumsum([0] + [len(item.levels) for item in self.items]).tolist()
        return tuple(map(slice, edges[:-1], edges[1:]))

    @property
    def person_rows(self) -> np.ndarray:
        """The row of each person, (person,): a row of frequency 3 appears three times."""
        return np.repeat(np.arange(len(self.frequency)), self.frequency)

    @property
    def answered(self) -> np.ndarray:
        """Whether there is any answer, (row, wave)."""
        return self.given.any(axis=2)

    @property
    def in_study(self) -> np.ndarray:
        """Whether a wave lies from a row's first answer to its last, (row, wave)."""
        entered = np.logical_or.accumulate(self.answered, axis=1)
        return entered & self.followed

    @property
    def last_wave(self) -> np.ndarray:
        """The position of each row's last wave with an answer, (row,); -1 if there is none."""
        answered = self.answered
        last = self.n_waves - 1 - answered[:, ::-1].argmax(axis=1)
        return np.where(answered.any(axis=1), last, -1)

    @property
    def respondents(self) -> np.ndarray:
        """How many people each row counts for, (row,). Those who never answered do not count."""
        return self.frequency * self.over_time(np.logical_or, self.answered)

    @property
    def is_weighted(self) -> bool:
        """Whether some people count for more than others."""
        return self.survey is not None and bool(np.ptp(self.survey.weight) > 0)

    @property
    def weight(self) -> np.ndarray:
        """The survey weight of one person of each row, (row,). The people's mean is 1."""
        if self.survey is None:
            return np.ones(len(self.frequency))
        scaled = self.survey.weight / np.average(self.survey.weight, weights=self.frequency)
        return scaled.astype(np.float32).astype(float)  # so that no scale changes even a last digit

    @property
    def represented(self) -> np.ndarray:
        """How much of the population each row stands for, (row,): `respondents` times `weight`."""
        return self.respondents * self.weight

    def sampling_covariance(self, terms: np.ndarray, of_row: np.ndarray) -> np.ndarray:
        """The covariance, between samples, of the weighted total of `terms`, (kind, entry).

        `of_row` gives each row's kind. With no design, the total must be 0 (as of scores).
        """
        if self.survey is None:
            return terms.T * np.bincount(of_row, self.frequency, len(terms)) @ terms
        return self.survey.covariance(self.frequency, self.weight, terms, of_row)

    def needs_simple_sample(self, method: str, remedy: str) -> None:
        """Refuse a survey's design where a `method` could only ignore it."""
        if self.survey:
            raise InputError(
                f"{method} takes people to be sampled independently and with equal chances, but "
                f"this panel has {self.survey}. {remedy}"
            )

    def uncoded(self) -> "Panel":
        """The panel with a gap wherever a number is one of its `codes`."""
        arrays: dict[str, Any] = {}
        for array, kind in NUMERIC.items():
            for at, name in enumerate(getattr(self, kind)):
                if name in self.codes:
                    own = arrays.setdefault(array, self.arrays[array].copy())[:, :, at]
                    own[np.isin(own, self.codes[name])] = np.nan
        return replace(self, **arrays, codes={}) if self.codes else self

    def label(self, item: str) -> str:
        """An item's label, or its name if it has none."""
        return self.labels.get(item, item)

    def kind_of(self, item: str) -> str:
        """The field that lists a `numeric` item, such as "continuous"."""
        return next(kind for kind in KINDS.values() if item in getattr(self, kind))

    def covariate(self, name: str) -> Covariate:
        """The covariate of that name."""
        return next(covariate for covariate in self.covariates if covariate.name == name)

    def only(self, covariates: Collection[str]) -> "Panel":
        """The panel without its other covariates, unless it has outcomes to adjust for them."""
        kept = (c for c in self.covariates if self.outcomes or c.name in covariates)
        return replace(self, covariates=tuple(kept))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray], **fields: Any) -> "Panel":
        """The panel with every array of (row, wave, ...) changed, and other `fields` replaced."""
        arrays: dict[str, Any] = {name: change(array) for name, array in self.arrays.items()}
        for name in ("covariates", "outcomes"):
            arrays[name] = tuple(replace(c, values=change(c.values)) for c in getattr(self, name))
        return replace(self, **arrays, **fields)

    def with_gaps_in(self, arrays: dict[str, Any]) -> "Panel":
        """The panel with other answers wherever it has any. `arrays` are blanked in place."""
        for name, own in self.arrays.items():
            np.copyto(arrays[name], own, where=~_given(own))
        return replace(self, **arrays)

    def take(self, rows: np.ndarray, frequency: np.ndarray | None = None) -> "Panel":
        """The panel of the given rows, by position or by mask; `frequency` replaces theirs."""
        rows = np.arange(len(self.ids))[rows]
        frequency = self.frequency[rows] if frequency is None else frequency
        ids, survey, own = (
            self.ids[rows],
            self.survey and self.survey.take(rows),
            self.entries(rows),
        )
        return self.mapped(lambda a: a.take(own, 0), ids=ids, frequency=frequency, survey=survey)

    def one_row_each(self) -> "Panel":
        """The panel with a row for each person."""
        return self.take(rows := self.person_rows, np.ones_like(rows))

    def one_wave(self, wave: int) -> "Panel":
        """A wave alone: the people who answered then, and the items that were asked."""
        at = slice(wave, wave + 1)
        single = self.mapped(lambda array: array[:, at], waves=self.waves[at], times=self.times[at])
        for name, items in KINDS.items():
            asked = np.flatnonzero(_given(single.arrays[name]).any(axis=(0, 1)))
            kept: dict[str, Any] = {items: tuple(getattr(self, items)[item] for item in asked)}
            kept[name] = single.arrays[name][:, :, asked]
            single = replace(single, **kept)
        return single.take(single.answered[:, 0])


def _given(answers: np.ndarray) -> np.ndarray:
    return answers != MISSING if answers.dtype.kind == "i" else ~np.isnan(answers)
