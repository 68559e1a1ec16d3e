"""Between the parameters and the hidden chain: P(answers | state) in, counts of answers out."""

import math

import numpy as np

from ltabayes.exact.arrays import Answers, Measures, Work
from ltabayes.exact.compiled import inlined, inner
from ltabayes.exact.tilts import Tilts, fill_tilted

SMALL = 1e-30
"""Probabilities are rescaled when they fall below this, long before they could underflow."""
BATCH = 8
"""Items multiplied between two such checks."""


@inner
def fill_probabilities(
    answers: Answers, measures: Measures | None, tilts: Tilts | None, work: Work
) -> None:
    """From the parameters at the head of the table, compute all that the forward pass reads."""
    if tilts is not None:
        fill_tilted(tilts, work.table)
    states = work.emission.shape[1]
    if states == 3:  # unrolled, as in `forward`
        _categorical_emissions(answers, work, 3)
    elif states == 4:
        _categorical_emissions(answers, work, 4)
    else:
        _categorical_emissions(answers, work, states)
    if measures is not None:
        _gaussian_emissions(measures, work.table, work.emission, work.emission_scale)


@inlined
def _categorical_emissions(answers: Answers, work: Work, states: int) -> None:
    """Items are independent given the state, so their probabilities multiply."""
    response, chance, emission, scale = (
        answers.response,
        work.chance,
        work.emission,
        work.emission_scale,
    )
    for given in range(len(chance)):
        for state in range(states):
            chance[given, state] = work.table[answers.chance_at[given, state]]
    for symbol in range(len(emission)):
        scale[symbol] = 0.0
        for state in range(states):
            emission[symbol, state] = 1.0
        for item in range(response.shape[1]):
            given = response[symbol, item]
            for state in range(states):
                emission[symbol, state] *= chance[given, state]
            if item % BATCH == BATCH - 1 or item == response.shape[1] - 1:
                total = 0.0
                for state in range(states):
                    total += emission[symbol, state]
                if 0 < total < SMALL:
                    scale[symbol] += math.log(total)
                    for state in range(states):
                        emission[symbol, state] /= total


@inner
def _gaussian_emissions(
    measures: Measures, table: np.ndarray, emission: np.ndarray, scale: np.ndarray
) -> None:
    """Multiply in the normal densities, on the log scale because an outlier's would underflow."""
    value, slot, gaussian, positions = measures
    n_symbols, states = emission.shape
    for symbol in range(n_symbols):
        largest = -1e300
        for state in range(states):
            height, exponent = emission[symbol, state], 0.0
            for measure in range(value.shape[1]):
                if not math.isnan(value[symbol, measure]):
                    which = gaussian[slot[symbol], measure, state]
                    mean, sd = table[positions[which, 0]], table[positions[which, 1]]
                    exponent -= ((value[symbol, measure] - mean) / sd) ** 2 / 2
                    height /= sd * math.sqrt(2 * math.pi)
                    if not SMALL < height < 1 / SMALL:
                        exponent, height = exponent + math.log(height), 1.0
            emission[symbol, state] = exponent + math.log(height)
            largest = max(largest, emission[symbol, state])
        scale[symbol] += largest
        for state in range(states):
            emission[symbol, state] = math.exp(emission[symbol, state] - largest)


@inner
def clear_counts(work: Work) -> None:
    """Forget the previous backward pass."""
    work.counts[:] = 0.0
    work.people[:] = 0.0
    work.symbol_people[:] = 0.0
    work.moments[:] = 0.0


@inner
def count_answers(answers: Answers, measures: Measures | None, work: Work) -> None:
    """From the people at each symbol and state, the sufficient statistics of the measurement."""
    response, chance_at = answers
    people = work.symbol_people
    for symbol in range(len(people)):
        for item in range(response.shape[1]):
            for state in range(people.shape[1]):
                work.counts[chance_at[response[symbol, item], state]] += people[symbol, state]
    if measures is None:
        return
    value, slot, gaussian, positions = measures
    for symbol in range(len(people)):
        for measure in range(value.shape[1]):
            if not math.isnan(value[symbol, measure]):
                for state in range(people.shape[1]):
                    which = gaussian[slot[symbol], measure, state]
                    residual = value[symbol, measure] - work.table[positions[which, 0]]
                    work.moments[which, 0] += people[symbol, state]
                    work.moments[which, 1] += people[symbol, state] * residual
                    work.moments[which, 2] += people[symbol, state] * residual * residual
