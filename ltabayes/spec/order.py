"""A state's mean level: what states are numbered by, and what an ordered prior restricts."""

import numpy as np

from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, with_dims


def level_weights(model: LTA) -> Values:
    """Weights w for which a state's mean level is w["delta"] · delta + w["mu"] · mu.

    Every item counts alike: a categorical one runs from 0 at its first level to 1 at its last,
    and four standard deviations of a continuous one span as much. Unordered items do not count.
    """
    panel = model.panel
    spans = {
        "delta": [
            step for item in panel.items for step in np.linspace(0, item.ordered, len(item.levels))
        ],
        "mu": [1 / (4 * sd) for _, sd in model.design.scaling["measure"].values()],
    }
    return {name: np.array(span) / len(panel.item_names) for name, span in spans.items() if span}


def mean_levels(model: LTA, values: Values) -> np.ndarray:
    """Each state's mean level, (..., wave or group or 1, state)."""
    by = model.measurement.removeprefix("by_")
    levels = [
        with_dims(model, values, name, (by, "state", model.variables[name].dims[-1])) @ weights
        for name, weights in level_weights(model).items()
    ]
    return sum(levels[1:], levels[0])


def level_gaps(model: LTA, values: Values) -> np.ndarray:
    """The rise in mean level from each rank to the next, in every wave or group, (..., gap).

    An ordered prior is the unordered one, restricted to where all of these are positive.
    """
    gaps = np.diff(mean_levels(model, values)[..., model.ranking], axis=-1)
    return gaps.reshape(*gaps.shape[:-2], gaps.shape[-2] * gaps.shape[-1])
