"""All of a model's parameters in one vector, `theta`, with their priors beside them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ltabayes.spec.model import LTA
from ltabayes.spec.order import level_gaps
from ltabayes.spec.priors import Dirichlet, Normal
from ltabayes.spec.variables import Values, simplex_slices, sums_to_zero


class Prior(NamedTuple):
    """The prior, entry by entry of `theta`. An array is 0 wherever it does not apply.

    Attributes
    ----------
    simplexes : int array (simplex + 1,)
        Simplex s is ``theta[simplexes[s]:simplexes[s + 1]]``. They come first in `theta`.
    conjugate : bool array (simplex,)
        No effect tilts the simplex, so its full conditional is a Dirichlet.
    concentration : float array (theta,)
    mean, precision : float arrays (theta,)
        Of the normal priors.
    gaussians : int array (gaussian, 2)
        Where the mean and the standard deviation of each continuous item and state lie.
    weight, squares : float arrays (gaussian,)
        The prior answers behind each variance, and their sum of squares.
    order : float array (gap, theta)
        The prior is restricted to ``order @ theta > 0``.
    """

    simplexes: np.ndarray
    conjugate: np.ndarray
    concentration: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    gaussians: np.ndarray
    weight: np.ndarray
    squares: np.ndarray
    order: np.ndarray


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each variable lies in `theta`.

    Attributes
    ----------
    index : dict of int arrays
        ``theta[index[name]]`` is the variable. Tied entries share a position.
    zero_sums : int array (sum, state)
        Sets of effects that sum to 0.
    """

    index: dict[str, np.ndarray]
    size: int
    prior: Prior
    zero_sums: np.ndarray

    def pack(self, values: Values) -> np.ndarray:
        """`theta` from variables, keeping any leading axes."""
        theta = np.zeros((*values["pi"].shape[: -self.index["pi"].ndim], self.size))
        for name, index in self.index.items():
            theta[..., index] = values[name]
        if "stayer_share" in self.index:
            theta[..., self.index["stayer_share"] - 1] = 1 - values["stayer_share"]
        return theta

    def unpack(self, theta: np.ndarray) -> Values:
        """Variables from `theta`, keeping any leading axes."""
        return {name: np.take(theta, index, axis=-1)[...] for name, index in self.index.items()}

    def simplex_sums(self, array: np.ndarray) -> np.ndarray:
        """For each entry of a simplex, the sum of `array` over that simplex (on the last axis)."""
        edges = self.prior.simplexes
        sums = np.add.reduceat(array[..., : edges[-1]], edges[:-1], axis=-1)
        return np.repeat(sums, edges[1:] - edges[:-1], axis=-1)


def build_layout(model: LTA) -> Layout:
    """Lay out the simplexes first, then everything else."""
    tilted = {
        "pi": bool(model.initial_covariates),
        "tau": bool(model.transition_covariates),
        "delta": model.random_intercept,
        "stayer_share": False,
    }
    index, size = {}, 0
    conjugate_from: dict[int, bool] = {}
    for name in sorted(model.variables, key=lambda name: name not in tilted):
        own = ~model.variables[name].repeated
        if name == "stayer_share":  # the second entry of the simplex (movers, stayers)
            conjugate_from[size] = True
            size += 1
        positions = size - 1 + np.cumsum(own).reshape(own.shape)
        index[name] = np.asarray(
            positions if own.all() else np.where(own, positions, positions[:1])
        )
        size += int(own.sum())
        for part in simplex_slices(model, name):
            conjugate_from |= dict.fromkeys(index[name][..., part.start].flat, not tilted[name])
    index = {name: index[name] for name in model.variables}

    starts = sorted(conjugate_from)
    end = max(index[name].max() for name in index if name in tilted) + 1
    zero_sums = [
        np.moveaxis(index[name], -2, -1).reshape(-1, model.states)
        for name in index
        if sums_to_zero(model, name)
    ]
    prior = _flat_prior(model, index, size, [*starts, end], [conjugate_from[s] for s in starts])
    return Layout(index, size, prior, np.vstack([np.empty((0, model.states), int), *zero_sums]))


def _flat_prior(
    model: LTA, index: dict[str, np.ndarray], size: int, edges: list[int], conjugate: list[bool]
) -> Prior:
    concentration, mean, precision, weight, squares = np.zeros((5, size))
    gaussians = np.empty((0, 2), dtype=np.int64)
    for name, prior in model.prior.items():
        at = index[name]
        if isinstance(prior, Dirichlet):
            concentration[at] = prior.concentration
        elif isinstance(prior, Normal):
            mean[at] = prior.mean
            precision[at] = np.where(model.variables[name].fixed, 0, prior.sd**-2)
        elif name == "sigma":
            weight[at], squares[at] = prior.weight, prior.weight * prior.guess**2
            gaussians = np.column_stack([np.unique(index["mu"]), np.unique(at)])
        else:
            concentration[at], concentration[at - 1] = prior

    order = np.empty((0, size))
    if model.ordered:  # the gaps are linear in theta, so unit vectors give their coefficients
        order = level_gaps(model, {name: np.eye(size)[:, at] for name, at in index.items()}).T
    return Prior(
        simplexes=np.array(edges, dtype=np.int64),
        conjugate=np.array(conjugate),
        concentration=concentration,
        mean=mean,
        precision=precision,
        gaussians=gaussians,
        weight=weight[gaussians[:, 1]],
        squares=squares[gaussians[:, 1]],
        order=np.ascontiguousarray(order),
    )
