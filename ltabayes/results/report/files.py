"""Tables and figures as files, written together or not at all."""

import io
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ltabayes.results.report.lock import claimed
from ltabayes.sampling.storage import writing
from ltabayes.spec.blocks.base import Mixture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"
FIGURES = (
    *("lines", "profiles", "transitions", "diagram", "prevalence", "flows", "effects", "checks"),
    *("enumeration", "measurement", "rates", "survival"),
)
TABLES = (
    *("profiles", "initial_states", "transitions", "prevalence", "flows", "effects", "durations"),
    *("paths", "entropy", "classification", "checks", "parameters", "comparison"),
    *("answers", "enumeration", "tests", "contrasts", "outcomes", "outcome_differences"),
    *("measurement", "rates", "survival", "hazard_ratios"),
    *(mixture.table[0] for mixture in Mixture.__subclasses__()),
)
TABLE_FORMATS, FIGURE_FORMATS = ("docx", "tex"), ("pdf", "svg")
DPI = 200


def print_files(prefix: str, figures: Iterable[str]) -> tuple[str, ...]:
    """The names of the files for print. With their prefix, none is likely to be a user's own."""
    pairs = [*product([f"{prefix}-tables"], TABLE_FORMATS), *product(figures, FIGURE_FORMATS)]
    return tuple(map(".".join, pairs))


REPORT_FILES = (
    PAGE,
    *(f"{name}.png" for name in FIGURES),
    *(f"{name}.csv" for name in TABLES),
    *print_files("report", [f"report-{name}" for name in FIGURES]),
)
"""Every file that a report may put in a folder."""
SELECTION_FILES = ("selection.csv", "selection.png", *print_files("selection", ["selection"]))
MODELS_FILES = (
    *("models.csv", "models.png", "models-tests.csv", "models-lines.png"),
    *print_files("models", ["models", "models-lines"]),
)


def as_csv(table: pd.DataFrame) -> bytes:
    """A table for a spreadsheet, with its fit's warning in a column of its own if there is one."""
    flat = table.reset_index()
    if table.attrs.get("warning"):
        flat["warning"] = table.attrs["warning"]
    for name in flat.select_dtypes(exclude=["number", "bool"]):
        flat[name] = flat[name].map({cell: _as_text(cell) for cell in flat[name].unique()})
    flat = flat.rename(columns=_as_text)
    return flat.to_csv(index=False).encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a label as a formula."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@](?!\d+(\.\d+)?$)|\s*[=@]", cell)
    return f"'{cell}" if is_formula else cell


def as_png(figure: "Figure") -> bytes:
    """A figure, sharp enough to print."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DPI, facecolor="white", transparent=False)
    return image.getvalue()


def write_folder(
    folder: Path, files: Mapping[str, bytes], names: Collection[str], overwrite: bool
) -> None:
    """Write `files`, and remove the rest of `names`, which would be left from an earlier result."""
    with claimed(folder, names, overwrite):
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(writing(folder / name, overwrite)).write_bytes(content)
        for name in set(names) - set(files):
            (folder / name).unlink(missing_ok=True)
