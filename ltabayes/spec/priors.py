"""Priors: as users give them, and as a family with its numbers. Densities are the engines' own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ltabayes.data.errors import InputError, nearest_hint

type Parts = tuple[slice, ...]
"""The stretches of a variable's last axis that each sum to 1."""


@dataclass(frozen=True, kw_only=True)
class Priors:
    """The priors of an `LTA`. The defaults are weak and treat all states alike.

    A number applies to every entry; an array is broadcast against the variable. `delta` and the
    pairs below also take a mapping by item or covariate, where anything not named keeps its
    default.

    Parameters
    ----------
    pi, tau, delta : Dirichlet concentrations
    sticky : float
        Added to the diagonal of `tau`'s concentration.
    rates : (shape, rate)
        Gamma. By default 1, and the gap between visits that a tenth of all gaps fall short of.
    beta_initial, beta_transition : (mean, sd)
        Normal, per unit of the covariate. By default (0, 2.5) per standard deviation of a
        numeric covariate, and per level of a categorical one.
    mu : (mean, sd)
        Normal. By default the item's mean, and 2.5 times its standard deviation.
    sigma : (guess, weight)
        As if `weight` earlier answers had shown the standard deviation `guess`: the variance is
        scaled inverse chi-squared, which keeps a state from collapsing on one point. By default
        a fifth of the item's standard deviation, and 3; both are less if some answers lie in a
        tighter cluster than that.
    count_mean : (shape, rate)
        Gamma. By default 1, and 1 / (the item's mean + 10 standard deviations).
    count_dispersion : (shape, rate)
        Gamma. By default (0.5, 0.2), which leaves room both for Poisson counts and for very wide.
    cut : float, or a mapping by item
        The Dirichlet concentration of an ordinal item's levels, in a state whose shift is 0.
    shift : (mean, sd)
        Normal, on the logit scale. By default (0, 4).
    correlation : float
        The sd of the normal slopes that the correlations stand for. By default 3, and more if the
        items are nearly collinear.
    beta_delta, beta_ordinal, beta_mu, beta_count : (mean, sd)
        Effects on items, as for `beta_initial`. Those on a mean are in the item's units.
    component_share : Dirichlet concentrations
    stayer_share : (a, b)
        Beta.
    loading : (mean, sd)
        Normal, on the logit scale. By default (0, 2).

    Examples
    --------
    >>> Priors(sticky=5, delta={"use": [[8, 1, 1], [1, 8, 1], [1, 1, 8]]})
    """

    pi: Any = 1.0
    tau: Any = 1.0
    delta: Any = 1.0
    sticky: Any = 0.0
    rates: Any = None
    beta_initial: Any = None
    beta_transition: Any = None
    mu: Any = None
    sigma: Any = None
    count_mean: Any = None
    count_dispersion: Any = None
    cut: Any = 1.0
    shift: Any = None
    correlation: Any = None
    beta_delta: Any = None
    beta_ordinal: Any = None
    beta_mu: Any = None
    beta_count: Any = None
    component_share: Any = 1.0
    stayer_share: Any = None
    loading: Any = None


class Dirichlet(NamedTuple):
    """A Dirichlet prior on each simplex. A concentration of 0 holds that entry at 0."""

    concentration: np.ndarray

    def draw(self, rng: np.random.Generator, parts: Parts) -> np.ndarray:
        # Gamma(a) is Gamma(a + 1) · Uniform^(1/a), which on the log scale cannot underflow.
        shape = self.concentration
        with np.errstate(divide="ignore"):
            logs = np.log(rng.gamma(shape + 1)) + np.log(rng.random(shape.shape)) / shape
        return np.concatenate([softmax(logs[..., part], axis=-1) for part in parts], axis=-1)


class Normal(NamedTuple):
    """Independent normal priors. Effects that sum to 0 are these, conditioned on that sum."""

    mean: np.ndarray
    sd: np.ndarray

    def draw(self, rng: np.random.Generator, parts: Parts) -> np.ndarray:
        return rng.normal(self.mean, self.sd)


class ScaledInverseChi2(NamedTuple):
    """sigma² ~ InverseGamma(shape = weight / 2, scale = weight · guess² / 2)."""

    guess: np.ndarray
    weight: np.ndarray

    def draw(self, rng: np.random.Generator, parts: Parts) -> np.ndarray:
        return self.guess * np.sqrt(self.weight / rng.chisquare(self.weight))


class Gamma(NamedTuple):
    """Independent gamma priors, with mean shape / rate."""

    shape: np.ndarray
    rate: np.ndarray

    def draw(self, rng: np.random.Generator, parts: Parts) -> np.ndarray:
        return np.maximum(rng.gamma(self.shape, 1 / self.rate), np.finfo(float).tiny)


class Beta(NamedTuple):
    """A beta prior, with mean a / (a + b)."""

    a: np.ndarray
    b: np.ndarray


def as_priors(given: Priors | Mapping[str, Any] | None) -> Priors:
    """`Priors` of plain numbers and tuples, which later changes by the caller cannot reach."""
    if isinstance(given, Priors):
        given = vars(given)
    if not isinstance(given, Mapping | None):
        raise InputError(f"priors takes Priors or a mapping such as {{'tau': 2}}, not {given!r}.")
    known = [field.name for field in fields(Priors)]
    for name in given or {}:
        if name not in known:
            raise InputError(f"There is no prior for {name!r}. {nearest_hint(name, known)}")
    return Priors(**_plain(given or {}))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def prior_numbers(what: str, given: Any, shape: Sequence[int], positive: bool = True) -> np.ndarray:
    """A user's number or array, spread to a variable's shape."""
    try:
        numbers = np.broadcast_to(np.asarray(given, dtype=float), shape).copy()
    except (TypeError, ValueError):
        raise InputError(
            f"The prior for {what} needs a number or an array of shape {shape}, not {given!r}."
        ) from None
    if not np.isfinite(numbers).all() or (positive and (numbers <= 0).any()):
        needed = "positive" if positive else "finite"
        raise InputError(f"The prior for {what} needs {needed} numbers, not {given!r}.")
    return numbers


def by_position(name: str, given: Mapping[str, Any], known: Sequence[str]) -> dict[int, Any]:
    """A prior that is given by label, by the labels' positions."""
    for key in given:
        if key not in known:
            raise InputError(f"The prior for {name} names {key!r}. {nearest_hint(key, known)}")
    return {known.index(key): value for key, value in given.items()}


def pair(name: str, family: Any, given: Any, shape: tuple[int, ...]) -> Any:
    """A family of two numbers, each spread to `shape`."""
    if not isinstance(given, tuple) or len(given) != 2:
        raise InputError(f"The prior for {name} is ({', '.join(family._fields)}), not {given!r}.")
    return family(
        *(
            prior_numbers(f"{name} ({part})", value, shape, positive=part != "mean")
            for part, value in zip(family._fields, given, strict=True)
        )
    )


def pair_by_label(
    name: str, family: Any, given: Any, defaults: Mapping[str, Any], shape: tuple[int, ...]
) -> Any:
    """`pair`, where each label of the last axis has a default that a mapping may replace."""
    if given is not None and not isinstance(given, Mapping):
        return pair(name, family, given, shape)
    prior = pair(name, family, tuple(zip(*defaults.values(), strict=True)), shape)
    for column, own in by_position(name, given or {}, list(defaults)).items():
        prior[0][..., column], prior[1][..., column] = pair(name, family, own, shape[:-1])
    return prior
