"""`read_panel`: from a file, a data frame or an array to a `Panel`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.data.readers import options as arguments
from ltabayes.data.readers.assembly import assemble
from ltabayes.data.readers.formats import load_table
from ltabayes.data.readers.options import ReadOptions, name_of, sources
from ltabayes.data.readers.patterns import wanted_columns
from ltabayes.data.readers.placement import check_size
from ltabayes.data.readers.roles import with_implied
from ltabayes.data.readers.waves import check_wave_count
from ltabayes.data.values import counted, listed, show

type Names = str | Iterable[Any]
type Columns = Names | Mapping[str, Any]


def read_panel(
    source: Any,
    *,
    items: Columns | None = None,
    id: str | None = None,
    wave: str | None = None,
    time: Names | None = None,
    waves: Iterable[Any] | None = None,
    frequency: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    clusters: str | None = None,
    missing: Any = None,
    levels: Iterable[Any] | None = None,
    labels: Mapping[str, str] | None = None,
    covariates: Columns | None = None,
    outcomes: Columns | None = None,
    categorical: Names | None = None,
    continuous: Columns | None = None,
    counts: Columns | None = None,
    ordinal: Columns | None = None,
    codes: Mapping[str, Any] | None = None,
    names: Names | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Panel:
    """Read a panel survey. Print the result to see how it was understood.

    Parameters
    ----------
    source : path, pandas or Polars DataFrame, or array (people, waves, items)
        A text, Excel, SPSS, Stata, SAS, R or Parquet file, told by its extension.
    items : list, dict or str
        In a long table, the items' columns. In a wide one, each item's columns in time order:
        ``{"smoke": ["s1", None, "s3"]}``, where wave 2 did not ask it; a range,
        ``{"smoke": "s1:s9"}``; or a pattern, ``{"smoke": "s{wave}"}`` or ``"{item}_w{wave}"``.
        A list with no `wave` is one wave. For an array, the items' names.
    id, wave : str
        The columns that tell whose row it is and, in a long table, of which wave.
    time : str or list
        In place of `wave`, the column of each person's own visit times: numbers in any unit, or
        dates, which count in days. A wide table has a column for each visit, named as an item's.
    waves : list or dict
        The waves from first to last, or a mapping from those to labels. By default numbers,
        dates and names such as ``w1`` ... ``w10`` take their natural order.
    frequency : str
        The column that counts the people for whom a row stands.
    weights, strata, clusters : str
        The columns of a survey's design, with one value for each person. The scale of the weights
        does not matter. Clusters are nested in strata, so their names may repeat between strata.
    missing : list or dict
        Codes for a missing answer, or such codes by item or column, with ``"*"`` for the rest.
        They spare ids, waves, frequencies and the design, unless the mapping names such a column.
    levels : dict or list
        By item or covariate, its levels from low to high, or a mapping from codes to labels.
        A list serves every categorical item. Declared levels overrule the reader's checks.
    labels : dict
        By item, what figures and written tables call it. By default that is the variable label
        that its columns share in an SPSS, Stata, SAS or R file. With ``""`` it is its name.
    covariates : list or dict
        Predictors and groups, named as `items` are. In a wide table one column is a fixed one.
    outcomes : list or dict
        What the states may predict, for `distal`. They are named and read as covariates are, and
        play no part in a fit.
    categorical : list of str
        Covariates and outcomes whose numbers are codes for categories.
    continuous : list of str
        Items that are measurements, and labelled covariates that should stay numbers.
    counts : list of str
        Items that count events: 0, 1, 2 and so on.
    ordinal : list of str
        Items whose levels lie along one scale, for cumulative logits. Text needs `levels`.
    codes : dict
        By item, values that stand for a state and are no missing codes, as in ``{"fev": [999]}``
        where 999 is death. `LTA` then takes them in `known`.
    names : list of str
        The names of all the columns of a file that has no header.
    sheet : str
        The sheet of a workbook, or the data frame in an R file, if several have the columns.
    encoding : str
        The encoding of a text file that is not UTF-8, UTF-16 or Western European (cp1252).
    decimal : "." or ","
        The decimal mark, where the numbers leave it in doubt.

    Returns
    -------
    Panel
        Its rows keep the table's order, less those with no answer, or a frequency or weight of 0.

    Raises
    ------
    InputError
        If the data cannot be read, or could be misread. The message gives the remedy.

    Examples
    --------
    >>> frame = pd.DataFrame({"s1": ["no", "yes"], "s2": ["yes", None], "n": [30, 12]})
    >>> read_panel(frame, items={"smoke": ["s1", "s2"]}, frequency="n").n_people
    42
    """
    if isinstance(source, np.ndarray) and names is None:
        source, items = _array_as_frame(source, items)
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal= (--decimal) must be '.' or ',', not {decimal!r}.")
    survey = {"weights": weights, "strata": strata, "clusters": clusters}
    for option, column in ({"id": id, "wave": wave, "frequency": frequency} | survey).items():
        if len(listed(column)) > 1 or isinstance(column, list):
            raise InputError(f"{option}= takes the name of one column, not a list.")
    if both := sources(outcomes).keys() & sources(covariates):
        raise InputError(f"{show(sorted(both))} is both an outcome and a covariate. Leave one out.")
    if any("{item}" in name for name in sources(outcomes)):
        raise InputError("Name each outcome, as in outcomes={'income': 'income{wave}'}.")
    if not isinstance(codes, Mapping | None):
        raise InputError("codes= takes a mapping from items to values, such as {'fev': [999]}.")
    for option, given in {"wave": wave, "outcomes": sources(outcomes)}.items():
        if given and time is not None:
            raise InputError(f"{option}= is for waves that people share, and time= for their own.")
    families = sources(continuous) | sources(counts) | sources(ordinal)
    options = ReadOptions(
        items=sources(items) or families,
        covariates=sources(covariates) | sources(outcomes),
        outcomes=list(sources(outcomes)),
        id=name_of(id),
        wave=name_of(wave),
        time=list(map(name_of, listed(time))),
        frequency=name_of(frequency),
        survey={option: name for option, given in survey.items() if (name := name_of(given))},
        waves=arguments.wave_labels(waves),
        missing=arguments.missing_by_name(missing),
        codes=arguments.missing_by_name(codes or {}),
        levels=arguments.levels_by_name(levels),
        labels=arguments.labels_by_name(labels),
        categorical=list(sources(categorical)),
        continuous=list(sources(continuous)),
        counts=list(sources(counts)),
        ordinal=list(sources(ordinal)),
        decimal=decimal,
    )
    if not options.items:
        raise InputError("Name the columns that hold the answers with items= (--item).")
    header = [str(name) for name in listed(names)] or None
    try:
        table = load_table(
            source, names=header, sheet=sheet, encoding=encoding, wanted=wanted_columns(options)
        )
        return assemble(table, with_implied(options, table, families))
    except InputError as error:
        if isinstance(source, str | os.PathLike):
            name = os.path.basename(source)  # noqa: PTH119
            error.args = (str(error) if name in str(error) else f"{name}: {error}",)
        raise


def _array_as_frame(array: np.ndarray, items: Any) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """An array (people, waves, items) or (people, waves) as a wide table, and its items."""
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(
            f"The array has shape {array.shape}. It must be (people, waves, items), none of them 0."
        )
    people, waves, n_items = np.atleast_3d(array).shape
    check_wave_count(waves)
    check_size(people, waves, n_items)
    names = list(sources(items)) or [f"item{number + 1}" for number in range(n_items)]
    if len(names) != n_items:
        raise InputError(
            f"items= gives {counted(len(names), 'name')}, but an array of shape {array.shape} has "
            f"{counted(n_items, 'item')}. Its axes must be (people, waves, items)."
        )
    columns = [f"{name}, wave {wave + 1}" for wave in range(waves) for name in names]
    frame = pd.DataFrame(array.reshape(people, -1), columns=columns)
    return frame, {name: columns[at::n_items] for at, name in enumerate(names)}
