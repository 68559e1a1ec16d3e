"""The collection's options: what they combine with, what they refuse, and their own arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import log_likelihood_by_enumeration
from panels import blank_model, blank_panel, clear_truth
from scipy.special import gammaln
from scipy.stats import chisquare

import ltabayes as lta
from ltabayes.comparisons.alignment import align
from ltabayes.spec.blocks.covariance import Correlations
from ltabayes.spec.blocks.ordinal import Increasing
from ltabayes.spec.symmetry import count_copies, relabel

EVERY_FAMILY = {"levels": (3, 2, 4), "ordinal": 1, "measures": 2, "counts": 1, "code": 999}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"states": [2, 3]}, "2 numbers for 3 waves"),
        ({"states": [2, 0, 2]}, "whole number"),
        ({"mixture": 0}, "whole number"),
        ({"mixture": 2, "states": 1}, "one state"),
        ({"known": {3: "dead"}}, "takes a mapping"),
        ({"known": {4: ("a", 1)}}, "no state 4"),
        ({"known": {"highest": ("a", 1)}}, "no rank"),
        ({"known": {3: ("a", "dead")}}, "no level 'dead'"),
        ({"known": {3: ("x", "dead")}}, "needs a number"),
        ({"known": {3: ("x", 999)}}, "No answer to 'x' is 999"),
        ({"known": {3: ("visits", 0)}}, "by chance"),
        ({"known": {2: ("a", 1), 3: ("a", 1)}}, "two states"),
        ({"known": {2: ("b", 1), 3: ("b", 2)}}, "leaves none"),
        ({"known": {3: ("y", 999)}, "absorbing": 3}, r"answers of id \d+ at wave"),
        ({"known": {3: ("b", 2)}, "item_covariates": {"b": "sex"}}, "nothing to explain"),
        ({"item_covariates": ["sex"]}, "takes a mapping"),
        ({"item_covariates": {"visit": ["sex"]}}, "Did you mean 'visits'"),
        ({"item_covariates": {"a": ["height"]}}, "under covariates"),
        ({"item_effects": "by_state"}, "needs item_covariates"),
        (
            {"item_covariates": {"a": "sex"}, "group": "sex", "measurement": "by_group"},
            "constant within each group",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(lta.InputError, match=message):
        lta.LTA(blank_panel(30, **EVERY_FAMILY), **{"states": 3} | options)


def test_collinear_items_are_refused_by_name():
    panel = blank_panel(60, levels=(), measures=3, missing=0)
    panel.measures[..., 2] = 3 * panel.measures[..., 0] + 1
    with pytest.raises(lta.InputError, match="'x', 'z' are collinear"):
        lta.LTA(panel, 2, covariance="full")


def test_a_covariate_may_be_missing_where_its_item_has_no_answer_to_explain():
    panel = blank_panel(30, **EVERY_FAMILY)
    panel.covariate("stress").values[~(panel.measures[..., 1] < 999)] = np.nan
    model = lta.LTA(panel, 3, known={3: ("y", 999)}, item_covariates={"y": "stress"})
    assert model.panel.n_people == 30 and np.isfinite(model.design.items).all()
    with pytest.raises(lta.InputError, match="lack a covariate"):
        replace(model, item_covariates={"x": "stress"})


@pytest.mark.parametrize("dispersion", [1e-200, 1e-14, 1e-6, 0.1, 3, 1e4])
def test_the_negative_binomial_is_accurate_from_poisson_to_very_wide(dispersion):
    counts = [0, 1, 7, 10**3, 10**6]
    panel = replace(
        blank_panel(len(counts), 1, levels=(), counts=1),
        counts=np.reshape(counts, (-1, 1, 1)) * 1.0,
    )
    for mean in (0.3, 1e6):
        ways = [np.log1p(dispersion * np.arange(y)).sum() - gammaln(y + 1) for y in counts]
        tail = (counts + 1 / np.array(dispersion)) * np.log1p(dispersion * mean)
        expected = ways + np.log(mean) * np.array(counts) - tail
        values = {"pi": [1], "count_mean": [[mean]], "count_dispersion": [[dispersion]]}
        found = lta.log_likelihood(lta.LTA(panel, 1), **values)
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-6)


@pytest.mark.parametrize(
    ("support", "array"),
    [
        (Increasing((slice(0, 3), slice(3, 4))), [-1, 0.2, 3, -0.5]),
        (Correlations(4), [0.3, -0.2, 0.5, 0.1, 0.4, 0.6]),
    ],
)
def test_a_coded_support_has_the_jacobian_that_it_states(support, array):
    array, step = np.array(array), 1e-6 * np.eye(len(array))
    np.testing.assert_allclose(support.decode(support.encode(array)), array)
    slopes = (support.encode(array + step) - support.encode(array - step)) / 2e-6
    if isinstance(support, Increasing):
        slopes = np.delete(slopes, [part.start for part in support.levels], axis=1)
    stated = support.log_jacobian(array, np.ones(len(array), bool)).sum()
    assert stated == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@pytest.mark.parametrize(
    ("variant", "change"), [("ordinal", "cut"), ("covariances", "correlation")]
)
def test_values_outside_a_coded_support_are_refused(variant, change):
    model = blank_model(variant, 30)
    values = clear_truth(model)
    with pytest.raises(lta.InputError, match=f"{change} is impossible"):
        lta.log_likelihood(model, **values | {change: -2.5 * values[change]})


def test_simulated_ordinal_answers_follow_the_profile():
    panel = blank_panel(4000, waves=1, levels=(5,), ordinal=True, missing=0)
    model = lta.LTA(panel, 3, known={2: ("a", 3)})
    values = clear_truth(model)
    panel, states = lta.simulate(model, seed=1, **values)
    for state, profile in enumerate(model.blocks.emissions[0].profile(values)[0]):
        seen = np.bincount(panel.answers[states == state, 0], minlength=5)
        assert not seen[profile == 0].any() and (profile[2] == (state == 1))
        assert (
            state == 1 or chisquare(seen[profile > 0], seen.sum() * profile[profile > 0])[1] > 1e-3
        )


@pytest.mark.parametrize(("variant", "copies"), [("mixture", 2 * 2), ("states_by_wave", 2 * 6 * 2)])
def test_components_and_each_waves_states_are_aligned(variant, copies):
    model, rng = blank_model(variant, 30), np.random.default_rng(0)
    assert count_copies(model) == copies
    truths = [clear_truth(model, seed) for seed in range(40)]
    draws = {name: np.array([truth[name] for truth in truths]) for name in model.variables}
    by, counts = ("wave", model.states_by_wave) if model.states_by_wave else (None, [model.states])
    orders = [[[*rng.permutation(n), *range(n, model.states)] for n in counts] for _ in truths]
    shuffled = relabel(model, draws, np.array(orders), by)
    for mixture in model.blocks.labelled:
        shuffled = mixture.reordered(shuffled, rng.random((40, model.mixture)).argsort())
    for name, array in align(model, shuffled).items():
        np.testing.assert_array_equal(array, draws[name])


def test_a_known_state_has_no_parameters_for_items_that_it_never_answers():
    panel = blank_panel(200, **EVERY_FAMILY, missing=0)
    dead = panel.measures[..., 1] == 999
    panel.answers[dead], panel.counts[dead], panel.measures[dead, 0] = -1, np.nan, np.nan
    model, living = lta.LTA(panel, 3, known={3: ("y", 999)}), lta.LTA(panel, 2)
    assert model.n_parameters == living.n_parameters + 1 + 4
    values = clear_truth(model)
    again, states = lta.simulate(model, seed=1, **values)
    assert (again.given[states == 2].sum(axis=1) == 1).all()
    few = model.with_panel(again.take(np.arange(5)))
    expected = log_likelihood_by_enumeration(few, values)
    np.testing.assert_allclose(lta.log_likelihood(few, **values), expected)
