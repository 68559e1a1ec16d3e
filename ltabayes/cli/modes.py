"""`ltabayes modes`: a posterior's modes, and the share of it that each holds."""

from argparse import Namespace

from ltabayes.cli.analysis import show_model
from ltabayes.cli.codes import Exit
from ltabayes.cli.fit import model_from
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.printing import grid, say, working
from ltabayes.sampling.landscape import modes

COLUMNS = {"log_likelihood": ",.1f", "share": ".1%", "mcse": ".1%"}


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Print the model, and a row for each mode."""
    show_model(model := model_from(args), args)
    with working("searching for modes", args):
        found = modes(model, seed=args.seed)
    rows = {
        f"mode {number}": {column: format(row[column], form) for column, form in COLUMNS.items()}
        for number, row in found.iterrows()
    }
    say(grid(rows))
    return Exit.OK
