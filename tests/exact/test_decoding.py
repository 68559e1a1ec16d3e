import numpy as np
import pytest
from enumeration import joint_probabilities, path_posterior
from panels import CATALOGUE, blank_panel, simulated_model

import ltabayes as lta
from ltabayes.exact.decoding import decoders
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.variables import take_draws


def decode(model, values):
    """P(component, state) (row, wave, component, state), and the likeliest paths."""
    found = {}
    for rows, own in decoders(model.near(values), np.arange(len(model.panel.frequency))):
        pairs = zip(own.average(take_draws(values, None)), own.likeliest_paths(values), strict=True)
        found |= dict(zip(rows, pairs, strict=True))
    return zip(*(found[row] for row in sorted(found)), strict=True)


@pytest.mark.parametrize("variant", CATALOGUE)
def test_state_probabilities_and_best_paths_match_enumeration(variant):
    model, truth = simulated_model(variant, people=7)
    for row, (states, path) in enumerate(zip(*decode(model, truth), strict=True)):
        exact = path_posterior(model, truth, row)
        for wave in range(exact.ndim):
            margin = np.moveaxis(exact, wave, 0).reshape(model.states, -1).sum(axis=1)
            np.testing.assert_allclose(states[wave].sum(axis=0), margin, atol=1e-12)
        assert exact[tuple(path[: exact.ndim])] == pytest.approx(exact.max())


def test_stayers_and_traits_match_enumeration():
    model, truth = simulated_model("trait_stayers_covariates", people=5)
    states, _ = decode(model, truth)
    for row, own in enumerate(np.array(states)[:, 0].sum(axis=-1)):
        exact = {}
        for key, probability in joint_probabilities(model, truth, row).items():
            exact[key[:2]] = exact.get(key[:2], 0) + probability
        expected = np.array([exact[key] for key in sorted(exact)])
        np.testing.assert_allclose(own, expected / expected.sum(), atol=1e-12)


@pytest.mark.parametrize("stayers", [False, True])
def test_the_path_is_the_likeliest_of_all_when_the_trait_can_stand_in_for_the_state(stayers):
    """Here the best path is often best at no single value of the trait."""
    panel = blank_panel(60, waves=4, levels=(2, 2))
    model = lta.LTA(panel, 3, random_intercept=True, stayers=stayers)
    values = draw_prior(model, np.random.default_rng(0)) | {"loading": np.array([2.0, -2.5])}
    for row, path in enumerate(list(decode(model, values))[1]):
        exact = path_posterior(model, values, row)
        assert exact[tuple(path)] == pytest.approx(exact.max())
