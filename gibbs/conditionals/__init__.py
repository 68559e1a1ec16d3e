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
def also_moved(block: Block) -> bool:
    """Whether a block needs the Hamiltonian move even if it has such a program."""
    return False


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
