"""Panels with visit times: msm's fits, units, simulation, and what is refused."""

import json
from dataclasses import replace

import numpy as np
import pytest
from collection import TIMED_CASES, published_model
from enumeration import log_likelihood_by_enumeration, path_posterior
from panels import as_timed, blank_model, blank_panel, blank_visits, clear_truth, simulated_model
from scipy.stats import chisquare, kstest

import ltabayes as lta
from ltabayes.spec.simulation import draw_prior, replicate


@pytest.mark.parametrize("name", TIMED_CASES)
def test_msms_maxima_and_standard_errors_are_reached_from_one_start(name, shared):
    cases = json.loads((shared / "reference" / "further_models.json").read_text())
    model, case = published_model(name, shared / "data"), cases.get("cases", cases)[name]
    best, theirs = lta.maximum_likelihood(model, starts=1, seed=1), case["estimates"]
    assert best.log_likelihood == pytest.approx(case["log_likelihood"], abs=0.02)
    assert best.n_parameters == case["n_parameters"]
    free, errors = model.variables["rates"].free, best.standard_errors
    if "log_hazard_ratios" in theirs:  # whose rates are for a donor aged 0
        for ours, key in [(best.estimates, "log_hazard_ratios"), (errors, "log_hazard_ratios_se")]:
            np.testing.assert_allclose(ours["beta_transition"][..., 0], theirs[key]["dage10"], 0.02)
        return
    np.testing.assert_allclose(best.values["rates"][free], np.array(theirs["Q"])[free], 0.005)
    np.testing.assert_allclose(errors["rates"].data[free], np.array(theirs["Q_se"])[free], 0.02)
    if item := theirs.get("item"):
        assert errors["beta_mu"].item() == pytest.approx(item["acute_se"], rel=0.02)
        relative = (errors["sigma"] / best.estimates["sigma"])[:2, 0]
        np.testing.assert_allclose(relative, item["log_sd_se"], rtol=0.02)


@pytest.mark.parametrize("variant", ["timed_covariates", "timed_misreports"])
def test_the_posterior_does_not_depend_on_the_unit_of_time(variant):
    """The same seed then takes the same steps, but for rounding."""
    model, _ = simulated_model(variant, 200)
    seconds = replace(model, panel=replace(model.panel, time=model.panel.time * 2**25 + 1e9))
    first, second = (lta.sample(own, seed=1).posterior for own in (replace(model), seconds))
    for name, variable in model.variables.items():
        one, other = first[name].data, second[name].data * (2**25 if name == "rates" else 1)
        error = one.std(axis=(0, 1)) * np.sqrt(2 / 1000)
        assert (abs(one.mean((0, 1)) - other.mean((0, 1))) <= 4 * error)[variable.free].all()


def test_simulated_deaths_come_at_exponential_times_and_end_the_visits():
    panel = as_timed(blank_panel(3000, 4, levels=(2,), missing=0), 4, [0, 0.3, 2, 60])
    panel.answers[:] = 0
    model = lta.LTA(panel, 2, misreport=[], start=1, exact=2)
    values = {"pi": [1, 0], "rates": [[-0.5, 0.5], [0, 0]], "delta": np.eye(2)}
    found, states = lta.simulate(model, seed=1, **values)
    dead = found.answers[:, 0, 0] == 1
    assert dead.sum() == 3000 and (states[dead] == 1).all()
    assert kstest(found.time[dead], "expon", (0, 2)).pvalue > 1e-3
    assert not (found.answered[:, 0] & (states[:, 0] == 1) & ~dead).any()
    best = lta.maximum_likelihood(model.with_panel(found), seed=1)
    assert best.values["rates"][0, 1] == pytest.approx(3000 / found.time[dead].sum(), rel=1e-5)


def test_the_default_prior_lets_rates_differ_by_orders_of_magnitude():
    rng, rates = np.random.default_rng(0), np.array([[0, 0.02, 0], [30, 0, 3], [0, 0.005, 0]])
    gaps = 10 ** rng.uniform(-2.5, 1.5, (1000, 6)).round(1)
    model = lta.LTA(
        as_timed(blank_panel(1000, 6, (3,), missing=0), 6, gaps),
        3,
        misreport=[],
        forbid=[(1, 3), (3, 1)],
    )
    truth = {"pi": [0.3, 0.4, 0.3], "rates": rates, "delta": np.eye(3)}
    fit = lta.sample(replace(model, panel=lta.simulate(model, seed=1, **truth)[0]), seed=1)
    draws = fit.posterior["rates"].data[..., rates > 0]
    assert fit.attrs["status"] == "converged"
    assert (abs(draws.mean((0, 1)) - rates[rates > 0]) < 4 * draws.std((0, 1))).all()


def test_frequencies_and_the_order_of_people_do_not_matter():
    model = blank_model("timed_code", 20)
    values, rows = clear_truth(model), np.array([7, 3, 3, 3, 0, 11])
    each = lta.log_likelihood(model, **values)
    grouped = model.with_panel(model.panel.take(np.array([7, 3, 0, 11]), np.array([1, 3, 1, 1])))
    for other in (grouped, model.with_panel(model.panel.take(rows))):
        np.testing.assert_allclose(lta.log_likelihood(other, **values), each[rows])
        assert len(other.histories) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transitions": "by_wave"}, "needs waves"),
        ({"stayers": True}, "needs waves"),
        ({"mixture": 2}, "needs waves"),
        ({"measurement": "by_wave"}, "needs waves"),
        ({"states": [2, 3]}, "needs waves"),
        ({"forbid": [(1, 1)]}, "staying cannot be forbidden"),
        ({"exact": 3}, "only if an answer reveals it"),
        ({"exact": 3, "misreport": [(2, 3)]}, "only if an answer reveals it"),
        ({"misreport": [(1, 7)]}, "no level '7'"),
        ({"misreport": [1, 2]}, "pairs"),
        ({"misreport": [], "states": 4}, "has none with so many"),
        ({"verified": "first"}, "needs misreport"),
        ({"misreport": [], "verified": "age"}, "0 or 1 in 'age'"),
        ({"misreport": [], "forbid": "backward"}, r"id \d+ at the time \d"),
        ({"misreport": [], "start": 1}, r"id \d+ at the time \d"),
        ({"start": 1, "initial_covariates": "age"}, "one first state"),
        ({"priors": {"sticky": 2}}, "has no tau"),
    ],
)
def test_what_makes_no_sense_with_visit_times_is_refused(options, message):
    with pytest.raises(lta.InputError, match=message):
        lta.LTA(blank_visits(30, levels=(3, 2)), **{"states": 3} | options)


def test_waves_take_misreports_and_first_states_but_no_exact_times():
    panel, options = (
        blank_panel(6, levels=(3,), missing=0),
        {"misreport": [(1, 2)], "start": [1, 3]},
    )
    panel.answers[:, 0] = 0
    model = lta.LTA(panel, 3, verified="first", **options)
    assert model.n_parameters == 1 + 6 + 1
    values = clear_truth(model)
    chance = values["pi"][0] * np.einsum(
        "a,ap,ab,bp->p",
        values["tau"][0],
        values["delta"][:, panel.answers[:, 1, 0]],
        values["tau"],
        values["delta"][:, panel.answers[:, 2, 0]],
    )
    np.testing.assert_allclose(lta.log_likelihood(model, **values), np.log(chance))
    with pytest.raises(lta.InputError, match="each visit's time"):
        lta.LTA(panel, 3, exact=3, **options)


def test_paths_drawn_given_what_is_revealed_follow_their_posterior():
    model, rng = blank_model("timed_code", 5), np.random.default_rng(0)
    blind = replace(model.panel, counts=model.panel.counts * np.nan)
    blind.measures[blind.measures != 999] *= 0
    values = clear_truth(model) | {"rates": np.array([[0, 1, 0.1], [0.5, 0, 2], [0, 0, 0]])}
    values |= {"mu": np.zeros((3, 2)), "sigma": np.ones((3, 2))}
    for row in (0, 1):  # who lives, and who dies
        one = model.with_answers(blind).take(np.array([row]))
        panel, states = replicate(one.take(np.zeros(3000, int)), values, rng, revealed=True)
        np.testing.assert_array_equal(panel.time, np.tile(one.panel.time, 3000))
        exact = path_posterior(one, values, 0)
        seen = np.zeros_like(exact)
        np.add.at(seen, tuple(states.reshape(3000, -1).T), 1)
        assert not seen[exact == 0].any()
        assert chisquare(seen[exact > 0], 3000 * exact[exact > 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"covariance": "full", "count_family": "poisson", "ordered": True},
        {"group": "sex", "measurement": "by_group", "varying_items": ["b", "x"]},
        {"item_covariates": dict.fromkeys(["a", "b", "y", "visits"], "stress")},
        {"transition_covariates": "center(age) * stress", "forbid": "backward"},
    ],
)
def test_every_family_and_option_works_with_visit_times(options):
    panel = blank_visits(30, 3, levels=(2, 4), ordinal=1, measures=2, counts=1)
    model = lta.LTA(panel, 3, known={3: ("y", 999)}, exact=3, **options)
    values = draw_prior(model, np.random.default_rng(0))
    few = model.with_answers(lta.simulate(model, seed=1, **values)[0]).take(np.arange(6))
    expected = log_likelihood_by_enumeration(few, values)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(lta.log_likelihood(few, **values), expected, 1e-6)
