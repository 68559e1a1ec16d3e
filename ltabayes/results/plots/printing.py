"""`save_figure`: a figure as a journal wants it."""

import copy
import io
import os
import warnings
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ltabayes.data.errors import InputError
from ltabayes.results.plots.greyscale import to_greys
from ltabayes.results.plots.narrowing import set_width
from ltabayes.sampling.storage import check_destination, writing

WIDTHS = {"column": 3.3, "page": 6.85}
"""In inches: 84 and 174 mm."""
NARROWEST, WIDEST, TALLEST_PAGE = 2, 30, 12
FORMATS = (".pdf", ".svg", ".png", ".tif", ".tiff")
"""EPS is not among them, as it cannot show one band or ribbon through another."""
DPI = 600


def save_figure(
    figure: Figure,
    path: str | os.PathLike[str],
    *,
    width: float | str | None = None,
    greyscale: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a figure for print, and return the path. The figure itself stays as it is.

    Parameters
    ----------
    figure : Figure
        From any of the `plot_` functions, with any changes of your own.
    path : a file name
        ``.pdf`` and ``.svg`` are vector files, and ``.png`` and ``.tif`` have 600 dots an inch.
    width : "column", "page" or inches, optional
        A column is 84 mm and a page 174 mm. The figure is laid out afresh, with no text under 6
        points. A warning says if its labels do not fit, or if it is taller than any page.
    greyscale : bool
        Each state gets a grey of its own, and its line a dash.
    overwrite : bool

    Examples
    --------
    >>> save_figure(plot_profile_lines(fit), "figure_1.pdf", width="column", greyscale=True)
    """
    path = check_destination(path, overwrite)
    content = printed(figure, path.name, width, greyscale)
    with writing(path, overwrite) as unfinished:
        unfinished.write_bytes(content)
    return path


def printed(figure: Figure, name: str, width: float | str | None, greyscale: bool) -> bytes:
    """The content of the file `name` that `save_figure` writes."""
    if (suffix := Path(name).suffix.lower()) not in FORMATS:
        raise InputError(f"A figure's name must end in one of {', '.join(FORMATS)}, not {name!r}.")
    own, has_room = for_print(figure, width, greyscale)
    warn = partial(warnings.warn, skip_file_prefixes=(str(Path(__file__).parents[2]),))
    if not has_room:
        warn(f"Some labels of {name} do not fit at this width. Make it wider, or shorten them.")
    if width is not None and (height := own.get_figheight()) > TALLEST_PAGE:
        warn(f"{name} is {height:.0f} inches tall, which no page holds. Make it wider.")
    content = io.BytesIO()
    options: Any = {"pil_kwargs": {"compression": "tiff_lzw"}} if ".tif" in suffix else {}
    # Publishers refuse the Type 3 fonts that Matplotlib would embed.
    with matplotlib.rc_context({"pdf.fonttype": 42, "savefig.bbox": None}):
        own.savefig(content, format=suffix[1:], dpi=DPI, facecolor="white", **options)
    return content.getvalue()


def for_print(figure: Figure, width: float | str | None, greyscale: bool) -> tuple[Figure, bool]:
    """A copy of the figure as it is to be printed, and whether its labels have room."""
    if not isinstance(figure, Figure):
        raise InputError(f"save_figure takes a figure, not this {type(figure).__name__}.")
    wanted = None if width is None else inches(width)
    manager, figure.canvas.manager = figure.canvas.manager, None  # or pyplot would show the copy
    try:
        own = copy.deepcopy(figure)
    finally:
        figure.canvas.manager = manager
    FigureCanvasAgg(own)
    if greyscale:
        to_greys(own)
    return own, wanted is None or set_width(own, wanted)


def inches(width: float | str) -> float:
    """A width that may have been given by name."""
    found = WIDTHS.get(width) if isinstance(width, str) else width
    if not isinstance(found, Real) or not NARROWEST <= found <= WIDEST:
        raise InputError(
            f"width must be 'column', 'page' or {NARROWEST} to {WIDEST} inches, not {width!r}."
        )
    return float(found)
