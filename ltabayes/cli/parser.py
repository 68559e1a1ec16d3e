"""The commands and their flags. Nothing here imports a numerical library."""

import re
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

import ltabayes
from ltabayes.cli.codes import Exit
from ltabayes.data.limits import FEWEST

EXIT_CODES = """\
exit codes:
  0    the engines agree, or the only engine converged
  2    bad input
  3    the engines disagree
  4    inconclusive: some chains did not converge, or only one start reached the maximum
  130  stopped by Ctrl-C; the draws so far are saved"""

SEED = "makes the run repeatable; one that is drawn is printed"
FIT_EXAMPLES = """\
examples:
  ltabayes fit wide.csv --item use=V1,V2,V3 --frequency n --states 3 --out results
  ltabayes fit wide.sav --item "{item}w{wave}" --missing 9999 --states 4
  ltabayes fit long.csv --id id --wave year --item smoke,drink --states 2 --group sex
  ltabayes fit wide.csv --item use=V1:V5 --states 3 --engine ml --out results --formats docx"""
REPORT_EXAMPLES = """\
examples:
  ltabayes report results-fits/ml.nc --state-names none,some,heavy --out results --overwrite
  ltabayes report results-fits/ml.nc --selection results/selection.csv --contrast transitions:sex \\
    --test invariance=by-wave-fits/ml.nc --out paper --formats docx,pdf --width column"""


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter)
        # Before Python 3.14, argparse takes the codes in `--missing -9,-8` for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        """Leave out the usage, which would bury the message."""
        self.exit(Exit.BAD_INPUT, f"error: {message}\nSee {self.prog} --help.\n")


def build_parser() -> ArgumentParser:
    """The parser of every command; `command` in its result names the one chosen."""
    parser = _Parser(
        prog="ltabayes",
        description="Bayesian latent transition analysis, with two samplers that check each other.",
        epilog=f"Start with: ltabayes demo\n\n{EXIT_CODES}",
    )
    parser.add_argument("--version", action="version", version=f"ltabayes {ltabayes.__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(name: str, usage: str, purpose: str, epilog: str = "") -> ArgumentParser:
        return commands.add_parser(
            name,
            prog=f"ltabayes {name}",
            usage=f"%(prog)s {usage} [options]",
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=epilog,
        )

    demo = command("demo", "[STUDY]", "run a worked example with both engines", EXIT_CODES)
    demo.add_argument(
        "study",
        nargs="?",
        choices=("recovery", "marijuana"),
        default="recovery",
        help="recover known parameters (the default), or fit a real panel, downloaded once",
    )
    _sampling_flags(demo, "both gibbs pymc", seed=1)
    _output_flags(demo, "the report, figures and tables", fits=True)

    describe = command("describe", "FILE", "list a file's columns, or show how it is understood")
    _panel_flags(describe)

    fit = command(
        "fit",
        "FILE --item ITEM --states K",
        "fit a model with both engines, or by maximum likelihood",
        f"{FIT_EXAMPLES}\n\n{EXIT_CODES}",
    )
    modes = command("modes", "FILE --item ITEM --states K", "list a posterior's modes and shares")
    for own in (fit, modes):
        _panel_flags(own)
        model = own.add_argument_group("the model")
        model.add_argument(
            "--states", required=True, metavar="K", help="hidden states, or one number a wave: 2,3"
        )
        _repeatable(model, "--state-names", "A,B", "labels for the states, as they are numbered")
        _model_flags(model)
    modes.add_argument("--seed", type=int, metavar="N", help=SEED)
    _distal_flags(fit)
    _sampling_flags(fit, "both gibbs pymc ml").add_argument(
        "--mode", type=int, metavar="N", help="instead of --init, start in a row of ltabayes modes"
    )
    _likelihood_flags(fit).add_argument(
        "--errors",
        choices=("observed", "sandwich"),
        help="default observed; with a design, sandwich",
    )
    _output_flags(fit, "the report, figures and tables", fits=True)

    select = command("select", "FILE --item ITEM", "compare numbers of states")
    _panel_flags(select)
    model = select.add_argument_group("the models")
    model.add_argument("--states", default="1-6", metavar="1-6", help="a range or a list")
    model.add_argument("--each-wave", action="store_true", help="take one wave at a time")
    _model_flags(model)
    _sampling_flags(select, "gibbs pymc ml")
    _test_flags(_likelihood_flags(select), "test each number of states against the one before")
    _output_flags(select, "the table and its figure")

    report = command("report", "FIT", "print and report a saved fit again", REPORT_EXAMPLES)
    report.add_argument("files", nargs="+", metavar="FIT", help="a saved fit, or both engines'")
    _naming_flags(report)
    added = report.add_argument_group("further tables")
    added.add_argument("--selection", metavar="FILE", help="the selection.csv of ltabayes select")
    _repeatable(added, "--contrast", "OF:BETWEEN", "as in transitions:sex or prevalence:age=50,70")
    _repeatable(added, "--at", "NAME=VALUE", "in the contrasts, give everybody this value")
    _repeatable(added, "--test", "NAME=FIT", "a likelihood-ratio test against this saved fit")
    _repeatable(_distal_flags(report), "--outcome --outcomes", "NAME", "show only these outcomes")

    classify = command("classify", "FIT", "export each person's states, by id")
    classify.add_argument("file", metavar="FIT", help="a saved fit")
    classify.add_argument(
        "--to", metavar="FILE", help="a CSV file outside any --out (default: beside the fit)"
    )
    classify.add_argument("--wide", action="store_true", help="one row for each person")
    classify.add_argument("--overwrite", action="store_true", help="replace an earlier file")
    _naming_flags(classify)

    models = command("compare-models", "A B", "compare saved fits of different models")
    models.add_argument("files", nargs="+", metavar="FIT", help="a saved fit, or NAME=FILE")
    models.add_argument(
        "--test", action="store_true", help="likelihood-ratio tests of the first against the others"
    )
    for own, content in ((report, "the report, figures and tables"), (models, "the tables")):
        _test_flags(tests := _likelihood_flags(own), "even where chi-squared holds")
        tests.add_argument("--seed", type=int, metavar="N", help=SEED)
        _output_flags(own, content)

    compare = command("compare", "A B", "tell whether samplers found one posterior", EXIT_CODES)
    compare.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a saved fit, and one or more others: saved fits, netCDF files of outside draws, or "
        "CmdStan CSV files, which together are the chains of one run",
    )
    _repeatable(compare, "--rename", "OURS=THEIRS", "outside draws' names, such as tau=Gamma")
    compare.add_argument(
        "--alpha", type=float, default=0.01, help="the probability of a false alarm (default 0.01)"
    )
    _output_flags(compare, "the report, figures and tables")
    for own in commands.choices.values():
        own.add_argument("--no-progress", action="store_true", help="show no progress bars")
    return parser


def _repeatable(group: Any, flags: str, metavar: str, text: str) -> None:
    group.add_argument(*flags.split(), action="append", default=[], metavar=metavar, help=text)


def _choice(group: Any, flag: str, choices: str, text: str) -> None:
    """A flag whose first choice is its default. by-wave is as good as by_wave."""
    options = choices.split()
    group.add_argument(
        flag,
        type=lambda given: given.replace("-", "_"),
        choices=options,
        default=options[0],
        help=f"{text} (default {options[0]})",
    )


def _panel_flags(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="CSV, Excel, SPSS, Stata, SAS, R or Parquet")
    group = parser.add_argument_group("reading the file (flags that take lists may be repeated)")
    _repeatable(
        group,
        "--item --items",
        "ITEM",
        "long file: COLUMN,COLUMN. Wide file: NAME=COLUMN,COLUMN in time order, NAME=FIRST:LAST, "
        'or a pattern such as "{item}w{wave}"',
    )
    group.add_argument("--id", metavar="COLUMN", help="whose row it is")
    group.add_argument("--wave", metavar="COLUMN", help="in a long file, the row's wave")
    _repeatable(group, "--time", "COLUMN", "in place of --wave, each visit's time or date")
    _repeatable(group, "--waves", "A,B", "the waves in time order; A:LABEL also names one")
    group.add_argument("--frequency", metavar="COLUMN", help="how many people a row stands for")
    group.add_argument("--weights", metavar="COLUMN", help="survey weights, on any scale")
    group.add_argument("--strata", metavar="COLUMN", help="the survey's strata")
    group.add_argument("--clusters", metavar="COLUMN", help="its sampling units, within strata")
    _repeatable(group, "--missing", "CODES", "missing codes, such as -9,99; COLUMN=99 for one")
    _repeatable(
        group, "--levels", "LEVELS", "from low to high: 1,2,3, ITEM=1,2,3 or ITEM=0:no,1:yes"
    )
    _repeatable(group, "--label", "ITEM=TEXT", "what figures and tables call an item")
    _repeatable(group, "--covariate --covariates", "NAME", "a predictor or group, named as items")
    _repeatable(group, "--outcome --outcomes", "NAME", "what the states may predict")
    _repeatable(group, "--categorical", "NAME", "a covariate or outcome whose numbers are codes")
    _repeatable(group, "--continuous", "ITEM", "an item that is a measurement")
    _repeatable(group, "--counts --count", "ITEM", "an item that counts events")
    _repeatable(group, "--ordinal", "ITEM", "an item whose levels lie along one scale")
    _repeatable(group, "--codes", "ITEM=999", "values that mark a state; --known implies this")
    _repeatable(group, "--names", "A,B", "all the columns of a file with no header")
    group.add_argument("--sheet", help="the sheet of a workbook, or the data frame in an R file")
    group.add_argument(
        "--encoding", help="of a text file that is not Unicode or Western European, such as cp1251"
    )
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, if it is in doubt")


def _distal_flags(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("distal outcomes")
    _repeatable(group, "--by-wave", "WAVE", "outcomes by the state at this wave (default the last)")
    _repeatable(group, "--by-move", "FROM:TO", "outcomes by the move between these two waves")
    _repeatable(group, "--adjust", "NAME", "a covariate to adjust the outcomes for")
    group.add_argument(
        "--outcome-wave", metavar="WAVE", help="of an outcome that changes (default its last)"
    )
    _choice(group, "--method", "bch bch_modal two_step", "how to correct for misclassification")
    _choice(group, "--first-step", "uncertain known", "what the intervals take the fit to be")
    parser.set_defaults(method=None, first_step=None)  # to tell whether any flag was given
    return group


def _model_flags(group: Any) -> None:
    _choice(group, "--transitions", "constant by_wave", "one matrix, or one for each move")
    _choice(group, "--measurement", "invariant by_wave by_group", "how answers depend on states")
    _repeatable(group, "--varying-item --varying-items", "ITEM", "only these items vary so")
    _repeatable(
        group, "--initial-covariate --initial-covariates", "NAME", "predicts the first state"
    )
    _repeatable(
        group, "--transition-covariate --transition-covariates", "NAME", "predicts the moves"
    )
    _repeatable(group, "--initial-formula", "FORMULA", 'predictors such as "sex * log(age)"')
    _repeatable(group, "--transition-formula", "FORMULA", "the same, of the moves")
    _choice(group, "--transition-effects", "by_origin shared", "effects for each origin, or all")
    _choice(group, "--missing-covariates", "error drop", "for people who lack a covariate")
    _repeatable(group, "--group", "NAME", "each group gets its own pi and tau")
    _repeatable(group, "--forbid", "FROM:TO", "moves that cannot happen, or the word backward")
    _repeatable(group, "--absorbing", "STATE", "nobody leaves it: a number, lowest or highest")
    group.add_argument(
        "--ordered",
        nargs="?",
        const=True,
        default=False,
        metavar="STATES",
        help="make mean levels rise with the states' numbers, or in the order listed",
    )
    _repeatable(group, "--known", "STATE=ITEM:VALUE", "an answer that reveals a state: 3=fev:999")
    _repeatable(group, "--misreport", "STATE:LEVEL", "the wrong answers that can occur, or none")
    group.add_argument(
        "--verified", metavar="NAME", help="where answers are right: first, or a 0/1 column"
    )
    _repeatable(group, "--start", "STATE", "the only states in which people begin")
    _repeatable(
        group, "--exact", "STATE", "with --time, a state such as death whose entry is timed"
    )
    _choice(group, "--count-family", "negative_binomial poisson", "the distribution of counts")
    _choice(
        group, "--covariance", "diagonal shared_diagonal shared_full full", "of continuous items"
    )
    _repeatable(
        group,
        "--item-covariate --item-covariates",
        "ITEM=NAME",
        "acts on the answers within states; a,b=sex,age for several",
    )
    _repeatable(group, "--item-formula", "ITEM=FORMULA", "the same, by a formula")
    _choice(group, "--item-effects", "shared by_state", "those effects for all states, or each")
    group.add_argument(
        "--mixture", type=int, metavar="N", help="kinds of people with their own pi and tau"
    )
    group.add_argument("--stayers", action="store_true", help="some people never change state")
    group.add_argument(
        "--random-intercept", action="store_true", help="a stable trait shifts binary answers"
    )
    _repeatable(
        group,
        "--prior --priors",
        "NAME=NUMBERS",
        "such as tau=2, sticky=5, pi=3,1, beta_initial.age=0,0.1 or delta.use=[8,1],[1,8]",
    )


def _naming_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the states")
    _repeatable(group, "--order", "3,1,2", "the present states, as they are to appear")
    _repeatable(group, "--state-names", "A,B", "new names, in the new order")


def _likelihood_flags(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("maximum likelihood")
    group.add_argument(
        "--starts", type=int, metavar="N", help="(default 100, and more if few reach the best)"
    )
    return group


def _test_flags(group: Any, bootstrap: str) -> None:
    group.add_argument("--bootstrap", action="store_true", help=f"by bootstrap: {bootstrap}")
    group.add_argument("--replicates", type=int, metavar="N", help="of a bootstrap (default 99)")
    group.add_argument("--jobs", type=int, default=1, metavar="N", help="processes for the fits")


def _sampling_flags(parser: ArgumentParser, engines: str, seed: int | None = None) -> Any:
    group = parser.add_argument_group("sampling")
    _choice(group, "--engine", engines, "to run" + "; ml is maximum likelihood" * ("ml" in engines))
    for flag, default, text in (
        ("--seed", seed, SEED),
        ("--chains", 4, "(default 4)"),
        ("--cores", None, "(default all); the results do not depend on it"),
        ("--ess", None, "sample until every parameter has this effective size (default 1000)"),
        ("--budget", None, "but give up after this many draws per chain"),
        ("--draws", None, "instead, take exactly this many draws per chain"),
        ("--tune", None, "warm-up iterations per chain"),
    ):
        group.add_argument(flag, type=int, default=default, metavar="N", help=text)
    _choice(group, "--init", "search prior", "start at the best modes, or at prior draws")
    group.add_argument("--plain", action="store_true", help="Gibbs without its Hamiltonian move")
    group.add_argument("--backend", choices=("numba", "jax"), help="what compiles the PyMC model")
    return group


def _output_flags(parser: ArgumentParser, content: str, fits: bool = False) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--out", metavar="DIR", help=f"a folder for {content}; safe to share")
    if fits:
        group.add_argument(
            "--fits",
            metavar="DIR",
            help="a folder for the fits, which hold people's answers (default: beside --out, with "
            "-fits added to its name)",
        )
    group.add_argument(
        "--fewest",
        type=int,
        default=FEWEST,
        metavar="N",
        help=f"in --out, withhold what rests on fewer people (default {FEWEST}); 0 for public data",
    )
    if "report" in content:
        _repeatable(group, "--horizon", "TIME", "with visit times, how long transitions are over")
    _repeatable(group, "--formats", "docx,pdf", "also tables as docx or tex, figures as pdf or svg")
    group.add_argument("--width", metavar="WIDTH", help="of those figures: column, page or inches")
    group.add_argument("--greyscale", action="store_true", help="those figures without colour")
    group.add_argument("--overwrite", action="store_true", help="replace an earlier result")
