"""NUTS chains: where they start, how they continue, and what they sample."""

import _thread
import threading
import time
from contextlib import closing
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
from panels import blank_panel, clear_truth, simulated_model

from ltabayes import LTA, ConvergenceWarning, InputError, sample
from ltabayes.models.nuts.chains import NutsChains
from ltabayes.models.nuts.run import stack
from ltabayes.spec.draws import join_draws

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def base():
    return simulated_model("base", 60)


def chains_of(model, starts, seed=1, **options):
    nearby = [stack([start]) for start in starts]
    options = {"tune": 40, "backend": "jax", "nearby": nearby, **options}
    return closing(NutsChains(model, starts, np.random.SeedSequence(seed), **options))


def ignore(count):
    pass


def test_draws_depend_on_the_seed_and_not_on_cores_or_pauses(base, capfd):
    model, truth = base
    with chains_of(model, [truth] * 3, cores=1, budget=30) as chains:
        whole = chains.advance(30, ignore)
    with chains_of(model, [truth] * 3, cores=2) as chains:
        parts = join_draws([chains.advance(draws, ignore) for draws in (1, 19, 10)])
    with chains_of(model, [truth], seed=2) as chains:
        other = chains.advance(1, ignore)
    np.testing.assert_equal(parts.values, whole.values)
    np.testing.assert_equal(parts.stats, whole.stats)
    assert len({*whole.values["pi"][:, 0, 0], other.values["pi"][0, 0, 0]}) == 4
    assert capfd.readouterr() == ("", "")


def test_statistics_belong_to_their_draws(base):
    model, truth = base
    with chains_of(model, [truth]) as chains:
        chains.advance(3, ignore)
        draws, posterior = chains.advance(5, ignore), chains._run._targets[0]
    for draw in range(5):
        point = posterior.unconstrain({name: v[0, draw] for name, v in draws.values.items()})
        assert posterior.gradient(point)[0] == pytest.approx(draws.stats["lp"][0, draw])


def test_each_chain_starts_in_its_own_labelling(base):
    model, truth = base
    model = model.with_panel(replace(model.panel, frequency=np.full(60, 2)))
    mirrored = {"pi": truth["pi"][::-1], "tau": truth["tau"][::-1, ::-1]}
    mirrored["delta"] = truth["delta"][::-1]
    with chains_of(model, [truth, mirrored, mirrored, truth], cores=2) as chains:
        first_level = chains.advance(10, ignore).values["delta"][..., 0].mean(axis=1)
    assert first_level.argmax(axis=1).tolist() == [0, 2, 2, 0]


def test_chains_rest_between_calls(base):
    model, truth = base
    with chains_of(model, [truth] * 2) as chains:
        reports = []
        chains.advance(5, reports.append)
        before = [chain.stored for chain in chains._run._chains]
        time.sleep(0.2)
        assert [chain.stored for chain in chains._run._chains] == before == [45, 45]
    assert reports[-1] == 10


def test_ctrl_c_keeps_the_draws_of_all_chains_although_they_share_a_core(base):
    model, truth = base
    pressed = []

    def press(count):
        if count > 1000 and not pressed:
            pressed.append(time.monotonic())
            threading.Thread(target=_thread.interrupt_main).start()

    with chains_of(model, [truth] * 3, cores=1) as chains:
        draws = chains.advance(40_000, press)
    assert time.monotonic() - pressed[0] < 2
    assert draws.interrupted
    assert 0 < len(draws) < 40_000
    assert draws.stats["energy"].shape == (3, len(draws))


@pytest.mark.parametrize("options", [{}, {"nearby": None}])
def test_ctrl_c_during_warm_up_gives_no_draws(base, options):
    def press(count):
        raise KeyboardInterrupt

    model, truth = base
    with chains_of(model, [truth] * 2, tune=100_000, **options) as chains:
        draws = chains.advance(10, press)
    assert draws.interrupted
    assert draws.values["tau"].shape == (2, 0, 3, 3)


def test_an_error_in_a_chain_reaches_the_caller(base):
    model, truth = base
    with chains_of(model, [truth]) as chains:
        chains.advance(1, ignore)
        chains._run._chains[0]._gradient = lambda point: 1 / 0
        with pytest.raises(ZeroDivisionError):
            chains.advance(5, ignore)


def test_without_answers_an_ordered_model_samples_the_order_statistics_of_its_prior():
    model = LTA(blank_panel(5, waves=1, levels=(2,)), states=3, ordered=True)
    model = model.with_panel(replace(model.panel, answers=np.full((5, 1, 1), -1, np.int16)))
    start = {"pi": np.full(3, 1 / 3), "delta": np.array([[0.8, 0.2], [0.5, 0.5], [0.2, 0.8]])}
    with chains_of(model, [start] * 2, tune=200) as chains:
        draws = chains.advance(1000, ignore)
    assert (model.blocks.order.gaps(draws.values) > 0).all()
    assert len(draws) == 1000
    assert not draws.stats["diverging"].any()
    for state, expected in enumerate([0.25, 0.5, 0.75]):
        yes = draws.values["delta"][:, :, state, 1]
        assert abs(yes.mean() - expected) < 4 * az.mcse(yes)

    with pytest.raises(InputError, match="Chain 2 starts"):
        chains_of(model, [start, start | {"delta": start["delta"][::-1]}])


@pytest.mark.slow
def test_chains_that_diverge_go_on_with_smaller_steps(base, monkeypatch):
    model, truth = base
    monkeypatch.setattr("ltabayes.models.nuts.chains.ACCEPTANCES", (0.05, 0.95))
    # Only plain leapfrog steps of any size diverge on so mild a posterior.
    monkeypatch.setattr("ltabayes.models.nuts.chains.SETTINGS", {"adaptation": "low_rank"})
    runs = []
    for options in ({}, {"most_divergent": 0.01}, {"most_divergent": 0.01, "cores": 2}):
        with chains_of(model, [truth] * 2, tune=100, **options) as chains:
            runs.append(chains.advance(450, ignore))
    careless, careful, side_by_side = runs
    assert careful.stats["diverging"].mean() <= 0.01 < careless.stats["diverging"].mean()
    assert len(careful) == 450
    np.testing.assert_equal(side_by_side.values, careful.values)


def test_one_state_has_its_conjugate_posterior():
    model = LTA(blank_panel(10, levels=(5,)), states=1, priors={"delta": 0.5})
    counts = 0.5 + np.bincount(model.panel.answers.ravel() + 1, minlength=6)[1:]
    with chains_of(model, [clear_truth(model)] * 2, tune=150) as chains:
        draws = chains.advance(500, ignore)
    assert (draws.values["tau"] == 1).all()
    for level, expected in enumerate(counts / counts.sum()):
        chance = draws.values["delta"][:, :, 0, level]
        assert abs(chance.mean() - expected) < 4 * az.mcse(chance)


@pytest.mark.parametrize(("draws", "chains"), [(1, 1), (2, 3), (3, 1), (4, 2)])
@pytest.mark.parametrize("tune", [0, 1, 2, 6])
def test_the_shortest_runs_give_their_draws(base, tune, draws, chains, capfd):
    sizes = {"tune": tune, "draws": draws, "chains": chains}
    with pytest.warns(ConvergenceWarning):
        fit = sample(base[0], "pymc", **sizes, seed=1, progressbar=False)
    assert fit.posterior["pi"].shape == (chains, draws, 3)
    assert np.isfinite(fit.sample_stats["lp"]).all()
    assert capfd.readouterr() == ("", "")
