"""From a `Table` to a `Panel`: each variable is checked and coded, for the people who stay."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import SILENT, WEIGHTLESS, Covariate, Panel
from ltabayes.data.readers import checks, coding
from ltabayes.data.readers.options import EVERY, ReadOptions
from ltabayes.data.readers.placement import TIME, Placement, place
from ltabayes.data.readers.roles import check_roles, peoples_rows
from ltabayes.data.readers.survey import read_survey
from ltabayes.data.readers.table import Table
from ltabayes.data.readers.times import read_times
from ltabayes.data.readers.variables import RawVariable, read_raw
from ltabayes.data.survey import Survey
from ltabayes.data.values import AMOUNT, as_text, clean, counted, key, name_key
from ltabayes.data.visits import as_visits


def assemble(table: Table, options: ReadOptions) -> Panel:
    """The panel that the options describe."""
    table = peoples_rows(table, options)
    placed = place(table, options)
    placement = replace(
        placed, covariates={n: c for n, c in placed.covariates.items() if n != TIME}
    )
    for family in ("continuous", "counts", "ordinal"):
        if getattr(options, family) == list(options.items):  # also where a pattern named them
            named: dict[str, Any] = {family: list(placement.items)}
            options = replace(options, **named)
    check_roles(table, placement, options)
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
