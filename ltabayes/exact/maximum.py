"""Maximum likelihood, by EM from many starts."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ltabayes.data.panel import Panel
from ltabayes.exact.em import NARROWEST, likelihood_objective, run_em
from ltabayes.exact.search import Peak, find_peaks
from ltabayes.exact.trellis import build_trellis
from ltabayes.spec.labels import number_states
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.options import whole_number
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import Values


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood:
    """The best fit that EM found.

    Attributes
    ----------
    log_likelihood, bic : float
        BIC is -2 · log-likelihood + parameters · log(people); one person's series counts waves.
    n_parameters : int
    estimates : xarray.Dataset
        The model's variables, labelled and numbered as in a posterior.
    maxima : tuple of float
        The log-likelihoods of the distinct local maxima reached, best first.
    """

    log_likelihood: float
    n_parameters: int
    bic: float
    estimates: xr.Dataset
    maxima: tuple[float, ...]

    @property
    def values(self) -> Values:
        """The estimates as arrays, for ``simulate(model, **result.values)``."""
        return {str(name): array.to_numpy() for name, array in self.estimates.items()}

    def __repr__(self) -> str:
        return (
            f"MaximumLikelihood(log_likelihood={self.log_likelihood:.3f}, "
            f"n_parameters={self.n_parameters}, bic={self.bic:.2f})"
        )


def maximum_likelihood(
    model: LTA, *, starts: int | None = None, seed: int | None = None
) -> MaximumLikelihood:
    """Maximise the likelihood within the model's constraints. The priors play no part.

    Parameters
    ----------
    model : LTA
    starts : int
        How many random starts to try: 100, or 200 with a random intercept. Each gets a short run,
        and the best quarter run to convergence.
    seed : int, optional
    """
    check_model("maximum_likelihood", model)
    if starts is None:
        starts = 200 if model.random_intercept else 100
    trellis = build_trellis(model)
    objective, prior = likelihood_objective(trellis), trellis.layout.prior
    peaks = find_peaks(objective, np.random.default_rng(seed), whole_number("starts", starts), 1e-5)

    def collapsed(peak: Peak) -> bool:
        """A state that shrinks onto one value has an unbounded likelihood, and means nothing."""
        narrowest = NARROWEST * np.sqrt(prior.squares / prior.weight)
        return bool((peak.theta[prior.gaussians[:, 1]] < 2 * narrowest).any())

    peaks = [peak for peak in peaks if not collapsed(peak)] or peaks
    theta, _ = run_em(objective, peaks[0].theta, cycles=2_000, tolerance=1e-8)
    best = float(objective.work.log_likelihood @ trellis.tree.frequency)
    values = number_states(model, find_symmetry(model), trellis.layout.unpack(theta[None]))
    estimates = xr.Dataset({name: (v.dims, values[name][0]) for name, v in model.variables.items()})
    return MaximumLikelihood(
        log_likelihood=best,
        n_parameters=model.n_parameters,
        bic=-2 * best + model.n_parameters * float(np.log(_sample_size(model.panel))),
        estimates=estimates.assign_coords({dim: model.coords[str(dim)] for dim in estimates.dims}),
        maxima=(best, *(float(peak.value) for peak in peaks[1:])),
    )


def _sample_size(panel: Panel) -> int:
    """The people who answered. For one person that would make parameters free, so count waves."""
    people = int(panel.respondents.sum())
    return people if people > 1 else max(int(panel.last_wave.max()) + 1, 1)
