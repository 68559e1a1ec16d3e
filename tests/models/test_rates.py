"""Continuous time: the matrix exponential where it is hard, and histories of any lengths."""

from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import factorial

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from enumeration import log_likelihood_by_enumeration
from fits import fit_of
from panels import blank_visits, simulated_model
from scipy.linalg import expm, expm_frechet

from ltabayes import LTA, pymc_model
from ltabayes.models.exponential import after_moves
from ltabayes.models.likelihood import lay_out
from ltabayes.models.nuts.program import INTERPRETED
from ltabayes.models.parts import log_of
from ltabayes.models.visits import end_to_end

RATES = {
    "repeated eigenvalues": [[0, 0.7, 0], [0, 0, 0.7], [0, 0, 0]],
    "complex eigenvalues": [[0, 2, 0], [0, 0, 2], [2, 0, 0]],
    "stiff": [[0, 3e4, 1e-5], [1e4, 0, 1e-3], [1e-6, 0, 0]],
    "no moves": np.zeros((3, 3)),
}
GAPS = np.array([2.0**-30, 0.25, 3, 400])
BACKENDS = ["Python", "JAX", pytest.param("NUMBA", marks=pytest.mark.slow)]


@cache
def compiled(backend):
    """The matrices, and the slope in each log rate of their logarithms' weighted sum."""
    moves, weights = pt.tensor(shape=(3, 3, 4)), pt.tensor(shape=(3, 3, 4))
    matrices = after_moves(moves)
    slopes = moves * pt.grad((weights * log_of(matrices)).sum(), moves)
    mode = INTERPRETED if backend == "Python" else backend
    return pytensor.function([moves, weights], [matrices, slopes], mode=mode)


def run(backend, rates, gaps, weights):
    with jax.enable_x64(True):
        return map(np.asarray, compiled(backend)(rates[..., None] * gaps, weights))


def by_fractions(generator):
    """Only exact arithmetic keeps the digits of a move in two steps, over so short a gap."""
    exact = np.vectorize(Fraction)(generator)
    powers = (np.linalg.matrix_power(exact, n) / Fraction(factorial(n)) for n in range(1, 8))
    return np.eye(3) + sum(powers).astype(float)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", RATES)
def test_every_entry_and_the_gradient_match_other_algorithms(case, backend):
    rates = np.array(RATES[case], dtype=float)
    reachable = np.linalg.matrix_power(rates + np.eye(3), 2) > 0
    weights = reachable[..., None] * np.random.default_rng(0).random((3, 3, 4))
    matrices, slopes = run(backend, rates, GAPS, weights)
    for at, gap in enumerate(GAPS):
        generator = (rates - np.diag(rates.sum(axis=1))) * gap
        expected = (by_fractions if gap < 1e-6 else expm)(generator)
        np.testing.assert_allclose(matrices[..., at], expected * reachable, rtol=1e-7)
        for a, b in np.argwhere(rates):
            step = np.zeros((3, 3))
            step[a, [a, b]] = np.array([-1, 1]) * rates[a, b] * gap
            change = (weights[..., at] * expm_frechet(generator, step)[1])[reachable]
            slope = (change / expected[reachable]).sum()
            assert slopes[a, b, at] == pytest.approx(slope, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_endless_gap_ends_in_the_stationary_distribution_with_its_gradient(backend):
    rates, weights = np.array([[0, 1e6, 0], [1e-3, 0, 1e-6], [0, 2e-6, 0]]), np.zeros((3, 3, 4))
    weights[0, 2] = 1
    matrices, slopes = run(backend, rates, np.logspace(10, 40, 4), weights)
    share = np.array([1e-9, 1, 0.5]) / (1.5 + 1e-9)
    expected = [[0, share[0], 0], [-share[0], 0, 1 - share[2]], [0, share[2] - 1, 0]]
    for at in range(4):
        np.testing.assert_allclose(matrices[..., at], [share] * 3, rtol=1e-12)
        np.testing.assert_allclose(slopes[..., at], expected, atol=1e-12)


def test_one_long_history_does_not_widen_the_others():
    lengths = np.append(np.random.default_rng(0).integers(1, 9, 30_000), 20_000)
    visits = np.arange(lengths.sum())
    route = end_to_end(lengths, 0 * visits, visits, visits)
    assert route.move.size < len(visits) + lengths.max() + 100
    np.testing.assert_equal(route.symbol.ravel()[route.last], lengths.cumsum() - 1)
    assert lay_out(LTA(blank_visits(500, 40), 2)).route.move.size < 1.05 * 500 * 41 / 2


def test_pymc_scores_each_person_and_replicates_each_visit():
    model, truth = simulated_model("timed_covariates", 12)
    model = model.with_panel(replace(model.panel, frequency=1 + np.arange(12) % 2))
    fit, quick = fit_of(model, [truth] * 2), {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    with pymc_model(model):
        pm.compute_log_likelihood(fit, progressbar=False, **quick)
        new = pm.sample_posterior_predictive(fit, progressbar=False, random_seed=1, **quick)
    terms, answers = fit["log_likelihood/answers"], new["posterior_predictive/answers"]
    np.testing.assert_allclose(terms[0, 1], log_likelihood_by_enumeration(model, truth))
    assert answers.dims[2:] == ("visit", "question")
    np.testing.assert_equal(np.isnan(answers.values[0, 0]), np.isnan(model.panel.by_person()))
