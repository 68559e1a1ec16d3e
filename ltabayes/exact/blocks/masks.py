"""Masks: a state that the answers rule out has a log density of minus infinity."""

import math

import numpy as np

from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import Lanes, spread
from ltabayes.exact.stages import Job, Stage, stage_of
from ltabayes.spec.blocks.masks import Mask


@stage_of.register
def _(block: Mask, job: Job) -> Stage:
    return Stage(_rule_out(job.data, job.output), Program())


@kernel
def _rule_out(possible: np.ndarray, log_emission: Lanes) -> None:
    for case in range(len(possible)):
        for column in range(log_emission.shape[1]):
            if not possible[case, column % possible.shape[1]]:
                log_emission[case, column] = spread(-math.inf)
