"""Choosing among the permitted relabellings, and the conventional numbering of states."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from ltabayes.spec.model import LTA
from ltabayes.spec.order import mean_levels
from ltabayes.spec.symmetry import Symmetry, relabel
from ltabayes.spec.variables import MEASUREMENT_VARIABLES, STATE_DIMS, Values, with_dims


def cheapest_orders(cost: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The permitted relabelling of least cost for each draw, (draw, state).

    `cost` is (draw, new state, old state), and `patterns` is one slot's, from `Symmetry`.
    """
    states = np.arange(cost.shape[-1])
    best, least = np.empty(cost.shape[:2], dtype=np.intp), np.full(len(cost), np.inf)
    for pattern in patterns:
        permitted = np.where(pattern, cost, np.inf)
        order = permitted.argmin(axis=1).argsort(axis=1)  # right unless two states want one label
        for draw in np.flatnonzero((np.sort(permitted.argmin(axis=1), axis=1) != states).any(1)):
            order[draw] = linear_sum_assignment(permitted[draw])[1]
        total = np.take_along_axis(permitted, order[:, :, None], axis=2).sum(axis=(1, 2))
        best[total < least], least = order[total < least], np.minimum(total, least)
    return best


def state_features(
    model: LTA, values: Values, by: str | None, measurement_only: bool = False
) -> np.ndarray:
    """What tells states apart, on comparable scales: (draw, slot, state, feature)."""
    scales = np.array([sd for _, sd in model.design.scaling["measure"].values()])
    scaled: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "delta": np.sqrt,
        "mu": lambda mu: (
            (mu - model.prior["mu"].mean.reshape(-1, len(scales)).mean(0)) / scales / 2
        ),
        "sigma": lambda sigma: np.log(sigma / scales) / 2,
        "pi": lambda pi: np.sqrt(pi) / 2,
        "tau": lambda tau: np.sqrt(tau.diagonal(axis1=-2, axis2=-1)) / 2,
    }
    features = []
    for name, scale in scaled.items():
        if name in values and (name in MEASUREMENT_VARIABLES or not (measurement_only or by)):
            dims = model.variables[name].dims
            axis = 1 + next(axis for axis, dim in enumerate(dims) if dim in STATE_DIMS)
            feature = scale(values[name])
            if by is None:
                feature = np.moveaxis(feature, axis, 1).reshape(len(feature), 1, model.states, -1)
            features.append(feature)
    return np.concatenate(features, axis=-1)


def conventional_order(model: LTA, symmetry: Symmetry, typical: Values) -> np.ndarray:
    """The permitted relabelling (slot, state) that numbers the states of `typical` as users expect.

    States run from low to high mean level or, if no item is ordered, from large to small. A wave
    or group with labels of its own takes those that match the first one's profiles best.
    """
    items = model.panel.items
    if model.panel.continuous or any(item.ordered for item in items):
        levels = mean_levels(model, typical)
        key = levels[0] if symmetry.by else levels.mean(axis=0)
    else:
        key = -_sizes(model, typical, symmetry.by)
    distance = (key.argsort(kind="stable").argsort() - np.arange(model.states)[:, None]) ** 2
    first = cheapest_orders(distance[None], symmetry.patterns[0])[0]

    batch = {name: array[None] for name, array in typical.items()}
    profiles = state_features(model, batch, symmetry.by, measurement_only=True)[0]
    others = [
        cheapest_orders(((profiles[0, first, None] - profile) ** 2).sum(-1)[None], patterns)[0]
        for profile, patterns in zip(profiles[1:], symmetry.patterns[1:], strict=True)
    ]
    return np.array([first, *others])


def _sizes(model: LTA, values: Values, by: str | None) -> np.ndarray:
    """Each state's share of all person-waves, or of the first slot's."""
    share = with_dims(model, values, "pi", ("group", "state"))
    total = share.copy()
    for move in range(0 if by == "wave" else model.panel.n_waves - 1):
        tau = with_dims(model, values, "tau", ("group", "move", "from_state", "to_state"))
        share = np.einsum("ga,gab->gb", share, tau[:, move % tau.shape[1]])
        total += share
    people = np.bincount(model.design.group, model.panel.frequency, minlength=len(total))
    return total[0] if by else people @ total


def number_states(model: LTA, symmetry: Symmetry, draws: Values) -> Values:
    """Give aligned draws (draw, ...) the conventional numbers, and mostly positive loadings."""
    typical = {name: array.mean(axis=0) for name, array in draws.items()}
    order = conventional_order(model, symmetry, typical)
    numbered = relabel(model, draws, order[None], symmetry.by)
    if symmetry.mirror and typical["loading"].sum() < 0:
        numbered["loading"] = -numbered["loading"]
    return numbered
