"""`ltabayes classify`: each person's states, as a file that is not for sharing."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from ltabayes.cli.codes import Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.output import shared_folder
from ltabayes.cli.printing import say, working, wrapped
from ltabayes.cli.saved import renamed
from ltabayes.data.errors import InputError
from ltabayes.results.report.files import as_csv
from ltabayes.results.tables.people import classify
from ltabayes.sampling.storage import PRIVATE_FOLDER, check_destination, load, writing


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Write the classification by id, beside the fit unless the flags name a file."""
    source = Path(args.file).expanduser()
    path = Path(args.to).expanduser() if args.to else source.parent / f"{source.stem}-people.csv"
    if path.suffix.lower() != ".csv":
        raise InputError(f"--to takes a file name that ends in .csv, not {path.name!r}.")
    if folder := shared_folder(path):
        raise InputError(
            f"The classification holds people's ids and states, so it cannot go into {folder}, "
            "which is for sharing. Name a file outside it with --to."
        )
    check_destination(path, args.overwrite)
    with working("classifying", args):
        table = classify(renamed(load(source), args))
        warning, content = table.attrs["warning"], as_csv(_wide(table) if args.wide else table)
    with ctrl_c.deferred(), writing(path, args.overwrite, PRIVATE_FOLDER) as partial:
        partial.touch(0o600)
        partial.write_bytes(content)
    say(f"Wrote {path}", "It holds people's ids and states. Guard it as you guard the data.")
    say(warning and wrapped(f"WARNING: {warning}"))
    return Exit.INCONCLUSIVE if warning else Exit.OK


def _wide(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each person, with columns such as ``state_2019``."""
    if "wave" not in table.index.names:
        raise InputError("--wide needs waves, and these people have their own times. Leave it out.")
    waves = table.index.unique("wave")
    by_wave = list(table.columns[: list(table).index("frequency")])  # the rest are the person's
    parts = [table[by_wave].xs(wave, level="wave").add_suffix(f"_{wave}") for wave in waves]
    wide = pd.concat([*parts, table.drop(columns=by_wave).xs(waves[0], level="wave")], axis=1)
    wide.attrs = table.attrs
    return wide
