"""Checks on parameter values that a user supplies."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.spec.arguments import refuse
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Positive, Probability, Values, Variable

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
        if (
            variable.dims[-1:] == ("response",)
            and arrays[name].ndim == leading + len(variable.dims) + 1
        ):
            arrays[name] = _side_by_side(variable, arrays[name])
        if arrays[name].shape != (*draws, *variable.shape):
            dims = ", ".join([*("chain", "draw")[2 - min(leading, 2) :], *variable.dims])
            raise InputError(
                f"{name} must have the shape ({dims}) = {(*draws, *variable.shape)}, "
                f"not {arrays[name].shape}."
            )
        _check_entries(variable, arrays[name])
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


def _side_by_side(variable: Variable, padded: np.ndarray) -> np.ndarray:
    levels = np.array([part.stop - part.start for part in variable.parts])
    if padded.shape[-2:] != (len(levels), levels.max()):
        return padded
    return padded[..., np.arange(levels.max()) < levels[:, None]]


def _check_entries(variable: Variable, array: np.ndarray) -> None:
    """Refuse impossible entries, and take rounding error out of the sums in place."""
    name, support, repeated = variable.name, variable.support, variable.repeated
    bounded = variable.parts or isinstance(support, Probability)
    zero = variable.fixed & (variable.constant == 0)
    np.copyto(array, variable.constant, where=variable.absent)
    refuse(
        {
            f"{name} holds probabilities, which must lie between 0 and 1.": (
                bounded and ((array < 0) | (array > 1 + TOLERANCE)).any()
            ),
            f"{name} must be positive.": isinstance(support, Positive)
            and ((array <= 0) & ~zero).any(),
            f"{name} must be 0 where the model forbids a move or an answer, or has no effect.": (
                array[..., zero].any()
            ),
            f"{name} is impossible: cut points must rise, and correlations form a positive "
            "definite matrix.": not np.isfinite(variable.encode(array)).all(),
        }
    )
    if repeated.any() and (np.ptp(array, axis=-len(variable.dims)) > 0)[..., repeated[-1]].any():
        raise InputError(f"{name} differs by {variable.dims[0]} for an item that does not vary.")
    for part in variable.parts:
        total = array[..., part].sum(axis=-1, keepdims=True)
        if abs(worst := total.flat[abs(total - 1).argmax()] - 1) > TOLERANCE:
            over = variable.dims[-1].replace("response", "each item's levels")
            turned = over == "to_state" and abs(array.sum(axis=-2) - 1).max() <= TOLERANCE
            raise InputError(
                f"{name} must sum to 1 over {over}, but one sum is {worst + 1:.6g}."
                + " Its columns do, so it looks transposed." * bool(turned)
            )
        array[..., part] /= total
    if variable.zero_sum:  # only differences between states count, so any reference does
        array -= variable.level(array)
