"""The plots that check samplers show the draws that they were given."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from panels import simulated_model

import ltabayes as lta
from ltabayes.sampling.uniformity import judge_ranks

pytestmark = pytest.mark.filterwarnings("error", "ignore::ltabayes.ConvergenceWarning")
STATES = ["$a^$ <b>", "n/a"]


@pytest.fixture(scope="module")
def model():
    return lta.LTA(simulated_model("by_wave", 200)[0].panel, 2, state_names=STATES)


@pytest.fixture(scope="module")
def comparison(model):
    fits = {"_one": lta.sample(model, seed=1), "$two^$": lta.sample(model, seed=2, chains=3)}
    return lta.compare(fits, alpha=1e-4)


def words(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return "\n".join(text.get_text() for text in figure.findobj(Text))


@pytest.mark.parametrize("plot", ["plot_densities", "plot_forest", "plot_rank", "plot_trace"])
def test_fits_of_different_shapes_are_drawn_with_their_names_as_text(comparison, plot):
    shown = words(getattr(lta, plot)(comparison, "pi"))
    assert all(text in shown for text in ("_one", "$two^$", "pi[$a^$ <b>]", "Verdict: agree"))


def test_densities_are_centred_on_each_fits_mean(comparison):
    (axes,) = lta.plot_densities(comparison, "pi[n/a]").axes
    means = [np.average(line.get_xdata(), weights=line.get_ydata()) for line in axes.lines]
    np.testing.assert_allclose(means, comparison.table["mean"].loc["pi[n/a]"], atol=0.002)


def test_a_forest_gives_parameters_of_another_size_their_own_axis():
    truth = {"pi": [0.5, 0.5], "tau": [[0.97, 0.03], [0.2, 0.8]], "sigma": [[20, 2e-3]] * 2}
    panel, _ = lta.simulate(**truth, mu=[[400, 0.01], [500, 0.02]], people=200, waves=3, seed=1)
    fit = lta.sample(lta.LTA(panel, 2), seed=1)
    shares, large, small = lta.plot_forest(fit, ["pi", "tau", "mu"]).axes
    assert [len(axes.get_yticks()) for axes in (shares, large, small)] == [6, 2, 2]
    draws = fit["posterior"]["mu"].to_numpy()[..., 0]
    wide, _, means = large.collections
    np.testing.assert_allclose(means.get_offsets()[:, 0], draws.mean(axis=(0, 1)))
    ends = np.quantile(draws, [0.025, 0.975], axis=(0, 1)).T
    np.testing.assert_allclose(np.array(wide.get_segments())[..., 0], ends)


def test_traces_are_the_draws_and_carry_the_warning(model):
    fit = lta.sample(model, seed=1, draws=20)
    figure = lta.plot_trace(fit, "pi")
    drawn = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_array_equal(drawn, fit["posterior"]["pi"][..., 0])
    assert "Not converged" in words(figure)


def test_the_rank_envelope_holds_correct_chains(comparison):
    escapes = 0
    for axes in lta.plot_rank(comparison).axes:
        envelope = axes.collections[0].get_paths()[0].vertices[:, 1]
        escapes += max(abs(line.get_ydata()).max() for line in axes.lines) > abs(envelope).max()
    assert escapes <= 3


def test_alignment_brings_switched_chains_together(model):
    fit = lta.sample(model, seed=1, draws=100)
    start = {name: array.mean(["chain", "draw"]) for name, array in fit["posterior"].items()}
    switched = {
        "pi": start["pi"][::-1],
        "tau": start["tau"][::-1, ::-1],
        "delta": start["delta"][::-1],
    }
    raw = lta.sample(model, seed=1, draws=100, chains=2, init=[start, switched], aligned=False)
    before, after = (
        np.ptp([line.get_ydata().mean() for line in axes.lines])
        for axes in lta.plot_alignment(raw).axes[:2]
    )
    assert before > 0.5 > 0.05 > after
    assert "aligned already" in words(lta.plot_alignment(fit, "pi"))


def test_the_calibration_plot_marks_what_fails():
    rng = np.random.default_rng(0)
    ranks = pd.DataFrame({"fine": rng.random(200), "biased": rng.random(200) ** 3})
    figure = lta.plot_calibration(judge_ranks(ranks, np.full(200, 99), 1e-4, 0))
    assert [axes.get_title() for axes in figure.axes] == ["fine", "biased (fails)"]
    at, excess = figure.axes[1].lines[0].get_data()
    np.testing.assert_allclose(excess, at ** (1 / 3) - at, atol=0.15)


def test_an_unknown_parameter_is_refused_with_a_hint(comparison):
    with pytest.raises(lta.InputError, match="no free parameter 'gamma'"):
        lta.plot_forest(comparison, "gamma")
