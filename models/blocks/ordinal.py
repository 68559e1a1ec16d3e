"""Ordinal items: an answer says between which two cuts a logistic variable fell.

Its centre is the state's shift, plus any effects. The cuts' prior and coordinates are here too.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pytensor.tensor as pt
from scipy.special import gammaln

from ltabayes.data.panel import MISSING
from ltabayes.models.coordinates import Coordinates
from ltabayes.models.items import affected, by_symbol, responses, with_effects
from ltabayes.models.parts import Array, Part, Symbols, Tensor, Tensors, emission_parts
from ltabayes.models.priors import density
from ltabayes.models.ratios import SMALLEST, Ratios, fitted_ratios, log_ratios
from ltabayes.models.supports import coordinates
from ltabayes.spec.blocks.ordinal import Increasing, LevelDirichlet, Ordinal
from ltabayes.spec.variables import Simplexes, Variable

NARROWEST = 1e-12
"""Two cuts count as at least so far apart, since rounding decides any smaller difference."""


class Levels(NamedTuple):
    """The positions of the cuts around some levels, and 1 where there is such a cut."""

    low: Array
    high: Array
    has_low: Array
    has_high: Array

    def log_probability(self, cut: Tensor, centre: Tensor | float = 0.0) -> Tensor:
        """For the logistic F, F(high) - F(low) = F(high) (1 - F(low)) (1 - exp(low - high))."""
        low, high = cut[..., self.low], cut[..., self.high]
        between = pt.log(-pt.expm1(-pt.maximum(high - low, NARROWEST)))
        tails = self.has_high * pt.softplus(centre - high) + self.has_low * pt.softplus(
            low - centre
        )
        return self.has_low * self.has_high * between - tails


def _items_of(support: Increasing) -> np.ndarray:
    """The item of each level."""
    return np.repeat(range(len(support.levels)), [own.stop - own.start for own in support.levels])


def _levels_of(support: Increasing) -> Levels:
    """All levels, one item after another."""
    item = _items_of(support)
    has_low, has_high = np.diff(item, prepend=-1) == 0, np.diff(item, append=-1) == 0
    high = np.arange(len(item)) - item
    return Levels(high - has_low, high - ~has_high, 1.0 * has_low, 1.0 * has_high)


def _by_state(cut: str, shift: str, levels: Levels, item: Array, values: Tensors) -> Tensor:
    return levels.log_probability(values[cut][..., None, :], values[shift][..., item])


def _of_items(shift: Part, items: Array, values: Tensors) -> Tensor:
    return shift(values)[:, items]


def _by_answer(cut: str, centre: Part, levels: Levels, values: Tensors) -> Tensor:
    return levels.log_probability(values[cut].ravel(), centre(values)).sum(axis=-2)


@emission_parts.register
def _ordinal(block: Ordinal, symbols: Symbols) -> list[Part]:
    support, cut, items = block.increasing, block.cut, np.flatnonzero(affected(block))
    levels = _levels_of(support)
    table = partial(_by_state, cut.name, block.shift.name, levels, _items_of(support))
    plain = responses(block, symbols, support.levels, table)
    if not len(items):
        return [plain]
    answers, slot = symbols.answers.T[items], symbols.slot * (block.by in cut.dims)
    level = np.array([[support.levels[at].start] for at in items]) + answers.clip(0)
    positions = (own[level] + slot * cut.shape[-1] for own in levels[:2])
    given = Levels(*positions, *(own[level] * (answers != MISSING) for own in levels[2:]))
    shift = partial(_of_items, by_symbol(block, block.shift, symbols.slot), items)
    return [plain, partial(_by_answer, cut.name, with_effects(block, symbols, shift, items), given)]


def _log_slopes(free: Array, cut: Tensor) -> Tensor:
    """log |d probabilities / d cuts|: the logistic density at each cut."""
    return -(free * (pt.softplus(cut) + pt.softplus(-cut))).sum()


def _log_prior(levels: Levels, powers: Array, free: Array, constant: Array, cut: Tensor) -> Tensor:
    return (powers * levels.log_probability(cut)).sum() + _log_slopes(free, cut) + constant


@density.register
def _dirichlet_levels(prior: LevelDirichlet, variable: Variable) -> Part:
    support = cast(Increasing, variable.support)
    levels, first = _levels_of(support), [part.start for part in support.parts]
    counts, free = prior.concentration, variable.free
    sizes = np.bincount(_items_of(support))
    constants = gammaln(sizes * counts[..., first]) - sizes * gammaln(counts[..., first])
    powers = ((counts - 1) * free)[..., levels.low]
    constant = np.array(constants[free[..., first]].sum())
    return partial(_log_prior, levels, powers, 1.0 * free, constant)


@dataclass(frozen=True, eq=False)
class Cuts(Coordinates):
    """Each is the log odds of the levels `below` it against those `above` it, (level, cut).

    So NUTS moves the levels' probabilities as it does any others, however rare some are.
    """

    shares: Ratios
    levels: Levels
    below: Array
    above: Array

    def near(self, variable: Variable, draws: np.ndarray, people: int) -> "Cuts":
        plain = variable.plain
        ratios, places = fitted_ratios([plain], {plain.name: variable.encode(draws)}, people)
        return replace(self, shares=ratios.shaped(plain, places))

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        shares = self.shares.backward(value) + SMALLEST
        return pt.log(pt.dot(shares, self.below)) - pt.log(pt.dot(shares, self.above))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.shares.forward(pt.exp(self.levels.log_probability(value)))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.shares.log_jac_det(value) - _log_slopes(self.free, self.backward(value))


@coordinates.register
def _cuts(support: Increasing, variable: Variable) -> Cuts:
    shares, levels = log_ratios(Simplexes(support.levels), variable.plain), _levels_of(support)
    item, under = _items_of(support), np.flatnonzero(levels.has_high)
    same, lower = item[:, None] == item[under], np.arange(len(item))[:, None] <= under
    sides = 1.0 * (same & lower), 1.0 * (same & ~lower)
    return Cuts(shares.origin, 1.0 * variable.free, shares, levels, *sides)
