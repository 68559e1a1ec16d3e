"""The matrix exponential and its gradient where they are hard, and long histories."""

from fractions import Fraction
from math import factorial

import numpy as np
import pytest
from enumeration import log_likelihood_by_enumeration
from objectives import height_and_gradient
from panels import as_timed, blank_model, blank_panel, blank_visits, clear_truth
from scipy.linalg import expm, expm_frechet

import ltabayes as lta
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.em import Objective
from ltabayes.spec.simulation import draw_prior

RATES = {
    "repeated eigenvalues": [[0, 0.7, 0], [0, 0, 0.7], [0, 0, 0]],
    "complex eigenvalues": [[0, 2, 0], [0, 0, 2], [2, 0, 0]],
    "stiff": [[0, 3e4, 1e-5], [1e4, 0, 1e-3], [1e-6, 0, 0]],
}


def one_gap(rates, gap):
    """Somebody seen without error in each pair of states that the rates can join."""
    pairs = np.argwhere(np.linalg.matrix_power(rates + np.eye(3), 2) > 0)
    panel = blank_panel(len(pairs), 2, levels=(3,), missing=0)
    panel.answers[..., 0] = pairs
    forbid = (np.argwhere(rates + np.eye(3) == 0) + 1).tolist()
    model = lta.LTA(as_timed(panel, 2, [0, gap]), 3, misreport=[], forbid=forbid)
    return model, {"pi": np.ones(3) / 3, "rates": rates, "delta": np.eye(3)}, pairs


@pytest.mark.parametrize("gap", [2.0**-30, 0.25, 3, 400])
@pytest.mark.parametrize("case", RATES)
def test_the_matrix_and_its_gradient_match_other_algorithms(case, gap):
    rates = np.array(RATES[case], dtype=float)
    model, values, pairs = one_gap(rates, gap)
    generator = (rates - np.diag(rates.sum(axis=1))) * gap
    matrix = expm(generator)
    if gap < 1e-6:  # where only exact arithmetic keeps the digits of a move in two steps
        exact = np.vectorize(Fraction)(generator)
        powers = (np.linalg.matrix_power(exact, n) / Fraction(factorial(n)) for n in range(1, 8))
        matrix = np.eye(3) + sum(powers).astype(float)
    found = lta.log_likelihood(model, **values) + np.log(3)
    np.testing.assert_allclose(found, np.log(matrix[*pairs.T]), atol=1e-7, rtol=1e-9)

    likelihood = Likelihood(model)
    slopes = likelihood.batch(likelihood.gradient, likelihood.point.slope)
    (slope,) = slopes(likelihood.layout.pack(values)[None])[0]
    for a, b in np.argwhere(rates):
        step = np.zeros((3, 3))
        step[a, [a, b]] = np.array([-1, 1]) * rates[a, b] * gap
        expected = (expm_frechet(generator, step)[1][*pairs.T] / matrix[*pairs.T]).sum()
        assert slope[likelihood.layout.index["rates"][a, b]] == pytest.approx(expected, 1e-5, 1e-5)


def test_gaps_that_build_on_each_other_have_the_right_matrices_and_gradient():
    model = blank_model("timed_misreports", 40)
    values = clear_truth(model) | {"rates": np.array([[0, 30, 0.1], [0, 0, 2], [0, 0, 0]])}
    expected = log_likelihood_by_enumeration(model, values)
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected)
    objective = Objective(Likelihood(model))
    z = objective.to_z(objective.layout.pack(values)[None])
    up, down = (height_and_gradient(objective, z + h * np.eye(z.size))[0] for h in (1e-6, -1e-6))
    gradient = height_and_gradient(objective, z)[1][0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-6, 1e-5, 1e-5)


def test_an_endless_gap_ends_in_the_stationary_distribution():
    rates = np.array([[0, 1e6, 0], [1e-3, 0, 1e-6], [0, 2e-6, 0]])
    model, values, pairs = one_gap(rates, 1e14)
    balance = np.array([1e-9, 1, 0.5])
    found = lta.log_likelihood(model, **values) + np.log(3)
    np.testing.assert_allclose(found, np.log(balance / balance.sum())[pairs[:, 1]], atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"forbid": "backward"}, {"random_intercept": True}])
def test_equal_gaps_give_the_likelihood_of_waves(options):
    waves = blank_panel(25, waves=12, levels=(2, 2))
    timed = lta.LTA(as_timed(waves, 12, 0.37), 3, **options)
    values = draw_prior(timed, np.random.default_rng(0))
    rates = values.pop("rates")
    tau = expm((rates - np.diag(rates.sum(axis=1))) * 0.37) * timed.allowed
    expected = lta.log_likelihood(lta.LTA(waves, 3, **options), tau=tau, **values)
    np.testing.assert_allclose(lta.log_likelihood(timed, rates=rates, **values), expected)


def test_one_long_history_does_not_widen_the_others():
    many, long = blank_visits(30_000, 3, levels=(2,)), blank_visits(1, 20_000, levels=(2,))
    both = as_timed(blank_panel(2, 1, levels=(2,)), 1, 1.0)
    joined = {
        n: np.concatenate([getattr(p, n) for p in (long, many)])
        for n in ("answers", "time", "visits")
    }
    joined |= {"ids": np.arange(30_001), "frequency": np.ones(30_001, int), "covariates": ()}
    both = type(both)(**vars(both.take(np.arange(2))) | joined)
    model = lta.LTA(both, 2)
    assert Likelihood(model).work < 3 * 2 * len(both.time)
    values = draw_prior(model, np.random.default_rng(0))
    apart = [lta.log_likelihood(model.with_panel(part), **values) for part in (long, many)]
    np.testing.assert_allclose(lta.log_likelihood(model, **values), np.concatenate(apart))
