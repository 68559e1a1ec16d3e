"""`write_tables`: a paper's tables, as a Word or LaTeX file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ltabayes.data.errors import InputError
from ltabayes.data.limits import FEWEST
from ltabayes.results.plots.printing import inches, printed
from ltabayes.results.report.choices import Tests
from ltabayes.results.report.contents import Contrasts, contents
from ltabayes.results.report.files import FIGURE_FORMATS, TABLE_FORMATS
from ltabayes.results.report.latex import as_tex
from ltabayes.results.report.outcomes import Distal
from ltabayes.results.report.sections import Section
from ltabayes.results.report.sheets import sheets
from ltabayes.results.report.word import as_docx
from ltabayes.results.tables.common import Results
from ltabayes.results.tables.rates import Time
from ltabayes.sampling.storage import check_destination, writing
from ltabayes.spec.arguments import one_of

WRITERS = {"docx": as_docx, "tex": as_tex}


def write_tables(
    results: Results,
    path: str | os.PathLike[str],
    *,
    selection: pd.DataFrame | None = None,
    tests: Tests | None = None,
    contrasts: Contrasts = (),
    distal: Distal = None,
    time: Time = None,
    overwrite: bool = False,
    fewest: int = FEWEST,
) -> Path:
    """Write a paper's tables, rounded, numbered and captioned, and return the path.

    They are the answers given, any enumeration and tests, the profiles, initial states,
    transitions, prevalence, odds ratios, any contrasts and outcomes, entropy, classification,
    durations and paths.

    Parameters
    ----------
    results, selection, tests, contrasts, distal, time, overwrite, fewest
        As in `report`.
    path : a file name that ends in .docx or .tex

    Examples
    --------
    >>> write_tables(fit, "tables.docx", selection=select_states(panel))
    """
    if (suffix := Path(path).suffix.lower()[1:]) not in WRITERS:
        raise InputError(f"The file's name must end in .docx or .tex, and is {Path(path).name!r}.")
    path = check_destination(path, overwrite)
    with contents(results, fewest, selection, tests, contrasts, distal, time) as found:
        content = WRITERS[suffix](sheets(found.parts.values()))
    with writing(path, overwrite) as partial:
        partial.write_bytes(content)
    return path


@dataclass(frozen=True)
class ForPrint:
    """The `formats` in which a folder gets its tables and figures too, and how those look."""

    formats: Sequence[str] = ()
    width: float | str | None = None
    greyscale: bool = False

    def __post_init__(self) -> None:
        for suffix in self.formats:
            one_of("A format", suffix, TABLE_FORMATS + FIGURE_FORMATS)
        if self.width is not None:
            inches(self.width)
        if (self.width or self.greyscale) and set(FIGURE_FORMATS).isdisjoint(self.formats):
            raise InputError(
                "A width and greyscale are for vector figures. Add pdf or svg to formats= "
                "(--formats)."
            )

    def files(
        self, prefix: str, parts: Iterable[Section], figures: Mapping[str, Figure]
    ) -> dict[str, bytes]:
        """The content of those of the `print_files` that are wanted. Figures go by their names."""
        laid_out = sheets(parts) if WRITERS.keys() & self.formats else []
        found = {f"{prefix}-tables.{s}": WRITERS[s](laid_out) for s in self.formats if s in WRITERS}
        for key, suffix in product(figures, set(FIGURE_FORMATS) & set(self.formats)):
            name = f"{key}.{suffix}"
            found[name] = printed(figures[key], name, self.width, self.greyscale)
        return found
