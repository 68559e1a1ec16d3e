"""Prevalence, flows, durations, paths and forecasts against a sum over all paths."""

from dataclasses import replace

import numpy as np
import pytest
from enumeration import path_posterior
from fits import fit_of, known_fit
from panels import VARIANTS, blank_panel, clear_truth, simulated_model

import ltabayes as lta
from ltabayes.results.tables import population


def path_shares(model, values):
    """The share of people on each path: their path probabilities with the answers blanked."""
    panel = model.panel
    gaps = {
        name: np.full_like(a, -1 if name == "answers" else np.nan)
        for name, a in panel.arrays.items()
    }
    blank = replace(panel, **gaps)
    unseen = model.with_panel(blank)
    rows = np.flatnonzero(panel.last_wave >= 0)
    return np.mean([path_posterior(unseen, values, row) for row in rows], axis=0)


def margin(shares, *waves):
    return shares.sum(axis=tuple(set(range(shares.ndim)) - set(waves)))


@pytest.mark.parametrize("variant", VARIANTS)
def test_population_tables_match_enumeration(variant):
    model, draws, fit = known_fit(variant)
    shares = np.mean([path_shares(model, values) for values in draws], axis=0)
    waves = range(model.panel.n_waves)
    by_wave = np.array([margin(shares, wave) for wave in waves])
    moves = np.array([margin(shares, wave, wave + 1) for wave in waves[:-1]])
    if model.states_by_wave:  # a state that its wave lacks has no row
        by_wave, moves = by_wave[by_wave > 0], moves[moves > 0]
    else:
        total = lta.durations(fit, by_group=False).loc["total", "mean"]
        assert total.to_numpy() == pytest.approx(by_wave.sum(axis=0))

    assert lta.prevalence(fit, by_group=False)["mean"].to_numpy() == pytest.approx(by_wave.ravel())
    assert lta.flows(fit)["mean"].to_numpy() == pytest.approx(moves.ravel())

    common = lta.common_paths(fit, top=5)["mean"]
    assert common.to_numpy() == pytest.approx(np.sort(shares[shares > 0])[::-1][:5])
    for label, share in common.items():
        assert share == pytest.approx(shares[tuple(int(s) - 1 for s in label.split(" > "))])


def test_each_group_has_its_own_prevalence():
    _, (values,), fit = known_fit("groups", draws=1)
    second = lta.prevalence(fit).loc[("m", "2"), "mean"]
    assert second.to_numpy() == pytest.approx(values["pi"][1] @ values["tau"][1])


def test_small_chunks_change_nothing(monkeypatch):
    fit = known_fit("time_groups_covariates", people=30, draws=3)[2]
    tables = (lta.prevalence, lta.flows, lta.transitions, lta.initial_states, lta.common_paths)
    whole = [table(fit).to_numpy() for table in tables]
    monkeypatch.setattr(population, "CHUNK", 30)
    for table, expected in zip(tables, whole, strict=True):
        assert table(fit).to_numpy() == pytest.approx(expected)


def test_a_large_sample_is_averaged_to_a_small_part_of_the_posterior_sd(monkeypatch):
    model, truth = simulated_model("time_groups_covariates", 8_000)
    next(c for c in model.panel.covariates if c.name == "stress").values[:] += (
        np.random.default_rng(0).random((8_000, 3))
    )
    others = [clear_truth(model, seed) for seed in range(20)]
    draws = [{name: 0.99 * truth[name] + 0.01 * other[name] for name in truth} for other in others]
    fit, tables = (
        fit_of(model, draws),
        (lta.prevalence, lta.flows, lta.transitions, lta.common_paths),
    )
    quick = [table(fit) for table in tables]
    monkeypatch.setattr(population, "MOST_DISTINCT", 10**6)
    for table, found in zip(tables, quick, strict=True):
        exact = table(fit)
        errors = abs(found - exact)[["mean", "lower", "upper"]].max(axis=1) / exact["sd"]
        assert 1e-6 < errors.max() < 0.1


def test_a_forecast_keeps_stayers_in_place():
    _, (values,), fit = known_fit("stayers", draws=1)
    moved = values["pi"] @ np.linalg.matrix_power(values["tau"], 3 + 2)
    expected = values["stayer_share"] * values["pi"] + (1 - values["stayer_share"]) * moved
    assert lta.forecast(fit, 2).loc["+2", "mean"].to_numpy() == pytest.approx(expected)


def test_a_forecast_repeats_the_last_move_and_says_so():
    _, (values,), fit = known_fit("by_wave", draws=1)
    table, (first, last) = lta.forecast(fit, 1), values["tau"]
    assert table["mean"].to_numpy() == pytest.approx(values["pi"] @ first @ last @ last)
    assert "last move" in table.attrs["notes"][0]


def test_one_wave_has_no_forecast():
    with pytest.raises(lta.InputError, match="only one wave"):
        lta.forecast(known_fit("one_wave")[2])


@pytest.mark.parametrize("variant", ["base", "stayers"])
def test_a_spell_is_geometric(variant):
    _, (values,), fit = known_fit(variant, draws=1)
    spells = lta.durations(fit).loc["spell", "median"]
    assert spells.to_numpy() == pytest.approx(1 / (1 - values["tau"].diagonal()))


def test_a_spell_in_an_absorbing_state_never_ends():
    spell = lta.durations(known_fit("ranked")[2]).loc[("spell", 3)]
    assert np.isposinf(spell[["median", "mean", "lower", "upper"]]).all()


def test_the_commonest_paths_of_a_long_panel_never_move():
    model = lta.LTA(blank_panel(3, waves=400), 2)
    values = clear_truth(model) | {"tau": np.array([[0.999, 0.001], [0.002, 0.998]])}
    common = lta.common_paths(fit_of(model, [values]), top=2)
    assert [set(label.split(" > ")) for label in common.index] == [{"1"}, {"2"}]
    assert common["mean"].iloc[0] == pytest.approx(values["pi"][0] * 0.999**399)


@pytest.mark.parametrize("people", [400, 5_000])
def test_prevalence_says_when_one_matrix_cannot_follow_the_answers(people):
    stay, leave = [[0.95, 0.05], [0.05, 0.95]], [[0.4, 0.6], [0.05, 0.95]]
    truth = {"pi": [0.9, 0.1], "delta": [[[0.9, 0.1]] * 4, [[0.1, 0.9]] * 4]}

    def notes(tau, **options):
        panel, _ = lta.simulate(**truth, tau=tau, people=people, waves=5, seed=1)
        best = lta.maximum_likelihood(lta.LTA(panel, 2, **options), starts=4, seed=1)
        return " ".join(lta.prevalence(best).attrs["notes"])

    assert "most at wave 4" in notes([stay, stay, stay, leave])
    assert not notes([stay, stay, stay, leave], transitions="by_wave")
    assert not notes(leave)
