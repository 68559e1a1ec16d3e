"""Figures of the parameters themselves: a dot and an interval for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ltabayes.data.errors import InputError
from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import FAINT, INK, MOST_PANELS, MUTED, Where, folded
from ltabayes.results.tables.common import Fit, described, part_label
from ltabayes.results.tables.parameters import estimates, item_effects, measurement_tables
from ltabayes.results.tables.rates import Time, rates
from ltabayes.results.tables.scenarios import At
from ltabayes.results.tables.sharing import shown
from ltabayes.results.tables.trends import durations
from ltabayes.spec.model import LTA

MOST_ROWS = 40

type Panels = list[tuple[str, str, pd.DataFrame]]
"""Each one's title, the name of its scale, and its estimates, with a `label` for their rows."""


def plot_estimates(fit: Fit, *names: str, prob: float = 0.95, ax: Where = None) -> Figure:
    """Some variables with their intervals, with a panel for each and a colour for each state.

    `names` are as in `estimates`; `ax` is an Axes, or one for each panel.

    Examples
    --------
    >>> plot_estimates(fit, "correlation")
    """
    if not names:
        raise InputError(f"Name the variables to draw, of {list(described(fit).variables)}.")
    return _figure(fit, "Estimates", {name: estimates(fit, name, prob=prob) for name in names}, ax)


def plot_item_effects(fit: Fit, *, prob: float = 0.95, ax: Where = None) -> Figure:
    """The table of `item_effects`, with a panel for each covariate and scale.

    `ax` is an Axes, or one for each panel.
    """
    return _figure(fit, "Effects on the items", {"": item_effects(fit, prob=prob)}, ax)


def plot_rates(fit: Fit, at: At = None, *, prob: float = 0.95, ax: Where = None) -> Figure:
    """The table of `rates`, whose arguments these are; `ax` is an Axes."""
    return _figure(fit, "Rates", {"Rate": rates(fit, at, prob=prob)}, ax)


def plot_durations(
    fit: Fit, at: At = None, *, time: Time = None, prob: float = 0.95, ax: Where = None
) -> Figure:
    """The table of `durations`, whose arguments these are, but for endless stays."""
    table = durations(fit, at, time=time, prob=prob)
    table = table[~np.isinf(table["median"])].assign(mean=lambda own: own["median"])
    unit = "Waves" if described(fit).panel.waves else "Time"
    return _figure(fit, "Time in the states", {unit: table}, ax)


def plot_measurement(fit: Fit) -> Figure:
    """All the `measurement_tables`, for a report."""
    return _figure(fit, "The items' parameters", measurement_tables(fit), None)


def _panels(model: LTA, name: str, table: pd.DataFrame) -> Panels:
    panel, given = model.panel, model.predictors
    if (rows := shown(table)).empty:
        return []
    if "scale" not in rows:
        return [(table.attrs["description"].removesuffix("."), name, _labelled(rows, given))]
    item = (rows := rows.rename(panel.labels, level="item")).index.get_level_values("item")
    of = (" of " + item.astype(str)).where(item.isin([*map(panel.label, panel.continuous)]), "")
    parts = rows.groupby(["covariate", (rows["scale"].astype(str) + of).to_numpy()], sort=False)
    return [
        (f"Effect of {covariate}", f"Added to the {scale}", _labelled(own.droplevel("covariate")))
        for (covariate, scale), own in parts
    ]


def _labelled(table: pd.DataFrame, covariates: Sequence[str] = ()) -> pd.DataFrame:
    rows, dims = table.reset_index(), [str(dim) for dim in table.index.names if dim != "state"]

    def label(row: pd.Series) -> str:
        words = {"level": "level ", "from_state": "from ", "to_state": "to "}
        words |= {name: f"{name} = " for name in covariates}
        own = (words.get(d, "") + part_label(d, row[d]) for d in dims if row[d] not in ("", "all"))
        return folded(", ".join(own), 34)

    if "boundary" in rows:  # an estimate that is held there, or undetermined, has no interval
        rows.loc[rows["boundary"] | rows["sd"].isna(), ["lower", "upper"]] = np.nan
        rows.loc[rows["sd"].isna(), "mean"] = np.nan
    return rows.assign(label=rows.astype(object).apply(label, axis=1))


def _figure(fit: Fit, title: str, tables: dict[str, pd.DataFrame], ax: Where) -> Figure:
    model, table = described(fit), next(iter(tables.values()))
    panels = [own for pair in tables.items() for own in _panels(model, *pair)]
    table.attrs["notes"] = (
        *dict.fromkeys(n for own in tables.values() for n in own.attrs["notes"]),
    )
    if not panels:
        return drawing.nothing_to_draw(ax, title, table)
    labels = [list(rows["label"].unique()) for *_, rows in panels]
    is_cut = len(panels) > MOST_PANELS or max(map(len, labels)) > MOST_ROWS
    panels, labels = panels[:MOST_PANELS], [own[:MOST_ROWS] for own in labels[:MOST_PANELS]]
    states = model.coords["state"]
    names = drawing.state_names(states)
    has_states = ["state" in rows for *_, rows in panels]
    pitches = [0.15 + 0.1 * (len(states) if own else 1) for own in has_states]
    height = max(pitch * len(own) for pitch, own in zip(pitches, labels, strict=True)) + 1.3
    size = 3.4 + max(map(drawing.inches, labels)), height
    page = drawing.canvas(ax, len(panels), size, any(has_states) * drawing.key_width(names), 2)
    is_long, keys = len(panels) == 1 and len(panels[0][0]) > 44, dict[str, Any]()  # for a title
    for axes, (heading, scale, rows), own in zip(page.axes, panels, labels, strict=True):
        rows = rows[rows["label"].isin(own)]
        if "state" not in rows:
            _dots(axes, rows, own, 0, {"color": INK, "marker": "o"})
        for at, state in enumerate(states if "state" in rows else ()):
            offset = 0.7 * ((at + 0.5) / len(states) - 0.5)
            style = drawing.state_style(at, len(states))
            keys[names[at]] = _dots(axes, rows[rows["state"] == state], own, offset, style)
        axes.axvline(0, color=MUTED, lw=0.8)
        drawing.plain_frame(axes, "bottom")
        axes.set_yticks(range(len(own)), own)
        axes.set(xlabel=scale, ylim=(len(own) - 0.5, -0.5))
        axes.set_title(folded(heading, 44) * (not is_long), fontsize=10)
        axes.grid(axis="x", color=FAINT)
    if keys:
        page.legend(list(keys.values()), list(keys))
    cut = f"Showing at most {MOST_PANELS} panels of {MOST_ROWS} rows."
    notes = [f"{panels[0][0]}."] * is_long + [f"{table.attrs['intervals']}."]
    return page.finish(title, table.attrs, notes + [cut] * is_cut)


def _dots(ax: Axes, rows: pd.DataFrame, labels: list[str], offset: float, style: Any) -> Any:
    places = np.array([labels.index(label) for label in rows["label"]]) + offset
    ax.hlines(places, rows["lower"], rows["upper"], color=style["color"], lw=1.6)
    return ax.plot(rows["mean"], places, **style, linestyle="", markersize=5)[0]
