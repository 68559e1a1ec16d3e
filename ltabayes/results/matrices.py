"""A fit's main tables as people read them: matrices of "0.84 [0.80, 0.88]"."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from ltabayes.comparisons.inference_data import model_of
from ltabayes.results.effects import odds_ratios
from ltabayes.results.margins import initial_states, transitions
from ltabayes.results.parameters import estimates, profiles
from ltabayes.results.trends import prevalence

type Matrix = dict[str, dict[str, str]]
"""Text by row and column."""


@dataclass(frozen=True, eq=False)
class Section:
    """A tidy table, and the same as a matrix for each of its groups, waves or moves."""

    title: str
    table: pd.DataFrame
    matrices: dict[str, Matrix]


def state_label(state: object) -> str:
    """A state's name, or such as "State 2"."""
    return state if isinstance(state, str) else f"State {state}"


def part_label(dim: str, label: object) -> str:
    """Such as "wave 2", "waves 1 to 2" or a group's name."""
    return {"wave": "wave ", "move": "waves "}.get(dim, "") + str(label)


def contrast_label(row: Any, arrow: str = "to", name: Callable[[Any], str] = str) -> str:
    """What a row of `odds_ratios` sets against what."""
    if row.block == "initial":
        return f"start in {name(row.to_state)} vs {name(row.reference)}"
    against = "stay" if row.reference == row.from_state else name(row.reference)
    text = f"{name(row.from_state)} {arrow} {name(row.to_state)} vs {against}"
    return f"waves {row.move}: {text}" if getattr(row, "move", "") else text


def sections(fit: xr.DataTree) -> dict[str, Section]:
    """The tables that a fit's model calls for, under the names of their files."""
    model, found = model_of(fit), {}

    def add(
        name: str,
        title: str,
        table: pd.DataFrame,
        place: Callable[[Any], tuple[str, str] | None],
        by: Sequence[str] = (),
    ) -> None:
        if not table.empty:
            found[name] = Section(title, table, _matrices(table, place, by))

    hidden = {(item.name, item.levels[0]) for item in model.panel.items if len(item.levels) == 2}
    symbols = ", ".join(name for name in ("delta", "mu", "sigma") if name in model.variables)
    add(
        "profiles",
        f"Answers in each state ({symbols})",
        profiles(fit),
        lambda r: (
            None if (r.item, r.level) in hidden else (f"{r.item}: {r.level}", state_label(r.state))
        ),
        by=["wave", "group"],
    )
    add(
        "initial_states",
        "Initial states (pi)",
        initial_states(fit),
        lambda r: (getattr(r, "group", "everybody"), state_label(r.state)),
    )
    add(
        "transitions",
        "Transitions (tau)",
        transitions(fit),
        lambda r: (f"from {state_label(r.from_state)}", f"to {state_label(r.to_state)}"),
        by=["group", "move"],
    )
    if model.panel.n_waves > 1:
        add(
            "prevalence",
            "Prevalence",
            prevalence(fit),
            lambda r: (f"wave {r.wave}", state_label(r.state)),
            by=["group"],
        )
    add("effects", "Odds ratios", odds_ratios(fit), lambda r: (contrast_label(r), r.covariate))
    if model.stayers:
        shares = estimates(fit, "stayer_share")
        add("stayers", "Stayers", shares, lambda _: ("never change state", "share"))
    if model.random_intercept:
        loadings = estimates(fit, "loading")
        add("loadings", "Loadings on the trait", loadings, lambda r: (r.item, "loading"))
    return found


def _matrices(
    table: pd.DataFrame, place: Callable[[Any], tuple[str, str] | None], by: Sequence[str]
) -> dict[str, Matrix]:
    matrices: dict[str, Matrix] = {}
    for row in table.reset_index().itertuples():
        if where := place(row):
            part = ", ".join(part_label(d, getattr(row, d)) for d in by if d in table.index.names)
            matrices.setdefault(part, {}).setdefault(where[0], {})[where[1]] = _estimate(row)
    return matrices


def _estimate(row: Any) -> str:
    centre, width = getattr(row, "median", row.mean), row.upper - row.lower
    if width == 0:  # the model fixes it
        return f"{centre:g}"
    if abs(centre) >= 1e5 or width >= 1e5:
        return f"{centre:.3g} [{row.lower:.3g}, {row.upper:.3g}]"
    is_probability = not hasattr(row, "median") and getattr(row, "level", "") not in ("mean", "sd")
    decimals = 2
    while not is_probability and width * 10**decimals < 3 and decimals < 12:
        decimals += 1  # the units of a covariate or measurement can make its numbers small
    return f"{centre:.{decimals}f} [{row.lower:.{decimals}f}, {row.upper:.{decimals}f}]"


def columns_of(matrix: Matrix) -> list[str]:
    """A matrix's columns, in the order in which they first appear."""
    return list(dict.fromkeys(column for row in matrix.values() for column in row))


def leading_fit(fits: Mapping[str, xr.DataTree]) -> tuple[str, xr.DataTree]:
    """The fit whose estimates are shown, with its name: the first that converged, else the first."""
    return min(fits.items(), key=lambda named: bool(named[1].attrs["warning"]))
