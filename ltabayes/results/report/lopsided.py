"""The effects of covariates that few people lie behind, on one side or the other."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import orth

from ltabayes.data.limits import FEWEST
from ltabayes.results.report.headcount import DOMINANT, Headcount, dominated
from ltabayes.results.tables.effects import use_of


def withheld_effects(heads: Headcount, states: np.ndarray) -> set[tuple[str, str, str]]:
    """The (block, move, covariate) of each. `states` is P(state | answers), (row, wave, state)."""
    model, found = heads.model, set[tuple[str, str, str]]()
    for block, move, who, waves, x in _sides(heads, states):
        columns = model.blocks.scaling.get(block, ())
        lopsided = {
            label
            for covariate in map(model.panel.covariate, model.predictors)
            for code, level in enumerate(covariate.levels or [""])
            if (label := covariate.name + f"={level}" * bool(code)) in columns
            and _is_lopsided(heads, np.where(who, covariate.values[:, waves], np.nan), code)
        }
        # A formula's terms add up to each other's cells, so they are withheld together.
        if model.terms(block).formula is not None and (lopsided or _singles_out(heads, x, who)):
            lopsided = set(columns)
        found |= {(block, move, label) for label in lopsided}
    return found


def _sides(
    heads: Headcount, states: np.ndarray
) -> Iterator[tuple[str, str, np.ndarray, slice, np.ndarray]]:
    """Each formula and move, who has effects of their own there, their waves and design."""
    model = heads.model
    starters = (heads.behind["wave"] & model.panel.opening)[:, :1]
    behind = dict(zip(model.blocks.chain, (starters, heads.moved), strict=False))
    for formula in filter(model.formulas.get, model.formulas):
        use = use_of(model, formula)
        is_item, who = use.block not in behind, behind.get(use.block, use.counts)
        cell = use.slot * model.states
        if is_item and use.by_state:
            cell = cell + states.argmax(axis=2)
        for own in np.unique(cell[who] if is_item else cell):
            by_move = getattr(use.block, "by_wave", False)
            move = model.coords["move"][own // model.states] if by_move else ""
            yield formula, move, who & (cell == own), use.waves, use.x


def _singles_out(heads: Headcount, x: np.ndarray, who: np.ndarray) -> bool:
    """Whether a design (row, wave, column) lets some coefficients follow a few people.

    They then share a pattern of high leverage. A small cell of an interaction shows as one
    only among the coarser columns, which is why those are also taken alone.
    """
    if any(_is_lopsided(heads, np.where(who, own, np.nan), 0) for own in np.moveaxis(x, 2, 0)):
        return True
    panel = heads.model.panel
    rows, x, people = panel.owner[who.nonzero()[0]], x[who], panel.frequency
    values = np.array([len(np.unique(column)) for column in x.T])
    for most in {2, FEWEST, values.max()}:
        chosen = np.column_stack([np.ones(len(x)), x[:, values <= most]])
        patterns, which = np.unique(chosen, axis=0, return_inverse=True)
        basis = orth(patterns * np.bincount(which, people[rows])[:, None] ** 0.5)
        for pattern in np.flatnonzero((basis**2).sum(axis=1) > DOMINANT):
            if people[np.unique(rows[which == pattern])].sum() < heads.fewest:
                return True
    return False


def _is_lopsided(heads: Headcount, values: np.ndarray, level: int) -> bool:
    """Whether few people are on one side of an effect: of a `level`, or if 0 of a number."""
    if level or not (known := ~np.isnan(values)).any():
        return min(heads.count(values == code) for code in (0, level)) < heads.fewest
    seen, which = np.unique(values[known], return_inverse=True)
    panel = heads.model.panel
    people = np.bincount(which, panel.frequency[panel.owner[known.nonzero()[0]]])
    unusual = known & (values != seen[people.argmax()])
    is_dominated = heads.fewest > 1 and dominated(values, panel)[-1]
    return heads.count(unusual) < heads.fewest or is_dominated
