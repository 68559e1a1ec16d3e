"""A figure of what the states mean."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ltabayes.data.panel import Panel
from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import INK, MUTED, Where, folded, state_colours
from ltabayes.results.tables.common import Fit, described, state_label
from ltabayes.results.tables.parameters import profiles
from ltabayes.results.tables.sharing import WITHHELD, shown

type Answer = tuple[str, str | None]
"""An item and one of its levels. A numeric item has none."""

MOST_ROWS = 100
TRACK, BAR = 0.88, 0.42
"""The part of a state's column that a probability of 1 fills, and of a row that its bar does."""


def plot_profiles(fit: Fit, *, prob: float = 0.95, ax: Where = None) -> Figure:
    """Each state's answers, as a column of bars with intervals.

    A binary item shows its second level. A numeric one shows its mean, on a band of one
    standard deviation each way. Measurement that differs gets a panel for each wave or group.
    `ax` is an Axes, or one for each panel.
    """
    table, panel = profiles(fit, prob=prob), (model := described(fit)).panel
    parts, notes = drawing.facets(table, "wave", "group")
    rows, cut = answers_to_draw(panel, table)
    labels, notes = [folded(answer_label(panel, *row), 34) for row in rows], notes + cut
    names = [folded(state_label(state), 15, 3) for state in states_in(table)]
    # A gap sets off the rows of an item with several levels.
    items = [item for item, _ in rows]
    apart = [a != b and items.count(a) + items.count(b) > 2 for a, b in pairwise(items)]
    places = np.arange(len(rows)) + 0.45 * np.cumsum([0, *apart])
    height = 0.36 * (places[-1] + 1) + 0.15 * max(name.count("\n") for name in names) + 0.6
    page = drawing.canvas(ax, len(parts), (1.3 * len(names) + drawing.inches(labels) + 0.3, height))
    for axes, part in zip(page.axes, parts.values(), strict=True):
        _profile_grid(axes, part, table, rows, places)
        drawing.plain_frame(axes)
        axes.set_yticks(places, labels)
        own = names[: len(states_in(part))]
        axes.set_xticks(np.arange(len(own)) + TRACK / 2, own)
        axes.tick_params(labeltop=True, labelbottom=False)
        axes.set(xlim=(0, len(names)), ylim=(places[-1] + 0.6, -0.6))
    notes += [table.attrs["description"]] * bool(model.remarks("profiles"))
    notes += [f"{table.attrs['intervals']}."] + ["Bars are probabilities."] * bool(panel.items)
    if panel.numeric:
        notes.append("Dots are means, on bands of one standard deviation each way.")
    return page.finish("Answers in each state", table.attrs, notes, parts)


def answers_to_draw(panel: Panel, table: pd.DataFrame) -> tuple[list[Answer], list[str]]:
    """The answers that stand for a table of profiles, and a note if some are left out."""
    rows: list[Answer] = []
    for item in panel.items:
        rows += [(item.name, level) for level in item.levels[len(item.levels) == 2 :]]
    rows += [(name, None) for name in panel.numeric]
    measured = drawing.labels_along(shown(table), "item")
    rows = [row for row in rows if row[0] in measured]
    note = f"Showing the first {MOST_ROWS} of {len(rows):,} answers."
    return rows[:MOST_ROWS], [note] * (len(rows) > MOST_ROWS)


def answer_label(panel: Panel, item: str, level: str | None) -> str:
    """Such as "I enjoy science: yes"."""
    return panel.label(item) if level is None else f"{panel.label(item)}: {level}"


def drawable(part: pd.DataFrame, item: str, level: str | None) -> np.ndarray:
    """Each state's estimate of an answer with its interval, (state, 3); NaN if it has none."""
    rows = part.xs((item, "mean" if level is None else level), level=("item", "level"))
    return drawing.filled(rows, state=states_in(part))


def states_in(part: pd.DataFrame) -> list[Any]:
    """The states of one wave's or group's profiles, with any before them that answer nothing."""
    states = part.index.levels[part.index.names.index("state")].tolist()
    return states[: 1 + max(map(states.index, drawing.labels_along(part, "state")))]


def _profile_grid(
    ax: Axes, part: pd.DataFrame, whole: pd.DataFrame, rows: list[Any], places: np.ndarray
) -> None:
    states = states_in(part)
    left = np.arange(len(states))
    colours = state_colours(len(left))
    style: dict[str, Any] = {"va": "bottom", "fontsize": 8, "in_layout": False}
    for (item, level), row in zip(rows, places, strict=True):
        y = row + BAR / 2  # under its number, which leaves room for both at any width
        mean, lower, upper = estimates = drawable(part, item, level).T
        has = np.isin(states, drawing.labels_along(part.xs(item, level="item"), "state"))
        ax.barh(y, TRACK, BAR, left[has], color="#F0F0F0", in_layout=False)
        if level is None:
            own = whole.xs(item, level="item").replace([-np.inf, np.inf], np.nan)
            means = own.xs("mean", level="level")[["mean", "lower", "upper"]].to_numpy().T
            spreads = own.xs("sd", level="level")["mean"].to_numpy()
            low, high = np.nanmin(means - spreads), np.nanmax(means + spreads)
            decimals = max(2 - int(np.floor(np.log10(high - low))), 0)
            centre, lower, upper = (estimates - low) / (high - low)
            band = TRACK * drawable(part, item, "sd")[:, 0] / (high - low)
            ax.barh(y, 2 * band, BAR, left + TRACK * centre - band, color=colours, alpha=0.6)
            ax.plot(left + TRACK * centre, np.full(len(left), y), "o", color=INK, markersize=3)
        else:
            decimals = 2
            ax.barh(y, TRACK * mean, BAR, left, color=colours, in_layout=False)
        ends = left + TRACK * lower, left + TRACK * upper
        ax.hlines(np.full(len(left), y), *ends, color="black", lw=1)
        for x, value in zip(left[has].tolist(), mean[has], strict=True):
            if np.isnan(value):
                ax.text(x, row, WITHHELD, color=MUTED, **style)
            else:
                ax.text(x, row, f"{value:z.{decimals}f}", color=INK, **style)
