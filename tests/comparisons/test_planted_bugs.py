"""Each classic mistake in a Gibbs sampler is caught, and its twin without the mistake passes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from bugged_sampler import BUGS, MISSING_AS_FIRST, TRANSPOSED, bugged_gibbs
from panels import simulated_model

import ltabayes as lta

ALPHA = 1e-4
CAUSES = dict(
    zip(
        BUGS,
        [
            "a transposed matrix",
            "numpy may draw each wave's state by itself",
            "wider in numpy, as if it lets several people share",
            "wider in numpy, as if it leaves some of the data out",
            "another prior: numpy looks as if",
            "numpy reads a missing answer as the first level",
        ],
        strict=True,
    )
)
pytestmark = pytest.mark.filterwarnings("ignore::ltabayes.ConvergenceWarning")


@cache
def fitted(source):
    if source == "simulated":
        delta = [[[0.97, 0.03]] * 2, [[0.2, 0.8]] * 2]
        truth = {"pi": [0.8, 0.2], "tau": [[0.8, 0.2], [0.05, 0.95]], "delta": delta}
        panel = lta.simulate(people=200, waves=3, seed=0, **truth)[0]
        panel.answers[::7, 1] = -1
        model = lta.LTA(panel, 2)
    else:
        model = lta.LTA(lta.read_panel(source, items={"use": "y1:y5"}), 3)
    return model, lta.sample(model, seed=1, ess=3000, log_likelihood=False)


def check(source, bug, **options):
    model, reference = fitted(source)
    outside = lta.from_draws(model, bugged_gibbs(model, 2, bug=bug, **options))
    result = lta.compare({"gibbs": reference, "numpy": outside}, alpha=ALPHA)
    assert result.verdict == ("disagree" if bug else "agree"), result.explanation
    assert [cause for cause in CAUSES.values() if cause in result.explanation] == (
        [CAUSES[bug]] if bug else []
    ), result.explanation


@pytest.mark.parametrize("bug", [None, *BUGS])
def test_only_bugged_samplers_disagree_on_a_simulated_panel(bug):
    check("simulated", bug, draws=2000)


@pytest.mark.slow
@pytest.mark.parametrize("bug", [None, MISSING_AS_FIRST])
def test_reading_missing_as_the_first_level_disagrees_on_marijuana(shared, bug):
    check(shared / "data" / "marijuana_missing.csv", bug, draws=12_000, tune=500)


@pytest.mark.parametrize("order", [[2, 1, 0], [1, 0, 2]])
def test_another_order_of_one_items_levels_is_named(order):
    model, _ = simulated_model("base", 400)
    answers = model.panel.answers.copy()
    answers[..., 1] = np.append(order, -1)[answers[..., 1]]
    theirs = lta.sample(model.with_panel(replace(model.panel, answers=answers)), seed=2)
    fits = {"ours": lta.sample(model, seed=1), "theirs": lta.from_draws(model, theirs)}
    explanation = lta.compare(fits).explanation
    assert "clearest in delta" in explanation
    assert "order of levels: theirs fits the answers as well once those of b are" in explanation


def test_a_transposed_backward_pass_is_named_where_it_shows_most_at_the_first_wave():
    delta = [[[0.85, 0.15]] * 4, [[0.2, 0.8]] * 4]
    truth = {"pi": [0.7, 0.3], "tau": [[0.8, 0.2], [0.1, 0.9]], "delta": delta}
    model = lta.LTA(lta.simulate(**truth, people=200, waves=3, seed=1)[0], 2)
    draws = bugged_gibbs(model, 2, bug=TRANSPOSED, draws=1000)
    outside = lta.from_draws(model, draws | {"derived": draws["pi"].prod(axis=-1)})
    explanation = lta.compare({"gibbs": lta.sample(model, seed=1), "numpy": outside}).explanation
    assert "numpy is extended" in explanation
    assert "transposed matrix in the backward pass" in explanation


def test_a_matrix_that_is_handed_over_transposed_is_named():
    model, reference = fitted("simulated")
    draws = {name: array.values for name, array in reference["posterior"].items()}
    with pytest.raises(lta.InputError, match="looks transposed"):
        lta.from_draws(model, draws | {"tau": draws["tau"].mT})
