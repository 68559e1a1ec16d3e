"""What the tables, figures and report make of the models that differ in more than a family."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fits import fit_of, known_fit
from panels import blank_panel, clear_truth
from reading import refusal
from scipy.special import entr, softmax

import ltabayes as lta
from ltabayes.data.panel import Covariate
from ltabayes.results.report.contents import contents
from ltabayes.results.report.sentences import findings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def made_up(panel, states=2, **options):
    model = lta.LTA(panel, states, **options)
    return fit_of(model, [clear_truth(model, seed) for seed in range(8)])


# Another number of states at each wave


def test_no_table_has_a_state_that_its_wave_lacks():
    _, (values,), fit = known_fit("states_by_wave", 40, draws=1)
    for table in (lta.prevalence(fit), lta.profiles(fit), lta.estimates(fit, "mu")):
        assert table.reset_index().groupby("wave")["state"].max().tolist() == [2, 3, 2]
    assert len(lta.initial_states(fit)) == 2 and len(lta.average_probabilities(fit)) == 4 + 9 + 4
    for table in (lta.transitions(fit), lta.flows(fit), lta.contrast(fit, "transitions", "sex")):
        assert len(table) == 2 * 3 + 3 * 2 and "states of its own" in table.attrs["notes"][0]
    ratios, beta = lta.odds_ratios(fit).loc["transition"], values["beta_transition"]
    assert len(ratios) == 2 * 2 + 3 * 1 and set(ratios["reference"]) == {1}
    expected = np.exp(beta[1, 2, 1, 0] - beta[1, 2, 0, 0])
    assert ratios.loc[("2 to 3", 3, 2, "sex=m"), "median"] == pytest.approx(expected)


def test_entropy_is_relative_to_each_waves_own_states():
    model = lta.LTA(blank_panel(30, 2, missing=0), [2, 3])
    fit = fit_of(model, [clear_truth(model)])
    doubt = entr(lta.classify(fit).filter(like="p_")).sum(axis=1).groupby("wave").mean()
    expected = [*(1 - doubt / np.log([2, 3])), 1 - doubt.sum() / np.log(6)]
    assert lta.entropy(fit)["in_study"].tolist() == pytest.approx(expected)


def test_what_needs_a_state_to_last_is_refused_or_left_out(tmp_path):
    fit = known_fit("states_by_wave", 60, draws=8)[2]
    for function, *arguments in [
        (lta.durations,),
        (lta.forecast,),
        (lta.plot_diagram,),
        (lta.contrast, "prevalence", "wave"),
        (lta.contrast, "transitions", "wave"),
        (lta.name_states, None, [2, 1, 3]),
    ]:
        assert "states of its own" in refusal(function, fit, *arguments)
    page = lta.report(fit, tmp_path).read_text()
    assert "with 2, then 3, then 2 states" in page and not (tmp_path / "durations.csv").exists()
    assert "stay" not in " ".join(findings(fit)) and "vs stay" not in page


def test_an_outcome_has_only_the_moves_that_exist():
    model = known_fit("states_by_wave", 200)[0]
    outcome = Covariate("z", np.random.default_rng(0).normal(size=(200, 1)).repeat(3, 1))
    model = replace(model, panel=replace(model.panel, outcomes=(outcome,)))
    fit = fit_of(model, [clear_truth(model)] * 2)
    assert len(lta.distal(fit, "z")) == 2 and len(lta.distal(fit, "z", move="1 to 2")) == 6


# A mixture of chains


def test_each_component_has_its_own_chain_at_chosen_covariates():
    model = lta.LTA(blank_panel(20, 4), 2, mixture=2, group="sex", transition_covariates="stress")
    fit = fit_of(model, [values := clear_truth(model)])
    table = lta.transitions(fit, at={"stress": [3, 8]})
    assert table.index.names[:3] == ["stress", "component", "group"]
    centred = 8 - model.blocks.scaling["transition"]["stress"][0]
    expected = softmax(np.log(values["tau"]) + centred * values["beta_transition"][..., 0], -1)
    assert table.loc[8, "mean"].to_numpy() == pytest.approx(expected.ravel())
    assert lta.initial_states(fit)["mean"].to_numpy() == pytest.approx(values["pi"].ravel())
    gap = lta.contrast(fit, "transitions", "component", at={"stress": 8})["mean"].to_numpy()
    assert gap == pytest.approx((expected[1] - expected[0]).ravel())


def test_a_persons_component_follows_bayes_rule():
    model, (values,), fit = known_fit("mixture", 6, draws=1)
    people = lta.classify(fit).groupby("id").first()
    for row, found in enumerate(people.itertuples()):
        one = lta.LTA(model.panel.take([row]), 2)
        own = [{"pi": pi, "tau": tau} for pi, tau in zip(values["pi"], values["tau"], strict=True)]
        logs = [lta.log_likelihood(one, delta=values["delta"], **chain).sum() for chain in own]
        expected = softmax(np.log(values["component_share"]) + logs)
        assert (found.component_1, found.component_2) == pytest.approx(expected)
        assert found.component == 1 + expected.argmax()


def test_spells_pool_the_components():
    fit = known_fit("mixture", draws=1)[2]
    moves = lta.flows(fit)["mean"].groupby(["from_state", "to_state"]).sum().unstack().to_numpy()
    expected = 1 / (1 - moves.diagonal() / moves.sum(axis=1))
    assert lta.durations(fit).loc["spell", "mean"].to_numpy() == pytest.approx(expected)


# Known states


def test_a_known_state_has_no_profile_on_its_code_nor_on_what_its_people_never_answer():
    panel = blank_panel(80, levels=(2,), measures=2, code=999, missing=0)
    dead = panel.measures[..., 1] == 999
    panel.answers[dead] = -1
    fit = made_up(panel, 3, known={3: ("y", 999)})
    table = lta.profiles(fit)
    assert table.loc[3].index.unique("item").tolist() == ["x"]
    assert "code 999 in y" in table.attrs["notes"][0] and "answered a" in table.attrs["notes"][1]
    assert lta.model_of(lta.name_states(fit, order=[3, 1, 2])).known == ((1, ("y", 999)),)
    with contents(fit, 10) as found:
        observed = found.parts["answers"].table["observed"].xs(("y", "2"), level=["item", "wave"])
    assert observed["mean"] == pytest.approx(panel.measures[~dead[:, 1], 1, 1].mean())
    assert observed["share 999"] == pytest.approx(dead[:, 1].mean())


def test_a_code_is_never_taken_for_a_measurement():
    model = known_fit("known_code", 40)[0]
    assert "Say which, with known=" in refusal(lta.LTA, model.panel, 3)
    plain = lta.LTA(replace(model.panel, codes={}), 3)
    assert "different codes" in refusal(lta.compare_models, {"a": plain, "b": model})


def test_codes_do_not_hide_an_outlier_from_the_small_cell_rule():
    panel = blank_panel(120, levels=(), measures=2, code=999, missing=0)
    panel.measures[0, 0, 1] = 300
    with contents(made_up(panel, 3, known={3: ("y", 999)}), 10) as found:
        assert found.rule.hidden_items == {"y"}


# Effects on items, and the items' own variables


def test_item_effects_are_listed_by_item_level_covariate_and_state():
    _, (values,), fit = known_fit("item_covariates", draws=1)
    table = lta.item_effects(fit)
    assert table.loc[("a", "3", "stress"), "mean"] == pytest.approx(values["beta_delta"][1])
    assert table.loc[("y", "", "sex=m"), "mean"] == pytest.approx(values["beta_mu"][1])
    assert table["scale"].unique().tolist() == [
        "log odds",
        "cumulative log odds",
        "mean",
        "log mean",
    ]
    assert "no effect on prevalence" in refusal(lta.contrast, fit, "prevalence", "sex")
    _, (values,), fit = known_fit("item_covariates_by_state", draws=1)
    assert lta.item_effects(fit).loc["x", "mean"].to_numpy() == pytest.approx(
        values["beta_mu"][:, 0]
    )
    dots = lta.plot_item_effects(fit).axes[1].lines[:2]
    assert [line.get_xdata()[0] for line in dots] == pytest.approx(values["beta_mu"][:, 0])


def test_the_report_has_the_items_own_variables_and_effects(tmp_path):
    fit = known_fit("item_covariates", 150, draws=8)[2]
    page = lta.report(fit, tmp_path, formats="tex").read_text()
    for text in (page, (tmp_path / "report-tables.tex").read_text()):
        assert all(word in text for word in ["Cut points", "Correlations", "Dispersion", "adds to"])
    assert len(pd.read_csv(tmp_path / "measurement.csv")) == 3 + 2 + 1 + 2 + 6
    assert (tmp_path / "measurement.png").exists() and page.count("covariates, at the means") == 0


def shared_rows(fit, key):
    with contents(fit, 10) as found:
        return found.parts[key].table.dropna(subset="mean").reset_index()


def test_an_effect_on_an_item_that_few_people_make_is_withheld():
    panel = blank_panel(120, levels=(2,), measures=2, missing=0)
    panel.measures[panel.covariate("sex").values == 1, 0] = np.nan
    panel.measures[1, :, 0] = 0.5
    fit = made_up(panel, item_covariates={"x": ["sex", "age"], "y": ["sex"]})
    shown = shared_rows(fit, "measurement item_effects")
    assert shown[["item", "covariate"]].to_numpy().tolist() == [["x", "age"], ["y", "sex=m"]]


def test_a_correlation_that_few_people_make_is_withheld():
    panel = blank_panel(120, levels=(), measures=3, missing=0)
    panel.measures[60:, :, 0] = panel.measures[3:60, :, 1] = np.nan
    shown = shared_rows(made_up(panel, covariance="shared_full"), "measurement correlation")
    assert shown["pair"].tolist() == ["x & z", "y & z"]


def test_a_small_states_shift_cannot_be_had_from_the_others():
    model = lta.LTA(blank_panel(100, 1, levels=(3, 3), ordinal=True, missing=0), 3)
    fit = fit_of(model, [clear_truth(model) | {"pi": np.array([0.49, 0.49, 0.02])}] * 2)
    assert set(shared_rows(fit, "profiles")["state"]) == {1, 2}
    assert shared_rows(fit, "measurement shift").empty and shared_rows(fit, "measurement cut").empty
