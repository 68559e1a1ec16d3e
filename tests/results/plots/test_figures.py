import io
import re
import warnings
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fits import fit_of, known_fit
from matplotlib import pyplot
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_hex
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.text import Text
from panels import VARIANTS, blank_panel, clear_truth, simulated_model

import ltabayes as lta
from ltabayes.data.panel import Item
from ltabayes.results.plots import drawing

PLOTS = [
    lta.plot_transitions,
    lta.plot_diagram,
    lta.plot_prevalence,
    lta.plot_flows,
    lta.plot_profiles,
    lta.plot_effects,
    lta.plot_profile_lines,
]
QUICK = ["one_state", "one_wave", "all_families", "ranked_continuous_stayers"]
TAU = np.array([[0.8, 0.17, 0.03], [0.1, 0.6, 0.3], [0.02, 0.08, 0.9]])
PI = np.array([0.7, 0.2, 0.1])

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def exact():
    """A fit whose only draw has TAU and PI."""
    model, values, _ = known_fit("base", 300)
    return fit_of(model, [values[0] | {"pi": PI, "tau": TAU}] * 2)


def texts(owner):
    return [text.get_text() for text in owner.findobj(Text) if text.get_text()]


def selection_table():
    columns = {"bic": [900.0, 700, 720], "elpd_diff": [-90.0, -1, 0], "dse": [9.0, 2, 0]}
    columns |= {"entropy": [np.nan, 0.9, 0.7], "smallest_state": [1, 0.4, 0.05]}
    columns["status"] = ["converged", "converged", "not converged"]
    return pd.DataFrame(columns, pd.Index([1, 2, 3], name="states"))


@pytest.mark.parametrize(
    "variant", [v if v in QUICK else pytest.param(v, marks=pytest.mark.slow) for v in VARIANTS]
)
def test_every_figure_draws_every_variant(variant):
    fit = known_fit(variant, 30, draws=4)[2]
    model = lta.model_of(fit)
    everything = [lta.plot_item_effects, lambda fit: lta.plot_estimates(fit, *model.variables)]
    for plot in PLOTS + everything:
        if plot is lta.plot_diagram and model.states_by_wave:
            continue  # refused, as test_collection.py checks
        figure = plot(fit)
        if variant in QUICK:
            figure.draw_without_rendering()
        assert figure.get_suptitle()
        assert not any("nan" in text.split() for text in texts(figure))


def test_heatmap_has_origins_in_rows(exact):
    (ax,) = lta.plot_transitions(exact).axes
    shown = {text.xy: text.get_text() for text in ax.texts if "[" not in text.get_text()}
    assert shown == {(to, origin): f"{TAU[origin, to]:.2f}" for origin, to in np.ndindex(3, 3)}
    assert (ax.get_ylabel(), ax.yaxis_inverted()) == ("From", True)


def test_prevalence_lines_follow_the_chain(exact):
    lines = np.array([line.get_ydata() for line in lta.plot_prevalence(exact).axes[0].lines])
    np.testing.assert_allclose(lines.T, [PI, PI @ TAU, PI @ TAU @ TAU])


def test_ribbons_are_as_wide_as_the_flows(exact):
    staying, moving, _ = lta.plot_flows(exact).axes[0].findobj(PolyCollection)
    ribbons = [path.vertices for path in [*staying.get_paths(), *moving.get_paths()]]
    widths = [np.ptp(points[points[:, 0] == points[0, 0], 1]) for points in ribbons]
    expected = np.array([PI, PI @ TAU])[:, :, None] * TAU
    np.testing.assert_allclose(sorted(widths), np.sort(expected, axis=None))


def test_diagram_has_an_arrow_for_each_move_above_the_threshold(exact):
    (ax,) = lta.plot_diagram(exact).axes
    circles = ax.findobj(Circle)
    arrows = {
        (circles.index(a.patchA), circles.index(a.patchB)) for a in ax.findobj(FancyArrowPatch)
    }
    assert arrows == {(0, 1), (1, 0), (1, 2), (2, 1)}
    assert {"80%\nstay", "17%", "10%", "30%", "8%"} <= set(texts(ax))
    assert len(lta.plot_diagram(exact, least=0).findobj(FancyArrowPatch)) == 6


def test_diagram_shows_rare_moves_when_all_are_rare():
    model, values, _ = known_fit("base")
    fit = fit_of(model, [values[0] | {"tau": 0.9 * np.eye(3) + 0.1 * TAU}])
    assert len(lta.plot_diagram(fit).findobj(FancyArrowPatch)) >= 2


def test_profile_numbers_are_the_answer_probabilities(exact):
    delta = exact["posterior"]["delta"].mean(["chain", "draw"])
    (ax,) = lta.plot_profiles(exact).axes
    rows = {label.get_position()[1]: label.get_text() for label in ax.get_yticklabels()}
    assert len(ax.texts) == 3 * (1 + 3 + 1 + 4)
    for text in ax.texts:
        x, y = text.get_position()
        expected = delta.sel(state=int(x) + 1, response=rows[y].replace(": ", "="))
        assert text.get_text() == f"{float(expected):.2f}"


def test_forest_shows_each_odds_ratio():
    fit = known_fit("covariates", 30, draws=5)[2]
    ratios = lta.odds_ratios(fit)
    for ax in lta.plot_effects(fit).axes:
        medians = ratios.xs(ax.get_title(), level="covariate")["median"]
        np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 0], medians)


def test_a_vague_effect_is_cut_with_arrows_and_hides_no_other():
    model, (values,), _ = known_fit("covariates", 30, draws=1)
    draws = [values | {"beta_initial": values["beta_initial"] + 0} for _ in range(5)]
    for draw, shift in zip(draws, (-30, -30, 0, 30, 30), strict=True):
        draw["beta_initial"][-1, 0] += shift
    ax = lta.plot_effects(fit_of(model, draws)).axes[0]
    assert [line.get_marker() for line in ax.lines[1:]] == ["<", ">"]
    assert np.ptp(np.log10(ax.get_xlim())) < 6


def test_a_state_keeps_its_colour(exact):
    lines = [to_hex(line.get_color()) for line in lta.plot_prevalence(exact).axes[0].lines]
    circles = [to_hex(c.get_facecolor()) for c in lta.plot_diagram(exact).findobj(Circle)]
    assert lines == circles == [to_hex(colour) for colour in drawing.state_colours(3)]
    assert [len(set(drawing.state_colours(n))) for n in (8, 20)] == [8, 20]


def test_selection_shows_distances_from_the_best_and_marks_doubt():
    bic, loo, *_ = lta.plot_selection(selection_table()).axes
    assert list(bic.lines[0].get_ydata()) == [200, 0, 20]
    assert list(loo.lines[0].get_ydata()) == [90, 1, 0]
    assert list(bic.lines[2].get_xdata()) == [2]
    by_wave = pd.concat({"a": selection_table(), "b": selection_table()}, names=["wave"])
    assert {"wave a", "wave b"} <= set(texts(lta.plot_selection(by_wave)))


def test_checks_name_the_largest_gap_first(exact):
    table = lta.predictive_check(exact, replicates=50)
    margins = table.xs("margins")
    item, wave, statistic = margins["z"].abs().idxmax()
    ax = lta.plot_checks(table).axes[0]
    assert ax.get_yticklabels()[1].get_text() == f"{item}, wave {wave}: {statistic}"
    assert f"{margins['flagged'].sum()} flagged" in ax.get_title("left")


def test_figures_carry_the_warning_also_on_the_users_axes():
    model, values, _ = known_fit("groups", 30)
    fit, settings = fit_of(model, values, warning="Unmixed."), dict(matplotlib.rcParams)
    for plot in PLOTS:
        figure, (ax, other) = pyplot.subplots(1, 2)
        with pytest.warns(lta.ConvergenceWarning, match="Unmixed"):
            assert "Unmixed." in plot(fit).get_supxlabel()
            assert plot(fit, ax=ax) is figure
        assert any("Unmixed." in text for text in texts(ax))
        assert not (other.has_data() or figure.get_suptitle())
    assert dict(matplotlib.rcParams) == settings


def test_wrong_arguments_are_named(exact):
    with pytest.raises(lta.InputError, match="one Matplotlib Axes"):
        lta.plot_prevalence(exact, ax=pyplot.subplots(1, 2)[1])
    with pytest.raises(lta.InputError, match="table of select_states"):
        lta.plot_selection(exact)


def test_labels_stay_text():
    names = [r"$\bad{$", "_низкий"]
    panel = blank_panel(30, levels=(2,))
    panel = replace(panel, items=(Item("$5^^ or $6", ("$^^$", "a$_$")),), waves=("$^$", "b", "c"))
    model = lta.LTA(panel, 2, state_names=names, initial_covariates=["age"])
    fit = fit_of(model, [clear_truth(model, seed) for seed in range(3)])
    for plot in PLOTS:
        figure = plot(fit)
        figure.savefig(io.BytesIO(), dpi=30)  # a formula would fail to parse
        assert all(name in " ".join(texts(figure)) for name in names)


def test_an_installed_font_supplies_missing_letters(exact):
    if drawing._family_with("重") is None:
        pytest.skip("no font with Chinese letters is installed")
    figure = lta.plot_prevalence(lta.name_states(exact, ["无", "軽度", "重度"]))
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(io.BytesIO(), dpi=30)
    assert not caught


@pytest.mark.slow
def test_a_large_model_keeps_its_labels_apart_and_on_the_page():
    panel = blank_panel(30, waves=72, levels=(2,) * 10)
    items = tuple(
        Item(f"How often did you do this thing, question {n}", ("no", "yes")) for n in range(20)
    )
    panel = replace(panel, answers=np.dstack([panel.answers] * 2), items=items)
    model = lta.LTA(panel, 8, state_names=[f"People of the long-winded kind {n}" for n in range(8)])
    fit = fit_of(model, [clear_truth(model, seed) for seed in range(3)])
    for plot in PLOTS[:5]:
        figure = plot(fit)
        figure.draw_without_rendering()
        (ax,) = figure.axes
        for labels in (ax.get_xticklabels(), ax.get_yticklabels()) if ax.axison else ():
            boxes = [label.get_window_extent() for label in labels]
            assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        drawn = figure.get_tightbbox()
        assert (drawn.min > -0.02).all() and (drawn.max < figure.get_size_inches() + 0.02).all()


@pytest.mark.parametrize("plot", [lta.plot_transitions, lta.plot_diagram])
def test_a_list_of_covariate_values_gives_a_named_panel_for_each(plot):
    fit = known_fit("covariates", 100)[2]
    titles = [ax.get_title() for ax in plot(fit, at={"stress": [-1, 2]}).axes]
    assert titles == ["stress = -1", "stress = 2"]


@pytest.mark.parametrize("plot", [lta.plot_transitions, lta.plot_diagram])
@pytest.mark.parametrize(
    ("variant", "at", "phrase"),
    [("covariates", {"stress": 2.5}, "at stress = 2.5"), ("stayers", None, "for movers")],
)
def test_a_matrix_that_is_not_everybodys_says_whose_it_is(plot, variant, at, phrase):
    figure = plot(known_fit(variant, 100)[2], at)
    assert phrase in " ".join(" ".join(texts(figure)).split())


@pytest.mark.parametrize(
    ("variant", "people"),
    [("covariates", 25), *(pytest.param(v, 60, marks=pytest.mark.slow) for v in QUICK)],
)
def test_every_figure_takes_maximum_likelihood_even_on_the_boundary(variant, people):
    with warnings.catch_warnings(action="ignore"):  # so few people leave some effects unlimited
        fit = lta.maximum_likelihood(simulated_model(variant, people)[0], starts=5, seed=1)
    fit.attrs["warning"] = ""
    for plot in [*PLOTS, lambda fit: lta.plot_checks(lta.predictive_check(fit, replicates=50))]:
        (figure := plot(fit)).draw_without_rendering()
        assert not re.search(r"(?i)posterior|\b(nan|inf)\b", " ".join(texts(figure)))
