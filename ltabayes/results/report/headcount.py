"""How many people lie behind a wave, a move or a group, and whether one of them outweighs all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ltabayes.data.limits import FEWEST
from ltabayes.data.panel import Panel
from ltabayes.data.visits import Visits
from ltabayes.spec.model import LTA

DOMINANT = 0.8
"""One person with this share of a sum of squares can be read, to a tenth, from the sd."""


def once(panel: Panel, array: np.ndarray, function: np.ufunc = np.maximum) -> np.ndarray:
    """An array of the panel's as (row, wave, ...). All of a person's visits count as one wave."""
    return array if panel.waves else panel.over_time(function, array)[:, None]


def dominates_likelihood(panel: Panel, fewest: int = FEWEST) -> bool:
    """Whether one person makes the spread of an item, which any likelihood would then show."""
    return any(dominated_item(panel, at, fewest).any() for at in range(len(panel.numeric)))


def dominated_item(panel: Panel, at: int, fewest: int) -> np.ndarray:
    """`dominated` for a numeric item, less the waves that are withheld anyway for their size."""
    values = panel.uncoded().numbers[:, :, at]
    is_shown = np.append(panel.frequency @ once(panel, ~np.isnan(values)) >= fewest, True)
    return dominated(values, panel) & is_shown & (fewest > 1)


def dominated(values: np.ndarray, panel: Panel) -> np.ndarray:
    """Whether one person makes the spread of (row, wave): at each wave, and then over all."""
    people = panel.frequency[panel.owner]
    mean = (people @ np.nan_to_num(values)).sum() / (people @ ~np.isnan(values)).sum()
    squares = once(panel, np.nan_to_num(values - mean) ** 2, np.add)
    squares = np.column_stack([squares, squares.sum(axis=1)])
    return squares.max(axis=0) > DOMINANT * (panel.frequency @ squares)


@dataclass(frozen=True, eq=False)
class Headcount:
    """A model's people, of whom under `fewest` are few. It never counts their weights."""

    model: LTA
    fewest: int

    @cached_property
    def given(self) -> np.ndarray:
        """Who answered what, (row, wave, item)."""
        return self.model.panel.given

    @cached_property
    def measured(self) -> np.ndarray:
        """The same, less the numbers that are only codes."""
        return self.model.panel.uncoded().given

    @cached_property
    def present(self) -> np.ndarray:
        """Who answered anything, (row, wave)."""
        return self.given.any(axis=2)

    @cached_property
    def members(self) -> csr_array:
        """The people whom each row adds to each group, (group, row)."""
        panel = self.model.panel
        group, people = once(panel, self.model.design.group[:, None])[:, 0], panel.frequency
        shape = (max(len(self.model.coords["group"]), 1), len(group))
        return csr_array((people, (group, np.arange(len(group)))), shape)

    def count(self, who: np.ndarray) -> int:
        """The people in `who` (row, wave), once each however many waves they are in."""
        return int(self.model.panel.frequency @ self.model.panel.over_time(np.logical_or, who))

    def has_small(self, parts: np.ndarray) -> bool:
        """Whether some count is small. One that rounds to nobody has nothing to reveal."""
        return bool(((parts >= 0.5) & (parts < self.fewest)).any())

    def has_few(self, people: np.ndarray) -> bool:
        """Whether some state has few people. One with none has no estimate."""
        return bool(((people > 0) & (people < self.fewest)).any())

    @cached_property
    def moved(self) -> np.ndarray:
        """Whose answers tell of each move, (row, move): those at both its ends.

        If all moves share their probabilities, any earlier answer will do for the first end.
        """
        if isinstance(panel := self.model.panel, Visits):
            return panel.spanned
        before = self.present if self._by_move else np.logical_or.accumulate(self.present, 1)
        return before[:, :-1] & self.present[:, 1:]

    @property
    def _by_move(self) -> bool:
        return self.model.transitions == "by_wave"

    @cached_property
    def behind(self) -> dict[str, np.ndarray]:
        """Who lies behind the states at each "wave" and behind each "move", (row, wave or move).

        If all moves share their probabilities, everybody who made one lies behind them all.
        """
        movers = self.moved.any(axis=1, keepdims=True) & (not self._by_move)
        return {"wave": self.present | movers, "move": self.moved | movers}

    @cached_property
    def chain(self) -> dict[str, np.ndarray]:
        """How many they are, (group, wave or move)."""
        return {dim: self.members @ once(self.model.panel, who) for dim, who in self.behind.items()}
