"""Figures of the transition matrix: a heatmap, and a diagram of states and arrows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Rectangle

from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import Where, folded, ink_on, state_colours
from ltabayes.results.tables.common import NARROW, Fit, described, needs_lasting, state_label
from ltabayes.results.tables.margins import transitions
from ltabayes.results.tables.rates import Time
from ltabayes.results.tables.scenarios import At
from ltabayes.results.tables.sharing import shown
from ltabayes.spec.arguments import check_probability
from ltabayes.spec.model import LTA

SHADES = LinearSegmentedColormap.from_list("probability", ["#FFFFFF", "#9DB4CE", "#1F3552"])
MOST_ANNOTATED = 16
MOST_ARROWS = 24
NODE = 0.36
"""The radius of a state in the diagram, in inches."""


def plot_transitions(
    fit: Fit, at: At = None, *, time: Time = None, prob: float | None = 0.95, ax: Where = None
) -> Figure:
    """The transition matrix as an annotated heatmap, with a panel for each matrix of the model.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    at, time : optional
        As in `transitions`. By default the matrix is averaged over the sample.
    prob : float or None
        What the intervals hold. None leaves them out, as many states in a narrow figure need.
    ax : Axes, or one for each panel, optional
    """
    table = transitions(fit, at, time=time, prob=0.95 if prob is None else prob)
    title = "Transition probabilities"
    if table.empty:
        return drawing.nothing_to_draw(ax, title, table)
    model = described(fit)
    parts, notes = _matrices(table, model)
    possible = getattr(model.blocks.chain[1], "reachable", model.allowed)  # over any time
    names = [state_label(state) for state in model.coords["state"]]
    cell = min(max(0.85, 2.2 / model.states), 14 / model.states)
    rows = [folded(name, 20, 3) for name in names]
    size = cell * model.states + drawing.inches(rows) + 0.6, 0.75 * cell * model.states + 1.0
    page = drawing.canvas(ax, len(parts), size)
    for panel, part in zip(page.axes, parts.values(), strict=True):
        _heatmap(panel, part, possible, has_intervals=prob is not None)
        origins, destinations = _shape(part)
        panel.set_xticks(
            range(destinations), [folded(name, 11, 3) for name in names[:destinations]]
        )
        panel.set_yticks(range(origins), rows[:origins])
        panel.tick_params("x", labelrotation=90 * (model.states > MOST_ANNOTATED))
    notes += [f"{table.attrs['intervals']}."] * (prob is not None)
    notes += ["Hatched moves are forbidden."] * (not possible.all())
    return page.finish(title, table.attrs, notes, parts)


def _matrices(table: pd.DataFrame, model: LTA) -> tuple[dict[Any, pd.DataFrame], list[str]]:
    """A panel's worth of `transitions` for each group, move and value listed in `at`.

    The notes say whose matrix it is, if it is not everybody's.
    """
    own = next(iter(model.blocks.chain[1].variables.values()))
    whose = [table.attrs["description"]] if model.remarks(own.name) or not model.panel.waves else []
    outer = list(table.index.names[:-2])
    for name in set(outer) - {*own.dims, "time"}:
        table = table.rename({v: f"{name} = {v}" for v in table.index.unique(name)}, level=name)
    parts, notes = drawing.facets(table, *outer)
    return parts, whose + notes


def _shape(matrix: pd.DataFrame) -> tuple[int, int]:
    origins = len(drawing.labels_along(matrix, "from_state"))
    return origins, len(matrix) // origins


def _heatmap(ax: Axes, table: pd.DataFrame, allowed: np.ndarray, has_intervals: bool) -> None:
    states, (origins, destinations) = len(allowed), _shape(table)
    cells = table[["mean", "lower", "upper"]].to_numpy().reshape(origins, destinations, 3)
    widths = cells[..., 2] - cells[..., 1]
    form = ".3f" if ((widths > 0) & (widths < NARROW)).any() else ".2f"
    edges = (np.arange(count + 1) - 0.5 for count in (destinations, origins))
    ax.pcolormesh(*edges, cells[..., 0], cmap=SHADES, vmin=0, vmax=1, ec="#DDDDDD", lw=0.5)
    for origin, destination in np.ndindex(origins, destinations):
        mean, lower, upper = cells[origin, destination]
        if not allowed[origin, destination]:
            corner = (destination - 0.5, origin - 0.5)
            ax.add_patch(Rectangle(corner, 1, 1, hatch="///", fc="white", ec="#CCCCCC", lw=0))
        elif states <= MOST_ANNOTATED:
            style: dict[str, Any] = {"color": ink_on(SHADES(mean)), "in_layout": False}
            style |= {"ha": "center", "va": "center", "textcoords": "offset points"}
            place = (destination, origin)
            ax.annotate(format(mean, form), place, (0, 4 * has_intervals), fontsize=11, **style)
            if has_intervals:
                ends = f"[{lower:{form}}, {upper:{form}}]"
                ends = ends.replace("0.", ".") if form == ".3f" else ends  # to be no wider
                ax.annotate(ends, place, (0, -8), fontsize=7, **style)
    thickness = 0.012 * states + 0.03
    for state, colour in enumerate(state_colours(states)[:origins]):
        ax.add_patch(Rectangle((-0.5, state - 0.48), -thickness, 0.96, fc=colour, lw=0))
    for state, colour in enumerate(state_colours(states)[:destinations]):
        corner = state - 0.48, origins - 0.5
        ax.add_patch(Rectangle(corner, 0.96, thickness / 0.75, fc=colour, lw=0))
    ax.set_xlim(-0.5 - thickness, destinations - 0.5)
    ax.set_ylim(origins - 0.5 + thickness / 0.75, -0.5)
    ax.set(xlabel="To", ylabel="From")
    drawing.plain_frame(ax)


def plot_diagram(
    fit: Fit, at: At = None, *, time: Time = None, least: float | None = None, ax: Where = None
) -> Figure:
    """States as circles and moves as arrows, with a panel for each group and move.

    Parameters
    ----------
    fit : DataTree or MaximumLikelihood
    at, time : optional
        As in `transitions`.
    least : float, optional
        Moves less likely than this get no arrow. By default it is 0.05; less if every move is rare,
        and more if a panel would have over 24 arrows.
    ax : Axes, or one for each panel, optional
    """
    if least not in (None, 0):
        check_probability("least", least)
    model = described(fit)
    needs_lasting(model, "a diagram of who stays. Use plot_flows or plot_transitions")
    table, title = transitions(fit, at, time=time), "Who stays and who moves"
    if table.empty:
        return drawing.nothing_to_draw(ax, title, table)
    parts, notes = _matrices(table, model)
    names = [folded(state_label(s), 16, 3) for s in drawing.labels_along(table, "from_state")]
    least = _threshold(table, len(names)) if least is None else least
    angles = -np.pi * (0.5 + (1 + 2 * np.arange(len(names))) / len(names))  # clockwise
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    centres = outward * min(0.7 + 0.23 * len(names), 6) * (len(names) > 1)
    lines = max(name.count("\n") for name in names) + 1
    reach = np.array([NODE + 0.2 + drawing.inches(names), NODE + 0.1 + 0.17 * lines])
    low, high = centres.min(axis=0) - reach, centres.max(axis=0) + reach
    page = drawing.canvas(ax, len(parts), (high[0] - low[0], high[1] - low[1] + 0.3))
    for panel, part in zip(page.axes, parts.values(), strict=True):
        panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
        panel.set_axis_off()
        # Text shrinks with the circles where the user's axes are small.
        room = np.array(panel.bbox.size) / page.figure.dpi
        zoom = 1.0 if page.is_ours else min(*room / (high - low), 1)
        _diagram(panel, part["mean"].to_numpy().reshape(len(names), -1), centres, least, zoom)
        for name, centre, direction in zip(names, centres, outward.round(6), strict=True):
            side = 1 + int(np.sign(direction[0])) * (abs(direction[0]) > 0.3)
            level = 1 + int(np.sign(direction[1])) * (abs(direction[1]) > 0.8)
            ha, va = ("right", "center", "left")[side], ("top", "center", "bottom")[level]
            x, y = centre + (NODE + 0.08) * direction
            panel.text(x, y, name, fontsize=9 * zoom, ha=ha, va=va)
    notes += ["Estimated probabilities from one wave to the next."] * bool(model.panel.waves)
    notes += [f"Moves under {100 * least:g}% are not drawn."] * (least > 0)
    return page.finish(title, table.attrs, notes, parts)


def _threshold(table: pd.DataFrame, states: int) -> float:
    means = shown(table)["mean"].to_numpy()
    moves = means.reshape(-1, states, states)[:, ~np.eye(states, dtype=bool)]
    surplus = np.sort(moves)[:, :-MOST_ARROWS]
    usual = 0.05 if moves.max(initial=0) >= 0.1 else 0.01 if moves.max(initial=0) >= 0.02 else 0.001
    return max(float(np.ceil(1000 * surplus.max(initial=0))) / 1000, usual)


def _diagram(ax: Axes, tau: np.ndarray, centres: np.ndarray, least: float, zoom: float) -> None:
    colours, circles = state_colours(len(tau)), []
    centred: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False, "zorder": 4}
    for centre, colour, stay in zip(centres, colours, tau.diagonal(), strict=True):
        circles.append(ax.add_patch(Circle(centre, NODE, fc=colour, lw=0, zorder=3)))
        ax.annotate(
            f"{stay:.0%}\nstay", centre, color=ink_on(colour), fontsize=9.5 * zoom, **centred
        )

    bend, taken = 0.14, list(centres)
    moves = np.argwhere((tau >= least) & (tau > 0) & ~np.eye(len(tau), dtype=bool))
    for origin, destination in moves:
        start, end, p = centres[origin], centres[destination], tau[origin, destination]
        arrow = FancyArrowPatch(start, end, patchA=circles[origin], patchB=circles[destination])
        arrow.set(arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}", mutation_scale=14 * zoom)
        ax.add_patch(arrow).set(color=colours[origin], lw=zoom * (0.6 + 7 * p), joinstyle="miter")
        arrow.shrinkB = 2 + 7 * p

        # The label goes on the arc, as near its middle as the other labels allow.
        control = (start + end) / 2 + bend * (end - start)[::-1] * (1, -1)
        along = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.27, 0.2])[:, None]
        spots = (1 - along) ** 2 * start + 2 * along * (1 - along) * control + along**2 * end
        room = np.linalg.norm(spots[:, None] - np.array(taken), axis=-1)
        room[:, : len(centres)] -= NODE - 0.15
        taken.append(spots[np.minimum(room.min(axis=1), 0.3).argmax()])
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": colours[origin], "lw": 0.6}
        text = f"{p:.{int(p < 0.0095)}%}"
        ax.annotate(text, taken[-1], fontsize=8 * zoom, color=drawing.INK, bbox=box, **centred)
