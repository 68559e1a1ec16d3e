"""Each family's check flags data that the model cannot have made, names the option that mends it,
and is quiet once that option is taken."""

from dataclasses import replace

import numpy as np
import pytest
from panels import blank_panel, clear_truth, simulated_model

import ltabayes as lta

pytestmark = pytest.mark.filterwarnings("ignore::ltabayes.ConvergenceWarning")


def advice(model):
    fit = lta.maximum_likelihood(model, starts=8, seed=1)
    table = lta.predictive_check(fit, replicates=100)
    assert ((table["remedy"] != "") == table["flagged"]).all()
    return " ".join(table["remedy"].unique())


def made(model, **changes):
    return model.with_panel(lta.simulate(model, seed=1, **clear_truth(model) | changes)[0])


@pytest.mark.parametrize(
    ("variant", "wrong", "remedy"),
    [
        ("negative_binomial", {"count_family": "poisson"}, 'count_family="negative_binomial"'),
        ("covariances", {"covariance": "diagonal"}, 'covariance="full"'),
        ("mixture", {"mixture": 1}, "stayers=True or mixture=2"),
    ],
)
def test_a_flag_names_the_option_that_was_left_out(variant, wrong, remedy):
    right = simulated_model(variant, 400)[0]
    assert remedy in advice(replace(right, **wrong)) and not advice(right)


def test_stayers_are_named():
    right = made(lta.LTA(blank_panel(800, 5), 2, stayers=True), stayer_share=0.5)
    assert "stayers=True" in advice(replace(right, stayers=False)) and not advice(right)


def test_an_ordinal_item_that_fails_proportional_odds_is_to_be_read_as_categorical():
    model = lta.LTA(blank_panel(400, levels=(2, 2, 2, 4)), 2)
    delta = clear_truth(model)["delta"]
    delta[:, -4:] = [[0.1, 0.6, 0.2, 0.1], [0.2, 0.1, 0.3, 0.4]]
    panel = (right := made(model, delta=delta)).panel
    ordinal = replace(panel, items=(*panel.items[:3], replace(panel.items[3], ordinal=True)))
    assert "d fails proportional odds" in advice(lta.LTA(ordinal, 2)) and not advice(right)
    assert not advice(made(lta.LTA(ordinal, 2)))


@pytest.mark.parametrize(
    ("item", "effect"), [("a", {"beta_delta": [1.5]}), ("x", {"beta_mu": [0.4]})]
)
def test_an_item_that_depends_on_a_covariate_within_states_is_named(item, effect):
    panel, options = blank_panel(400, levels=(2, 2, 2), measures=1), {"initial_covariates": "sex"}
    right = made(lta.LTA(panel, 2, item_covariates={item: ["sex"]}, **options), **effect)
    found = advice(replace(right, item_covariates={}))
    assert found.count("item_covariates") == 1 and f'{{"{item}": ["sex"]}}' in found
    assert not advice(right)


def test_the_gaps_that_follow_a_death_flag_nothing():
    panel = blank_panel(500, 4, levels=(2,), measures=2, code=999, missing=0)
    panel.measures[..., 1].sort()  # so that nobody outlives a code
    model = made(lta.LTA(panel, 3, known={3: ("y", 999)}, absorbing=3))
    panel = model.panel
    dead = panel.measures[..., 1] == 999
    panel.answers[dead], panel.measures[dead, 0] = -1, np.nan
    panel.measures[:, 1:][dead[:, :-1]] = np.nan
    assert not advice(model.with_panel(panel))
