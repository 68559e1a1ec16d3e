"""The collection of models against published fits."""

import json

import numpy as np
import pytest
from collection import CASES, published_model

import ltabayes as lta


@pytest.fixture(scope="module")
def published(shared):
    cases = json.loads((shared / "reference" / "further_models.json").read_text())
    return lambda name: (published_model(name, shared / "data"), cases.get("cases", cases)[name])


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"nlsy_ordinal_direct"}))
def test_published_maxima_are_reached(name, published):
    model, case = published(name)
    best = lta.maximum_likelihood(model, seed=1)
    assert best.log_likelihood == pytest.approx(case["log_likelihood"], abs=0.02)
    assert best.n_parameters == case["n_parameters"]


def test_the_ordinal_likelihood_is_lmests_at_its_estimates(published):
    """LMest starts from the stationary distribution, so it has one parameter fewer."""
    model, case = published("nlsy_ordinal_direct")
    theirs, centres = case["estimates"], model.blocks.scaling["item anti"].values()
    at_means = np.dot(theirs["slopes"], [centre for centre, _ in centres])
    values = {
        "pi": theirs["initial"],
        "tau": theirs["transition"],
        "shift": np.transpose([theirs["shift"]]),
        "cut": -(np.array(theirs["cut"]) + np.mean(theirs["shift"]) + at_means),
        "beta_ordinal": theirs["slopes"],
    }
    found = lta.log_likelihood(model, **values).sum()
    assert found == pytest.approx(case["log_likelihood"], abs=1e-3)
    best = lta.maximum_likelihood(model, seed=1)
    assert best.log_likelihood >= found and best.n_parameters == case["n_parameters"] + 1


def test_correlated_items_have_lmests_estimates_and_errors(published):
    model, case = published("nlsy_correlated_2_direct")
    best, theirs = lta.maximum_likelihood(model, seed=1), case["estimates"]
    (r,), sigma = best.values["correlation"], best.values["sigma"]
    covariance = np.outer(sigma, sigma) * [[1, r], [r, 1]]
    np.testing.assert_allclose(covariance, theirs["covariance"], rtol=1e-3)
    for ours, own in [(best.estimates, theirs), (best.standard_errors, case["standard_errors"])]:
        slopes = np.ravel(own["slopes_covariate_item"], order="F")
        np.testing.assert_allclose(ours["beta_mu"], slopes, rtol=0.01)


def test_effects_by_state_have_the_published_errors(published):
    model, case = published("psid_direct_effects")
    best, errors = lta.maximum_likelihood(model, seed=1), case["own_standard_errors"]
    slopes = np.array(case["estimates"]["employment_logit"])[:, 1:]
    np.testing.assert_allclose(best.estimates["beta_delta"], slopes, atol=2e-3)
    errors = np.array(errors["employment_logit"])[:, 1:]
    np.testing.assert_allclose(best.standard_errors["beta_delta"], errors, rtol=0.01)


def test_components_run_from_large_to_small_and_states_from_low_to_high(published):
    model, case = published("psid_mixture_of_chains")
    best, theirs = lta.maximum_likelihood(model, seed=1).values, case["estimates"]
    np.testing.assert_allclose(best["component_share"], theirs["class_sizes"], atol=1e-3)
    np.testing.assert_allclose(best["tau"], np.flip(theirs["transition"], (1, 2)), atol=1e-3)

    model, case = published("lsay_2_then_3")
    best, theirs = lta.maximum_likelihood(model, seed=1).values, case["estimates"]
    for ours, own in zip(best["delta"], theirs["item_probabilities"], strict=True):
        np.testing.assert_allclose(ours[: len(own), 1::2], sorted(own, key=sum), atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_a_default_fit_converges_near_the_maximum(name, published):
    """Twice the drop from the maximum is about chi-squared, with a degree for each parameter."""
    model, _ = published(name)
    fit, best = lta.sample(model, seed=1), lta.maximum_likelihood(model, seed=1)
    assert fit.attrs["status"] == "converged"
    drop = best.log_likelihood - float(fit.sample_stats["total_log_likelihood"].mean())
    assert 0.5 < 2 * drop / model.n_parameters < 1.6
