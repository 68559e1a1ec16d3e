"""Tables of a maximum-likelihood result, against those of draws from its normal distribution."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from fits import fit_of
from panels import VARIANTS, blank_panel, simulated_model
from scipy.special import expit, logit

import ltabayes as lta
from ltabayes.optimize.delta import delta_method
from ltabayes.optimize.information import STEP
from ltabayes.results.tables import path_entropy, population
from ltabayes.results.tables.sharing import withhold

pytestmark = pytest.mark.filterwarnings("ignore:The information matrix")
SHARES = [lta.initial_states, lta.transitions, lta.prevalence, lta.flows, lta.average_probabilities]
TABLES = [*SHARES, lta.profiles, lta.durations, lta.odds_ratios, partial(lta.common_paths, top=3)]


@cache
def best_of(variant):
    return lta.maximum_likelihood(simulated_model(variant, 200)[0], starts=6, seed=1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_table_is_that_of_the_estimate_with_intervals_in_range(variant):
    best = best_of(variant)
    alone = fit_of(lta.model_of(best), [best.values])
    for function in TABLES:
        if function is lta.durations and lta.model_of(best).states_by_wave:
            continue  # refused, as test_collection.py checks
        table, expected = function(best), function(alone)["mean"]
        assert table.attrs["intervals"].startswith("Maximum-likelihood estimates and 95%")
        inner = ~table["boundary"]
        assert table["mean"][inner].tolist() == pytest.approx(expected[inner], nan_ok=True)
        table = table[table["mean"].notna()]
        assert (table["lower"] <= table["mean"] + 1e-12).all()
        assert (table["mean"] <= table["upper"] + 1e-12).all()
        if function in SHARES:
            assert (table["lower"] >= 0).all() and (table["upper"] <= 1).all()
    pd.testing.assert_frame_equal(lta.classify(best), lta.classify(alone))
    pd.testing.assert_frame_equal(*(lta.sample_paths(f, 2, seed=1) for f in (best, alone)))


def test_derived_errors_are_the_spread_of_nearby_draws():
    best, rng, shrunk, draws = best_of("covariates"), np.random.default_rng(0), 1e-3, 1000
    weights = shrunk * rng.normal(size=(draws, len(best.spread))) * best.spread / STEP
    near = [
        {name: a[0] + np.tensordot(own, a - a[0], 1) for name, a in best.steps.items()}
        for own in weights
    ]
    fit = fit_of(lta.model_of(best), near)
    for function in [*TABLES, lta.entropy, partial(lta.transitions, at={"stress": [2, 9]})]:
        table = function(best)
        inner = ~table["boundary"]
        expected = function(fit)["sd"][inner] / shrunk
        assert table["sd"][inner].tolist() == pytest.approx(expected, rel=4 / np.sqrt(2 * 400))


def test_thinning_and_sketching_leave_the_steps_whole(monkeypatch):
    best = best_of("covariates")
    whole = lta.prevalence(best)
    monkeypatch.setattr(population, "BUDGET", 1)
    monkeypatch.setattr(population.affordable, "__defaults__", (2,))
    pd.testing.assert_frame_equal(lta.prevalence(best), whole)
    monkeypatch.setattr(population, "MOST_DISTINCT", 100)
    assert lta.prevalence(best)["mean"].tolist() == pytest.approx(whole["mean"])
    whole = lta.entropy(best).loc["all"]
    monkeypatch.setattr(path_entropy, "MOST_DISTINCT", 150)
    sketched = lta.entropy(best).loc["all"]
    assert sketched["mean"] == pytest.approx(whole["mean"])
    assert sketched["sd"] == pytest.approx(whole["sd"], rel=0.2)


def test_a_share_has_the_logit_interval_and_a_mean_the_plain_one():
    panel = blank_panel(50, waves=1, levels=(2,), measures=1, missing=0)
    table = lta.profiles(lta.maximum_likelihood(lta.LTA(panel, 1), starts=2, seed=1), prob=0.9)
    p, y, z = panel.answers.mean(), panel.measures, 1.644854 * np.array([-1, 1])
    expected = [
        expit(logit(p) + z / np.sqrt(50 * p * (1 - p))),
        y.mean() + z * y.std() / np.sqrt(50),
        y.std() * np.exp(z / np.sqrt(100)),
    ]
    np.testing.assert_allclose(table[["lower", "upper"]][1:], expected, rtol=1e-4)


def test_a_share_just_off_the_boundary_has_an_interval_near_it():
    p, sd = np.array([1e-4, 1 - 1e-4, 0.004]), 0.003
    found = delta_method(np.array([p, p, p + STEP]), np.array([0, 0, sd]), (0, 1))
    plain = p + 1.96 * sd * np.array([[-1], [1]])
    assert plain[1, 0] < found.upper[0] < 0.02 and 0.98 < found.lower[1] < plain[0, 1]
    assert found.upper[2] == pytest.approx(expit(logit(p[2]) + 1.96 * sd / p[2] / (1 - p[2])), 1e-4)


def test_the_boundary_is_marked_and_what_the_model_fixes_is_not():
    model, truth = simulated_model("continuous", 200)
    truth |= {"tau": np.array([[0.7, 0.3], [0, 1]]), "mu": 5 * truth["mu"]}
    panel = lta.simulate(model, seed=1, **truth)[0]
    free, fixed = (
        lta.maximum_likelihood(lta.LTA(panel, 2, absorbing=own), starts=8, seed=1)
        for own in ((), 2)
    )
    table = lta.transitions(free)
    assert table["boundary"].tolist() == [False, False, True, True]
    assert table[["mean", "sd"]][2:].to_numpy().tolist() == [[0, 0], [1, 0]]
    assert lta.durations(free).loc[("spell", 2), ["mean", "boundary"]].tolist() == [np.inf, True]
    assert not withhold(table, [True] * 4, 10)["boundary"].any()
    assert not (lta.transitions(fixed)["boundary"].any() or lta.durations(fixed)["boundary"].any())


@pytest.mark.parametrize("variant", ["time_groups_covariates", "stayers"])
def test_it_is_named_saved_and_loaded(variant, tmp_path):
    best = best_of(variant)
    lta.save(lta.name_states(best, ["high", "low"], order=[2, 1]), tmp_path / "best.nc")
    loaded = lta.load(tmp_path / "best.nc")
    assert (loaded.maxima, loaded.reached, loaded.bic) == (best.maxima, best.reached, best.bic)
    for function in (lta.transitions, lta.prevalence):
        ours = function(loaded).rename({"high": 2, "low": 1}).loc[function(best).index]
        np.testing.assert_allclose(ours.to_numpy(float), function(best).to_numpy(float), rtol=1e-5)
    flipped = best.standard_errors["pi"].to_numpy()[..., ::-1]
    np.testing.assert_array_equal(loaded.standard_errors["pi"], flipped)


def test_it_stores_its_model_as_a_fit_does():
    best = best_of("time_groups_covariates")
    fit = fit_of(lta.model_of(best), [best.values])
    assert all(best.attrs[key] == fit.attrs[key] for key in ("model", "ltabayes_format"))


def test_it_passes_the_predictive_check():
    assert not lta.predictive_check(best_of("base"), replicates=50)["flagged"].any()


@pytest.mark.parametrize("function", [lta.loo, lta.prior_sensitivity, lta.marginal_likelihood])
def test_what_needs_a_posterior_says_so(function):
    with pytest.raises(lta.InputError, match="needs a posterior"):
        function(best_of("base"))
