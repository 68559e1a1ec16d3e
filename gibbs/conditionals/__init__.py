"""The full conditionals: each block's variables, given the trajectories.

The trajectories matter only through the sums that a backward pass leaves in a `Point`. A file here
enters its blocks in `conditional_of`.
"""

import importlib
import pkgutil
from functools import singledispatch

import numpy as np

from ltabayes.exact.compiled import Program
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.priors import Terms
from ltabayes.spec.blocks.base import Block


@singledispatch
def conditional_of(
    block: Block, layout: Layout, prior: Terms, point: Point, rng: np.random.Generator
) -> Program | None:
    """A program that draws a block's variables, or None if their conditional has no closed form."""
    return None


@singledispatch
def left_undrawn(block: Block) -> list[str]:
    """The variables of a block that even its program leaves to the Hamiltonian move."""
    return []


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
