"""Stayers: a component whose `tau` points at constants that make the identity matrix."""

import numpy as np

from ltabayes.exact.layout import Layout
from ltabayes.exact.stages import Components, components_of
from ltabayes.spec.blocks.stayers import Stayers


@components_of.register
def _(block: Stayers, layout: Layout, start: int) -> Components:
    tau, shares = layout.index["tau"], layout.index[block.share.name]
    identity = np.where(np.eye(tau.shape[-1]), layout.one, layout.zero)
    return Components(shares, [np.stack(np.broadcast_arrays(tau, identity))])
