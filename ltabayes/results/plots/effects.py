"""A figure of what predicts the states."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import FAINT, MUTED, Where, folded, state_colours
from ltabayes.results.tables.common import Fit, described
from ltabayes.results.tables.effects import contrast_of, odds_ratios
from ltabayes.results.tables.rates import hazard_ratios
from ltabayes.results.tables.sharing import shown
from ltabayes.spec.model import LTA

MOST_ROWS = 100
REACH = 20
"""Intervals are cut this factor beyond a panel's estimates, so that a vague one hides no other."""


def plot_effects(
    fit: Fit, reference: int | str | None = None, *, prob: float = 0.95, ax: Where = None
) -> Figure:
    """A forest plot of odds ratios, with a panel for each covariate.

    With visit times, further panels have the hazard ratios. `reference` and `prob` are those of
    `odds_ratios`; `ax` is an Axes, or one for each panel.
    """
    model, title = described(fit), "Effects of the covariates"
    tables = {"Odds ratio": shown(odds_ratios(fit, reference, prob=prob))}
    if not model.panel.waves:
        tables["Hazard ratio"] = shown(hazard_ratios(fit, prob=prob))
    table, states = list(tables.values())[-1], model.coords["state"]
    found = {scale: drawing.facets(own, "covariate") for scale, own in tables.items() if len(own)}
    if not found:
        return drawing.nothing_to_draw(ax, title, table)
    table, notes = tables[list(found)[-1]], [note for _, own in found.values() for note in own]
    parts = {(scale, key): part for scale, (own, _) in found.items() for key, part in own.items()}
    if max(map(len, parts.values())) > MOST_ROWS:
        notes.append(f"Each panel shows at most its {MOST_ROWS} clearest effects.")
    rows = [_clearest(part.reset_index()) for part in parts.values()]
    labels = [[_contrast(model, row) for row in part.itertuples()] for part in rows]
    widest = max(map(drawing.inches, labels))
    pitch = 0.33 if any("\n" in label for own in labels for label in own) else 0.21
    longest = max(map(len, rows))
    page = drawing.canvas(ax, len(parts), (2.7 + widest, pitch * longest + 1.1), columns=3)
    for axes, (scale, _), part, own in zip(page.axes, parts, rows, labels, strict=True):
        _forest(axes, part, states)
        axes.set_xlabel(scale)
        axes.set_yticks(range(len(part)), own)
    notes.append(
        f"{table.attrs['intervals']}. A ratio is per unit of the covariate. An open marker's "
        "interval includes 1, and one with an arrow goes on."
    )
    return page.finish(title, table.attrs, notes, [key for _, key in parts])


def _clearest(rows: pd.DataFrame) -> pd.DataFrame:
    """At most `MOST_ROWS`, in their own order, with ratios that a log scale can show."""
    ends = ["median", "lower", "upper"]
    if "boundary" in rows:
        is_endless = np.isinf(rows["upper"])
        rows.loc[rows["boundary"] | rows["sd"].isna() | is_endless, ends] = np.nan
    rows[ends] = rows[ends].clip(1e-30, 1e30)
    clarity = np.log(rows["median"]).abs() / np.log(rows["upper"] / rows["lower"])
    return rows.loc[clarity.fillna(0).nlargest(MOST_ROWS).index.sort_values()]


def _contrast(model: LTA, row: Any) -> str:
    def short(state: object) -> str:
        return folded(state, 18, 2).replace("\n", " ")

    return folded(contrast_of(model, row, "→", short)[0], 46)


def _forest(ax: Axes, rows: pd.DataFrame, states: list[Any]) -> None:
    colours = np.array(state_colours(len(states)))[[states.index(s) for s in rows["to_state"]]]
    places, clear = np.arange(len(rows)), (rows["lower"] > 1) | (rows["upper"] < 1)
    ax.set_xscale("log")
    ax.axvline(1, color=MUTED, lw=0.8)
    for place in places[rows["median"].isna()]:
        ax.text(1, place, " not estimable", va="center", fontsize=8, color=MUTED)
    span = np.nanmin([1, *rows["median"]]) / REACH, np.nanmax([1, *rows["median"]]) * REACH
    ends = rows[["lower", "upper"]].to_numpy()
    lower, upper = ends.clip(*span).T
    ax.hlines(places, lower, upper, colors=list(colours), lw=1.8)
    for place, side in np.argwhere((ends < span[0]) | (ends > span[1])):
        ax.plot(span[side], place, "<>"[side], color=colours[place], markersize=5)
    ax.scatter(
        rows["median"], places, 26, np.where(clear, colours, "#FFFFFF"), ec=colours, zorder=3
    )
    low, high = ax.get_xlim()
    if high / low < 5:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if high / low < 100 else (1,)
        ax.xaxis.set_major_locator(LogLocator(subs=steps, numticks=6))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}"))
    ax.set(ylim=(len(rows) - 0.4, -0.6))
    drawing.plain_frame(ax, "bottom")
    ax.grid(axis="x", color=FAINT)
