"""The unknowns of a model: their names, dimensions and labels.

=================  ========================================================
`pi`               ([group], state)
`tau`              ([group], [move], from_state, to_state)
`delta`            ([wave or group], state, response)
`mu`, `sigma`      ([wave or group], state, measure)
`beta_initial`     (state, initial_covariate)
`beta_transition`  ([move], [from_state], to_state, transition_covariate)
`stayer_share`     ()
`loading`          (item)
=================  ========================================================

A dimension in brackets is there only if the model needs it. An item whose measurement does not
vary repeats its values along the leading dimension of `delta`, `mu` and `sigma`.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from ltabayes.spec.covariates import find_covariate

if TYPE_CHECKING:
    from ltabayes.spec.model import LTA

STATE_DIMS = ("state", "from_state", "to_state")
MEASUREMENT_VARIABLES = ("delta", "mu", "sigma")
QUADRATURE_NODES = 15
"""The random intercept takes the values of this many Gauss-Hermite nodes."""

type Values = dict[str, np.ndarray]
"""Arrays by variable name. Axes before a variable's own count draws."""


@dataclass(frozen=True, eq=False)
class Variable:
    """One unknown array.

    Attributes
    ----------
    dims : tuple of str
    fixed : bool array
        Entries that the model holds at 0 or 1, such as forbidden moves.
    repeated : bool array
        Entries that copy the one at position 0 of the first dimension.
    """

    dims: tuple[str, ...]
    fixed: np.ndarray
    repeated: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return self.fixed.shape

    @property
    def free(self) -> np.ndarray:
        """The entries that have a posterior of their own."""
        return np.asarray(~(self.fixed | self.repeated))


def coordinates(model: LTA) -> dict[str, list[Any]]:
    """The labels along every dimension; an empty list for one that the model has no use for."""
    panel, scaling = model.panel, model.design.scaling
    states: list[Any] = list(model.state_names or range(1, model.states + 1))
    return {
        **dict.fromkeys(STATE_DIMS, states),
        "wave": list(panel.waves),
        "move": [f"{origin} to {destination}" for origin, destination in pairwise(panel.waves)],
        "group": list(find_covariate(panel, model.group).levels) if model.group else [],
        "item": [item.name for item in panel.items],
        "response": list(panel.responses),
        "measure": list(panel.continuous),
        "initial_covariate": list(scaling["initial"]),
        "transition_covariate": list(scaling["transition"]),
    }


def varying_items(model: LTA) -> tuple[str, ...]:
    """The items whose measurement differs by wave or by group."""
    if model.measurement == "invariant":
        return ()
    return tuple(model.varying_items) or model.panel.item_names


def declare_variables(model: LTA) -> dict[str, Variable]:
    """Every variable that the model has, in the order in which tables show them."""
    panel, coords = model.panel, model.coords
    group = ("group",) if model.group else ()
    move = ("move",) if model.transitions == "by_wave" else ()

    def declare(*dims: str, fixed: Any = False, repeated: Any = False) -> Variable:
        shape = tuple(len(coords[dim]) for dim in dims)
        return Variable(dims, np.broadcast_to(fixed, shape), np.broadcast_to(repeated, shape))

    def measured(dim: str, owners: list[str], fixed: Any = False) -> Variable:
        varies = np.isin(owners, varying_items(model))
        if not varies.any():
            return declare("state", dim, fixed=fixed)
        by = model.measurement.removeprefix("by_")
        later = np.arange(len(coords[by]))[:, None, None] > 0
        return declare(by, "state", dim, fixed=fixed, repeated=later & ~varies)

    variables = {"pi": declare(*group, "state", fixed=model.states == 1)}
    certain = ~model.allowed | (model.allowed.sum(axis=1, keepdims=True) == 1)
    if panel.n_waves > 1:
        variables["tau"] = declare(*group, *move, "from_state", "to_state", fixed=certain)
    if panel.items:
        owners = [item for item in panel.items for _ in item.levels]
        only_level = [len(item.levels) == 1 for item in owners]
        variables["delta"] = measured("response", [item.name for item in owners], only_level)
    if panel.continuous:
        variables["mu"] = variables["sigma"] = measured("measure", list(panel.continuous))
    if model.initial_covariates:
        variables["beta_initial"] = declare("state", "initial_covariate")
    if model.transition_covariates and model.transition_effects == "shared":
        variables["beta_transition"] = declare(*move, "to_state", "transition_covariate")
    elif model.transition_covariates:
        no_effect = (certain | np.eye(model.states, dtype=bool))[:, :, None]
        dims = (*move, "from_state", "to_state", "transition_covariate")
        variables["beta_transition"] = declare(*dims, fixed=no_effect)
    if model.stayers:
        variables["stayer_share"] = declare()
    if model.random_intercept:
        variables["loading"] = declare("item")
    return variables


def simplex_slices(model: LTA, name: str) -> tuple[slice, ...]:
    """The stretches of a variable's last axis that sum to 1."""
    if name == "delta":
        return model.panel.response_slices
    return (slice(0, model.states),) if name in ("pi", "tau") else ()


def sums_to_zero(model: LTA, name: str) -> bool:
    """Whether a variable sums to 0 over its states, which are its last axis but one."""
    return name.startswith("beta") and "from_state" not in model.variables[name].dims


def count_parameters(model: LTA) -> int:
    """The free entries, less one for each sum that is known."""
    count = 0
    for name, variable in model.variables.items():
        free = variable.free
        count += free.sum()
        count -= sum(free[..., part].any(axis=-1).sum() for part in simplex_slices(model, name))
        if sums_to_zero(model, name):
            count -= free.size // model.states
    return int(count)


def free_labels(model: LTA) -> list[str]:
    """A label such as ``tau[1, 2]`` for each column of `free_values`."""
    labels = []
    for name, variable in model.variables.items():
        for index in np.argwhere(variable.free):
            place = (model.coords[dim][i] for dim, i in zip(variable.dims, index, strict=True))
            labels.append(f"{name}[{', '.join(map(str, place))}]" if variable.dims else name)
    return labels


def complements(model: LTA) -> dict[str, str]:
    """The label of each free entry that is 1 less an earlier one, and that one's label."""
    labels, start = free_labels(model), 0
    found: dict[str, str] = {}
    for name, variable in model.variables.items():
        free = variable.free
        position = start + free.cumsum().reshape(free.shape) - 1
        for part in simplex_slices(model, name):
            in_pair = free[..., part] & (free[..., part].sum(axis=-1, keepdims=True) == 2)
            pairs = position[..., part][in_pair].reshape(-1, 2)
            found |= {labels[second]: labels[first] for first, second in pairs}
        start += int(free.sum())
    return found


def free_values(model: LTA, values: Values) -> np.ndarray:
    """The free entries of all variables side by side, (..., parameter)."""
    columns = [values[name][..., variable.free] for name, variable in model.variables.items()]
    return np.concatenate(columns, axis=-1)


def with_dims(model: LTA, values: Values, name: str, dims: tuple[str, ...]) -> np.ndarray:
    """A variable with an axis of length 1 for each of `dims` that it does not have."""
    own = model.variables[name].dims
    absent = [position - len(dims) for position, dim in enumerate(dims) if dim not in own]
    return np.expand_dims(values[name], tuple(absent))
