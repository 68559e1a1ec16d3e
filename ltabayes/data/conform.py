"""Put a panel of new people on the items, levels and waves of a model's own panel."""

from dataclasses import replace
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import KINDS, MISSING, Covariate, Panel
from ltabayes.data.visits import Visits


def conform(panel: Panel, known: Panel, by_wave: bool) -> Panel:
    """Recode `panel` by its labels, so that each code means what it means in `known`.

    `by_wave` says that the model's parameters belong to the waves of `known`.
    """
    if not isinstance(panel, Panel):
        raise InputError(f"A model takes a Panel, not a {type(panel).__name__}. Use read_panel.")

    if isinstance(panel, Visits) != isinstance(known, Visits):
        own = "visit times, in time=" if isinstance(known, Visits) else "waves, with no time="
        raise InputError(f"The model's own people were read with {own}. Read these alike.")
    if getattr(panel, "dated", None) != getattr(known, "dated", None):
        raise InputError("One panel's times are dates, and the other's numbers. Give them alike.")

    def positions(kind: str, field: str) -> list[int]:
        needed, own = ([getattr(i, "name", i) for i in getattr(p, field)] for p in (known, panel))
        if absent := [name for name in needed if name not in own]:
            raise InputError(f"The model needs the {kind} {absent[0]!r}, which this panel lacks.")
        return [own.index(name) for name in needed]

    fields: dict[str, Any] = {}
    for array, items in KINDS.items():
        columns = positions(f"{items.replace('items', 'categorical')} item", items)
        fields |= {array: panel.arrays[array][:, :, columns], items: getattr(known, items)}
    for at, (item, source) in enumerate(zip(known.items, positions("", "items"), strict=True)):
        codes = fields["answers"][:, :, at]
        codes[:] = _recode(item.name, codes, panel.items[source].levels, item.levels)
    theirs = [panel.covariates[at] for at in positions("covariate", "covariates")]
    covariates = tuple(map(_conform_covariate, theirs, known.covariates))
    recoded = _conform_waves(replace(panel, **fields, covariates=covariates), known, by_wave)
    # A covariate that is fixed for the model's people holds at a new person's skipped waves.
    pairs = zip(recoded.covariates, known.covariates, strict=True)
    filled = (new if known.changes(old) else recoded.filled(new) for new, old in pairs)
    return replace(recoded, covariates=tuple(filled))


def _recode(
    name: str, codes: np.ndarray, levels: tuple[str, ...], known: tuple[str, ...]
) -> np.ndarray:
    position = {level.casefold(): code for code, level in enumerate(known)}
    table = np.full(len(levels) + 1, MISSING)  # MISSING is -1, so it looks up the last entry
    for code in np.unique(codes[codes != MISSING]):
        if (level := levels[code].casefold()) not in position:
            raise InputError(
                f"{name!r} has the value {levels[code]!r}, which the model does not know. It "
                f"knows {list(known)}. Declare every level with levels in read_panel, and refit."
            )
        table[code] = position[level]
    return table[codes]


def _conform_covariate(covariate: Covariate, known: Covariate) -> Covariate:
    if not known.levels:
        if covariate.levels:
            raise InputError(f"The covariate {known.name!r} must be numeric, as in the model.")
        return covariate
    values, levels = covariate.values, covariate.levels
    absent = np.isnan(values)
    if not levels:
        seen = np.unique(values[~absent])
        values, levels = np.searchsorted(seen, values), tuple(f"{value:.15g}" for value in seen)
    codes = _recode(known.name, np.where(absent, MISSING, values).astype(int), levels, known.levels)
    return replace(known, values=np.where(absent, np.nan, codes))


def _conform_waves(panel: Panel, known: Panel, by_wave: bool) -> Panel:
    if panel.waves == known.waves:
        return panel
    if not set(panel.waves) <= set(known.waves):
        if by_wave or known.n_waves == 1:
            raise InputError(
                f"The model's parameters belong to the waves {list(known.waves)}, and this panel "
                f"has {list(panel.waves)}. Label them alike with waves in read_panel."
            )
        if panel.n_waves > 1:
            return panel
        panel = replace(panel, waves=known.waves[:1])

    def spread(values: np.ndarray) -> np.ndarray:
        blank = MISSING if values.dtype.kind == "i" else np.nan
        wide = np.full((len(values), known.n_waves, *values.shape[2:]), blank, dtype=values.dtype)
        wide[:, [known.waves.index(wave) for wave in panel.waves]] = values
        return wide

    return panel.mapped(spread, waves=known.waves, times=known.times)
