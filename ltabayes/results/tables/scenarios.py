"""The argument `at`: a model's design, had everybody the same values of some covariates."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError, nearest_hint
from ltabayes.data.panel import Covariate
from ltabayes.results.tables.effects import acting_on, level_of
from ltabayes.spec.blocks.base import Block
from ltabayes.spec.blocks.chain import Design
from ltabayes.spec.covariates import build_design
from ltabayes.spec.model import LTA

type At = Mapping[str, Any] | None
"""One value, or a list of them, by covariate."""


def checked_at(at: At) -> dict[str, Any]:
    """`at` as a dict of its own."""
    if not isinstance(at, Mapping | None):
        raise InputError(f"at takes a mapping such as {{'age': 50}}, not {at!r}.")
    return dict(at or {})


def scenarios(
    model: LTA, at: At, dims: Collection[str]
) -> tuple[dict[str, list[Any]], Iterator[Design]]:
    """The lists in `at`, which are to join a table's `dims`, and each combination's design."""
    at = checked_at(at)
    lists = {key: list(dict.fromkeys(value)) for key, value in at.items() if np.ndim(value) == 1}
    if not all(lists.values()):
        raise InputError(f"at needs at least one value for each covariate, and is {at!r}.")
    if clash := set(lists) & set(dims):
        raise InputError(f"The table has a level {clash.pop()!r}. Give that covariate one value.")
    each = ({**at, **dict(zip(lists, chosen, strict=True))} for chosen in product(*lists.values()))
    return lists, (_design_at(model, scenario) for scenario in each)


def scenario_phrase(model: LTA, blocks: Sequence[Block], at: At) -> str:
    """Which of some blocks' covariates `at` sets, and which are averaged over."""
    covariates = acting_on(model, blocks)
    chosen = " and ".join(
        f"{name} = {' or '.join(map(str, value)) if np.ndim(value) else value}"
        for name, value in (at or {}).items()
        if name in covariates
    )
    rest = ", ".join(name for name in covariates if name not in (at or {}))
    return (chosen and f", at {chosen}") + (rest and f", averaged over the sample's {rest}")


def _design_at(model: LTA, at: Mapping[str, Any]) -> Design:
    known = {name: model.panel.covariate(name) for name in model.predictors}
    for name, value in at.items():
        if name == model.group:
            raise InputError(f"{name!r} is the group, and the table has rows for every group.")
        if name not in known:
            raise InputError(f"The model has no covariate {name!r}. {nearest_hint(name, known)}")
        own = known[name]
        known[name] = replace(own, values=np.full(own.values.shape, _code(own, value)))
    panel = replace(model.panel, covariates=tuple(known.values()))
    return build_design(model, panel, model.blocks.scaling)[0] if at else model.design


def _code(covariate: Covariate, value: Any) -> float:
    if covariate.levels:
        return float(level_of(covariate.name, value, covariate.levels))
    if not isinstance(value, Real) or not np.isfinite(float(value)):
        raise InputError(f"The covariate {covariate.name!r} needs a number, not {value!r}.")
    return float(value)
