"""Figures for judging models: the choice among them, and the predictive checks of one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.checks.predictive import predictive_check
from ltabayes.results.checks.remedies import remedies_in
from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import (
    ALARM,
    FAINT,
    INK,
    MARKERS,
    MUTED,
    Where,
    folded,
    labels_along,
)
from ltabayes.results.tables.common import Fit
from ltabayes.results.tables.sharing import shown

CHECKS = {
    "margins": "Answers at each time",
    "pairs": "Item pairs at one time",
    "covariates": "Answers by covariate",
    "waves": "Answers across time",
}
GAPS = {"bic": "BIC above the best", "elpd_diff": "LOO elpd below the best"}
ML_GAPS = {
    "bic": "BIC above the best",
    "adjusted_bic": "Adjusted BIC above the best",
    "aic": "AIC above the best",
    "awe": "AWE above the best",
}
SHARES = {"entropy": "Entropy", "smallest_state": "Smallest state's share"}
MOST_NAMED = 6


def _require(table: object, columns: Sequence[str], wanted: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(f"This figure takes {wanted}, not this {type(table).__name__}.")
    return table


def plot_selection(table: pd.DataFrame, *, ax: Where = None) -> Figure:
    """BIC, LOO, entropy and the smallest state of each model, with a line for each wave.

    A table by maximum likelihood alone has adjusted BIC, AIC and AWE in place of LOO.

    Parameters
    ----------
    table : DataFrame
        From `select_states` or `compare_models`.
    ax : Axes, or one for each panel, optional
    """
    _require(table, ["bic", *SHARES], "the table of select_states or compare_models")
    if (table := shown(table)).empty:
        return drawing.nothing_to_draw(ax, "Choice of model", table)
    dim, gaps = table.index.names[-1], GAPS if "elpd_diff" in table else ML_GAPS
    criteria = {name: title for name, title in (gaps | SHARES).items() if name in table}
    models = labels_along(table, dim)
    names = [folded(model, 12, 3) for model in models]
    parts, notes = drawing.facets(table, "wave")
    width = max(3.4, len(names) * (drawing.inches(names) + 0.1) + 0.7)
    page = drawing.canvas(ax, len(criteria), (width, 2.5), 1.2 * (len(parts) > 1), columns=2)
    shades = colormaps["copper"](np.linspace(0, 0.85, len(parts))) if len(parts) > 1 else [INK]
    keys = []
    for number, (part, shade) in enumerate(zip(parts.values(), shades, strict=True)):
        places = np.array([models.index(model) for model in part.index.get_level_values(dim)])
        places = places + 0.3 * ((number + 0.5) / len(parts) - 0.5)
        marker, settled = MARKERS[number % len(MARKERS)], (part["status"] == "converged").to_numpy()
        for panel, name in zip(page.axes, criteria, strict=True):
            y = -part[name] if name == "elpd_diff" else part[name]
            y = y - y.min() * (name in ML_GAPS)
            panel.plot(places, y, color=shade, lw=1.2 * (dim == "states"))
            (key,) = panel.plot(places[settled], y[settled], marker, color=shade, ms=5)
            panel.plot(places[~settled], y[~settled], marker, color=shade, mfc="white", ms=5)
            if name == "elpd_diff":
                panel.vlines(places, (y - part["dse"]).clip(0), y + part["dse"], color=shade, lw=1)
        keys.append(key)

    for panel, (name, criterion) in zip(page.axes, criteria.items(), strict=True):
        if name in gaps:
            panel.set_yscale("symlog", linthresh=10)
            panel.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
            panel.set_ylim(-1, max(1.5 * np.nan_to_num(panel.dataLim.y1, neginf=0), 10))
        else:
            panel.set_ylim(0, 1.05)
        drawing.plain_frame(panel, "bottom")
        panel.set_xticks(range(len(names)), names)
        panel.set(xlim=(-0.5, len(names) - 0.5), xlabel="States" * (dim == "states"))
        panel.set_title(criterion, fontsize=10)
        panel.grid(axis="y", color=FAINT)
    if len(parts) > 1:
        page.legend(keys, [folded(f"wave {key[0][1]}", 16) for key in parts])
    notes.append("Distances are on a log scale above 10.")
    notes += ["Bars are one standard error."] * ("dse" in table)
    notes += ["An open marker's fit is in doubt."] * any(table["status"] != "converged")
    return page.finish("Choice of model", table.attrs, notes)


def plot_checks(checks: Fit | pd.DataFrame, *, ax: Where = None) -> Figure:
    """How far the panel lies from its replicates, with the largest gaps of each check named.

    Parameters
    ----------
    checks : a fit, or the table of `predictive_check` or `prior_predictive_check`
    ax : Axes, or one for each kind of check, optional
    """
    is_fit = isinstance(checks, xr.DataTree | MaximumLikelihood)
    given = predictive_check(checks) if is_fit else checks
    table = _require(given, ["z", "flagged"], "a fit, or the table of predictive_check")
    if table.empty:
        raise InputError("This table of checks has no rows.")
    parts = {kind: table.xs(kind, level="check") for kind in labels_along(table, "check")}
    named = {
        kind: part.iloc[np.argsort(-part["z"].abs())[:MOST_NAMED]] for kind, part in parts.items()
    }
    labels = {
        kind: [_statistic(kind, *label) for label in part.index] for kind, part in named.items()
    }
    size = 4.0 + max(map(drawing.inches, labels.values())), 0.31 * (MOST_NAMED + 1) + 0.6
    page = drawing.canvas(ax, len(parts), size, columns=1)
    for panel, (kind, part) in zip(page.axes, parts.items(), strict=True):
        _gaps(panel, part, named[kind])
        panel.set_yticks(range(len(labels[kind]) + 1), [f"all {len(part):,}", *labels[kind]])
        flagged = f"{part['flagged'].sum():,} flagged"
        panel.set_title(f"{CHECKS.get(kind, kind)}: {flagged}", fontsize=10, loc="left")
    page.axes[-1].set_xlabel("Observed less expected, in standard deviations")
    note = (
        "About 1 statistic in 20 falls outside the band by chance, and related ones do so "
        "together. Only a diamond is flagged after correcting for their number."
    )
    return page.finish("Predictive checks", table.attrs, [note, *remedies_in(table)])


def _statistic(kind: str, item: str, wave: str, statistic: str) -> str:
    is_wave = kind == "margins" and not wave.startswith("time")
    when = f", {'wave ' * is_wave}{wave}" * (wave != "all")
    return folded(f"{item}{when}: {statistic}", 48)


def _gaps(ax: Axes, everything: pd.DataFrame, largest: pd.DataFrame) -> None:
    ax.axvspan(-1.96, 1.96, color=FAINT, lw=0)
    ax.axvline(0, color=MUTED, lw=0.8)
    scatter = np.resize(np.linspace(-0.3, 0.3, 7), len(everything))
    for rows, y, size in ((everything, scatter, 8), (largest, 1 + np.arange(len(largest)), 26)):
        flagged = rows["flagged"].to_numpy()
        ax.scatter(rows["z"][~flagged], y[~flagged], size, INK, lw=0, zorder=3)
        ax.scatter(rows["z"][flagged], y[flagged], size, ALARM, marker="D", lw=0, zorder=3)
    reach = 1.08 * max(everything["z"].abs().max(), 4)
    ax.set(xlim=(-reach, reach), ylim=(len(largest) + 0.6, -0.6))
    drawing.plain_frame(ax, "bottom")
    ax.grid(axis="y", color=FAINT)
