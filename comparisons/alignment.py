"""Undo label switching, within chains and between them.

Sorting states by one number fails when their profiles cross. So each draw is matched to a
reference by an assignment over everything that tells states apart, the reference becomes the
mean of the matched draws, and the two steps repeat (Stephens 2000). Only relabellings that leave
the posterior unchanged are used, so chains in truly different modes still fail R-hat.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from ltabayes.comparisons.inference_data import pooled
from ltabayes.spec.blocks.order import mean_levels
from ltabayes.spec.labels import cheapest_orders, number_states, state_features
from ltabayes.spec.model import LTA
from ltabayes.spec.symmetry import find_symmetry, relabel, relabel_axes
from ltabayes.spec.variables import STATE_DIMS, Values

MOST_DRAWS, MOST_ROUNDS, SETTLED = 3_000, 50, 0.001
"""The reference is learnt from so many draws, until no more than this share of them change."""
FEW_DRAWS, SAME, CLEARLY_TIGHTER = 300, 0.9, 0.4
"""The second start runs on so many draws. Unless it matches this share of them as the first did, it
goes on with all, and wins if it gains so much in a draw's normal log density."""
FAR_APART = 1.0
"""In posterior standard deviations: a gap between two runs that no Monte Carlo error explains."""
OTHER_DRAWS = ("prior", "warmup", "sample_stats_prior")


def align(model: LTA, values: Values) -> Values:
    """Put draws under one labelling, and number the states. The leading axes are kept."""
    shapes = {name: variable.shape for name, variable in model.variables.items()}
    draws = {name: values[name].reshape(-1, *shape) for name, shape in shapes.items()}
    symmetry = find_symmetry(model)
    features = state_features(model, draws, symmetry.by)
    levels = mean_levels(model.blocks.emissions, draws)
    orders = [
        match(features[:, slot], levels[:, slot], patterns)
        for slot, patterns in enumerate(symmetry.patterns)
    ]
    draws = relabel(model, draws, np.stack(orders, axis=1), symmetry.by)
    for mixture in model.blocks.labelled:
        features = mixture.likeness(draws)
        draws = mixture.reordered(draws, match(features, features[..., -1], mixture.patterns))
    for name in (name for name, variable in model.variables.items() if variable.mirrored):
        signed = draws[name]
        axis = np.linalg.eigh(signed.T @ signed)[1][:, -1]  # the same for either sign
        draws[name] = np.where((signed @ axis)[:, None] < 0, -signed, signed)
    draws = number_states(model, symmetry, draws)
    return {name: draws[name].reshape(values[name].shape) for name in shapes}


def are_far_apart(runs: Sequence[np.ndarray]) -> bool:
    """Whether runs' features (draw, ..., state, feature) differ plainly, whatever their labels.

    Such runs are aligned each by itself. Together, a wrong one would scramble a right one's labels.
    """
    ranked = [np.sort(features, axis=-2) for features in runs]
    gaps, spread = np.ptp([r.mean(0) for r in ranked], 0), np.max([r.std(0) for r in ranked], 0)
    return bool((gaps > FAR_APART * spread + 1e-9).any())


def with_labels_of(fit: xr.DataTree, model: LTA, before: Values, after: Values) -> xr.DataTree:
    """A copy of a fit whose draws go from `before` to `after`, and all else with states follows."""
    symmetry, (chains, draws) = find_symmetry(model), model.draw_axes(before)
    old, new = (state_features(model, pooled(own), symmetry.by) for own in (before, after))
    orders = map(cheapest_orders, -np.einsum("dsnf,dsof->sdno", new, old), symmetry.patterns)
    order = np.stack(list(orders), axis=1).reshape(chains, draws, -1, model.states)
    changed = fit.copy()
    for group, data in groups_of_draws(fit).items():
        for name, array in data.data_vars.items():
            if group == "posterior" and name in after:
                data[name] = ("chain", "draw", *model.variables[str(name)].dims), after[str(name)]
            elif {"chain", "draw"} <= set(array.dims) and set(STATE_DIMS) & set(array.dims):
                own = order[np.ix_(*positions_of(array, fit))]
                dims = tuple(map(str, array.dims[2:]))
                data[name] = array.copy(
                    data=relabel_axes(model, array.data, dims, own, symmetry.by)
                )
        changed[group] = data.assign_coords(
            {d: model.coords[d] for d in STATE_DIMS if d in data.dims}
        )
    return changed


def groups_of_draws(idata: xr.DataTree) -> dict[str, xr.Dataset]:
    """The groups that go with the posterior's draws, or with some of them."""
    return {
        group: node.to_dataset().transpose("chain", "draw", ...)
        for group, node in idata.children.items()
        if {"chain", "draw"} <= set(node.dims) and not group.startswith(OTHER_DRAWS)
    }


def positions_of(array: xr.DataArray, idata: xr.DataTree) -> list[np.ndarray]:
    """Where an array's chains, and its draws, lie among the posterior's."""
    posterior = idata["posterior"].to_dataset()
    return [posterior.get_index(dim).get_indexer(array.get_index(dim)) for dim in ("chain", "draw")]


def match(features: np.ndarray, key: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Each draw's relabelling (draw, state), from its features (draw, state, feature).

    Where states overlap, the steps can settle in several places. So that every run finds the same
    one, they start from the draws sorted by a `key` (draw, state). A start from a single draw is
    tried as well, in case the key does not tell the states apart.
    """
    some, key = (own[:: -(-len(features) // MOST_DRAWS)] for own in (features, key))
    distance = (key.argsort().argsort()[:, None] - np.arange(key.shape[1])[:, None]) ** 2
    by_key = some[np.arange(len(some))[:, None], cheapest_orders(distance, patterns)]
    best, few = _settle(some, by_key.mean(axis=0), patterns), some[:: -(-len(some) // FEW_DRAWS)]
    other = _settle(few, some[-1], patterns)
    ours, theirs = (_nearest(few, *own, patterns) for own in (best, other))
    between = np.take_along_axis(ours.argsort(), theirs, axis=1)
    if np.unique(between, axis=0, return_counts=True)[1].max() < SAME * len(few):
        other = _settle(some, other[0], patterns)
        best = other if np.log(other[1] / best[1]).sum() / 2 > CLEARLY_TIGHTER else best
    return _nearest(features, *best, patterns)


def _settle(
    features: np.ndarray, mean: np.ndarray, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states' mean features and their precisions, once matching no longer changes them."""
    weight, order = np.ones_like(mean), np.zeros(features.shape[:2], dtype=np.intp)
    for done in range(MOST_ROUNDS):
        previous, order = order, _nearest(features, mean, weight, patterns)
        if done > 2 and (previous != order).any(axis=1).mean() <= SETTLED:
            break
        matched = features[np.arange(len(features))[:, None], order]
        # With precisions, a vague and nearly empty state cannot claim a sharp one's draws.
        mean, weight = matched.mean(axis=0), 1 / (matched.var(axis=0) + 1e-6)
    return mean, weight


def _nearest(
    features: np.ndarray, mean: np.ndarray, weight: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    flat = features.reshape(-1, features.shape[2])
    cost = flat**2 @ weight.T - flat @ (2 * weight * mean).T + (weight * mean**2).sum(axis=1)
    return cheapest_orders(cost.reshape(-1, len(mean), len(mean)).mT, patterns)
