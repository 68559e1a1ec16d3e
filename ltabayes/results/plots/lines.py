"""The profile plot of the latent class literature: a line for each state across the items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.data.values import counted
from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import FAINT, MOST_PANELS, Where, folded
from ltabayes.results.plots.profiles import (
    Answer,
    answer_label,
    answers_to_draw,
    drawable,
    states_in,
)
from ltabayes.results.tables.common import (
    AGAINST_ORDER,
    BOUNDARY,
    Fit,
    described,
    part_label,
    state_label,
)
from ltabayes.results.tables.parameters import profiles
from ltabayes.results.tables.trends import prevalence
from ltabayes.spec.describe import states_of

LONGEST = 50
"""The letters of a slanted label."""


@dataclass(frozen=True, eq=False)
class _Lines:
    """One panel. `points` is (state, answer, the estimate and its interval's ends)."""

    title: str
    scale: str
    answers: list[Answer]
    labels: list[str]
    names: list[str]
    points: np.ndarray


def plot_profile_lines(
    fits: Fit | Sequence[Fit] | Mapping[Any, Fit],
    *,
    prob: float | None = None,
    ax: Where = None,
) -> Figure:
    """A line for each state across the items, with the states' shares in the key.

    A binary item shows its second level, and any other each level. Numeric items get a panel of
    their own, in standard deviations if there are several. Measurement that differs gets a panel
    for each wave or group.

    Parameters
    ----------
    fits : a fit, or a list of fits to set side by side, such as one for each number of states
        The keys of a mapping become the titles.
    prob : float, optional
        Add intervals that hold this much.
    ax : Axes, or one for each panel, optional

    Examples
    --------
    >>> plot_profile_lines([maximum_likelihood(LTA(panel, k)) for k in (2, 3, 4)])
    """
    panels, notes, doubts = [], [], []
    for title, fit in _titled(fits):
        table = profiles(fit, prob=0.95 if prob is None else prob)
        own, remarks = _panels(title, fit, table)
        panels += own
        notes += remarks + [f"{table.attrs['intervals']}."] * (prob is not None)
        unneeded = (BOUNDARY, AGAINST_ORDER) if prob is None else ()  # they are about intervals
        notes += [f"{title}: " * bool(title) + n for n in table.attrs["notes"] if n not in unneeded]
        doubts += [f"{title}: " * bool(title) + w for w in [table.attrs["warning"]] if w]
    if len(panels) > MOST_PANELS:
        notes.append(f"Showing the first {MOST_PANELS} of {len(panels):,} panels.")
    panels = sorted(panels[:MOST_PANELS], key=lambda panel: panel.answers[0][1] is None)

    most = max(len(panel.answers) for panel in panels)
    width = float(np.clip(0.35 * most + 1.5, 5.6 if len(panels) == 1 else 3.8, 11))
    ticks = [_ticks(panel.labels, width - 0.7) for panel in panels]
    below = max(0.75 * drawing.inches(own) if slant else 0.5 for own, slant in ticks)
    key = max(drawing.inches(panel.names) for panel in panels) + 0.6
    across = max(int((width - 0.5) / key), 1)
    above = 0.2 * -(-max(len(panel.names) for panel in panels) // across)
    page = drawing.canvas(ax, len(panels), (width, 2.6 + below + above), columns=3)
    for axes, panel, (labels, slant) in zip(page.axes, panels, ticks, strict=True):
        lines = _draw(axes, panel, has_bars=prob is not None)
        axes.set_xticks(range(len(labels)), labels, **drawing.SLANTED if slant else {})
        legend = drawing.key(
            axes, lines, panel.names, ncols=across, columnspacing=1, **drawing.ABOVE
        )
        legend.set_title(panel.title, FontProperties(size=10, weight="bold"))
        if panel.answers[0][1] is None:
            _span(axes, [other.points for other in panels if other.scale == panel.scale])
    attrs = {"warning": " ".join(doubts)}
    return page.finish("Profiles of the states", attrs, dict.fromkeys(notes))


def _titled(fits: Any) -> list[tuple[str, Fit]]:
    if isinstance(fits, list | tuple):
        titled = [(states_of(described(fit)), fit) for fit in fits]
    elif isinstance(fits, Mapping) and not isinstance(fits, xr.DataTree):
        titled = [(counted(k, "state") if isinstance(k, int) else str(k), fits[k]) for k in fits]
    else:
        titled = [("", fits)]
    if not titled:
        raise InputError("plot_profile_lines needs at least one fit.")
    return titled


def _panels(title: str, fit: Fit, table: pd.DataFrame) -> tuple[list[_Lines], list[str]]:
    """A fit's panels, and notes on them."""
    panel = described(fit).panel
    parts, notes = drawing.facets(table, "wave", "group")
    answers, cut = answers_to_draw(panel, table)
    first = None if panel.waves else 0
    shares = prevalence(fit, time=first, by_group="group" in table.index.names)["mean"]
    notes += ["Shares of people are at the first visit."] * (not panel.waves)
    if len(panel.waves) > 1 and "wave" not in table.index.names:
        notes.append(f"Shares of people are at waves {panel.waves[0]} and {panel.waves[-1]}.")
    levelled = [answer for answer in answers if answer[1] is not None]
    numeric = answers[len(levelled) :]
    scale, hidden = "Probability", len({level for _, level in levelled}) == 1
    if hidden:  # the one level goes on the axis
        scale += (
            f" of \N{LEFT DOUBLE QUOTATION MARK}{levelled[0][1]}\N{RIGHT DOUBLE QUOTATION MARK}"
        )
    kinds = {scale: levelled, "Mean" if len(numeric) == 1 else "Standardised mean": numeric}

    found = []
    for key, part in parts.items():
        own = shares.xs(key[0][1], level=key[0][0]) if key else shares
        names = [
            _name(s, own[own.index.get_level_values("state") == s].to_numpy())
            for s in states_in(part)
        ]
        heading = ", ".join(filter(None, [title, *(part_label(*pair) for pair in key)]))
        for scale, chosen in kinds.items():
            if not chosen:
                continue
            points = np.stack([drawable(part, *answer) for answer in chosen], axis=1)
            if chosen is numeric and len(numeric) > 1:
                points = _standardised(points, panel.uncoded(), [item for item, _ in numeric])
            labels = [answer_label(panel, i, None if hidden else level) for i, level in chosen]
            found.append(_Lines(folded(heading, 36), scale, chosen, labels, names, points))
    return found, notes + cut


def _name(state: object, shares: np.ndarray) -> str:
    """A state with its share, or its shares at the first and the last wave."""
    ends = shares[[0, -1]][: len(shares)]
    sizes = " \N{RIGHTWARDS ARROW} ".join(f"{share:.0%}" for share in ends)
    return folded(state_label(state), 26) + ("" if np.isnan(ends).any() else f" ({sizes})")


def _standardised(points: np.ndarray, panel: Panel, items: list[str]) -> np.ndarray:
    """In standard deviations from the mean of all answers to each item."""
    numbers = np.ma.masked_invalid(panel.numbers[..., list(map(panel.numeric.index, items))])
    numbers, people = numbers.reshape(-1, len(items)), panel.represented.repeat(panel.lengths)
    mean = np.asarray(np.ma.average(numbers, 0, people))
    sd = np.asarray(np.ma.average((numbers - mean) ** 2, 0, people)) ** 0.5
    return (points - mean[:, None]) / np.where(sd > 0, sd, 1)[:, None]


def _ticks(labels: list[str], room: float) -> tuple[list[str], bool]:
    """Labels for `room` inches, and whether they must be slanted to keep their words whole."""
    letters = max(int(room / len(labels) / drawing.LETTER) - 1, 1)
    level = [folded(label, max(letters, 4), 4) for label in labels]
    if all(own.split() == label.split() for own, label in zip(level, labels, strict=True)):
        return level, drawing.inches(level) > room / len(labels)
    return [folded(label, LONGEST, 1) for label in labels], True


def _span(ax: Axes, points: list[np.ndarray]) -> None:
    """Give panels of one kind the same vertical scale."""
    values = np.concatenate(points, axis=None)
    ax.update_datalim(np.column_stack([np.zeros(len(values)), values]), updatex=False)
    ax.autoscale(axis="y")


def _draw(ax: Axes, panel: _Lines, has_bars: bool) -> list[Any]:
    items, states = [item for item, _ in panel.answers], len(panel.names)
    # A line breaks around an item that has several levels.
    breaks = [
        at + 1
        for at, (one, other) in enumerate(pairwise(items))
        if one != other and items.count(one) + items.count(other) > 2
    ]
    lines = []
    for state, (mean, lower, upper) in enumerate(panel.points.transpose(0, 2, 1)):
        style = drawing.state_style(state, states)
        places = np.arange(len(items)) + 0.3 * ((state + 0.5) / states - 0.5) * has_bars
        if has_bars:
            ax.vlines(places, lower, upper, color=style["color"], lw=1)
        x, y = (np.insert(own, breaks, np.nan) for own in (places, mean))
        lines += ax.plot(x, y, **style, lw=1.6, markersize=5)
    drawing.plain_frame(ax, "bottom")
    ax.set(xlim=(-0.4, len(items) - 0.6), ylabel=folded(panel.scale, 30))
    if panel.answers[0][1] is not None:
        ax.set(ylim=(-0.04, 1.04), yticks=np.linspace(0, 1, 6))
    ax.grid(axis="y", color=FAINT)
    return lines
