"""Reading a survey's design."""

import numpy as np
import pandas as pd
import pytest

import ltabayes as lta

DESIGN = {"items": {"use": ["u1", "u2"]}, "weights": "w", "strata": "region", "clusters": "school"}


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "u1": [0, 1, 1, 0, None, 1, 0, 1],
            "u2": [1, 1, 0, 0, None, 1, 1, 0],
            "w": [10, 30, 0, 20, 50, 20, 15, 25.0],
            "region": list("nnnnnsss"),
            "school": [1, 1, 2, 3, 4, 1, 2, 2],
        }
    )


def test_those_left_out_keep_their_clusters_in_the_design(frame):
    panel = lta.read_panel(frame, **DESIGN)
    assert panel.survey.sizes == (4, 2)
    assert panel.n_people == 6
    np.testing.assert_allclose(panel.weight, np.array([10, 30, 20, 20, 15, 25]) / 20)
    assert "2 strata (region), 6 clusters (school)" in repr(panel)
    assert "1 person with a weight of 0" in repr(panel)


def test_without_clusters_every_person_is_a_unit(frame):
    panel = lta.read_panel(frame.assign(n=2), **DESIGN | {"clusters": None}, frequency="n")
    assert panel.survey.sizes == (10, 6)


def test_a_long_file_gives_the_same_design(frame, tmp_path):
    long = pd.wide_to_long(frame.reset_index(), "u", "index", "wave").reset_index()
    long.to_csv(path := tmp_path / "long.csv", sep=";", decimal=",", index=False)
    one = lta.read_panel(path, **DESIGN | {"items": ["u"]}, id="index", wave="wave").survey
    other = lta.read_panel(frame, **DESIGN).survey
    assert one.sizes == other.sizes
    np.testing.assert_equal(one.arrays, other.arrays)

    long.loc[0, "w"] = 11
    with pytest.raises(lta.InputError, match="Give all of an id's rows one weight"):
        lta.read_panel(long, **DESIGN | {"items": ["u"]}, id="index", wave="wave")


@pytest.mark.parametrize(
    ("column", "row", "value", "message"),
    [
        ("w", 1, -9, "weight column 'w' holds -9 .* 0 or more"),
        ("w", 1, np.inf, "'w'"),
        ("w", 1, None, "(?s)weight column 'w' is empty in 1 row.*Give 0"),
        ("w", 1, 9999, "weight column 'w' holds 9999, which looks like a missing code"),
        ("region", 1, "NA", "stratum column 'region' holds 'NA'"),
        ("w", slice(None), 0, "Everybody with an answer has a weight of 0"),
        ("region", 1, None, "stratum column 'region' is empty"),
        ("school", 5, 2, "1 stratum with only one cluster .*'s'"),
    ],
)
def test_a_faulty_design_is_named(frame, column, row, value, message):
    frame.loc[row, column] = value
    with pytest.raises(lta.InputError, match=message):
        lta.read_panel(frame, **DESIGN)


def test_a_code_for_all_columns_is_no_cluster_unless_it_could_be_one(frame):
    assert lta.read_panel(frame, **DESIGN, missing=[4]).survey.sizes == (4, 2)
    frame.loc[0, "school"] = -9
    with pytest.raises(lta.InputError, match="cluster column 'school' holds -9"):
        lta.read_panel(frame, **DESIGN, missing=[-9])
    assert lta.read_panel(frame, **DESIGN, missing={"*": [-9], "school": []}).survey.sizes == (5, 2)


def test_a_stratum_is_one_however_it_is_typed(frame):
    frame["region"] = ["Far North", "far north", "Far\xa0North", "Far  North", "FAR NORTH", *"sSs"]
    assert lta.read_panel(frame, **DESIGN).survey.sizes == (4, 2)


def test_decimal_commas_in_one_column_cast_doubt_on_anothers_points(frame, tmp_path):
    frame = frame.assign(w=["1.250", "980"] * 4, age=np.arange(8) + 20.5)
    frame.to_csv(path := tmp_path / "a.txt", sep="\t", decimal=",", index=False)
    with pytest.raises(lta.InputError, match="decimals or thousands"):
        lta.read_panel(path, **DESIGN)
    assert lta.read_panel(path, **DESIGN, decimal=",").survey.weight[:2].tolist() == [1250, 980]


@pytest.mark.parametrize("clusters", ["school", None])
def test_the_covariance_is_the_textbook_sum_over_strata(frame, clusters):
    panel = lta.read_panel(frame, **DESIGN | {"clusters": clusters})
    terms, kind = np.random.default_rng(0).normal(size=(4, 2)), np.array([0, 1, 2, 3, 0, 1])
    z = np.zeros((len(frame), 2))
    z[panel.ids - 1] = panel.weight[:, None] * terms[kind]
    units = pd.DataFrame(z).groupby([frame["region"], frame[clusters] if clusters else frame.index])
    expected = sum(len(own) * own.cov() for _, own in units.sum().groupby(level=0))
    np.testing.assert_allclose(panel.sampling_covariance(terms, kind), expected)
