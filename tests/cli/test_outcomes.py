import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from outcomes import ITEMS, people

import ltabayes as lta
from ltabayes.cli.main import main
from ltabayes.results.distal import analysis

FIT = f'fit people.csv --item "{ITEMS}" --states 2 --seed 1'


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, undrawn):
    monkeypatch.chdir(tmp_path)
    people().assign(w=np.arange(600) % 3 + 1, psu=np.arange(600) % 20).to_csv("people.csv")
    return lambda command: (main(shlex.split(command)), "".join(capsys.readouterr()))


def test_fit_prints_and_reports_outcomes_and_report_asks_for_others(run):
    code, text = run(f"{FIT} --engine gibbs --outcome y,job --adjust z --out results")
    table = lta.distal(lta.load("results-fits/gibbs.nc"), "y", adjust="z")
    assert code == 0 and table.attrs["description"] in text and "does not use" not in text
    assert f"{table['mean'].iloc[1]:.3f} [" in text and "share part" in text
    assert pd.read_csv("results/outcomes.csv")["of"].nunique() == 2

    code, text = run(
        "report results-fits/gibbs.nc --outcome y --by-wave 1 --by-move 1:2 --out more"
    )
    assert code == 0 and "State 1 to State 2" in text and "job" not in text
    assert list(pd.read_csv("more/outcomes.csv").groupby("of", sort=False).size()) == [2, 4]


def test_maximum_likelihood_takes_the_design_into_its_errors_and_outcomes(run):
    flags = "--engine ml --weights w --clusters psu --outcome y --method two-step --fits fits"
    code, text = run(f"{FIT} {flags}")
    assert code == 0 and "two-step estimator" in text
    assert lta.load("fits/ml.nc").attrs["errors"] == "sandwich"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--outcome y --by-wave 3", "no level '3'"),
        ("--outcome y --method two-step", "maximum-likelihood"),
        ("--adjust z", "need an outcome"),
    ],
)
def test_a_mistake_is_refused_before_any_sampling(run, flags, message):
    code, text = run(f"{FIT} --engine gibbs {flags} --fits fits")
    assert code == 2 and message in text and not Path("fits/gibbs.nc").exists()


def test_an_outcome_that_allows_no_table_does_not_stop_the_rest(run):
    code, text = run(f"{FIT} --states 1 --engine ml --outcome y --out results")
    assert code == 0 and "No table of y: With one state" in text
    assert Path("results/report.html").exists()


def test_an_outcome_is_analysed_once_for_the_terminal_and_the_report(run, monkeypatch):
    solved, solve = [], analysis.bch
    monkeypatch.setattr(analysis, "bch", lambda *given: solved.append(1) or solve(*given))
    code, _ = run(f"{FIT} --engine ml --outcome y --adjust z --out results")
    assert code == 0 and len(solved) == 1
    assert "by BCH weights, with linear adjustment for z" in Path("results/report.html").read_text()
