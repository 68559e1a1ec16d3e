"""What the options make of a table's columns and rows, and the options that contradict."""

from collections import Counter
from dataclasses import replace
from itertools import chain

from ltabayes.data.errors import InputError
from ltabayes.data.readers.options import ReadOptions, Sources, check_known
from ltabayes.data.readers.placement import Placement, used_columns
from ltabayes.data.readers.remarks import Roles, without_remarks
from ltabayes.data.readers.table import Table
from ltabayes.data.values import key, name_key, show


def with_implied(options: ReadOptions, table: Table, families: Sources) -> ReadOptions:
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
    covariates: Sources = {
        name: [name]
        for name in options.categorical
        if name_key(name) not in named and name in table
    }
    return replace(options, items=options.items | items, covariates=options.covariates | covariates)


def peoples_rows(table: Table, options: ReadOptions) -> Table:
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


def check_roles(table: Table, placement: Placement, options: ReadOptions) -> None:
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
