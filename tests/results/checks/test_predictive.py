"""Predictive checks flag what is planted and nothing else; prior sensitivity."""

from dataclasses import replace

import numpy as np
import pytest
from fits import fit_of, known_fit
from panels import VARIANTS, blank_panel, clear_truth, simulated_model
from scipy import stats

import ltabayes as lta
from ltabayes.results.checks import predictive
from ltabayes.results.checks.sensitivity import log_densities

pytestmark = pytest.mark.filterwarnings("ignore::ltabayes.ConvergenceWarning")


def flagged(panel, states):
    model = lta.LTA(panel, states)
    fit = lta.sample(model, draws=100, chains=2, seed=1, progressbar=False)
    table = lta.predictive_check(fit, replicates=50)
    return table.index[table["flagged"]]


def binary_panel(states, rng):
    """Four binary items that each show the state with probability 0.85."""
    panel = blank_panel(*states.shape, levels=(2,) * 4)
    answers = states[..., None] ^ (rng.random(panel.answers.shape) < 0.15)
    return replace(panel, answers=np.where(panel.answers < 0, -1, answers).astype(np.int16))


def test_a_planted_item_dependence_is_flagged():
    panel, rng = simulated_model("base", 500)[0].panel, np.random.default_rng(0)
    copies = rng.random(panel.answers.shape[:2]) < 0.5
    b, d = panel.answers[..., 1], panel.answers[..., 3]
    d[:] = np.where(copies & (b >= 0) & (d >= 0), 2 - b, d)
    assert ("pairs", "b & d") in {label[:2] for label in flagged(panel, 3)}


@pytest.mark.slow
def test_a_planted_dependence_of_continuous_items_is_flagged():
    panel = simulated_model("continuous", 400)[0].panel
    panel.measures[:] += np.random.default_rng(0).normal(0, 0.7, (400, 3, 1))
    assert ("pairs", "x & y") in {label[:2] for label in flagged(panel, 2)}


def test_a_planted_second_order_chain_is_flagged():
    rng = np.random.default_rng(0)
    states = rng.integers(2, size=(800, 4))
    states[:, 1] = states[:, 0] ^ (rng.random(800) < 0.25)
    for wave in (2, 3):  # who stayed last time stays again more often
        moved = states[:, wave - 1] != states[:, wave - 2]
        states[:, wave] = states[:, wave - 1] ^ (rng.random(800) < np.where(moved, 0.5, 0.15))
    assert set(flagged(binary_panel(states, rng), 2).get_level_values("check")) == {"waves"}


def test_a_shift_at_one_wave_is_flagged_in_the_margins():
    panel = simulated_model("base", 1_000)[0].panel
    panel.answers[:500, 1, 0] = 1  # z is about 6, and a flag needs about 4
    assert ("margins", "a", "2") in {label[:3] for label in flagged(panel, 3)}


@pytest.mark.parametrize("overdispersed", [False, True])
def test_counts_that_are_not_poisson_are_flagged_in_the_margins(overdispersed):
    rng = np.random.default_rng(0)
    means = np.repeat([3.0, 20.0], 150)[:, None, None] * np.ones((3, 1))
    counts = rng.poisson(means * rng.gamma(4, 1 / 4, means.shape) if overdispersed else means)
    model = lta.LTA(lta.read_panel(counts, items=["y"], counts=["y"]), 2, count_family="poisson")
    table = lta.predictive_check(lta.sample(model, seed=1), replicates=50)
    assert table.loc["margins", "flagged"].any() == overdispersed


def test_data_from_the_model_are_not_flagged():
    assert flagged(simulated_model("base", 500)[0].panel, 3).empty


@pytest.mark.slow
def test_p_values_are_valid_in_every_variant():
    """At the true parameters and with the fewest replicates, the check is least forgiving."""
    tables = []
    for seed, variant in enumerate(VARIANTS):
        model, truth = simulated_model(variant, 150, seed)
        tables.append(lta.predictive_check(fit_of(model, [truth]), replicates=50, seed=100 + seed))
    assert sum(table["flagged"].any() for table in tables) <= stats.binom.ppf(0.999, 20, 0.01)
    assert np.mean(np.concatenate([table["p_value"] for table in tables]) < 0.05) < 0.07


def test_observed_statistics_use_the_answers_that_were_given():
    model, _, fit = known_fit("mixed_items", people=60)
    observed = lta.predictive_check(fit, replicates=50)["observed"].to_dict()
    b, x = model.panel.answers[..., 1], model.panel.measures[..., 0]
    assert observed["margins", "b", "2", "share 3"] == pytest.approx(
        (b[b[:, 1] >= 0, 1] == 2).mean()
    )
    assert observed["margins", "x", "3", "sd"] == pytest.approx(np.nanstd(x[:, 2]))
    both = (b >= 0) & ~np.isnan(x)
    expected = np.corrcoef(b[both], x[both])[0, 1]
    assert observed["pairs", "b & x", "all", "correlation"] == pytest.approx(expected)
    both = (b[:, [0, 2]] >= 0).all(axis=1)
    table = stats.contingency.crosstab(b[both, 0], b[both, 2]).count
    deviance = stats.chi2_contingency(table, lambda_="log-likelihood").statistic
    expected = np.sqrt(1 - np.exp(-deviance / both.sum()))
    assert observed["waves", "b", "lag 2", "association"] == pytest.approx(expected)


def test_bands_that_tied_answers_leave_empty_are_merged():
    panel = blank_panel(100, waves=1, levels=(), measures=1, missing=0)
    panel.measures[:, 0, 0] = np.maximum(np.arange(100) - 69, 0)
    model = lta.LTA(panel, 1)
    table = lta.predictive_check(fit_of(model, [clear_truth(model)]), replicates=50)
    shares = table["observed"].droplevel([0, 1, 2]).filter(like="share").to_dict()
    assert shares == {
        "share lowest tenth or low": 0.7,
        "share high": 0.2,
        "share highest tenth": 0.1,
    }


def test_replicates_have_the_observed_gaps():
    model = lta.LTA(blank_panel(400, waves=2, levels=(2,), missing=0), 1)
    model.panel.answers[25:, 1] = -1
    fit = fit_of(model, [clear_truth(model) | {"delta": np.full((1, 2), 0.5)}])
    spread = lta.predictive_check(fit)["sd"].xs("share 2", level="statistic").to_numpy()
    assert spread == pytest.approx(0.5 / np.sqrt([400, 25]), rel=4 / np.sqrt(2 * 200))


def test_a_sample_of_people_is_noted():
    table = lta.predictive_check(known_fit("base", people=40)[2], replicates=50, people=10)
    assert table.attrs["notes"] == ("Checked on a random 10 of the 40 people.",)


def test_a_large_panel_gets_fewer_replicates_and_they_stay_valid(monkeypatch):
    monkeypatch.setattr(predictive, "MOST_ANSWERS", 40 * 12)
    assert "of 50 replicates" in lta.predictive_check(known_fit("base", 40)[2]).attrs["intervals"]
    normal = np.random.default_rng(0).normal(size=(51, 100_000))
    p_values = predictive._surprise(normal[0], normal[1:], np.zeros(1), 49)[1]
    assert (p_values < 0.001).sum() <= stats.binom.ppf(0.99, 100_000, 0.001)


def test_the_prior_check_flags_a_prior_that_rules_out_the_data():
    model = simulated_model("base", 200)[0]
    assert not lta.prior_predictive_check(model)["flagged"].any()
    table = lta.prior_predictive_check(replace(model, priors={"delta": {"a": [500, 5]}}))
    assert table.loc[("margins", "a", "1", "share 2"), "flagged"]


def test_a_prior_that_fights_the_data_is_found():
    panel = simulated_model("one_state", 300)[0].panel
    model = lta.LTA(panel, 1, priors={"delta": {"a": [300, 300]}})
    diagnosis = lta.prior_sensitivity(lta.sample(model, draws=1_000, seed=1))["diagnosis"]
    assert diagnosis["delta[1, a=1]"] == "prior and data both matter"


def test_default_priors_do_not_matter_with_many_people():
    model = lta.LTA(blank_panel(1_000), 1)
    table = lta.prior_sensitivity(lta.sample(model, draws=500, seed=1))
    assert (table["diagnosis"] == "").all() and (table["prior"] > 0).all()


def test_the_log_prior_is_scipys_with_the_jacobians():
    panel = blank_panel(20, levels=(3,), measures=1)
    priors = {"delta": 2, "stayer_share": (2, 3), "mu": (1, 2), "sigma": (0.5, 4)}
    model = lta.LTA(panel, 2, stayers=True, priors=priors)
    draws, expected = [clear_truth(model, seed) for seed in range(2)], []
    for v in draws:
        share = v["stayer_share"]
        simplexes = [(v["pi"], 1), *((r, 1) for r in v["tau"]), *((r, 2) for r in v["delta"])]
        expected.append(
            sum(stats.dirichlet.logpdf(p, p * 0 + a) + np.log(p).sum() for p, a in simplexes)
            + stats.beta.logpdf(share, 2, 3)
            + np.log(share * (1 - share))
            + stats.norm.logpdf(v["mu"], 1, 2).sum()
            + (stats.invgamma.logpdf(v["sigma"] ** 2, 2, scale=0.5) + 2 * np.log(v["sigma"])).sum()
        )
    found = log_densities(model, {n: np.array([v[n] for v in draws]) for n in draws[0]})[:, 1]
    assert np.diff(found) == pytest.approx(np.diff(expected))
