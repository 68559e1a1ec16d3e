"""A mixture of chains: each component points at its own part of `pi` and `tau`."""

from ltabayes.exact.layout import Layout
from ltabayes.exact.stages import Components, components_of
from ltabayes.spec.blocks.chains import Chains


@components_of.register
def _(block: Chains, layout: Layout, start: int) -> Components:
    changed = [layout.index[name][:, None] for name in block.changes]
    return Components(layout.index[block.share.name], changed)
