"""The posterior's main mode and its rivals, and starting points around them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ltabayes.exact.em import Objective, posterior_objective, run_em
from ltabayes.exact.laplace import Gaussian, approximate, log_volume, straighten
from ltabayes.exact.search import LONG_CYCLES, Peak, disperse, find_peaks
from ltabayes.exact.trellis import Trellis

STARTS = 40
TOLERANCE = 1e-3
MAX_MODES = 4
RIVAL_MASS = 0.02
"""A mode is a rival if it seems to hold this much of the best one's mass."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A peak of the posterior, with its shape and its approximate mass against the largest."""

    peak: Peak
    gaussian: Gaussian | None
    mass: float

    @cached_property
    def shape(self) -> Gaussian | None:
        """The approximation in the coordinates that suit it best."""
        return self.gaussian and straighten(self.gaussian, self.peak.theta)


def find_modes(trellis: Trellis, rng: np.random.Generator) -> list[Mode]:
    """The mode with the most mass, then its rivals."""
    objective = posterior_objective(trellis)
    starts = STARTS * (2 if trellis.model.random_intercept else 1)
    peaks = find_peaks(objective, rng, starts, TOLERANCE)
    peaks = [peak for peak in peaks if peak.value > peaks[0].value - 15]
    gaussians = [approximate(objective, peak.theta) for peak in peaks]
    log_mass = np.array(
        [
            peak.value + (log_volume(gaussian, peak.theta) if gaussian else 0.0)
            for peak, gaussian in zip(peaks, gaussians, strict=True)
        ]
    )
    mass = np.exp(log_mass - log_mass.max())
    best = np.argsort(-mass)[:MAX_MODES]
    return [Mode(peaks[i], gaussians[i], mass[i]) for i in best if mass[i] >= RIVAL_MASS]


def starting_points(trellis: Trellis, homes: list[Mode], rng: np.random.Generator) -> np.ndarray:
    """A dispersed `theta` around each of `homes`, (chain, theta)."""
    objective = posterior_objective(trellis)
    return np.array([disperse(objective, mode.peak.theta, rng) for mode in homes])


def mode_near(objective: Objective, theta: np.ndarray, with_shape: bool = True) -> Mode:
    """The mode that EM climbs to from `theta`, under its labels. Its mass is not worked out."""
    theta, value = run_em(objective, theta, LONG_CYCLES, TOLERANCE)
    peak = Peak(theta, value, objective.work.log_likelihood)
    return Mode(peak, approximate(objective, theta) if with_shape else None, np.nan)
