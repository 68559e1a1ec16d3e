"""The trajectory by itself, on a density whose tails are far heavier than its metric's."""

import numpy as np
from scipy.stats import cauchy, kstest

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import LANES, log, zeros
from ltabayes.exact.loops import Batch, repeat
from ltabayes.gibbs.trajectories import Tables, travel

WIDTH = 3.0


@kernel
def density(z, value, gradient):
    x = z[0] / WIDTH
    value[0], gradient[0] = 0 - log(1 + x * x), -2 / WIDTH * x / (1 + x * x)


def moved(starts, moves):
    z, gradient, mean, sd, flag = zeros(5, 1)
    value, sd[:] = zeros(3), 1
    tables = Tables(np.zeros((1, 1), np.uint32), np.zeros((1, 1)), *np.full((4, 1), 0.8))
    tuning, target = np.array([5.0, 0.0]), density(z, value, gradient)
    metric = np.zeros(LANES, np.intp), tuning, mean, sd, zeros(0, 1), zeros(0)
    state = z, gradient, value, zeros(6, 1), flag, zeros(4), np.random.default_rng(1)
    move = Program(target, travel(target, target, tables, *metric, *state))
    return Batch(repeat(move, np.array([0, moves])), z, [z])(starts[:, None])[0][:, 0]


def test_moves_keep_a_cauchy_distribution():
    starts = WIDTH * np.random.default_rng(0).standard_cauchy(40_000)
    assert kstest(abs(moved(starts, 60)), lambda x: 2 * cauchy.cdf(x / WIDTH) - 1).pvalue > 1e-4


def test_a_chain_far_out_in_a_tail_does_not_stick():
    """Half the trajectories fly, each some 4 units: about 30 in all. Rotations alone make 3."""
    assert moved(np.full(400, 200.0), 100).std() > 10
