"""Items with few distinct answers: each *response* is worked out once, and the cases add them up.

The items go in bundles. A bundle has few patterns of responses, whose sums all cases share.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ltabayes.data.histories import distinct_rows
from ltabayes.exact.blocks.predictors import kinds_of
from ltabayes.exact.compiled import Program, kernel
from ltabayes.exact.lanes import Lanes, local
from ltabayes.exact.loops import clear
from ltabayes.exact.stages import Job, Stage
from ltabayes.spec.blocks.emission import Emission


class Responses(NamedTuple):
    """Distinct answers `y` to an `item` in a `slot`, each with a `case` that has its design."""

    case: np.ndarray
    slot: np.ndarray
    item: np.ndarray
    y: np.ndarray


def by_response(block: Emission, job: Job, own: Callable[[Responses, Lanes], Stage]) -> Stage:
    """The stage of a family whose `own` works on a table (response, state).

    Its first pass fills in log probabilities, and its second finds the people there.
    """
    case, item = np.nonzero(job.data >= 0)
    slot, y = block.slot(job.group, job.wave)[case], job.data[case, item]
    first, kind = distinct_rows(item, slot, y, kinds_of(block, job)[case, item])
    given = np.zeros(job.data.shape, np.uint32)
    given[case, item] = 1 + kind
    responses = Responses(*(array[first] for array in (case, slot, item, y)))
    return summed(job, given, len(first), lambda table: own(responses, table))


def summed(job: Job, given: np.ndarray, size: int, own: Callable[[Lanes], Stage]) -> Stage:
    """`by_response`, from each case's responses (case, item), which count from 1. A gap is 0."""
    columns = job.output.shape[1]
    patterns, pattern = _bundle(given, 1 + size / given.shape[1])
    table = job.scratch("response", 1 + size, columns)
    by_pattern, stage = job.scratch("pattern", len(patterns), columns), own(table[1:])
    fill = Program(
        clear(table[:1], by_pattern),
        stage.fill,
        _add_rows(job.states, table, patterns, by_pattern),
        _add_rows(job.states, by_pattern, pattern, job.output),
    )
    count = Program(
        clear(by_pattern, table),
        _count_rows(job.states, job.counts, pattern, by_pattern),
        _count_rows(job.states, by_pattern, patterns, table),
        stage.count,
    )
    return Stage(fill, count)


def _bundle(given: np.ndarray, levels: float) -> tuple[np.ndarray, np.ndarray]:
    """The distinct patterns (pattern, item in a bundle), and each case's (case, bundle)."""
    cases, items = given.shape
    widths = np.arange(1, min(items, 12) + 1)
    cost = -(-items // widths) * (
        cases + widths * np.minimum((min(levels, cases) - 0.5) ** widths, cases)
    )
    width = widths[cost.argmin()]
    bundles = np.pad(given, [(0, 0), (0, -items % width)]).reshape(-1, width)
    distinct, pattern = distinct_rows(bundles)
    return bundles[distinct], pattern.astype(np.uint32).reshape(cases, -1)


@kernel
def _add_rows(states: int, source: Lanes, rows: np.ndarray, target: Lanes) -> None:
    total = local(target, states)
    for first in range(0, target.shape[1], states):
        for i in range(len(rows)):
            own = target[i, first:]
            for state in range(states):
                total[state] = own[state]
            for j in range(rows.shape[1]):
                term = source[rows[i, j], first:]
                for state in range(states):
                    total[state] += term[state]
            for state in range(states):
                own[state] = total[state]


@kernel
def _count_rows(states: int, counts: Lanes, rows: np.ndarray, totals: Lanes) -> None:
    people = local(counts, states)
    for first in range(0, counts.shape[1], states):
        for i in range(len(rows)):
            for state in range(states):
                people[state] = counts[i, first + state]
            for j in range(rows.shape[1]):
                total = totals[rows[i, j], first:]
                for state in range(states):
                    total[state] += people[state]
