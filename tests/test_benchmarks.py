"""The benchmark of everything leaves nothing out, and its rows run."""

import re
import sys

import pytest

import ltabayes as lta
from ltabayes.cli.parser import build_parser

everything = pytest.importorskip("benchmarks.everything")  # Windows lacks `resource`


def test_it_has_every_function_and_command():
    called = set(re.findall(r"(\w+)\(", everything.ROWS + everything.PYMC_ROWS))
    classes = {"ConvergenceWarning", "HiddenMarkov", "InputError", "Panel", "datasets"}
    assert set(lta.__all__) - called == classes
    commands = next(own.choices for own in build_parser()._actions if own.dest == "command")
    assert set(re.findall(r'command\("([\w-]+)"', everything.ROWS)) == set(commands)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads its memory from /proc")
def test_a_row_runs_once_after_those_that_it_needs():
    lines = ["a = np.ones(people)", "b = 1 / 0", "a.sum()", "a.max()"]
    rows = [row.split(" | ") for row in everything.rows(lines, r"a\.", people=10**7)]
    assert [row[0].strip("|` ") for row in rows] == [lines[0], *lines[2:]]
    assert float(rows[0][3]) == pytest.approx(80, abs=10)
