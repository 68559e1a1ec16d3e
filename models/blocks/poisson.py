"""Counts, which are Poisson, and the prior of their means."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ltabayes.models.parts import Part, Tensor, emission_part, numeric
from ltabayes.models.priors import distribution
from ltabayes.spec.blocks.counts import Poisson
from ltabayes.spec.priors import Gamma


def _log_poisson(answers: Tensor, log_mean: Tensor) -> Tensor:
    return answers * log_mean - pt.exp(log_mean) - pt.gammaln(answers + 1)


@emission_part.register
def _counts(block: Poisson, answers: np.ndarray, slot: np.ndarray | None) -> Part:
    return numeric(_log_poisson, block, answers, slot, gap=0.0)


@distribution.register
def _gamma(prior: Gamma) -> Tensor:
    return pm.Gamma.dist(alpha=prior.shape, beta=prior.rate)
