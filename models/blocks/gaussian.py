"""Continuous items, which are normal, and the prior of their standard deviations."""

from functools import partial

import numpy as np
import pytensor.tensor as pt
from scipy.special import gammaln

from ltabayes.models.items import Numbers, independent, numbers
from ltabayes.models.parts import Array, Part, Symbols, Tensor, emission_parts, log_of
from ltabayes.models.priors import density, summed
from ltabayes.spec.blocks.gaussian import Gaussian
from ltabayes.spec.priors import ScaledInverseChi2
from ltabayes.spec.variables import Variable


def _log_normal(answers: Tensor, mu: Tensor, log_sigma: Tensor) -> Tensor:
    return -(((answers - mu) * pt.exp(-log_sigma)) ** 2 + np.log(2 * np.pi)) / 2 - log_sigma


def measures(block: Gaussian, symbols: Symbols) -> Numbers:
    """The answers, with `mu` and log `sigma`."""
    means = block.mu.centre.reshape(-1, len(block.items))[0]
    return numbers(block, symbols, means, block.mu, block.sigma)


@emission_parts.register
def _gaussian(block: Gaussian, symbols: Symbols) -> list[Part]:
    return [partial(independent, _log_normal, measures(block, symbols))]


def _log_scales(shape: Array, scale: Array, sigma: Tensor) -> Tensor:
    """Of standard deviations whose squares are InverseGamma(`shape`, `scale`)."""
    return -(2 * shape + 1) * log_of(sigma) - scale * pt.exp(-2 * log_of(sigma))


@density.register
def _scales(prior: ScaledInverseChi2, variable: Variable) -> Part:
    shape, scale = prior.weight / 2, prior.weight * prior.guess**2 / 2
    log_factors = np.log(2) + shape * np.log(scale) - gammaln(shape)
    return summed(partial(_log_scales, shape, scale), variable, log_factors[variable.free].sum())
