"""No state is lost for good: the likelihood against a NumPy recursion in logarithms."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor
import pytest
from panels import VARIANTS, blank_model, blank_panel, clear_truth
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import log_expit, log_softmax, logsumexp
from scipy.stats import norm

from ltabayes import LTA, compare, log_likelihood, sample
from ltabayes.data.panel import Covariate, Item
from ltabayes.models.likelihood import lay_out
from ltabayes.models.model import build_model
from ltabayes.models.nuts.program import INTERPRETED, Target
from ltabayes.models.posterior import posterior_near
from ltabayes.models.scaled import needs_logs


@np.errstate(divide="ignore")
def by_recursion(model, values):
    """Each person's log-likelihood, for binary and continuous items that do not vary."""
    if model.mixture > 1:
        one = model.with_options(mixture=1)
        chains = zip(values["pi"], values["tau"], strict=True)
        terms = [by_recursion(one, values | {"pi": pi, "tau": tau}) for pi, tau in chains]
        return logsumexp(terms, axis=0, b=values["component_share"][:, None])
    panel, design = model.panel, model.design
    nodes = model.blocks.mixtures[-1].trait if model.random_intercept else np.zeros(1)
    weights = norm.pdf(nodes)
    emission = np.zeros((len(nodes), panel.n_people, panel.n_waves, model.states))
    if panel.items:
        logit = np.log(values["delta"][:, 1::2]) - np.log(values["delta"][:, ::2])
        logit = logit + nodes[:, None, None] * values.get("loading", 0)
        for answer, sign in ((1, 1), (0, -1)):
            emission += np.einsum("ptj,nkj->nptk", panel.answers == answer, log_expit(sign * logit))
    if panel.continuous:
        densities = norm.logpdf(panel.measures[:, :, None], values["mu"], values["sigma"])
        emission += np.nansum(densities, axis=-1)

    first = np.log(values["pi"])[design.group] if model.group else np.log(values["pi"])
    if model.initial_covariates:
        first = log_softmax(first + design.initial @ values["beta_initial"].T, axis=-1)
    moving = staying = first + emission[:, :, 0]
    for move in range(panel.n_waves - 1):
        tau = np.log(values["tau"])[design.group] if model.group else np.log(values["tau"])
        if model.transition_covariates:
            effect = np.einsum("px,abx->pab", design.transition[:, move], values["beta_transition"])
            tau = log_softmax(tau + effect, axis=-1)
        moving = logsumexp(moving[..., None] + tau, axis=-2) + emission[:, :, move + 1]
        staying = staying + emission[:, :, move + 1]
    share = values.get("stayer_share", 0)
    joint = np.logaddexp(np.log1p(-share) + moving, np.log(share) + staying)
    return logsumexp(joint + np.log(weights / weights.sum())[:, None, None], axis=(0, 2))


def panel_of(paths, items=0, apart=0):
    """People who answer as the states 0, 1, ... of their paths would, with a few gaps."""
    paths, rng = np.array(paths)[..., None], np.random.default_rng(0)
    answers = (np.arange(items) % paths.max() < paths).astype(np.int16)
    answers[rng.random(answers.shape) < 0.03] = -1
    return replace(
        blank_panel(*paths.shape[:2], levels=(2,), measures=int(apart > 0)),
        answers=answers,
        items=tuple(Item(f"q{number}", ("0", "1")) for number in range(items)),
        measures=rng.normal(apart * paths)[..., : apart > 0],
    )


def case(paths, items=0, apart=0, error=0.02, **options):
    """A model of such a panel, and values at which its states are as sharp as its people."""
    states = np.max(paths) + 1
    model = LTA(panel_of(paths, items, apart), states, **options)
    values, state = clear_truth(model), np.arange(states)[:, None]
    if items:
        yes = np.arange(items) % (states - 1) < state
        values["delta"] = np.where(np.dstack([~yes, yes]), 1 - error, error).reshape(states, -1)
    if apart:
        values |= {"mu": apart * state + 0.1, "sigma": np.full((states, 1), 1.1)}
    return model, values


def far_out_covariate(name, option):
    """The first person's covariate all but forbids the state that their answers prove."""
    model, values = case([[0, 1, 0]] + [[0, 0, 1]] * 99, apart=100)
    wealth = np.repeat(np.r_[1000.0, np.arange(99) % 2][:, None], 3, axis=1)
    panel = replace(model.panel, covariates=(Covariate("wealth", wealth),))
    beta = [[-0.5], [0.5]] if name == "beta_initial" else [[[0], [-1.0]], [[-1.0], [0]]]
    return LTA(panel, 2, **{option: ["wealth"]}), values | {name: np.array(beta)}


LONG = [[1] * 20 + [0] * 30, [0] * 20 + [1] * 30, [1] * 50]
SHORT = [[1, 0, 0], [0, 1, 1], [0, 1, 0]]
THREE = [[2, 1, 0, 0], [0, 2, 0, 2], [2, 1, 1, 2]]
CASES = {
    "long absorbing": lambda: case(LONG, 12, absorbing=[2]),
    "long stayers": lambda: case(LONG, 12, stayers=True),
    "long, nobody moves": lambda: case(LONG, 12, absorbing=[1, 2]),
    "long trait": lambda: case(LONG, 12, absorbing=[2], random_intercept=True, stayers=True),
    "long groups": lambda: case(LONG, 12, forbid="backward", group="sex"),
    "wide absorbing": lambda: case(SHORT, 300, absorbing=[2]),
    "wide stayers": lambda: case(SHORT, 300, stayers=True),
    "wide, nobody stays": lambda: case(SHORT, 300, forbid=[(1, 1)]),
    "wide, no jumps": lambda: case(THREE, 400, forbid=[(1, 3), (3, 1)]),
    "far apart": lambda: case(THREE, apart=5000),
    "far apart stayers": lambda: case(THREE, apart=5000, stayers=True),
    "far apart backward": lambda: case(THREE, apart=5000, forbid="backward"),
    "far apart covariates": lambda: case(
        SHORT, 2, 5000, absorbing=[2], transition_covariates=["stress"], initial_covariates=["age"]
    ),
    "far-out start": lambda: far_out_covariate("beta_initial", "initial_covariates"),
    "far-out move": lambda: far_out_covariate("beta_transition", "transition_covariates"),
}
QUICK = ["long absorbing", "far apart stayers"]
UNDER_NUMBA = ["long absorbing", "wide absorbing", "far apart stayers", "far apart covariates"]


def assert_right(model, constrain, point, value, gradient):
    """The log-likelihood at a point, and its slope along the first and last few coordinates."""
    count = len(point)
    along = np.unique(np.r_[0:8, -4:0] % count)
    steps = 1e-4 * np.eye(count)[along]
    values = constrain(point + np.vstack([np.zeros(count), steps, -steps]))
    expected, *nearby = (
        by_recursion(model, {name: array[draw] for name, array in values.items()}).sum()
        for draw in range(1 + 2 * len(along))
    )
    assert value == pytest.approx(expected, rel=1e-11)
    assert np.isfinite(gradient).all()
    slopes = np.subtract(*np.split(np.array(nearby), 2)) / 2e-4
    np.testing.assert_allclose(gradient[along], slopes, 1e-5, 1e-6 + 1e-11 * abs(expected))


@pytest.mark.parametrize(
    ("name", "backend"),
    [pytest.param(name, "jax", marks=() if name in QUICK else pytest.mark.slow) for name in CASES]
    + [pytest.param(name, "numba", marks=pytest.mark.slow) for name in UNDER_NUMBA],
)
def test_the_sampled_likelihood_keeps_every_state(name, backend):
    model, values = CASES[name]()
    assert_sampled_model_is_right(model, values, backend)


def assert_sampled_model_is_right(model, values, backend="jax"):
    likelihood = lay_out(model, padded=backend == "jax")
    posterior = posterior_near(model, likelihood, values, np.inf)
    # Counting everybody twice adds the likelihood once more, and leaves the prior.
    twice = posterior._replace(likelihood=likelihood._replace(frequency=2 * likelihood.frequency))
    once, twice = Target(posterior, backend), Target(twice, backend)
    point = once.unconstrain(values)
    value, gradient = map(np.subtract, twice.gradient(point), once.gradient(point))
    assert_right(model, once.constrain, point, value, gradient)


def assert_public_model_is_right(model, values):
    built = build_model(model, values)
    likelihood, inputs = built.logp(built["answers"]), built.value_vars
    outputs = [likelihood, *pytensor.grad(likelihood, inputs)]
    maps = {variable.name: built.rvs_to_transforms[variable].flat for variable in built.free_RVs}

    def run(method, argument):
        return method(pytensor.tensor.constant(argument)).eval(mode=INTERPRETED)

    def constrain(points):
        split = np.split(points, np.cumsum([len(piece) for piece in pieces[:-1]]), axis=1)
        fixed = {name: np.array([value] * len(points)) for name, value in values.items()}
        return fixed | {n: run(maps[n].backward, u) for n, u in zip(maps, split, strict=True)}

    pieces = [run(own.forward, values[name]) for name, own in maps.items()]
    value, *gradient = pytensor.function(inputs, outputs, mode=INTERPRETED)(
        *(np.array(piece, ndmin=own.ndim) for piece, own in zip(pieces, inputs, strict=True))
    )
    assert_right(model, constrain, np.hstack(pieces), value, np.concatenate(gradient, axis=None))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group": "sex", "stayers": True},
        {"initial_covariates": ["sex"], "transition_covariates": ["region"]},
        {"random_intercept": True},
        {"forbid": [(1, 1)], "group": "sex"},
        {"mixture": 2},
        {"mixture": 2, "forbid": [(1, 1)]},
    ],
)
def test_histories_that_meet_in_the_middle_keep_their_likelihood(options):
    model = LTA(blank_panel(1500, waves=7, levels=(2,), missing=0.3), 2, **options)
    likelihood = lay_out(model)
    assert all(half.steps and len(half.case) < 500 for half in likelihood.route)
    assert likelihood.in_logs == ("forbid" in options)
    assert_sampled_model_is_right(model, clear_truth(model))


@pytest.mark.parametrize("name", CASES)
def test_the_public_likelihood_keeps_every_state(name):
    assert_public_model_is_right(*CASES[name]())


def test_the_public_likelihood_is_right_far_outside_the_posterior():
    assert_public_model_is_right(*case(SHORT, 4, error=1e-60, absorbing=[2]))


@pytest.mark.parametrize("chance", [0, 1e-250])
@pytest.mark.parametrize("options", [{}, {"stayers": True}, {"group": "sex"}])
def test_given_probabilities_may_vanish_where_the_model_forbids_nothing(chance, options):
    model, values = case(SHORT, apart=5000, **options)
    values["pi"][:], values["tau"][:] = [chance, 1], [[0.5, 0.5], [chance, 1]]
    built = build_model(model, values)
    held = pm.do(built, {name: values[name] for name in ("pi", "tau")})
    for version in map(remove_value_transforms, (built, held)):
        terms = version.logp(version["answers"], sum=False)[0]
        given = {name: values[name] for name in map(str, version.value_vars)}
        found = terms.eval(given, mode=INTERPRETED, on_unused_input="ignore")
        np.testing.assert_allclose(found, by_recursion(model, values), rtol=1e-12)


@pytest.mark.slow
def test_a_start_that_the_answers_contradict_by_a_forbidden_move_still_finds_the_posterior():
    model, start = case([[1] * 2 + [0] * 10] * 3, apart=60, absorbing=[2])
    start |= {"pi": np.full(2, 0.5), "tau": np.array([[0.999, 0.001], [0, 1]])}
    assert log_likelihood(model, **start).sum() < -1_000
    fits = {"pymc": sample(model, "pymc", init=start, seed=1), "gibbs": sample(model, seed=1)}
    assert compare(fits, alpha=1e-4).verdict == "agree"


def test_ordinary_panels_keep_the_faster_recursion():
    survey = blank_panel(10_000, waves=5, levels=(2,) * 10)
    models = [blank_model(name, 200) for name in VARIANTS if name != "ranked_continuous_stayers"]
    models += [LTA(survey, 3, forbid="backward"), CASES["long stayers"]()[0]]
    assert not any(map(needs_logs, models))
