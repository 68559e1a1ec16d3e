"""The compiled posterior that NUTS runs on."""

from dataclasses import replace

import numpy as np
import pytensor
import pytest
from panels import VARIANTS, blank_model, blank_panel, simulated_model

from ltabayes import LTA, pymc_model
from ltabayes.data.panel import Item
from ltabayes.models import program
from ltabayes.models.layout import lay_out
from ltabayes.models.program import INTERPRETED, Posterior


def many_items(items, waves, people=4):
    panel = blank_panel(people, waves=waves, levels=(2,))
    answers = np.random.default_rng(0).integers(-1, 2, (people, waves, items), dtype=np.int16)
    labels = tuple(Item(f"q{number}", ("0", "1")) for number in range(items))
    return replace(panel, answers=answers, items=labels)


def with_outlier():
    model = LTA(blank_panel(20, levels=(), measures=1), states=2, absorbing=[2])
    measures = model.panel.measures.copy()
    measures[0, :, 0] = [300, -300, 300]
    return model.with_panel(replace(model.panel, measures=measures))


HARD = {
    "200 waves": lambda: LTA(many_items(10, 200), states=3, forbid="backward", stayers=True),
    "1500 items": lambda: LTA(many_items(1500, 2), states=2, absorbing=[2]),
    "outlier": with_outlier,
}


def assert_gradient_matches_differences(posterior, point):
    value, gradient = posterior.density(point)
    assert np.isfinite(value)
    for direction in np.random.default_rng(1).normal(size=(3, len(point))):
        up, down = (posterior.density(point + step * direction)[0] for step in (1e-6, -1e-6))
        assert gradient @ direction == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-5)


def public_density(model, point):
    built, pieces = pymc_model(model), []
    for value in built.value_vars:
        size = (
            len(built.rvs_to_transforms[built.values_to_rvs[value]].origin.data)
            if value.ndim
            else 1
        )
        pieces.append(point[:size] if value.ndim else point[0])
        point = point[size:]
    return pytensor.function(built.value_vars, built.logp(), mode=INTERPRETED)(*pieces)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_graph_for_arrays_of_any_length_has_the_public_density(variant, monkeypatch):
    def interpret(inputs, logp):  # numba's graph, without the minute of compiling
        function = pytensor.function(inputs, logp, mode=INTERPRETED, on_unused_input="ignore")
        return lambda arrays: lambda point: function(point, *arrays)

    monkeypatch.setattr(program, "_with_numba", interpret)
    monkeypatch.setattr(program, "_programs", {})
    model, truth = simulated_model(variant, 30)
    posterior = Posterior(model, "numba")
    point = posterior.unconstrain(truth)
    assert posterior.density(point) == pytest.approx(public_density(model, point), rel=1e-12)


@pytest.mark.parametrize("backend", ["jax", pytest.param("numba", marks=pytest.mark.slow)])
def test_the_sampled_density_is_that_of_the_public_model(backend):
    model, truth = simulated_model("base" if backend == "numba" else "time_groups_covariates", 50)
    model = model.with_panel(replace(model.panel, frequency=1 + np.arange(50) % 2))
    posterior = Posterior(model, backend)
    point = posterior.unconstrain(truth)
    for name, draws in posterior.constrain(point[None]).items():
        np.testing.assert_allclose(draws[0], truth[name], atol=1e-12)

    expected = public_density(model, point)
    assert posterior.density(point)[0] == pytest.approx(expected, rel=1e-12)
    assert_gradient_matches_differences(posterior, point)


@pytest.mark.parametrize("case", HARD)
def test_long_wide_and_outlying_panels_keep_finite_gradients(case):
    model = HARD[case]()
    point = np.random.default_rng(0).normal(size=model.n_parameters)
    assert_gradient_matches_differences(Posterior(model, "jax"), point)


def test_a_tiny_concentration_keeps_its_tail_where_probabilities_underflow():
    model = replace(blank_model("base", 50), priors={"pi": 1e-4, "tau": 1e-4, "delta": 1e-4})
    posterior = Posterior(model, "jax")
    point = np.random.default_rng(0).normal(0, 100, model.n_parameters)
    assert (posterior.constrain(point[None])["tau"] == 0).any()
    assert_gradient_matches_differences(posterior, point)
    assert posterior.density(100 * point)[0] < posterior.density(point)[0] - 1e3


@pytest.mark.parametrize("variant", ["base", "time_groups_covariates"])
def test_replicates_share_one_program_but_not_their_data(variant, monkeypatch):
    models = [simulated_model(variant, people, seed)[0] for seed, people in enumerate([50, 34, 60])]
    first = Posterior(models[0], "jax")
    monkeypatch.setattr(program, "_compile", None)
    posteriors = [first, *(Posterior(model, "jax") for model in models[1:])]
    point = np.zeros(models[0].n_parameters)
    assert len({posterior.density(point)[0] for posterior in posteriors}) == 3


def test_one_long_series_is_not_padded_with_other_people():
    model = LTA(blank_panel(1, waves=400, levels=(), measures=1), states=2)
    assert lay_out(model, padded=True).symbols.shape == (400, 1)
