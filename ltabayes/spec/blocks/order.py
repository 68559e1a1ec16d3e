"""A state's mean level: what states are numbered by, and what an ordered prior restricts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ltabayes.spec.blocks.base import Block
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.variables import Values


def level_weights(emissions: Sequence[Emission]) -> Values:
    """For some variables, weights along the last axis that give a state's mean over all items.

    Every item counts alike: a categorical one runs from 0 at its first level to 1 at its last,
    and four standard deviations of a numeric one span as much. Unordered items do not count.
    """
    items = sum(len(block.items) for block in emissions)
    return {block.main.name: block.level_weights() / items for block in emissions}


def mean_levels(emissions: Sequence[Emission], values: Values) -> np.ndarray:
    """Each state's mean level, (..., wave or group or 1, state)."""
    weights = level_weights(emissions)
    levels = [own.by_slot(values, own.main)[0] @ weights[own.main.name] for own in emissions]
    return sum(levels[1:], levels[0])


@dataclass(frozen=True, eq=False, kw_only=True)
class Order(Block):
    """The prior is restricted to where the states' mean levels rise along `ranking`.

    `ranking` holds positions, and is empty if nothing is restricted. A state that an answer
    reveals has no rank.
    """

    emissions: tuple[Emission, ...]
    ranking: np.ndarray
    states: list[Any]

    def gaps(self, values: Values) -> np.ndarray:
        """The rise from each rank to the next, in every wave or group, (..., gap)."""
        gaps = np.diff(mean_levels(self.emissions, values)[..., self.ranking], axis=-1)
        return gaps.reshape(*gaps.shape[:-2], gaps.shape[-2] * gaps.shape[-1])

    def sort(self, values: Values) -> Values:
        """The values, with the states' measurement rearranged to follow the ranking.

        Where only some items vary, all waves or groups are sorted as the first one is.
        """
        if not len(self.ranking):
            return values
        levels = mean_levels(self.emissions, values)
        order = np.indices(levels.shape)[-1][..., None]
        order[..., self.ranking, 0] = self.ranking[levels[..., self.ranking].argsort()]
        if any(block.ties(block.by) for block in self.emissions):
            order = order[..., :1, :, :]
        return values | {
            name: np.take_along_axis(
                variable.expand(values, block.by, *variable.dims[-2:]), order, -2
            ).reshape(values[name].shape)
            for block in self.emissions
            for name, variable in block.variables.items()
            if "state" in variable.dims
        }

    def describe(self) -> dict[str, str]:
        rising = " < ".join(str(self.states[state]) for state in self.ranking)
        return {"mean levels": rising} if rising else {}
