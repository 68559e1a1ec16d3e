"""Distal outcomes as people read them, and their small-cell rule.

A cell's mean draws on everybody's outcome, so an analysis is shown for all its cells or none.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.values import listing
from ltabayes.results.distal.analysis import analyse
from ltabayes.results.distal.question import METHODS
from ltabayes.results.distal.table import Analysis
from ltabayes.results.report.choices import chance_cell
from ltabayes.results.report.headcount import DOMINANT
from ltabayes.results.report.privacy import SmallCells
from ltabayes.results.report.sections import Matrix, Section, estimate
from ltabayes.results.tables.common import Fit, described, state_label, warned
from ltabayes.results.tables.sharing import WITHHELD, withhold

type Distal = pd.DataFrame | Sequence[pd.DataFrame] | Sequence[Analysis] | None

MEANS, DIFFERENCES = "outcomes", "outcome_differences"
"""The names of their files, and how the keys of their sections begin."""
NUMBERS = ["mean", "sd", "lower", "upper"]
OTHERS = "(other levels)"


def analyses_of(fit: Fit, tables: Distal) -> list[Analysis]:
    """Those that made the tables, of this fit. By default, of every outcome that allows one."""
    if tables is None:
        found = []
        for outcome in described(fit).panel.outcomes:
            with suppress(InputError):
                found.append(analyse(fit, outcome.name))
        return found
    given: Any = tables if isinstance(tables, list | tuple) else [tables]
    if all(isinstance(own, Analysis) for own in given):  # the command line has made them already
        return [replace(own, fit=warned(own.fit, fit.attrs["warning"])) for own in given]
    if not all("request" in getattr(table, "attrs", {}) for table in given):
        raise InputError("distal takes a list of tables from distal.")
    requests = [table.attrs["request"] for table in given]
    return [analyse(fit, **own) for at, own in enumerate(requests) if own not in requests[:at]]


def outcome_section(table: pd.DataFrame) -> Section:
    """Either table of `distal`. A binary outcome is shown by its second level."""
    matrices: dict[str, Matrix] = {}
    levels = list(table.index.unique("level")) if "level" in table.index.names else [""]
    decimals = max(_decimals(table), 0)
    for row in table.reset_index().itertuples():
        level, text = getattr(row, "level", ""), getattr(row, "note", "") or estimate(row, decimals)
        if len(levels) == 2 and level == levels[0]:
            continue
        if "contrast" not in table.index.names:
            states = [getattr(row, dim) for dim in table.index.names if dim != "level"]
            label = " to ".join(map(state_label, states))
            cells = matrices.setdefault("", {}).setdefault(label, {})
            cells[f"share {level}" if level else "mean"] = text
        elif not np.isnan(row.mean):
            cells = {"difference": text} | chance_cell(row._asdict())
            matrices.setdefault(level and f"share {level}", {})[row.contrast] = cells
    return Section("Outcome", table, matrices)


def outcome_sections(analysis: Analysis) -> list[Section]:
    """The means, and any differences, which take the last note: that of the test."""
    return _sections(analysis.means(), analysis.differences())


def _sections(means: pd.DataFrame, differences: pd.DataFrame) -> list[Section]:
    if differences["mean"].isna().all():
        return [outcome_section(means)]
    notes = means.attrs["notes"]
    means.attrs["notes"], differences.attrs["notes"] = notes[:-1], notes[-1:]
    return [outcome_section(means), outcome_section(differences)]


def shared_outcomes(fit: Fit, tables: Distal, rule: SmallCells) -> dict[str, Section]:
    """The argument `distal` under the small-cell rule."""
    parts, shown = dict[str, Section](), list[Analysis]()
    for number, whole in enumerate(analyses_of(fit, tables)):
        analysis = _pooled(whole, rule.fewest)
        means, differences = analysis.means(), analysis.differences()
        if rule.fewest > 1 and _reveals(analysis, shown, rule.fewest):
            parts[f"{MEANS} {number}"] = _withheld(means, rule.fewest)
            continue
        shown.append(analysis)
        sections = _sections(_rounded(means), _rounded(differences))
        for key, section in zip([MEANS, DIFFERENCES], sections, strict=False):
            parts[f"{key} {number}"] = section
    return parts


def outcome_methods(sections: Iterable[Section], is_bayesian: bool) -> list[str]:
    """For the methods paragraph: a sentence on each way in which outcomes were analysed."""
    ways: dict[str, dict[str, None]] = {}
    for asked in filter(None, (section.table.attrs.get("request") for section in sections)):
        way = f"by {METHODS[asked.get('method', 'bch')]}"
        way += (
            f", with linear adjustment for {listing(asked['adjust'])}"
            if asked.get("adjust")
            else ""
        )
        if asked.get("first_step") == "known":
            way += ". The intervals take the states' model to be known"
        else:
            how = "in a cut posterior" if is_bayesian else "by the delta method"
            way += f". The uncertainty of the states' model reaches the intervals {how}"
        ways.setdefault(way, {})[asked["outcome"]] = None
    return [
        f"We related the states to {listing(list(names))}, which had no part in defining them, and "
        f"corrected for the error of classification {way}."
        for way, names in ways.items()
    ]


def _pooled(analysis: Analysis, fewest: int) -> Analysis:
    """With its rare levels as one, and enough of the next rarest to hide them, if any is left."""
    question = analysis.question
    people = question.panel.frequency @ question.y
    if not question.levels or people.min() >= fewest:
        return analysis
    order = people.argsort(kind="stable")
    pooled = max((people < fewest).sum(), (people[order].cumsum() < fewest).sum() + 1)
    if not len(kept := np.sort(order[pooled:])):
        return analysis
    levels = np.eye(len(people))
    sums = np.column_stack([levels[order[:pooled]].sum(axis=0), levels[:, kept]])
    question = replace(
        question,
        y=question.y @ sums,
        levels=(OTHERS, *(question.levels[at] for at in kept)),
        notes=(*question.notes, f"The rarest levels are pooled, to hold {fewest} people or more."),
    )
    return replace(analysis, question=question, draws=analysis.draws @ sums)


def _withheld(table: pd.DataFrame, fewest: int) -> Section:
    """With no rows, since a rare level's name is somebody's outcome."""
    blank = pd.DataFrame({"mean": [np.nan]})
    blank.attrs = {key: table.attrs[key] for key in ("description", "warning")} | {"notes": ()}
    return Section(
        "Outcome", withhold(blank, [True], fewest), {"": {"everybody": {"mean": WITHHELD}}}
    )


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Without the last digits and the people, which would turn means into exact totals."""
    table = table.drop(columns=["people", "within_sd"], errors="ignore")
    return table.round(dict.fromkeys(NUMBERS, _decimals(table)) | {"p_value": 4, "p_positive": 3})


def _decimals(table: pd.DataFrame) -> int:
    """Enough for two digits of the smallest error, but no more than three of a share."""
    least = table["sd"][table["sd"] > 0].min()
    decimals = 2 if np.isnan(least) else 1 - int(np.floor(np.log10(least)))
    return min(decimals, 3) if "level" in table.index.names else decimals


def _reveals(analysis: Analysis, earlier: list[Analysis], fewest: int) -> bool:
    """Whether a few people's outcomes could be read from it, or from its gap to an `earlier`."""
    question, people = analysis.question, analysis.question.panel.frequency
    columns = np.hstack([question.y, question.z]).T
    # An outlier, or a great weight, can make a standard error one person's.
    errors = (question.y - question.share @ question.y) ** 2
    squares = np.hstack([errors, question.z**2, errors.sum(axis=1)[:, None] * analysis.loadings**2])
    return bool(
        (analysis.people[analysis.cells] < fewest).any()
        or any(_unusual(column, people) < fewest for column in columns)
        or (squares.max(axis=0) > DOMINANT * (people @ squares)).any()
        or any(0 < _apart(analysis, other) < fewest for other in earlier)
    )


def _unusual(values: np.ndarray, people: np.ndarray) -> int:
    """How many people do not have the commonest value."""
    return people.sum() - np.bincount(np.unique(values, return_inverse=True)[1], people).max()


def _apart(one: Analysis, other: Analysis) -> int:
    """How many people only one of two analyses of an outcome uses; 0 for different outcomes."""
    if one.request["outcome"] != other.request["outcome"]:
        return 0
    rows = np.setxor1d(one.question.rows, other.question.rows)
    return one.question.model.panel.frequency[rows].sum()
