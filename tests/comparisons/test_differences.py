"""The tests of differences keep their error rates on autocorrelated, skewed draws."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import log_ndtr
from scipy.stats import binom

from ltabayes.comparisons.differences import differences

QUANTITIES = 600


def normal_chains(seed, draws=500, correlation=0.5):
    noise = np.random.default_rng(seed).normal(size=(QUANTITIES, 4, draws + 50))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[..., 50:]


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: -log_ndtr(x)], ids=["normal", "skewed"])
def test_equal_distributions_fail_no_more_often_than_the_level(shape):
    found = differences(shape(normal_chains(1)), shape(normal_chains(2, 800, correlation=0.1)))
    for level in (0.1, 0.01):
        assert (found.p_value < level).sum(axis=0).max() <= binom.isf(1e-5, QUANTITIES, level)
    assert found.z.std(axis=0).min() > 0.8  # nor are the errors overstated


def test_the_stated_unseen_difference_is_caught_nine_times_in_ten():
    first, second, level = normal_chains(1), normal_chains(2), 1e-4
    shift, log_ratio = differences(first, second).unseen(level).mean(axis=0)
    caught = [
        differences(first, second + shift).p_value[:, 0] < level,
        differences(first, second * np.exp(log_ratio)).p_value[:, 1] < level,
    ]
    assert np.mean(caught, axis=1) == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / QUANTITIES))


def test_equal_constants_do_not_differ_and_unequal_ones_do():
    zeros = np.zeros((1, 4, 100))
    assert (differences(zeros, zeros).p_value == 1).all()
    assert differences(zeros, zeros + 1).p_value[0, 0] == 0
