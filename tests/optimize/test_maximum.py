import json
from dataclasses import replace

import numpy as np
import pytest
from enumeration import log_likelihood_by_enumeration
from objectives import height_and_gradient
from panels import CATALOGUE, blank_panel, simulated_model
from scipy.optimize import minimize

import ltabayes as lta
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.em import Objective
from ltabayes.optimize.modes import atlas_of

REFERENCES = """marijuana_1 marijuana_2 marijuana_3 marijuana_4 marijuana_3_missing
    marijuana_3_by_wave psid_2 psid_3 psid_2_by_wave srhs_3 srhs_5 srhs_2_covariates lsay_4
    lsay_4_by_wave_measurement lsay_grade7_4 lsay_4_female_shared lsay_three_waves_4 gss82_3
    carcinoma_3 speed_2_gaussian""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", REFERENCES)
def test_published_maxima_are_reached(name, reference):
    model, case = reference(name)
    best = lta.maximum_likelihood(model, seed=1)
    assert best.log_likelihood == pytest.approx(case["log_likelihood"], abs=0.02)
    assert best.n_parameters == case["n_parameters"]
    if "transition" in case.get("estimates", {}):
        published = case["estimates"]["transition"]["values"]
        np.testing.assert_allclose(best.estimates["tau"], published, atol=0.005)


def test_no_published_maximum_goes_untested(shared):
    cases = json.loads((shared / "reference" / "maximum_likelihood.json").read_text())
    assert set(cases) == {*REFERENCES, "lsay_4_random_intercept"}


@pytest.mark.slow
def test_the_published_random_intercept_maximum_is_reached_and_passed(reference):
    """Mplus reports the second-highest local maximum; a sum over all paths confirms ours."""
    model, case = reference("lsay_4_random_intercept")
    best = lta.maximum_likelihood(model, seed=1)
    assert best.n_parameters == case["n_parameters"]
    assert abs(np.array(best.maxima) - case["log_likelihood"]).min() < 0.02
    assert best.log_likelihood > case["log_likelihood"] - 0.02
    distinct = model.with_panel(model.panel.take(model.histories.rows, model.histories.frequency))
    enumerated = log_likelihood_by_enumeration(distinct, best.values).sum()
    assert best.log_likelihood == pytest.approx(enumerated)


@pytest.mark.parametrize("variant", CATALOGUE)
def test_the_maximum_beats_the_truth_by_a_chi_squared_amount(variant):
    model, truth = simulated_model(variant, people=250)
    best = lta.maximum_likelihood(model, starts=12, seed=1)
    assert best.log_likelihood == pytest.approx(lta.log_likelihood(model, **best.values).sum())
    gain = 2 * (best.log_likelihood - lta.log_likelihood(model, **truth).sum())
    assert 0 < gain < model.n_parameters + 6 * np.sqrt(2 * model.n_parameters)


@pytest.mark.parametrize("variant", CATALOGUE)
def test_the_gradient_matches_finite_differences(variant):
    model, truth = simulated_model(variant, people=20)
    objective = Objective(Likelihood(model))
    atlas, theta = atlas_of(objective), objective.layout.pack(truth)[None]
    shape = atlas.blank(theta, 0.5)

    def climbed(z):
        return height_and_gradient(objective, z)

    def sampled(z):
        return atlas.evaluate(shape, z)

    for density, z in [(climbed, objective.to_z(theta)), (sampled, atlas.to_z(shape, theta))]:
        up, down = (density(z + step * np.eye(z.size))[0] for step in (1e-6, -1e-6))
        np.testing.assert_allclose(density(z)[1][0], (up - down) / 2e-6, rtol=1e-4, atol=1e-4)


def test_naming_a_state_by_rank_rules_out_a_better_mode_that_breaks_the_order():
    """Here people quit for good, so the state that really absorbs is the lowest."""
    delta = [[[0.2, 0.8]] * 3, [[0.9, 0.1]] * 3]
    panel, _ = lta.simulate(
        pi=[0.8, 0.2], tau=[[0.7, 0.3], [0, 1]], delta=delta, people=300, waves=4, seed=1
    )
    by_number, by_rank = lta.LTA(panel, 2, absorbing=2), lta.LTA(panel, 2, absorbing="highest")
    free, ranked = (lta.maximum_likelihood(model, seed=1) for model in (by_number, by_rank))
    assert by_rank.blocks.order.gaps(free.values) < 0 < by_rank.blocks.order.gaps(ranked.values)
    assert ranked.log_likelihood < free.log_likelihood - 20


def test_a_maximum_against_the_order_is_the_constrained_optimum():
    delta = [[[0.1, 0.9], [0.8, 0.2]], [[0.9, 0.1], [0.25, 0.75]]]
    panel, _ = lta.simulate(
        pi=[0.9, 0.1], tau=[[0.6, 0.4], [0, 1]], delta=delta, people=500, waves=4, seed=1
    )
    model = lta.LTA(panel, 2, absorbing="highest")

    def values(x):
        pairs = np.c_[1 - x, x]
        return {
            "pi": pairs[0],
            "tau": np.array([pairs[1], [0, 1]]),
            "delta": pairs[2:].reshape(2, 4),
        }

    other = minimize(
        lambda x: -lta.log_likelihood(model, **values(x)).mean(),
        [0.1, 0.4, 0.8, 0.1, 0.2, 0.8],
        bounds=[(1e-4, 1 - 1e-4)] * 6,
        constraints={"type": "ineq", "fun": lambda x: model.blocks.order.gaps(values(x))},
        tol=1e-12,
    )
    best = lta.maximum_likelihood(model, seed=1)
    assert 0 < model.blocks.order.gaps(best.values) < 1e-4
    assert best.log_likelihood == pytest.approx(-500 * other.fun, abs=0.002)


def test_estimates_do_not_depend_on_a_covariates_units():
    model, _ = simulated_model("covariates", people=300)
    rescaled = tuple(
        c if c.levels else replace(c, values=c.values * 1e6 + 3e9) for c in model.panel.covariates
    )
    other = replace(model, panel=replace(model.panel, covariates=rescaled))
    first, second = (lta.maximum_likelihood(m, starts=8, seed=1) for m in (model, other))
    assert first.log_likelihood == pytest.approx(second.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(
        first.values["beta_transition"], second.values["beta_transition"] * 1e6, atol=1e-3
    )


def test_a_state_does_not_collapse_on_a_repeated_value():
    panel = blank_panel(40, levels=(), measures=1, missing=0)
    panel.measures[:, :, 0] += 4 * (np.arange(40) % 2)[:, None]
    panel.measures[0] = 2.0
    assert lta.maximum_likelihood(lta.LTA(panel, 2), seed=1).values["sigma"].min() > 0.3


def scores(change):
    """Two states, of whose answers `change` makes many alike."""
    rng = np.random.default_rng(0)
    panel = blank_panel(300, levels=(), measures=1, missing=0)
    panel.measures[..., 0] = change(rng.normal(3 * (np.arange(300) % 2)[:, None], 1, (300, 3)))
    return panel


@pytest.mark.parametrize(
    "change",
    [lambda y: np.minimum(y, 4.5), lambda y: np.maximum(y, -1.5), lambda y: np.round(2 * y) / 2],
    ids=["ceiling", "floor", "rounded"],
)
def test_a_collapsed_state_never_wins(change):
    panel, best = scores(change), {}
    for states in (2, 3, 4):
        try:
            best[states] = lta.maximum_likelihood(lta.LTA(panel, states), seed=1)
        except lta.InputError as error:
            assert states > 2 and "'x'" in str(error)
    assert all(own.values["sigma"].min() > 0.05 for own in best.values())


def test_a_collapse_with_no_alternative_names_its_item_and_value():
    with pytest.raises(lta.InputError, match=r"'x'.* 1\.5|1\.5.*'x'"):
        lta.maximum_likelihood(lta.LTA(scores(lambda y: np.minimum(y, 1.5)), 3), seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
def test_a_maximum_that_few_starts_reach_is_found_past_a_dead_end(shared, seed):
    """No splitting of the second best, which is 175 lower and easier to reach, leads to it."""
    panel = lta.read_panel(shared / "data/mvad.csv", items={"activity": "Jul.93:Jun.99"})
    assert lta.modes(lta.LTA(panel, 5), seed=seed).loc[1, "log_likelihood"] > -16_300
