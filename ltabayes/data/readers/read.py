"""`read_panel`: from a file, a data frame or an array to a `Panel`."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import SILENT, WEIGHTLESS, Covariate, Panel
from ltabayes.data.readers import checks, coding
from ltabayes.data.readers import options as arguments
from ltabayes.data.readers.formats import load_table
from ltabayes.data.readers.options import EVERY, ReadOptions, check_known, name_of, sources
from ltabayes.data.readers.patterns import wanted_columns
from ltabayes.data.readers.placement import TIME, Placement, check_size, place, used_columns
from ltabayes.data.readers.remarks import Roles, without_remarks
from ltabayes.data.readers.survey import read_survey
from ltabayes.data.readers.table import Table
from ltabayes.data.readers.times import read_times
from ltabayes.data.readers.variables import RawVariable, read_raw
from ltabayes.data.readers.waves import check_wave_count
from ltabayes.data.survey import Survey
from ltabayes.data.values import AMOUNT, as_text, clean, counted, key, listed, name_key, show
from ltabayes.data.visits import as_visits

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
        return _panel(table, _with_implied(options, table, families))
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


def _with_implied(options: ReadOptions, table: Table, families: arguments.Sources) -> ReadOptions:
    """A column named only with its family is an item, and only in `categorical` a covariate."""
    named = {name_key(name) for name in options.items | options.covariates}
    one_column_each = all(
        columns == [name] and name in table for name, columns in options.items.items()
    )
    items = {
        name: columns
        for name, columns in families.items()
        if name_key(name) not in named
        and (columns != [name] or ((options.is_long or one_column_each) and name in table))
    }
    covariates: arguments.Sources = {
        name: [name]
        for name in options.categorical
        if name_key(name) not in named and name in table
    }
    return replace(options, items=options.items | items, covariates=options.covariates | covariates)


def _peoples_rows(table: Table, options: ReadOptions) -> Table:
    """The table less its rows of notes."""

    def positions(*names: str | None) -> list[int]:
        return [table.position(name) for name in names if name]

    items, covariates = used_columns(table, options)
    declared = [
        options.waves or (),
        *options.levels.values(),
        *options.missing.values(),
        *options.codes.values(),
    ]
    roles = Roles(
        answers=set(positions(*chain(*items.values()))),
        id=table.position(options.id) if options.id else None,
        wave=table.position(options.wave) if options.wave else None,
        others=positions(options.frequency, *options.survey.values(), *chain(*covariates.values())),
        declared=set(map(key, chain(*declared))),
    )
    table, doubt = without_remarks(table, roles)
    if doubt:
        raise InputError(doubt)
    return table


def _panel(table: Table, options: ReadOptions) -> Panel:
    table = _peoples_rows(table, options)
    placed = place(table, options)
    placement = replace(
        placed, covariates={n: c for n, c in placed.covariates.items() if n != TIME}
    )
    for family in ("continuous", "counts", "ordinal"):
        if getattr(options, family) == list(options.items):  # also where a pattern named them
            named: dict[str, Any] = {family: list(placement.items)}
            options = replace(options, **named)
    _check_roles(table, placement, options)
    counting = set(map(name_key, options.counts))
    measured = counting | set(map(name_key, options.continuous))
    variables = {}
    for name, columns in (placement.items | placement.covariates).items():
        is_categorical_item = name in placement.items and name_key(name) not in measured
        keys = [name, *filter(None, columns), *[EVERY] * is_categorical_item]
        variables[name] = read_raw(table, placed, options, name, options.declared_levels(*keys))
        checks.check_answered(variables[name])

    items = [variables[name] for name in placement.items]
    survey, owner, times = read_survey(table, options, placement), placed.owner, None
    people, left_out, why = _people_with_answers(items, placed, survey)
    labels = placement.waves.labels
    if options.time:
        times = read_times(table, placed, options, items)
        owner, labels = times.owner, labels[:1]
        variables = {name: times.flat(own, placed.frequency) for name, own in variables.items()}
    kept = people[owner]
    notes = [*table.notes, *placement.notes, *why]
    coded, measures, counts, predictors = [], {}, {}, []
    for name, everyone in variables.items():
        variable = everyone if kept.all() else everyone.take(kept)
        checks.check_answered(variable)
        if name in placement.covariates:
            covariate, more = _covariate(variable, options)
            predictors.append(covariate)
            notes += more
            continue
        checks.check_codes(variable, name_key(name) in measured)
        if name_key(name) in counting:
            counts[name] = _numbers(variable, options, is_item=True)
            checks.check_counts(variable.scale)
        elif name_key(name) in measured:
            measures[name] = _numbers(variable, options, is_item=True)
        else:
            coded.append(_item(variable, labels))
            if name_key(name) in map(name_key, options.ordinal):
                coded[-1] = coding.as_ordinal(variable, coded[-1])
            notes += coded[-1].notes
    notes += coding.label_notes(coded)
    coded.sort(key=lambda own: own.item.ordinal)
    marked = {name: variables[name].codes for name in measures | counts}

    shape = (int(kept.sum()), len(labels))
    panel = Panel(
        answers=_stack([item.codes for item in coded], shape, np.int16),
        items=tuple(item.item for item in coded),
        measures=_stack(list(measures.values()), shape, float),
        continuous=tuple(measures),
        counts=_stack(list(counts.values()), shape, float),
        count=tuple(counts),
        codes={name: sorted(map(float, own)) for name, own in marked.items() if own},
        labels=_labels(table, placement, options),
        waves=labels,
        ids=placement.ids[owner[kept]],
        frequency=placement.frequency[owner[kept]],
        survey=survey and survey.take(owner[kept]),
        covariates=tuple(c for c in predictors if c.name not in options.outcomes),
        outcomes=tuple(c for c in predictors if c.name in options.outcomes),
        times=placement.waves.times,
        notes=tuple(notes),
        left_out=left_out,
        blanked=tuple(
            {c.name: c.blanked for v in variables.values() for c in v.columns if c.blanked}.items()
        ),
    )
    panel = as_visits(panel, times.time[kept], times.dated) if times else panel
    return _with_fixed_covariates(panel) if options.is_long else panel


def _labels(table: Table, placement: Placement, options: ReadOptions) -> dict[str, str]:
    """The labels of the items that have one. No two items are left to look alike."""
    if unknown := [n for n in options.labels if name_key(n) not in map(name_key, placement.items)]:
        hint = nearest_hint(unknown[0], placement.items)
        raise InputError(f"labels= (--label) names {unknown[0]!r}, which is not an item. {hint}")
    texts = {}
    for name, columns in placement.items.items():
        given = [table.labels.get(table.names[table.position(c)]) for c in filter(None, columns)]
        own = [clean(as_text(text)) for text in given if text]
        # A label that differs by wave, such as "Smoked in 2019", is not true of the item.
        shared = own[0] if len(set(map(key, own))) == 1 else ""
        declared = options.declared_label(name)
        texts[name] = (shared if declared is None else declared) or name
    uses = Counter(texts.values())
    return {n: text + f" ({n})" * (uses[text] > 1) for n, text in texts.items() if text != n}


def _stack(layers: list[np.ndarray], shape: tuple[int, int], dtype: type) -> np.ndarray:
    return np.stack(layers, axis=2) if layers else np.empty((*shape, 0), dtype)


def _check_roles(table: Table, placement: Placement, options: ReadOptions) -> None:
    """Refuse a column that is used twice, and an option that names something unknown."""
    answers = [column for columns in placement.items.values() for column in columns if column]
    uses = Counter(map(table.position, answers + options.structure))
    if twice := [table.names[position] for position in uses if uses[position] > 1]:
        raise InputError(
            f"Column {twice[0]!r} is used twice. Each column can be one item at one wave, or the "
            "id, the wave, the frequency or the weight."
        )
    if both := [name for name in placement.covariates if name in placement.items]:
        role = "an outcome" if both[0] in options.outcomes else "a covariate"
        raise InputError(f"{show(both)} is both an item and {role}. Leave one out.")
    answered = set(map(table.position, answers))
    for name in options.outcomes:
        if own := [c for c in placement.covariates[name] if c and table.position(c) in answered]:
            raise InputError(f"Column {own[0]!r} is an item, so it cannot be an outcome too.")
    names = [*placement.items, *placement.covariates]
    columns = [*answers, *(c for columns in placement.covariates.values() for c in columns if c)]
    check_known("missing", options.missing, [*names, *table.names])
    check_known("levels", options.levels, names + columns)
    check_known("categorical", options.categorical, names)
    check_known("continuous", options.continuous, names)
    coded = set(map(name_key, [*options.categorical, *options.levels]))
    if both := [name for name in options.continuous if name_key(name) in coded]:
        raise InputError(f"{show(both)} cannot be continuous and have levels too. Choose one.")
    check_known("counts", options.counts, names)
    taken = coded | set(map(name_key, [*options.continuous, *placement.covariates]))
    if both := [name for name in options.counts if name_key(name) in taken]:
        raise InputError(
            f"{show(both)} cannot be a count and also continuous, a covariate or an item with "
            "levels. Choose one."
        )
    check_known("codes", options.codes, placement.items, "items")
    check_known("ordinal", options.ordinal, placement.items, "items")
    taken = set(map(name_key, options.continuous + options.counts))
    if both := [name for name in options.ordinal if name_key(name) in taken]:
        raise InputError(f"{show(both)} cannot be ordinal and numeric too. Choose one.")


def _people_with_answers(
    items: list[RawVariable], placement: Placement, survey: Survey | None
) -> tuple[np.ndarray, tuple[tuple[str, int], ...], list[str]]:
    """Who stays in the panel, (person,), how many do not and why, and notes on those."""
    answered = np.any([(item.grid >= 0).any(axis=1) for item in items], axis=0)
    answered, present = np.bincount(placement.owner, answered) > 0, placement.frequency > 0
    if not (answered & present).any():
        raise InputError("Every row with an answer has a frequency of 0. Check that column.")
    notes = []
    if silent := int(placement.frequency[~answered].sum()):
        notes.append(f"Left out {counted(silent, 'person', 'people')} with no answer at all.")
    if not present.all():
        notes.append(f"Left out {counted(int((~present).sum()), 'row')} with a frequency of 0.")
    counting = present if survey is None else present & (survey.weight > 0)
    if not (answered & counting).any():
        raise InputError("Everybody with an answer has a weight of 0. Check that column.")
    if weightless := int(placement.frequency[answered & ~counting].sum()):
        notes.append(
            f"Left out {counted(weightless, 'person', 'people')} with a weight of 0, who keep "
            "their place in the design."
        )
    left_out = (SILENT, silent), (WEIGHTLESS, weightless)
    return answered & counting, tuple(pair for pair in left_out if pair[1]), notes


def _item(variable: RawVariable, waves: Sequence[str]) -> coding.Coded:
    if variable.declared is None:
        checks.check_categorical(scale := variable.scale, is_item=True)
        if not coding.labels_are_shared(scale):
            checks.check_same_coding(scale, waves)
        if not any(column.ordered for column in scale.columns) or _is_numeric(scale):
            checks.check_levels(scale, is_item=True)
    coded = coding.code_levels(variable, keep_unused=True)
    if len(coded.item.levels) == 1:
        note = f"{variable.name!r} has one level only, so it says nothing of the states."
        return replace(coded, notes=(*coded.notes, note))
    return coded


def _is_numeric(variable: RawVariable) -> bool:
    """Whether so many cells hold numbers, or amounts such as $12.50, that other text is stray."""
    numeric = ~np.isnan(variable.numbers)
    numeric[~numeric] = [bool(AMOUNT.fullmatch(text)) for text in variable.values[~numeric]]
    return bool(variable.counts[numeric].sum() > variable.counts.sum() / 4)


def _numbers(variable: RawVariable, options: ReadOptions, is_item: bool) -> np.ndarray:
    """A numeric variable's values, (person, wave), with NaN for missing."""
    codes = options.missing_codes(variable.name, *(column.name for column in variable.columns))
    checks.check_numbers(variable.scale, is_item, trusted=codes == set())
    return np.append(variable.numbers, np.nan)[variable.grid]


def _covariate(variable: RawVariable, options: ReadOptions) -> tuple[Covariate, list[str]]:
    name = name_key(variable.name)
    notes: list[str] = []
    levels: tuple[str, ...] = ()
    if name in map(name_key, options.continuous) or not (
        name in map(name_key, options.categorical)
        or variable.declared is not None
        or any(column.categorical for column in variable.columns)
        or coding.is_labelled(variable)
        or not _is_numeric(variable)
    ):
        values = _numbers(variable, options, is_item=False)
    else:
        if variable.declared is None:
            checks.check_categorical(variable, is_item=False)
            checks.check_levels(variable, is_item=False)
        coded = coding.code_levels(variable, keep_unused=False)
        values = np.where(coded.codes < 0, np.nan, coded.codes)
        levels, notes = coded.item.levels, [*coded.notes, *coding.label_notes([coded])]

    return Covariate(variable.name, values, levels), notes


def _with_fixed_covariates(panel: Panel) -> Panel:
    """A covariate that never changes within a person holds wherever they lack it."""
    covariates, notes = list(panel.covariates), list(panel.notes)
    for at, old in enumerate(covariates):
        # A column of ones and blanks marks some visits, and is no trait of a person.
        if not panel.changes(old) and np.nanmin(old.values) < np.nanmax(old.values):
            covariates[at] = panel.filled(old)
        if np.isnan(covariates[at].values).sum() < np.isnan(old.values).sum():
            notes.append(
                f"{old.name!r} never changes within a person, so each person's value fills the "
                f"{'waves' if panel.waves else 'visits'} that lack it."
            )
    return replace(panel, covariates=tuple(covariates), notes=tuple(notes))
