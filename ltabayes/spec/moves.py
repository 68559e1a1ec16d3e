"""Forbidden moves, and states that are named by their rank."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.options import listed

if TYPE_CHECKING:
    from ltabayes.spec.model import LTA

RANKS = {"lowest": 0, "highest": -1}


def tidy_moves(model: LTA) -> dict[str, Any]:
    """`forbid`, `absorbing` and `ordered` as tuples. A state named by rank orders the prior."""
    forbid: Any = model.forbid if isinstance(model.forbid, str) else _listed(model.forbid)
    pairs: tuple[tuple[Any, ...], ...] = ()
    if forbid != "backward":
        forbid = pairs = tuple(_listed(pair) for pair in forbid)
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                'forbid takes "backward" or a list of (from, to) pairs such as [(3, 1)], '
                f"not {model.forbid!r}."
            )
    absorbing = _listed(model.absorbing)

    ordered: Any = _listed(model.ordered) if np.ndim(model.ordered) else bool(model.ordered)
    numbers = range(1, model.states + 1)
    if isinstance(ordered, tuple) and sorted(ordered, key=str) != sorted(numbers, key=str):
        raise InputError(f"ordered must be True, False or list each state once, not {ordered}.")
    by_rank = any(str(state) in RANKS for state in sum(pairs, absorbing))
    return {"forbid": forbid, "absorbing": absorbing, "ordered": ordered or by_rank}


def _listed(given: Any) -> tuple[Any, ...]:
    return tuple(int(entry) if isinstance(entry, Integral) else entry for entry in listed(given))


def state_position(model: LTA, state: Any) -> int:
    """The position from 0 of a state given by its number, its name or its rank."""
    if isinstance(state, str) and state in model.state_names:
        return list(model.state_names).index(state)
    if str(state) in RANKS and model.ordered:
        return int(model.ranking[RANKS[state]])
    if isinstance(state, Integral) and 1 <= int(state) <= model.states:
        return int(state) - 1
    raise InputError(
        f"There is no state {state!r}. States are numbered from 1 to {model.states}; forbid and "
        'absorbing also take the ranks "lowest" and "highest".'
    )


def allowed_moves(model: LTA) -> np.ndarray:
    """Which moves can happen, as booleans (from_state, to_state)."""
    allowed = np.ones((model.states, model.states), dtype=bool)
    if model.forbid == "backward":
        allowed = np.triu(allowed)
    else:
        for origin, destination in model.forbid:
            allowed[state_position(model, origin), state_position(model, destination)] = False
    for state in _listed(model.absorbing):
        position = state_position(model, state)
        allowed[position] &= np.arange(model.states) == position
    return allowed
