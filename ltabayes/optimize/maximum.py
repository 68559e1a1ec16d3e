"""Maximum likelihood, by EM from many starts, with standard errors."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import Any

import numpy as np
import xarray as xr

import ltabayes
from ltabayes.data import stored
from ltabayes.data.errors import InputError
from ltabayes.data.panel import Panel
from ltabayes.data.values import counted
from ltabayes.exact.likelihood import Likelihood
from ltabayes.optimize.climb import climb
from ltabayes.optimize.delta import Steps, errors_of, steps_from
from ltabayes.optimize.em import FAINT, Objective
from ltabayes.optimize.information import MOST_ENTRIES, Curvature, curvature
from ltabayes.optimize.search import BARRIERS, LONG_STEPS, MOST_ROUNDS, find_maxima
from ltabayes.progress import working
from ltabayes.spec.arguments import one_of, refuse, settle_seed, whole_number
from ltabayes.spec.labels import number_states
from ltabayes.spec.model import LTA, check_model
from ltabayes.spec.symmetry import find_symmetry
from ltabayes.spec.variables import Values

STARTS = 100
ENGINE = "maximum likelihood"
ERRORS = {"observed": "the observed information", "sandwich": "the sandwich estimator"}
MOST_NAMED = 20


@dataclass(eq=False, repr=False)
class MaximumLikelihood:
    """The best fit that the search found. Tables, figures and `save` take it in place of a fit.

    It has `groups` and `attrs` as a fit has, with the model and the panel among them.
    """

    groups: dict[str, xr.Dataset]
    attrs: dict[Any, Any]
    """As in a fit: `seed`, `status` and `warning`; which `errors` these are; and with the sandwich,
    the `scaling_correction` of the log-likelihood."""

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> "MaximumLikelihood":
        """The inverse of `tree`."""
        return cls({name: node.to_dataset() for name, node in tree.children.items()}, tree.attrs)

    @property
    def tree(self) -> xr.DataTree:
        """All of it in one object, as it is saved."""
        return xr.DataTree.from_dict({"/": xr.Dataset(attrs=self.attrs), **self.groups})

    @property
    def log_likelihood(self) -> float:
        """At the best maximum."""
        return self.maxima[0]

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, those on the boundary included."""
        return int(self.attrs["n_parameters"])

    @property
    def bic(self) -> float:
        """-2 · log-likelihood + parameters · log(people). One person's series counts waves.

        With a survey's design, the parameters are multiplied by the scaling correction.
        """
        return float(self.attrs["bic"])

    @property
    def maxima(self) -> tuple[float, ...]:
        """The log-likelihoods of the distinct local maxima reached, best first."""
        return tuple(self.groups["maxima"]["log_likelihood"].to_numpy().tolist())

    @property
    def reached(self) -> int:
        """How many starts reached the best maximum."""
        return int(self.groups["maxima"]["reached"][0])

    @property
    def estimates(self) -> xr.Dataset:
        """The model's variables, labelled and numbered as in a posterior."""
        return self.groups["estimates"].copy()

    @property
    def standard_errors(self) -> xr.Dataset:
        """Shaped like `estimates`: 0 if fixed or on the boundary, and NaN if `unidentified`."""
        return self.groups["standard_errors"].copy()

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that the data cannot tell apart, by labels such as ``tau[1, 2]``."""
        return tuple(
            f"{name}[{', '.join(map(str, at))}]".removesuffix("[]")
            for name, sd in self.standard_errors.items()
            for at in compress(product(*(sd[d].data for d in sd.dims)), np.isnan(sd.data).flat)
        )

    @property
    def values(self) -> Values:
        """The estimates as arrays, for ``simulate(model, **result.values)``."""
        return {str(name): array.to_numpy() for name, array in self.estimates.items()}

    @property
    def steps(self) -> Steps:
        """The values from which `ltabayes.optimize.delta` gives any function's standard error."""
        return Steps(
            {str(name): a.to_numpy() for name, a in self.groups["steps"].data_vars.items()}
        )

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation along each of `steps`."""
        return self.groups["steps"]["spread"].to_numpy()

    @property
    def degrees_of_freedom(self) -> float:
        """Of intervals and tests: a design's units less its strata, and otherwise infinite."""
        return float(self.attrs.get("degrees_of_freedom", np.inf))

    def copy(self) -> "MaximumLikelihood":
        """The same result, with attributes of its own."""
        return MaximumLikelihood(dict(self.groups), dict(self.attrs))

    def __contains__(self, group: str) -> bool:
        return group in self.groups

    def __getitem__(self, group: str) -> Any:
        if group == "posterior":
            raise InputError("This needs a posterior, and maximum likelihood has none. Use sample.")
        return xr.DataTree(self.groups[group])

    def __repr__(self) -> str:
        return (
            f"MaximumLikelihood(log_likelihood={self.log_likelihood:.3f}, "
            f"n_parameters={self.n_parameters}, bic={self.bic:.2f}, "
            f"reached by {counted(self.reached, 'start')})"
        )


def maximum_likelihood(
    model: LTA,
    *,
    starts: int | None = None,
    errors: str | None = None,
    seed: int | None = None,
    progressbar: bool = True,
) -> MaximumLikelihood:
    """Maximise the likelihood within the model's constraints. The priors play no part.

    Parameters
    ----------
    model : LTA
    starts : int, optional
        How many random starts to try. By default 100, and more until the best maximum has been
        reached several times. Starts that split and merge the best one's states come on top.
    errors : "observed" or "sandwich"
        Standard errors from the observed information, or robust to a wrong model (Mplus's MLR).
        The first is the default, unless the panel has a survey's design, which only the sandwich
        respects.
    seed : int, optional
        Without one, a seed is drawn and recorded in the result.
    progressbar : bool

    Raises
    ------
    InputError
        If a state collapses onto one value of an item in every solution.

    Warns
    -----
    UserWarning
        If the information matrix is singular. It names the parameters that are to blame.
    """
    check_model("maximum_likelihood", model)
    errors = errors or ("sandwich" if model.panel.survey else "observed")
    one_of("errors", errors, list(ERRORS))
    alone = errors == "sandwich" and model.panel.respondents.sum() < 2
    refuse({"Sandwich errors compare people, and this panel is one person's series.": alone})
    seed = settle_seed(seed)
    with working("maximising", progressbar):
        best, likelihood = _search(model, np.random.default_rng(seed), starts)
        shape = best.sandwich if errors == "sandwich" else curvature(likelihood, best.values)
    layout = likelihood.layout
    steps, spread = steps_from(layout, layout.pack(best.values), shape)

    sd = errors_of(model.variables, steps, spread)
    attrs = {
        "ltabayes_version": ltabayes.__version__,
        "ltabayes_format": stored.FORMAT_VERSION,
        "model": model.to_json(),
        "engine": ENGINE,
        "seed": seed,
        **best.verdict,
        "errors": errors,
        "against_order": int(shape.against_order),
        "n_parameters": model.n_parameters,
        "bic": best.criteria["bic"],
    }
    if errors == "sandwich":
        attrs["scaling_correction"] = best.scaling_correction
        if model.panel.survey:
            attrs["degrees_of_freedom"] = model.panel.survey.degrees_of_freedom
    axes = xr.Coordinates({d: at for v in model.variables.values() for d, at in v.coords.items()})

    def named(values: Values, *leading: str) -> dict[str, Any]:
        return {n: ((*leading, *v.dims), values[n]) for n, v in model.variables.items()}

    maxima = {"log_likelihood": ("maximum", best.maxima), "reached": ("maximum", best.reached)}
    groups = {
        "estimates": xr.Dataset(named(best.values), axes),
        "standard_errors": xr.Dataset(named(sd), axes),
        "steps": xr.Dataset(named(steps, "step"), {"spread": ("step", spread)}),
        "maxima": xr.Dataset(maxima),
        "panel": stored.rows_of(model.panel.only(model.predictors)),
    }
    result = MaximumLikelihood(groups, attrs)
    if layout.size > MOST_ENTRIES:
        warnings.warn(f"Over {MOST_ENTRIES:,} parameters get no standard errors.", stacklevel=2)
    elif any(np.isnan(own).any() for own in sd.values()):
        names = result.unidentified
        more = f" and {len(names) - MOST_NAMED:,} more" * (len(names) > MOST_NAMED)
        warnings.warn(
            "The information matrix is singular: the data cannot tell apart, or put no limit on, "
            f"{', '.join(names[:MOST_NAMED])}{more}. These have no standard errors. Simplify the "
            "model, or use sample, where the priors settle them.",
            stacklevel=2,
        )
    return result


@dataclass(frozen=True, eq=False)
class Best:
    """The `values` at the best of some `maxima`, and how many starts `reached` each."""

    model: LTA
    values: Values
    maxima: list[float]
    reached: list[int]

    @property
    def verdict(self) -> dict[str, str]:
        """The `status` and `warning`. A maximum that only one start reached is in doubt."""
        if self.reached[0] > 1 or self.model.states == 1:
            return {"status": "converged", "warning": ""}
        advice = (
            "Only one start reached the best maximum, so there may be a better. Try more starts."
        )
        return {"status": "not replicated", "warning": advice}

    @cached_property
    def sandwich(self) -> Curvature:
        """The estimates' covariance under the panel's design."""
        return curvature(Likelihood(self.model), self.values, sandwich=True)

    @property
    def scaling_correction(self) -> float:
        """The mean of the design's effects on the estimates' variances. It is 1 for any held."""
        return 1 + self.sandwich.excess / max(self.model.n_parameters, 1)

    @property
    def parameters(self) -> float:
        """How many independent ones would overfit as much under the design (Gao and Song 2010)."""
        return self.model.n_parameters * (self.scaling_correction if self.model.panel.survey else 1)

    @property
    def criteria(self) -> dict[str, float]:
        """The information criteria, each -2 · log-likelihood plus a penalty for every parameter."""
        size, parameters = _sample_size(self.model.panel), self.parameters
        penalties = {
            "aic": 2,
            "bic": np.log(size),
            "adjusted_bic": np.log((size + 2) / 24),
            "caic": np.log(size) + 1,
            "awe": 2 * np.log(size) + 3,
        }
        return {n: float(parameters * p - 2 * self.maxima[0]) for n, p in penalties.items()}


def maximise(model: LTA, rng: np.random.Generator, starts: int | None = None) -> Best:
    """The search of `maximum_likelihood`, with no standard errors."""
    return _search(model, rng, starts)[0]


def _search(model: LTA, rng: np.random.Generator, starts: int | None) -> tuple[Best, Likelihood]:
    effort = (STARTS, MOST_ROUNDS) if starts is None else (whole_number("starts", starts), 1)
    objective, maxima = find_maxima(Objective(Likelihood(model), FAINT), rng, *effort)
    objective.restriction.barrier[0] = BARRIERS[-1]
    while True:  # a climb that stalled may prove, as it goes on, to end in a collapsed state
        theta, _ = climb(objective, maxima[0].theta[None], LONG_STEPS, tolerance=1e-9)
        if not (flaw := model.flaw(objective.layout.unpack(theta[0]))):
            break
        maxima = maxima[1:]
        refuse({f"The likelihood has no maximum but those in which {flaw}.": not maxima})
    values = number_states(model, find_symmetry(model), objective.layout.unpack(theta))
    others = (float(other.log_likelihood @ model.histories.weight) for other in maxima[1:])
    likelihood = objective.likelihood
    best = Best(
        likelihood.model,
        {name: np.asarray(array[0]) for name, array in values.items()},
        [likelihood.evaluate(theta)[0].item(), *others],
        [maximum.reached for maximum in maxima],
    )
    return best, likelihood


def _sample_size(panel: Panel) -> int:
    """The people who answered. For one person that would make parameters free, so count waves."""
    people = int(panel.respondents.sum())
    return people if people > 1 else max(int(panel.followed.sum()), 1)
