"""The forward algorithm (Rabiner 1989): the probability of a chain's answers, states summed out."""

import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable as Tensor


def forward(log_initial: Tensor, log_transitions: Tensor, log_emissions: Tensor) -> Tensor:
    """log P(these waves' answers, the next wave's state) of many chains, (..., state, chain).

    Parameters
    ----------
    log_initial : (..., state, chain)
        log P(first state).
    log_transitions : (wave, from_state, to_state), or (wave, ..., from_state, to_state, chain)
        log P(next state | state), in the move that follows each wave.
    log_emissions : (wave, ..., state, chain)
        log P(that wave's answers | state).
    """

    def step(log_tau: Tensor, log_emission: Tensor, log_alpha: Tensor) -> Tensor:
        """Condition on this wave's answers, then predict the next state."""
        log_joint = log_alpha + log_emission
        return log_sum_exp(log_joint[..., None, :] + pt.atleast_3d(log_tau, left=False), axis=-3)

    return pytensor.scan(
        step,
        sequences=[log_transitions, log_emissions],
        outputs_info=log_initial + pt.zeros_like(log_emissions[0]),
        return_updates=False,
    )[-1]


def log_sum_exp(log_joint: Tensor, axis: int) -> Tensor:
    """Sum out an axis of a table of log probabilities."""
    # Whatever is divided out against underflow is added back to the logarithm. Any divisor gives
    # the same result, so the gradient need not pass through it, as it would in PyTensor's own
    # `logsumexp`, which takes the place of any plain log of such a sum.
    peak = disconnected_grad(log_joint.max(axis, keepdims=True))
    return peak.squeeze(axis) + pt.log1p(pt.exp(log_joint - peak).sum(axis) - 1)
