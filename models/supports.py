"""From a variable's support to its map from the unconstrained numbers that NUTS moves.

Every entry reads a few positions of one flat vector. Forbidden moves, items with their own numbers
of levels and repeated entries are then only a matter of which positions.
"""

from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy.linalg import helmert

from ltabayes.models.forward import log_sum_exp
from ltabayes.models.parts import LOG_ZERO, Array, Tensor, log_of
from ltabayes.spec.variables import (
    Positive,
    Probability,
    Real,
    Simplexes,
    Values,
    Variable,
    ZeroSum,
)

STRAIGHT = 30.0
"""Softplus is straight above this, and the exponential below minus this, to the last digit."""
SMALLEST = 1e-300
LINKS: dict[Any, Any] = {Positive: transforms.log, Probability: transforms.logodds}


@dataclass(frozen=True, eq=False)
class Coordinates(transforms.Transform):
    """`origin` (coordinate,) holds zeros, and `free` is 1 at the entries that are their own."""

    name = "free"
    origin: Array
    free: Array

    def near(self, variable: Variable, draws: np.ndarray, people: int) -> "Coordinates":
        """A map of the same variable that suits these draws of it, or this one value."""
        return self


@dataclass(frozen=True, eq=False)
class Ratios(Coordinates):
    """Each probability's ratio r to one of its simplex, with log(1 + r) = scale · softplus(z).

    With the largest as that one, and a scale of half the posterior's sd, z is straight along the
    likelihood's ridges and logarithmic near 0. A scale of 1 gives log ratios. Far out z bends, as
    u · sqrt(1 + (scale · u / 2)²), so that a rare answer's exponential tail is Gaussian in u.

    `member` (slot, simplex) points into the log ratios, followed by 0 and log 0, and `entry` into
    `member`, flattened. `above` and `below` (coordinate,) are each ratio's entries, flattened.
    """

    scale: Array
    member: Array
    entry: Array
    above: Array
    below: Array

    def shaped(self, variable: Variable, places: Values) -> "Ratios":
        """The flat map of a single variable, as one to its own shape."""
        return replace(self, entry=self.entry[places[variable.name]], free=1.0 * variable.free)

    def _log_ratios(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """The log ratios, and the logarithms of their slopes."""
        bend = pt.sqrt(1 + (self.scale * u / 2) ** 2)
        z = pt.maximum(u * bend, -STRAIGHT)
        softplus = pt.log1p(pt.exp(pt.minimum(z, STRAIGHT))) + pt.maximum(z - STRAIGHT, 0)
        log_share = pt.log(-pt.expm1(-self.scale * softplus))
        log_slope = pt.log(self.scale * (2 * bend - 1 / bend)) + z - softplus - log_share
        return self.scale * softplus + log_share + u * bend - z, log_slope

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        known = pt.broadcast_to(np.array([0, LOG_ZERO]), (*value.shape[:-1], 2))
        logs = pt.concatenate([self._log_ratios(value)[0], known], axis=-1)[..., self.member]
        logs -= log_sum_exp(logs, axis=-2)[..., None, :]
        return pt.exp(logs.flatten(value.ndim)[..., self.entry])

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        entries = value.ravel() + SMALLEST
        softplus = pt.log1p(entries[self.above] / entries[self.below]) / self.scale
        z = softplus + pt.log(-pt.expm1(-softplus))
        return z * pt.sqrt(2 / (1 + pt.sqrt(1 + (self.scale * z) ** 2)))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return (self.free * log_of(self.backward(value))).sum() + self._log_ratios(value)[1].sum()


@dataclass(frozen=True, eq=False)
class Affine(Coordinates):
    """`offset` plus orthogonal columns, `weight` (*shape, term) times the numbers at `position`.

    That is the variable itself, unless its type of `support` has one of the `LINKS`.
    """

    position: Array
    weight: Array
    offset: Array
    log_volume: Array
    support: type

    def _linear(self, u: Tensor) -> Tensor:
        return self.offset + (self.weight * u[..., self.position]).sum(axis=-1)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        link = LINKS.get(self.support)
        return link.backward(self._linear(value)) if link else self._linear(value)

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        link, sums = LINKS.get(self.support), self.origin[self.position.ravel()].inc
        centred = pt.switch(self.free, (link.forward(value) if link else value) - self.offset, 0)
        own = self.weight * self.free[..., None]
        return sums((own * centred[..., None]).ravel()) / sums(own.ravel() ** 2)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        link = LINKS.get(self.support)
        return (
            (self.free * link.log_jac_det(self._linear(value))).sum() if link else self.log_volume
        )


@dataclass(frozen=True, eq=False)
class WithAxes(transforms.Transform):
    """A map whose flat vector has as many axes as its variable, as pymc-extras assumes."""

    name = "free"
    flat: Coordinates
    axes: int

    def _vector(self, value: Tensor) -> Tensor:
        return pt.as_tensor(value).squeeze(tuple(range(-self.axes, -1)))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.flat.backward(self._vector(value))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return pt.atleast_Nd(self.flat.forward(value), n=self.axes)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.flat.log_jac_det(self._vector(value))


@singledispatch
def coordinates(support: Any, variable: Variable) -> Coordinates:
    """A variable's own map."""
    raise NotImplementedError(type(support))


@coordinates.register
def log_ratios(support: Simplexes, variable: Variable) -> Ratios:
    """Against the first entry of each simplex."""
    flat, places = joint_ratios([variable], {variable.name: 1.0 * variable.free})
    return flat.shaped(variable, places)


def fitted_ratios(variables: list[Variable], near: Values, people: int) -> tuple[Ratios, Values]:
    """`joint_ratios`, with the scales that suit some draws, or one value among so many people."""
    draws = {v.name: near[v.name].reshape(-1, *v.shape) for v in variables}
    ratios, places = joint_ratios(variables, {n: own.mean(axis=0) for n, own in draws.items()})
    flat = np.hstack([own.reshape(len(own), -1) for own in draws.values()])
    spread = np.log1p(flat[:, ratios.above] / (flat[:, ratios.below] + SMALLEST)).std(axis=0)
    least = 1 / people if len(flat) > 1 else people**-0.5
    return replace(ratios, scale=np.clip(spread / 2, least, 1)), places


def joint_ratios(variables: list[Variable], near: Values) -> tuple[Ratios, Values]:
    """One map to a flat vector of all these variables' probabilities, and their places in it.

    Its scale is 1, and its ratios are to the entries that are largest in `near`.
    """
    places, simplexes, size = {}, [], 0
    for variable in variables:
        value, own = near[variable.name], (variable.prior[0] > 0) & ~variable.repeated
        flat, size = size + np.arange(value.size).reshape(value.shape), size + value.size
        places[variable.name] = _repeating(variable, flat)
        simplexes += [  # each with its largest entry first
            flat[row][part][kept][np.argsort(-value[row][part][kept], kind="stable")]
            for row in np.ndindex(value.shape[:-1])
            for part in variable.parts
            if (kept := own[row][part]).any()
        ]
    above = np.concatenate([entries[1:] for entries in simplexes])
    below = np.concatenate([entries[:1].repeat(len(entries) - 1) for entries in simplexes])
    source = np.full(size, len(above))
    source[above] = np.arange(len(above))
    width = max(part.stop - part.start for variable in variables for part in variable.parts)
    member, entry = np.full((width, len(simplexes)), len(above) + 1), np.full(size, -1)
    for number, entries in enumerate(simplexes):
        member[: len(entries), number] = source[entries]
        entry[entries] = np.arange(len(entries)) * len(simplexes) + number
    entry[entry < 0] = member.argmax()  # a forbidden entry leaves a slot empty
    free = np.concatenate([1.0 * variable.free for variable in variables], axis=None)
    origin = np.zeros(len(above))
    return Ratios(origin, free, origin + 1, member, entry, above, below), places


def _repeating(variable: Variable, position: np.ndarray) -> np.ndarray:
    return np.where(variable.repeated, position[:1], position) if variable.dims else position


@coordinates.register
def _one_each(support: Real | Positive | Probability, variable: Variable) -> Affine:
    free, kind = variable.free, type(support)
    unit, offset = (1, np.log(variable.unit)) if kind in LINKS else (variable.unit, variable.centre)
    position = _repeating(variable, np.asarray((free.cumsum().reshape(free.shape) - 1) * free))
    held = LOG_ZERO * (kind in LINKS) * (variable.constant == 0)
    weight, terms = np.asarray(unit * ~variable.fixed, float), slice(int(free.any()))
    columns = position[..., None][..., terms], weight[..., None][..., terms]
    arrays = (
        1.0 * free,
        *columns,
        np.where(variable.fixed, held, offset),
        np.log(weight[free]).sum(),
    )
    return Affine(np.zeros(free.sum()), *map(np.asarray, arrays), kind)


@coordinates.register
def _zero_sum(support: ZeroSum, variable: Variable) -> Affine:
    free, unit, units = variable.free, variable.unit, list[float]()
    terms = max(free.sum(axis=-2).max() - 1, 0)
    position, weight = np.zeros((*free.shape, terms), int), np.zeros((*free.shape, terms))
    for *leading, column in np.argwhere(free.any(axis=-2)):
        states = np.flatnonzero(free[*leading, :, column])
        own, count = (*leading, states, column), len(states) - 1
        position[*own, :count] = len(units) + np.arange(count)
        weight[*own, :count] = helmert(count + 1).T * unit[own][:, None]
        units += list(unit[own][1:])
    position, weight = (
        np.where(variable.repeated[..., None], a[:1], a) for a in (position, weight)
    )
    arrays = position, weight, variable.centre, np.array(np.log(units).sum())
    return Affine(np.zeros(len(units)), 1.0 * free, *arrays, ZeroSum)
