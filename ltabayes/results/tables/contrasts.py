"""Differences between groups, values of a covariate or waves, each with its own interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.tables.common import (
    ONE_WAVE,
    Fit,
    existing,
    finish,
    index_along,
    intervals,
    needs_lasting,
    needs_no_time,
    needs_waves,
    unpack,
)
from ltabayes.results.tables.effects import acting_on, level_of
from ltabayes.results.tables.margins import chain_draws
from ltabayes.results.tables.rates import Time, moves_over_time, shares_over_time
from ltabayes.results.tables.scenarios import At, checked_at, scenario_phrase
from ltabayes.results.tables.trends import prevalence_draws
from ltabayes.spec.arguments import one_of, refuse
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import Coords, Values

QUANTITIES = {
    "prevalence": "the share of people in each state",
    "transitions": "the probability of each next state",
}


def contrast(
    fit: Fit,
    of: str,
    between: str | Mapping[str, Sequence[Any]],
    *,
    at: At = None,
    time: Time = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """How prevalence or transitions differ between groups, values of a covariate, or waves.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    of : "prevalence" or "transitions"
    between : str, or a mapping from one name to its values
        The group, a covariate, or "wave", whose values for transitions are moves such as "1 to 2".
        Transitions may also differ between the components of a mixture, as "component".
        The first value is subtracted from each later one. A name alone takes all its levels.
    at : mapping, optional
        Values of other predictors to give everybody, as in `transitions`.
    time : float or list, optional
        With visit times, as in the table that it is of.
    prob : float

    Returns
    -------
    DataFrame indexed by `contrast`, such as "m - f", and then as the table that it is of
        `p_positive` is the posterior probability that the difference is above 0. Maximum
        likelihood has a two-sided Wald `p_value` in its place.

    Examples
    --------
    >>> contrast(fit, "transitions", "sex")
    >>> contrast(fit, "prevalence", {"age": [50, 70]}, at={"sex": "female"})
    """
    model, values = unpack(fit)
    one_of("of", of, list(QUANTITIES))
    name, wanted = _sides(model, of, between)
    dim = {model.group: "group", "wave": "wave" if of == "prevalence" else "move"}.get(name, name)
    scenario = checked_at(at)
    refuse({f"{name!r} is what differs, so leave it out of at.": name in scenario})
    if dim == name and name in model.predictors:
        scenario[name] = wanted = wanted or model.panel.covariate(name).levels
        refuse({f"Give the values to compare, as in {{{name!r}: [0, 1]}}.": not wanted})
    draws, axes = _draws(model, values, of, scenario, time)

    labels = axes[dim]
    positions = [level_of(name, value, labels) for value in wanted or labels]
    if not 2 <= len(positions) == len(set(positions)):
        raise InputError(f"A contrast needs two or more different values of {name!r}.")
    draws = draws.reshape(len(draws), *map(len, axes.values()))
    sides = np.moveaxis(draws, 1 + list(axes).index(dim), 1)[:, positions]
    first, *later = (labels[position] for position in positions)
    axes = {"contrast": [f"{label} - {first}" for label in later]} | axes
    index = index_along(model, [own for own in axes if own != dim], axes)
    differences = (sides[:, 1:] - sides[:, :1]).reshape(len(sides), -1)
    table = intervals(differences, index, prob, fit, (-1, 1))
    if isinstance(fit, MaximumLikelihood):
        for side in np.broadcast_arrays(sides[:, 1:], sides[:, :1]):
            table["boundary"] |= intervals(side, index, prob, fit)["boundary"]
        mean, sd = table["mean"], table["sd"].where(table["sd"] > 0).mask(table["boundary"])
        with np.errstate(divide="ignore"):  # on the interval's scale, so that the two agree
            table["p_value"] = 2 * stdtr(
                fit.degrees_of_freedom, -abs(np.arctanh(mean) * (1 - mean**2) / sd)
            )
    else:
        table["p_positive"] = np.where(differences.any(0), (differences > 0).mean(0), np.nan)
    blocks = model.blocks.chain[of == "transitions" :]
    whose = "".join(model.remarks(of)) + scenario_phrase(model, blocks, scenario)
    return finish(
        existing(model, table), fit, f"The difference by {name} in {QUANTITIES[of]}{whose}."
    )


def _draws(model: LTA, values: Values, of: str, at: At, time: Time) -> tuple[np.ndarray, Coords]:
    """Those of the table that a contrast is `of`, and their labels."""
    if not model.panel.waves:
        if of == "prevalence":
            return shares_over_time(model, values, at, time, by_group=True)
        return moves_over_time(model, values, at, time)
    needs_no_time(time)
    if of == "prevalence":
        return prevalence_draws(model, values, at, by_group=True)
    return chain_draws(model, values, at, model.blocks.chain[1])


def _sides(model: LTA, of: str, between: Any) -> tuple[str, Sequence[Any]]:
    """What differs, and the values to compare; none if all are."""
    given = {between: ()} if isinstance(between, str) else between
    if not (isinstance(given, Mapping) and [*map(np.ndim, given.values())] == [1]):
        raise InputError(f"between takes a name or such as {{'age': [50, 70]}}, not {between!r}.")
    ((name, wanted),), moves = given.items(), model.blocks.transition
    if name not in model.predictors:
        name = {"group": model.group or name, "move": "wave"}.get(name, name)
    kinds = [dim for dim in model.blocks.initial.pi.dims[:-1] if dim != "group"]
    if name not in (known := [*model.predictors, "wave", *kinds * (of == "transitions")]):
        raise InputError(f"The model has no {name!r} to differ by. {nearest_hint(name, known)}")
    if name == "wave":
        needs_waves(model, "A contrast by wave", "Compare groups or covariates at some time.")
        needs_lasting(model, "a difference between waves")
    covariates = acting_on(model, model.blocks.chain[of == "transitions" :])
    acting = "wave", model.group, *kinds, *covariates
    if of == "transitions":
        constant = 'One matrix serves every move. To let them differ, use transitions="by_wave".'
        refuse(
            {
                ONE_WAVE: len(model.panel.waves) == 1,
                constant: name == "wave" and moves and not moves.by_wave,
            }
        )
    refuse({f"In this model {name!r} has no effect on {of}.": name not in acting})
    return name, list(wanted)
