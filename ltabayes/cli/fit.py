"""`ltabayes fit`: a file's panel and model, through both engines."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from ltabayes.cli.codes import Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.syntax import model_arguments, panel_arguments
from ltabayes.cli.workers import started

if TYPE_CHECKING:
    from ltabayes.spec.model import LTA


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Fit, compare, print and save."""
    reading, options = panel_arguments(args), model_arguments(args)

    def build() -> LTA:
        from ltabayes import LTA, read_panel

        return LTA(read_panel(args.file, **reading), args.states, **options)

    with started(args) as workers:
        from ltabayes.cli.analysis import analyse  # while the workers load their own libraries

        return analyse(build, workers, args, ctrl_c)
