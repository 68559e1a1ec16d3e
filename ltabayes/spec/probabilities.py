"""The model's blocks as plain probabilities, for simulation and for tables.

Every function keeps any leading axes of draws that the variables have.
"""

import numpy as np
from scipy.special import expit, logit, softmax

from ltabayes.spec.covariates import Design
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import QUADRATURE_NODES, Values, with_dims


def tilt(baseline: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """Probabilities proportional to baseline · exp(effect) along the last axis."""
    with np.errstate(divide="ignore"):
        return softmax(np.log(baseline) + effect, axis=-1)


def initial_probabilities(model: LTA, values: Values, design: Design) -> np.ndarray:
    """P(first state) for each row of `design`, (..., row, state)."""
    pi = with_dims(model, values, "pi", ("group", "state"))[..., design.group, :]
    if not model.initial_covariates:
        return pi
    return tilt(pi, np.einsum("rp,...kp->...rk", design.initial, values["beta_initial"]))


def transition_probabilities(model: LTA, values: Values, design: Design, move: int) -> np.ndarray:
    """P(next state | state) for movers, (..., row, from_state, to_state).

    Move 0 leads from the first wave to the second.
    """
    own = move if model.transitions == "by_wave" else 0
    tau = with_dims(model, values, "tau", ("group", "move", "from_state", "to_state"))
    tau = tau[..., own, :, :][..., design.group, :, :]
    if not model.transition_covariates:
        return tau
    dims = ("move", "from_state", "to_state", "transition_covariate")
    beta = with_dims(model, values, "beta_transition", dims)[..., own, :, :, :]
    return tilt(tau, np.einsum("rp,...abp->...rab", design.transition[:, move], beta))


def trait_nodes() -> tuple[np.ndarray, np.ndarray]:
    """The values that the random intercept takes, and their probabilities."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(QUADRATURE_NODES)
    return nodes, weights / weights.sum()


def shifted_by_trait(
    second_level: np.ndarray, loading: np.ndarray, trait: np.ndarray
) -> np.ndarray:
    """P(second level) of a binary item for a person with the given trait."""
    return expit(logit(second_level) + loading * trait)


def measurement_slot(model: LTA, group: np.ndarray, wave: np.ndarray | int) -> np.ndarray:
    """Which entry along the leading dimension of `delta`, `mu` and `sigma` applies."""
    group, wave = np.broadcast_arrays(group, wave)
    return {"by_group": group, "by_wave": wave}.get(model.measurement, np.zeros_like(group))


def by_slot(model: LTA, values: Values, name: str) -> np.ndarray:
    """`delta`, `mu` or `sigma` as (..., slot, state, response or measure), for every slot."""
    by = model.measurement.removeprefix("by_")
    array = with_dims(model, values, name, (by, "state", model.variables[name].dims[-1]))
    slots = len(model.coords.get(by, [None]))
    return np.broadcast_to(array, (*array.shape[:-3], slots, *array.shape[-2:]))
