"""Names and orders of states reach the model, the tables and the saved fit."""

from dataclasses import replace

import numpy as np
import pytest
from fits import fit_of, known_fit
from panels import VARIANTS

import ltabayes as lta
from ltabayes.comparisons.inference_data import pooled, values_of
from ltabayes.results.checks.sensitivity import log_densities


def assert_same_posterior(fit, named):
    models = [lta.model_of(each) for each in (fit, named)]
    old, new = ((m, pooled(values_of(f, m))) for m, f in zip(models, (fit, named), strict=True))
    assert lta.log_likelihood(new[0], **new[1]) == pytest.approx(
        lta.log_likelihood(old[0], **old[1])
    )
    assert log_densities(*new)[:, 1] == pytest.approx(log_densities(*old)[:, 1])
    assert new[0].blocks.order.gaps(new[1]) == pytest.approx(old[0].blocks.order.gaps(old[1]))
    assert new[0].n_parameters == old[0].n_parameters


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "states_by_wave"])
def test_reordering_keeps_the_posterior_through_save_and_load(variant, tmp_path):
    model, _, fit = known_fit(variant)
    order, names = np.roll(np.arange(model.states) + 1, 1), ["z", "é $", "a"][: model.states]
    lta.save(lta.name_states(fit, names, order), tmp_path / "fit.nc")
    named = lta.load(tmp_path / "fit.nc")
    assert_same_posterior(fit, named)

    before, after = (lta.prevalence(each)["mean"].unstack() for each in (fit, named))
    assert after.columns.tolist() == named["posterior"]["state"].to_numpy().tolist() == names
    assert after.to_numpy() == pytest.approx(before[order].to_numpy())
    assert lta.model_of(fit).state_names == ()


def test_array_priors_and_named_moves_follow_their_states():
    model, draws, _ = known_fit("ranked_continuous_stayers")
    priors = {
        "pi": [1, 2, 3],
        "tau": [[1], [2], [3]],
        "sticky": [0, 5, 9],
        "delta": {"a": [[1, 2], [3, 4], [5, 6]], "b": [1, 2, 3]},
        "mu": {"x": ([-1, 0, 2], 1)},
        "sigma": ([[0.5], [1], [2]], 3),
        "beta_transition": {"stress": (np.arange(9).reshape(3, 3), 1)},
        "stayer_share": (2, 3),
    }
    names = ["low", "mid", "top"]
    model = replace(model, priors=priors, state_names=names, forbid=[("low", 3)], ordered=True)
    fit = fit_of(model, draws)
    once = lta.name_states(fit, order=["top", "low", "mid"])
    twice = lta.name_states(once, {"top": "lowest"}, order=[2, 1, 3])
    assert lta.model_of(twice).state_names == ("low", "lowest", "mid")
    assert_same_posterior(fit, once)
    assert_same_posterior(fit, twice)


def test_names_reach_people_and_paths():
    fit = lta.name_states(known_fit("by_wave")[2], ["no", "yes"])
    assert lta.classify(fit).columns[:2].tolist() == ["p_no", "p_yes"]
    assert set(lta.classify(fit)["path"]) == set(lta.sample_paths(fit)["state"]) == {"no", "yes"}
    assert "no > no > no" in lta.common_paths(fit).index


def test_a_warning_names_the_parameter_by_its_new_label():
    model, draws, _ = known_fit("base")
    fit = fit_of(model, draws, warning="R-hat is 1.2 for tau[1, 3].")
    assert lta.name_states(fit, order=[2, 3, 1]).attrs["warning"] == "R-hat is 1.2 for tau[3, 2]."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"names": ["a", "b"]}, "Give 3 different state names"),
        ({"names": ["a", "a", "b"]}, "Give 3 different state names"),
        ({"names": "abc"}, "list of 3 names"),
        ({"names": ["a", " ", "b"]}, "list of 3 names"),
        ({"order": [1, 1, 2]}, "each of"),
        ({"order": [0, 1, 2]}, "no state 0"),
    ],
)
def test_bad_names_and_orders_are_refused(arguments, message):
    with pytest.raises(lta.InputError, match=message):
        lta.name_states(known_fit("base")[2], **arguments)
