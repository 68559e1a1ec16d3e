"""The arguments of `LTA`, checked alone and together, and given one immutable spelling."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import MAX_STATES
from ltabayes.data.panel import Panel
from ltabayes.data.values import listed
from ltabayes.data.visits import Visits
from ltabayes.spec.arguments import one_of, refuse, whole_number
from ltabayes.spec.options import ABOUT_MOVES, FIRST, RANKS, Options
from ltabayes.spec.priors import as_priors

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
MOST_COMPONENTS = 20


def tidy_states(given: Options) -> dict[str, Any]:
    """`states` as the most that a wave has. Numbers that differ go to `states_by_wave`."""
    if not isinstance(panel := given.panel, Panel):
        raise InputError(f"LTA takes a Panel, not a {type(panel).__name__}. Use read_panel first.")
    for name, choices in CHOICES.items():
        one_of(name, getattr(given, name), choices)
    if given.states_by_wave and not np.ndim(given.states):
        refuse(
            {"Give the states by wave as states=[...].": given.states != max(given.states_by_wave)}
        )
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
    if not item.ordered:
        raise InputError(
            f"With misreport the states follow the levels of {item.name!r}, which have no order. "
            "Give it with levels in read_panel."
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


def check_combination(options: Options) -> None:
    """Refuse options that make no sense together. Each block makes its own checks besides."""
    one_wave, measurement = len(options.panel.waves) == 1, options.measurement
    for option in ABOUT_MOVES:
        used = getattr(options, option) != getattr(Options, option)
        refuse({f"{option} is about moves, and the panel has only one wave.": used and one_wave})
    timed = isinstance(options.panel, Visits)
    for option in ("transitions", "stayers", "mixture"):
        used = getattr(options, option) != getattr(Options, option)
        refuse({f"{option} needs waves, and this panel has visit times.": used and timed})
    unordered = ", ".join(item.name for item in options.panel.items if not item.ordered)
    by_state, by_wave = options.item_effects != Options.item_effects, measurement == "by_wave"
    refuse(
        {
            'measurement="by_wave" needs waves, and this panel has visit times.': by_wave and timed,
            'measurement="by_wave" needs more than one wave.': by_wave and one_wave,
            "exact needs each visit's time. Give it with time in read_panel.": options.exact
            and not timed,
            "item_effects needs item_covariates.": by_state and not options.item_covariates,
            'measurement="by_group" needs a group.': measurement == "by_group"
            and not options.group,
            'varying_items needs measurement="by_wave" or "by_group".': (
                options.varying_items and measurement == "invariant"
            ),
            f"{options.group!r} cannot be both the group and a covariate: each group already has "
            "its own pi and tau.": (
                options.group
                in (*options.terms("initial").names, *options.terms("transition").names)
            ),
            f"Ranking states needs ordered levels, and these items have no order: {unordered}. "
            "Give it with levels in read_panel.": options.ordered and unordered,
        }
    )
