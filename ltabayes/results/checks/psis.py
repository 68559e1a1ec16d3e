"""Pareto-smoothed importance sampling for leave-one-out, many observations at a time.

ArviZ smooths one observation per Python call, which is too slow for a million histories. The
method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and tests hold it to ArviZ's.
"""

import math

import numpy as np
from scipy.special import softmax

from ltabayes.exact.compiled import kernel
from ltabayes.exact.lanes import LANES, Lanes, frexp, log, spread, zeros

LEAST_DRAWS = 30
BLOCK = 100_000
"""Numbers smoothed at a time: few enough to stay in the processor's cache."""


def leave_one_out(log_likelihood: np.ndarray, efficiency: float) -> np.ndarray:
    """Each observation's elpd, log predictive density and Pareto k, (3, observation).

    Parameters
    ----------
    log_likelihood : float array (draw, observation)
    efficiency : float
        The effective number of draws over their number.
    """
    draws, observations = log_likelihood.shape
    tail = int(3 * np.sqrt(draws / efficiency) if draws * efficiency > 225 else draws / 5)
    tail, width = min(tail, draws - 1), max(BLOCK // draws, 1)
    blocks = (log_likelihood[:, start : start + width] for start in range(0, observations, width))
    with np.errstate(all="ignore"):
        return np.hstack([_smooth(block.T.copy(), tail) for block in blocks])


def _smooth(log_likelihood: np.ndarray, tail: int) -> np.ndarray:
    """`leave_one_out` of rows of draws, which it spoils."""
    log_likelihood.partition(tail, axis=1)
    lowest, draws = np.sort(log_likelihood[:, : tail + 1])[:, ::-1], log_likelihood.shape[1]
    most, least = log_likelihood.max(axis=1, keepdims=True), lowest[:, -1:]
    log_ratio = least - lowest[:, 1:]  # of importance: 1 / likelihood, rising to 1
    cutoff = np.exp(least - lowest[:, :1])
    shape, scale = _fit_pareto(np.exp(log_ratio) - cutoff)

    depth = -np.log1p(-(np.arange(tail) + 0.5) / tail)
    quantiles = cutoff + scale * np.where(shape == 0, depth, np.expm1(shape * depth) / shape)
    constant = most - least < 1e-12  # as for a person with no answers
    smoothed = np.where(np.isfinite(shape) & ~constant, np.log(quantiles.clip(max=1)), log_ratio)

    # Outside the tail, each weight times its likelihood is the least likelihood.
    weighted = np.logaddexp(np.log(draws - tail), _log_sum_exp(smoothed - log_ratio))
    weights = np.exp(least - log_likelihood[:, tail:]).sum(axis=1) + np.exp(smoothed).sum(axis=1)
    elpd = least[:, 0] + weighted - np.log(weights)
    density = _log_sum_exp(log_likelihood) - np.log(draws)
    return np.array([elpd, density, np.where(constant, 0, shape)[:, 0]])


def _log_sum_exp(terms: np.ndarray) -> np.ndarray:
    """Of each row, in place. SciPy's would be a third of all the time."""
    terms -= (most := terms.max(axis=1, keepdims=True))
    return most[:, 0] + np.log(np.exp(terms, out=terms).sum(axis=1))


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zhang and Stephens' (2009) shape and scale, each (row, 1), for rows in rising order."""
    size = excess.shape[1]
    quartile, points = excess[:, int(size / 4 - 0.5), None], 30 + int(np.sqrt(size))
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    room = zeros(2, len(grid), -(-points // LANES))
    rates, sums = np.asarray(room).reshape(2, len(grid), -1)[..., :points]
    rates[:] = grid
    _sum_logs(excess, *room)()
    shapes = sums / size
    profile = size * (np.log(-grid / shapes) - shapes - 1)
    rate = (softmax(profile, axis=1) * grid).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    shrunk = (size * shape + 5) / (size + 10)  # towards 0.5, with the weight of ten draws
    shrunk[np.isnan(shrunk)] = np.inf
    return np.where(quartile > excess[:, :1], shrunk, np.nan), -shape / rate


@kernel
def _sum_logs(excess: np.ndarray, rates: Lanes, sums: Lanes) -> None:
    """Σ log(1 - rate · excess) for each of a row's rates, as the logarithm of one product."""
    for row, at in np.ndindex(rates.shape):
        product, twos = spread(1.0), spread(0.0)
        for x in excess[row]:
            product, exponent = frexp(product * (1 - rates[row, at] * x))
            twos += exponent
        sums[row, at] = log(product) + twos * math.log(2)
