"""Checks on parameter values that a user supplies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, simplex_slices, sums_to_zero

TOLERANCE = 1e-4  # lets through draws that were written to a file with six digits


def check_values(model: LTA, given: Mapping[str, Any], leading: int | None = 0) -> Values:
    """The model's variables as valid float arrays.

    Parameters
    ----------
    given : mapping
        An array for each variable. `delta` may also be (..., state, item, level), with zeros
        after an item's last level.
    leading : int or None
        How many axes of draws come before each variable's own; None takes what `pi` has.
    """
    for name in given:
        if name not in model.variables and name != "tau":  # one wave has no use for a tau
            raise InputError(f"The model has no {name!r}. {nearest_hint(name, model.variables)}")
    if absent := [name for name in model.variables if name not in given]:
        raise InputError(f"The model also needs a value for {', '.join(absent)}.")
    arrays = {name: as_numbers(name, given[name]) for name in model.variables}
    if leading is None:
        leading = max(arrays["pi"].ndim - len(model.variables["pi"].dims), 0)
    draws = arrays["pi"].shape[:leading]

    for name, variable in model.variables.items():
        if name == "delta" and arrays[name].ndim == leading + len(variable.dims) + 1:
            arrays[name] = _flatten_items(model, arrays[name])
        if arrays[name].shape != (*draws, *variable.shape):
            dims = ", ".join([*("chain", "draw")[2 - min(leading, 2) :], *variable.dims])
            raise InputError(
                f"{name} must have the shape ({dims}) = {(*draws, *variable.shape)}, "
                f"not {arrays[name].shape}."
            )
        _check_entries(model, name, arrays[name])
    return arrays


def as_numbers(name: str, given: Any) -> np.ndarray:
    """A copy of `given` as an array of finite floats."""
    try:
        array = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or an infinite value.")
    return array


def _flatten_items(model: LTA, delta: np.ndarray) -> np.ndarray:
    levels = np.array([len(item.levels) for item in model.panel.items])
    if delta.shape[-2:] != (len(levels), levels.max()):
        return delta
    return delta[..., np.arange(levels.max()) < levels[:, None]]


def _check_entries(model: LTA, name: str, array: np.ndarray) -> None:
    """Refuse impossible entries, and take rounding error out of the sums in place."""
    variable = model.variables[name]
    parts = simplex_slices(model, name)
    if (parts or name == "stayer_share") and ((array < 0) | (array > 1 + TOLERANCE)).any():
        raise InputError(f"{name} holds probabilities, which must lie between 0 and 1.")
    if name == "sigma" and (array <= 0).any():
        raise InputError("sigma holds standard deviations, which must be positive.")
    if name == "tau" and array[..., ~model.allowed].any():
        raise InputError("tau must be 0 for the moves that the model forbids.")
    if name == "beta_transition" and array[..., variable.fixed].any():
        raise InputError("beta_transition must be 0 for staying and for forbidden moves.")
    if variable.repeated.any() and (np.ptp(array, axis=-3) > 0)[..., variable.repeated[-1]].any():
        raise InputError(f"{name} differs by {variable.dims[0]} for an item that does not vary.")
    for part in parts:
        total = array[..., part].sum(axis=-1, keepdims=True)
        if abs(worst := total.flat[abs(total - 1).argmax()] - 1) > TOLERANCE:
            over = "each item's levels" if name == "delta" else variable.dims[-1]
            raise InputError(f"{name} must sum to 1 over {over}, but one sum is {worst + 1:.6g}.")
        array[..., part] /= total
    if sums_to_zero(model, name):  # only differences between states count, so any reference does
        array -= array.mean(axis=-2, keepdims=True)
