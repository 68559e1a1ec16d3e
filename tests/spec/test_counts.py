import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gamma

import ltabayes as lta

POISSON = {"count_family": "poisson"}
CASES = {
    "earthquakes_poisson_2": {"id": "id", "wave": "year", "counts": ["count"]},
    "epil_poisson": {"id": "subject", "wave": "period", "counts": ["y"]},
}


@pytest.mark.parametrize("name", CASES)
def test_published_maxima_are_reached(name, shared):
    cases = json.loads((shared / "reference" / "further_models.json").read_text())
    case = cases.get("cases", cases)[name]
    panel = lta.read_panel(shared / "data" / case["file"], **CASES[name])
    best = lta.maximum_likelihood(lta.LTA(panel, 2, **POISSON), seed=1)
    assert best.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-3)
    assert best.n_parameters == case["n_parameters"]
    np.testing.assert_allclose(best.values["count_mean"][:, 0], case["estimates"]["rates"], 1e-3)
    np.testing.assert_allclose(best.values["tau"], case["estimates"]["transition"], atol=1e-3)


def wide(*first):
    return pd.DataFrame({"n1": [*first, 0, 3], "n2": [1] * len(first) + [None, 2]})


@pytest.mark.parametrize("value", [-2.5, -37, 0.5, 1e12])
def test_what_is_no_count_is_refused_by_column_and_value(value):
    with pytest.raises(lta.InputError, match=rf"'n1'.* holds {value:.12g}".replace("e+12", "0")):
        lta.read_panel(wide(value), counts={"n": ["n1", "n2"]}, missing={"n": []})


@pytest.mark.parametrize("reading", [{"counts": "{item}{wave}"}, {"items": {"n": "n1:n2"}}])
def test_counts_are_named_as_continuous_items_are(reading):
    panel = lta.read_panel(wide(4), **{"counts": ["n"]} | reading)
    assert (panel.count, panel.items, panel.continuous) == (("n",), (), ())
    np.testing.assert_array_equal(panel.counts[..., 0], [[4, 1], [0, np.nan], [3, 2]])


def test_a_count_has_one_role():
    with pytest.raises(lta.InputError, match="cannot be a count and also continuous"):
        lta.read_panel(wide(4), items={"n": "n1:n2"}, counts=["n"], continuous=["n"])


@pytest.mark.parametrize("metropolis", [True, False])
def test_one_state_gives_the_conjugate_posterior(metropolis):
    panel = lta.read_panel(wide(4), counts={"n": "n1:n2"})
    model = lta.LTA(panel, 1, priors={"count_mean": (2, 0.5)}, **POISSON)
    draws = lta.sample(model, metropolis=metropolis, ess=4000, seed=1).posterior["count_mean"]
    exact = gamma(2 + 10, scale=1 / (0.5 + 5))
    for share in (0.05, 0.5, 0.95):
        error = 4 * np.sqrt(share * (1 - share) / 4000)
        assert (draws < exact.ppf(share)).mean() == pytest.approx(share, abs=error)


def test_the_default_prior_recovers_means_six_orders_of_magnitude_apart():
    means = np.array([[0.02], [8], [20_000]])
    tau = 0.85 * np.eye(3) + 0.05
    panel, _ = lta.simulate(
        pi=[0.7, 0.28, 0.02], tau=tau, count_mean=means, people=400, waves=4, seed=1
    )
    fit = lta.sample(lta.LTA(panel, 3, **POISSON), seed=1)
    draws = fit.posterior["count_mean"].to_numpy()
    assert fit.attrs["status"] == "converged"
    assert (abs(draws.mean((0, 1)) - means) < 4 * draws.std((0, 1))).all()
    assert (draws.std((0, 1)) < [[0.01], [0.3], [30]]).all()


def test_a_state_with_no_events_has_a_maximum_at_zero():
    panel, states = lta.simulate(
        pi=[0.5, 0.5], tau=np.eye(2), count_mean=[[1e-12], [30]], people=100, waves=3, seed=1
    )
    best = lta.maximum_likelihood(lta.LTA(panel, 2, **POISSON), seed=1)
    expected = [0, panel.counts[states == 1].mean()]
    np.testing.assert_allclose(best.values["count_mean"][:, 0], expected, atol=2e-3)
