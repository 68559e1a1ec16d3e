"""Fits whose draws are known, so that tables can be checked without any sampling."""

import numpy as np
from panels import clear_truth, simulated_model

from ltabayes.comparisons.inference_data import build_fit


def fit_of(model, draws, chains=1, warning=""):
    """A fit whose posterior is the given list of parameter sets."""
    values = {
        name: np.array([draw[name] for draw in draws]).reshape(chains, -1, *variable.shape)
        for name, variable in model.variables.items()
    }
    status = "not converged" if warning else "converged"
    return build_fit(model, values, {}, {"engine": "test", "status": status, "warning": warning})


def known_fit(variant, people=12, draws=2):
    """A variant's model, some parameter sets, and the fit that has those as its draws."""
    model, _ = simulated_model(variant, people)
    values = [clear_truth(model, seed) for seed in range(draws)]
    return model, values, fit_of(model, values)
