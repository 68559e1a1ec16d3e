"""Whether two fits are fits of one posterior. Labels and the order of rows do not count."""

import numpy as np

from ltabayes.data.values import listed
from ltabayes.data.visits import Visits
from ltabayes.spec.model import LTA

OPTIONS = ("states", "states_by_wave", "transitions", "measurement", "known", "verified")


def mismatch(first: LTA, second: LTA) -> str:
    """What makes the two posteriors differ by definition; empty if nothing does."""
    for option in OPTIONS:
        if (one := getattr(first, option)) != (other := getattr(second, option)):
            return f"different models ({option} is {one!r} in one and {other!r} in the other)"
    if (one := _size(first)) != (other := _size(second)):
        return f"different data ({one} against {other})"
    if first.variables.keys() != second.variables.keys():
        extra = ", ".join(sorted(first.variables.keys() ^ second.variables.keys()))
        return f"different models (only one has {extra})"
    for name, variable in first.variables.items():
        twin = second.variables[name]
        if variable.dims != twin.dims or not np.array_equal(variable.free, twin.free):
            return f"different models (their {name} has different free entries)"
    if not np.array_equal(first.allowed, second.allowed):
        return "different models (they forbid different moves)"
    if len({frozenset(map(own.position, listed(own.exact))) for own in (first, second)}) > 1:
        return "different models (they time other states exactly)"
    if not np.array_equal(first.ranking, second.ranking):
        return "different priors (they order the states differently)"
    if not _all_close(_histories(first), _histories(second)):
        return "different data (their answers, covariates, frequencies or weights differ)"
    if not _all_close(_centres(first), _centres(second)):
        return "different models (they centre the covariates differently)"
    for name, prior in first.prior.items():
        if not _all_close(list(prior), list(second.prior[name])):
            return f"different priors (for {name})"
    return ""


def _size(model: LTA) -> str:
    panel = model.panel
    levels = [str(len(item.levels)) for item in panel.items] + ["any"] * len(panel.numeric)
    people = panel.respondents.sum()
    length = (
        f"{len(panel.waves)} waves"
        if panel.waves
        else f"{panel.lengths @ panel.respondents} visits"
    )
    return f"{people:,} people, {length} and items of {', '.join(levels)} levels"


def _histories(model: LTA) -> list[np.ndarray]:
    """The distinct histories and their frequencies, in an order of their own.

    Predictors are taken uncentred, since the last digits of a mean depend on the order of rows.
    """
    panel = model.panel.take(model.panel.respondents > 0)
    numbers = [panel.numbers, *(panel.covariate(name).values for name in model.predictors)]
    columns = [panel.answers, *(np.nan_to_num(array, nan=np.inf) + 0.0 for array in numbers)]
    columns += [panel.gaps] if isinstance(panel, Visits) else []
    histories = panel.histories(*columns)
    return [histories.weight, *(column[panel.entries(histories.rows)] for column in columns)]


def _centres(model: LTA) -> list[np.ndarray]:
    scalings = [model.blocks.scaling.get(block, {}) for block in model.formulas]
    return [np.array([centre for centre, _ in own.values()]) for own in scalings]


def _all_close(these: list[np.ndarray], those: list[np.ndarray]) -> bool:
    return len(these) == len(those) and all(
        np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=1e-9, atol=1e-12)
        for one, other in zip(these, those, strict=True)
    )
