"""Reading draws that come with no model: their arrays, and which dimensions run over the states."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import xarray as xr

from ltabayes.data.errors import InputError, nearest_hint

type Draws = xr.DataTree | Mapping[str, Any]


def unnamed(arrays: Mapping[str, Any]) -> xr.Dataset:
    """Arrays (chain, draw, ...), whose other axes get the names that ArviZ and PyMC make up."""
    return xr.Dataset(
        {
            name: (("chain", "draw", *_made_up(name, np.ndim(own))), np.asarray(own))
            for name, own in arrays.items()
        }
    )


def _made_up(name: object, ndim: int) -> list[str]:
    return [f"{name}_dim_{axis}" for axis in range(ndim - 2)]


def as_inference_data(draws: Draws, name: str) -> xr.DataTree:
    """Arrays by name become a posterior, and InferenceData stays as it is."""
    if isinstance(draws, xr.DataTree):
        return draws
    if isinstance(draws, xr.Dataset):
        return xr.DataTree.from_dict({"posterior": draws})
    if not isinstance(draws, Mapping) or not draws:
        raise InputError(f"{name} must be InferenceData, or arrays (chain, draw, ...) by name.")
    shapes = {variable: np.shape(own) for variable, own in draws.items()}
    if len({shape[:2] for shape in shapes.values()}) > 1 or min(map(len, shapes.values())) < 2:
        raise InputError(
            f"The arrays in {name} must begin with the same two axes, (chain, draw), but their "
            f"shapes are {shapes}. A single chain needs its axis too: array[None]."
        )
    return xr.DataTree.from_dict({"posterior": unnamed(draws)})


def posterior_of(idata: xr.DataTree, name: str) -> xr.Dataset:
    """The posterior, with the chains and draws first, or an error."""
    if "posterior" not in idata.children:
        raise InputError(f"{name} has no posterior group.")
    posterior = idata["posterior"].to_dataset()
    for variable, array in posterior.data_vars.items():
        if not {"chain", "draw"} <= set(array.dims) or not array.size:
            raise InputError(f"{variable} in {name} needs draws along chain and draw.")
        if len(set(array.dims)) < array.ndim:
            raise InputError(f"{variable} in {name} has a dimension twice. Give each axis a name.")
        if array.dtype.kind not in "fiub" or not np.isfinite(array).all():
            raise InputError(f"{variable} in {name} holds NaN, infinity or other than numbers.")
    return posterior.transpose("chain", "draw", ...)


def with_implied(posteriors: Sequence[xr.Dataset], dims: Sequence[str]) -> list[str]:
    """`dims`, and each axis without a name of its own that stands where another run has one."""
    implied = [
        ours
        for named, other in permutations(posteriors, 2)
        for name, array in other.data_vars.items()
        if name in named and named[name].ndim == array.ndim
        for theirs, ours in zip(named[name].dims[2:], _made_up(name, array.ndim), strict=True)
        if theirs in dims and ours in array.dims
    ]
    return list(dict.fromkeys([*dims, *implied]))


def count_states(posteriors: Mapping[str, xr.Dataset], dims: Sequence[str]) -> int:
    """The length that all the state dimensions share."""
    sizes = [(d, n) for own in posteriors.values() for d, n in own.sizes.items()]
    known = [str(dim) for dim in dict(sizes) if dim not in ("chain", "draw")]
    for dim in dims:
        if dim not in known:
            raise InputError(f"There is no dimension {dim!r} of states. {nearest_hint(dim, known)}")
    lengths = {f"{dim} has {size}": size for dim, size in sizes if dim in dims}
    if len(set(lengths.values())) > 1:
        raise InputError(f"State dimensions must be equally long, but {' and '.join(lengths)}.")
    return max(lengths.values(), default=1)


def holds_states(array: xr.DataArray, states: int) -> bool:
    """Whether a variable's values are whole numbers that could be the labels of the states."""
    low, high = array.min(), array.max()
    return bool(low in (0, 1) and high == low + states - 1 > low and (array % 1 == 0).all())
