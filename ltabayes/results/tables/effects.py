"""Covariates: where they enter a model, and their effects as odds ratios."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.visits import Visits
from ltabayes.results.tables.common import (
    POSITIVE,
    Fit,
    finish,
    intervals,
    is_lasting,
    n_draws,
    row_index,
    unpack,
)
from ltabayes.spec.blocks.base import Block
from ltabayes.spec.model import LTA
from ltabayes.spec.options import CHAIN
from ltabayes.spec.variables import Values, Variables

INTERACTIONS = (
    "A term that is part of an interaction has its effect where the others are 0 or at their first "
    "level. The interaction's ratio multiplies that effect."
)


def effects_of(model: LTA) -> Variables:
    """The effects on the "initial" and the "transition" block, of those that have any."""
    chain = zip(CHAIN, model.blocks.chain, strict=False)
    return {name: block.effects for name, block in chain if getattr(block, "effects", None)}


class Use(NamedTuple):
    """How one of a model's `formulas` enters it. Arrays are (row, wave, ...) over some `waves`.

    Attributes
    ----------
    block : Block
        The one that it acts on.
    x : float array
        Its columns of the design.
    counts : bool array
        Where it enters the likelihood.
    slot, baseline : int arrays
        Which entries have the same effects, and which of those the same intercepts.
    by_state : bool
        Each state, or each origin of a move, has its own effects.
    """

    block: Any
    waves: slice
    x: np.ndarray
    counts: np.ndarray
    slot: np.ndarray
    baseline: np.ndarray
    by_state: bool


def use_of(model: LTA, formula: str) -> Use:
    """It may be a formula that this model leaves empty."""
    panel, design, wave = model.panel, model.design, np.arange(model.panel.answers.shape[1])
    group, wave = np.broadcast_arrays(design.group[:, None], wave)
    if formula in CHAIN:
        later = CHAIN.index(formula)
        block, waves = model.blocks.chain[later], slice(1, None) if later else slice(1)
        x, counts = design.initial[:, None], panel.followed & (panel.opening != later)
        if later:
            x = design.transition
        if later and isinstance(panel, Visits):
            waves, counts = slice(None), panel.spanned
        slot = (wave[:, waves] - 1) * getattr(block, "by_wave", 0)
        by_origin = later > 0 and model.transition_effects != "shared"
        return Use(block, waves, x, counts[:, waves], slot, group[:, waves], by_origin)
    item = formula.removeprefix("item ")
    block = next(own for own in model.blocks.emissions if item in own.items)
    terms = zip(block.effects.terms, block.effects.column, strict=True) if block.effects else ()
    x = design.items[..., sorted({column for term, column in terms if term[0] == item})]
    counts = panel.uncoded().given[..., panel.item_names.index(item)]
    slot = block.slot(group, wave) * model.varies(item)
    return Use(block, slice(None), x, counts, slot, 0 * slot, model.item_effects == "by_state")


def acting_on(model: LTA, blocks: Sequence[Block]) -> list[str]:
    """The covariates of some of a model's blocks."""
    formulas = dict(zip(model.blocks.chain, ([own] for own in CHAIN), strict=False))
    for block in model.blocks.emissions:
        formulas[block] = [f"item {item}" for item in block.items if item in model.item_covariates]
    names = (model.terms(formula).names for block in blocks for formula in formulas[block])
    return list(dict.fromkeys(name for own in names for name in own))


def odds_ratios(
    fit: Fit, reference: int | str | None = None, *, prob: float = 0.95
) -> pd.DataFrame:
    """How one unit of each covariate multiplies the odds of a state against a reference state.

    A categorical covariate's level is set against its first level.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    reference : a state's number or name, optional
        By default the first state, except that effects by origin are against staying. So are
        those of an origin that cannot reach the reference.
    prob : float

    Returns
    -------
    DataFrame indexed by (block, [move], from_state, to_state, covariate)
        `block` is "initial" or "transition". `from_state` is "start" for the initial state, and
        "any" for effects that all origins share. An odds ratio's posterior is skewed, so report
        its `median`. `reference` is the state that each row is set against. With no covariates
        the table is empty.
    """
    model, values = unpack(fit)
    found = dict(_log_odds(model, values, None if reference is None else model.position(reference)))
    with np.errstate(over="ignore"):
        ratios = np.exp(np.reshape(list(found.values()), (len(found), n_draws(values)))).T
    levels = ["block", "move", "from_state", "to_state", "covariate"]
    index = row_index([labels[:-1] for labels in found], levels)
    if not any(index.get_level_values("move")):
        index = index.droplevel("move")
    table = intervals(ratios, index, prob, fit, POSITIVE, median=True)
    table["reference"] = [labels[-1] for labels in found]
    notes = effect_notes(model) if found else ["No covariate acts on the odds of a state."]
    notes += ["hazard_ratios has the effects on the rates."] * (
        "transition" in effects_of(model) and not model.panel.waves
    )
    description = "Odds ratios per unit of each covariate, for a state against the reference."
    return finish(table, fit, description, notes)


def effect_notes(model: LTA) -> list[str]:
    """For a table of the chain's effects."""
    notes = model.remarks("effects") if "transition" in effects_of(model) else []
    formulas = (model.terms(block).formula or () for block in CHAIN)
    return notes + [INTERACTIONS] * any(term.degree > 1 for own in formulas for term in own)


def _log_odds(
    model: LTA, values: Values, chosen: int | None
) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """The labels of each row of `odds_ratios` with its reference last, and its draws."""
    states = model.coords["state"]
    for block, effects in effects_of(model).items():
        if block == "transition" and not model.panel.waves:
            continue
        beta, absent = (
            effects.expand(own, "move", "from_state", *effects.dims[-2:])
            for own in (values, {effects.name: effects.absent})
        )
        moves, covariates = effects.coords.get("move", [""]), effects.coords[effects.dims[-1]]
        origins = effects.coords.get("from_state", ["start" if block == "initial" else "any"])
        for move, origin in np.ndindex(beta.shape[1:3]):
            possible = ~absent[move, origin, :, 0] if effects.zero_sum else model.allowed[origin]
            reachable, usual = possible.nonzero()[0], 0 if effects.zero_sum else origin
            base = chosen if chosen is not None and chosen in reachable else usual
            for state, (at, name) in product(sorted({*reachable} - {base}), enumerate(covariates)):
                labels = block, moves[move], origins[origin], states[state], name, states[base]
                yield labels, beta[:, move, origin, state, at] - beta[:, move, origin, base, at]


def contrast_of(
    model: LTA, row: Any, arrow: str = "to", name: Callable[[Any], str] = str
) -> tuple[str, str]:
    """What a row of odds or hazard ratios sets against what, and its covariate."""
    if not hasattr(row, "reference"):
        return f"{name(row.from_state)} {arrow} {name(row.to_state)}", row.covariate
    against = (
        "stay" if is_lasting(model) and row.reference == row.from_state else name(row.reference)
    )
    text = f"{name(row.from_state)} {arrow} {name(row.to_state)} vs {against}"
    if row.block == "initial":
        text = f"start in {name(row.to_state)} vs {name(row.reference)}"
    return f"waves {row.move}: {text}" if getattr(row, "move", "") else text, row.covariate


def level_of(name: str, value: Any, levels: Sequence[Any]) -> int:
    """The position of a user's value among some levels, whatever its type or case."""
    text, *texts = (f"{x:.15g}" if isinstance(x, float) else str(x) for x in (value, *levels))
    if text.casefold() not in (folded := [own.casefold() for own in texts]):
        raise InputError(f"{name!r} has no level {value!r}. {nearest_hint(text, texts)}")
    return folded.index(text.casefold())
