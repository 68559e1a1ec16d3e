"""What holds for every table: any model, warnings, frequencies and labels."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from fits import fit_of, known_fit
from panels import VARIANTS, blank_panel, clear_truth
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit, logit
from scipy.stats import norm

import ltabayes as lta

TABLES = [
    lta.summary,
    partial(lta.estimates, name="pi"),
    lta.profiles,
    lta.transitions,
    lta.initial_states,
    lta.prevalence,
    lta.flows,
    lta.durations,
    lta.common_paths,
    lta.odds_ratios,
    lta.item_effects,
    lta.entropy,
    lta.average_probabilities,
    lta.prior_sensitivity,
    partial(lta.predictive_check, replicates=50),
]
BY_PERSON = [lta.classify, partial(lta.sample_paths, draws=2, seed=0)]
pytestmark = pytest.mark.filterwarnings("error")


def check_every_table(fit):
    for function in TABLES + BY_PERSON:
        if function is lta.durations and lta.model_of(fit).states_by_wave:
            continue  # refused, as test_collection.py checks
        table = function(fit)
        assert table.index.is_unique and None not in table.index.names
        assert table.attrs["description"] and table.attrs["warning"] == ""
        if "lower" in table:
            assert not (table["lower"] > table["upper"]).any()
        if function not in (lta.durations, lta.entropy, lta.average_probabilities):
            assert not table.isna().any(axis=None)


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_has_every_table(variant):
    check_every_table(known_fit(variant, draws=30)[2])


def test_one_person_has_every_table():
    model = lta.LTA(blank_panel(1, waves=40, levels=(2,), measures=1), 2)
    check_every_table(fit_of(model, [clear_truth(model, seed) for seed in range(30)]))


def test_every_table_of_an_unconverged_fit_says_so():
    model, draws, _ = known_fit("covariates", draws=30)
    fit = fit_of(model, draws, warning="Not converged: R-hat is 1.2.")
    for function in [*TABLES, *BY_PERSON, lta.forecast]:
        with pytest.warns(lta.ConvergenceWarning, match="R-hat is 1.2") as caught:
            table = function(fit)
        assert [warning.filename for warning in caught] == [__file__]
        assert table.empty or "NOT CONVERGED" in str(table)
        assert table.attrs["warning"] == "Not converged: R-hat is 1.2."
    with pytest.warns(lta.ConvergenceWarning):
        lta.loo(fit)


def test_a_frequency_of_three_is_three_rows():
    model, draws, _ = known_fit("time_groups_covariates", draws=30)
    counted = model.panel.take(np.arange(12), np.arange(12) % 3 + 1)
    rows = counted.person_rows
    spelled = replace(counted.take(rows, np.ones_like(rows)), ids=np.arange(len(rows)))
    one, other = (fit_of(model.with_panel(panel), draws) for panel in (counted, spelled))
    for function in [*TABLES, lta.forecast]:
        pd.testing.assert_frame_equal(function(one), function(other))
    assert lta.loo(one).elpd_i.to_numpy() == pytest.approx(lta.loo(other).elpd_i.to_numpy())
    paths = [lta.sample_paths(fit, seed=1).to_numpy().tolist() for fit in (one, other)]
    assert paths[0] == paths[1]
    people = [lta.classify(fit) for fit in (one, other)]
    totals = [(table["p_1"] * table["frequency"]).sum() for table in people]
    assert totals[0] == pytest.approx(totals[1])


def test_intervals_are_equal_tailed():
    _, draws, fit = known_fit("stayers", draws=21)
    shares = np.sort([values["stayer_share"] for values in draws])
    row = lta.estimates(fit, "stayer_share", prob=0.9).loc["stayer_share"]
    assert row.tolist() == pytest.approx([shares.mean(), shares.std(), shares[1], shares[-2]])


def test_the_summary_leaves_out_forbidden_moves():
    labels = lta.summary(known_fit("forbidden", draws=30)[2]).index
    assert "tau[1, 2]" in labels and "tau[2, 1]" not in labels


def test_profiles_hold_categorical_and_continuous_items_by_wave():
    _, (values,), fit = known_fit("ranked_continuous_stayers", draws=1)
    means = lta.profiles(fit)["mean"]
    assert means["3", 2, "b", "3"] == pytest.approx(values["delta"][1, 4])
    assert means["3", 2, "x", "mean"] == pytest.approx(values["mu"][2, 1, 0])
    assert means["3", 2, "x", "sd"] == pytest.approx(values["sigma"][2, 1, 0])


def test_a_counts_profile_has_the_moments_of_its_poisson_distribution():
    _, (values,), fit = known_fit("poisson", draws=1)
    found = lta.profiles(fit)["mean"].to_numpy().reshape(2, 2, 2)
    counts = stats.poisson(values["count_mean"])
    assert found == pytest.approx(np.dstack([counts.mean(), counts.std()]))


def test_profiles_are_averaged_over_the_trait():
    _, (values,), fit = known_fit("random_intercept", draws=1)
    centre, loading = logit(values["delta"][1, 3]), values["loading"][1]
    expected = quad(lambda trait: expit(centre + loading * trait) * norm.pdf(trait), -9, 9)[0]
    assert lta.profiles(fit).loc[(2, "b", "2"), "mean"] == pytest.approx(expected, abs=1e-5)


def test_labels_keep_their_order_when_unstacked():
    model = lta.LTA(blank_panel(5, waves=11), 2, state_names=["well", "ill"])
    wide = lta.prevalence(fit_of(model, [clear_truth(model)]))["mean"].unstack()
    assert wide.columns.tolist() == ["well", "ill"]
    assert wide.index.tolist() == [str(wave) for wave in range(1, 12)]


def test_nearly_empty_states_get_a_note():
    model = known_fit("base", people=30)[0]
    assert lta.prevalence(fit_of(model, [clear_truth(model)])).attrs["notes"] == ()
    rare = np.array([0.5, 0.49, 0.01])
    fit = fit_of(model, [clear_truth(model) | {"pi": rare, "tau": np.tile(rare, (3, 1))}])
    for function in (lta.summary, lta.profiles, lta.transitions, lta.prevalence):
        assert (
            "nearly empty (share of all person-waves): 3 (1.0%)" in function(fit).attrs["notes"][0]
        )


@pytest.mark.slow
def test_five_states_for_thirty_people_from_two_get_that_note():
    panel = known_fit("by_wave", people=30)[0].panel
    with warnings.catch_warnings(action="ignore", category=lta.ConvergenceWarning):
        fit = lta.sample(lta.LTA(panel, 5), draws=300, seed=1, progressbar=False)
        assert "nearly empty" in lta.prevalence(fit).attrs["notes"][0]


def test_bad_arguments_are_named():
    fit = known_fit("base")[2]
    with pytest.raises(lta.InputError, match="between 0 and 1, not 95"):
        lta.prevalence(fit, prob=95)
    with pytest.raises(lta.InputError, match="Did you mean 'tau'"):
        lta.estimates(fit, "Tau")
    with pytest.raises(lta.InputError, match="LTA is not a fit"):
        lta.profiles(lta.model_of(fit))


def test_profiles_say_when_forbidden_moves_leave_the_states_out_of_order():
    model = lta.LTA(blank_panel(200), 3, forbid="backward", state_names=["none", "some", "heavy"])
    rising = clear_truth(model)
    falling = rising | {"delta": rising["delta"][::-1]}
    assert lta.profiles(fit_of(model, [rising])).attrs["notes"] == ()
    (note,) = lta.profiles(fit_of(model, [falling])).attrs["notes"]
    assert "heavy < some < none" in note
