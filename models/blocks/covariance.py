"""Correlated continuous items, with the prior and the coordinates of their correlations.

A joint normal density is the product of each item's, given the earlier ones. A missing item is
simply not conditioned on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pytensor.tensor as pt

from ltabayes.data.histories import distinct_rows
from ltabayes.models.blocks.gaussian import measures
from ltabayes.models.coordinates import Coordinates
from ltabayes.models.items import Numbers, by_symbol
from ltabayes.models.parts import Array, Part, Symbols, Tensor, Tensors, emission_parts
from ltabayes.models.priors import density
from ltabayes.models.supports import coordinates
from ltabayes.spec.blocks.covariance import Correlated, Correlations, SlopeNormal
from ltabayes.spec.variables import Variable


class Matrix(NamedTuple):
    """Of `size` items: the `pair` at each (row, column), and 1 in the `lower` triangle.

    `row` and `column` are each pair's, and `by_row` takes pairs from the order of their columns.
    """

    size: int
    pair: Array
    lower: Array
    row: Array
    column: Array
    by_row: Array

    def regressions(self, pairs: Tensor, given: Array) -> Iterator[tuple[Tensor, Tensor]]:
        """For each item, its variance given the earlier ones, (..., case), and then the later
        items' coefficients on it, (..., item, case). Only those `given` (item, case) count.
        """
        between = (self.lower + self.lower.T)[..., None]
        covariance = pairs[..., self.pair, :] * between + (1 - between)
        for item in range(self.size):
            variance, later = covariance[..., 0, 0, :], covariance[..., 1:, 0, :]
            coefficients = later * (given[item] / variance)[..., None, :]
            yield variance, coefficients
            explained = coefficients[..., None, :] * later[..., None, :, :]
            covariance = covariance[..., 1:, 1:, :] - explained

    def slopes(self, correlation: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair's slope, and each item's sd given the earlier ones."""
        found = list(self.regressions(correlation[..., None], np.ones(self.size)))
        sd = pt.sqrt(pt.stack([variance[..., 0] for variance, _ in found], axis=-1))
        coefficients = pt.concatenate([own[..., 0] for _, own in found[:-1]], axis=-1)
        return coefficients[..., self.by_row] * sd[..., self.column] / sd[..., self.row], sd


def _matrix(support: Correlations) -> Matrix:
    (row, column), pair = support.pairs, np.zeros((support.size, support.size), int)
    pair[row, column] = pair[column, row] = np.arange(len(row))
    by_row = np.argsort(np.lexsort([row, column]))
    return Matrix(support.size, pair, np.tri(support.size, k=-1), row, column, by_row)


def _log_normal(
    answers: Numbers, matrix: Matrix, correlation: Part, given: Array, case: Array, values: Tensors
) -> Tensor:
    """A `case` (symbol,) is a slot, with the items that are `given` (item, case)."""
    mu, log_sigma = (own(values) for own in answers.variables)
    z = (answers.y - mu) * pt.exp(-log_sigma)
    total = -(answers.given * log_sigma).sum(axis=-2)
    for item, (variance, coefficients) in enumerate(matrix.regressions(correlation(values), given)):
        # Whatever the case alone decides is worked out once for it.
        log_scale, precision = given[item] * pt.log(2 * np.pi * variance), given[item] / variance
        total -= (log_scale[..., case] + precision[..., case] * z[..., 0, :] ** 2) / 2
        z = z[..., 1:, :] - coefficients[..., case] * z[..., 0, None, :]
    return total


@emission_parts.register
def _correlated(block: Correlated, symbols: Symbols) -> list[Part]:
    answers, slot = measures(block, symbols), symbols.slot * (block.by in block.correlation.dims)
    example, case = distinct_rows(slot, answers.given.T)
    correlation, given = (
        by_symbol(block, block.correlation, slot[example]),
        answers.given[:, example],
    )
    return [partial(_log_normal, answers, _matrix(block.matrix), correlation, given, case)]


def _powers(matrix: Matrix, variable: Variable) -> np.ndarray:
    """|d correlations / d slopes| is the product of the items' conditional sds to these powers.

    Making a row of the factor a unit vector gives 2 and 1 for each of its slopes. Multiplying it by
    an earlier row gives 1 for that row.
    """
    items = np.eye(matrix.size)
    return np.asarray(2 + variable.free @ (items[matrix.row] + items[matrix.column]))


def _log_prior(matrix: Matrix, free: Array, sd: Array, powers: Array, value: Tensor) -> Tensor:
    slopes, left = matrix.slopes(value)
    normal = -((slopes / sd) ** 2) / 2 - pt.log(np.sqrt(2 * np.pi) * sd)
    return (free * normal).sum() - (powers * pt.log(left)).sum()


@density.register
def _normal_slopes(prior: SlopeNormal, variable: Variable) -> Part:
    matrix = _matrix(cast(Correlations, variable.support))
    return partial(_log_prior, matrix, 1.0 * variable.free, prior.sd, _powers(matrix, variable))


@dataclass(frozen=True, eq=False)
class Slopes(Coordinates):
    """Each slope is the sinh of a real number. For two items that number is Fisher's z."""

    reals: Coordinates
    matrix: Matrix
    powers: Array

    def _factor(self, value: Tensor) -> tuple[Tensor, Tensor]:
        """The part of the Cholesky factor below its diagonal, and the diagonal."""
        slopes = pt.sinh(self.reals.backward(value))[..., self.matrix.pair] * self.matrix.lower
        diagonal = 1 / pt.sqrt(1 + (slopes**2).sum(axis=-1))
        return slopes * diagonal[..., None], diagonal

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        (lower, diagonal), row, column = self._factor(value), self.matrix.row, self.matrix.column
        earlier = (lower[..., row, :] * lower[..., column, :]).sum(axis=-1)
        return earlier + lower[..., row, column] * diagonal[..., column]

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return self.reals.forward(pt.arcsinh(self.matrix.slopes(value)[0]))

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return (self.powers * pt.log(self._factor(value)[1])).sum() + pt.log(pt.cosh(value)).sum()


@coordinates.register
def _slopes(support: Correlations, variable: Variable) -> Slopes:
    reals, matrix = coordinates(variable.plain.support, variable.plain), _matrix(support)
    return Slopes(reals.origin, reals.free, reals, matrix, _powers(matrix, variable))
