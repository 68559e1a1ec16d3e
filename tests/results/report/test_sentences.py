"""Sentences claim only what the posterior supports, and the methods count who was left out."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fits import fit_of, known_fit
from panels import blank_panel, clear_truth

import ltabayes as lta
from ltabayes.results.report.sentences import findings, methods

TAU = np.array([[0.84, 0.14, 0.02], [0.11, 0.63, 0.26], [0.02, 0.1, 0.88]])


def said(taus, pi=None, waves=3, **options):
    """The findings of a fit with these draws of tau."""
    states = np.shape(taus)[-1]
    model = lta.LTA(blank_panel(12, waves=waves), states, **options)
    rest = clear_truth(model) | {"pi": np.full(states, 1 / states) if pi is None else np.array(pi)}
    return findings(fit_of(model, [rest | {"tau": np.array(tau)} for tau in taus]))


def staying(*stays):
    """The matrix with this diagonal whose moves are equally likely."""
    stays = np.array(stays)[:, None]
    return np.where(np.eye(len(stays)), stays, (1 - stays) / (len(stays) - 1))


def test_a_certain_posterior_tells_who_stays_and_who_moves():
    assert said([TAU], pi=[1.0, 0, 0]) == [
        "Of those in state 1, 84% stay at the next wave and 14% move to state 2.",
        "Of those in state 2, 63% stay, 26% move to state 3 and 11% move to state 1.",
        "Of those in state 3, 88% stay and 10% move to state 2.",
        "The stickiest is state 3, and the most volatile is state 2.",
        "Between waves 1 and 3, state 2 grows from 0% to 21% and state 1 shrinks from 100% to 72% "
        "of people.",
    ]


def test_shares_come_with_their_intervals():
    sentence = said([staying(stay, 0.5) for stay in np.linspace(0.5, 0.9, 41)])[0]
    assert "70% stay at the next wave (51% to 89%) and 30% move to state 2 (11% to 49%)" in sentence


@pytest.mark.parametrize(("dissent", "is_named"), [(2, True), (3, False), (40, False)])
def test_the_stickiest_state_is_named_only_if_nearly_all_draws_agree(dissent, is_named):
    draws = [staying(0.9, 0.8, 0.5)] * (100 - dissent) + [staying(0.8, 0.9, 0.5)] * dissent
    text = " ".join(said(draws))
    assert ("The stickiest is state 1" in text) == is_named
    assert ("No one state is clearly the stickiest." in text) != is_named
    assert "most volatile is state 3" in text


def test_neither_of_two_absorbing_states_is_the_stickiest():
    text = " ".join(said([staying(0.6, 1, 1)], absorbing=[2, 3]))
    assert "stickiest is" not in text and "The model lets nobody leave state 3." in text


def test_no_move_is_singled_out_from_rivals_that_may_be_commoner():
    draws = np.array([staying(0.7, 0.7, 0.7, 0.7)] * 10)
    draws[:, 0, 1:] = [[0.2, 0.06, 0.04]] * 7 + [[0.04, 0.06, 0.2]] * 3
    assert "move to" not in said(draws)[0] and "30% leave, with no clear" in said(draws)[0]
    draws[7:, 0, 1:] = [0.2, 0.04, 0.06]  # only the second place is open
    assert said(draws)[0].endswith("70% stay at the next wave and 20% move to state 2.")


@pytest.mark.parametrize(
    ("stays", "claim"),
    [
        (np.linspace(0.85, 0.95, 50), "state 1 grows from 50% to 59%"),
        (np.linspace(0.7, 1.0, 50), "no clear rise or fall"),  # the mean grows by 4 points
        (np.linspace(0.6, 0.98, 50), "no clear rise or fall"),  # the mean does not change
        (np.linspace(0.79, 0.81, 50), "hardly change"),
    ],
)
def test_a_trend_or_its_absence_needs_the_posteriors_support(stays, claim):
    assert claim in said([staying(stay, 0.8) for stay in stays])[-1]


def test_shares_that_return_to_where_they_began_did_change():
    there_and_back = [[[0.9, 0.1], [0.9, 0.1]], [[0.5, 0.5], [0.5, 0.5]]]
    assert "hardly" not in said([there_and_back], transitions="by_wave")[-1]


def methods_of(model, path):
    lta.save(fit_of(model, [clear_truth(model, seed) for seed in range(16)]), path)
    return methods({"run": lta.load(path)}, {"pi": "flat"})


def test_methods_count_the_people_left_out_of_a_saved_fit(tmp_path):
    table = pd.DataFrame({"a1": [0, 1] * 10, "a2": [0, 0, 1, 1] * 5, "age": range(20), "n": 1})
    table.loc[0, ["a1", "a2"]], table.loc[[1, 2], "age"], table.loc[1, "n"] = None, None, 1500
    panel = lta.read_panel(table, items={"a": ["a1", "a2"]}, covariates=["age"], frequency="n")
    model = lta.LTA(panel, 2, initial_covariates=["age"], missing_covariates="drop")
    text = methods_of(model, tmp_path / "fit.nc")
    assert "answered by 17 people" in text
    assert "1 person who gave no answer at all and 1,501 people who lacked a covariate" in text


def test_one_person_left_out_is_one_person():
    panel = blank_panel(20, missing=0)
    panel.covariate("age").values[0] = np.nan
    model = lta.LTA(panel, 2, initial_covariates=["age"], missing_covariates="drop")
    assert model.panel.notes == ("Left out 1 person who lacked a covariate: 'age' for 1.",)


def test_methods_count_from_the_first_releases_notes_and_from_silent_rows():
    notes = (
        "Left out 2 empty rows.",
        "Left out 1,200 people with no answer at all.",
        "Left out 1 people who lack a covariate: 'age' for 1.",
    )
    panel = replace(blank_panel(20, missing=0), notes=notes)
    panel.answers[:3] = -1
    model = lta.LTA(panel, 2)
    fit = fit_of(model, [clear_truth(model, seed) for seed in range(16)])
    described = json.loads(fit.attrs["model"])
    del described["left_out"]
    fit.attrs["model"] = json.dumps(described)
    text = methods({"run": fit}, {"pi": "flat"})
    assert "answered by 17 people" in text
    assert "1,203 people who gave no answer at all and 1 person who lacked a covariate" in text


@pytest.mark.parametrize(("people", "is_clear"), [(40, False), (2000, True)])
def test_maximum_likelihood_claims_only_what_its_standard_errors_support(people, is_clear):
    truth = {"pi": [0.5, 0.5], "tau": [[0.75, 0.25], [0.33, 0.67]], "waves": 2}
    panel, _ = lta.simulate(
        **truth, delta=[[[0.9, 0.1]] * 6, [[0.1, 0.9]] * 6], people=people, seed=0
    )
    fit = lta.maximum_likelihood(lta.LTA(panel, 2), seed=1)
    text, stay = " ".join(findings(fit)), lta.transitions(fit).loc[1, 1]
    assert ("stickiest is state 1" in text) == is_clear
    assert "{mean:.0%} stay at the next wave ({lower:.0%} to {upper:.0%})".format(**stay) in text


@pytest.mark.parametrize(("variant", "differs"), [("covariates", True), ("base", False)])
def test_sentences_say_why_they_can_differ_from_the_table_of_transitions(variant, differs):
    assert ("so it can differ" in " ".join(findings(known_fit(variant)[2]))) == differs
