"""What another sampler's draws hold beyond the model's own variables."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.comparisons.plain_draws import holds_states, unnamed
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import KINDS
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import STATE_DIMS, Coords, Values

SAMPLE_DIMS = ("chain", "draw")
KEPT_GROUPS = ("posterior", "observed_data", "log_likelihood", "posterior_predictive")
OURS = (*KINDS, "history")
"""The names under which the groups other than the posterior hold the panel."""


def beyond_the_model(
    model: LTA, source: xr.DataTree, theirs: Mapping[str, str], dims: Sequence[str], raw: Values
) -> tuple[dict[str, xr.Dataset], Values, dict[str, Any]]:
    """Added variables by group, the sampler's statistics, and its time if it is known.

    `theirs` is what `source` calls the model's variables, and `raw` their values.
    """
    groups = {name: node.to_dataset() for name, node in source.children.items()}
    posterior = groups.setdefault("posterior", source.to_dataset())
    for dim in set(dims) - set(posterior.dims):
        raise InputError(
            f"There is no dimension {dim!r}. {nearest_hint(dim, map(str, posterior.dims))}"
        )
    state_dims = {*STATE_DIMS, *dims}
    for name, variable in model.variables.items():
        own = [d for d in getattr(posterior.get(theirs[name]), "dims", ()) if d not in SAMPLE_DIMS]
        if not set(variable.dims) <= set(own):
            state_dims |= {a for a, b in zip(own, variable.dims, strict=False) if b in STATE_DIMS}
    added = {}
    for group in filter(groups.get, KEPT_GROUPS):
        known = [*theirs, *theirs.values()] if group == "posterior" else OURS
        data = _numbered_like(groups[group].drop_vars(known, errors="ignore"), posterior)
        if arrays := {n: _on_our_states(model, a, state_dims) for n, a in data.data_vars.items()}:
            added[group] = xr.Dataset(arrays)
    stats = {
        str(name): array.transpose(*SAMPLE_DIMS).to_numpy()
        for name, array in groups.get("sample_stats", xr.Dataset()).data_vars.items()
        if dict(array.sizes) == dict(zip(SAMPLE_DIMS, model.draw_axes(raw), strict=True))
    }
    seconds = source.attrs.get("seconds", posterior.attrs.get("sampling_time"))
    return added, stats, {"seconds": float(seconds)} if seconds else {}


def further_arrays(arrays: Mapping[str, Any], draws: tuple[int, ...]) -> xr.DataTree:
    """Those of a sampler's plain arrays that go with its draws."""
    posterior = unnamed({name: own for name, own in arrays.items() if np.shape(own)[:2] == draws})
    return xr.DataTree.from_dict({"posterior": posterior})


def without_paths(posterior: xr.Dataset, states: int) -> xr.Dataset:
    """A fit's states are renumbered, which would leave values that are states out of date."""
    numbers = (name for name, own in posterior.items() if own.dtype.kind in "fiu" and own.size)
    if paths := [name for name in numbers if holds_states(posterior[name], states)]:
        warnings.warn(
            f"The values of {paths} may be states under the sampler's own labels, so the fit "
            "leaves them out. classify gives each person's states.",
            stacklevel=3,
        )
    return posterior.drop_vars(paths)


def in_order(array: xr.DataArray, coords: Coords) -> xr.DataArray:
    """An array with its entries in our order, along each dimension whose labels are ours."""
    for dim in set(coords) & set(array.indexes):
        theirs = array.indexes[dim].tolist()
        if len(theirs) == len(coords[dim]) and set(theirs) == set(coords[dim]):
            array = array.sel({dim: coords[dim]})
    return array


def _numbered_like(data: xr.Dataset, posterior: xr.Dataset) -> xr.Dataset:
    """A fit counts its chains and draws from 0."""
    dims = [dim for dim in SAMPLE_DIMS if dim in data.dims]
    at = {dim: posterior.get_index(dim).get_indexer(data.get_index(dim)) for dim in dims}
    return data.assign_coords(at)


def _on_our_states(model: LTA, array: xr.DataArray, state_dims: set[Any]) -> xr.DataArray:
    """An added variable, with its state axes named and labelled as a fit's are."""
    own = [dim for dim in array.dims if dim in state_dims]
    if len(own) > 2 or any(array.sizes[dim] != model.states for dim in own):
        raise InputError(
            f"{array.name} has the dimensions {dict(array.sizes)}, and at most two of them can run "
            f"over the {model.states} states."
        )
    array = in_order(array, {dim: model.coords[dim] for dim in STATE_DIMS})
    names = own if set(own) <= set(STATE_DIMS) else STATE_DIMS[len(own) - 1 : 2 * len(own) - 1]
    array = array.drop_vars(own, errors="ignore").rename(dict(zip(own, names, strict=True)))
    return array.assign_coords(dict.fromkeys(names, model.coords["state"]))


def beside(ours: xr.Dataset, added: xr.Dataset) -> xr.Dataset:
    """Both groups' variables. A dimension that means something else in ours gets another name."""
    shared = set(ours.dims) & set(added.dims)
    bare = [d for d in shared if d not in added.indexes and added.sizes[d] == ours.sizes[d]]
    added = added.assign_coords({dim: ours.get_index(dim) for dim in bare})
    clashing = [dim for dim in shared if not ours.get_index(dim).equals(added.get_index(dim))]
    return ours.assign(added.rename({dim: f"{dim}_added" for dim in clashing}).data_vars)
