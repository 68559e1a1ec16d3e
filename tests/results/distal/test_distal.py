from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from enumeration import path_posterior
from fits import fit_of
from numpy.testing import assert_allclose
from outcomes import ITEMS, fitted, people
from panels import VARIANTS, simulated_model
from reading import refusal
from scipy import stats

import ltabayes as lta
from ltabayes.data.panel import Covariate
from ltabayes.results.distal.cells import Membership
from ltabayes.results.distal.question import pose
from ltabayes.spec.variables import take_draws

NUMBERS = ["mean", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def frame():
    return people()


@pytest.fixture(scope="module")
def maximum(frame):
    return fitted(frame)


@pytest.fixture(scope="module")
def posterior(frame):
    return fitted(frame, "gibbs")


@pytest.fixture(scope="module")
def certain():
    """People whose answers all but give their states away."""
    frame = people(sharpness=0.998)
    return frame, fitted(frame)


def notes(table):
    return " ".join(table.attrs["notes"])


def with_outcome(model, values):
    outcome = Covariate("y", np.repeat(values[:, None], model.panel.n_waves, axis=1))
    return model.with_options(panel=replace(model.panel, outcomes=(outcome,)))


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"one_state", "one_wave"}))
def test_probabilities_of_states_and_moves_are_sums_over_paths(variant):
    model, truth = simulated_model(variant, people=12)
    model = with_outcome(model, np.arange(12.0)).near(truth)
    last = model.panel.n_waves - 1
    for place, axes in [({"wave": 1}, {0}), ({"move": f"{last} to {last + 1}"}, {last - 1, last})]:
        question = pose(model, False, "y", **place)
        members, others = Membership(question, take_draws(truth, None)), set(range(last + 1)) - axes
        listed = [path_posterior(model, truth, r).sum(tuple(others)).ravel() for r in question.rows]
        found = members.given_all[members.history]
        assert_allclose(found, np.array(listed)[:, members.occurs], atol=1e-9)


@pytest.mark.parametrize("method", ["bch", "bch_modal", "two_step"])
def test_with_known_states_it_gives_each_groups_mean_and_shares(certain, method):
    frame, fit = certain
    for place, by in [
        ({}, "last"),
        ({"wave": 1}, "first"),
        ({"move": "1 to 2"}, ["first", "last"]),
    ]:
        table, groups = lta.distal(fit, "y", method=method, **place), frame.groupby(by)
        assert_allclose(table["mean"], groups["y"].mean(), atol=0.01)
        assert_allclose(table["sd"], groups["y"].sem(), rtol=0.02)
        assert_allclose(table["within_sd"], groups["y"].std(), rtol=0.02)
        assert_allclose(table["people"], groups.size(), atol=0.5)
    shares = lta.distal(fit, "job", method=method)
    counted = frame.groupby("last")["job"].value_counts(normalize=True)[shares.index]
    assert_allclose(shares["mean"], counted, atol=0.002)
    assert_allclose(shares["sd"], np.sqrt(counted * (1 - counted) / shares["people"]), rtol=0.04)


def test_with_known_states_a_difference_is_welchs_and_an_adjustment_is_least_squares(certain):
    frame, fit = certain
    welch = stats.ttest_ind(*(own for _, own in frame.groupby("last")["z"]), equal_var=False)
    gap = lta.distal(fitted(frame, outcomes="z", covariates=None), "z", differences=True)
    assert gap.attrs["test"]["statistic"] == pytest.approx(welch.statistic**2, rel=0.01)
    assert gap.loc["2 - 1", "p_value"] == pytest.approx(gap.attrs["test"]["p_value"], rel=1e-3)

    x = np.column_stack([np.ones(len(frame)), frame["last"] - 1, frame["z"]])
    influence = np.linalg.pinv(x)
    slopes = influence @ frame["y"]
    adjusted = lta.distal(fit, "y", adjust="z", differences=True).loc["2 - 1"]
    assert adjusted["mean"] == pytest.approx(slopes[1], abs=0.005)
    white = np.linalg.norm(influence[1] * (frame["y"] - x @ slopes))
    assert adjusted["sd"] == pytest.approx(white, rel=0.01)


def test_adjusted_errors_are_the_jackknifes_when_states_are_uncertain():
    frame = people(150, sharpness=0.8).assign(w=np.random.default_rng(0).uniform(1, 3, 150))
    fit = fitted(frame, weights="w")
    model, options = lta.model_of(fit.tree), {"adjust": ["z", "job"], "method": "bch_modal"}
    question = pose(model, True, "y", **options)
    members = Membership(question, take_draws(fit.values, None))
    p, z, y = members.given_all[members.history], question.z, question.y[:, 0]
    assigned = np.eye(2)[members.given_own.argmax(axis=1)][members.history]

    def regression(w):
        """Weighted least squares with each person in both states, as Mplus's manual BCH has it."""
        errors = (p.T * w) @ assigned / (w @ p)[:, None]
        weights = (assigned @ np.linalg.inv(errors) * w[:, None]).ravel()
        x = np.hstack([np.tile(np.eye(2), (len(y), 1)), (z - w @ z / w.sum()).repeat(2, axis=0)])
        return np.linalg.solve(x.T * weights @ x, x.T * weights @ y.repeat(2))[:2]

    table, w = lta.distal(fit, "y", first_step="known", **options), frame["w"].to_numpy()
    assert_allclose(table["mean"], regression(w), rtol=1e-6)
    slopes = [(regression(w + 1e-6 * w * row) - regression(w)) / 1e-6 for row in np.eye(150)]
    assert_allclose(table["sd"], np.linalg.norm(slopes, axis=0) * (150 / 149) ** 0.5, rtol=1e-3)


def test_the_cut_posterior_is_near_the_estimate_and_wider_than_with_known_parameters(
    maximum, posterior
):
    table, near = lta.distal(posterior, "y"), lta.distal(maximum, "y")
    assert_allclose(table["mean"], near["mean"], atol=0.2 * near["sd"].min())
    assert_allclose(table["sd"], near["sd"], rtol=0.06)
    assert (table["sd"] > lta.distal(posterior, "y", first_step="known")["sd"]).all()
    assert_allclose(lta.distal(posterior, "y", seed=5)["mean"], table["mean"])
    gap = lta.distal(posterior, "y", differences=True).loc["2 - 1"]
    assert gap["mean"] == pytest.approx(table["mean"].diff().iloc[1]) and gap["p_positive"] == 1


def test_outcomes_leave_the_fit_alone_and_survive_saving_and_naming(frame, maximum, tmp_path):
    assert fitted(frame, outcomes=None).log_likelihood == maximum.log_likelihood
    lta.save(maximum, tmp_path / "fit.nc")
    named = lta.name_states(lta.load(tmp_path / "fit.nc"), ["high", "low"], order=[2, 1])
    table = lta.distal(named, "y", adjust="z")
    assert list(table.index) == ["high", "low"]
    assert_allclose(table[NUMBERS][::-1], lta.distal(maximum, "y", adjust="z")[NUMBERS], rtol=1e-5)
    assert len(lta.classify(named, lta.read_panel(frame[:30], items=ITEMS))) == 60


@pytest.mark.parametrize("options", [{"adjust": "z"}, {"method": "two_step"}])
def test_a_frequency_of_three_is_three_rows(frame, options):
    counted = frame[:200].assign(n=np.arange(200) % 3 + 1)
    fits = fitted(counted, frequency="n"), fitted(counted.loc[counted.index.repeat(counted["n"])])
    one, other = (lta.distal(fit, "y", **options) for fit in fits)
    pd.testing.assert_frame_equal(one, other, rtol=1e-4)
    assert notes(one) == notes(other)


@pytest.mark.parametrize("engine", ["ml", "gibbs"])
def test_a_design_gives_weighted_means_with_their_clustered_errors(certain, engine):
    rng, cluster = np.random.default_rng(1), np.arange(600) % 24
    frame = certain[0].assign(cluster=cluster, stratum=cluster // 3)
    frame["y"] += rng.normal(size=24)[cluster]
    frame["w"] = rng.uniform(1, 2, 600) + 3 * (frame["y"] > 2)
    frame.loc[frame["cluster"] == 0, "y"] = np.nan  # it keeps its place in the design
    design = {"weights": "w", "strata": "stratum", "clusters": "cluster"}
    fit = fitted(frame, engine, **design)
    table = lta.distal(fit, "y")
    for state, own in frame.dropna().groupby("last"):
        mean = np.average(own["y"], weights=own["w"])
        totals = np.bincount(own["cluster"], own["w"] * (own["y"] - mean), 24) / own["w"].sum()
        error = np.sqrt(3 * totals.reshape(8, 3).var(axis=1, ddof=1).sum())
        assert table.loc[state, "mean"] == pytest.approx(mean, abs=0.1 * error)
        reach = (table.loc[state, "upper"] - table.loc[state, "lower"]) / 2
        assert reach == pytest.approx(stats.t.ppf(0.975, 16) * error, rel=0.06)
        assert table.loc[state, "people"] == pytest.approx(len(own), abs=1)
    if engine == "ml":
        scaled = fitted(frame.assign(w=1000 * frame["w"]), **design)
        pd.testing.assert_frame_equal(lta.distal(scaled, "y"), table)
        assert_allclose(lta.distal(fit, "y", method="two_step")[NUMBERS], table[NUMBERS], atol=0.01)


@pytest.mark.parametrize("engine", ["ml", "gibbs"])
def test_shares_stay_in_range_and_a_level_that_a_state_lacks_stays_possible(frame, engine):
    rare = np.where((frame["last"] == 2) & (frame["z"] > 2), "yes", "no")
    table = lta.distal(fitted(frame.assign(rare=rare), engine, outcomes="rare"), "rare")
    assert table[NUMBERS].stack().between(0, 1).all()
    assert_allclose(table["mean"].groupby("state").sum(), 1)
    assert table.loc[(1, "yes"), "lower"] == 0 < table.loc[(1, "yes"), "upper"]


def test_people_without_the_outcome_or_the_waves_answers_are_counted(frame):
    frame = frame.copy()
    frame.loc[:99, "y"] = frame.loc[90:119, ["a_w2", "b_w2", "c_w2", "d_w2"]] = np.nan
    frame.loc[115:124, "z"] = np.nan
    fit = fitted(frame)
    table = lta.distal(fit, "y", adjust="z")
    assert "500 of 600 people have y" in notes(table) and "10 of those, who lack 'z'" in notes(
        table
    )
    assert "15 of those, who gave no answer at wave 2" in notes(table)
    assert table["people"].sum() == pytest.approx(475)
    assert lta.distal(fit, "y", wave=1)["people"].sum() == pytest.approx(500)


def test_an_outcome_that_changes_is_taken_at_one_wave_and_never_carried_on(frame, maximum):
    later = frame.assign(later=frame["y"].mask(frame.index < 50))
    fit = fitted(later, outcomes={"score": ["z", "later"]}, covariates=None)
    table = lta.distal(fit, "score", wave=1)
    assert "score at wave 2, by the state at wave 1" in table.attrs["description"]
    assert "550 of 600" in notes(table)
    earlier = lta.distal(fit, "score", outcome_wave=1)
    alone = lta.distal(fitted(frame, outcomes="z", covariates=None), "z")
    pd.testing.assert_frame_equal(earlier, alone)


def test_a_last_wave_that_holds_only_the_outcome_is_not_the_default(frame, maximum):
    items = {item: [f"{item}_w1", f"{item}_w2", None] for item in "abcd"}
    panel = lta.read_panel(frame, items=items, outcomes={"y": [None, None, "y"]})
    table = lta.distal(lta.maximum_likelihood(lta.LTA(panel, 2), starts=8, seed=1), "y")
    assert_allclose(table[NUMBERS], lta.distal(maximum, "y")[NUMBERS], rtol=1e-4)


def test_states_that_are_alike_or_small_get_a_reason_in_place_of_a_number():
    model, truth = simulated_model("base", people=900)
    model = with_outcome(model, np.random.default_rng(0).normal(size=900))
    alike = truth | {"delta": truth["delta"][[0, 0, 2]]}
    table = lta.distal(fit_of(model, [alike, alike]), "y")
    assert list(table["note"]) == ["not told apart", "not told apart", ""]
    assert list(table["mean"].isna()) == [True, True, False] and "not told apart" in notes(table)
    gaps = lta.distal(fit_of(model, [alike, alike]), "y", differences=True)
    assert gaps["mean"].isna().all() and np.isnan(gaps.attrs["test"]["p_value"])

    few = lta.distal(fit_of(model.take(np.arange(30)), [truth, truth]), "y")
    assert set(few["note"]) == {"too few people"} and few["mean"].isna().all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("engine", ["ml", "gibbs"])
def test_answers_that_are_all_but_noise_give_no_number(engine):
    assert lta.distal(fitted(people(300, sharpness=0.54), engine), "y")["mean"].isna().all()


def test_forbidden_moves_have_no_rows(frame):
    fit = fitted(frame, model={"forbid": "backward"})
    assert list(lta.distal(fit, "y", move="1 to 2").index) == [(1, 1), (1, 2), (2, 2)]
    gaps = lta.distal(fit, "job", move="1 to 2", differences=True)
    assert len(gaps) == 9 and gaps.index[0][0] == "(1 > 2) - (1 > 1)"


def test_mistakes_are_refused_with_their_remedy(frame, maximum, posterior):
    assert "Did you mean 'job'" in refusal(lta.distal, maximum, "jobs")
    assert "under outcomes" in refusal(lta.distal, maximum, "z")
    assert "is an item" in refusal(lta.distal, maximum, "a")
    assert "'1', '2'" in refusal(lta.distal, maximum, "y", wave=3)
    assert "not both" in refusal(lta.distal, maximum, "y", wave=1, move="1 to 2")
    assert "under covariates" in refusal(lta.distal, maximum, "y", adjust="age")
    assert "maximum-likelihood" in refusal(lta.distal, posterior, "y", method="two_step")
    assert "cannot adjust" in refusal(lta.distal, maximum, "y", method="two_step", adjust="z")
    assert "'bch' or" in refusal(lta.distal, maximum, "y", method="three_step")
    odd = frame.assign(twice=2 * frame["z"], one=1.0, heap=frame["y"] * (frame["last"] - 1))
    fit = fitted(odd, outcomes=["y", "one", "heap"], covariates=["z", "twice"])
    assert "collinear" in refusal(lta.distal, fit, "y", adjust=["z", "twice"])
    assert "is constant" in refusal(lta.distal, fit, "y", adjust="one")
    assert "does not vary" in refusal(lta.distal, fit, "one")
    assert "collapses" in refusal(lta.distal, fit, "heap", method="two_step")


def test_a_fits_warning_marks_the_table(maximum):
    fit = maximum.copy()
    fit.attrs = fit.attrs | {"warning": "In doubt."}
    with pytest.warns(lta.ConvergenceWarning, match="In doubt"):
        assert lta.distal(fit, "y").columns.name == "NOT CONVERGED"


@pytest.mark.parametrize("method", ["bch", "bch_modal"])
def test_a_state_that_has_emptied_costs_the_others_no_precision(method):
    """Nobody gives state 3's own answer at the last wave, so it looks like a trace of state 2."""
    rng = np.random.default_rng(0)
    first, last = rng.integers(0, 3, 400), rng.integers(0, 2, 400)
    frame = pd.DataFrame({"s1": first, "s2": last, "y": last + rng.normal(size=400)})
    frame["z"] = rng.normal(size=400)
    model = lta.LTA(lta.read_panel(frame, items={"s": "s{wave}"}, outcomes="y", covariates="z"), 3)
    even = {"pi": np.full(3, 1 / 3), "tau": np.tile([0.49, 0.49, 0.02], (3, 1))}
    deltas = np.stack([rng.dirichlet(row, 40) for row in 1 + 1000 * np.eye(3)], axis=1)
    draws = [even | {"delta": delta} for delta in deltas]
    groups = frame.groupby("s2")["y"]
    for adjust in ((), "z"):
        table = lta.distal(fit_of(model, draws), "y", method=method, adjust=adjust)
        assert list(table["note"]) == ["", "", "too few people"]
        assert_allclose(table["mean"][:2], groups.mean(), atol=0.02)
        assert_allclose(table["sd"][:2], groups.sem(), rtol=0.05)


def test_a_covariate_that_moves_the_items_the_states_and_the_outcome_leaves_no_bias():
    rng, n = np.random.default_rng(1), 40_000
    x = rng.integers(0, 2, n)
    state = rng.logistic(size=n) < x - 0.5
    items = {
        j: 1 * (rng.logistic(size=n) < 2.2 * state - 1.1 + 2 * x * (j in "ab")) for j in "abcde"
    }
    y = 0.5 * state + x + rng.normal(size=n)
    panel = lta.read_panel(
        pd.DataFrame(items | {"x": x, "y": y}), items=[*items], covariates=["x"], outcomes=["y"]
    )
    model = lta.LTA(panel, 2, initial_covariates="x", item_covariates={"a": "x", "b": "x"})
    table = lta.distal(lta.maximum_likelihood(model, starts=10, seed=1), "y")
    assert (abs(table["mean"] - [y[~state].mean(), y[state].mean()]) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.02).all()
