"""A model in words: its blocks, its priors, and what its data cannot tell."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ltabayes.data.values import counted
from ltabayes.spec.variables import sums_to_zero, varying_items

if TYPE_CHECKING:
    from ltabayes.spec.model import LTA


def describe(model: LTA) -> str:
    """The text that printing a model shows."""
    panel = model.panel
    lines = [
        f"LTA with {counted(model.states, 'state')}: "
        f"{counted(panel.n_people, 'person', 'people')}, "
        f"{counted(panel.n_waves, 'wave')}, {counted(len(panel.item_names), 'item')}, "
        f"{counted(model.n_parameters, 'free parameter')}",
        *(f"  {block:<15} {text}" for block, text in blocks(model).items()),
        "Priors",
        *(f"  {name:<15} {text}" for name, text in prior_texts(model).items()),
        *(f"Note: {note}" for note in model.notes),
    ]
    return "\n".join(lines)


def blocks(model: LTA) -> dict[str, str]:
    """A phrase for each block of the model."""
    states = model.coords["state"]
    by_group = f", by {model.group}" if model.group else ""
    texts = {"initial state": "estimated" + by_group}
    if model.initial_covariates:
        texts["initial state"] += f", with effects of {', '.join(model.initial_covariates)}"
    if model.panel.n_waves > 1:
        texts["transitions"] = model.transitions.replace("_", " ") + by_group
    if model.transition_covariates:
        kind = "by origin state" if model.transition_effects == "by_origin" else "for all origins"
        texts["transitions"] += f", with effects of {', '.join(model.transition_covariates)} {kind}"
    if not model.allowed.all():
        moves = (f"{states[a]} to {states[b]}" for a, b in np.argwhere(~model.allowed))
        texts["forbidden"] = ", ".join(moves)
    texts["measurement"] = model.measurement.replace("_", " ")
    if model.varying_items:
        texts["measurement"] += f" for {', '.join(model.varying_items)}"
    if model.ordered:
        texts["mean levels"] = " < ".join(str(states[state]) for state in model.ranking)
    if model.stayers:
        texts["stayers"] = "an unknown share of people never move"
    if model.random_intercept:
        texts["trait"] = "a standard normal random intercept per person"
    return texts


def prior_texts(model: LTA) -> dict[str, str]:
    """Each variable's prior as a formula."""
    texts = {}
    for name, prior in model.prior.items():
        numbers = [_brief(array, model.variables[name].free) for array in prior]
        if len(numbers) > 1:
            numbers = [f"{part}={n}" for part, n in zip(prior._fields, numbers, strict=True)]
        texts[name] = f"{type(prior).__name__}({', '.join(numbers)})"
        if sums_to_zero(model, name):
            texts[name] += ", summing to 0 over the states"
    return texts


def _brief(array: Any, free: np.ndarray) -> str:
    """The numbers of a prior, without the axes along which they repeat."""
    if len(distinct := np.unique(array[free] if free.any() else array.max())) == 1:
        return f"{distinct[0]:.3g}"
    while (array == array[:1]).all():
        array = array[0]
    style: Any = {"float_kind": "{:.3g}".format}
    return " ".join(np.array2string(array, separator=", ", threshold=64, formatter=style).split())


def notes(model: LTA) -> tuple[str, ...]:
    """Reasons for care that can be seen before fitting."""
    found = []
    gaps = np.diff(model.panel.times)
    if model.transitions == "constant" and len(gaps) > 1 and gaps.max() > 1.1 * gaps.min():
        found.append(
            f"The waves are unevenly spaced (gaps from {gaps.min():.4g} to {gaps.max():.4g}), but "
            'one transition matrix serves every gap. Consider transitions="by_wave".'
        )
    if reason := _why_unidentified(model):
        found.append(
            f"These data cannot identify this model: {reason}. It can be fitted, but some "
            "estimates will reflect the prior."
        )
    return tuple(found)


def _why_unidentified(model: LTA) -> str:
    """A necessary condition for identification that fails, if there is one."""
    panel = model.panel
    asked = (panel.answers >= 0).any(axis=0)  # (wave, item)
    if model.stayers and panel.n_waves < 3 and not model.transition_covariates:
        return "two waves cannot tell stayers from movers who happened to stay"
    silent = ~asked.any(axis=1) & np.isnan(panel.measures).all(axis=(0, 2))
    if model.transitions == "by_wave" and model.states > 1 and silent.any():
        return f"nobody answered at wave {panel.waves[silent.argmax()]}, which has its own moves"
    if model.measurement == "by_wave":
        for item, waves in zip(panel.items, asked.T, strict=True):
            if item.name in varying_items(model) and not waves.all():
                return f"{item.name!r} has its own measurement at a wave that did not ask it"
    if panel.continuous or model.initial_covariates or model.transition_covariates:
        return ""  # counting patterns says nothing once answers or covariates are real numbers
    levels = np.array([len(item.levels) for item in panel.items])
    patterns = math.exp(min(float((asked * np.log(levels)).sum()), 40))
    information = (round(patterns) - 1) * max(len(model.coords["group"]), 1)
    if model.n_parameters > information:
        return (
            f"it has {model.n_parameters:,} free parameters, and the possible answer patterns "
            f"determine at most {information:,}"
        )
    if len(levels) == 1 and model.states > 1 and model.allowed.all():
        if panel.n_waves == 2:
            return "one item at two waves cannot tell moves from measurement error"
        if model.measurement == "by_wave" and model.transitions == "by_wave":
            return "with one item, the first and last waves cannot have their own measurement"
    if model.n_parameters > panel.frequency @ (panel.answers >= 0).sum(axis=(1, 2)):
        return f"it has {model.n_parameters:,} free parameters, more than there are answers"
    return ""
