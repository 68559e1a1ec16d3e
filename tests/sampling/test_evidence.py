import json

import numpy as np
import pytest
from panels import CATALOGUE, TIMED, blank_panel, blank_visits, simulated_model
from scipy.special import logsumexp

import ltabayes as lta
from ltabayes.spec.variables import take_draws

QUICK = ["base", "poisson", "random_intercept", "shared_effects", "measurement_by_wave"]
EXTRA = {
    "two_pairs": (
        {},
        {"states": 4, "forbid": [(1, 3), (1, 4), (2, 3), (2, 4), (3, 1), (3, 2), (4, 1), (4, 2)]},
    ),
    "ordered_waves": ({"waves": 2}, {"measurement": "by_wave", "ordered": True}),
    "ordered_uneven": ({}, {"ordered": True, "priors": {"delta": {"a": [[2, 1], [1, 1]]}}}),
}


def prior_draws(model, count):
    """Any order is met by rejection."""
    rng, parts = np.random.default_rng(1), []
    while sum(len(part["pi"]) for part in parts) < count:
        values = {name: variable.draw(rng, count) for name, variable in model.variables.items()}
        parts.append(take_draws(values, (model.blocks.order.gaps(values) > 0).all(axis=1)))
    return {name: np.concatenate([part[name] for part in parts]) for name in model.variables}


@pytest.mark.parametrize("states", [1, 2, 3])
def test_published_marginal_likelihoods_are_reached(states, shared, reference):
    cases = json.loads((shared / "reference" / "further_models.json").read_text())
    case = cases.get("cases", cases)["marijuana_marginal_likelihood"]["estimates"][str(states)]
    found = lta.marginal_likelihood(lta.sample(reference(f"marijuana_{states}")[0], seed=1))
    error = np.hypot(found.mcse, case.get("monte_carlo_se", 0))
    assert found.log == pytest.approx(case["value"], abs=4 * error)
    assert found.mcse < 0.05


@pytest.mark.parametrize(
    "variant",
    [v if v in QUICK else pytest.param(v, marks=pytest.mark.slow) for v in CATALOGUE | EXTRA],
)
def test_it_is_the_mean_likelihood_of_draws_from_the_prior(variant):
    """With so few answers that average is accurate, and the labels switch freely."""
    shape, options = (CATALOGUE | EXTRA)[variant]
    shape = shape | {"levels": shape.get("levels", (2, 3))[:2], "missing": 0.3}
    blank = blank_visits(12, 3, **shape) if variant in TIMED else blank_panel(12, **shape)
    model = lta.LTA(blank, **{"states": 2, **options})
    model = model.with_panel(model.panel.take(np.arange([4, 2, 2, 1][len(model.panel.numeric)])))
    if model.panel.numeric:  # narrower priors, to keep that average accurate
        priors = {"mu": (0, 0.7), "sigma": (1, 8), "count_mean": (40, 10), "correlation": 0.5}
        priors |= {"beta_mu": (0, 0.02), "beta_count": (0, 0.02)}
        model = model.with_options(priors={n: priors[n] for n in priors if n in model.variables})
    logs = lta.log_likelihood(model, **prior_draws(model, 10_000)).sum(axis=1)
    mean = logsumexp(logs) - np.log(len(logs))
    error = np.exp(logs - mean).std() / np.sqrt(len(logs))

    found = lta.marginal_likelihood(lta.sample(model, draws=1500, seed=1))
    assert found.log == pytest.approx(mean, abs=4 * np.hypot(found.mcse, error))
    assert np.hypot(found.mcse, error) < 0.15  # so that a factor of 2 would show


def test_the_standard_error_is_that_of_repeated_fits():
    model, _ = simulated_model("base", people=150)
    found = [lta.marginal_likelihood(lta.sample(model, seed=seed), seed=seed) for seed in range(12)]
    spread = np.std([own.log for own in found], ddof=1)
    assert 0.35 < spread / np.mean([own.mcse for own in found]) < 2  # χ² with 11 df, at 1 in 10,000


def test_too_few_draws_are_refused():
    with pytest.warns(lta.ConvergenceWarning):
        fit = lta.sample(simulated_model("base", people=50)[0], draws=20, seed=1)
    with pytest.raises(lta.InputError, match="at least 400 draws"):
        lta.marginal_likelihood(fit)


def test_it_is_a_column_of_compare_models():
    model, _ = simulated_model("one_wave", people=200)
    fits = {"one": lta.sample(lta.LTA(model.panel, 1), seed=1), "two": lta.sample(model, seed=1)}
    table = lta.compare_models(fits, seed=1, progressbar=False)
    for name, fit in fits.items():
        assert table.loc[name, "marginal_likelihood"] == lta.marginal_likelihood(fit).log
    assert table["marginal_likelihood"].idxmax() == "two"
