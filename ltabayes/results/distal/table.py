"""An outcome's tables: the means, their differences, and the overall test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from ltabayes.optimize.information import STEP
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.distal.doubt import REASONS
from ltabayes.results.distal.question import Question
from ltabayes.results.tables.common import REAL, Fit, finish, index_along, intervals


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis:
    """An outcome by cell, from which both tables are made.

    Attributes
    ----------
    request : dict
        The arguments of `analyse`, by which a report repeats it under its own rule.
    cells : int array (cell,)
        The positions among all cells of those that get a number.
    draws, variances : float arrays (draw or step, cell, column) and (cell, column)
    loadings : float array (row, cell)
        How much of one person's outcome is in each mean.
    people, reasons : arrays (all cells,)
        The expected number who were used, and why there is no number, or "".
    """

    fit: Fit
    question: Question
    request: dict[str, Any]
    cells: np.ndarray
    draws: np.ndarray
    variances: np.ndarray
    loadings: np.ndarray
    people: np.ndarray
    reasons: np.ndarray

    @property
    def labels(self) -> list[str]:
        """Of all cells, such as "2" or "1 > 2"."""
        states = list(map(str, self.question.model.coords["state"]))
        return [f"{a} > {b}" for a in states for b in states] if self.question.is_move else states

    @property
    def possible(self) -> np.ndarray:
        """Which of all cells the model allows."""
        model = self.question.model
        first, *second = model.exists[self.question.waves]
        return (model.allowed & np.outer(first, second)).ravel() if second else first

    def means(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each cell that is possible, and each level."""
        question, columns = self.question, self.draws.shape[2]
        dims = ["from_state", "to_state"] if question.is_move else ["state"]
        table = self._table(self._bounded(), {}, dims, self.cells, self._bounds, prob)
        if not question.is_share:
            table["within_sd"] = np.nan
            spread = np.sqrt(np.where(self.variances < 0, np.nan, self.variances))
            table.loc[self.reasons == "", "within_sd"] = spread[:, 0]
        table["people"] = self.people.repeat(columns)
        return self._finish(table, self.reasons, self.possible, "The")

    def differences(self, prob: float = 0.95) -> pd.DataFrame:
        """A row for each pair of those cells, and each level."""
        first, second = np.triu_indices(len(self.labels), 1)
        labels = [f"({label})" for label in self.labels] if self.question.is_move else self.labels
        own = {
            "contrast": [f"{labels[b]} - {labels[a]}" for a, b in zip(first, second, strict=True)]
        }
        reasons = np.where(self.reasons[first] == "", self.reasons[second], self.reasons[first])
        draws, (a, b) = self._bounded(), np.triu_indices(len(self.cells), 1)
        draws, bounds = draws[:, b] - draws[:, a], (-1, 1) if self.question.is_share else REAL
        table = self._table(draws, own, ["contrast"], np.flatnonzero(reasons == ""), bounds, prob)
        if isinstance(self.fit, MaximumLikelihood):
            ratio = abs(table["mean"] / table["sd"])
            table["p_value"] = 2 * stdtr(self.fit.degrees_of_freedom, -ratio)
        else:
            table["p_positive"] = np.nan
            shown = (reasons == "").repeat(draws.shape[2])
            table.loc[shown, "p_positive"] = (np.sign(draws).mean(axis=0).ravel() + 1) / 2
        possible = self.possible[first] & self.possible[second]
        return self._finish(table, reasons, possible, "Differences in the")

    @property
    def test(self) -> dict[str, float]:
        """Wald's, that the cells with numbers are alike. Under a design it is scaled to an F."""
        draws = self.draws[:, :, bool(self.question.levels) :]  # the shares sum to 1
        gaps = (draws[:, 1:] - draws[:, :1]).reshape(len(draws), -1)
        if isinstance(self.fit, MaximumLikelihood):
            spread = np.where(np.isinf(self.fit.spread), 0, self.fit.spread)
            centre, errors = gaps[0], (gaps - gaps[0]) * spread[:, None] / STEP
        else:
            centre, errors = gaps.mean(axis=0), (gaps - gaps.mean(axis=0)) / np.sqrt(len(gaps))
        df, degrees = len(centre), min(self.question.degrees_of_freedom, 1e9)
        if not 0 < df < degrees:
            return {"statistic": np.nan, "df": df, "p_value": np.nan}
        statistic = float(centre @ np.linalg.pinv(errors.T @ errors, hermitian=True) @ centre)
        p_value = fdtrc(df, degrees - df + 1, statistic * (degrees - df + 1) / (degrees * df))
        return {"statistic": statistic, "df": df, "p_value": float(p_value)}

    @property
    def _bounds(self) -> tuple[float, float]:
        least = 0 if self.question.y.min() >= 0 else -np.inf
        return least, 1 if self.question.is_share else np.inf

    def _bounded(self) -> np.ndarray:
        """BCH weights can be negative, and so can a mean of numbers that are not."""
        is_maximum = isinstance(self.fit, MaximumLikelihood)
        found = self.draws[:1] if is_maximum else self.draws
        inside = found.clip(*self._bounds)
        if self.question.levels:
            inside /= inside.sum(axis=2, keepdims=True)
        return self.draws + (inside - found) if is_maximum else inside

    def _table(
        self, draws: np.ndarray, own: Any, dims: list[str], shown: Any, bounds: Any, prob: float
    ) -> pd.DataFrame:
        """With NaN but in the cells or pairs at the positions `shown`."""
        levels, columns = list(self.question.levels), draws.shape[2]
        index = index_along(
            self.question.model, dims + ["level"] * bool(levels), own | {"level": levels}
        )
        rows = (shown[:, None] * columns + np.arange(columns)).ravel()
        table = intervals(draws, index[rows], prob, self.fit, REAL).reindex(index)
        table[["lower", "upper"]] = table[["lower", "upper"]].clip(*bounds)
        if isinstance(self.fit, MaximumLikelihood):
            table["boundary"] = False
            table.attrs["intervals"] = f"Estimates and {100 * prob:g}% confidence intervals"
        return table

    def _finish(
        self, table: pd.DataFrame, reasons: np.ndarray, possible: np.ndarray, opening: str
    ) -> pd.DataFrame:
        question, columns, test = self.question, self.draws.shape[2], self.test
        if (reasons[possible] != "").any():
            table["note"] = reasons.repeat(columns)
        table, notes = table[possible.repeat(columns)].copy(), list(question.notes)
        kind = "move" if question.is_move else "state"
        for reason, words in REASONS.items():
            if (reasons[possible] == reason).any():
                notes.append(f'A {kind} has no number, and says "{reason}", if the data {words}.')
        if not np.isnan(test["p_value"]):
            which = " that have numbers" * bool((self.reasons[self.possible] != "").any())
            chance = "< 0.001" if test["p_value"] < 0.001 else f"= {test['p_value']:.3f}"
            notes.append(
                f"Wald test of no difference between the {kind}s{which}: "
                f"{test['statistic']:.1f} on {test['df']} df, p {chance}."
            )
        table.attrs |= {"test": test, "request": self.request}
        waves = " to ".join(question.panel.waves[question.waves])
        what = "shares at each level of" if question.levels else "mean of"
        by = f"the move from wave {waves}" if question.is_move else f"the state at wave {waves}"
        adjusted = f", adjusted for {', '.join(question.adjust)}" * bool(question.adjust)
        return finish(
            table, self.fit, f"{opening} {what} {question.name}, by {by}{adjusted}.", notes
        )
