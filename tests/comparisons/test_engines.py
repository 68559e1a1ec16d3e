"""The two engines against the truth, against each other, and against published results."""

import json
from functools import cache

import arviz as az
import numpy as np
import pytest
from panels import CATALOGUE, simulated_model
from scipy.stats import norm

import ltabayes as lta
from ltabayes.comparisons import imposed_order
from ltabayes.comparisons.inference_data import values_of
from ltabayes.spec.variables import free_values

ALPHA = 1e-4
ENGINES = ("gibbs", "pymc")


def assert_recovered(fit, truth):
    """The truth lies within the posterior's spread, for all parameters at once."""
    model = lta.model_of(fit)
    draws = free_values(model.variables, values_of(fit, model))
    z = (draws.mean(axis=(0, 1)) - free_values(model.variables, truth)) / draws.std(axis=(0, 1))
    assert fit.attrs["status"] == "converged"
    assert abs(z).max() < norm.isf(ALPHA / 2 / z.size)


@cache
def by_gibbs(variant, people):
    model, truth = simulated_model(variant, people)
    return model, truth, lta.sample(model, seed=1, log_likelihood=False)


def agreeing_fits(model, **made):
    fits = {e: made[e] if e in made else lta.sample(model, e, seed=1) for e in ENGINES}
    result = lta.compare(fits, alpha=ALPHA)
    assert result.verdict == "agree", str(result)
    return result.idata


@pytest.mark.parametrize("variant", CATALOGUE)
def test_gibbs_recovers_the_truth(variant):
    _, truth, fit = by_gibbs(variant, 400)
    assert_recovered(fit, truth)


@pytest.mark.slow
@pytest.mark.parametrize("variant", CATALOGUE)
def test_the_engines_agree_and_both_recover_the_truth(variant):
    # With 400 people, a trait beside stayers leaves a long ridge, which NUTS is slow to cover.
    model, truth, gibbs = by_gibbs(variant, 800 if variant == "trait_stayers_covariates" else 400)
    for fit in agreeing_fits(model, gibbs=gibbs).values():
        assert_recovered(fit, truth)


def two_state_study(delta):
    truth = {"pi": np.array([0.7, 0.3]), "tau": np.array([[0.8, 0.2], [0.1, 0.9]])}
    panel, _ = lta.simulate(**truth, delta=delta, people=800, waves=3, seed=1)
    return lta.LTA(panel, 2), truth | {"delta": np.reshape(delta, (2, -1))}


def test_both_engines_recover_the_recovery_study():
    model, truth = two_state_study([[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4])
    for fit in agreeing_fits(model).values():
        assert_recovered(fit, truth)


def test_both_engines_align_profiles_that_cross_and_have_the_same_mean_level():
    low, high = [0.85, 0.15], [0.15, 0.85]
    model, truth = two_state_study([[low, low, high, high], [high, high, low, low]])
    swapped = {
        "pi": truth["pi"][::-1],
        "tau": truth["tau"][::-1, ::-1],
        "delta": truth["delta"][::-1],
    }
    fits = {e: lta.sample(model, e, init=[truth, swapped] * 2, seed=1) for e in ENGINES}
    result = lta.compare(fits, alpha=ALPHA)
    assert result.verdict == "agree"
    as_simulated = result.idata["gibbs"].posterior["pi"][..., 0].mean() > 0.5
    for fit in result.idata.values():
        assert_recovered(fit, truth if as_simulated else swapped)


@pytest.mark.slow
def test_both_engines_keep_an_order_that_the_best_mode_just_breaks():
    delta = [[[0.1, 0.9], [0.85, 0.15]], [[0.9, 0.1], [0.1, 0.9]]]
    panel, _ = lta.simulate(
        pi=[0.9, 0.1], tau=[[0.6, 0.4], [0, 1]], delta=delta, people=300, waves=4, seed=1
    )
    model, free = lta.LTA(panel, 2, absorbing="highest"), lta.LTA(panel, 2, absorbing=2)
    assert model.blocks.order.gaps(lta.maximum_likelihood(free, seed=1).values) < 0
    for fit in agreeing_fits(model).values():
        assert (model.blocks.order.gaps(values_of(fit, model)) > 0).all()


def with_the_dead(people, seed):
    """The dead say no to every item but the first, so theirs is not the highest state."""
    yes = np.array([[0, *[0.1] * 6], [0, *[0.85] * 6], [1, *[0] * 6]])
    truth = {"pi": [0.7, 0.3, 0], "tau": [[0.8, 0.15, 0.05], [0.15, 0.65, 0.2], [0, 0, 1]]}
    delta = np.dstack([1 - yes, yes])
    return lta.simulate(**truth, delta=delta, people=people, waves=4, seed=seed)[0]


@pytest.mark.parametrize("engine", ["gibbs", pytest.param("pymc", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "options", [{"absorbing": "highest"}, {"forbid": [("highest", 1), ("highest", 2)]}], ids=str
)
def test_an_order_that_the_data_contradict_is_named(engine, options):
    panel = with_the_dead(500, seed=1)
    with pytest.warns(lta.ConvergenceWarning, match=f"{next(iter(options))}="):
        fit = lta.sample(lta.LTA(panel, 3, **options), engine, seed=1)
    assert fit.attrs["status"] == "order contradicted"


def test_the_same_absorbing_state_by_its_number_is_no_contradiction():
    fit = lta.sample(lta.LTA(with_the_dead(500, seed=1), 3, absorbing=3), seed=1)
    assert fit.attrs["status"] == "converged"


@pytest.mark.parametrize("seed", range(2, 8))
def test_a_contradicted_order_is_named_whichever_mode_it_forces(seed):
    """In some, lifting the order gains little nearby, and only a search finds the true mode."""
    panel = with_the_dead(600, seed)
    with pytest.warns(lta.ConvergenceWarning, match="absorbing="):
        lta.sample(lta.LTA(panel, 3, absorbing="highest"), draws=200, seed=1)


def test_a_fit_searches_for_a_contradiction_only_once(monkeypatch):
    searched = []
    monkeypatch.setattr(imposed_order, "_contradiction", lambda own: searched.append(own) or "")
    lta.sample(two_state_study([[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4])[0], "pymc", ess=400, seed=1)
    assert len(searched) == 1


def test_plain_ffbs_agrees_with_the_marginal_move():
    model, _ = simulated_model("by_wave", people=200)
    fits = {str(on): lta.sample(model, metropolis=on, seed=1 + on) for on in (False, True)}
    assert lta.compare(fits, alpha=ALPHA).verdict == "agree"


@pytest.mark.slow
def test_both_engines_match_the_marijuana_posterior(reference, shared):
    expected = json.loads((shared / "reference" / "marijuana_posterior.json").read_text())
    for fit in agreeing_fits(reference("marijuana_3")[0]).values():
        for name, mean in expected["mean"].items():
            error = np.hypot(az.mcse(fit)[name], expected["max_mcse"])
            assert (abs(fit.posterior[name].mean(("chain", "draw")) - mean) < 4 * error).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lsay_4", "srhs_3"])
def test_the_engines_agree_on_large_real_panels(name, reference):
    assert set(agreeing_fits(reference(name)[0])) == set(ENGINES)


@pytest.mark.slow
def test_covariate_effects_lie_within_half_a_standard_error_of_lmests(reference):
    model, case = reference("srhs_2_covariates")
    values = values_of(lta.sample(model, ess=2000, seed=1), model)
    for block, baseline in [("initial", values["pi"]), ("transition", values["tau"])]:
        beta, centre = values[f"beta_{block}"], [c for c, _ in model.blocks.scaling[block].values()]
        ours = np.concatenate([(np.log(baseline) - beta @ centre)[..., None], beta], -1).mean(
            (0, 1)
        )
        ours -= ours[0] if block == "initial" else ours[[0, 1], [0, 1]][:, None]
        error = abs(ours - case["estimates"][f"{block}_coef"]["values"])
        assert (error <= np.array(case["standard_errors"][f"{block}_coef"]) / 2).all()


def test_a_real_panel_of_continuous_items_with_gaps_fits(shared):
    items = ["sap", "dap", "hr"]
    panel = lta.read_panel(
        shared / "data" / "heart.csv", id="id", wave="time", items=items, continuous=items
    )
    assert lta.sample(lta.LTA(panel, 2), seed=1).attrs["status"] == "converged"


@pytest.mark.slow
def test_a_random_intercept_stops_a_stable_trait_from_passing_for_staying():
    panel, _ = lta.simulate(
        pi=[0.5, 0.5],
        tau=[[0.6, 0.4], [0.4, 0.6]],
        delta=[[[0.75, 0.25]] * 5, [[0.25, 0.75]] * 5],
        loading=[1.5] * 5,
        people=800,
        waves=3,
        seed=1,
    )
    plain, trait = (
        lta.sample(lta.LTA(panel, 2, random_intercept=on), seed=1) for on in (False, True)
    )
    staying = [
        np.diagonal(fit.posterior["tau"], axis1=2, axis2=3).mean(axis=2) for fit in (plain, trait)
    ]
    assert staying[0].mean() - 0.6 > 4 * staying[0].std()
    assert abs(staying[1].mean() - 0.6) < 4 * staying[1].std()
    ranking = az.compare({"plain": lta.loo(plain), "trait": lta.loo(trait)})
    assert ranking.index[0] == "trait"
    assert abs(ranking.loc["plain", "elpd_diff"]) > 4 * ranking.loc["plain", "dse"]
