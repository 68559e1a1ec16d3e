"""A slow table shows a bar on a terminal, and is the same table."""

import pandas as pd
import pytest
from fits import known_fit

import ltabayes as lta
from ltabayes.results.tables import waiting
from ltabayes.results.tables.sharing import sharing


@pytest.mark.parametrize(
    ("table", "task"), [(lta.classify, "classifying"), (lta.prior_sensitivity, "sensitivity")]
)
def test_a_bar_appears_only_once_a_table_is_slow(table, task, monkeypatch, capsys):
    fit = known_fit("base", draws=40)[2]
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(waiting, "PATIENCE", 1e9)
    quick = table(fit)
    monkeypatch.setattr(waiting, "PATIENCE", 0)
    with sharing(lambda own: own):
        table(fit)
    assert task not in capsys.readouterr().err
    pd.testing.assert_frame_equal(table(fit), quick)
    assert task in capsys.readouterr().err
