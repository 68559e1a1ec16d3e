"""`report`: one self-contained page about a fit, with nothing on any one person."""

import base64
import os
import warnings
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr

from ltabayes.comparisons.comparison import Comparison
from ltabayes.comparisons.convergence import ConvergenceWarning
from ltabayes.comparisons.inference_data import model_of
from ltabayes.comparisons.storage import check_destination, writing
from ltabayes.comparisons.verdict import compare
from ltabayes.data.panel import MISSING
from ltabayes.data.values import counted
from ltabayes.results.check_plots import CHECKS, plot_checks
from ltabayes.results.checks import predictive_check
from ltabayes.results.drawing import offscreen
from ltabayes.results.files import (
    DPI,
    PAGE,
    REPORT_FILES,
    as_csv,
    as_png,
    check_folder,
    write_folder,
)
from ltabayes.results.matrices import columns_of, further_sections, leading_fit, sections
from ltabayes.results.move_plots import plot_diagram, plot_transitions
from ltabayes.results.parameter_plots import plot_effects, plot_profiles
from ltabayes.results.parameters import summary
from ltabayes.results.sentences import findings, methods
from ltabayes.results.tables import warn_unless_converged
from ltabayes.results.trend_plots import plot_flows, plot_prevalence
from ltabayes.results.trends import flows
from ltabayes.spec.covariates import used_covariates
from ltabayes.spec.describe import blocks, prior_texts
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import MEASUREMENT_VARIABLES

type Results = xr.DataTree | Comparison | Mapping[str, xr.DataTree]

FEW = 10
"""What describes the answers of fewer people than this, wave by wave, is left out."""
MOST_ROWS = 300
PLOTS = {
    "profiles": plot_profiles,
    "transitions": plot_transitions,
    "diagram": plot_diagram,
    "prevalence": plot_prevalence,
    "flows": plot_flows,
    "effects": plot_effects,
}


def report(results: Results, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write a report that is safe to share, and return the path of its page.

    The page has the data in outline, the model and priors, convergence, any verdict, the tables
    and figures, who stays and who moves, and a methods paragraph. It needs no other file.

    Parameters
    ----------
    results : a fit, a Comparison, or a mapping of fits of one model, which are then compared
        The estimates are those of the first fit that converged.
    path : a file name that ends in .html, or a folder
        A folder gets ``report.html``, the figures as PNG and the tables as CSV.
    overwrite : bool
        Replace an earlier report. Those of its files that the new one lacks are removed.

    Examples
    --------
    >>> report({"gibbs": gibbs, "pymc": nuts}, "results")
    """
    path = Path(path).expanduser()
    if path.suffix.lower() in (".html", ".htm"):
        check_destination(path, overwrite)
        page = report_files(results)[PAGE]
        with writing(path, overwrite) as partial:
            partial.write_bytes(page)
        return path
    check_folder(path, REPORT_FILES, overwrite)
    write_folder(path, report_files(results), REPORT_FILES, overwrite)
    return path / PAGE


def report_files(results: Results) -> dict[str, bytes]:
    """The content of each of a report's files."""
    fits, comparison = _fits(results)
    name, fit = leading_fit(fits)
    if comparison and comparison.verdict != "agree":
        # A figure or table that is copied out of the report must still carry the doubt.
        doubt = f'The verdict on the samplers is "{comparison.verdict}".'
        fit = fit.copy()
        fit.attrs = fit.attrs | {"warning": f"{fit.attrs['warning']} {doubt}".strip()}
    warn_unless_converged(fit.attrs["warning"])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), offscreen():
        return _render(name, fit, fits, comparison)


def _fits(results: Results) -> tuple[dict[str, xr.DataTree], Comparison | None]:
    if isinstance(results, Mapping) and not isinstance(results, xr.DataTree):
        results = next(iter(results.values())) if len(results) == 1 else compare(results)
    if isinstance(results, Comparison):
        return results.idata, results
    model_of(results)
    return {results.attrs["engine"]: results}, None


def _render(
    name: str, fit: xr.DataTree, fits: dict[str, xr.DataTree], comparison: Comparison | None
) -> dict[str, bytes]:
    model = model_of(fit)
    parts = sections(fit) | further_sections(fit)
    runs = {run: summary(fit if run == name else fits[run]) for run in fits}
    parameters = {"parameters": runs[name]}
    if comparison:
        flat = comparison.table.set_axis([" ".join(c).strip() for c in comparison.table], axis=1)
        flat.attrs["warning"] = fit.attrs["warning"]
        parameters["comparison"] = flat
    if withheld := _shows_answers(model):
        del parts["profiles"]
        for key, table in parameters.items():
            parameters[key] = table[~table.index.str.startswith(MEASUREMENT_VARIABLES)]

    tables = {key: part.table for key, part in parts.items()} | parameters
    drawn = set(parts)
    if "transitions" in parts:
        tables["flows"] = flows(fit)
        drawn |= {"diagram", "flows"}
    figures = {key: plot(fit) for key, plot in PLOTS.items() if key in drawn}  # type: ignore[operator]
    if (checks := _checks(fit, model)) is not None:
        tables["checks"], figures["checks"] = checks, plot_checks(checks)
    images = {key: as_png(figure) for key, figure in figures.items()}

    page = _template().render(
        model=model,
        name=name,
        warning=fit.attrs["warning"],
        findings=findings(fit),
        answered=_present(model) if model.panel.n_people >= FEW else None,
        covariates=used_covariates(model),
        blocks=blocks(model),
        priors=prior_texts(model),
        comparison=comparison,
        runs={run: _overview(fits[run], table) for run, table in runs.items()},
        parameters=parameters.get("comparison", parameters["parameters"]),
        parts=parts,
        withheld=withheld,
        checks=checks,
        images={key: base64.b64encode(image).decode() for key, image in images.items()},
        widths={key: round(figure.get_figwidth() * DPI / 2) for key, figure in figures.items()},
        methods=methods(fits, comparison.verdict if comparison else None),
    )
    return (
        {PAGE: page.encode()}
        | {f"{key}.png": image for key, image in images.items()}
        | {f"{key}.csv": as_csv(table) for key, table in tables.items()}
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"counted": counted, "columns": columns_of, "number": _number}
    environment.globals |= {"FEW": FEW, "MOST_ROWS": MOST_ROWS, "CHECKS": CHECKS}
    return environment.from_string(files(__package__).joinpath(PAGE).read_text(encoding="utf-8"))


def _number(value: Any, form: str = ",.0f") -> str:
    return "-" if pd.isna(value) else format(value, form)


def _overview(fit: xr.DataTree, parameters: pd.DataFrame) -> dict[str, Any]:
    stats = fit["sample_stats"] if "sample_stats" in fit else xr.Dataset()
    return {
        **{key: fit.attrs.get(key) for key in ("status", "warning", "seed", "seconds")},
        **{dim: fit["posterior"].sizes[dim] for dim in ("chain", "draw")},
        "r_hat": parameters["r_hat"].max(),
        "ess": parameters[["ess_bulk", "ess_tail"]].min(axis=None),
        "divergences": int(stats["diverging"].sum()) if "diverging" in stats else None,
    }


def _given(model: LTA) -> np.ndarray:
    """Whether there is an answer, (row, wave, item)."""
    return np.dstack([model.panel.answers != MISSING, ~np.isnan(model.panel.measures)])


def _present(model: LTA) -> np.ndarray:
    """How many people gave any answer, (wave,)."""
    return model.panel.frequency @ _given(model).any(axis=2)


def _shows_answers(model: LTA) -> bool:
    """Whether some wave or group has a measurement of its own that rests on few people."""
    if model.measurement == "by_group":
        people = np.bincount(model.design.group, model.panel.frequency)
    elif model.measurement == "by_wave" or model.panel.n_waves == 1:
        people = _present(model)
    else:
        return False
    return bool(((people > 0) & (people < FEW)).any())


def _checks(fit: xr.DataTree, model: LTA) -> pd.DataFrame | None:
    """The predictive checks, unless an observed value could be the answers of a few people."""
    answered = np.einsum("r,rwi->wi", model.panel.frequency, _given(model))
    return None if ((answered > 0) & (answered < FEW)).any() else predictive_check(fit)
