"""Checks on the options of `LTA`, one by one and in combination."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.limits import MAX_PARAMETERS, MAX_STATES
from ltabayes.data.options import listed
from ltabayes.data.panel import Panel
from ltabayes.spec.moves import tidy_moves
from ltabayes.spec.priors import as_priors

if TYPE_CHECKING:
    from ltabayes.spec.model import LTA

CHOICES = {
    "transitions": ("constant", "by_wave"),
    "measurement": ("invariant", "by_wave", "by_group"),
    "transition_effects": ("by_origin", "shared"),
    "missing_covariates": ("error", "drop"),
    "stayers": (False, True),
    "random_intercept": (False, True),
}


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """`value` as an int, or an `InputError` that gives the range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_probability(name: str, value: Any) -> None:
    """Refuse a `value` that is not strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")


def settle_seed(seed: Any) -> int:
    """`seed` as an int that a saved fit can hold, or a fresh one in place of None."""
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0, 2**63 - 1)


def one_of(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def tidy_options(model: LTA) -> dict[str, Any]:
    """Check each option alone, and give it one immutable spelling."""
    panel = model.panel
    if not isinstance(panel, Panel):
        raise InputError(f"LTA takes a Panel, not a {type(panel).__name__}. Use read_panel first.")
    states = whole_number("states", model.states, most=MAX_STATES)
    for name, choices in CHOICES.items():
        one_of(name, getattr(model, name), choices)

    covariates = [covariate.name for covariate in panel.covariates]
    remedy = "List it under covariates in read_panel. "
    if model.group is not None:
        _known("group", [model.group], covariates, remedy)
    state_names = tuple(map(str, listed(model.state_names)))
    if state_names and not len(state_names) == len(set(state_names)) == states:
        raise InputError(f"Give {states} different state names, not {list(state_names)}.")
    return {
        "states": states,
        "state_names": state_names,
        "stayers": bool(model.stayers),
        "random_intercept": bool(model.random_intercept),
        "priors": as_priors(model.priors),
        "varying_items": _known("varying_items", model.varying_items, panel.item_names),
        **{
            option: _known(option, getattr(model, option), covariates, remedy)
            for option in ("initial_covariates", "transition_covariates")
        },
        **tidy_moves(model),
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


def check_combination(model: LTA) -> None:
    """Refuse options that make no sense together, with the reason."""
    panel = model.panel
    about_moves = {
        'transitions="by_wave"': model.transitions == "by_wave",
        "transition_covariates": model.transition_covariates,
        "forbid": model.forbid,
        "absorbing": model.absorbing,
        "stayers": model.stayers,
    }
    for option, used in about_moves.items():
        if used and panel.n_waves == 1:
            raise InputError(f"{option} is about moves, and the panel has only one wave.")

    not_binary = [item.name for item in panel.items if len(item.levels) != 2] + [*panel.continuous]
    unordered = [item.name for item in panel.items if not item.ordered]
    covariates = (*model.initial_covariates, *model.transition_covariates)
    can_stay, can_move = np.diag(model.allowed), model.allowed.sum(axis=1) > 1
    refusals = {
        'measurement="by_wave" needs more than one wave.': (
            model.measurement == "by_wave" and panel.n_waves == 1
        ),
        'measurement="by_group" needs a group.': (
            model.measurement == "by_group" and model.group is None
        ),
        'varying_items needs measurement="by_wave" or "by_group".': (
            model.varying_items and model.measurement == "invariant"
        ),
        f"{model.group!r} cannot be both the group and a covariate: each group already has its "
        "own pi and tau.": model.group in covariates,
        "With one state there is nothing for covariates or stayers to explain.": (
            model.states == 1 and (covariates or model.stayers)
        ),
        "Every move from some state is forbidden, staying included.": (
            not model.allowed.any(axis=1).all()
        ),
        "No state has a choice of moves, so transition covariates and stayers have nothing to "
        "explain.": not can_move.any() and (model.transition_covariates or model.stayers),
        "Staying cannot be forbidden in a model with stayers or transition covariates, as both "
        "are defined against staying.": (
            not can_stay.all() and (model.transition_covariates or model.stayers)
        ),
        f"random_intercept needs binary items, and these are not: {', '.join(not_binary)}.": (
            model.random_intercept and not_binary
        ),
        f"Ranking states needs ordered levels, and these items have no order: "
        f"{', '.join(unordered)}. Give it with levels in read_panel.": model.ordered and unordered,
    }
    for reason, applies in refusals.items():
        if applies:
            raise InputError(reason)


def check_size(model: LTA) -> None:
    """Refuse a model too large to fit, before anything of its size is computed."""
    size = sum(math.prod(variable.shape) for variable in model.variables.values())
    if size > MAX_PARAMETERS:
        raise InputError(
            f"This model has {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Use fewer states, groups or covariates, or hold more of it constant over waves."
        )
