"""Fits under a survey's design, against published errors, a sum over paths and the truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from enumeration import joint_probabilities
from panels import VARIANTS, simulated_model
from scipy.special import logit
from scipy.stats import beta, binom

import ltabayes as lta
from benchmarks import survey
from ltabayes.comparisons.design_effects import uncorrected
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.survey import Survey
from ltabayes.exact.likelihood import total_log_likelihood
from ltabayes.spec.variables import free_values

ITEMS = {item: item + "{wave}" for item in "abcd"}
DESIGN = {"weights": "weight", "strata": "stratum", "clusters": "cluster"}
QUIET = {"seed": 1, "progressbar": False}
NAMES = {"pi": "initial", "tau": "transition", "delta": "item_probabilities"}


@pytest.fixture(scope="module")
def frame():
    return survey.sampled(survey.CASES["both"], 0)


@pytest.fixture(scope="module")
def model(frame):
    return lta.LTA(lta.read_panel(frame, items=ITEMS, **DESIGN), 2)


@pytest.fixture(scope="module")
def fit(model):
    return lta.sample(model, **QUIET)


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "reference" / "further_models.json").read_text())


def els(shared, **design):
    items = {b: [f"bys89{a}", f"f1s18{b}"] for a, b in zip("ablru", "abcde", strict=True)}
    return lta.LTA(
        lta.read_panel(shared / "data" / "els.csv", items=items, weights="f3bytscwt", **design), 3
    )


def of_yes(name, array):
    return array[:, 1::2] if name == "delta" else array


@pytest.mark.parametrize(
    ("key", "errors", "design"),
    [
        ("naive", "observed", {}),
        ("weights_only", None, {}),
        ("strata_and_clusters", None, {"strata": "strat_id", "clusters": "psu"}),
    ],
)
def test_els_has_the_published_maximum_and_errors(key, errors, design, shared, cases):
    case = cases["els_weighted_lta_3"]
    best = lta.maximum_likelihood(els(shared, **design), errors=errors, starts=10, seed=1)
    assert best.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-3)
    for name, theirs in NAMES.items():
        found = of_yes(name, best.estimates[name]), of_yes(name, best.standard_errors[name])
        np.testing.assert_allclose(found[0], case["estimates"][theirs], atol=1e-5)
        np.testing.assert_allclose(found[1], case["standard_errors"][key][theirs], rtol=1e-3)


def test_els_has_the_thresholds_and_scaling_correction_of_mplus(shared, cases):
    case = cases["els_weighted_lca_2"]
    items = ["bys" + item for item in ("87a", "87c", "87f", "89a", "89b", "89l", "89r", "89u")]
    panel = lta.read_panel(shared / "data" / case["file"], items=items, weights="f3bytscwt")
    best, published = lta.maximum_likelihood(lta.LTA(panel, 2), seed=1), case["estimates"]
    yes, sd = (own["delta"].to_numpy()[:, 1::2] for own in (best.estimates, best.standard_errors))
    ratio = 12_146 / panel.n_people  # Mplus scales the weights to count those of 0 too
    assert best.log_likelihood * ratio == pytest.approx(case["log_likelihood"], abs=2e-3)
    np.testing.assert_allclose(-logit(yes), published["thresholds"], atol=2e-3)
    np.testing.assert_allclose(sd / yes / (1 - yes), published["thresholds_se"], atol=1e-3)
    assert best.attrs["scaling_correction"] * ratio == pytest.approx(
        published["scaling_correction"], rel=1e-3
    )


def test_corrected_draws_have_the_published_errors_on_els(shared, cases):
    model = els(shared, strata="strat_id", clusters="psu")
    posterior = lta.sample(model, ess=4_000, **QUIET).posterior
    for name, theirs in NAMES.items():
        published = cases["els_weighted_lta_3"]["standard_errors"]["strata_and_clusters"][theirs]
        sd = of_yes(name, posterior[name].std(["chain", "draw"]))
        np.testing.assert_allclose(sd, published, rtol=0.1)  # the sd's own error is 2.2%


def test_the_likelihood_is_a_weighted_sum_over_paths(frame):
    model = lta.LTA(lta.read_panel(frame[:40], items=ITEMS, weights="weight"), 2)
    values = lta.maximum_likelihood(model, starts=2, seed=1).values
    terms = [np.log(sum(joint_probabilities(model, values, row).values())) for row in range(40)]
    expected = 40 * np.average(terms, weights=frame["weight"][:40])
    assert total_log_likelihood(model, values) == pytest.approx(expected)


def test_one_state_has_the_beta_posterior_of_the_weighted_counts(frame):
    model = lta.LTA(lta.read_panel(frame[:30], items=["a2"], weights="weight"), 1)
    draws = lta.sample(model, ess=10_000, **QUIET).pseudo_posterior["delta"][..., 1]
    counts = np.bincount(frame["a2"][:30], model.panel.weight) + model.prior["delta"][0][0]
    exact = beta(counts[1], counts[0])
    assert float(draws.mean()) == pytest.approx(exact.mean(), abs=4 * exact.std() / 100)
    assert float(draws.std()) == pytest.approx(exact.std(), rel=0.04)


def test_the_scale_of_the_weights_changes_no_draw(frame, fit):
    panel = lta.read_panel(frame.assign(weight=frame["weight"] * 1234.567), items=ITEMS, **DESIGN)
    assert lta.sample(lta.LTA(panel, 2), **QUIET).posterior.equals(fit.posterior)


def test_tables_count_a_weight_as_so_many_copies(frame):
    frame = frame.assign(weight=frame["weight"].round(), x=frame["cluster"] % 3)
    tables = []
    for role in ("weights", "frequency"):
        panel = lta.read_panel(frame, items=ITEMS, covariates=["x"], **{role: "weight"})
        model = lta.LTA(panel, 2, initial_covariates=["x"], transition_covariates=["x"])
        best = lta.maximum_likelihood(model, starts=4, seed=1)
        makers = (
            *(lta.summary, lta.initial_states, lta.transitions, lta.prevalence, lta.flows),
            *(lta.entropy, lta.average_probabilities, lta.common_paths, lta.durations),
        )
        tables.append([make(best)["mean"] for make in makers])
    for weighted, copied in zip(*tables, strict=True):
        np.testing.assert_allclose(weighted, copied, rtol=1e-4, atol=1e-5)


def test_intervals_cover_where_uncorrected_ones_do_not():
    samples = 40
    found = survey.coverage(survey.CASES["both"], samples)
    least = binom.ppf(0.001, 4 * samples, 0.95) / (4 * samples)  # as if 4 of 11 were independent
    assert found["posterior"].mean() >= least
    assert found["maximum likelihood"].mean() >= least
    assert found["uncorrected"].mean() < found["posterior"].mean() - 0.03


def test_corrected_draws_keep_an_order_and_forbidden_moves(frame):
    few = lta.read_panel(frame[frame["stratum"] == 0], items=ITEMS, **DESIGN)
    model = lta.LTA(few, 3, ordered=True, forbid=[(1, 3)])
    with pytest.warns(lta.ConvergenceWarning):
        posterior = lta.sample(model, draws=50, **QUIET).posterior
    values = {name: posterior[name].to_numpy() for name in model.variables}
    assert (model.blocks.order.gaps(values) > 0).all()
    assert (values["tau"][..., 0, 2] == 0).all()
    assert (values["tau"] >= 0).all()
    np.testing.assert_allclose(values["tau"].sum(axis=-1), 1)


def test_a_saved_fit_keeps_its_design(fit, model, tmp_path):
    lta.save(fit, tmp_path / "fit.nc")
    loaded = lta.load(tmp_path / "fit.nc")
    np.testing.assert_equal(lta.model_of(loaded).panel.survey.arrays, model.panel.survey.arrays)
    assert loaded.pseudo_posterior.equals(fit.pseudo_posterior)
    assert lta.transitions(loaded).equals(lta.transitions(fit))


def test_outside_draws_and_compared_fits_are_corrected_once(fit, model):
    for given in (fit, uncorrected(fit)):
        outside = lta.from_draws(model, given)
        np.testing.assert_allclose(outside.posterior["tau"], fit.posterior["tau"], atol=1e-6)
    comparison = lta.compare({"one": fit, "other": lta.sample(model, seed=2, progressbar=False)})
    assert comparison.verdict == "agree"
    assert "before their correction" in comparison.explanation
    shown = comparison.idata["one"].posterior["tau"]
    np.testing.assert_allclose(shown, fit.posterior["tau"], atol=1e-6)


def test_other_weights_are_another_posterior(frame, fit):
    other = lta.LTA(lta.read_panel(frame, items=ITEMS), 2)
    with pytest.raises(lta.InputError, match="weights differ"):
        lta.compare({"weighted": fit, "plain": lta.sample(other, draws=400, **QUIET)})
    with pytest.raises(lta.InputError, match="different survey designs"):
        lta.compare_models({"weighted": fit, "plain": other})


def test_the_likelihood_ratio_is_scaled_as_satorra_and_bentler_say(model):
    larger = replace(model, transitions="by_wave")
    null, full = (lta.maximum_likelihood(own, starts=8, seed=1) for own in (model, larger))
    p0, p1 = (own.n_parameters * own.attrs["scaling_correction"] for own in (null, full))
    test = lta.likelihood_ratio_test(null, full)
    assert test.scaling > 1.2
    assert test.statistic == pytest.approx(
        2 * (full.log_likelihood - null.log_likelihood) * 2 / (p1 - p0)
    )


def test_selection_charges_for_the_design(model):
    table = lta.select_states(model.panel, 2, **QUIET)
    effective = table["parameters"] * table["scaling_correction"]
    np.testing.assert_allclose(table["aic"], 2 * effective - 2 * table["log_likelihood"])
    assert "elpd_loo" not in table
    assert any("no LOO" in note for note in table.attrs["notes"])


@pytest.mark.parametrize(
    "call",
    [
        *(lta.loo, lta.with_log_likelihood, lta.marginal_likelihood, lta.with_predictive),
        *(lta.predictive_check, lta.prior_predictive_check, lta.plot_checks),
        lambda fit: lta.calibrate(lta.model_of(fit)),
        lambda fit: lta.select_states(lta.model_of(fit).panel, 2, bootstrap=True),
        lambda fit: lta.likelihood_ratio_test(fit, replace(lta.model_of(fit), states=3)),
    ],
)
def test_what_would_ignore_the_design_refuses(call, fit):
    with pytest.raises(lta.InputError, match=r"this panel has weights \(weight\), 10 strata"):
        call(fit)


def test_plain_ffbs_and_raw_labels_are_refused(model):
    with pytest.raises(lta.InputError, match="Plain FFBS cannot"):
        lta.sample(model, metropolis=False)
    with pytest.raises(lta.InputError, match="needs aligned draws"):
        lta.sample(model, aligned=False)


def test_the_report_says_what_it_did_and_weights_the_answers(fit, frame, tmp_path):
    page = lta.report(fit, tmp_path).read_text(encoding="utf-8")
    assert "There are no predictive checks" in page
    assert "80 clusters (cluster)" in page
    assert "used Hamiltonian Monte Carlo" in page
    share = np.average(frame["a2"], weights=frame["weight"])
    assert f"{share:.4f}"[:-1] in (tmp_path / "answers.csv").read_text(encoding="utf-8-sig")


@pytest.mark.slow
def test_the_engines_agree_on_the_pseudo_posterior(model, fit):
    comparison = lta.compare({"gibbs": fit, "pymc": lta.sample(model, "pymc", **QUIET)})
    assert comparison.verdict == "agree"


@pytest.mark.slow
def test_the_pymc_model_is_weighted(frame):
    model = lta.LTA(lta.read_panel(frame[:40], items=ITEMS, weights="weight"), 2)
    built = lta.pymc_model(model)
    point = built.initial_point()
    outputs = built.replace_rvs_by_values([built[name] for name in model.variables])
    found = built.compile_fn(outputs, inputs=built.value_vars)(point)
    expected = total_log_likelihood(model, dict(zip(model.variables, found, strict=True)))
    assert built.compile_logp(built.observed_RVs)(point) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_weights_that_hardly_differ_give_the_plain_posterior(variant):
    """The Hamiltonian move alone against the whole sweep; and a correction with nothing to do."""
    model, _ = simulated_model(variant, 400)
    zeros = np.zeros(400, dtype=int)
    weight = 1 + np.arange(400) * 1e-7
    design = Survey(
        weight=weight, stratum=zeros, cluster=zeros, sizes=(400,), columns={"weights": "w"}
    )
    fit = lta.sample(model.with_panel(replace(model.panel, survey=design)), **QUIET)
    raw = values_of(uncorrected(fit), model)
    fits = {
        "sweep": lta.sample(model, seed=2, progressbar=False),
        "move": lta.from_draws(model, raw),
    }
    assert fit.attrs["status"] == "converged"
    assert lta.compare(fits, alpha=1e-4).verdict == "agree"
    before, after = (free_values(model.variables, own) for own in (raw, values_of(fit, model)))
    sd = before.std(axis=(0, 1))
    assert abs((after - before).mean(axis=(0, 1)) / sd).max() < 0.2
    assert np.median(after.std(axis=(0, 1)) / sd) == pytest.approx(1, abs=0.1)
