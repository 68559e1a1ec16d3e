"""`ltabayes describe`: a file's columns, or the panel that the flags make of it."""

from argparse import Namespace

from ltabayes.cli.codes import Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.printing import say, working, wrapped
from ltabayes.cli.syntax import panel_arguments, table_arguments
from ltabayes.data.readers.columns import list_columns
from ltabayes.data.readers.read import read_panel

NEXT_STEP = """\
To see the file as a panel, name the columns that hold the answers.
Wide file: --item NAME=COLUMN,COLUMN or a pattern such as "{item}w{wave}"
Long file: --id COLUMN --wave COLUMN --item COLUMN,COLUMN
People seen at their own times: --time COLUMN in place of --wave"""


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Print how a file is understood."""
    with working("reading", args):
        if args.item or args.continuous or args.counts or args.ordinal:
            text = str(read_panel(args.file, **panel_arguments(args)))
        else:
            text = f"{list_columns(args.file, **table_arguments(args))}\n\n{wrapped(NEXT_STEP)}"
    say(text)
    return Exit.OK
