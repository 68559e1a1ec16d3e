"""People, waves and frequencies, in long and wide tables."""

import io

import numpy as np
import pandas as pd
import pytest
from reading import LONG, content, read_waves, refusal, survey

import ltabayes as lta
from ltabayes.data.limits import MAX_LEVELS, MAX_WAVES

pytestmark = pytest.mark.filterwarnings("error")


def read_long(labels, **options):
    """Two people, whose rows come last wave first, and whose answer is the wave's position."""
    order = np.tile(np.arange(len(labels))[::-1], 2)
    frame = pd.DataFrame({"t": pd.Series(labels).iloc[order].array, "y": order})
    frame["id"] = np.repeat([1, 2], len(labels))
    return lta.read_panel(frame, id="id", wave="t", items="y", **options)


@pytest.mark.parametrize(
    ("labels", "steps"),
    [
        ([f"w{number}" for number in range(1, 11)], [1] * 9),
        (["2", "10", "11.5"], [8, 1.5]),
        ([0, 6, 12, 99 * 2], [6, 6, 186]),
        (["Wave 9", "wave10"], [1]),
        (["day -2", "day -1", "day 1"], [1, 2]),
        ([202011, 202012, 202101], [1, 1]),
        (["2020-01-31", "2020-02-29", "2020-03-31"], [1, 1]),
        (pd.to_datetime(["2019-03-01", "2020-03-01", "2021-03-01"]), [12, 12]),
        (pd.date_range("2020-03-22", periods=3, freq="7D", tz="Europe/Zurich"), [7, 7]),
        (["15/12/2019", "15/01/2020", "15/03/2020"], [1, 2]),
        (["12/15/2019", "1/15/2020"], [1]),
        (["Nov.99", "Dec.99", "Jan.00"], [1, 1]),
        (["1 December 2019", "1 January 2020"], [1]),
        (["Q4 2019", "Q1 2020", "Q2 2020"], []),
        (["01/03/2020", "01/04/2020"], []),
        (pd.Categorical(["pre", "post"], ["pre", "post"]), []),
    ],
    ids=str,
)
def test_waves_take_their_natural_order(labels, steps):
    panel = read_long(labels)
    assert panel.answers[0, :, 0].tolist() == list(range(len(labels)))
    assert np.diff(panel.times).tolist() == steps


@pytest.mark.parametrize(
    "labels",
    [
        ["pre", "post"],
        ["98", "03", "08"],
        ["y98", "y03"],
        ["02/01/2020", "01/02/2020"],
        ["Nov", "Dec", "Jan"],
        ["Jan 15", "Feb 12"],
        ["baseline", "w1", "w2"],
        ["Spring 2020", "Autumn 2020"],
    ],
    ids=str,
)
def test_order_that_cannot_be_told_must_be_given(labels):
    assert "waves=" in refusal(read_long, labels)
    assert read_long(labels, waves=labels).answers[0, :, 0].tolist() == list(range(len(labels)))


def test_waves_option_orders_labels_and_adds_waves():
    assert read_long([1, 2], waves=["2", "1"]).answers[0, :, 0].tolist() == [1, 0]
    assert read_long([1, 2], waves={1: "before", 2: "after"}).waves == ("before", "after")
    assert read_long([1, 2], waves=[2001, 2005]).times == (2001, 2005)
    assert read_long([1, 3], waves=[1, 2, 3]).answers[0, :, 0].tolist() == [0, -1, 1]
    assert "holds 3" in refusal(read_long, [1, 2, 3], waves=[1, 2])
    assert "repeats" in refusal(read_long, [1, 2], waves=[1, "1", 2])


def test_absent_rows_are_missing_and_fixed_covariates_fill_them():
    frame = survey().drop(index=1)
    panel = lta.read_panel(frame, **LONG)
    income, town = panel.covariates
    assert panel.answers[0, 1].tolist() == [-1, -1]
    assert np.isnan(income.values[0, 1])
    assert town.levels[int(town.values[0, 1])] == frame.town[0]


def test_repeated_id_and_wave_is_refused_by_name():
    frame = pd.concat([survey(), survey().iloc[[4]]])
    message = refusal(lta.read_panel, frame, **LONG)
    assert "id 2 (column 'id') has wave 2 (column 'wave') twice, in row 5 and row 61" in message


def test_long_table_without_its_wave_column_is_refused():
    assert "wave=" in refusal(lta.read_panel, survey(), id="id", items=["smoke"])
    assert "id=" in refusal(lta.read_panel, survey(), wave="wave", items=["smoke"])


@pytest.mark.parametrize(
    "ids", [["007", "7"], ["b", "B"], [2**62 + 1, 2**62 + 2], [10**17 + 1, 10**17], ["NA", "Al"]]
)
def test_ids_are_kept_exactly_and_in_file_order(ids):
    text = f"id,y\n{ids[0]},0\n{ids[1]},1\n"
    assert list(map(str, lta.read_panel(io.StringIO(text), id="id", items="y").ids)) == list(
        map(str, ids)
    )


@pytest.mark.parametrize("column", ["id", "wave"])
def test_row_without_an_id_or_wave_is_refused(column):
    frame = survey()
    frame[column] = frame[column].mask(frame.index == 3)
    for source in (frame, io.StringIO(frame.to_csv(index=False, na_rep="NA"))):
        assert f"{column!r} is empty in 1 row" in refusal(lta.read_panel, source, **LONG)


def test_missing_codes_spare_ids_waves_and_frequencies():
    frame = pd.DataFrame({"id": [9, 9, 1], "t": [8, 9, 9], "n": [9, 9, 2], "y": [0, 9, 1]})
    panel = lta.read_panel(frame, id="id", wave="t", frequency="n", items="y", missing=[9])
    assert (panel.ids.tolist(), panel.waves, panel.n_people) == ([9, 1], ("8", "9"), 11)
    assert panel.answers[..., 0].tolist() == [[0, -1], [-1, 1]]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(-1, "-1 in row 2"), (1.5, "1.5 in row 2"), ("x", "'x'"), (None, "empty"), (1e30, "limit")],
)
def test_frequency_must_count_people(bad, cause):
    frame = pd.DataFrame({"y": [0, 1], "n": [3, bad]})
    message = refusal(lta.read_panel, frame, items="y", frequency="n")
    assert "'n'" in message
    assert cause in message


def test_frequency_cannot_change_within_a_person():
    frame = survey().assign(n=lambda frame: frame.wave)
    assert "another row of that id" in refusal(lta.read_panel, frame, frequency="n", **LONG)


def test_silent_people_and_rows_of_no_people_are_left_out_and_counted():
    frame = pd.DataFrame({"y": [0, None, 2, 1], "n": [3, 4, 0, 1]})
    panel = lta.read_panel(frame, items="y", frequency="n")
    assert (panel.ids.tolist(), panel.items[0].levels) == ([1, 4], ("0", "1"))
    assert "Left out 4 people with no answer at all." in panel.notes
    assert "Left out 1 row with a frequency of 0." in panel.notes
    assert "one wave" in panel.notes[0]


def test_visit_times_are_refused_but_a_rotating_panel_is_not():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(range(60), 3), "y": rng.integers(0, 2, 180)})
    frame["visit"] = (np.tile(range(3), 60) + rng.uniform(0, 0.5, 180)).round(2)
    frame["month"] = frame.id // 3 + np.tile(range(3), 60)
    assert "time= (--time)" in refusal(lta.read_panel, frame, id="id", wave="visit", items="y")
    assert lta.read_panel(frame, id="id", wave="month", items="y").n_waves == 22


def test_one_person_over_ten_thousand_waves_reads():
    answers = np.random.default_rng(0).integers(0, 3, 10_000)
    frame = pd.DataFrame({"id": 1, "t": range(10_000), "y": answers})
    panel = lta.read_panel(frame, id="id", wave="t", items="y")
    np.testing.assert_array_equal(panel.answers[0, :, 0], answers)
    assert len(str(panel)) < 1000


@pytest.fixture(scope="module")
def wide():
    frame = survey().pivot(index=["id", "town"], columns="wave")
    frame.columns = [f"{name}_w{wave}" for name, wave in frame.columns]
    return frame.reset_index()


@pytest.mark.parametrize(
    "items",
    [
        "{item}_w{wave}",
        ["smoke_w{wave}", "mood_w{wave}"],
        {"smoke": "{item}_w{wave}", "mood": ["mood_w1", "mood_w2", "mood_w3"]},
        {"smoke": "smoke_w1:smoke_w3", "mood": ["mood_w{wave}"]},
    ],
    ids=str,
)
def test_short_names_for_wide_columns_give_the_long_panel(wide, items):
    covariates = {"income": "income_w{wave}", "town": "town"}
    panel = lta.read_panel(wide, id="id", items=items, covariates=covariates)
    assert content(panel) == content(lta.read_panel(survey(), **LONG))


def test_item_that_a_wave_did_not_ask_is_missing_there(wide):
    frame = wide.drop(columns="mood_w2")
    for mood in ("mood_w{wave}", ["mood_w1", None, "mood_w3"], ["mood_w1", "", "mood_w3"]):
        panel = lta.read_panel(frame, items={"smoke": "smoke_w{wave}", "mood": mood})
        assert (panel.answers[:, 1, 1] == -1).all()
        assert panel.answers[:, 2, 1].tolist() == (frame.mood_w3 - 1).fillna(-1).tolist()
    short = {"smoke": "smoke_w1:smoke_w3", "mood": ["mood_w1", "mood_w3"]}
    assert "'mood' has 2 columns, but there are 3 waves" in refusal(
        lta.read_panel, frame, items=short
    )


@pytest.mark.parametrize("waves", [["pre", "post"], ["98", "03", "08"]])
def test_column_names_of_no_known_order_need_waves(waves):
    frame = pd.DataFrame({f"y_{wave}": [at] for at, wave in enumerate(waves)}).iloc[:, ::-1]
    frame["birth_year"] = 1990
    assert "waves=" in refusal(lta.read_panel, frame, items="{item}_{wave}")
    panel = lta.read_panel(frame, items="{item}_{wave}", waves=waves)
    assert panel.answers.ravel().tolist() == list(range(len(waves)))


def test_pattern_takes_numbers_in_order_and_spares_other_columns():
    frame = pd.DataFrame({"a10": [1], "a9": [0], "age": [30], "a11": [5]})
    panel = lta.read_panel(frame, items="a{wave}", frequency="a11")
    assert (panel.waves, panel.answers.ravel().tolist()) == (("9", "10"), [0, 1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"items": None}, "items="),
        ({"items": ["smok"]}, "Did you mean 'smoke'?"),
        ({"items": ["smoke", "smoke"]}, "named twice"),
        ({"items": ["smoke", "wave"]}, "used twice"),
        ({"items": {"y": ["smoke", "mood"]}}, "wide table"),
        ({"covariates": ["smoke"]}, "both an item and a covariate"),
        ({"levels": {"mod": [1, 2, 3]}}, "Did you mean 'mood'?"),
        ({"missing": {"mod": [3]}}, "Did you mean 'mood'?"),
        ({"continuous": ["mod"]}, "Did you mean 'mood'?"),
        ({"categorical": ["twon"]}, "Did you mean 'town'?"),
        ({"id": ["id", "town"]}, "one column"),
    ],
    ids=str,
)
def test_mistaken_option_is_named(options, cause):
    assert cause in refusal(lta.read_panel, survey(), **LONG | options)


def test_input_past_a_limit_is_refused():
    assert "limit" in refusal(read_waves, [0, 1], levels=range(MAX_LEVELS + 1))
    assert "limit" in refusal(lta.read_panel, np.zeros((1, MAX_WAVES + 1, 1)))
    assert "limit" in refusal(lta.read_panel, np.broadcast_to(0, (10**7, 100, 10)))
    frame = pd.DataFrame({"id": np.arange(80_000) // 2, "y": 0})
    frame["t"] = frame.id // 2 + np.arange(80_000) % 2
    assert "cells" in refusal(lta.read_panel, frame, id="id", wave="t", items="y")


@pytest.mark.parametrize(
    ("columns", "labels", "times"),
    [
        (["Nov.93", "Dec.93", "Feb.94"], ("Nov.93", "Dec.93", "Feb.94"), (0, 1, 3)),
        (["Dec.93", "Nov.93", "Feb.94"], ("1", "2", "3"), ()),
        (["V1", "V2", "V3"], ("1", "2", "3"), ()),
    ],
)
def test_a_lone_items_columns_label_the_waves_if_they_are_rising_dates(columns, labels, times):
    frame = pd.DataFrame(
        [[0, 1, 1, 4, 5, 6], [1, 0, 0, 5, 3, 4]], columns=[*columns, "x1", "x2", "x3"]
    )
    items = {"job": f"{columns[0]}:{columns[-1]}"}
    panel = lta.read_panel(frame, items=items, covariates={"x": "x{wave}"})
    assert (panel.waves, panel.times) == (labels, times)
    assert panel.answers[0, :, 0].tolist() == [0, 1, 1]
    assert panel.covariates[0].values[0].tolist() == [4, 5, 6]
