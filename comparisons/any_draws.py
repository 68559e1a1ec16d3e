"""Draws of any mixture or hidden Markov model, of which only the state dimensions are known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from ltabayes.comparisons import alignment
from ltabayes.comparisons.inference_data import model_of, pooled, values_of
from ltabayes.comparisons.plain_draws import (
    Draws,
    as_inference_data,
    count_states,
    holds_states,
    posterior_of,
)
from ltabayes.data.errors import InputError
from ltabayes.data.values import listed
from ltabayes.spec.labels import follow
from ltabayes.spec.variables import Values

MOST_FEATURES = 200
"""Of one variable. A larger one, such as a value for each person, lends an even selection."""
OUTLYING = 0.01
"""So much of either tail is pulled in, lest one far draw of a vague variable decide the labels."""
TIGHTER, NO_LOOSER = 0.5, 1.1
"""An axis runs over the states if taking it so halves some variable's variance, and spoils none."""


class Entry(NamedTuple):
    """One variable's draws (chain, draw, ...), and which of its axes run over the states."""

    draws: np.ndarray
    axes: tuple[int, ...]


def align(
    idata: Draws,
    state_dims: str | Sequence[str] | None = None,
    *,
    paths: str | Sequence[str] | None = None,
) -> xr.DataTree:
    """A copy of some InferenceData with all its draws under one labelling of the states.

    Each draw is matched to the others on every variable that has a state dimension, so states whose
    profiles cross are told apart too. That is right if the priors treat the states alike. Chains in
    different modes stay different, and still fail R-hat.

    Parameters
    ----------
    idata : InferenceData, or arrays (chain, draw, ...) by name
        From any sampler. Every group that goes with the posterior's draws is relabelled. The axes
        of a plain array ``tau`` are called ``tau_dim_0``, ``tau_dim_1`` and so on.
    state_dims : list of str
        The dimensions that run over the states, such as ``["state", "from_state", "to_state"]``.
        A fit of an `LTA` needs none.
    paths : list of str, optional
        Variables whose values are states, counted from 0 or from 1.

    Examples
    --------
    >>> aligned = align(pm.sample(), state_dims=["state", "next_state"])
    """
    idata = as_inference_data(idata, "idata")
    if state_dims is None:
        if "ltabayes_format" not in idata.attrs:
            raise InputError("Say which dimensions run over the states, with state_dims=[...].")
        model = model_of(idata)
        before = values_of(idata, model)
        after = alignment.align(model, before)
        if model.state_names:
            flat = follow(model, pooled(after), pooled(before))
            after = {name: flat[name].reshape(array.shape) for name, array in after.items()}
        return alignment.with_labels_of(idata, model, before, after)
    posterior, dims = posterior_of(idata, "idata"), listed(state_dims)
    states = count_states({"idata": posterior}, dims)
    if paths is None and (suspects := [n for n in posterior if holds_states(posterior[n], states)]):
        raise InputError(
            f"The values of {suspects} may be states. If so, name them with paths=[...], so that "
            "they are relabelled too; if not, say paths=[]."
        )
    for name in listed(paths):
        if name not in posterior or not holds_states(posterior[name], states):
            raise InputError(f"paths names {name!r}, which is no variable of {states} states.")
    (order,) = orders([posterior], dims)
    return relabelled(idata, order, dims, listed(paths))


def entries_of(data: xr.Dataset, dims: Sequence[str]) -> dict[str, Entry]:
    """Each variable of a group."""
    return {
        str(name): Entry(array.values, tuple(a for a, dim in enumerate(array.dims) if dim in dims))
        for name, array in data.data_vars.items()
    }


def orders(posteriors: Sequence[xr.Dataset], dims: Sequence[str]) -> list[np.ndarray]:
    """Each run's relabellings (chain, draw, state). The first keeps what labels it can."""
    runs = [entries_of(own, dims) for own in posteriors]
    found = _orders(runs)
    for name, more in _spare_axes(runs[0], found[0].shape[-1]):
        wider = [run | {name: Entry(run[name].draws, run[name].axes + more)} for run in runs]
        before, after = _variances(runs, found), _variances(wider, _orders(wider))
        if (after < TIGHTER * before).any() and (after <= NO_LOOSER * before).all():
            raise InputError(
                f"The labels of {name} switch with the states' along "
                f"{[posteriors[0][name].dims[axis] for axis in more]} as well. Add that to "
                "state_dims."
            )
    return found


def _spare_axes(run: Mapping[str, Entry], states: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Each variable's further axes that are as long as the states are many: all, then each."""
    for name, (draws, axes) in run.items():
        spare = tuple(a for a in range(2, draws.ndim) if a not in axes and draws.shape[a] == states)
        if spare and states > 1:
            yield from ((name, more) for more in dict.fromkeys([spare, *zip(spare)]))


def _variances(runs: Sequence[Mapping[str, Entry]], found: list[np.ndarray]) -> np.ndarray:
    """Each variable's total variance over all runs, under these relabellings."""
    flat = [
        [permuted(own, order).reshape(order[..., 0].size, -1) for own in run.values()]
        for run, order in zip(runs, found, strict=True)
    ]
    return np.array([np.vstack(draws).var(axis=0).sum() for draws in zip(*flat, strict=True)])


def _orders(runs: Sequence[Mapping[str, Entry]]) -> list[np.ndarray]:
    shapes = [next(iter(run.values())).draws.shape[:2] for run in runs]
    names = [name for name, entry in runs[0].items() if entry.axes]
    if not names:
        return [np.zeros((*shape, 1), int) for shape in shapes]
    features = np.dstack([_features([run[name] for run in runs]) for name in names])
    features = features.clip(*np.quantile(features, [OUTLYING, 1 - OUTLYING], axis=(0, 1)))
    # Sorting a draw's states shows how noisy a feature is, whatever its labels.
    ranked = np.sort(features, axis=1)
    noise = np.sqrt(ranked.var(axis=0).mean(axis=0)) + 1e-9 * np.ptp(ranked, axis=(0, 1))
    features = (features - features.mean(axis=(0, 1))) / np.maximum(noise, 1e-100)
    ends = np.cumsum([a * b for a, b in shapes])[:-1]
    if alignment.are_far_apart(each := np.split(features, ends)):
        return _in_step([_orders([run])[0] for run in runs], each)
    sharpest = features[..., features.var(axis=(0, 1)).argmax()]
    order = alignment.match(features, sharpest, np.ones((1, *[features.shape[1]] * 2), bool))
    parts = np.split(order, ends)
    kept = np.array([np.bincount(own, minlength=order.shape[1]) for own in parts[0].T])
    numbering = np.argsort(linear_sum_assignment(-kept)[1])
    return [own[:, numbering].reshape(*shape, -1) for own, shape in zip(parts, shapes, strict=True)]


def _in_step(found: list[np.ndarray], features: list[np.ndarray]) -> list[np.ndarray]:
    """Runs' own relabellings, each renumbered as a whole to match the first."""
    means = [
        np.take_along_axis(own, order.reshape(len(own), -1, 1), axis=1).mean(axis=0)
        for order, own in zip(found, features, strict=True)
    ]
    numberings = (linear_sum_assignment(-means[0] @ mean.T)[1] for mean in means)
    return [order[..., numbering] for order, numbering in zip(found, numberings, strict=True)]


def _features(entries: list[Entry]) -> np.ndarray:
    """A variable's draws in all runs, (draw, state, feature). A matrix gives its diagonal."""
    parts = []
    for draws, axes in entries:
        own = [0 if axis in axes else 1 + axis for axis in range(draws.ndim)]
        diagonal = np.einsum(draws, own, [1, 2, 0, *(axis for axis in own[2:] if axis)])
        flat = diagonal.reshape(-1, diagonal.shape[2], np.prod(diagonal.shape[3:], dtype=int))
        parts.append(flat[..., :: -(-flat.shape[2] // MOST_FEATURES)].astype(float))
    features = np.vstack(parts)
    if features.min() >= 0 and features.max() <= 1:
        return np.sqrt(features)
    return np.log(features) if features.min() > 0 else features


def permuted(entry: Entry, order: np.ndarray) -> np.ndarray:
    """A variable's draws under relabellings (chain, draw, state)."""
    draws = entry.draws
    for axis in entry.axes:
        others = [other for other in range(2, draws.ndim) if other != axis]
        draws = np.take_along_axis(draws, np.expand_dims(order, tuple(others)), axis)
    return draws


def relabelled(
    idata: xr.DataTree, order: np.ndarray, dims: Sequence[str], paths: Sequence[str] = ()
) -> xr.DataTree:
    """A copy in which every group of draws follows the posterior's relabellings."""
    changed = idata.copy()
    for group, data in alignment.groups_of_draws(idata).items():
        arrays: Values = {}
        for name, entry in entries_of(data, dims).items():
            if data[name].dims[:2] == ("chain", "draw"):
                own = order[np.ix_(*alignment.positions_of(data[name], idata))]
                arrays[name] = draws = permuted(entry, own)
                if name in paths:
                    old = (draws - draws.min()).astype(int).reshape(*own.shape[:2], -1)
                    new = np.take_along_axis(own.argsort(), old, axis=2).reshape(draws.shape)
                    arrays[name] = (new + draws.min()).astype(draws.dtype)
        changed[group] = data.assign({n: data[n].copy(data=array) for n, array in arrays.items()})
    return changed
