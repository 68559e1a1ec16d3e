"""The arguments of `LTA`, each checked by itself and given one immutable spelling."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import MAX_STATES
from ltabayes.data.panel import Item, Panel
from ltabayes.data.values import listed
from ltabayes.spec.arguments import one_of, refuse, whole_number
from ltabayes.spec.formulas import Parsed, parse
from ltabayes.spec.priors import Priors, as_priors

CHOICES = {
    "transitions": ("constant", "by_wave"),
    "measurement": ("invariant", "by_wave", "by_group"),
    "transition_effects": ("by_origin", "shared"),
    "missing_covariates": ("error", "drop"),
    "item_effects": ("shared", "by_state"),
    "count_family": ("negative_binomial", "poisson"),
    "covariance": ("diagonal", "shared_diagonal", "shared_full", "full"),
    "stayers": (False, True),
    "random_intercept": (False, True),
}
CHAIN = ("initial", "transition")
RANKS = {"lowest": 0, "highest": -1}
ABOUT_MOVES = ("transitions", "transition_covariates", "forbid", "absorbing", "stayers", "mixture")
MOST_COMPONENTS = 20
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
        for position in map(self.position, _listed(self.absorbing) + _listed(self.exact)):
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


def tidy_states(given: Options) -> dict[str, Any]:
    """`states` as the most that a wave has. Numbers that differ go to `states_by_wave`."""
    if not isinstance(panel := given.panel, Panel):
        raise InputError(f"LTA takes a Panel, not a {type(panel).__name__}. Use read_panel first.")
    for name, choices in CHOICES.items():
        one_of(name, getattr(given, name), choices)
    by_wave = given.states if np.ndim(given.states) else given.states_by_wave
    counts = [whole_number("states", n, most=MAX_STATES) for n in [*by_wave] or [given.states]]
    if len(by_wave) and len(by_wave) != panel.n_waves:
        raise InputError(f"states lists {len(by_wave)} numbers for {panel.n_waves} waves.")
    if len(set(counts)) == 1:
        return {"states": counts[0], "states_by_wave": ()}
    lasting = ("varying_items", "forbid", "absorbing", "ordered", "stayers", "known", "state_names")
    used = [option for option in lasting if any(listed(getattr(given, option)))]
    used += ["misreport"] * (given.misreport is not None)
    used += ['measurement="by_group"'] * (given.measurement == "by_group")
    used += ["a sticky prior"] * bool(np.any(as_priors(given.priors).sticky))
    for option in used:
        raise InputError(
            f"With another number of states at each wave, no state lasts from one wave to the "
            f"next, so {option} has no meaning. Each wave's states are numbered from low to high."
        )
    own = {"measurement": "by_wave", "transitions": "by_wave"}
    return {"states": max(counts), "states_by_wave": tuple(counts), **own}


def tidy(given: Options) -> dict[str, Any]:
    """The other options that need respelling, after a check of them all."""
    panel, states = given.panel, given.states
    if not isinstance(given.item_covariates, Mapping):
        raise InputError(
            'item_covariates takes a mapping such as {"drinks": ["sex"]}, not '
            f"{given.item_covariates!r}."
        )
    affected = _known("item_covariates", list(given.item_covariates), panel.item_names)
    covariates = [covariate.name for covariate in panel.covariates]
    remedy = "List it under covariates in read_panel. "
    if given.group is not None:
        _known("group", [given.group], covariates, remedy)
    for block in given.formulas:
        _known(f"{block.split()[0]}_covariates", given.terms(block).names, covariates, remedy)
        for name in given.terms(block).computes:
            if panel.covariate(name).levels:
                raise InputError(f"{name!r} is categorical, so a formula cannot compute with it.")
    state_names = tuple(map(str, listed(given.state_names)))
    if state_names and not len(state_names) == len(set(state_names)) == states:
        raise InputError(f"Give {states} different state names, not {list(state_names)}.")
    return {
        "state_names": state_names,
        "stayers": bool(given.stayers),
        "mixture": whole_number("mixture", given.mixture, most=MOST_COMPONENTS),
        "known": _tidy_known(given),
        "item_covariates": {
            item: entries
            for item in sorted(affected, key=panel.item_names.index)
            if (entries := tuple(dict.fromkeys(listed(given.item_covariates[item]))))
        },
        "random_intercept": bool(given.random_intercept),
        "priors": as_priors(given.priors),
        "varying_items": _known("varying_items", given.varying_items, panel.item_names),
        **{
            option: tuple(dict.fromkeys(listed(getattr(given, option))))
            for option in ("initial_covariates", "transition_covariates")
        },
        **_tidy_moves(given),
        "misreport": _tidy_misreport(given),
    }


def _known(
    option: str, given: Iterable[str] | None, known: Sequence[str], remedy: str = ""
) -> tuple[str, ...]:
    names = listed(given)
    for name in names:
        if name not in known:
            hint = nearest_hint(name, known) if known else ""
            raise InputError(f"{option} names {name!r}, which the panel lacks. {remedy}{hint}")
    return tuple(dict.fromkeys(names))


def _tidy_known(given: Options) -> tuple[Any, ...]:
    """`known` as pairs (state's number, (item, level or number))."""
    try:
        triples = [(state, item, code) for state, (item, code) in dict(given.known).items()]
    except (TypeError, ValueError):
        raise InputError(
            f'known takes a mapping such as {{3: ("status", "dead")}}, not {given.known!r}.'
        ) from None
    levels, found = {item.name: item.levels for item in given.panel.items}, {}
    for state, item, code in triples:
        _known("known", [item], given.panel.item_names)
        refuse({"known names a state by its number, as it has no rank.": str(state) in RANKS})
        label = _level(item, code, levels.get(item))
        if item not in levels and not np.isfinite(pd.to_numeric(label, errors="coerce")):
            raise InputError(f"{item!r} is numeric, so known needs a number, not {label!r}.")
        found[given.position(state) + 1] = item, label if item in levels else float(code)
    repeats = len(set(found.values())) < len(triples)
    refuse({"known gives a state two answers, or an answer to two states.": repeats})
    return tuple(sorted(found.items()))


def _level(item: str, given: Any, levels: tuple[str, ...] | None) -> str:
    label = f"{given:.15g}" if isinstance(given, float) else str(given)
    if levels is not None and label not in levels:
        raise InputError(f"{item!r} has no level {label!r}. Its levels are {levels}.")
    return label


def _tidy_misreport(given: Options) -> tuple[Any, ...] | None:
    """`misreport` as pairs (state's number, level)."""
    if given.misreport is None:
        refuse({"verified needs misreport, to say which answers may be wrong.": given.verified})
        return None
    pairs, item = [_listed(pair) for pair in listed(given.misreport)], given.reporter
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"misreport takes (state, level) pairs such as [(1, 2)], not {given.misreport!r}."
        )
    if given.verified not in (None, FIRST):
        names = [covariate.name for covariate in given.panel.covariates]
        _known("verified", [given.verified], names, f'It takes a covariate or "{FIRST}". ')
    own = {(given.position(state) + 1, _level(item.name, at, item.levels)) for state, at in pairs}
    return tuple(sorted(own))


def _tidy_moves(given: Options) -> dict[str, Any]:
    """The options that name states, as tuples. A state named by rank orders the prior."""
    forbid: Any = given.forbid if isinstance(given.forbid, str) else _listed(given.forbid)
    pairs: tuple[tuple[Any, ...], ...] = ()
    if forbid != "backward":
        forbid = pairs = tuple(_listed(pair) for pair in forbid)
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                'forbid takes "backward" or a list of (from, to) pairs such as [(3, 1)], '
                f"not {given.forbid!r}."
            )
    listing = {name: _listed(getattr(given, name)) for name in ("absorbing", "start", "exact")}

    ordered: Any = _listed(given.ordered) if np.ndim(given.ordered) else bool(given.ordered)
    numbers = range(1, given.states + 1)
    if isinstance(ordered, tuple) and sorted(ordered, key=str) != sorted(numbers, key=str):
        raise InputError(f"ordered must be True, False or list each state once, not {ordered}.")
    by_rank = any(str(state) in RANKS for state in sum([*pairs, *listing.values()], ()))
    return {"forbid": forbid, **listing, "ordered": ordered or by_rank}


def _listed(given: Any) -> tuple[Any, ...]:
    return tuple(int(entry) if isinstance(entry, Integral) else entry for entry in listed(given))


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
