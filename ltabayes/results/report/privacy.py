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

from ltabayes.data.limits import FEWEST
from ltabayes.optimize.maximum import Best
from ltabayes.results.report.headcount import Headcount, dominated_item, dominates_likelihood, once
from ltabayes.results.report.lopsided import withheld_effects
from ltabayes.results.tables.common import Fit, unpack
from ltabayes.results.tables.decoded import distinct, state_probabilities
from ltabayes.results.tables.effects import effects_of
from ltabayes.results.tables.sharing import WITHHELD, withhold
from ltabayes.spec.describe import prior_texts
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Variable, free_labels, take_draws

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
            who = (assigned & self._heads.present)[:, self._at(labels, "wave")]
            return self._heads.count(np.c_[who]) < self.fewest
        if labels.keys() & {"state", "to_state", "path", "time"}:
            return self._withholds_chain(labels)
        if "mplus" in labels:
            # The other waves' entropy would give a small one's away, and its two definitions
            # differ by those who are not in the study.
            panel = self.model.panel
            people = panel.respondents @ np.hstack(
                [once(panel, own) for own in (self._heads.present, ~panel.in_study)]
            )
            return (self._heads.has_small(people) and labels["wave"] != "all") or self.withholds({})
        return self._heads.count(self._heads.present) < self.fewest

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
        given = once(panel := self.model.panel, self._heads.given)
        moved = (
            self._heads.present[:, :-1] & self._heads.present[:, 1:]
            if panel.waves
            else once(panel, self._heads.moved)
        )
        by_wave = np.tensordot(panel.frequency, given, 1)
        parts = by_wave, self._heads.members @ given.any(axis=1), self._heads.members @ moved
        return (
            self.hides_likelihood or bool(self._effects) or any(map(self._heads.has_small, parts))
        )

    @property
    def hides_profiles(self) -> bool:
        """Whether any part of the profiles, or of the scale of their figure, is withheld."""
        items = self._items.values()
        return any(item.has_small_part or self._heads.has_few(item.people) for item in items)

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
            yield item.name, "item", WITHHELD if item.name in hidden else levels
        for name in panel.numeric:
            yield name, "item", panel.kind_of(name) + f", {WITHHELD}" * (name in hidden)
        for name in self.model.predictors:
            role = "group" if name == self.model.group else "covariate"
            yield name, role, ", ".join(panel.covariate(name).levels) or "numeric"

    def answered(self) -> dict[str, int | None]:
        """How many people answered anything at each wave, or None if they are few."""
        panel = self.model.panel
        counts = zip(panel.waves, panel.frequency @ once(panel, self._heads.present), strict=False)
        return {wave: None if self._heads.has_small(people) else people for wave, people in counts}

    @cached_property
    def hidden_items(self) -> set[str]:
        """The items of which nothing is shown."""
        return {name for name, item in self._items.items() if item.is_hidden}

    @cached_property
    def _heads(self) -> Headcount:
        return Headcount(self.model, self.fewest)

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
        if entry.is_linked and any(
            self._heads.has_small(self._items[n].people) for n in entry.items
        ):
            return True
        if len(entry.items) == 1:
            return False
        both = self._heads.measured[..., list(map(self.model.panel.item_names.index, entry.items))]
        who = both.all(axis=2) * (
            self.states[..., self._at(labels, "state")] if "state" in labels else 1
        )
        people = self._heads.members @ self.model.panel.over_time(
            np.maximum, np.c_[who[:, self._at(labels, "wave")]]
        )
        return bool(people[self._at(labels, "group")].sum() < self.fewest)

    def _item(self, at: int) -> _Disclosure:
        panel, given = self.model.panel, self._heads.measured[:, :, at]
        varies = self.model.varies(name := panel.item_names[at])
        by = self.model.measurement.removeprefix("by_") * varies

        def people(weights: np.ndarray) -> np.ndarray:
            """Those who answered, by `weights` (row, wave, n): (by, n)."""
            who = once(panel, given[..., None] * weights)
            if by == "wave":
                return np.tensordot(panel.frequency, who, 1)
            return (self._heads.members if by else panel.frequency[None]) @ who.max(axis=1)

        parts, in_state = people(given[..., None])[:, 0], people(self.states)
        is_hidden = self._heads.count(given) < self.fewest
        has_small_part = self._heads.has_small(parts) or self._heads.has_small(
            panel.frequency @ once(panel, given)
        )
        # An estimate at the covariates' means, set beside the margins, gives an effect away.
        has_small_part |= any(block == f"item {name}" for block, *_ in self._effects)
        if at >= len(panel.items):
            # An extreme value tells whose it is, and a state can form around it.
            dominated = dominated_item(panel, at - len(panel.items), self.fewest)
            is_hidden |= bool(dominated[-1] or (varies and dominated.any()))
            has_small_part |= bool(dominated.any()) or self._heads.has_small(in_state)
        elif self._heads.has_small(parts):
            # A level that nobody gave in the parts that are shown was given in the others.
            gave = people(panel.answers[:, :, at, None] == range(len(panel.items[at].levels)))
            is_hidden |= bool((gave.any(axis=0) & ~gave[parts >= self.fewest].any(axis=0)).any())
        return _Disclosure(by, in_state, bool(is_hidden), bool(is_hidden or has_small_part))

    # The hidden chain

    def _withholds_chain(self, labels: Mapping[Any, Any]) -> bool:
        if "to_state" in labels or "wave" in labels:
            dim = "move" if "to_state" in labels else "wave"
            people = self._heads.chain[dim][:, self._at(labels, dim)]
        elif labels.keys() & {"path", "quantity", "time"}:  # these span the whole panel
            people = np.hstack(list(self._heads.chain.values()))
        else:
            people = self._heads.chain["wave"][:, 0]
        if "group" in labels:
            return bool((people[self._at(labels, "group")] < self.fewest).any())
        return bool((people.sum(axis=0) < self.fewest).any()) or self._heads.has_small(people)

    # Covariates, and parameters by their labels

    @cached_property
    def _effects(self) -> set[tuple[str, str, str]]:
        return withheld_effects(self._heads, self.states)

    @cached_property
    def _parameters(self) -> set[str]:
        """The labels of the withheld parameters."""
        variables = self.model.variables
        entries = ((v, index) for v in variables.values() for index in np.argwhere(v.free))
        return set(compress(free_labels(variables), starmap(self._withholds_entry, entries)))

    def _withholds_entry(self, variable: Variable, index: np.ndarray) -> bool:
        if variable.dims in ((), ("component",)):  # shares of people, which only moves reveal
            return self._heads.count(self._heads.moved) < self.fewest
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
