"""What a climb sees, at many points at once."""

from ltabayes.exact.loops import Batch
from ltabayes.optimize.em import GRADIENT, Z


def height_and_gradient(objective, z):
    results = objective.likelihood.point.value, objective.found[GRADIENT]
    value, gradient = Batch(objective.evaluate, objective.found[Z], results)(z)
    return value.sum(axis=1), gradient
