"""Which answers a predictive check takes together: by wave, or by the time of the visit."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.results.tables.follow_up import usual_times

MOST_WAVES, STRETCHES = 30, 10
"""A longer panel's margins are checked in so many stretches of waves."""
LAGS = (1, 2, 3, 10)
"""The waves between two answers. A panel that is too short for a lag gives its longest instead."""

type Index = tuple[Any, Any]
"""Into an array (wave, entry), which is a panel's own array turned round."""
EVERYTHING: Index = np.s_[:, :]


@dataclass(frozen=True, eq=False)
class Schedule:
    """By label, the answers of each stretch of time, and the earlier and later ones of each lag.

    `triple` has three in a row. `owner` is each answer's person; without it nobody is counted.
    """

    stretches: dict[str, Index]
    lags: dict[str, tuple[Index, Index]]
    triple: tuple[str, Index, Index, Index]
    owner: np.ndarray | None

    def people(self, who: np.ndarray, among: Index = EVERYTHING) -> int:
        """How many people gave the answers `who`, a mask over those `among`."""
        return 0 if self.owner is None else int((np.bincount(self.owner[among][who]) > 0).sum())


def schedule_of(panel: Panel) -> Schedule:
    """Of a panel with a row for each person."""
    owner = np.broadcast_to(panel.owner, panel.answers.shape[1::-1])
    if isinstance(panel, Visits):
        return _by_visit(panel, owner)
    waves, stretches = panel.n_waves, dict[str, Index]()
    for own in np.array_split(np.arange(waves), waves if waves <= MOST_WAVES else STRETCHES):
        label = " to ".join(dict.fromkeys([panel.waves[own[0]], panel.waves[own[-1]]]))
        stretches[label] = np.s_[own[0] : own[-1] + 1, :]
    lags = sorted({min(lag, waves - 1) for lag in LAGS} - {0})
    pairs = {f"lag {lag}": (np.s_[:-lag, :], np.s_[lag:, :]) for lag in lags}
    triple = "three waves", np.s_[:-2, :], np.s_[1:-1, :], np.s_[2:, :]
    return Schedule(stretches, pairs, triple, owner)


def _by_visit(panel: Visits, owner: np.ndarray) -> Schedule:
    """Short and long gaps are told apart, as memory should fade with time at the model's pace."""
    edges, elapsed = usual_times(panel), panel.elapsed
    labels = [
        "time 0",
        *(f"time {a:g} to {b:g}" for a, b in pairwise(edges)),
        f"time after {edges[-1]:g}",
    ]
    place = edges.searchsorted(elapsed)
    stretches = {label: np.s_[:, np.flatnonzero(place == at)] for at, label in enumerate(labels)}
    second, third = (np.flatnonzero(panel.position >= lag) for lag in (1, 2))
    is_short = (gaps := panel.gaps[second - 1]) <= np.median(gaps)
    later = {
        "a short gap": (second[is_short], 1),
        "a long gap": (second[~is_short], 1),
        "two gaps": (third, 2),
    }
    lags = {label: (np.s_[:, at - lag], np.s_[:, at]) for label, (at, lag) in later.items()}
    triple = "three visits", np.s_[:, third - 2], np.s_[:, third - 1], np.s_[:, third]
    return Schedule(stretches, lags, triple, owner)
