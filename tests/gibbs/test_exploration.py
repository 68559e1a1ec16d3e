"""Weighing modes, and telling which of them one metric can serve."""

import numpy as np
import pytest
from panels import blank_model
from scipy.special import softmax
from scipy.stats import norm

from ltabayes.exact.lanes import LANES
from ltabayes.exact.likelihood import Likelihood
from ltabayes.gibbs.exploration import bridge, combine
from ltabayes.gibbs.regions import OVERLAPPING, Regions
from ltabayes.spec.simulation import draw_prior


def bridged(gap):
    """A normal density of mass 1, weighed against a proposal that lies `gap` away."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, LANES)), gap + rng.normal(size=720)
    return bridge(*(norm.logpdf(x) - norm.logpdf(x, gap) for x in points))


def test_a_bridge_whose_samples_do_not_meet_owns_to_a_large_error():
    (near, small), (_, large) = bridged(1), bridged(12)
    assert abs(near) < 4 * small < 0.5
    assert large > 10


def test_a_failed_bridge_does_not_take_all_the_mass():
    laplace = np.log([0.5, 0.49, 0.01])
    log_masses, _ = combine(np.array([7.0, 6.0, 17.0]), np.array([0.02, 0.02, 15]), laplace)
    shares = softmax(log_masses)
    assert shares[2] < 0.02
    assert shares[0] / shares[1] == pytest.approx(np.e, rel=0.01)


def chosen(model, values, spread, rounds=100):
    """The regions that are drawn at some values, given a mode's draws around `spread`'s first."""
    likelihood, rng = Likelihood(model), np.random.default_rng(0)
    regions, layout = Regions(likelihood, 1, rng), likelihood.layout
    centre, sd = map(layout.pack, spread)
    regions.use(0, rng.normal(centre, abs(sd), (200, layout.size)), OVERLAPPING)
    likelihood.theta[:] = layout.pack(values)[:, None]
    for _ in range(rounds):
        regions.choose()
        yield regions


def test_a_vague_label_does_not_take_a_sharp_ones_state():
    model = blank_model("base", people=20).with_options(states=2)
    values = draw_prior(model, np.random.default_rng(1))
    sd = {name: np.ones_like(own) for name, own in values.items()}
    sd["delta"][1] = 1e-3
    for regions in chosen(model, values, (values, sd)):
        assert (np.arange(len(regions.label)) == regions.label.T).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_region_takes_the_sign_of_the_loadings(sign):
    model = blank_model("random_intercept", people=20)
    values = draw_prior(model, np.random.default_rng(1))
    sd = {name: np.full_like(own, 0.01) for name, own in values.items()}
    mirrored = values | {"loading": sign * values["loading"]}
    assert all((regions.sign == sign).all() for regions in chosen(model, mirrored, (values, sd)))
