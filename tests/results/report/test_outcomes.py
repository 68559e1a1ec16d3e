import numpy as np
import pandas as pd
import pytest
from docx import Document
from outcomes import fitted, people
from reading import refusal

import ltabayes as lta
from ltabayes.results.report.contents import contents


@pytest.fixture(scope="module")
def frame():
    return people()


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """No figure shows an outcome, and figures take most of a report's time."""
    monkeypatch.setattr("ltabayes.results.report.page._figures", lambda *_: {})


def shared(fit, *requests, fewest=10):
    """The text of each section on outcomes."""
    tables = [lta.distal(fit, **request) for request in requests] or None
    with contents(fit, fewest, distal=tables) as found:
        parts = {key: part for key, part in found.parts.items() if key.startswith("outcome")}
    return {key: f"{p.matrices} {p.table.to_csv()} {p.table.attrs}" for key, p in parts.items()}


def withheld(texts):
    return [key for key, text in texts.items() if "withheld" in text]


def test_the_report_has_every_outcome_with_its_differences_and_test(frame, tmp_path):
    fit = fitted(frame, "gibbs")
    page = lta.report(fit, tmp_path, formats="docx").read_text()
    table, means = lta.distal(fit, "y"), pd.read_csv(tmp_path / "outcomes.csv")
    assert table.attrs["description"] in page and table.attrs["notes"][-1].split(", p")[0] in page
    assert np.allclose(means["mean"][:2], table["mean"], atol=0.005) and len(means) == 2 + 6
    assert "people" not in means and len(pd.read_csv(tmp_path / "outcome_differences.csv")) == 4
    assert "We related the states to y and job" in page and "in a cut posterior" in page
    captions = [p.text for p in Document(tmp_path / "report-tables.docx").paragraphs]
    assert sum("by the state at wave 2" in caption for caption in captions) == 4


def test_tables_that_are_given_replace_the_default(frame):
    fit, request = fitted(frame), {"outcome": "y", "move": "1 to 2"}
    texts = shared(fit, request, request | {"differences": True})
    assert list(texts) == ["outcomes 0", "outcome_differences 0"] and not withheld(texts)
    assert "State 1 to State 2" in texts["outcomes 0"]
    assert "from distal" in refusal(lta.write_tables, fit, "t.tex", distal=[lta.prevalence(fit)])


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame["y"].mask(frame.index == 3, 777.7),  # an outlier
        lambda frame: frame["y"].where(frame.index < 6),  # few have it
        lambda frame: frame["y"].where(frame.index < 6, 0),  # few differ
        lambda frame: np.where(frame.index < 3, "prison", "free"),  # one of two levels is rare
    ],
)
def test_an_outcome_that_a_few_people_make_is_withheld_whole(frame, change):
    reading = {"outcomes": ["secret", "y"], "missing": {"secret": []}}
    fit = fitted(frame.assign(secret=change(frame)), **reading)
    texts = shared(fit)
    assert withheld(texts) == ["outcomes 0"] and "outcome_differences 0" not in texts
    assert "prison" not in texts["outcomes 0"] and "Wald" not in texts["outcomes 0"]
    assert not withheld(shared(fit, fewest=0))


def test_a_rare_level_is_pooled_with_the_next_rarest_as_if_it_were_read_so(frame):
    frame = frame.assign(job=frame["job"].mask(frame.index < 3, "prison"))
    merged = frame["job"].replace(frame["job"].value_counts().index[-2:].tolist(), "(other levels)")
    with contents(fitted(frame, outcomes="job"), 10) as found:
        table = found.parts["outcomes 0"].table
    expected = lta.distal(fitted(frame.assign(job=merged), outcomes="job"), "job")
    assert len(table) == 6 and "pooled" in " ".join(table.attrs["notes"])
    assert np.allclose(table[["mean", "sd"]], expected.loc[table.index, ["mean", "sd"]], atol=1e-3)


def test_a_rare_levels_name_is_in_no_file(frame, tmp_path):
    fit = fitted(frame.assign(job=frame["job"].mask(frame.index < 3, "prison")))
    lta.report(fit, tmp_path, formats="tex")
    assert not [path for path in tmp_path.iterdir() if b"prison" in path.read_bytes()]


def test_two_tables_cannot_be_subtracted_to_give_a_few_peoples_outcomes(frame):
    frame = frame.assign(z=frame["z"].mask(frame.index == 0), twin=1.0 * (frame.index == 1))
    fit, y = fitted(frame, covariates=["z", "twin"]), {"outcome": "y"}
    assert withheld(shared(fit, y, y | {"adjust": "z"})) == ["outcomes 1"]
    assert withheld(shared(fit, y | {"adjust": "z"}, y | {"wave": 1})) == ["outcomes 1"]
    assert withheld(shared(fit, y | {"adjust": "twin"})) == ["outcomes 0"]
    assert not withheld(shared(fit, y, y | {"wave": 1}, {"outcome": "job", "adjust": "z"}))


def test_the_rule_counts_people_and_not_weight(frame):
    is_rare = frame.index < 30
    frame = frame.assign(job=frame["job"].mask(is_rare, "prison"), w=np.where(is_rare, 0.01, 1))
    assert "prison" in shared(fitted(frame, weights="w"))["outcomes 1"]
    frame["w"] = np.where(is_rare, 5, 1)
    assert "prison" not in str(shared(fitted(frame, weights="w"), fewest=31))
