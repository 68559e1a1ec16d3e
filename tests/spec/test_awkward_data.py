"""Default priors against the truth, on data that make them matter. The engines share those priors.

Panels are drawn here with NumPy, and not by the package.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import ltabayes as lta

PEOPLE, WAVES = 400, 3


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def state(rng):
    """Two sticky states, (person, wave)."""
    return np.cumsum(rng.random((PEOPLE, WAVES)) < [0.4, 0.2, 0.2], axis=1) % 2


def panel_of(reading, **columns):
    person, wave = np.indices((PEOPLE, WAVES)).reshape(2, -1)
    table = pd.DataFrame({"id": person, "wave": wave} | {n: c.ravel() for n, c in columns.items()})
    return lta.read_panel(table, id="id", wave="wave", missing={n: [] for n in columns}, **reading)


def assert_recovers(model, **truth):
    """Each true value lies within 4 posterior sds: 1 chance in 16,000."""
    fit = lta.sample(model, seed=1)
    assert fit.attrs["status"] == "converged"
    for name, value in truth.items():
        draws = fit.posterior[name]
        z = (draws.mean(("chain", "draw")) - np.array(value)) / draws.std(("chain", "draw"))
        assert abs(z).max() < 4, (name, z.values)
    return fit


@pytest.mark.parametrize(
    ("mean", "dispersion"),
    [
        ([1e6, 1.01e6], [1e-6, 1e-6]),
        ([2, 3e7], [0.5, 0.01]),
        ([0.05, 400], [1, 0.2]),
        ([1, 1e4], [6, 0.05]),
    ],
    ids=["huge and nearly Poisson", "far apart", "rare events", "very wide"],
)
def test_counts_of_any_size(mean, dispersion, state, rng):
    m, size = np.take(mean, state), 1 / np.take(dispersion, state)
    panel = panel_of({"counts": ["n"]}, n=rng.negative_binomial(size, size / (size + m)))
    truth = {"count_mean": np.c_[mean], "count_dispersion": np.c_[dispersion]}
    assert_recovers(lta.LTA(panel, 2), **truth)


@pytest.mark.parametrize("mean", [[2, 12], [1e8, 1.001e8]])
def test_poisson_counts_lose_nothing_under_the_default_family(mean, state, rng):
    panel = panel_of({"counts": ["n"]}, n=rng.poisson(np.take(mean, state)))
    fit = assert_recovers(lta.LTA(panel, 2), count_mean=np.c_[mean])
    excess = fit.posterior["count_dispersion"] * fit.posterior["count_mean"]
    assert excess.median(("chain", "draw")).max() < 0.3
    wide, plain = (
        lta.maximum_likelihood(lta.LTA(panel, 2, count_family=family), seed=1).log_likelihood
        for family in ("negative_binomial", "poisson")
    )
    assert -1e-3 < wide - plain < 6


@pytest.mark.parametrize("shift", [1.5, 5])
def test_ordinal_items_with_rare_levels_and_distant_states(shift, state, rng):
    cut = shift * np.array([-1.3, -0.7, -0.69, 0.8, 1.2]) + [0, 0, 0.02, 0, 3]
    trait = shift * (2 * state[..., None] - 1) + rng.logistic(size=(PEOPLE, WAVES, 3))
    answers = dict(zip("abc", np.moveaxis(np.searchsorted(cut, trait), -1, 0), strict=True))
    panel = panel_of({"ordinal": list("abc"), "levels": dict.fromkeys("abc", range(6))}, **answers)
    assert_recovers(lta.LTA(panel, 2), shift=[[-shift] * 3, [shift] * 3], cut=np.tile(cut, 3))


@pytest.mark.parametrize(
    ("covariance", "correlation", "sigma"),
    [
        ("shared_full", [0.99999] * 2, [1, 1]),
        ("full", [0.9999, -0.9999], [1, 1]),
        ("full", [0.9999, 0], [1, 2]),
        ("full", [0.6, -0.3], [0.001, 3]),
    ],
)
def test_nearly_collinear_items_and_states_of_other_scales(
    covariance, correlation, sigma, state, rng
):
    r, sd = np.take(correlation, state), np.take(sigma, state)
    first, second = rng.normal(size=(2, PEOPLE, WAVES))
    x, y = 8 * state + sd * first, 20 * state + sd * (r * first + np.sqrt(1 - r**2) * second)
    y[rng.random(y.shape) < 0.1] = np.nan
    model = lta.LTA(panel_of({"continuous": ["x", "y"]}, x=x, y=y), 2, covariance=covariance)
    own = slice(None) if covariance == "full" else 0
    truth = {"correlation": np.c_[correlation][own], "sigma": np.c_[sigma, sigma][own]}
    assert_recovers(model, mu=[[0, 0], [8, 20]], **truth)


def test_answers_that_tie_on_a_line_leave_the_posterior_proper(state, rng):
    x, y = np.maximum(3 * state + rng.normal(size=(2, PEOPLE, WAVES)) - 1.5, 0).round(1)
    model = lta.LTA(
        panel_of({"continuous": ["x", "y"]}, x=x, y=np.where(state, y, x)), 2, covariance="full"
    )
    fit = lta.sample(model, seed=1)
    assert fit.attrs["status"] == "converged"
    assert 0.99 < fit.posterior["correlation"].max() < 1 - 1e-9


@pytest.mark.parametrize(("effects", "slopes"), [("shared", [50, 50]), ("by_state", [50, -20])])
def test_covariates_that_explain_nearly_all_of_an_item(effects, slopes, state, rng):
    dose = rng.normal(size=state.shape)
    y = 300 * state + np.take(slopes, state) * (dose - dose.mean()) + rng.normal(size=state.shape)
    panel = panel_of({"continuous": ["y"], "covariates": ["dose"]}, y=y, dose=dose)
    model = lta.LTA(panel, 2, item_covariates={"y": ["dose"]}, item_effects=effects)
    assert_recovers(
        model, sigma=1, beta_mu=np.c_[slopes][slice(None) if effects != "shared" else 0]
    )


def test_no_probability_depends_on_the_units_of_items_or_covariates(state, rng):
    dose, x, y = rng.normal(size=(3, PEOPLE, WAVES)) + 2 * state
    yes = (rng.random(state.shape) < expit(dose - 1)) * 1
    reading = {"continuous": ["x", "y"], "items": ["yes"], "covariates": ["dose"]}
    options = {"covariance": "full", "item_covariates": {"x": ["dose"], "yes": ["dose"]}}
    first, second = (
        lta.LTA(panel_of(reading, x=x * a + 5, y=y / a, dose=dose / a, yes=yes), 2, **options)
        for a in (1, 1e5)
    )
    for name, variable in first.variables.items():
        other = second.variables[name]
        for one, two, part in zip(variable.prior, other.prior, other.prior._fields, strict=True):
            if part in ("mean", "sd", "guess"):
                one, two = (
                    (n - v.centre * (part == "mean")) / v.unit
                    for n, v in [(one, variable), (two, other)]
                )
            np.testing.assert_allclose(one, two, rtol=1e-5, atol=1e-8, err_msg=name)


def test_death_is_recovered_when_an_answer_reveals_it():
    """Death is not the highest state here, as the disability items are 0 after it."""
    rng, tau = np.random.default_rng(0), np.array([[0.8, 0.15, 0.05], [0.15, 0.65, 0.2], [0, 0, 1]])
    states = np.zeros((600, 4), int)
    states[:, 0] = rng.random(600) < 0.3
    for wave in range(1, 4):
        states[:, wave] = (rng.random((600, 1)) > tau[states[:, wave - 1]].cumsum(1)).sum(1)
    disabled = rng.random((600, 4, 6)) < np.array([0.1, 0.85, 0])[states][..., None]
    panel = lta.read_panel(np.dstack([states == 2, disabled]).astype(int))
    model = lta.LTA(panel, 3, known={3: (panel.items[0].name, 1)}, absorbing=3)
    fit = assert_recovers(model, tau=tau)
    assert_recovers(replace(model, absorbing="highest"), tau=tau)
    found = lta.classify(fit)["state"].to_numpy().reshape(states.shape)
    np.testing.assert_array_equal(found == 3, states == 2)
