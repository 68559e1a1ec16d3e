"""The compiled posterior that NUTS runs on."""

from dataclasses import replace

import numpy as np
import pytensor
import pytest
from combinations import EVERYTHING, small_model
from panels import blank_model, blank_panel, clear_truth, simulated_model

from ltabayes import LTA
from ltabayes.data.panel import Item
from ltabayes.models.likelihood import lay_out
from ltabayes.models.model import build_model
from ltabayes.models.nuts import program
from ltabayes.models.nuts.program import INTERPRETED, Target
from ltabayes.models.parts import map_arrays
from ltabayes.models.posterior import posterior_near
from ltabayes.models.ratios import joint_ratios
from ltabayes.models.supports import coordinates


def target_of(model, near, backend="jax"):
    likelihood = lay_out(model, padded=backend == "jax")
    return Target(posterior_near(model, likelihood, near, np.inf), backend)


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
    value, gradient = posterior.gradient(point)
    assert np.isfinite(value)
    for direction in np.random.default_rng(1).normal(size=(3, len(point))):
        up, down = (posterior.gradient(point + step * direction)[0] for step in (1e-6, -1e-6))
        assert gradient @ direction == pytest.approx((up - down) / 2e-6, rel=1e-4, abs=1e-5)


def public_density(model, point):
    built = build_model(model, clear_truth(model))
    sizes = [len(built.rvs_to_transforms[variable].flat.origin.data) for variable in built.free_RVs]
    pieces = zip(np.split(point, np.cumsum(sizes)[:-1]), built.value_vars, strict=True)
    pieces = [np.array(piece, ndmin=own.ndim) for piece, own in pieces]
    return pytensor.function(built.value_vars, built.logp(), mode=INTERPRETED)(*pieces)


def in_public_coordinates(model, near, backend):
    posterior = posterior_near(model, lay_out(model, padded=backend == "jax"), near, np.inf)
    maps = {n: coordinates(v.support, v) for n, v in model.variables.items()}
    return Target(posterior._replace(coordinates=maps, places={}), backend)


@pytest.mark.parametrize("variant", ["forbidden", "partial_invariance"])
def test_a_chains_own_coordinates_invert_and_report_their_change_of_volume(variant):
    model, truth = simulated_model(variant, 200)
    own, places = joint_ratios(list(model.variables.values()), truth)
    own = map_arrays(pytensor.tensor.constant, replace(own, scale=0.05 * own.scale))

    def run(method, argument):
        return method(pytensor.tensor.constant(argument)).eval(mode=INTERPRETED)

    point = run(own.forward, np.concatenate([truth[name] for name in places], axis=None))
    for name, at in places.items():
        np.testing.assert_allclose(run(own.backward, point)[at], truth[name], atol=1e-12)
    step = 1e-5 * np.eye(len(point))
    change = run(own.backward, point + step) - run(own.backward, point - step)
    jacobian = change[:, own.above.data] / 2e-5
    assert run(own.log_jac_det, point) == pytest.approx(np.linalg.slogdet(jacobian)[1])


@pytest.mark.parametrize("name", ["rates", "count_dispersion"])
def test_numbers_that_may_be_0_have_coordinates_that_invert_and_report_their_volume(name):
    model = small_model("timed_code")
    variable, draws = (
        model.variables[name],
        np.array([clear_truth(model, n)[name] for n in range(5)]),
    )
    own = coordinates(variable.support, variable).near(variable, draws, 6)
    own = map_arrays(pytensor.tensor.constant, own)

    def run(method, argument):
        return method(pytensor.tensor.constant(argument)).eval(mode=INTERPRETED)

    for value in draws[0], np.where(variable.free, 1e-9, draws[0]):
        point = run(own.forward, value)
        np.testing.assert_allclose(run(own.backward, point), value, rtol=1e-9)
        change = run(own.backward, point + 1e-5) - run(own.backward, point - 1e-5)
        volume = np.log(change[variable.free] / 2e-5).sum()
        assert run(own.log_jac_det, point) == pytest.approx(volume, abs=1e-6)


@pytest.mark.parametrize("variant", EVERYTHING)
def test_the_graph_for_arrays_of_any_length_has_the_public_density(variant, monkeypatch):
    def interpret(inputs, logp):  # numba's graph, without the minute of compiling
        function = pytensor.function(inputs, logp, mode=INTERPRETED, on_unused_input="ignore")
        return lambda arrays: lambda point: function(point, *arrays)

    monkeypatch.setattr(program, "with_numba", interpret)
    monkeypatch.setattr(program, "_programs", {})
    truth = clear_truth(model := small_model(variant))
    posterior = in_public_coordinates(model, truth, "numba")
    point = posterior.unconstrain(truth)
    assert posterior.gradient(point) == pytest.approx(public_density(model, point), rel=1e-12)


@pytest.mark.parametrize("backend", ["jax", pytest.param("numba", marks=pytest.mark.slow)])
def test_the_sampled_density_is_that_of_the_public_model(backend):
    model, truth = simulated_model("base" if backend == "numba" else "time_groups_covariates", 50)
    model = model.with_panel(replace(model.panel, frequency=1 + np.arange(50) % 2))
    posterior = in_public_coordinates(model, truth, backend)
    point = posterior.unconstrain(truth)
    for name, draws in posterior.constrain(point[None]).items():
        np.testing.assert_allclose(draws[0], truth[name], atol=1e-12)

    expected = public_density(model, point)
    assert posterior.gradient(point)[0] == pytest.approx(expected, rel=1e-12)
    assert_gradient_matches_differences(posterior, point)


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        pytest.param("all_effects_by_wave", "jax", marks=pytest.mark.slow),
        pytest.param("known_everywhere", "jax", marks=pytest.mark.slow),
        ("one_ordinal_state", "jax"),
        ("timed_misreports", "jax"),
        pytest.param("item_covariates", "numba", marks=pytest.mark.slow),
    ],
)
def test_every_family_has_its_gradient_in_a_chains_own_coordinates(name, backend):
    truth = clear_truth(model := small_model(name))
    posterior = target_of(model, truth, backend)
    point = posterior.unconstrain(truth)
    for variable, draws in posterior.constrain(point[None]).items():
        np.testing.assert_allclose(draws[0], truth[variable], atol=1e-12)
    assert_gradient_matches_differences(posterior, point)
    assert_gradient_matches_differences(posterior, np.zeros_like(point))


@pytest.mark.parametrize("case", HARD)
def test_long_wide_and_outlying_panels_keep_finite_gradients(case):
    model = HARD[case]()
    point = np.random.default_rng(0).normal(size=model.n_parameters)
    assert_gradient_matches_differences(
        in_public_coordinates(model, clear_truth(model), "jax"), point
    )


def test_a_tiny_concentration_keeps_its_tail_where_probabilities_underflow():
    model = replace(blank_model("base", 50), priors={"pi": 1e-4, "tau": 1e-4, "delta": 1e-4})
    posterior = in_public_coordinates(model, clear_truth(model), "jax")
    point = np.random.default_rng(0).normal(0, 100, model.n_parameters)
    assert (posterior.constrain(point[None])["tau"] == 0).any()
    assert_gradient_matches_differences(posterior, point)
    assert posterior.gradient(100 * point)[0] < posterior.gradient(point)[0] - 1e3


@pytest.mark.parametrize("variant", ["base", "time_groups_covariates"])
def test_replicates_share_one_program_but_not_their_data(variant, monkeypatch):
    models = [simulated_model(variant, people, seed)[0] for seed, people in enumerate([50, 34, 60])]
    first = target_of(models[0], clear_truth(models[0]))
    monkeypatch.setattr(program, "_compile", None)
    posteriors = [first, *(target_of(model, clear_truth(model, 1)) for model in models[1:])]
    point = np.zeros(models[0].n_parameters)
    assert len({posterior.gradient(point)[0] for posterior in posteriors}) == 3


def test_one_long_series_is_not_padded_with_other_people():
    model = LTA(blank_panel(1, waves=400, levels=(), measures=1), states=2)
    assert lay_out(model, padded=True).route.early.steps[1].shape == (399, 1)
