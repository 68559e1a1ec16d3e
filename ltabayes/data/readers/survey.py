"""A survey's design, from the columns of weights, strata and clusters."""

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.readers.options import ReadOptions
from ltabayes.data.readers.placement import Placement
from ltabayes.data.readers.structure import by_person, numbered, structural
from ltabayes.data.readers.table import Table
from ltabayes.data.survey import Survey
from ltabayes.data.values import counted, show


def read_survey(table: Table, options: ReadOptions, placement: Placement) -> Survey | None:
    """The design of everybody in the table, whether they answered or not."""
    if not (columns := options.survey):
        return None
    person, frequency = placement.person, placement.frequency

    def codes(option: str, role: str) -> tuple[np.ndarray, np.ndarray]:
        if option not in columns:
            return np.zeros(len(frequency), np.int64), np.zeros(1)
        rows, names = numbered(table, options, columns[option], role)
        return by_person(table, columns[option], role, rows, person, names), names

    weight = np.ones(len(frequency))
    if "weights" in columns:
        weights = _weights(table, options, columns["weights"])
        weight = by_person(table, columns["weights"], "weight", weights, person)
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
            "weight is a number, 0 or more. Give 0 to people who should not count: they keep "
            "their place in the design."
        )
    return numbers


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
