"""`report`: one self-contained page about a fit, with nothing on any one person."""

import base64
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ltabayes.comparisons.comparison import Comparison
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import values_of
from ltabayes.data.describe import length_of
from ltabayes.data.limits import FEWEST
from ltabayes.data.values import counted, listed
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.progress import progress_bar
from ltabayes.results.checks.predictive import predictive_check
from ltabayes.results.checks.remedies import remedies_in
from ltabayes.results.plots.checks import CHECKS, plot_checks, plot_selection
from ltabayes.results.plots.drawing import offscreen
from ltabayes.results.plots.effects import plot_effects
from ltabayes.results.plots.lines import plot_profile_lines
from ltabayes.results.plots.moves import plot_diagram, plot_transitions
from ltabayes.results.plots.parameters import plot_measurement, plot_rates
from ltabayes.results.plots.profiles import plot_profiles
from ltabayes.results.plots.trends import plot_flows, plot_prevalence, plot_survival
from ltabayes.results.report.choices import Tests, preferences, verdicts
from ltabayes.results.report.contents import Contents, Contrasts, contents
from ltabayes.results.report.files import PAGE, REPORT_FILES, as_csv, as_png, write_folder
from ltabayes.results.report.lock import claimed
from ltabayes.results.report.manuscript import ForPrint
from ltabayes.results.report.outcomes import DIFFERENCES, MEANS, Distal, outcome_methods
from ltabayes.results.report.privacy import SmallCells
from ltabayes.results.report.sections import MEASUREMENT, columns_of, key_of
from ltabayes.results.report.sentences import findings, methods
from ltabayes.results.tables.common import NoMeaning, Results, described
from ltabayes.results.tables.parameters import summary
from ltabayes.results.tables.rates import Time
from ltabayes.results.tables.sharing import WITHHELD, shown
from ltabayes.results.tables.trends import flows
from ltabayes.sampling.storage import check_destination, writing
from ltabayes.spec.arguments import refuse
from ltabayes.spec.describe import phrases, states_of

MOST_ROWS = 300
PIXELS = 100
"""To the inch, on the page."""


def report(
    results: Results,
    path: str | os.PathLike[str],
    *,
    selection: pd.DataFrame | None = None,
    tests: Tests | None = None,
    contrasts: Contrasts = (),
    distal: Distal = None,
    time: Time = None,
    formats: str | Sequence[str] = (),
    width: float | str | None = None,
    greyscale: bool = False,
    overwrite: bool = False,
    fewest: int = FEWEST,
    progressbar: bool = True,
) -> Path:
    """Write a report that is safe to share, and return the path of its page.

    The page opens with whether to trust the fit, what the states are, and who stays and who moves.
    Then come the tables and figures, the checks, the data in outline, the model, and a methods
    paragraph. It needs no other file.

    Parameters
    ----------
    results : a fit, a Comparison, or a mapping of fits of one model, which are then compared
        The estimates are those of the first fit that converged. Maximum likelihood serves as a fit.
    path : a file name that ends in .html, or a folder
        A folder gets ``report.html``, the figures as PNG and the tables as CSV.
    selection : DataFrame, optional
        The table of `select_states`.
    tests : mapping, optional
        Results of `likelihood_ratio_test`, by names such as "measurement invariance".
    contrasts : list of DataFrame
        Tables that `contrast` made of this fit.
    distal : list of DataFrame, optional
        Tables that `distal` made of this fit; each is shown with its differences. By default
        every outcome is shown by the state at the last wave.
    time : float or list, optional
        With visit times, how long the transitions are over, as in `transitions`.
    formats : list of "docx", "tex", "pdf" and "svg"
        A folder also gets the file of `write_tables`, or each figure as a vector file.
    width, greyscale
        Of the vector files, as in `save_figure`.
    overwrite : bool
        Replace an earlier report. Those of its files that the new one lacks are removed.
    fewest : int
        Numbers that rest on fewer people than this, or that could reveal them, are withheld.
        With 0 nothing is, for data that are public.
    progressbar : bool

    Examples
    --------
    >>> report({"gibbs": gibbs, "pymc": nuts}, "results")
    """
    path, for_print = Path(path).expanduser(), ForPrint(listed(formats), width, greyscale)
    added: dict[str, Any] = {"selection": selection, "tests": tests, "contrasts": contrasts}
    added |= {"distal": distal, "time": time, "progressbar": progressbar}
    if path.suffix.lower() in (".html", ".htm"):
        refuse({"Further formats need a folder, and this path is a page.": formats})
        check_destination(path, overwrite)
        page = report_files(results, fewest, None, **added)[PAGE]
        lock = claimed(path.parent, [PAGE], overwrite) if path.name == PAGE else nullcontext()
        with lock, writing(path, overwrite) as partial:
            partial.write_bytes(page)
        return path
    for name in REPORT_FILES:
        check_destination(path / name, overwrite)
    write_folder(path, report_files(results, fewest, for_print, **added), REPORT_FILES, overwrite)
    return path / PAGE


def report_files(
    results: Results,
    fewest: int = FEWEST,
    for_print: ForPrint | None = None,
    progressbar: bool = False,
    **added: Any,
) -> dict[str, bytes]:
    """The content of each of a report's files. `added` are the further tables of `report`."""
    with progress_bar(progressbar) as bar:
        task = bar.add_task("report: tables", total=None)
        with contents(results, fewest, **added) as found, offscreen():
            tables = _tables(found)
            bar.update(task, description="report: figures")
            figures = _figures(found, tables)
            images = {key: as_png(figure) for key, figure in figures.items()}
            page = _page(found, tables, figures, images)
        bar.update(task, description="report: files")
        named = {f"report-{key}": figure for key, figure in figures.items()}
        return (
            {PAGE: page.encode()}
            | {f"{key}.png": image for key, image in images.items()}
            | {f"{key}.csv": as_csv(table) for key, table in tables.items() if len(shown(table))}
            | (for_print or ForPrint()).files("report", found.parts.values(), named)
        )


def _tables(found: Contents) -> dict[str, pd.DataFrame]:
    """Every tidy table, by the name of its file."""
    fit, tables = found.fit, {key: part.table for key, part in found.parts.items()}
    if contrasts := [tables.pop(key) for key in list(tables) if key.startswith("contrast")]:
        tables["contrasts"] = _stacked(contrasts)
    for name in (MEASUREMENT, MEANS, DIFFERENCES):
        own = [tables.pop(key) for key in list(tables) if key.startswith(f"{name} ")]
        if filled := [table for table in own if len(shown(table))]:
            tables[name] = _stacked(filled)
    tables["parameters"] = summary(fit)
    if not found.rule.model.panel.survey:
        tables["checks"] = predictive_check(fit)
    if found.comparison:
        tables["comparison"] = _side_by_side(found.comparison, fit.attrs["warning"], found.rule)
    if "transitions" in tables and found.rule.model.panel.waves:
        # Flows over all groups would be withheld wherever one group's are.
        tables["flows"] = flows(fit, by_group=WITHHELD in tables["transitions"])
    return tables


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Tables with different indexes as one, in which `of` tells them apart."""
    labels = [t.index.to_frame().astype(str).assign(of=t.attrs["description"]) for t in tables]
    index = pd.concat(labels, ignore_index=True).set_index("of")
    whole = pd.concat(tables, ignore_index=True)
    if WITHHELD in whole:  # only some of the tables may have the column
        whole[WITHHELD] = whole[WITHHELD].eq(True)
    whole.index = index.set_index(list(index), append=True).index
    whole.attrs = tables[0].attrs
    return whole


def _figures(found: Contents, tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
    fit, rule = found.fit, found.rule
    plots = {  # each figure, and the table that it draws
        "lines": ("profiles", lambda: plot_profile_lines(fit)),
        "profiles": ("profiles", lambda: plot_profiles(fit)),
        "transitions": ("transitions", lambda: plot_transitions(fit, time=found.time)),
        "diagram": ("transitions", lambda: plot_diagram(fit, time=found.time)),
        "prevalence": ("prevalence", lambda: plot_prevalence(fit)),
        "flows": ("flows", lambda: plot_flows(fit, by_group=WITHHELD in tables["transitions"])),
        "rates": ("rates", lambda: plot_rates(fit)),
        "survival": ("survival", lambda: plot_survival(fit)),
        "effects": (
            "hazard_ratios" if "hazard_ratios" in tables else "effects",
            lambda: plot_effects(fit),
        ),
        MEASUREMENT: (MEASUREMENT, lambda: plot_measurement(fit)),
        "checks": ("checks", lambda: plot_checks(tables["checks"])),
        "enumeration": ("enumeration", lambda: plot_selection(tables["enumeration"])),
    }
    if any(map(rule.hides_margins, rule.model.panel.numeric)):
        del plots["lines"]  # whose scale is made of the sample's means and spreads
    figures = {}
    for key, (table, plot) in plots.items():
        if table in tables and len(shown(tables[table])):
            with suppress(NoMeaning):
                figures[key] = plot()
    return figures


def _page(
    found: Contents,
    tables: dict[str, pd.DataFrame],
    figures: dict[str, Figure],
    images: dict[str, bytes],
) -> str:
    fit, rule, comparison = found.fit, found.rule, found.comparison
    model, maximum = described(fit), fit if isinstance(fit, MaximumLikelihood) else None
    choice = preferences(tables["enumeration"]) if "enumeration" in tables else []
    return _template().render(
        **vars(found),
        model=model,
        length=length_of(model.panel),
        states=states_of(model),
        maximum=maximum,
        warning=fit.attrs["warning"],
        findings=findings(fit, rule),
        choice=choice + (verdicts(tables["tests"]) if "tests" in tables else []),
        blocks=phrases(model, model.blocks),
        runs={} if maximum else {run: _overview(own) for run, own in found.fits.items()},
        parameters=tables.get("comparison", tables["parameters"]),
        checks=tables.get("checks"),
        images={key: base64.b64encode(image).decode() for key, image in images.items()},
        widths={key: round(figure.get_figwidth() * PIXELS) for key, figure in figures.items()},
        methods=methods(
            found.fits,
            rule.priors(),
            comparison.verdict if comparison else None,
            outcome_methods(found.parts.values(), not maximum),
        ),
    )


def _side_by_side(comparison: Comparison, warning: str, rule: SmallCells) -> pd.DataFrame:
    """The comparison's table with plain columns. Its last row, the log-likelihood, is a total."""
    table = comparison.table.set_axis([" ".join(c).strip() for c in comparison.table], axis=1)
    table.attrs = {"warning": warning, "notes": ()}
    table = table[:-1] if rule.withholds({}) else table
    return rule.table(table.rename_axis("parameter")).rename_axis("quantity")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "counted": counted,
        "columns": columns_of,
        "number": _number,
        "key": key_of,
        "remedies": remedies_in,
    }
    environment.globals |= {"MOST_ROWS": MOST_ROWS, "CHECKS": CHECKS}
    return environment.from_string(files(__package__).joinpath(PAGE).read_text(encoding="utf-8"))


def _number(value: Any, form: str = ",.0f") -> str:
    return "-" if pd.isna(value) else format(value, form)


def _overview(fit: xr.DataTree) -> dict[str, Any]:
    model = described(fit)
    found = diagnose(model.variables, values_of(fit, model))
    stats = fit["sample_stats"] if "sample_stats" in fit else xr.Dataset()
    return {
        **{key: fit.attrs.get(key) for key in ("status", "seed", "seconds")},
        **{dim: fit["posterior"].sizes[dim] for dim in ("chain", "draw")},
        "r_hat": found.worst_rhat,
        "ess": found.least_ess,
        "divergences": int(stats["diverging"].sum()) if "diverging" in stats else None,
    }
