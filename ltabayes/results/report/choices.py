"""The tables that are not of the estimates alone: rival models, tests and contrasts."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.values import counted
from ltabayes.results.checks.likelihood_ratio import LikelihoodRatio
from ltabayes.results.checks.selection import by_wave, for_sharing, preferred
from ltabayes.results.report.privacy import SmallCells, small_cells
from ltabayes.results.report.sections import Matrix, Section, estimate
from ltabayes.results.tables.common import part_label, state_label
from ltabayes.results.tables.sharing import WITHHELD, shown, withhold
from ltabayes.spec.variables import STATE_DIMS

type Tests = Mapping[str, LikelihoodRatio]

CRITERIA = {  # each column's header and format
    "log_likelihood": ("log-lik", ",.1f"),
    "parameters": ("par.", ",.0f"),
    "scaling_correction": ("scaling", ".2f"),
    "aic": ("AIC", ",.1f"),
    "bic": ("BIC", ",.1f"),
    "adjusted_bic": ("aBIC", ",.1f"),
    "caic": ("CAIC", ",.1f"),
    "awe": ("AWE", ",.1f"),
    "blrt_p": ("BLRT p", "p"),
    "marginal_likelihood": ("marginal", ",.1f"),
    "elpd_diff": ("LOO", "z,.1f"),
    "dse": ("SE", ",.1f"),
    "high_k": ("high_k", ",.0f"),
    "entropy": ("entropy", ".3f"),
    "smallest_state": ("smallest", ".1%"),
}
KEYS = {  # what a table that has the column needs explained
    "bic": "Lower information criteria are better; aBIC is adjusted for sample size.",
    "scaling_correction": "Scaling is the mean design effect, which multiplies their penalties.",
    "blrt_p": "BLRT is the bootstrap likelihood-ratio test against the row above.",
    "elpd_diff": "Marginal is the log marginal likelihood, and LOO the leave-one-out elpd's gap to "
    "the best, with its SE; higher is better.",
    "entropy_in_study": "Entropy is of whole paths, as in Mplus.",
    "entropy_mplus": "Entropy averages the waves, over people still in the study.",
    "smallest_state": "Smallest is the smallest state's share.",
}
TESTS = {
    "smaller": ("log-lik, smaller", ",.2f"),
    "larger": ("log-lik, larger", ",.2f"),
    "statistic": ("statistic", ",.2f"),
    "df": ("df", ",.0f"),
    "p_value": ("p", "p"),
}
LEVEL = 0.05


def _cell(row: Any, column: str, form: str) -> str:
    if pd.isna(value := row[column]):
        return WITHHELD if row.get(WITHHELD) else "-"
    if form == "p":
        return "<0.001" if value < 0.001 else ">0.999" if value > 0.999 else f"{value:.3f}"
    return format(value, form)


# Rival models


def rivals_section(table: pd.DataFrame) -> Section:
    """The table of `select_states` or `compare_models`, with a key."""
    columns = {
        name: entry
        for name, entry in CRITERIA.items()
        if name in table and (name != "high_k" or table[name].any())
    }
    matrices = {
        wave and f"wave {wave}": {
            _rival(part, label) + " *" * (row["status"] != "converged"): {
                header: _cell(row, name, form) for name, (header, form) in columns.items()
            }
            for label, row in part.iterrows()
        }
        for wave, part in by_wave(table).items()
        if len(part)
    }
    key = [text for name, text in KEYS.items() if name in table]
    key += ["* This fit is in doubt."] * any(table["status"] != "converged")
    each = "number of states" if "states" in table.index.names else "model"
    table = table.copy()
    table.attrs["description"] = f"The fit of each {each}."
    return Section("Models", table, matrices, " ".join(key))


def _rival(table: pd.DataFrame, label: Any) -> str:
    return counted(label, "state") if table.index.name == "states" else str(label)


def preferences(table: pd.DataFrame) -> list[str]:
    """Which model BIC and LOO prefer, at each wave if the table has several."""
    sentences = []
    for wave, part in by_wave(table).items() if len(table := shown(table)) else ():
        by_bic, *by_loo = preferred(part)
        text = f"wave {wave}: " * bool(wave) + f"BIC prefers {_rival(part, by_bic)}."
        if by_loo:
            best = part["elpd_loo"].idxmax()
            is_close = by_loo[0] != best and part.index.name == "states"
            text += f" LOO prefers {best}"
            text += f", but {by_loo[0]} does about as well." if is_close else "."
        sentences.append(text)
    return sentences


def shared_rivals(table: pd.DataFrame, fewest: int, is_hidden: bool) -> pd.DataFrame:
    """A table of rivals under the small-cell rule; with no number at all if it `is_hidden`."""
    table = shown(table).drop(columns=WITHHELD, errors="ignore")  # it may have been shared before
    table = table.assign(respondents=table["respondents"] * (not is_hidden))
    if "states" in table.index.names:
        return for_sharing(table, fewest)
    table.attrs["warning"] = "Not every fit converged." * bool(table.attrs["warning"])
    return withhold(table, table["respondents"] < fewest, fewest)


def shared_selection(table: Any, rule: SmallCells) -> pd.DataFrame:
    """The argument `selection` under the small-cell rule."""
    if not (isinstance(table, pd.DataFrame) and "states" in table.index.names):
        raise InputError("selection takes the table of select_states.")
    if lacking := {"bic", "entropy", "smallest_state", "status", "respondents"} - set(table):
        raise InputError(f"selection takes the whole table, and this one lacks {min(lacking)!r}.")
    return shared_rivals(table, rule.fewest, rule.hides_likelihood)


# Tests


def tests_section(tests: Tests, is_hidden: bool = False, fewest: int = 0) -> Section:
    """Likelihood-ratio tests by name; with no number at all if the table `is_hidden`."""
    rows = [(*t.log_likelihoods, t.statistic, t.df, t.p_value, t.method) for t in tests.values()]
    table = pd.DataFrame(rows, pd.Index(list(map(str, tests)), name="test"), [*TESTS, "method"])
    notes = ["A small p speaks against the smaller model."]
    for name, test in tests.items():
        if test.replicates and not is_hidden:
            why = f", as {test.reason}" * bool(test.reason)
            notes.append(f"The bootstrap for {name} took {test.replicates:,} panels{why}.")
    table.attrs = {"description": "Likelihood-ratio tests of nested models.", "notes": tuple(notes)}
    table.attrs["warning"] = " ".join(f"{n}: {t.warning}" for n, t in tests.items() if t.warning)
    if is_hidden:  # a bootstrap can mean that a share is 0 or 1
        table["method"] = "-"
    table = withhold(table, [is_hidden] * len(table), fewest)
    matrix = {
        str(name): {header: _cell(row, column, form) for column, (header, form) in TESTS.items()}
        | {"by": row["method"]}
        for name, row in table.iterrows()
    }
    return Section("Tests", table, {"": matrix})


def shared_tests(tests: Any, rule: SmallCells) -> Section:
    """The argument `tests` under the small-cell rule."""
    if not isinstance(tests, Mapping) or any(
        type(t) is not LikelihoodRatio for t in tests.values()
    ):
        raise InputError("tests takes a mapping from names to results of likelihood_ratio_test.")
    rules = [rule, *(small_cells(test.larger, rule.fewest) for test in tests.values())]
    return tests_section(tests, any(own.hides_rivals for own in rules), rule.fewest)


def verdicts(table: pd.DataFrame) -> list[str]:
    """A sentence on each test."""
    sentences = []
    for name, row in shown(table).iterrows():
        verb = "rejects" if row["p_value"] <= LEVEL else "does not reject"
        chance = re.sub(r"= ([<>])", r"\1 ", f"p = {_cell(row, 'p_value', 'p')}")
        sentences.append(f"The test of {name} {verb} the smaller model at {LEVEL:.0%} ({chance}).")
    return sentences


# Contrasts


def contrast_section(table: pd.DataFrame) -> Section:
    """A table of `contrast`, with a row for each difference."""
    names, matrices = list(map(str, table.index.names)), dict[str, Matrix]()
    for labels, row in zip(table.index, table.itertuples(), strict=True):
        pairs = list(zip(names, labels, strict=True))
        title = ", ".join(_part(dim, label) for dim, label in pairs if dim not in STATE_DIMS)
        states = " to ".join(state_label(label) for dim, label in pairs if dim in STATE_DIMS)
        cells = {"difference": estimate(row)} | chance_cell(row._asdict())
        matrices.setdefault(title, {})[states] = cells
    return Section("Contrast", table, matrices)


def chance_cell(row: Mapping[str, Any]) -> dict[str, str]:
    """A difference's p-value, or its probability of being positive, under its header."""
    column, header = ("p_value", "p") if "p_value" in row else ("p_positive", "P(> 0)")
    return {header: _cell(row, column, "p")}


def _part(dim: str, label: object) -> str:
    is_covariate = dim not in ("contrast", "group", "wave", "move", "time")
    return f"{dim} = {label}" if is_covariate else part_label(dim, label)


def shared_contrast(table: Any, rule: SmallCells) -> Section:
    """An entry of the argument `contrasts` under the small-cell rule."""
    if not (isinstance(table, pd.DataFrame) and "contrast" in table.index.names):
        raise InputError("contrasts takes a list of tables from contrast.")
    table = table.copy()
    table.attrs["warning"] = rule.text(table.attrs["warning"])
    return contrast_section(withhold(table, [rule.hides_contrasts] * len(table), rule.fewest))
