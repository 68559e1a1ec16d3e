"""Tables of the parameters themselves, and of what each state's answers look like."""

import numpy as np
import pandas as pd
import xarray as xr

from ltabayes.comparisons.convergence import diagnose
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.results.population import empty_state_notes
from ltabayes.results.tables import finish, grid_of, intervals, listed, posterior_mean, unpack
from ltabayes.spec.model import LTA
from ltabayes.spec.order import mean_levels
from ltabayes.spec.probabilities import by_slot, shifted_by_trait, trait_nodes
from ltabayes.spec.variables import Values, free_values


def summary(fit: xr.DataTree, *, prob: float = 0.95) -> pd.DataFrame:
    """Every free parameter, by a label such as ``tau[1, 2]``.

    Returns
    -------
    DataFrame
        `mean`, `sd`, the equal-tailed interval from `lower` to `upper` that holds `prob` of the
        posterior, `r_hat`, `ess_bulk` and `ess_tail`. Entries that the model fixes are left out.
    """
    model, values = unpack(fit)
    found = diagnose(model, values_of(fit, model))
    table = intervals(free_values(model, values), pd.Index(found.labels, name="parameter"), prob)
    table = table.assign(r_hat=found.rhat, ess_bulk=found.ess_bulk, ess_tail=found.ess_tail)
    notes = [note for name in model.variables for note in _cautions(model, name)]
    return finish(table, fit, "Every free parameter.", notes + empty_state_notes(model, values))


def estimates(fit: xr.DataTree, name: str, *, prob: float = 0.95) -> pd.DataFrame:
    """One variable, such as "tau", "stayer_share" or "loading", indexed by its dimensions."""
    model, values = unpack(fit)
    if name not in model.variables:
        raise InputError(f"The model has no {name!r}. {nearest_hint(name, model.variables)}")
    dims = model.variables[name].dims
    index = grid_of(model, dims) if dims else pd.Index([name], name="parameter")
    table = intervals(values[name], index, prob)
    return finish(table, fit, f"The posterior of {name}.", _cautions(model, name))


def _cautions(model: LTA, name: str) -> list[str]:
    """Where a variable is not the average over people that a reader might take it for."""
    cautions = [
        ("pi", model.initial_covariates, "pi holds at the covariates' means."),
        ("tau", model.transition_covariates, "tau holds at the covariates' means."),
        ("tau", model.stayers, "tau is the movers' matrix."),
        ("delta", model.random_intercept, "delta holds for a person whose trait is 0."),
    ]
    return [text for variable, applies, text in cautions if variable == name and applies]


def profiles(fit: xr.DataTree, *, prob: float = 0.95) -> pd.DataFrame:
    """What people in each state answer.

    Returns
    -------
    DataFrame indexed by ([wave or group], state, item, level)
        The probability of each level of a categorical item. A continuous item has the two levels
        "mean" and "sd". With a random intercept the probabilities are averaged over the trait, so
        that they are shares of the people in a state.
    """
    model, values = unpack(fit)
    panel, parts = model.panel, []
    answers = [(item.name, level) for item in panel.items for level in item.levels]
    answers += [(name, level) for name in panel.continuous for level in ("mean", "sd")]
    if panel.items:
        parts.append(_answer_shares(model, values))
    if panel.continuous:
        pairs = np.stack([by_slot(model, values, name) for name in ("mu", "sigma")], axis=-1)
        parts.append(pairs.reshape(*pairs.shape[:-2], -1))

    by = [] if model.measurement == "invariant" else [model.measurement.removeprefix("by_")]
    slots = [(label,) for label in model.coords[by[0]]] if by else [()]
    rows = [(*s, state, *a) for s in slots for state in model.coords["state"] for a in answers]
    index = listed(rows, [*by, "state", "item", "level"])
    description = "The probability of each answer in each state"
    if model.random_intercept:
        description += ", averaged over the trait"
    if panel.continuous:
        moments = "mean and standard deviation of each continuous item"
        description = f"{description}, and the {moments}" if panel.items else f"The {moments}"
    table = intervals(np.concatenate(parts, axis=-1), index, prob)
    notes = _order_notes(model, values) + empty_state_notes(model, values)
    return finish(table, fit, f"{description}.", notes)


def _order_notes(model: LTA, values: Values) -> list[str]:
    """A note if forbidden moves have kept the states from running from low to high."""
    if model.allowed.all() or model.ordered or not all(i.ordered for i in model.panel.items):
        return []
    levels = mean_levels(model, posterior_mean(values)).mean(axis=0)
    if (np.diff(levels) >= 0).all():
        return []
    rising = " < ".join(str(model.coords["state"][state]) for state in levels.argsort())
    return [
        f"By mean level the states run {rising}: forbidden moves pin a state's number and name, "
        "not its meaning. To make them run from low to high, use ordered=True (--ordered)."
    ]


def _answer_shares(model: LTA, values: Values) -> np.ndarray:
    """P(response | state), (draw, slot, state, response)."""
    delta = by_slot(model, values, "delta")
    if not model.random_intercept:
        return delta
    second = sum(
        weight * shifted_by_trait(delta[..., 1::2], values["loading"][:, None, None], node)
        for node, weight in zip(*trait_nodes(), strict=True)
    )
    return np.stack([1 - second, second], axis=-1).reshape(delta.shape)
