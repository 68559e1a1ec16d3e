"""Choosing among the permitted relabellings, and the conventional numbering of states."""

from functools import cache, partial
from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment

from ltabayes.spec.blocks.order import level_weights, mean_levels
from ltabayes.spec.model import LTA
from ltabayes.spec.symmetry import Symmetry, find_symmetry, relabel
from ltabayes.spec.variables import STATE_DIMS, Values, mean_draw, take_draws

MOST_LISTED = 5
"""Up to this many states, trying every order at once beats solving draw by draw."""


def cheapest_orders(cost: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The permitted relabelling of least cost for each draw, (draw, state).

    `cost` is (draw, new state, old state), and `patterns` is one slot's, from `Symmetry`.
    """
    found = [_assignments(cost, pattern) for pattern in patterns]
    if len(found) == 1:
        return found[0]
    draws, states = np.arange(len(cost)), np.arange(cost.shape[-1])
    totals = [cost[draws[:, None], states, order].sum(axis=1) for order in found]
    return np.array(found)[np.argmin(totals, axis=0), draws]


def _assignments(cost: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """`cheapest_orders` for one pattern."""
    states = range(len(pattern))
    if len(states) <= MOST_LISTED:
        orders, chosen = _all_orders(len(states))
        own = pattern[states, orders].all(axis=1)
        return orders[own][(cost.reshape(len(cost), -1) @ chosen[:, own]).argmin(axis=1)]
    permitted = np.where(pattern, cost, np.inf)
    wanted = permitted.argmin(axis=1)
    order = wanted.argsort(axis=1)  # right unless two states want one label
    for draw in np.flatnonzero((np.sort(wanted, axis=1) != states).any(axis=1)):
        order[draw] = linear_sum_assignment(permitted[draw])[1]
    return order


@cache
def _all_orders(states: int) -> tuple[np.ndarray, np.ndarray]:
    """(order, state), and which entries of a flattened cost matrix each takes, (entry, order)."""
    orders = np.array(list(permutations(range(states))))
    return orders, np.eye(states)[orders].reshape(len(orders), -1).T


def state_features(
    model: LTA, values: Values, by: str | None, measurement_only: bool = False
) -> np.ndarray:
    """What tells states apart, on comparable scales: (draw, slot, state, feature)."""
    features = []
    for block in model.blocks.emissions if measurement_only or by else model.blocks:
        for name, feature in block.features(values).items():
            if by is None:
                dims = model.variables[name].dims
                axis = 1 + next(axis for axis, dim in enumerate(dims) if dim in STATE_DIMS)
                feature = np.moveaxis(feature, axis, 1).reshape(len(feature), 1, model.states, -1)
            features.append(feature)
    return np.concatenate(features, axis=-1)


def follow(model: LTA, draws: Values, leader: Values) -> Values:
    """Relabel aligned draws (draw, ...) all alike, to match the states of some others."""
    return nearest_labels(model, draws, leader, alike=True)


def nearest_labels(model: LTA, draws: Values, leader: Values, alike: bool = False) -> Values:
    """Give each of some draws (draw, ...) the labels and signs that best match some others."""
    symmetry = find_symmetry(model)
    old, new = (state_features(model, x, symmetry.by) for x in (draws, leader))
    old = old.mean(axis=0, keepdims=True) if alike else old
    costs = -np.einsum("snf,dsof->sdno", new.mean(axis=0), old)  # distance², less a constant
    orders = list(map(cheapest_orders, costs, symmetry.patterns))
    matched = relabel(model, draws, np.stack(orders, axis=1), symmetry.by)
    for mixture in model.blocks.labelled:
        old, new = (mixture.likeness(x) for x in (matched, leader))
        cost = -new.mean(axis=0) @ (old.mean(axis=0, keepdims=True) if alike else old).mT
        matched = mixture.reordered(matched, cheapest_orders(cost, mixture.patterns))
    for name, variable in model.variables.items():
        if variable.mirrored:
            along = draws[name] @ leader[name].mean(axis=0)
            matched[name] = matched[name] * np.where(
                (along.mean() if alike else along[:, None]) < 0, -1, 1
            )
    return matched


def rising_order(key: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """The permitted relabelling that comes nearest to sorting by a key."""
    distance = (key.argsort(kind="stable").argsort() - np.arange(len(key))[:, None]) ** 2
    return np.asarray(cheapest_orders(distance[None], patterns)[0])


def conventional_order(model: LTA, symmetry: Symmetry, typical: Values) -> np.ndarray:
    """The permitted relabelling (slot, state) that numbers the states of `typical` as users expect.

    States run from low to high mean level or, if no item is ordered, from large to small. A wave
    or group with labels of its own takes those that match the first one's profiles best, unless the
    waves have other numbers of states.
    """
    if any(weights.any() for weights in level_weights(model.blocks.emissions).values()):
        keys = mean_levels(model.blocks.emissions, typical)
    else:
        sizes = partial(_sizes, model, symmetry.by)
        keys = -model.average(typical, sizes, model.blocks.initial)
    key = keys[0] if symmetry.by else keys.mean(axis=0)
    if model.states_by_wave and symmetry.by:
        keys = np.where(model.exists, keys, np.inf)
        return np.array(list(map(rising_order, keys, symmetry.patterns)))
    first = rising_order(key, symmetry.patterns[0])

    batch = take_draws(typical, None)
    profiles = state_features(model, batch, symmetry.by, measurement_only=True)[0]
    others = [
        cheapest_orders(((profiles[0, first, None] - profile) ** 2).sum(-1)[None], patterns)[0]
        for profile, patterns in zip(profiles[1:], symmetry.patterns[1:], strict=True)
    ]
    return np.array([first, *others])


def _sizes(model: LTA, by: str | None, values: Values) -> np.ndarray:
    """Each state's share of each wave, or with labels `by` group of each group: (slot, state)."""
    shares = [model.blocks.initial.pi.expand(values, "group", "state")]
    if moves := model.blocks.transition:
        tau = moves.tau.expand(values, "group", "move", "from_state", "to_state")
        for move in range(moves.n_moves):
            shares.append(np.einsum("ga,gab->gb", shares[-1], tau[:, move * moves.by_wave]))
    people = np.bincount(
        model.design.group, model.panel.represented[model.panel.owner], len(shares[0])
    )
    return np.asarray(np.sum(shares, axis=0) if by == "group" else people @ np.array(shares))


def number_states(model: LTA, symmetry: Symmetry, draws: Values) -> Values:
    """Give aligned draws (draw, ...) the conventional numbers, and mostly positive signs."""
    typical = mean_draw(draws)
    order = conventional_order(model, symmetry, typical)
    numbered = relabel(model, draws, order[None], symmetry.by)
    for mixture in model.blocks.labelled:
        size = mixture.likeness(take_draws(typical, None))[0, :, -1]
        numbered = mixture.reordered(numbered, rising_order(-size, mixture.patterns))
    for name, variable in model.variables.items():
        if variable.mirrored and typical[name].sum() < 0:
            numbered[name] = -numbered[name]
    return numbered
