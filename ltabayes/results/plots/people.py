"""A figure of single people."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ltabayes.data.errors import InputError
from ltabayes.results.plots import drawing
from ltabayes.results.plots.drawing import MOST_PANELS, Where, state_colours
from ltabayes.results.tables.common import Fit, described
from ltabayes.results.tables.people import classify


def plot_person(fit: Fit, *ids: Any, ax: Where = None) -> Figure:
    """Some people's probabilities of the states at each of their waves or visits, as stacked bars.

    It shows single people, so it is not for sharing. `ax` is an Axes, or one for each id.

    Examples
    --------
    >>> plot_person(fit, 100002, 100003)
    """
    panel, states = (model := described(fit)).panel, model.coords["state"]
    known = {str(own): row for row, own in enumerate(panel.ids.tolist())}
    for own in ids or [None]:
        if str(own) not in known:
            raise InputError(f"Name people by their ids, such as {next(iter(known))}, not {own!r}.")
    rows = np.array(list(dict.fromkeys(known[str(own)] for own in ids)))
    notes = [f"Showing the first {MOST_PANELS} of {len(rows):,} people."] * (
        len(rows) > MOST_PANELS
    )
    table = classify(fit, panel.take(rows := rows[:MOST_PANELS]))
    names, colours = drawing.state_names(states), state_colours(len(states))
    page = drawing.canvas(ax, len(rows), (4.5, 2.2), drawing.key_width(names), columns=2)
    for axes, (person, own) in zip(page.axes, table.groupby("id", sort=False), strict=True):
        when, p = own.index.get_level_values(-1), own.iloc[:, : len(states)].to_numpy()
        x, width = np.arange(len(p)) if panel.waves else when, 0.6
        if not panel.waves and len(x) > 1:
            width = max(0.6 * np.diff(x).min(), (x[-1] - x[0]) / 100)
        for share, top, colour in zip(p.T, p.cumsum(axis=1).T, colours, strict=True):
            axes.bar(x, share, width, top - share, color=colour)
        drawing.plain_frame(axes, "bottom")
        if panel.waves:
            drawing.wave_ticks(axes.xaxis, panel.waves, 3.7)
        else:
            axes.tick_params("x", labelrotation=30 * (when.dtype.kind == "M"))
        axes.set(xlabel=str(when.name).capitalize(), ylabel="Probability", ylim=(0, 1))
        axes.set_title(f"Id {person}", fontsize=10)
    page.legend([*map(drawing.swatch, colours)], names)
    return page.finish("States of single people", table.attrs | {"notes": notes})
