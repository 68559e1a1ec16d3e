"""The arguments of `LTA`, and what they say in terms of positions and arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Item, Panel
from ltabayes.data.values import listed
from ltabayes.spec.formulas import Parsed, parse
from ltabayes.spec.priors import Priors, as_priors

CHAIN = ("initial", "transition")
RANKS = {"lowest": 0, "highest": -1}
ABOUT_MOVES = ("transitions", "transition_covariates", "forbid", "absorbing", "stayers", "mixture")
FIRST = "first"
"""As `verified`: each person's first visit or wave, unless a covariate has this name."""


class Revealing(NamedTuple):
    """An answer that one state gives, and no other: a level's position, or a number."""

    state: int
    item: str
    code: float


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """What a user asks for. `LTA` documents each field."""

    panel: Panel
    states: Any
    _: KW_ONLY
    priors: Priors | Mapping[str, Any] | None = None
    transitions: Literal["constant", "by_wave"] = "constant"
    measurement: Literal["invariant", "by_wave", "by_group"] = "invariant"
    varying_items: Sequence[str] = ()
    initial_covariates: Sequence[str] = ()
    transition_covariates: Sequence[str] = ()
    transition_effects: Literal["by_origin", "shared"] = "by_origin"
    item_covariates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    item_effects: Literal["shared", "by_state"] = "shared"
    missing_covariates: Literal["error", "drop"] = "error"
    group: str | None = None
    forbid: Sequence[Sequence[int | str]] | Literal["backward"] = ()
    absorbing: Sequence[int | str] | int | str = ()
    ordered: bool | Sequence[int] = False
    stayers: bool = False
    mixture: int = 1
    random_intercept: bool = False
    count_family: Literal["negative_binomial", "poisson"] = "negative_binomial"
    covariance: Literal["diagonal", "shared_diagonal", "shared_full", "full"] = "diagonal"
    known: Mapping[int | str, tuple[str, Any]] | Sequence[Any] = ()
    misreport: Sequence[Sequence[Any]] | None = None
    verified: str | None = None
    start: Sequence[int | str] | int | str = ()
    exact: Sequence[int | str] | int | str = ()
    state_names: Sequence[str] = ()
    states_by_wave: Sequence[int] = ()

    @property
    def formulas(self) -> dict[str, Any]:
        """The covariates of the "initial" and "transition" blocks, and of each "item NAME"."""
        chain = {block: getattr(self, f"{block}_covariates") for block in CHAIN}
        return chain | {f"item {name}": own for name, own in self.item_covariates.items()}

    def terms(self, block: str) -> Parsed:
        """One of the `formulas`, parsed."""
        entries = tuple(map(str, listed(self.formulas[block])))
        return parse(entries, tuple(covariate.name for covariate in self.panel.covariates))

    @property
    def predictors(self) -> list[str]:
        """The names of the panel's columns that the model reads besides the answers."""
        used = {self.group, self.verified}
        used |= {*(name for block in self.formulas for name in self.terms(block).names)}
        return [covariate.name for covariate in self.panel.covariates if covariate.name in used]

    @property
    def ranking(self) -> np.ndarray:
        """The states' positions from lowest to highest if the prior orders them, else empty."""
        if isinstance(self.ordered, bool):
            return np.arange(self.states if self.ordered else 0)
        return np.array(self.ordered) - 1

    @property
    def exists(self) -> np.ndarray:
        """Which states each wave has, as booleans (wave, state)."""
        counts = self.states_by_wave or [self.states] * self.panel.answers.shape[1]
        return np.asarray(np.arange(self.states) < np.array(counts)[:, None])

    @property
    def revealing(self) -> list[Revealing]:
        """`known`, by positions."""
        levels = {item.name: item.levels for item in self.panel.items}
        return [
            Revealing(int(state) - 1, item, levels[item].index(code) if item in levels else code)
            for state, (item, code) in dict(self.known).items()
        ]

    @property
    def reporter(self) -> Item:
        """The item whose levels are the states, for `misreport`."""
        items = [i for i in self.panel.items if len(i.levels) == self.states and not i.ordinal]
        if len(items) != 1:
            raise InputError(
                f"misreport needs one categorical item whose levels are the {self.states} states, "
                f"and this panel has {len(items) or 'none'} with so many."
            )
        return items[0]

    @property
    def reports(self) -> np.ndarray:
        """Which of its levels each state can give, as booleans (state, level)."""
        reports = np.eye(self.states, dtype=bool)
        for state, level in self.misreport or ():
            reports[state - 1, self.reporter.levels.index(level)] = True
        return reports

    def varies(self, item: str) -> bool:
        """Whether an item's measurement differs between waves or groups."""
        return self.measurement != "invariant" and item in (self.varying_items or [item])

    @cached_property
    def allowed(self) -> np.ndarray:
        """Which moves can happen, as booleans (from_state, to_state)."""
        allowed = np.ones((self.states, self.states), dtype=bool)
        if self.forbid == "backward":
            allowed = np.triu(allowed)
        else:
            for origin, destination in self.forbid:
                allowed[self.position(origin), self.position(destination)] = False
        for position in map(self.position, listed(self.absorbing) + listed(self.exact)):
            allowed[position] &= np.arange(self.states) == position
        return allowed

    def position(self, state: Any) -> int:
        """The position from 0 of a state given by its number, its name or its rank."""
        if isinstance(state, str) and state in self.state_names:
            return list(self.state_names).index(state)
        if str(state) in RANKS and self.ordered:
            return int(self.ranking[RANKS[state]])
        if isinstance(state, Integral) and 1 <= int(state) <= self.states:
            return int(state) - 1
        raise InputError(
            f"There is no state {state!r}. States are numbered from 1 to {self.states}; forbid "
            'and absorbing also take the ranks "lowest" and "highest".'
        )


def that_apply(options: dict[str, Any], panel: Panel, states: int) -> dict[str, Any]:
    """Keyword arguments of `LTA`, less those that need several waves or several states."""
    idle, idle_priors = set(), set()
    one_wave = len(panel.waves) == 1
    if one_wave or states == 1:
        idle |= {*ABOUT_MOVES}
        idle_priors |= {
            "tau",
            "rates",
            "sticky",
            "beta_transition",
            "stayer_share",
            "component_share",
        }
    if one_wave and options.get("measurement") == "by_wave":
        idle |= {"measurement", "varying_items"}
    if states == 1:
        idle.add("initial_covariates")
        idle_priors.add("beta_initial")
    defaults = {name: getattr(Priors, name) for name in idle_priors}
    priors = replace(as_priors(options.get("priors")), **defaults)
    return {name: value for name, value in options.items() if name not in idle} | {"priors": priors}
