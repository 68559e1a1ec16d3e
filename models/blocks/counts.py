"""Counts, which are Poisson or negative binomial."""

from functools import partial

import numpy as np
import pytensor.tensor as pt
from scipy.special import gammaln, xlogy

from ltabayes.models.items import independent, numbers
from ltabayes.models.parts import Array, Part, Symbols, Tensor, constant, emission_parts
from ltabayes.spec.blocks.counts import NegativeBinomial, Poisson

STIRLING = 15
"""From here on, four terms of Stirling's series give log Γ to the last digit."""
LARGEST_LOG_SIZE = 200
"""A negative binomial of this size is a Poisson, and a far larger one would overflow."""


def _log_poisson(y: Tensor, log_mean: Tensor) -> Tensor:
    """Less log y!."""
    return y * log_mean - pt.exp(log_mean)


@emission_parts.register
def _poisson(block: Poisson, symbols: Symbols) -> list[Part]:
    counts = numbers(block, symbols, 0.0, block.mean)
    return [partial(independent, _log_poisson, counts), constant(-gammaln(counts.y + 1).sum(0))]


def _series(z: Array) -> Array:
    inverse = 1 / z**2
    return (1 / 12 - inverse * (1 / 360 - inverse * (1 / 1260 - inverse / 1680))) / z


def _beyond_stirling(z: Tensor) -> Tensor:
    """log Γ(z), less (z - 1/2) log z - z + log(2π) / 2."""
    large = z > STIRLING
    small = pt.switch(large, 1.0, z)
    exact = pt.gammaln(small) - (small - 0.5) * pt.log(small) + small - np.log(2 * np.pi) / 2
    return pt.switch(large, _series(pt.switch(large, z, STIRLING)), exact)


def _log_negative_binomial(y: Tensor, log_mean: Tensor, log_dispersion: Tensor) -> Tensor:
    """Less log Poisson(y | mean y).

    With the size r = 1 / dispersion, P(y) = Γ(y + r) / (Γ(r) y!) · mean^y r^r / (mean + r)^(y + r).
    Stirling's leading terms are cancelled by hand, as they dwarf the result if y or r is huge.
    """
    log_size = pt.minimum(-log_dispersion, LARGEST_LOG_SIZE)
    size = pt.exp(log_size)
    return (
        y * (pt.log1p(size / pt.maximum(y, 1)) - pt.softplus(log_size - log_mean))
        + (size - 0.5) * pt.log1p(y / size)
        - size * pt.softplus(log_mean - log_size)
        + (_beyond_stirling(y + size) - _beyond_stirling(size))
    )


@emission_parts.register
def _negative_binomial(block: NegativeBinomial, symbols: Symbols) -> list[Part]:
    counts = numbers(block, symbols, 0.0, block.mean, block.dispersion)
    y, large = counts.y, np.maximum(counts.y, STIRLING)
    approximate = -np.log(2 * np.pi * large) / 2 - _series(large)
    at_own_mean = np.where(y > STIRLING, approximate, xlogy(y, y) - y - gammaln(y + 1))
    return [partial(independent, _log_negative_binomial, counts), constant(at_own_mean.sum(0))]
