import itertools

import numpy as np
import pytest
from panels import CATALOGUE, blank_model, blank_panel

import ltabayes as lta
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.em import Objective
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.symmetry import find_symmetry, relabel

CHAIN = [(1, 3), (3, 1)]
BY_WAVE = {"measurement": "by_wave", "transitions": "by_wave"}
BY_GROUP = {"measurement": "by_group", "group": "sex"}
CASES = {  # options for three states and three waves: the number of permitted relabellings
    "flat": ({}, 6),
    "sticky": ({"priors": {"sticky": 3}}, 6),
    "one_prior_pinned": ({"priors": {"pi": [5, 1, 1]}}, 2),
    "absorbing": ({"absorbing": 3}, 2),
    "forward": ({"forbid": "backward"}, 1),
    "neighbours": ({"forbid": CHAIN}, 2),
    "cycle": ({"forbid": [(1, 3), (2, 1), (3, 2)]}, 3),
    "ordered": ({"ordered": True}, 1),
    "waves_alone": (BY_WAVE, 6**3),
    "waves_alone_with_shared_effects": (
        BY_WAVE
        | {
            "transition_covariates": "stress",
            "transition_effects": "shared",
            "initial_covariates": "age",
        },
        6**3,
    ),
    "first_wave_pinned": (BY_WAVE | {"priors": {"pi": [3, 2, 1]}}, 6**2),
    "waves_tied_by_one_matrix": ({"measurement": "by_wave"}, 6),
    "waves_tied_by_an_item": (BY_WAVE | {"varying_items": "a"}, 6),
    "waves_tied_by_stickiness": (BY_WAVE | {"priors": {"sticky": 1}}, 6),
    "waves_tied_by_stayers": (BY_WAVE | {"stayers": True}, 6),
    "waves_tied_by_effects": (BY_WAVE | {"transition_covariates": "stress"}, 6),
    "groups_alone": (BY_GROUP, 6**2),
    "groups_alone_with_neighbours": (BY_GROUP | {"forbid": CHAIN}, 2**2),
    "groups_tied_by_effects": (BY_GROUP | {"initial_covariates": "age"}, 6),
}


def permitted(symmetry, states):
    every = list(itertools.permutations(range(states)))
    by_slot = [
        [order for order in every if patterns[:, range(states), order].all(axis=1).any()]
        for patterns in symmetry.patterns
    ]
    return np.array(list(itertools.product(*by_slot)))


def assert_invariant(model):
    symmetry, objective = find_symmetry(model), Objective(Likelihood(model))
    values = draw_prior(model, np.random.default_rng(0))
    images = [
        relabel(model, values, order, symmetry.by) for order in permitted(symmetry, model.states)
    ]
    images += [values | {n: -values[n]} for n, own in model.variables.items() if own.mirrored]
    theta = np.array([objective.layout.pack(own) for own in (values, *images)])
    heights = objective.height(theta)
    np.testing.assert_allclose(heights[1:], heights[0], equal_nan=False)


@pytest.mark.parametrize("variant", CATALOGUE)
def test_every_permitted_relabelling_keeps_the_log_posterior(variant):
    assert_invariant(blank_model(variant, people=12))


@pytest.mark.parametrize("case", CASES)
def test_blocks_and_priors_decide_which_relabellings_are_permitted(case):
    options, count = CASES[case]
    model = lta.LTA(blank_panel(12), 3, **options)
    assert len(permitted(find_symmetry(model), 3)) == count
    assert_invariant(model)


def test_blocks_of_states_can_trade_places():
    apart = [(a, b) for a in range(1, 5) for b in range(1, 5) if (a < 3) != (b < 3)]
    assert len(permitted(find_symmetry(lta.LTA(blank_panel(12), 4, forbid=apart)), 4)) == 8


def test_a_prior_that_leans_one_way_pins_the_sign_of_the_loadings():
    panel = blank_panel(12, levels=(2, 2, 2))
    assert lta.LTA(panel, 2, random_intercept=True).variables["loading"].mirrored
    leaning = lta.LTA(panel, 2, random_intercept=True, priors={"loading": (1, 1)})
    assert not leaning.variables["loading"].mirrored
