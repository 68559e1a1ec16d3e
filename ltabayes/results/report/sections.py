"""A fit's main tables as people read them: matrices of "0.84 [0.80, 0.88]"."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd

from ltabayes.data.describe import rounded
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.report.privacy import SmallCells
from ltabayes.results.tables.common import (
    NARROW,
    Fit,
    NoMeaning,
    described,
    part_label,
    state_label,
)
from ltabayes.results.tables.effects import contrast_of, odds_ratios
from ltabayes.results.tables.entropy import DEFINITIONS, average_probabilities, entropy
from ltabayes.results.tables.margins import initial_states, transitions
from ltabayes.results.tables.parameters import estimates, measurement_tables, profiles
from ltabayes.results.tables.paths import common_paths
from ltabayes.results.tables.rates import Time, hazard_ratios, rates, survival
from ltabayes.results.tables.sharing import WITHHELD, withhold
from ltabayes.results.tables.trends import durations, prevalence
from ltabayes.spec.blocks.base import moments

type Matrix = dict[str, dict[str, str]]
"""Text by row and column."""
type Place = tuple[str, str] | None
"""The row and column of an estimate, or None for one that is not shown."""

MEASUREMENT = "measurement"
"""How the keys of the items' own variables begin, and the name of their files."""
LONGEST_PATH = 10
ENTROPIES = {"mplus": "Everybody (Mplus)", "in_study": "While in the study"}


@dataclass(frozen=True, eq=False)
class Section:
    """A tidy table, and the same as a matrix for each of its groups, waves or moves."""

    title: str
    table: pd.DataFrame
    matrices: dict[str, Matrix]
    key: str = ""
    """What the matrices' abbreviations mean."""


def sections(fit: Fit, time: Time = None) -> dict[str, Section]:
    """The main tables that a fit's model calls for, under the names of their files.

    With visit times, the transitions are over `time`.
    """
    model = described(fit)
    first, when = model.blocks.initial.pi, "wave" if model.panel.waves else "time"
    hidden = {(item.name, item.levels[0]) for item in model.panel.items if len(item.levels) == 2}
    symbols = ", ".join(block.main.name for block in model.blocks.emissions)

    def answer(row: Any) -> Place:
        place = f"{model.panel.label(row.item)}: {row.level}", state_label(row.state)
        return None if (row.item, row.level) in hidden else place

    def start(row: Any) -> Place:
        whose = [part_label(*pair) for pair in zip(first.dims[:-1], row[1:], strict=False)]
        return ", ".join(whose) or "everybody", state_label(row.state)

    def move(row: Any) -> Place:
        return f"from {state_label(row.from_state)}", f"to {state_label(row.to_state)}"

    def rate(row: Any) -> Place:
        return f"{state_label(row.from_state)} to {state_label(row.to_state)}", "rate"

    def share(row: Any) -> Place:
        column = state_label(row.state) if hasattr(row, "state") else "share"
        return part_label(when, getattr(row, when)), column

    found = {
        "profiles": _section(f"Answers ({symbols})", profiles(fit), answer, "wave", "group"),
    }
    for name, table in measurement_tables(fit).items():
        place = partial(
            _entry, [d for d in table.index.names if d not in ("wave", "group", "state")]
        )
        found[f"{MEASUREMENT} {name}"] = _section(
            "Items", table, place, "wave", "group", shares=False
        )
    found["initial_states"] = _section("Initial states (pi)", initial_states(fit), start)
    with suppress(NoMeaning):
        found["rates"] = _section("Rates", rates(fit), rate, "group", shares=False)
    if not (table := transitions(fit, time=time)).empty:
        title = "Transitions" + " (tau)" * bool(model.panel.waves)
        found["transitions"] = _section(title, table, move, *map(str, table.index.names[:-2]))
        found["prevalence"] = _with_observed("Prevalence", prevalence(fit), share)
    with suppress(NoMeaning):
        found["survival"] = _with_observed("Survival", survival(fit), share)
    for key, function in {"effects": odds_ratios, "hazard_ratios": hazard_ratios}.items():
        with suppress(NoMeaning):
            if not (ratios := function(fit)).empty:
                found[key] = _section(
                    "Effects" + _medians(fit), ratios, partial(contrast_of, model)
                )
    for mixture in model.blocks.mixtures:
        key, title, *headers = mixture.table
        found[key] = _section(title, estimates(fit, *mixture.variables), partial(_own, *headers))
    return found


def _with_observed(title: str, table: pd.DataFrame, place: Callable[[Any], Place]) -> Section:
    """Estimates by group, and then what was observed if the table has that."""
    section = _section(title, table, place, "group")
    for row in table.reset_index().itertuples() if "observed" in table else ():
        if (where := place(row)) and not math.isnan(value := cast(float, row.observed)):
            part = ", ".join(filter(None, [getattr(row, "group", ""), "observed"]))
            section.matrices.setdefault(part, {}).setdefault(where[0], {})[where[1]] = (
                f"{value:.2f}"
            )
    return section


def _medians(fit: Fit) -> str:
    return "" if isinstance(fit, MaximumLikelihood) else " (medians)"


def _own(lone_row: str, column: str, row: Any) -> Place:
    return lone_row or part_label(row._fields[1], row[1]), column


def _entry(dims: list[Any], row: Any) -> Place:
    label = ", ".join(filter(None, (row._asdict()[dim] for dim in dims)))
    label += f" ({row.scale})" if hasattr(row, "scale") else ""
    return label, state_label(row.state) if hasattr(row, "state") else "every state"


def further_sections(fit: Fit) -> dict[str, Section]:
    """The tables that only a report has room for."""
    model, found = described(fit), {}
    unit, waves = "waves" if model.panel.waves else "time", len(model.panel.waves)

    def duration(row: Any) -> Place:
        headers = {"total": f"{unit} in all", "spell": f"{unit} in a spell"}
        return state_label(row.state), headers[row.quantity] + _medians(fit)

    def assigned(row: Any) -> Place:
        return f"assigned to {state_label(row.assigned)}", state_label(row.state)

    if model.states > 1:
        found["entropy"] = _entropy(entropy(fit))
        found["classification"] = _section(
            "Classification", average_probabilities(fit), assigned, "wave"
        )
    if model.states > 1 and waves != 1:
        with suppress(NoMeaning):
            found["durations"] = _section("Durations", durations(fit), duration, "group")
    if model.states > 1 and 1 < waves <= LONGEST_PATH:
        found["paths"] = _section("Paths", common_paths(fit), lambda row: (row.path, "share"))
    return found


def _entropy(table: pd.DataFrame) -> Section:
    """By both definitions, at each wave and over all."""
    columns = [name for name in table if name in ENTROPIES]
    matrix = {
        ("all waves" if at > 1 else "all visits") if at == len(table) else f"wave {wave}": {
            ENTROPIES[name]: WITHHELD
            if row.get(WITHHELD)
            else f"{row[name]:.3f}".replace("nan", "-")
            for name in columns
        }
        for at, (wave, row) in enumerate(table.iterrows(), start=1)
    }
    others = [n for n in table.attrs["notes"] if not any(d in n for d in DEFINITIONS.values())]
    table.attrs["notes"] = (*(f"{ENTROPIES[n]}: {DEFINITIONS[n]}." for n in columns), *others)
    table.attrs |= {"description": "Relative entropy, from 0 (states unknown) to 1 (certain)."}
    del table.attrs["intervals"]
    return Section("Entropy", table, {"": matrix})


def answers_section(rule: SmallCells, warning: str) -> Section:
    """What people answered at each wave: shares of a categorical item, moments of a numeric one."""
    panel, rows = rule.model.panel, []
    weights, waves = rule.weights[panel.owner], panel.waves or ["all"]
    matrix: Matrix = {}
    numbers, answered = np.dstack([panel.answers, panel.numbers]), panel.given
    levels = {item.name: item.levels for item in panel.items}
    for (at, item), (when, wave) in product(enumerate(panel.item_names), enumerate(waves)):
        given = answered[:, when, at]
        if item in rule.hidden_items or not given.any():
            continue
        values, people = numbers[given, when, at], weights[given]
        if item in levels:
            shares = np.bincount(values.astype(int), people, len(levels[item])) / people.sum()
            found = list(zip(levels[item], shares, strict=True))[len(shares) == 2 :]
        else:
            codes, found = panel.codes.get(item, []), []
            if (is_amount := ~np.isin(values, codes)).any():
                found += zip(
                    ("mean", "sd"), moments(values[is_amount], people[is_amount]), strict=True
                )
            found += [(f"share {c:g}", people @ (values == c) / people.sum()) for c in codes]
        is_withheld = rule.withholds(
            {
                "check": "margins",
                "item": item,
                "respondents": panel.frequency[np.unique(panel.owner[given])].sum(),
            }
        )
        for level, value in found:
            rows.append((item, level, wave, value, is_withheld))
            text = WITHHELD if is_withheld else f"{value:.2f}" if item in levels else rounded(value)
            matrix.setdefault(f"{panel.label(item)}: {level}", {})[
                f"wave {wave}" if panel.waves else "all visits"
            ] = text
    for wave, n in rule.answered().items():
        matrix.setdefault("people with answers", {})[f"wave {wave}"] = (
            WITHHELD if n is None else f"{n:,}"
        )
    table = pd.DataFrame(rows, columns=["item", "level", "wave", "observed", WITHHELD])
    table = table.set_index(["item", "level", "wave"])
    at_each = "each wave" if panel.waves else "all visits"
    weighted = ", weighted" * (not np.array_equal(rule.weights, panel.frequency))
    table.attrs = {
        "description": f"The answers given at {at_each}{weighted}.",
        "warning": warning,
    }
    table.attrs["notes"] = ("Shares are of those who answered the item.",) * bool(levels)
    return Section("Observed", withhold(table, table.pop(WITHHELD), rule.fewest), {"": matrix})


def _section(
    title: str, table: pd.DataFrame, place: Callable[[Any], Place], *by: str, shares: bool = True
) -> Section:
    """Put each row where `place` says, in the matrix of its labels along the dimensions `by`."""
    matrices: dict[str, Matrix] = {}
    for row in table.reset_index().itertuples():
        if where := place(row):
            labels = ((d, getattr(row, d)) for d in by if d in table.index.names)
            part = ", ".join(part_label(*own) for own in labels if shares or own[1] != "all")
            matrices.setdefault(part, {}).setdefault(where[0], {})[where[1]] = estimate(
                row, shares=shares
            )
    return Section(title, table, matrices)


def estimate(row: Any, decimals: int | None = None, shares: bool = True) -> str:
    """A row of a tidy table as a cell, with any standard error in parentheses."""
    centre, width = getattr(row, "median", row.mean), row.upper - row.lower
    if math.isnan(centre):
        return WITHHELD if getattr(row, WITHHELD, False) else "-"
    has_error = hasattr(row, "boundary")  # as maximum likelihood has
    if has_error and (row.boundary or math.isnan(row.sd)):
        return f"{centre:.3g} [{'boundary' if row.boundary else 'unidentified'}]"
    if row.lower == row.upper:  # the model fixes it
        return f"{centre:g}"
    is_moment = getattr(row, "level", "") in ("mean", "sd")
    is_probability = shares and not (is_moment or hasattr(row, "median"))
    if decimals is None:
        decimals = 2 + (is_probability and (has_error or width < NARROW))
        while not is_probability and width * 10**decimals < 3 and decimals < 12:
            decimals += 1  # the units of a predictor or an item can make its numbers small
    form = ".3g" if abs(centre) >= 1e5 or width >= 1e5 else f"z.{decimals}f"
    error = f" ({row.sd:{form}})" * has_error
    return f"{centre:{form}}{error} [{row.lower:{form}}, {row.upper:{form}}]"


def key_of(table: pd.DataFrame) -> str:
    """What the cells of a table of estimates hold."""
    errors = " Standard errors are in parentheses." * ("boundary" in table)
    return f"{table.attrs['intervals']}.{errors}" if "intervals" in table.attrs else ""


def columns_of(matrix: Matrix) -> list[str]:
    """A matrix's columns, in the order in which they first appear."""
    return list(dict.fromkeys(column for row in matrix.values() for column in row))


def leading_fit[F: Fit](fits: Mapping[str, F]) -> tuple[str, F]:
    """The name and fit to show estimates from: the first that converged, else the first."""
    return min(fits.items(), key=lambda named: bool(named[1].attrs["warning"]))
