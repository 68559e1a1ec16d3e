"""`from_draws`: another sampler's draws as a fit."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from ltabayes.comparisons.alignment import align, with_labels_of
from ltabayes.comparisons.convergence import ConvergenceWarning, judge, judge_mixing
from ltabayes.comparisons.design_effects import corrected, uncorrected
from ltabayes.comparisons.diagnostics import LEAST_ESS, diagnose
from ltabayes.comparisons.extensions import (
    beside,
    beyond_the_model,
    further_arrays,
    in_order,
    without_paths,
)
from ltabayes.comparisons.inference_data import build_fit
from ltabayes.comparisons.netcdf import read_netcdf
from ltabayes.comparisons.stan_csv import read_stan_csv
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.values import listed
from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.gibbs.exploration import explore
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.values import as_numbers, check_values
from ltabayes.spec.variables import Values

type File = str | os.PathLike[str]
type Source = xr.DataTree | xr.Dataset | Mapping[str, Any] | File | Sequence[File]

USUAL_NAMES = {"pi": "initial"}
"""Stan has a function called `pi`, so its programs tend to call the variable something else."""


def from_draws(
    model: LTA,
    draws: Source | None = None,
    /,
    *,
    names: Mapping[str, str] | None = None,
    state_dims: str | Sequence[str] = (),
    extended: bool | None = None,
    **variables: Any,
) -> xr.DataTree:
    """Make a fit of another sampler's draws, aligned and checked like those of `sample`.

    Draws do not say what data and priors they came from: those of `model` are assumed.
    Whatever variables they add to the model's are kept, and relabelled along their state axes,
    but for those whose values may be states.

    Parameters
    ----------
    model : LTA
    draws : InferenceData, a mapping of arrays, or a path or list of paths, optional
        Files are netCDF, or CmdStan's or RStan's CSV with one chain each.
    names : mapping, optional
        What `draws` calls the model's variables, as in ``{"tau": "transition"}``. Where there is
        no `pi`, `initial` is taken for it.
    state_dims : list of str
        Dimensions of added variables that run over the states, besides those that the model's own
        variables have.
    extended : bool, optional
        Whether the draws come from an extension of the model, and so are not to be judged by its
        modes. By default they do if they have added variables, observed or not.
    **variables : arrays (chain, draw, ...)
        In place of `draws`, or to supply what it lacks. `delta` is (..., state, response) or
        (..., state, item, level).

    Returns
    -------
    xarray.DataTree
        A fit with a status. Chains that have not converged, or that miss a rival mode, raise a
        `ConvergenceWarning`.

    Examples
    --------
    >>> fit = from_draws(model, ["chain_1.csv", "chain_2.csv"], names={"tau": "transition"})
    """
    check_model("from_draws", model)
    source = _open(draws) if draws is not None else None
    source = uncorrected(source) if isinstance(source, xr.DataTree) else source
    raw, theirs = gather(model, source, names, variables)
    added, stats, attrs = dict[str, xr.Dataset](), dict[str, np.ndarray](), dict[str, Any]()
    if source is not None:
        if not isinstance(source, xr.DataTree):
            source = further_arrays(source, model.draw_axes(raw))
        added, stats, attrs = beyond_the_model(model, source, theirs, listed(state_dims), raw)
    extra = [str(n) for group in ("posterior", "observed_data") for n in added.get(group, ())]
    if extra if extended is None else extended:
        attrs["extended"] = ", ".join(extra) or "yes"
    if "posterior" in added:
        added["posterior"] = without_paths(added["posterior"], model.states)
    with threadpool_limits(1, user_api="blas"):
        values = align(model, raw)
        stats["total_log_likelihood"] = total_log_likelihood(model, values)
        if not np.isfinite(stats["total_log_likelihood"]).all():
            raise InputError(
                "Under some of these draws the panel's answers are impossible, so they do not come "
                "from its posterior. Check the data, and the order of the items and levels."
            )
        found = diagnose(model.variables, values)
        if "extended" in attrs:
            attrs |= judge_mixing(stats, found, LEAST_ESS)
        else:
            attrs |= judge(
                explore(model, np.random.default_rng(0)), values, stats, found, LEAST_ESS
            )
    if attrs["warning"]:
        warnings.warn(f"outside draws: {attrs['warning']}", ConvergenceWarning, stacklevel=2)
    attrs |= {"engine": "outside", "iterations": values["pi"].shape[1]}
    fit = build_fit(model, raw, stats, attrs)
    for group, data in added.items():
        fit[group] = beside(fit.children.get(group, xr.DataTree()).to_dataset(), data)
    return corrected(with_labels_of(fit, model, raw, values))


def gather(
    model: LTA, draws: Source | None, names: Mapping[str, str] | None, variables: Mapping[str, Any]
) -> tuple[Values, dict[str, str]]:
    """The model's variables (chain, draw, ...), checked, and what the draws call each."""
    for name in names or {}:
        if name not in model.variables:
            raise InputError(
                f"names goes from the model's variables to yours, as in {{'pi': 'initial'}}, and "
                f"the model has no {name!r}. {nearest_hint(name, model.variables)}"
            )
    posterior: Any = {} if draws is None else _open(draws)
    if isinstance(posterior, xr.DataTree):
        posterior = posterior.children.get("posterior", posterior).data_vars
    given, called = dict(variables), {}
    for name in model.variables:
        usual = name if name in posterior else USUAL_NAMES.get(name, name)
        theirs = called[name] = (names or {}).get(name, usual)
        if theirs in variables:
            given[name] = given.pop(theirs)
        elif theirs in posterior:
            given.setdefault(name, posterior[theirs])
        elif name not in given and (draws is not None or variables.keys() - model.variables.keys()):
            raise InputError(
                f"The draws have no {(names or {}).get(name, name)!r}. Say what they call {name} "
                f"with names={{{name!r}: ...}}. {nearest_hint(name, [*posterior, *variables])}"
            )
    if getattr(given.get("pi"), "size", 1) == 0:
        raise InputError("There are no draws.")
    values = check_values(model, {n: _as_array(model, n, a) for n, a in given.items()}, leading=2)
    return values, called


def _open(draws: Source) -> xr.DataTree | Mapping[Any, Any]:
    """InferenceData, or plain arrays by name."""
    if isinstance(draws, xr.Dataset):
        draws = xr.DataTree.from_dict({"posterior": draws})
    if isinstance(draws, xr.DataTree) and "posterior" not in draws.children and not draws.data_vars:
        raise InputError("This InferenceData has no posterior group.")
    if isinstance(draws, Mapping):
        return draws
    files = [draws] if isinstance(draws, str | os.PathLike) else draws
    if not isinstance(files, Sequence) or not all(isinstance(f, str | os.PathLike) for f in files):
        raise InputError(
            f"Draws are InferenceData, paths, or arrays by name (pi=..., tau=..., delta=...), not "
            f"a {type(draws).__name__}."
        )
    paths = [Path(file).expanduser() for file in files]
    if len({path.resolve() for path in paths}) < max(len(paths), 1):
        raise InputError("Name at least one file of draws, and each file only once.")
    if all(path.suffix.lower() == ".csv" for path in paths):
        return _open(read_stan_csv(paths))
    if len(paths) > 1:
        raise InputError("Give either one netCDF file, or CmdStan CSV files with a chain each.")
    return _open(read_netcdf(paths[0]))


def _as_array(model: LTA, name: str, given: Any) -> np.ndarray:
    """Draws in the model's order of axes and entries, wherever their labels are its own."""
    if name not in model.variables:
        return given
    dims, shape = model.variables[name].dims, model.variables[name].shape
    if isinstance(given, xr.DataArray):
        if not {"chain", "draw"} <= set(given.dims):
            raise InputError(f"{name} needs the dimensions chain and draw, and has {given.dims}.")
        given = in_order(given, {dim: model.coords[dim] for dim in dims})
        given = given.transpose(
            "chain", "draw", *(dims if set(dims) <= set(given.dims) else ()), ...
        )
    array = as_numbers(name, given)
    # A sampler for one item has no axis of items.
    return array[..., None] if (*array.shape[2:], 1) == shape and shape[:-1] else array
