"""What answers can rule out, whatever the parameters."""

from dataclasses import dataclass

import numpy as np

from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.base import Block


@dataclass(frozen=True, eq=False, kw_only=True)
class Mask(Block):
    """A factor of 0 or 1 on the probability of a wave's answers in each state."""

    phrases: dict[str, str]

    def narrow(self, panel: Panel, possible: np.ndarray) -> None:
        """Strike out of `possible` (row, wave, state) what the answers rule out."""
        raise NotImplementedError

    def unexplained(self, panel: Panel) -> Panel:
        """The panel with a gap for each answer that the families are not to see."""
        return panel

    def amend(self, panel: Panel, states: np.ndarray, arrays: dict[str, np.ndarray]) -> None:
        """Write those answers into simulated `arrays`, given the states (row, wave)."""

    def describe(self) -> dict[str, str]:
        return self.phrases


def only(possible: np.ndarray, where: np.ndarray, state: np.ndarray | int) -> None:
    """Leave one state possible at some places (row, wave)."""
    possible[where] &= np.arange(possible.shape[-1]) == np.asarray(state)[..., None]


def answers_to(panel: Panel, item: str) -> np.ndarray:
    """Levels' positions or numbers, (row, wave), with NaN where there is none."""
    if item in panel.numeric:
        return panel.numbers[..., panel.numeric.index(item)]
    levels = panel.answers[..., panel.item_names.index(item)]
    return np.where(levels < 0, np.nan, levels)
