"""The forward algorithm: the probability of a chain's answers, with its states summed out."""

import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable as Tensor

TINY = 1e-150
"""Added to the chance of being in a state. Gradients divide by its square, which float64 holds."""


def forward(
    initial: Tensor,
    transitions: Tensor,
    moves: Tensor | None,
    log_emissions: Tensor,
    symbols: Tensor,
) -> Tensor:
    """log P(answers) for many Markov chains at once, (chain,).

    Parameters
    ----------
    initial : (state, chain)
        P(first state).
    transitions : (from_state, to_state, matrix)
        P(next state | state), for each distinct matrix.
    moves : int (move,) or (move, chain)
        The matrix of each move: one for all chains, or each chain's own. None for one wave.
    log_emissions : (state, symbol)
        log P(one wave's answers | state), for each distinct set of answers.
    symbols : int (wave, chain)
        What each chain answered at each wave.
    """
    # Whatever is divided out against underflow is added back to the logarithm. Any divisor gives
    # the same result, so the gradient need not pass through it.
    peak = disconnected_grad(log_emissions.max(axis=0))
    emissions = pt.exp(log_emissions - peak)

    alpha, log_scale = (initial + TINY) * emissions[:, symbols[0]], peak[symbols[0]]
    if moves is not None:
        alphas, log_scales = pytensor.scan(
            _step,
            sequences=[moves, symbols[1:]],
            outputs_info=[alpha, log_scale],
            non_sequences=[transitions, emissions, peak],
            return_updates=False,
        )
        alpha, log_scale = alphas[-1], log_scales[-1]
    return pt.log(alpha.sum(axis=0)) + disconnected_grad(log_scale)


def _step(move: Tensor, symbol: Tensor, alpha: Tensor, log_scale: Tensor, *tables: Tensor) -> list:
    """From alpha ∝ P(state, answers so far), (state, chain), to the same one wave later."""
    transitions, emissions, peak = tables
    scale = disconnected_grad(alpha.sum(axis=0))
    tau = transitions[:, :, move]
    predicted = tau.T @ alpha if move.ndim == 0 else (tau * alpha[:, None]).sum(axis=0)
    alpha = (predicted / scale + TINY) * emissions[:, symbol]
    return [alpha, log_scale + pt.log(scale) + peak[symbol]]
