import numpy as np
import pandas as pd
import pyreadstat
import pytest
from reading import refusal

import ltabayes as lta

DATES = pd.to_datetime(["2020-03-25", "2020-01-31", "2021-02-01", "2020-02-01", "2020-01-31"])
LONG = {"id": "id", "time": "t", "items": "y"}


def table(t=(5.5, 0, 9, 1, 0.0), **others):
    return pd.DataFrame({"id": list("babab"), "t": t, "y": [1, 2, 2, 1, 2]} | others)


def test_visits_are_put_in_order_and_people_keep_theirs():
    panel = lta.read_panel(table(), **LONG)
    assert panel.ids.tolist() == ["b", "a"] and panel.visits.tolist() == [3, 2]
    assert panel.time.tolist() == [0, 5.5, 9, 0, 1] and not panel.dated
    assert panel.answers.ravel().tolist() == [1, 0, 1, 1, 0]
    text = " ".join(str(panel).split())
    assert "2 people, 5 visits" in text and "1 0 1 2 2 2 1 3" in text
    assert "between visits: from 1 to 5.5, median 3.5" in text


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        DATES.date,
        DATES.tz_localize("Europe/Oslo"),
        DATES.strftime("%Y%m%d").astype(int),
        DATES.strftime("%Y%m%d%H%M").astype(int),
        *map(DATES.strftime, ["%m/%d/%Y %I:%M %p", "%d%b%Y:%H:%M:%S", "%A, %B %d, %Y"]),
        *map(DATES.strftime, ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d%b%Y"]),
    ],
)
def test_dates_count_in_days(dates):
    panel = lta.read_panel(table(dates), **LONG)
    assert panel.dated and panel.elapsed.tolist() == [0, 54, 367, 0, 1]
    assert panel.when(0) == "2020-01-31"


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "sav", "dta", "parquet"])
def test_dates_survive_every_format(suffix, tmp_path):
    frame, path = table(DATES), tmp_path / f"a.{suffix}"
    if suffix in ("sav", "dta"):
        getattr(pyreadstat, f"write_{suffix}")(frame, path)
    else:
        getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(path, index=False)
    assert lta.read_panel(path, **LONG).elapsed.tolist() == [0, 54, 367, 0, 1]


@pytest.mark.parametrize(
    ("form", "dates"), [("%tdDD/NN/CCYY", DATES.date), ("%tcDDmonCCYY_HH:MM", DATES)]
)
def test_statas_dates_are_dates_however_they_are_displayed(form, dates, tmp_path):
    pyreadstat.write_dta(table(dates), tmp_path / "a.dta", variable_format={"t": form})
    assert lta.read_panel(tmp_path / "a.dta", **LONG).when(0) == "2020-01-31"


@pytest.mark.parametrize(
    ("times", "days"),
    [
        (DATES - DATES.min(), [0, 54, 367, 0, 1]),
        ([202001, 201912, 202002, 202001, 201912], [0, 31, 62, 0, 31]),
        (["01/20/69", "12/31/68", "01/21/69", "01/01/69", "12/31/68"], [0, 20, 21, 0, 1]),
    ],
)
def test_durations_months_and_short_years_count_in_days(times, days):
    assert lta.read_panel(table(times), **LONG).elapsed.tolist() == days


@pytest.mark.parametrize(("form", "code"), [("%Y%m%d", 99999999), ("%Y-%m-%d", "unknown")])
def test_a_row_whose_date_is_a_missing_code_and_has_no_answer_is_no_visit(form, code):
    frame = pd.concat([table(DATES.strftime(form)), pd.DataFrame({"id": ["a"], "t": [str(code)]})])
    assert lta.read_panel(frame, **LONG, missing=[code]).elapsed.tolist() == [0, 54, 367, 0, 1]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([5, 0, 5, 1, 0], "Id b has two visits at the time 5"),
        ([5, 0, 9, None, 0], "id a has no time"),
        ([5, 0, 9, "later", 0], "'later'"),
        ([5, 0, 9, 9999, 1], "looks like a missing code"),
        (["01/02/2020", "02/03/2020", "03/04/2020", "01/01/2020", "05/05/2020"], "which part"),
        ([*DATES[:4].strftime("%Y-%m-%d"), "soon"], "'soon'"),
        ([20200325, 20200131, 20210201, 20200231, 20200131], "20200231 is none"),
        (DATES.strftime("%d%m%Y").astype(int), "seems to hold dates"),
        (DATES.strftime("%y%m%d").astype(int), "seems to hold dates"),
        (["Jan 5", "Feb 6", "Mar 7", "Apr 8", "May 9"], "dates in one form"),
    ],
)
def test_a_time_that_cannot_be_trusted_is_refused(times, message):
    assert message in refusal(lta.read_panel, table(times), **LONG)


def test_codes_for_all_columns_blank_only_a_time_that_is_out_of_line():
    assert 99 in lta.read_panel(table([50, 0, 99, 120, 0]), **LONG, missing=[99]).time
    assert "no time" in refusal(lta.read_panel, table([5, 0, 9, 9999, 1]), **LONG, missing=[9999])


@pytest.mark.parametrize("time", ["t{wave}", "t1:t3", ["t1", "t2", "t3"]])
def test_a_wide_table_has_a_column_of_times_for_each_visit(time):
    frame = pd.DataFrame(
        {
            "t1": [0, 0],
            "t2": [5.5, 1],
            "t3": [9, -9],
            "y1": 2,
            "y2": 1,
            "y3": [2, None],
            "x": [3, 4],
        }
    )
    panel, long = lta.read_panel(frame, time=time, items={"y": "y{wave}"}, covariates="x"), table()
    assert panel.covariate("x").values.ravel().tolist() == [3, 3, 3, 4, 4]
    for field in ("time", "visits", "answers"):
        assert np.array_equal(getattr(panel, field), getattr(lta.read_panel(long, **LONG), field))


def test_what_is_a_persons_holds_at_all_their_visits_and_a_mark_does_not():
    frame = table(
        sex=["f", None, None, "m", None], sure=[None, 1, None, None, 1], w=[1, 3, 1, 3, 1]
    )
    frame = pd.concat([frame, pd.DataFrame({"id": ["c"], "t": [0], "w": [2]})])
    panel = lta.read_panel(frame, **LONG, covariates=["sex", "sure", "t"], weights="w")
    assert panel.covariate("sex").values.ravel().tolist() == [0, 0, 0, 1, 1]
    assert np.nansum(panel.covariate("sure").values) == 2
    assert panel.covariate("t").values.ravel().tolist() == panel.time.tolist()
    assert panel.weight.tolist() == [0.5, 1.5] and panel.left_out[0][1] == 1


def test_new_people_must_be_timed_as_the_models_own():
    model = lta.LTA(lta.read_panel(table(), **LONG), 2)
    assert model.with_panel(lta.read_panel(table()[2:], **LONG)).panel.visits.tolist() == [2, 1]
    assert "dates" in refusal(model.with_panel, lta.read_panel(table(DATES), **LONG))
    assert "visit times" in refusal(model.with_panel, lta.read_panel(table(), items="y"))
    assert "for waves" in refusal(lta.read_panel, table(), **LONG, wave="t")
