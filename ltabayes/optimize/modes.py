"""The posterior's main mode and its rivals, and starting points around them."""

from dataclasses import dataclass

import numpy as np

from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.em import Objective
from ltabayes.optimize.laplace import Atlas, Shape
from ltabayes.optimize.search import Maximum, find_maxima
from ltabayes.spec.labels import follow

STARTS = 40
MOST_MODES = 8
LEAST_MASS = 1e-3
"""Against the best mode's, by the Laplace approximation, which may be out by a factor of ten."""
FAR_BELOW = 20


@dataclass(frozen=True, eq=False)
class Mode:
    """A maximum of the posterior, with its shape and the mass that the shape implies."""

    maximum: Maximum
    shape: Shape
    log_mass: float


def atlas_of(objective: Objective) -> Atlas:
    """The posterior, in the coordinates of all of `theta`."""
    return Atlas(objective.likelihood, objective.program, np.arange(objective.layout.size))


def find_modes(likelihood: Likelihood, rng: np.random.Generator) -> tuple[Objective, list[Mode]]:
    """The posterior as it was climbed; and the mode with the most mass, then its rivals."""
    objective, maxima = find_maxima(Objective(likelihood), rng, STARTS)
    maxima = [m for m in maxima if m.value > maxima[0].value - FAR_BELOW]
    atlas, layout, model = atlas_of(objective), objective.layout, objective.likelihood.model
    for rival in maxima[1:]:
        own, leader = (layout.unpack(m.theta[None]) for m in (rival, maxima[0]))
        rival.theta = layout.pack(follow(model, own, leader))[0]
    shapes = [atlas.laplace(maximum.theta) for maximum in maxima]
    log_mass = np.array([atlas.evaluate(s, s.mean[None])[0][0] + s.log_volume for s in shapes])
    mass = np.exp(log_mass - log_mass.max())
    best = np.argsort(-mass)[:MOST_MODES]
    modes = [Mode(maxima[i], shapes[i], log_mass[i]) for i in best if mass[i] >= LEAST_MASS]
    return objective, modes


def starting_points(
    objective: Objective, homes: list[Shape], rng: np.random.Generator
) -> np.ndarray:
    """A point around each of some modes, (chain, theta), more widely spread than the posterior."""
    atlas, points = atlas_of(objective), []
    for shape in homes:
        white = rng.normal(size=len(shape.mean)) * np.array([[1.5], [1], [0.5], [0.1], [0]])
        density = atlas.evaluate(shape, z := shape.colour(white))[0]
        plausible = density >= density[-1] - 2 * len(shape.mean) - 10  # else it is far from normal
        points.append(atlas.to_theta(shape, z[[plausible.argmax()]])[0])
    return np.array(points)
