"""The random intercept: a component for each node of the trait, with its own copy of `delta`."""

import numpy as np

from ltabayes.exact.blocks.logit import logit_stage
from ltabayes.exact.compiled import Program
from ltabayes.exact.lanes import LANES, Logs
from ltabayes.exact.layout import Layout, Point
from ltabayes.exact.loops import convert
from ltabayes.exact.stages import Components, Stage, components_of
from ltabayes.spec.blocks.random_intercept import RandomIntercept


@components_of.register
def _(block: RandomIntercept, layout: Layout, start: int) -> Components:
    delta, loading, nodes = layout.index["delta"], layout.index["loading"], len(block.trait)
    copies = slice(start + nodes, start + nodes + nodes * delta.size)
    base = np.tile(delta.reshape(1, -1, len(loading), 2), (nodes, 1, 1, 1))
    effects = np.column_stack([np.full_like(loading, layout.zero), loading])[..., None]

    def stage(point: Point) -> Stage:
        output, counts = (a[copies].reshape(-1, 2, LANES) for a in (point.theta, point.slope))
        logit = logit_stage(point, base, effects, block.trait.reshape(-1, 1, 1, 1), output, counts)
        logs = convert(point.theta[copies], point.log_theta[copies].view(Logs))
        return Stage(Program(logit.fill, logs), logit.count)

    changed = np.arange(copies.start, copies.stop).reshape(nodes, *delta.shape)
    extra = np.append(block.weights, np.ones(changed.size))
    return Components(start + np.arange(nodes), [changed], extra, stage)
