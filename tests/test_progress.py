"""Slow work shows a bar on a terminal, and gives the same result."""

import time
from contextlib import nullcontext

import pandas as pd
import pytest
from fits import known_fit

import ltabayes as lta
from ltabayes import progress


@pytest.mark.parametrize(
    ("table", "task"), [(lta.classify, "classifying"), (lta.prior_sensitivity, "sensitivity")]
)
def test_a_bar_appears_only_once_a_table_is_slow(table, task, monkeypatch, capsys):
    fit = known_fit("base", draws=40)[2]
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "PATIENCE", 1e9)
    quick = table(fit)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    with progress.progress_bar(False):  # as in a report that is told to be quiet
        table(fit)
    assert task not in capsys.readouterr().err
    pd.testing.assert_frame_equal(table(fit), quick)
    assert task in capsys.readouterr().err


@pytest.mark.parametrize("quiet", ["", "argument", "environment", "outer task", "quick work"])
def test_a_task_shows_after_a_while_unless_there_is_a_reason_not_to(quiet, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("LTABAYES_NO_PROGRESS", "1" * (quiet == "environment"))
    outer = progress.progress_bar(False) if quiet == "outer task" else nullcontext()
    patience = 60 if quiet == "quick work" else 0.01
    with outer, progress.working("digging", quiet != "argument", patience):
        time.sleep(0.3)
    assert ("digging" in capsys.readouterr().err) == (not quiet)
