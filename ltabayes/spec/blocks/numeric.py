"""What the families of items whose answers are numbers have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.variables import Values


@dataclass(frozen=True, eq=False, kw_only=True)
class Numeric(Emission):
    """States are sought and told apart by ranks, which serve at every scale that answers have.

    `panel` is `uncoded`, and `sd` has each item's standard deviation in it.
    """

    by_patterns = False
    panel: Panel
    sd: np.ndarray

    def answers(self, panel: Panel) -> np.ndarray:
        return super().answers(panel.uncoded())

    @cached_property
    def ranked(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each item's distinct values, and the share of its answers below each."""
        tallies = [tally(self.panel, name) for name in self.items]
        return [(values, (n.cumsum() - n / 2) / n.sum()) for values, n in tallies]

    def ranks(self, means: np.ndarray) -> np.ndarray:
        """The share of each item's answers that lie below numbers (..., item)."""
        return np.stack([np.interp(means[..., m], *own) for m, own in enumerate(self.ranked)], -1)

    def quantiles(self, ranks: np.ndarray) -> np.ndarray:
        """The inverse of `ranks`."""
        columns = [np.interp(ranks[..., m], *own[::-1]) for m, own in enumerate(self.ranked)]
        return np.stack(columns, axis=-1)

    def level_weights(self) -> np.ndarray:
        return 1 / (4 * self.sd)

    def features(self, values: Values) -> Values:
        return {self.main.name: 2 * self.ranks(values[self.main.name])} | super().features(values)

    @property
    def profile_rows(self) -> list[tuple[str, str]]:
        return [(item, level) for item in self.items for level in ("mean", "sd")]

    @property
    def profile_bounds(self) -> np.ndarray:
        return np.tile([self.main.bounds, (0, np.inf)], (len(self.items), 1))

    def profile(self, values: Values) -> np.ndarray:
        mean, *others = self.by_slot(values)
        pairs = np.stack([mean, self.spread(mean, *others)], axis=-1)
        for state, item, code in self.codes:
            pairs[..., state, item, :] = code, 0
        return pairs.reshape(*pairs.shape[:-2], -1)

    def spread(self, *own: np.ndarray) -> np.ndarray:
        """The standard deviation of an answer, from its variables as `by_slot` gives them."""
        raise NotImplementedError


def tally(panel: Panel, name: str, must_vary: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """An item's distinct values, and how often each was given."""
    answers = panel.numbers[:, :, panel.numeric.index(name)]
    row, wave = np.nonzero(~np.isnan(answers))
    values, which = np.unique(answers[row, wave], return_inverse=True)
    if must_vary and len(values) < 2:
        raise InputError(f"The {panel.kind_of(name)} item {name!r} does not vary. Leave it out.")
    return values, np.bincount(which, panel.represented[panel.owner[row]])
