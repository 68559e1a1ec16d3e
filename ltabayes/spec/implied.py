"""The model that `simulate` takes plain arrays to mean."""

from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.limits import MAX_CELLS, MAX_WAVES
from ltabayes.data.panel import KINDS, Item, Panel
from ltabayes.spec.arguments import whole_number
from ltabayes.spec.model import LTA
from ltabayes.spec.values import as_numbers

MEANS = {"measures": "mu", "counts": "count_mean"}
"""With no model, these variables ask for items in these fields of `Panel`."""


def implied_model(variables: dict[str, Any], people: Any, waves: Any) -> LTA:
    """The model that the variables' shapes describe, of a panel with no answer missing."""
    people, waves = whole_number("people", people), whole_number("waves", waves, most=MAX_WAVES)
    given = {name: as_numbers(name, value) for name, value in variables.items()}
    delta = given.get("delta", np.empty((0, 0, 0)))
    means = {kind: given.get(name, np.empty((0, 0))) for kind, name in MEANS.items()}
    if (
        np.ndim(given.get("pi", 0)) != 1
        or (delta.ndim, *{mean.ndim for mean in means.values()}) != (3, 2)
        or not any(array.size for array in (delta, *means.values()))
    ):
        numeric = " or ".join(MEANS.values())
        raise InputError(
            f"simulate needs pi as (state), and delta as (state, item, level) or {numeric} as "
            "(state, item)."
        )
    if people * waves * sum(array.shape[1] for array in (delta, *means.values())) > MAX_CELLS:
        raise InputError(f"People x waves x items may be at most {MAX_CELLS:,}.")
    levels = [len(np.trim_zeros(chances, "b")) for chances in delta.sum(axis=0)]
    if delta.size:
        variables["delta"] = delta[..., : max(levels)]
    fields = dict[str, Any]()
    for kind, mean in means.items():
        fields[kind] = np.indices((people, waves, mean.shape[1]), float).sum(axis=0)
        fields[KINDS[kind]] = tuple(kind.removesuffix("s") + m for m in _numerals(mean.shape[1]))
    panel = Panel(
        answers=np.zeros((people, waves, delta.shape[1]), dtype=np.int16),
        items=tuple(Item(f"item{j}", _numerals(n)) for j, n in enumerate(levels, start=1)),
        waves=_numerals(waves),
        ids=np.arange(1, people + 1),
        frequency=np.ones(people, dtype=np.int64),
        **fields,
    )
    return LTA(
        panel,
        len(given["pi"]),
        transitions="by_wave" if np.ndim(given.get("tau", 0)) == 3 else "constant",
        stayers="stayer_share" in given,
        random_intercept="loading" in given,
        count_family="negative_binomial" if "count_dispersion" in given else "poisson",
    )


def _numerals(count: int) -> tuple[str, ...]:
    return tuple(str(number) for number in range(1, count + 1))
