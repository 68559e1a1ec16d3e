"""A survey's design, from the columns of weights, strata and clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.readers.missing_codes import codes_among_measures
from ltabayes.data.readers.options import EVERY, ReadOptions
from ltabayes.data.readers.placement import Placement
from ltabayes.data.readers.structure import WEIGHT_OF_0, by_person, numbered, structural
from ltabayes.data.readers.table import Table
from ltabayes.data.survey import Survey
from ltabayes.data.values import Value, as_value, counted, is_no_value, key, name_key, show

_LEAST_CODE = 90
"""Weights of 1, 2 and 9 may be those of three strata."""


def read_survey(table: Table, options: ReadOptions, placement: Placement) -> Survey | None:
    """The design of everybody in the table, whether they answered or not."""
    if not (columns := options.survey):
        return None
    person, frequency = placement.person, placement.frequency

    def codes(option: str, role: str) -> tuple[np.ndarray, np.ndarray]:
        if option not in columns:
            return np.zeros(len(frequency), np.int64), np.zeros(1)
        rows, names = numbered(table, options, columns[option], role)
        if role == "stratum" and names.dtype.kind == "U":  # typed, where a cluster's is an id
            same, _ = pd.factorize(np.array(list(map(name_key, names))))
            rows, names = same[rows], names[np.unique(same, return_index=True)[1]]
        own = by_person(table, columns[option], role, rows, person, names)
        _check_units(columns[option], role, names, np.bincount(own), options)
        return own, names

    weight = np.ones(len(frequency))
    if "weights" in columns:
        weights = _weights(table, options, columns["weights"])
        weight = by_person(table, columns["weights"], "weight", weights, person)
        odd = codes_among_measures(*np.unique(weight, return_counts=True))
        _refuse_codes(columns["weights"], "weight", [c for c in odd if c > _LEAST_CODE], options)
    (stratum, strata), (cluster, clusters) = (
        codes("strata", "stratum"),
        codes("clusters", "cluster"),
    )
    sizes = np.bincount(stratum, frequency, len(strata)).astype(int)
    if "clusters" in columns:  # strata may each have their own cluster 1
        cluster, pairs = pd.factorize(stratum * len(clusters) + cluster)
        sizes = np.bincount(pairs // len(clusters), minlength=len(strata))
    _check_sizes(sizes, strata, columns)
    return Survey(
        weight=weight,
        stratum=stratum,
        cluster=cluster,
        sizes=tuple(sizes.tolist()),
        columns=columns,
    )


def _weights(table: Table, options: ReadOptions, name: str) -> np.ndarray:
    column = structural(table, name, options, "weight")
    numbers = column.numbers[column.rows]
    if (bad := ~((numbers >= 0) & np.isfinite(numbers))).any():
        raise InputError(
            f"The weight column {column.name!r} holds "
            f"{show([column.values[column.rows[bad.argmax()]]])} in {table.row(bad.argmax())}. A "
            f"weight is a number, 0 or more. {WEIGHT_OF_0}"
        )
    return numbers


def _check_units(
    name: str, role: str, names: np.ndarray, people: np.ndarray, options: ReadOptions
) -> None:
    """Codes for all columns spare a stratum or cluster that could be real, such as 99 of 120."""
    declared = options.missing_codes(EVERY) or set()
    if names.dtype.kind == "i":
        order = names.argsort()
        odd = codes_among_measures(names[order].astype(float), people[order]) if declared else []
        _refuse_codes(name, role, [code for code in odd if code in declared], options)
    else:
        texts = [text for text in map(as_value, names.tolist()) if isinstance(text, str)]
        _refuse_codes(
            name, role, [t for t in texts if is_no_value(t) or key(t) in declared], options
        )


def _refuse_codes(name: str, role: str, codes: Sequence[Value], options: ReadOptions) -> None:
    if codes and options.missing_codes(name) != set():
        remedy = WEIGHT_OF_0 if role == "weight" else f"Give everybody their {role}."
        raise InputError(
            f"The {role} column {name!r} holds {show(codes)}, which looks like a missing code. "
            f"{remedy} If it is a real {role}, say missing={{{name!r}: []}} (--missing {name}=)."
        )


def _check_sizes(sizes: np.ndarray, strata: np.ndarray, columns: dict[str, str]) -> None:
    """Refuse a stratum whose units cannot be compared."""
    if not (lonely := sizes < 2).any():
        return
    unit = f"cluster (column {columns['clusters']!r})" if "clusters" in columns else "person"
    if "strata" not in columns:
        raise InputError(f"There is only one {unit}, so the sampling error cannot be estimated.")
    raise InputError(
        f"Column {columns['strata']!r} has {counted(int(lonely.sum()), 'stratum', 'strata')} with "
        f"only one {unit}: {show(strata[lonely].tolist())}. Sampling error is estimated from the "
        "differences within a stratum, so merge each of these with a similar one. If rows were "
        "deleted to pick a subpopulation, keep them with a weight of 0."
    )
