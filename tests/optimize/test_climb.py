import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from panels import blank_panel, simulated_model

import ltabayes as lta
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize import climb as climbing
from ltabayes.optimize.climb import climb
from ltabayes.optimize.em import FAINT, Objective
from ltabayes.optimize.search import random_start


def starts_of(variant, count, weight=1.0):
    model, _ = simulated_model(variant, people=60)
    objective, rng = Objective(Likelihood(model), weight), np.random.default_rng(0)
    return objective, np.array(
        [objective.layout.pack(random_start(model, rng)) for _ in range(count)]
    )


@pytest.mark.parametrize("variant", ["base", "continuous", "stayers"])
def test_a_climb_is_the_same_in_any_lane_and_after_any_other(variant):
    objective, starts = starts_of(variant, 11)
    ends, values = climb(objective, starts, 200, 1e-4, em_steps=3)
    alone = [climb(objective, start[None], 200, 1e-4, em_steps=3)[0][0] for start in starts]
    np.testing.assert_allclose(ends, alone, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(values, objective.height(ends))


def test_pauses_for_ctrl_c_change_nothing(monkeypatch):
    objective, starts = starts_of("base", 6)
    whole = climb(objective, starts, 30, 1e-4)[0]
    monkeypatch.setattr(climbing, "MOST_WORK", 0)
    np.testing.assert_array_equal(climb(objective, starts, 30, 1e-4)[0], whole)


def test_no_value_ever_falls():
    objective, starts = starts_of("continuous", 5)
    values = [climb(objective, starts, steps, 0.0, em_steps=2)[1] for steps in range(20)]
    np.testing.assert_allclose(values[0], objective.height(starts))
    assert (np.diff(values, axis=0) >= 0).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning:hmmlearn")
def test_an_em_step_is_that_of_baum_and_welch():
    model = lta.LTA(blank_panel(40, waves=12, levels=(4,), missing=0), 3)
    objective = Objective(Likelihood(model), FAINT)
    start = random_start(model, np.random.default_rng(0))
    other = CategoricalHMM(3, n_iter=1, init_params="")
    other.startprob_, other.transmat_, other.emissionprob_ = start.values()
    other.fit(model.panel.answers.reshape(-1, 1), model.panel.lengths)
    ends, _ = climb(objective, objective.layout.pack(start)[None], 1, 0.0, em_steps=1)
    expected = other.startprob_, other.transmat_, other.emissionprob_
    for found, theirs in zip(objective.layout.unpack(ends[0]).values(), expected, strict=True):
        np.testing.assert_allclose(found, theirs)


def test_a_start_that_is_no_point_spoils_no_other():
    objective, starts = starts_of("base", 7)
    sound = climb(objective, starts, 50, 1e-4)[1]
    starts[1] = np.nan
    values = climb(objective, starts, 50, 1e-4)[1]
    np.testing.assert_allclose(values, np.where(np.arange(7) == 1, -np.inf, sound))
