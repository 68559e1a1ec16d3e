"""Figures of the states over the waves: prevalence with bands, and alluvial flows."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import FAINT, INK, Where, folded, labels_along, state_colours
from ltabayes.results.tables.common import Fit, described, is_lasting
from ltabayes.results.tables.rates import Time, check_times, survival
from ltabayes.results.tables.scenarios import At
from ltabayes.results.tables.sharing import shown
from ltabayes.results.tables.trends import flows, prevalence

MOST_MARKED = 12
"""With more waves than this, markers and printed shares would crowd the figure."""
MOST_FLOWS = 100
CURVE = 40
"""A curve over time has at least so many steps."""


def plot_prevalence(
    fit: Fit, *, time: Time = None, by_group: bool = True, prob: float = 0.95, ax: Where = None
) -> Figure:
    """The share of people in each state at each wave, with bands, and a panel for each group.

    With visit times the curves run to the last `time`, and markers show what was observed. The
    arguments are those of `prevalence`; `ax` is an Axes, or one for each panel.
    """
    if not described(fit).panel.waves:
        at_times = partial(prevalence, fit, by_group=by_group, prob=prob)
        return _over_time(fit, at_times, time, "Prevalence of the states", ax)
    table = prevalence(fit, time=time, by_group=by_group, prob=prob)
    parts, notes = drawing.facets(table, "group")
    waves, states = labels_along(table, "wave"), labels_along(table, "state")
    names = drawing.state_names(states)
    is_apart = len(waves) == 1 or not is_lasting(described(fit))  # so no line joins the waves
    width = 5.5 if len(parts) == 1 else 4.0
    page = drawing.canvas(ax, len(parts), (width, 3.4), drawing.key_width(names))
    for panel, part in zip(page.axes, parts.values(), strict=True):
        shares = drawing.filled(part, wave=waves, state=states)
        lines = []
        for state, (mean, lower, upper) in enumerate(shares.transpose(1, 2, 0)):
            style = drawing.state_style(state, len(states))
            places = np.arange(len(waves), dtype=float)
            if is_apart:
                style["linestyle"] = ""
                places += 0.6 * ((state + 0.5) / len(states) - 0.5)
                panel.vlines(places, lower, upper, color=style["color"], lw=2)
            else:
                panel.fill_between(places, lower, upper, color=style["color"], alpha=0.18, lw=0)
            every = max(len(waves) // 8, 1) if len(waves) > MOST_MARKED else 1
            lines += panel.plot(places, mean, **style, lw=1.8, markersize=5, markevery=every)
        drawing.plain_frame(panel, "bottom")
        drawing.wave_ticks(panel.xaxis, waves, width - 0.8)
        panel.set(xlabel="Wave", ylabel="Share of people")
        panel.set_ylim(0, min(1.1 * table["upper"].max(), 1.02))
        if is_apart:
            panel.set_xlim(-0.5, len(waves) - 0.5)
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.grid(axis="y", color=FAINT)
    page.legend(lines, names)
    notes.append(f"{table.attrs['intervals']}.")
    return page.finish("Prevalence of the states", table.attrs, notes, parts)


def plot_survival(
    fit: Fit,
    at: At = None,
    *,
    time: Time = None,
    by_group: bool = True,
    prob: float = 0.95,
    ax: Where = None,
) -> Figure:
    """The curves of `survival` up to the last `time`, with bands and the Kaplan-Meier estimates.

    The arguments are those of `survival`; `ax` is an Axes.
    """
    at_times = partial(survival, fit, at, by_group=by_group, prob=prob)
    return _over_time(fit, at_times, time, "Survival", ax)


def _over_time(
    fit: Fit, at_times: Callable[..., pd.DataFrame], time: Time, title: str, ax: Where
) -> Figure:
    """A curve for each state, with a panel for each group; or with no states, for each group."""
    model = described(fit)
    marks = check_times(model, time)
    if time is not None and not np.iterable(time):
        marks = np.linspace(0, marks[0], 11).tolist()
    # Even steps share one matrix exponential, so even marks are to lie on the curve's own points.
    gaps = max(len(marks) - 1, 1)
    grid = np.linspace(0, marks[-1], gaps * -(-CURVE // gaps) + 1)
    is_mark = np.isclose(grid[:, None], marks, rtol=1e-9, atol=0).any(axis=1)
    table = at_times(time=np.union1d(marks, grid[~is_mark]))
    if shown(table).empty:
        return drawing.nothing_to_draw(ax, title, table)
    outer = [str(dim) for dim in table.index.names if dim not in ("time", "state")]
    if "state" in table.index.names:
        (parts, notes), dims = drawing.facets(table, *outer), ["state"]
        names = drawing.state_names(model.coords["state"])
    else:
        parts, notes, dims = {(): table}, [], outer
        words = [f"{dim} = " * (dim in model.predictors) for dim in dims]
        keys = (own.index[0][:-1] if dims else () for own in _split(table, dims))
        names = [folded(", ".join(map("{}{}".format, words, key)), 22) for key in keys]
    size = 5.5 if len(parts) == 1 else 4.0, 3.4
    page = drawing.canvas(ax, len(parts), size, drawing.key_width(names))
    since = f"{'Days' if getattr(model.panel, 'dated', False) else 'Time'} since the first visit"
    for panel, part in zip(page.axes, parts.values(), strict=True):
        lines = []
        for at, curve in enumerate(_split(part, dims)):
            style = drawing.state_style(at, len(names))
            style["color"] = style["color"] if dims else INK
            times, colour = curve.index.get_level_values("time"), style["color"]
            panel.fill_between(times, curve["lower"], curve["upper"], fc=colour, alpha=0.18)
            lines += panel.plot(times, curve["mean"], color=colour, lw=1.8)
            if "observed" in curve:
                seen = curve.loc[times.isin(marks), "observed"]
                panel.plot(times[times.isin(marks)], seen, **style, linestyle="", markersize=4)
        drawing.plain_frame(panel, "bottom")
        panel.set(xlabel=since, ylabel="Share of people", ylim=(0, 1.02))
        panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.grid(axis="y", color=FAINT)
    if dims:
        page.legend(lines, names)
    notes += [table.attrs["description"], f"{table.attrs['intervals']}."]
    notes += ["Markers are observed."] * ("observed" in table)
    return page.finish(title, table.attrs, notes, parts)


def _split(table: pd.DataFrame, dims: list[str]) -> list[pd.DataFrame]:
    return [own for _, own in table.groupby(dims, sort=False)] if dims else [table]


def plot_flows(fit: Fit, *, by_group: bool = False, ax: Where = None) -> Figure:
    """An alluvial plot: each wave's states as a column, and ribbons as wide as the flows between.

    `by_group` is that of `flows`; `ax` is an Axes, or one for each panel.
    """
    table, title = flows(fit, by_group=by_group), "Flows between the states"
    if table.empty:
        return drawing.nothing_to_draw(ax, title, table)
    parts, notes = drawing.facets(table, "group")
    model = described(fit)
    waves, states = model.panel.waves[: MOST_FLOWS + 1], model.coords["state"]
    names = drawing.state_names(states)
    width = float(np.clip(1.3 * len(waves) + 1, 4.5, 10))
    page = drawing.canvas(ax, len(parts), (width, 4.0), drawing.key_width(names))
    for panel, part in zip(page.axes, parts.values(), strict=True):
        moves = model.coords["move"][:MOST_FLOWS]
        flow = drawing.filled(part, move=moves, from_state=states, to_state=states)[..., 0]
        flow = np.where(np.isnan(flow).all(axis=(1, 2), keepdims=True), flow, np.nan_to_num(flow))
        _alluvial(panel, flow, is_lasting(model))
        drawing.plain_frame(panel)
        drawing.wave_ticks(panel.xaxis, waves, width)
        panel.set(xlabel="Wave", yticks=[])
    page.legend([drawing.swatch(colour) for colour in state_colours(len(names))], names)
    notes.append("Estimated shares of people. A ribbon has the colour of its origin.")
    if len(labels_along(table, "move")) > MOST_FLOWS:
        notes.append(f"Showing the first {MOST_FLOWS} moves.")
    return page.finish(title, table.attrs, notes, parts)


def _alluvial(ax: Axes, flow: np.ndarray, lasting: bool) -> None:
    """Draw shares (move, from_state, to_state), with the first state on top. NaN is a gap."""
    moves, states = flow.shape[:2]
    nothing = np.full((1, states), np.nan)
    shares = np.fmax(np.vstack([flow.sum(axis=2), nothing]), np.vstack([nothing, flow.sum(axis=1)]))
    gap, colours = 0.14 / max(states - 1, 4), np.array(state_colours(states))
    tops = shares.cumsum(axis=1) - shares + gap * np.arange(states)
    leaves = tops[:-1, :, None] + flow.cumsum(axis=2) - flow
    arrives = tops[1:, None, :] + flow.cumsum(axis=1) - flow

    half = min(0.05 + 0.03 * moves, 0.22)
    along = np.linspace(0, 1, 24)
    ease = along**2 * (3 - 2 * along)
    # Those who stay are drawn first and paler, so that the moves stand out.
    for staying, alpha in ((True, 0.28), (False, 0.6)):
        chosen = (flow > 1e-4) & ((np.eye(states, dtype=bool) & lasting) == staying)
        move, origin, _ = np.nonzero(chosen)
        x = move[:, None] + half + (1 - 2 * half) * along
        y = leaves[chosen][:, None] + (arrives - leaves)[chosen][:, None] * ease
        upper, lower = np.dstack([x, y]), np.dstack([x, y + flow[chosen][:, None]])
        ribbons = list(np.hstack([upper, lower[:, ::-1]]))
        ax.add_collection(PolyCollection(ribbons, fc=colours[origin], alpha=alpha, lw=0))

    places = np.argwhere(~np.isnan(shares))
    corners = np.array([(-half, 0), (half, 0), (half, 1), (-half, 1)])
    blocks = [corners * (1, shares[w, s]) + (w, tops[w, s]) for w, s in places]
    ax.add_collection(PolyCollection(blocks, fc=colours[places[:, 1]], lw=0))
    for wave, state in places if moves < MOST_MARKED else []:
        if (share := shares[wave, state]) >= 0.04:
            middle, ink = tops[wave, state] + share / 2, drawing.ink_on(colours[state])
            ax.text(wave, middle, f"{share:.0%}", ha="center", va="center", fontsize=8, color=ink)
    ax.set(xlim=(-half, moves + half), ylim=(1 + gap * (states - 1), 0))
