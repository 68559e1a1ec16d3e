"""`ltabayes compare`: saved fits against each other, or against another sampler's draws."""

from argparse import Namespace
from pathlib import Path

from ltabayes.cli.analysis import write_report
from ltabayes.cli.codes import BY_VERDICT, Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.output import checked_folder
from ltabayes.cli.printing import say, width, working, wrapped
from ltabayes.cli.saved import distinctly_named
from ltabayes.cli.syntax import renamings
from ltabayes.comparisons.inference_data import model_of
from ltabayes.comparisons.netcdf import read_netcdf
from ltabayes.comparisons.outside_draws import Source, from_draws
from ltabayes.comparisons.verdict import compare
from ltabayes.data.errors import InputError
from ltabayes.optimize.maximum import ENGINE
from ltabayes.results.report.files import REPORT_FILES

OTHER_COMMAND = "For different models, use ltabayes compare-models."


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Print the comparison, and return its verdict's exit code."""
    out = checked_folder("--out", args.out, REPORT_FILES, args)
    names, paths = renamings(args.rename), [Path(file).expanduser() for file in args.files]
    if len(paths) < 2:
        raise InputError(
            "compare takes two files or more: a saved fit, and what to set against it."
        )
    chains = [path for path in paths if path.suffix.lower() == ".csv"]
    trees = [(path, read_netcdf(path)) for path in paths if path not in chains]
    ours = [(path, tree) for path, tree in trees if "ltabayes_format" in tree.attrs]
    outside: list[tuple[str, Source]] = [("stan", chains)] if chains else []
    outside += [(path.stem, tree) for path, tree in trees if "ltabayes_format" not in tree.attrs]
    if not ours:
        raise InputError(
            "None of these files is a saved fit, so the model and data are unknown. Make one with "
            "ltabayes fit --fits DIR."
        )
    if any(tree.attrs.get("engine") == ENGINE for _, tree in ours):
        raise InputError(f"Maximum likelihood has no draws to compare. {OTHER_COMMAND}")
    if names and not outside:
        raise InputError("--rename is for another sampler's draws, and these are all saved fits.")

    model, fits = model_of(ours[0][1]), [(path.stem, fit) for path, fit in ours]
    for name, draws in outside:
        try:
            fits.append((name, from_draws(model, draws, names=names)))
        except InputError as error:
            hint = " On the command line, that is --rename OURS=THEIRS." * ("names" in str(error))
            raise InputError(f"{name}: {error}{hint}") from None
    try:
        with working("comparing", args):
            comparison = compare(distinctly_named(fits), alpha=args.alpha)
    except InputError as error:
        hint = f" {OTHER_COMMAND}" * ("different models" in str(error))
        raise InputError(f"{error}{hint}") from None
    say(comparison.to_text(width()))
    if outside:
        say(wrapped("Note: outside draws are assumed to share the saved fit's data and priors."))
    if out:
        write_report(comparison, out, args, ctrl_c)
    return BY_VERDICT[comparison.verdict]
