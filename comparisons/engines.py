"""Starting either engine: a search for modes of its own, starting points, then its chains."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ltabayes.data.errors import InputError
from ltabayes.exact.em import posterior_objective
from ltabayes.exact.modes import Mode, find_modes, mode_near, starting_points
from ltabayes.exact.trellis import Trellis
from ltabayes.gibbs.chains import GibbsChains
from ltabayes.spec.draws import Chains
from ltabayes.spec.options import one_of, whole_number
from ltabayes.spec.simulation import draw_prior
from ltabayes.spec.values import check_values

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
                f"maximum_likelihood(model).values, or a list of them, not {self.init!r}."
            )
        if self.engine == "gibbs" and self.backend is not None:
            raise InputError("backend is for the pymc engine; the Gibbs engine has only one.")
        if self.engine == "pymc" and not self.metropolis:
            raise InputError("metropolis=False is for the Gibbs engine.")


def start_chains(
    trellis: Trellis, settings: Settings, seed: int | Sequence[int], budget: int
) -> tuple[Chains, list[Mode]]:
    """Chains that will be asked for at most `budget` draws each, and the modes that were found."""
    # The engines get different streams from one seed, so that they do not share a blind spot.
    root = np.random.SeedSequence(seed, spawn_key=[ENGINES.index(settings.engine)])
    search_seed, chain_seed = root.spawn(2)
    rng = np.random.default_rng(search_seed)
    if settings.init == "search":
        modes = find_modes(trellis, rng)
        homes = [modes[chain if chain < len(modes) else 0] for chain in range(settings.chains)]
        starts = starting_points(trellis, homes, rng)
    else:
        starts = _given_starts(trellis, settings, rng)
        modes = find_modes(trellis, rng)
        homes = [mode_near(posterior_objective(trellis), theta) for theta in starts]

    cores = min(settings.cores or _available_cores(), settings.chains)
    if settings.engine == "gibbs":
        tuned = homes if settings.metropolis else [None] * len(homes)
        return GibbsChains(
            trellis, starts, tuned, chain_seed, tune=settings.tune, cores=cores
        ), modes

    from ltabayes.models.nuts import NutsChains  # so that a Gibbs fit never imports PyMC

    points = [trellis.layout.unpack(theta) for theta in starts]
    options: dict[str, Any] = {"tune": settings.tune, "backend": settings.backend, "budget": budget}
    return NutsChains(trellis.model, points, chain_seed, cores=cores, **options), modes


def _available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _given_starts(trellis: Trellis, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    model, layout, init = trellis.model, trellis.layout, settings.init
    if isinstance(init, str):
        one_of("init", init, ("search", "prior"))
        points = [draw_prior(model, rng) for _ in range(settings.chains)]
    else:
        given = [init] * settings.chains if isinstance(init, Mapping) else init
        points = [check_values(model, point) for point in given]
    if len(points) != settings.chains:
        raise InputError(f"init has {len(points)} starting points for {settings.chains} chains.")

    starts, end = np.array([layout.pack(point) for point in points]), layout.prior.simplexes[-1]
    starts[:, :end] += 1e-6 * (layout.prior.concentration[:end] > 0)  # off the boundary
    starts[:, :end] /= layout.simplex_sums(starts)
    if (starts @ layout.prior.order.T <= 0).any():
        raise InputError("The model orders its states by mean level, and init breaks that order.")
    return starts
