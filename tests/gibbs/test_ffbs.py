import numpy as np
import pytest
from enumeration import path_posterior
from panels import blank_model, blank_panel, simulated_model
from scipy.stats import binom

from ltabayes import LTA, sample, simulate
from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.decoding import decoders
from ltabayes.exact.lanes import LANES, zeros
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.passes import expectation
from ltabayes.gibbs import textbook
from ltabayes.gibbs.ffbs import backward_sampling
from ltabayes.gibbs.sweep import Sweep
from ltabayes.gibbs.uniforms import new_stream, uniform
from ltabayes.spec.simulation import draw_prior


@kernel
def fill(stream, draws):
    for i in range(len(draws)):
        draws[i] = uniform(stream)


def test_each_lanes_uniforms_are_those_of_numpys_generator():
    fill(new_stream(np.random.default_rng(0)), draws := zeros(10_000))()
    seeds = np.random.default_rng(0).integers(2**63, size=LANES)
    theirs = [np.random.Generator(np.random.SFC64(seed)).random(len(draws)) for seed in seeds]
    np.testing.assert_allclose(draws.T, theirs, rtol=0, atol=2.0**-52)


def assert_drawn_from(exact, paths):
    """Exact binomial tests of every path's count, at 1e-4 overall."""
    observed = np.bincount(np.ravel_multi_index(paths.T, exact.shape), minlength=exact.size)
    counts = binom(len(paths), exact.ravel())
    assert 2 * np.minimum(counts.cdf(observed), counts.sf(observed - 1)).min() * exact.size > 1e-4


@pytest.mark.parametrize(
    "variant", ["base", "by_wave", "ranked_continuous_stayers", "random_intercept"]
)
def test_path_frequencies_match_the_exact_path_posterior(variant):
    model, rng, trials = blank_model(variant, people=6), np.random.default_rng(0), 50_000
    values = draw_prior(model, rng)
    draws = {name: np.broadcast_to(own, (trials, *own.shape)) for name, own in values.items()}
    [(_, decoder)] = decoders(model.near(values), np.arange(6))
    drawn = decoder.states(draws, backward_sampling(rng))
    paths = np.vstack([some.sum(axis=3).argmax(axis=-1) for some in drawn])
    for row in range(6):
        assert_drawn_from(path_posterior(model, values, row), paths[:, row])


def test_the_textbooks_path_frequencies_match_too():
    model, rng = blank_model("base", people=4), np.random.default_rng(0)
    values = draw_prior(model, rng)
    for row, given in enumerate(textbook.indicators(model)):
        paths = textbook.draw_paths(values, np.tile(given, (50_000, 1, 1)), rng).argmax(axis=-1)
        assert_drawn_from(path_posterior(model, values, row), paths)


@pytest.mark.parametrize("frequency", [1, 5, 40, 200, 3000])
def test_counts_are_those_of_people_drawn_one_by_one(frequency):
    """One history: each count's mean and variance follow from its exact path posterior."""
    model, rng, trials = blank_model("base", people=1, seed=3), np.random.default_rng(0), 20_000
    model = model.with_panel(model.panel.take([0], np.array([frequency])))
    values, likelihood = draw_prior(model, rng), Likelihood(model)
    theta, tau = (
        np.tile(likelihood.layout.pack(values), (trials, 1)),
        likelihood.layout.index["tau"],
    )
    drawn, expected = (
        likelihood.batch(likelihood.program(False, backward), likelihood.point.slope)(theta)[0]
        for backward in (backward_sampling(rng), expectation)
    )

    exact = path_posterior(model, values, 0)
    moves = np.zeros((exact.size, *tau.shape))
    for path, (a, b, c) in enumerate(np.ndindex(exact.shape)):
        np.add.at(moves[path], ([a, b], [b, c]), 1)
    mean = np.tensordot(exact.ravel(), moves, 1)
    variance = frequency * np.tensordot(exact.ravel(), (moves - mean) ** 2, 1)
    squares = (drawn[:, tau] - frequency * mean) ** 2
    assert (abs(drawn[:, tau].mean(0) - frequency * mean) < 4.5 * np.sqrt(variance / trials)).all()
    # A rare event may never be seen. Its square is 0 or 1, so it varies as the event does.
    spread = np.where(variance < 0.01, np.sqrt(variance + 1 / trials), squares.std(0))
    assert (abs(squares.mean(0) - variance) < 4.5 * spread / np.sqrt(trials)).all()
    np.testing.assert_allclose(expected[0, tau], frequency * mean)


@pytest.mark.parametrize("variant", ["base", "informative", "forbidden"])
def test_a_plain_sweep_lands_where_the_textbooks_does(variant):
    """From one point, so that the draws are independent."""
    model, rng, trials = blank_model(variant, people=30), np.random.default_rng(0), 4_000
    # The textbook draws states after dropout too. That is as valid, but one sweep then differs.
    model = model.take(np.flatnonzero(model.panel.answered[:, -1]))
    values, likelihood = draw_prior(model, rng), Likelihood(model)
    sweep, layout = Sweep(likelihood, rng, marginal=False), likelihood.layout
    step = likelihood.batch(Program(sweep.ffbs, sweep.conditionals), likelihood.theta)
    (ours,) = step(np.tile(layout.pack(values), (trials, 1)))
    given = textbook.indicators(model)
    theirs = np.array([layout.pack(textbook.sweep(model, values, given, rng)) for _ in ours])
    for a, b in [(ours, theirs), ((ours - ours.mean(0)) ** 2, (theirs - theirs.mean(0)) ** 2)]:
        assert (abs(a.mean(0) - b.mean(0)) < 4.9 * np.sqrt((a.var(0) + b.var(0)) / trials)).all()


@pytest.mark.parametrize("apart", [1.0, 60.0])
@pytest.mark.parametrize("outlier", [0, 60, 1e9])
def test_nobody_is_lost_on_logarithms_where_messages_are_rescaled(outlier, apart):
    """Answers swing between the states, and moves are next to impossible."""
    panel = blank_panel(6, 40, levels=(), measures=1, missing=0)
    panel.measures[:, ::2] += apart
    panel.measures[0, [10, 30]] += outlier
    likelihood, tau = Likelihood(LTA(panel, 2)), np.array([[1, 1e-150], [1e-150, 1]])
    values = {"pi": np.full(2, 0.5), "tau": tau, "mu": [[0], [apart]], "sigma": np.ones((2, 1))}
    theta = np.tile(likelihood.layout.pack(values), (40, 1))
    for backward in (backward_sampling(np.random.default_rng(0)), expectation):
        (counts,) = likelihood.batch(likelihood.program(False, backward), likelihood.point.slope)(
            theta
        )
        for name, total in {"pi": 6, "tau": 6 * 39}.items():
            own = counts[:, likelihood.layout.index[name].ravel()]
            np.testing.assert_allclose(own.sum(axis=1), total)


@pytest.mark.parametrize("seed", range(3))
def test_plain_ffbs_mixes_for_large_overdispersed_counts(seed):
    truth = {"pi": [0.5, 0.5], "tau": [[0.8, 0.2]] * 2, "count_dispersion": [[0.25]] * 2}
    panel, _ = simulate(**truth, count_mean=[[1e3], [3e4]], people=100, waves=3, seed=1)
    fit = sample(LTA(panel, 2), metropolis=False, budget=3_000, seed=seed)
    assert fit.attrs["status"] == "converged"


def test_plain_ffbs_mixes_for_effects_although_the_chains_have_other_trajectories():
    model, _ = simulated_model("item_covariates", people=200)
    fit = sample(model, metropolis=False, ess=400, budget=10_000, seed=1)
    assert fit.attrs["status"] == "converged"
