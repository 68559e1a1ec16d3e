"""Lay a figure out afresh for a journal's width. Merely shrunk, its text would be too small."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Annotation, Text

from ltabayes.results.plots import drawing

SMALLEST_TEXT = 6.0
"""In points."""
ZOOM = 0.8
"""Text and lines shrink by this much at any width, so that a paper's figures match."""
TALLEST, LEAST_HEIGHT = 8.0, 0.7
"""To stay within a page's inches, stacked panels may keep only this much of their height."""
DPI = 300
"""Text is measured at this resolution. At a screen's, hinting would distort its width."""
LEAST_PANEL = 0.55
"""Panels go on another row rather than keep less of their width than this."""
MOST_LABELS = 0.42
"""The share of a panel's width that the labels of its rows may take."""
GROWTH, MOST_STEPS = 1.15, 6
"""While rows overlap, the figure grows taller by this factor, so many times at most."""
SPARE_ROWS = 2
"""A panel that lists rows takes the height of so many more."""
GAP = 0.06
"""Inches."""


def set_width(figure: Figure, width: float) -> bool:
    """Make a figure `width` inches wide, and tell whether all its labels then have room.

    Panels are stacked, a key beside them goes underneath, and text wraps.
    """
    figure.set_dpi(DPI)
    figure.draw_without_rendering()
    axes = [ax for ax in figure.axes if ax.get_visible()]
    beside = [key for key in figure.findobj(Legend) if _is_beside(key, axes)]
    footnote = next((t for t in figure.texts if t.get_text() == figure.get_supxlabel()), None)
    old_width = figure.get_figwidth() - max((_size(key)[0] for key in beside), default=0)
    height = figure.get_figheight() - (_size(footnote)[1] if footnote else 0)
    columns, wider, taller = _stack(figure, axes, width / old_width)
    keeps_shape = all(ax.get_aspect() != "auto" for ax in axes)
    height *= taller * (wider if keeps_shape else ZOOM)
    height = float(np.clip(TALLEST, LEAST_HEIGHT * height, height))

    _zoom(figure)
    figure.set_size_inches(width, height)
    for text in figure.texts:
        if not text.get_rotation():
            _wrap(text, width - 2 * GAP)
    for ax in axes:
        _fit_panel(ax, width / columns, beside)
    below: list[Any] = [footnote] if footnote else []
    below += [_rebuilt(key, figure, width - GAP, loc="lower left") for key in beside]

    figure.legends = [key for key in figure.legends if key.get_visible()]

    for _ in range(MOST_STEPS):
        _lay_out(figure, height, below)
        if slanting := [ax for ax in axes if _is_crowded(_labels(ax, "x"))]:
            height += max(map(_slant, slanting)) * math.ceil(len(axes) / columns)
        elif any(_overlap(_labels(ax, "y")) or _is_squeezed(ax) for ax in axes):
            height *= GROWTH
        else:
            drawn = figure.get_tightbbox()
            is_inside = drawn.x0 > -GAP and drawn.x1 < width + GAP
            return is_inside and not any(_overlap(ax.texts) for ax in axes)
    return False


def _size(artist: Any) -> np.ndarray:
    """Width and height in inches."""
    return np.array(artist.get_window_extent().size) / DPI


def _is_beside(key: Legend, axes: list[Axes]) -> bool:
    return bool(axes) and key.get_window_extent().x0 >= max(ax.bbox.x1 for ax in axes)


def _stack(figure: Figure, axes: list[Axes], ratio: float) -> tuple[int, float, float]:
    """Put a plain grid of panels into fewer columns, if the width shrinks by `ratio`.

    Returns the columns, and the factors by which a panel's width and the number of rows change.
    """
    cells = [cell for ax in axes if (cell := ax.get_subplotspec())]
    rows, columns = cells[0].get_geometry()[:2] if cells else (1, 1)
    fewer = max(int(ratio * columns / LEAST_PANEL), 1)
    is_plain = len(cells) == len(axes) and all(
        cell.get_gridspec() is cells[0].get_gridspec()
        and cell.num1 == cell.num2
        and np.ptp(np.array(cell.get_gridspec().get_width_ratios())) == 0
        for cell in cells
    )
    if fewer >= columns or not is_plain:
        return columns, ratio, 1.0
    more = math.ceil(len(axes) / fewer)
    fewer = math.ceil(len(axes) / more)
    heights = np.ones(more)
    if fewer == 1 and all(ax.yaxis_inverted() and ax.get_aspect() == "auto" for ax in axes):
        heights = np.array([len(ax.get_yticks()) + SPARE_ROWS for ax in axes])  # lists of rows
    grid = figure.add_gridspec(more, fewer, height_ratios=heights)
    for ax in set(figure.axes) - set(axes):
        figure.delaxes(ax)
    for position, ax in enumerate(axes):
        ax.set_subplotspec(grid[position])
        if len(ax.get_shared_y_axes().get_siblings(ax)) > 1:
            ax.tick_params(labelleft=True)
    return fewer, ratio * columns / fewer, heights.sum() / heights.max() / rows


def _zoom(figure: Figure) -> None:
    for text in set(figure.findobj(Text)):
        text.set_fontsize(max(ZOOM * float(text.get_fontsize()), SMALLEST_TEXT))
        if isinstance(text, Annotation) and text.anncoords == "offset points":
            text.xyann = (ZOOM * text.xyann[0], ZOOM * text.xyann[1])
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        for label in axis.get_ticklabels()[:1]:  # for the ticks that are yet to be made
            axis.set_tick_params(labelsize=label.get_fontsize())
    for line in set(figure.findobj(Line2D)):
        line.set(linewidth=ZOOM * line.get_linewidth(), markersize=ZOOM * line.get_markersize())


def _wrap(text: Text, room: float) -> None:
    """Break a text's lines anew, to fit into `room` inches."""
    if _size(text)[0] <= room:
        return
    words = " ".join(text.get_text().split())
    letters = max(map(len, text.get_text().split("\n")))
    while (over := _size(text)[0] / room) > 1 and letters > 8:
        letters = min(letters - 1, math.ceil(letters / over))
        text.set_text(textwrap.fill(words, max(letters, 8), break_on_hyphens=False))


def _fit_panel(ax: Axes, room: float, beside: list[Legend]) -> None:
    """Wrap a panel's labels, its titles and the key above it."""
    labels = _labels(ax, "y")
    if any(_size(label)[0] > MOST_LABELS * room for label in labels):
        for label in labels:
            _wrap(label, MOST_LABELS * room)
        ax.set_yticks([t.get_position()[1] for t in labels], [t.get_text() for t in labels])
    room -= max((_size(label)[0] for label in labels), default=0) + 0.4
    names = _labels(ax, "x")
    if wide := [t for t in names if " " in t.get_text() and _size(t)[0] > 0.85 * room / len(names)]:
        for text in (text for text in wide if not text.get_rotation()):
            text.set_text(text.get_text().replace(" ", "\n", 1))
        ax.set_xticks([t.get_position()[0] for t in names], [t.get_text() for t in names])
    titles = {ax.get_title("left"), ax.get_title(), ax.get_title("right")} - {""}
    for text in [ax.xaxis.label, *(t for t in ax.get_children() if isinstance(t, Text))]:
        if text is ax.xaxis.label or text.get_text() in titles:
            _wrap(text, room)
    key = ax.get_legend()
    if key and key not in beside and key.get_window_extent().y0 >= ax.bbox.y1 - 1:
        _rebuilt(key, ax, room, **drawing.ABOVE)


def _rebuilt(old: Legend, owner: Any, room: float, **options: Any) -> Legend:
    """A key in place of another, in as many columns as fit into `room` inches."""
    texts, title = old.get_texts(), old.get_title()
    size = float(texts[0].get_fontsize())
    entry = max(_size(text)[0] for text in texts) + 4.3 * size / 72
    rows = math.ceil(len(texts) / max(int(room / entry), 1))
    options |= {"ncols": math.ceil(len(texts) / rows), "fontsize": size, "columnspacing": 1}
    old.set_visible(False)
    new = drawing.key(owner, old.legend_handles, [text.get_text() for text in texts], **options)
    new.set_title(title.get_text(), title.get_fontproperties())
    new.get_title().set_parse_math(False)
    return new


def _lay_out(figure: Figure, height: float, below: list[Any]) -> None:
    """Fit the panels into `height` inches, over a stack of footnote and keys."""
    edges = np.cumsum([0, *(_size(artist)[1] + GAP for artist in below)])
    figure.set_figheight(total := height + edges[-1])
    for artist, edge in zip(below, edges, strict=False):
        artist.set_in_layout(False)
        if isinstance(artist, Legend):
            artist.set_bbox_to_anchor((0, edge / total))
        else:
            artist.set(y=(edge + GAP / 2) / total, va="bottom")
    rect = (0, edges[-1] / total, 1, height / total)
    figure.set_layout_engine("constrained", rect=rect, h_pad=GAP, w_pad=GAP)
    figure.draw_without_rendering()


def _labels(ax: Axes, along: str) -> list[Text]:
    """The tick labels that are drawn."""
    axis, at = (ax.xaxis, 0) if along == "x" else (ax.yaxis, 1)
    low, high = sorted(axis.get_view_interval())
    labels = axis.get_ticklabels() if ax.axison else []
    return [label for label in labels if low <= label.get_position()[at] <= high]


def _overlap(texts: Sequence[Text]) -> bool:
    """Whether any texts run into each other. Their boxes have a point to spare."""
    boxes = [text.get_window_extent().padded(0, -DPI / 72) for text in texts if text.get_text()]
    return any(box.count_overlaps(boxes) > 1 for box in boxes)


def _is_crowded(labels: list[Text]) -> bool:
    """Whether a panel's column labels, level or slanted, run into each other."""
    if len(labels) < 2 or not (angle := labels[0].get_rotation()):
        return _overlap(labels)
    places = [label.get_transform().transform(label.get_position())[0] for label in labels]
    lines = max(label.get_text().count("\n") for label in labels) + 1
    apart = np.abs(np.diff(places)).min() * math.sin(math.radians(angle)) * 72 / DPI
    return bool(apart < lines * float(labels[0].get_fontsize()))


def _slant(ax: Axes) -> float:
    """Slant a panel's column labels, or stand them up. Returns the inches that this adds."""
    labels = _labels(ax, "x")
    before = max(_size(label)[1] for label in labels)
    style = drawing.SLANTED.copy()
    style.update(va="center", rotation=90 if labels[0].get_rotation() else 45)
    if labels[0].get_position()[1] == 1:  # above the panel
        style["ha"] = "left"
    texts = [" ".join(label.get_text().split()) for label in labels]
    ax.set_xticks([t.get_position()[0] for t in labels], texts, **style)
    return max(max(_size(label)[1] for label in labels) - before, 0)


def _is_squeezed(ax: Axes) -> bool:
    """Whether a panel is shorter than the name of its axis."""
    return ax.axison and bool(_size(ax.yaxis.label)[1] > _size(ax)[1])
