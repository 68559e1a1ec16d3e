"""`loo` against ArviZ's, which needs the whole array."""

import arviz_stats as az
import numpy as np
import pytest
from arviz_stats.base import array_stats
from fits import fit_of, known_fit
from panels import VARIANTS, blank_panel, clear_truth

import ltabayes as lta
from ltabayes.exact import likelihood
from ltabayes.results.checks.psis import leave_one_out

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.mark.parametrize("variant", VARIANTS)
def test_loo_equals_arviz_in_panel_order(variant, monkeypatch):
    model, draws, _ = known_fit(variant, draws=60)
    rows = np.flatnonzero(model.panel.last_wave >= 0)
    fit = fit_of(model.with_panel(model.panel.take(rows, rows % 3 + 1)), draws, chains=2)
    theirs = az.loo(lta.with_log_likelihood(fit), pointwise=True)
    monkeypatch.setattr(
        likelihood, "pieces_of", lambda _, rows, whole: np.array_split(range(len(rows)), 3)
    )
    ours = lta.loo(fit)
    for name in ("elpd", "se", "p", "n_samples", "n_data_points", "good_k", "warning"):
        assert ours[name] == pytest.approx(theirs[name])
    for name in ("elpd_i", "pareto_k"):
        assert ours[name].to_numpy() == pytest.approx(theirs[name].to_numpy())


@pytest.mark.parametrize("efficiency", [0.1, 0.6, 1.3])
def test_smoothing_equals_arviz_on_light_heavy_and_repeated_draws(efficiency):
    rng = np.random.default_rng(0)
    terms = -rng.exponential([0.01, 0.3, 1, 3, 30], (1_000, 5)) - 2_000
    terms[1::2, 1] = terms[::2, 1]  # as when a sampler rejects a step
    elpd, density, shape = leave_one_out(terms, efficiency)
    weights, expected_shape = array_stats.psislw(terms.T, r_eff=efficiency)
    assert shape == pytest.approx(expected_shape)
    assert elpd == pytest.approx(np.logaddexp.reduce(weights + terms.T, axis=1), abs=1e-8)
    assert density == pytest.approx(np.logaddexp.reduce(terms) - np.log(1_000), abs=1e-8)


def test_the_tail_is_sized_as_arviz_does_for_long_chains():
    model, draws, _ = known_fit("forbidden", draws=200)
    fit = fit_of(model, [draw for draw in draws for _ in range(2)] + draws, chains=2)
    theirs = az.loo(lta.with_log_likelihood(fit), pointwise=True)
    assert lta.loo(fit).pareto_k.to_numpy() == pytest.approx(theirs.pareto_k.to_numpy())


def test_the_result_works_in_arviz_compare():
    model, draws, fit = known_fit("base", people=100, draws=40)
    single = lta.LTA(model.panel, 1)
    worse = fit_of(single, [clear_truth(single, seed) for seed in range(40)])
    assert az.compare({"one": lta.loo(worse), "three": lta.loo(fit)}).index[0] == "three"
    assert "elpd_loo" in str(lta.loo(fit_of(model, draws)))


def test_a_person_with_no_answers_adds_nothing():
    model, draws, fit = known_fit("base", draws=40)
    panel = model.panel.take(np.r_[:12, 0])
    panel.answers[-1] = -1
    result = lta.loo(fit_of(model.with_panel(panel), draws))
    assert result.elpd == pytest.approx(lta.loo(fit).elpd)
    assert result.pareto_k[-1] == 0


def test_one_person_and_few_draws_are_refused():
    model = lta.LTA(blank_panel(1, waves=20), 2)
    with pytest.raises(lta.InputError, match="one person's series"):
        lta.loo(fit_of(model, [clear_truth(model)] * 40))
    with pytest.raises(lta.InputError, match="at least 30 draws"):
        lta.loo(known_fit("base")[2])
