"""The tables from a block's type to its compiled code, and what that code is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from ltabayes.exact.compiled import Constant, Program
from ltabayes.exact.lanes import Lanes
from ltabayes.exact.layout import Layout, Point
from ltabayes.spec.blocks.base import Block, Mixture
from ltabayes.spec.blocks.emission import Emission
from ltabayes.spec.variables import Variable


@dataclass(frozen=True)
class Stage:
    """A block's two passes: from `theta` to its output, and from counts to slopes."""

    fill: Program
    count: Program


@dataclass(frozen=True, eq=False)
class Job:
    """What a block is to compute, for the distinct *cases* of a piece of the panel.

    Attributes
    ----------
    index : dict of int arrays (variant, ...)
        Where its variables lie. There are several *variants* if a mixture changes them.
    group, wave, data : arrays (case, ...)
        `data` holds the design of a block of the chain, or a family's answers.
    x : float array (case, column)
        The design of the items.
    output, counts : Lanes
        The block's result, and the people to whom each entry of it applied. For the chain they
        are probabilities (variant · case · [from_state], state). A family adds its log density to
        (case, variant · state).
    scratch : function
        Gives working arrays by name and shape.
    """

    layout: Layout
    point: Point
    index: dict[str, np.ndarray]
    group: np.ndarray
    wave: np.ndarray
    data: np.ndarray
    x: np.ndarray
    output: Lanes
    counts: Lanes
    scratch: Callable[..., Lanes]

    @property
    def states(self) -> Constant:
        """How many there are, for a kernel that keeps a number for each in registers."""
        return Constant(self.layout.index["pi"].shape[-1])

    def by_column(self, block: Emission, *variables: Variable) -> list[np.ndarray]:
        """The positions of a family's variables, (slot, label, variant · state)."""
        arrays = [array.transpose(1, 3, 0, 2) for array in block.by_slot(self.index, *variables)]
        return [a.reshape(*a.shape[:2], -1).copy() for a in arrays]


class Components(NamedTuple):
    """A mixture's components, as positions in `theta`.

    Attributes
    ----------
    weight : int array (component,)
    changed : list of int arrays (component, ...)
        In place of the variables that it changes.
    extra : float array
        Entries that it appends to `theta`, which its `stage` may fill in.
    """

    weight: np.ndarray
    changed: list[np.ndarray]
    extra: np.ndarray = np.empty(0)
    stage: Callable[[Point], Stage] = lambda point: Stage(Program(), Program())


@singledispatch
def stage_of(block: Block, job: Job) -> Stage:
    """The code of a block of the chain, or of a family of items."""
    raise NotImplementedError(type(block))


@singledispatch
def components_of(block: Mixture, layout: Layout, start: int) -> Components:
    """The code of a mixture, whose extra entries will begin at `start`."""
    raise NotImplementedError(type(block))
