"""Tables of the parameters themselves, and of what each state's answers look like."""

from typing import Any

import numpy as np
import pandas as pd

from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.values import listing
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.tables.common import (
    REAL,
    Fit,
    described,
    existing,
    finish,
    index_along,
    intervals,
    n_draws,
    row_index,
    state_label,
    unpack,
)
from ltabayes.results.tables.population import empty_state_notes
from ltabayes.spec.blocks.masks import answers_to
from ltabayes.spec.blocks.order import mean_levels
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Values, free_labels, free_values, mean_draw


def summary(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """Every free parameter, by a label such as ``tau[1, 2]``.

    Returns
    -------
    DataFrame
        `mean`, `sd`, the equal-tailed interval from `lower` to `upper` that holds `prob` of the
        posterior, `r_hat`, `ess_bulk` and `ess_tail`. Entries that the model fixes are left out.
        Maximum likelihood has `boundary` in place of the last three.
    """
    model, values = unpack(fit)
    variables = model.variables
    bounds = np.vstack([np.tile(v.bounds, (v.free.sum(), 1)) for v in variables.values()])
    index = pd.Index(free_labels(variables), name="parameter")
    table = intervals(free_values(variables, values), index, prob, fit, bounds)
    if not isinstance(fit, MaximumLikelihood):
        found = diagnose(variables, values_of(fit, model))
        table = table.assign(r_hat=found.rhat, ess_bulk=found.ess_bulk, ess_tail=found.ess_tail)
    notes = [note for name in model.variables for note in model.remarks(name)]
    return finish(table, fit, "Every free parameter.", notes + empty_state_notes(model, values))


def estimates(fit: Fit, name: str, *, prob: float = 0.95) -> pd.DataFrame:
    """One variable, such as "tau", indexed by its dimensions."""
    model, values = unpack(fit)
    if name not in model.variables:
        raise InputError(f"The model has no {name!r}. {nearest_hint(name, model.variables)}")
    dims = (variable := model.variables[name]).dims
    index = index_along(model, dims) if dims else pd.Index([name], name="parameter")
    table = intervals(values[name], index, prob, fit, variable.bounds)
    table = table[~variable.absent.ravel()]
    what = "estimates" if isinstance(fit, MaximumLikelihood) else "posterior"
    own = (block.captions[name] for block in model.blocks if name in block.captions)
    description = next(own, f"The {what} of {name}")
    return finish(table, fit, f"{description}.", model.remarks(name))


def measurement_tables(fit: Fit) -> dict[str, pd.DataFrame]:
    """What the profiles do not show of the items, by the name of its variable or function."""
    emissions = described(fit).blocks.emissions
    tables = {name: estimates(fit, name) for block in emissions for name in block.captions}
    return tables | (
        {"item_effects": item_effects(fit)} if any(b.effects for b in emissions) else {}
    )


def item_effects(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """What one unit of each covariate adds to an item, among people in the same state.

    A categorical covariate's level is set against its first level.

    Returns
    -------
    DataFrame indexed by (item, level, covariate, [wave or group], [state])
        `scale` says what is added to: the "log odds" of a categorical item's `level` against its
        first, an ordinal item's "cumulative log odds" of a higher level, a continuous item's
        "mean", or a count's "log mean". Other items than categorical ones have the level "". With
        no such covariates the table is empty.
    """
    model, values = unpack(fit)
    found = [(block, block.effects) for block in model.blocks.emissions if block.effects]
    dims = [d for d in ("wave", "group", "state") if any(d in e.beta.dims for _, e in found)]
    rows, scales, draws = [], [], [np.empty((n_draws(values), 0))]
    for block, effects in found:
        beta = effects.beta
        free = np.moveaxis(beta.free, -1, 0)
        for term, *others in np.argwhere(free):
            item, predictor, covariate = effects.terms[term]
            at = {dim: beta.coords[dim][i] for dim, i in zip(beta.dims, others, strict=False)}
            at |= {block.by: "all"} if not model.varies(item) else {}
            rows.append((item, predictor[len(item) + 1 :], covariate, *map(at.get, dims)))
            scales.append(block.link)
        draws.append(np.moveaxis(values[beta.name], -1, 1)[:, free])
    index = row_index(rows, ["item", "level", "covariate", *dims])
    table = intervals(np.hstack(draws), index, prob, fit, REAL).assign(scale=scales)
    description = "What one unit of each covariate adds to an item, within a state."
    return finish(table, fit, description, ["No covariate acts on an item."] * (not rows))


def profiles(fit: Fit, *, prob: float = 0.95) -> pd.DataFrame:
    """What people in each state answer.

    Returns
    -------
    DataFrame indexed by ([wave or group], state, item, level)
        The probability of each level of a categorical item. A numeric item has the two levels
        "mean" and "sd". All are averaged over any mixture that changes the answers, so that they
        describe the people in a state.
    """
    model, values = unpack(fit)
    emissions, panel = model.blocks.emissions, model.panel
    answers = [row for block in emissions for row in block.profile_rows]
    by = [emissions[0].by] if emissions[0].by in model.coords else []
    slots = [(label,) for label in model.coords[by[0]]] if by else [()]
    rows = [(*s, state, *a) for s in slots for state in model.coords["state"] for a in answers]
    index = row_index(rows, [*by, "state", "item", "level"])
    description = "The probability of each answer in each state"
    if panel.numeric:
        moments = "mean and standard deviation of each numeric item"
        description = f"{description}, and the {moments}" if panel.items else f"The {moments}"
    description += "".join(model.remarks("profiles"))
    parts = [model.average(values, block.profile, block) for block in emissions]
    shape = n_draws(values), len(slots), model.states
    parts = [np.broadcast_to(part, (*shape, part.shape[-1])) for part in parts]
    bounds = np.resize(np.vstack([block.profile_bounds for block in emissions]), (len(index), 2))
    table = intervals(np.concatenate(parts, axis=-1), index, prob, fit, bounds)
    idle, notes = _unanswered(model)
    table = existing(model, table[[(row[-3], row[-2]) not in idle for row in rows]])
    notes += _order_notes(model, values) + empty_state_notes(model, values)
    return finish(table, fit, f"{description}.", notes)


def _unanswered(model: LTA) -> tuple[set[tuple[Any, str]], list[str]]:
    """Each state that an answer reveals, with the items that it has no profile on; and notes."""
    idle, notes, panel = set[tuple[Any, str]](), [], model.panel
    for state, item, code in model.revealing:
        label, given = model.coords["state"][state], panel.uncoded().given
        is_asked = given[answers_to(panel, item) == code].any(axis=0)
        others = [name for name in np.array(panel.item_names)[~is_asked].tolist() if name != item]
        idle |= {(label, name) for name in others + [item] * (item in panel.numeric)}
        if item in panel.numeric:
            notes.append(f"{state_label(label)} is known by the code {code:g} in {item}.")
        if others:
            notes.append(f"Nobody known to be in {state_label(label)} answered {listing(others)}.")
    return idle, notes


def _order_notes(model: LTA, values: Values) -> list[str]:
    """A note if forbidden moves have kept the states from running from low to high."""
    if model.allowed.all() or model.ordered or not all(i.ordered for i in model.panel.items):
        return []
    levels = mean_levels(model.blocks.emissions, mean_draw(values)).mean(axis=0)
    ranked = np.delete(np.arange(model.states), [own.state for own in model.revealing])
    if (np.diff(levels[ranked]) >= 0).all():
        return []
    rising = " < ".join(str(model.coords["state"][s]) for s in ranked[levels[ranked].argsort()])
    return [
        f"By mean level the states run {rising}: forbidden moves pin a state's number and name, "
        "not its meaning. To make them run from low to high, use ordered=True (--ordered)."
    ]
