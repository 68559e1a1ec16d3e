"""The course of `fit` and `demo`: sample, save, compare, print and report."""

import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from ltabayes.cli.codes import BY_VERDICT, Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.outcomes import checked_requests, show_outcomes
from ltabayes.cli.output import Output, for_print, sharing_note
from ltabayes.cli.printing import grids, say, width, working, wrapped
from ltabayes.cli.syntax import ML, horizons, sample_arguments, words
from ltabayes.cli.workers import Workers, fits_as_they_finish
from ltabayes.comparisons.comparison import Comparison
from ltabayes.comparisons.diagnostics import diagnose
from ltabayes.comparisons.inference_data import model_of, values_of
from ltabayes.comparisons.verdict import compare
from ltabayes.data.values import counted
from ltabayes.optimize.maximum import MaximumLikelihood, maximum_likelihood
from ltabayes.results.report.files import PAGE, REPORT_FILES, write_folder
from ltabayes.results.report.sections import Matrix, key_of, leading_fit, sections
from ltabayes.results.report.sentences import findings
from ltabayes.results.tables.common import Fit
from ltabayes.results.tables.rates import check_times
from ltabayes.sampling.landscape import modes
from ltabayes.spec.arguments import settle_seed, whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.variables import evenly

type Fits = dict[str, xr.DataTree]

MOST_WAVES = 10


def analyse(
    build: Callable[[], LTA],
    workers: Workers,
    args: Namespace,
    ctrl_c: CtrlC,
    ending: Callable[[Fits], None] = lambda fits: None,
) -> Exit:
    """Fit the model that `build` makes, and print the results, then an `ending` of the caller's."""
    output, model = Output(args), build()
    requests = checked_requests(model, args, is_maximum=False)
    show_model(model, args)
    if getattr(args, "mode", None) is not None:
        with working("searching for modes", args):
            starts = modes(model, seed=args.seed)["init"]
        args.init = starts[whole_number("--mode", args.mode, most=len(starts))]
    options, first = sample_arguments(args, workers.lines), next(iter(workers.lines))
    with ctrl_c.rescuing(output.rescue):
        with ctrl_c.deferred():
            for name, fit in fits_as_they_finish(
                workers, model, options, ctrl_c, progress=not args.no_progress
            ):
                output.keep(name, fit)
                if name == first and not ctrl_c.pressed:
                    show_estimates(name, fit, args)
        if ctrl_c.pressed:
            return Exit.INTERRUPTED
        output.announce()
        fits = {engine: output.fits[engine] for engine in workers.lines}
        with working("comparing", args):
            comparison = compare(fits) if len(fits) > 1 else None
        fits = comparison.idata if comparison else fits
        name, fit = leading_fit(fits)
        if name != first:
            show_estimates(name, fit, args)
        distal = show_outcomes(fit, requests, args)
        say(comparison.to_text(width()) if comparison else _status(name, fit))
    ending(fits)
    if output.out:
        write_report(comparison or fit, output.out, args, ctrl_c, distal=distal)
    if comparison:
        return BY_VERDICT[comparison.verdict]
    return Exit.INCONCLUSIVE if fit.attrs["warning"] else Exit.OK


def maximise(build: Callable[[], LTA], args: Namespace, ctrl_c: CtrlC) -> Exit:
    """The same course for maximum likelihood."""
    sample_arguments(args, [ML])
    output, model = Output(args), build()
    requests = checked_requests(model, args, is_maximum=True)
    show_model(model, args, priors=False)
    with working("maximising", args):
        fit = maximum_likelihood(model, starts=args.starts, errors=args.errors, seed=args.seed)
    with ctrl_c.rescuing(output.rescue), ctrl_c.deferred():
        output.keep(ML, fit)
    show_estimates(ML, fit, args)
    distal = show_outcomes(fit, requests, args)
    output.announce()
    status = (
        f"Log-likelihood {fit.log_likelihood:,.3f}, {counted(fit.n_parameters, 'parameter')}, "
        f"BIC {fit.bic:,.2f}. {counted(fit.reached, 'start')} reached this maximum."
    )
    if others := ", ".join(f"{value:,.3f}" for value in fit.maxima[1:4]):
        status += f" Next best: {others}."
    say(wrapped(status))
    if output.out:
        write_report(fit, output.out, args, ctrl_c, distal=distal)
    return Exit.INCONCLUSIVE if fit.attrs["warning"] else Exit.OK


def show_model(model: LTA, args: Namespace, priors: bool = True) -> None:
    """Print a model, what the reader assumed, and the seed, which is drawn if there is none."""
    if times := horizons(args):  # so that a mistake costs no fit
        check_times(model, times)
    notes, args.seed = list(model.panel.notes), settle_seed(args.seed)
    used = [*model.predictors, *words(getattr(args, "adjust", []))]
    if idle := [c.name for c in model.panel.covariates if c.name not in used]:
        notes.append(
            f"The model does not use {', '.join(idle)}. Give a covariate a part with "
            "--initial-covariate, --transition-covariate, --item-covariate or --group."
        )
    text = str(model) if priors else re.sub(r"\nPriors(\n  .*)*", "", str(model))
    say(wrapped(text), *(wrapped(f"Note: {note}") for note in notes), f"Seed {args.seed}")


def show_estimates(name: str, fit: Fit, args: Namespace) -> None:
    """Print the main tables, and who stays and who moves."""
    with working("tables", args):
        found, sentences = sections(fit, horizons(args)), findings(fit)
    warning, heading = fit.attrs["warning"], key_of(found["profiles"].table)
    if not isinstance(fit, MaximumLikelihood):
        heading = f"{heading.removesuffix('.')}, from {name}"
    say(wrapped(heading, indent=""), warning and wrapped(f"WARNING: {warning}"))
    notes: dict[str, None] = {}
    for key, section in found.items():
        matrices = section.matrices
        if key in ("prevalence", "survival"):
            matrices = {group: _some_waves(matrix) for group, matrix in matrices.items()}
        title = wrapped(f"{section.title}. {section.table.attrs['description']}", indent="")
        say(title, grids(matrices))
        notes |= dict.fromkeys(section.table.attrs["notes"])
    say(*(wrapped(f"Note: {note}") for note in notes))
    say(*map(wrapped, sentences))


def _some_waves(matrix: Matrix) -> Matrix:
    """Evenly spaced rows, the first and the last among them."""
    waves = list(matrix)
    return {waves[place]: matrix[waves[place]] for place in evenly(MOST_WAVES, len(waves))}


def _status(name: str, fit: xr.DataTree) -> str:
    model, sizes = model_of(fit), fit["posterior"].sizes
    found = diagnose(model.variables, values_of(fit, model))
    return wrapped(
        f"{name}: {fit.attrs['status']}. Chains {sizes['chain']}, draws {sizes['draw']:,}, worst "
        f"R-hat {found.worst_rhat:.3f}, least ESS {found.least_ess:,.0f}, "
        f"{fit.attrs['seconds']:,.1f} seconds.\n{fit.attrs['warning']}"
    )


def write_report(
    results: Comparison | Fit, out: Path, args: Namespace, ctrl_c: CtrlC, **added: Any
) -> None:
    """Write the report with its figures and tables, and say where."""
    from ltabayes.results.report.page import report_files  # only now is Matplotlib needed

    added |= {"time": horizons(args), "progressbar": not args.no_progress}
    files = report_files(results, args.fewest, for_print(args), **added)
    with ctrl_c.deferred():
        write_folder(out, files, REPORT_FILES, args.overwrite)
    say(f"Wrote {out / PAGE}, with its figures and tables.", wrapped(sharing_note(out, args)))
