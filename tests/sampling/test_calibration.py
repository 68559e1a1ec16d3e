"""Calibration passes correct samplers, fails wrong ones, and gives one result on any executor."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from bugged_sampler import LAST_WAVE, bugged_gibbs
from panels import CATALOGUE, blank_model, blank_panel
from scipy.stats import binom

import ltabayes as lta
from ltabayes.sampling.invariants import invariants
from ltabayes.sampling.uniformity import judge_ranks
from ltabayes.spec.labels import cheapest_orders
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.symmetry import find_symmetry, relabel

ALPHA = 1e-4
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def one_state():
    return lta.LTA(blank_panel(40, waves=1, levels=(2, 3)), 1)


@pytest.fixture(scope="module")
def two_states():
    return lta.LTA(blank_panel(40, levels=(2, 3)), 2)


def conjugate(model, seed, weight=1, repeat=1, draws=100):
    """Exact draws for one state, unless `weight` is changed. Each comes `repeat` times."""
    rng, parts = np.random.default_rng(seed), []
    for answers, item in zip(model.panel.answers.T, model.panel.items, strict=True):
        counts = np.bincount(answers[answers >= 0], minlength=len(item.levels))
        parts.append(rng.dirichlet(1 + weight * counts, (2, draws, 1)))
    delta = np.concatenate(parts, axis=-1).repeat(repeat, axis=1)
    return {"pi": np.ones((2, draws * repeat, 1)), "delta": delta}


def calibrate(model, sampler, **options):
    return lta.calibrate(model, sampler, **{"alpha": ALPHA, "seed": 1} | options)


def test_an_exact_sampler_passes(one_state):
    result = calibrate(one_state, conjugate)
    assert result.passed, result.explanation
    assert "Calibration: pass" in str(result)


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [({"weight": 4}, "too narrow"), ({"weight": 0}, "log-likelihood (draws too low)")],
    ids=["data counted four times", "data ignored"],
)
def test_a_wrong_sampler_fails_with_its_symptom(one_state, fault, symptom):
    result = calibrate(one_state, partial(conjugate, **fault), replicates=100)
    assert not result.passed
    assert symptom in result.explanation


def test_slow_chains_are_thinned_and_reported_but_never_dropped(one_state):
    result = calibrate(one_state, partial(conjugate, repeat=25, draws=4), replicates=100)
    assert result.passed, result.explanation
    assert result.ranks.shape[0] == len(result.ess) == 100
    assert f"In {(result.ess < 20).sum()} of the replicates" in result.explanation


def test_the_band_is_the_test_and_holds_its_level():
    rng, trials, failures = np.random.default_rng(0), 200, 0
    for _ in range(trials):
        result = judge_ranks(pd.DataFrame(rng.random((50, 3))), np.full(50, 99), 0.2, 0)
        ecdf = (result.ranks.to_numpy()[..., None] <= result.band.index.to_numpy()).mean(axis=0)
        lower, upper = result.band.T.to_numpy()
        assert result.passed == ((lower <= ecdf) & (ecdf <= upper)).all()
        failures += not result.passed
    assert 0 < failures <= binom.isf(1e-4, trials, 0.2)


@pytest.mark.parametrize("variant", CATALOGUE)
def test_no_relabelling_changes_a_test_quantity(variant):
    model, rng = blank_model(variant, 10), np.random.default_rng(0)
    symmetry = find_symmetry(model)
    draws = {name: np.stack([value] * 8) for name, value in draw_prior(model, rng).items()}
    shape = (8, model.states, model.states)
    orders = [cheapest_orders(rng.random(shape), patterns) for patterns in symmetry.patterns]
    moved = relabel(model, draws, np.stack(orders, axis=1), symmetry.by)
    moved |= {name: -moved[name] for name, own in model.variables.items() if own.mirrored}
    before, after = (pd.DataFrame(invariants(model, values)) for values in (draws, moved))
    pd.testing.assert_frame_equal(before, after)


def test_threads_give_the_same_ranks(two_states):
    with ThreadPoolExecutor(2) as pool:
        results = [calibrate(two_states, "gibbs", replicates=20, executor=e) for e in (None, pool)]
    pd.testing.assert_frame_equal(results[0].ranks, results[1].ranks, check_exact=True)


def test_a_samplers_error_names_its_replicate(one_state):
    with pytest.raises(lta.InputError, match="no 'delta'") as caught:
        calibrate(one_state, lambda model, seed: {"pi": np.ones((1, 9, 1))})
    assert "replicate 0" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "bad", [{"sampler": "stan"}, {"replicates": 3}, {"people": 0}, {"alpha": 0}]
)
def test_bad_options_are_refused(one_state, bad):
    with pytest.raises(lta.InputError):
        lta.calibrate(one_state, **bad)


@pytest.mark.slow
@pytest.mark.parametrize("bug", [None, LAST_WAVE])
def test_a_users_gibbs_sampler_fails_only_with_a_bug(two_states, bug):
    result = calibrate(
        two_states, partial(bugged_gibbs, bug=bug, draws=200, tune=50), replicates=100
    )
    assert result.passed == (bug is None), result.explanation


@pytest.mark.slow
@pytest.mark.parametrize("variant", CATALOGUE)
def test_gibbs_is_calibrated_on_every_variant(variant):
    """With the search and the warm-up. Geweke's test is the one that looks hard at a sweep."""
    result = calibrate(blank_model(variant, 60), "gibbs", replicates=20, people=12)
    assert result.passed, result.explanation


@pytest.mark.slow
def test_pymc_is_calibrated_and_compiles_once(two_states, monkeypatch):
    from ltabayes.models.nuts import program

    compiled, compile_program = [], program._compile
    monkeypatch.setattr(program, "_compile", lambda *a: compiled.append(1) or compile_program(*a))
    result = calibrate(two_states, "pymc", replicates=20)
    assert result.passed, result.explanation
    assert len(compiled) <= 1


@pytest.mark.slow
@pytest.mark.filterwarnings("default")
def test_a_dask_cluster_gives_the_same_ranks(two_states):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        spread = calibrate(two_states, "gibbs", replicates=20, executor=client.get_executor())
    alone = calibrate(two_states, "gibbs", replicates=20)
    pd.testing.assert_frame_equal(spread.ranks, alone.ranks, check_exact=True)
