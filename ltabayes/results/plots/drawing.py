"""What all figures share: the states' colours, panels, labels that stay text, and footnotes."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, chop_cells

from ltabayes.data.errors import InputError
from ltabayes.results.tables.common import part_label, state_label
from ltabayes.results.tables.sharing import shown
from ltabayes.spec.variables import evenly

type Where = Axes | Sequence[Axes] | np.ndarray | None

# Okabe and Ito's palette for colour-blind readers, with grey and wine for black and pale yellow.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#444444", "#882255")
MARKERS = "osD^vPX*"
INK, MUTED, FAINT, ALARM = "#222222", "#666666", "#E8E8E8", "#B2182B"
MOST_PANELS = 12
WIDEST = 12.0
"""Panels wrap to another row rather than take more inches than this."""
LETTER = 0.075
"""The inches that a letter of a label takes, roughly."""
ABOVE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0}
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "right", "va": "top", "rotation_mode": "anchor"}

_offscreen = ContextVar("offscreen", default=False)


@contextmanager
def offscreen() -> Iterator[None]:
    """New figures stay unknown to pyplot, so that no window or notebook shows them."""
    token = _offscreen.set(True)
    try:
        yield
    finally:
        _offscreen.reset(token)


def state_colours(states: int) -> list[str]:
    """One colour for each state, the same in every figure."""
    if states <= len(PALETTE):
        return list(PALETTE[:states])
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 1, states))]


def brightness(colour: Any) -> float:
    """From 0 for black to 1 for white."""
    return float(np.dot(to_rgb(colour), (0.299, 0.587, 0.114)))


def ink_on(colour: Any) -> str:
    """Black or white, whichever can be read on `colour`."""
    return INK if brightness(colour) > 0.55 else "white"


def folded(text: object, width: int, lines: int = 2) -> str:
    """A label on a few lines. One that is longer loses its middle: labels differ at their ends."""
    parts = textwrap.wrap(" ".join(str(text).split()), width) or [""]
    if any(cell_len(part) > width for part in parts):  # East Asian letters are twice as wide
        parts = chop_cells(" ".join(str(text).split()), width)
    if len(parts) > lines:
        tail = chop_cells(str(text)[::-1], width - 1)[0][::-1]
        parts = [*parts[: lines - 1], f"…{tail.partition(' ')[2] or tail}"]
    return "\n".join(parts)


def inches(labels: Iterable[str]) -> float:
    """About how wide the widest of some labels is."""
    return LETTER * max((cell_len(line) for text in labels for line in text.split("\n")), default=0)


def state_names(states: Iterable[object]) -> list[str]:
    """The states' labels in a key."""
    return [folded(state_label(state), 22) for state in states]


def key_width(labels: Iterable[str]) -> float:
    """The inches that a key beside the panels takes."""
    return inches(labels) + 0.7


def labels_along(table: pd.DataFrame, level: str) -> list[Any]:
    """The labels along one level of a table's index, in the table's order."""
    return table.index.unique(level).tolist()


def facets(table: pd.DataFrame, *dims: str) -> tuple[dict[Any, pd.DataFrame], list[str]]:
    """A table's parts along those of `dims` that it has, and a note if some are left out.

    A part that is wholly withheld gets no panel.
    """
    present = [dim for dim in dims if dim in table.index.names]
    if not present:
        return {(): table}, []
    parts = list(table.groupby([table.index.get_level_values(d) for d in present], sort=False))
    parts = [(key, part) for key, part in parts if not shown(part).empty]
    drawn = evenly(min(len(parts), MOST_PANELS), len(parts))
    note = f"Showing {len(drawn)} of {len(parts):,} panels."
    keyed = {tuple(zip(present, parts[at][0], strict=True)): parts[at][1] for at in drawn}
    return keyed, [note] * (len(drawn) < len(parts))


def filled(table: pd.DataFrame, **labels: Sequence[Any]) -> np.ndarray:
    """Estimates and their intervals' ends as (*labels, 3), with NaN where a row is absent."""
    rows = table.reset_index().set_index(list(labels))[["mean", "lower", "upper"]]
    whole = pd.MultiIndex.from_product(list(labels.values()))
    rows = rows.reindex(whole if len(labels) > 1 else whole.get_level_values(0))
    return rows.replace([-np.inf, np.inf], np.nan).to_numpy().reshape(*whole.levshape, 3)


def wave_ticks(axis: Axis, waves: Sequence[Any], room: float = 5.0) -> None:
    """Label as many waves as fit into `room` inches."""
    labels = [folded(wave, 14) for wave in waves]
    fitting = max(int(room / (inches(labels) + 0.2)), 2)
    places = np.arange(len(waves))
    if len(waves) > fitting:
        step = np.diff(MaxNLocator(fitting - 1, integer=True).tick_values(0, len(waves) - 1))[0]
        places = places[:: int(step)]
    axis.set_ticks(places, [labels[place] for place in places])


def plain_frame(ax: Axes, *sides: str) -> None:
    """Keep only the named sides of the frame, and their ticks."""
    for side, spine in ax.spines.items():
        spine.set(visible=side in sides, color=MUTED)
    ax.tick_params(left="left" in sides, bottom="bottom" in sides, color=MUTED, labelsize=9)
    ax.grid(False)
    ax.set_axisbelow(True)


def key(owner: Any, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> Legend:
    """A legend of a figure or axes, whose labels stay text."""
    options = {"frameon": False, "fontsize": 9, "alignment": "left"} | options
    legend = owner.legend(handles, [" "] * len(labels), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # Matplotlib would hide a label that starts with an underscore
        _keep_as_text(text)
    return legend


@dataclass(frozen=True)
class Canvas:
    """Axes to draw on. Of a figure that is the user's, only those axes are touched."""

    figure: Figure
    axes: list[Axes]
    is_ours: bool

    def legend(self, handles: Sequence[Any], labels: Sequence[str]) -> None:
        """A key beside the panels."""
        if self.is_ours and len(self.axes) > 1:
            key(self.figure, handles, labels, loc="outside right center")
        else:
            key(self.axes[-1], handles, labels, loc="center left", bbox_to_anchor=(1.01, 0.5))

    def finish(
        self,
        title: str,
        attrs: dict[Any, Any],
        notes: Iterable[str] = (),
        parts: Iterable[Any] = (),
    ) -> Figure:
        """Add titles, footnotes and the notes and warning in the `attrs` of what was drawn."""
        first = min(self.axes, key=lambda ax: (round(ax.bbox.y0), ax.bbox.x0))  # bottom left
        notes, warning = [*notes, *attrs.get("notes", ())], attrs.get("warning", "")
        for ax, key in zip(self.axes, parts, strict=False):
            ax.set_title(folded(", ".join(part_label(*pair) for pair in key), 36), fontsize=10)
        if self.is_ours:
            self.figure.suptitle(title, fontsize=12, fontweight="bold", x=0.01, ha="left")
        elif len(self.axes) == 1 and not first.get_title():
            first.set_title(title, fontsize=11)

        width = self.figure.get_figwidth() if self.is_ours else first.bbox.width / self.figure.dpi
        lines = [
            textwrap.fill(text, max(int(width / 0.062), 30))
            for text in (" ".join(notes), warning and f"Warning: {warning}")
            if text
        ]
        footnote = "\n".join(lines)
        style: dict[str, Any] = {"fontsize": 8, "color": ALARM if warning else MUTED, "ha": "left"}
        if self.is_ours and lines:
            self.figure.supxlabel(footnote, x=0.01, **style)
            self.figure.set_figheight(self.figure.get_figheight() + 0.14 * footnote.count("\n"))
        elif lines:
            below = (first.transAxes, first.xaxis.label if first.axison else first.transAxes)
            style |= {"xytext": (0, -6), "textcoords": "offset points", "va": "top"}
            first.annotate(footnote, (0, 0), xycoords=below, **style)

        for owner in [self.figure] if self.is_ours else self.axes:
            for text in owner.findobj(Text):
                _keep_as_text(text)
        return self.figure


def canvas(
    ax: Where, panels: int, size: tuple[float, float], margin: float = 0.0, columns: int = 4
) -> Canvas:
    """Panels of `size` inches each, and a `margin` for a key, unless the user brings axes.

    One axes is divided if there are several panels.
    """
    rows = math.ceil(panels / max(min(columns, int((WIDEST - margin) / size[0])), 1))
    columns = math.ceil(panels / rows)
    if ax is None:
        options: dict[str, Any] = {"layout": ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.1)}
        options["figsize"] = (max(columns * (size[0] + 0.1) + margin, 4.2), rows * size[1] + 0.75)
        if _offscreen.get():
            figure = Figure(**options)
        else:
            from matplotlib import pyplot

            figure = pyplot.figure(**options)
        return Canvas(
            figure, [figure.add_subplot(rows, columns, n + 1) for n in range(panels)], True
        )

    axes = list(np.ravel(np.array(ax, dtype=object)))
    if len(axes) not in (1, panels) or not all(isinstance(one, Axes) for one in axes):
        several = f", or a list of {panels}" * (panels > 1)
        raise InputError(f"For this figure, ax must be one Matplotlib Axes{several}.")
    if len(axes) < panels:
        host = axes[0]
        host.set_axis_off()
        room = host.bbox.width / size[0], host.bbox.height / size[1]
        columns = max(
            range(1, panels + 1), key=lambda n: min(room[0] / n, room[1] / -(-panels // n))
        )
        rows = math.ceil(panels / columns)
        across, down = 1 / (columns - 0.3), 1 / (rows - 0.35)
        axes = [
            host.inset_axes((column * across, 1 - (row + 0.65) * down, 0.7 * across, 0.65 * down))
            for row, column in (divmod(n, columns) for n in range(panels))
        ]
    return Canvas(axes[0].get_figure(root=True), axes, False)


def nothing_to_draw(ax: Where, title: str, table: pd.DataFrame) -> Figure:
    """A figure that gives the reason why its table is empty."""
    page = canvas(ax, 1, (4.5, 1.0))
    page.axes[0].set_axis_off()
    reason = textwrap.fill(" ".join(table.attrs["notes"]), 55)
    page.axes[0].text(0.5, 0.5, reason, ha="center", va="center", color=MUTED)
    return page.finish(title, table.attrs | {"notes": ()})


def state_style(position: int, states: int) -> dict[str, Any]:
    """A state's colour, and a marker that still tells it apart in grey print."""
    return {"color": state_colours(states)[position], "marker": MARKERS[position % len(MARKERS)]}


def swatch(colour: str) -> Line2D:
    """A square for a key."""
    return Line2D([], [], color=colour, marker="s", markersize=9, linestyle="")


def _keep_as_text(text: Text) -> None:
    """Stop `$` from starting a formula, and add fonts for the letters that the usual one lacks."""
    text.set_usetex(False)
    if "\\mathdefault" not in text.get_text():  # an axis' own numbers may be formulas
        text.set_parse_math(False)
    if not text.get_text().isascii():
        usual = font_manager.findfont(text.get_fontproperties())
        others = [_family_with(c) for c in text.get_text() if c != "\n" and not _has(usual, c)]
        if any(others):
            text.set_fontfamily([*rcParams["font.family"], *dict.fromkeys(filter(None, others))])


def _has(font: str, letter: str) -> bool:
    return bool(font_manager.get_font(font).get_char_index(ord(letter)))


@cache
def _family_with(letter: str) -> str | None:
    """An installed font that has a letter, without serifs if there is one."""
    fonts = [font for font in font_manager.fontManager.ttflist if font.weight == 400]
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        with suppress(OSError, RuntimeError):  # removed since it was listed, or damaged
            # The "Last Resort" fonts have a placeholder for every letter.
            if "lastresort" not in font.name.lower().replace(" ", "") and _has(font.fname, letter):
                return font.name
    return None
