"""The small-cell rule: what is written for sharing shows no number that rests on a few people.

A number is known by its labels: item, wave, move, group, state and covariate. It is withheld if
fewer than `fewest` people lie behind it. A total is withheld too if one of its parts is that small,
since the other parts could be subtracted from it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.sparse import csr_array

from ltabayes.data.limits import FEWEST
from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.optimize.maximum import Best
from ltabayes.results.tables.common import Fit, unpack
from ltabayes.results.tables.decoded import distinct, state_probabilities
from ltabayes.results.tables.effects import effects_of, use_of
from ltabayes.results.tables.sharing import WITHHELD, withhold
from ltabayes.spec.describe import prior_texts
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Variable, free_labels, take_draws

DOMINANT = 0.8
"""One person with this share of a sum of squares can be read, to a tenth, from the sd."""
DRAWS = 50
"""Enough to count the people in a state."""
TELLING = {"parameter", "check", "path"}
"""Rows of these kinds can give an answer away by their labels, so they are removed, not blanked."""


def small_cells(fit: Fit | Best, fewest: int = FEWEST) -> "SmallCells":
    """The rule for a fit, or for a bare maximum."""
    model, values = (
        (fit.model, take_draws(fit.values, None)) if isinstance(fit, Best) else unpack(fit, DRAWS)
    )
    states = state_probabilities(own := distinct(model), values).astype(np.float32)
    return SmallCells(own, states, fewest, model.histories.weight)


def _once(panel: Panel, array: np.ndarray, function: np.ufunc = np.maximum) -> np.ndarray:
    """An array of the panel's as (row, wave, ...). All of a person's visits count as one wave."""
    return array if panel.waves else panel.over_time(function, array)[:, None]


def dominates_likelihood(panel: Panel, fewest: int = FEWEST) -> bool:
    """Whether one person makes the spread of an item, which any likelihood would then show."""
    return any(_dominated_item(panel, at, fewest).any() for at in range(len(panel.numeric)))


def _dominated_item(panel: Panel, at: int, fewest: int) -> np.ndarray:
    """`_dominated` for a numeric item, less the waves that are withheld anyway for their size."""
    values = panel.uncoded().numbers[:, :, at]
    is_shown = np.append(panel.frequency @ _once(panel, ~np.isnan(values)) >= fewest, True)
    return _dominated(values, panel) & is_shown & (fewest > 1)


def _dominated(values: np.ndarray, panel: Panel) -> np.ndarray:
    """Whether one person makes the spread of (row, wave): at each wave, and then over all."""
    people = panel.frequency[panel.owner]
    mean = (people @ np.nan_to_num(values)).sum() / (people @ ~np.isnan(values)).sum()
    squares = _once(panel, np.nan_to_num(values - mean) ** 2, np.add)
    squares = np.column_stack([squares, squares.sum(axis=1)])
    return squares.max(axis=0) > DOMINANT * (panel.frequency @ squares)


@dataclass(frozen=True, eq=False)
class _Disclosure:
    """What may be shown of one item.

    Attributes
    ----------
    by : str
        The dimension by which its measurement differs; empty if there is none.
    people : float array (by, state)
        How many answered it. Each counts by their probability of the state, at its highest.
    is_hidden : bool
        Nothing may be shown, not even its levels.
    has_small_part : bool
        Its observed shares and moments would reveal a few people's answers.
    """

    by: str
    people: np.ndarray
    is_hidden: bool
    has_small_part: bool


class _Entry(NamedTuple):
    """What lies behind a label along the last axis of a family's variables.

    `is_linked` says that the other states' numbers give a state's away, as they sum to 0.
    """

    items: tuple[str, ...]
    covariate: str
    is_linked: bool


@dataclass(frozen=True, eq=False)
class SmallCells:
    """The rule for one fit. `states` is P(state | answers), (row, wave, state).

    The model has a row for each history. The rule counts people, and never their `weights`.
    """

    model: LTA
    states: np.ndarray
    fewest: int
    weights: np.ndarray

    def withholds(self, labels: Mapping[Any, Any]) -> bool:
        """Whether the number with these labels is withheld."""
        if "parameter" in labels:
            return labels["parameter"] in self._parameters
        if "check" in labels:
            reveals = labels["check"] == "margins" and self.hides_margins(labels["item"])
            reveals |= labels["check"] == "covariates" and self.hides_contrasts
            return reveals or labels["respondents"] < self.fewest
        if "item" in labels and "covariate" in labels:
            effect = f"item {labels['item']}", "", labels["covariate"]
            return effect in self._effects or self._withholds_item(labels["item"], labels)
        if "item" in labels:
            return self._withholds_item(labels["item"], labels)
        if (entry := self._entry(labels)) is not None:
            return self._withholds_measure(entry, labels)
        if "covariate" in labels:
            block = labels.get("block", "transition")
            return (block, labels.get("move", ""), labels["covariate"]) in self._effects
        if "assigned" in labels:
            assigned = self.states.argmax(axis=2) == self._at(labels, "assigned")
            who = (assigned & self._present)[:, self._at(labels, "wave")]
            return self._count(np.c_[who]) < self.fewest
        if labels.keys() & {"state", "to_state", "path", "time"}:
            return self._withholds_chain(labels)
        if "mplus" in labels:
            # The other waves' entropy would give a small one's away, and its two definitions
            # differ by those who are not in the study.
            panel = self.model.panel
            people = panel.respondents @ np.hstack(
                [_once(panel, own) for own in (self._present, ~panel.in_study)]
            )
            return (self._has_small(people) and labels["wave"] != "all") or self.withholds({})
        return self._count(self._present) < self.fewest

    def hides_margins(self, item: str) -> bool:
        """Whether an item's observed shares or moments would reveal a few people's answers."""
        return self._items[item].has_small_part

    @property
    def hides_likelihood(self) -> bool:
        """Whether a likelihood is few people's, or holds a spread that one person makes."""
        return self.withholds({}) or dominates_likelihood(self.model.panel, self.fewest)

    @property
    def hides_rivals(self) -> bool:
        """Whether a larger model could give a few people parameters of their own.

        Its gain in likelihood would then tell how usual their answers are.
        """
        given = _once(panel := self.model.panel, self._given)
        moved = (
            self._present[:, :-1] & self._present[:, 1:]
            if panel.waves
            else _once(panel, self._moved)
        )
        by_wave = np.tensordot(panel.frequency, given, 1)
        parts = by_wave, self._members @ given.any(axis=1), self._members @ moved
        return self.hides_likelihood or bool(self._effects) or any(map(self._has_small, parts))

    @property
    def hides_profiles(self) -> bool:
        """Whether any part of the profiles, or of the scale of their figure, is withheld."""
        items = self._items.values()
        return any(item.has_small_part or self._has_few(item.people) for item in items)

    @property
    def hides_contrasts(self) -> bool:
        """Whether a difference could give a withheld group, wave, move or effect away."""
        return bool(self._effects) or self.withholds({"path": None})

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table as it may be shared."""
        rows = table.reset_index().to_dict("records")
        withheld = np.array([self.withholds(row) for row in rows], dtype=bool)
        if "check" in table.index.names:
            # To the last digit, a correlation and its margins tell what someone said who answered
            # only one of the two. And Holm's correction copies p-values from row to row.
            table = table.drop(columns=["respondents", "p_adjusted"])
            paired = table.index.get_level_values("check") != "margins"
            table.loc[paired] = table.loc[paired].round(2)
        if "at_risk" in table:  # whose changes would tell when a few people left
            table = table.assign(
                observed=table["observed"].round(2).mask(table["at_risk"] < self.fewest)
            ).drop(columns="at_risk")
        table = withhold(table, withheld, self.fewest)
        if TELLING & set(table.index.names):
            return table[~withheld].drop(columns=WITHHELD, errors="ignore")
        named = ((e.items if (e := self._entry(row)) else [row.get("item")]) for row in rows)
        return table.loc[np.array([self.hidden_items.isdisjoint(own) for own in named], bool)]

    def text(self, text: str) -> str:
        """A warning or an explanation, without the names of withheld parameters."""
        for label in self._parameters:
            text = text.replace(label, "a withheld parameter")
        for (_, label), entry in self._entries.items():  # a run may have its own states' names
            for item in self.hidden_items.intersection(entry.items):
                text = text.replace(f", {label}]", f", {item}]").replace(f"[{label}]", f"[{item}]")
        return text

    def notes(self) -> list[str]:
        """The reader's notes, less those on a hidden item or an outcome, which can quote levels."""
        outcomes = (outcome.name for outcome in self.model.panel.outcomes)
        names = [repr(name) for name in (*self.hidden_items, *outcomes)]
        return [note for note in self.model.panel.notes if not any(n in note for n in names)]

    def priors(self) -> dict[str, str]:
        """Each prior as a formula. A default's numbers come from a column's mean and sd."""
        model, texts = self.model, prior_texts(self.model.variables)
        revealing = {name for name in model.panel.numeric if self.hides_margins(name)}
        numeric = {covariate.name for covariate in model.panel.covariates if not covariate.levels}
        revealing |= {
            label
            for block, _, label in self._effects
            if label in numeric or model.terms(block).formula
        }
        revealing |= {
            label
            for (_, label), entry in self._entries.items()
            if revealing.intersection([*entry.items, entry.covariate])
        }
        for name, variable in model.variables.items():
            if variable.dims and revealing.intersection(variable.coords[variable.dims[-1]]):
                texts[name] = f"{type(variable.prior).__name__} (numbers withheld)"
        return texts

    def outline(self) -> Iterator[tuple[str, str, str]]:
        """The name, role and values of each item and covariate in the model."""
        panel, hidden = self.model.panel, self.hidden_items
        for item in panel.items:
            levels = (" < " if item.ordered else ", ").join(item.levels)
            yield (
                item.name,
                "item",
                WITHHELD if item.name in hidden else levels,
            )
        for name in panel.numeric:
            yield name, "item", panel.kind_of(name) + f", {WITHHELD}" * (name in hidden)
        for name in self.model.predictors:
            role = "group" if name == self.model.group else "covariate"
            yield name, role, ", ".join(panel.covariate(name).levels) or "numeric"

    def answered(self) -> dict[str, int | None]:
        """How many people answered anything at each wave, or None if they are few."""
        panel = self.model.panel
        counts = zip(panel.waves, panel.frequency @ _once(panel, self._present), strict=False)
        return {wave: None if self._has_small(people) else people for wave, people in counts}

    @cached_property
    def hidden_items(self) -> set[str]:
        """The items of which nothing is shown."""
        return {name for name, item in self._items.items() if item.is_hidden}

    # Counting people

    @cached_property
    def _given(self) -> np.ndarray:
        """Who answered what, (row, wave, item)."""
        return self.model.panel.given

    @cached_property
    def _measured(self) -> np.ndarray:
        """The same, less the numbers that are only codes."""
        return self.model.panel.uncoded().given

    @cached_property
    def _present(self) -> np.ndarray:
        """Who answered anything, (row, wave)."""
        return self._given.any(axis=2)

    @cached_property
    def _members(self) -> csr_array:
        """The people whom each row adds to each group, (group, row)."""
        panel = self.model.panel
        group, people = _once(panel, self.model.design.group[:, None])[:, 0], panel.frequency
        shape = (max(len(self.model.coords["group"]), 1), len(group))
        return csr_array((people, (group, np.arange(len(group)))), shape)

    def _count(self, who: np.ndarray) -> int:
        """The people in `who` (row, wave), once each however many waves they are in."""
        return int(self.model.panel.frequency @ self.model.panel.over_time(np.logical_or, who))

    def _has_small(self, parts: np.ndarray) -> bool:
        """Whether some count is small. One that rounds to nobody has nothing to reveal."""
        return bool(((parts >= 0.5) & (parts < self.fewest)).any())

    def _has_few(self, people: np.ndarray) -> bool:
        """Whether some state has few people. One with none has no estimate."""
        return bool(((people > 0) & (people < self.fewest)).any())

    @cached_property
    def _positions(self) -> dict[str, dict[Any, int]]:
        return {d: {x: n for n, x in enumerate(xs)} for d, xs in self.model.coords.items()}

    def _at(self, labels: Mapping[Any, Any], dim: str) -> int | slice:
        """A label's position along a dimension, or all of it if there is no such label."""
        positions = self._positions.get("state" if dim == "assigned" else dim, {})
        return positions[labels[dim]] if dim in labels else slice(None)

    # Items

    @cached_property
    def _items(self) -> dict[str, _Disclosure]:
        return {name: self._item(at) for at, name in enumerate(self.model.panel.item_names)}

    @cached_property
    def _entries(self) -> dict[tuple[str, str], _Entry]:
        """By the last dimension of each of the families' variables, and its label."""
        found = {}
        for block in self.model.blocks.emissions:
            for variable in block.variables.values():
                dim, effects = variable.dims[-1], block.effects
                terms = effects.terms if effects and variable is effects.beta else None
                for at, items in enumerate(block.owners(variable)):
                    entry = _Entry(items, terms[at][2] if terms else "", block.main.zero_sum)
                    found[dim, variable.coords[dim][at]] = entry
        return found

    def _entry(self, labels: Mapping[Any, Any]) -> _Entry | None:
        return next(filter(None, map(self._entries.get, labels.items())), None)

    def _withholds_item(self, name: str, labels: Mapping[Any, Any]) -> bool:
        item = self._items[name]
        people = item.people[self._at(labels, item.by), self._at(labels, "state")]
        return item.is_hidden or people.sum() < self.fewest

    def _withholds_measure(self, entry: _Entry, labels: Mapping[Any, Any]) -> bool:
        effect = {"covariate": entry.covariate} if entry.covariate else {}
        if any(self.withholds({**labels, **effect, "item": name}) for name in entry.items):
            return True
        if entry.is_linked and any(self._has_small(self._items[n].people) for n in entry.items):
            return True
        if len(entry.items) == 1:
            return False
        both = self._measured[..., list(map(self.model.panel.item_names.index, entry.items))]
        who = both.all(axis=2) * (
            self.states[..., self._at(labels, "state")] if "state" in labels else 1
        )
        people = self._members @ self.model.panel.over_time(
            np.maximum, np.c_[who[:, self._at(labels, "wave")]]
        )
        return bool(people[self._at(labels, "group")].sum() < self.fewest)

    def _item(self, at: int) -> _Disclosure:
        panel, given = self.model.panel, self._measured[:, :, at]
        varies = self.model.varies(name := panel.item_names[at])
        by = self.model.measurement.removeprefix("by_") * varies

        def people(weights: np.ndarray) -> np.ndarray:
            """Those who answered, by `weights` (row, wave, n): (by, n)."""
            who = _once(panel, given[..., None] * weights)
            if by == "wave":
                return np.tensordot(panel.frequency, who, 1)
            return (self._members if by else panel.frequency[None]) @ who.max(axis=1)

        parts, in_state = people(given[..., None])[:, 0], people(self.states)
        is_hidden = self._count(given) < self.fewest
        has_small_part = self._has_small(parts) or self._has_small(
            panel.frequency @ _once(panel, given)
        )
        # An estimate at the covariates' means, set beside the margins, gives an effect away.
        has_small_part |= any(block == f"item {name}" for block, *_ in self._effects)
        if at >= len(panel.items):
            # An extreme value tells whose it is, and a state can form around it.
            dominated = _dominated_item(panel, at - len(panel.items), self.fewest)
            is_hidden |= bool(dominated[-1] or (varies and dominated.any()))
            has_small_part |= bool(dominated.any()) or self._has_small(in_state)
        elif self._has_small(parts):
            # A level that nobody gave in the parts that are shown was given in the others.
            gave = people(panel.answers[:, :, at, None] == range(len(panel.items[at].levels)))
            is_hidden |= bool((gave.any(axis=0) & ~gave[parts >= self.fewest].any(axis=0)).any())
        return _Disclosure(by, in_state, bool(is_hidden), bool(is_hidden or has_small_part))

    # The hidden chain

    @cached_property
    def _moved(self) -> np.ndarray:
        """Whose answers tell of each move, (row, move): those at both its ends.

        If all moves share their probabilities, any earlier answer will do for the first end.
        """
        if isinstance(panel := self.model.panel, Visits):
            return panel.spanned
        before = self._present if self._by_move else np.logical_or.accumulate(self._present, 1)
        return before[:, :-1] & self._present[:, 1:]

    @property
    def _by_move(self) -> bool:
        return self.model.transitions == "by_wave"

    @cached_property
    def _behind(self) -> dict[str, np.ndarray]:
        """Who lies behind the states at each "wave" and behind each "move", (row, wave or move).

        If all moves share their probabilities, everybody who made one lies behind them all.
        """
        movers = self._moved.any(axis=1, keepdims=True) & (not self._by_move)
        return {"wave": self._present | movers, "move": self._moved | movers}

    @cached_property
    def _chain(self) -> dict[str, np.ndarray]:
        """How many they are, (group, wave or move)."""
        return {
            dim: self._members @ _once(self.model.panel, who) for dim, who in self._behind.items()
        }

    def _withholds_chain(self, labels: Mapping[Any, Any]) -> bool:
        if "to_state" in labels or "wave" in labels:
            dim = "move" if "to_state" in labels else "wave"
            people = self._chain[dim][:, self._at(labels, dim)]
        elif labels.keys() & {"path", "quantity", "time"}:  # these span the whole panel
            people = np.hstack(list(self._chain.values()))
        else:
            people = self._chain["wave"][:, 0]
        if "group" in labels:
            return bool((people[self._at(labels, "group")] < self.fewest).any())
        return bool((people.sum(axis=0) < self.fewest).any()) or self._has_small(people)

    # Covariates, and parameters by their labels

    @cached_property
    def _effects(self) -> set[tuple[str, str, str]]:
        """The (block, move, covariate) of each withheld effect."""
        model, found = self.model, set[tuple[str, str, str]]()
        for block, move, who, waves, x in self._sides():
            columns = model.blocks.scaling.get(block, ())
            lopsided = {
                label
                for covariate in map(model.panel.covariate, model.predictors)
                for code, level in enumerate(covariate.levels or [""])
                if (label := covariate.name + f"={level}" * bool(code)) in columns
                and self._is_lopsided(np.where(who, covariate.values[:, waves], np.nan), code)
            }
            # A formula's terms add up to each other's cells, so they are withheld together.
            if model.terms(block).formula is not None and (lopsided or self._singles_out(x, who)):
                lopsided = set(columns)
            found |= {(block, move, label) for label in lopsided}
        return found

    def _sides(self) -> Iterator[tuple[str, str, np.ndarray, slice, np.ndarray]]:
        """Each formula and move, who has effects of their own there, their waves and design."""
        model = self.model
        behind = dict(
            zip(
                model.blocks.chain,
                ((self._behind["wave"] & model.panel.opening)[:, :1], self._moved),
                strict=False,
            )
        )
        for formula in filter(model.formulas.get, model.formulas):
            use = use_of(model, formula)
            is_item, who = use.block not in behind, behind.get(use.block, use.counts)
            cell = use.slot * model.states
            if is_item and use.by_state:
                cell = cell + self.states.argmax(axis=2)
            for own in np.unique(cell[who] if is_item else cell):
                by_move = getattr(use.block, "by_wave", False)
                move = model.coords["move"][own // model.states] if by_move else ""
                yield formula, move, who & (cell == own), use.waves, use.x

    def _singles_out(self, x: np.ndarray, who: np.ndarray) -> bool:
        """Whether a design (row, wave, column) lets some coefficients follow a few people.

        They then share a pattern of high leverage. A small cell of an interaction shows as one
        only among the coarser columns, which is why those are also taken alone.
        """
        if any(self._is_lopsided(np.where(who, own, np.nan), 0) for own in np.moveaxis(x, 2, 0)):
            return True
        rows, x, people = (
            self.model.panel.owner[who.nonzero()[0]],
            x[who],
            self.model.panel.frequency,
        )
        values = np.array([len(np.unique(column)) for column in x.T])
        for most in {2, FEWEST, values.max()}:
            chosen = np.column_stack([np.ones(len(x)), x[:, values <= most]])
            patterns, which = np.unique(chosen, axis=0, return_inverse=True)
            basis = orth(patterns * np.bincount(which, people[rows])[:, None] ** 0.5)
            for pattern in np.flatnonzero((basis**2).sum(axis=1) > DOMINANT):
                if people[np.unique(rows[which == pattern])].sum() < self.fewest:
                    return True
        return False

    def _is_lopsided(self, values: np.ndarray, level: int) -> bool:
        """Whether few people are on one side of an effect: of a `level`, or if 0 of a number."""
        if level or not (known := ~np.isnan(values)).any():
            return min(self._count(values == code) for code in (0, level)) < self.fewest
        seen, which = np.unique(values[known], return_inverse=True)
        people = np.bincount(
            which, self.model.panel.frequency[self.model.panel.owner[known.nonzero()[0]]]
        )
        unusual = known & (values != seen[people.argmax()])
        is_dominated = self.fewest > 1 and _dominated(values, self.model.panel)[-1]
        return self._count(unusual) < self.fewest or is_dominated

    @cached_property
    def _parameters(self) -> set[str]:
        """The labels of the withheld parameters."""
        variables = self.model.variables
        entries = ((v, index) for v in variables.values() for index in np.argwhere(v.free))
        return set(compress(free_labels(variables), starmap(self._withholds_entry, entries)))

    def _withholds_entry(self, variable: Variable, index: np.ndarray) -> bool:
        if variable.dims in ((), ("component",)):  # shares of people, which only moves reveal
            return self._count(self._moved) < self.fewest
        labels = {dim: variable.coords[dim][i] for dim, i in zip(variable.dims, index, strict=True)}
        last = labels[variable.dims[-1]]
        for block, effects in effects_of(self.model).items():
            if variable is effects:
                return self.withholds(labels | {"block": block, "covariate": last})
            # A baseline, set beside the average over the sample, gives an effect away.
            is_baseline = variable.name in self.model.blocks.chain[block == "transition"].variables
            if is_baseline and any(block == withheld[0] for withheld in self._effects):
                return True
        return self.withholds(labels)
