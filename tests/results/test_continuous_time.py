"""Tables, figures, checks and the report of people who are seen at their own times."""

import inspect
import shlex
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from collection import published_model
from fits import fit_of, known_fit
from panels import TIMED, as_timed, blank_panel, blank_visits, clear_truth, simulated_model
from reading import refusal
from scipy import stats
from scipy.integrate import quad_vec
from scipy.linalg import expm

import ltabayes as lta
from ltabayes.cli.main import main
from ltabayes.results.checks import predictive
from ltabayes.results.checks.likelihood_ratio import check_nested
from ltabayes.results.checks.nesting import irregularity
from ltabayes.results.report.contents import contents

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::ltabayes.ConvergenceWarning"
)
NEEDS_WAVES = {"flows", "forecast", "common_paths", "distal", "plot_flows"}
NEEDS_WAVES |= {"with_predictive", "with_prior"}
ARGUMENTS = {
    "estimates": ["rates"],
    "plot_estimates": ["rates"],
    "plot_person": [1, 2],
    "distal": ["y"],
    "contrast": ["prevalence", "sex"],
    "name_states": [["a", "b", "c"], [3, 1, 2]],
    "report": ["results"],
    "write_tables": ["tables.docx"],
    "save": ["fit.nc"],
}
OF_A_FIT = [
    name
    for name in sorted(lta.__all__)
    if inspect.isfunction(function := inspect.unwrap(getattr(lta, name)))
    and next(iter(inspect.signature(function).parameters)) in ("fit", "fits", "results", "checks")
    and name not in ("compare", "plot_alignment")
]


@pytest.fixture(autouse=True)
def few_replicates_and_no_figures_left(monkeypatch):
    monkeypatch.setattr(predictive, "REPLICATES", 50)
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def sampled():
    return lta.sample(simulated_model("timed_code", 150)[0], ess=400, seed=1, progressbar=False)


def generator(rates):
    return rates - np.diag(rates.sum(axis=1))


@pytest.mark.parametrize("name", OF_A_FIT)
def test_every_function_of_a_fit_works_or_says_that_it_needs_waves(
    name, sampled, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    arguments = getattr(lta, name), sampled, *ARGUMENTS.get(name, [])
    if name in NEEDS_WAVES:
        assert "needs waves" in refusal(*arguments)
    elif isinstance(found := arguments[0](*arguments[1:]), pd.DataFrame):
        assert found.index.is_unique and ("mean" not in found or found["mean"].notna().all())


def test_what_needs_times_refuses_waves():
    fit = known_fit("forbidden")[2]
    for function in (lta.rates, lta.hazard_ratios, lta.survival, lta.plot_rates, lta.plot_survival):
        assert "visit times" in refusal(function, fit)
    for function in (lta.transitions, lta.prevalence, lta.durations):
        assert "has waves" in refusal(function, fit, time=1)


@pytest.mark.parametrize("time", [-1, np.nan, "soon", [], [[1]]])
def test_a_time_must_be_a_number(time, sampled):
    assert "time takes" in refusal(lta.prevalence, sampled, time=time)


def test_tables_follow_from_each_persons_generator():
    model, (values,), fit = known_fit("timed_covariates", 20, draws=1)
    first = model.design.take(model.panel.starts)
    men = first.group == 1
    effects = np.exp(first.transition[men, 0, 0, None, None] * values["beta_transition"][..., 0])
    generators = [generator(values["rates"][1] * own) for own in effects]
    starts = model.blocks.initial.probabilities(values, first)[men]

    def shares(time):
        return np.mean([p @ expm(q * time) for p, q in zip(starts, generators, strict=True)], 0)

    def found(table):
        return table.loc["m", "mean"].to_numpy()

    assert found(lta.rates(fit)) == pytest.approx(np.mean(generators, 0)[[0, 1], [1, 0]])
    matrices = [np.mean([expm(q * time) for q in generators], axis=0) for time in (0.5, 7)]
    assert found(lta.transitions(fit, time=[7, 0.5])) == pytest.approx(np.ravel(matrices))
    assert found(lta.prevalence(fit, time=range(4))) == pytest.approx(
        np.ravel([*map(shares, range(4))])
    )
    spells = np.mean([-1 / q.diagonal() for q in generators], axis=0)
    assert found(lta.durations(fit, time=3)) == pytest.approx([*quad_vec(shares, 0, 3)[0], *spells])
    ratio = lta.hazard_ratios(fit).loc[(2, 1, "stress"), "median"]
    low, high = lta.rates(fit, {"stress": [4, 5]}).xs(("f", 2, 1), level=[1, 2, 3])["mean"]
    assert ratio == pytest.approx(high / low) == np.exp(values["beta_transition"][1, 0, 0])
    gap = lta.contrast(fit, "prevalence", "sex", time=2)["mean"].to_numpy()
    assert gap == pytest.approx(shares(2) - lta.prevalence(fit, time=2).loc["f", "mean"].to_numpy())


@pytest.mark.parametrize("name", ["cav_markov", "cav_misclassification"])
def test_tables_match_msm(name, shared):
    cases = pd.read_json(shared / "reference" / "further_models.json", typ="series")
    expected = cases.get("cases", cases)[name]["estimates"]
    fit = lta.maximum_likelihood(published_model(name, shared / "data"), starts=4, seed=1)
    table = lta.durations(fit)
    for found, key, within in [
        (lta.transitions(fit, time=10)["mean"], "P_at_10", 2e-3),
        (table.loc["spell", "mean"], "mean_sojourn", 2e-3),
        (table.loc["spell", "sd"], "mean_sojourn_se", 0.02),
        (table.loc["total", "mean"], "total_length_of_stay_from_1", 2e-3),
    ]:
        assert found.to_numpy() == pytest.approx(np.ravel(expected[key]), rel=within)


def test_a_hazard_ratio_that_goes_to_zero_is_marked(shared):
    panel = lta.read_panel(
        shared / "data/cav.csv", id="PTNUM", time="years", items="state", covariates="sex"
    )
    options = {"misreport": [(1, 2), (2, 1), (2, 3), (3, 2)], "start": 1, "exact": 4}
    model = lta.LTA(
        panel, 4, forbid=[(1, 3), (2, 1), (3, 1), (3, 2)], transition_covariates="sex", **options
    )
    with pytest.warns(UserWarning, match=r"no limit on.*beta_transition\[2, 4, sex\]"):
        fit = lta.maximum_likelihood(model, starts=4, seed=1)
    table = lta.hazard_ratios(fit)
    assert table.index[~(table["sd"] > 0)].tolist() == [(2, 4, "sex")]
    assert (lta.survival(fit, time=[5, 10])["sd"] > 0).all()


def test_observed_survival_is_kaplan_meier_and_the_living_are_interpolated():
    panel = blank_visits(90, levels=(3,), missing=0)
    model = lta.LTA(panel, 3, misreport=[], exact=3)
    fit, times = fit_of(model, [clear_truth(model)]), np.array([0, 0.7, 2, 3.1])
    last = panel.starts + panel.visits - 1
    span, state = panel.elapsed[last], panel.answers[:, 0, 0]
    curve = stats.ecdf(stats.CensoredData.right_censored(span, state[last] != 2)).sf.evaluate(times)
    table = lta.survival(fit, time=times)
    assert table["observed"].to_numpy() == pytest.approx(curve)
    assert table["at_risk"].tolist() == [(span >= time).sum() for time in times]
    visits = [(panel.owner == person) & (state < 2) for person in np.flatnonzero(span >= 2)]
    ill = np.mean([np.interp(2, panel.elapsed[own], state[own]) for own in visits])
    assert lta.prevalence(fit, time=2)["observed"].tolist() == pytest.approx(
        [(1 - ill) * curve[2], ill * curve[2], 1 - curve[2]]
    )
    fitted, seen = lta.plot_survival(fit, time=times).axes[0].lines
    assert seen.get_xydata() == pytest.approx(np.column_stack([times, curve]))
    assert np.interp(times, *fitted.get_data()) == pytest.approx(table["mean"].to_numpy())
    assert lta.survival(fit, time=99)["observed"].isna().all()


def test_with_even_gaps_people_are_classified_as_by_waves():
    panel = blank_panel(40, 4, missing=0)
    lengths = np.arange(40) % 4 + 1
    panel.answers[np.arange(4) >= lengths[:, None]] = -1
    timed = lta.LTA(as_timed(panel, lengths, 2.0), 2)
    values = clear_truth(timed)
    tau = {"tau": expm(2 * generator(values["rates"]))}
    fits = fit_of(timed, [values]), fit_of(lta.LTA(panel, 2), [values | tau])
    people, by_wave = map(lta.classify, fits)
    assert people.index.names == ["id", "time"] and people.loc[4].index.tolist() == [2, 4, 6, 8]
    assert people["p_2"].to_numpy() == pytest.approx(by_wave.loc[~by_wave["forecast"], "p_2"])
    for one, other in zip(*(lta.average_probabilities(fit)["mean"] for fit in fits), strict=True):
        assert one == pytest.approx(other)
    assert lta.entropy(fits[0])["in_study"].item() == pytest.approx(
        lta.entropy(fits[1]).loc["all", "in_study"]
    )
    drawn = lta.sample_paths(fits[0], 400, seed=1)["state"].eq(2).groupby(["id", "time"]).mean()
    assert abs(drawn - people["p_2"]).max() < 4 * 0.5 / np.sqrt(400)


def test_dated_visits_are_classified_by_their_dates():
    dates = pd.to_datetime(["2020-01-31 00:00", "2020-03-01 08:30", "2021-01-01 00:00"])
    frame = pd.DataFrame({"id": 1, "day": dates, "y": [0, 1, 1]})
    model = lta.LTA(lta.read_panel(frame, id="id", time="day", items="y"), 2)
    fit = fit_of(model, [clear_truth(model)])
    assert lta.classify(fit).loc[1].index.tolist() == dates.tolist()
    assert "per day" in lta.rates(fit).attrs["description"] and lta.plot_person(fit, 1).axes


@pytest.mark.parametrize("variant", TIMED)
def test_a_right_model_is_not_flagged(variant):
    model, truth = simulated_model(variant, 400)
    table = lta.predictive_check(fit_of(model, [truth]), replicates=100)
    assert not table["flagged"].any() and table["respondents"].max() <= 400


def test_rates_that_change_with_time_are_flagged():
    model, truth = simulated_model("timed", 900)
    panel = model.panel
    panel.answers[(panel.elapsed > 1) & (panel.elapsed <= 2)] = 0
    table = lta.predictive_check(fit_of(model, [truth]), replicates=100)
    assert "rates may change over time" in " ".join(table["remedy"])


def test_misreports_starts_and_exact_times_decide_what_is_nested():
    panel, options = blank_visits(60, levels=(3, 2), missing=0), {"states": 3, "exact": 3}
    seen, wrong = (lta.LTA(panel, **options, misreport=own) for own in ([], [(1, 2)]))
    check_nested(seen, wrong)
    assert "misreport" in irregularity(seen, wrong)
    check_nested(first := replace(wrong, start=[1, 2]), replace(wrong, transition_covariates="age"))
    assert irregularity(first, wrong) and not irregularity(wrong, replace(wrong, group="sex"))
    other = replace(wrong, misreport=[(2, 1)], group="sex")
    assert "misreports" in refusal(check_nested, wrong, other)
    assert "exact times" in refusal(check_nested, seen, replace(wrong, exact=()))
    assert "exact times" in refusal(lta.compare_models, {"a": seen, "b": replace(seen, exact=())})
    assert "keep their order" in refusal(
        lta.name_states, fit_of(seen, [clear_truth(seen)]), None, [2, 1, 3]
    )


def test_the_small_cell_rule_counts_people_and_not_visits():
    def shared(panel, **options):
        model = lta.LTA(panel, 2, **options)
        with contents(fit_of(model, [clear_truth(model, seed) for seed in range(4)]), 10) as found:
            return {key: part.table for key, part in found.parts.items()}

    few = shared(as_timed(blank_panel(5, 40), 40, 1.0))
    assert all(
        few[key]["mean"].isna().all() for key in ("profiles", "rates", "prevalence", "durations")
    )
    panel = as_timed(blank_panel(60, 30, missing=0), np.where(np.arange(60) < 5, 30, 3), 1.0)
    panel.covariate("sex").values[:, 0] = panel.owner < 2
    tables = shared(panel, transition_covariates=["sex", "age"])
    assert tables["hazard_ratios"]["mean"].dropna().index.unique("covariate").tolist() == ["age"]
    observed = tables["prevalence"]["observed"].dropna().index.unique("time")
    assert observed.tolist() == [0] and "at_risk" not in tables["prevalence"]


def test_a_file_of_visits_goes_to_a_report_and_an_export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    panel = simulated_model("timed_misreports", 200)[0].panel
    columns = {"id": panel.ids[panel.owner], "t": panel.time, "a": panel.answers[:, 0, 0] + 1}
    pd.DataFrame(columns).query("a > 0").to_csv("visits.csv")
    reading = "visits.csv --id id --time t --item a --seed 1 --engine ml --starts 4"
    model = "--states 3 --misreport 1:2 --start 1,2 --exact 3 --verified first --horizon 2.5"
    assert main(shlex.split(f"fit {reading} {model} --out results")) == 0
    assert (
        "time 2.5" in capsys.readouterr().out
        and "2.5" in (tmp_path / "results/transitions.csv").read_text()
    )
    assert all((tmp_path / "results" / name).exists() for name in ("rates.csv", "survival.png"))
    assert main(["classify", "results-fits/ml.nc"]) == 0
    assert list(pd.read_csv("results-fits/ml-people.csv"))[:3] == ["id", "time", "p_1"]
    assert main(shlex.split(f"select {reading} --states 1-2")) in (0, 4)
