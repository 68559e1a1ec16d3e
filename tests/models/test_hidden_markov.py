"""`HiddenMarkov`, against a sum over all paths with SciPy's densities."""

import itertools
import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats
from scipy.special import logsumexp

from ltabayes import HiddenMarkov, InputError, hidden_states

pytestmark = pytest.mark.filterwarnings("error")
QUICK = pytensor.compile.Mode("py", None)
PEOPLE, WAVES = 12, 3
RNG = np.random.default_rng(0)
PI, TAU = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.4, 0.6]])
LEVELS = np.array([[0.7, 0.3, 0.0], [0.1, 0.3, 0.6]])
DRIFT = RNG.normal(size=(PEOPLE, WAVES, 1)) + np.array([0, 2])
MEANS, COVARIANCE = np.array([[0.0, 1], [2, -1]]), np.array([[1, 0.5], [0.5, 2]])
FAMILIES = {  # the emission, and log P(y | state k) for person i at wave t
    "student": (
        lambda: pm.StudentT.dist(4, mu=[0, 3], sigma=[1, 2]),
        lambda y, k, i, t: stats.t(4, 3 * k, 1 + k).logpdf(y),
    ),
    "categorical": (
        lambda: pm.Categorical.dist(LEVELS),
        lambda y, k, i, t: stats.multinomial(1, LEVELS[k]).logpmf(np.eye(3)[int(y)]),
    ),
    "zero_inflated": (
        lambda: pm.ZeroInflatedPoisson.dist(0.7, [0.5, 2]),
        lambda y, k, i, t: np.log(0.3 * (y == 0) + 0.7 * stats.poisson(0.5 + 1.5 * k).pmf(y)),
    ),
    "regression": (
        lambda: pm.Normal.dist(DRIFT, 0.5),
        lambda y, k, i, t: stats.norm(DRIFT[i, t, k], 0.5).logpdf(y),
    ),
    "vector": (
        lambda: pm.MvNormal.dist(MEANS, cov=COVARIANCE),
        lambda y, k, i, t: stats.multivariate_normal(MEANS[k], COVARIANCE).logpdf(y),
    ),
    "items": (
        lambda: [pm.Bernoulli.dist([0.2, 0.9]), pm.Gamma.dist([2, 5], 1)],
        lambda y, k, i, t: np.nansum(
            [stats.bernoulli(0.2 + 0.7 * k).logpmf(y[0]), stats.gamma(2 + 3 * k).logpdf(y[1])]
        ),
    ),
}
CHAINS = {
    "constant": (PI, TAU),
    "forbidden": (np.array([1.0, 0]), np.array([[0.6, 0.4], [0, 1]])),
    "by_wave": (PI, RNG.dirichlet([2, 2], (WAVES - 1, 2))),
    "by_person": (RNG.dirichlet([2, 2], PEOPLE), RNG.dirichlet([2, 2], (PEOPLE, 1, 2))),
    "by_both": (PI, RNG.dirichlet([2, 2], (PEOPLE, WAVES - 1, 2))),
}


def log_joints(initial, transition, density, y):
    """log P(path, answers), (person, path)."""
    initial = np.broadcast_to(initial, (len(y), 2))
    transition = np.broadcast_to(transition, (len(y), y.shape[1] - 1, 2, 2))
    paths = list(itertools.product(range(2), repeat=y.shape[1]))
    table = np.zeros((*y.shape[:2], 2))
    for i, t, k in np.ndindex(table.shape):
        table[i, t, k] = 0 if np.isnan(y[i, t]).all() else density(y[i, t], k, i, t)
    joints = np.zeros((len(y), len(paths)))
    for i, (number, path) in itertools.product(range(len(y)), enumerate(paths)):
        moves = [transition[i, t, a, b] for t, (a, b) in enumerate(itertools.pairwise(path))]
        with np.errstate(divide="ignore"):
            joints[i, number] = np.log([initial[i, path[0]], *moves]).sum()
        joints[i, number] += table[i, range(len(path)), path].sum()
    return joints, np.array(paths)


def drawn(chain, family, gaps):
    shape = (PEOPLE, WAVES, 2)[: 2 + (family in ("vector", "items"))]
    dist = HiddenMarkov.dist(*CHAINS[chain], FAMILIES[family][0](), shape=shape)
    y = pm.draw(dist, random_seed=1, mode=QUICK)
    assert y.shape == shape
    if gaps:
        y = y.astype(float)
        y[::3, 1] = y[1] = np.nan
        if family == "items":
            y[2, 0, 0] = np.nan
    return y


@pytest.mark.parametrize(
    ("chain", "family", "gaps"),
    [
        *(("constant", family, gaps) for family in FAMILIES for gaps in (False, True)),
        *((c, f, True) for c in list(CHAINS)[1:] for f in ("categorical", "regression")),
    ],
)
def test_each_persons_term_is_the_sum_over_paths(chain, family, gaps):
    y, (emission, density) = drawn(chain, family, gaps), FAMILIES[family]
    with pm.Model() as model:
        HiddenMarkov("y", *CHAINS[chain], emission(), observed=y)
    assert not model.free_RVs
    expected = logsumexp(log_joints(*CHAINS[chain], density, y)[0], axis=1)
    np.testing.assert_allclose(model.logp(sum=False)[0].eval(mode=QUICK), expected, atol=1e-10)


@pytest.mark.parametrize("y", [[0.5], [0.5, np.nan, 3], pd.Series([0.5, None, 3])])
def test_one_series_needs_no_axis_of_people(y):
    emission, density = FAMILIES["student"]
    with pm.Model() as model:
        series = HiddenMarkov("y", PI, TAU, emission(), observed=y)
    expected = logsumexp(log_joints(PI, TAU, density, np.array([y], float))[0])
    assert model.logp(sum=False)[0].eval(mode=QUICK) == pytest.approx(expected)
    assert pm.draw(series, mode=QUICK).shape == (len(y),)


def test_a_state_that_is_all_but_ruled_out_comes_back_even_after_do():
    y = np.repeat([40.0, 0.0], [2, 5])
    with pm.Model() as model:
        tau = pm.Dirichlet("tau", np.ones((2, 2)))
        HiddenMarkov("y", PI, tau, pm.Normal.dist([0, 40]), observed=y)
    expected = logsumexp(np.log(PI) + stats.norm([0, 40]).logpdf(y[:, None]).sum(axis=0))
    assert pm.do(model, {"tau": np.eye(2)}).logp().eval(mode=QUICK) == pytest.approx(expected)


@pytest.mark.parametrize("dtype", [int, "float32", float])
def test_an_absorbing_row_beside_a_dirichlet_one_loses_no_state(dtype):
    y, stay = np.repeat([0.0, 40, 0], [1, 2, 5]), np.array([0.9, 0.1])
    with pm.Model() as model:
        tau = pt.stack([pm.Dirichlet("row", np.ones(2)), np.array([0, 1], dtype)])
        series = HiddenMarkov("y", PI, tau, pm.Normal.dist([0, 40]), observed=y)
    joints, _ = log_joints(
        PI, [stay, [0, 1]], lambda y, k, *_: stats.norm.logpdf(y - 40 * k), y[None]
    )
    plain = remove_value_transforms(model)
    term = plain.logp(plain[series.name])
    assert term.eval({plain.value_vars[0]: stay}, mode=QUICK) == pytest.approx(logsumexp(joints))


def test_impossible_answers_have_no_density():
    dist = HiddenMarkov.dist([1, 0], np.eye(2), FAMILIES["categorical"][0](), shape=(2, 2))
    found = pm.logp(dist, [[0, 2], [0, 1]]).eval(mode=QUICK)
    np.testing.assert_allclose(found, [-np.inf, np.log(0.7 * 0.3)])


@pytest.mark.parametrize("kind", ["counts", "measures", "logits"])
def test_the_gradient_matches_differences_with_gaps(kind):
    y = drawn("constant", "categorical" if kind == "counts" else "student", gaps=True)
    with pm.Model() as model:
        pi, rate = pm.Dirichlet("pi", np.ones(2)), pm.Gamma("rate", 2, 1, shape=2)
        if kind == "logits":
            tau = pt.special.softmax(pm.Normal("b", shape=(2, 2)) * DRIFT[:, 1:, :, None], axis=-1)
        else:
            tau = pm.Dirichlet("tau", np.ones((2, 2)))
        emission = pm.Poisson.dist(rate) if kind == "counts" else pm.Normal.dist(rate, 2)
        HiddenMarkov("y", pi, tau, emission, observed=y)
    function = model.logp_dlogp_function(ravel_inputs=True, mode="FAST_COMPILE")
    function.set_extra_values({})
    point = RNG.normal(size=7 if kind == "logits" else 5)
    steps = 1e-6 * np.eye(len(point))
    differences = [(function(point + h)[0] - function(point - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(function(point)[1], differences, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("mode", [QUICK, pytest.param("JAX", marks=pytest.mark.slow)])
def test_draws_are_as_frequent_as_the_sum_over_paths_says(mode):
    warnings.filterwarnings("ignore", "The RandomType SharedVariables")  # PyTensor's, for any model
    initial, transition = CHAINS["by_wave"]
    dist = HiddenMarkov.dist(initial, transition, pm.Bernoulli.dist([0.2, 0.9]), shape=(20_000, 3))
    first, second = pm.draw(dist, 2, random_seed=0, mode=mode)
    patterns = np.array(list(np.ndindex(2, 2, 2)))
    joints, _ = log_joints(
        initial, transition, lambda y, k, *_: stats.bernoulli(0.2 + 0.7 * k).logpmf(y), patterns
    )
    counts = np.bincount(first @ [4, 2, 1])
    assert stats.chisquare(counts, len(first) * np.exp(joints).sum(axis=1)).pvalue > 1e-4
    assert (first != second).any()


@pytest.mark.parametrize("chain", ["forbidden", "by_both"])
def test_recovered_states_follow_the_posterior_over_paths(chain):
    y, draws = drawn(chain, "student", gaps=True), 3_000
    with pm.Model(coords={"id": range(PEOPLE), "year": [1, 2, 3], "state": ["a", "b"]}):
        mu = pm.Normal("mu", dims="state")
        emission = pm.StudentT.dist(4, mu=mu, sigma=[1, 2])
        HiddenMarkov("y", *CHAINS[chain], emission, observed=y, dims=("id", "year"))
        idata = az.from_dict({"posterior": {"mu": np.tile([0.0, 3], (1, draws, 1))}})
        given = idata if chain == "forbidden" else {"mu": [0, 3]}
        found = hidden_states(given, "y", draws=draws, seed=0)
        with pytest.raises(InputError, match=r"one value of each, not .*\(5, 2\)"):
            hidden_states({"mu": np.zeros((5, 2))}, "y")
    joints, paths = log_joints(*CHAINS[chain], FAMILIES["student"][1], y)
    posterior = np.exp(joints - logsumexp(joints, axis=1, keepdims=True))
    assert found["path"].dims == ("sample", "id", "year")
    np.testing.assert_allclose(found["probability"].sel(state="b"), posterior @ paths, atol=1e-10)
    shares = (found["path"].values @ [4, 2, 1])[..., None] == np.arange(8)
    assert (abs(shares.mean(axis=0) - posterior) <= 4.5 * np.sqrt(posterior / draws)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"emission": [pm.Normal.dist(0), pm.Normal.dist(1)]}, "not for each state"),
        ({"emission": pm.Normal.dist([0, 1, 2])}, r"emission has the shape \(3,\)"),
        ({"emission": np.eye(2)}, "made by .dist"),
        ({"transition": np.full((WAVES, 2, 2), 0.5)}, r"\(person, move, .*\(12, 2, 2, 2\)"),
        ({"initial": np.ones(1)}, "initial has the shape"),
        ({"observed": None}, "needs observed, shape or dims"),
        ({"emission": [pm.Normal.dist([0, 1])], "observed": MEANS[None]}, "1 emissions for 2"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(change, message):
    usual = {"initial": PI, "transition": TAU, "emission": pm.Normal.dist([0, 1])}
    with pm.Model(), pytest.raises(InputError, match=message):
        HiddenMarkov("y", **usual | {"observed": DRIFT[..., 0]} | change)


def test_a_transposed_matrix_and_half_a_vector_are_refused():
    dist = HiddenMarkov.dist(PI, TAU.T, pm.Normal.dist([0, 1]), shape=3)
    with pytest.raises(pm.logprob.utils.ParameterValueError, match="sum to 1"):
        pm.logp(dist, np.zeros(3)).eval(mode=QUICK)
    with pytest.raises(InputError, match="whole"):
        pm.logp(HiddenMarkov.dist(PI, TAU, FAMILIES["vector"][0](), shape=(1, 2)), [[0, np.nan]])


@pytest.mark.parametrize("chain", ["constant", "forbidden", "by_wave"])
def test_a_long_series_matches_the_plain_recursion_in_logarithms(chain):
    (initial, transition), waves = CHAINS[chain], 211
    if chain == "by_wave":
        transition = RNG.dirichlet([2, 2], (waves - 1, 2))
    y = RNG.choice([0.0, 40, np.nan], waves)
    with pm.Model() as model:
        HiddenMarkov("y", initial, transition, pm.Normal.dist([0, 40]), observed=y)
    emissions = np.nan_to_num(stats.norm([0, 40]).logpdf(y[:, None]))
    with np.errstate(divide="ignore"):
        alpha, moves = np.log(initial), np.log(np.broadcast_to(transition, (waves - 1, 2, 2)))
    for emission, move in zip(emissions, moves, strict=False):
        alpha = logsumexp((alpha + emission)[:, None] + move, axis=0)
    assert model.logp().eval(mode=QUICK) == pytest.approx(logsumexp(alpha + emissions[-1]), 1e-12)
