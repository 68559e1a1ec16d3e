"""Which cells the data cannot give a number for, and why."""

import numpy as np
import pandas as pd

from ltabayes.optimize.maximum import MaximumLikelihood, maximise
from ltabayes.results.distal.cells import FEWEST_EFFECTIVE, Unmixing
from ltabayes.results.tables.common import REAL, Fit, intervals
from ltabayes.spec.model import LTA

MOST_DOUBT = 0.35
"""A mean gets no number if the first step moves it by this share of a difference between states."""
TOO_FEW, ALIKE = "too few people", "not told apart"
REASONS = {
    TOO_FEW: f"are worth fewer than {FEWEST_EFFECTIVE} people whose state is known",
    ALIKE: "cannot tell it well enough from the others",
}


def reasons_against(
    fit: Fit, model: LTA, unmixing: Unmixing, people: np.ndarray, effective: np.ndarray
) -> np.ndarray:
    """A reason for each cell, or "". Its mean is as precise as `effective` known people's."""
    is_apart = unmixing.is_identified & (_doubt(fit, model, unmixing) < MOST_DOUBT)
    faults = [people < FEWEST_EFFECTIVE, ~is_apart, effective < FEWEST_EFFECTIVE]
    return np.select(faults, [TOO_FEW, ALIKE, TOO_FEW], "")


def _doubt(fit: Fit, model: LTA, unmixing: Unmixing) -> np.ndarray:
    """How far the first step moves each mean, as a share of a difference between two, (cell,)."""
    cells = len(unmixing.is_identified)
    if isinstance(fit, MaximumLikelihood) and _may_be_noise(fit, model):
        return np.full(cells, np.inf)
    sd = intervals(unmixing.change, pd.RangeIndex(cells**2), 0.5, fit, REAL)["sd"].to_numpy()
    return np.linalg.norm(sd.reshape(cells, cells), axis=1) / np.sqrt(2)


def _may_be_noise(fit: MaximumLikelihood, model: LTA) -> bool:
    """Whether one state fits as well by BIC, while estimates on the boundary hide the doubt.

    From mere noise, the maximum often takes one item to tell the state without error.
    """
    measured = (v for block in model.blocks.emissions for v in block.variables.values())
    if model.panel.codes:  # such a state is beyond doubt
        return False
    if not any((fit.standard_errors[v.name].to_numpy() == 0)[v.free].any() for v in measured):
        return False
    one = LTA(model.panel, 1, count_family=model.count_family)
    return maximise(one, np.random.default_rng(0), starts=1).criteria["bic"] < fit.bic
