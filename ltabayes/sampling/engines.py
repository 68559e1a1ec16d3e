"""Starting either engine: a search for modes of its own, starting points, then its chains."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ltabayes.comparisons.convergence import (
    MISSED_SHARE,
    MOST_DIVERGENT,
    RIVAL_SHARE,
    contradicted_order,
)
from ltabayes.data.errors import InputError
from ltabayes.gibbs.adaptation import Tuning, first_tuning
from ltabayes.gibbs.chains import GibbsChains
from ltabayes.gibbs.exploration import Landscape, explore, first_metric
from ltabayes.optimize.em import Objective
from ltabayes.optimize.modes import MOST_MODES, atlas_of, starting_points
from ltabayes.optimize.search import polish
from ltabayes.spec.arguments import one_of, whole_number
from ltabayes.spec.draws import Chains
from ltabayes.spec.model import LTA
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.values import check_values
from ltabayes.spec.variables import Values

ENGINES = ("gibbs", "pymc")

type Init = Literal["search", "prior"] | Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to run an engine. `sample` documents each field."""

    engine: str
    chains: int = 4
    cores: int | None = None
    tune: int | None = None
    init: Init = "search"
    metropolis: bool = True
    backend: str | None = None

    def __post_init__(self) -> None:
        one_of("engine", self.engine, ENGINES)
        one_of("backend", self.backend, (None, "numba", "jax"))
        whole_number("chains", self.chains, most=256)
        if self.cores is not None:
            whole_number("cores", self.cores)
        if self.tune is not None:
            whole_number("tune", self.tune, least=0)
        if not isinstance(self.init, Mapping | Sequence):
            raise InputError(
                'init takes "search", "prior", a mapping of variables such as '
                f"maximum_likelihood(model).values or an init from modes(model), or a list of "
                f"them, not {self.init!r}."
            )
        if self.engine == "gibbs" and self.backend is not None:
            raise InputError("backend is for the pymc engine; the Gibbs engine has only one.")
        if self.engine == "pymc" and not self.metropolis:
            raise InputError("metropolis=False is for the Gibbs engine.")


def start_chains(
    model: LTA, settings: Settings, seed: int | Sequence[int], budget: int
) -> tuple[Chains, Landscape]:
    """Chains that will be asked for at most `budget` draws each, and the modes that were found."""
    if model.panel.is_weighted and not settings.metropolis:
        raise InputError(
            "Plain FFBS cannot sample a weighted likelihood: weighted counts of trajectories lead "
            "to another distribution. Leave metropolis=False (--plain) out."
        )
    # The engines get different streams from one seed, so that they do not share a blind spot.
    root = np.random.SeedSequence(seed, spawn_key=[ENGINES.index(settings.engine)])
    search_seed, chain_seed = root.spawn(2)
    rng, cores = np.random.default_rng(search_seed), settings.cores or available_cores()
    given = None if settings.init == "search" else _given_starts(model, settings, rng)
    landscape = explore(model, rng, cores)
    objective = landscape.objective
    jumps = settings.engine == "gibbs" and settings.metropolis and given is None
    if given is None:
        # A chain that cannot leave its mode starts only in one that is well worth a chain.
        homes = np.flatnonzero(landscape.shares >= (MISSED_SHARE if jumps else RIVAL_SHARE))
        around = [landscape.metrics[m * (m in homes)] for m in range(settings.chains)]
        starts = starting_points(objective, [metric.shape for metric in around], rng)
    else:
        around, starts = [], _inside(objective, given)

    likelihood, options = objective.likelihood, dict[str, Any](tune=settings.tune)
    if settings.engine == "gibbs":
        if given is None:
            tuning = first_tuning(landscape)
        else:
            atlas = atlas_of(objective)
            shapes = [atlas.laplace(m.theta) for m in polish(objective, starts, [])[:MOST_MODES]]
            tuning = Tuning([first_metric(atlas, own, rng) for own in shapes], np.ones(len(shapes)))
        options |= {"marginal": settings.metropolis, "jumps": jumps, "rough": landscape.rough}
        return GibbsChains(likelihood, starts, tuning, chain_seed, **options), landscape

    from ltabayes.models.nuts.chains import NutsChains  # so that a Gibbs fit never imports PyMC

    points = [likelihood.layout.unpack(theta) for theta in starts]
    options |= {"backend": settings.backend, "budget": budget, "cores": min(cores, len(points))}
    options["nearby"] = [likelihood.layout.unpack(metric.typical) for metric in around]
    if not contradicted_order(landscape):  # which smaller steps would not mend
        options["most_divergent"] = MOST_DIVERGENT
    return NutsChains(likelihood.model, points, chain_seed, **options), landscape


def available_cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _given_starts(model: LTA, settings: Settings, rng: np.random.Generator) -> list[Values]:
    init = settings.init
    if isinstance(init, str):
        one_of("init", init, ("search", "prior"))
        points = [draw_prior(model, rng) for _ in range(settings.chains)]
    else:
        given = [init] * settings.chains if isinstance(init, Mapping) else init
        points = [check_values(model, point) for point in given]
    if len(points) != settings.chains:
        raise InputError(f"init has {len(points)} starting points for {settings.chains} chains.")
    if any((model.blocks.order.gaps(point) <= 0).any() for point in points):
        raise InputError("The model orders its states by mean level, and init breaks that order.")
    return points


def _inside(objective: Objective, points: list[Values]) -> np.ndarray:
    """The points as `theta`, moved off the boundary."""
    layout = objective.layout
    starts, shares = np.array([layout.pack(point) for point in points]), slice(layout.edges[-1])
    nudged = starts.copy()
    nudged[:, shares] += 1e-6
    nudged[:, shares] /= layout.simplex_sums(nudged)
    return np.where(
        (nudged @ objective.restriction.gaps.T > 0).all(axis=1)[:, None], nudged, starts
    )
