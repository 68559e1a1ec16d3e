"""`ltabayes report`: the results of a saved fit again, with no sampling."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from ltabayes.cli.analysis import show_estimates, write_report
from ltabayes.cli.codes import BY_VERDICT, Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.outcomes import checked_requests, show_outcomes
from ltabayes.cli.output import checked_folder
from ltabayes.cli.printing import say, width, working
from ltabayes.cli.rivals import run_tests, show_section
from ltabayes.cli.saved import load_named, renamed
from ltabayes.cli.syntax import contrast_arguments, horizons
from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import MaximumLikelihood
from ltabayes.results.report.choices import contrast_section, tests_section
from ltabayes.results.report.files import REPORT_FILES
from ltabayes.results.report.sections import leading_fit
from ltabayes.results.tables.common import described, fits_of
from ltabayes.results.tables.contrasts import contrast
from ltabayes.spec.arguments import settle_seed


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Print the estimates, and write the report with any further tables."""
    out = checked_folder("--out", args.out, REPORT_FILES, args)
    added: dict[str, Any] = {"selection": _selection(args.selection) if args.selection else None}
    given: dict[str, Any] = load_named(args.files)
    if len(given) > 1 and any(isinstance(fit, MaximumLikelihood) for fit in given.values()):
        raise InputError("A report takes one maximum-likelihood fit, or runs of samplers.")
    # Under one labelling first, so that the names fall on the same states in every run.
    with working("comparing", args):
        aligned = fits_of(given)[0]
        fits, comparison = fits_of({name: renamed(fit, args) for name, fit in aligned.items()})
    name, fit = leading_fit(fits)
    requests = checked_requests(described(fit), args, isinstance(fit, MaximumLikelihood))
    show_estimates(name, fit, args)
    added["distal"] = show_outcomes(fit, requests, args)
    say(comparison and comparison.to_text(width()))
    with working("contrasts", args):
        added["contrasts"] = [
            contrast(fit, **own, time=horizons(args)) for own in contrast_arguments(args)
        ]
    for table in added["contrasts"]:
        show_section(contrast_section(table))
    if others := load_named(args.test):
        args.seed = settle_seed(args.seed)
        say(f"Seed {args.seed}")
        added["tests"] = run_tests(fit, others, args, ctrl_c)
        show_section(tests_section(added["tests"]))
    if out:
        write_report(comparison or fit, out, args, ctrl_c, **added)
    if comparison:
        return BY_VERDICT[comparison.verdict]
    return Exit.INCONCLUSIVE if fit.attrs["warning"] else Exit.OK


def _selection(file: str) -> pd.DataFrame:
    """The table that `select --out` wrote."""
    try:
        table = pd.read_csv(Path(file).expanduser(), converters={"wave": str})
        table = table.set_index([*table.columns.intersection(["wave"]), "states"])
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"--selection takes the selection.csv of ltabayes select --out, and {file} is not one."
        ) from None
    warning = str(table.pop("warning").iloc[0]) if "warning" in table else ""
    table.attrs = {"notes": (), "warning": warning}
    return table
