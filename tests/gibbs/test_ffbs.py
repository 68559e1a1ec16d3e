import numba
import numpy as np
import pytest
from enumeration import path_posterior
from panels import blank_model
from scipy.stats import binom

from ltabayes.exact.backward import expect_counts
from ltabayes.exact.emissions import count_answers
from ltabayes.exact.likelihood import filtered
from ltabayes.exact.trellis import build_trellis
from ltabayes.gibbs.ffbs import draw_counts, draw_paths
from ltabayes.spec.simulation import draw_prior


def plausible(observed, trials, chance):
    """Exact binomial tests of every count, at 1e-4 overall."""
    tail = np.minimum(binom.cdf(observed, trials, chance), binom.sf(observed - 1, trials, chance))
    return 2 * tail.min() * tail.size > 1e-4


@pytest.mark.parametrize(
    "variant", ["base", "by_wave", "ranked_continuous_stayers", "random_intercept"]
)
def test_path_frequencies_match_the_exact_path_posterior(variant):
    model, rng, trials = blank_model(variant, people=6), np.random.default_rng(0), 50_000
    values, trellis = draw_prior(model, rng), build_trellis(model, all_waves=True)
    work = next(filtered(trellis, values))
    for row, history in enumerate(model.histories.of_row):
        paths = np.empty((trials, model.panel.n_waves), dtype=np.int64)
        draw_paths(trellis.tree, work, np.full(trials, history), rng, paths)
        exact = path_posterior(model, values, row)
        observed = np.bincount(np.ravel_multi_index(paths.T, exact.shape), minlength=exact.size)
        assert plausible(observed, trials, exact.ravel())


@numba.njit
def backward_sample(tree, blocks, work, rng):
    draw_counts(tree, work, rng)
    count_answers(blocks.answers, blocks.measures, work)


@pytest.mark.parametrize("frequency", [1, 5, 40, 3000])
def test_counts_are_those_of_people_drawn_one_by_one(frequency):
    """One history: each count's mean and variance follow from its exact path posterior."""
    model, rng, trials = blank_model("base", people=1, seed=3), np.random.default_rng(0), 20_000
    model = model.with_panel(model.panel.take([0], np.array([frequency])))
    values, trellis = draw_prior(model, rng), build_trellis(model, all_waves=True)
    work, tau = next(filtered(trellis, values)), trellis.layout.index["tau"]
    drawn = np.empty((trials, *tau.shape))
    for trial in range(trials):
        backward_sample(trellis.tree, trellis.blocks, work, rng)
        drawn[trial] = work.counts[tau]

    exact = path_posterior(model, values, 0)
    moves = np.zeros((exact.size, *tau.shape))
    for path, (a, b, c) in enumerate(np.ndindex(exact.shape)):
        np.add.at(moves[path], ([a, b], [b, c]), 1)
    mean = np.tensordot(exact.ravel(), moves, 1)
    variance = frequency * np.tensordot(exact.ravel(), (moves - mean) ** 2, 1)
    squares = (drawn - frequency * mean) ** 2
    assert (abs(drawn.mean(0) - frequency * mean) < 4.5 * np.sqrt(variance / trials)).all()
    assert (abs(squares.mean(0) - variance) < 4.5 * squares.std(0) / np.sqrt(trials)).all()

    expect_counts(trellis.tree, trellis.blocks, work)
    np.testing.assert_allclose(work.counts[tau], frequency * mean)
