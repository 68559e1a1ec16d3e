"""Which models are nested, which reference a test gets, and whether it holds its size."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from panels import BINARY, blank_panel, clear_truth, simulated_model
from scipy.stats import binomtest, chi2, kstest

import ltabayes as lta
from ltabayes.results.checks.likelihood_ratio import check_nested
from ltabayes.results.checks.nesting import irregularity

pytestmark = pytest.mark.filterwarnings("ignore::ltabayes.ConvergenceWarning")
QUICK = {"starts": 6, "replicates": 19, "seed": 1}
SHARED = {"transition_covariates": ["stress"], "transition_effects": "shared"}
ON_A = {"item_covariates": {"a": ["sex"]}}
NESTED = [
    ({}, {"states": 4}),
    ({}, {"transitions": "by_wave"}),
    ({"measurement": "by_wave", "varying_items": ["a"]}, {"measurement": "by_wave"}),
    ({"group": "sex"}, {"group": "sex", "measurement": "by_group"}),
    (
        {"initial_covariates": ["sex"], "transition_covariates": ["sex"]},
        {"group": "sex", "stayers": True},
    ),
    ({"initial_covariates": ["age"]}, {"initial_covariates": "poly(age, 2)"}),
    (SHARED, {"transition_covariates": ["stress"]}),
    ({"absorbing": 1, "forbid": [(2, 3)]}, {"absorbing": 3}),
    ({"absorbing": "highest"}, {}),
    ({"states": 2, "absorbing": "highest"}, {"absorbing": "highest"}),
    ({}, {"random_intercept": True}),
    ({"stayers": True}, {"mixture": 2}),
    ({"mixture": 2}, {"mixture": 3}),
    ({"states": [2, 3, 3]}, {"measurement": "by_wave", "transitions": "by_wave"}),
    ({"states": 2}, {"states": [2, 3, 2]}),
    ({"known": {3: ("a", 2)}}, {}),
    (ON_A, ON_A | {"item_effects": "by_state"}),
    (ON_A | {"group": "sex"}, {"group": "sex", "measurement": "by_group"}),
]
APART = [
    ({}, {}, "no fewer parameters"),
    ({"transitions": "by_wave"}, {}, "Give the smaller first"),
    ({"transitions": "by_wave"}, {"measurement": "by_wave"}, "transitions differ by wave"),
    ({"measurement": "by_wave"}, {"states": 6}, "measurement varies"),
    ({"group": "sex"}, {"group": "region"}, "groups that the other lacks"),
    ({"stayers": True}, {"random_intercept": True}, "stayers or a trait"),
    ({"initial_covariates": "log(age)"}, {"initial_covariates": "age + sex"}, "effects of"),
    ({"transition_covariates": "stress"}, SHARED | {"group": "sex"}, "effects of"),
    ({}, {"absorbing": 3, "measurement": "by_wave"}, "moves or orders"),
    ({"absorbing": "lowest"}, {"absorbing": "highest", "group": "sex"}, "moves or orders"),
    ({"mixture": 2}, {"stayers": True, "measurement": "by_wave"}, "components"),
    ({"states": [3, 2, 2]}, {"states": [2, 4, 4]}, "more states"),
    ({}, {"known": {3: ("a", 2)}, "mixture": 2}, "lacks a known state"),
    (ON_A, {"item_covariates": {"a": ["age"], "b": ["sex"]}}, "effects of"),
    (ON_A | {"item_effects": "by_state"}, ON_A | {"mixture": 2}, "effects of"),
]


def models(*options):
    panel = blank_panel(60, **BINARY)
    return [lta.LTA(panel, **{"states": 3} | own) for own in options]


@pytest.mark.parametrize(("smaller", "larger"), NESTED)
def test_a_special_case_passes_only_as_the_smaller(smaller, larger):
    one, other = models(smaller, larger)
    check_nested(one, other)
    with pytest.raises(lta.InputError, match="Give the smaller first"):
        check_nested(other, one)


@pytest.mark.parametrize(("smaller", "larger", "message"), APART)
def test_models_that_are_not_nested_are_refused(smaller, larger, message):
    with pytest.raises(lta.InputError, match=message):
        lta.likelihood_ratio_test(*models(smaller, larger))


@pytest.mark.parametrize(
    ("smaller", "larger", "reason"),
    [
        ({"count_family": "poisson"}, {}, "count_dispersion at 0"),
        ({"covariance": "shared_diagonal"}, {}, ""),
        ({"covariance": "shared_full"}, {"covariance": "full"}, ""),
        ({}, {"item_covariates": {"visits": "age"}}, ""),
        ({"mixture": 2}, {"mixture": 3}, "components"),
        ({"states": [2, 3, 2]}, {"states": [2, 3, 3]}, "number of states"),
    ],
)
def test_chi_squared_holds_only_off_the_boundary(smaller, larger, reason):
    panel = blank_panel(60, measures=2, counts=1)
    pair = [lta.LTA(panel, **{"states": 3} | own) for own in (smaller, larger)]
    check_nested(*pair)
    assert reason in irregularity(*pair) and bool(reason) == bool(irregularity(*pair))


def test_a_shared_full_covariance_is_no_special_case_of_a_diagonal_one():
    panel = blank_panel(60, measures=2)
    with pytest.raises(lta.InputError, match="other distributions"):
        check_nested(lta.LTA(panel, 3, covariance="shared_full"), lta.LTA(panel, 3))


def test_an_ordinal_item_is_tested_against_the_same_item_read_as_categorical():
    model = lta.LTA(blank_panel(200, levels=(2, 2, 4), ordinal=1), 2)
    answers = lta.simulate(model, **clear_truth(model), seed=1)[0].by_person()[:, :, ::-1]
    pair = [lta.LTA(lta.read_panel(answers, **own), 2) for own in ({"ordinal": "item1"}, {})]
    assert pair[0].panel.item_names != pair[1].panel.item_names
    plain, drawn = (lta.likelihood_ratio_test(*pair, bootstrap=b, **QUICK) for b in (None, True))
    assert (plain.method, plain.df) == ("chi-squared", 2)
    assert abs(drawn.p_value - plain.p_value) < 3 * 0.5 / np.sqrt(drawn.replicates)


def test_models_of_other_people_are_refused():
    panel = blank_panel(60)
    panel.covariate("age").values[:2] = np.nan
    larger = lta.LTA(panel, 2, initial_covariates=["age"], missing_covariates="drop")
    with pytest.raises(lta.InputError, match=r"different people \(60 and 58\)"):
        lta.likelihood_ratio_test(lta.LTA(panel, 2), larger)


def test_a_regular_pair_gets_chi_squared():
    larger = simulated_model("groups", 400)[0]
    fits = [lta.maximum_likelihood(m, seed=1) for m in (replace(larger, group=None), larger)]
    test = lta.likelihood_ratio_test(*fits, seed=1)
    assert (test.method, test.df, test.reason) == ("chi-squared", 3, "")
    assert test.p_value == pytest.approx(chi2.sf(2 * (fits[1].maxima[0] - fits[0].maxima[0]), 3))


def test_the_published_test_of_invariance(reference):
    (null, one), (full, other) = map(reference, ("lsay_4", "lsay_4_by_wave_measurement"))
    test = lta.likelihood_ratio_test(null, full, bootstrap=False, seed=1)
    expected = 2 * (other["log_likelihood"] - one["log_likelihood"])
    assert (test.statistic, test.df) == (pytest.approx(expected, abs=0.02), 20)
    assert "maximum is on the boundary" in str(test)


@pytest.mark.parametrize(
    ("variant", "smaller", "reason"),
    [
        ("continuous", {"states": 1}, "number of states"),
        ("groups", {"absorbing": 2}, "forbidden move"),
    ],
)
def test_the_bootstrap_rejects_a_false_model(variant, smaller, reason):
    larger = simulated_model(variant, 150)[0]
    pair = replace(larger, **smaller), larger
    test = lta.likelihood_ratio_test(*pair, **QUICK)
    assert (test.method, test.p_value, test.replicates) == ("bootstrap", 0.05, 19)
    with pytest.raises(lta.InputError, match=reason):
        lta.likelihood_ratio_test(*pair, bootstrap=False, **QUICK)


def test_an_executor_changes_nothing():
    panel = blank_panel(100, waves=1).take(np.arange(100), np.arange(100) % 2 + 1)
    pair = lta.LTA(panel, 2), lta.LTA(panel, 2, initial_covariates="log(age)")
    alone = lta.likelihood_ratio_test(*pair, bootstrap=True, **QUICK)
    with ThreadPoolExecutor(2) as pool:
        assert lta.likelihood_ratio_test(*pair, bootstrap=True, executor=pool, **QUICK) == alone


@pytest.mark.slow
def test_p_values_of_a_true_model_are_uniform():
    model, truth = simulated_model("groups", 400)

    def p_values(panels, **larger):
        for seed in range(panels):
            null = model.with_panel(lta.simulate(model, **truth, seed=seed)[0])
            options = QUICK | {"starts": 4, "seed": seed}
            yield lta.likelihood_ratio_test(null, replace(null, **larger), **options).p_value

    assert (
        kstest(list(p_values(60, transitions="by_wave", measurement="by_wave")), "uniform").pvalue
        > 1e-3
    )
    model, truth = simulated_model("one_state", 60)
    assert binomtest(sum(p <= 1 / 3 for p in p_values(30, states=2)), 30, 1 / 3).pvalue > 1e-3
