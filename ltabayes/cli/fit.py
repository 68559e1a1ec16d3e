"""`ltabayes fit`: a file's panel and model, through both engines or maximum likelihood."""

from __future__ import annotations

from argparse import Namespace

import ltabayes as lta
from ltabayes.cli.codes import Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.printing import working
from ltabayes.cli.syntax import ML, model_arguments, panel_arguments, states_of
from ltabayes.cli.workers import started


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Fit, compare, print and save."""
    if args.engine == ML:
        from ltabayes.cli.analysis import maximise

        return maximise(lambda: model_from(args), args, ctrl_c)
    with started(args) as workers:
        from ltabayes.cli.analysis import analyse  # while the workers load their own libraries

        return analyse(lambda: model_from(args), workers, args, ctrl_c)


def model_from(args: Namespace) -> lta.LTA:
    """The model that the flags describe, of the file's panel."""
    reading, states, options = panel_arguments(args), states_of(args.states), model_arguments(args)
    with working("reading", args):
        return lta.LTA(lta.read_panel(args.file, **reading), states, **options)
