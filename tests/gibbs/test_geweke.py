"""Geweke's (2004) joint-distribution test of the Gibbs engine's transitions.

Draw parameters from the prior and a panel from them. A correct transition leaves their joint
distribution unchanged, so no function of the two can drift. Every replicate restarts from the
prior, which makes replicates independent and their standard errors exact.
"""

from dataclasses import replace

import numpy as np
import pytest
from bugged_sampler import BUGS, planted
from panels import CATALOGUE, TIMED, blank_panel, blank_visits
from scipy.stats import norm, rankdata

from ltabayes import LTA
from ltabayes.exact.compiled import Program
from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Likelihood
from ltabayes.exact.loops import repeat
from ltabayes.gibbs import marginal, textbook
from ltabayes.gibbs.marginal import Metric
from ltabayes.gibbs.regions import DISTINCT
from ltabayes.gibbs.sweep import Sweep
from ltabayes.optimize.laplace import Atlas
from ltabayes.spec.simulation import draw_prior, replicate
from ltabayes.spec.variables import free_values

ALPHA = 1e-4
REPLICATES, SWEEPS = 600, 12
PEOPLE = {"plain": 100, "whole": 100, "alone": 2}
"""Many people show a fault in FFBS. With few, the move by itself ranges over all regions."""
JUMPING = {"plain": 0.1, "whole": 0.1, "alone": 1.0}
"""A jump costs as much as 25 moves. Among many people 99 in 100 are rejected, so a fault in their
acceptance shows only where the move is alone."""
QUICK = ["base"]
EVERY_BLOCK = """base one_wave ranked random_intercept time_groups_covariates shared_effects
    ranked_continuous_stayers trait_stayers_covariates all_families item_covariates known_code
    states_by_wave mixture timed_misreports""".split()  # noqa: SIM905
"""The move is part of the whole sweep on every variant. Alone, it is tried on these."""
NOISY = {
    "sigma": (3, 20),
    "count_mean": (2, 3),
    "count_dispersion": (4, 8),
    "correlation": 0.5,
    "rates": (3, 6),
    "shift": (0, 1.5),
    "loading": (0, 0.7),
}
"""Priors that keep the posterior about as wide as the fixed metrics."""


@pytest.fixture(autouse=True)
def few_axes(monkeypatch):
    """The metrics here have two axes. Room for more is filled with zeros, which only take time."""
    monkeypatch.setattr(marginal, "MOST_AXES", 8)


def small_model(variant, kind):
    """Few items, so that the states are uncertain and many people share a history."""
    shape, options = CATALOGUE[variant]
    shape = {"missing": 0.15} | shape | {"levels": shape.get("levels", (2, 2))[:2]}
    # Covariates are collinear in two people, so the model is then made for more and cut down.
    people = max(PEOPLE[kind], 12 * any(name.endswith(("covariates", "known")) for name in options))
    blank = blank_visits if variant in TIMED else blank_panel
    model = LTA(blank(people, **shape), **{"states": 2, **options})
    priors = {name: NOISY[name] for name in NOISY if name in model.variables}
    if "beta_count" in model.variables:  # or the counts' sizes would span powers of ten
        priors["beta_count"] = (0, 0.3 * model.variables["beta_count"].unit)
    model = replace(model, priors=priors) if priors else model
    if model.random_intercept:  # a grid that is exact for whatever the prior gives
        model = model.near(draw_prior(model, np.random.default_rng(0)) | {"loading": np.full(2, 2)})
    return model.take(np.arange(PEOPLE[kind]))


def prior_theta(layout, model, rng):
    return layout.pack_draws(draw_prior(model, rng), rng)


def fixed_metrics(sweep, rng):
    """Two "modes" of unequal size, made before the test from two corners of the prior."""
    likelihood, metrics = sweep.likelihood, []
    theta = np.array([prior_theta(likelihood.layout, likelihood.model, rng) for _ in range(400)])
    atlas = Atlas(likelihood, sweep.density, sweep.chosen)
    for centre, width in zip(theta, (0.6, 1.0), strict=False):
        near = theta[(((theta - centre) / theta.std(axis=0)) ** 2).sum(axis=1).argsort()[:30]]
        shape = atlas.blank(near, 1.0)
        z = atlas.to_z(shape, near)
        axes = np.linalg.qr(rng.normal(size=(z.shape[1], 2)))[0].T
        spread = {"sd": width * z.std(axis=0), "axes": axes, "variances": np.array([0.5, 1.5])}
        step = 0.7 / np.sqrt(likelihood.model.panel.n_people + 4 * likelihood.model.states)
        metrics.append(Metric(replace(shape, mean=z.mean(axis=0), **spread), near, step))
    return metrics


def engine(model, kind):
    """A transition of four chains: "plain" FFBS, the "whole" sweep, or the move "alone"."""
    rng, rates = np.random.default_rng(2), []

    def build(likelihood):
        rough = next(iter(likelihood.model.coarser()), None)  # the worst force must do no harm
        return Sweep(likelihood, rng, kind != "plain", modes=2, jumps=True, rough=rough)

    first = build(Likelihood(model, keep_counts=True))
    metrics = first.move and fixed_metrics(first, rng)

    def transition(likelihood, theta):
        sweep = build(likelihood)
        if sweep.move:
            sweep.move.use(metrics, np.array([0.7, 0.3]), DISTINCT)
            sweep.move.tune(4 * metrics[0].step_size, 0.0, JUMPING[kind] * np.array([0.4, 0.9]))
        sweep.start(np.tile(theta, (LANES, 1)))
        if kind == "alone":
            moves = repeat(sweep.move.program, np.array([0, 10 * SWEEPS]))
            Program(sweep.likelihood.take_logs(), moves)()
        else:
            sweep.draws.repeated(SWEEPS)
        rates.append(np.mean(sweep.move.seen[0]) if sweep.move else 1.0)
        return np.array(sweep.likelihood.theta).T

    return transition, rates


def textbook_sweeps(likelihood, theta, rng):
    own, layout = likelihood.model, likelihood.layout
    given, ends = textbook.indicators(own), []
    for _ in range(LANES):
        values = layout.unpack(theta)
        for _ in range(SWEEPS):
            values = textbook.sweep(own, values, given, rng)
        ends.append(layout.pack(values))
    return np.array(ends)


def geweke(model, *transitions):
    """Each transition's p-value. They share the replicates, which take long to set up."""
    rng, layout, seen = np.random.default_rng(1), Likelihood(model).layout, []
    for _ in range(REPLICATES):
        theta = prior_theta(layout, model, rng)
        own = model.with_answers(replicate(model, layout.unpack(theta), rng)[0])
        likelihood = Likelihood(own, keep_counts=True)
        points = np.array([[theta, *each(likelihood, theta)] for each in transitions])
        fit, values = likelihood.total(points), free_values(model.variables, layout.unpack(points))
        seen.append(np.dstack([values, fit - fit[0, 0]]))
    return np.array([p_of_drift(model, own) for own in np.swapaxes(seen, 0, 1)])


def p_of_drift(model, seen):
    """The smallest, corrected for their number, from (replicate, start or an end, quantity)."""
    ranks = rankdata(seen[..., :-1].reshape(-1, seen.shape[2] - 1), axis=0) / seen[..., 0].size
    ranks = ranks.reshape(*seen.shape[:2], -1) - 0.5
    spreads = np.split(ranks**2, np.cumsum([v.free.sum() for v in model.variables.values()]), -1)
    pooled = [own.mean(axis=-1, keepdims=True) for own in spreads if own.size]
    watched = np.concatenate([ranks, ranks**2, *pooled, np.tanh(seen[..., -1:] / 3)], axis=-1)
    drift = watched[:, 1:].mean(axis=1) - watched[:, 0]
    z = drift.mean(axis=0) / drift.std(axis=0) * np.sqrt(REPLICATES)
    return 2 * norm.sf(abs(z).max()) * len(z)


def assert_no_drift(variant, *kinds):
    model = small_model(variant, kinds[0])
    transitions, acceptances = zip(*(engine(model, kind) for kind in kinds), strict=True)
    p_values = geweke(model, *transitions)
    assert (p_values > ALPHA).all(), dict(zip(kinds, p_values, strict=True))
    assert (np.mean(acceptances, axis=1) > 0.3).all()


@pytest.mark.parametrize(
    "variant", [v if v in QUICK else pytest.param(v, marks=pytest.mark.slow) for v in CATALOGUE]
)
def test_plain_and_whole_sweeps_keep_the_joint_distribution(variant):
    assert_no_drift(variant, "plain", "whole")


@pytest.mark.slow
@pytest.mark.parametrize("variant", EVERY_BLOCK)
def test_the_move_alone_keeps_the_joint_distribution(variant):
    assert_no_drift(variant, "alone")


@pytest.mark.slow
@pytest.mark.parametrize("bug", [None, *BUGS])
def test_the_same_test_catches_each_planted_bug(bug):
    rng = np.random.default_rng(2)
    with planted(bug):
        p_value = geweke(small_model("base", "plain"), lambda *start: textbook_sweeps(*start, rng))
    assert (p_value < ALPHA) == (bug is not None), p_value


@pytest.mark.slow
def test_it_catches_a_move_that_ignores_the_chance_of_its_region(monkeypatch):
    class Careless(marginal.Regions):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.log_chance = Program()

    monkeypatch.setattr(marginal, "Regions", Careless)
    model = small_model("one_wave", "alone")
    assert geweke(model, engine(model, "alone")[0]) < ALPHA


@pytest.mark.slow
def test_it_catches_a_jump_that_ignores_its_jacobian(monkeypatch):
    def use(move, *arguments, use=marginal.Move.use):
        use(move, *arguments)
        move.tables.log_volume[:] = 0

    monkeypatch.setattr(marginal.Move, "use", use)
    model = small_model("one_wave", "alone")
    assert geweke(model, engine(model, "alone")[0]) < ALPHA
