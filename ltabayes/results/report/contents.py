"""What the report and a manuscript's tables both hold, under the small-cell rule."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ltabayes.comparisons.comparison import Comparison
from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.results.report import choices
from ltabayes.results.report.outcomes import Distal, shared_outcomes
from ltabayes.results.report.privacy import SmallCells, small_cells
from ltabayes.results.report.sections import (
    Section,
    answers_section,
    further_sections,
    leading_fit,
    sections,
)
from ltabayes.results.tables.common import Fit, Results, fits_of, warn_unless_converged, warned
from ltabayes.results.tables.rates import Time
from ltabayes.results.tables.sharing import sharing
from ltabayes.spec.arguments import whole_number

type Contrasts = pd.DataFrame | Sequence[pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Contents:
    """`fit`, the one of `fits` that is called `name`, gives the estimates in `parts`."""

    name: str
    fit: Fit
    fits: dict[str, Any]
    comparison: Comparison | None
    rule: SmallCells
    parts: dict[str, Section]
    time: Time


@contextmanager
def contents(
    results: Results,
    fewest: int,
    selection: pd.DataFrame | None = None,
    tests: choices.Tests | None = None,
    contrasts: Contrasts = (),
    distal: Distal = None,
    time: Time = None,
) -> Iterator[Contents]:
    """The tables, in a paper's order. Any that are made within the block obey the rule too."""
    fits, comparison = fits_of(results)
    name, fit = leading_fit(fits)
    rule, warning = small_cells(fit, whole_number("fewest", fewest, 0)), fit.attrs["warning"]
    if comparison and comparison.verdict != "agree":
        # A figure or table that is copied out of the report must still carry the doubt.
        warning = f'{warning} The verdict on the samplers is "{comparison.verdict}".'.strip()
    warn_unless_converged(warning)
    fit = warned(fit, rule.text(warning))

    parts = {"answers": answers_section(rule, fit.attrs["warning"])}
    if selection is not None:
        parts["enumeration"] = choices.rivals_section(choices.shared_selection(selection, rule))
    if tests not in (None, {}):
        parts["tests"] = choices.shared_tests(tests, rule)
    listed = contrasts if isinstance(contrasts, list | tuple) else [contrasts]
    differences = {f"contrast {n}": choices.shared_contrast(t, rule) for n, t in enumerate(listed)}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        outcomes = shared_outcomes(fit, distal, rule)
        with sharing(rule.table):
            parts |= sections(fit, time) | differences | outcomes | further_sections(fit)
            yield Contents(name, fit, fits, comparison, rule, parts, time)
