import weakref
from dataclasses import replace

import numpy as np
import pytest
from enumeration import log_likelihood_by_enumeration
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from panels import CATALOGUE, blank_model, blank_panel

import ltabayes as lta
from ltabayes.data.panel import Item
from ltabayes.exact import likelihood
from ltabayes.spec.simulation import draw_prior


@pytest.mark.parametrize("variant", CATALOGUE)
def test_the_likelihood_is_the_sum_over_all_paths(variant):
    model = blank_model(variant, people=9)
    model = model.with_panel(model.panel.take(np.arange(9), np.arange(9) % 3 + 1))
    values = draw_prior(model, np.random.default_rng(1))
    expected = log_likelihood_by_enumeration(model, values)
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected, atol=1e-10)
    assert likelihood.total_log_likelihood(model, values) == pytest.approx(expected.sum())


@pytest.mark.parametrize("outlier", [0, 1e4])
def test_the_total_is_the_sum_over_many_people_who_leave_at_any_wave(outlier):
    rng, panel = np.random.default_rng(0), blank_panel(2_500, 20, levels=(), measures=1)
    panel.measures[np.arange(20) > rng.integers(20, size=(2_500, 1))] = np.nan
    panel.measures[:, 0] = rng.normal(size=(2_500, 1))
    panel = panel.take(np.arange(2_500), 1 + (np.arange(2_500) % 9 == 0))
    model = lta.LTA(panel, 2, absorbing=2 if outlier else ())
    values = draw_prior(model, rng) | {"mu": np.array([[0.0], [1 + outlier]])}
    total = likelihood.total_log_likelihood(model, values)
    assert total == pytest.approx(lta.log_likelihood(model, **values).sum(), rel=1e-12)


@pytest.mark.parametrize("states", [4, 5, 6])
@pytest.mark.parametrize("waves", [2, 3])
def test_each_move_can_have_its_own_matrix(states, waves):
    model = lta.LTA(blank_panel(30, waves, levels=(2,)), states, transitions="by_wave")
    values = draw_prior(model, np.random.default_rng(1))
    expected = log_likelihood_by_enumeration(model, values)
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected, atol=1e-10)


def test_a_long_series_matches_hmmlearn():
    model = lta.LTA(blank_panel(2, waves=5000, levels=(4,), missing=0), states=3)
    values = draw_prior(model, np.random.default_rng(0))
    other = CategoricalHMM(3)
    other.startprob_, other.transmat_, other.emissionprob_ = values.values()
    expected = [other.score(series) for series in model.panel.answers]
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected)


def test_continuous_items_match_hmmlearn_even_with_a_far_outlier():
    panel = blank_panel(3, waves=300, levels=(), measures=2, missing=0)
    panel.measures[0, 7, 1] = 500
    model = lta.LTA(panel, states=3)
    values = draw_prior(model, np.random.default_rng(0))
    other = GaussianHMM(3, covariance_type="diag")
    other.startprob_, other.transmat_, other.means_ = values["pi"], values["tau"], values["mu"]
    other.covars_ = values["sigma"] ** 2
    expected = [other.score(series) for series in panel.measures]
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected)


@pytest.mark.parametrize(("waves", "items"), [(200, 10), (2, 1500)])
def test_many_answers_do_not_underflow(waves, items):
    panel = blank_panel(2, waves, levels=(2,), missing=0)
    names = tuple(Item(f"item{j}", ("1", "2")) for j in range(items))
    panel = replace(panel, answers=np.repeat(panel.answers, items, axis=2), items=names)
    even = np.full((2, 2 * items), 0.5)
    found = lta.log_likelihood(lta.LTA(panel, 2), pi=[0.5, 0.5], tau=even[:, :2], delta=even)
    np.testing.assert_allclose(found, waves * items * np.log(0.5))


def test_zero_probabilities_give_no_nan():
    model = lta.LTA(blank_panel(20, levels=(2,), missing=0), states=2, absorbing=2)
    values = {"pi": [1, 0], "tau": [[0.5, 0.5], [0, 1]], "delta": np.eye(2)}
    answers = model.panel.answers[:, :, 0]
    possible = (answers[:, 0] == 0) & (np.diff(answers) >= 0).all(axis=1)
    expected = np.where(possible, np.log(0.5) * (answers[:, :-1] == 0).sum(axis=1), -np.inf)
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected)


def test_leading_axes_of_draws_are_kept():
    model, rng = blank_model("stayers", people=5), np.random.default_rng(0)
    draws = [draw_prior(model, rng) for _ in range(6)]
    stacked = {n: np.reshape([d[n] for d in draws], (2, 3, *draws[0][n].shape)) for n in draws[0]}
    found = lta.log_likelihood(model, **stacked)
    np.testing.assert_allclose(found[1, 2], lta.log_likelihood(model, **draws[5]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pi": [0.5, 0.6, 0.1]}, "must sum to 1"),
        ({"pi": [1.5, -0.5, 0]}, "between 0 and 1"),
        ({"pi": [np.nan, 0.5, 0.5]}, "NaN"),
        ({"tau": np.eye(2)}, r"shape \(from_state, to_state\)"),
        ({"tau": np.full((3, 3), 1 / 3)}, "forbids"),
        ({"deltas": 1}, "Did you mean 'delta'"),
    ],
)
def test_bad_values_are_refused(change, message):
    model = blank_model("forbidden", people=5)
    with pytest.raises(lta.InputError, match=message):
        lta.log_likelihood(model, **draw_prior(model, np.random.default_rng(0)) | change)


def test_a_panel_whose_people_share_no_answers_is_cut_into_pieces(monkeypatch):
    model = blank_model("continuous", people=30)
    values = draw_prior(model, np.random.default_rng(1))
    monkeypatch.setattr(likelihood, "PIECE", 20)
    assert len(likelihood.Likelihood(model).pieces) > 1
    expected = log_likelihood_by_enumeration(model, values)
    np.testing.assert_allclose(lta.log_likelihood(model, **values), expected, atol=1e-10)


def test_working_arrays_are_freed_without_waiting_for_the_collector():
    own = likelihood.Likelihood(blank_model("base", people=9))
    own.evaluate(np.full((1, own.layout.size), 0.5))
    piece = weakref.ref(own.pieces[0])
    del own
    assert piece() is None
