import inspect
import shlex
import subprocess
import sys
from dataclasses import fields

import pytest

import ltabayes as lta
from ltabayes.cli import printing, syntax
from ltabayes.cli.parser import build_parser


def parsed(flags):
    return build_parser().parse_args(["fit", "file.csv", "--states", "3", *shlex.split(flags)])


def arguments(flags):
    args = parsed(flags)
    return syntax.panel_arguments(args) | syntax.model_arguments(args)


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "ltabayes", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "ltabayes.cli.parser" in loaded and "exit codes" in result.stdout
    assert not loaded & {"numpy", "pandas", "numba", "arviz", "arviz_base", "xarray"}


def test_every_option_of_the_reader_and_the_model_has_a_flag():
    args = parsed("--state-names a,b,c --mixture 2")
    reading = set(inspect.signature(lta.read_panel).parameters) - {"source"}
    assert set(syntax.panel_arguments(args)) == reading
    modelling = {field.name for field in fields(lta.LTA) if field.init and field.kw_only}
    assert set(syntax.model_arguments(args)) == modelling - {"states_by_wave"}  # as --states 2,3


@pytest.mark.parametrize(
    ("flags", "name", "expected"),
    [
        (
            "--item 'use=V1, ,V3' --item a,b",
            "items",
            {"use": ["V1", "", "V3"], "a": ["a"], "b": ["b"]},
        ),
        ("""--item '"a=b, c"'""", "items", {"a=b, c": ["a=b, c"]}),
        ("--missing -9,-8 --missing age=", "missing", {"*": ["-9", "-8"], "age": []}),
        ("--levels use=0:no,1:yes", "levels", {"use": {"0": "no", "1": "yes"}}),
        ("--levels '1: Never,2: Often'", "levels", {"*": ["1: Never", "2: Often"]}),
        ("--waves pre,post", "waves", ["pre", "post"]),
        ("--group sex --initial-covariate age", "covariates", {"age": ["age"], "sex": ["sex"]}),
        ("--covariate x=x1,x2 --transition-covariate x", "covariates", {"x": ["x1", "x2"]}),
        ("--transition-covariate x=x1,x2", "transition_covariates", ["x"]),
        ("--initial-formula 'sex * log(age)'", "covariates", {"sex": ["sex"], "age": ["age"]}),
        (
            "--transition-covariate x --transition-formula a:x",
            "transition_covariates",
            ["x", "a:x"],
        ),
        ("--label 'a=Sad, or a=low'", "labels", {"a": "Sad, or a=low"}),
        ("--transitions by-wave", "transitions", "by_wave"),
        ("--forbid 3:1,highest:2", "forbid", [[3, 1], ["highest", 2]]),
        ("--forbid backward", "forbid", "backward"),
        ("--absorbing 0 --state-names 0,1,2", "absorbing", ["0"]),
        ("--known 3=fev:999 --known dead=b:no", "known", {3: ("fev", 999), "dead": ("b", "no")}),
        ("--known 3=fev:999 --codes fev=-1", "codes", {"fev": ["-1", "999"]}),
        (
            "--item-covariate a,b=x --item-formula 'a=poly(z, 2)'",
            "item_covariates",
            {"a": ["x", "poly(z, 2)"], "b": ["x"]},
        ),
        ("--item-covariate a=x --item-formula b=log(z)", "covariates", {"x": ["x"], "z": ["z"]}),
        ("--covariance shared-full", "covariance", "shared_full"),
        ("--time years", "time", ["years"]),
        ("--misreport none", "misreport", []),
        ("--verified firstobs", "covariates", {"firstobs": ["firstobs"]}),
        ("--ordered 2,1,3", "ordered", [2, 1, 3]),
        ("--prior tau=.5 --prior pi=3,1,1", "priors", {"tau": 0.5, "pi": [3, 1, 1]}),
        ("--prior delta.q1.a=[8,1],[1,8]", "priors", {"delta": {"q1.a": [[8, 1], [1, 8]]}}),
        ("--prior beta_initial.sex=m=0,1", "priors", {"beta_initial": {"sex=m": [0, 1]}}),
    ],
)
def test_flags_become_arguments(flags, name, expected):
    assert arguments(flags)[name] == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--item a=x --item a=y", "'a' twice"),
        ("--forbid 3,1", "FROM:TO"),
        ("--known fev:999", "STATE=ITEM:VALUE"),
        ("--item-covariate sex", "the item first"),
        ("--prior tau", "NAME=NUMBERS"),
        ("--prior delta=1 --prior delta.a=2", "'delta' twice"),
        ("--group a,b", "one covariate"),
        ("--covariate x=a,b --transition-covariate x=c,d", "two lists"),
    ],
)
def test_malformed_flags_are_refused(flags, message):
    with pytest.raises(lta.InputError, match=message):
        arguments(flags)


def test_contrasts_keep_numbers_and_codes_apart():
    flags = "report fit.nc --contrast prevalence:age=50,62.5 --at region=01"
    (found,) = syntax.contrast_arguments(build_parser().parse_args(flags.split()))
    assert found == {"of": "prevalence", "between": {"age": [50, 62.5]}, "at": {"region": "01"}}


def test_state_counts_are_ranges_or_lists():
    assert syntax.state_counts("1-3,5") == [1, 2, 3, 5]
    for text in ("3-1", "two", "1-999999999", ""):
        with pytest.raises(lta.InputError, match="such as 1-6"):
            syntax.state_counts(text)


def test_a_wide_table_goes_on_underneath(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    row = {f"to State {n}": f"0.{n}0 [0.00, 0.99]" for n in range(8)}
    text = printing.grid({"long \x1b[2J label " * 9: row})
    assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text
    assert all(f"0.{n}0" in text for n in range(8)) and text.count("[0.00, 0.99]") == 8
