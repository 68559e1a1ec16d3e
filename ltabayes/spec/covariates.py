"""From a panel's covariates to the centred numbers that a model uses."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_LEVELS
from ltabayes.data.panel import LACKING, Covariate, Panel
from ltabayes.data.values import counted
from ltabayes.data.visits import Visits
from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Scaling, moments
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.blocks.masks import answers_to
from ltabayes.spec.formulas import Parsed, evaluate
from ltabayes.spec.options import CHAIN, Options

LEARNT = "formulas"
"""The topic of a `Scaling` that holds what each block's formula took from the data."""


def prepare_panel(options: Options, keep_levels: bool) -> Panel:
    """The panel without the people who lack a covariate that matters, its group made categorical.

    Unless `keep_levels`, categorical covariates lose the levels that nobody has.
    """
    panel = options.panel
    if options.group is not None:
        panel = _replacing(panel, _as_group(panel.covariate(options.group), panel))
    named = {*(name for block in options.formulas for name in options.terms(block).names)}
    names = [name for name in options.predictors if name in {options.group, *named}]
    lacking = {
        name: panel.over_time(
            np.logical_or, np.isnan(panel.covariate(name).values) & _matters(options, panel, name)
        )
        for name in names
    }
    if lacking := {name: rows for name, rows in lacking.items() if rows.any()}:
        panel = _without(panel, lacking, drop=options.missing_covariates == "drop")
    for name in () if keep_levels else names:
        covariate = panel.covariate(name)
        if covariate.levels:
            seen = np.unique(covariate.values[_matters(options, panel, name)])
            levels = [covariate.levels[int(code)] for code in seen]
            panel = _replacing(panel, _recoded(covariate, seen, levels))
    return panel


def _matters(options: Options, panel: Panel, name: str) -> np.ndarray:
    """Where a covariate enters the likelihood, (row, wave)."""
    matters = panel.opening & panel.followed & (name == options.group)
    for block in options.formulas:
        if name in options.terms(block).names:
            matters |= _counts(options, panel, block)
    return np.asarray(matters)


def _counts(options: Options, panel: Panel, block: str) -> np.ndarray:
    """Where one of the options' formulas enters the likelihood, (row, wave)."""
    if block not in CHAIN:
        return _explained(options, panel, block.removeprefix("item "))
    if block == "transition" and isinstance(panel, Visits):
        return panel.spanned
    return np.asarray(panel.followed & (panel.opening == (block == "initial")))


def _explained(options: Options, panel: Panel, item: str) -> np.ndarray:
    """Where an item has an answer that does not reveal a state, (row, wave)."""
    answers, codes = answers_to(panel, item), [r.code for r in options.revealing if r.item == item]
    return ~np.isnan(answers) & ~np.isin(answers, codes)


def _replacing(panel: Panel, new: Covariate) -> Panel:
    covariates = tuple(new if old.name == new.name else old for old in panel.covariates)
    return replace(panel, covariates=covariates)


def _recoded(covariate: Covariate, kept: np.ndarray, levels: list[str]) -> Covariate:
    values = covariate.values
    codes = np.where(np.isin(values, kept), np.searchsorted(kept, values), np.nan)
    return Covariate(covariate.name, codes, tuple(levels))


def _as_group(covariate: Covariate, panel: Panel) -> Covariate:
    low, high = (panel.over_time(end, covariate.values) for end in (np.fmin, np.fmax))
    if (changes := low < high).any():
        raise InputError(
            f"The group {covariate.name!r} changes over time for id {panel.ids[changes][0]}. "
            "A group is fixed within people; use transition_covariates for one that is not."
        )
    fixed = replace(covariate, values=low[panel.owner, None].repeat(panel.answers.shape[1], axis=1))
    if fixed.levels:
        return fixed
    seen = np.unique(low[~np.isnan(low)])
    if len(seen) > MAX_LEVELS:
        raise InputError(
            f"The group {covariate.name!r} has {len(seen):,} values, and the limit is "
            f"{MAX_LEVELS}. Use it as a covariate, or bin it."
        )
    return _recoded(fixed, seen, [f"{value:.15g}" for value in seen])


def _without(panel: Panel, lacking: dict[str, np.ndarray], drop: bool) -> Panel:
    rows = np.any(list(lacking.values()), axis=0)
    which = ", ".join(f"{name!r} for {panel.frequency[r].sum():,}" for name, r in lacking.items())
    if rows.all():
        raise InputError(f"Everybody lacks a covariate that matters: {which}.")
    if not drop:
        raise InputError(
            f"Some people lack a covariate that matters: {which} (the first is id "
            f'{panel.ids[rows][0]}). Fill it in, or leave them out with missing_covariates="drop" '
            "(--missing-covariates drop)."
        )
    people = int(panel.frequency[rows].sum())
    note = f"Left out {counted(people, 'person', 'people')} who {LACKING}: {which}."
    left_out = (*panel.left_out, (LACKING, people))
    return replace(panel.take(~rows), notes=(*panel.notes, note), left_out=left_out)


def build_design(options: Options, panel: Panel, earlier: Scaling) -> tuple[Design, Scaling]:
    """The design, and each column's (centre, scale): the `earlier` ones, or this panel's.

    Covariates are centred and keep their own units; their scale enters through the prior. A
    categorical one becomes a ``"name=level"`` indicator for each level but the first. A move has
    its destination wave's values, a gap between visits those at its start, and an answer those
    of its own wave. After a person's last answer, where they only drive forecasts, a missing value
    is the last known one.
    """
    group = np.zeros(len(panel.answers), dtype=np.intp)
    if options.group is not None:
        group = np.nan_to_num(panel.covariate(options.group).values[:, 0]).astype(np.intp)
    scaling: Scaling = {LEARNT: dict(earlier.get(LEARNT, {}))}
    centred, later = {}, slice(0 if isinstance(panel, Visits) else 1, None)
    for block in options.formulas:
        waves = {"initial": slice(0, 1), "transition": later}.get(block, slice(None))
        terms, counts = options.terms(block), _counts(options, panel, block)[:, waves]
        groups, by_wave = group, block == "transition" and options.transitions == "by_wave"
        if block not in CHAIN:  # an item's baseline is its measurement
            by = options.measurement * options.varies(block.removeprefix("item "))
            groups, by_wave = group * (by == "by_group"), by == "by_wave"
        if terms.names and not (counts.any() or earlier.get(block)):
            raise InputError(
                "Nobody answered after the first wave, so no covariate can affect a move."
                if block in CHAIN
                else f"Covariates have no answer to explain in the {block}."
            )
        values = {name: _carried_on(panel.covariate(name).values)[:, waves] for name in terms.names}
        if terms.formula is None:
            columns = _columns(panel, values)
        else:
            learnt = scaling[LEARNT].get(block, "")
            columns, scaling[LEARNT][block] = _formula_columns(panel, terms, values, counts, learnt)
        x = np.dstack([np.empty((*counts.shape, 0)), *(column.values for column in columns)])
        scaling[block] = earlier.get(block) or _scaling(panel, columns, counts, groups, by_wave)
        centred[block] = np.nan_to_num(x - [centre for centre, _ in scaling[block].values()])
        if block not in CHAIN:  # so that all who have no answer are alike
            centred[block][~counts] = 0
    items = [x for block, x in centred.items() if block not in CHAIN]
    x = np.dstack([np.empty((*panel.answers.shape[:2], 0)), *items])
    return Design(group, centred["initial"][:, 0], centred["transition"], x), scaling


class Column(NamedTuple):
    """Of a design. `values` is (row, wave), and one that is not numeric is an indicator."""

    label: str
    is_numeric: bool
    values: np.ndarray


def _carried_on(values: np.ndarray) -> np.ndarray:
    latest = np.where(np.isnan(values), 0, np.arange(values.shape[1]))
    return np.take_along_axis(values, np.maximum.accumulate(latest, axis=1), 1)


def _columns(panel: Panel, values: dict[str, np.ndarray]) -> list[Column]:
    columns = []
    for name, own in values.items():
        if len(levels := panel.covariate(name).levels) < 2:
            columns.append(Column(name, True, own))
        for code, level in list(enumerate(levels))[1:]:
            indicator = np.where(np.isnan(own), np.nan, own == code)
            columns.append(Column(f"{name}={level}", False, indicator))
    return columns


def _formula_columns(
    panel: Panel, terms: Parsed, values: dict[str, np.ndarray], counts: np.ndarray, learnt: str
) -> tuple[list[Column], str]:
    """The columns, and what the formula has `learnt` from the person-waves that count."""
    levels = {name: panel.covariate(name).levels for name in values}
    refuse({f"The covariate {n!r} is constant. Leave it out.": len(levels[n]) == 1 for n in levels})
    if terms.computes and not learnt:
        people = panel.frequency[panel.owner[counts.nonzero()[0]]]
        each = {name: own[counts].repeat(people) for name, own in values.items()}
        learnt = evaluate(terms.formula, each, levels, "")[1]
    known = ~np.isnan(list(values.values())).any(axis=0)
    complete = {name: own[known] for name, own in values.items()}
    found, learnt = evaluate(terms.formula, complete, levels, learnt)
    columns = []
    for label, column in found.items():
        spread = np.full(counts.shape, np.nan)
        spread[known] = column.where(np.isfinite(column))
        if (undefined := np.isnan(spread) & counts).any():
            there = ", ".join(f"{n} is {values[n][undefined][0]:g}" for n in terms.computes)
            raise InputError(f"{label} is not a finite number where {there}.")
        is_indicator = "=" in str(label) and column.isin([0, 1]).all()
        columns.append(Column(str(label), not is_indicator, spread))
    return columns, learnt


def _scaling(
    panel: Panel, columns: list[Column], counts: np.ndarray, group: np.ndarray, by_wave: bool
) -> dict[str, tuple[float, float]]:
    """Each column's mean and scale over the person-waves that enter the likelihood."""
    if not columns:
        return {}
    row, wave = np.nonzero(counts)
    x = np.column_stack([column.values[counts] for column in columns])
    baseline = np.unique(group[row] * counts.shape[1] + wave * by_wave, return_inverse=True)[1]
    _refuse_redundant([column.label for column in columns], x, baseline)
    found = [moments(column, panel.represented[panel.owner[row]]) for column in x.T]
    return {
        column.label: (mean, sd if column.is_numeric else 1.0)
        for column, (mean, sd) in zip(columns, found, strict=True)
    }


def _refuse_redundant(labels: list[str], x: np.ndarray, baseline: np.ndarray) -> None:
    """Name a column that is constant, or that the baselines and the other columns determine."""
    within = np.empty_like(x)
    for position, (label, column) in enumerate(zip(labels, x.T, strict=True)):
        if np.ptp(column) == 0:
            raise InputError(f"The covariate {label!r} is constant. Leave it out.")
        column = (column - column.mean()) / column.std()
        column -= (np.bincount(baseline, column) / np.bincount(baseline))[baseline]
        if column.std() < 1e-8:
            raise InputError(
                f"The covariate {label!r} is constant within each group or wave, and those "
                "already have their own probabilities. Leave it out."
            )
        within[:, position] = column / np.linalg.norm(column)
    values, vectors = np.linalg.eigh(within.T @ within)
    if values[0] < 1e-10:
        culprits = ", ".join(repr(labels[i]) for i in np.flatnonzero(abs(vectors[:, 0]) > 1e-4))
        raise InputError(f"The covariates {culprits} are collinear. Leave one of them out.")
