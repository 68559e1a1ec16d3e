"""Absorbing states, such as death, that are recorded the moment that they are entered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import KINDS, MISSING, Panel
from ltabayes.data.values import listed
from ltabayes.data.visits import Visits
from ltabayes.spec.blocks.base import Request
from ltabayes.spec.blocks.masks import Mask, answers_to, only

HALVINGS = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Entries(Mask):
    """Nobody is in such a state before it is recorded. `records` are (state, item, answer)."""

    records: list[tuple[int, str, float]]

    def narrow(self, panel: Panel, possible: np.ndarray) -> None:
        for state, item, code in self.records:
            only(possible, recorded := answers_to(panel, item) == code, state)
            possible[..., state] &= np.logical_or.accumulate(recorded, axis=1) | ~panel.followed

    def where(self, panel: Panel) -> np.ndarray:
        """Whether a wave is the one at which such a state was entered, (row, wave)."""
        found = np.any([answers_to(panel, item) == code for _, item, code in self.records], axis=0)
        return np.asarray(found & (found.cumsum(axis=1) == 1))

    def record(
        self,
        panel: Visits,
        states: np.ndarray,
        matrices: Callable[[np.ndarray, np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> Visits:
        """The visits that take place, given the states (visit,) at those that were planned.

        An entry takes the place of the next visit, and later ones have no answers. `matrices` gives
        the transition matrices from some visits over some times.
        """
        arrays, time = {name: a.copy() for name, a in panel.arrays.items()}, panel.time.copy()
        for state, item, _ in self.records:
            inside = (states == state) & panel.followed[:, 0]
            entry = np.flatnonzero(inside & (panel.opening[:, 0] | ~np.roll(inside, 1)))
            last = entry[panel.position[entry] > 0] - 1
            # Invert the chance of having arrived by then, by bisection.
            arrival, early, width = (np.arange(len(last)), states[last], state), 0, panel.gaps[last]
            wanted = rng.random(len(last)) * matrices(last, width)[arrival]
            for _ in range(HALVINGS):
                width = width / 2
                early += width * (matrices(last, early + width)[arrival] < wanted)
            time[last + 1] = np.maximum(time[last] + early, np.nextafter(time[last], np.inf))
            inside[entry] = False
            for name, array in arrays.items():
                array[inside] = MISSING if array.dtype.kind == "i" else np.nan
                is_own = [getattr(own, "name", own) == item for own in getattr(panel, KINDS[name])]
                array[entry[:, None], 0, np.flatnonzero(is_own)] = 0  # an answer, yet to be drawn
        changed: dict[str, Any] = arrays | {"time": time}
        return replace(panel, **changed)


def entries_block(request: Request) -> Entries:
    """Each state needs an answer that reveals it."""
    options, labels = request.options, request.coords["state"]
    records: dict[int, Any] = {own[0]: own for own in options.revealing}
    if options.misreport is not None:
        for state in np.flatnonzero(options.reports.sum(0) + options.reports.sum(1) == 2).tolist():
            records.setdefault(state, (state, options.reporter.name, state))
    exact = sorted(set(map(options.position, listed(options.exact))))
    for state in set(exact) - records.keys():
        raise InputError(
            f"Entry into state {labels[state]} can be timed exactly only if an answer reveals it. "
            "Name that answer in known, or use misreport with no pair for this state or its level."
        )
    phrase = ", ".join(f"entry into state {labels[state]}" for state in exact)
    return Entries(records=[records[state] for state in exact], phrases={"timed exactly": phrase})
