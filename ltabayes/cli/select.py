"""`ltabayes select`: the same model with several numbers of states."""

from argparse import Namespace

from ltabayes.cli.codes import Exit
from ltabayes.cli.interrupts import CtrlC
from ltabayes.cli.output import checked_folder
from ltabayes.cli.printing import say, working, wrapped
from ltabayes.cli.rivals import show_rivals, write_rivals
from ltabayes.cli.syntax import model_arguments, panel_arguments, sample_arguments, state_counts
from ltabayes.cli.tasks import executor
from ltabayes.data.describe import length_of
from ltabayes.data.readers.read import read_panel
from ltabayes.data.values import counted
from ltabayes.results.checks.selection import by_wave, preferred, select_states
from ltabayes.results.report.choices import rivals_section, shared_rivals
from ltabayes.results.report.files import SELECTION_FILES
from ltabayes.results.report.headcount import dominates_likelihood
from ltabayes.spec.arguments import settle_seed


def run(args: Namespace, ctrl_c: CtrlC) -> Exit:
    """Print the table, and which model each criterion prefers."""
    states, options = state_counts(args.states), model_arguments(args)
    out = checked_folder("--out", args.out, SELECTION_FILES, args)
    sampling, seed = sample_arguments(args, [args.engine])[args.engine], settle_seed(args.seed)
    sampling.pop("seed", None)
    if args.jobs > 1 and args.cores is None:
        sampling.pop("cores", None)  # each job then takes one
    with working("reading", args):
        panel = read_panel(args.file, **panel_arguments(args))
    sizes = f"{counted(panel.n_people, 'person', 'people')}, {length_of(panel)}"
    notes = [wrapped(f"Note: {note}") for note in panel.notes]
    say(f"{sizes}, {counted(len(panel.item_names), 'item')}. Seed {seed}", *notes)

    with ctrl_c.deferred(), executor(args.jobs, ctrl_c) as pool:
        table = select_states(
            panel,
            states,
            each_wave=args.each_wave,
            bootstrap=args.bootstrap if args.replicates is None else args.replicates,
            engine=args.engine,
            sampling=sampling,
            starts=args.starts,
            executor=pool,
            seed=seed,
            progressbar=not args.no_progress,
            **options,
        )
        show_rivals(table)
        # Part of a table does not replace a whole one.
        if out and not (ctrl_c.pressed and any((out / name).exists() for name in SELECTION_FILES)):
            from ltabayes.results.plots.checks import plot_selection  # which needs Matplotlib
            from ltabayes.results.plots.drawing import offscreen

            shared = shared_rivals(table, args.fewest, dominates_likelihood(panel, args.fewest))
            with offscreen():
                figures = {"selection": plot_selection(shared)}
            parts = {"selection": rivals_section(shared)}
            write_rivals(out, SELECTION_FILES, parts, figures, args, ctrl_c)
    # Too many states often fail to converge. That is no fault unless such a model comes first.
    settled = (p.loc[preferred(p), "status"].eq("converged").all() for p in by_wave(table).values())
    return Exit.OK if all(settled) else Exit.INCONCLUSIVE
