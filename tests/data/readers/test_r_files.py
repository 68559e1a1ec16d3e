"""R's own types, written here as R lays them out."""

from dataclasses import dataclass

import numpy as np
import pytest
import rdata
from rdata.conversion.to_r import DEFAULT_CLASS_MAP, build_r_list, build_r_object
from rdata.parser import RObjectType
from reading import refusal

import ltabayes as lta
from ltabayes.data.readers.columns import list_columns

pytestmark = pytest.mark.filterwarnings("error")

A, B = np.array([1.0, 2, 3, 1]), np.array([2.0, 3, 1, 1])
ITEMS = {"items": {"y": ["a", "b"]}}
ANSWERS = [[0, 1], [1, 2], [2, 0], [0, 0]]


@dataclass
class R:
    """A vector or a list with attributes."""

    value: object
    attributes: dict


def construct(source, converter):
    node = converter.convert_to_r_object(source.value)
    node.attributes = converter.convert_to_r_attributes(source.attributes)
    node.info.attributes, node.info.object = True, "class" in source.attributes
    return node


def compact(run, converter):
    """R's short form of a run such as 4:1."""
    symbols = [converter.convert_to_r_sym(name) for name in ("compact_intseq", "base")]
    info = build_r_list([*symbols, converter.convert_to_r_object(13)])
    state = converter.convert_to_r_object(np.array([len(run), run.start, run.step], float))
    return build_r_object(
        RObjectType.ALTREP, value=(info, state, converter.convert_to_r_object(None))
    )


def text(*words):
    return np.array(words, object)


def frame(**columns):
    columns = {"a": A, "b": B} | columns
    count = np.ma.array([0, -4], mask=[True, False], dtype=np.int32)
    attributes = {"names": text(*columns), "class": "data.frame", "row.names": count}
    return R(list(columns.values()), attributes)


def matrix(cells, *names):
    attributes = {"dim": np.array(np.shape(cells), np.int32)}
    if names:
        attributes["dimnames"] = [None, text(*names)]
    return R(np.ravel(cells, "F"), attributes)


def labelled(cells, labels, **missing):
    codes = R(np.array(list(labels.values())), {"names": text(*labels)})
    return R(np.array(cells), {"labels": codes, "class": "haven_labelled", **missing})


@pytest.fixture
def save(tmp_path):
    def write(content, **options):
        is_workspace = isinstance(content, dict)
        path = tmp_path / ("survey.RData" if is_workspace else "survey.rds")
        writer = rdata.write_rda if is_workspace else rdata.write_rds
        writer(
            path,
            content,
            constructor_dict={**DEFAULT_CLASS_MAP, R: construct, range: compact},
            **options,
        )
        return path

    return write


def answers(path, **options):
    return lta.read_panel(path, **ITEMS | options).answers[..., 0].tolist()


@pytest.mark.parametrize(
    "column",
    [
        labelled([2.0, 1, 3, 4], {"No": 1.0, "Yes": 2.0}, na_values=np.array([3.0, 4])),
        labelled([2, 1, 3, 4], {"No": 1, "Yes": 2}, na_range=np.array([3, np.inf])),
        labelled([2, 1, np.nan, np.nan], {"No": 1, "Yes": 2, "Refused": np.nan}),
        labelled(["y", "n", "x", "x"], {"No": "n", "Yes": "y"}, na_values="x"),
    ],
)
def test_havens_labels_and_missing_codes_are_honoured(column, save):
    panel = lta.read_panel(save(frame(x=column)), items=["x", "a"])
    assert panel.items[0].levels == ("No", "Yes")
    assert panel.answers[:, 0, 0].tolist() == [1, 0, -1, -1]


@pytest.mark.parametrize("role", ["id", "frequency"])
def test_havens_missing_code_is_no_id_or_frequency(role, save):
    path = save(frame(x=labelled([1.0, 2, 3, 999], {"Lost": 999.0}, na_values=999.0)))
    assert "999 in row 4, which is declared missing" in refusal(answers, path, **{role: "x"})


def test_long_integers_keep_every_digit(save):
    def integer64(*numbers):
        return R(np.array(numbers, np.int64).view(float), {"class": "integer64"})

    ids = [2**53 + 1, 2**53, -5, 0]
    path = save(frame(id=integer64(*ids), x=integer64(30, -(2**63), 0, 41)))
    panel = lta.read_panel(path, id="id", covariates="x", **ITEMS)
    assert panel.ids.tolist() == ids
    np.testing.assert_array_equal(panel.covariates[0].values[:, 0], [30, np.nan, 0, 41])


def test_descending_sequence_is_whole(save):
    path = save(frame(id=range(4, 0, -1)))
    assert lta.read_panel(path, id="id", **ITEMS).ids.tolist() == [4, 3, 2, 1]


def test_ordered_factor_keeps_its_order_and_its_na_level_is_missing(save):
    attributes = {"levels": text("low", "high", None), "class": text("ordered", "factor")}
    codes = np.ma.array([2, 1, 3, 1], mask=[0, 0, 0, 1], dtype=np.int32)
    panel = lta.read_panel(save(frame(x=R(codes, attributes))), items=["x", "a"])
    assert (panel.items[0].levels, panel.items[0].ordered) == (("low", "high"), True)
    assert panel.answers[:, 0, 0].tolist() == [1, 0, -1, -1]


def test_dates_are_waves(save):
    path = save(frame(id=np.array([1, 1, 2, 2]), t=R(np.array([31, 0] * 2), {"class": "Date"})))
    assert lta.read_panel(path, id="id", wave="t", items="a").waves == ("1970-01-01", "1970-02-01")


def test_date_times_count_in_days(save):
    times = R(np.array([2.5, 0] * 2) * 86_400, {"class": text("POSIXct", "POSIXt"), "tzone": "CET"})
    path = save(frame(id=np.array([1, 1, 2, 2]), t=times))
    panel = lta.read_panel(path, id="id", time="t", items="a")
    assert panel.elapsed == pytest.approx([0, 2.5] * 2) and panel.when(0) == "1970-01-01 01:00:00"


def test_text_from_r_on_windows_keeps_its_letters(save):
    path = save(frame(x=text("Don\u2019t", "Zürich").repeat(2)), encoding="cp1252")
    assert lta.read_panel(path, items="x").items[0].levels == ("Don\u2019t", "Zürich")


@pytest.mark.parametrize("kind", [float, np.int32, str])
def test_matrix_is_a_table(kind, save):
    cells = np.c_[A, B].astype(kind)
    assert answers(save(matrix(cells, "a", "b"))) == ANSWERS
    assert answers(save({"m": matrix(cells)}), names=["a", "b"]) == ANSWERS


def test_scaled_column_is_a_covariate(save):
    panel = lta.read_panel(save(frame(x=matrix(B[:, None] / 2))), covariates="x", **ITEMS)
    assert panel.covariates[0].values[:, 0].tolist() == (B / 2).tolist()


@pytest.mark.parametrize(
    "odd",
    [
        matrix(np.c_[A, B], "p", "q"),
        frame(),
        [1, "a", None, [2]],
        A * 1j,
        R(np.array([1e18, np.inf, 0, 1]), {"class": "Date"}),
    ],
    ids=["matrix", "frame", "list", "complex", "date"],
)
def test_odd_column_matters_only_if_it_is_used(odd, save):
    path = save(frame(x=odd))
    assert answers(path) == answers(path, names=["a", "b", "z"]) == ANSWERS
    assert "Column 'x' cannot be read" in refusal(answers, path, covariates="x")
    assert "Column 'z' cannot" in refusal(answers, path, covariates="z", names=["a", "b", "z"])
    assert "Column 'x' cannot be read" in list_columns(path)


def test_other_objects_in_a_workspace_block_nothing(save):
    objects = {
        "correlations": matrix(np.eye(2), "a", "b"),
        "survey": frame(),
        "model": R([frame()], {"names": "model", "class": "lm"}),
        "broken": R(A, {"class": "factor"}),
    }
    assert answers(save(objects)) == ANSWERS
    assert answers(save(objects), sheet="correlations") == [[1, 0], [0, 1]]
    assert answers(save(R([3, frame()], {"names": text("n", "survey")}))) == ANSWERS


def test_object_that_only_r_can_read_brings_advice(save):
    path = save({"survey": frame(), "other": None}, compression=None)
    nothing, base_namespace = b"\0\0\0\xfe", b"\0\0\0\xfa"
    path.write_bytes(path.read_bytes().removesuffix(nothing * 2) + base_namespace + nothing)
    assert "saveRDS" in refusal(answers, path)


def test_havens_variable_label_becomes_the_items(save):
    column = R(A, {"label": "Feels sad"})
    assert lta.read_panel(save(frame(a=column)), **ITEMS).labels == {"y": "Feels sad"}
