import numpy as np
import pandas as pd
import pyreadstat
import pytest
from reading import read_waves, refusal

import ltabayes as lta

SCALE = ["never", "sometimes", "often"]
ANSWERS = ["often", "Never", "sometimes", "never", "often"]
POSITIONS = [2, 0, 1, 0, 2]


@pytest.mark.parametrize(
    ("answers", "options"),
    [
        ([3, 1, 2, 1, 3], {}),
        (ANSWERS, {"levels": SCALE}),
        (["10 or more", "0 times", "1-9 times", "0 times", "10 or more"], {}),
        (pd.Categorical.from_codes(POSITIONS, SCALE, ordered=True), {}),
        (pd.Categorical.from_codes(POSITIONS, SCALE), {}),  # as R's plain factors are
    ],
)
def test_an_ordinal_item_takes_its_order_from_wherever_one_is_given(answers, options):
    panel = read_waves(answers, answers, ordinal="y", **options)
    assert panel.items[0].ordinal and panel.answers[:, 1, 0].tolist() == POSITIONS
    assert "y (ordinal)" in str(panel)


def test_value_labels_follow_their_codes(tmp_path):
    labels = {"y": dict(enumerate(SCALE))}
    pyreadstat.write_sav(
        pd.DataFrame({"y": POSITIONS}), tmp_path / "a.sav", variable_value_labels=labels
    )
    assert lta.read_panel(tmp_path / "a.sav", ordinal="y").items[0].levels == tuple(SCALE)


@pytest.mark.parametrize("answers", [ANSWERS, pd.Categorical([a.lower() for a in ANSWERS])])
def test_the_alphabet_is_never_taken_for_a_scale(answers):
    assert "nothing tells the order" in refusal(read_waves, answers, ordinal="y")


def test_dont_know_is_not_put_at_the_top_of_a_scale():
    answers = pd.Categorical.from_codes([0, 1, 2, 3], [*SCALE, "Don't know"], ordered=True)
    assert "no place on its scale" in refusal(read_waves, answers, ordinal="y")


def test_ordinal_items_are_named_as_numeric_ones_are_and_come_after_the_categorical():
    frame = pd.DataFrame({"a1": [1, 2, 3], "a2": [3, 2, 1], "b1": [0, 1, 1], "b2": [1, 0, 1]})
    for options in [
        {"items": "{item}{wave}", "ordinal": ["A"]},
        {"items": {"b": "b{wave}"}, "ordinal": {"a": "a{wave}"}},
    ]:
        panel = lta.read_panel(frame, **options)
        assert [(i.name, i.ordinal) for i in panel.items] == [("b", False), ("a", True)]
        assert panel.answers[:, 1].tolist() == [[1, 2], [0, 1], [1, 0]]
    assert all(item.ordinal for item in lta.read_panel(frame, ordinal="{item}{wave}").items)
    reading = {"items": "{item}{wave}", "ordinal": "a"}
    assert "Choose one" in refusal(lta.read_panel, frame, **reading, counts="a")
    assert "not among the items" in refusal(lta.read_panel, frame, **reading | {"ordinal": "c"})


@pytest.mark.parametrize(("family", "code"), [("continuous", 999), ("counts", 999), ("counts", -1)])
def test_a_code_for_a_state_is_kept_and_other_codes_are_still_caught(family, code):
    answers, reading = [*range(30), code, code], {family: "y"}
    message = refusal(read_waves, answers, **reading)
    assert f"codes={{'y': [{code}]}}" in message and f"--known STATE=y:{code}" in message
    reading["codes"] = {"y": [code]}
    panel = read_waves(answers, missing=[code], **reading)
    assert panel.numbers[-1, 0, 0] == code and panel.codes == {"y": [code]}
    text = " ".join(str(panel).split())
    assert f"lowest 0 mean 14.5 highest 29 code {code} 2" in text
    assert "holds -99" in refusal(read_waves, [*answers, -99], **reading)


@pytest.mark.parametrize("code", [99, "dead"])
def test_a_code_among_levels_is_a_level_and_leaves_the_scale_in_order(code):
    answers = np.array([1, 2, 3, code] * 10, dtype=object)
    (item,) = read_waves(answers, ordinal="y", codes={"y": code}).items
    assert item.levels == ("1", "2", "3", str(code)) and item.ordinal


def test_text_cannot_be_a_code_in_a_numeric_item():
    answers = ["1.5", "2.5", "dead"]
    assert "must be a number" in refusal(read_waves, answers, continuous="y", codes={"y": "dead"})
