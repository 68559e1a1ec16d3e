import numpy as np
import pytest
from enumeration import joint_probabilities, path_posterior
from panels import VARIANTS, simulated_model

from ltabayes.exact.decoding import most_likely_paths, smooth


@pytest.mark.parametrize("variant", VARIANTS)
def test_state_probabilities_and_best_paths_match_enumeration(variant):
    model, truth = simulated_model(variant, people=7)
    smoothed, paths = smooth(model, truth), most_likely_paths(model, truth)
    for row, history in enumerate(model.histories.of_row):
        exact = path_posterior(model, truth, row)
        for wave in range(exact.ndim):
            margin = np.moveaxis(exact, wave, 0).reshape(model.states, -1).sum(axis=1)
            np.testing.assert_allclose(smoothed.states[history, wave], margin, atol=1e-12)
        assert exact[tuple(paths[history])] == pytest.approx(exact.max())


def test_stayers_and_traits_match_enumeration():
    model, truth = simulated_model("trait_stayers_covariates", people=5)
    smoothed = smooth(model, truth)
    for row, history in enumerate(model.histories.of_row):
        joint = joint_probabilities(model, truth, row)
        expected = np.average([key[:2] for key in joint], axis=0, weights=list(joint.values()))
        np.testing.assert_allclose([smoothed.stayer[history], smoothed.trait[history]], expected)
