"""Covariates on the chain, by multinomial logits: P(state) ∝ baseline · exp(x · effects)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ltabayes.spec.arguments import refuse
from ltabayes.spec.blocks.base import Request
from ltabayes.spec.blocks.chain import Design, Initial, Transition, check_staying
from ltabayes.spec.priors import Normal, pair_by_label
from ltabayes.spec.variables import Coords, Real, Values, Variable, ZeroSum, shape_of

EFFECT_SD = 2.5
"""Of the default prior: on the logit scale, per standard deviation of a numeric covariate."""


def _logit(baseline: np.ndarray, effect: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return softmax(np.log(baseline) + effect, axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class InitialLogit(Initial):
    """`effects` (state, initial_covariate) sum to 0 over the states, so that none is special."""

    effects: Variable
    by_patterns = False

    def probabilities(self, values: Values, design: Design) -> np.ndarray:
        effect = np.einsum("rp,...kp->...rk", design.initial, values[self.effects.name])
        return _logit(super().probabilities(values, design), effect)

    def remarks(self) -> dict[str, str]:
        return {"pi": "pi holds at the covariates' means."}

    def ties(self, by: str) -> bool:
        return by == "group"


@dataclass(frozen=True, eq=False, kw_only=True)
class TransitionLogit(Transition):
    """`effects` are ([move], [from_state], to_state, transition_covariate).

    Each origin's are against staying. They sum to 0 over the states instead if all origins share
    them, or if no state lasts from one wave to the next.
    """

    effects: Variable
    by_patterns = False

    def by_origin(self, values: Values) -> np.ndarray:
        """The effects as (..., move or 1, from_state or 1, to_state, covariate)."""
        return self.effects.expand(values, "move", "from_state", *self.effects.dims[-2:])

    def probabilities(self, values: Values, design: Design, move: int) -> np.ndarray:
        effects = self.by_origin(values)[..., move * self.by_wave, :, :, :]
        effect = np.einsum("rp,...abp->...rab", design.transition[:, move], effects)
        return _logit(super().probabilities(values, design, move), effect)

    def remarks(self) -> dict[str, str]:
        lasting = [*super().remarks().values(), "Covariates are held at their last values."]
        return {"tau": "tau holds at the covariates' means.", "forecast": " ".join(lasting)}

    def ties(self, by: str) -> bool:
        return by == "group" or not self.effects.zero_sum or super().ties(by)


def initial_logit(request: Request, plain: Initial) -> InitialLogit:
    """`plain` with effects of the initial covariates."""
    options = request.options
    refuse({"With one state there is nothing for covariates to explain.": options.states == 1})
    refuse(
        {"With one first state there is nothing for covariates to explain.": plain.pi.fixed.all()}
    )
    impossible = ~plain.pi.constant.reshape(-1, options.states).any(axis=0)
    return InitialLogit(
        pi=plain.pi,
        effects=effects_on(request, "initial", request.along("state"), impossible),
        phrase=f"{plain.phrase}, with effects of {', '.join(options.initial_covariates)}",
        scaling={"initial": request.centring["initial"]},
    )


def transition_logit(request: Request, plain: Transition) -> TransitionLogit:
    """`plain` with effects of the transition covariates."""
    options, by_origin = request.options, request.options.transition_effects == "by_origin"
    check_staying(plain.allowed, "transition covariates")
    coords = request.along(*["move"] * plain.by_wave, *["from_state"] * by_origin, "to_state")
    certain, absent, no_effect = plain.tau.fixed.reshape(-1, *plain.allowed.shape)[0], False, None
    if options.states_by_wave:
        absent = plain.tau.absent[(0,) * (len(plain.tau.dims) - 3)][
            :, slice(None) if by_origin else 0
        ]
    elif by_origin:
        no_effect = (certain | np.eye(options.states, dtype=bool))[:, :, None]
    names = ", ".join(options.transition_covariates)
    whose = "by origin state" if by_origin else "for all origins"
    changed: dict[str, Any] = {
        "effects": effects_on(request, "transition", coords, absent, no_effect),
        "phrase": f"{plain.phrase}, with effects of {names} {whose}",
        "scaling": {"transition": request.centring["transition"]},
    }
    return TransitionLogit(**vars(plain) | changed)


def effects_on(
    request: Request, block: str, coords: Coords, absent: Any, fixed: Any = None
) -> Variable:
    """Effects that sum to 0, unless some are `fixed` at 0 instead."""
    name = f"beta_{block}"
    scales = {label: sd for label, (_, sd) in request.centring[block].items()}
    coords = coords | {f"{block}_covariate": list(scales)}
    defaults = {label: (0.0, EFFECT_SD / scale) for label, scale in scales.items()}
    prior = pair_by_label(name, Normal, getattr(request.priors, name), defaults, shape_of(coords))
    unit = 1 / np.array(list(scales.values()))
    if fixed is not None:
        prior.mean[:] *= ~fixed
        return Variable(name, coords, Real(), prior, fixed=fixed, unit=unit)
    absent = np.asarray(absent)[..., None]
    return zero_sum_prior(Variable(name, coords, ZeroSum(), prior, unit=unit, absent=absent))


def zero_sum_prior(variable: Variable) -> Variable:
    """The variable, once its normal prior has been checked and centred."""
    uneven = np.ptp(variable.prior.sd, axis=-2).any()
    refuse({f"{variable.name} sums to 0 over the states, so they share one prior sd.": uneven})
    variable.prior.mean[:] = variable.decode(variable.prior.mean) * ~variable.fixed
    return variable
