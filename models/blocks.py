"""The blocks of the likelihood, and the mixture of chains that joins them."""

import math

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable as Tensor

from ltabayes.models.forward import forward
from ltabayes.models.layout import Layout
from ltabayes.models.priors import log_of

type Tensors = dict[str, Tensor]
"""The model's variables, by name."""


def initial_block(values: Tensors, data: Layout) -> Tensor:
    """P(first state), (state, chain), or (state, 1) where it is the same for everybody."""
    if data.initial_case is None:
        return values["pi"][:, None]
    logits = pt.atleast_2d(log_of(values["pi"])).T
    logits = logits[:, data.initial_group]
    if "beta_initial" in values:
        logits += values["beta_initial"] @ data.initial_covariates
    return pt.special.softmax(logits, axis=0)[:, data.initial_case]


def transition_block(values: Tensors, data: Layout) -> Tensor:
    """P(next state | state) ∝ tau · exp(x · beta), (from_state, to_state, case)."""

    def by_cell(tau: Tensor) -> Tensor:
        tau = pt.moveaxis(pt.atleast_3d(tau), (-2, -1), (0, 1))
        return tau.flatten(3)

    if "beta_transition" not in values:
        return by_cell(values["tau"])
    beta = values["beta_transition"]
    if data.by_wave:
        beta = pt.moveaxis(beta, 0, -2).flatten(beta.ndim - 1)
    baseline = by_cell(log_of(values["tau"]))[:, :, data.transition_cell]
    return pt.special.softmax(baseline + pt.dot(beta, data.transition_covariates), axis=1)


def response_block(values: Tensors, data: Layout) -> Tensor:
    """log P(response | state, trait), (state, [node], [wave or group ·] response)."""
    log_delta = log_of(values["delta"])
    if log_delta.ndim == 3:
        log_delta = log_delta.swapaxes(0, 1)
    if "loading" not in values:
        return log_delta.flatten(2)
    logit = (log_delta[..., 1::2] - log_delta[..., ::2])[:, None]
    shift = data.trait[:, None] * values["loading"]
    logit += shift[:, None] if log_delta.ndim == 3 else shift
    return -pt.softplus(logit[..., None] * [1.0, -1.0]).flatten(3)


def emission_block(values: Tensors, data: Layout) -> Tensor:
    """log P(one wave's answers | state), (state, [node ·] symbol). A gap contributes 0."""
    terms = []
    if "delta" in values:
        terms.append(pt.dot(response_block(values, data), data.responses).flatten(2))
    if "mu" in values:
        mu, log_sigma = (
            array[:, None] if array.ndim == 2 else array.swapaxes(0, 1)[:, data.measure_cell]
            for array in (values["mu"], log_of(values["sigma"]))
        )
        z = (data.measures - mu) * pt.exp(-log_sigma)
        terms.append((data.measured * (-(z**2 + math.log(math.tau)) / 2 - log_sigma)).sum(axis=2))
    return sum(terms[1:], terms[0])


def log_likelihood(values: Tensors, data: Layout) -> Tensor:
    """log P(answers) of each distinct history, (history,).

    A history comes from a mixture of chains: a mover's or a stayer's, at each node of the trait.
    """
    initial, log_emissions = initial_block(values, data), emission_block(values, data)
    stay = pt.eye(log_emissions.shape[0])[:, :, None]
    move = transition_block(values, data) if "tau" in values else stay
    chains = forward(initial, move, data.transition_case, log_emissions, data.symbols)
    if "stayer_share" in values:
        always = pt.zeros_like(data.symbols[1:, 0])
        stayers = forward(initial, stay, always, log_emissions, data.symbols)
        share = values["stayer_share"]
        chains = _mix(pt.stack([pt.log1p(-share) + chains, pt.log(share) + stayers]))
    if "loading" in values:
        by_node = chains.reshape((data.trait.shape[0], data.frequency.shape[0]))
        chains = _mix(data.trait_log_weight[:, None] + by_node)
    return chains


def _mix(log_joint: Tensor) -> Tensor:
    """Sum out the first axis of log P(component, answers)."""
    peak = disconnected_grad(log_joint.max(axis=0))
    return peak + pt.log(pt.exp(log_joint - peak).sum(axis=0))
