"""From a variable's support to its map from the unconstrained numbers that NUTS moves."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy.linalg import helmert

from ltabayes.models.coordinates import Coordinates, repeating
from ltabayes.models.parts import LOG_ZERO, Array, Tensor
from ltabayes.models.ratios import SMALLEST, from_ratios, log_ratios, to_log_ratios
from ltabayes.spec.priors import Gamma
from ltabayes.spec.variables import Positive, Probability, Real, Variable, ZeroSum

LINKS: dict[Any, Any] = {Positive: transforms.log, Probability: transforms.logodds}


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

    def near(self, variable: Variable, draws: np.ndarray, people: int) -> Coordinates:
        if not isinstance(variable.prior, Gamma):
            return self
        own = (draws / variable.unit).reshape(-1, *variable.shape)[:, variable.free] + SMALLEST
        mean, power = own.mean(axis=0), 1 / np.minimum(variable.prior.shape[variable.free], 1)
        spread = np.log1p((own / mean) ** (1 / power)).std(axis=0)
        scale = np.where(spread > 0, np.minimum(spread / 2, 1), 1)
        return Straightened(self.origin, self.free, self, np.log(mean), power, scale)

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
class Straightened(Coordinates):
    """Numbers that may well be 0, as a rate or a dispersion may, whose `logs` have a long tail.

    Each is its posterior mean times a `power` of a ratio, as in `Ratios`. Near 0 a gamma prior is
    flat in that ratio.
    """

    logs: Affine
    log_mean: Array
    power: Array
    scale: Array

    def _logs(self, u: Tensor) -> Tensor:
        return self.log_mean + self.power * to_log_ratios(self.scale, u)[0]

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.logs.backward(self._logs(value))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return from_ratios(
            self.scale, pt.exp((self.logs.forward(value) - self.log_mean) / self.power)
        )

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        slopes = pt.log(self.power) + to_log_ratios(self.scale, value)[1]
        return self.logs.log_jac_det(self._logs(value)) + slopes.sum()


@singledispatch
def coordinates(support: Any, variable: Variable) -> Coordinates:
    """A variable's own map."""
    raise NotImplementedError(type(support))


coordinates.register(log_ratios)


@coordinates.register
def _one_each(support: Real | Positive | Probability, variable: Variable) -> Affine:
    free, kind = variable.free, type(support)
    unit, offset = (1, np.log(variable.unit)) if kind in LINKS else (variable.unit, variable.centre)
    position = repeating(variable, np.asarray((free.cumsum().reshape(free.shape) - 1) * free))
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
