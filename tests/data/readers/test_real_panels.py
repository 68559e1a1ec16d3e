"""Every real panel reads to the size that its source states."""

import json

import pandas as pd
import pytest
from reading import content, refusal

import ltabayes as lta

pytestmark = pytest.mark.filterwarnings("error")

LSAY = {"enjoy": ["AB39M", "GA33A"], "useful": ["AB39T", "GA33H"], "logic": ["AB39U", "GA33I"]}
LSAY |= {"job": ["AB39W", "GA33K"], "adult": ["AB39X", "GA33L"]}


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "reference" / "maximum_likelihood.json").read_text("utf-8"))


@pytest.fixture
def read(shared):
    return lambda name, **options: lta.read_panel(shared / "data" / name, **options)


def test_every_reference_case_reads_as_given(cases, read):
    people = {
        "marijuana.csv": 237,
        "marijuana_missing.csv": 237,
        "psid.csv": 1446,
        "srhs.csv": 7074,
        "lsay.csv": 3061,
        "lsay_female.dat": 3092,
        "lsay_three_waves.sav": 3099,
        "gss82.csv": 1202,
        "carcinoma.csv": 118,
        "speed.csv": 1,
    }
    found = {(case["file"], read(case["file"], **case["read"]).n_people) for case in cases.values()}
    assert found == set(people.items())


PANELS = {
    "marijuana_alcohol.csv": ({"items": "{item}{wave}"}, (269, 5, 2, 6)),
    "addhealth.csv": ({"items": "{item}w{wave}", "covariates": "SEX"}, (2061, 2, 8, 16)),
    "biofam.csv": ({"items": "a{wave}", "covariates": "birthyr"}, (2000, 16, 1, 8)),
    "mvad.csv": ({"items": {"activity": "Jul.93:Jun.99"}, "id": "id"}, (712, 72, 1, 6)),
    "heart.csv": ({"id": "id", "wave": "time", "continuous": ["sap", "dap", "hr"]}, (125, 6, 3, 0)),
    "speed.csv": (
        {"id": "id", "wave": "trial", "items": "corr", "continuous": "rt"},
        (1, 439, 2, 2),
    ),
    "psid.csv": (
        {
            "id": "id",
            "wave": "time",
            "items": "Y1Fertility:Y2Employment",
            "covariates": "X1Race:X9Income",
        },
        (1446, 7, 2, 4),
    ),
}


@pytest.mark.parametrize("name", PANELS)
def test_people_waves_items_and_responses(name, read):
    options, size = PANELS[name]
    panel = read(name, **options)
    assert (panel.n_people, panel.n_waves, len(panel.item_names), len(panel.responses)) == size


def test_lsay_is_the_same_as_csv_and_as_mplus_file(shared, read):
    names = list(pd.read_csv(shared / "data" / "lsay.csv", nrows=0))
    options = {"items": LSAY, "covariates": ["FEMALE", "MATHG7"]}
    panel = read("lsay.csv", missing=[9999], **options)
    assert content(panel) == content(read("lsay.dat", names=names, **options))
    assert "Left out 31 people with no answer at all." in panel.notes
    assert "missing=[9999]" in refusal(read, "lsay.csv", **options)
    assert "'MATHG7'" in refusal(read, "lsay.csv", missing=dict.fromkeys(LSAY, 9999), **options)


def test_stale_labels_invent_no_levels(cases, read):
    (options,) = [case["read"] for case in cases.values() if case["file"].endswith(".sav")]
    panel = read("lsay_three_waves.sav", **options)
    assert {item.levels for item in panel.items} == {("0", "1")}
    assert "missing=[9999]" in refusal(read, "lsay_three_waves_9999.sav", **options)
    assert content(read("lsay_three_waves_9999.sav", missing=[9999], **options)) == content(panel)


def test_visit_times_and_survey_weights_are_refused(read):
    assert "time= (--time)" in refusal(read, "cav.csv", id="PTNUM", wave="years", items="state")
    assert "whole number" in refusal(read, "biofam.csv", items="a{wave}", frequency="wp00tbgs")


def test_stata_file_accounts_for_every_row(shared, read):
    frame = pd.read_stata(shared / "data" / "lsay_grade7.dta", convert_categoricals=False)
    silent = int(frame.filter(like="recode").isna().all(axis=1).sum())
    panel = read("lsay_grade7.dta", items="ab39arecode:ab39xrecode")
    assert (panel.n_people + silent, panel.n_waves, len(panel.items)) == (2917, 1, 10)
    assert f"Left out {silent} people with no answer at all." in panel.notes
    assert panel.items[0].levels[:2] == ("strongly disagree", "disagree")
