"""Name and reorder a fit's states."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.comparisons.inference_data import model_of
from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.tables.common import needs_lasting
from ltabayes.spec.model import LTA
from ltabayes.spec.options import RANKS
from ltabayes.spec.priors import Priors, as_priors
from ltabayes.spec.variables import STATE_DIMS, free_labels


def name_states[Fit: (xr.DataTree, MaximumLikelihood)](
    fit: Fit,
    names: Sequence[str] | Mapping[int | str, str] | None = None,
    order: Sequence[int | str] | None = None,
) -> Fit:
    """A copy of the fit with its states named, reordered or both.

    The model's forbidden moves, known states, ranking and priors follow their states.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    names : list of str, or a mapping from present states to names
        A list goes with the new order.
    order : list of states
        The present states, by number or name, as they are to appear.

    Examples
    --------
    >>> fit = name_states(fit, ["none", "occasional", "regular"])
    >>> fit = name_states(fit, order=["regular", "occasional", "none"])
    """
    if isinstance(fit, MaximumLikelihood):
        return MaximumLikelihood.from_tree(name_states(fit.tree, names, order))
    old = model_of(fit)
    positions = _positions(old, order)
    if names is None and positions == sorted(positions):
        return fit.copy()
    needs_lasting(old, "one name or order for all waves")
    new = _reordered(old, positions, _names(old, names, positions))
    named = fit.copy()
    for group, node in fit.children.items():
        data = node.to_dataset()
        dims = [dim for dim in STATE_DIMS if dim in data.dims]
        data = data.isel(dict.fromkeys(dims, positions))
        named[group] = data.assign_coords({dim: new.coords[dim] for dim in dims})
    named.attrs["model"] = new.to_json()
    if warning := fit.attrs.get("warning"):
        named.attrs["warning"] = _reworded(warning, old, new, positions)
    return named


def _positions(model: LTA, order: Sequence[int | str] | None) -> list[int]:
    if order is None:
        return list(range(model.states))
    positions = [model.position(state) for state in order] if np.ndim(order) == 1 else []
    if sorted(positions) != list(range(model.states)):
        raise InputError(f"order must list each of {model.coords['state']} once, not {order!r}.")
    return positions


def _names(model: LTA, names: Any, positions: list[int]) -> list[str]:
    if names is None:
        return [model.state_names[position] for position in positions] if model.state_names else []
    if isinstance(names, Mapping):
        given = {model.position(state): name for state, name in names.items()}
        names = [given.get(position, model.coords["state"][position]) for position in positions]
    if np.ndim(names) != 1 or not all(str(name).strip() for name in names):
        raise InputError(f"names must be a list of {model.states} names, not {names!r}.")
    return [str(name) for name in names]


def _reordered(model: LTA, positions: list[int], names: list[str]) -> LTA:
    """The model whose state k is the given one's state ``positions[k]``."""
    number = {old: new for new, old in enumerate(positions, start=1)}
    moved = positions != sorted(positions)

    def follow(state: Any) -> int | str:
        is_rank = state in RANKS and state not in (*model.state_names, *names)
        return state if is_rank else number[model.position(state)]

    forbid: Any = model.forbid
    if forbid == "backward" and moved:
        forbid = [(a + 1, b + 1) for a in range(model.states) for b in range(a)]
    if forbid != "backward":
        forbid = [(follow(origin), follow(destination)) for origin, destination in forbid]
    lists = {name: [*map(follow, getattr(model, name))] for name in ("absorbing", "start", "exact")}
    if moved and model.misreport is not None:
        raise InputError(
            f"The states are the levels of {model.reporter.name!r}, and keep their order."
        )
    ranking = [number[old] for old in model.ranking]
    return model.with_options(
        state_names=names,
        forbid=forbid,
        **lists,
        ordered=ranking if model.ordered and moved else model.ordered,
        known={number[int(state) - 1]: answer for state, answer in dict(model.known).items()},
        priors=_reordered_priors(model, positions),
    )


def _reordered_priors(model: LTA, positions: list[int]) -> Priors:
    def numbers(given: Any, dims: tuple[str, ...]) -> np.ndarray:
        array = np.asarray(given)
        for axis in range(-array.ndim, 0):  # as in broadcasting, the last axes go together
            if dims[axis] in STATE_DIMS and array.shape[axis] > 1:
                array = array.take(positions, axis)
        return array

    def prior(given: Any, dims: tuple[str, ...], paired: bool) -> Any:
        if isinstance(given, Mapping):
            inner = dims[:-1] if paired else dims
            return {key: prior(entry, inner, paired) for key, entry in given.items()}
        return tuple(numbers(part, dims) for part in given) if paired else numbers(given, dims)

    priors = dict(vars(as_priors(model.priors)))
    for name, variable in model.variables.items():
        if priors[name] is not None:
            priors[name] = prior(priors[name], variable.dims, paired=len(variable.prior) > 1)
    return as_priors(priors | {"sticky": numbers(priors["sticky"], ("state",))})


def _reworded(warning: str, old: LTA, new: LTA, positions: list[int]) -> str:
    """A warning that names parameters, under their new labels."""
    labels = [str(new.coords["state"][positions.index(state)]) for state in range(old.states)]
    in_place = _reordered(old, sorted(positions), labels)
    renamed = dict(zip(free_labels(old.variables), free_labels(in_place.variables), strict=True))
    return re.sub("|".join(map(re.escape, renamed)), lambda label: renamed[label[0]], warning)
