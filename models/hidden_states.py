"""The states of a `HiddenMarkov` variable, recovered after sampling by forward-backward."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from scipy.special import logsumexp, softmax

from ltabayes.data.errors import InputError
from ltabayes.models.any_emission import log_emissions
from ltabayes.models.hidden_markov import HiddenMarkovRV
from ltabayes.models.parts import Tensor, log_of
from ltabayes.progress import watched
from ltabayes.spec.arguments import whole_number

BLOCK = 2_000_000
"""Draws go through together until their emissions hold so many numbers."""


def hidden_states(
    idata: xr.DataTree | Mapping[str, Any],
    name: str,
    model: pm.Model | None = None,
    *,
    draws: int = 200,
    seed: int | None = None,
) -> xr.Dataset:
    """Where each person probably was at each wave, given all their answers.

    Put the draws under one labelling first, with `align`.

    Parameters
    ----------
    idata : InferenceData, or a mapping
        Its posterior holds the model's free variables. A mapping holds draws (chain, draw, ...)
        of each, or one value of each.
    name : str
        That of an observed `HiddenMarkov` variable.
    model : pm.Model, optional
        By default the one in context.
    draws : int
        The most posterior draws to use, evenly spaced; or how many paths to draw at one value.
    seed : int, optional

    Returns
    -------
    xarray.Dataset
        `probability` (person, wave, state), averaged over the draws; and `path` (sample, person,
        wave), a whole path for each draw, as positions from 0. The first two axes take the
        variable's own dimensions if it has any.
    """
    model, rng = pm.modelcontext(model), np.random.default_rng(seed)
    variable = model.named_vars.get(name)
    if variable not in model.observed_RVs or not isinstance(variable.owner.op, HiddenMarkovRV):
        raise InputError(
            f"The model has no observed HiddenMarkov variable {name!r}. For an LTA, use classify."
        )
    chain = variable.owner.op.chain(model.rvs_to_values[variable], variable.owner.inputs)
    outputs = [
        log_of(pt.atleast_2d(chain.initial)),
        log_of(pt.atleast_Nd(chain.transition, n=4)),
        log_emissions(chain.emissions, chain.answers),
    ]
    used = set(pytensor.graph.ancestors(outputs, blockers=model.free_RVs))
    inputs = [own for own in model.free_RVs if own in used]
    points = _points(idata, inputs, whole_number("draws", draws))
    tables = pytensor.function(inputs, outputs, mode="FAST_COMPILE")
    together = max(BLOCK // tables(*points[0])[2].size, 1)
    total, paths = np.zeros(()), list[np.ndarray]()
    starts = range(0, len(points), together)
    for start in watched(starts, len(starts), "states"):
        some = [tables(*point) for point in points[start : start + together]]
        initial, transition, emission = map(np.array, zip(*some, strict=True))
        summed, drawn = _recover(initial, transition, emission, rng)
        total = total + summed
        paths.append(drawn)
    probability, path = total / len(points), np.vstack(paths)
    if is_series := variable.ndim == variable.owner.op.ndim_supp:
        probability, path = probability[0], path[:, 0]
    given = (*(model.named_vars_to_dims.get(name) or ()), None, None)
    dims = [own or usual for own, usual in zip(given, ("person", "wave")[is_series:], strict=False)]
    return xr.Dataset(
        {"probability": ((*dims, "state"), probability), "path": (("sample", *dims), path)},
        {
            dim: list(model.coords[dim] or ())
            for dim, size in zip((*dims, "state"), probability.shape, strict=True)
            if len(model.coords.get(dim) or ()) == size
        },
    )


def _points(idata: Any, inputs: list[Tensor], most: int) -> list[list[np.ndarray]]:
    """The values of the `inputs` at evenly spaced draws, or the one value that they are given."""
    given = idata
    if isinstance(idata, xr.DataTree):
        given = idata["posterior"].to_dataset().transpose("chain", "draw", ...)
    if absent := [str(own.name) for own in inputs if own.name not in given]:
        raise InputError(f"The draws have no {', '.join(absent)}, which the states depend on.")
    arrays = [np.asarray(given[own.name], own.dtype) for own in inputs]
    leading = {a.shape[: a.ndim - own.ndim] for a, own in zip(arrays, inputs, strict=True)}
    shape = leading.pop() if leading else ()
    if leading or len(shape) not in (0, 2) or 0 in shape:
        shapes = {own.name: a.shape for a, own in zip(arrays, inputs, strict=True)}
        raise InputError(f"Give draws (chain, draw, ...) or one value of each, not {shapes}.")
    total = math.prod(shape)
    kept = np.linspace(0, total - 1, min(most, total) if shape else most).astype(int)
    return [[a[np.unravel_index(draw, shape)] if shape else a for a in arrays] for draw in kept]


def _recover(
    initial: np.ndarray, transition: np.ndarray, emission: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """From logarithms (draw, person, ...): probabilities summed over the draws, and paths."""
    waves = emission.shape[2]
    moves = np.broadcast_to(transition, (*transition.shape[:2], waves - 1, *transition.shape[3:]))
    filtered, predicted = np.empty_like(emission), initial
    for wave in range(waves):
        joint = predicted + emission[:, :, wave]
        filtered[:, :, wave] = joint = joint - joint.max(axis=-1, keepdims=True)
        if wave < waves - 1:
            predicted = logsumexp(joint[..., None] + moves[:, :, wave], axis=-2)

    def draw(probability: np.ndarray) -> np.ndarray:
        return (probability / rng.exponential(size=probability.shape)).argmax(axis=-1)

    smoothed, path = softmax(filtered, axis=-1), np.empty(emission.shape[:3], np.int16)
    path[..., -1] = draw(smoothed[:, :, -1])
    for wave in reversed(range(waves - 1)):
        back = softmax(filtered[:, :, wave, :, None] + moves[:, :, wave], axis=-2)  # P(now | next)
        smoothed[:, :, wave] = np.matvec(back, smoothed[:, :, wave + 1])
        path[..., wave] = draw(
            np.take_along_axis(back, path[..., wave + 1, None, None], -1)[..., 0]
        )
    return smoothed.sum(axis=0), path
