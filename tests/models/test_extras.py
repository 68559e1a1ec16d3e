"""pymc-extras on our model. It pins an older PyMC, so `.ci/run` gives it its own environment."""

import pytest
from panels import simulated_model

import ltabayes as lta


@pytest.mark.slow
def test_pathfinder_lands_on_the_gibbs_posterior():
    extras = pytest.importorskip("pymc_extras")
    model, _ = simulated_model("forbidden", 400)
    options = {"num_paths": 2, "parallel": False, "progressbar": False, "random_seed": 1}
    with lta.pymc_model(model):  # interpreted, as numba would compile for minutes
        found = extras.fit_pathfinder(**options, compile_kwargs={"mode": "FAST_COMPILE"})
    exact = lta.sample(model, seed=1)["posterior"]
    for name in model.variables:
        gap = found["posterior"][name].mean(("chain", "draw")) - exact[name].mean(("chain", "draw"))
        assert (abs(gap) <= 1.5 * exact[name].std(("chain", "draw"))).all()  # an approximation
