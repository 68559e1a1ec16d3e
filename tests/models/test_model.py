"""The PyMC model's density, against a sum over all paths and against SciPy."""

import math
from dataclasses import replace
from decimal import Decimal, localcontext
from functools import partial
from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytest
from combinations import EVERYTHING, small_model
from enumeration import log_likelihood_by_enumeration
from panels import blank_model, blank_panel, clear_truth
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.compile.mode import Mode
from scipy import stats
from scipy.special import log_expit, log_softmax, logsumexp

from ltabayes import LTA, InputError, pymc_model, simulate
from ltabayes.models.model import build_model

INTERPRETED = Mode(linker="py", optimizer=None)


def evaluate(built, outputs, values):
    inputs = built.value_vars
    function = pytensor.function(inputs, outputs, mode=INTERPRETED, on_unused_input="ignore")
    return function(*(values[variable.name] for variable in inputs))


def log_volume(function, point):
    """log |det| of a function's Jacobian, by differences."""
    steps = 1e-6 * np.eye(len(point))
    return np.linalg.slogdet(
        [function(point + h) - function(point - h) for h in steps] / np.float64(2e-6)
    )[1]


def log_prior_of_cuts(variable, value):
    def shares(cuts):
        return np.diff(stats.logistic.cdf([-np.inf, *cuts, np.inf]))

    total = 0
    for row, part in product(np.ndindex(value.shape[:-1]), variable.support.parts):
        if variable.free[row][part].all():
            cuts, counts = value[row][part], variable.prior.concentration[row][part]
            total += stats.dirichlet([counts[0], *counts]).logpdf(shares(cuts))
            total += log_volume(lambda own: shares(own)[1:], cuts)
    return total


def log_prior_of_correlations(variable, value, items):
    def slopes(free, own):
        matrix, pairs = np.eye(items), tuple(np.array(np.tril_indices(items, -1))[:, free])
        matrix[pairs] = own
        factor = np.linalg.cholesky(matrix)
        return (factor / factor.diagonal()[:, None])[pairs]

    total = 0
    for row in np.ndindex(value.shape[:-1]):
        if (free := variable.free[row]).any():
            own, sd = value[row][free], variable.prior.sd[row][free]
            total += stats.norm(0, sd).logpdf(slopes(free, own)).sum()
            total += log_volume(partial(slopes, free), own)
    return total


def log_prior_by_scipy(model, name, value):
    variable, prior = model.variables[name], model.prior[name]
    free = variable.free
    if variable.parts:
        return sum(
            stats.dirichlet(prior.concentration[row][part][kept]).logpdf(value[row][part][kept])
            for row in np.ndindex(value.shape[:-1])
            for part in variable.parts
            if (kept := free[row][part]).any()
        )
    if name == "stayer_share":
        return stats.beta(*prior).logpdf(value)
    if name == "cut":
        return log_prior_of_cuts(variable, value)
    if name == "correlation":
        return log_prior_of_correlations(variable, value, len(model.panel.continuous))
    if name in ("count_mean", "count_dispersion", "rates"):
        return stats.gamma(prior.shape, scale=1 / prior.rate).logpdf(value)[free].sum()
    if name == "sigma":
        variance = stats.invgamma(prior.weight / 2, scale=prior.weight * prior.guess**2 / 2)
        return (variance.logpdf(value**2) + np.log(2 * value))[free].sum()
    total = stats.norm(*prior).logpdf(value)[free].sum()
    if variable.zero_sum:  # divide by the density of the condition
        total -= stats.norm(0, prior.sd[..., 0, :]).logpdf(0)[free.any(axis=-2)].sum()
    return total


@pytest.mark.parametrize("name", EVERYTHING)
def test_density_matches_all_paths_per_person_and_scipy_per_variable(name):
    model = small_model(name)
    truth = clear_truth(model)
    built = remove_value_transforms(build_model(model.near(truth), truth))
    for variable, declared in model.variables.items():
        assert tuple(built.named_vars_to_dims.get(variable, ())) == declared.dims
    terms = built.logp([built["answers"], *built.free_RVs], sum=False)
    likelihood, *priors = evaluate(built, terms, truth)
    expected = log_likelihood_by_enumeration(model, truth)
    np.testing.assert_allclose(likelihood, expected, atol=1e-10)
    for variable, density in zip(built.free_RVs, priors, strict=True):
        expected = log_prior_by_scipy(model, variable.name, truth[variable.name])
        assert density.sum() == pytest.approx(expected), variable.name


@pytest.mark.parametrize(
    "name",
    [
        "ranked_continuous_stayers",
        "shared_effects_by_wave",
        "states_by_wave",
        "timed_code",
        "all_effects_by_wave",
        "known_everywhere",
    ],
)
def test_transforms_invert_and_report_their_change_of_volume(name):
    model = small_model(name)
    built = build_model(model, truth := clear_truth(model))
    for variable in built.free_RVs:
        value, declared = truth[variable.name], model.variables[variable.name]
        transform = built.rvs_to_transforms[variable]

        def run(method, argument):
            return method(pytensor.tensor.constant(argument)).eval(mode=INTERPRETED)

        point = run(transform.forward, value)
        np.testing.assert_allclose(run(transform.backward, point), value, atol=1e-12)
        # A Dirichlet is a density over all entries of a simplex but one.
        kept = np.array(declared.free)
        for row in np.ndindex(kept.shape[:-1]):
            for part in declared.parts:
                kept[row][part][kept[row][part].argmax()] = False
        step = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
        assert point.ndim == value.ndim or not value.ndim  # as pymc-extras' Pathfinder needs
        change = run(transform.backward, point + step) - run(transform.backward, point - step)
        jacobian = change[:, kept] / 2e-6
        volume = np.linalg.slogdet(jacobian @ jacobian.T)[1] / 2
        assert run(transform.log_jac_det, point) == pytest.approx(volume, abs=1e-5)


@pytest.mark.parametrize("name", ["ranked", "ranked_continuous_stayers"])
def test_states_out_of_order_have_no_density(name):
    model = small_model(name)
    built, truth = remove_value_transforms(pymc_model(model)), clear_truth(model)
    swapped = {key: truth[key][..., [1, 0, 2], :] for key in ("delta", "mu") if key in truth}
    assert evaluate(built, built.logp(), truth | swapped) == -np.inf


@pytest.mark.parametrize(
    ("variant", "own"),
    [
        (
            "trait_stayers_covariates",
            {"tau": "Dirichlet", "stayer_share": "Beta", "loading": "Normal"},
        ),
        ("continuous", {"pi": "Dirichlet", "mu": "Normal"}),
        ("poisson", {"count_mean": "Gamma"}),
    ],
)
def test_priors_are_pymcs_own_distributions_where_there_are_any(variant, own):
    model = blank_model(variant, 20)
    built = build_model(model, clear_truth(model))
    for name, distribution in own.items():
        assert isinstance(built[name].owner.op, getattr(pm, distribution))
        assert f"{name} ~ {distribution}(" in built.str_repr()


def test_the_other_priors_print_their_family_and_numbers():
    model = LTA(blank_panel(20), 3, forbid="backward", priors={"delta": 2})
    lines = build_model(model, clear_truth(model)).str_repr().splitlines()
    assert [line.strip() for line in lines[1:]] == [
        "tau ~ Dirichlet(1)",
        "delta ~ Dirichlet(2)",
        "answers ~ HiddenMarkov(pi, tau, delta)",
    ]


def negative_binomial_to_many_digits(y, mean, dispersion):
    def log_gamma(z):  # less a constant, by Stirling's series from far enough out
        far = z + 1000
        series = 1 / (12 * far) - 1 / (360 * far**3) + 1 / (1260 * far**5)
        return (
            (far - Decimal("0.5")) * far.ln()
            - far
            + series
            - math.prod(z + i for i in range(1000)).ln()
        )

    with localcontext(prec=80):
        y, mean, size = Decimal(y), Decimal(mean), 1 / Decimal(dispersion)
        ways = log_gamma(y + size) - log_gamma(size) - log_gamma(y + 1) + log_gamma(Decimal(1))
        return float(ways + y * (mean / (mean + size)).ln() + size * (size / (mean + size)).ln())


def test_a_negative_binomial_is_accurate_for_huge_counts_and_next_to_a_poisson():
    counts = [0.0, 1, 14, 15, 16, 900, 1e9, 1e9 + 3e4]
    panel = blank_panel(len(counts), waves=1, levels=(), counts=1)
    model = LTA(replace(panel, counts=np.reshape(counts, (-1, 1, 1))), 1)
    built = remove_value_transforms(build_model(model, clear_truth(model)))
    inputs = [built.rvs_to_values[built[name]] for name in ("count_mean", "count_dispersion")]
    found = pytensor.function(inputs, built.logp(built["answers"], sum=False)[0], mode=INTERPRETED)
    for mean, dispersion in product([1e-6, 12, 1e9], [1e-30, 1e-9, 1e-3, 1 / 15, 40]):
        expected = [negative_binomial_to_many_digits(y, mean, dispersion) for y in counts]
        rounding = 1e-13 * np.minimum(counts, 1 / dispersion) + 1e-11
        error = abs(found([[mean]], [[dispersion]]) - expected)
        assert (error < rounding + 1e-13 * np.abs(expected)).all(), (mean, dispersion)


def test_the_public_model_integrates_a_strong_trait_to_a_tenth():
    truth = {
        "pi": np.ones(1),
        "tau": np.ones((1, 1)),
        "delta": np.tile([0.4, 0.6], (1, 8)),
        "loading": np.full(8, 4.0),
    }
    blank = LTA(blank_panel(400, waves=4, levels=(2,) * 8), 1, random_intercept=True)
    model = blank.with_panel(simulate(blank, seed=1, **truth)[0])
    trait = np.linspace(-9, 9, 4001)
    yes, no = ((model.panel.answers == level).sum(axis=(1, 2))[:, None] for level in (1, 0))
    logit = np.log(1.5) + 4 * trait
    joint = yes * log_expit(logit) + no * log_expit(-logit) + log_softmax(-(trait**2) / 2)

    def error(built):
        built = remove_value_transforms(built)
        return evaluate(built, built.logp(built["answers"]), truth) - logsumexp(joint, 1).sum()

    assert abs(error(pymc_model(model))) < 0.1 < abs(error(build_model(model, truth)))


def test_do_and_observe_give_the_density_of_other_values_and_answers():
    model = small_model("mixed_items")
    truth = clear_truth(model)
    other = simulate(model, seed=1, **truth)[0]
    built = pm.do(build_model(model, truth), {"pi": truth["pi"], "tau": truth["tau"]})
    built = pm.observe(built, {"mu": truth["mu"], "answers": other.by_person()})
    built = remove_value_transforms(built)
    (found,) = evaluate(built, built.logp(built["answers"], sum=False), truth)
    expected = log_likelihood_by_enumeration(model.with_panel(other), truth)
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(("people", "level", "message"), [(4, 0, "with_panel"), (5, -1, "NaN")])
def test_answers_that_cannot_be_these_peoples_are_refused(people, level, message):
    model = blank_model("one_wave", 5)
    with pytest.raises(InputError, match=f"{message}|shape"):
        pm.logp(build_model(model, clear_truth(model))["answers"], np.full((people, 1, 4), level))
